//! Writes a graph's newest layers as one segment: a checkpoint, a compaction or a backup.
//!
//! Nothing older refers to the positions that those layers own, so they can be renumbered, and
//! what was deleted among them is dropped. This uses no rayon: a worker that waited while holding
//! the write lock could be handed another writer's job.

use roaring::RoaringBitmap;

use super::column::LayeredColumn;
use super::set::LayeredSet;
use crate::codec::Cell;
use crate::segment::blocks::BlockWriter;
use crate::segment::builder::ColumnBuilder;
use crate::segment::edges::EdgesLayout;
use crate::segment::packed::Packed;
use crate::segment::{Contents, Owned, Owner, SegmentRef, SetLayout, SetName};
use crate::{Direction, Graph, Result};

const DROPPED: u32 = u32::MAX;

/// Where the positions from `first` on go. Older ones stay.
struct Renumbering {
    first: u32,
    new: Vec<u32>,
    /// The old position of each new one, from `first` on.
    old: Vec<u32>,
}

impl Renumbering {
    fn new(first: u32, bound: u32, old: Vec<u32>) -> Self {
        let mut new = vec![DROPPED; (bound - first) as usize];
        for (position, old) in (first..).zip(&old) {
            new[(old - first) as usize] = position;
        }
        Self { first, new, old }
    }

    #[inline]
    fn get(&self, position: u32) -> u32 {
        position
            .checked_sub(self.first)
            .map_or(position, |index| self.new[index as usize])
    }
}

struct Merge<'a> {
    graph: &'a Graph,
    out: &'a BlockWriter,
    /// Segments of this generation and later are merged.
    since: u64,
    contents: Contents,
}

/// Merges the recent writes with all but the oldest `kept` segments.
pub(crate) fn merge(graph: &Graph, kept: usize, out: BlockWriter) -> Result<SegmentRef> {
    let since = graph
        .segments
        .get(kept)
        .map_or(u64::MAX, |segment| segment.reference.generation);
    let [first_node, first_edge] = Owner::BOTH.map(|owner| {
        graph.segments[..kept]
            .last()
            .map_or(0, |segment| segment.positions(owner).end)
    });
    let mut merge = Merge {
        graph,
        out: &out,
        since,
        contents: Contents::default(),
    };

    let nodes = Renumbering::new(
        first_node,
        graph.node_bound(),
        graph.nodes()?.range(first_node..).collect(),
    );
    let edges = merge.edges(&nodes, first_edge)?;
    for (label, set) in (0..).zip(&graph.labels) {
        merge.set(SetName::Label(label), set, &nodes)?;
    }
    merge.set(SetName::DeletedNodes, &graph.deleted_nodes, &nodes)?;
    for (edge_type, layers) in (0..).zip(&graph.types) {
        merge.set(SetName::DeletedEdges(edge_type), &layers.deleted, &edges)?;
    }
    merge.ids_and_columns(Owner::Node, &nodes)?;
    merge.ids_and_columns(Owner::Edge, &edges)?;
    merge.contents.finish(out)
}

impl Merge<'_> {
    fn edges(&mut self, nodes: &Renumbering, first: u32) -> Result<Renumbering> {
        let mut old = Vec::new();
        for (edge_type, layers) in self.graph.catalog.types().zip(&self.graph.types) {
            let kept = layers
                .stored
                .partition_point(|part| part.blocks.generation < self.since);
            let mut edges = Vec::new();
            layers.for_each(
                &layers.stored[kept..],
                Direction::Out,
                |[source, target, edge]| {
                    edges.push([nodes.get(source), nodes.get(target), edge]);
                },
            )?;
            if !edges.is_empty() {
                let (layout, order) =
                    EdgesLayout::write(self.out, edge_type, first + old.len() as u32, edges)?;
                self.contents.edges.push(layout);
                old.extend(order);
            }
        }
        Ok(Renumbering::new(first, self.graph.edge_bound(), old))
    }

    fn set(&mut self, name: SetName, set: &LayeredSet, positions: &Renumbering) -> Result<()> {
        let [added, mut removed] = set.changes_since(self.since)?;
        let added: RoaringBitmap = added
            .iter()
            .map(|old| positions.get(old))
            .filter(|new| *new != DROPPED)
            .collect();
        removed.remove_range(positions.first..);
        if !(added.is_empty() && removed.is_empty()) {
            self.contents
                .sets
                .push(SetLayout::write(self.out, name, added, removed)?);
        }
        Ok(())
    }

    fn ids_and_columns(&mut self, owner: Owner, positions: &Renumbering) -> Result<()> {
        let graph = self.graph;
        let ids: Vec<_> = positions
            .old
            .iter()
            .map(|old| graph.id(owner, *old))
            .collect::<Result<_>>()?;
        let (first, count) = (positions.first, ids.len() as u32);
        let ids = Packed::write(self.out, ids.iter().map(|id| *id as i64))?;
        self.contents.owned[owner as usize] = Owned { first, count, ids };
        for (key, layers) in graph.catalog.keys().zip(&graph.columns[owner as usize]) {
            let column = self.column(layers, positions)?;
            if !column.is_empty() {
                let indexed = owner == Owner::Node && graph.catalog.is_indexed(key);
                let mut layout = column.write(self.out, key, indexed)?;
                if layout.distinct
                    && layers
                        .stored
                        .iter()
                        .any(|part| part.blocks.generation < self.since)
                {
                    layout.distinct = graph.node_column(key).is_distinct()?;
                }
                self.contents.columns[owner as usize].push(layout);
            }
        }
        Ok(())
    }

    fn column(&self, layers: &LayeredColumn, positions: &Renumbering) -> Result<ColumnBuilder> {
        let mut column = ColumnBuilder::default();
        let mut keep = |old: u32, value: Cell| {
            let new = positions.get(old);
            // A null is needed only to hide a value in a segment that stays.
            if new != DROPPED && (old < positions.first || !value.is_null()) {
                column.push_cell(new, &value);
            }
        };
        let merged = &layers.stored[layers
            .stored
            .partition_point(|part| part.blocks.generation < self.since)..];
        // Stream the oldest part, which is by far the largest, and sort only the rest.
        let mut newer: Vec<_> = layers
            .recent
            .iter()
            .map(|(position, value)| (*position, value.cell()))
            .collect();
        for part in merged.iter().skip(1).rev() {
            part.for_each_cell(|position, value| newer.push((position, value)))?;
        }
        newer.sort_by_key(|(position, _)| *position);
        newer.dedup_by_key(|(position, _)| *position);
        let mut newer = newer.into_iter().peekable();
        if let Some(oldest) = merged.first() {
            oldest.for_each_cell(|position, value| {
                while let Some((position, value)) = newer.next_if(|(other, _)| *other < position) {
                    keep(position, value);
                }
                if newer.peek().is_none_or(|(other, _)| *other != position) {
                    keep(position, value);
                }
            })?;
        }
        newer.for_each(|(position, value)| keep(position, value));
        Ok(column)
    }
}
