//! Settles the names of actors, malware, tools and campaigns across one report.
//!
//! The tagger sees a sentence at a time. Here its spans, and the wording around each occurrence of
//! a name, are weighed together; a name that is believed is then found everywhere, under one label.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use quipu_knowledge::{fold_name, vocabulary};
use regex::Regex;
use rustc_hash::FxHashMap;

use super::{Claims, Found, Label, aliases, is_in_identifier, stands_alone};
use crate::text::lexicon::{self, Class};
use crate::text::pattern;
use crate::text::sentences::Sentence;
use crate::text::tokens::Token;

/// The confidence of a name that only its form or its surroundings vouch for.
const BY_FORM: f32 = 0.95;
const BY_WORDING: f32 = 0.75;
/// A name is believed when the report's support for it comes to this.
const LEAST_SUPPORT: f32 = 0.55;
const LONGEST_NAME: usize = 60;

/// Claims every mention of a threat.
pub(super) fn claim(text: &str, sentences: &[Sentence], tagged: Vec<Found>, claims: &mut Claims) {
    let mut proposals = Claims(claims.0.clone());
    let tagged = tagged.into_iter().filter_map(|found| tidy(text, found));
    // "APT41 DUST" is the model's to see, but "APT 28" must not lose its number.
    let (longer, rest): (Vec<_>, Vec<_>) = tagged.partition(|found| {
        found.label == Label::Campaign && text[found.range.clone()].contains(' ')
    });
    longer
        .into_iter()
        .chain(designators(text))
        .for_each(|found| proposals.claim(found));
    for sentence in sentences.iter().filter(|sentence| sentence.is_prose) {
        operations(&proposals.tokens(text, sentence)).for_each(|found| proposals.claim(found));
    }
    rest.into_iter().for_each(|found| proposals.claim(found));
    for sentence in sentences.iter().filter(|sentence| sentence.is_prose) {
        for found in introduced(&proposals.tokens(text, sentence), &proposals) {
            proposals.0.remove(&found.range.start);
            tidy(text, found)
                .into_iter()
                .for_each(|found| proposals.claim(found));
        }
    }

    let proposals: Vec<_> = proposals
        .0
        .into_values()
        .filter(|found| found.label.is_named())
        .collect();
    let occurrences = occurrences(text, &proposals, claims);
    let mut names = FxHashMap::<String, Vec<Occurrence>>::default();
    for occurrence in occurrences {
        names
            .entry(key(&text[occurrence.range.clone()]))
            .or_default()
            .push(occurrence);
    }
    names
        .values()
        .flat_map(|occurrences| settle(text, occurrences))
        .for_each(|found| claims.claim(found));
}

/// Names that are a tracking scheme's letters and a number.
fn designators(text: &str) -> impl Iterator<Item = Found> {
    let found = DESIGNATOR
        .find_iter(text)
        .filter(|found| !is_in_identifier(text, &found.range()));
    found.map(|found| Found::new(found.range(), Label::ThreatActor, "", BY_FORM))
}

static DESIGNATOR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(?:APT-[CQK]-\d\d|APT[- \u{a0}\u{2011}]?[1-9]\d?|FIN[- ]?[1-9]\d?|UNC[- ]?\d{3,4}|TA-?[1-9]\d{2,3}|ITG\d\d",
        r"|(?:DEV|Storm|STORM|UAC|UAT|TG|Threat Group)-\d{4}|TAG-\d{2,3}|TEMP\.[A-Z][a-z]+)\b",
    ))
});

fn is_designator(spelling: &str) -> bool {
    DESIGNATOR
        .find(spelling)
        .is_some_and(|found| found.len() == spelling.len())
}

/// Campaigns called "Operation" and up to three capitalised words.
fn operations(tokens: &[Token<'_>]) -> impl Iterator<Item = Found> {
    let is_title = tokens
        .iter()
        .all(|token| !token.text.starts_with(char::is_lowercase) || token.has(Class::FUNCTION));
    tokens
        .iter()
        .enumerate()
        .filter(|(_, token)| token.text == "Operation")
        .filter_map(move |(index, first)| {
            let words = tokens[index + 1..]
                .iter()
                .take_while(|token| is_proper(token) && !token.has(Class::FUNCTION));
            // In a heading every word is capitalised, so nothing shows where the name ends.
            let last = words
                .clone()
                .last()
                .filter(|_| words.clone().count() <= if is_title { 2 } else { 3 })?;
            words.clone().any(|word| word.class.is_empty()).then(|| {
                Found::new(
                    first.start..last.range().end,
                    Label::Campaign,
                    "",
                    BY_WORDING,
                )
            })
        })
}

fn is_proper(token: &Token<'_>) -> bool {
    token.mention.is_none() && token.text.contains(char::is_uppercase)
}

/// The label that a common noun, such as "backdoor", stands for.
fn kind(class: Class) -> Option<Label> {
    let kinds = [
        (Class::MALWARE, Label::Malware),
        (Class::ACTOR, Label::ThreatActor),
        (Class::TOOL, Label::Tool),
        (Class::CAMPAIGN, Label::Campaign),
    ];
    kinds
        .into_iter()
        .find(|&(noun, _)| class.has(noun))
        .map(|(_, label)| label)
}

/// Names that the wording introduces: "a backdoor that we call X", "Y, also known as Z".
fn introduced(tokens: &[Token<'_>], proposals: &Claims) -> Vec<Found> {
    let label_of = |token: &Token<'_>| token.mention.map(|start| proposals.0[&start].label);
    let mut found = Vec::new();
    let mut introduce = |name: &[Token<'_>], label| {
        if let [first, .., last] | [first @ last] = name
            && label_of(first).is_none_or(|own| own.is_named() && own != label)
        {
            found.push(Found::new(
                first.start..last.range().end,
                label,
                "",
                BY_WORDING,
            ));
        }
    };
    for (index, token) in tokens.iter().enumerate() {
        if let Some(label @ (Label::ThreatActor | Label::Malware)) = label_of(token) {
            aliases::announced(tokens, index)
                .into_iter()
                .for_each(|name| introduce(&tokens[name], label));
        } else if token.is(&[
            "call",
            "calls",
            "called",
            "calling",
            "named",
            "dubbed",
            "codenamed",
            "known",
            "tracked",
            "track",
            "tracks",
        ]) {
            let says_as = tokens
                .get(index + 1)
                .is_some_and(|next| next.is(&["as", "itself"]));
            let name = &tokens[index + 1 + usize::from(says_as)..];
            let length = name
                .iter()
                .take_while(|token| is_proper(token) && !token.has(Class::FUNCTION))
                .count();
            let length = if name.first().is_some_and(|first| first.mention.is_some()) {
                1
            } else {
                length
            };
            let leads_on = |token: &&Token<'_>| {
                token.is_auxiliary()
                    || token.is(&[",", "(", "that", "which", "we"])
                    || lexicon::is_product(token.text)
            };
            let noun = tokens[..index]
                .iter()
                .rev()
                .take(6)
                .find(|token| !leads_on(token));
            // A payload, a sample or a tool is as often "named" by its file.
            let noun = noun.filter(|noun| {
                !noun.is(&["payload", "sample", "team", "activity", "attack"])
                    && !noun.has(Class::TOOL)
            });
            if let Some(label) = noun.and_then(|noun| kind(noun.class))
                && length <= 3
                && (says_as || !token.is(&["known", "tracked", "track", "tracks"]))
            {
                introduce(&name[..length], label);
            }
        }
    }
    found
}

/// Fits a proposed name to whole words, or refuses one that names nothing.
fn tidy(text: &str, mut found: Found) -> Option<Found> {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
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
    let spelling = ["'s", "’s", "-based"]
        .iter()
        .find_map(|ending| spelling.strip_suffix(ending))
        .unwrap_or(spelling);
    let spelling = spelling.trim_end_matches(|c| !in_word(c) && c != '$');
    found.range = start..start + spelling.len();

    let words = || {
        spelling
            .split([' ', '\n', '\r', '-', '/'])
            .filter(|word| !word.is_empty())
    };
    let is_common =
        |word: &str| !lexicon::classes(word).is_empty() || !word.contains(char::is_alphabetic);
    let is_described = words().all(|word| {
        is_common(word) || lexicon::is_product(word) || vocabulary::place(word).is_some()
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
        && (!is_described || is_designator(spelling) || is_named_by_kind(text, &found.range))
        && !lexicon::is_product(spelling)
        && !is_hex
        && !is_file;
    is_name.then_some(found)
}

/// Whether an everyday word is a name here, as in "the Cuba ransomware".
fn is_named_by_kind(text: &str, range: &Range<usize>) -> bool {
    let spelling = &text[range.clone()];
    let is_noun = vocabulary::place(spelling) == Some(spelling);
    is_noun && ["ransomware", "Ransomware"].contains(&word_after(text, range))
}

fn word_after<'a>(text: &'a str, range: &Range<usize>) -> &'a str {
    let after = text[range.end..]
        .trim_start_matches(['"', '”', '’'])
        .strip_prefix(' ')
        .unwrap_or_default();
    &after[..after
        .find(|c: char| !c.is_alphabetic())
        .unwrap_or(after.len())]
}

/// What spellings of one name have in common: "Lazarus Group" is "Lazarus".
fn key(spelling: &str) -> String {
    fold_name(without_kind(spelling))
}

fn without_kind(spelling: &str) -> &str {
    let bare = spelling.rsplit_once(' ').filter(|(_, last)| {
        lexicon::classes(last).has(Class::ACTOR | Class::MALWARE)
            && !last.eq_ignore_ascii_case("loader")
    });
    bare.map_or(spelling, |(bare, _)| bare)
}

/// One place where a proposed name is written.
struct Occurrence {
    range: Range<usize>,
    /// The label proposed at this place, and how surely.
    proposal: Option<(Label, f32)>,
}

/// The proposals, and every other place where one of their spellings stands as a word.
fn occurrences(text: &str, proposals: &[Found], taken: &Claims) -> Vec<Occurrence> {
    let mut spellings: Vec<_> = proposals
        .iter()
        .map(|found| text[found.range.clone()].to_ascii_lowercase())
        .collect();
    spellings.sort_unstable();
    spellings.dedup();
    let mut places = Claims::default();
    let searcher = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA))
        .build(&spellings);
    let repeats = searcher
        .iter()
        .flat_map(|searcher| searcher.find_iter(text))
        .map(|found| found.range());
    let repeats = repeats.filter(|range| {
        stands_alone(text, range) && !is_in_identifier(text, range) && taken.is_free(range)
    });
    // A known longer name takes in a part of it that the model saw alone.
    let covers_whole = |range: &Range<usize>| {
        let first = proposals.partition_point(|found| found.range.end <= range.start);
        let mut touched = proposals[first..]
            .iter()
            .take_while(|found| found.range.start < range.end);
        touched.all(|found| {
            found.range.start >= range.start
                && found.range.end <= range.end
                && (found.range == *range
                    || key(&text[found.range.clone()]) != key(&text[range.clone()]))
        })
    };
    let ranges = repeats
        .filter(covers_whole)
        .chain(proposals.iter().map(|found| found.range.clone()));
    ranges.for_each(|range| places.claim(Found::new(range, Label::Malware, "", 0.0)));
    let proposal = |range: &Range<usize>| {
        let found = &proposals[proposals
            .binary_search_by_key(&range.start, |found| found.range.start)
            .ok()?];
        (found.range == *range).then_some((found.label, found.confidence))
    };
    places
        .0
        .into_values()
        .map(|place| Occurrence {
            proposal: proposal(&place.range),
            range: place.range,
        })
        .collect()
}

/// The mentions of one name, or none if the report does not bear it out.
fn settle(text: &str, occurrences: &[Occurrence]) -> Vec<Found> {
    let spelling = |occurrence: &Occurrence| &text[occurrence.range.clone()];
    let is_lower = |occurrence: &&Occurrence| {
        !spelling(occurrence).contains(|c: char| c.is_uppercase() || c.is_ascii_digit())
    };
    let context = |occurrence: &Occurrence| {
        let noun = word_after(text, &occurrence.range);
        // "X operators" and "X campaign" are said of anything.
        let is_telling = ["group", "gang", "APT", "Group"].contains(&noun)
            || lexicon::classes(noun).has(Class::MALWARE);
        let noun_after = word_after(
            text,
            &(0..text.floor_char_boundary(occurrence.range.end + 1 + noun.len())),
        );
        let is_gang = ["group", "gang"].contains(&noun_after);
        kind(lexicon::classes(if is_gang { noun_after } else { noun })).filter(|_| is_telling)
    };

    // Where the report also has it as an ordinary word, only the capitalised spellings are the name.
    let is_ordinary = occurrences
        .iter()
        .filter(is_lower)
        .any(|occurrence| occurrence.proposal.is_none());
    let counted: Vec<_> = occurrences
        .iter()
        .filter(|occurrence| !is_ordinary || !is_lower(occurrence) || occurrence.proposal.is_some())
        .collect();
    let mut votes = [0.0_f32; Label::NAMED.len()];
    let (mut best, mut support) = (0.0_f32, 0.0);
    for occurrence in &counted {
        if let Some((label, confidence)) = occurrence.proposal {
            votes[label as usize] += confidence;
            best = best.max(confidence);
            support += confidence;
        }
        if let Some(label) = context(occurrence) {
            votes[label as usize] += 0.7;
            support += 0.5;
        }
    }
    let is_designated = counted
        .iter()
        .any(|occurrence| is_designator(spelling(occurrence)));
    let label = Label::NAMED
        .into_iter()
        .max_by(|&a, &b| votes[a as usize].total_cmp(&votes[b as usize]))
        .filter(|_| !is_designated)
        .unwrap_or(Label::ThreatActor);
    let passed_over = occurrences
        .iter()
        .filter(|occurrence| occurrence.proposal.is_none())
        .count();
    let is_never_capitalised = counted.iter().all(is_lower);
    if support < LEAST_SUPPORT + 0.12 * passed_over as f32
        || is_never_capitalised && label != Label::Tool && best < 0.9
    {
        return Vec::new();
    }

    let name = canonical(counted.iter().map(|occurrence| spelling(occurrence)));
    let mention = |occurrence: &&Occurrence| {
        // One name can be a gang and its malware, where the model and the wording both say so.
        let own = occurrence
            .proposal
            .map(|(label, _)| label)
            .filter(|&own| context(occurrence) == Some(own) && !is_designated);
        let confidence = occurrence
            .proposal
            .map_or(0.0, |(_, confidence)| confidence)
            .max(0.9 * best);
        Found::new(
            occurrence.range.clone(),
            own.unwrap_or(label),
            &name,
            confidence,
        )
    };
    counted.iter().map(mention).collect()
}

/// The commonest spelling, and the shortest of those.
fn canonical<'a>(spellings: impl Iterator<Item = &'a str>) -> String {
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
