//! All the evidence on one name, and what it makes that name mean.
//!
//! The analyst decides first, then the imports, and then the reports' vote.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use quipu_engine::{Direction, Graph, Node, Transaction};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::senses::Sense;
use super::tally::Tally;
use crate::access::{self, Access};
use crate::claim::{Identity, Topic};
use crate::corrections::{Correction, Hold, Origin, Verdict};
use crate::error::{Error, Result};
use crate::layout::{KEY, NAME, NAMES};
use crate::{Authority, Ontology, Role, vocabulary};

const TALLY: &str = "tally";
pub(crate) const SENSES: &str = "senses";
const GIVEN: &str = "given";

/// The evidence on the spellings that share a key, and the `Name` node that sums it up.
#[derive(Default)]
pub(crate) struct Name {
    pub key: String,
    pub node: Option<Node>,
    /// What reports say.
    pub tally: Tally,
    /// What imports say, the shared senses last.
    pub senses: Vec<Sense>,
    /// What the analyst says.
    pub corrections: Vec<Correction<Identity>>,
    /// The keys of the names that the analyst merged into it.
    pub merged: Vec<String>,
    /// What each listed or held spelling meant when it was last derived.
    pub given: BTreeMap<Identity, Option<Identity>>,
}

/// One step towards a name's meaning.
pub(super) enum Step {
    Is(Identity),
    /// It means what another name means; by this correction, or else by an import.
    As(Identity, Option<Node>),
    Nothing,
}

impl Name {
    pub fn read(graph: &Graph, ontology: &Ontology, key: &str) -> Result<Self> {
        let merged = Correction::<Identity>::merged_into(graph, key)?.into_iter();
        let mut name = Self {
            key: key.to_owned(),
            node: graph.find_one(NAME, KEY, key)?,
            corrections: Correction::with_key(graph, key)?,
            merged: merged.map(|merge| merge.about.key(ontology)).collect(),
            ..Self::default()
        };
        let mut moved = Vec::new();
        if let Some(node) = name.node {
            name.tally.entries = read_list(graph, node, TALLY)?;
            name.senses = read_list(graph, node, SENSES)?;
            moved = read_list(graph, node, GIVEN)?;
        }
        // A name that means itself is not stored.
        let selves = name.given_names();
        let selves = selves.map(|written| (written.clone(), Some(written.clone())));
        name.given = selves.chain(moved).collect();
        Ok(name)
    }

    /// Its node, which is made if there is none.
    pub fn ensure_node(&mut self, tx: &mut Transaction) -> Result<Node> {
        let node = match self.node {
            Some(node) => node,
            None => access::create(tx, NAME, [(KEY, self.key.as_str().into())])?,
        };
        Ok(*self.node.insert(node))
    }

    pub fn store(&mut self, tx: &mut Transaction) -> Result<()> {
        let moved = self.given.iter();
        let moved: Vec<_> = moved
            .filter(|(written, entity)| entity.as_ref() != Some(written))
            .collect();
        let lists = [
            (TALLY, to_json(&self.tally.entries)?),
            (SENSES, to_json(&self.senses)?),
            (GIVEN, to_json(&moved)?),
        ];
        if lists.iter().any(|(_, json)| json.is_some()) {
            let node = self.ensure_node(tx)?;
            for (property, json) in lists {
                tx.set_node_property(node, property, json)?;
            }
        } else if let Some(node) = self.node.take() {
            tx.delete_node(node)?;
        }
        Ok(())
    }

    /// Whether a report or an import has it.
    pub fn has_sources(&self) -> bool {
        !self.tally.entries.is_empty() || !self.senses.is_empty()
    }

    /// The nodes with this label that use it: texts, or imported entities.
    pub fn users(&self, graph: &Graph, label: &str) -> Result<Vec<Node>> {
        let Some(node) = self.node else {
            return Ok(Vec::new());
        };
        graph.among(label, graph.linked(node, NAMES, Direction::In)?.nodes())
    }

    pub fn holds(&self) -> impl Iterator<Item = (&Identity, &Hold)> {
        let corrections = self.corrections.iter();
        corrections.filter_map(|one| Some((&one.about, one.verdict.as_hold()?)))
    }

    /// The spellings whose entities exist without any report.
    pub fn given_names(&self) -> impl Iterator<Item = &Identity> {
        let listed = self.senses.iter().flat_map(|sense| &sense.listed);
        listed.chain(self.holds().map(|(about, _)| about))
    }

    /// The entities that it meant when it was last derived.
    pub fn entities(&self) -> impl Iterator<Item = &Identity> {
        let entries = self.tally.entries.iter().map(|entry| &entry.entity);
        entries.chain(self.given.values()).flatten()
    }

    /// The senses that give it a meaning.
    pub fn sole_senses(&self) -> impl Iterator<Item = &Sense> {
        self.senses
            .iter()
            .take_while(|one| one.role != Role::Shared)
    }

    /// The keys of the names that have, or had, a meaning in common with it.
    pub(super) fn relatives(&self, ontology: &Ontology) -> Vec<String> {
        let aliased = self.senses.iter().filter(|one| one.role == Role::Alias);
        let targets = self
            .corrections
            .iter()
            .filter_map(|one| one.verdict.target());
        let is_written = |entity: &Identity| {
            self.given.contains_key(entity) || self.tally.position(entity).is_ok()
        };
        let others = (self.entities().filter(|entity| !is_written(entity)))
            .chain(aliased.map(|sense| &sense.entity))
            .chain(targets);
        let families = self.senses.iter().flat_map(|sense| &sense.family);
        (others.map(|entity| entity.key(ontology)))
            .chain(families.chain(&self.merged).cloned())
            .collect()
    }

    /// The latest correction that split it, under labels of this kind, from what it meant.
    pub(super) fn split(&self, ontology: &Ontology, label: &str) -> Option<Node> {
        let splits = self.corrections.iter().filter(|one| {
            one.verdict == Verdict::Split && ontology.are_akin(&one.about.label, label)
        });
        splits.map(|split| split.node).max()
    }

    /// Takes one step from a spelling of this name.
    pub(super) fn step(&self, ontology: &Ontology, at: &Identity) -> Step {
        self.ruling(ontology, at).unwrap_or_else(|| {
            let listed = self.sense(ontology, &at.label);
            let listed = listed.and_then(|sense| sense.listed.first());
            let commonest = self.commonest(ontology, &at.label);
            Step::Is(commonest.unwrap_or_else(|| listed.unwrap_or(at).clone()))
        })
    }

    /// A report's spelling, under the label that the vote gives it unless there is a ruling.
    pub(super) fn elected(&self, ontology: &Ontology, written: &Identity) -> Identity {
        match self.ruling(ontology, written) {
            Some(_) => written.clone(),
            None => Identity::new(self.elect(ontology, written), &written.name),
        }
    }

    fn elect<'a>(&'a self, ontology: &'a Ontology, written: &'a Identity) -> &'a str {
        // ATT&CK knows no places or sectors, so it has no say on whether Cuba is a ransomware.
        let has_a_say = |sense: &&Sense| {
            sense.authority == Authority::Attack
                && written.label != "Location"
                && vocabulary::place(&written.name).is_none()
                && vocabulary::sector(&written.name).is_none()
        };
        let attack = self.sole_senses().filter(has_a_say);
        let attack: Vec<_> = attack.map(|sense| sense.entity.label.as_str()).collect();
        self.tally.elect(ontology, &written.label, &attack)
    }

    /// The spelling that most reports write, of those that the vote gives a label of this kind.
    fn commonest(&self, ontology: &Ontology, label: &str) -> Option<Identity> {
        let mut reports = BTreeMap::<(&str, &str), i64>::new();
        for entry in &self.tally.entries {
            let elected = self.elect(ontology, &entry.written);
            if ontology.are_akin(elected, label) && self.ruling(ontology, &entry.written).is_none()
            {
                *reports.entry((&entry.written.name, elected)).or_default() += entry.reports;
            }
        }
        let best = (reports.into_iter())
            .min_by_key(|&((name, _), count)| (Reverse(count), name.len(), name));
        best.map(|((name, label), _)| Identity::new(label, name))
    }

    fn sense(&self, ontology: &Ontology, label: &str) -> Option<&Sense> {
        self.sole_senses()
            .find(|sense| ontology.are_akin(&sense.entity.label, label))
    }

    /// What the analyst or the imports make of a spelling, if they have spoken.
    fn ruling(&self, ontology: &Ontology, at: &Identity) -> Option<Step> {
        let is_split = self.split(ontology, &at.label).is_some();
        let sense = (self.sense(ontology, &at.label))
            .filter(|sense| !is_split || sense.role == Role::Primary);
        let imported = || {
            sense.map(|sense| match sense.role {
                Role::Primary => Step::Is(sense.entity.clone()),
                _ => Step::As(sense.entity.clone(), None),
            })
        };
        self.correction(ontology, at, sense.is_some())
            .or_else(imported)
    }

    /// Follows the correction that bears most closely on a spelling: one about exactly that, then
    /// about another spelling, then about another label of its kind.
    fn correction(&self, ontology: &Ontology, at: &Identity, is_imported: bool) -> Option<Step> {
        if self.corrections.iter().any(|one| one.about.has_any_label()) {
            return Some(Step::Nothing);
        }
        let stands = |one: &&Correction<Identity>| match &one.verdict {
            // To annotate an entity is not to insist on its name.
            Verdict::Hold(hold) => !is_imported || hold.origin != Origin::Derived,
            Verdict::Merge(_) => self.split(ontology, &one.about.label) < Some(one.node),
            Verdict::Reject => true,
            Verdict::Split => false,
        };
        let standing = || self.corrections.iter().filter(stands);
        let precedence = |one: &Correction<Identity>| (one.verdict.as_hold().is_none(), one.node);
        let in_force = || {
            standing().filter(|one| {
                !standing()
                    .any(|other| other.about == one.about && precedence(other) > precedence(one))
            })
        };

        let akin = in_force().filter(|one| ontology.are_akin(&one.about.label, &at.label));
        let closest = akin.min_by_key(|Correction { about, verdict, .. }| {
            let weakness = (verdict.as_hold().is_none(), verdict.target().is_none());
            (
                about.label != at.label,
                about.name != at.name,
                weakness,
                about,
            )
        });
        let Some(closest) = closest else {
            // A new label that the analyst gave the name is not put to the vote.
            let relabelled = in_force()
                .filter_map(|one| one.verdict.target())
                .rfind(|into| {
                    ontology.are_akin(&into.label, &at.label) && into.key(ontology) == self.key
                });
            return relabelled.filter(|_| !is_imported).cloned().map(Step::Is);
        };
        Some(match &closest.verdict {
            Verdict::Merge(into) => Step::As(into.clone(), Some(closest.node)),
            Verdict::Reject => Step::Nothing,
            Verdict::Hold(_) | Verdict::Split => Step::Is(closest.about.clone()),
        })
    }
}

pub(crate) fn read_list<T: DeserializeOwned>(
    graph: &Graph,
    name: Node,
    property: &str,
) -> Result<Vec<T>> {
    match graph.get(name, property)?.as_str() {
        Some(json) => serde_json::from_str(json).map_err(|_| Error::Malformed(NAME)),
        None => Ok(Vec::new()),
    }
}

fn to_json<T: Serialize>(items: &[T]) -> Result<Option<String>> {
    let json = (!items.is_empty()).then(|| serde_json::to_string(items));
    json.transpose().map_err(|_| Error::Malformed(NAME))
}
