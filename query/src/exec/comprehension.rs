//! Expressions that run a body many times for each row: comprehensions, `reduce` and subqueries.
//! The items of all the rows' lists are laid end to end, so that the body too runs on batches.

use std::sync::Arc;

use super::column::{pick, rows_where};
use super::memory::Held;
use super::stream::row_numbers;
use super::{Batch, Column, Context, Flow, Halt, settled};
use crate::error::Result;
use crate::ir::{Expr, Op, Slot, Subquery};
use crate::syntax::ast::{Gather, Iteration};
use crate::value::Datum;

/// A list being built for each row.
struct Lists<'a> {
    lists: Vec<Vec<Datum>>,
    held: Held<'a>,
}

impl Lists<'_> {
    fn extend(&mut self, rows: &[u32], items: &Column) -> Result<()> {
        self.held
            .grow(items.bytes() + size_of::<Datum>() * rows.len())?;
        rows.iter()
            .enumerate()
            .for_each(|(index, &row)| self.lists[row as usize].push(items.get(index)));
        Ok(())
    }
}

impl<'a> Context<'a> {
    fn lists(&self, len: usize) -> Lists<'a> {
        Lists {
            lists: vec![Vec::new(); len],
            held: self.run.memory.hold(),
        }
    }

    /// Evaluates an expression that must give a list or null.
    fn eval_lists(&self, list: &Expr, batch: &Batch) -> Result<Arc<Column>> {
        let lists = self.eval(list, batch)?;
        match (0..lists.len())
            .map(|row| lists.at(row))
            .find(|value| !matches!(**value, Datum::List(_) | Datum::Null))
        {
            Some(other) => Err(other.is_not("a list").at(list.span)),
            None => Ok(lists),
        }
    }

    pub(super) fn iterate(
        &self,
        kind: Iteration,
        item: Slot,
        args: &[Expr],
        batch: &Batch,
    ) -> Result<Column> {
        let (lists, test, map) = (self.eval_lists(&args[0], batch)?, &args[1], &args[2]);
        let mut read = test.slots();
        map.add_slots(&mut read);
        let mut kept = self.lists(if kind == Iteration::List {
            batch.len
        } else {
            0
        });
        // For each row, how many items passed, failed and were unknown.
        let mut tallies = vec![[0_usize; 3]; batch.len];
        settled(self.flatten(&lists, batch.len, &mut |rows, items| {
            let inner = batch
                .gather_if(rows, |slot| read.contains(&slot))
                .with(item, items);
            if kind == Iteration::List {
                let passed = self.select(test, &inner)?;
                if !passed.is_empty() {
                    let inner = if passed.len() == inner.len {
                        inner
                    } else {
                        inner.gather_if(&passed, |_| true)
                    };
                    kept.extend(&pick(rows, &passed), &*self.eval(map, &inner)?)?;
                }
                return Ok(());
            }
            let verdicts = self.eval(test, &inner)?;
            for (index, &row) in rows.iter().enumerate() {
                tallies[row as usize][verdicts
                    .at(index)
                    .truth()?
                    .map_or(2, |passed| usize::from(!passed))] += 1;
            }
            Ok(())
        }))?;
        self.build(batch.len, |row| {
            let [passed, failed, unknown] = tallies[row];
            let unless_unknown = |result: bool| Datum::from((unknown == 0).then_some(result));
            Ok(match kind {
                _ if lists.at(row).is_null() => Datum::Null,
                Iteration::List => Datum::list(std::mem::take(&mut kept.lists[row])),
                Iteration::All if failed > 0 => false.into(),
                Iteration::Any | Iteration::None if passed > 0 => (kind == Iteration::Any).into(),
                Iteration::Single if passed > 1 => false.into(),
                Iteration::Single => unless_unknown(passed == 1),
                _ => unless_unknown(kind != Iteration::Any),
            })
        })
    }

    /// Takes the first item of every row's list, then the second, and so on.
    pub(super) fn reduce_list(
        &self,
        total: Slot,
        item: Slot,
        args: &[Expr],
        batch: &Batch,
    ) -> Result<Column> {
        let (initial, lists, step) = (
            self.eval(&args[0], batch)?,
            self.eval_lists(&args[1], batch)?,
            &args[2],
        );
        let read = step.slots();
        let mut totals: Vec<_> = (0..batch.len)
            .map(|row| {
                if lists.at(row).is_null() {
                    Datum::Null
                } else {
                    initial.get(row)
                }
            })
            .collect();
        let mut open: Vec<u32> = (0..batch.len as u32).collect();
        for position in 0.. {
            self.run.check()?;
            open = pick(
                &open,
                &rows_where(
                    open.iter()
                        .map(|&row| lists.at(row as usize).as_sequence().len() > position),
                ),
            );
            if open.is_empty() {
                break;
            }
            let items: Column = open
                .iter()
                .map(|&row| lists.at(row as usize).as_sequence()[position].clone())
                .collect();
            let so_far: Column = open
                .iter()
                .map(|&row| std::mem::take(&mut totals[row as usize]))
                .collect();
            let next = self.eval(
                step,
                &batch
                    .gather_if(&open, |slot| read.contains(&slot))
                    .with(item, items)
                    .with(total, so_far),
            )?;
            open.iter()
                .enumerate()
                .for_each(|(index, &row)| totals[row as usize] = next.get(index));
        }
        Ok(totals.into())
    }

    pub(super) fn subquery(&self, subquery: &Subquery, batch: &Batch) -> Result<Column> {
        let mut counts = vec![0_u64; batch.len];
        let mut collected = self.lists(if subquery.gather == Gather::Collect {
            batch.len
        } else {
            0
        });
        // Notes the rows found, and stops once `wanted` more of the outer rows are known to have some.
        let mut note = |rows: &[u32], found: &Batch, wanted: &mut usize| -> Flow {
            if let Some(slot) = subquery.result {
                return Ok(collected.extend(rows, found.column(slot))?);
            }
            for (index, &row) in rows.iter().enumerate() {
                let count = &mut counts[row as usize];
                *wanted -= usize::from(*count == 0);
                *count = count.saturating_add(found.weight(index));
            }
            if *wanted == 0 && subquery.gather == Gather::Exists {
                Err(Halt::Enough)
            } else {
                Ok(())
            }
        };
        if subquery
            .steps
            .iter()
            .any(|step| step.gathers() || matches!(step.op, Op::Apply(_)))
        {
            for row in 0..batch.len {
                let (seed, mut wanted) = (batch.row(row), 1);
                let out =
                    &mut |found: Batch| note(&vec![row as u32; found.len], &found, &mut wanted);
                settled(self.run(&subquery.steps, vec![seed.clone()], Some(&seed), out))?;
            }
        } else {
            let (mut all, mut wanted) = (
                batch.clone().with(subquery.origin, row_numbers(batch.len)),
                batch.len,
            );
            all.weights = None;
            let out = &mut |found: Batch| {
                note(
                    &found.column(subquery.origin).nodes(found.len)?,
                    &found,
                    &mut wanted,
                )
            };
            settled(self.push(&subquery.steps, all, out))?;
        }
        match subquery.gather {
            Gather::Exists => Ok(Column::Bools(
                counts.iter().map(|&count| count > 0).collect(),
            )),
            Gather::Count => super::accumulate::counts_column(counts),
            Gather::Collect => self.build(batch.len, |row| {
                Ok(Datum::list(std::mem::take(&mut collected.lists[row])))
            }),
        }
    }
}
