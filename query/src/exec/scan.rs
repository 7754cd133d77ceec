//! Finds nodes by label, by a property or by id.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use quipu_engine::{Mask, Node, NodeId, RoaringBitmap};
use smol_str::SmolStr;

use super::column::pick;
use super::{BATCH, Batch, Column, Context, Flow, Out};
use crate::error::Result;
use crate::functions::node_of_element_id;
use crate::ir::{Expr, Lookup, LookupBy, Operator, Rows, Scan, Slot, Step};
use crate::value::{Datum, equals, to_stored};

/// How many look-ups by a key with no index a plan makes by scanning, before it asks the store to
/// index the key in memory.
const SCANS_BEFORE_INDEXING: usize = 3;

/// The nodes that have some labels: a range, less the gaps of any label that has gaps.
pub(super) struct Members<'a> {
    pub range: Range<Node>,
    sets: Vec<&'a RoaringBitmap>,
    /// The same sets, quicker to test and slower to make.
    masks: Vec<Arc<Mask>>,
}

/// The nodes that have some labels and pass some tests.
pub(super) struct Passing {
    pub nodes: Vec<Node>,
    pub set: NodeSet,
}

/// A bit for every node.
pub(super) struct NodeSet(Vec<u64>);

impl NodeSet {
    pub fn new(bound: Node) -> NodeSet {
        NodeSet(vec![0; bound.div_ceil(64) as usize])
    }

    #[inline]
    pub fn contains(&self, node: Node) -> bool {
        self.0[node as usize / 64] >> (node % 64) & 1 == 1
    }

    /// Returns whether the node is new.
    #[inline]
    pub fn insert(&mut self, node: Node) -> bool {
        let new = !self.contains(node);
        self.0[node as usize / 64] |= 1 << (node % 64);
        new
    }

    /// Empties the set, given its members.
    pub fn clear(&mut self, members: &[Node]) {
        members
            .iter()
            .for_each(|&node| self.0[node as usize / 64] = 0);
    }
}

impl Members<'_> {
    pub fn has_gaps(&self) -> bool {
        !self.sets.is_empty()
    }

    #[inline]
    pub fn contains(&self, node: Node) -> bool {
        self.range.contains(&node)
            && match self.masks.is_empty() {
                true => self.sets.iter().all(|set| set.contains(node)),
                false => self.masks.iter().all(|mask| mask.contains(node)),
            }
    }

    /// At least as many as there are.
    pub fn most(&self) -> u64 {
        self.sets
            .iter()
            .map(|set| set.len())
            .fold(self.range.len() as u64, u64::min)
    }

    /// The nodes in order, a batch at a time.
    fn chunks(&self) -> impl Iterator<Item = Vec<Node>> {
        let mut dense = self.range.clone();
        let mut sparse = self
            .sets
            .iter()
            .min_by_key(|set| set.len())
            .filter(|_| !self.range.is_empty())
            .map(|set| set.range(self.range.clone()));
        std::iter::from_fn(move || {
            let chunk: Vec<_> = match &mut sparse {
                Some(nodes) => nodes
                    .filter(|&node| self.sets.len() == 1 || self.contains(node))
                    .take(BATCH)
                    .collect(),
                None => {
                    let start = dense.start;
                    dense.start = dense.end.min(start.saturating_add(BATCH as Node));
                    (start..dense.start).collect()
                }
            };
            (!chunk.is_empty()).then_some(chunk)
        })
    }
}

impl<'a> Context<'a> {
    /// The nodes that have all these labels, of which about `tests` are to be tested.
    pub(super) fn members(&self, labels: &[SmolStr], tests: usize) -> Result<Members<'a>> {
        let mut members = Members {
            range: 0..self.graph.node_bound(),
            sets: Vec::new(),
            masks: Vec::new(),
        };
        for name in labels {
            let Some(label) = self.graph.catalog().label(name) else {
                return Ok(Members {
                    range: 0..0,
                    ..members
                });
            };
            let set = self.graph.nodes_with(label)?;
            let span = set
                .min()
                .zip(set.max())
                .map_or(0..0, |(min, max)| min..max + 1);
            members.range = members.range.start.max(span.start)..members.range.end.min(span.end);
            if set.len() < span.len() as u64 {
                members.sets.push(set);
                if tests >= BATCH / 4 {
                    members
                        .masks
                        .push(self.masks.get(label, || Ok(Mask::new(set)))?);
                }
            }
        }
        members.range.end = members.range.end.max(members.range.start);
        Ok(members)
    }

    /// As [`Context::members`], to be listed: with no labels, deleted nodes must be left out.
    fn live_members(&self, labels: &[SmolStr]) -> Result<Members<'a>> {
        let mut members = self.members(labels, 0)?;
        if labels.is_empty() && self.graph.node_count() < u64::from(self.graph.node_bound()) {
            members.sets.push(self.graph.nodes()?);
        }
        Ok(members)
    }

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
        for chunk in self.live_members(labels)?.chunks() {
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
        if scan.filters.is_empty()
            && members.sets.len() <= 1
            && scan.labels.len() <= 1
            && step.demand.tally
        {
            return tallied(step, scan.node, batch, members.most(), out);
        }
        if batch.len == 1 && scan.filters.is_empty() {
            if let Some(leg) = &scan.leading_to {
                members.range = self.span_of(leg, members.range)?;
            }
            let row = batch.gather(&[0], &step.demand);
            return members.chunks().try_for_each(|nodes| {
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
