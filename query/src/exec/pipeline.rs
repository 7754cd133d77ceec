//! Drives batches through steps, on several threads once there are enough of them.
//!
//! A pipeline starts on the calling thread. As soon as a step gives a *wave* of many rows, the
//! batches of that wave go through the remaining steps in parallel. So a small query never touches
//! the thread pool, and one that starts at a single node still spreads out. Which thread's state a
//! batch goes into is fixed by its place in the wave, so a query gives the same rows every time.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::memory::Table;
use super::{BATCH, Batch, Context, Flow, Halt, Out, settled};
use crate::error::{Error, Result, Span};
use crate::ir::{Expr, Op, Slice, Step};
use crate::syntax::with_stack;
use crate::value::Datum;

/// The rows in the first wave, and the fewest that are worth waking other threads for.
const FIRST_WAVE: usize = 4 * BATCH;
const LARGEST_WAVE: usize = 256 * BATCH;
/// The most memory that a wave, or its results waiting for their turn, may take.
const WAVE_BYTES: usize = 8 << 20;
/// What a batch counts as at least, so that tiny batches are not held back for long.
const LEAST_ROWS: usize = FIRST_WAVE / WAVE_BATCHES;
/// So many batches make a wave, however small they are.
pub(super) const WAVE_BATCHES: usize = 128;

/// Takes the steps that a wave has still to pass, the wave, and whether it is worth sharing out.
type Consume<'c> = &'c mut dyn FnMut(&[Step], Vec<Batch>, bool) -> Flow;

fn is_large(wave: &[Batch]) -> bool {
    wave.len() > 1
        && wave
            .iter()
            .map(|batch| batch.len.max(LEAST_ROWS))
            .sum::<usize>()
            >= FIRST_WAVE
}

/// The value of a `SKIP` or `LIMIT`.
pub fn row_count(value: &Datum, span: Span) -> Result<usize> {
    let count = value
        .int()
        .ok()
        .and_then(|count| usize::try_from(count).ok());
    count.ok_or_else(|| {
        Error::syntax(
            "SKIP and LIMIT take a whole number that is not negative",
            span,
        )
    })
}

impl<'a> Context<'a> {
    /// Runs steps that only read. `seed` is the row that a subquery runs for, whose variables
    /// stay in scope after an aggregation.
    pub fn run(
        &self,
        mut steps: &[Step],
        mut input: Vec<Batch>,
        seed: Option<&Batch>,
        out: Out<'_>,
    ) -> Flow {
        let mut _held = None;
        while let Some(at) = steps.iter().position(Step::gathers) {
            let (before, step, rest) = (&steps[..at], &steps[at], &steps[at + 1..]);
            let mut table = self.run.memory.table();
            let mut keep = |batch: Batch| {
                Ok(table.push(if let Some(seed) = seed {
                    batch.join(seed)
                } else {
                    batch
                })?)
            };
            match &step.op {
                Op::Slice(slice) if !rest.iter().any(Step::gathers) => {
                    return self.slice(before, input, step, slice, &mut |batch| {
                        self.push(rest, batch, out)
                    });
                }
                Op::Slice(slice) => self.slice(before, input, step, slice, &mut keep)?,
                Op::Aggregate(aggregate) => self.aggregate(
                    before,
                    input,
                    aggregate,
                    &mut self.counting(step, &mut keep),
                )?,
                Op::Sort(sort) => self.sort(
                    before,
                    input,
                    step,
                    sort,
                    &mut self.counting(step, &mut keep),
                )?,
                _ => {}
            }
            (steps, input, _held) = (rest, table.batches, Some(table.held));
        }
        self.in_order(steps, input, out)
    }

    /// Runs steps that only read, and keeps their rows.
    pub(super) fn collect<'r>(
        &self,
        steps: &[Step],
        input: Vec<Batch>,
        seed: Option<&Batch>,
        mut table: Table<'r>,
    ) -> Result<Table<'r>> {
        settled(self.run(steps, input, seed, &mut |batch| Ok(table.push(batch)?)))?;
        Ok(table)
    }

    fn counting<'o>(&'o self, step: &'o Step, out: Out<'o>) -> impl FnMut(Batch) -> Flow + 'o {
        |batch| {
            self.run.count_rows(step, batch.len);
            out(batch)
        }
    }

    /// Sends one batch through streaming steps, on this thread.
    pub(super) fn push(&self, steps: &[Step], batch: Batch, out: Out<'_>) -> Flow {
        self.run.check()?;
        match steps.split_first() {
            _ if batch.len == 0 => Ok(()),
            None => out(batch),
            Some((step, rest)) => with_stack(|| {
                self.stream(step, batch, &mut |batch| {
                    self.run.count_rows(step, batch.len);
                    self.push(rest, batch, out)
                })
            }),
        }
    }

    /// Runs steps one at a time until they give large waves, and hands those to `consume`.
    fn spread(&self, mut steps: &[Step], mut wave: Vec<Batch>, consume: Consume<'_>) -> Flow {
        let mut large = is_large(&wave);
        while !steps.is_empty() && !large {
            let (first, rest) = steps.split_at(1);
            let (mut size, mut rows, mut bytes) = (FIRST_WAVE, 0, 0);
            for batch in std::mem::take(&mut wave) {
                self.push(first, batch, &mut |batch| {
                    (rows, bytes) = (rows + batch.len.max(LEAST_ROWS), bytes + batch.bytes());
                    wave.push(batch);
                    if rows >= size || bytes >= WAVE_BYTES {
                        (size, rows, bytes) = (LARGEST_WAVE.min(size * 4), 0, 0);
                        large = true;
                        consume(rest, std::mem::take(&mut wave), true)?;
                    }
                    Ok(())
                })?;
            }
            steps = rest;
        }
        consume(steps, wave, large)
    }

    /// Runs streaming steps, and gives `out` their rows in order, on this thread.
    pub(super) fn in_order(&self, steps: &[Step], input: Vec<Batch>, out: Out<'_>) -> Flow {
        // The first batches run on this thread alone, since they are often all that is wanted.
        let mut serial = if self.run.profile.is_some() {
            usize::MAX
        } else {
            FIRST_WAVE / BATCH
        };
        self.spread(steps, input, &mut |steps, mut wave, large| {
            // A traversal may never end, and would hold back the rows that come before it.
            let ahead = large && !steps.is_empty() && !steps.iter().any(Step::traverses);
            let now = if ahead {
                serial.min(wave.len())
            } else {
                wave.len()
            };
            serial = serial.saturating_sub(now);
            wave.drain(..now)
                .try_for_each(|batch| self.push(steps, batch, out))?;
            if wave.is_empty() {
                return Ok(());
            }
            for (results, batch) in self.run_ahead(steps, &wave).into_iter().zip(wave) {
                match results {
                    Some(results) => results.into_iter().try_for_each(&mut *out)?,
                    None => {
                        serial = usize::MAX;
                        self.push(steps, batch, out)?;
                    }
                }
            }
            Ok(())
        })
    }

    /// The results of each batch, worked out in parallel. A batch that fails, or gives more than
    /// can be kept waiting, has none, and must be run again in its turn.
    fn run_ahead(&self, steps: &[Step], wave: &[Batch]) -> Vec<Option<Vec<Batch>>> {
        let waiting = AtomicUsize::new(0);
        let room = |more| {
            if waiting.fetch_add(more, Relaxed) > WAVE_BYTES {
                Err(Halt::Enough)
            } else {
                Ok(())
            }
        };
        let results = wave.par_iter().map(|batch| {
            let mut results = Vec::new();
            let mut keep = |batch: Batch| room(batch.bytes()).map(|()| results.push(batch));
            room(0)
                .and_then(|()| self.push(steps, batch.clone(), &mut keep))
                .ok()?;
            Some(results)
        });
        results.collect()
    }

    /// Runs streaming steps into one state for each thread, and returns the states.
    pub(super) fn in_parallel<S: Send>(
        &self,
        steps: &[Step],
        input: Vec<Batch>,
        new: impl Fn() -> S,
        accept: impl Fn(&mut S, Batch) -> Flow + Sync,
    ) -> Result<Vec<S>> {
        let mut lanes = vec![new()];
        let feed = |steps: &[Step], state: &mut S, batch| {
            self.push(steps, batch, &mut |batch| accept(state, batch))
        };
        settled(self.spread(steps, input, &mut |steps, wave, large| {
            if !large || wave.len() < 2 || rayon::current_num_threads() == 1 {
                return wave
                    .into_iter()
                    .try_for_each(|batch| feed(steps, &mut lanes[0], batch));
            }
            let count = rayon::current_num_threads().min(wave.len());
            lanes.resize_with(count.max(lanes.len()), &new);
            let work = |lane, state: &mut S| {
                wave.iter()
                    .skip(lane)
                    .step_by(count)
                    .try_for_each(|batch| feed(steps, state, batch.clone()))
            };
            let mut outcomes: Vec<Flow> = (0..count).map(|_| Ok(())).collect();
            // This thread takes the first lane itself, which spares it a sleep and a wake-up.
            rayon::in_place_scope(|scope| {
                for (lane, (state, outcome)) in
                    lanes.iter_mut().zip(&mut outcomes).enumerate().rev()
                {
                    match lane {
                        0 => *outcome = work(lane, state),
                        _ => scope.spawn(move |_| *outcome = work(lane, state)),
                    }
                }
            });
            outcomes.into_iter().collect()
        }))?;
        Ok(lanes)
    }

    /// The first and one past the last row that a slice keeps.
    pub(super) fn bounds(&self, slice: &Slice) -> Result<std::ops::Range<usize>> {
        let count = |expr: &Option<Expr>, absent| match expr {
            Some(expr) => row_count(&self.eval(expr, &Batch::new(1))?.at(0), expr.span),
            None => Ok(absent),
        };
        let skip = count(&slice.skip, 0)?;
        Ok(skip..skip.saturating_add(count(&slice.limit, usize::MAX)?))
    }

    fn slice(
        &self,
        before: &[Step],
        input: Vec<Batch>,
        step: &Step,
        slice: &Slice,
        out: Out<'_>,
    ) -> Flow {
        let wanted = self.bounds(slice)?;
        let mut seen = 0;
        let mut after = Ok(());
        if !wanted.is_empty() {
            settled(self.in_order(before, input, &mut |batch| {
                let rows = wanted.start.saturating_sub(seen).min(batch.len)
                    ..(wanted.end - seen).min(batch.len);
                seen += batch.len;
                self.run.count_rows(step, rows.len());
                if !rows.is_empty() {
                    after = out(batch.keep(&step.demand).slice(rows));
                }
                if after.is_err() || seen >= wanted.end {
                    Err(Halt::Enough)
                } else {
                    Ok(())
                }
            }))?;
        }
        after
    }
}
