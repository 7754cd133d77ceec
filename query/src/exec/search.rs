//! Finds shortest paths: from both ends at once if both are known, or else from one to all.

use quipu_engine::{Edge, Node};
use rustc_hash::FxHashMap;

use super::column::NONE;
use super::memory::Held;
use super::traverse::{Found, Walker, edge_list};
use super::{BATCH, Column, Flow, Halt, settled};
use crate::error::Result;
use crate::syntax::ast::{Length, Shortest};
use crate::value::Datum;

/// The shortest ways from one node to all that are within some depth of it.
struct Tree<'a> {
    /// Each node's depth, and its first link.
    nodes: FxHashMap<Node, (usize, u32)>,
    links: Vec<Link>,
    frontier: Vec<Node>,
    depth: usize,
    held: Held<'a>,
}

/// A step back towards the root, and the node's next link.
struct Link {
    edge: Edge,
    to: Node,
    next: u32,
}

impl<'a> Tree<'a> {
    fn new(root: Node, held: Held<'a>) -> Self {
        Tree {
            nodes: FxHashMap::from_iter([(root, (0, NONE))]),
            links: Vec::new(),
            frontier: vec![root],
            depth: 0,
            held,
        }
    }

    fn grow(&mut self, walker: &mut Walker<'_, '_>, which: Shortest) -> Result<()> {
        self.depth += 1;
        let mut strides = Vec::new();
        for sources in std::mem::take(&mut self.frontier).chunks(BATCH / 8) {
            strides.clear();
            walker.step(sources, None, &mut strides)?;
            for stride in &strides {
                let (depth, first) = self.nodes.entry(stride.to).or_insert_with(|| {
                    self.frontier.push(stride.to);
                    (self.depth, NONE)
                });
                if *depth == self.depth && (*first == NONE || which == Shortest::All) {
                    let next = std::mem::replace(first, self.links.len() as u32);
                    self.links.push(Link {
                        edge: stride.edge,
                        to: stride.from,
                        next,
                    });
                }
            }
        }
        self.held
            .resize(32 * self.nodes.len() + size_of_val(self.links.as_slice()))
    }

    /// Visits the edges of each way from a node back to the root.
    fn ways_back(&self, node: Node, visit: &mut dyn FnMut(&[Edge]) -> Flow) -> Flow {
        let (mut chosen, mut edges) = (Vec::new(), Vec::new());
        let mut next = self.nodes[&node].1;
        loop {
            while let Some(link) = self.links.get(next as usize) {
                chosen.push(link);
                edges.push(link.edge);
                next = self.nodes[&link.to].1;
            }
            visit(&edges)?;
            while next == NONE {
                let Some(link) = chosen.pop() else {
                    return Ok(());
                };
                edges.pop();
                next = link.next;
            }
        }
    }
}

impl Walker<'_, '_> {
    pub(super) fn shortest(
        &mut self,
        start: Node,
        end: Option<Node>,
        which: Shortest,
        found: Found<'_>,
    ) -> Flow {
        let length = self.traverse.length;
        let tree = |root| Tree::new(root, self.context.run.memory.hold());
        let (mut ahead, behind) = (tree(start), end.map(tree));
        // With tests to pass, the first path of the least length may not do.
        let kept = if self.traverse.accept.is_empty() {
            which
        } else {
            Shortest::All
        };
        // As in Neo4j, a shortest path from a node to itself is empty or does not exist.
        if length.min == 0 && end.is_none_or(|end| end == start) {
            self.offer(start, start, 0, which, found, |visit| visit(&[]))?;
        }
        let Some((end, mut behind)) = end.zip(behind) else {
            while !ahead.frontier.is_empty() && ahead.depth < length.max {
                ahead.grow(self, kept)?;
                for &node in &ahead.frontier {
                    let ways = |visit: &mut dyn FnMut(&[Edge]) -> Flow| {
                        ahead.ways_back(node, &mut |edges| visit(&joined(edges, &[])))
                    };
                    self.offer(start, node, ahead.depth, which, found, ways)?;
                }
            }
            return Ok(());
        };
        let mut back = self.turned()?;
        while start != end
            && !ahead.frontier.is_empty()
            && !behind.frontier.is_empty()
            && ahead.depth + behind.depth < length.max
        {
            let (grown, other) = if ahead.frontier.len() <= behind.frontier.len() {
                ahead.grow(self, kept)?;
                (&ahead, &behind)
            } else {
                behind.grow(&mut back, kept)?;
                (&behind, &ahead)
            };
            let meetings: Vec<_> = grown
                .frontier
                .iter()
                .filter(|node| other.nodes.contains_key(node))
                .collect();
            if !meetings.is_empty() {
                return self.offer(
                    start,
                    end,
                    ahead.depth + behind.depth,
                    which,
                    found,
                    |visit| {
                        meetings.iter().try_for_each(|&&middle| {
                            ahead.ways_back(middle, &mut |first| {
                                behind
                                    .ways_back(middle, &mut |second| visit(&joined(first, second)))
                            })
                        })
                    },
                );
            }
        }
        Ok(())
    }

    /// Passes on those of the shortest paths between two nodes that the pattern accepts. If it
    /// accepts none, longer and longer trails are tried.
    fn offer(
        &mut self,
        start: Node,
        end: Node,
        distance: usize,
        which: Shortest,
        found: Found<'_>,
        shortest: impl FnOnce(&mut dyn FnMut(&[Edge]) -> Flow) -> Flow,
    ) -> Flow {
        let (context, traverse, row) = (self.context, self.traverse, self.row.clone());
        // What `found` said, once it has been given a path.
        let outcome = std::cell::RefCell::new(None);
        let mut consider = |edges: &[Edge]| {
            let mut accepted = traverse.accept.is_empty();
            if !accepted {
                let row = row
                    .clone()
                    .with(traverse.target.node, Column::Same(Datum::Node(end)));
                let row = row.with(traverse.leg.edge, Column::Same(edge_list(traverse, edges)));
                context.push(&traverse.accept, row, &mut |_| {
                    accepted = true;
                    Ok(())
                })?;
            }
            let stop = accepted
                && (outcome.borrow_mut().insert(found(end, edges)).is_err()
                    || which == Shortest::One);
            if stop {
                Err(Halt::Enough)
            } else {
                Ok(context.run.check()?)
            }
        };
        if distance >= traverse.length.min {
            settled(shortest(&mut consider))?;
        }
        let mut hops = traverse.length.min.max(distance + 1);
        let mut longer_exist = start != end;
        while outcome.borrow().is_none()
            && std::mem::take(&mut longer_exist)
            && hops <= traverse.length.max
        {
            settled(self.trails(
                start,
                None,
                Length {
                    min: hops,
                    max: hops,
                },
                &[],
                &mut |node, edges| {
                    longer_exist = true;
                    if node == end { consider(edges) } else { Ok(()) }
                },
            ))?;
            hops += 1;
        }
        outcome.into_inner().unwrap_or(Ok(()))
    }
}

/// The path made of one way back to the start, turned round, and one way on to the end.
fn joined(back_to_start: &[Edge], on_to_end: &[Edge]) -> Vec<Edge> {
    back_to_start
        .iter()
        .rev()
        .chain(on_to_end)
        .copied()
        .collect()
}
