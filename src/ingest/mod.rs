//! Reading reports: into a database with [`Ingest`] and [`Watch`], or into evidence alone with
//! [`Extraction`].

mod contents;
mod extraction;
mod lazy;
mod watch;
mod writer;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use quipu_ingest::web::{Client, is_url};
pub use quipu_ingest::web::{WebError, WebOptions};
pub use quipu_ingest::{Cause, Failure, Tag, Warning, panic_is_contained};
pub use quipu_ingest::{Document, Reader, limits, read_source_list, serve_worker};
use quipu_ingest::{Gatherer, Halt, Input, Ledger, Pipeline, list_inputs};
pub use quipu_ingest::{MarkedSentence, marked_sentences};
use quipu_knowledge::Tlp;

use self::contents::Contents;
pub use self::extraction::{Extracted, Extraction};
pub use self::lazy::LazyTagger;
pub use self::watch::{Round, Watch};
use self::writer::Writer;
use crate::{Cancel, Database, Error, Result, Stored};

/// How long a report waits for others to share its commit.
const COMMIT_LINGER: Duration = Duration::from_millis(500);
/// The ledger's folder within a database's.
const LEDGER: &str = "ledger";

impl Database {
    /// Starts an ingest with a tagger, which is usually a [`Tagger`](crate::model::Tagger) or a
    /// [`LazyTagger`].
    pub fn ingest<'a>(&'a self, tagger: &'a dyn Tag) -> Ingest<'a> {
        Ingest {
            database: self,
            tagger,
            reader: Reader::default(),
            client: Client::new(WebOptions::default()),
            tlp: None,
            keeps_forgotten_out: false,
            on_progress: Box::new(|_| {}),
            cancel: Cancel::default(),
        }
    }
}

/// An ingest that is about to run. It commits whole reports as it goes, so whatever stops it, only
/// those in flight are lost, and the next run goes on from there.
#[must_use = "an ingest does nothing until it is given paths or bytes"]
pub struct Ingest<'a> {
    database: &'a Database,
    tagger: &'a dyn Tag,
    reader: Reader,
    client: Client,
    tlp: Option<Tlp>,
    keeps_forgotten_out: bool,
    on_progress: Box<dyn FnMut(Progress) + Send + 'a>,
    cancel: Cancel,
}

/// News of one document, which is in the graph by now unless it failed.
#[derive(Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// How many files and URLs have been reached. An archive, a feed or JSON Lines count once.
    pub done: usize,
    /// How many there are.
    pub total: usize,
    /// How much of them is done, from 0 to 1. It also moves within one.
    pub share: f64,
    /// Where the document was read from.
    pub source: &'a str,
    /// What became of it.
    pub outcome: Result<Stored, &'a Failure>,
    /// What its evidence lacks.
    pub warnings: &'a [Warning],
}

/// What an ingest did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Ingested {
    /// How many documents were new.
    pub added: usize,
    /// How many took the place of an earlier version of their file.
    pub replaced: usize,
    /// How many the graph had already.
    pub unchanged: usize,
    /// How many reports went because their archive or file of JSON Lines no longer holds them.
    pub removed: usize,
    /// How many a watch left out because they were forgotten.
    pub forgotten: usize,
    /// The `sha256` of each distinct report that was added, replaced another or was unchanged.
    pub reports: Vec<String>,
    /// The documents that could not be read.
    pub failures: Vec<Failure>,
}

impl<'a> Ingest<'a> {
    /// Sets a function that is called after each document, on the calling thread.
    pub fn on_progress(self, report: impl FnMut(Progress) + Send + 'a) -> Self {
        Self {
            on_progress: Box::new(report),
            ..self
        }
    }

    /// Lets another thread stop the ingest, which then fails with [`Error::Cancelled`].
    pub fn cancel_with(self, cancel: &Cancel) -> Self {
        Self {
            cancel: cancel.clone(),
            ..self
        }
    }

    /// Marks the reports, those that the graph has already too. A stricter marking stands.
    pub fn tlp(self, tlp: Option<Tlp>) -> Self {
        Self { tlp, ..self }
    }

    /// Sets what parses the documents. By default this process does.
    pub fn reader(self, reader: Reader) -> Self {
        Self { reader, ..self }
    }

    /// Sets how URLs are fetched.
    pub fn web(self, options: WebOptions) -> Self {
        Self {
            client: Client::new(options),
            ..self
        }
    }

    /// Reads files, folders and URLs; `-` is JSON Lines on standard input. One that cannot be read
    /// is listed in the result, and stops nothing.
    pub fn paths(mut self, paths: &[impl AsRef<Path>]) -> Result<Ingested> {
        self.collect(paths, &self.open_ledger())
    }

    /// Reads a file's content. The extension of `source` hints at the format, and the report takes
    /// the place of any other with that source. If nothing can be read, that is an error.
    pub fn bytes(mut self, source: &str, bytes: impl Into<Vec<u8>>) -> Result<Ingested> {
        let input = Input::Bytes {
            source: match is_url(source) {
                true => quipu_ingest::web::shown(source),
                false => source.to_owned(),
            },
            bytes: bytes.into(),
        };
        let mut ingested = self.run(vec![input], &Ledger::default())?;
        if ingested.reports.is_empty() && !ingested.failures.is_empty() {
            return Err(ingested.failures.swap_remove(0).into());
        }
        Ok(ingested)
    }

    fn collect(&mut self, paths: &[impl AsRef<Path>], ledger: &Ledger) -> Result<Ingested> {
        // A source identifies its file, wherever the next ingest is run from.
        let absolute = |path: &Path| match path.to_str() {
            Some(text) if text == "-" || is_url(text) => path.to_owned(),
            _ => dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned()),
        };
        let paths: Vec<_> = paths.iter().map(|path| absolute(path.as_ref())).collect();
        let mut inputs = list_inputs(&paths);
        if let Some(home) = self.home() {
            inputs.retain(|input| !matches!(input, Input::File(file) if file.starts_with(&home)));
        }
        // Of files with the same bytes, the first gives the report what a name can, such as a date.
        inputs.sort_by_cached_key(|input| match input {
            Input::File(_) => (false, input.source()),
            _ => (true, String::new()),
        });
        self.run(inputs, ledger)
    }

    /// The database's directory, unless it is in memory.
    fn home(&self) -> Option<PathBuf> {
        dunce::canonicalize(self.database.0.store.path()).ok()
    }

    fn open_ledger(&self) -> Ledger {
        let home = self.home();
        home.map_or_else(Ledger::default, |home| Ledger::open(&home.join(LEDGER)))
    }

    fn run(&mut self, inputs: Vec<Input>, ledger: &Ledger) -> Result<Ingested> {
        let database = self.database;
        let contents = Contents::of(database, self.keeps_forgotten_out)?;
        let mut writer = Writer::new(&contents, self.tlp, inputs.len(), &mut self.on_progress);
        let gatherer = Gatherer {
            holdings: &contents,
            ledger,
            client: &mut self.client,
        };
        let pipeline = Pipeline {
            tagger: self.tagger,
            gazetteer: &|| contents.gazetteer(),
            reader: &self.reader,
            threads: database.0.threads.count(),
            linger: COMMIT_LINGER,
            is_cancelled: &|| self.cancel.is_cancelled(),
        };
        let write = |events| match writer.write(events) {
            Ok(()) => ControlFlow::Continue(()),
            Err(error) => ControlFlow::Break(error),
        };
        match pipeline.run(|intake| gatherer.gather(inputs, intake), write)? {
            ControlFlow::Continue(()) => Ok(writer.finish()),
            ControlFlow::Break(error) => Err(error),
        }
    }
}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Cancelled => Self::Cancelled,
            Halt::Tagger(error) => error.into(),
            Halt::Catalogue(error) => error.into(),
            Halt::Threads(reason) => Self::Threads(reason),
        }
    }
}
