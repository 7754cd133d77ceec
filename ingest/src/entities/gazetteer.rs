//! The catalogue's names and titles, arranged for finding them in text.

use std::ops::Range;

use quipu_knowledge::{Authority, Catalogue};
use rustc_hash::{FxHashMap, FxHashSet};

use super::spelling::{is_everyday, key, without_kind};
use super::{Claims, Found, Label, is_in_identifier};
use crate::text::lexicon::{self, Class};
use crate::text::sentences::Sentence;

/// The confidence of a name that only the catalogue vouches for.
const BY_CATALOGUE: f32 = 0.8;
/// The most words in a name or a title.
const LONGEST: usize = 8;
/// How many bytes from a technique's id its title may stand.
const TITLE_REACH: usize = 60;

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
    /// Its vote for each label of [`Label::NAMED`], where a sure one of the tagger's is 1.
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
                Authority::Attack => 1.2,
                Authority::Import => 0.3,
            };
            let votes = &mut gazetteer
                .names
                .entry(key(&known.spelling))
                .or_default()
                .votes;
            let mut cast =
                |label: Label, vote: f32| votes[label as usize] = votes[label as usize].max(vote);
            cast(label, vote);
            // ATT&CK files a RAT that anyone can buy under tools, where reports call it malware.
            if label == Label::Tool && known.authority != Authority::Analyst {
                cast(Label::Malware, 0.9 * vote);
            }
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

/// Claims the techniques' titles that stand apart from any id. Beside one, a title only repeats it,
/// or names its parent.
pub(super) fn claim_titles(text: &str, titles: Vec<Found>, claims: &mut Claims) {
    for title in titles {
        let near = text.floor_char_boundary(title.range.start.saturating_sub(TITLE_REACH));
        let mut neighbours = claims.0.range(near..title.range.end + TITLE_REACH);
        if !neighbours.any(|(_, found)| found.is_technique_id()) {
            claims.claim(title);
        }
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
    let (before, written, after) = (
        &text[..range.start],
        &text[range.clone()],
        &text[range.end..],
    );
    let is_curated = authority <= Authority::Attack;
    let words = || written.split([' ', '\n', '-']);
    let own_words = words()
        .filter(|word| lexicon::classes(word).is_empty())
        .count();
    if before.ends_with('_')
        || after.starts_with('_')
        || is_in_identifier(text, &range)
        || !written.contains(char::is_alphabetic)
        || !is_curated && (own_words == 0 || lexicon::is_product(written))
    {
        return None;
    }
    let is_everyday = words().all(is_everyday);
    let is_capitalised = |word: &str| !word.chars().all(char::is_lowercase);
    let has_capitals = words().any(is_capitalised)
        && words().all(|word| is_capitalised(word) || matches!(word, "for" | "of"));
    let is_sure = if has_capitals {
        // Capitals make a name of two everyday words, except in a heading, which has them anyway.
        let is_phrase = is_curated && own_words > 0 && words().count() > 1;
        !is_everyday && (is_curated || !may_be_another_thing(text, sentence, &range))
            || is_phrase && (range == sentence.range || !is_heading(text, sentence))
    } else {
        let verb = before.trim_end().rsplit(' ').next().unwrap_or_default();
        let is_used = !is_everyday && own_words == 1 && lexicon::classes(verb).has(Class::USE);
        let is_program = label == Label::Tool && is_called(text, &range, "command utility tool");
        (is_curated && sentence.is_prose && (is_used || is_program)).then_some(true)?
    };
    Some(Found::new(
        range,
        label,
        "",
        if is_sure { BY_CATALOGUE } else { 0.0 },
    ))
}

/// Whether a word has its capital only for opening a sentence, or only describes a plain noun, as
/// in "the GIF89a header". Community lists hold many words that have other meanings.
fn may_be_another_thing(text: &str, sentence: &Sentence, range: &Range<usize>) -> bool {
    let written = &text[range.clone()];
    let next = text[range.end..sentence.range.end].strip_prefix(' ');
    let next = next.and_then(|rest| rest.split(|c: char| !c.is_alphabetic()).next());
    let describes = ["the ", "The "]
        .iter()
        .any(|the| text[..range.start].ends_with(the))
        && next.is_some_and(|noun| {
            noun.starts_with(char::is_lowercase) && lexicon::classes(noun).is_empty()
        });
    let opens = range.start == sentence.range.start
        && next
            .is_some_and(|verb| matches!(verb, "is" | "are") || lexicon::classes(verb).is_empty())
        && written.chars().skip(1).all(char::is_lowercase);
    describes || opens
}

fn is_heading(text: &str, sentence: &Sentence) -> bool {
    sentence.is_line && !text[sentence.range.clone()].ends_with('.')
}

/// Whether `text[range]` stands between "the" and one of the space-separated `nouns`.
fn is_called(text: &str, range: &Range<usize>, nouns: &str) -> bool {
    let quotes = ['"', '“', '”', '\'', '`', ' '];
    let before = text[..range.start].trim_end_matches(quotes);
    let next = words(text, range.end..text.ceil_char_boundary(range.end + 16)).next();
    (before.ends_with("the") || before.ends_with("The"))
        && next.is_some_and(|next| nouns.split(' ').any(|noun| *noun == text[next.clone()]))
}

/// Most titles are also plain descriptions, such as "email addresses" or "Proxy". Those that name
/// no act need their capitals, and a statement that someone uses them.
fn as_technique(
    text: &str,
    sentence: &Sentence,
    range: Range<usize>,
    (id, title): &(String, String),
) -> Option<Found> {
    const ACTS: [&str; 10] = [
        "ing", "ion", "ery", "ure", "ment", "ed", "Force", "Shell", "Hash", "Ticket",
    ];
    let words = || title.split([' ', '-', '/']);
    let is_act = words().any(|word| ACTS.iter().any(|ending| word.ends_with(ending)));
    let is_special = words().count() > 1 || !is_everyday(title);
    let has_capitals = text[range.clone()] == **title;
    let is_firm = is_act && is_special && (has_capitals || !is_heading(text, sentence))
        || is_called(text, &range, "technique");
    let is_possible = has_capitals && (is_special || lexicon::is_product(title));
    (!is_in_identifier(text, &range) && (is_firm || is_possible)).then(|| Found {
        tentative: !is_firm,
        ..Found::new(range, Label::Technique, id, BY_CATALOGUE)
    })
}
