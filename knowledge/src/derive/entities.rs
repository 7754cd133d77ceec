//! The second step of derivation: giving a node to each entity that some name means.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use quipu_engine::{Graph, KeyId, Node, Transaction, Value};

use super::properties;
use super::resolver::{Located, Resolver};
use crate::access::Access;
use crate::claim::{Identity, Topic};
use crate::corrections::{self, Correction, Hold, Origin, Verdict};
use crate::error::Result;

/// What changed when the touched names got their entities.
#[derive(Default)]
pub(super) struct Settled {
    /// The keys under which a report's name now means another node.
    pub moved: BTreeSet<String>,
    /// The keys under which a listed or held name does.
    pub shifted: BTreeSet<String>,
    /// The keys of the entities that came, went or changed their names.
    pub changed: BTreeSet<String>,
    /// Where each listed or held name led before, unless it still does.
    pub former: HashMap<Identity, Option<Located>>,
    /// The entities that no name means any more.
    pub orphans: BTreeMap<Node, Identity>,
}

impl Settled {
    /// Deletes the entities that nothing speaks for, once their facts and mentions are gone.
    pub fn delete_orphans(self, tx: &mut Transaction) -> Result<()> {
        for (node, entity) in self.orphans {
            if tx.labels(node)?.len() > 1 {
                tx.remove_label(node, &entity.label)?;
                continue;
            }
            match tx.delete_node(node) {
                Ok(_) => {}
                // What still links to it was loaded in bulk, and is not ours to delete.
                Err(quipu_engine::Error::NodeHasEdges) => {
                    let derived = tx.by_name(tx.node_properties(node)?).into_keys();
                    for key in derived.filter(|key| key != "name") {
                        tx.set_node_property(node, &key, Value::Null)?;
                    }
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

/// What the spellings with one key meant, and are to mean.
struct Plan<'k> {
    key: &'k String,
    former: Vec<Identity>,
    /// For each entry of the tally.
    entries: Vec<Option<Identity>>,
    given: BTreeMap<Identity, Option<Identity>>,
}

impl Plan<'_> {
    fn meant(&self) -> impl Iterator<Item = &Identity> {
        self.entries.iter().chain(self.given.values()).flatten()
    }
}

type Nodes = HashMap<Identity, Node>;

/// Gives entities to the names with these keys, which must include their relatives, and stores
/// the names. Those in `regiven` have new listings or holds, and so perhaps new properties.
pub(super) fn settle(
    tx: &mut Transaction,
    resolver: &mut Resolver,
    keys: &BTreeSet<String>,
    regiven: &BTreeSet<String>,
) -> Result<Settled> {
    let mut settled = Settled::default();
    let mut former = Nodes::new();
    let mut plans = Vec::with_capacity(keys.len());
    for key in keys {
        let name = resolver.name(tx, key)?;
        let entities: Vec<_> = name.entities().cloned().collect();
        for entity in &entities {
            if !former.contains_key(entity) {
                former.extend(entity.node(tx)?.map(|node| (entity.clone(), node)));
            }
        }
        name.tally.entries.retain(|entry| entry.reports > 0);
        plans.push(Plan {
            key,
            former: entities,
            entries: Vec::new(),
            given: BTreeMap::new(),
        });
    }
    for key in keys {
        if adopt_strangers(tx, resolver, key, &mut former)? {
            settled.shifted.insert(key.clone());
        }
    }
    for plan in &mut plans {
        decide(tx, resolver, plan)?;
    }
    let nodes = assign_nodes(tx, resolver, &plans, &former, &mut settled)?;

    let node_in = |nodes: &Nodes, entity: &Option<Identity>| nodes.get(entity.as_ref()?).copied();
    // An entity that has lost its node to the analyst is not the same as none.
    let differ = |was: &Option<Identity>, is: &Option<Identity>| {
        was.is_some() != is.is_some() || node_in(&former, was) != node_in(&nodes, is)
    };
    let mut reshaped = HashSet::new();
    for plan in plans {
        let name = resolver.name(tx, plan.key)?;
        let mut is_reshaped = regiven.contains(plan.key);
        for (written, was) in &name.given {
            if differ(was, plan.given.get(written).unwrap_or(&None)) {
                let located = was.clone().zip(node_in(&former, was));
                let located = located.map(|(entity, node)| Located { entity, node });
                settled.former.insert(written.clone(), located);
                settled.shifted.insert(plan.key.clone());
                is_reshaped = true;
            }
        }
        let is_renamed = |entity: &Identity| !former.contains_key(entity);
        if is_reshaped || plan.given.values().flatten().any(is_renamed) {
            reshaped.extend(plan.former.iter().filter_map(|entity| former.get(entity)));
            reshaped.extend(plan.meant().map(|entity| &nodes[entity]));
        }
        for (entry, meaning) in name.tally.entries.iter_mut().zip(plan.entries) {
            if !entry.is_new && differ(&entry.entity, &meaning) {
                settled.moved.insert(plan.key.clone());
            }
            entry.entity = meaning;
        }
        name.given = plan.given;
        name.store(tx)?;
    }
    properties::write(tx, resolver, keys, &nodes, &reshaped)?;
    Ok(settled)
}

/// Finds what each spelling with a key is to mean.
fn decide(graph: &Graph, resolver: &mut Resolver, plan: &mut Plan) -> Result<()> {
    let ontology = resolver.ontology;
    let name = resolver.name(graph, plan.key)?;
    let entries = name.tally.entries.iter();
    let elected: Vec<_> = entries
        .map(|entry| name.elected(ontology, &entry.written))
        .collect();
    let given: Vec<_> = name.given_names().cloned().collect();
    for written in elected {
        plan.entries.push(resolver.follow(graph, &written)?);
    }
    for written in given {
        let meaning = resolver.follow(graph, &written)?;
        plan.given.insert(written, meaning);
    }
    Ok(())
}

/// The node of each entity that is meant. One that only changes its name keeps its node, and so
/// its id.
fn assign_nodes(
    tx: &mut Transaction,
    resolver: &Resolver,
    plans: &[Plan],
    former: &Nodes,
    settled: &mut Settled,
) -> Result<Nodes> {
    let mut nodes = Nodes::new();
    let mut spare: HashMap<_, _> = former
        .iter()
        .map(|(entity, &node)| (entity, node))
        .collect();
    for entity in plans.iter().flat_map(Plan::meant) {
        nodes.extend(spare.remove(entity).map(|node| (entity.clone(), node)));
    }
    let keys = spare.keys().map(|entity| entity.key(resolver.ontology));
    settled.changed.extend(keys);

    for may_create in [false, true] {
        for plan in plans {
            for entity in plan.meant() {
                if nodes.contains_key(entity) {
                    continue;
                }
                let mut node = entity.node(tx)?;
                for earlier in plan.former.iter().filter(|one| one.label == entity.label) {
                    if node.is_none()
                        && let Some(&candidate) = spare.get(earlier)
                        && tx.labels(candidate)?.len() == 1
                    {
                        node = spare.remove(earlier);
                    }
                }
                let node = match node {
                    Some(node) => node,
                    None if may_create => tx.create_node(&[&entity.label])?,
                    None => continue,
                };
                tx.set_node_property(node, "name", entity.name.as_str())?;
                nodes.insert(entity.clone(), node);
                settled.changed.insert(plan.key.clone());
            }
        }
    }
    let orphans = spare
        .into_iter()
        .map(|(entity, node)| (node, entity.clone()));
    settled.orphans.extend(orphans);
    Ok(nodes)
}

/// Holds each node that bears a source's name although no evidence accounts for it. Such a node
/// was loaded in bulk, which for speed records nothing; from here on it is the analyst's.
fn adopt_strangers(
    tx: &mut Transaction,
    resolver: &mut Resolver,
    key: &str,
    known: &mut Nodes,
) -> Result<bool> {
    let ontology = resolver.ontology;
    let name = resolver.name(tx, key)?;
    let written = name.tally.entries.iter().map(|entry| &entry.written);
    let spellings: BTreeSet<_> = written
        .chain(name.given_names())
        .map(|one| &one.name)
        .collect();
    let mut strangers = Vec::new();
    for spelling in spellings {
        for node in tx.find_nodes(None, KeyId::NAME, &spelling.as_str().into())? {
            let entities = Identity::of_node(tx, ontology, node)?.into_iter();
            let unknown =
                entities.filter(|one| !known.contains_key(one) && one.key(ontology) == key);
            strangers.extend(unknown.map(|entity| (entity, node)));
        }
    }
    let has_strangers = !strangers.is_empty();
    for (entity, node) in strangers {
        let mut set = tx.by_name(tx.node_properties(node)?);
        set.remove("name");
        let origin = Origin::Loaded;
        corrections::record(tx, ontology, &entity, &Verdict::Hold(Hold { origin, set }))?;
        name.corrections = Correction::with_key(tx, key)?;
        name.given.insert(entity.clone(), Some(entity.clone()));
        known.insert(entity, node);
    }
    Ok(has_strangers)
}
