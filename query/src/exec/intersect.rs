//! Closes a cycle: finds the nodes that two hops both reach, by intersecting their sorted lists.

use std::ops::Range;

use quipu_engine::Node;

use super::adjacency::{Lane, List};
use super::arrivals::Arrivals;
use super::members::NodeSet;
use super::{Context, Flow, Out};

/// When one list is this many times longer than the other, it is searched and not read through.
const LOPSIDED: usize = 16;
/// The fewest rows with the same node for which marking its neighbours pays.
const ROWS_PER_MARKING: usize = 3;

/// One of the two hops, and where it starts in each row.
#[derive(Clone, Copy)]
pub(super) struct Side<'s> {
    pub lanes: &'s [Lane<'s>],
    pub sources: &'s [Node],
}

impl Context<'_> {
    /// One side's node usually stays the same for many rows. Its neighbours are then marked once,
    /// and the other side's lists are sifted through the marks before they are intersected.
    pub(super) fn intersect(
        &self,
        sides: [Side<'_>; 2],
        within: Option<&Range<Node>>,
        arrivals: &mut Arrivals<'_, '_>,
        out: Out<'_>,
    ) -> Flow {
        let runs = |side: &Side<'_>| side.sources.chunk_by(|a, b| a == b).count();
        let swapped = runs(&sides[1]) < runs(&sides[0]);
        let (steady, moving) = (sides[usize::from(swapped)], sides[usize::from(!swapped)]);
        let (mut marks, mut sifted, mut places) = (None, Vec::new(), Vec::new());
        let mut rows = 0..0;
        for run in steady.sources.chunk_by(|a, b| a == b) {
            rows = rows.end..rows.end + run.len();
            let mut marked = Vec::new();
            for lane in steady
                .lanes
                .iter()
                .filter(|_| run.len() >= ROWS_PER_MARKING)
            {
                lane.for_each(run[0], within, |list| marked.extend_from_slice(list.nodes))?;
            }
            if !marked.is_empty() {
                let marks = marks.get_or_insert_with(|| NodeSet::new(self.graph.node_bound()));
                marked.iter().for_each(|&node| _ = marks.insert(node));
            } else if run.len() >= ROWS_PER_MARKING {
                continue;
            }
            for (row, lane) in rows
                .clone()
                .flat_map(|row| moving.lanes.iter().map(move |lane| (row, lane)))
            {
                self.run.check()?;
                lane.visit(moving.sources[row], within, |list: List<'_>| {
                    let sieve = marks
                        .as_ref()
                        .filter(|_| list.nodes.len() <= LOPSIDED * marked.len());
                    if let Some(marks) = sieve {
                        places.clear();
                        places.extend(
                            (0..list.nodes.len())
                                .filter(|&place| marks.contains(list.nodes[place])),
                        );
                        sifted.clear();
                        sifted.extend(places.iter().map(|&place| list.nodes[place]));
                    }
                    let nodes = if sieve.is_some() { &sifted } else { list.nodes };
                    steady
                        .lanes
                        .iter()
                        .filter(|_| !nodes.is_empty())
                        .try_for_each(|lane| {
                            lane.visit(run[0], within, |other| {
                                common(other.nodes, nodes, |i, j| {
                                    let edges = || {
                                        let (ours, theirs) = (
                                            other.edge(i),
                                            list.edge(if sieve.is_some() { places[j] } else { j }),
                                        );
                                        if swapped {
                                            [theirs, ours]
                                        } else {
                                            [ours, theirs]
                                        }
                                    };
                                    arrivals.add_closed(row, nodes[j], edges, out)
                                })
                            })
                        })
                })?;
            }
            marks.iter_mut().for_each(|marks| marks.clear(&marked));
        }
        Ok(())
    }
}

/// Visits each pair of places at which two sorted lists have the same node.
#[inline]
fn common(a: &[Node], b: &[Node], mut visit: impl FnMut(usize, usize) -> Flow) -> Flow {
    let (search_a, search_b) = (
        a.len() > LOPSIDED / 2 * b.len(),
        b.len() > LOPSIDED / 2 * a.len(),
    );
    let (mut i, mut j) = (0, 0);
    while i < a.len() && j < b.len() {
        let (x, y) = (a[i], b[j]);
        if x == y {
            // Parallel edges repeat a node, so `j` stays for the next of `a`.
            (j..b.len())
                .take_while(|&j| b[j] == x)
                .try_for_each(|j| visit(i, j))?;
            i += 1;
        } else if search_a && x < y {
            i += a[i..].partition_point(|&node| node < y);
        } else if search_b && y < x {
            j += b[j..].partition_point(|&node| node < x);
        } else {
            (i, j) = (i + usize::from(x < y), j + usize::from(y < x));
        }
    }
    Ok(())
}
