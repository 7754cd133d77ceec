//! Finds a report's mentions, from the tagger's spans and from rules.

pub mod aliases;
mod cues;
mod gazetteer;
mod names;
mod observables;
mod spelling;
mod terms;
mod victims;

use std::collections::BTreeMap;
use std::ops::Range;

use quipu_knowledge::Mention;
use quipu_ml::Span;

pub use self::gazetteer::Gazetteer;
pub use self::observables::find as find_observables;
use crate::text::sentences::Sentence;
use crate::text::tokens::{Token, tokenize};

/// An entity label of the threat ontology.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Label {
    ThreatActor,
    Malware,
    Tool,
    Campaign,
    Target,
    Location,
    Technique,
    Vulnerability,
    Domain,
    Ipv4,
    Ipv6,
    Url,
    Email,
    Hash,
}

impl Label {
    /// The labels of threats, whose names only the model can know.
    pub const NAMED: [Self; 4] = [Self::ThreatActor, Self::Malware, Self::Tool, Self::Campaign];

    /// The label that has this name in the ontology, if it is one that a tagger gives.
    pub fn tagged(name: &str) -> Option<Self> {
        let mut labels = Self::NAMED
            .into_iter()
            .chain([Self::Target, Self::Location]);
        labels.find(|label| label.as_str() == name)
    }

    /// The same, if it is one of [`Self::NAMED`].
    fn named(name: &str) -> Option<Self> {
        Self::tagged(name).filter(|label| label.is_named())
    }

    /// Its name in the ontology.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ThreatActor => "ThreatActor",
            Self::Malware => "Malware",
            Self::Tool => "Tool",
            Self::Campaign => "Campaign",
            Self::Target => "Target",
            Self::Location => "Location",
            Self::Technique => "Technique",
            Self::Vulnerability => "Vulnerability",
            Self::Domain => "Domain",
            Self::Ipv4 => "IPv4",
            Self::Ipv6 => "IPv6",
            Self::Url => "URL",
            Self::Email => "Email",
            Self::Hash => "Hash",
        }
    }

    /// Whether it is one of [`Self::NAMED`].
    pub fn is_named(self) -> bool {
        self <= Self::Campaign
    }

    /// Whether it is an address or a hash.
    pub fn is_observable(self) -> bool {
        self >= Self::Domain
    }
}

/// A mention, while it is being worked on.
#[derive(Clone, Debug)]
pub struct Found {
    pub range: Range<usize>,
    pub label: Label,
    pub name: String,
    pub confidence: f32,
    /// Whether it is an adjective, such as "Japanese", that needs a noun to mean a place.
    pub is_modifier: bool,
    /// Whether it is a mention only if a statement needs it: most sector words name no victim.
    pub tentative: bool,
    /// Whether its form alone shows what it is, as an address's or an id's does.
    pub is_literal: bool,
}

impl Found {
    fn new(range: Range<usize>, label: Label, name: impl Into<String>, confidence: f32) -> Self {
        Self {
            range,
            label,
            name: name.into(),
            confidence,
            is_modifier: false,
            tentative: false,
            is_literal: false,
        }
    }

    /// Places the tagger's span in the text, if its label is one of ours.
    pub fn from_span(text: &str, sentence: &Sentence, span: &Span) -> Option<Self> {
        let label = Label::tagged(&span.label)?;
        let spelling = text[sentence.range.clone()].get(span.start..span.end)?;
        let start = sentence.range.start + span.start;
        Some(Self::new(
            start..start + spelling.len(),
            label,
            String::new(),
            span.confidence,
        ))
    }

    /// Whether it is a technique by its id, which leaves no doubt, and not by its title.
    pub fn is_technique_id(&self) -> bool {
        self.label == Label::Technique && self.is_literal
    }

    pub fn into_mention(self) -> Mention {
        let Range { start, end } = self.range;
        Mention {
            start,
            end,
            label: self.label.as_str().into(),
            name: self.name,
            confidence: rounded(self.confidence),
        }
    }
}

/// A confidence to two places, so that it prints as one.
pub fn rounded(confidence: f32) -> f64 {
    (f64::from(confidence) * 100.0).round() / 100.0
}

/// Mentions that do not overlap: the first to claim some text keeps it.
#[derive(Default)]
struct Claims(BTreeMap<usize, Found>);

impl Claims {
    fn is_free(&self, range: &Range<usize>) -> bool {
        self.0
            .range(..range.end)
            .next_back()
            .is_none_or(|(_, last)| last.range.end <= range.start)
    }

    fn claim(&mut self, found: Found) {
        if !found.range.is_empty() && self.is_free(&found.range) {
            self.0.insert(found.range.start, found);
        }
    }

    /// The tokens of a sentence, in which a mention's number is its first byte.
    fn tokens<'a>(&self, text: &'a str, sentence: &Sentence) -> Vec<Token<'a>> {
        let within = self
            .0
            .range(sentence.range.clone())
            .map(|(&start, found)| (start, found.range.clone()));
        tokenize(text, sentence.range.clone(), within)
    }
}

/// Every mention, in text order. Only observables lie within one another, as a host does in its
/// URL.
pub fn find_mentions(
    text: &str,
    sentences: &[Sentence],
    observables: &[Found],
    tagged: Vec<Found>,
    gazetteer: &Gazetteer,
) -> Vec<Found> {
    if sentences.is_empty() {
        return observables.to_vec();
    }
    let mut claims = Claims::default();
    observables
        .iter()
        .cloned()
        .for_each(|found| claims.claim(found));
    let (threats, others) = tagged.into_iter().partition(|found| found.label.is_named());
    let (listed, titles) = gazetteer.find(text, sentences);
    names::claim(text, sentences, threats, listed, gazetteer, &mut claims);
    gazetteer::claim_titles(text, titles, &mut claims);
    victims::claim(text, sentences, &mut claims);
    terms::claim(text, sentences, others, &mut claims);

    let named = claims.0.into_values().filter(|found| !found.is_literal);
    let mut mentions: Vec<_> = observables.iter().cloned().chain(named).collect();
    mentions.sort_by_key(|found| found.range.start);
    mentions
}

/// Whether a character goes on with a word. Those of East Asian scripts, which have no spaces, do not.
fn in_word(c: char) -> bool {
    c.is_alphanumeric() && c < '\u{2e80}' || c == '_'
}

/// Whether `text[range]` is not part of a longer word.
fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    !text[..range.start].ends_with(in_word) && !text[range.end..].starts_with(in_word)
}

/// Whether `text[range]` is part of a path, a file's name or a dotted identifier.
fn is_in_identifier(text: &str, range: &Range<usize>) -> bool {
    let (before, after) = (&text[..range.start], &text[range.end..]);
    before.ends_with(['\\', '$', '%', '@', '='])
        || after.starts_with(['\\', '='])
        || before
            .strip_suffix('.')
            .is_some_and(|before| before.ends_with(char::is_alphanumeric))
            && text[range.clone()].starts_with(char::is_lowercase)
        || after
            .strip_prefix('.')
            .is_some_and(|after| after.starts_with(char::is_lowercase))
}
