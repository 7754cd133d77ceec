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

    /// Goes one step further by every edge but `banned`.
    fn grow(&mut self, walker: &mut Walker<'_, '_>, which: Shortest, banned: Edge) -> Result<()> {
        self.depth += 1;
        let mut strides = Vec::new();
        for sources in std::mem::take(&mut self.frontier).chunks(BATCH / 8) {
            strides.clear();
            walker.step(sources, None, &mut strides)?;
            for stride in strides.iter().filter(|stride| stride.edge != banned) {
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

/// The shortest paths between two nodes, as two trees and the nodes at which they touch.
struct Meeting<'a> {
    ahead: Tree<'a>,
    behind: Tree<'a>,
    middles: Vec<Node>,
}

impl Meeting<'_> {
    fn distance(&self) -> usize {
        self.ahead.depth + self.behind.depth
    }

    fn ways(&self, visit: &mut dyn FnMut(&[Edge]) -> Flow) -> Flow {
        self.middles.iter().try_for_each(|&middle| {
            self.ahead.ways_back(middle, &mut |first| {
                self.behind
                    .ways_back(middle, &mut |second| visit(&joined(first, second)))
            })
        })
    }
}

impl<'c> Walker<'c, '_> {
    pub(super) fn shortest(
        &mut self,
        start: Node,
        end: Option<Node>,
        which: Shortest,
        found: Found<'_>,
    ) -> Flow {
        let length = self.traverse.length;
        if end.is_none_or(|end| end == start) {
            match length.min {
                0 => self.offer(start, start, 0, which, found, |visit| visit(&[]))?,
                _ => self.shortest_cycles(start, which, found)?,
            }
        }
        match end {
            None => {
                let mut ahead = self.tree(start);
                while !ahead.frontier.is_empty() && ahead.depth < length.max {
                    ahead.grow(self, self.kept(which), NONE)?;
                    for &node in &ahead.frontier {
                        let ways = |visit: &mut dyn FnMut(&[Edge]) -> Flow| {
                            ahead.ways_back(node, &mut |edges| visit(&joined(edges, &[])))
                        };
                        self.offer(start, node, ahead.depth, which, found, ways)?;
                    }
                }
            }
            Some(end) if end != start => {
                let mut back = self.turned()?;
                if let Some(meeting) =
                    self.meet(&mut back, [start, end], which, length.max, NONE)?
                {
                    self.offer(start, end, meeting.distance(), which, found, |visit| {
                        meeting.ways(visit)
                    })?;
                }
            }
            Some(_) => {}
        }
        Ok(())
    }

    fn tree(&self, root: Node) -> Tree<'c> {
        Tree::new(root, self.context.run.memory.hold())
    }

    /// Which paths a search must keep: with tests to pass, the first of the least length may not do.
    fn kept(&self, which: Shortest) -> Shortest {
        if self.traverse.accept.is_empty() {
            which
        } else {
            Shortest::All
        }
    }

    /// Searches from both ends for the paths of at most `limit` edges that avoid `banned`.
    fn meet(
        &mut self,
        back: &mut Self,
        ends: [Node; 2],
        which: Shortest,
        limit: usize,
        banned: Edge,
    ) -> Result<Option<Meeting<'c>>> {
        let ([mut ahead, mut behind], kept) = (ends.map(|end| self.tree(end)), self.kept(which));
        let mut middles = Vec::from_iter((ends[0] == ends[1]).then_some(ends[0]));
        while middles.is_empty() {
            if ahead.frontier.is_empty()
                || behind.frontier.is_empty()
                || ahead.depth + behind.depth >= limit
            {
                return Ok(None);
            }
            let (grown, other) = if ahead.frontier.len() <= behind.frontier.len() {
                ahead.grow(self, kept, banned)?;
                (&ahead, &behind)
            } else {
                behind.grow(back, kept, banned)?;
                (&behind, &ahead)
            };
            middles.extend(
                grown
                    .frontier
                    .iter()
                    .filter(|node| other.nodes.contains_key(node)),
            );
        }
        Ok(Some(Meeting {
            ahead,
            behind,
            middles,
        }))
    }

    /// A shortest cycle is one step out, and a shortest way home by other edges.
    fn shortest_cycles(&mut self, start: Node, which: Shortest, found: Found<'_>) -> Flow {
        // This takes a search for each edge of the start, so first see whether a path may end there.
        if !self
            .context
            .members(&self.traverse.target.labels, 1)?
            .contains(start)
        {
            return Ok(());
        }
        let (mut back, mut firsts) = (self.turned()?, Vec::new());
        let Some(mut limit) = self.traverse.length.max.checked_sub(1) else {
            return Ok(());
        };
        // Most nodes are on no cycle, and many have no way in at all.
        back.step(&[start], None, &mut firsts)?;
        if std::mem::take(&mut firsts).is_empty() {
            return Ok(());
        }
        self.step(&[start], None, &mut firsts)?;
        let (mut best, ties) = (Vec::new(), self.kept(which) == Shortest::All);
        for first in firsts {
            // Where one cycle will do, only a shorter one is worth finding.
            let Some(within) = limit.checked_sub(usize::from(!ties && !best.is_empty())) else {
                break;
            };
            let Some(home) = self.meet(&mut back, [first.to, start], which, within, first.edge)?
            else {
                continue;
            };
            if home.distance() < limit {
                best.clear();
                limit = home.distance();
            }
            best.push((first.edge, home));
        }
        if best.is_empty() {
            return Ok(());
        }
        self.offer(start, start, limit + 1, which, found, |visit| {
            best.iter().try_for_each(|(first, home)| {
                home.ways(&mut |rest| visit(&joined(&[*first], rest)))
            })
        })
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
        let mut longer_exist = distance > 0;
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
