//! Rows that outlast a commit, which may move every node and relationship to another position.

use std::sync::Arc;

use quipu_engine::{EdgeId, Graph, NodeId};

use super::{Batch, Column};
use crate::error::Result;
use crate::ir::{Slot, Slots};
use crate::syntax::with_stack;
use crate::value::{Datum, StandIn, Walk};

/// Rows in which a node's or relationship's number is its place among `ids`.
pub struct Carried {
    rows: Batch,
    slots: Slots,
    ids: Vec<u64>,
}

/// What takes the place of a node or relationship that has been deleted since.
#[derive(Clone, Copy, PartialEq)]
pub enum Gone {
    /// Null, which writes pass over.
    Null,
    /// One with only its id, which can still be counted and returned.
    Empty,
}

/// Gives a node or relationship its new form.
type Renumber<'a> = &'a mut dyn FnMut(Datum) -> Result<Datum>;

impl Carried {
    /// The one empty row that a statement starts from.
    pub fn seed() -> Self {
        Self {
            rows: Batch::new(1),
            slots: Slots::new(),
            ids: Vec::new(),
        }
    }

    pub fn new(rows: &Batch, slots: Slots, graph: &Graph) -> Result<Self> {
        let mut ids = Vec::new();
        let rows = renumbered(rows, &slots, &mut |element| {
            let place = ids.len() as u32;
            let (id, numbered) = match element {
                Datum::Node(node) => (graph.node_id(node)?.0, Datum::Node(place)),
                other => (graph.edge_id(other.edge()?)?.0, Datum::Edge(place)),
            };
            ids.push(id);
            Ok(numbered)
        })?;
        Ok(Self { rows, slots, ids })
    }

    /// Some values as one row, unless they need no carrying.
    pub fn of_values(values: &[Datum], graph: &Graph) -> Result<Option<Self>> {
        let mut row = Batch::new(1);
        for (slot, value) in values.iter().enumerate() {
            row.set(slot, Column::Same(value.clone()));
        }
        let carried = Self::new(&row, (0..values.len()).collect(), graph)?;
        Ok((!carried.ids.is_empty()).then_some(carried))
    }

    pub fn values_in(&self, graph: &Graph) -> Result<Vec<Datum>> {
        let row = self.rows_in(graph, Gone::Null)?;
        Ok(self
            .slots
            .iter()
            .map(|&slot| row.column(slot).get(0))
            .collect())
    }

    pub fn rows_in(&self, graph: &Graph, gone: Gone) -> Result<Batch> {
        renumbered(&self.rows, &self.slots, &mut |element| {
            let (found, stand_in) = match element {
                Datum::Node(place) => {
                    let id = self.ids[place as usize];
                    (
                        graph.node_by_id(NodeId(id))?.map(Datum::Node),
                        StandIn::deleted_node(id),
                    )
                }
                other => {
                    let id = self.ids[other.edge()? as usize];
                    (
                        graph.edge_by_id(EdgeId(id))?.map(Datum::Edge),
                        StandIn::deleted_relationship(id),
                    )
                }
            };
            Ok(found
                .or_else(|| (gone == Gone::Empty).then(|| stand_in.with([])))
                .into())
        })
    }

    /// Gives every row a value that holds no node or relationship.
    pub fn set(&mut self, slot: Slot, value: Datum) {
        self.slots.insert(slot);
        self.rows.set(slot, Column::Same(value));
    }

    pub fn bytes(&self) -> usize {
        self.rows.bytes() + size_of_val(&self.ids[..])
    }
}

fn renumbered(rows: &Batch, slots: &Slots, renumber: Renumber<'_>) -> Result<Batch> {
    let mut changed = Batch::new(rows.len);
    for &slot in slots {
        let column = rows.column(slot);
        let mut values: Vec<Datum> = Vec::with_capacity(rows.len);
        for row in 0..rows.len {
            // One long list may stand in every row.
            values.push(
                match (
                    &*column.at(row),
                    &*column.at(row.saturating_sub(1)),
                    values.last(),
                ) {
                    (Datum::List(list), Datum::List(above), Some(done))
                        if Arc::ptr_eq(list, above) =>
                    {
                        done.clone()
                    }
                    (value, ..) => within(value, renumber)?,
                },
            );
        }
        changed.set(slot, Column::from(values));
    }
    Ok(changed)
}

/// A value with each node and relationship in it renumbered. A path that has lost one is null.
fn within(value: &Datum, renumber: Renumber<'_>) -> Result<Datum> {
    let mut inner = |value: &Datum| with_stack(|| within(value, renumber));
    Ok(match value {
        Datum::Node(_) | Datum::Edge(_) => renumber(value.clone())?,
        Datum::List(items) => Datum::list(items.iter().map(inner).collect::<Result<Vec<_>>>()?),
        Datum::Map(map) => {
            let entries = map
                .iter()
                .map(|(key, value)| Ok((key.clone(), inner(value)?)));
            Datum::map(entries.collect::<Result<Vec<_>>>()?)
        }
        Datum::Path(walk) => {
            let nodes = walk
                .nodes
                .iter()
                .map(|&node| Ok(inner(&Datum::Node(node))?.node().ok()));
            let nodes: Option<_> = nodes.collect::<Result<_>>()?;
            let edges = walk
                .edges
                .iter()
                .map(|&edge| Ok(inner(&Datum::Edge(edge))?.edge().ok()));
            let edges: Option<_> = edges.collect::<Result<_>>()?;
            nodes
                .zip(edges)
                .map(|(nodes, edges)| Walk { nodes, edges })
                .into()
        }
        other => other.clone(),
    })
}
