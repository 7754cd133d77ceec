//! Runs a statement that commits as it goes: one with `CALL { … } IN TRANSACTIONS`.
//!
//! One transaction finds the rows for the subquery, each batch of those has its own, and a last
//! one runs what follows.

use std::collections::VecDeque;
use std::ops::ControlFlow::Continue;
use std::sync::Arc;

use quipu_engine::Transaction;

use crate::error::{Error, Result};
use crate::exec::{Batch, Run, Writer};
use crate::exec::{Carried, Gone};
use crate::ir::{Batching, Op, Slots, Step};
use crate::plan::Plan;
use crate::syntax::ast::OnError;
use crate::value::Datum;
use crate::{Counts, Options, Statement, Value};

/// A run of a statement that [commits in batches](Statement::commits_in_batches).
///
/// Until it has a result, begin a transaction, call [`run_next`](Self::run_next), commit, and say
/// how that went with [`committed`](Self::committed) or [`failed`](Self::failed).
pub struct Batches<'a> {
    statement: &'a Statement,
    options: &'a Options,
    started: Option<Started>,
    /// The step that `waiting` waits for, or if there is none, that `passed` goes to.
    step: usize,
    waiting: VecDeque<Carried>,
    passed: Vec<Carried>,
    passed_bytes: usize,
    /// What the transaction that is not yet committed has done.
    pending: Option<(Progress, Counts)>,
    transactions: usize,
    counts: Counts,
    result: Option<Vec<Vec<Value>>>,
}

struct Started {
    plan: Arc<Plan>,
    run: Run,
    /// The parameters, if they hold nodes or relationships.
    parameters: Option<Carried>,
}

enum Progress {
    /// The batches for the step at this index.
    Found(usize, VecDeque<Carried>),
    /// The rows that one batch gave.
    Ran(Carried),
    Ended(Vec<Vec<Value>>),
}

impl<'a> Batches<'a> {
    /// A run that has done nothing yet.
    pub fn new(statement: &'a Statement, options: &'a Options) -> Self {
        Self {
            statement,
            options,
            started: None,
            step: 0,
            waiting: VecDeque::new(),
            passed: vec![Carried::seed()],
            passed_bytes: 0,
            pending: None,
            transactions: 0,
            counts: Counts::default(),
            result: None,
        }
    }

    /// The statement's rows and what it changed, once its last transaction is committed.
    pub fn take_result(&mut self) -> Option<(Vec<Vec<Value>>, Counts)> {
        Some((self.result.take()?, self.counts))
    }

    /// Does the work of the next transaction. After an error that must be dropped.
    pub fn run_next(&mut self, transaction: &mut Transaction) -> Result<()> {
        let statement = self.statement;
        self.pending = Some(statement.located(|| self.advance(transaction))?);
        Ok(())
    }

    /// Moves on, since the transaction is durable.
    pub fn committed(&mut self) {
        let Some((progress, counts)) = self.pending.take() else {
            return;
        };
        self.counts += counts;
        match progress {
            Progress::Found(step, batches) => {
                self.step = step + usize::from(batches.is_empty());
                (self.waiting, self.passed, self.passed_bytes) = (batches, Vec::new(), 0);
            }
            Progress::Ran(rows) => {
                self.waiting.pop_front();
                self.pass(rows, true, None);
            }
            Progress::Ended(rows) => self.result = Some(rows),
        }
    }

    /// Moves on from a transaction that was rolled back, and says whether the statement asks for
    /// that with `ON ERROR`. If not, it has failed.
    pub fn failed(&mut self, cause: &str) -> bool {
        self.pending = None;
        let on_error = self.batching().map_or(OnError::Fail, |one| one.on_error);
        let Some(rows) = self.waiting.pop_front_if(|_| on_error != OnError::Fail) else {
            return false;
        };
        self.pass(rows, true, Some(cause));
        while let Some(rows) = self.waiting.pop_front_if(|_| on_error == OnError::Break) {
            self.pass(rows, false, None);
        }
        true
    }

    fn batching(&self) -> Option<&Batching> {
        self.started.as_ref()?.plan.steps.get(self.step)?.batching()
    }

    /// Hands on the rows of a batch that is no longer waiting.
    fn pass(&mut self, mut rows: Carried, has_started: bool, error: Option<&str>) {
        self.transactions += 1;
        if let Some(slot) = self.batching().and_then(|one| one.status) {
            let id = has_started.then(|| format!("batch-{}", self.transactions));
            let status = [
                ("started", has_started.into()),
                ("committed", (has_started && error.is_none()).into()),
                ("transactionId", id.into()),
                ("errorMessage", error.into()),
            ];
            rows.set(
                slot,
                Datum::map(status.map(|(key, value)| (key.into(), value))),
            );
        }
        self.passed_bytes += rows.bytes();
        self.passed.push(rows);
        self.step += usize::from(self.waiting.is_empty());
    }

    fn advance(&mut self, transaction: &mut Transaction) -> Result<(Progress, Counts)> {
        let Started {
            plan,
            run,
            parameters,
        } = match &mut self.started {
            Some(started) => started,
            none => {
                let (plan, run) = self.statement.start(transaction, self.options)?;
                let parameters = Carried::of_values(&run.parameters, transaction)?;
                none.insert(Started {
                    plan,
                    run,
                    parameters,
                })
            }
        };
        if let Some(parameters) = parameters {
            run.parameters = parameters.values_in(transaction)?;
        }
        run.check()?;
        run.memory.allow(self.passed_bytes)?;
        let steps = &plan.steps[self.step..];

        if let Some(batch) = self.waiting.front() {
            let input = batch.rows_in(transaction, Gone::Null)?.chunks().collect();
            let mut writer = Writer::new(transaction, run);
            let rows = Batch::concat(writer.run_all(&steps[..1], input)?);
            let slots = steps[0].demand.slots.iter().copied().collect();
            let rows = Carried::new(&rows, slots, writer.context().graph)?;
            return Ok((Progress::Ran(rows), writer.finish()?));
        }

        let mut input = Vec::new();
        for rows in &self.passed {
            input.extend(rows.rows_in(transaction, Gone::Empty)?.chunks());
        }
        let mut writer = Writer::new(transaction, run);
        if let Some(at) = steps.iter().position(|step| step.batching().is_some()) {
            let found = Batch::concat(writer.run_all(&steps[..at], input)?);
            let batches = cut(&found, &steps[at], &writer)?;
            return Ok((Progress::Found(self.step + at, batches), writer.finish()?));
        }
        let (found, rest) = writer.run_writes(steps, input, &Batch::new(1))?;
        let (counts, mut rows) = (writer.finish()?, Vec::new());
        let keep = &mut |row| {
            rows.push(row);
            Continue(())
        };
        self.statement
            .deliver(&writer.context(), plan, rest, found.batches, keep)?;
        Ok((Progress::Ended(rows), counts))
    }
}

/// Cuts the rows for a step into the batches that it asks for.
fn cut(found: &Batch, step: &Step, writer: &Writer<'_>) -> Result<VecDeque<Carried>> {
    let (Op::Apply(apply), Some(batching)) = (&step.op, step.batching()) else {
        return Ok(VecDeque::new());
    };
    let context = writer.context();
    let size = context.eval(&batching.rows, &Batch::new(1))?.get(0);
    let size = size.int().ok().and_then(|size| usize::try_from(size).ok());
    let size = size.filter(|&size| size > 0).ok_or_else(|| {
        Error::argument("a batch has a positive number of rows").at(batching.rows.span)
    })?;
    let slots: Slots = step
        .demand
        .slots
        .iter()
        .chain(&apply.imports)
        .copied()
        .collect();
    let batch = |start: usize| {
        let rows = found.slice(start..found.len.min(start.saturating_add(size)));
        Carried::new(&rows, slots.clone(), context.graph)
    };
    (0..found.len).step_by(size).map(batch).collect()
}

impl std::fmt::Debug for Batches<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Batches").field(self.statement).finish()
    }
}
