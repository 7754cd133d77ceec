//! The canonical forms of addresses, hashes, CVEs and ATT&CK ids.

use std::net::IpAddr;

use super::Refanged;

/// The label and canonical name of one value that is known by its form, defanged or not.
///
/// A domain needs only the form of one: `Backdoor.Oldrea` passes, so try names as well.
///
/// ```
/// use quipu_knowledge::vocabulary::identify;
///
/// assert_eq!(identify("Evil[.]Example"), Some(("Domain", "evil.example".into())));
/// assert_eq!(identify("cve-2021-44228"), Some(("Vulnerability", "CVE-2021-44228".into())));
/// assert_eq!(identify("APT29"), None);
/// ```
pub fn identify(value: &str) -> Option<(&'static str, String)> {
    let value = Refanged::new(value.trim()).text;
    if let Some(url) = url(&value) {
        return Some(("URL", url));
    }
    let lower = value.to_ascii_lowercase();
    if let Some((user, domain)) = lower.split_once('@') {
        let is_address = (1..=64).contains(&user.len()) && !user.contains(' ') && is_domain(domain);
        return is_address.then_some(("Email", lower));
    }
    if matches!(lower.len(), 32 | 40 | 64 | 128) && lower.bytes().all(|b| b.is_ascii_hexdigit()) {
        return Some(("Hash", lower));
    }
    (cve(&lower).map(|id| ("Vulnerability", id)))
        .or_else(|| Some(("Technique", technique(&lower)?)))
        .or_else(|| host(&lower))
}

/// The label and canonical name of an IP address or a domain.
fn host(spelling: &str) -> Option<(&'static str, String)> {
    match spelling.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(address)) => Some(("IPv4", address.to_string())),
        Ok(IpAddr::V6(address)) => Some(("IPv6", address.to_string())),
        Err(_) => {
            let domain = spelling.strip_suffix('.').unwrap_or(spelling);
            is_domain(domain).then(|| ("Domain", domain.to_lowercase()))
        }
    }
}

/// A URL with its scheme and host in lower case. A password stays out of the name, which is shown
/// and shared.
pub fn url(spelling: &str) -> Option<String> {
    let (scheme, rest) = spelling.split_once("://")?;
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let host = authority.rsplit('@').next()?;
    let is_url = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && !host.is_empty()
        && !host.contains(char::is_whitespace);
    is_url.then(|| format!("{scheme}://{host}").to_ascii_lowercase() + path)
}

fn is_domain(name: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label
                .chars()
                .all(|c| c.is_alphanumeric() || "-_".contains(c))
    };
    let ends_in_word = name
        .rsplit_once('.')
        .is_some_and(|(_, ending)| ending.len() > 1 && ending.starts_with(char::is_alphabetic));
    name.len() <= 253 && ends_in_word && name.split('.').all(is_label)
}

fn cve(lower: &str) -> Option<String> {
    let breaks = ['-', '_', ' '];
    let rest = lower.strip_prefix("cve")?.trim_start_matches(breaks);
    let (year, number) = rest.split_once(breaks)?;
    (is_number(year, 4..=4) && is_number(number, 4..=19)).then(|| format!("CVE-{year}-{number}"))
}

fn technique(lower: &str) -> Option<String> {
    match lower.strip_prefix('t')?.split_once(['.', '/']) {
        Some((number, sub)) => {
            (is_number(number, 4..=4) && is_number(sub, 3..=3)).then(|| format!("T{number}.{sub}"))
        }
        None => is_number(&lower[1..], 4..=4).then(|| lower.to_ascii_uppercase()),
    }
}

fn is_number(text: &str, digits: std::ops::RangeInclusive<usize>) -> bool {
    digits.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::identify;

    #[test]
    fn values_are_known_in_any_disguise() {
        for (value, label, name) in [
            (
                "hXXps[://]me:pw@A[.]Example/Path",
                "URL",
                "https://a.example/Path",
            ),
            (" 192.0.2[.]7 ", "IPv4", "192.0.2.7"),
            ("2001:DB8:0::1", "IPv6", "2001:db8::1"),
            ("Bob [at] mail (dot) example", "Email", "bob@mail.example"),
            ("t1059/001", "Technique", "T1059.001"),
            (
                "CVE\u{2011}2020\u{2011}0601",
                "Vulnerability",
                "CVE-2020-0601",
            ),
        ] {
            assert_eq!(identify(value), Some((label, name.into())), "{value}");
        }
        for value in ["", "1.2.3", "two words.example", "://", "T12", "é"] {
            assert_eq!(identify(value), None, "{value}");
        }
    }
}
