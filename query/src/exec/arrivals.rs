//! Collects the nodes that a hop arrives at, tests them a batch at a time, and passes them on.

use std::ops::Range;

use quipu_engine::{Csr, Edge, Node};

use super::adjacency::List;
use super::column::{pick, rows_where};
use super::members::{Members, NodeSet};
use super::{BATCH, Batch, Column, Context, Flow, Out};
use crate::error::Result;
use crate::ir::{Demand, Expr, Rows, Slot, Target};
use crate::value::Datum;

/// The longest list that is copied as a block of fixed size.
const SHORT: usize = 8;

/// The tests that an arrival has still to pass.
#[derive(Default)]
pub(super) struct Checks<'c> {
    pub members: Option<Members<'c>>,
    pub passing: Option<&'c NodeSet>,
    pub filters: &'c [Expr],
    /// For each row, edges that its hop must not use.
    pub taken: Vec<std::borrow::Cow<'c, [Edge]>>,
}

pub(super) struct Arrivals<'c, 'a> {
    context: &'c Context<'a>,
    batch: &'c Batch,
    demand: &'c Demand,
    target: &'c Target,
    checks: Checks<'c>,
    /// The slots of the hop's relationship, and of one that closes a cycle.
    edge_slots: [Option<Slot>; 2],
    /// Whether several arrivals for one row become one.
    tally: bool,
    pub wants_edges: bool,
    rows: Vec<u32>,
    nodes: Vec<Node>,
    edges: [Vec<Edge>; 2],
    /// In place of edges, for a hop of variable length, and the memory that they take.
    lists: Vec<Datum>,
    list_bytes: usize,
}

impl<'c, 'a> Arrivals<'c, 'a> {
    pub fn new(
        context: &'c Context<'a>,
        batch: &'c Batch,
        (demand, tally): (&'c Demand, bool),
        target: &'c Target,
        edge_slots: [Option<Slot>; 2],
        checks: Checks<'c>,
    ) -> Self {
        let wants_edges = !checks.taken.is_empty()
            || !tally && edge_slots.iter().flatten().any(|&slot| demand.wants(slot));
        let (rows, nodes, edges, lists) = Default::default();
        Arrivals {
            context,
            batch,
            demand,
            target,
            checks,
            edge_slots,
            tally,
            wants_edges,
            rows,
            nodes,
            edges,
            lists,
            list_bytes: 0,
        }
    }

    /// Adds an arrival for each neighbour in a list.
    #[inline]
    pub fn add_all(&mut self, row: usize, mut list: List<'_>, out: Out<'_>) -> Flow {
        while self.rows.len() + list.nodes.len() >= BATCH {
            let room = BATCH - self.rows.len();
            self.extend(row, list.part(0..room));
            self.flush(out)?;
            list = list.part(room..list.nodes.len());
        }
        self.extend(row, list);
        Ok(())
    }

    /// As [`Arrivals::add_all`]. Most lists are short, and copying a fixed number of entries and
    /// cutting back is quicker than a branch on their length.
    #[inline]
    pub fn add_slots(
        &mut self,
        row: usize,
        csr: &Csr<'_>,
        slots: Range<usize>,
        out: Out<'_>,
    ) -> Flow {
        let end = self.nodes.len() + slots.len();
        let Some(nodes) = csr.targets()[slots.start..]
            .first_chunk::<SHORT>()
            .filter(|_| slots.len() <= SHORT && end < BATCH)
        else {
            return self.add_all(row, List::of(csr, slots), out);
        };
        let put = |column: &mut Vec<u32>, values: &[u32; SHORT]| {
            column.extend_from_slice(values);
            column.truncate(end);
        };
        put(&mut self.nodes, nodes);
        put(&mut self.rows, &[row as u32; SHORT]);
        if self.wants_edges {
            put(
                &mut self.edges[0],
                &std::array::from_fn(|index| csr.edge(slots.start + index)),
            );
        }
        Ok(())
    }

    #[inline(always)]
    fn extend(&mut self, row: usize, list: List<'_>) {
        if let [node] = list.nodes {
            self.nodes.push(*node);
            self.rows.push(row as u32);
        } else {
            self.nodes.extend_from_slice(list.nodes);
            self.rows.resize(self.nodes.len(), row as u32);
        }
        if self.wants_edges {
            list.extend_edges(&mut self.edges[0]);
        }
    }

    /// Adds an arrival by two edges.
    #[inline]
    pub fn add_closed(
        &mut self,
        row: usize,
        node: Node,
        edges: impl FnOnce() -> [Edge; 2],
        out: Out<'_>,
    ) -> Flow {
        if self.wants_edges {
            self.edges
                .iter_mut()
                .zip(edges())
                .for_each(|(column, edge)| column.push(edge));
        }
        self.add(row, node, out)
    }

    /// Adds an arrival by a path.
    pub fn add_path(
        &mut self,
        row: usize,
        node: Node,
        edges: impl FnOnce() -> Datum,
        out: Out<'_>,
    ) -> Flow {
        if self.wants_edges {
            let edges = edges();
            self.list_bytes += edges.bytes();
            self.lists.push(edges);
        }
        self.add(row, node, out)
    }

    #[inline]
    fn add(&mut self, row: usize, node: Node, out: Out<'_>) -> Flow {
        self.rows.push(row as u32);
        self.nodes.push(node);
        if self.rows.len() >= BATCH || self.list_bytes > 1 << 20 {
            self.flush(out)
        } else {
            Ok(())
        }
    }

    fn retain(&mut self, kept: Vec<u32>) {
        if kept.len() < self.rows.len() {
            let [first, second] = &mut self.edges;
            for column in [&mut self.rows, &mut self.nodes, first, second]
                .into_iter()
                .filter(|column| !column.is_empty())
            {
                *column = pick(column, &kept);
            }
            if !self.lists.is_empty() {
                self.lists = pick(&self.lists, &kept);
            }
        }
    }

    fn apply_checks(&mut self) -> Result<()> {
        if let Some(members) = &self.checks.members {
            self.retain(rows_where(
                self.nodes.iter().map(|&node| members.contains(node)),
            ));
        }
        if let Some(passing) = self.checks.passing {
            self.retain(rows_where(
                self.nodes.iter().map(|&node| passing.contains(node)),
            ));
        }
        for index in 0..self.checks.taken.len() {
            let taken = &self.checks.taken[index];
            let differs = self.edges[0]
                .iter()
                .zip(&self.rows)
                .map(|(&edge, &row)| edge != taken[row as usize]);
            self.retain(rows_where(differs));
        }
        if !self.checks.filters.is_empty() && !self.nodes.is_empty() {
            self.retain(self.context.passing_rows(
                &self.nodes,
                self.target.node,
                self.checks.filters,
            )?);
        }
        Ok(())
    }

    pub fn flush(&mut self, out: Out<'_>) -> Flow {
        if self.rows.is_empty() {
            return Ok(());
        }
        let room = if self.rows.len() >= BATCH {
            BATCH + SHORT
        } else {
            0
        };
        self.apply_checks()?;
        let take = |column: &mut Vec<u32>| {
            std::mem::replace(
                column,
                Vec::with_capacity(if column.is_empty() { 0 } else { room }),
            )
        };
        let (nodes, edges) = (take(&mut self.nodes), self.edges.each_mut().map(take));
        let mut found = if self.tally {
            let runs = self.rows.chunk_by(|a, b| a == b);
            let (rows, counts): (Vec<_>, _) = runs.map(|run| (run[0], run.len() as u64)).unzip();
            self.tallied(&rows, counts)
        } else {
            let mut found = self.batch.gather(&self.rows, self.demand);
            if let Some(slot) = self
                .target
                .unbound()
                .filter(|&slot| self.demand.wants(slot))
            {
                found.set(slot, Column::Nodes(nodes));
            }
            for (slot, edges) in self.edge_slots.into_iter().flatten().zip(edges) {
                if self.demand.wants(slot) && !edges.is_empty() {
                    found.set(slot, Column::Edges(edges));
                }
            }
            found
        };
        if let (Some(slot), false) = (self.edge_slots[0], self.lists.is_empty()) {
            found.set(slot, Column::Any(std::mem::take(&mut self.lists)));
        }
        self.rows.clear();
        self.list_bytes = 0;
        out(found)
    }

    /// Rows that each stand for `counts` arrivals, of which nothing is read but that they exist.
    pub fn tallied(&self, rows: &[u32], counts: Vec<u64>) -> Batch {
        let mut found = self.batch.gather(rows, self.demand);
        for slot in self
            .edge_slots
            .into_iter()
            .chain([self.target.unbound()])
            .flatten()
            .filter(|&slot| self.demand.wants(slot))
        {
            found.set(slot, Column::Same(Datum::Bool(true)));
        }
        if self.demand.rows == Rows::Counted {
            found.multiply(counts);
        }
        found
    }
}
