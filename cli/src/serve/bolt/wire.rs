//! A client's requests and the answers to them, and how long a transaction waits for the client.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use quipu::{Cancel, Database};
use serde_json::{Value as Json, json};

use super::failure::{CLIENT_TIMEOUT, Failure, SERVER_TIMEOUT, Stop};
use super::message::{Request, read_message, tag, write_message};

const LARGEST_MESSAGE: usize = 64 << 20;
/// How much of a larger one is skipped before the connection is cut, and how long it may pause.
const MOST_SKIPPED: u64 = 1 << 30;
const LINGER: Duration = Duration::from_secs(1);
/// How many messages are read before their turn.
const READ_AHEAD: usize = 16;
/// Rows are sent once they fill this, or when the client has to speak next.
const SEND_BYTES: usize = 32 << 10;
/// How long a client may keep other writers waiting while it does nothing. They wait 30 seconds.
const IDLE_WRITER: Duration = Duration::from_secs(10);
/// How often a transaction that waits for its client looks at the clock.
const TICK: Duration = Duration::from_millis(100);

/// What makes waiting for the client costly.
#[derive(Default)]
pub struct Stakes {
    /// When the transaction's own time is up.
    pub deadline: Option<Instant>,
    /// The database whose write lock it holds.
    pub locked: Option<Database>,
}

impl Stakes {
    pub fn check_deadline(&self) -> Result<(), Stop> {
        match self.deadline {
            Some(deadline) if Instant::now() >= deadline => {
                let cause = "the transaction ran past its timeout, and was rolled back";
                Err(Stop::failed(CLIENT_TIMEOUT, cause))
            }
            _ => Ok(()),
        }
    }

    fn check(&self, idle_since: Instant) -> Result<(), Stop> {
        let is_in_the_way = |database: &Database| {
            idle_since.elapsed() >= IDLE_WRITER && database.has_waiting_writer()
        };
        if self.locked.as_ref().is_some_and(is_in_the_way) {
            let cause = format!(
                "the transaction was idle for {IDLE_WRITER:?} with another writer waiting, \
                 and was rolled back"
            );
            return Err(Stop::failed(SERVER_TIMEOUT, cause));
        }
        self.check_deadline()
    }
}

/// What the thread that reads ahead has seen.
#[derive(Default)]
struct Signals {
    /// How many `RESET`s have arrived and not yet had their turn.
    resets: AtomicUsize,
    is_closed: AtomicBool,
}

pub struct Wire {
    socket: Arc<TcpStream>,
    messages: Receiver<io::Result<Vec<u8>>>,
    peeked: Option<Request>,
    signals: Arc<Signals>,
    owes_answer: bool,
    out: Vec<u8>,
    /// Raised by a `RESET`, by a transaction's alarm, and when the client goes.
    pub cancel: Cancel,
    pub stakes: Stakes,
}

impl Wire {
    /// Starts the thread that reads ahead.
    pub fn new(socket: Arc<TcpStream>) -> io::Result<Self> {
        socket.set_write_timeout(Some(TICK))?;
        let (sender, messages) = mpsc::sync_channel(READ_AHEAD);
        let wire = Self {
            socket: socket.clone(),
            messages,
            peeked: None,
            signals: Arc::default(),
            owes_answer: false,
            out: Vec::new(),
            cancel: Cancel::default(),
            stakes: Stakes::default(),
        };
        let (signals, cancel) = (wire.signals.clone(), wire.cancel.clone());
        thread::Builder::new().spawn(move || {
            let mut input = BufReader::new(&*socket);
            loop {
                let message = read_message(&mut input, LARGEST_MESSAGE);
                let is_last = message.is_err();
                if is_last {
                    signals.is_closed.store(true, SeqCst);
                    cancel.cancel();
                } else if message.as_deref().is_ok_and(Request::is_reset) {
                    signals.resets.fetch_add(1, SeqCst);
                    cancel.cancel();
                }
                if sender.send(message).is_err() || is_last {
                    break;
                }
            }
            // A driver reads why its message was too large only once it has sent all of it.
            if socket.set_read_timeout(Some(LINGER)).is_ok() {
                let _ = io::copy(&mut input.take(MOST_SKIPPED), &mut io::sink());
            }
        })?;
        Ok(wire)
    }

    /// Waits for the next request, and leaves it for [`Self::take`].
    pub fn peek(&mut self) -> Result<&Request, Stop> {
        let request = self.next()?;
        Ok(self.peeked.insert(request))
    }

    /// Waits for the next request, which must then be answered.
    pub fn take(&mut self) -> Result<Request, Stop> {
        let request = self.next()?;
        self.owes_answer = true;
        Ok(request)
    }

    fn next(&mut self) -> Result<Request, Stop> {
        if let Some(request) = self.peeked.take() {
            return Ok(request);
        }
        let message = match self.messages.try_recv() {
            Ok(message) => message,
            Err(_) => self.wait()?,
        };
        Request::parse(&message?).map_err(Stop::invalid)
    }

    fn wait(&mut self) -> Result<io::Result<Vec<u8>>, Stop> {
        self.flush()?;
        if self.stakes.deadline.is_none() && self.stakes.locked.is_none() {
            return self.messages.recv().map_err(|_| Stop::Closed);
        }
        let idle_since = Instant::now();
        loop {
            match self.messages.recv_timeout(TICK) {
                Ok(message) => return Ok(message),
                Err(RecvTimeoutError::Timeout) => self.stakes.check(idle_since)?,
                Err(RecvTimeoutError::Disconnected) => return Err(Stop::Closed),
            }
        }
    }

    /// Whether a `RESET` is on its way, so that the requests before it are to be ignored.
    pub fn is_interrupted(&self) -> bool {
        self.signals.resets.load(SeqCst) > 0
    }

    /// A `RESET` has had its turn.
    pub fn resume(&mut self) {
        self.signals.resets.fetch_sub(1, SeqCst);
    }

    /// No transaction is open, so whatever cancelled the last one is over.
    pub fn settle(&mut self) {
        self.stakes = Stakes::default();
        self.cancel.reset();
        if self.is_interrupted() || self.signals.is_closed.load(SeqCst) {
            self.cancel.cancel();
        }
    }

    pub fn owes_answer(&self) -> bool {
        self.owes_answer
    }

    /// Sends the records that `write` appends.
    pub fn records(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<(), Stop> {
        write(&mut self.out);
        if self.out.len() >= SEND_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    pub fn succeed(&mut self, metadata: Json) {
        self.owes_answer = false;
        write_message(&mut self.out, tag::SUCCESS, &[metadata.into()]);
    }

    pub fn fail(&mut self, failure: &Failure) {
        self.owes_answer = false;
        write_failure(&mut self.out, failure);
    }

    pub fn ignore(&mut self) {
        self.owes_answer = false;
        write_message(&mut self.out, tag::IGNORED, &[]);
    }

    pub fn flush(&mut self) -> Result<(), Stop> {
        let (mut sent, mut idle_since) = (0, Instant::now());
        let mut outcome = Ok(());
        while sent < self.out.len() && outcome.is_ok() {
            match (&*self.socket)
                .write(&self.out[sent..])
                .map_err(|error| error.kind())
            {
                Ok(bytes @ 1..) => (sent, idle_since) = (sent + bytes, Instant::now()),
                Err(ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => {
                    outcome = self.stakes.check(idle_since);
                }
                _ => outcome = Err(Stop::Closed),
            }
        }
        self.out.drain(..sent);
        self.out.shrink_to(4 * SEND_BYTES);
        outcome
    }
}

impl Drop for Wire {
    /// This ends the thread that reads ahead, unless it is ending by itself.
    fn drop(&mut self) {
        let is_ending = self.signals.is_closed.load(SeqCst);
        let _ = self.socket.shutdown(if is_ending {
            Shutdown::Write
        } else {
            Shutdown::Both
        });
    }
}

pub fn write_failure(out: &mut Vec<u8>, Failure { code, message }: &Failure) {
    let metadata = json!({"code": code, "message": message});
    write_message(out, tag::FAILURE, &[metadata.into()]);
}
