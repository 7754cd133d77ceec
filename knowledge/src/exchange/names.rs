//! The canonical names of what other tools write: observables, identifiers, places and sectors.

use quipu_engine::ValueRef;

use super::literal;
use crate::{Tlp, fold_name, vocabulary};

/// The labels of the observables.
pub(super) const OBSERVABLES: [&str; 6] = ["Domain", "IPv4", "IPv6", "URL", "Email", "Hash"];

/// STIX's regions and their names. After the first of each come other places that lie about there.
const REGIONS: [(&str, &str); 40] = [
    ("africa", "Africa"),
    ("eastern-africa", "East Africa"),
    ("middle-africa", "Central Africa"),
    ("northern-africa", "North Africa"),
    ("southern-africa", "Southern Africa"),
    ("western-africa", "West Africa"),
    ("americas", "Americas"),
    ("latin-america-caribbean", "Latin America"),
    ("south-america", "South America"),
    ("caribbean", "Caribbean"),
    ("central-america", "Central America"),
    ("northern-america", "North America"),
    ("asia", "Asia"),
    ("asia", "Asia-Pacific"),
    ("central-asia", "Central Asia"),
    ("eastern-asia", "East Asia"),
    ("eastern-asia", "Korean Peninsula"),
    ("eastern-asia", "Tibet"),
    ("southern-asia", "South Asia"),
    ("south-eastern-asia", "Southeast Asia"),
    ("south-eastern-asia", "South China Sea"),
    ("western-asia", "Middle East"),
    ("western-asia", "Persian Gulf"),
    ("western-asia", "Caucasus"),
    ("europe", "Europe"),
    ("europe", "European Union"),
    ("europe", "Central Europe"),
    ("eastern-europe", "Eastern Europe"),
    ("eastern-europe", "Soviet Union"),
    ("northern-europe", "Northern Europe"),
    ("southern-europe", "Southern Europe"),
    ("southern-europe", "Balkans"),
    ("southern-europe", "Kosovo"),
    ("western-europe", "Western Europe"),
    ("oceania", "Oceania"),
    ("australia-new-zealand", "Australia and New Zealand"),
    ("melanesia", "Melanesia"),
    ("micronesia", "Micronesia"),
    ("polynesia", "Polynesia"),
    ("antarctica", "Antarctica"),
];

/// What lists of victims hold in place of a sector or a place.
const VAGUE: [&str; 8] = [
    "unknown",
    "other",
    "others",
    "privatesector",
    "country",
    "global",
    "worldwide",
    "multisector",
];

/// The name that extraction would give an entity with this label, unless it can be no such entity.
pub(super) fn canonical(label: &str, written: &str) -> Option<String> {
    let written = written.trim();
    match label {
        _ if written.is_empty() => None,
        "Location" => place(written),
        "Target" => target(written),
        "Technique" => identified(label, written),
        "Vulnerability" => identified(label, written).or_else(|| Some(written.to_owned())),
        _ if OBSERVABLES.contains(&label) => identified(label, written),
        _ => Some(written.to_owned()),
    }
}

/// The canonical form of an id or an observable that has this label.
pub(super) fn identified(label: &str, written: &str) -> Option<String> {
    vocabulary::identify(written).and_then(|(found, name)| (found == label).then_some(name))
}

/// An observable's label and name, by its form. A range of one address is that address.
pub(super) fn observable(written: &str) -> Option<(&'static str, String)> {
    let single = |label, suffix| Some((label, identified(label, written.strip_suffix(suffix)?)?));
    vocabulary::identify(written)
        .filter(|(label, _)| OBSERVABLES.contains(label))
        .or_else(|| single("IPv4", "/32"))
        .or_else(|| single("IPv6", "/128"))
}

/// A URL's label and name. Feeds leave out the scheme, which is then taken to be `http`.
pub(super) fn web_address(written: &str) -> Option<(&'static str, String)> {
    observable(written).or_else(|| {
        observable(written.split(['/', ':']).next()?)?;
        observable(&format!("http://{}", written.trim()))
    })
}

/// STIX's name for the algorithm that gives a hash of this length.
pub(super) fn hash_algorithm(hash: &str) -> Option<&'static str> {
    let algorithm = match hash.len() {
        32 => "MD5",
        40 => "SHA-1",
        64 => "SHA-256",
        128 => "SHA-512",
        _ => return None,
    };
    hash.bytes()
        .all(|byte| byte.is_ascii_hexdigit())
        .then_some(algorithm)
}

/// Whether this is the ATT&CK id of a group, a campaign or a piece of software, such as `G0016`.
pub(super) fn is_attack_id(id: &str) -> bool {
    let digits = id.strip_prefix(['G', 'S', 'C']).unwrap_or_default();
    digits.len() == 4 && digits.bytes().all(|byte| byte.is_ascii_digit())
}

fn countries() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("countries.txt")
        .lines()
        .filter_map(|line| line.split_once(' '))
}

/// The ISO 3166-1 alpha-2 code of a country.
pub(super) fn country_code(name: &str) -> Option<&'static str> {
    countries()
        .find(|(_, country)| *country == name)
        .map(|(code, _)| code)
}

/// The STIX region that a place is, or lies in.
pub(super) fn region(name: &str) -> Option<&'static str> {
    REGIONS
        .iter()
        .find(|(_, place)| *place == name)
        .map(|(region, _)| *region)
}

/// The canonical name of a country or a region, from a name or a code.
pub(super) fn known_place(written: &str) -> Option<&'static str> {
    let listed = || {
        let mut all = countries().chain(REGIONS);
        let found = all.find(|(code, name)| {
            code.eq_ignore_ascii_case(written) || name.eq_ignore_ascii_case(written)
        });
        found.map(|(_, name)| name)
    };
    // ISO and the UN write `Korea (Republic of)` and `Iran, Islamic Republic of`.
    let inverted = || {
        let (head, tail) = written.trim_end_matches(')').split_once(['(', ','])?;
        vocabulary::place(&format!("{tail} {head}")).or_else(|| {
            let is_style = tail.ends_with(" of") && !matches!(head.trim(), "Korea" | "Congo");
            vocabulary::place(head).filter(|_| is_style)
        })
    };
    listed()
        .or_else(|| vocabulary::place(written))
        .or_else(inverted)
}

fn place(written: &str) -> Option<String> {
    known_place(written)
        .map(str::to_owned)
        .or_else(|| specific(written))
}

/// The canonical name of a sector, also from forms such as `Government, Administration`.
pub(super) fn known_sector(written: &str) -> Option<&'static str> {
    const GENERIC: [&str; 7] = [
        "sector",
        "industry",
        "companies",
        "organisation",
        "organization",
        "organisations",
        "organizations",
    ];
    let known = |part: &str| {
        let bare = part
            .rsplit_once(' ')
            .filter(|(_, last)| GENERIC.iter().any(|word| word.eq_ignore_ascii_case(last)));
        let bare = bare.map_or(part, |(rest, _)| rest);
        [part, bare, &format!("{bare}s")]
            .into_iter()
            .find_map(vocabulary::sector)
    };
    [written]
        .into_iter()
        .chain(written.split([',', '-', '/']))
        .map(str::trim)
        .find_map(known)
}

fn target(written: &str) -> Option<String> {
    vocabulary::sector(written)
        .map(str::to_owned)
        .or_else(|| specific(written))
}

fn specific(written: &str) -> Option<String> {
    (!VAGUE.contains(&&*fold_name(written))).then(|| written.to_owned())
}

impl Tlp {
    /// The level in a `tlp` property. What cannot be read may be any level, so it counts as AMBER.
    pub(super) fn of_property(value: &ValueRef) -> Option<Self> {
        let levels = literal::items(value).map(|item| {
            let text = literal::text(&item);
            let unknown = (!text.trim().is_empty()).then_some(Self::Amber);
            Self::of_tag(&text)
                .or_else(|| Self::of_word(&text))
                .or(unknown)
        });
        levels.max().flatten()
    }

    /// The level of a tag or a statement that starts as `tlp:amber` does.
    pub(super) fn of_tag(tag: &str) -> Option<Self> {
        let (prefix, rest) = tag.trim().split_at_checked(3)?;
        let level = rest.trim_start_matches([':', ' ', '-', '_', '=', '"']);
        prefix
            .eq_ignore_ascii_case("tlp")
            .then(|| Self::of_word(level))?
    }

    /// The level that a text starts with. MISP's `ex:chr`, the Chatham House Rule, goes with AMBER.
    pub(super) fn of_word(text: &str) -> Option<Self> {
        let lower = text.to_ascii_lowercase();
        let mut words = lower
            .split(|c: char| !c.is_alphabetic())
            .filter(|word| !word.is_empty());
        match (words.next()?, words.next()) {
            ("amber", Some("strict")) => Some(Self::AmberStrict),
            ("ex", Some("chr")) => Some(Self::Amber),
            (word, _) => word.parse().ok(),
        }
    }
}

/// Whether two terms differ only in letter case and punctuation, as `attributed-to` and
/// `attributedTo` do.
pub(super) fn same_term(a: &str, b: &str) -> bool {
    fn letters(term: &str) -> impl Iterator<Item = char> {
        term.chars()
            .filter(|c| c.is_alphanumeric())
            .map(|c| c.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// The URL with each character that RFC 3986 does not allow written as `%20`.
pub(super) fn strict_url(url: &str) -> String {
    let start = url.find("://").map_or(0, |at| at + 3);
    let path = url[start..]
        .find(['/', '?', '#'])
        .map_or(url.len(), |at| start + at);
    let fragment = url.find('#');
    let mut strict = String::with_capacity(url.len());
    for (at, byte) in url.bytes().enumerate() {
        let is_allowed = match byte {
            b'%' => url
                .as_bytes()
                .get(at + 1..at + 3)
                .is_some_and(|code| code.iter().all(u8::is_ascii_hexdigit)),
            b'[' | b']' => at < path,
            b'#' => Some(at) == fragment,
            _ => byte.is_ascii_alphanumeric() || b"-._~:/?@!$&'()*+,;=".contains(&byte),
        };
        if is_allowed {
            strict.push(byte.into());
        } else {
            strict.push_str(percent_encoding::percent_encode_byte(byte));
        }
    }
    strict
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_an_address_only_if_it_holds_one() {
        assert_eq!(
            observable("192.0.2[.]7/32"),
            Some(("IPv4", "192.0.2.7".into()))
        );
        assert_eq!(observable("192.0.2.0/24"), None);
    }

    #[test]
    fn places_are_known_by_code_and_by_official_name() {
        for (written, name) in [
            ("KP", "North Korea"),
            ("Korea (Democratic People's Republic of)", "North Korea"),
            ("Korea, Republic of", "South Korea"),
            ("Iran (Islamic Republic of)", "Iran"),
            ("south-eastern-asia", "Southeast Asia"),
        ] {
            assert_eq!(known_place(written), Some(name), "{written}");
        }
        assert_eq!(known_place("Georgia, USA"), None);
    }

    #[test]
    fn every_listed_place_has_the_name_that_extraction_gives_it() {
        for (_, name) in countries().chain(REGIONS) {
            assert_eq!(vocabulary::place(name).unwrap_or(name), name);
        }
    }
}
