//! One type's edges in one segment, as sorted rows in both directions.

use std::ops::Range;
use std::sync::Arc;

use rkyv::{Archive, Deserialize, Serialize};

use super::blocks::{BlockWriter, Blocks, Extent};
use super::rows::{LoadedRows, Rows};
use crate::graph::csr::{Csr, EdgeList, Neighbours, RowStarts};
use crate::sort::{partition_point, radix_sort_with};
use crate::{Direction, Edge, Node, Result, TypeId};

/// Edges take consecutive positions in the order of their outgoing slots.
#[derive(Archive, Serialize, Deserialize, Clone, Debug)]
pub(crate) struct EdgesLayout {
    pub edge_type: u32,
    first: Edge,
    /// Outgoing, then incoming.
    sides: [Side; 2],
    /// The edge in each incoming slot.
    incoming_edges: Extent,
}

#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug)]
struct Side {
    rows: Rows,
    starts: Extent,
    neighbours: Extent,
}

impl Side {
    /// Writes `[node, neighbour]` pairs that are sorted.
    fn write(out: &BlockWriter, pairs: impl Iterator<Item = [Node; 2]> + Clone) -> Result<Self> {
        let mut rows = RowStarts::default();
        pairs.clone().for_each(|[node, _]| rows.push(node));
        let (nodes, starts) = rows.finish();

        Ok(Self {
            rows: Rows::write(out, &nodes, false)?,
            starts: out.append(&starts)?,
            neighbours: out.append_each(pairs.map(|[_, neighbour]| neighbour))?,
        })
    }
}

impl EdgesLayout {
    /// Writes `[source, target, tag]` triples from position `first`. Also returns the tags in the
    /// order of the positions that their edges got.
    pub fn write(
        out: &BlockWriter,
        edge_type: TypeId,
        first: Edge,
        mut edges: Vec<[u32; 3]>,
    ) -> Result<(Self, Vec<u32>)> {
        let scratch = &mut Vec::new();
        radix_sort_with(&mut edges, scratch, |[_, target, _]| *target);
        radix_sort_with(&mut edges, scratch, |[source, ..]| *source);
        let outgoing = Side::write(
            out,
            edges.iter().map(|&[source, target, _]| [source, target]),
        )?;
        let tags = edges
            .iter_mut()
            .zip(first..)
            .map(|([.., tag], edge)| std::mem::replace(tag, edge))
            .collect();
        radix_sort_with(&mut edges, scratch, |[_, target, _]| *target);
        let incoming = Side::write(
            out,
            edges.iter().map(|&[source, target, _]| [target, source]),
        )?;
        let incoming_edges = out.append_each(edges.iter().map(|[.., edge]| *edge))?;
        Ok((
            Self {
                edge_type: edge_type.0,
                first,
                sides: [outgoing, incoming],
                incoming_edges,
            },
            tags,
        ))
    }
}

pub(crate) struct StoredEdges {
    pub blocks: Arc<Blocks>,
    pub layout: EdgesLayout,
}

impl StoredEdges {
    pub fn edge_type(&self) -> TypeId {
        TypeId(self.layout.edge_type)
    }

    pub fn positions(&self) -> Range<Edge> {
        self.layout.first..self.layout.first + self.layout.incoming_edges.count::<Edge>() as u32
    }

    /// The nodes that have edges in this direction.
    pub fn rows(&self, direction: Direction) -> &Rows {
        &self.layout.sides[direction as usize].rows
    }

    #[inline]
    pub fn slots(&self, direction: Direction, node: Node) -> Result<Range<usize>> {
        let side = &self.layout.sides[direction as usize];
        let Some(row) = side.rows.row(&self.blocks, node)? else {
            return Ok(0..0);
        };
        let bounds: &[u32] = self.blocks.slice(side.starts, row..row + 2)?;
        Ok(bounds[0] as usize..bounds[1] as usize)
    }

    #[inline]
    fn edges(&self, direction: Direction, slots: Range<usize>) -> Result<EdgeList<'_>> {
        Ok(match direction {
            Direction::Out => EdgeList::From(self.layout.first + slots.start as u32),
            Direction::In => {
                EdgeList::Listed(self.blocks.slice(self.layout.incoming_edges, slots)?)
            }
        })
    }

    #[inline]
    pub fn neighbours(&self, direction: Direction, node: Node) -> Result<Neighbours<'_>> {
        let slots = self.slots(direction, node)?;
        if slots.is_empty() {
            return Ok(Neighbours::default());
        }
        let nodes = self.blocks.slice(
            self.layout.sides[direction as usize].neighbours,
            slots.clone(),
        )?;
        Ok(Neighbours::borrowed(nodes, self.edges(direction, slots)?))
    }

    /// The source and target of one of these edges.
    pub fn ends(&self, edge: Edge) -> Result<(Node, Node)> {
        let (blocks, [side, _]) = (&*self.blocks, &self.layout.sides);
        let slot = edge - self.layout.first;
        let row = partition_point(side.rows.len(), |row| {
            Ok(blocks.get::<u32>(side.starts, row + 1)? <= slot)
        })?;
        Ok((
            side.rows.position(blocks, row)?,
            blocks.get(side.neighbours, slot as usize)?,
        ))
    }

    /// The arrays in place, unless the rows are too sparse to have been given ranks.
    pub fn csr(&self, direction: Direction) -> Result<Option<Csr<'_>>> {
        let side = &self.layout.sides[direction as usize];
        let LoadedRows::Ranked(rows) = side.rows.load(&self.blocks)? else {
            return Ok(None);
        };
        let targets = self.blocks.all(side.neighbours)?;
        let edges = self.edges(direction, 0..targets.len())?;
        Ok(Some(Csr {
            rows,
            starts: self.blocks.all(side.starts)?,
            targets,
            edges,
        }))
    }

    /// Visits each `[node, neighbour, edge]` in order.
    #[inline]
    pub fn for_each(&self, direction: Direction, mut visit: impl FnMut([u32; 3])) -> Result<()> {
        let side = &self.layout.sides[direction as usize];
        let starts: &[u32] = self.blocks.all(side.starts)?;
        let neighbours: &[Node] = self.blocks.all(side.neighbours)?;
        let edges = self.edges(direction, 0..neighbours.len())?;
        side.rows.load(&self.blocks)?.try_for_each(|row, node| {
            let slots = starts[row] as usize..starts[row + 1] as usize;
            for (neighbour, slot) in neighbours[slots.clone()].iter().zip(slots) {
                visit([node, *neighbour, edges.get(slot)]);
            }
            Ok(())
        })
    }
}
