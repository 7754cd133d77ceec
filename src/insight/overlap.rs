//! Ranking actors by what they have in common with an incident.

use std::collections::{BTreeMap, BTreeSet};

use quipu_engine::{Direction, Node};
use serde::Serialize;

use super::Entity;
use super::reader::{ACTOR, INDICATES, ORIGINATES_FROM, Reader};
use super::resolver::Resolver;
use crate::{Result, Snapshot};

/// What a link through an actor's malware or campaign is worth, beside one of its own.
const INDIRECT: f64 = 0.5;

/// The actors that an incident resembles.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Overlap {
    /// The best match first.
    pub actors: Vec<Suspect>,
    /// The values that the graph lacks, or links to no actor.
    pub unmatched: Vec<String>,
}

/// An actor that has something in common with an incident. That is a lead, and no attribution.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Suspect {
    /// The actor.
    #[serde(flatten)]
    pub entity: Entity,
    /// The share of the incident that it accounts for, from 0 to 1. What few actors have weighs more.
    pub score: f64,
    /// The names of the incident's entities that it has a fact with, the rarest first.
    pub direct: Vec<String>,
    /// The names of those that only its malware or campaigns have one with.
    pub indirect: Vec<String>,
}

/// One entity of an incident, and the actors that it points to.
struct Clue {
    node: Node,
    weight: f64,
    direct: BTreeSet<Node>,
    indirect: BTreeSet<Node>,
}

impl Snapshot {
    /// Ranks actors by their overlap with what was seen in an incident: malware, tools, techniques,
    /// vulnerabilities, indicators, sectors and countries, each written as for [`lookup`](Self::lookup).
    pub fn overlap(
        &self,
        values: impl IntoIterator<Item = impl AsRef<str>>,
        limit: usize,
    ) -> Result<Overlap> {
        let reader = Reader::new(self)?;
        let resolver = Resolver::new(&reader);
        let actor_count = reader.labelled(&[ACTOR])?.len() as f64;
        let (mut clues, mut unmatched) = (BTreeMap::new(), Vec::new());
        for value in values {
            let (label, name) = resolver.split_label(value.as_ref());
            let mut is_matched = false;
            for node in resolver.resolve(name, label)? {
                if !clues.contains_key(&node) {
                    clues.extend(reader.clue(node, actor_count)?.map(|clue| (node, clue)));
                }
                is_matched |= clues.contains_key(&node);
            }
            unmatched.extend((!is_matched).then(|| value.as_ref().to_owned()));
        }
        let mut clues: Vec<_> = clues.into_values().collect();
        clues.sort_by(|a, b| b.weight.total_cmp(&a.weight));

        let total: f64 = clues.iter().map(|clue| clue.weight).sum();
        let mut sums = BTreeMap::<Node, f64>::new();
        for clue in &clues {
            for (actors, worth) in [(&clue.direct, 1.0), (&clue.indirect, INDIRECT)] {
                for &actor in actors {
                    *sums.entry(actor).or_default() += worth * clue.weight;
                }
            }
        }
        let suspect = |(actor, sum): (Node, f64)| {
            let names = |side: fn(&Clue) -> &BTreeSet<Node>| {
                let matching = clues.iter().filter(|clue| side(clue).contains(&actor));
                reader.names(matching.map(|clue| clue.node))
            };
            Ok(Suspect {
                entity: reader.entity(actor)?,
                score: sum / total,
                direct: names(|clue| &clue.direct)?,
                indirect: names(|clue| &clue.indirect)?,
            })
        };
        let best = reader.best(sums.into_iter().collect(), limit)?;
        let actors = best.into_iter().map(suspect).collect::<Result<_>>()?;
        Ok(Overlap { actors, unmatched })
    }
}

impl Reader<'_> {
    fn clue(&self, node: Node, actor_count: f64) -> Result<Option<Clue>> {
        let direct: BTreeSet<_> = self.actors_with(node)?.into_iter().collect();
        let mut indirect = BTreeSet::new();
        for step in self.steps(node, &[ORIGINATES_FROM])? {
            let is_indicated = self.graph.catalog().type_name(step.edge_type) == INDICATES;
            if (step.direction == Direction::In || is_indicated)
                && matches!(self.label(step.other)?, Some("Malware" | "Campaign"))
            {
                let actors = self.actors_with(step.other)?.into_iter();
                indirect.extend(actors.filter(|actor| !direct.contains(actor)));
            }
        }
        let holders = direct.len() as f64 + INDIRECT * indirect.len() as f64;
        Ok((holders > 0.0).then(|| Clue {
            node,
            weight: (actor_count / holders.max(1.0)).ln_1p(),
            direct,
            indirect,
        }))
    }
}
