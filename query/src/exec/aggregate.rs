//! Groups rows and aggregates them. Each thread fills a state of its own, and these are merged.

use std::borrow::Cow;
use std::sync::Arc;

use super::accumulate::{Accumulator, Rows};
use super::column::{NONE, pick};
use super::groups::Groups;
use super::members::NodeSet;
use super::memory::Held;
use super::{BATCH, Batch, Column, Context, Flow, Halt, Out, settled};
use crate::error::{Error, Result};
use crate::ir::{Aggregate, Aggregation, Step};
use crate::syntax::MAX_NESTING;
use crate::value::Datum;

struct State<'a> {
    groups: Groups,
    totals: Vec<Running>,
    held: Held<'a>,
}

struct Running {
    accumulator: Accumulator,
    /// For `DISTINCT`: each value once for each group, to be accumulated at the end.
    distinct: Option<Groups>,
}

/// Adds each value, with its group if there are keys, to a set of those seen.
fn note_distinct(seen: &mut Groups, groups: &[u32], values: &Column) {
    let values = values.flat(groups.len());
    match seen.keys.len() {
        1 => seen.assign(&[&values], groups.len()),
        _ => seen.assign(&[&Column::Nodes(groups.to_vec()), &values], groups.len()),
    };
}

/// Takes a set of distinct values apart into their groups and the values.
fn split_distinct(mut seen: Groups) -> (Vec<u32>, Column) {
    let values = seen.keys.pop().unwrap_or(Column::EMPTY);
    (
        if let Some(Column::Nodes(groups)) = seen.keys.pop() {
            groups
        } else {
            vec![0; seen.len]
        },
        values,
    )
}

impl<'a> State<'a> {
    fn new(context: &Context<'a>, aggregate: &Aggregate) -> Self {
        let (bound, width) = (context.graph.node_bound(), aggregate.keys.len());
        let running = |one: &Aggregation| Running {
            accumulator: Accumulator::new(one.function),
            distinct: one
                .distinct
                .then(|| Groups::new(1 + usize::from(width > 0), bound)),
        };
        let mut groups = Groups::new(width, bound);
        groups.len = usize::from(width == 0);
        State {
            groups,
            totals: aggregate.aggregations.iter().map(running).collect(),
            held: context.run.memory.hold(),
        }
    }

    fn assign(&mut self, keys: &[&Column], len: usize) -> Vec<u32> {
        let groups = if keys.is_empty() {
            vec![0; len]
        } else {
            self.groups.assign(keys, len)
        };
        self.totals
            .iter_mut()
            .for_each(|total| total.accumulator.resize(self.groups.len));
        groups
    }

    /// The group of each row.
    fn group(
        &mut self,
        context: &Context<'_>,
        aggregate: &Aggregate,
        batch: &Batch,
    ) -> Result<Vec<u32>> {
        let keys = aggregate
            .keys
            .iter()
            .map(|(_, key)| context.eval(key, batch))
            .collect::<Result<Vec<_>>>()?;
        let keys: Vec<_> = keys.iter().map(|key| key.flat(batch.len)).collect();
        Ok(self.assign(&keys.iter().map(Cow::as_ref).collect::<Vec<_>>(), batch.len))
    }

    fn account(&mut self) -> Result<()> {
        let totals = self.totals.iter().map(|total| {
            total.accumulator.bytes() + total.distinct.as_ref().map_or(0, Groups::bytes)
        });
        self.held
            .resize(self.groups.bytes() + totals.sum::<usize>())
    }

    fn accept(
        &mut self,
        context: &Context<'_>,
        aggregate: &Aggregate,
        batch: &Batch,
    ) -> Result<()> {
        let groups = match aggregate.keys.as_slice() {
            [(_, key)]
                if batch.len >= BATCH / 8
                    && let Some(classes) = context.classes(key, batch)? =>
            {
                pick(
                    &self.group(
                        context,
                        aggregate,
                        &batch.gather_if(&classes.firsts, |_| true),
                    )?,
                    &classes.of_row,
                )
            }
            _ => self.group(context, aggregate, batch)?,
        };
        for (total, aggregation) in self.totals.iter_mut().zip(&aggregate.aggregations) {
            let arguments = context.eval_all(&aggregation.arguments, batch)?;
            total
                .accept(&groups, &arguments, batch)
                .map_err(|error| error.at(aggregation.span))?;
        }
        self.account()
    }

    fn merge(&mut self, other: State<'_>) -> Result<()> {
        let groups = self.assign(
            &other.groups.keys.iter().collect::<Vec<_>>(),
            other.groups.len,
        );
        for (ours, theirs) in self.totals.iter_mut().zip(other.totals) {
            ours.accumulator.merge(theirs.accumulator, &groups)?;
            if let Some((seen, (their_groups, values))) = ours
                .distinct
                .as_mut()
                .zip(theirs.distinct.map(split_distinct))
            {
                note_distinct(seen, &pick(&groups, &their_groups), &values);
            }
        }
        drop(other.held);
        self.account()
    }

    fn finish(mut self, aggregate: &Aggregate) -> Result<Batch> {
        self.assign(&[], 0);
        let mut batch = Batch::new(self.groups.len);
        aggregate
            .keys
            .iter()
            .zip(self.groups.keys)
            .for_each(|((slot, _), key)| batch.set(*slot, key));
        for (total, aggregation) in self.totals.into_iter().zip(&aggregate.aggregations) {
            batch.set(
                aggregation.slot,
                total
                    .finish(aggregation)
                    .map_err(|error| error.at(aggregation.span))?,
            );
        }
        Ok(batch)
    }
}

impl Running {
    fn accept(&mut self, groups: &[u32], arguments: &[Arc<Column>], batch: &Batch) -> Result<()> {
        if let Some(ranks) = arguments.get(1) {
            self.accumulator.set_ranks(groups, ranks)?;
        }
        let all = Column::Same(Datum::Bool(true));
        let mut rows = Rows {
            groups,
            values: arguments.first().map_or(&all, Arc::as_ref),
            weights: batch.weights.as_deref().map(Vec::as_slice),
        };
        let present = rows.values.present(batch.len);
        let present = present.map(|kept| {
            (
                pick(groups, &kept),
                rows.values.gather(&kept),
                rows.weights.map(|all| pick(all, &kept)),
            )
        });
        if let Some((groups, values, weights)) = &present {
            rows = Rows {
                groups,
                values,
                weights: weights.as_deref(),
            };
        }
        match &mut self.distinct {
            _ if rows.groups.is_empty() => {}
            Some(seen) => note_distinct(seen, rows.groups, rows.values),
            None => self.accumulator.add(rows)?,
        }
        Ok(())
    }

    fn finish(mut self, aggregation: &Aggregation) -> Result<Column> {
        if let Some((groups, values)) = self.distinct.map(split_distinct) {
            self.accumulator.add(Rows {
                groups: &groups,
                values: &values,
                weights: None,
            })?;
        }
        match self.accumulator.finish(aggregation.function)? {
            Column::Any(values) if values.iter().any(|value| value.depth() > MAX_NESTING) => {
                Err(Error::too_deep_value())
            }
            column => Ok(column),
        }
    }
}

impl<'a> Context<'a> {
    pub(super) fn aggregate(
        &self,
        before: &[Step],
        input: Vec<Batch>,
        aggregate: &Aggregate,
        out: Out<'_>,
    ) -> Flow {
        let new = || State::new(self, aggregate);
        let mut states = if aggregate.ordered {
            let enough = aggregate.enough.as_ref().map_or(Ok(usize::MAX), |slice| {
                self.bounds(slice).map(|rows| rows.end)
            })?;
            let mut state = new();
            settled(self.in_order(before, input, &mut |batch| {
                state.accept(self, aggregate, &batch)?;
                if state.groups.len >= enough {
                    Err(Halt::Enough)
                } else {
                    Ok(())
                }
            }))?;
            vec![state]
        } else {
            self.in_parallel(before, input, new, |state, batch| {
                Ok(state.accept(self, aggregate, &batch)?)
            })?
        };
        states.retain(|state| state.groups.len > 0);
        if !self.share_no_group(&states) {
            for other in states.split_off(1) {
                states[0].merge(other)?;
            }
        }
        for state in states {
            for mut batch in state.finish(aggregate)?.chunks() {
                if let Some(Column::Ints(counts)) =
                    aggregate.weight.map(|slot| &**batch.column(slot))
                {
                    batch.multiply(counts.iter().map(|&count| count as u64).collect());
                }
                out(batch)?;
            }
        }
        Ok(())
    }

    /// Whether each group is in one state only, as when a key is the node that was scanned.
    fn share_no_group(&self, states: &[State<'_>]) -> bool {
        if states.len() <= 1 || states[0].groups.len < BATCH {
            return states.len() <= 1;
        }
        (0..states[0].groups.keys.len()).any(|key| {
            let mut seen = NodeSet::new(self.graph.node_bound());
            states.iter().all(|state| match &state.groups.keys[key] {
                Column::Nodes(nodes) => nodes
                    .chunk_by(|a, b| a == b)
                    .all(|run| run[0] != NONE && seen.insert(run[0])),
                _ => false,
            })
        })
    }
}
