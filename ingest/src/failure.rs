//! Why a source gave no evidence, or less than it might have.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A source that could not be read.
#[derive(Debug)]
pub struct Failure {
    /// A path, or a path and a line number.
    pub source: String,
    /// What is wrong with it.
    pub cause: Cause,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}: {}", self.source, self.cause)
    }
}

impl std::error::Error for Failure {}

/// What is wrong with a source.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The operating system could not read it.
    #[error("cannot be read: {0}")]
    Io(#[from] std::io::Error),
    /// It is of a kind that Quipu has no reader for.
    #[error("is {0}; reports are read from PDF, HTML, DOCX, text, Markdown and JSON Lines")]
    Unsupported(&'static str),
    /// Its parser gave up.
    #[error("is damaged: {0}")]
    Damaged(String),
    /// It does not open with an empty password.
    #[error("is locked with a password")]
    Locked,
    /// Its parser brought down the worker process, which ended as this says.
    #[error("crashed its parser, or took more memory than that is allowed ({0})")]
    Crashed(std::process::ExitStatus),
    /// The worker process had not parsed it after this long.
    #[error("was not parsed within the limit of {} seconds", .0.as_secs_f32())]
    TimedOut(std::time::Duration),
    /// The worker process could not be started, or did not answer as one.
    #[error("was not parsed, since the worker process failed: {0}")]
    Worker(std::io::Error),
    /// It is a PDF whose pages are pictures.
    #[error("has no text layer (a scan?); run it through OCR first")]
    Scanned,
    /// It holds no words.
    #[error("has no text")]
    Empty,
    /// It is past one of the [`limits`](crate::limits).
    #[error("is past the limit of {limit} {unit}")]
    TooLarge {
        /// The most that is accepted.
        limit: usize,
        /// What the limit counts.
        unit: &'static str,
    },
    /// It is a line of JSON Lines that does not describe a document.
    #[error("is not a JSON object with a \"text\": {0}")]
    BadLine(String),
    /// It is a line of JSON Lines whose title, date or marking makes no sense.
    #[error("has {value} for its \"{field}\", which is not understood")]
    BadField {
        /// The key.
        field: &'static str,
        /// Its value, in JSON.
        value: String,
    },
    /// It is a URL that was not fetched.
    #[error(transparent)]
    Web(#[from] crate::web::WebError),
}

impl Cause {
    /// Fails when `amount` is past `limit`.
    pub(crate) fn check(amount: usize, limit: usize, unit: &'static str) -> Result<(), Self> {
        if amount > limit {
            return Err(Self::TooLarge { limit, unit });
        }
        Ok(())
    }

    /// A parser's complaint.
    pub(crate) fn damaged(error: impl std::fmt::Display) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// Something that a report's evidence lacks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// The model knows English alone.
    #[error(
        "is in {0}, which the model does not know; only indicators, CVEs and ATT&CK ids were taken"
    )]
    UnknownLanguage(&'static str),
    /// These pages of a PDF, counted from 1, are damaged.
    #[error("has pages whose text could not all be read: {0:?}")]
    UnreadPages(Vec<u32>),
    /// It is a feed's entry, whose page was not fetched.
    #[error("{0}; the feed's own text of it was taken")]
    FeedText(crate::web::WebError),
}

impl Warning {
    /// The warning about `pages`, if there are any.
    pub(crate) fn of_unread_pages(pages: Vec<u32>) -> Vec<Self> {
        Vec::from_iter((!pages.is_empty()).then_some(Self::UnreadPages(pages)))
    }
}

thread_local! {
    static CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread is a parser's, which will be reported as a [`Failure`].
///
/// The PDF parser panics on some damaged files. A program's panic hook can ask this to stay quiet.
pub fn panic_is_contained() -> bool {
    CONTAINED.get()
}

/// Runs another crate's parser, and turns its panic into an error.
pub(crate) fn contain<T>(parse: impl FnOnce() -> Result<T, Cause>) -> Result<T, Cause> {
    let outer = CONTAINED.replace(true);
    let result = catch_unwind(AssertUnwindSafe(parse));
    CONTAINED.set(outer);
    result.unwrap_or_else(|_| Err(Cause::Damaged("its parser cannot follow it".into())))
}
