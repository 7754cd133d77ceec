//! Bolt 5.0 to 5.4, the protocol of Neo4j's drivers.
//!
//! Each connection has a thread, which admits the client (`door`) and then answers its requests in
//! order (`session`), running its queries (`transaction`) and sending their rows as they are asked
//! for (`results`). A second thread reads ahead (`wire`), so that a `RESET` or a lost connection
//! stops the query that is running.

mod alarm;
mod door;
mod failure;
mod message;
mod results;
mod session;
mod transaction;
mod wire;

use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use quipu::Database;

use self::door::Door;
use self::failure::{NO_DATABASE, Stop};
use super::secret::Secret;

/// How long the database should wait for the write lock at a time. Between such waits a
/// transaction looks whether its client is still there.
pub const LOCK_ATTEMPT: Duration = Duration::from_millis(150);
/// What drivers call the database when they name none.
const DEFAULT_NAME: &str = "neo4j";

/// What all connections share.
pub struct Server {
    database: Database,
    /// The names that clients may call it by.
    names: Vec<String>,
    allows_writes: bool,
    door: Door,
}

impl Server {
    pub fn new(database: Database, path: &Path, password: Secret, allows_writes: bool) -> Self {
        let own = [path.file_stem(), path.file_name()].into_iter().flatten();
        let mut names = vec![DEFAULT_NAME.to_owned()];
        names.extend(own.map(|name| name.to_string_lossy().to_lowercase()));
        names.dedup();
        Self {
            database,
            names,
            allows_writes,
            door: Door::new(password),
        }
    }

    /// Takes connections until the process ends.
    pub fn serve(self, listener: TcpListener) {
        let server = Arc::new(self);
        for (number, socket) in (1..).zip(listener.incoming()) {
            let Ok(socket) = socket else {
                // Most likely there are too many open files, until a connection ends.
                thread::sleep(Duration::from_millis(50));
                continue;
            };
            let (server, socket) = (server.clone(), Arc::new(socket));
            server.door.line_up(&socket);
            // Without a thread the socket is dropped, which turns the client away.
            let _ = thread::Builder::new()
                .name(format!("bolt-{number}"))
                .stack_size(super::STACK)
                .spawn(move || session::run(&server, socket, number));
        }
    }

    /// The name to answer with. A script that is meant for another database, such as one for
    /// tests, must not change this one.
    fn database_name(&self, asked: Option<String>) -> Result<String, Stop> {
        let name = asked.unwrap_or_else(|| DEFAULT_NAME.to_owned());
        if self.names.contains(&name.to_lowercase()) {
            return Ok(name);
        }
        let known = self.names.join("`, `");
        let cause = format!("there is no database `{name}`: this one answers to `{known}`");
        Err(Stop::failed(NO_DATABASE, cause))
    }
}
