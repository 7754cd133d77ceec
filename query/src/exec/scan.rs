//! Finds nodes by label, by a property or by id.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use quipu_engine::{Node, NodeId};
use smol_str::SmolStr;

use super::column::pick;
use super::members::NodeSet;
use super::pipeline::WAVE_BATCHES;
use super::{BATCH, Batch, Column, Context, Flow, Out};
use crate::error::Result;
use crate::functions::node_of_element_id;
use crate::ir::{Expr, Lookup, LookupBy, Operator, Rows, Scan, Slot, Step};
use crate::value::{Datum, equals, to_stored};

/// How many look-ups by a key with no index a plan makes by scanning, before it asks the store to
/// index the key in memory.
const SCANS_BEFORE_INDEXING: usize = 3;

/// The nodes that have some labels and pass some tests.
pub(super) struct Passing {
    pub nodes: Vec<Node>,
    pub set: NodeSet,
}

impl Context<'_> {
    /// Those of `nodes` that pass tests of `slot` alone, as indices.
    pub(super) fn passing_rows(
        &self,
        nodes: &[Node],
        slot: Slot,
        tests: &[Expr],
    ) -> Result<Vec<u32>> {
        self.select_all(
            tests,
            &Batch::new(nodes.len()).with(slot, Column::Nodes(nodes.to_vec())),
        )
    }

    pub(super) fn passing(
        &self,
        labels: &[SmolStr],
        slot: Slot,
        tests: &[Expr],
    ) -> Result<Passing> {
        let nodes = self.nodes_passing(labels, slot, tests)?;
        let mut set = NodeSet::new(self.graph.node_bound());
        nodes.iter().for_each(|&node| _ = set.insert(node));
        Ok(Passing { nodes, set })
    }

    fn nodes_passing(&self, labels: &[SmolStr], slot: Slot, tests: &[Expr]) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        for chunk in self.live_members(labels)?.chunks(BATCH) {
            self.run.check()?;
            nodes.extend(pick(&chunk, &self.passing_rows(&chunk, slot, tests)?));
        }
        Ok(nodes)
    }

    pub(super) fn scan(&self, step: &Step, scan: &Scan, batch: Batch, out: Out<'_>) -> Flow {
        if let Some(lookup) = &scan.lookup {
            let values = self.eval(&lookup.value, &batch)?;
            let mut same = None;
            return self.pair(step, scan.node, &batch, out, |row| match values.same() {
                Some(_) if let Some(found) = &same => Ok(Vec::clone(found)),
                Some(value) => Ok(same.insert(self.look_up(scan, lookup, value)?).clone()),
                None => self.look_up(scan, lookup, &values.at(row)),
            });
        }
        let mut members = self.live_members(&scan.labels)?;
        if scan.filters.is_empty() && scan.labels.len() <= 1 && step.demand.tally {
            return tallied(step, scan.node, batch, members.most(), out);
        }
        if batch.len == 1 && scan.filters.is_empty() {
            if let Some(leg) = &scan.leading_to {
                members.range = self.span_of(leg, members.range)?;
            }
            let row = batch.gather(&[0], &step.demand);
            let size = if scan.heavy {
                (members.most() as usize / WAVE_BATCHES).clamp(1, BATCH)
            } else {
                BATCH
            };
            return members.chunks(size).try_for_each(|nodes| {
                let mut rows = row.repeated(nodes.len());
                rows.weights = row
                    .weights
                    .as_ref()
                    .map(|weights| Arc::new(vec![weights[0]; nodes.len()]));
                out(rows.with(scan.node, Column::Nodes(nodes)))
            });
        }
        let passing = || self.passing(&scan.labels, scan.node, &scan.filters);
        let again;
        let nodes = match self.memo(step).passing.get_or_init(|| passing().ok()) {
            Some(passing) => &passing.nodes,
            None => {
                again = passing()?;
                &again.nodes
            }
        };
        if step.demand.tally {
            return tallied(step, scan.node, batch, nodes.len() as u64, out);
        }
        self.pair(step, scan.node, &batch, out, |_| Ok(nodes))
    }

    /// Pairs each row with each of the nodes found for it.
    fn pair<N: AsRef<[Node]>>(
        &self,
        step: &Step,
        slot: Slot,
        batch: &Batch,
        out: Out<'_>,
        mut find: impl FnMut(usize) -> Result<N>,
    ) -> Flow {
        let (mut rows, mut nodes) = (Vec::new(), Vec::new());
        for row in 0..batch.len {
            for part in find(row)?.as_ref().chunks(BATCH) {
                if rows.len() + part.len() > BATCH {
                    out(batch
                        .gather(&rows, &step.demand)
                        .with(slot, Column::Nodes(std::mem::take(&mut nodes))))?;
                    rows.clear();
                }
                nodes.extend_from_slice(part);
                rows.resize(nodes.len(), row as u32);
            }
        }
        out(batch
            .gather(&rows, &step.demand)
            .with(slot, Column::Nodes(nodes)))
    }

    fn look_up(&self, scan: &Scan, lookup: &Lookup, value: &Datum) -> Result<Vec<Node>> {
        let values = match value {
            Datum::Null => &[],
            _ if lookup.any_of => value.items().map_err(|error| error.at(lookup.value.span))?,
            _ => std::slice::from_ref(value),
        };
        let mut found = Vec::new();
        for value in values {
            match (&lookup.by, value) {
                (LookupBy::Property(key), _) => {
                    found.extend(self.with_property(scan, lookup, key, value)?)
                }
                (LookupBy::Id, Datum::Int(_) | Datum::Float(_)) => {
                    let id = value.int().unwrap_or(value.number()? as i64);
                    if id >= 0 && equals(value, &Datum::Int(id)) == Some(true) {
                        found.extend(self.graph.node_by_id(NodeId(id as u64))?);
                    }
                }
                (LookupBy::ElementId, Datum::Text(text))
                    if let Some(id) = node_of_element_id(text) =>
                {
                    found.extend(self.graph.node_by_id(id)?);
                }
                (LookupBy::Identity, &Datum::Node(node)) if self.graph.has_node(node)? => {
                    found.push(node)
                }
                (LookupBy::Relationship, &Datum::Edge(edge)) => {
                    let info = self.graph.edge(edge)?;
                    found.extend([info.source, info.target]);
                }
                _ => {}
            }
        }
        found.sort_unstable();
        found.dedup();
        if scan.labels.len() > usize::from(matches!(lookup.by, LookupBy::Property(_))) {
            let members = self.members(&scan.labels, found.len())?;
            found.retain(|&node| members.contains(node));
        }
        Ok(found)
    }

    /// The nodes of the scan's first label whose property equals a value.
    fn with_property(
        &self,
        scan: &Scan,
        lookup: &Lookup,
        name: &SmolStr,
        value: &Datum,
    ) -> Result<Vec<Node>> {
        let catalog = self.graph.catalog();
        let label = scan.labels.first().map(|label| catalog.label(label));
        // Nothing equals NaN, a list that holds a null, or a value that cannot be stored.
        let stored = to_stored(value)
            .ok()
            .filter(|_| equals(value, value) == Some(true));
        let (Some(key), Some(stored), None | Some(Some(_))) = (catalog.key(name), stored, label)
        else {
            return Ok(Vec::new());
        };
        if catalog.is_indexed(key) || lookup.uses.fetch_add(1, Relaxed) >= SCANS_BEFORE_INDEXING {
            return Ok(self
                .graph
                .find_nodes(label.flatten(), key, &stored.as_ref())?);
        }
        let test = Expr::slot(scan.node)
            .then(Operator::Property(name.clone()))
            .equals(Expr::constant(value.clone()));
        self.nodes_passing(&scan.labels, scan.node, &[test])
    }
}

/// Passes each row on as standing for `count` nodes, of which nothing is read but that they exist.
fn tallied(step: &Step, node: Slot, batch: Batch, count: u64, out: Out<'_>) -> Flow {
    let mut batch = batch
        .with(node, Column::Same(Datum::Bool(true)))
        .keep(&step.demand);
    if step.demand.rows == Rows::Counted {
        batch.multiply(vec![count; batch.len]);
    }
    if count == 0 { Ok(()) } else { out(batch) }
}
