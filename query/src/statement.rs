//! A prepared statement, and how it is run.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use quipu_engine::{Graph, Transaction};

use crate::bind::{Bound, Mention, bind};
use crate::counts::Counts;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::exec::{Batch, Context, Halt, Run, Writer, settled};
use crate::ir::Step;
use crate::options::Options;
use crate::plan::{Plan, explain};
use crate::procedures::Procedures;
use crate::syntax::ast::{Body, Command, Mode};
use crate::syntax::parse;
use crate::value::{Value, to_value};

/// Takes each row, and says whether to go on.
type Rows<'r> = &'r mut dyn FnMut(Vec<Value>) -> ControlFlow<()>;

/// A statement that has been parsed and checked. It can be run any number of times, on any graph
/// and from several threads, and keeps its plan for as long as that suits the graph.
pub struct Statement {
    text: String,
    mode: Mode,
    bound: Bound,
    command: Option<Command>,
    columns: Vec<String>,
    writes: bool,
    plan: Mutex<Option<Arc<Plan>>>,
}

impl Statement {
    pub(crate) fn new(text: &str, procedures: &Procedures) -> Result<Statement> {
        let parsed = parse(text)?;
        let (bound, command) = match parsed.body {
            Body::Query(query) => (bind(text, &query, procedures)?, None),
            Body::Command(command) => (Bound::default(), Some(command)),
            Body::Idle(warning) => {
                let mentions =
                    Vec::from_iter(warning.map(|(text, span)| Mention::Note(text, span)));
                (
                    Bound {
                        mentions,
                        ..Bound::default()
                    },
                    None,
                )
            }
        };
        let columns = match parsed.mode {
            Mode::Run => bound
                .columns
                .iter()
                .map(|column| column.0.to_string())
                .collect(),
            Mode::Explain => ["operator", "details"].map(String::from).to_vec(),
            Mode::Profile => ["operator", "details", "rows"].map(String::from).to_vec(),
        };
        let writes = parsed.mode != Mode::Explain
            && (command.is_some() || bound.steps.iter().any(Step::writes));
        if let Some(name) = &parsed.database {
            let checked = procedures.database.check(&name.text, writes);
            checked.map_err(|error| error.at(name.span))?;
        }
        Ok(Statement {
            text: text.to_owned(),
            mode: parsed.mode,
            bound,
            command,
            columns,
            writes,
            plan: Mutex::default(),
        })
    }

    /// The text that it was prepared from.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The names of the result's columns. A statement that returns nothing has none.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The names of the parameters that it needs, without their `$`.
    pub fn parameters(&self) -> impl Iterator<Item = &str> {
        self.bound
            .parameters
            .iter()
            .map(|parameter| parameter.text.as_str())
    }

    /// Whether it needs a transaction.
    pub fn writes(&self) -> bool {
        self.writes
    }

    /// Whether it has `CALL { … } IN TRANSACTIONS`, and so runs as [`Batches`](crate::Batches).
    pub fn commits_in_batches(&self) -> bool {
        self.writes
            && self
                .bound
                .steps
                .iter()
                .any(|step| step.batching().is_some())
    }

    /// The labels, types and keys that it names and the graph lacks, and the relationships that it
    /// draws in a way that cannot match.
    pub fn warnings(&self, graph: &Graph) -> Vec<Warning> {
        crate::warnings::warnings(&self.bound, self.writes, &self.text, graph)
    }

    /// Runs a statement that does not write. `on_row` gets each row as soon as it is known, on the
    /// calling thread, and can stop the query. Large queries use the current rayon pool.
    pub fn read(
        &self,
        graph: &Graph,
        options: &Options,
        mut on_row: impl FnMut(Vec<Value>) -> ControlFlow<()>,
    ) -> Result<()> {
        if self.writes {
            return Err(Error::new(
                ErrorKind::ReadOnly,
                "the statement writes, and this access is read-only",
            ));
        }
        self.located(|| {
            let (plan, run) = self.start(graph, options)?;
            self.deliver(
                &Context::new(graph, &run),
                &plan,
                &plan.steps,
                vec![Batch::new(1)],
                &mut on_row,
            )
        })
    }

    /// Runs any statement in a transaction, whose earlier writes it sees. All its writes are made
    /// and checked before the first row, and it cannot change provenance.
    ///
    /// After an error the transaction may hold part of the writes, and must be dropped.
    pub fn write(
        &self,
        transaction: &mut Transaction,
        options: &Options,
        mut on_row: impl FnMut(Vec<Value>) -> ControlFlow<()>,
    ) -> Result<Counts> {
        if !self.writes {
            return self
                .read(transaction, options, on_row)
                .map(|()| Counts::default());
        }
        self.located(|| {
            if let Some(batching) = self.bound.steps.iter().find_map(Step::batching) {
                let message =
                    "IN TRANSACTIONS commits on its own, so it cannot run inside a transaction";
                return Err(Error::new(ErrorKind::Semantic, message).at(batching.span));
            }
            let (plan, run) = self.start(transaction, options)?;
            let mut writer = Writer::new(transaction, &run);
            self.command
                .iter()
                .try_for_each(|command| writer.command(command))?;
            let (rows, rest) =
                writer.run_writes(&plan.steps, vec![Batch::new(1)], &Batch::new(1))?;
            let counts = writer.finish()?;
            self.deliver(&writer.context(), &plan, rest, rows.batches, &mut on_row)?;
            Ok(counts)
        })
    }

    pub(crate) fn located<T>(&self, run: impl FnOnce() -> Result<T>) -> Result<T> {
        run().map_err(|error| error.locate(&self.text))
    }

    pub(crate) fn start(&self, graph: &Graph, options: &Options) -> Result<(Arc<Plan>, Run)> {
        let mut parameters = Vec::new();
        for parameter in self
            .bound
            .parameters
            .iter()
            .filter(|_| self.mode != Mode::Explain)
        {
            let missing = || {
                Error::new(
                    ErrorKind::ParameterMissing,
                    format!("the parameter ${} has no value", parameter.text),
                )
            };
            let value = options
                .parameters
                .get(parameter.text.as_str())
                .ok_or_else(missing)
                .and_then(|value| value.to_datum(graph, 0));
            parameters.push(value.map_err(|error| error.at(parameter.span))?);
        }
        let cached = || self.plan.lock().unwrap_or_else(PoisonError::into_inner);
        let known = cached()
            .clone()
            .filter(|plan| plan.suits(graph, options.optimise));
        let plan = match known {
            Some(plan) => plan,
            None => {
                let plan = Arc::new(Plan::new(&self.bound, graph, options.optimise)?);
                cached().insert(plan).clone()
            }
        };
        let run = Run::new(
            parameters,
            options,
            plan.step_count,
            self.mode == Mode::Profile,
        );
        Ok((plan, run))
    }

    /// Runs the last of a plan's steps, which only read, and hands over the result.
    pub(crate) fn deliver(
        &self,
        context: &Context<'_>,
        plan: &Plan,
        steps: &[Step],
        input: Vec<Batch>,
        on_row: Rows<'_>,
    ) -> Result<()> {
        let returns_rows = self.mode == Mode::Run && !self.columns.is_empty();
        if self.mode != Mode::Explain {
            settled(context.run(steps, input, None, &mut |batch| {
                let columns: Vec<_> = self
                    .bound
                    .columns
                    .iter()
                    .map(|column| batch.column(column.1))
                    .collect();
                for row in (0..batch.len).filter(|_| returns_rows) {
                    context.run.check()?;
                    let values = columns
                        .iter()
                        .map(|column| to_value(&column.at(row), context.graph));
                    on_row(values.collect::<Result<_>>()?)
                        .continue_value()
                        .ok_or(Halt::Enough)?;
                }
                Ok(())
            }))?;
        }
        if self.mode != Mode::Run {
            let _ = explain(&plan.steps, &self.bound, &self.text)
                .into_iter()
                .try_for_each(|line| {
                    let rows = context
                        .run
                        .profile
                        .as_ref()
                        .map(|counts| Value::Int(counts[line.id].load(Relaxed) as i64));
                    on_row(
                        [line.operator.into(), line.details.into()]
                            .into_iter()
                            .chain(rows)
                            .collect(),
                    )
                });
        }
        Ok(())
    }
}

impl std::fmt::Debug for Statement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Statement").field(&self.text).finish()
    }
}
