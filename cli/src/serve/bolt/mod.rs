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
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use quipu::Database;

use self::door::Door;
use super::secret::Secret;
use crate::site::Site;

/// How long the database should wait for the write lock at a time. Between such waits a
/// transaction looks whether its client is still there.
const LOCK_ATTEMPT: Duration = Duration::from_millis(150);
/// What drivers call the database when they name none.
const DEFAULT_NAME: &str = "neo4j";

/// What all connections share.
pub struct Server {
    database: Database,
    /// The same with the usual wait for the write lock, for statements that take it again and again.
    patient: Database,
    allows_writes: bool,
    door: Door,
}

impl Server {
    pub fn open(site: &Site, password: Secret, allows_writes: bool) -> anyhow::Result<Self> {
        Ok(Self {
            database: site
                .options
                .clone()
                .write_timeout(LOCK_ATTEMPT)
                .open(&site.path)?,
            patient: site.open()?,
            allows_writes,
            door: Door::new(password),
        })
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
}
