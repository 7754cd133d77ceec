//! Follows relationships of variable length: every trail, or just which nodes can be reached.

use std::ops::Range;

use quipu_engine::{Edge, Node};
use rustc_hash::{FxHashMap, FxHashSet};

use super::adjacency::Lane;
use super::arrivals::{Arrivals, Checks};
use super::column::{NONE, pick};
use super::context::Memo;
use super::members::NodeSet;
use super::{BATCH, Batch, Column, Context, Flow, Out};
use crate::error::Result;
use crate::ir::{Expr, Leg, Slot, Step, Traverse};
use crate::syntax::ast::Length;
use crate::value::Datum;

/// How much of a trail is searched in full for a repeated edge. The rest is kept in a set.
const SHORT_TRAIL: usize = 16;

/// One edge, followed.
#[derive(Clone, Copy)]
pub(super) struct Stride {
    pub from: Node,
    pub edge: Edge,
    pub to: Node,
}

/// Takes single steps for a traversal, under its tests.
pub(super) struct Walker<'c, 'a> {
    pub context: &'c Context<'a>,
    pub traverse: &'c Traverse,
    memo: &'c Memo,
    leg: Leg,
    lanes: Vec<Lane<'a>>,
    /// How many more nodes to step from before asking again which form of the lanes is best.
    patience: usize,
    /// The row being worked on, if any test reads it.
    pub row: Batch,
}

/// Takes the end of a path and its edges.
pub(super) type Found<'f> = &'f mut dyn FnMut(Node, &[Edge]) -> Flow;

impl<'c, 'a> Walker<'c, 'a> {
    fn new(
        context: &'c Context<'a>,
        traverse: &'c Traverse,
        memo: &'c Memo,
        leg: Leg,
    ) -> Result<Self> {
        Ok(Walker {
            context,
            traverse,
            memo,
            lanes: context.lanes(&leg, &[], memo, 0)?,
            leg,
            patience: 64,
            row: Batch::new(1),
        })
    }

    /// A walker that goes the other way.
    pub fn turned(&self) -> Result<Self> {
        let leg = Leg {
            arrow: self.leg.arrow.reversed(),
            ..self.leg.clone()
        };
        Ok(Walker {
            row: self.row.clone(),
            ..Walker::new(self.context, self.traverse, self.memo, leg)?
        })
    }

    /// Gets ready to step from some more nodes.
    fn prepare(&mut self, sources: usize) -> Result<()> {
        self.patience = self.patience.saturating_sub(sources);
        if self.patience == 0 {
            self.patience = BATCH / 8;
            self.lanes =
                self.context
                    .lanes(&self.leg, &[], self.memo, sources.max(self.patience))?;
        }
        self.context.run.check()
    }

    /// Marks the neighbours of a sorted run of the queue's nodes, and adds those that are new to it.
    /// It is for when there are no tests, and no need to know the edges.
    fn spread(
        &mut self,
        queue: &mut Vec<Node>,
        sources: Range<usize>,
        seen: &mut NodeSet,
    ) -> Result<()> {
        self.prepare(sources.len())?;
        let span = queue[sources.start]..queue[sources.end - 1] + 1;
        for lane in self.lanes.iter().filter(|lane| lane.may_start_in(&span)) {
            for source in sources.clone() {
                lane.for_each(queue[source], None, |list| {
                    queue.extend(list.nodes.iter().filter(|&&node| seen.insert(node)))
                })?;
            }
        }
        Ok(())
    }

    /// Appends the steps that can be taken from some nodes.
    pub fn step(
        &mut self,
        sources: &[Node],
        only_to: Option<Node>,
        strides: &mut Vec<Stride>,
    ) -> Result<()> {
        self.prepare(sources.len())?;
        let start = strides.len();
        for &from in sources {
            for lane in &self.lanes {
                lane.for_each(from, only_to.map(|to| to..to + 1).as_ref(), |list| {
                    strides.extend(list.nodes.iter().enumerate().map(|(index, &to)| Stride {
                        from,
                        edge: list.edge(index),
                        to,
                    }));
                })?;
            }
        }
        let on_edges = self.traverse.edge_tests.iter().map(|test| (test, true));
        for (test, on_edges) in
            on_edges.chain(self.traverse.node_tests.iter().map(|test| (test, false)))
        {
            let new = strides.split_off(start);
            let items = match on_edges {
                true => Column::Edges(new.iter().map(|stride| stride.edge).collect()),
                false => Column::Nodes(new.iter().map(|stride| stride.to).collect()),
            };
            strides.extend(pick(&new, &self.passing(test, items)?));
        }
        Ok(())
    }

    fn passing(&self, (slot, test): &(Slot, Expr), items: Column) -> Result<Vec<u32>> {
        if items.len() == 0 {
            Ok(Vec::new())
        } else {
            self.context
                .select(test, &self.row.repeated(items.len()).with(*slot, items))
        }
    }

    /// Whether a path may start or end at a node.
    pub fn admits(&self, node: Node) -> Result<bool> {
        for test in self.traverse.node_tests.iter().filter(|_| node != NONE) {
            if self.passing(test, Column::Nodes(vec![node]))?.is_empty() {
                return Ok(false);
            }
        }
        Ok(node != NONE)
    }

    /// Finds every path that uses no edge twice and none of `taken`, depth first. Of those of the
    /// greatest length, it finds only those that stop at `end`.
    pub fn trails(
        &mut self,
        start: Node,
        end: Option<Node>,
        length: Length,
        taken: &[Edge],
        found: Found<'_>,
    ) -> Flow {
        let (mut trail, mut tail) = (Vec::new(), FxHashSet::default());
        // The steps still to try, and for each level of the trail the next one and the level's end.
        let (mut strides, mut levels) = (Vec::new(), Vec::new());
        let mut reached = Some(start).filter(|_| length.min <= length.max);
        let mut held = self.context.run.memory.hold();
        loop {
            if let Some(node) = reached.take() {
                if trail.len() >= length.min {
                    found(node, &trail)?;
                }
                let (first, room) = (strides.len(), strides.capacity());
                if trail.len() < length.max {
                    self.step(
                        &[node],
                        end.filter(|_| trail.len() + 1 == length.max),
                        &mut strides,
                    )?;
                }
                if strides.capacity() > room {
                    held.resize(size_of::<Stride>() * strides.capacity())?;
                }
                levels.push((first, first..strides.len()));
            }
            let Some((first, untried)) = levels.last_mut() else {
                return Ok(());
            };
            let is_new = |edge| {
                !(trail
                    .iter()
                    .take(SHORT_TRAIL)
                    .chain(taken)
                    .any(|&used| used == edge)
                    || tail.contains(&edge))
            };
            if let Some(next) = untried
                .map(|index| strides[index])
                .find(|next: &Stride| is_new(next.edge))
            {
                if trail.len() >= SHORT_TRAIL {
                    tail.insert(next.edge);
                }
                trail.push(next.edge);
                reached = Some(next.to);
            } else {
                strides.truncate(*first);
                levels.pop();
                if let Some(edge) = trail.pop().filter(|_| trail.len() >= SHORT_TRAIL) {
                    tail.remove(&edge);
                }
            }
        }
    }

    /// Whether the lanes can all be followed back (true), or none can (false). Nothing for a mix.
    fn is_undirected(&self) -> Option<bool> {
        let two_way = self.lanes.iter().filter(|lane| lane.two_way).count();
        (two_way == 0 || two_way == self.lanes.len()).then_some(two_way > 0)
    }

    /// Finds once each node at which a trail ends, breadth first. The least length is 0 or 1.
    fn reach(
        &mut self,
        start: Node,
        length: Length,
        undirected: bool,
        seen: &mut NodeSet,
        found: Found<'_>,
    ) -> Flow {
        let (mut queue, mut strides) = (vec![start], Vec::new());
        seen.insert(start);
        let mut returned = length.min == 0;
        // Going out and back by one edge is no trail. Without directions, a trail returns only where
        // two branches meet, so until then each node notes the first edge on its way and its depth.
        let mut branches = FxHashMap::default();
        let (mut level, mut depth) = (0..1, 0);
        while !level.is_empty() && depth < length.max {
            // In order, the nodes read the adjacency from front to back.
            queue[level.clone()].sort_unstable();
            for first in level.clone().step_by(BATCH / 8) {
                let sources = first..level.end.min(first + BATCH / 8);
                if returned && queue.len() as u64 == self.context.graph.node_count() {
                    break;
                } else if returned
                    && self.traverse.edge_tests.is_empty()
                    && self.traverse.node_tests.is_empty()
                {
                    self.spread(&mut queue, sources, seen)?;
                    continue;
                }
                strides.clear();
                self.step(&queue[sources], None, &mut strides)?;
                for &Stride { from, edge, to } in &strides {
                    if seen.insert(to) {
                        queue.push(to);
                    }
                    if returned || !undirected {
                        returned |= to == start;
                    } else {
                        let branch = branches.get(&from).map_or(edge, |&(branch, _)| branch);
                        let (other, other_depth) = if to == start {
                            (edge, 0)
                        } else {
                            *branches.entry(to).or_insert((branch, depth + 1))
                        };
                        returned = (other != branch || from == to && to == start)
                            && depth + 1 + other_depth <= length.max;
                    }
                }
            }
            (level, depth) = (level.end..queue.len(), depth + 1);
        }
        seen.clear(&queue);
        queue[usize::from(!returned)..]
            .iter()
            .try_for_each(|&node| found(node, &[]))
    }
}

impl Context<'_> {
    pub(super) fn traverse(
        &self,
        step: &Step,
        traverse: &Traverse,
        batch: &Batch,
        out: Out<'_>,
    ) -> Flow {
        let Traverse {
            leg,
            target,
            length,
            ..
        } = traverse;
        let sources = batch.column(leg.from).nodes(batch.len)?;
        let ends = target
            .bound
            .then(|| batch.column(target.node).nodes(batch.len))
            .transpose()?;
        let members = (!target.labels.is_empty())
            .then(|| self.members(&target.labels, batch.len))
            .transpose()?;
        let checks = Checks {
            members,
            filters: &target.filters,
            ..Checks::default()
        };
        let mut arrivals = Arrivals::new(
            self,
            batch,
            (&step.demand, false),
            target,
            [Some(leg.edge), None],
            checks,
        );
        let mut walker = Walker::new(self, traverse, self.memo(step), leg.clone())?;
        let only_ends =
            step.demand.tally && traverse.taken.is_empty() && length.min <= 1.min(length.max);
        let mut seen = None;

        for (row, &start) in sources.iter().enumerate() {
            let end = ends.as_ref().map(|ends| ends[row]);
            if !(traverse.edge_tests.is_empty()
                && traverse.node_tests.is_empty()
                && traverse.accept.is_empty())
            {
                walker.row = batch.row(row);
            }
            if !walker.admits(start)? || !end.map_or(Ok(true), |end| walker.admits(end))? {
                continue;
            }
            let found = &mut |node, edges: &[Edge]| match end.is_none_or(|end| end == node) {
                true => arrivals.add_path(row, node, || edge_list(traverse, edges), out),
                false => Ok(()),
            };
            match (traverse.shortest, walker.is_undirected()) {
                (Some(which), _) => walker.shortest(start, end, which, found)?,
                _ if only_ends && end.is_some_and(|end| end != start) => {
                    walker.shortest(start, end, crate::syntax::ast::Shortest::One, found)?
                }
                (_, Some(undirected)) if only_ends => {
                    walker.reach(
                        start,
                        *length,
                        undirected,
                        seen.get_or_insert_with(|| NodeSet::new(self.graph.node_bound())),
                        found,
                    )?;
                }
                _ => walker.trails(
                    start,
                    end,
                    *length,
                    &taken_edges(traverse, batch, row)?,
                    found,
                )?,
            }
        }
        arrivals.flush(out)
    }
}

/// A path's edges in the order of the pattern.
pub(super) fn edge_list(traverse: &Traverse, edges: &[Edge]) -> Datum {
    let edges = edges.iter().map(|&edge| Datum::Edge(edge));
    if traverse.backwards {
        Datum::list(edges.rev())
    } else {
        Datum::list(edges)
    }
}

fn taken_edges(traverse: &Traverse, batch: &Batch, row: usize) -> Result<Vec<Edge>> {
    let mut edges = Vec::new();
    for &slot in &traverse.taken {
        let taken = batch.column(slot).at(row);
        for edge in taken.as_sequence() {
            edges.push(edge.edge()?);
        }
    }
    Ok(edges)
}
