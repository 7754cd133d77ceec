//! An entity's properties: its aliases, what imports say of it, and what the analyst set.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use quipu_engine::{Graph, Node, Transaction, Value};

use super::resolver::Resolver;
use crate::access::{self, Properties};
use crate::claim::{Identity, Topic};
use crate::corrections::Hold;
use crate::error::Result;
use crate::imports::{self, Listing};
use crate::layout::IMPORTED_ENTITY;

const ALIASES: &str = "aliases";

/// What the names that mean one node say of it.
#[derive(Default)]
struct Description {
    /// None if only the analyst names it, or its names match exactly.
    aliases: Option<BTreeSet<String>>,
    /// Each with its rank: the lowest has the last word.
    listings: Vec<((bool, bool, String), Node)>,
    /// Each with whether it is about the entity's own name, and so has the last word.
    holds: Vec<(bool, Hold)>,
}

impl Description {
    fn add_aliases<'a>(&mut self, entity: &Identity, spellings: impl Iterator<Item = &'a String>) {
        let others = spellings.filter(|one| !one.is_empty() && **one != entity.name);
        self.aliases.get_or_insert_default().extend(others.cloned());
    }
}

/// Writes the aliases of the entities that these keys mean, and all properties of the `reshaped`.
pub(super) fn write(
    tx: &mut Transaction,
    resolver: &mut Resolver,
    keys: &BTreeSet<String>,
    nodes: &HashMap<Identity, Node>,
    reshaped: &HashSet<Node>,
) -> Result<()> {
    let mut descriptions: BTreeMap<Node, Description> = BTreeMap::new();
    for key in keys {
        gather(tx, resolver, key, nodes, reshaped, &mut descriptions)?;
    }
    for (node, mut description) in descriptions {
        let mut properties = Properties::new();
        description.listings.sort();
        for &(_, listing) in description.listings.iter().rev() {
            properties.extend(imports::entity_properties(tx, listing)?);
        }
        let aliases = description.aliases.map(access::strings);
        properties.insert(ALIASES.to_owned(), aliases.into());
        description.holds.sort_by_key(|(is_exact, _)| *is_exact);
        for (_, hold) in description.holds {
            properties.extend(hold.set);
        }

        if reshaped.contains(&node) {
            for (key, _) in tx.node_properties(node)? {
                let key = tx.catalog().key_name(key).to_owned();
                properties.entry(key).or_insert(Value::Null);
            }
            properties.remove("name");
        } else {
            properties.retain(|key, _| key == ALIASES);
        }
        for (key, value) in properties {
            tx.set_node_property(node, &key, value)?;
        }
    }
    Ok(())
}

/// Adds what one name says to the descriptions of the nodes that it means.
fn gather(
    graph: &Graph,
    resolver: &mut Resolver,
    key: &str,
    nodes: &HashMap<Identity, Node>,
    reshaped: &HashSet<Node>,
    descriptions: &mut BTreeMap<Node, Description>,
) -> Result<()> {
    let ontology = resolver.ontology;
    let name = resolver.name(graph, key)?;
    for entry in &name.tally.entries {
        if let Some(entity) = &entry.entity {
            let description = descriptions.entry(nodes[entity]).or_default();
            if ontology.is_loose(&entity.label) {
                description
                    .add_aliases(entity, entry.spellings.keys().chain([&entry.written.name]));
            }
        }
    }
    let meaning = |written| name.given.get(written)?.as_ref();
    for (about, hold) in name.holds() {
        if let Some(entity) = meaning(about) {
            let description = descriptions.entry(nodes[entity]).or_default();
            description.holds.push((about == entity, hold.clone()));
            if about.name != entity.name && ontology.is_loose(&entity.label) {
                description.add_aliases(entity, [&about.name].into_iter());
            }
        }
    }
    let mut listed = name.senses.iter().flat_map(|sense| &sense.listed);
    if listed.any(|written| meaning(written).is_some_and(|one| reshaped.contains(&nodes[one]))) {
        for node in name.users(graph, IMPORTED_ENTITY)? {
            let written = Listing::written(graph, node)?;
            if let Some(Some(entity)) = name.given.get(&written)
                && reshaped.contains(&nodes[entity])
            {
                let (is_attack, id) = imports::rank(graph, node)?;
                let rank = (!is_attack, entity.key(ontology) != key, id.to_owned());
                let description = descriptions.entry(nodes[entity]).or_default();
                description.listings.push((rank, node));
            }
        }
    }

    let spellings = name.sole_senses().flat_map(|sense| {
        let spellings = sense.spellings.iter();
        spellings.map(|spelling| Identity::new(&sense.entity.label, spelling))
    });
    for written in spellings.collect::<Vec<_>>() {
        if let Some(entity) = resolver.follow(graph, &written)?
            && let Some(&node) = nodes.get(&entity)
        {
            let description = descriptions.entry(node).or_default();
            if ontology.is_loose(&entity.label) {
                description.add_aliases(&entity, [&written.name].into_iter());
            }
        }
    }
    Ok(())
}
