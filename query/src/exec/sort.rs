//! Sorts rows. When only the first few are wanted, a row is dropped as soon as its first key rules
//! it out, and its other keys are never evaluated.

use std::cmp::Ordering;
use std::sync::Arc;

use rayon::slice::ParallelSliceMut;

use super::column::rows_where;
use super::memory::Table;
use super::{BATCH, Batch, Column, Context, Flow, Out, kernels};
use crate::error::Result;
use crate::ir::{Slot, Sort, Step};
use crate::syntax::ast::Comparison;
use crate::value::{Datum, order, order_floats};

/// The fewest rows that are sorted on several threads.
const PARALLEL_ROWS: usize = 16 * BATCH;

/// Rows that are still in the running, each with its keys.
struct Candidates<'a> {
    table: Table<'a>,
    rows: usize,
    /// A first key that at least the wanted number of rows match or beat.
    bar: Option<Datum>,
}

/// The slot in which a key travels with its rows. No variable has such a number.
fn key_slot(index: usize) -> Slot {
    Slot::MAX - index
}

#[inline]
fn compare_rows(column: &Column, a: u32, b: u32) -> Ordering {
    let (a, b) = (a as usize, b as usize);
    match column {
        Column::Same(_) => Ordering::Equal,
        Column::Ints(values) => values[a].cmp(&values[b]),
        Column::Floats(values) => order_floats(values[a], values[b]),
        Column::Any(values) => order(&values[a], &values[b]),
        Column::Texts(texts) if let Some((a, b)) = texts.get(a).zip(texts.get(b)) => a.cmp(b),
        _ => order(&column.at(a), &column.at(b)),
    }
}

/// For each row a number that never contradicts the column's order, so that most comparisons need
/// no more than that.
fn prefixes(column: &Column, len: usize) -> Vec<u64> {
    let of_float = |value: f64| match (value + 0.0).to_bits() {
        _ if value.is_nan() => u64::MAX - 1,
        bits if bits >> 63 == 1 => !bits,
        bits => bits | 1 << 63,
    };
    let of_text = |text: &str, skip: usize| {
        let mut bytes = [0; 8];
        bytes
            .iter_mut()
            .zip(&text.as_bytes()[skip..])
            .for_each(|(byte, given)| *byte = *given);
        u64::from_be_bytes(bytes)
    };
    let or_last = |values: &[Datum], prefix: &dyn Fn(&Datum) -> Option<u64>| {
        values
            .iter()
            .map(|value| {
                if value.is_null() {
                    Some(u64::MAX)
                } else {
                    prefix(value)
                }
            })
            .collect::<Option<Vec<_>>>()
    };
    let known = match column {
        Column::Ints(values) => Some(values.iter().map(|&value| value as u64 ^ 1 << 63).collect()),
        Column::Floats(values) => Some(values.iter().map(|&value| of_float(value)).collect()),
        Column::Texts(texts) => {
            let skip = shared_start(texts.iter().flatten());
            Some(
                texts
                    .iter()
                    .map(|text| text.map_or(u64::MAX, |text| of_text(text, skip)))
                    .collect(),
            )
        }
        Column::Any(values) => {
            or_last(values, &|value| value.number().ok().map(of_float)).or_else(|| {
                let skip = shared_start(values.iter().filter_map(|value| {
                    if let Datum::Text(text) = value {
                        Some(text.as_str())
                    } else {
                        None
                    }
                }));
                or_last(values, &|value| {
                    value.text().ok().map(|text| of_text(text, skip))
                })
            })
        }
        _ => None,
    };
    known.unwrap_or_else(|| vec![0; len])
}

/// How many bytes all the strings start with.
fn shared_start<'t>(texts: impl Iterator<Item = &'t str>) -> usize {
    let common =
        |a: &'t [u8], b: &'t [u8]| &a[..a.iter().zip(b).take_while(|(a, b)| a == b).count()];
    texts
        .map(str::as_bytes)
        .reduce(common)
        .map_or(0, <[u8]>::len)
}

/// The first `wanted` rows by some keys, in order. Ties keep their order.
fn first_rows(keys: &[(&Column, bool)], len: usize, wanted: usize) -> Vec<u32> {
    let flip = if keys[0].1 { u64::MAX } else { 0 };
    let mut rows: Vec<(u64, u32)> = prefixes(keys[0].0, len)
        .into_iter()
        .map(|prefix| prefix ^ flip)
        .zip(0..)
        .collect();
    let compare = |a: &(u64, u32), b: &(u64, u32)| {
        a.0.cmp(&b.0).then_with(|| {
            let each = keys.iter().map(|&(key, descends)| {
                if descends {
                    compare_rows(key, b.1, a.1)
                } else {
                    compare_rows(key, a.1, b.1)
                }
            });
            each.into_iter()
                .find(|ordering| ordering.is_ne())
                .unwrap_or(a.1.cmp(&b.1))
        })
    };
    if wanted < len {
        rows.select_nth_unstable_by(wanted, compare);
        rows.truncate(wanted);
    }
    if rows.len() >= PARALLEL_ROWS {
        rows.par_sort_unstable_by(compare)
    } else {
        rows.sort_unstable_by(compare)
    }
    rows.into_iter().map(|row| row.1).collect()
}

/// The rows whose key is no worse than the bar.
fn reaching(key: &Column, len: usize, bar: &Datum, descends: bool) -> Vec<u32> {
    let worse = if descends {
        Comparison::Less
    } else {
        Comparison::Greater
    };
    // A comparison with NaN is false, which keeps the row, and that is always safe.
    match kernels::compare(worse, key, &Column::Same(bar.clone())) {
        Some(Column::Bools(worse)) => rows_where(worse.iter().map(|worse| !worse)),
        _ => rows_where((0..len).map(|row| !worse.accepts(order(&key.at(row), bar)))),
    }
}

impl Candidates<'_> {
    fn accept(
        &mut self,
        context: &Context<'_>,
        step: &Step,
        sort: &Sort,
        wanted: usize,
        batch: Batch,
    ) -> Result<()> {
        let (first, descends) = (context.eval(&sort.keys[0].0, &batch)?, sort.keys[0].1);
        let mut batch = batch.with(key_slot(0), first.clone());
        if self.bar.is_none() && batch.len > wanted.saturating_mul(2) {
            self.bar = first_rows(&[(&first, descends)], batch.len, wanted)
                .last()
                .map(|&row| first.get(row as usize));
        }
        if let Some(bar) = &self.bar {
            match reaching(&first, batch.len, bar, descends) {
                rows if rows.is_empty() => return Ok(()),
                rows if rows.len() < batch.len => batch = batch.gather_if(&rows, |_| true),
                _ => {}
            }
        }
        let mut keys = vec![batch.column(key_slot(0)).clone()];
        for (key, _) in &sort.keys[1..] {
            keys.push(context.eval(key, &batch)?);
        }
        let kept = keys
            .into_iter()
            .enumerate()
            .fold(batch.keep(&step.demand), |batch, (index, key)| {
                batch.with(key_slot(index), key)
            });
        self.rows += kept.len;
        self.table.push(kept)?;
        if self.rows > wanted.saturating_mul(2).max(BATCH / 8) {
            let (all, rows) = ordered(std::mem::take(&mut self.table.batches), sort, wanted);
            self.bar = rows
                .last()
                .map(|&row| all.column(key_slot(0)).get(row as usize));
            self.rows = rows.len();
            self.table.held.resize(0)?;
            self.table.push(all.gather_if(&rows, |_| true))?;
        }
        Ok(())
    }
}

/// The batches as one, and its first rows in order.
fn ordered(batches: Vec<Batch>, sort: &Sort, wanted: usize) -> (Batch, Vec<u32>) {
    let all = Batch::concat(batches);
    let keys = sort
        .keys
        .iter()
        .enumerate()
        .map(|(index, key)| (Arc::as_ref(all.column(key_slot(index))), key.1));
    let rows = first_rows(&keys.collect::<Vec<_>>(), all.len, wanted);
    (all, rows)
}

impl Context<'_> {
    pub(super) fn sort(
        &self,
        before: &[Step],
        input: Vec<Batch>,
        step: &Step,
        sort: &Sort,
        out: Out<'_>,
    ) -> Flow {
        let wanted = sort.enough.as_ref().map_or(Ok(usize::MAX), |slice| {
            self.bounds(slice).map(|rows| rows.end)
        })?;
        if wanted == 0 {
            return Ok(());
        }
        let new = || Candidates {
            table: self.run.memory.table(),
            rows: 0,
            bar: None,
        };
        let mut lanes = self.in_parallel(before, input, new, |lane, batch| {
            Ok(lane.accept(self, step, sort, wanted, batch)?)
        })?;
        let batches: Vec<_> = lanes
            .iter_mut()
            .flat_map(|lane| std::mem::take(&mut lane.table.batches))
            .collect();
        if batches.iter().map(|batch| batch.len).sum::<usize>() <= 1 {
            return batches.into_iter().try_for_each(out);
        }
        let (all, rows) = ordered(batches, sort, wanted);
        rows.chunks(BATCH)
            .try_for_each(|rows| out(all.gather(rows, &step.demand)))
    }
}
