//! The sorted lists of neighbours that a leg of a pattern follows.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use quipu_engine::{Adjacency, Coverage, Csr, Direction, Edge, Neighbours, Node, TypeId};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::Context;
use super::column::NONE;
use super::context::Memo;
use crate::error::{Error, Result};
use crate::ir::Leg;

/// A step uses a type's whole arrays once it has started from one node for this many edges.
/// Before that, checking all of them would cost more than it saves.
const EDGES_PER_SOURCE: u64 = 256;

/// One stored type, followed in one direction.
pub(super) struct Lane<'a> {
    pub source: Source<'a>,
    pub edge_type: TypeId,
    pub direction: Direction,
    /// Whether the opposite lane is followed too.
    pub two_way: bool,
    /// Set when that lane may have loops, which this one must then leave out.
    pub skips_loops: bool,
    /// Whether every neighbour is known to have the labels that are wanted.
    pub labelled: bool,
}

pub(super) enum Source<'a> {
    Whole(Csr<'a>),
    ByNode(Adjacency<'a>),
    Reduced(&'a Reduced),
}

/// A lane with only its edges to some nodes.
pub(super) struct Reduced {
    starts: FxHashMap<Node, Range<usize>>,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
}

/// A run of one node's neighbours, sorted.
#[derive(Clone, Copy)]
pub(super) struct List<'l> {
    pub nodes: &'l [Node],
    /// Where the run starts in `edges`.
    offset: usize,
    edges: Edges<'l>,
}

#[derive(Clone, Copy)]
enum Edges<'l> {
    Whole(&'l Csr<'l>),
    ByNode(&'l Neighbours<'l>),
    Listed(&'l [Edge]),
}

impl<'l> List<'l> {
    #[inline]
    pub fn of(csr: &'l Csr<'l>, slots: Range<usize>) -> List<'l> {
        List {
            offset: slots.start,
            nodes: &csr.targets()[slots],
            edges: Edges::Whole(csr),
        }
    }

    #[inline]
    pub fn edge(&self, index: usize) -> Edge {
        match self.edges {
            Edges::Whole(csr) => csr.edge(self.offset + index),
            Edges::ByNode(neighbours) => neighbours.edge(self.offset + index),
            Edges::Listed(edges) => edges[self.offset + index],
        }
    }

    #[inline]
    pub fn extend_edges(&self, out: &mut Vec<Edge>) {
        match self.edges {
            Edges::Whole(csr) => csr.extend_edges(self.offset..self.offset + self.nodes.len(), out),
            _ => out.extend((0..self.nodes.len()).map(|index| self.edge(index))),
        }
    }

    #[inline]
    pub fn part(&self, indices: Range<usize>) -> List<'l> {
        List {
            offset: self.offset + indices.start,
            nodes: &self.nodes[indices],
            edges: self.edges,
        }
    }

    /// Where the neighbours within a range lie.
    #[inline]
    pub fn find(&self, within: &Range<Node>) -> Range<usize> {
        let before = |nodes: &[Node], bound| match nodes {
            [first, ..] if *first >= bound => 0,
            [.., last] if *last < bound => nodes.len(),
            _ => nodes.partition_point(|&node| node < bound),
        };
        let start = before(self.nodes, within.start);
        let rest = &self.nodes[start..];
        start
            ..start
                + if within.len() == 1 {
                    rest.iter()
                        .take_while(|&&node| node == within.start)
                        .count()
                } else {
                    before(rest, within.end)
                }
    }
}

impl Lane<'_> {
    /// False if none of these nodes has an edge here, and that is quick to tell.
    pub fn may_start_in(&self, nodes: &Range<Node>) -> bool {
        !matches!(&self.source, Source::Whole(csr) if csr.slots_of_range(nodes.clone()).is_empty())
    }

    /// The plain arrays, if every edge in them counts.
    pub fn whole(&self) -> Option<&Csr<'_>> {
        if let (Source::Whole(csr), false) = (&self.source, self.skips_loops) {
            Some(csr)
        } else {
            None
        }
    }

    /// Visits a node's neighbours, or those `within` a range, in one or two runs.
    #[inline(always)]
    pub fn visit<E: From<Error>>(
        &self,
        node: Node,
        within: Option<&Range<Node>>,
        mut visit: impl FnMut(List<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (neighbours, between, repeated);
        let mut list = match (&self.source, within) {
            _ if node == NONE => return Ok(()),
            (Source::Whole(csr), _) => List::of(csr, csr.slots(node)),
            // The whole list of a hub that is being written to is costly to merge.
            (Source::ByNode(adjacency), Some(one)) if one.len() == 1 => {
                between = adjacency.between(node, one.start).map_err(Error::from)?;
                repeated = vec![one.start; between.len()];
                List {
                    offset: 0,
                    nodes: &repeated,
                    edges: Edges::Listed(&between),
                }
            }
            (Source::ByNode(adjacency), _) => {
                neighbours = adjacency.neighbours(node).map_err(Error::from)?;
                List {
                    offset: 0,
                    nodes: neighbours.nodes(),
                    edges: Edges::ByNode(&neighbours),
                }
            }
            (Source::Reduced(reduced), _) => {
                let slots = reduced.starts.get(&node).cloned().unwrap_or_default();
                List {
                    offset: slots.start,
                    nodes: &reduced.nodes[slots],
                    edges: Edges::Listed(&reduced.edges),
                }
            }
        };
        if let Some(within) = within {
            list = list.part(list.find(within));
        }
        let mut after = list.part(0..0);
        if self.skips_loops {
            let loops = list.find(&(node..node + 1));
            (list, after) = (
                list.part(0..loops.start),
                list.part(loops.end..list.nodes.len()),
            );
        }
        while !list.nodes.is_empty() || !after.nodes.is_empty() {
            visit(list)?;
            (list, after) = (after, after.part(0..0));
        }
        Ok(())
    }

    /// As [`Lane::visit`], for a visitor that cannot fail.
    #[inline(always)]
    pub fn for_each(
        &self,
        node: Node,
        within: Option<&Range<Node>>,
        mut visit: impl FnMut(List<'_>),
    ) -> Result<()> {
        self.visit(node, within, |list| {
            visit(list);
            Ok(())
        })
    }

    pub fn degree(&self, node: Node) -> Result<usize> {
        Ok(match &self.source {
            _ if node == NONE => 0,
            Source::Whole(csr) => csr.degree(node),
            Source::ByNode(adjacency) => adjacency.degree(node)?,
            Source::Reduced(reduced) => reduced.starts.get(&node).map_or(0, ExactSizeIterator::len),
        })
    }
}

impl<'a> Context<'a> {
    /// The lanes of a leg that may lead to nodes with `labels`, for a step about to follow them
    /// from `sources` more nodes.
    pub(super) fn lanes(
        &self,
        leg: &Leg,
        labels: &[SmolStr],
        memo: &Memo,
        sources: usize,
    ) -> Result<Vec<Lane<'a>>> {
        let sources = memo.sources.fetch_add(sources as u64, Relaxed) + sources as u64;
        let catalog = self.graph.catalog();
        let ways = leg.resolve(catalog);
        let mut lanes = Vec::with_capacity(ways.len());
        'lanes: for &(edge_type, direction) in &ways {
            let (adjacency, edges) = (
                self.graph.adjacency(edge_type, direction),
                self.graph.type_count(edge_type),
            );
            let whole = sources > 1 && sources * EDGES_PER_SOURCE >= edges;
            let mut labelled = whole || labels.is_empty();
            for label in labels.iter().filter(|_| whole) {
                match catalog
                    .label(label)
                    .map_or(Ok(Coverage::None), |label| adjacency.coverage(label))?
                {
                    Coverage::None => continue 'lanes,
                    coverage => labelled &= coverage == Coverage::All,
                }
            }
            if edges > 0 {
                let source = if whole {
                    Source::Whole(adjacency.csr()?)
                } else {
                    Source::ByNode(adjacency)
                };
                let two_way = ways.contains(&(edge_type, direction.reverse()));
                let skips_loops = two_way
                    && direction == Direction::In
                    && may_have_loops(&source, self.graph.adjacency(edge_type, Direction::Out))?;
                lanes.push(Lane {
                    source,
                    edge_type,
                    direction,
                    two_way,
                    skips_loops,
                    labelled,
                });
            }
        }
        Ok(lanes)
    }

    /// The part of a range of nodes that holds all those from which a leg leads anywhere.
    pub(super) fn span_of(&self, leg: &Leg, nodes: Range<Node>) -> Result<Range<Node>> {
        let (mut start, mut end) = (nodes.end, nodes.start);
        for (edge_type, direction) in leg.resolve(self.graph.catalog()) {
            let span = self.graph.adjacency(edge_type, direction).csr()?.span();
            (start, end) = (start.min(span.start), end.max(span.end));
        }
        let start = start.max(nodes.start);
        Ok(start..end.min(nodes.end).max(start))
    }

    /// The edges of one stored type and direction that lead to `targets`, which are sorted.
    pub(super) fn reduce(
        &self,
        (edge_type, direction): (TypeId, Direction),
        targets: &[Node],
    ) -> Result<Reduced> {
        let back = self.graph.adjacency(edge_type, direction.reverse());
        let mut all = Vec::new();
        for &target in targets {
            all.extend(
                back.neighbours(target)?
                    .iter()
                    .map(|(source, edge)| (source, target, edge)),
            );
        }
        self.run.memory.allow(2 * size_of_val(all.as_slice()))?;
        all.sort_by_key(|&(source, ..)| source);
        let (mut starts, mut start) = (FxHashMap::default(), 0);
        for run in all.chunk_by(|a, b| a.0 == b.0) {
            starts.insert(run[0].0, start..start + run.len());
            start += run.len();
        }
        Ok(Reduced {
            starts,
            nodes: all.iter().map(|entry| entry.1).collect(),
            edges: all.iter().map(|entry| entry.2).collect(),
        })
    }
}

/// A type has no loops if all its sources lie to one side of all its targets.
fn may_have_loops(incoming: &Source<'_>, outgoing: Adjacency<'_>) -> Result<bool> {
    let Source::Whole(incoming) = incoming else {
        return Ok(true);
    };
    let (targets, sources) = (incoming.span(), outgoing.csr()?.span());
    Ok(targets.start < sources.end && sources.start < targets.end)
}
