//! Reading reports: into a database with [`Ingest`], or into evidence alone with [`Extraction`].

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::Path;

pub use quipu_ingest::{Cause, Failure, Tag, Warning, panic_is_contained};
pub use quipu_ingest::{Document, Reader, limits, serve_worker};
use quipu_ingest::{Input, Outcome, list_inputs};
use quipu_knowledge::{ReportEvidence, has_report, reports_from};

use crate::threads::Threads;
use crate::{Cancel, Database, Error, Result, Stored};

impl Database {
    /// Starts an ingest with a tagger, which is usually a [`Tagger`](crate::model::Tagger).
    pub fn ingest<'a>(&'a self, tagger: &'a dyn Tag) -> Ingest<'a> {
        Ingest {
            database: self,
            tagger,
            on_progress: Box::new(|_| {}),
            cancel: Cancel::default(),
        }
    }
}

/// An ingest that is about to run. Each report is stored in a transaction of its own, so whatever
/// stops it, the reports before that are whole and the next run goes on from there.
#[must_use = "an ingest does nothing until it is given paths or bytes"]
pub struct Ingest<'a> {
    database: &'a Database,
    tagger: &'a dyn Tag,
    on_progress: Box<dyn FnMut(Progress) + Send + 'a>,
    cancel: Cancel,
}

/// News of one document.
#[derive(Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// How many files have been reached. A file of JSON Lines counts once.
    pub done: usize,
    /// How many files there are.
    pub total: usize,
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
    /// The `sha256` of each distinct report among those.
    pub reports: Vec<String>,
    /// The documents that could not be read.
    pub failures: Vec<Failure>,
}

impl<'a> Ingest<'a> {
    /// Sets a function that is called after each document.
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

    /// Reads files and folders; `-` is JSON Lines on standard input. A file that cannot be read
    /// is listed in the result, and stops nothing.
    pub fn paths(mut self, paths: &[impl AsRef<Path>]) -> Result<Ingested> {
        // A source identifies its file, wherever the next ingest is run from.
        let absolute = |path: &Path| match path.to_str() {
            Some("-") => path.to_owned(),
            _ => dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned()),
        };
        let paths: Vec<_> = paths.iter().map(|path| absolute(path.as_ref())).collect();
        let mut run = self.run(list_inputs(&paths))?;

        // A file is skipped when another has its content, but that other may have changed since.
        let graph = self.database.0.store.snapshot()?;
        let mut displaced = BTreeSet::new();
        for (sha256, file) in run.skipped {
            if !has_report(&graph, &sha256)? {
                displaced.insert(file);
            }
        }
        if !displaced.is_empty() {
            self.on_progress = Box::new(|_| {});
            let mut again = self
                .run(
                    displaced
                        .into_iter()
                        .map(|file| Input::File(file.into()))
                        .collect(),
                )?
                .ingested;
            run.ingested.added += again.added;
            run.ingested.unchanged = run.ingested.unchanged.saturating_sub(again.added);
            run.ingested.failures.append(&mut again.failures);
        }
        Ok(run.ingested)
    }

    /// Reads a file's content. The extension of `source` hints at the format, and the report takes
    /// the place of any other with that source. If nothing can be read, that is an error.
    pub fn bytes(mut self, source: &str, bytes: impl Into<Vec<u8>>) -> Result<Ingested> {
        let input = Input::Bytes {
            source: source.to_owned(),
            bytes: bytes.into(),
        };
        let mut ingested = self.run(vec![input])?.ingested;
        if ingested.reports.is_empty() && !ingested.failures.is_empty() {
            return Err(ingested.failures.swap_remove(0).into());
        }
        Ok(ingested)
    }

    fn run(&mut self, inputs: Vec<Input>) -> Result<Run> {
        let (database, tagger) = (self.database, self.tagger);
        let store = &database.0.store;
        database.ontology_for_reports(&*store.snapshot()?)?;
        // A fault of the store means extracting in vain, and then shows when the report is written.
        let is_known = |sha256: &str| {
            store
                .snapshot()
                .is_ok_and(|graph| has_report(&graph, sha256).unwrap_or(false))
        };

        let mut run = Run {
            files: inputs.iter().map(File::of).collect(),
            ..Run::default()
        };
        let deliver = |outcomes: Vec<Outcome>| {
            let stored = outcomes
                .into_iter()
                .try_for_each(|outcome| self.store(&mut run, outcome));
            stored.map_or_else(ControlFlow::Break, ControlFlow::Continue)
        };
        if let ControlFlow::Break(error) = database
            .0
            .threads
            .run(|| quipu_ingest::extract(inputs, tagger, &is_known, deliver))?
        {
            return Err(error);
        }
        run.ingested.reports.sort_unstable();
        run.ingested.reports.dedup();
        Ok(run)
    }

    fn store(&mut self, run: &mut Run, outcome: Outcome) -> Result<()> {
        if self.cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let (source, sha256, evidence, warnings) = match outcome {
            Outcome::Extracted {
                ref evidence,
                ref warnings,
            } => (
                &evidence.source,
                &evidence.sha256,
                Some(evidence),
                &warnings[..],
            ),
            Outcome::Known {
                ref source,
                ref sha256,
            } => (source, sha256, None, &[][..]),
            Outcome::Failed(failure) => {
                run.reach(&failure.source);
                (self.on_progress)(run.progress(&failure.source, Err(&failure), &[]));
                run.ingested.failures.push(failure);
                return Ok(());
            }
        };
        let file = run
            .reach(source)
            .filter(|file| file.is_lasting)
            .map(|file| file.source.clone());
        let replacing = file.as_ref().map(|_| source.as_str());
        // Looking first spares an unchanged file the write lock.
        let graph = self.database.0.store.snapshot()?;
        let stored = if evidence.is_some()
            || reports_from(&graph, source)?
                .iter()
                .any(|earlier| earlier != sha256)
        {
            self.database.store_report(sha256, evidence, replacing)?
        } else {
            Stored::Unchanged
        };

        *match stored {
            Stored::Added => &mut run.ingested.added,
            Stored::Replaced => &mut run.ingested.replaced,
            Stored::Unchanged => &mut run.ingested.unchanged,
        } += 1;
        if let Some(file) = file.filter(|_| stored != Stored::Added) {
            run.skipped.insert(sha256.clone(), file);
        }
        run.ingested.reports.push(sha256.clone());
        (self.on_progress)(run.progress(source, Ok(stored), warnings));
        Ok(())
    }
}

/// One input of a run.
struct File {
    source: String,
    /// Whether the source means the same file next time. That of a pipe does not, so what comes
    /// through one never replaces anything.
    is_lasting: bool,
}

impl File {
    fn of(input: &Input) -> Self {
        let is_lasting = match input {
            Input::File(path) => path.is_file(),
            Input::Bytes { .. } => true,
            _ => false,
        };
        Self {
            source: input.source(),
            is_lasting,
        }
    }

    /// Whether a document's source is this file, or a line of it.
    fn holds(&self, source: &str) -> bool {
        let is_line = |rest: &str| {
            rest.strip_prefix(':')
                .is_some_and(|line| line.parse::<u64>().is_ok())
        };
        source
            .strip_prefix(&self.source)
            .is_some_and(|rest| rest.is_empty() || is_line(rest))
    }
}

/// The state of one pass over some inputs.
#[derive(Default)]
struct Run {
    files: Vec<File>,
    current: usize,
    /// For each report that the graph may have had from elsewhere, a file that holds it.
    skipped: BTreeMap<String, String>,
    ingested: Ingested,
}

impl Run {
    /// Moves on to the file that a document came from. Documents come in the order of their files.
    fn reach(&mut self, source: &str) -> Option<&File> {
        self.current += self.files[self.current..]
            .iter()
            .position(|file| file.holds(source))?;
        self.files.get(self.current)
    }

    fn progress<'a>(
        &self,
        source: &'a str,
        outcome: Result<Stored, &'a Failure>,
        warnings: &'a [Warning],
    ) -> Progress<'a> {
        Progress {
            done: self.current + 1,
            total: self.files.len(),
            source,
            outcome,
            warnings,
        }
    }
}

/// What [`Extraction`] makes of one document: its evidence and what that lacks, or its failure.
pub type Extracted = Result<(ReportEvidence, Vec<Warning>), Failure>;

/// The extraction that an ingest does, without a database.
#[must_use = "an extraction does nothing until it is given paths"]
pub struct Extraction<'a> {
    tagger: &'a dyn Tag,
    threads: Option<NonZeroUsize>,
}

impl<'a> Extraction<'a> {
    /// Starts one with a tagger, which is usually a [`Tagger`](crate::model::Tagger).
    pub fn new(tagger: &'a dyn Tag) -> Self {
        Self {
            tagger,
            threads: None,
        }
    }

    /// Runs it on its own pool of this many threads, and not on the caller's rayon pool.
    pub fn threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self { threads, ..self }
    }

    /// Reads files and folders, and hands over each document in order, until `visit` breaks.
    pub fn paths(
        self,
        paths: &[impl AsRef<Path>],
        mut visit: impl FnMut(Extracted) -> ControlFlow<()> + Send,
    ) -> Result<()> {
        let deliver = |outcomes: Vec<Outcome>| {
            outcomes.into_iter().try_for_each(|outcome| match outcome {
                Outcome::Extracted { evidence, warnings } => visit(Ok((evidence, warnings))),
                Outcome::Failed(failure) => visit(Err(failure)),
                Outcome::Known { .. } => ControlFlow::Continue(()),
            })
        };
        let inputs = list_inputs(paths);
        let _ = Threads::new(self.threads)?
            .run(|| quipu_ingest::extract(inputs, self.tagger, &|_| false, deliver))?;
        Ok(())
    }
}
