//! The facts of one report, each with what the rules and the model say for it.

use rustc_hash::FxHashMap;

use super::confidence::{self, Grounds};
use super::model;
use super::reading::{Reading, Referent};
use crate::entities::{Found, Label};

/// What one entity does to another. With the two labels, it fixes the ontology's relation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Uses,
    Targets,
    Alias,
    Origin,
    Indicates,
}

impl Link {
    /// The relation for these labels, if the ontology has one.
    pub fn relation(self, from: Label, to: Label) -> Option<&'static str> {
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

/// What speaks for a fact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Witness {
    /// A rule for the sentence's wording.
    Wording,
    /// The model's link between the two names.
    Model,
    /// The report as a whole, or a table in it. The model, which sees one sentence, is no judge of that.
    Context,
}

/// A statement, with its ends and its sentence as positions.
pub struct Fact {
    pub subject: usize,
    pub relation: &'static str,
    pub object: usize,
    pub sentence: usize,
    pub grounds: Grounds,
}

/// The facts found so far.
pub struct Facts<'a> {
    pub mentions: &'a [Found],
    /// For each mention, the first of the same entity.
    pub entities: &'a [usize],
    found: Vec<Fact>,
    /// Where in `found` each sentence's statement of a fact is.
    positions: FxHashMap<(usize, usize, &'static str, usize), usize>,
}

impl<'a> Facts<'a> {
    pub fn new(mentions: &'a [Found], entities: &'a [usize]) -> Self {
        Self {
            mentions,
            entities,
            found: Vec::new(),
            positions: FxHashMap::default(),
        }
    }

    /// Records a fact if the ontology allows it. `strength` is how surely the witness says it.
    pub fn add(
        &mut self,
        reading: &Reading<'_>,
        (subject, link, object): (Referent, Link, Referent),
        witness: Witness,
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
        let mut ends = [subject, object].map(|end| self.entities[end.mention]);
        if link == Link::Alias {
            ends.sort_unstable();
        }
        let sentence = reading.number;
        let key = (sentence, ends[0], relation, ends[1]);
        let position = *self.positions.entry(key).or_insert(self.found.len());
        if position == self.found.len() {
            self.found.push(Fact {
                subject: subject.mention,
                relation,
                object: object.mention,
                sentence,
                grounds: Grounds {
                    is_judged: model::is_judge(reading, link, object),
                    is_hedged: reading.is_hedged,
                    ..Grounds::default()
                },
            });
        }
        let grounds = &mut self.found[position].grounds;
        grounds.is_named |= subject.certainty == 1.0 && witness != Witness::Context;
        let support = match witness {
            Witness::Wording => &mut grounds.wording,
            Witness::Model => &mut grounds.model,
            Witness::Context => &mut grounds.context,
        };
        *support = support.max(strength * subject.certainty * object.certainty);
    }

    /// The facts of the last sentence to have any, likely or not.
    pub fn latest(&self, sentence: usize) -> impl Iterator<Item = &Fact> {
        let facts = self.found.iter().rev();
        facts.take_while(move |fact| fact.sentence == sentence)
    }

    /// The facts that are likely enough to keep, each with its confidence.
    pub fn believed(&self) -> impl Iterator<Item = (&Fact, f32)> {
        let weighed = self.found.iter().map(|fact| (fact, self.confidence(fact)));
        weighed.filter(|&(_, confidence)| confidence >= confidence::LEAST)
    }

    fn confidence(&self, fact: &Fact) -> f32 {
        let [subject, object] = [fact.subject, fact.object].map(|end| &self.mentions[end]);
        fact.grounds.confidence(subject, fact.relation, object)
    }
}
