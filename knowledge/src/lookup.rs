//! Finding the entities that a name means, however it is spelled.

use quipu_engine::{Graph, KeyId, Node};

use crate::claim::Identity;
use crate::derive::meanings;
use crate::error::Result;
use crate::{Ontology, fold_name};

/// The entities that a name or an alias means, in any letter case or spacing.
pub fn find_entities(graph: &Graph, ontology: &Ontology, name: &str) -> Result<Vec<Node>> {
    let mut nodes = Vec::new();
    for node in graph.find_nodes(None, KeyId::NAME, &name.into())? {
        if !Identity::of_node(graph, ontology, node)?.is_empty() {
            nodes.push(node);
        }
    }
    for entity in meanings(graph, &fold_name(name))? {
        nodes.extend(entity.node(graph)?);
    }
    nodes.sort_unstable();
    nodes.dedup();
    Ok(nodes)
}
