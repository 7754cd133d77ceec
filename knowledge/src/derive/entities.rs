//! The first step of derivation: from the tallies of names to entity nodes.

use std::collections::{BTreeMap, BTreeSet};

use quipu_engine::{Direction, Graph, Node, Transaction, Value};

use super::tally::{Tally, usages};
use crate::access::{self, Access};
use crate::claim::{Identity, Topic};
use crate::corrections::{self, Correction, Hold, Verdict};
use crate::error::{Error, Result};
use crate::layout::{HAS_TEXT, KEY, NAME, NAMES};
use crate::{Ontology, ReportEvidence};

const TALLY: &str = "tally";
const ALIASES: &str = "aliases";

/// One key's tally, and the `Name` node that stores it.
#[derive(Default)]
struct Name {
    node: Option<Node>,
    tally: Tally,
}

/// The names that one derivation has read.
pub(super) struct Names<'o> {
    pub ontology: &'o Ontology,
    by_key: BTreeMap<String, Name>,
}

/// What is left to do once each touched name has its entities.
#[derive(Default)]
pub(super) struct Settled {
    /// The reports with a name that has changed its meaning.
    pub reports: BTreeSet<Node>,
    /// The entities that no name means any more.
    orphans: Vec<Node>,
}

impl Settled {
    /// Deletes the entities that nothing speaks for, once their facts and mentions are gone.
    pub fn delete_orphans(self, tx: &mut Transaction) -> Result<()> {
        for orphan in self.orphans {
            match tx.delete_node(orphan) {
                // What still links to it was loaded in bulk, and is not ours to delete.
                Ok(_) | Err(quipu_engine::Error::NodeHasEdges) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

impl<'o> Names<'o> {
    pub fn new(ontology: &'o Ontology) -> Self {
        Self {
            ontology,
            by_key: BTreeMap::new(),
        }
    }

    /// Counts a report into the tallies, and links its text to their names.
    pub fn add(
        &mut self,
        tx: &mut Transaction,
        text: Node,
        evidence: &ReportEvidence,
    ) -> Result<()> {
        let mut named = BTreeSet::new();
        for (written, usage) in usages(self.ontology, evidence) {
            let key = written.key(self.ontology);
            let name = self.load(tx, &key)?;
            name.tally.count(written, usage, 1);
            let node = match name.node {
                Some(node) => node,
                None => *name
                    .node
                    .insert(access::create(tx, NAME, [(KEY, key.into())])?),
            };
            if named.insert(node) {
                tx.create_edge(text, NAMES, node)?;
            }
        }
        Ok(())
    }

    /// Counts a report out of the tallies.
    pub fn subtract(&mut self, graph: &Graph, evidence: &ReportEvidence) -> Result<()> {
        for (written, usage) in usages(self.ontology, evidence) {
            let key = written.key(self.ontology);
            self.load(graph, &key)?.tally.count(written, usage, -1);
        }
        Ok(())
    }

    /// The entity that a written name means, with its node.
    pub fn entity(
        &mut self,
        graph: &Graph,
        written: &Identity,
    ) -> Result<Option<(Identity, Node)>> {
        let key = written.key(self.ontology);
        let Some(entity) = self.load(graph, &key)?.tally.entity(written) else {
            return Ok(None);
        };
        Ok(entity.node(graph)?.map(|node| (entity.clone(), node)))
    }

    /// Gives entities to the names that were counted or corrected, and stores their tallies.
    pub fn settle(
        &mut self,
        tx: &mut Transaction,
        corrected: BTreeSet<String>,
        unlinked: BTreeSet<String>,
    ) -> Result<Settled> {
        let ontology = self.ontology;
        let unlinked = with_merged(tx, ontology, unlinked)?;
        let mut keys: BTreeSet<_> = unlinked.keys().cloned().collect();
        for key in corrected {
            // A merge that was just undone leaves its trace only in the tally.
            let entries = self.load(tx, &key)?.tally.entries.iter();
            keys.extend(entries.filter_map(|entry| Some(entry.entity.as_ref()?.key(ontology))));
        }
        keys.extend(self.by_key.keys().cloned());
        let mut keys = with_merged(tx, ontology, keys)?;

        let mut settled = Settled::default();
        let mut holds = BTreeMap::new();
        for (key, corrections) in &mut keys {
            adopt_strangers(tx, ontology, key, &self.load(tx, key)?.tally, corrections)?;
            for Correction { about, verdict, .. } in corrections.iter() {
                if let Verdict::Hold(hold) = verdict {
                    holds.insert(about.clone(), hold.clone());
                }
            }
        }
        for (entity, hold) in &holds {
            if entity.node(tx)?.is_none() {
                let set = hold
                    .set
                    .iter()
                    .map(|(key, value)| (key.as_str(), value.clone()));
                access::create(
                    tx,
                    &entity.label,
                    set.chain([("name", entity.name.as_str().into())]),
                )?;
            }
        }
        for (key, corrections) in &keys {
            let name = self.load(tx, key)?;
            let moved = name.resolve(tx, ontology, corrections, &holds, &mut settled.orphans)?;
            if moved || unlinked.contains_key(key) {
                settled.reports.extend(name.reports(tx)?);
            }
            name.store(tx)?;
        }
        self.write_aliases(tx, &holds)?;
        Ok(settled)
    }

    fn load(&mut self, graph: &Graph, key: &str) -> Result<&mut Name> {
        use std::collections::btree_map::Entry;
        Ok(match self.by_key.entry(key.to_owned()) {
            Entry::Occupied(loaded) => loaded.into_mut(),
            Entry::Vacant(missing) => missing.insert(Name::read(graph, key)?),
        })
    }

    /// Lists on each entity the other spellings of all names that mean it.
    fn write_aliases(&self, tx: &mut Transaction, holds: &BTreeMap<Identity, Hold>) -> Result<()> {
        let mut aliases: BTreeMap<&Identity, Option<BTreeSet<&String>>> =
            holds.keys().map(|entity| (entity, None)).collect();
        for entry in self.by_key.values().flat_map(|name| &name.tally.entries) {
            if let Some(entity) = &entry.entity
                && self.ontology.is_loose(&entity.label)
            {
                let spellings = entry.spellings.keys().chain([&entry.written.name]);
                let list = aliases.entry(entity).or_default().get_or_insert_default();
                list.extend(
                    spellings.filter(|spelling| !spelling.is_empty() && **spelling != entity.name),
                );
            }
        }
        for (entity, spellings) in aliases {
            let chosen = holds
                .get(entity)
                .is_some_and(|hold| hold.set.contains_key(ALIASES));
            if !chosen && let Some(node) = entity.node(tx)? {
                let list = spellings.map(|all| {
                    Value::List(all.into_iter().map(|one| one.as_str().into()).collect())
                });
                tx.set_node_property(node, ALIASES, list)?;
            }
        }
        Ok(())
    }
}

impl Name {
    fn read(graph: &Graph, key: &str) -> Result<Self> {
        let Some(node) = graph.find_one(NAME, KEY, key)? else {
            return Ok(Self::default());
        };
        let json = graph.get(node, TALLY)?.as_str().unwrap_or_default();
        let tally = serde_json::from_str(json).map_err(|_| Error::Malformed(NAME))?;
        Ok(Self {
            node: Some(node),
            tally,
        })
    }

    fn store(&mut self, tx: &mut Transaction) -> Result<()> {
        if let Some(node) = self.node.take_if(|_| self.tally.entries.is_empty()) {
            tx.delete_node(node)?;
        } else if let Some(node) = self.node {
            let json = serde_json::to_string(&self.tally).map_err(|_| Error::Malformed(NAME))?;
            tx.set_node_property(node, TALLY, json)?;
        }
        Ok(())
    }

    fn reports(&self, graph: &Graph) -> Result<Vec<Node>> {
        let mut reports = Vec::new();
        if let Some(node) = self.node {
            for &text in graph.linked(node, NAMES, Direction::In)?.nodes() {
                reports.extend(graph.first_linked(text, HAS_TEXT, Direction::In)?);
            }
        }
        Ok(reports)
    }

    /// Gives each entry its entity and each entity its node. Returns whether an entry that reports
    /// were already linked by now means another node.
    fn resolve(
        &mut self,
        tx: &mut Transaction,
        ontology: &Ontology,
        corrections: &[Correction<Identity>],
        holds: &BTreeMap<Identity, Hold>,
        orphans: &mut Vec<Node>,
    ) -> Result<bool> {
        let mut former = BTreeMap::new();
        for entity in self
            .tally
            .entries
            .iter()
            .filter_map(|entry| entry.entity.as_ref())
        {
            former.insert(entity.clone(), entity.node(tx)?);
        }
        self.tally.entries.retain(|entry| entry.reports > 0);
        let meanings = self.tally.resolve(ontology, corrections);
        let is_meant = |entity: &Identity| meanings.iter().flatten().any(|meant| meant == entity);
        let mut spare: Vec<(&Identity, Node)> = (former.iter())
            .filter(|(entity, _)| !holds.contains_key(entity) && !is_meant(entity))
            .filter_map(|(entity, node)| Some((entity, (*node)?)))
            .collect();

        let mut moved = false;
        for (entry, meaning) in self.tally.entries.iter_mut().zip(&meanings) {
            let node = meaning
                .as_ref()
                .map(|entity| node_for(tx, entity, &mut spare))
                .transpose()?;
            let was = entry.entity.as_ref().map(|entity| former[entity]);
            moved |= !entry.is_new && was != node.map(Some);
            entry.entity = meaning.clone();
        }
        orphans.extend(spare.into_iter().map(|(_, node)| node));
        Ok(moved)
    }
}

/// The entities that reports mean by the names with this key.
pub(crate) fn meanings(graph: &Graph, key: &str) -> Result<Vec<Identity>> {
    let entries = Name::read(graph, key)?.tally.entries.into_iter();
    Ok(entries.filter_map(|entry| entry.entity).collect())
}

/// An entity's node. One that only changes its spelling keeps its node, and so its id.
fn node_for(
    tx: &mut Transaction,
    entity: &Identity,
    spare: &mut Vec<(&Identity, Node)>,
) -> Result<Node> {
    if let Some(node) = entity.node(tx)? {
        return Ok(node);
    }
    let node = match spare
        .iter()
        .position(|(former, _)| former.label == entity.label)
    {
        Some(index) => spare.remove(index).1,
        None => tx.create_node(&[&entity.label])?,
    };
    tx.set_node_property(node, "name", entity.name.as_str())?;
    Ok(node)
}

/// These keys and all that merges join to them, each with its corrections.
fn with_merged(
    graph: &Graph,
    ontology: &Ontology,
    keys: BTreeSet<String>,
) -> Result<BTreeMap<String, Vec<Correction<Identity>>>> {
    let mut found = BTreeMap::new();
    let mut pending = Vec::from_iter(keys);
    while let Some(key) = pending.pop() {
        if found.contains_key(&key) {
            continue;
        }
        let corrections = Correction::<Identity>::with_key(graph, &key)?;
        for correction in &corrections {
            match &correction.verdict {
                Verdict::Merge(into) => pending.push(into.key(ontology)),
                Verdict::Hold(_) => {
                    let merged = Correction::<Identity>::merged_into(graph, &key)?;
                    pending.extend(merged.iter().map(|merge| merge.about.key(ontology)));
                }
                Verdict::Reject => {}
            }
        }
        found.insert(key, corrections);
    }
    Ok(found)
}

/// Holds each node that bears a name of the tally although no evidence accounts for it. Such a
/// node was loaded in bulk, which for speed records nothing; from here on it is the analyst's.
fn adopt_strangers(
    tx: &mut Transaction,
    ontology: &Ontology,
    key: &str,
    tally: &Tally,
    corrections: &mut Vec<Correction<Identity>>,
) -> Result<()> {
    let mut candidates = BTreeSet::new();
    for Identity { label, name } in tally.entries.iter().map(|entry| &entry.written) {
        let rivals = ontology
            .entities()
            .iter()
            .map(|entity| entity.label.as_str());
        let rivals = rivals.filter(|rival| {
            rival == label || (ontology.is_loose(rival) && ontology.is_loose(label))
        });
        candidates.extend(rivals.map(|rival| Identity::new(rival, name)));
    }
    for entity in candidates {
        let is_derived = tally
            .entries
            .iter()
            .any(|entry| entry.entity.as_ref() == Some(&entity));
        let holds_it = |one: &Correction<Identity>| {
            one.about == entity && matches!(one.verdict, Verdict::Hold(_))
        };
        if !is_derived
            && !corrections.iter().any(holds_it)
            && let Some(node) = entity.node(tx)?
            && entity.key(ontology) == key
        {
            let mut set = tx.by_name(tx.node_properties(node)?);
            set.remove("name");
            corrections::record(
                tx,
                ontology,
                &entity,
                &Verdict::Hold(Hold {
                    created: false,
                    set,
                }),
            )?;
            *corrections = Correction::with_key(tx, key)?;
        }
    }
    Ok(())
}
