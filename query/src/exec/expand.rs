//! Follows one relationship from each row: by listing neighbours, or by counting them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use quipu_engine::{Direction, Node};

use super::adjacency::{Lane, Source};
use super::arrivals::{Arrivals, Checks};
use super::column::{NONE, as_run, pick, rising_span, rows_where};
use super::context::Memo;
use super::intersect::Side;
use super::{BATCH, Batch, Context, Flow, Out};
use crate::error::Result;
use crate::ir::{Expand, Step, Taken};

/// How many times more edges a step visits than lead to the nodes that pass its tests, before it
/// builds an adjacency of those edges alone.
const VISITS_BEFORE_REDUCING: u64 = 8;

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
        if let Some(span) = rising_span(&sources, BATCH) {
            lanes.retain(|lane| lane.may_start_in(&span));
        }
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

        let whole = lanes.iter().all(|lane| lane.whole().is_some()) && matches!(reach, Reach::Any);
        if by_degree {
            if whole
                && taken.is_empty()
                && step.demand.slots.is_empty()
                && batch.weights.is_none()
                && let Some(run) = as_run(&sources)
            {
                let count = lanes
                    .iter()
                    .filter_map(Lane::whole)
                    .map(|csr| csr.slots_of_range(run.clone()).len() as u64)
                    .sum();
                return out(arrivals.tallied(&[0][..usize::from(count > 0)], vec![count]));
            }
            let counts = degrees(&lanes, &sources, &reach, taken, batch)?;
            let rows = rows_where(counts.iter().map(|&count| count > 0));
            return out(arrivals.tallied(&rows, pick(&counts, &rows)));
        }
        if let Some(closing) = closing {
            let others = batch.column(closing.from).nodes(batch.len)?;
            let other_lanes = self.lanes(closing, &target.labels, memo, batch.len)?;
            let sides = [
                Side {
                    lanes: &lanes,
                    sources: &sources,
                },
                Side {
                    lanes: &other_lanes,
                    sources: &others,
                },
            ];
            self.intersect(sides, reach.of(0).as_ref(), &mut arrivals, out)?;
        } else if let ([lane], true) = (lanes.as_slice(), whole)
            && let Some(csr) = lane.whole()
        {
            let spans: Vec<_> = match as_run(&sources) {
                Some(run) => csr
                    .rows(run.clone())
                    .map(|(node, slots)| ((node - run.start) as usize, slots))
                    .collect(),
                None => sources
                    .iter()
                    .map(|&source| csr.slots(source))
                    .enumerate()
                    .collect(),
            };
            spans
                .into_iter()
                .try_for_each(|(row, slots)| arrivals.add_slots(row, csr, slots, out))?;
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
    let (mut counts, span) = (vec![0; sources.len()], rising_span(sources, 2));
    for lane in lanes {
        match (lane.whole().filter(|_| matches!(reach, Reach::Any)), &span) {
            // Reading a stretch of the index in order is quicker than looking each node up in it.
            (Some(csr), Some(span)) => {
                let mut all = vec![0_u32; span.len()];
                csr.rows(span.clone()).for_each(|(node, slots)| {
                    all[(node - span.start) as usize] = slots.len() as u32
                });
                counts.iter_mut().zip(sources).for_each(|(count, source)| {
                    *count += u64::from(all[(source - span.start) as usize])
                });
            }
            (Some(csr), None) => counts
                .iter_mut()
                .zip(sources)
                .for_each(|(count, &source)| *count += csr.degree(source) as u64),
            (None, _) => {
                for (row, &source) in sources.iter().enumerate() {
                    lane.for_each(source, reach.of(row).as_ref(), |list| {
                        counts[row] += list.nodes.len() as u64
                    })?;
                }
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
            lane.for_each(source, Some(&(other..other + 1)), |list| {
                counts[row] -= (0..list.nodes.len())
                    .filter(|&index| list.edge(index) == edges[row])
                    .count() as u64;
            })?;
        }
    }
    Ok(())
}
