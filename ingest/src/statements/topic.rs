//! What a whole report is about, and the facts that follow from that alone.

use rustc_hash::{FxHashMap, FxHashSet};

use super::grammar::is_barrier;
use super::reading::{Reading, Referent};
use super::{Facts, Link, Witness};
use crate::entities::Label;
use crate::text::lexicon::Class;

/// A name in the opening sentences counts this many times over.
const OPENING_WEIGHT: usize = 3;
const OPENING_SENTENCES: usize = 4;
/// A subject has at least one part in this many of the weight of the report's commonest name.
const PASSING_SHARE: usize = 6;
/// And it is named once in this many sentences.
const RAREST: usize = 25;
/// How surely a report about one actor gives it the software that it dwells on, and the
/// techniques that it lists.
const DWELT_ON: f32 = 0.55;
const LISTED: f32 = 0.7;
/// With no wording to go by, the name itself must be beyond doubt.
const SURE_NAME: f32 = 0.7;
const SURE_SUBJECT: f32 = 0.8;

/// The actor, malware and campaign that a report is about, where one stands out.
pub struct Topic<'a> {
    main: [Option<Referent>; Label::NAMED.len()],
    /// For each entity that is an alias, the entity that it was first given for.
    heads: FxHashMap<usize, usize>,
    /// The heads that the wording somewhere treats as a threat, whatever the tagger thinks.
    attested: FxHashSet<usize>,
    /// For each mention, its entity.
    entities: &'a [usize],
}

impl<'a> Topic<'a> {
    /// Weighs the names of a report, each with its aliases, which `facts` holds.
    pub fn new(readings: &[Reading<'_>], facts: &Facts<'a>) -> Self {
        let mut heads = FxHashMap::default();
        for (alias, _) in facts.believed() {
            let (name, other) = (facts.entities[alias.subject], facts.entities[alias.object]);
            let head = heads.get(&name).copied().unwrap_or(name);
            heads.entry(other).or_insert(head);
        }
        let attested = heads.values().copied().collect();
        let mut topic = Self {
            main: [None; Label::NAMED.len()],
            heads,
            attested,
            entities: facts.entities,
        };
        for reading in readings {
            for (_, named) in reading
                .named()
                .filter(|&(index, named)| named.label.is_named() && acts_its_part(reading, index))
            {
                topic.attested.insert(topic.head(named.mention));
            }
        }

        // By head: the weight of each of its names.
        let mut weights = FxHashMap::<usize, FxHashMap<usize, usize>>::default();
        let mut full_sentences = 0;
        for reading in readings {
            let weight = if full_sentences < OPENING_SENTENCES {
                OPENING_WEIGHT
            } else {
                1
            };
            full_sentences += usize::from(reading.tokens.len() > 8);
            let names = reading
                .named()
                .filter(|&(index, named)| named.label.is_named() && !reading.is_compared(index));
            for entity in names
                .map(|(_, named)| facts.entities[named.mention])
                .collect::<FxHashSet<_>>()
            {
                *weights
                    .entry(topic.head(entity))
                    .or_default()
                    .entry(entity)
                    .or_default() += weight;
            }
        }
        let least = if full_sentences <= 4 * OPENING_SENTENCES {
            OPENING_WEIGHT
        } else {
            OPENING_WEIGHT + 2
        };
        // An actor that a study of some malware names in passing is not its subject.
        let heaviest = weights
            .values()
            .map(|names| names.values().sum::<usize>())
            .max()
            .unwrap_or(0);
        let least = least
            .max(heaviest / PASSING_SHARE)
            .max(full_sentences / RAREST);
        for label in Label::NAMED {
            let alike = weights.iter().filter(|&(&head, _)| {
                let name = &facts.mentions[head];
                name.label == label
                    && name.confidence >= SURE_SUBJECT
                    && topic.attested.contains(&head)
            });
            let mut ranked: Vec<_> = alike
                .map(|(&head, names)| (names.values().sum::<usize>(), head))
                .collect();
            ranked.sort_unstable_by(|a, b| b.cmp(a));
            let runner_up = ranked.get(1).map_or(0, |&(weight, _)| weight);
            topic.main[label as usize] = ranked
                .first()
                .filter(|&&(weight, _)| weight >= least && weight >= 2 * runner_up)
                .and_then(|(_, head)| {
                    let (&mention, _) = weights[head]
                        .iter()
                        .max_by_key(|&(&entity, &weight)| (weight, std::cmp::Reverse(entity)))?;
                    Some(Referent {
                        mention,
                        label,
                        certainty: 1.0,
                    })
                });
        }
        topic
    }

    /// Whether the wording anywhere bears out that `threat` is one.
    pub fn is_attested(&self, threat: Referent) -> bool {
        self.attested.contains(&self.head(threat.mention))
    }

    /// Whether the two are one threat, under any of its names.
    pub fn is_same(&self, one: Referent, other: Referent) -> bool {
        self.head(one.mention) == self.head(other.mention)
    }

    /// The entity of a mention, or the one that it is an alias of.
    fn head(&self, mention: usize) -> usize {
        let entity = self.entities[mention];
        self.heads.get(&entity).copied().unwrap_or(entity)
    }

    /// The report's subject of this label.
    pub fn main(&self, label: Label) -> Option<Referent> {
        self.main.get(label as usize).copied().flatten()
    }

    /// The threat that the report's tables of indicators and techniques are of.
    pub fn subject(&self) -> Option<Referent> {
        [Label::ThreatActor, Label::Campaign, Label::Malware]
            .into_iter()
            .find_map(|label| self.main(label))
    }

    /// Adds the facts that no one sentence states.
    pub fn imply(&self, readings: &[Reading<'_>], facts: &mut Facts<'_>) {
        // How many tokens come before what is denied.
        // A table's row may say "without" or "not" of the technique itself.
        let affirmed = |reading: &Reading<'_>| {
            let is_sentence = reading.ends_with(".") && reading.label(0) != Some(Label::Technique);
            let denial = reading
                .tokens
                .iter()
                .position(|token| token.is("not never n't n’t"));
            match denial.filter(|_| is_sentence) {
                Some(denial) => reading.tokens[..denial]
                    .iter()
                    .rposition(|token| token.is("but"))
                    .unwrap_or(0),
                None => reading.tokens.len(),
            }
        };
        for reading in readings {
            let end = affirmed(reading);
            let mut user = reading
                .named()
                .map(|(_, named)| named)
                .find(|named| named.acts())
                .or(self.subject());
            for (_, named) in reading.named().take_while(|&(index, _)| index < end) {
                if named.acts() {
                    user = Some(named);
                } else if let Some(user) = user
                    && reading.mentions[named.mention].is_technique_id()
                {
                    facts.add(reading, (user, Link::Uses, named), Witness::Context, LISTED);
                }
            }
        }

        if let Some(user) = self.main(Label::ThreatActor).or(self.main(Label::Campaign)) {
            for (sentence, software) in self.dwelt_on(user, readings, facts) {
                facts.add(
                    &readings[sentence],
                    (user, Link::Uses, software),
                    Witness::Context,
                    DWELT_ON,
                );
            }
        }
    }

    /// The software that the report keeps returning to and gives to no one, with a sentence
    /// about each.
    fn dwelt_on(
        &self,
        user: Referent,
        readings: &[Reading<'_>],
        facts: &Facts<'_>,
    ) -> Vec<(usize, Referent)> {
        let head = |mention: usize| self.head(mention);
        let uses = facts.believed().map(|(fact, _)| fact).filter(|fact| {
            matches!(
                fact.relation,
                "hasAssociatedMalware" | "usesMalware" | "usesTool"
            )
        });
        let owned: FxHashSet<_> = uses
            .filter(|fact| facts.mentions[fact.subject].label == user.label)
            .map(|fact| head(fact.object))
            .collect();

        let mut candidates = FxHashMap::<usize, (isize, Option<(i32, usize, Referent)>)>::default();
        // A line of tags or a bare list says nothing of its names.
        let is_worded =
            |reading: &&Reading<'_>| reading.sentence.is_prose && reading.has_any(Class::FUNCTION);
        for reading in readings.iter().filter(is_worded) {
            let is_other_actor = |named: Referent| {
                named.label == Label::ThreatActor
                    && user.label == named.label
                    && !self.is_same(named, user)
            };
            let is_about_others = reading.named().any(|(_, named)| is_other_actor(named))
                || (0..reading.tokens.len()).any(|index| {
                    reading.has(index, Class::COMPARISON) && is_barrier(reading, index)
                        || reading.has(index, Class::REPORTER)
                            && reading.has(index + 1, Class::USE | Class::DEFENCE)
                });
            let names_user = reading
                .referents
                .iter()
                .flatten()
                .any(|&referent| self.is_same(referent, user));
            let is_denial = reading
                .tokens
                .iter()
                .any(|token| token.has(Class::NEGATION) || token.is("evade detections antivirus"));
            let aptness = 2 * i32::from(names_user) + i32::from(reading.tokens.len() > 8)
                - 3 * i32::from(is_denial);
            for (_, software) in reading
                .named()
                .filter(|(_, named)| matches!(named.label, Label::Malware | Label::Tool))
            {
                let (support, best) = candidates.entry(head(software.mention)).or_default();
                *support += if is_about_others || is_denial && names_user {
                    -2
                } else {
                    1
                };
                if !is_about_others && best.is_none_or(|(best, _, _)| aptness > best) {
                    *best = Some((aptness, reading.number, software));
                }
            }
        }
        let is_enough = |support: isize, software: Referent| {
            self.is_attested(software)
                && facts.mentions[software.mention].confidence >= SURE_NAME
                && support >= if software.label == Label::Tool { 1 } else { 3 }
        };
        let unowned = candidates
            .into_iter()
            .filter(|(entity, _)| !owned.contains(entity));
        let mut found: Vec<_> = unowned
            .filter_map(|(_, (support, best))| {
                best.filter(|&(aptness, _, software)| aptness > 0 && is_enough(support, software))
            })
            .map(|(_, sentence, software)| (sentence, software))
            .collect();
        found.sort_unstable_by_key(|(_, software)| software.mention);
        found
    }
}

/// Whether the words around the name at `index` are those of a threat: its kind's noun, or its
/// deeds.
fn acts_its_part(reading: &Reading<'_>, index: usize) -> bool {
    let nouns = match reading.label(index) {
        Some(Label::ThreatActor) => Class::ACTOR | Class::CAMPAIGN | Class::ARSENAL,
        Some(Label::Malware) => Class::MALWARE | Class::TOOL | Class::ARSENAL | Class::USE,
        _ => return true,
    };
    let is_defined = reading.has(index + 1, Class::BE) && reading.is(index + 2, "a an");
    let mut nearby = reading
        .before(index)
        .take(3)
        .chain(reading.after(index).take(if is_defined { 9 } else { 5 }));
    let verb = reading
        .after(index)
        .find(|(_, token)| !token.is_auxiliary());
    let is_numbered = reading.tokens[index]
        .text
        .ends_with(|c: char| c.is_ascii_digit());
    is_numbered
        || nearby.any(|(_, token)| token.has(nouns))
        || verb.is_some_and(|(_, verb)| verb.has(Class::USE | Class::TARGET | Class::EXPLOIT))
}
