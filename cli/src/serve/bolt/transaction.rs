//! A client's transaction: what it sees, when it takes the write lock, and what it reports.

use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use quipu::cypher::{Counts, Warning};
use quipu::{Error, Parameters, Snapshot, Statement, StoreError};
use serde_json::{Value as Json, json};

use super::alarm::Alarm;
use super::failure::{ACCESS_MODE, FORBIDDEN, LOCK_TIMEOUT, NO_THREADS, Stop};
use super::message::{Fetch, Settings};
use super::results::{Delivery, Results};
use super::wire::Wire;
use super::{DEFAULT_NAME, Server};

const LOCK_WAIT: Duration = Duration::from_secs(30);
/// Drivers want one with each commit. It need say nothing, since no reader lags behind.
const BOOKMARK: &str = "quipu:latest";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// From `BEGIN` to `COMMIT`.
    Explicit,
    /// One statement, which commits when its last row has been fetched.
    Auto,
}

enum View {
    /// Each statement reads the latest commit, so a transaction that might write and never does
    /// waits for nobody.
    Latest,
    /// For a transaction that cannot write.
    Snapshot(Snapshot),
    /// From the first write on.
    Writing(quipu::Transaction),
}

pub struct Transaction {
    kind: Kind,
    view: View,
    read_only: bool,
    warnings: bool,
    database_name: String,
    results: Results,
    alarm: Option<Alarm>,
}

impl Transaction {
    pub fn begin(
        server: &Server,
        wire: &mut Wire,
        kind: Kind,
        settings: Settings,
        warnings: bool,
    ) -> Result<Box<Self>, Stop> {
        let view = if settings.read_only || !server.allows_writes {
            View::Snapshot(server.database.snapshot()?)
        } else {
            View::Latest
        };
        let database_name = settings.database.unwrap_or_else(|| DEFAULT_NAME.to_owned());
        server.database.check_name(&database_name, false)?;
        let timeout = settings.timeout;
        wire.stakes.deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Ok(Box::new(Self {
            kind,
            view,
            read_only: settings.read_only,
            warnings: settings.warnings.unwrap_or(warnings),
            database_name,
            results: Results::default(),
            alarm: timeout
                .map(|timeout| Alarm::set(timeout, wire.cancel.clone()))
                .transpose()
                .map_err(|error| Stop::failed(NO_THREADS, error.to_string()))?,
        }))
    }

    pub fn is_explicit(&self) -> bool {
        self.kind == Kind::Explicit
    }

    /// Runs a statement, answering its `RUN` and the fetches that follow it directly. Returns the
    /// transaction if it is still open.
    pub fn run(
        mut self: Box<Self>,
        server: &Server,
        wire: &mut Wire,
        cypher: &str,
        parameters: Parameters,
    ) -> Result<Option<Box<Self>>, Stop> {
        let started = Instant::now();
        wire.stakes.check_deadline()?;
        let statement = server.database.prepare(cypher)?;
        if statement.writes() {
            self.check_access(server)?;
            if self.is_explicit() || !statement.commits_in_batches() {
                self.start_writing(server, wire)?;
            }
        }
        let notifications = Mutex::new(Vec::new());
        let warn = |warning: &Warning| {
            let mut all = notifications.lock().unwrap_or_else(PoisonError::into_inner);
            all.push(notification(warning));
        };
        let is_explicit = self.is_explicit();
        let query = match &mut self.view {
            View::Latest if statement.commits_in_batches() => server.patient.query(&statement),
            View::Latest => server.database.query(&statement),
            View::Snapshot(snapshot) => snapshot.query(&statement),
            View::Writing(transaction) => transaction.query(&statement),
        };
        let mut query = query.params(parameters).cancel_with(&wire.cancel);
        if self.warnings {
            query = query.on_warning(&warn);
        }

        let columns = statement.columns();
        let mut delivery = Delivery::new(wire, &mut self.results, columns, is_explicit, started);
        let mut stopped = None;
        let summary = query.for_each(|row| {
            delivery.offer(row.values()).unwrap_or_else(|stop| {
                stopped = Some(stop);
                ControlFlow::Break(())
            })
        });
        let changes = match (stopped, summary) {
            (None, Ok(summary)) => *summary.changes(),
            (Some(stop), _) => return Err(stop),
            // The alarm cancels a query as a `RESET` does.
            (None, Err(error)) => return wire.stakes.check_deadline().and(Err(error.into())),
        };

        let mut summary = summarise(&statement, &changes);
        summary["db"] = self.database_name.as_str().into();
        summary["t_last"] = (started.elapsed().as_millis() as u64).into();
        let notifications = notifications.into_inner().unwrap_or_default();
        if !notifications.is_empty() {
            summary["notifications"] = notifications.into();
        }
        let last_answer = delivery.finish(summary)?;
        self.conclude(wire, last_answer)
    }

    /// Answers a fetch from a result that is being held.
    pub fn fetch(
        mut self: Box<Self>,
        wire: &mut Wire,
        fetch: Fetch,
    ) -> Result<Option<Box<Self>>, Stop> {
        let last_answer = self.results.fetch(wire, fetch)?;
        self.conclude(wire, last_answer)
    }

    /// Sends a result's summary, if it has come to its end.
    fn conclude(
        self: Box<Self>,
        wire: &mut Wire,
        summary: Option<Json>,
    ) -> Result<Option<Box<Self>>, Stop> {
        match summary {
            Some(summary) if self.is_explicit() => wire.succeed(summary),
            Some(summary) => {
                let answer = self.commit(wire, summary)?;
                wire.succeed(answer);
                return Ok(None);
            }
            None => {}
        }
        Ok(Some(self))
    }

    /// Makes the writes durable, and adds the bookmark to the answer.
    pub fn commit(self, wire: &Wire, mut answer: Json) -> Result<Json, Stop> {
        // If the alarm has rung, the deadline has passed; after this it cannot ring.
        drop(self.alarm);
        wire.stakes.check_deadline()?;
        if let View::Writing(transaction) = self.view {
            transaction.commit()?;
        }
        answer["bookmark"] = BOOKMARK.into();
        Ok(answer)
    }

    fn check_access(&self, server: &Server) -> Result<(), Stop> {
        if !server.allows_writes {
            let cause = "the statement writes, and `quipu serve` was started without --write";
            return Err(Stop::failed(FORBIDDEN, cause));
        }
        if self.read_only {
            let cause = "the statement writes, and its transaction is for reading";
            return Err(Stop::failed(ACCESS_MODE, cause));
        }
        Ok(server.database.check_name(&self.database_name, true)?)
    }

    fn start_writing(&mut self, server: &Server, wire: &mut Wire) -> Result<(), Stop> {
        let started = Instant::now();
        while !matches!(self.view, View::Writing(_)) {
            wire.stakes.check_deadline()?;
            wire.cancel.check().map_err(Error::from)?;
            match server.database.begin() {
                Ok(transaction) => self.view = View::Writing(transaction),
                Err(Error::Store(StoreError::Busy { .. })) if started.elapsed() < LOCK_WAIT => {}
                Err(Error::Store(StoreError::Busy { holder, .. })) => {
                    let waited = LOCK_WAIT;
                    let cause = StoreError::Busy { holder, waited }.to_string();
                    return Err(Stop::failed(LOCK_TIMEOUT, cause));
                }
                Err(error) => return Err(error.into()),
            }
        }
        wire.stakes.locked = Some(server.database.clone());
        Ok(())
    }
}

/// A statement's type and its counters, under Neo4j's names.
fn summarise(statement: &Statement, changes: &Counts) -> Json {
    let of_schema = [
        ("indexes-added", changes.indexes_added),
        ("indexes-removed", changes.indexes_removed),
        ("constraints-added", changes.constraints_added),
        ("constraints-removed", changes.constraints_removed),
    ];
    let of_data = [
        ("nodes-created", changes.nodes_created),
        ("nodes-deleted", changes.nodes_deleted),
        ("relationships-created", changes.relationships_created),
        ("relationships-deleted", changes.relationships_deleted),
        ("properties-set", changes.properties_set),
        ("labels-added", changes.labels_added),
        ("labels-removed", changes.labels_removed),
    ];
    let kind = match statement.columns() {
        _ if !statement.writes() => return json!({"type": "r"}),
        _ if of_schema.iter().any(|&(_, count)| count > 0) => "s",
        [] => "w",
        _ => "rw",
    };
    let mut stats = Json::from_iter(of_data.into_iter().chain(of_schema));
    stats["contains-updates"] = (!changes.is_empty()).into();
    json!({"type": kind, "stats": stats})
}

fn notification(Warning { message, position }: &Warning) -> Json {
    json!({
        "code": "Quipu.ClientNotification.Statement.MatchesNothing",
        "title": "A part of the statement matches nothing, or has no effect",
        "description": message,
        "severity": "WARNING",
        "category": "UNRECOGNIZED",
        "position": {"offset": position.offset, "line": position.line, "column": position.column},
    })
}
