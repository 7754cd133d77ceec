//! What a client can ask for.

use std::mem::take;
use std::time::Duration;

use quipu::{Parameters, Value};

use super::unpack::unpack;
use super::{Refusal, marker, tag};

/// A message from a client.
#[derive(Debug, PartialEq)]
pub enum Request {
    /// Before Bolt 5.1 it carries the password.
    Hello {
        password: Option<String>,
        settings: Settings,
    },
    Logon {
        password: Option<String>,
    },
    Logoff,
    Goodbye,
    Reset,
    Run {
        cypher: String,
        parameters: Parameters,
        settings: Settings,
    },
    Fetch(Fetch),
    Begin(Settings),
    Commit,
    Rollback,
    /// `address` is the one that the client knows this server by.
    Route {
        address: Option<String>,
        settings: Settings,
    },
    Telemetry,
    /// A request with a value that Quipu has no type for, and why.
    Unsupported(String),
}

/// A `PULL` or a `DISCARD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fetch {
    /// How many rows; `u64::MAX` for all.
    pub rows: u64,
    /// Which of the transaction's results; by default the last.
    pub result: Option<u64>,
    pub discard: bool,
}

/// What a client says of a transaction. Bookmarks are left out, since every read sees every
/// earlier commit.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub read_only: bool,
    pub timeout: Option<Duration>,
    pub database: Option<String>,
    /// Whether it wants warnings, if it says.
    pub warnings: Option<bool>,
}

impl Request {
    /// Whether a message is a `RESET`, which takes effect ahead of its turn.
    pub fn is_reset(message: &[u8]) -> bool {
        message == [marker::STRUCTURE, tag::RESET]
    }

    /// Reads a message, or says how it breaks the protocol.
    pub fn parse(message: &[u8]) -> Result<Self, String> {
        use Value::{List, Map};
        let (tag, mut fields) = match unpack(message) {
            Ok(unpacked) => unpacked,
            Err(Refusal::Unsupported(cause)) => return Ok(Self::Unsupported(cause)),
            Err(Refusal::Malformed(cause)) => return Err(cause),
        };
        Ok(match (tag, &mut fields[..]) {
            (tag::HELLO, [Map(extra)]) => Self::Hello {
                password: password(extra),
                settings: Settings::of(extra),
            },
            (tag::LOGON, [Map(auth)]) => Self::Logon {
                password: password(auth),
            },
            (tag::LOGOFF, []) => Self::Logoff,
            (tag::GOODBYE, []) => Self::Goodbye,
            (tag::RESET, []) => Self::Reset,
            (tag::RUN, [Value::String(cypher), Map(parameters), Map(extra)]) => Self::Run {
                cypher: take(cypher),
                parameters: take(parameters),
                settings: Settings::of(extra),
            },
            (tag::PULL | tag::DISCARD, [Map(extra)]) => Self::Fetch(Fetch {
                rows: match extra.get("n") {
                    Some(Value::Int(-1)) => u64::MAX,
                    Some(&Value::Int(rows @ 1..)) => rows as u64,
                    _ => return Err("`n` must be -1 or a positive integer".to_owned()),
                },
                result: count(extra, "qid"),
                discard: tag == tag::DISCARD,
            }),
            (tag::BEGIN, [Map(extra)]) => Self::Begin(Settings::of(extra)),
            (tag::COMMIT, []) => Self::Commit,
            (tag::ROLLBACK, []) => Self::Rollback,
            (tag::ROUTE, [Map(routing), List(_), Map(extra)]) => Self::Route {
                address: text(routing, "address").map(str::to_owned),
                settings: Settings::of(extra),
            },
            (tag::TELEMETRY, [_]) => Self::Telemetry,
            _ => return Err(format!("Bolt 5 has no request {tag:#04X} with such fields")),
        })
    }
}

impl Settings {
    fn of(extra: &Parameters) -> Self {
        let millis = count(extra, "tx_timeout").filter(|&millis| millis > 0);
        let database = text(extra, "db").filter(|name| !name.is_empty());
        let severity = text(extra, "notifications_minimum_severity");
        let disabled = extra.get("notifications_disabled_categories");
        let wanted = disabled
            .and_then(Value::as_list)
            .map(|categories| !categories.contains(&"UNRECOGNIZED".into()));
        Self {
            read_only: text(extra, "mode") == Some("r"),
            timeout: millis.map(Duration::from_millis),
            database: database.map(str::to_owned),
            warnings: match severity {
                Some("OFF") => Some(false),
                Some(_) => wanted.or(Some(true)),
                None => wanted,
            },
        }
    }
}

fn text<'a>(map: &'a Parameters, key: &str) -> Option<&'a str> {
    map.get(key)?.as_str()
}

fn count(map: &Parameters, key: &str) -> Option<u64> {
    map.get(key)?.as_int()?.try_into().ok()
}

fn password(auth: &Parameters) -> Option<String> {
    let is_basic = text(auth, "scheme") == Some("basic");
    let credentials = text(auth, "credentials").filter(|_| is_basic);
    credentials.map(str::to_owned)
}
