//! Which spellings can be a threat's name, and which of them are one name.

use std::ops::Range;

use quipu_knowledge::{fold_name, vocabulary};
use rustc_hash::FxHashMap;

use super::cues::is_designator;
use super::{Found, Label, in_word};
use crate::text::lexicon::{self, Class};

const LONGEST_NAME: usize = 60;
/// A tagger this sure may make a name of words that mean other things, such as "Orion Compromise".
const BEYOND_DOUBT: f32 = 0.9;

/// Fits a proposed name to whole words, or refuses one that names nothing.
pub(super) fn tidy(text: &str, mut found: Found) -> Option<Found> {
    let reach = text.floor_char_boundary(found.range.start.saturating_sub(LONGEST_NAME));
    let start = reach
        + text[reach..found.range.start]
            .trim_end_matches(in_word)
            .len();
    let end = found.range.end
        + text[found.range.end..]
            .chars()
            .take(LONGEST_NAME)
            .take_while(|&c| in_word(c))
            .map(char::len_utf8)
            .sum::<usize>();
    let spelling = text[start..end].trim_start_matches(|c| !in_word(c));
    let start = end - spelling.len();
    let spelling = ["'s", "’s", "-based", "-related", "-linked", "-like"]
        .iter()
        .find_map(|ending| spelling.strip_suffix(ending))
        .unwrap_or(spelling);
    let spelling = spelling.trim_end_matches(|c| !in_word(c) && c != '$');
    let spelling = match spelling.rsplit_once(' ') {
        Some((name, "campaign" | "campaigns" | "for" | "of" | "and" | "Hacking")) => name,
        _ => spelling,
    };
    found.range = start..start + spelling.len();

    let words = || {
        spelling
            .split([' ', '\n', '\r', '-', '/'])
            .filter(|word| !word.is_empty())
    };
    let is_common =
        |word: &str| !lexicon::classes(word).is_empty() || !word.contains(char::is_alphabetic);
    let is_described = words().all(|word| {
        is_common(word)
            || lexicon::is_product(word)
            || vocabulary::place(word)
                .or(vocabulary::sector(word))
                .is_some()
    });
    let is_hex = spelling.len() >= 6
        && spelling
            .trim_start_matches("0x")
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit());
    let extension = spelling
        .rsplit_once('.')
        .map(|(_, extension)| extension)
        .filter(|extension| extension.len() <= 4 && !extension.contains(char::is_uppercase));
    let is_file =
        extension.is_some_and(|extension| extension != "exe" || found.label != Label::Tool);
    let is_name = (2..=LONGEST_NAME).contains(&spelling.len())
        && !spelling.contains([
            '\t', '\\', '(', ')', '[', ']', ',', ':', ';', '=', '"', '“', '”', '|', '%', '<', '>',
        ])
        && (!is_described
            || is_designator(spelling)
            || found.label == Label::Campaign && words().count() > 2
            || found.confidence >= BEYOND_DOUBT && words().count() > 1 && !words().all(is_common)
            || is_named_by_kind(text, &found.range))
        && !lexicon::is_product(spelling)
        && !is_hex
        && !spelling
            .strip_prefix("and")
            .is_some_and(lexicon::is_product)
        && !is_label_or_call(spelling)
        && !is_file
        && !text[..start].ends_with('\\');
    is_name.then_some(found)
}

/// Whether it is a scanner's verdict, a Windows function, an ATT&CK tactic or a response team.
fn is_label_or_call(spelling: &str) -> bool {
    const VERBS: [&str; 19] = [
        "Get", "Set", "Create", "Virtual", "Write", "Read", "Reg", "Nt", "Zw", "Rtl", "Open",
        "Load", "Query", "Enum", "Internet", "Find", "Is", "WSA", "WinHttp",
    ];
    let is_call = VERBS
        .iter()
        .filter_map(|verb| spelling.strip_prefix(verb))
        .any(|rest| {
            rest.len() > 5
                && rest.starts_with(char::is_uppercase)
                && rest.contains(char::is_lowercase)
                && !rest.contains(' ')
        });
    is_call
        || spelling.matches('.').count() >= 2
        || spelling.ends_with("CERT")
        || spelling.starts_with("TA00")
}

/// Whether an everyday word is a name here, as in "the Cuba ransomware".
fn is_named_by_kind(text: &str, range: &Range<usize>) -> bool {
    let spelling = &text[range.clone()];
    let is_noun = vocabulary::place(spelling) == Some(spelling);
    is_noun && ["ransomware", "Ransomware"].contains(&word_after(text, range))
}

pub(super) fn word_after<'a>(text: &'a str, range: &Range<usize>) -> &'a str {
    let after = text[range.end..]
        .trim_start_matches(['"', '”', '’'])
        .strip_prefix(' ')
        .unwrap_or_default();
    &after[..after
        .find(|c: char| !c.is_alphabetic())
        .unwrap_or(after.len())]
}

/// Whether a word has a meaning of its own, as "Play" and "DNS" have, and "Emotet" has not.
pub(super) fn is_everyday(word: &str) -> bool {
    let has_hump =
        word.contains(char::is_lowercase) && word.chars().skip(1).any(char::is_uppercase);
    word.len() <= 3
        || !word.contains(char::is_alphabetic)
        || lexicon::is_product(word)
        || !lexicon::classes(word).is_empty()
        || !has_hump && lexicon::is_english(word)
}

/// What spellings of one name have in common: "Lazarus Group" is "Lazarus".
pub(super) fn key(spelling: &str) -> String {
    fold_name(without_kind(spelling))
}

pub(super) fn without_kind(spelling: &str) -> &str {
    let bare = spelling.rsplit_once(' ').filter(|(_, last)| {
        lexicon::classes(last).has(Class::ACTOR | Class::MALWARE)
            && !last.eq_ignore_ascii_case("loader")
    });
    bare.map_or(spelling, |(bare, _)| bare)
}

/// The commonest spelling, and the shortest of those.
pub(super) fn canonical<'a>(spellings: impl Iterator<Item = &'a str>) -> String {
    let mut counts = FxHashMap::<_, usize>::default();
    spellings.for_each(|spelling| *counts.entry(spelling).or_default() += 1);
    let rank = |&(spelling, count): &(&'a str, usize)| {
        (
            spelling.contains(char::is_uppercase),
            count,
            std::cmp::Reverse((spelling.len(), spelling)),
        )
    };
    let spelling = counts
        .into_iter()
        .max_by_key(rank)
        .map_or("", |(spelling, _)| spelling);
    let (letters, number) = spelling.split_at(
        spelling
            .find(|c: char| !c.is_ascii_alphabetic())
            .unwrap_or(0),
    );
    if is_designator(spelling)
        && matches!(letters, "APT" | "FIN" | "UNC" | "TA")
        && !number.contains(char::is_alphabetic)
    {
        return letters
            .chars()
            .chain(number.chars().filter(char::is_ascii_digit))
            .collect();
    }
    if let Some(number) = spelling.strip_prefix("Threat Group-") {
        return format!("TG-{number}");
    }
    // A noun in lower case describes the name and is no part of it.
    let is_described = spelling
        .rsplit(' ')
        .next()
        .is_some_and(|last| last.starts_with(char::is_lowercase));
    let spelling = if is_described {
        without_kind(spelling)
    } else {
        spelling
    };
    crate::text::clean(spelling)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}
