//! Adjacency as plain arrays: one node's edges, or a whole type's.

use std::ops::Range;

use roaring::RoaringBitmap;

use crate::segment::rows::{Ranked, Word};
use crate::{Edge, Node};

/// The edges in some slots.
#[derive(Clone, Copy, Debug)]
pub(crate) enum EdgeList<'a> {
    /// Consecutive positions.
    From(Edge),
    Listed(&'a [Edge]),
}

impl EdgeList<'_> {
    #[inline]
    pub fn get(&self, index: usize) -> Edge {
        match self {
            Self::From(first) => first + index as u32,
            Self::Listed(edges) => edges[index],
        }
    }
}

/// One node's edges of one type and direction, sorted by neighbour. Parallel edges repeat it.
#[derive(Clone, Debug)]
pub struct Neighbours<'a>(Storage<'a>);

#[derive(Clone, Debug)]
enum Storage<'a> {
    Borrowed(&'a [Node], EdgeList<'a>),
    Owned(Vec<Node>, Vec<Edge>),
}

impl Default for Neighbours<'_> {
    #[inline]
    fn default() -> Self {
        Self::borrowed(&[], EdgeList::From(0))
    }
}

impl<'a> Neighbours<'a> {
    #[inline]
    pub(crate) fn borrowed(nodes: &'a [Node], edges: EdgeList<'a>) -> Self {
        Self(Storage::Borrowed(nodes, edges))
    }

    pub(crate) fn owned(pairs: Vec<(Node, Edge)>) -> Self {
        let (nodes, edges) = pairs.into_iter().unzip();
        Self(Storage::Owned(nodes, edges))
    }

    #[inline]
    fn parts(&self) -> (&[Node], EdgeList<'_>) {
        match &self.0 {
            Storage::Borrowed(nodes, edges) => (nodes, *edges),
            Storage::Owned(nodes, edges) => (nodes, EdgeList::Listed(edges)),
        }
    }

    /// The neighbours.
    #[inline]
    pub fn nodes(&self) -> &[Node] {
        self.parts().0
    }

    /// The edge that leads to `nodes()[index]`.
    #[inline]
    pub fn edge(&self, index: usize) -> Edge {
        self.parts().1.get(index)
    }

    /// Each (neighbour, edge).
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Node, Edge)> + '_ {
        let (nodes, edges) = self.parts();
        nodes
            .iter()
            .enumerate()
            .map(move |(index, node)| (*node, edges.get(index)))
    }

    /// How many of the edges are in a set.
    #[inline]
    pub(crate) fn count_within(&self, set: &RoaringBitmap) -> usize {
        match self.parts() {
            _ if set.is_empty() => 0,
            (nodes, EdgeList::From(first)) => {
                set.range_cardinality(first..first + nodes.len() as u32) as usize
            }
            (_, EdgeList::Listed(edges)) => {
                edges.iter().filter(|edge| set.contains(**edge)).count()
            }
        }
    }

    /// The edges that lead to one neighbour.
    pub(crate) fn edges_to(&self, neighbour: Node) -> impl Iterator<Item = Edge> {
        let (nodes, edges) = self.parts();
        let start = nodes.partition_point(|node| *node < neighbour);
        (start..nodes.len())
            .take_while(move |index| nodes[*index] == neighbour)
            .map(move |index| edges.get(index))
    }
}

/// A whole adjacency in compressed sparse rows. A *slot* is an index into [`Csr::targets`].
#[derive(Clone, Copy)]
pub struct Csr<'a> {
    pub(crate) rows: Ranked<'a>,
    pub(crate) starts: &'a [u32],
    pub(crate) targets: &'a [Node],
    pub(crate) edges: EdgeList<'a>,
}

impl<'a> Csr<'a> {
    /// Every edge's neighbour, sorted by node and then by neighbour.
    #[inline]
    pub fn targets(&self) -> &'a [Node] {
        self.targets
    }

    /// The slots of a node's edges, in constant time.
    #[inline]
    pub fn slots(&self, node: Node) -> Range<usize> {
        self.rows.row(node).map_or(0..0, |row| {
            self.starts[row] as usize..self.starts[row + 1] as usize
        })
    }

    /// The slots of the edges of all the nodes in a range.
    pub fn slots_of_range(&self, nodes: Range<Node>) -> Range<usize> {
        let start = |node| self.starts[self.rows.rank(node)] as usize;
        start(nodes.start)..start(nodes.end.max(nodes.start))
    }

    /// A node's neighbours, sorted.
    #[inline]
    pub fn neighbours(&self, node: Node) -> &'a [Node] {
        &self.targets[self.slots(node)]
    }

    /// How many edges a node has.
    #[inline]
    pub fn degree(&self, node: Node) -> usize {
        self.slots(node).len()
    }

    /// The edge in a slot.
    #[inline]
    pub fn edge(&self, slot: usize) -> Edge {
        self.edges.get(slot)
    }

    /// Appends the edges in some slots to `out`.
    #[inline]
    pub fn extend_edges(&self, slots: Range<usize>, out: &mut Vec<Edge>) {
        match self.edges {
            EdgeList::From(first) => {
                out.extend(first + slots.start as u32..first + slots.end as u32)
            }
            EdgeList::Listed(edges) => out.extend_from_slice(&edges[slots]),
        }
    }

    /// A range that holds every node with an edge.
    pub fn span(&self) -> Range<Node> {
        self.rows.span()
    }

    /// Each node within `nodes` that has edges, in order, with its slots, which are consecutive.
    #[inline]
    pub fn rows(&self, nodes: Range<Node>) -> impl Iterator<Item = (Node, Range<usize>)> + use<'a> {
        let starts =
            &self.starts[self.rows.rank(nodes.start)..=self.rows.rank(nodes.end.max(nodes.start))];
        let slots = starts
            .windows(2)
            .map(|bounds| bounds[0] as usize..bounds[1] as usize);
        slots
            .zip(self.rows.positions_from(nodes.start))
            .map(|(slots, node)| (node, slots))
    }

    #[inline]
    pub(crate) fn row(&self, node: Node) -> Neighbours<'a> {
        let slots = self.slots(node);
        let edges = match self.edges {
            EdgeList::From(first) => EdgeList::From(first + slots.start as u32),
            EdgeList::Listed(edges) => EdgeList::Listed(&edges[slots.clone()]),
        };
        Neighbours::borrowed(&self.targets[slots], edges)
    }
}

/// Collects the nodes that have edges, and the slot at which each one's start.
#[derive(Default)]
pub(crate) struct RowStarts {
    nodes: Vec<Node>,
    starts: Vec<u32>,
    slots: u32,
}

impl RowStarts {
    /// Gives the next slot to a node, which is not below the last.
    #[inline]
    pub fn push(&mut self, node: Node) {
        if self.nodes.last() != Some(&node) {
            self.nodes.push(node);
            self.starts.push(self.slots);
        }
        self.slots += 1;
    }

    /// The nodes, and their starts followed by the end of the last.
    pub fn finish(mut self) -> (Vec<Node>, Vec<u32>) {
        self.starts.push(self.slots);
        (self.nodes, self.starts)
    }
}

/// A [`Csr`] in memory.
pub(crate) struct OwnedCsr {
    first: Node,
    words: Vec<Word>,
    starts: Vec<u32>,
    targets: Vec<Node>,
    edges: Vec<Edge>,
}

impl OwnedCsr {
    pub fn new(rows: RowStarts, targets: Vec<Node>, edges: Vec<Edge>) -> Self {
        let (nodes, starts) = rows.finish();
        Self {
            first: nodes.first().copied().unwrap_or(0),
            words: Ranked::words(&nodes),
            starts,
            targets,
            edges,
        }
    }

    #[inline]
    pub fn borrow(&self) -> Csr<'_> {
        Csr {
            rows: Ranked {
                first: self.first,
                words: &self.words,
            },
            starts: &self.starts,
            targets: &self.targets,
            edges: EdgeList::Listed(&self.edges),
        }
    }
}
