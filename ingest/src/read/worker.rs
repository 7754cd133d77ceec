//! Parses documents in other processes, so that a parser's crash or endless loop costs one file.
//!
//! A worker reads requests on its standard input: a line of JSON, and then the document's bytes.
//! It answers each with one line of JSON, and ends when its input does.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use jiff::civil::Date;
use quipu_knowledge::Tlp;
use serde::{Deserialize, Serialize};

use super::{Document, Format};
use crate::limits::SOURCE_BYTES;
use crate::{Cause, Warning};

const PARSER_STACK_BYTES: usize = 32 << 20;

#[derive(Serialize, Deserialize)]
struct Request {
    format: Format,
    name: String,
    length: usize,
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Read {
        text: String,
        title: Option<String>,
        published: Option<Date>,
        tlp: Option<Tlp>,
        unread_pages: Vec<u32>,
    },
    Unsupported(String),
    Damaged(String),
    Locked,
    Scanned,
    Empty,
    TimedOut(Duration),
    TooLarge(usize, String),
}

impl From<Result<Document, Cause>> for Reply {
    fn from(outcome: Result<Document, Cause>) -> Self {
        match outcome {
            Ok(document) => Self::Read {
                text: document.text,
                title: document.title,
                published: document.published,
                tlp: document.tlp,
                unread_pages: match document.warnings.into_iter().next() {
                    Some(Warning::UnreadPages(pages)) => pages,
                    _ => Vec::new(),
                },
            },
            Err(Cause::Unsupported(kind)) => Self::Unsupported(kind.into()),
            Err(Cause::Damaged(how)) => Self::Damaged(how),
            Err(Cause::Locked) => Self::Locked,
            Err(Cause::Scanned) => Self::Scanned,
            Err(Cause::Empty) => Self::Empty,
            Err(Cause::TimedOut(limit)) => Self::TimedOut(limit),
            Err(Cause::TooLarge { limit, unit }) => Self::TooLarge(limit, unit.into()),
            Err(other) => Self::Damaged(other.to_string()),
        }
    }
}

impl From<Reply> for Result<Document, Cause> {
    fn from(reply: Reply) -> Self {
        match reply {
            Reply::Read {
                text,
                title,
                published,
                tlp,
                unread_pages,
            } => Ok(Document {
                text,
                title,
                published,
                tlp,
                warnings: Warning::of_unread_pages(unread_pages),
            }),
            Reply::Unsupported(kind) => Err(Cause::Unsupported(constant(kind))),
            Reply::Damaged(how) => Err(Cause::Damaged(how)),
            Reply::Locked => Err(Cause::Locked),
            Reply::Scanned => Err(Cause::Scanned),
            Reply::Empty => Err(Cause::Empty),
            Reply::TimedOut(limit) => Err(Cause::TimedOut(limit)),
            Reply::TooLarge(limit, unit) => Err(Cause::TooLarge {
                limit,
                unit: constant(unit),
            }),
        }
    }
}

/// One of the worker's few constant phrases, as a constant of this process.
fn constant(phrase: String) -> &'static str {
    static PHRASES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut phrases = lock(&PHRASES);
    let phrase = phrases
        .get(phrase.as_str())
        .copied()
        .unwrap_or_else(|| phrase.leak());
    phrases.insert(phrase);
    phrase
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes this process a worker for [`Reader::with_worker`](super::Reader::with_worker).
///
/// It returns when standard input ends, even while a parser loops. The program should then exit,
/// and must have written nothing else to standard output.
pub fn serve_worker() -> io::Result<()> {
    let (requests, pending) = mpsc::channel::<(Request, Vec<u8>)>();
    let parser = thread::Builder::new().stack_size(PARSER_STACK_BYTES);
    parser.spawn(move || -> io::Result<()> {
        for (request, bytes) in pending {
            let reply = Reply::from(Document::parse(request.format, &request.name, &bytes));
            io::stdout().write_all(&line_of(&reply))?;
            io::stdout().flush()?;
        }
        Ok(())
    })?;

    let mut input = io::stdin().lock();
    loop {
        let mut line = String::new();
        if input.read_line(&mut line)? == 0 {
            return Ok(());
        }
        let request: Request = serde_json::from_str(&line)?;
        let mut bytes = Vec::with_capacity(request.length.min(SOURCE_BYTES));
        input
            .by_ref()
            .take(request.length as u64)
            .read_to_end(&mut bytes)?;
        requests.send((request, bytes)).map_err(io::Error::other)?;
    }
}

fn line_of(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("a message has only strings for keys");
    line.push(b'\n');
    line
}

/// A command, and those of its processes that wait for a document.
#[derive(Debug)]
pub(super) struct Workers {
    program: PathBuf,
    args: Vec<OsString>,
    idle: Mutex<Vec<Worker>>,
}

impl Workers {
    pub fn new(program: PathBuf, args: Vec<OsString>) -> Self {
        Self {
            program,
            args,
            idle: Mutex::default(),
        }
    }

    pub fn parse(
        &self,
        format: Format,
        name: &str,
        bytes: &[u8],
        time_limit: Duration,
    ) -> Result<Document, Cause> {
        let mut worker = self.take().map_err(Cause::Worker)?;
        let mut request = line_of(&Request {
            format,
            name: name.into(),
            length: bytes.len(),
        });
        request.extend_from_slice(bytes);
        // If the courier has gone, the wait for its reply says so.
        let _ = worker.requests.send(request);
        let reply: Reply = match worker.replies.recv_timeout(time_limit) {
            Ok(line) => {
                serde_json::from_slice(&line).map_err(|error| Cause::Worker(error.into()))?
            }
            Err(mpsc::RecvTimeoutError::Timeout) => return Err(Cause::TimedOut(time_limit)),
            Err(mpsc::RecvTimeoutError::Disconnected) => {
                return Err(worker.end().map_or_else(Cause::Worker, Cause::Crashed));
            }
        };
        lock(&self.idle).push(worker);
        reply.into()
    }

    fn take(&self) -> io::Result<Worker> {
        while let Some(mut worker) = lock(&self.idle).pop() {
            if worker.process.try_wait()?.is_none() {
                return Ok(worker);
            }
        }
        let mut command = Command::new(&self.program);
        command.args(&self.args);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(Stdio::null());
        // Ctrl-C is for the parent to act on: here it would look like a crash.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        {
            const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
            std::os::windows::process::CommandExt::creation_flags(
                &mut command,
                CREATE_NEW_PROCESS_GROUP,
            );
        }
        Worker::attend(command.spawn()?)
    }
}

/// A process, and the thread that carries its messages so that a wait for one can time out.
#[derive(Debug)]
struct Worker {
    process: Child,
    requests: Sender<Vec<u8>>,
    replies: Receiver<Vec<u8>>,
}

impl Worker {
    fn attend(mut process: Child) -> io::Result<Self> {
        let mut input = process.stdin.take().expect("it is piped");
        let mut output = BufReader::new(process.stdout.take().expect("it is piped"));
        let (requests, pending) = mpsc::channel::<Vec<u8>>();
        let (answered, replies) = mpsc::channel();
        let worker = Self {
            process,
            requests,
            replies,
        };
        thread::Builder::new().spawn(move || -> io::Result<()> {
            for request in pending {
                input.write_all(&request)?;
                drop(request);
                let mut line = Vec::new();
                output.read_until(b'\n', &mut line)?;
                if !line.ends_with(b"\n") || answered.send(line).is_err() {
                    break;
                }
            }
            Ok(())
        })?;
        Ok(worker)
    }

    fn end(&mut self) -> io::Result<std::process::ExitStatus> {
        self.process.kill()?;
        self.process.wait()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Nothing more can be done about a process that will not end.
        let _ = self.end();
    }
}
