//! Follows one relationship from each row: by listing neighbours, by counting them, or by
//! intersecting two lists of them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use quipu_engine::{Direction, Node};

use super::adjacency::{Lane, List, Source};
use super::arrivals::{Arrivals, Checks};
use super::column::{NONE, pick, rows_where};
use super::context::Memo;
use super::{Batch, Context, Flow, Out};
use crate::error::{Error, Result};
use crate::ir::{Expand, Step, Taken};

/// How many times more edges a step visits than lead to the nodes that pass its tests, before it
/// builds an adjacency of those edges alone.
const VISITS_BEFORE_REDUCING: u64 = 8;
/// When one list is this many times longer than the other, an intersection searches it.
const LOPSIDED: usize = 8;

/// The nodes that each row's hop may arrive at.
enum Reach<'r> {
    Any,
    Within(Range<Node>),
    Bound(Cow<'r, [Node]>),
}

impl Reach<'_> {
    #[inline]
    fn of(&self, row: usize) -> Option<Range<Node>> {
        match self {
            Reach::Any => None,
            Reach::Within(range) => Some(range.clone()),
            Reach::Bound(nodes) if nodes[row] == NONE => Some(0..0),
            Reach::Bound(nodes) => Some(nodes[row]..nodes[row] + 1),
        }
    }
}

impl<'a> Context<'a> {
    pub(super) fn expand(&self, step: &Step, expand: &Expand, batch: &Batch, out: Out<'_>) -> Flow {
        let (
            Expand {
                leg,
                closing,
                target,
                taken,
            },
            memo,
        ) = (expand, self.memo(step));
        let sources = batch.column(leg.from).nodes(batch.len)?;
        let mut lanes: Vec<Lane<'_>> = self.lanes(leg, &target.labels, memo, batch.len)?;
        let mut checks = self.filter_checks(expand, memo, &sources, &mut lanes)?;
        let mut reach = if target.bound {
            Reach::Bound(batch.column(target.node).nodes(batch.len)?)
        } else {
            Reach::Any
        };
        if !lanes.iter().all(|lane| lane.labelled) {
            let members = self.members(&target.labels, batch.len)?;
            reach = Reach::Within(members.range.clone());
            checks.members = members.has_gaps().then_some(members);
        }
        let unchecked =
            checks.members.is_none() && checks.passing.is_none() && checks.filters.is_empty();
        let by_degree = step.demand.tally && unchecked && closing.is_none();
        if !by_degree {
            checks.taken = taken
                .iter()
                .map(|taken| batch.column(taken.edge).edges(batch.len))
                .collect::<Result<_>>()?;
        }
        let edge_slots = [Some(leg.edge), closing.as_ref().map(|leg| leg.edge)];
        let mut arrivals = Arrivals::new(
            self,
            batch,
            (&step.demand, step.demand.tally),
            target,
            edge_slots,
            checks,
        );

        if by_degree {
            let counts = degrees(&lanes, &sources, &reach, taken, batch)?;
            let rows = rows_where(counts.iter().map(|&count| count > 0));
            return out(arrivals.tallied(&rows, pick(&counts, &rows)));
        }
        if let Some(closing) = closing {
            let others = batch.column(closing.from).nodes(batch.len)?;
            let other_lanes = self.lanes(closing, &target.labels, memo, batch.len)?;
            for (row, (&source, &other)) in sources.iter().zip(others.iter()).enumerate() {
                self.run.check()?;
                for (lane, other_lane) in lanes
                    .iter()
                    .flat_map(|lane| other_lanes.iter().map(move |other| (lane, other)))
                {
                    lane.visit(source, reach.of(row).as_ref(), |ours| {
                        other_lane.visit(other, None, |theirs| {
                            intersect(ours, theirs, |i, j| {
                                arrivals.add_closed(
                                    row,
                                    ours.nodes[i],
                                    || [ours.edge(i), theirs.edge(j)],
                                    out,
                                )
                            })
                        })
                    })?;
                }
            }
        } else {
            for (row, &source) in sources.iter().enumerate() {
                for lane in &lanes {
                    lane.visit(source, reach.of(row).as_ref(), |list| {
                        arrivals.add_all(row, list, out)
                    })?;
                }
            }
        }
        arrivals.flush(out)
    }

    /// Decides how to apply the target's own tests, by what they have cost so far. At first each
    /// arrival is tested. Once there have been more arrivals than there are such nodes, each node
    /// is tested once. When even that mostly rejects, the lanes are cut down to the nodes that pass.
    /// So no estimate is needed, and the cost stays within a small factor of the best choice.
    fn filter_checks<'c>(
        &'c self,
        expand: &'c Expand,
        memo: &'c Memo,
        sources: &[Node],
        lanes: &mut [Lane<'c>],
    ) -> Result<Checks<'c>> {
        let target = &expand.target;
        let each_arrival = Checks {
            filters: &target.filters,
            ..Checks::default()
        };
        if target.filters.is_empty() || expand.closing.is_some() {
            return Ok(each_arrival);
        }
        if memo.reduced.get().is_none() {
            let mut arrivals = 0;
            for (lane, &source) in lanes
                .iter()
                .flat_map(|lane| sources.iter().map(move |source| (lane, source)))
            {
                arrivals += lane.degree(source)? as u64;
            }
            memo.tested.fetch_add(arrivals, Relaxed);
        }
        let tested = memo.tested.load(Relaxed);
        if tested <= self.members(&target.labels, 0)?.most() {
            return Ok(each_arrival);
        }
        let passing = memo.passing.get_or_init(|| {
            self.passing(&target.labels, target.node, &target.filters)
                .ok()
        });
        let Some(passing) = passing else {
            return Ok(each_arrival);
        };
        let ways = expand.leg.resolve(self.graph.catalog());
        let edges_to_passing = memo.edges_to_passing.get_or_init(|| {
            let backs = ways.iter().map(|&(edge_type, direction)| {
                self.graph.adjacency(edge_type, direction.reverse())
            });
            backs
                .flat_map(|back| {
                    passing
                        .nodes
                        .iter()
                        .map(move |&node| back.degree(node).unwrap_or(0) as u64)
                })
                .sum()
        });
        let reduce = || {
            ways.iter()
                .map(|&way| self.reduce(way, &passing.nodes).ok())
                .collect()
        };
        let reduced = (tested > VISITS_BEFORE_REDUCING * edges_to_passing)
            .then(|| memo.reduced.get_or_init(reduce).as_ref())
            .flatten();
        for lane in lanes {
            lane.labelled = true;
            if let Some((reduced, index)) = reduced.zip(
                ways.iter()
                    .position(|&way| way == (lane.edge_type, lane.direction)),
            ) {
                lane.source = Source::Reduced(&reduced[index]);
            }
        }
        Ok(Checks {
            passing: reduced.is_none().then_some(&passing.set),
            ..Checks::default()
        })
    }
}

/// How many edges each row's hop can follow.
fn degrees(
    lanes: &[Lane<'_>],
    sources: &[Node],
    reach: &Reach<'_>,
    taken: &[Taken],
    batch: &Batch,
) -> Result<Vec<u64>> {
    let mut counts = vec![0; sources.len()];
    for lane in lanes {
        if let (Source::Whole(csr), Reach::Any, false) = (&lane.source, reach, lane.skips_loops) {
            counts
                .iter_mut()
                .zip(sources)
                .for_each(|(count, &source)| *count += csr.degree(source) as u64);
        } else {
            for (row, &source) in sources.iter().enumerate() {
                lane.visit(source, reach.of(row).as_ref(), |list| {
                    Ok::<_, Error>(counts[row] += list.nodes.len() as u64)
                })?;
            }
        }
        for taken in taken {
            discount(lane, sources, reach, taken, batch, &mut counts)?;
        }
    }
    Ok(counts)
}

/// Takes one off the count of each row whose earlier edge is among those counted. It can be only
/// if the hop starts at one of that edge's ends.
fn discount(
    lane: &Lane<'_>,
    sources: &[Node],
    reach: &Reach<'_>,
    taken: &Taken,
    batch: &Batch,
    counts: &mut [u64],
) -> Result<()> {
    let edges = batch.column(taken.edge).edges(batch.len)?;
    let [near, far] = if lane.direction == Direction::Out {
        taken.ends
    } else {
        [taken.ends[1], taken.ends[0]]
    };
    let (near, far) = (
        batch.column(near).nodes(batch.len)?,
        batch.column(far).nodes(batch.len)?,
    );
    for (row, &source) in sources.iter().enumerate() {
        let other = match source {
            _ if source == near[row] => far[row],
            _ if source == far[row] && !taken.directed => near[row],
            _ => continue,
        };
        if reach.of(row).is_none_or(|range| range.contains(&other)) {
            lane.visit(source, Some(&(other..other + 1)), |list| {
                Ok::<_, Error>(
                    counts[row] -= (0..list.nodes.len())
                        .filter(|&index| list.edge(index) == edges[row])
                        .count() as u64,
                )
            })?;
        }
    }
    Ok(())
}

/// Visits each pair of places at which two sorted lists have the same node.
#[inline]
fn intersect(a: List<'_>, b: List<'_>, mut visit: impl FnMut(usize, usize) -> Flow) -> Flow {
    let (a, b) = (a.nodes, b.nodes);
    let (search_a, search_b) = (a.len() > LOPSIDED * b.len(), b.len() > LOPSIDED * a.len());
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
