//! Runs the steps that write. All the rows for a write are found before it starts, so that a query
//! never trips over its own changes.

use std::sync::atomic::Ordering::Relaxed;

use quipu_engine::{Change as Logged, IndexDef, Transaction};

use super::memory::{Held, Table};
use super::stream::extended;
use super::{Batch, Column, Context, Run};
use crate::counts::Counts;
use crate::error::{Error, ErrorKind, Result};
use crate::ir::{Apply, Assignment, Change, Element, Expr, Merge, Op, Shape, Step};
use crate::syntax::ast::Command;
use crate::syntax::with_stack;
use crate::value::{Datum, to_stored};

/// About what the store needs to remember one change until it commits.
const BYTES_PER_CHANGE: usize = 128;

pub struct Writer<'w> {
    transaction: &'w mut Transaction,
    run: &'w Run,
    /// How many changes the transaction had before this statement.
    earlier_changes: usize,
    /// How many it had when memory was last counted.
    charged_changes: usize,
    held: Held<'w>,
    counts: Counts,
}

impl<'w> Writer<'w> {
    pub fn new(transaction: &'w mut Transaction, run: &'w Run) -> Self {
        transaction.guard_provenance(true);
        let earlier_changes = transaction.changes().len();
        Writer {
            earlier_changes,
            charged_changes: earlier_changes,
            transaction,
            run,
            held: run.memory.hold(),
            counts: Counts::default(),
        }
    }

    pub fn context(&self) -> Context<'_> {
        Context::new(self.transaction, self.run)
    }

    /// Checks the statement's writes as a whole, and counts them.
    pub fn finish(&mut self) -> Result<Counts> {
        self.transaction.validate()?;
        let mut counts = self.counts;
        for change in &self.transaction.changes()[self.earlier_changes..] {
            *match change {
                Logged::NodeCreated(_) => &mut counts.nodes_created,
                Logged::NodeDeleted(_) => &mut counts.nodes_deleted,
                Logged::EdgeCreated(_) => &mut counts.relationships_created,
                Logged::EdgeDeleted(_) => &mut counts.relationships_deleted,
                Logged::LabelAdded(..) => &mut counts.labels_added,
                Logged::LabelRemoved(..) => &mut counts.labels_removed,
                Logged::NodeProperty(..) | Logged::EdgeProperty(..) => &mut counts.properties_set,
            } += 1;
        }
        Ok(counts)
    }

    /// Runs the steps up to the last that writes. Returns its rows, and the steps that remain.
    pub fn run_writes<'s>(
        &mut self,
        mut steps: &'s [Step],
        input: Vec<Batch>,
        seed: &Batch,
    ) -> Result<(Table<'w>, &'s [Step])> {
        let mut rows = self.run.memory.table();
        input.into_iter().try_for_each(|batch| rows.push(batch))?;
        while let Some(at) = steps.iter().position(Step::writes) {
            let found = self.context().collect(
                &steps[..at],
                rows.batches,
                Some(seed),
                self.run.memory.table(),
            )?;
            rows = self.run.memory.table();
            self.write(&steps[at], found.batches, &mut rows)?;
            self.run
                .count_rows(&steps[at], rows.batches.iter().map(|batch| batch.len).sum());
            steps = &steps[at + 1..];
        }
        Ok((rows, steps))
    }

    /// Runs some of a statement's own steps to their end.
    pub fn run_all(&mut self, steps: &[Step], input: Vec<Batch>) -> Result<Vec<Batch>> {
        let (rows, rest) = self.run_writes(steps, input, &Batch::new(1))?;
        let table = self.run.memory.table();
        Ok(self
            .context()
            .collect(rest, rows.batches, None, table)?
            .batches)
    }

    fn write(&mut self, step: &Step, batches: Vec<Batch>, results: &mut Table<'w>) -> Result<()> {
        if let Op::Delete { detach, targets } = &step.op {
            self.delete(*detach, targets, &batches)?;
        }
        for mut batch in batches {
            // Rows that make several of their own are put together again, to keep batches large.
            let mut parts = self.run.memory.table();
            match &step.op {
                Op::Create(elements) => batch = self.create(elements, batch, false)?,
                Op::Set(assignments) => self.assign(assignments, &batch)?,
                Op::Merge(merge) => (0..batch.len).try_for_each(|row| {
                    parts.push(self.merge(merge, batch.row(row))?.keep(&step.demand))
                })?,
                Op::Apply(apply) => (0..batch.len).try_for_each(|row| {
                    with_stack(|| self.apply(step, apply, &batch, row, &mut parts))
                })?,
                _ => {}
            }
            match step.op {
                Op::Merge(_) | Op::Apply(_) => Batch::concat(parts.batches)
                    .chunks()
                    .try_for_each(|batch| results.push(batch))?,
                _ => results.push(batch.keep(&step.demand))?,
            }
        }
        Ok(())
    }

    /// Stops here if the query is cancelled or its changes have outgrown the memory limit.
    fn check(&mut self) -> Result<()> {
        self.run.check()?;
        let changes = self.transaction.changes().len();
        self.held.grow(
            BYTES_PER_CHANGE * (changes - std::mem::replace(&mut self.charged_changes, changes)),
        )
    }

    fn apply(
        &mut self,
        step: &Step,
        apply: &Apply,
        batch: &Batch,
        row: usize,
        results: &mut Table<'w>,
    ) -> Result<()> {
        let seed = batch.row(row);
        for branch in &apply.branches {
            let (rows, rest) = self.run_writes(branch, vec![seed.clone()], &seed)?;
            if !apply.outputs.is_empty() {
                let found = self.context().collect(
                    rest,
                    rows.batches,
                    Some(&seed),
                    self.run.memory.table(),
                )?;
                found
                    .batches
                    .into_iter()
                    .try_for_each(|found| results.push(extended(step, batch, row, found)))?;
            }
        }
        if apply.outputs.is_empty() {
            results.push(seed.keep(&step.demand))
        } else {
            Ok(())
        }
    }

    /// Creates each element for every row. `MERGE` refuses nulls, since it could never find them again.
    fn create(&mut self, elements: &[Element], mut batch: Batch, merging: bool) -> Result<Batch> {
        for element in elements {
            let maps = element
                .properties
                .as_ref()
                .map(|map| self.context().eval(map, &batch))
                .transpose()?;
            let mut create = |row| {
                self.check()?;
                let created = self.create_one(&element.shape, &batch, row)?;
                let map = maps.as_ref().map(|maps| maps.at(row));
                for (key, value) in map
                    .as_deref()
                    .map(Datum::entries)
                    .transpose()?
                    .into_iter()
                    .flat_map(|map| map.iter())
                {
                    if merging && value.is_null() {
                        return Err(Error::new(
                            ErrorKind::Semantic,
                            format!("MERGE cannot use null as the value of `{key}`"),
                        ));
                    }
                    self.set_property(&created, key, value)?;
                }
                Ok(created)
            };
            let created = (0..batch.len)
                .map(&mut create)
                .collect::<Result<Column>>()
                .map_err(|error| error.at(element.span))?;
            batch.set(
                element.slot,
                if batch.len == 1 {
                    Column::Same(created.get(0))
                } else {
                    created
                },
            );
        }
        Ok(batch)
    }

    fn create_one(&mut self, shape: &Shape, batch: &Batch, row: usize) -> Result<Datum> {
        Ok(match shape {
            Shape::Node(labels) => Datum::Node(
                self.transaction.create_node(
                    &labels
                        .iter()
                        .map(|label| label.text.as_str())
                        .collect::<Vec<_>>(),
                )?,
            ),
            Shape::Edge { from, name, to } => {
                let end = |slot| match &*batch.column(slot).at(row) {
                    Datum::Null => Err(Error::new(
                        ErrorKind::Semantic,
                        "a relationship cannot start or end at null",
                    )),
                    end => end.node(),
                };
                Datum::Edge(
                    self.transaction
                        .create_edge(end(*from)?, &name.text, end(*to)?)?,
                )
            }
        })
    }

    fn merge(&mut self, merge: &Merge, row: Batch) -> Result<Batch> {
        let found = self.context().collect(
            &merge.find,
            vec![row.clone()],
            None,
            self.run.memory.table(),
        )?;
        let (rows, assignments) = match Batch::concat(found.batches) {
            found if found.len > 0 => (found.join(&row), &merge.on_match),
            _ => (self.create(&merge.create, row, true)?, &merge.on_create),
        };
        self.assign(assignments, &rows)?;
        Ok(rows)
    }

    fn set_property(&mut self, target: &Datum, key: &str, value: &Datum) -> Result<()> {
        let stored = to_stored(value)?;
        self.held.grow(value.bytes())?;
        match *target {
            Datum::Node(node) => self.transaction.set_node_property(node, key, stored)?,
            Datum::Edge(edge) => self.transaction.set_edge_property(edge, key, stored)?,
            _ => return Err(target.is_not("a node or relationship")),
        };
        Ok(())
    }

    /// Row by row, so that `SET n.count = n.count + 1` sees what earlier rows have set.
    fn assign(&mut self, assignments: &[Assignment], batch: &Batch) -> Result<()> {
        for row in (0..batch.len)
            .filter(|_| !assignments.is_empty())
            .map(|row| batch.row(row))
        {
            self.check()?;
            assignments.iter().try_for_each(|one| {
                self.assign_one(one, &row)
                    .map_err(|error| error.at(one.span))
            })?;
        }
        Ok(())
    }

    fn value(&self, expr: &Expr, row: &Batch) -> Result<Datum> {
        Ok(self.context().eval(expr, row)?.get(0))
    }

    fn assign_one(&mut self, assignment: &Assignment, row: &Batch) -> Result<()> {
        let target = self.value(&assignment.target, row)?;
        match &assignment.change {
            _ if target.is_null() => {}
            Change::Property(key, value) => self.set_property(
                &target,
                self.value(key, row)?.text()?,
                &self.value(value, row)?,
            )?,
            Change::Properties { map, replace } => {
                let mut entries = self.context().properties(&self.value(map, row)?)?;
                if *replace {
                    let dropped = self
                        .context()
                        .properties(&target)?
                        .into_iter()
                        .map(|(key, _)| (key, Datum::Null));
                    entries = Datum::map(dropped.chain(entries)).entries()?.to_vec();
                }
                entries
                    .iter()
                    .try_for_each(|(key, value)| self.set_property(&target, key, value))?;
            }
            Change::Labels { labels, add } => {
                let change = if *add {
                    Transaction::add_label
                } else {
                    Transaction::remove_label
                };
                for label in labels {
                    change(self.transaction, target.node()?, &label.text)
                        .map_err(|error| Error::from(error).at(label.span))?;
                }
            }
        }
        Ok(())
    }

    /// Deletes all the relationships first, so that a node may be named before its own.
    fn delete(&mut self, detach: bool, targets: &[Expr], batches: &[Batch]) -> Result<()> {
        let (mut nodes, mut edges) = (Vec::new(), Vec::new());
        for (batch, target) in batches
            .iter()
            .flat_map(|batch| targets.iter().map(move |target| (batch, target)))
        {
            let values = self.context().eval(target, batch)?;
            for row in 0..values.len() {
                match &*values.at(row) {
                    Datum::Null => {}
                    Datum::Node(node) => nodes.push((*node, target.span)),
                    Datum::Edge(edge) => edges.push((*edge, target.span)),
                    Datum::Path(walk) => {
                        nodes.extend(walk.nodes.iter().map(|&node| (node, target.span)));
                        edges.extend(walk.edges.iter().map(|&edge| (edge, target.span)));
                    }
                    other => {
                        return Err(other.is_not("a node, relationship or path").at(target.span));
                    }
                }
            }
        }
        self.run.has_deleted.store(true, Relaxed);
        let delete_node = if detach {
            Transaction::detach_delete_node
        } else {
            Transaction::delete_node
        };
        for (positions, delete) in [
            (edges, Transaction::delete_edge as fn(&mut _, _) -> _),
            (nodes, delete_node),
        ] {
            for (position, span) in positions {
                self.check()?;
                delete(self.transaction, position).map_err(|error| Error::from(error).at(span))?;
            }
        }
        Ok(())
    }

    pub fn command(&mut self, command: &Command) -> Result<()> {
        let noun = |unique| if unique { "constraint" } else { "index" };
        let refuse = |kind, message: String, span| Err(Error::new(kind, message).at(span));
        match command {
            Command::CreateIndex {
                name,
                label,
                keys,
                unique,
                if_absent,
            } => {
                let keys: Vec<_> = keys.iter().map(|key| key.text.to_string()).collect();
                let usual = || format!("{}_{}_{}", noun(*unique), label.text, keys.join("_"));
                let name = name
                    .as_ref()
                    .map_or_else(usual, |name| name.text.to_string());
                let index = IndexDef {
                    name: name.clone(),
                    label: label.text.to_string(),
                    keys,
                    unique: *unique,
                };
                let added = self
                    .transaction
                    .create_index(index)
                    .map_err(|error| Error::from(error).at(label.span))?;
                if !added && !if_absent {
                    return refuse(
                        ErrorKind::AlreadyExists,
                        format!(
                            "`{name}`, or the same {} under another name, exists already; add IF NOT EXISTS",
                            noun(*unique)
                        ),
                        label.span,
                    );
                }
                *if *unique {
                    &mut self.counts.constraints_added
                } else {
                    &mut self.counts.indexes_added
                } += u64::from(added);
            }
            Command::DropIndex {
                name,
                unique,
                if_present,
            } => {
                let known = self
                    .transaction
                    .catalog()
                    .indexes()
                    .iter()
                    .any(|index| index.name == name.text && index.unique == *unique);
                if !known && !if_present {
                    return refuse(
                        ErrorKind::Semantic,
                        format!("there is no {} named `{}`", noun(*unique), name.text),
                        name.span,
                    );
                }
                let removed = known && self.transaction.drop_index(&name.text)?;
                *if *unique {
                    &mut self.counts.constraints_removed
                } else {
                    &mut self.counts.indexes_removed
                } += u64::from(removed);
            }
        }
        Ok(())
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.transaction.guard_provenance(false);
    }
}
