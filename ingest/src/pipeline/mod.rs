//! Runs extraction over many documents: in parallel, in bounded memory, and answering in order.
//!
//! ```text
//! one thread        the pool                               the calling thread
//! read ─► Intake ─► parse ─► tag ─► mentions, statements ─► deliver
//! ```
//!
//! No thread of the pool belongs to a stage. Each takes the most urgent job from the board, and the
//! tagger's batches take sentences from any documents.

mod board;
mod event;
mod sentences;

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use quipu_knowledge::ReportEvidence;
use quipu_ml::{Answer, Span, Tagger};
use rayon::{ScopeFifo, ThreadPoolBuilder};

use self::board::{Board, Job, Readiness, Ticket, Waiting};
pub(crate) use self::board::{Content, Hints};
pub use self::event::{Collection, Event, Outcome, Place, Role};
use self::sentences::Sentence;
use crate::failure::contain;
use crate::{Cause, Document, Failure, Gazetteer, Reader, Report};

/// Reading pauses while the documents in flight take this much for each thread, or `WINDOW_BYTES`.
const WINDOW_BYTES_PER_THREAD: usize = 12 << 20;
const WINDOW_BYTES: usize = 384 << 20;
/// Enough sentences that the tagger's later layers, which most never reach, still have full batches.
const BATCH_BYTES: usize = 48 << 10;
const GPU_BATCH_BYTES: usize = 1 << 20;
/// How often a thread that waits looks whether it should stop.
pub(crate) const STOP_POLL: Duration = Duration::from_millis(50);

/// Finds the names in sentences. [`Tagger`] is the implementation that Quipu uses.
pub trait Tag: Sync {
    /// Gives the spans of each sentence, in order. They must not depend on the other sentences.
    fn tag(&self, sentences: &[&str]) -> Result<Vec<Vec<Span>>, quipu_ml::Error>;

    /// The same, with the links between names. By default it has no view of those, and rules alone
    /// find the statements.
    fn read(&self, sentences: &[&str]) -> Result<Vec<Answer>, quipu_ml::Error> {
        Ok(self.tag(sentences)?.into_iter().map(Answer::from).collect())
    }

    /// Gets ready to tag. A run calls it once, while it parses its first document.
    fn prepare(&self) -> Result<(), quipu_ml::Error> {
        Ok(())
    }

    /// How many bytes of sentences it likes to be given at once.
    fn batch_bytes(&self) -> usize {
        BATCH_BYTES
    }
}

impl Tag for Tagger {
    fn tag(&self, sentences: &[&str]) -> Result<Vec<Vec<Span>>, quipu_ml::Error> {
        Tagger::tag(self, sentences)
    }

    fn read(&self, sentences: &[&str]) -> Result<Vec<Answer>, quipu_ml::Error> {
        Tagger::read(self, sentences)
    }

    fn batch_bytes(&self) -> usize {
        if self.is_on_gpu() {
            GPU_BATCH_BYTES
        } else {
            BATCH_BYTES
        }
    }
}

/// Why a run failed.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    /// It was cancelled.
    #[error("cancelled")]
    Cancelled,
    /// The tagger failed.
    #[error(transparent)]
    Tagger(#[from] quipu_ml::Error),
    /// The catalogue could not be read.
    #[error(transparent)]
    Catalogue(#[from] quipu_knowledge::Error),
    /// The system would not start its threads, for this reason.
    #[error("cannot start threads: {0}")]
    Threads(String),
}

/// How documents are turned into evidence.
pub struct Pipeline<'a> {
    /// Finds the names.
    pub tagger: &'a dyn Tag,
    /// Gives the known names. It is called only if there is something to parse.
    pub gazetteer: &'a (dyn Fn() -> Result<Gazetteer, quipu_knowledge::Error> + Sync),
    /// Parses the documents.
    pub reader: &'a Reader,
    /// How many threads parse and tag. They are the run's own, since they wait for workers.
    pub threads: usize,
    /// How long an event may wait for others to be delivered with.
    pub linger: Duration,
    /// Says whether the run should stop.
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl Pipeline<'_> {
    /// Extracts the evidence of the documents that `produce`, on a thread of its own, gives to the
    /// intake. `deliver` gets their events in that order, some at a time, on the calling thread,
    /// until it breaks.
    pub fn run<B>(
        &self,
        produce: impl FnOnce(&Intake) + Send,
        deliver: impl FnMut(Vec<Event>) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>, Halt> {
        let refused = |error: &dyn std::error::Error| Halt::Threads(error.to_string());
        let pool = ThreadPoolBuilder::new()
            .num_threads(self.threads)
            .thread_name(|index| format!("quipu-ingest-{index}"))
            .stack_size(8 << 20)
            .build()
            .map_err(|error| refused(&error))?;
        let run = Run {
            pipeline: self,
            gazetteer: OnceLock::new(),
            board: Mutex::default(),
            has_room: Condvar::new(),
            has_events: Condvar::new(),
            is_closed: Arc::default(),
        };
        pool.in_place_scope_fifo(|tasks| {
            let read = || {
                let _closer = Closer::on_panic(&run);
                produce(&Intake {
                    admit: &|place, arrival| run.admit(tasks, place, arrival),
                    is_closed: &run.is_closed,
                });
                run.board().is_complete = true;
                run.has_events.notify_one();
            };
            std::thread::scope(|threads| {
                let _closer = Closer::always(&run);
                let reader = std::thread::Builder::new().name("quipu-read".into());
                let reader = reader.stack_size(8 << 20).spawn_scoped(threads, read);
                reader.map_err(|error| refused(&error))?;
                run.deliver(deliver)
            })
        })
    }
}

/// Where documents enter a run. Each call waits for room, and breaks once the run has ended.
pub struct Intake<'a> {
    admit: &'a (dyn Fn(Place, Arrival) -> ControlFlow<()> + Sync),
    pub(crate) is_closed: &'a Arc<AtomicBool>,
}

enum Arrival {
    Unread(String, String, Content),
    Settled(Outcome),
}

impl Intake<'_> {
    /// Extracts again from a report's text. All but its mentions and statements stays as it is.
    pub fn again(&self, report: ReportEvidence) -> ControlFlow<()> {
        let content = Content::Parsed(Document {
            text: report.text,
            title: report.title,
            published: report.published,
            tlp: report.tlp,
            ..Document::default()
        });
        self.extract(Place::default(), report.source, report.sha256, content)
    }

    pub(crate) fn extract(
        &self,
        place: Place,
        source: String,
        sha256: String,
        content: Content,
    ) -> ControlFlow<()> {
        (self.admit)(place, Arrival::Unread(source, sha256, content))
    }

    /// Passes on an outcome that needs no work, in its turn.
    pub(crate) fn pass(&self, place: Place, outcome: Outcome) -> ControlFlow<()> {
        (self.admit)(place, Arrival::Settled(outcome))
    }
}

struct Run<'a> {
    pipeline: &'a Pipeline<'a>,
    gazetteer: OnceLock<Gazetteer>,
    board: Mutex<Board>,
    has_room: Condvar,
    has_events: Condvar,
    is_closed: Arc<AtomicBool>,
}

impl Run<'_> {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn close(&self) {
        let _board = self.board();
        self.is_closed.store(true, Relaxed);
        self.has_room.notify_one();
        self.has_events.notify_one();
    }

    fn admit<'s>(&'s self, tasks: &ScopeFifo<'s>, place: Place, new: Arrival) -> ControlFlow<()> {
        let mut board = self.board();
        let number = board.admit(place);
        match new {
            Arrival::Settled(outcome) => self.settle(&mut board, number, outcome),
            Arrival::Unread(source, sha256, content) => {
                let ticket = Ticket {
                    number,
                    source,
                    sha256,
                };
                board.queue_parse(ticket, content);
                self.summon(tasks, &mut board);
            }
        }
        let window = WINDOW_BYTES.min(WINDOW_BYTES_PER_THREAD * self.pipeline.threads.max(1));
        let is_full = |board: &mut Board| board.weight > window && !self.is_closed.load(Relaxed);
        drop(self.has_room.wait_while(board, is_full));
        if self.is_closed.load(Relaxed) {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    fn settle(&self, board: &mut Board, number: usize, outcome: Outcome) {
        let had_settled = board.has_settled();
        board.settle(number, outcome);
        if board.has_settled() && !had_settled || board.is_due() {
            self.has_events.notify_one();
        }
    }

    fn batch_bytes(&self) -> usize {
        self.pipeline.tagger.batch_bytes().max(1)
    }

    /// Gives the pool a task for each job. A task does one, so that a thread with nothing to do is
    /// the pool's again, and helps with the tagger's own parallel work.
    fn summon<'s>(&'s self, tasks: &ScopeFifo<'s>, board: &mut Board) {
        let wanted = board.jobs(self.batch_bytes());
        while board.summoned < wanted.min(self.pipeline.threads.max(1)) {
            board.summoned += 1;
            tasks.spawn_fifo(|tasks| self.work(tasks));
        }
    }

    fn work<'s>(&'s self, tasks: &ScopeFifo<'s>) {
        let _closer = Closer::on_panic(self);
        let mut board = self.board();
        board.summoned -= 1;
        if self.is_closed.load(Relaxed) {
            return;
        }
        let Some(job) = board.next_job(self.batch_bytes()) else {
            return;
        };
        self.summon(tasks, &mut board);
        drop(board);
        match self.perform(job) {
            Ok(mut board) => self.summon(tasks, &mut board),
            Err(error) => {
                self.board().error.get_or_insert(error);
                self.close();
            }
        }
    }

    /// Does a job, and then takes the board to put its result there.
    fn perform(&self, job: Job) -> Result<MutexGuard<'_, Board>, Halt> {
        let Pipeline { tagger, reader, .. } = self.pipeline;
        let mut board;
        match job {
            Job::Prepare => {
                let (prepared, names) = rayon::join(|| tagger.prepare(), self.pipeline.gazetteer);
                let (_, names) = (prepared?, names?);
                self.gazetteer.get_or_init(|| names);
                board = self.board();
                board.tagger = Readiness::Ready;
            }
            Job::Parse(ticket, content) => {
                let parsed = parse(reader, &ticket.source, content);
                board = self.board();
                match parsed {
                    Ok((bytes, report)) => board.queue_tagging(ticket, report, bytes),
                    Err(cause) => {
                        self.settle(&mut board, ticket.number, failed(ticket.source, cause));
                    }
                }
                // A file's text is far smaller than the file.
                self.has_room.notify_one();
            }
            Job::Tag(sentences) => {
                let texts: Vec<_> = sentences.iter().map(|sentence| sentence.text()).collect();
                let mut answers = tagger.read(&texts)?.into_iter();
                for sentence in &sentences {
                    sentence.settle(answers.next().unwrap_or_default());
                }
                board = self.board();
                board.collect_answers();
            }
            Job::Finish(waiting) => {
                let number = waiting.ticket.number;
                let outcome = finish(*waiting, self.gazetteer.wait());
                board = self.board();
                self.settle(&mut board, number, outcome);
            }
        }
        Ok(board)
    }

    fn deliver<B>(
        &self,
        mut deliver: impl FnMut(Vec<Event>) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>, Halt> {
        let mut settled_since = None;
        loop {
            if (self.pipeline.is_cancelled)() {
                return Err(Halt::Cancelled);
            }
            let mut board = self.board();
            if self.is_closed.load(Relaxed) {
                // Without an error a thread has panicked, and its scope passes that on.
                return Err(board.error.take().unwrap_or(Halt::Cancelled));
            }
            let mut wait = STOP_POLL;
            if board.has_settled() {
                let waited = settled_since.get_or_insert_with(Instant::now).elapsed();
                wait = wait.min(self.pipeline.linger.saturating_sub(waited));
            }
            if !board.is_due() && !wait.is_zero() {
                drop(self.has_events.wait_timeout(board, wait));
                continue;
            }
            let events = board.take_settled();
            drop(board);
            self.has_room.notify_one();
            settled_since = None;
            if events.is_empty() {
                return Ok(ControlFlow::Continue(()));
            } else if let broken @ ControlFlow::Break(_) = deliver(events) {
                return Ok(broken);
            }
        }
    }
}

/// Ends a run when it is dropped, so that no thread waits for one that has gone.
struct Closer<'a> {
    run: &'a Run<'a>,
    always: bool,
}

impl<'a> Closer<'a> {
    fn always(run: &'a Run<'a>) -> Self {
        Self { run, always: true }
    }

    fn on_panic(run: &'a Run<'a>) -> Self {
        Self { run, always: false }
    }
}

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        if self.always || std::thread::panicking() {
            self.run.close();
        }
    }
}

/// Gives the length of a document's text, and the report that waits for the tagger.
fn parse(reader: &Reader, source: &str, content: Content) -> Result<(usize, Report), Cause> {
    let document = match content {
        Content::Parsed(document) => document,
        Content::JsonLine(line) => Document::from_json_line(&line)?.found_at(source),
        Content::File(bytes, hints) => {
            let name = hints.name.as_deref().unwrap_or(source);
            let mut document = reader.read(name, &bytes, hints.content_type.as_deref())?;
            document.title = document.title.or(hints.title);
            document.published = document.published.or(hints.published);
            document.warnings.extend(hints.warning);
            document.found_at(source)
        }
    };
    contain(|| Ok((document.text.len(), Report::new(document))))
}

fn finish(waiting: Waiting, gazetteer: &Gazetteer) -> Outcome {
    let Ticket { source, sha256, .. } = waiting.ticket;
    let answers = waiting.sentences.iter().filter_map(Sentence::answer);
    let warnings = waiting.report.warnings().to_vec();
    let report = waiting.report;
    match contain(|| Ok(report.into_evidence(source.clone(), sha256, answers, gazetteer))) {
        Ok(evidence) => Outcome::Extracted { evidence, warnings },
        Err(cause) => failed(source, cause),
    }
}

pub(crate) fn failed(source: String, cause: impl Into<Cause>) -> Outcome {
    let cause = cause.into();
    Outcome::Failed(Failure { source, cause })
}
