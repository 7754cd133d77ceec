//! Extraction with no database to write: for shards, and for reading stored reports again.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use quipu_ingest::web::Client;
use quipu_ingest::{Event, Gatherer, Gazetteer, Intake, Ledger, Outcome, Pipeline, list_inputs};
use quipu_knowledge::{Catalogue, ReportEvidence, Tlp};

use super::{COMMIT_LINGER, Failure, Reader, Tag, Warning, WebOptions};
use crate::{Database, Result};

/// What [`Extraction`] makes of one document: its evidence and what that lacks, or its failure.
pub type Extracted = Result<(ReportEvidence, Vec<Warning>), Failure>;

/// The extraction that an ingest does. It keeps no state, so any number can share a job.
#[must_use = "an extraction does nothing until it is given paths"]
pub struct Extraction<'a> {
    tagger: &'a dyn Tag,
    threads: Option<NonZeroUsize>,
    catalogue: Catalogue,
    reader: Reader,
    web: WebOptions,
    tlp: Option<Tlp>,
}

impl<'a> Extraction<'a> {
    /// Starts one with a tagger, which is usually a [`Tagger`](crate::model::Tagger).
    pub fn new(tagger: &'a dyn Tag) -> Self {
        Self {
            tagger,
            threads: None,
            catalogue: Catalogue::default(),
            reader: Reader::default(),
            web: WebOptions::default(),
            tlp: None,
        }
    }

    /// Sets how many threads parse and tag: by default as many as the caller's rayon pool has.
    pub fn threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self { threads, ..self }
    }

    /// Lets the names that a database knows guide it, as they guide an ingest into that database.
    pub fn catalogue_of(self, database: &Database) -> Result<Self> {
        Ok(self.catalogue(database.catalogue()?))
    }

    /// Lets these names guide it.
    pub fn catalogue(self, catalogue: Catalogue) -> Self {
        Self { catalogue, ..self }
    }

    /// Marks the reports. A stricter marking of their own stands.
    pub fn tlp(self, tlp: Option<Tlp>) -> Self {
        Self { tlp, ..self }
    }

    /// Sets what parses the documents. By default this process does.
    pub fn reader(self, reader: Reader) -> Self {
        Self { reader, ..self }
    }

    /// Sets how URLs are fetched.
    pub fn web(self, web: WebOptions) -> Self {
        Self { web, ..self }
    }

    /// Reads files, folders and URLs, and hands over each document in order, until `visit` breaks.
    pub fn paths(
        self,
        paths: &[impl AsRef<Path>],
        mut visit: impl FnMut(Extracted) -> ControlFlow<()> + Send,
    ) -> Result<()> {
        let inputs = list_inputs(paths);
        let gatherer = Gatherer {
            holdings: &(),
            ledger: &Ledger::default(),
            client: &mut Client::new(self.web.clone()),
        };
        self.run(
            Duration::ZERO,
            |intake| gatherer.gather(inputs, intake),
            |documents| documents.into_iter().try_for_each(&mut visit),
        )
    }

    /// Finds the mentions and statements of reports again, in their text. `visit` gets them in
    /// order, in groups that suit one commit, until it breaks.
    pub fn again(
        self,
        mut reports: impl Iterator<Item = ReportEvidence> + Send,
        mut visit: impl FnMut(Vec<ReportEvidence>) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut failure = None;
        let produce = |intake: &Intake| {
            let _ = reports.try_for_each(|report| intake.again(report));
        };
        self.run(COMMIT_LINGER, produce, |documents| {
            let read = documents.into_iter().filter_map(|document| {
                let (evidence, _) = document.map_err(|why| failure = Some(why)).ok()?;
                Some(evidence)
            });
            visit(read.collect())
        })?;
        failure.map_or(Ok(()), |failure| Err(failure.into()))
    }

    fn run(
        &self,
        linger: Duration,
        produce: impl FnOnce(&Intake) + Send,
        mut visit: impl FnMut(Vec<Extracted>) -> ControlFlow<()>,
    ) -> Result<()> {
        let pipeline = Pipeline {
            tagger: self.tagger,
            gazetteer: &|| Ok(Gazetteer::new(&self.catalogue)),
            reader: &self.reader,
            threads: (self.threads).map_or_else(rayon::current_num_threads, NonZeroUsize::get),
            linger,
            is_cancelled: &|| false,
        };
        let document = |event: Event| match event.outcome {
            Outcome::Extracted {
                mut evidence,
                warnings,
            } => {
                evidence.tlp = evidence.tlp.max(self.tlp).max(event.place.marking);
                Some(Ok((evidence, warnings)))
            }
            Outcome::Failed(failure) => Some(Err(failure)),
            Outcome::Known { .. } | Outcome::Forgotten | Outcome::Ended(_) => None,
        };
        let deliver = |events: Vec<Event>| visit(events.into_iter().filter_map(document).collect());
        let _ = pipeline.run(produce, deliver)?;
        Ok(())
    }
}
