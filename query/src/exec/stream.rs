//! The steps that turn each batch into others without waiting for the rest.

use super::column::NONE;
use super::{BATCH, Batch, Column, Context, Flow, Out};
use crate::error::{Error, ErrorKind};
use crate::functions::range_of;
use crate::ir::{Apply, Call, Expr, Op, Slot, Step};
use crate::procedures::Invocation;
use crate::value::Datum;

/// Each row's own number, as a column that travels with the row through inner steps.
pub(super) fn row_numbers(len: usize) -> Column {
    Column::Nodes((0..len as u32).collect())
}

impl Context<'_> {
    pub(super) fn stream(&self, step: &Step, batch: Batch, out: Out<'_>) -> Flow {
        match &step.op {
            Op::Scan(scan) => self.scan(step, scan, batch, out),
            Op::Expand(expand) => self.expand(step, expand, &batch, out),
            Op::Traverse(traverse) => self.traverse(step, traverse, &batch, out),
            Op::Filter(test) => {
                let rows = self.select(test, &batch)?;
                out(batch.select(&rows, &step.demand))
            }
            Op::Project(slot, value) => {
                let column = self.eval(value, &batch)?;
                out(batch.with(*slot, column).keep(&step.demand))
            }
            Op::Unwind(slot, list) => self.unwind(step, *slot, list, &batch, out),
            Op::Optional { origin, steps } => self.optional(step, *origin, steps, &batch, out),
            Op::Apply(apply) => self.apply(step, apply, batch, out),
            Op::Call(call) => self.call(step, call, &batch, out),
            _ => Err(Error::new(ErrorKind::Semantic, "this clause cannot run here").into()),
        }
    }

    fn unwind(&self, step: &Step, slot: Slot, list: &Expr, batch: &Batch, out: Out<'_>) -> Flow {
        let mut emit =
            |rows: &[u32], items| out(batch.gather(rows, &step.demand).with(slot, items));
        let Some(bounds) = list.as_call("range").filter(|_| batch.len == 1) else {
            return self.flatten(&*self.eval(list, batch)?, batch.len, &mut emit);
        };
        // A range of any length can be unwound, since it is never built.
        let bounds = bounds
            .iter()
            .map(|bound| Ok(self.eval(bound, batch)?.get(0)))
            .collect::<crate::Result<Vec<_>>>()?;
        if bounds.iter().any(Datum::is_null) {
            return Ok(());
        }
        let mut numbers = range_of(&bounds).map_err(|error| error.at(list.span))?;
        while let chunk @ [_, ..] = numbers.by_ref().take(BATCH).collect::<Vec<_>>().as_slice() {
            emit(&vec![0; chunk.len()], Column::Ints(chunk.to_vec()))?;
        }
        Ok(())
    }

    /// Gives the items of each row's list, a batch at a time, with the row that each came from.
    pub(super) fn flatten(
        &self,
        lists: &Column,
        len: usize,
        emit: &mut dyn FnMut(&[u32], Column) -> Flow,
    ) -> Flow {
        let (mut rows, mut items) = (Vec::new(), Vec::new());
        for row in 0..len {
            for item in lists.at(row).as_sequence() {
                rows.push(row as u32);
                items.push(item.clone());
                if rows.len() == BATCH {
                    self.run.check()?;
                    emit(&rows, std::mem::take(&mut items).into())?;
                    rows.clear();
                }
            }
        }
        if rows.is_empty() {
            Ok(())
        } else {
            emit(&rows, items.into())
        }
    }

    /// Inner steps keep their rows in order, so the rows that found nothing are the gaps.
    fn optional(
        &self,
        step: &Step,
        origin: Slot,
        steps: &[Step],
        batch: &Batch,
        out: Out<'_>,
    ) -> Flow {
        let mut next = 0;
        self.push(
            steps,
            batch.clone().with(origin, row_numbers(batch.len)),
            &mut |found| {
                let (mut outer, mut inner) =
                    (Vec::with_capacity(found.len), Vec::with_capacity(found.len));
                for (index, &row) in found.column(origin).nodes(found.len)?.iter().enumerate() {
                    outer.extend((next..row).chain([row]));
                    inner.resize(outer.len() - 1, NONE);
                    inner.push(index as u32);
                    next = row + 1;
                }
                let found = found.keep(&step.demand);
                let mut joined = batch.gather(&outer, &step.demand);
                if found.weights.is_some() {
                    let weight = |(&outer, &inner)| {
                        if inner == NONE {
                            batch.weight(outer as usize)
                        } else {
                            found.weight(inner as usize)
                        }
                    };
                    joined.weights = Some(std::sync::Arc::new(
                        outer.iter().zip(&inner).map(weight).collect(),
                    ));
                }
                out(if inner.len() == found.len {
                    joined.join(&found)
                } else {
                    joined.join(&found.gather_or_null(&inner))
                })
            },
        )?;
        out(batch.gather(&Vec::from_iter(next..batch.len as u32), &step.demand))
    }

    fn apply(&self, step: &Step, apply: &Apply, batch: Batch, out: Out<'_>) -> Flow {
        if apply.outputs.is_empty() {
            return out(batch.keep(&step.demand));
        }
        for row in 0..batch.len {
            let seed = batch.row(row);
            for branch in &apply.branches {
                self.run(branch, vec![seed.clone()], Some(&seed), &mut |found| {
                    out(extended(step, &batch, row, found))
                })?;
            }
        }
        Ok(())
    }

    fn call(&self, step: &Step, call: &Call, batch: &Batch, out: Out<'_>) -> Flow {
        let columns = self.eval_all(&call.arguments, batch)?;
        let mut wanted = vec![false; call.procedure.outputs.len()];
        call.yields
            .iter()
            .for_each(|&(output, slot)| wanted[output] |= step.demand.wants(slot));
        for row in 0..batch.len {
            self.run.check()?;
            let arguments: Vec<_> = columns.iter().map(|column| column.get(row)).collect();
            let invocation = Invocation {
                context: self,
                arguments: &arguments,
                wanted: &wanted,
            };
            let outputs = call
                .procedure
                .run(&invocation)
                .map_err(|error| error.at(call.span))?;
            // A procedure with no outputs lets the row pass.
            let mut found = Batch::new(outputs.first().map_or(1, |column| column.len()));
            for &(output, slot) in call
                .yields
                .iter()
                .filter(|output| step.demand.wants(output.1))
            {
                found.set(slot, outputs[output].clone());
            }
            found
                .chunks()
                .try_for_each(|found| out(extended(step, batch, row, found)))?;
        }
        Ok(())
    }
}

/// What was found for one row, with that row's columns beside it.
pub(super) fn extended(step: &Step, batch: &Batch, row: usize, found: Batch) -> Batch {
    let mut joined = found.join(&batch.row(row)).keep(&step.demand);
    if batch.weights.is_some() {
        joined.multiply(vec![batch.weight(row); joined.len]);
    }
    joined
}
