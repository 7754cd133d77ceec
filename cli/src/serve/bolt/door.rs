//! Admitting a client: the handshake, the password, and how little a stranger may use.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use super::failure::{NO_THREADS, Stop, UNAUTHORIZED};
use super::message::{Request, read_message, tag, write_message};
use crate::serve::secret::Secret;

const MAGIC: [u8; 4] = [0x60, 0x60, 0xB0, 0x17];
const MAJOR: u8 = 5;
const NEWEST_MINOR: u8 = 4;
/// Some drivers refuse a server whose name starts otherwise. Neo4j 5.13 brought Bolt 5.4.
const AGENT: &str = concat!(
    "Neo4j/5.13.0 (compatible; Quipu/",
    env!("CARGO_PKG_VERSION"),
    ")"
);

const LOGIN_TIME: Duration = Duration::from_secs(10);
const LARGEST_LOGIN_MESSAGE: usize = 16 << 10;
/// Together these stay under the usual limit of 1,024 open files.
const MOST_STRANGERS: usize = 256;
const MOST_CLIENTS: usize = 512;
/// Wrong passwords take this long each, one after another.
const GUESS_TIME: Duration = Duration::from_millis(10);

pub struct Door {
    password: Mutex<Secret>,
    /// The connections that have yet to give it, oldest first.
    strangers: Mutex<VecDeque<Weak<TcpStream>>>,
    clients: AtomicUsize,
}

/// A client's place, which is free again when this is dropped.
pub struct Admission<'a> {
    door: &'a Door,
    /// Whether its queries come with warnings, unless they say otherwise.
    pub warnings: bool,
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        self.door.clients.fetch_sub(1, Relaxed);
    }
}

impl Door {
    pub fn new(password: Secret) -> Self {
        Self {
            password: Mutex::new(password),
            strangers: Mutex::default(),
            clients: AtomicUsize::new(0),
        }
    }

    /// Notes a new connection. With too many the oldest goes, so silent ones keep nobody out.
    pub fn line_up(&self, socket: &Arc<TcpStream>) {
        let mut strangers = self
            .strangers
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        strangers.retain(|stranger| stranger.strong_count() > 0);
        if strangers.len() >= MOST_STRANGERS
            && let Some(oldest) = strangers.pop_front().and_then(|oldest| oldest.upgrade())
        {
            let _ = oldest.shutdown(Shutdown::Both);
        }
        strangers.push_back(Arc::downgrade(socket));
    }

    /// Takes a client from its first byte to its accepted password.
    pub fn admit(&self, socket: &Arc<TcpStream>, number: u64) -> Result<Admission<'_>, Stop> {
        let mut stranger = Stranger {
            socket,
            deadline: Instant::now() + LOGIN_TIME,
        };
        let minor = stranger.handshake()?;
        let Request::Hello {
            mut password,
            settings,
        } = stranger.request()?
        else {
            return Err(Stop::invalid("the first message must be HELLO"));
        };
        let mut answer = json!({"server": AGENT, "connection_id": format!("bolt-{number}")});
        if minor > 0 {
            stranger.succeed(std::mem::replace(&mut answer, json!({})))?;
            password = match stranger.request()? {
                Request::Logon { password } => password,
                _ => return Err(Stop::invalid("HELLO must be followed by LOGON")),
            };
        }
        self.check(password.as_deref())?;

        let others = self.clients.fetch_add(1, Relaxed);
        let admission = Admission {
            door: self,
            warnings: settings.warnings.unwrap_or(true),
        };
        if others >= MOST_CLIENTS {
            let cause = format!("{MOST_CLIENTS} clients are connected already");
            return Err(Stop::fatal(NO_THREADS, cause));
        }
        self.strangers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|other| other.as_ptr() != Arc::as_ptr(socket));
        stranger.succeed(answer)?;
        socket.set_read_timeout(None)?;
        Ok(admission)
    }

    pub fn check(&self, guess: Option<&str>) -> Result<(), Stop> {
        let password = self.password.lock().unwrap_or_else(PoisonError::into_inner);
        if guess.is_some_and(|guess| password.is(guess)) {
            return Ok(());
        }
        thread::sleep(GUESS_TIME);
        let cause = "wrong password: give QUIPU_PASSWORD, or the one that `quipu serve` printed";
        Err(Stop::fatal(UNAUTHORIZED, cause))
    }
}

/// A connection that is read without a buffer, so that nothing after the password is touched.
struct Stranger<'a> {
    socket: &'a TcpStream,
    deadline: Instant,
}

impl Read for Stranger<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A timeout of zero is an error, which is right once the time is up.
        let left = self.deadline.saturating_duration_since(Instant::now());
        self.socket.set_read_timeout(Some(left))?;
        self.socket.read(buffer)
    }
}

impl Stranger<'_> {
    /// Agrees on a version, and returns its minor number.
    fn handshake(&mut self) -> Result<u8, Stop> {
        let (mut magic, mut offers) = ([0; 4], [0; 16]);
        self.read_exact(&mut magic)?;
        if magic != MAGIC {
            return Err(Stop::Closed);
        }
        self.read_exact(&mut offers)?;
        // An offer is a version and how many minor versions below it will do as well.
        let minor = offers
            .as_chunks()
            .0
            .iter()
            .find_map(|&[_, below, minor, major]| {
                let fits = major == MAJOR && minor.saturating_sub(below) <= NEWEST_MINOR;
                fits.then_some(minor.min(NEWEST_MINOR))
            });
        let answer = minor.map_or([0; 4], |minor| [0, 0, minor, MAJOR]);
        self.socket.write_all(&answer)?;
        minor.ok_or(Stop::Closed)
    }

    fn request(&mut self) -> Result<Request, Stop> {
        match Request::parse(&read_message(self, LARGEST_LOGIN_MESSAGE)?) {
            Ok(Request::Goodbye) => Err(Stop::Closed),
            parsed => parsed.map_err(Stop::invalid),
        }
    }

    fn succeed(&mut self, metadata: serde_json::Value) -> io::Result<()> {
        let mut out = Vec::new();
        write_message(&mut out, tag::SUCCESS, &[metadata.into()]);
        self.socket.write_all(&out)
    }
}
