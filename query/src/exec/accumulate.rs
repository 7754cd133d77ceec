//! The running state of one aggregation, for all groups.

use rustc_hash::FxHashMap;

use super::Column;
use crate::error::{Error, ErrorKind, Result};
use crate::ir::Aggregator;
use crate::syntax::ast::Arithmetic;
use crate::value::{Datum, arithmetic, order};

pub(super) enum Accumulator {
    Count(Vec<u64>),
    /// For `sum` and `avg`. Sums of durations are rare, and kept apart.
    Total(Vec<Total>, FxHashMap<u32, Datum>),
    /// For `min` and `max`: which way a better value compares, and the best so far.
    Extreme(std::cmp::Ordering, Vec<Datum>),
    /// Every value, the memory that they take, and each group's percentile rank.
    Values(Vec<Vec<Datum>>, usize, Vec<f64>),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Total {
    ints: i128,
    floats: Option<f64>,
    count: u64,
}

/// The rows of a batch whose value is not null.
pub(super) struct Rows<'r> {
    pub groups: &'r [u32],
    pub values: &'r Column,
    pub weights: Option<&'r [u64]>,
}

fn overflow(what: &str) -> Error {
    Error::new(
        ErrorKind::Arithmetic,
        format!("the {what} overflows a 64-bit integer"),
    )
}

pub(super) fn counts_column(counts: Vec<u64>) -> Result<Column> {
    if counts.iter().fold(0, |all, count| all | count) > i64::MAX as u64 {
        return Err(overflow("count"));
    }
    Ok(Column::Ints(
        counts.into_iter().map(|count| count as i64).collect(),
    ))
}

impl Total {
    #[inline]
    fn add(&mut self, ints: i128, floats: Option<f64>, count: u64) {
        self.ints = self.ints.saturating_add(ints);
        self.floats = floats
            .map(|more| self.floats.unwrap_or(0.0) + more)
            .or(self.floats);
        self.count = self.count.saturating_add(count);
    }
}

fn add_duration(sums: &mut FxHashMap<u32, Datum>, group: u32, more: Datum) -> Result<()> {
    let sum = sums.get(&group).map_or(Ok(more.clone()), |sum| {
        arithmetic(Arithmetic::Add, sum, &more)
    })?;
    sums.insert(group, sum);
    Ok(())
}

impl Accumulator {
    pub fn new(function: Aggregator) -> Accumulator {
        match function {
            Aggregator::Count => Accumulator::Count(Vec::new()),
            Aggregator::Sum | Aggregator::Avg => {
                Accumulator::Total(Vec::new(), FxHashMap::default())
            }
            Aggregator::Min => Accumulator::Extreme(std::cmp::Ordering::Less, Vec::new()),
            Aggregator::Max => Accumulator::Extreme(std::cmp::Ordering::Greater, Vec::new()),
            _ => Accumulator::Values(Vec::new(), 0, Vec::new()),
        }
    }

    pub fn resize(&mut self, groups: usize) {
        match self {
            Accumulator::Count(counts) => counts.resize(groups, 0),
            Accumulator::Total(totals, _) => totals.resize(groups, Total::default()),
            Accumulator::Extreme(_, best) => best.resize(groups, Datum::Null),
            Accumulator::Values(lists, ..) => lists.resize(groups, Vec::new()),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Accumulator::Count(counts) => size_of_val(counts.as_slice()),
            Accumulator::Total(totals, _) => size_of_val(totals.as_slice()),
            Accumulator::Extreme(_, best) => size_of_val(best.as_slice()),
            // A list's first allocation has room for four.
            Accumulator::Values(lists, bytes, _) => lists.len() * 5 * size_of::<Datum>() + bytes,
        }
    }

    pub fn add(
        &mut self,
        Rows {
            groups,
            values,
            weights,
        }: Rows<'_>,
    ) -> Result<()> {
        let weight = |row: usize| weights.map_or(1, |weights| weights[row]);
        let rows = groups.iter().map(|&group| group as usize).enumerate();
        match (self, values) {
            (Accumulator::Count(counts), _) if counts.len() == 1 => {
                counts[0] = weights.map_or(counts[0] + groups.len() as u64, |all| {
                    all.iter()
                        .fold(counts[0], |sum, &more| sum.saturating_add(more))
                });
            }
            (Accumulator::Count(counts), _) => rows
                .for_each(|(row, group)| counts[group] = counts[group].saturating_add(weight(row))),
            (Accumulator::Total(totals, _), Column::Floats(values)) => {
                rows.for_each(|(row, group)| {
                    totals[group].add(0, Some(values[row] * weight(row) as f64), weight(row))
                });
            }
            (Accumulator::Total(totals, _), Column::Ints(values)) => {
                rows.for_each(|(row, group)| {
                    totals[group].add(
                        i128::from(values[row]) * i128::from(weight(row)),
                        None,
                        weight(row),
                    )
                });
            }
            (Accumulator::Total(totals, durations), _) => {
                for (row, group) in rows {
                    let (total, weight) = (&mut totals[group], weight(row));
                    match &*values.at(row) {
                        Datum::Int(value) => {
                            total.add(i128::from(*value) * i128::from(weight), None, weight)
                        }
                        span @ Datum::Duration(_) => {
                            total.add(0, None, weight);
                            add_duration(
                                durations,
                                group as u32,
                                arithmetic(Arithmetic::Multiply, span, &Datum::Int(weight as i64))?,
                            )?;
                        }
                        other => total.add(0, Some(other.number()? * weight as f64), weight),
                    }
                }
            }
            (Accumulator::Extreme(better, best), Column::Ints(values)) if best.len() == 1 => {
                let ours = if better.is_lt() {
                    values.iter().min()
                } else {
                    values.iter().max()
                };
                ours.into_iter()
                    .for_each(|&value| improve(&mut best[0], &Datum::Int(value), *better));
            }

            (Accumulator::Extreme(better, best), _) => {
                rows.for_each(|(row, group)| improve(&mut best[group], &values.at(row), *better))
            }
            (Accumulator::Values(lists, bytes, _), _) => {
                *bytes += values.bytes().max(size_of::<Datum>() * groups.len());
                rows.for_each(|(row, group)| lists[group].push(values.get(row)));
            }
        }
        Ok(())
    }

    /// Notes the rank that a percentile asks for.
    pub fn set_ranks(&mut self, groups: &[u32], given: &Column) -> Result<()> {
        let Accumulator::Values(lists, _, ranks) = self else {
            return Ok(());
        };
        ranks.resize(lists.len(), 0.0);
        for (row, &group) in groups.iter().enumerate() {
            let rank = given.at(row).number()?;
            if !(0.0..=1.0).contains(&rank) {
                return Err(Error::argument(format!(
                    "a percentile must be between 0.0 and 1.0, not {rank}"
                )));
            }
            ranks[group as usize] = rank;
        }
        Ok(())
    }

    /// Takes in another thread's state, whose group `i` is group `groups[i]` here.
    pub fn merge(&mut self, other: Accumulator, groups: &[u32]) -> Result<()> {
        let places = groups.iter().map(|&group| group as usize);
        match (self, other) {
            (Accumulator::Count(ours), Accumulator::Count(theirs)) => {
                places
                    .zip(theirs)
                    .for_each(|(group, more)| ours[group] = ours[group].saturating_add(more));
            }
            (Accumulator::Total(ours, durations), Accumulator::Total(theirs, their_durations)) => {
                places
                    .zip(theirs)
                    .for_each(|(group, more)| ours[group].add(more.ints, more.floats, more.count));
                their_durations.into_iter().try_for_each(|(group, more)| {
                    add_duration(durations, groups[group as usize], more)
                })?;
            }
            (Accumulator::Extreme(better, ours), Accumulator::Extreme(_, theirs)) => {
                places
                    .zip(theirs)
                    .filter(|(_, best)| !best.is_null())
                    .for_each(|(group, best)| improve(&mut ours[group], &best, *better));
            }
            (
                Accumulator::Values(ours, bytes, ranks),
                Accumulator::Values(theirs, their_bytes, their_ranks),
            ) => {
                *bytes += their_bytes;
                ranks.resize(
                    if their_ranks.is_empty() {
                        ranks.len()
                    } else {
                        ours.len()
                    },
                    0.0,
                );
                places
                    .clone()
                    .zip(their_ranks)
                    .for_each(|(group, rank)| ranks[group] = rank);
                places
                    .zip(theirs)
                    .for_each(|(group, more)| ours[group].extend(more));
            }
            _ => {}
        }
        Ok(())
    }

    pub fn finish(self, function: Aggregator) -> Result<Column> {
        match self {
            Accumulator::Count(counts) => counts_column(counts),
            Accumulator::Extreme(_, best) => Ok(best.into()),
            Accumulator::Total(totals, durations) => {
                let each = totals.iter().zip(0..).map(|(total, group)| {
                    match (function, durations.get(&group), total.floats) {
                        (_, Some(_), floats) if floats.is_some() || total.ints != 0 => Err(
                            Error::wrong_type("numbers and durations cannot be added together"),
                        ),
                        (Aggregator::Sum, Some(sum), _) => Ok(sum.clone()),
                        (Aggregator::Sum, _, None) => i64::try_from(total.ints)
                            .map(Datum::Int)
                            .map_err(|_| overflow("sum")),
                        (Aggregator::Sum, _, Some(floats)) => {
                            Ok(Datum::Float(total.ints as f64 + floats))
                        }
                        (_, Some(sum), _) => {
                            arithmetic(Arithmetic::Divide, sum, &Datum::Float(total.count as f64))
                        }
                        (_, _, floats) => Ok((total.count > 0)
                            .then(|| {
                                (total.ints as f64 + floats.unwrap_or(0.0)) / total.count as f64
                            })
                            .into()),
                    }
                });
                each.collect()
            }
            Accumulator::Values(lists, _, ranks) => {
                let each = lists
                    .into_iter()
                    .enumerate()
                    .map(|(group, values)| match function {
                        Aggregator::Collect => Ok(Datum::list(values)),
                        Aggregator::StDev | Aggregator::StDevP => {
                            deviation(&values, function == Aggregator::StDev)
                        }
                        _ if values.is_empty() => Ok(Datum::Null),
                        _ => {
                            percentile(values, ranks[group], function == Aggregator::PercentileCont)
                        }
                    });
                each.collect()
            }
        }
    }
}

#[inline]
fn improve(best: &mut Datum, candidate: &Datum, better: std::cmp::Ordering) {
    match (&*best, candidate) {
        (Datum::Int(old), Datum::Int(new)) if new.cmp(old) != better => {}
        _ if best.is_null() || order(candidate, best) == better => *best = candidate.clone(),
        _ => {}
    }
}

fn deviation(values: &[Datum], of_sample: bool) -> Result<Datum> {
    let numbers = values
        .iter()
        .map(Datum::number)
        .collect::<Result<Vec<_>>>()?;
    let mean = numbers.iter().sum::<f64>() / numbers.len() as f64;
    let squares: f64 = numbers.iter().map(|number| (number - mean).powi(2)).sum();
    Ok(Datum::Float(if numbers.len() < 2 {
        0.0
    } else {
        (squares / (numbers.len() - usize::from(of_sample)) as f64).sqrt()
    }))
}

fn percentile(mut values: Vec<Datum>, rank: f64, interpolate: bool) -> Result<Datum> {
    values
        .iter()
        .try_for_each(|value| value.number().map(drop))?;
    let count = values.len() as f64;
    let mut nth = |place: f64| {
        values
            .select_nth_unstable_by(place as usize, order)
            .1
            .clone()
    };
    if !interpolate {
        return Ok(nth((rank * count).ceil() - 1.0));
    }
    let place = rank * (count - 1.0);
    let (low, high) = (nth(place.floor()).number()?, nth(place.ceil()).number()?);
    Ok(Datum::Float(low + (high - low) * place.fract()))
}
