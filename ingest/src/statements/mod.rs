//! Decides from the wording which facts a report states. Two names in a sentence are not yet one.

mod focus;
mod grammar;
mod indicators;
mod origin;
mod reading;
mod topic;
mod wording;

use quipu_knowledge::Statement;
use rustc_hash::FxHashMap;

use self::focus::Focus;
use self::indicators::Indicators;
use self::reading::{Reading, Referent};
use self::topic::Topic;
use crate::entities::{Found, Label, rounded};
use crate::text::sentences::Sentence;

/// Below this, a statement is more often wrong than right.
const LEAST_CONFIDENCE: f32 = 0.5;

/// What one entity does to another. With the two labels, it fixes the ontology's relation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Link {
    Uses,
    Targets,
    Alias,
    Origin,
    Indicates,
}

impl Link {
    /// The relation for these labels, if the ontology has one.
    fn relation(self, from: Label, to: Label) -> Option<&'static str> {
        use Label::{
            Campaign, Location, Malware, Target, Technique, ThreatActor, Tool, Vulnerability,
        };
        Some(match (self, from, to) {
            (Self::Uses, ThreatActor, Malware) => "hasAssociatedMalware",
            (Self::Uses, ThreatActor, Campaign) => "hasAssociatedCampaign",
            (Self::Uses, Campaign, Malware) => "usesMalware",
            (Self::Uses, ThreatActor | Campaign, Tool) => "usesTool",
            (Self::Uses, Malware, Malware | Tool) => "delivers",
            (Self::Uses, ThreatActor | Campaign | Malware | Tool, Technique) => "usesTechnique",
            (Self::Uses, ThreatActor | Campaign | Malware, Vulnerability) => "exploits",
            (Self::Targets, ThreatActor | Campaign | Malware, Target) => "hasTargetedField",
            (Self::Targets, ThreatActor | Campaign | Malware, Location) => "targetsLocation",
            (Self::Alias, ThreatActor, ThreatActor) | (Self::Alias, Malware, Malware) => "hasAlias",
            (Self::Origin, ThreatActor | Campaign, Location) => "originatesFrom",
            (Self::Indicates, _, ThreatActor | Campaign | Malware) if from.is_observable() => {
                "indicates"
            }
            _ => return None,
        })
    }
}

/// A statement, with its ends and its sentence as positions.
struct Fact {
    subject: usize,
    relation: &'static str,
    object: usize,
    confidence: f32,
    sentence: usize,
}

/// The facts found so far.
struct Facts<'a> {
    mentions: &'a [Found],
    /// For each mention, the first of the same entity.
    entities: &'a [usize],
    found: Vec<Fact>,
    /// Where in `found` each sentence's statement of a fact is.
    positions: FxHashMap<(usize, usize, &'static str, usize), usize>,
}

impl Facts<'_> {
    /// Records a fact if the ontology allows it. `strength` is how surely the wording says it.
    fn add(
        &mut self,
        sentence: usize,
        subject: Referent,
        link: Link,
        object: Referent,
        strength: f32,
    ) {
        let (from, to) = (
            &self.mentions[subject.mention],
            &self.mentions[object.mention],
        );
        let Some(relation) = link.relation(from.label, to.label) else {
            return;
        };
        // A gang may use the malware that it is named after, but nothing else links a name to
        // itself.
        if from.name == to.name && (from.label == to.label || to.label == Label::Campaign) {
            return;
        }
        let confidence = strength
            * subject.certainty
            * object.certainty
            * from.confidence.min(to.confidence).sqrt();
        if confidence < LEAST_CONFIDENCE {
            return;
        }
        let fact = Fact {
            subject: subject.mention,
            relation,
            object: object.mention,
            confidence,
            sentence,
        };
        let key = (
            sentence,
            self.entities[subject.mention],
            relation,
            self.entities[object.mention],
        );
        let position = *self.positions.entry(key).or_insert(self.found.len());
        match self.found.get_mut(position) {
            Some(earlier) => earlier.confidence = earlier.confidence.max(confidence),
            None => self.found.push(fact),
        }
    }
}

/// The statements of a report, in text order. A tentative mention that one needs becomes firm.
pub fn find(text: &str, sentences: &[Sentence], mentions: &mut [Found]) -> Vec<Statement> {
    if !mentions.iter().any(|found| found.label.is_named()) {
        return Vec::new();
    }
    let mut firsts = FxHashMap::default();
    let entities: Vec<_> = mentions
        .iter()
        .enumerate()
        .map(|(index, found)| *firsts.entry((found.label, &found.name)).or_insert(index))
        .collect();
    let mut facts = Facts {
        mentions,
        entities: &entities,
        found: Vec::new(),
        positions: FxHashMap::default(),
    };

    let mut readings: Vec<_> = sentences
        .iter()
        .enumerate()
        .map(|(number, sentence)| Reading::new(text, number, sentence, mentions))
        .collect();
    readings
        .iter_mut()
        .for_each(|reading| wording::aliases(reading, &mut facts));
    let topic = Topic::new(&readings, &facts);
    let mut focus = Focus::new(&topic);
    let mut indicators = Indicators::new(text, mentions, &topic);
    for reading in &mut readings {
        focus.resolve(reading);
        if reading.sentence.is_prose {
            wording::relations(reading, &focus, &mut facts);
            origin::find(reading, &mut facts);
        }
        indicators.read(reading, &mut facts);
        focus.follow(reading);
    }
    topic.imply(&readings, &mut facts);

    let mut found = facts.found;
    found.sort_by_key(|fact| fact.sentence);
    for fact in &found {
        mentions[fact.object].tentative = false;
    }
    let statement = |fact: &Fact| {
        let (subject, object, sentence) = (
            &mentions[fact.subject],
            &mentions[fact.object],
            &sentences[fact.sentence],
        );
        Statement {
            subject: subject.name.clone(),
            subject_label: subject.label.as_str().into(),
            relation: fact.relation.into(),
            object: object.name.clone(),
            object_label: object.label.as_str().into(),
            confidence: rounded(fact.confidence),
            sentence: text[sentence.range.clone()].into(),
            page: sentence.page,
        }
    };
    found.iter().map(statement).collect()
}
