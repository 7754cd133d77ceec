//! One type's edges across layers.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashSet;

use super::coverage::Survey;
use super::csr::{Csr, Neighbours, OwnedCsr, RowStarts};
use super::set::LayeredSet;
use crate::lazy::{Answers, Flattened};
use crate::segment::edges::StoredEdges;
use crate::{Direction, Edge, Graph, LabelId, Mask, Node, Result, TypeId};

#[derive(Clone, Default)]
pub(crate) struct LayeredEdges {
    /// Oldest first.
    pub stored: Vec<Arc<StoredEdges>>,
    /// How many edges were ever created, stored or recent.
    pub created: u64,
    pub deleted: LayeredSet,
    /// For each direction, `[node, neighbour, edge]` of the live edges that no segment has yet.
    recent: [BTreeSet<[u32; 3]>; 2],
    /// Every node that has had an entry in `recent`, which is quicker to ask.
    recent_nodes: [FxHashSet<Node>; 2],
    flattened: [Flattened<OwnedCsr>; 2],
    pub(super) coverage: Answers<(Direction, LabelId), Survey>,
}

impl LayeredEdges {
    pub fn len(&self) -> u64 {
        self.created - self.deleted.total_added()
    }

    pub fn insert(&mut self, source: Node, target: Node, edge: Edge) {
        self.recent[0].insert([source, target, edge]);
        self.recent[1].insert([target, source, edge]);
        self.recent_nodes[0].insert(source);
        self.recent_nodes[1].insert(target);
        self.created += 1;
        self.flattened = Default::default();
    }

    /// `recent_ends` are the source and target of an edge that no segment has.
    pub fn delete(&mut self, edge: Edge, recent_ends: Option<(Node, Node)>) {
        if let Some((source, target)) = recent_ends {
            self.recent[0].remove(&[source, target, edge]);
            self.recent[1].remove(&[target, source, edge]);
        }
        self.deleted.set(edge, true);
        self.flattened = Default::default();
    }

    /// Visits `[node, neighbour, edge]`, in order, for the live edges in `stored` and the recent ones.
    pub fn for_each(
        &self,
        stored: &[Arc<StoredEdges>],
        direction: Direction,
        mut visit: impl FnMut([u32; 3]),
    ) -> Result<()> {
        let deleted = Mask::new(self.deleted.get()?);
        // The oldest segment is by far the largest, so stream it and sort only the rest.
        let mut rest = Vec::new();
        for part in stored.iter().skip(1) {
            part.for_each(direction, |entry| rest.push(entry))?;
        }
        rest.retain(|[.., edge]| !deleted.contains(*edge));
        rest.extend(&self.recent[direction as usize]);
        rest.sort();
        let mut rest = rest.into_iter().peekable();
        if let Some(oldest) = stored.first() {
            oldest.for_each(direction, |entry @ [node, neighbour, edge]| {
                while let Some(earlier) =
                    rest.next_if(|other| (other[0], other[1]) < (node, neighbour))
                {
                    visit(earlier);
                }
                if !deleted.contains(edge) {
                    visit(entry);
                }
            })?;
        }
        rest.for_each(visit);
        Ok(())
    }
}

/// One type's edges in one direction.
///
/// Use its own methods for a few nodes, or between writes, and [`Adjacency::csr`] to visit a good
/// share of the type.
#[derive(Clone, Copy)]
pub struct Adjacency<'a> {
    pub(super) graph: &'a Graph,
    pub(super) edge_type: TypeId,
    pub(super) edges: &'a LayeredEdges,
    pub(super) direction: Direction,
    /// The one segment that has all the edges, if it is that simple.
    only: Option<&'a StoredEdges>,
}

impl<'a> Adjacency<'a> {
    #[inline]
    pub(crate) fn new(graph: &'a Graph, edge_type: TypeId, direction: Direction) -> Self {
        static EMPTY: LazyLock<LayeredEdges> = LazyLock::new(Default::default);
        let edges = graph
            .types
            .get(edge_type.0 as usize)
            .unwrap_or_else(|| &EMPTY);
        let only = match &edges.stored[..] {
            [part] if edges.recent[0].is_empty() && edges.deleted.is_untouched() => Some(&**part),
            _ => None,
        };
        Self {
            graph,
            edge_type,
            edges,
            direction,
            only,
        }
    }

    /// A node's edges, sorted by neighbour. Borrowed from the file unless they lie in several layers.
    #[inline]
    pub fn neighbours(&self, node: Node) -> Result<Neighbours<'a>> {
        if let Some(part) = self.only {
            return part.neighbours(self.direction, node);
        }
        match self.flattened_if_worthwhile()? {
            Some(csr) => Ok(csr.row(node)),
            None => self.merge_row(node),
        }
    }

    /// How many edges a node has.
    #[inline]
    pub fn degree(&self, node: Node) -> Result<usize> {
        if let Some(part) = self.only {
            return Ok(part.slots(self.direction, node)?.len());
        }
        if let Some(csr) = self.flattened_if_worthwhile()? {
            return Ok(csr.degree(node));
        }
        let deleted = self.edges.deleted.get()?;
        let mut degree = self.recent(node, 0, Node::MAX).count();
        for part in &self.edges.stored {
            let row = part.neighbours(self.direction, node)?;
            degree += row.nodes().len() - row.count_within(deleted);
        }
        Ok(degree)
    }

    /// The edges from `node` to `neighbour`, in logarithmic time even for a hub being written to.
    pub fn between(&self, node: Node, neighbour: Node) -> Result<Vec<Edge>> {
        if let Some(csr) = self.flattened().get() {
            return Ok(csr.borrow().row(node).edges_to(neighbour).collect());
        }
        let deleted = self.edges.deleted.get()?;
        let mut found = Vec::new();
        for part in &self.edges.stored {
            let neighbours = part.neighbours(self.direction, node)?;
            found.extend(
                neighbours
                    .edges_to(neighbour)
                    .filter(|edge| !deleted.contains(*edge)),
            );
        }
        found.extend(
            self.recent(node, neighbour, neighbour)
                .map(|(_, edge)| edge),
        );
        Ok(found)
    }

    /// For planning: about how many nodes have at least one such edge.
    pub fn row_estimate(&self) -> u64 {
        let stored: usize = self
            .edges
            .stored
            .iter()
            .map(|part| part.rows(self.direction).len())
            .sum();
        self.edges
            .len()
            .min((stored + self.edges.recent[0].len()) as u64)
    }

    /// The whole adjacency as plain arrays, whose reads cannot fail. The first call verifies them
    /// and, if the type has changed since it was compacted, merges its layers in memory.
    pub fn csr(&self) -> Result<Csr<'a>> {
        if let Some(part) = self
            .only
            .filter(|part| part.rows(self.direction).is_ranked())
            && let Some(csr) = part.csr(self.direction)?
        {
            return Ok(csr);
        }
        let merged = self.flattened().get_or_build(|| {
            let capacity = self.edges.len() as usize;
            let (mut rows, mut targets, mut edges) = (
                RowStarts::default(),
                Vec::with_capacity(capacity),
                Vec::with_capacity(capacity),
            );
            self.edges.for_each(
                &self.edges.stored,
                self.direction,
                |[node, neighbour, edge]| {
                    rows.push(node);
                    targets.push(neighbour);
                    edges.push(edge);
                },
            )?;
            Ok(OwnedCsr::new(rows, targets, edges))
        })?;
        Ok(merged.borrow())
    }

    #[inline]
    fn flattened(&self) -> &'a Flattened<OwnedCsr> {
        &self.edges.flattened[self.direction as usize]
    }

    #[inline]
    fn flattened_if_worthwhile(&self) -> Result<Option<Csr<'a>>> {
        if let Some(csr) = self.flattened().get() {
            return Ok(Some(csr.borrow()));
        }
        // The ranks cost time for every node in the span, however few edges there are.
        let entries = self.edges.created + u64::from(self.graph.node_bound() / 64);
        self.flattened()
            .pays_off(1, entries)
            .then(|| self.csr())
            .transpose()
    }

    #[inline]
    fn recent(
        &self,
        node: Node,
        lowest: Node,
        highest: Node,
    ) -> impl Iterator<Item = (Node, Edge)> {
        let side = self.direction as usize;
        let entries = match self.edges.recent_nodes[side].contains(&node) {
            true => self.edges.recent[side].range([node, lowest, 0]..=[node, highest, Edge::MAX]),
            false => Default::default(),
        };
        entries.map(|&[_, neighbour, edge]| (neighbour, edge))
    }

    fn merge_row(&self, node: Node) -> Result<Neighbours<'a>> {
        let deleted = self.edges.deleted.get()?;
        let mut intact = Neighbours::default();
        let mut pairs = Vec::new();
        for part in &self.edges.stored {
            let row = part.neighbours(self.direction, node)?;
            if row.nodes().is_empty() {
                continue;
            }
            match row.count_within(deleted) {
                0 if intact.nodes().is_empty() => intact = row,
                0 => pairs.extend(row.iter()),
                _ => pairs.extend(row.iter().filter(|(_, edge)| !deleted.contains(*edge))),
            }
        }
        pairs.extend(self.recent(node, 0, Node::MAX));
        if pairs.is_empty() {
            return Ok(intact);
        }
        pairs.extend(intact.iter());
        pairs.sort();
        // A hub's row costs as much as many small ones.
        self.flattened().pays_off(pairs.len() / 8, 0);
        Ok(Neighbours::owned(pairs))
    }
}
