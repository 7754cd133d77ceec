//! Finding the entities that a name means, however it is spelled.

use quipu_engine::{Graph, KeyId, Node};

use crate::claim::Identity;
use crate::derive::Resolver;
use crate::error::Result;
use crate::{Ontology, fold_name, vocabulary};

/// The entities that a name or an alias means, in any letter case or spacing. For an alias that
/// means none because it is shared, they are those that share it.
pub fn find_entities(graph: &Graph, ontology: &Ontology, name: &str) -> Result<Vec<Node>> {
    let mut resolver = Resolver::new(ontology);
    let mut nodes = meant_by(graph, &mut resolver, name)?;
    if nodes.is_empty() {
        let senses = resolver.name(graph, &fold_name(name))?.senses.clone();
        for sense in senses.iter().filter(|one| one.role == crate::Role::Shared) {
            nodes.extend(resolver.locate(graph, &sense.entity)?.map(|one| one.node));
        }
        nodes.sort_unstable();
        nodes.dedup();
    }
    Ok(nodes)
}

/// The entities that a name or an alias means.
pub(crate) fn meant_by(graph: &Graph, resolver: &mut Resolver, name: &str) -> Result<Vec<Node>> {
    let mut nodes = named(graph, resolver.ontology, name)?;
    for entity in resolver.meanings(graph, &fold_name(name))? {
        nodes.extend(entity.node(graph)?);
    }
    if nodes.is_empty()
        && let Some(canonical) = vocabulary::sector(name).or_else(|| vocabulary::place(name))
        && canonical != name
    {
        return meant_by(graph, resolver, canonical);
    }
    // Names that match exactly are ids and addresses, in one letter case or the other.
    for variant in [str::to_ascii_lowercase, str::to_ascii_uppercase] {
        if nodes.is_empty()
            && let variant = variant(name)
            && variant != name
        {
            nodes = named(graph, resolver.ontology, &variant)?;
        }
    }
    nodes.sort_unstable();
    nodes.dedup();
    Ok(nodes)
}

fn named(graph: &Graph, ontology: &Ontology, name: &str) -> Result<Vec<Node>> {
    let mut entities = Vec::new();
    for node in graph.find_nodes(None, KeyId::NAME, &name.into())? {
        if !Identity::of_node(graph, ontology, node)?.is_empty() {
            entities.push(node);
        }
    }
    Ok(entities)
}
