//! Extracting again from the stored text, with today's model and catalogue.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use quipu_knowledge as knowledge;

use crate::ingest::{Extraction, Tag};
use crate::{Cancel, Database, Error, Result};

impl Database {
    /// Starts a reindex with a tagger, which is usually a [`Tagger`](crate::model::Tagger).
    pub fn reindex<'a>(&'a self, tagger: &'a dyn Tag) -> Reindex<'a> {
        Reindex {
            database: self,
            tagger,
            threads: None,
            on_progress: Box::new(|_| {}),
            cancel: Cancel::default(),
        }
    }
}

/// A reindex that is about to run. It replaces the mentions and statements of every report, and
/// leaves imports and corrections as they are. Whatever stops it, each report is whole, old or new.
#[must_use = "a reindex does nothing until it is run"]
pub struct Reindex<'a> {
    database: &'a Database,
    tagger: &'a dyn Tag,
    threads: Option<NonZeroUsize>,
    on_progress: Box<dyn FnMut(Reindexed) + 'a>,
    cancel: Cancel,
}

/// How far a reindex has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reindexed {
    /// How many reports there are.
    pub total: usize,
    /// How many have been read again.
    pub done: usize,
    /// How many of those have other mentions or statements now.
    pub changed: usize,
}

impl<'a> Reindex<'a> {
    /// Sets how many threads tag: by default as many as the caller's rayon pool has.
    pub fn threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self { threads, ..self }
    }

    /// Sets a function that is called after each commit.
    pub fn on_progress(self, report: impl FnMut(Reindexed) + 'a) -> Self {
        Self {
            on_progress: Box::new(report),
            ..self
        }
    }

    /// Lets another thread stop the reindex, which then fails with [`Error::Cancelled`].
    pub fn cancel_with(self, cancel: &Cancel) -> Self {
        Self {
            cancel: cancel.clone(),
            ..self
        }
    }

    /// Runs it.
    pub fn run(mut self) -> Result<Reindexed> {
        let database = self.database;
        let graph = database.0.store.snapshot()?;
        database.ontology_for_reports(&graph)?;
        let hashes = knowledge::list_reports(&graph)?;
        let mut progress = Reindexed {
            total: hashes.len(),
            ..Reindexed::default()
        };

        let mut unreadable = None;
        let reports = hashes.iter().map_while(|sha256| {
            let report = knowledge::read_report(&graph, sha256);
            report.map_err(|error| unreadable = Some(error)).ok()?
        });
        let mut stopped = Ok(());
        let extraction = Extraction::new(self.tagger).threads(self.threads);
        extraction
            .catalogue_of(database)?
            .again(reports, |revisions| {
                let changed = match self.cancel.is_cancelled() {
                    true => Err(Error::Cancelled),
                    false => database.change_evidence(|tx, ontology| {
                        knowledge::revise_reports(tx, ontology, &revisions)
                    }),
                };
                stopped = changed.map(|changed| {
                    progress.done += revisions.len();
                    progress.changed += changed;
                    (self.on_progress)(progress);
                });
                match stopped {
                    Ok(()) => ControlFlow::Continue(()),
                    Err(_) => ControlFlow::Break(()),
                }
            })?;
        stopped?;
        unreadable.map_or(Ok(progress), |error| Err(error.into()))
    }
}
