//! Sets of nodes: those that have some labels, and those that a step has marked.

use std::ops::Range;

use quipu_engine::{Mask, Node, RoaringBitmap};
use smol_str::SmolStr;

use super::Context;
use crate::error::Result;

/// A label is listed from its mask if it has at least one in this many of the nodes that it spans.
const DENSE: u64 = 16;

/// The nodes that have some labels: a range, less the gaps of any label that has gaps.
pub(super) struct Members<'a> {
    pub range: Range<Node>,
    /// The smallest first.
    gapped: Vec<Gapped<'a>>,
}

struct Gapped<'a> {
    set: &'a RoaringBitmap,
    len: u64,
    /// The same set, quicker to test, once the store thinks it worth making.
    mask: Option<&'a Mask>,
}

impl Members<'_> {
    pub fn has_gaps(&self) -> bool {
        !self.gapped.is_empty()
    }

    #[inline]
    pub fn contains(&self, node: Node) -> bool {
        let has = |one: &Gapped<'_>| {
            one.mask
                .map_or_else(|| one.set.contains(node), |mask| mask.contains(node))
        };
        self.range.contains(&node) && self.gapped.iter().all(has)
    }

    /// At least as many as there are, and exact for no more than one label.
    pub fn most(&self) -> u64 {
        self.gapped
            .iter()
            .map(|one| one.len)
            .fold(self.range.len() as u64, u64::min)
    }

    /// The nodes in order, about `size` at a time.
    pub fn chunks(&self, size: usize) -> impl Iterator<Item = Vec<Node>> {
        let mut starts = self.range.clone().step_by(size);
        let stretch =
            move |start: Node| start..self.range.end.min(start.saturating_add(size as Node));
        let smallest = self.gapped.first().filter(|_| !self.range.is_empty());
        let mask = smallest
            .filter(|one| one.len * DENSE >= self.range.len() as u64)
            .and_then(|one| one.mask);
        let mut sparse = smallest
            .filter(|_| mask.is_none())
            .map(|one| one.set.range(self.range.clone()));
        let chunks = std::iter::from_fn(move || {
            let mut chunk = Vec::new();
            match (&mut sparse, mask) {
                (Some(nodes), _) => nodes.take(size).for_each(|node| chunk.push(node)),
                (_, Some(mask)) => {
                    while let Some(start) =
                        (2 * chunk.len() < size).then(|| starts.next()).flatten()
                    {
                        chunk.append(&mut mask.list(stretch(start)));
                    }
                }
                _ => chunk.extend(stretch(starts.next()?)),
            }
            (!chunk.is_empty()).then_some(chunk)
        });
        chunks.map(|mut chunk| {
            if self.gapped.len() > 1 {
                chunk.retain(|&node| self.contains(node));
            }
            chunk
        })
    }
}

impl<'a> Context<'a> {
    /// The nodes that have all these labels, of which about `uses` are to be tested.
    pub(super) fn members(&self, labels: &[SmolStr], uses: usize) -> Result<Members<'a>> {
        let mut members = Members {
            range: 0..self.graph.node_bound(),
            gapped: Vec::new(),
        };
        for name in labels {
            let Some(label) = self.graph.catalog().label(name) else {
                return Ok(Members {
                    range: 0..0,
                    ..members
                });
            };
            let set = self.graph.nodes_with(label)?;
            let (span, len) = (
                set.min()
                    .zip(set.max())
                    .map_or(0..0, |(min, max)| min..max + 1),
                set.len(),
            );
            members.range = members.range.start.max(span.start)..members.range.end.min(span.end);
            if len < span.len() as u64 {
                members.gapped.push(Gapped {
                    set,
                    len,
                    mask: self.graph.label_mask(label, uses.min(len as usize))?,
                });
            }
        }
        members.range.end = members.range.end.max(members.range.start);
        members.gapped.sort_by_key(|one| one.len);
        Ok(members)
    }

    /// As [`Context::members`], to be listed: with no labels, deleted nodes must be left out.
    pub(super) fn live_members(&self, labels: &[SmolStr]) -> Result<Members<'a>> {
        let mut members = self.members(labels, usize::MAX)?;
        let len = self.graph.node_count();
        if labels.is_empty() && len < u64::from(self.graph.node_bound()) {
            members.gapped.push(Gapped {
                set: self.graph.nodes()?,
                len,
                mask: None,
            });
        }
        Ok(members)
    }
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
