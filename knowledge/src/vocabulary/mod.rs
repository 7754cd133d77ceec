//! The canonical names of sectors, places and indicators, and the ways in which reports spell them.

mod everyday;
mod identifiers;
mod refang;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use everyday::{is_benign_host, is_everyday, is_product};
pub use identifiers::{identify, url};
pub use refang::Refanged;

/// One spelling of a sector or a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    /// As a report would write it, such as `banks` or `Dutch`.
    pub spelling: &'static str,
    /// The canonical name, such as `financial-services` or `Netherlands`.
    pub name: &'static str,
    /// What kind of word the spelling is.
    pub form: Form,
}

/// How a spelling refers to its sector or place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// By naming it or its members: `Japan`, `hospitals`.
    Noun,
    /// By describing another word, and possibly in another sense: `Japanese`, `energy`.
    Modifier,
}

/// Every spelling of a sector. A sector's name is STIX's, where STIX has one.
pub fn sectors() -> impl Iterator<Item = Term> {
    terms(include_str!("sectors.txt"))
}

/// Every spelling of a country or a region. Their letter case matters.
pub fn places() -> impl Iterator<Item = Term> {
    terms(include_str!("places.txt"))
}

/// The canonical name of the sector that `spelling` stands for, in any letter case.
///
/// ```
/// assert_eq!(quipu_knowledge::vocabulary::sector("Banks"), Some("financial-services"));
/// ```
pub fn sector(spelling: &str) -> Option<&'static str> {
    static NAMES: LazyLock<Names> = LazyLock::new(|| index(sectors()));
    NAMES.get(&crate::fold_name(spelling)).copied()
}

/// The canonical name of the place that `spelling` stands for, in any letter case.
///
/// ```
/// assert_eq!(quipu_knowledge::vocabulary::place("u.s."), Some("United States"));
/// ```
pub fn place(spelling: &str) -> Option<&'static str> {
    static NAMES: LazyLock<Names> = LazyLock::new(|| index(places()));
    NAMES.get(&crate::fold_name(spelling)).copied()
}

type Names = HashMap<String, &'static str>;

fn index(terms: impl Iterator<Item = Term>) -> Names {
    terms
        .map(|term| (crate::fold_name(term.spelling), term.name))
        .collect()
}

/// Reads lines of `name | nouns | modifiers`. The name is a noun, unless it is listed as a modifier.
fn terms(table: &'static str) -> impl Iterator<Item = Term> {
    let lines = table
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.flat_map(|line| {
        let mut columns = line.split('|').map(str::trim);
        let name = columns.next().unwrap_or_default();
        let mut spellings = || {
            columns
                .next()
                .unwrap_or_default()
                .split(',')
                .map(str::trim)
                .filter(|spelling| !spelling.is_empty())
        };
        let (nouns, modifiers) = (spellings(), spellings());
        let own = Some(name).filter(|&name| modifiers.clone().all(|modifier| modifier != name));
        let nouns = own
            .into_iter()
            .chain(nouns)
            .map(|spelling| (spelling, Form::Noun));
        let all = nouns.chain(modifiers.map(|spelling| (spelling, Form::Modifier)));
        all.map(move |(spelling, form)| Term {
            spelling,
            name,
            form,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_stands_for_two_names() {
        for term in sectors() {
            assert_eq!(sector(term.spelling), Some(term.name), "{}", term.spelling);
        }
        for term in places() {
            assert_eq!(place(term.spelling), Some(term.name), "{}", term.spelling);
        }
    }

    #[test]
    fn spellings_meet_in_one_name() {
        for spelling in ["bank", "banks", "Banking", "financial services"] {
            assert_eq!(sector(spelling), Some("financial-services"));
        }
        assert_eq!(place("DPRK"), place("North Korean"));
        assert_eq!(sector("weather"), None);
    }
}
