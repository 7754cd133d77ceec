//! The states of a connection, and which request may come in each.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::failure::{Failure, Stop, WRONG_TYPE};
use super::message::Request;
use super::transaction::{Kind, Transaction};
use super::wire::{Wire, write_failure};
use super::{DEFAULT_NAME, Server};

/// How long a driver may keep the routing table, in seconds.
const ROUTES_LAST: u32 = 300;

enum State {
    Ready,
    Open(Box<Transaction>),
    /// The transaction was rolled back between two requests, and the next is told why.
    Lost(Failure),
    /// Requests are ignored until a `RESET`.
    Failed,
    LoggedOff,
}

/// Serves one connection to its end, which rolls back whatever is open.
pub fn run(server: &Server, socket: Arc<TcpStream>, number: u64) {
    let _ = socket.set_nodelay(true);
    let admission = match server.door.admit(&socket, number) {
        Ok(admission) => admission,
        Err(Stop::Closed) => return,
        Err(Stop::Failed(failure) | Stop::Fatal(failure)) => {
            let mut out = Vec::new();
            write_failure(&mut out, &failure);
            let _ = (&*socket).write_all(&out);
            return;
        }
    };
    let (Ok(address), Ok(wire)) = (socket.local_addr(), Wire::new(socket)) else {
        return;
    };
    let mut session = Session {
        server,
        wire,
        address: address.to_string(),
        warnings: admission.warnings,
    };
    let mut state = State::Ready;
    loop {
        let outcome = session.step(state);
        let wire = &mut session.wire;
        if !matches!(outcome, Ok(State::Open(_))) {
            wire.settle();
        }
        state = match outcome {
            Ok(state) => state,
            Err(Stop::Failed(failure)) if !wire.owes_answer() => State::Lost(failure),
            Err(Stop::Failed(failure)) => {
                wire.fail(&failure);
                State::Failed
            }
            Err(end) => {
                if let Stop::Fatal(failure) = end {
                    wire.fail(&failure);
                }
                let _ = wire.flush();
                return;
            }
        };
    }
}

struct Session<'a> {
    server: &'a Server,
    wire: Wire,
    address: String,
    warnings: bool,
}

impl Session<'_> {
    /// Answers one request. An error drops the state, and with it any transaction.
    fn step(&mut self, state: State) -> Result<State, Stop> {
        let Self { server, wire, .. } = self;
        let mut answer = json!({});
        let next = match (state, wire.take()?) {
            (_, Request::Goodbye) => return Err(Stop::Closed),
            (State::LoggedOff, Request::Logon { password }) => {
                server.door.check(password.as_deref())?;
                State::Ready
            }
            (State::LoggedOff, _) => return Err(Stop::invalid("LOGON must follow LOGOFF")),
            (_, Request::Reset) => {
                wire.resume();
                State::Ready
            }
            (state, _) if matches!(state, State::Failed) || wire.is_interrupted() => {
                wire.ignore();
                return Ok(State::Failed);
            }
            (State::Lost(_), Request::Rollback) => State::Ready,
            (State::Lost(failure), _) => return Err(Stop::Failed(failure)),
            (_, Request::Unsupported(cause)) => return Err(Stop::failed(WRONG_TYPE, cause)),

            (State::Ready, Request::Logoff) => State::LoggedOff,
            (State::Ready, Request::Telemetry) => State::Ready,
            (State::Ready, Request::Route { address, settings }) => {
                // Drivers ask the way to `system` to test a password, so any name has a route.
                let name = settings.database.as_deref().unwrap_or(DEFAULT_NAME);
                answer = routes(name, address.as_ref().unwrap_or(&self.address));
                State::Ready
            }
            (State::Ready, Request::Begin(settings)) => {
                let open =
                    Transaction::begin(server, wire, Kind::Explicit, settings, self.warnings);
                State::Open(open?)
            }
            (
                State::Ready,
                Request::Run {
                    cypher,
                    parameters,
                    settings,
                },
            ) => {
                let open = Transaction::begin(server, wire, Kind::Auto, settings, self.warnings)?;
                return open.run(server, wire, &cypher, parameters).map(State::from);
            }

            (State::Open(open), Request::Fetch(fetch)) => {
                return open.fetch(wire, fetch).map(State::from);
            }
            (
                State::Open(open),
                Request::Run {
                    cypher, parameters, ..
                },
            ) if open.is_explicit() => {
                return open.run(server, wire, &cypher, parameters).map(State::from);
            }
            (State::Open(open), Request::Commit) if open.is_explicit() => {
                answer = open.commit(wire, answer)?;
                State::Ready
            }
            (State::Open(open), Request::Rollback) if open.is_explicit() => State::Ready,
            _ => return Err(Stop::invalid("this request cannot come at this point")),
        };
        wire.succeed(answer);
        Ok(next)
    }
}

impl From<Option<Box<Transaction>>> for State {
    fn from(open: Option<Box<Transaction>>) -> Self {
        open.map_or(Self::Ready, Self::Open)
    }
}

/// A routing table that sends everything here.
fn routes(database: &str, address: &str) -> Json {
    let server = |role| json!({"addresses": [address], "role": role});
    let servers = ["ROUTE", "READ", "WRITE"].map(server);
    json!({"rt": {"ttl": ROUTES_LAST, "db": database, "servers": servers}})
}
