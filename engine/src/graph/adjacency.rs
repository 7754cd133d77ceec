//! One type's edges across layers.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::csr::{Csr, Neighbours, OwnedCsr, RowStarts};
use super::set::LayeredSet;
use crate::lazy::{Answers, Flattened};
use crate::segment::edges::StoredEdges;
use crate::{Direction, Edge, Graph, LabelId, Mask, Node, Result};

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
    coverage: Answers<(Direction, LabelId), Coverage>,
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

/// How many of the nodes that some edges lead to have a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Certainly none, or there are no edges.
    None,
    /// Perhaps some.
    Some,
    /// Certainly all, so the label needs no test.
    All,
}

/// One type's edges in one direction.
///
/// Use its own methods for a few nodes, or between writes, and [`Adjacency::csr`] to visit a good
/// share of the type.
#[derive(Clone, Copy)]
pub struct Adjacency<'a> {
    graph: &'a Graph,
    edges: &'a LayeredEdges,
    direction: Direction,
    /// The one segment that has all the edges, if it is that simple.
    only: Option<&'a StoredEdges>,
}

impl<'a> Adjacency<'a> {
    #[inline]
    pub(crate) fn new(graph: &'a Graph, edges: &'a LayeredEdges, direction: Direction) -> Self {
        let only = match &edges.stored[..] {
            [part] if edges.recent[0].is_empty() && edges.deleted.is_untouched() => Some(&**part),
            _ => None,
        };
        Self {
            graph,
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

    /// Whether the neighbours have a label. The first call after a write may pass over them all.
    pub fn coverage(&self, label: LabelId) -> Result<Coverage> {
        let members = self.graph.label_set(label);
        let writes = members.writes + self.edges.created;
        self.edges
            .coverage
            .get((self.direction, label), writes, || {
                self.measure_coverage(members.get()?)
            })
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

    fn measure_coverage(&self, members: &roaring::RoaringBitmap) -> Result<Coverage> {
        let far = self.direction.reverse();
        let mask = std::cell::LazyCell::new(|| Mask::new(members));
        let deleted = self.graph.deleted_nodes.get()?;
        // Whether a neighbour outside the label, and one inside it, has been seen.
        let mut seen = [false; 2];
        let note = |seen: &mut [bool; 2], node| {
            let member = mask.contains(node);
            seen[usize::from(member)] |= member || !deleted.contains(node);
            if *seen == [true; 2] { Err(()) } else { Ok(()) }
        };
        for part in &self.edges.stored {
            let rows = part.rows(far);
            let _both_seen = match members.range_cardinality(rows.span()) {
                0 => note(&mut seen, Node::MAX),
                count if count == rows.span().len() as u64 => note(&mut seen, rows.span().start),
                _ => rows
                    .load(&part.blocks)?
                    .try_for_each(|_, node| note(&mut seen, node)),
            };
        }
        let _both_seen = self.edges.recent[far as usize]
            .iter()
            .try_for_each(|[node, ..]| note(&mut seen, *node));
        Ok(match seen {
            [_, false] => Coverage::None,
            [true, true] => Coverage::Some,
            [false, true] => Coverage::All,
        })
    }
}
