//! Some rows, as a column for each slot that is still needed.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use super::BATCH;
use super::column::{Column, pick};
use crate::ir::{Demand, Slot};
use crate::value::Datum;

#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub len: usize,
    columns: Vec<(Slot, Arc<Column>)>,
    /// How many rows each one stands for, if any stands for more than itself.
    pub weights: Option<Arc<Vec<u64>>>,
}

static NULLS: LazyLock<Arc<Column>> = LazyLock::new(|| Arc::new(Column::Same(Datum::Null)));

impl Batch {
    /// Rows with no columns yet.
    pub fn new(len: usize) -> Batch {
        Batch {
            len,
            ..Batch::default()
        }
    }

    /// A slot's column. A slot that the batch lacks is null.
    pub fn column(&self, slot: Slot) -> &Arc<Column> {
        self.columns
            .iter()
            .rev()
            .find(|column| column.0 == slot)
            .map_or_else(|| &*NULLS, |column| &column.1)
    }

    /// Adds a column, which hides any that the slot had.
    pub fn set(&mut self, slot: Slot, column: impl Into<Arc<Column>>) {
        self.columns.push((slot, column.into()));
    }

    pub fn with(mut self, slot: Slot, column: impl Into<Arc<Column>>) -> Batch {
        self.set(slot, column);
        self
    }

    /// Adds the columns of `other` for slots that this batch lacks.
    pub fn join(mut self, other: &Batch) -> Batch {
        let own = self.columns.len();
        for column in other.columns.iter().rev() {
            if !self.columns[..own].iter().any(|known| known.0 == column.0) {
                self.columns.push(column.clone());
            }
        }
        self
    }

    pub fn keep(mut self, demand: &Demand) -> Batch {
        self.columns.retain(|column| demand.wants(column.0));
        self
    }

    /// Some of the rows, in the columns that `wanted` accepts.
    pub fn gather_if(&self, rows: &[u32], wanted: impl Fn(Slot) -> bool) -> Batch {
        let mut columns = Vec::with_capacity(self.columns.len() + 2);
        columns.extend(self.columns.iter().filter(|column| wanted(column.0)).map(
            |(slot, column)| {
                let gathered = match &**column {
                    Column::Same(_) => return (*slot, column.clone()),
                    // What one row leads to has that row's values throughout, so work on them is done once.
                    _ if self.len == 1 => Column::Same(column.get(0)),
                    _ => column.gather(rows),
                };
                (*slot, Arc::new(gathered))
            },
        ));
        Batch {
            len: rows.len(),
            columns,
            weights: self
                .weights
                .as_ref()
                .map(|weights| Arc::new(pick(weights, rows))),
        }
    }

    pub fn gather(&self, rows: &[u32], demand: &Demand) -> Batch {
        self.gather_if(rows, |slot| demand.wants(slot))
    }

    /// As [`Batch::gather`], for rows that are in order and do not repeat.
    pub fn select(self, rows: &[u32], demand: &Demand) -> Batch {
        if rows.len() == self.len {
            self.keep(demand)
        } else {
            self.gather(rows, demand)
        }
    }

    fn map(&self, len: usize, change: impl Fn(&Column) -> Column) -> Batch {
        let columns = self
            .columns
            .iter()
            .map(|(slot, column)| (*slot, Arc::new(change(column))))
            .collect();
        Batch {
            len,
            columns,
            weights: None,
        }
    }

    /// As [`Batch::gather`] on every column, with nulls for each row that is `NONE` and no weights.
    pub fn gather_or_null(&self, rows: &[u32]) -> Batch {
        self.map(rows.len(), |column| column.gather_or_null(rows))
    }

    /// One row without its weight, in a form that can be joined to a batch of any length.
    pub fn row(&self, row: usize) -> Batch {
        self.map(1, |column| Column::Same(column.get(row)))
    }

    /// A batch made by [`Batch::row`], repeated.
    pub fn repeated(&self, len: usize) -> Batch {
        Batch {
            len,
            ..self.clone()
        }
    }

    /// A run of rows that have no weights.
    pub fn slice(&self, rows: Range<usize>) -> Batch {
        if rows.len() == self.len {
            self.clone()
        } else {
            self.map(rows.len(), |column| column.slice(rows.clone()))
        }
    }

    /// Rows that have no weights, in batches of the usual size.
    pub fn chunks(&self) -> impl Iterator<Item = Batch> + '_ {
        (0..self.len)
            .step_by(BATCH)
            .map(|start| self.slice(start..self.len.min(start + BATCH)))
    }

    /// Batches that have no weights, as one.
    pub fn concat(mut batches: Vec<Batch>) -> Batch {
        if batches.len() <= 1 {
            return batches.pop().unwrap_or_default();
        }
        let slots: crate::ir::Slots = batches
            .iter()
            .flat_map(|batch| &batch.columns)
            .map(|column| column.0)
            .collect();
        let mut whole = Batch::new(batches.iter().map(|batch| batch.len).sum());
        for slot in slots {
            let mut column = Column::EMPTY;
            for batch in &mut batches {
                let part = batch.column(slot).clone();
                batch.columns.retain(|column| column.0 != slot);
                column.append(if part.same().is_some() {
                    part.flat(batch.len).into_owned()
                } else {
                    Arc::unwrap_or_clone(part)
                });
            }
            whole.set(slot, column);
        }
        whole
    }

    /// Makes each row stand for `counts` times as many.
    pub fn multiply(&mut self, mut counts: Vec<u64>) {
        if let Some(weights) = &self.weights {
            counts
                .iter_mut()
                .zip(weights.iter())
                .for_each(|(count, weight)| *count = count.saturating_mul(*weight));
        }
        self.weights = Some(Arc::new(counts));
    }

    pub fn weight(&self, row: usize) -> u64 {
        self.weights.as_ref().map_or(1, |weights| weights[row])
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.columns
            .iter()
            .map(|column| size_of::<Batch>() + column.1.bytes())
            .sum::<usize>()
            + size_of::<Batch>()
    }
}
