//! Graph algorithms on the stored adjacency. Results never depend on the thread count.

use crate::{Graph, Node, Result};

/// Which way an algorithm follows the named edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Orientation {
    /// As the name reads (GDS's `NATURAL` and `OUTGOING`).
    Outgoing,
    /// Against it (`REVERSE`, `INCOMING`).
    Incoming,
    /// Both ways (`UNDIRECTED`, `BOTH`).
    Both,
}

/// The part of the graph that an algorithm sees. A name that the database lacks matches nothing.
#[derive(Clone, Default)]
pub struct Scope<'a> {
    /// Nodes with any of these labels. If empty, all nodes but provenance.
    pub labels: Vec<String>,
    /// Edges of these types, inverse names included. If empty, all, as stored.
    pub types: Vec<String>,
    /// By default `Outgoing` for PageRank and `Both` for the rest.
    pub orientation: Option<Orientation>,
    /// Takes in provenance when `labels` is empty. Naming a type of provenance does so too.
    pub provenance: bool,
    /// Asked between rounds. When it returns true the algorithm stops with `Error::Cancelled`.
    pub cancelled: Option<&'a (dyn Fn() -> bool + Sync)>,
}

/// A value for each node in scope.
#[derive(Clone, Debug, PartialEq)]
pub struct PerNode<T> {
    /// The nodes, in order.
    pub nodes: Vec<Node>,
    /// The value of each.
    pub values: Vec<T>,
}

/// PageRank's options. The defaults are GDS's.
#[derive(Clone, Debug)]
pub struct PageRank {
    /// From 0 up to, but not including, 1.
    pub damping_factor: f64,
    /// As in GDS the first iteration only sends, so 20 means 19 updates.
    pub max_iterations: u32,
    /// A node passes on an increment only if it exceeds this.
    pub tolerance: f64,
    /// The edge property that holds weights. An edge without it weighs 1.
    pub weight: Option<String>,
    /// If not empty, only these nodes start with rank (personalised PageRank).
    pub sources: Vec<Node>,
}

impl Default for PageRank {
    fn default() -> Self {
        Self {
            damping_factor: 0.85,
            max_iterations: 20,
            tolerance: 1e-7,
            weight: None,
            sources: Vec::new(),
        }
    }
}

/// Ranks nodes as `gds.pageRank` does.
pub fn page_rank(graph: &Graph, scope: &Scope, options: &PageRank) -> Result<PerNode<f64>> {
    todo!()
}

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
pub struct Links<'a>(&'a Graph);

impl<'a> Links<'a> {
    /// Resolves the scope.
    pub fn new(graph: &'a Graph, scope: &Scope<'a>) -> Result<Self> {
        todo!()
    }
    /// Scores one pair, as GDS's `commonNeighbors`, `adamicAdar` and `resourceAllocation` do.
    pub fn score(&self, a: Node, b: Node, method: Method) -> Result<f64> {
        todo!()
    }
    /// The nodes that share a neighbour with `node` and are not linked to it, best first.
    pub fn predict(&self, node: Node, search: &Search) -> Result<Vec<Candidate>> {
        todo!()
    }
    /// The nodes that share a neighbour with `node`, linked or not, best first.
    pub fn similar(&self, node: Node, search: &Search) -> Result<Vec<Candidate>> {
        todo!()
    }
}

/// Weakly connected components, numbered from 0 in the order of their first nodes.
pub fn connected_components(graph: &Graph, scope: &Scope) -> Result<PerNode<u32>> {
    todo!()
}

/// Louvain's options.
#[derive(Clone, Debug)]
pub struct Louvain {
    /// How many times communities may be merged into nodes.
    pub max_levels: u32,
    /// How many passes over the nodes a level may take.
    pub max_iterations: u32,
    /// A level ends when a pass gains less modularity than this.
    pub tolerance: f64,
    /// The edge property that holds weights. An edge without it weighs 1.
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
    todo!()
}
