//! The catalogue's names and titles, arranged for finding them in text.

use std::ops::Range;

use quipu_knowledge::{Authority, Catalogue};
use rustc_hash::{FxHashMap, FxHashSet};

use super::spelling::{is_everyday, key, without_kind};
use super::{Found, Label, is_in_identifier};
use crate::text::lexicon;
use crate::text::sentences::Sentence;

/// The confidence of a name that only the catalogue vouches for.
const BY_CATALOGUE: f32 = 0.8;
/// The most words in a name or a title.
const LONGEST: usize = 8;

/// What extraction knows before it reads a report. The default knows nothing.
#[derive(Debug, Default)]
pub struct Gazetteer {
    /// By [`key`].
    names: FxHashMap<String, Known>,
    rejected: FxHashSet<(String, Option<Label>)>,
    /// By their words, in lower case and run together. The value says what a prefix leads to.
    phrases: FxHashMap<String, Phrase>,
}

/// What the catalogue says of a name.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Known {
    /// How strongly it gives the name each label of [`Label::NAMED`].
    pub votes: [f32; Label::NAMED.len()],
}

#[derive(Debug, Default)]
struct Phrase {
    name: Option<(Label, Authority)>,
    /// A technique's id and title.
    technique: Option<(String, String)>,
    goes_on: bool,
}

/// The runs of letters and digits in `text[within]`.
fn words(text: &str, within: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let words = text[within].split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(move |word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        start..start + word.len()
    })
}

fn push_lower(phrase: &mut String, word: &str) {
    phrase.extend(word.chars().flat_map(char::to_lowercase));
}

impl Gazetteer {
    /// Arranges a catalogue.
    pub fn new(catalogue: &Catalogue) -> Self {
        let mut gazetteer = Self::default();
        for known in &catalogue.names {
            let Some(label) = Label::named(&known.label) else {
                continue;
            };
            let is_curated = known.authority <= Authority::Attack;
            let vote = match known.authority {
                Authority::Analyst => 9.0,
                Authority::Attack => 3.0,
                Authority::Import => 0.7,
            };
            let votes = &mut gazetteer
                .names
                .entry(key(&known.spelling))
                .or_default()
                .votes;
            votes[label as usize] = votes[label as usize].max(vote);
            // Community lists add a noun to many names, as in "X Ransomware".
            let whole = Some(&*known.spelling).filter(|_| is_curated);
            for spelling in whole.into_iter().chain([without_kind(&known.spelling)]) {
                let name = &mut gazetteer.phrase(spelling).name;
                if name.is_none_or(|(_, authority)| known.authority < authority) {
                    *name = Some((label, known.authority));
                }
            }
        }
        let techniques = catalogue.titles.iter();
        for title in techniques.filter(|title| title.label == Label::Technique.as_str()) {
            // ATT&CK repeats some titles for the preparing of an attack, under later ids.
            let technique = &mut gazetteer.phrase(&title.title).technique;
            if technique.as_ref().is_none_or(|(id, _)| title.entity < *id) {
                *technique = Some((title.entity.clone(), title.title.clone()));
            }
        }
        let rejected = catalogue.rejected.iter().filter_map(|rejected| {
            let label = rejected.label.as_deref().map(Label::named);
            (label != Some(None)).then(|| (key(&rejected.name), label.flatten()))
        });
        gazetteer.rejected = rejected.collect();
        gazetteer
    }

    fn phrase(&mut self, spelling: &str) -> &mut Phrase {
        let mut phrase = String::new();
        for word in words(spelling, 0..spelling.len()) {
            if !phrase.is_empty() {
                self.phrases.entry(phrase.clone()).or_default().goes_on = true;
            }
            push_lower(&mut phrase, &spelling[word]);
        }
        self.phrases.entry(phrase).or_default()
    }

    pub(super) fn known(&self, key: &str) -> Option<Known> {
        self.names.get(key).copied()
    }

    pub(super) fn is_rejected(&self, key: &str, label: Label) -> bool {
        let is_listed = |label| self.rejected.contains(&(key.to_owned(), label));
        !self.rejected.is_empty() && (is_listed(None) || is_listed(Some(label)))
    }

    /// The threats and the techniques that the sentences name, each list in text order. A name that
    /// is also an everyday word has no confidence: its context must vouch for it.
    pub(super) fn find(&self, text: &str, sentences: &[Sentence]) -> (Vec<Found>, Vec<Found>) {
        let (mut names, mut techniques) = (Vec::<Found>::new(), Vec::<Found>::new());
        let (mut all, mut phrase) = (Vec::new(), String::new());
        for sentence in sentences.iter().filter(|_| !self.phrases.is_empty()) {
            all.clear();
            all.extend(words(text, sentence.range.clone()));
            for (first, opening) in all.iter().enumerate() {
                let (mut name, mut technique, mut end) = (None, None, opening.start);
                phrase.clear();
                for word in all[first..].iter().take(LONGEST) {
                    if !is_joint(&text[end..word.start]) {
                        break;
                    }
                    end = word.end;
                    push_lower(&mut phrase, &text[word.clone()]);
                    let Some(listed) = self.phrases.get(&phrase) else {
                        break;
                    };
                    let range = || opening.start..end;
                    let as_name = |known| as_name(text, sentence, range(), known);
                    name = listed.name.and_then(as_name).or(name);
                    let as_technique = |known| as_technique(text, sentence, range(), known);
                    technique = listed
                        .technique
                        .as_ref()
                        .and_then(as_technique)
                        .or(technique);
                    if !listed.goes_on {
                        break;
                    }
                }
                for (found, list) in [(name, &mut names), (technique, &mut techniques)] {
                    let is_free = list
                        .last()
                        .is_none_or(|last| last.range.end <= opening.start);
                    list.extend(found.filter(|_| is_free));
                }
            }
        }
        (names, techniques)
    }
}

/// Whether two words with this between them may belong to one name.
fn is_joint(gap: &str) -> bool {
    matches!(
        gap,
        "" | " " | "-" | "." | "_" | "/" | "@" | "'" | "’" | "\n" | "\r\n" | " & "
    )
}

fn as_name(
    text: &str,
    sentence: &Sentence,
    range: Range<usize>,
    (label, authority): (Label, Authority),
) -> Option<Found> {
    let written = &text[range.clone()];
    let is_joined = text[..range.start].ends_with('_') || text[range.end..].starts_with('_');
    if is_joined || is_in_identifier(text, &range) || !written.contains(char::is_alphabetic) {
        return None;
    }
    let words = || written.split([' ', '\n', '-']);
    let is_capitalised = words().all(|word| !word.chars().all(char::is_lowercase));
    let is_everyday = words().all(is_everyday);
    // Capitals make a name of two everyday words, except in a heading, which has them anyway.
    let is_phrase = words()
        .filter(|word| lexicon::classes(word).is_empty())
        .count()
        > 1
        && (!sentence.is_line
            || range == sentence.range
            || text[sentence.range.clone()].ends_with('.'));
    let confidence = match (is_capitalised, is_everyday) {
        (true, false) => BY_CATALOGUE,
        (true, true) if is_phrase => BY_CATALOGUE,
        (true, true) => 0.0,
        (false, false)
            if sentence.is_prose && authority <= Authority::Attack && words().count() == 1 =>
        {
            BY_CATALOGUE
        }
        (false, _) if label == Label::Tool && is_called(text, &range, "command utility tool") => {
            BY_CATALOGUE
        }
        (false, _) => return None,
    };
    Some(Found::new(range, label, "", confidence))
}

/// Whether `text[range]` stands between "the" and one of the space-separated `nouns`.
fn is_called(text: &str, range: &Range<usize>, nouns: &str) -> bool {
    let quotes = ['"', '“', '”', '\'', '`', ' '];
    let before = text[..range.start].trim_end_matches(quotes);
    let next = words(text, range.end..text.ceil_char_boundary(range.end + 16)).next();
    (before.ends_with("the") || before.ends_with("The"))
        && next.is_some_and(|next| nouns.split(' ').any(|noun| *noun == text[next.clone()]))
}

/// Most titles are also plain descriptions, such as "email addresses" or "Proxy".
fn as_technique(
    text: &str,
    sentence: &Sentence,
    range: Range<usize>,
    (id, title): &(String, String),
) -> Option<Found> {
    let written = &text[range.clone()];
    let parts = || title.split([' ', '-', '/']);
    let is_deed = |word: &str| {
        [
            "ing", "ion", "ery", "ure", "ment", "ed", "Force", "Shell", "Hash", "Ticket",
        ]
        .iter()
        .any(|ending| word.ends_with(ending))
    };
    let is_technique = if parts().count() == 1 {
        // Such as "Kerberoasting"; a program's name, such as "Rundll32", is the program.
        !is_everyday(title)
            && (is_deed(title)
                || written == title
                    && !lexicon::is_product(title)
                    && title.chars().all(char::is_alphabetic))
            || is_called(text, &range, "technique")
    } else {
        let is_heading = sentence.is_line && !text[sentence.range.clone()].ends_with('.');
        parts().any(is_deed) && !is_heading
            || written == title && (!is_heading || parts().count() > 2 || parts().any(is_deed))
    };
    (is_technique && !is_in_identifier(text, &range))
        .then(|| Found::new(range, Label::Technique, id, BY_CATALOGUE))
}
