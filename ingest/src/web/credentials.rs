//! Keeps the credentials in a URL to the server that they are meant for.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use sha2::{Digest, Sha256};
use url::Url;

use super::WebError;
use crate::text::pattern;

/// A parameter whose name has one of these holds a secret that says nothing of the document.
const PASSWORDS: [&str; 6] = ["pass", "pwd", "secret", "credential", "sessid", "sessionid"];
/// One with one of these holds a credential, or something that also says which document is meant.
const TOKENS: [&str; 10] = [
    "key", "token", "auth", "sig", "session", "jwt", "code", "bearer", "access", "hmac",
];
/// Words that only look like those.
const HARMLESS: [&str; 6] = [
    "keywords", "keyword", "authors", "author", "design", "insight",
];

/// Parses a URL that may be requested.
pub(super) fn parse(text: &str) -> Result<Url, WebError> {
    requestable(Url::parse(text))
}

/// Where a link or redirect leads. The credentials go along only to the same origin, or from HTTP
/// to HTTPS on the same host.
pub(super) fn follow(from: &Url, link: &str) -> Result<Url, WebError> {
    let mut to = requestable(from.join(link))?;
    let is_upgrade = from.host() == to.host()
        && to.scheme() == "https"
        && (from.port(), to.port()) == (None, None);
    let has_its_own = !to.username().is_empty() || to.password().is_some();
    if (from.origin() == to.origin() || is_upgrade) && !has_its_own {
        // These fail only for a URL with no host.
        let _ = to.set_username(from.username());
        let _ = to.set_password(from.password());
    }
    Ok(to)
}

fn requestable(parsed: Result<Url, url::ParseError>) -> Result<Url, WebError> {
    let url = parsed.map_err(|error| WebError::BadUrl(error.to_string()))?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        other => Err(WebError::Scheme(other.to_owned())),
    }
}

/// The URL as it may be stored or printed: with no user name or password, and no value for a
/// parameter whose name suggests a credential.
///
/// A token gives way to four bytes of its hash, so that two documents that differ only in it do not
/// take each other's place.
pub fn shown(url: &str) -> String {
    let mut url = match Url::parse(url) {
        // An `@` further on, with a "port" before it, is a password that was not escaped.
        Ok(parsed) if parsed.port().is_none() || !parsed.fragment().unwrap_or("").contains('@') => {
            parsed
        }
        _ => {
            let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
            let rest = rest.rsplit('@').next().unwrap_or_default();
            return format!("{scheme}://{}", rest.split('?').next().unwrap_or_default());
        }
    };
    let _ = url.set_username("");
    let _ = url.set_password(None);
    let (query, fragment) = (url.query().map(redact), url.fragment().map(redact));
    let segments: Vec<_> = url.path().split('/').map(redact).collect();
    url.set_path(&segments.join("/"));
    url.set_query(query.as_deref());
    url.set_fragment(fragment.as_deref());
    url.into()
}

/// Hides the credentials among parameters, which `&` or `;` parts.
fn redact(parameters: &str) -> String {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern("([^&;=/]*)=([^&;]*)"));
    let redact = |parameter: &Captures| {
        let (whole, [name, value]) = parameter.extract();
        let words = HARMLESS
            .iter()
            .fold(name.to_lowercase(), |name, word| name.replace(word, " "));
        let has = |word: &&str| words.contains(word);
        if PASSWORDS.iter().any(has) {
            format!("{name}=hidden")
        } else if TOKENS.iter().any(has) {
            format!("{name}=hidden-{}", hex::encode(&Sha256::digest(value)[..4]))
        } else {
            whole.to_owned()
        }
    };
    PARAMETER.replace_all(parameters, redact).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_credential_is_shown() {
        for url in [
            "https://ann:hunter2@a.test/feed",
            "https://hunter2@a.test/feed",
            "https://a.test/feed?page=2&API_Key=hunter2",
            "https://a.test/feed?password=hunter2#access_token=hunter2",
            "https://ann:hunter2/x@a.test/feed?token=hunter2",
            "https://ann:12#hunter2@a.test/feed",
            "https://a.test/feed;jsessionid=hunter2/a?page=2;token=hunter2",
            "ftp://ann:hunter2@a.test/feed",
        ] {
            let shown = shown(url);
            assert!(
                shown.contains("://a.test/feed") && !shown.contains("hunter2"),
                "{shown}"
            );
        }
    }

    #[test]
    fn different_documents_are_shown_differently() {
        let plain = "https://a.test/@ann/post?p=7&author=ann&keywords=rat#part-2";
        assert_eq!(shown(plain), plain);
        assert_ne!(shown("http://a.test/?key=1"), shown("http://a.test/?key=2"));
    }

    #[test]
    fn credentials_stay_with_their_origin() {
        let from = parse("http://ann:pw@a.test/feed").unwrap();
        let has_them = |link| follow(&from, link).unwrap().password().is_some();
        assert!(has_them("/post") && has_them("http://a.test/post") && has_them("https://a.test"));
        assert!(!has_them("//b.test/") && !has_them("http://a.test:81/"));
        let secure = parse("https://ann:pw@a.test/").unwrap();
        assert_eq!(follow(&secure, "http://a.test/").unwrap().password(), None);
    }

    #[test]
    fn no_link_leads_to_a_local_file() {
        let from = parse("http://a.test/feed").unwrap();
        for link in ["file:///reports/a.txt", " FILE:/a", r"C:\a.txt", "ftp://b"] {
            assert!(matches!(follow(&from, link), Err(WebError::Scheme(_))));
        }
    }
}
