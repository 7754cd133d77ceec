//! Running one statement: its parameters, where it runs, and the ways to take its rows.

use std::ops::ControlFlow;
use std::sync::Arc;

use quipu_engine::{self as engine, Graph};
use serde::de::DeserializeOwned;

use crate::cypher::{Counts, Warning};
use crate::{Cancel, Database, Error, Parameters, Result, Row, Rows, Value, views};

/// A statement that has been parsed and checked. It is cheap to clone, and `Send + Sync`.
///
/// ```
/// let database = quipu::Options::new().in_memory()?;
/// let double = database.prepare("RETURN 2 * $n")?;
/// assert_eq!(database.query(&double).param("n", 21).fetch_first::<i64>()?, Some(42));
/// # Ok::<(), quipu::Error>(())
/// ```
#[derive(Clone)]
pub struct Statement(pub(crate) Arc<quipu_query::Statement>);

impl Statement {
    /// The names of its columns.
    pub fn columns(&self) -> &[String] {
        self.0.columns()
    }

    /// Whether it may change the database.
    pub fn writes(&self) -> bool {
        self.0.writes()
    }

    /// Whether it has `CALL { … } IN TRANSACTIONS`. Such a statement runs only on a [`Database`],
    /// and the batches that it has committed stay if it fails or is cancelled.
    pub fn commits_in_batches(&self) -> bool {
        self.0.commits_in_batches()
    }
}

impl std::fmt::Debug for Statement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Statement").field(&self.0.text()).finish()
    }
}

/// What a query can be made from.
#[derive(Clone, Copy, Debug)]
pub enum Cypher<'a> {
    /// The text of one statement.
    Text(&'a str),
    /// A statement from [`Database::prepare`].
    Prepared(&'a Statement),
}

impl<'a, T: AsRef<str> + ?Sized> From<&'a T> for Cypher<'a> {
    fn from(text: &'a T) -> Self {
        Self::Text(text.as_ref())
    }
}

impl<'a> From<&'a Statement> for Cypher<'a> {
    fn from(statement: &'a Statement) -> Self {
        Self::Prepared(statement)
    }
}

/// What a statement did, apart from its rows.
#[derive(Clone, Debug)]
pub struct Summary {
    statement: Statement,
    changes: Counts,
}

impl Summary {
    /// The names of its columns.
    pub fn columns(&self) -> &[String] {
        self.statement.columns()
    }

    /// What it created, set and deleted.
    pub fn changes(&self) -> &Counts {
        &self.changes
    }
}

/// Where a query runs.
pub(crate) enum Target<'a> {
    Latest,
    Snapshot(&'a Graph),
    /// Empty once a statement has failed.
    Transaction(&'a mut Option<engine::Transaction>),
}

/// A statement that is about to run. Give it its parameters, then take its rows with
/// [`fetch`](Self::fetch), [`rows`](Self::rows) or [`for_each`](Self::for_each), or
/// [`run`](Self::run) it for its effect.
#[must_use = "a query does nothing until it is run"]
pub struct Query<'a> {
    database: &'a Database,
    target: Target<'a>,
    cypher: Cypher<'a>,
    options: quipu_query::Options,
    on_warning: Option<&'a (dyn Fn(&Warning) + Sync)>,
}

impl<'a> Query<'a> {
    pub(crate) fn new(database: &'a Database, target: Target<'a>, cypher: Cypher<'a>) -> Self {
        Self {
            database,
            target,
            cypher,
            options: Default::default(),
            on_warning: None,
        }
    }

    /// Sets `$name`.
    pub fn param(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.options
            .parameters
            .insert(name.to_owned(), value.into());
        self
    }

    /// Sets several parameters.
    pub fn params(mut self, parameters: Parameters) -> Self {
        self.options.parameters.extend(parameters);
        self
    }

    /// Lets another thread stop the query, which then fails and changes nothing.
    ///
    /// ```
    /// use quipu::{Cancel, Error, cypher::ErrorKind};
    ///
    /// let (database, cancel) = (quipu::Options::new().in_memory()?, Cancel::default());
    /// let endless = database.query("UNWIND range(1, 1000000000000) AS n RETURN sum(n)").cancel_with(&cancel);
    /// std::thread::spawn(move || cancel.cancel());
    /// assert!(matches!(endless.run(), Err(Error::Query(error)) if error.kind() == ErrorKind::Cancelled));
    /// # Ok::<(), quipu::Error>(())
    /// ```
    pub fn cancel_with(mut self, cancel: &Cancel) -> Self {
        self.options.cancel = cancel.clone();
        self
    }

    /// Sets how many bytes the query may hold before it fails. The default is 2 GiB.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.options.memory_limit = bytes;
        self
    }

    /// Asks to be told of the parts of the query that can match nothing, such as a misspelt label.
    pub fn on_warning(mut self, warn: &'a (dyn Fn(&Warning) + Sync)) -> Self {
        self.on_warning = Some(warn);
        self
    }

    /// Runs the statement and discards its rows.
    pub fn run(self) -> Result<Summary> {
        self.execute(&mut |_, _| ControlFlow::Continue(()))
    }

    /// Runs the statement and collects its rows.
    pub fn rows(self) -> Result<Rows> {
        let mut rows = Vec::new();
        let summary = self.execute(&mut |_, row| {
            rows.push(row);
            ControlFlow::Continue(())
        })?;
        Ok(Rows::new(summary, rows))
    }

    /// Runs the statement and reads each row as [`Row::parse`] does.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Square { n: u32, square: u32 }
    ///
    /// let database = quipu::Options::new().in_memory()?;
    /// let squares: Vec<Square> = database.query("UNWIND [2, 3] AS n RETURN n, n * n AS square").fetch()?;
    /// assert_eq!((squares[1].n, squares[1].square), (3, 9));
    /// # Ok::<(), quipu::Error>(())
    /// ```
    pub fn fetch<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        self.rows()?.iter().map(|row| row.parse()).collect()
    }

    /// As [`fetch`](Self::fetch), but stops at the first row.
    pub fn fetch_first<T: DeserializeOwned>(self) -> Result<Option<T>> {
        let mut first = None;
        let summary = self.execute(&mut |_, row| {
            first = Some(row);
            ControlFlow::Break(())
        })?;
        first
            .map(|values| Row::new(summary.columns(), &values).parse())
            .transpose()
    }

    /// Runs the statement and hands over each row as it is made, until `visit` breaks. Breaking
    /// leaves a statement's writes whole.
    ///
    /// ```
    /// use std::ops::ControlFlow::{Break, Continue};
    ///
    /// let database = quipu::Options::new().in_memory()?;
    /// let mut sum = 0;
    /// database.query("UNWIND range(1, 1000000000000) AS n RETURN n").for_each(|row| {
    ///     sum += row.values()[0].as_int().unwrap_or(0);
    ///     if sum < 10 { Continue(()) } else { Break(()) }
    /// })?;
    /// assert_eq!(sum, 10);
    /// # Ok::<(), quipu::Error>(())
    /// ```
    pub fn for_each(self, mut visit: impl FnMut(Row) -> ControlFlow<()> + Send) -> Result<Summary> {
        self.execute(&mut |columns, values| visit(Row::new(columns, &values)))
    }

    fn execute(self, visit: &mut Visit) -> Result<Summary> {
        let Self {
            database,
            target,
            cypher,
            options,
            on_warning,
        } = self;
        let prepare = || match cypher {
            Cypher::Text(text) => database.prepare(text),
            Cypher::Prepared(statement) => Ok(statement.clone()),
        };
        let warn = |statement: &Statement, graph: &Graph| {
            on_warning.inspect(|warn| statement.0.warnings(graph).iter().for_each(warn));
        };
        // The wait for the write lock stays outside the pool, which the lock's holder needs.
        let threads = &database.0.threads;
        let read = |statement: Statement, graph: &Graph, visit: &mut Visit| {
            let on_row = |row| visit(statement.columns(), row);
            warn(&statement, graph);
            threads.run(|| statement.0.read(graph, &options, on_row))?;
            Ok(Summary {
                statement,
                changes: Counts::default(),
            })
        };
        let write = |statement: Statement, tx: &mut engine::Transaction, visit: &mut Visit| {
            let on_row = |row| visit(statement.columns(), row);
            warn(&statement, tx);
            let changes = threads.run(|| statement.0.write(tx, &options, on_row))?;
            Ok::<_, Error>(Summary { statement, changes })
        };

        match target {
            Target::Snapshot(graph) => read(prepare()?, graph, visit),
            Target::Transaction(open) => {
                // Any error leaves the transaction taken, and so rolls it back.
                let mut tx = open.take().ok_or(Error::Aborted)?;
                let summary = write(prepare()?, &mut tx, visit)?;
                *open = Some(tx);
                Ok(summary)
            }
            Target::Latest => {
                let statement = prepare()?;
                if !statement.writes() {
                    return read(statement, &*database.0.store.snapshot()?, visit);
                }
                let (summary, rows) = if statement.commits_in_batches() {
                    warn(&statement, &*database.0.store.snapshot()?);
                    let (rows, changes) = crate::batches::run(database, &statement.0, &options)?;
                    (Summary { statement, changes }, rows)
                } else {
                    let mut tx = database.begin_query(&options.cancel)?;
                    let mut rows = Vec::new();
                    let summary = write(statement, &mut tx, &mut |_, row| {
                        rows.push(row);
                        ControlFlow::Continue(())
                    })?;
                    threads.run(|| views::commit(database, tx))?;
                    (summary, rows)
                };
                let _ = rows
                    .into_iter()
                    .try_for_each(|row| visit(summary.columns(), row));
                Ok(summary)
            }
        }
    }
}

impl std::fmt::Debug for Query<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Query").field(&self.cypher).finish()
    }
}

/// Takes the names of the columns and one row.
type Visit<'a> = dyn FnMut(&[String], Vec<Value>) -> ControlFlow<()> + Send + 'a;
