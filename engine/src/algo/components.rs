//! Weakly connected components, by union-find.

use super::scope::{Orientation, Scope, Subgraph};
use super::{PerNode, renumber};
use crate::{Direction, Graph, Node, Result};

/// Weakly connected components, numbered from 0 in the order of their first nodes.
pub fn connected_components(graph: &Graph, scope: &Scope) -> Result<PerNode<u32>> {
    let subgraph = Subgraph::new(graph, scope, Orientation::Both)?;
    let mut parents: Vec<Node> = (0..graph.node_bound()).collect();
    for step in subgraph
        .steps
        .iter()
        .filter(|step| step.direction == Direction::Out)
    {
        subgraph.check_cancelled()?;
        subgraph.for_each_edge(&step.forward.csr()?, |source, target, _| {
            let (a, b) = (root(&mut parents, source), root(&mut parents, target));
            parents[a.max(b) as usize] = a.min(b);
        });
    }
    let nodes = subgraph.node_list();
    let mut values: Vec<_> = nodes.iter().map(|node| root(&mut parents, *node)).collect();
    renumber(&mut values, parents.len());
    Ok(PerNode { nodes, values })
}

/// Halves the path on the way up.
fn root(parents: &mut [Node], mut node: Node) -> Node {
    while parents[node as usize] != node {
        parents[node as usize] = parents[parents[node as usize] as usize];
        node = parents[node as usize];
    }
    node
}
