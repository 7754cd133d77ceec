//! Louvain communities. Nodes move one at a time, in order, so every run gives the same result.

use super::scope::{Orientation, Scope, Subgraph, check_tolerance};
use super::{PerNode, renumber};
use crate::sort::radix_sort;
use crate::{Graph, Node, Result};

/// Louvain's options.
#[derive(Clone, Debug)]
pub struct Louvain {
    /// How many times communities may be merged into nodes.
    pub max_levels: u32,
    /// How many passes over the nodes a level may take.
    pub max_iterations: u32,
    /// A level ends when a pass gains less modularity than this.
    pub tolerance: f64,
    /// The edge property that holds weights. An edge without it weighs 1, and a negative weight 0.
    pub weight: Option<String>,
}

impl Default for Louvain {
    fn default() -> Self {
        Self {
            max_levels: 10,
            max_iterations: 10,
            tolerance: 1e-4,
            weight: None,
        }
    }
}

/// Louvain communities of the undirected graph, numbered from 0 in the order of their first nodes.
pub fn louvain(graph: &Graph, scope: &Scope, options: &Louvain) -> Result<PerNode<u32>> {
    check_tolerance(options.tolerance)?;
    let subgraph = Subgraph::new(graph, scope, Orientation::Both)?;
    let nodes = subgraph.node_list();
    let mut level = Level::of(&subgraph, &nodes, options.weight.as_deref())?;
    let mut values: Vec<_> = (0..nodes.len() as u32).collect();
    for _ in 0..options.max_levels {
        let mut communities = level.move_nodes(&subgraph, options)?;
        let count = renumber(&mut communities, level.len());
        if count == level.len() {
            break;
        }
        values
            .iter_mut()
            .for_each(|value| *value = communities[*value as usize]);
        level = level.contract(&communities, count);
    }
    Ok(PerNode { nodes, values })
}

/// An undirected weighted graph in which each edge appears from both ends, a self-loop included.
struct Level {
    starts: Vec<usize>,
    edges: Vec<(u32, f64)>,
}

impl Level {
    fn of(subgraph: &Subgraph, nodes: &[Node], weight: Option<&str>) -> Result<Self> {
        let weights = subgraph.weights(weight)?;
        let csrs: Vec<_> = subgraph
            .steps
            .iter()
            .map(|step| step.forward.csr())
            .collect::<Result<_>>()?;
        let mut indices = vec![0; subgraph.graph.node_bound() as usize];
        (0..)
            .zip(nodes)
            .for_each(|(index, node)| indices[*node as usize] = index);
        let (mut starts, mut edges) = (vec![0], Vec::new());
        for node in nodes {
            for csr in &csrs {
                for slot in csr
                    .slots(*node)
                    .filter(|slot| subgraph.mask.contains(csr.targets()[*slot]))
                {
                    let weight = weights
                        .as_ref()
                        .map_or(1.0, |weights| weights[csr.edge(slot) as usize]);
                    edges.extend(
                        (weight > 0.0).then_some((indices[csr.targets()[slot] as usize], weight)),
                    );
                }
            }
            starts.push(edges.len());
        }
        Ok(Self { starts, edges })
    }

    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn edges_of(&self, node: usize) -> &[(u32, f64)] {
        &self.edges[self.starts[node]..self.starts[node + 1]]
    }

    /// Moves each node to the neighbouring community that raises modularity most, pass after pass.
    fn move_nodes(&self, subgraph: &Subgraph, options: &Louvain) -> Result<Vec<u32>> {
        let degrees: Vec<f64> = (0..self.len())
            .map(|node| self.edges_of(node).iter().map(|(_, weight)| weight).sum())
            .collect();
        let total: f64 = degrees.iter().sum();
        let mut communities: Vec<_> = (0..self.len() as u32).collect();
        let mut volumes = degrees.clone();
        let mut ties = Ties::new(self.len());
        for _ in 0..options.max_iterations {
            subgraph.check_cancelled()?;
            let mut gained = 0.0;
            for (node, degree) in degrees
                .iter()
                .enumerate()
                .filter(|(_, degree)| **degree > 0.0)
            {
                for (other, weight) in self
                    .edges_of(node)
                    .iter()
                    .filter(|(other, _)| *other as usize != node)
                {
                    ties.add(communities[*other as usize], *weight);
                }
                let own = communities[node];
                volumes[own as usize] -= degree;
                let gain =
                    |community: u32, tie: f64| tie - degree * volumes[community as usize] / total;
                let staying = gain(own, ties.weights[own as usize]);
                let mut best = (own, staying);
                for (community, tie) in ties.drain() {
                    if gain(community, tie) > best.1 {
                        best = (community, gain(community, tie));
                    }
                }
                gained += 2.0 * (best.1 - staying) / total;
                communities[node] = best.0;
                volumes[best.0 as usize] += degree;
            }
            if gained <= options.tolerance {
                break;
            }
        }
        Ok(communities)
    }

    /// The graph whose nodes are these communities.
    fn contract(&self, communities: &[u32], count: usize) -> Self {
        let mut members: Vec<_> = communities
            .iter()
            .zip(0..)
            .map(|(community, node)| [*community, node])
            .collect();
        radix_sort(&mut members, |[community, _]| *community);
        let (mut starts, mut edges, mut ties) = (vec![0], Vec::new(), Ties::new(count));
        for members in members.chunk_by(|a, b| a[0] == b[0]) {
            for (other, weight) in members
                .iter()
                .flat_map(|[_, node]| self.edges_of(*node as usize))
            {
                ties.add(communities[*other as usize], *weight);
            }
            edges.extend(ties.drain());
            starts.push(edges.len());
        }
        Self { starts, edges }
    }
}

/// Sums positive weights by community, and is emptied in the time that it took to fill.
struct Ties {
    weights: Vec<f64>,
    touched: Vec<u32>,
}

impl Ties {
    fn new(communities: usize) -> Self {
        Self {
            weights: vec![0.0; communities],
            touched: Vec::new(),
        }
    }

    fn add(&mut self, community: u32, weight: f64) {
        if self.weights[community as usize] == 0.0 {
            self.touched.push(community);
        }
        self.weights[community as usize] += weight;
    }

    fn drain(&mut self) -> impl Iterator<Item = (u32, f64)> {
        self.touched.drain(..).map(|community| {
            (
                community,
                std::mem::take(&mut self.weights[community as usize]),
            )
        })
    }
}
