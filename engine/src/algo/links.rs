//! Scores from shared neighbours: link prediction and similar nodes.

use super::scope::{Orientation, Scope, Subgraph};
use crate::sort::radix_sort;
use crate::{Coverage, Direction, Graph, Mask, Node, Result};

/// How shared neighbours are scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Their number.
    CommonNeighbors,
    /// The sum of 1 / ln(degree).
    AdamicAdar,
    /// Their number over that of all neighbours of either node.
    Jaccard,
    /// The sum of 1 / degree.
    ResourceAllocation,
}

/// A node that shares neighbours with another.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// The node.
    pub node: Node,
    /// Its score.
    pub score: f64,
    /// The shared neighbours, in order, if asked for.
    pub via: Vec<Node>,
}

/// What [`Links::predict`] and [`Links::similar`] look for.
#[derive(Clone, Debug)]
pub struct Search {
    /// The label of the nodes to yield. If none, any node in scope.
    pub label: Option<String>,
    /// How to score them.
    pub method: Method,
    /// Whether to fill [`Candidate::via`].
    pub via: bool,
}

/// Scores by shared neighbours. Make one for a query and use it for every row; it is `Sync`.
///
/// As in GDS, neighbours form a set, while a degree counts edges, in the scope's own direction and
/// with no guard against 0 or 1. The scope limits the neighbours, not the two nodes being scored.
pub struct Links<'a>(Subgraph<'a>);

impl<'a> Links<'a> {
    /// Resolves the scope.
    pub fn new(graph: &'a Graph, scope: &Scope<'a>) -> Result<Self> {
        Subgraph::new(graph, scope, scope.orientation.unwrap_or(Orientation::Both)).map(Self)
    }

    /// Scores one pair, as GDS's `commonNeighbors`, `adamicAdar` and `resourceAllocation` do.
    pub fn score(&self, a: Node, b: Node, method: Method) -> Result<f64> {
        if a == b {
            return Ok(0.0);
        }
        // List the smaller neighbourhood, and search the larger for its members.
        let (few, many) = if self.edge_estimate(a)? <= self.edge_estimate(b)? {
            (a, b)
        } else {
            (b, a)
        };
        let rows: Vec<_> = self
            .0
            .steps
            .iter()
            .map(|step| step.forward.neighbours(many))
            .collect::<Result<_>>()?;
        let mut shared = self.neighbours(few)?;
        shared.retain(|node| {
            *node != a
                && rows
                    .iter()
                    .any(|row| row.nodes().binary_search(node).is_ok())
        });
        if method == Method::Jaccard {
            let count = shared.iter().filter(|node| **node != b).count();
            return Ok(jaccard(
                count,
                self.others(a)?.len() + self.others(b)?.len(),
            ));
        }
        Ok(sum(self
            .weigh(shared, method)?
            .into_iter()
            .map(|(weight, _)| weight)))
    }

    /// The nodes that share a neighbour with `node` and are not linked to it, best first.
    pub fn predict(&self, node: Node, search: &Search) -> Result<Vec<Candidate>> {
        let mut linked = Vec::new();
        for (edge_type, direction) in self
            .0
            .types
            .iter()
            .flat_map(|edge_type| Direction::BOTH.map(|way| (*edge_type, way)))
        {
            linked.extend_from_slice(
                self.0
                    .graph
                    .adjacency(edge_type, direction)
                    .neighbours(node)?
                    .nodes(),
            );
        }
        linked.sort();
        self.search(node, search, &linked)
    }

    /// The nodes that share a neighbour with `node`, linked or not, best first.
    pub fn similar(&self, node: Node, search: &Search) -> Result<Vec<Candidate>> {
        self.search(node, search, &[])
    }

    fn search(&self, node: Node, search: &Search, excluded: &[Node]) -> Result<Vec<Candidate>> {
        let near = self.weigh(self.others(node)?, search.method)?;
        let mut paths = self.second_hops(&near, search.label.as_deref())?;
        radix_sort(&mut paths, |[far, _]| *far);
        paths.dedup();
        // Each candidate's score, node and first path: small items, which sort quickly.
        let mut scored = Vec::new();
        let (mut excluded, mut end) = (excluded.iter().peekable(), 0);
        for run in paths.chunk_by(|a, b| a[0] == b[0]) {
            let far = run[0][0];
            let start = end;
            end += run.len() as u32;
            while excluded.next_if(|other| **other < far).is_some() {}
            if far == node || excluded.peek() == Some(&&far) {
                continue;
            }
            let score = match search.method {
                Method::Jaccard => jaccard(run.len(), near.len() + self.others(far)?.len()),
                _ => sum(shared_by(run, &near).map(|(weight, _)| weight)),
            };
            scored.push((score, far, start));
        }
        // Sums from +0.0 are never negative, so their bits sort as they do.
        scored.sort_by_key(|(score, ..)| !score.to_bits());
        let candidate = |(score, node, start): (f64, Node, u32)| {
            let mut via = Vec::new();
            if search.via {
                let rest = &paths[start as usize..];
                let run = &rest[..rest.partition_point(|[far, _]| *far == node)];
                via.extend(shared_by(run, &near).map(|(_, node)| node));
                via.sort_unstable();
            }
            Candidate { node, score, via }
        };
        Ok(scored.into_iter().map(candidate).collect())
    }

    /// `[far, index]` for each edge back from `near[index]` to another node that may be yielded.
    fn second_hops(&self, near: &[(f64, Node)], label: Option<&str>) -> Result<Vec<[u32; 2]>> {
        let graph = self.0.graph;
        let mut adjacencies: Vec<_> = self.0.steps.iter().map(|step| step.backward).collect();
        let mut members = None;
        if let Some(name) = label {
            let Some(label) = graph.catalog().label(name) else {
                return Ok(Vec::new());
            };
            members = Some(Mask::new(graph.nodes_with(label)?));
            // Skipping these avoids walking the hubs, which is most of the work.
            for adjacency in std::mem::take(&mut adjacencies) {
                adjacencies
                    .extend((adjacency.coverage(label)? != Coverage::None).then_some(adjacency));
            }
        }
        let wanted = members.as_ref().unwrap_or(&self.0.mask);
        let mut paths = Vec::new();
        for (index, (_, middle)) in (0..).zip(near) {
            self.0.check_cancelled()?;
            for adjacency in &adjacencies {
                let row = adjacency.neighbours(*middle)?;
                paths.extend(
                    row.nodes()
                        .iter()
                        .filter(|far| *far != middle && wanted.contains(**far))
                        .map(|far| [*far, index]),
                );
            }
        }
        Ok(paths)
    }

    /// What each shared neighbour adds, least first, so that equal sums are equal to the last bit.
    fn weigh(&self, nodes: Vec<Node>, method: Method) -> Result<Vec<(f64, Node)>> {
        let weight = |node| match method {
            Method::CommonNeighbors | Method::Jaccard => Ok((1.0, node)),
            Method::AdamicAdar => Ok((1.0 / (self.degree(node)? as f64).ln(), node)),
            Method::ResourceAllocation => Ok((1.0 / self.degree(node)? as f64, node)),
        };
        let mut weighed: Vec<_> = nodes.into_iter().map(weight).collect::<Result<_>>()?;
        weighed.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(weighed)
    }

    /// The neighbours in scope, in order, each once.
    fn neighbours(&self, node: Node) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        for step in &self.0.steps {
            nodes.extend(
                step.forward
                    .neighbours(node)?
                    .nodes()
                    .iter()
                    .filter(|other| self.0.mask.contains(**other)),
            );
        }
        nodes.sort();
        nodes.dedup();
        Ok(nodes)
    }

    /// The neighbours other than the node itself.
    fn others(&self, node: Node) -> Result<Vec<Node>> {
        let mut nodes = self.neighbours(node)?;
        nodes.retain(|other| *other != node);
        Ok(nodes)
    }

    fn edge_estimate(&self, node: Node) -> Result<usize> {
        self.0
            .steps
            .iter()
            .map(|step| step.forward.degree(node))
            .sum()
    }

    fn degree(&self, node: Node) -> Result<usize> {
        let mut degree = 0;
        let mut last_type = None;
        for step in &self.0.steps {
            let edges = match step.stays_inside {
                true => step.forward.degree(node)?,
                false => step
                    .forward
                    .neighbours(node)?
                    .nodes()
                    .iter()
                    .filter(|other| self.0.mask.contains(**other))
                    .count(),
            };
            degree += edges;
            // A self-loop is one edge, even if both of its type's steps, which are adjacent, meet it.
            if edges > 0 && last_type.replace(step.edge_type) == Some(step.edge_type) {
                degree -= step.forward.between(node, node)?.len();
            }
        }
        Ok(degree)
    }
}

/// The weighted neighbours that some second hops start from.
fn shared_by(paths: &[[u32; 2]], near: &[(f64, Node)]) -> impl Iterator<Item = (f64, Node)> {
    paths.iter().map(|[_, index]| near[*index as usize])
}

/// From +0.0, as Java sums; Rust's own sum of nothing is -0.0.
fn sum(weights: impl Iterator<Item = f64>) -> f64 {
    weights.fold(0.0, |total, weight| total + weight)
}

fn jaccard(shared: usize, both_sizes: usize) -> f64 {
    if shared == 0 {
        0.0
    } else {
        shared as f64 / (both_sizes - shared) as f64
    }
}
