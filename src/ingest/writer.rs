//! Stores the documents of an ingest, and keeps its tally.

use std::collections::{HashMap, HashSet};

use quipu_ingest::{Collection, Event, Holdings, Outcome, Place, Role, Warning};
use quipu_knowledge::{self as knowledge, Arrival, ReportEvidence, Tlp};

use super::contents::Contents;
use super::{Cause, Failure, Ingested, Progress, WebError};
use crate::{Result, Stored};

/// A document that is to be stored.
struct Entry {
    place: Place,
    source: String,
    sha256: String,
    evidence: Option<ReportEvidence>,
    warnings: Vec<Warning>,
}

/// Stores a run's documents, several to a commit, and keeps its tally.
pub(super) struct Writer<'a> {
    contents: &'a Contents<'a>,
    tlp: Option<Tlp>,
    inputs: usize,
    on_progress: &'a mut dyn FnMut(Progress),
    given: Given,
    ingested: Ingested,
}

/// What the input that is being read has given so far.
#[derive(Default)]
struct Given {
    input: usize,
    /// Each source, with its hash unless it failed.
    sources: HashMap<String, Option<String>>,
    /// Whether the last was a line that failed.
    is_cut_short: bool,
}

/// What waits for the next commit to be reported, in order.
enum Pending {
    Entry(Box<Entry>),
    /// A report that stays although no document gave it, and is not reported.
    Kept(Box<Entry>),
    Failure(Place, Failure),
}

impl<'a> Writer<'a> {
    pub fn new(
        contents: &'a Contents<'a>,
        tlp: Option<Tlp>,
        inputs: usize,
        on_progress: &'a mut dyn FnMut(Progress),
    ) -> Self {
        Self {
            contents,
            tlp,
            inputs,
            on_progress,
            given: Given::default(),
            ingested: Ingested::default(),
        }
    }

    pub fn write(&mut self, events: Vec<Event>) -> Result<()> {
        let (mut pending, mut gone) = (Vec::new(), Vec::new());
        for Event { place, outcome } in events {
            if self.given.input != place.input {
                self.given = Given {
                    input: place.input,
                    ..Given::default()
                };
            }
            let (source, sha256, evidence, warnings) = match outcome {
                // `extract` answers a blank line of text, since scripts pair lines. It is no report.
                Outcome::Extracted { evidence, .. } if evidence.text.trim().is_empty() => {
                    let (source, cause) = (evidence.source, Cause::Empty);
                    self.meet(place, &source, Some(&evidence.sha256));
                    pending.push(Pending::Failure(place, Failure { source, cause }));
                    continue;
                }
                Outcome::Extracted { evidence, warnings } => {
                    let (source, sha256) = (evidence.source.clone(), evidence.sha256.clone());
                    (source, sha256, Some(evidence), warnings)
                }
                Outcome::Known { source, sha256 } => (source, sha256, None, Vec::new()),
                Outcome::Forgotten => {
                    self.ingested.forgotten += 1;
                    continue;
                }
                Outcome::Failed(failure) => {
                    // Its last readable version stays.
                    self.meet(place, &failure.source, None);
                    pending.push(Pending::Failure(place, failure));
                    continue;
                }
                Outcome::Ended(collection) if self.given.is_cut_short => {
                    pending.extend(self.displaced_from(&collection)?);
                    continue;
                }
                Outcome::Ended(collection) => {
                    gone.extend(self.gone_from(&collection)?);
                    continue;
                }
            };
            // It may have been forgotten while it was in flight.
            let lasting = (place.role != Role::Line).then_some(&*source);
            if self.contents.refuses(lasting, Some(&sha256)) {
                self.ingested.forgotten += 1;
                continue;
            }
            self.meet(place, &source, Some(&sha256));
            if self.contents.is_wall(&source, &sha256, evidence.as_ref())? {
                let cause = WebError::Wall.into();
                pending.push(Pending::Failure(place, Failure { source, cause }));
                continue;
            }
            pending.push(Pending::Entry(Box::new(Entry {
                place,
                source,
                sha256,
                evidence,
                warnings,
            })));
        }
        let stored = self.commit(&mut pending, &gone)?;
        self.report(pending, stored);
        Ok(())
    }

    pub fn finish(mut self) -> Ingested {
        self.ingested.reports.sort_unstable();
        self.ingested.reports.dedup();
        self.ingested
    }

    fn meet(&mut self, place: Place, source: &str, sha256: Option<&str>) {
        self.given.is_cut_short = place.role == Role::Line && sha256.is_none();
        if place.role != Role::Passing {
            self.given
                .sources
                .insert(source.to_owned(), sha256.map(str::to_owned));
        }
    }

    /// The sources that a collection had and no longer has.
    fn gone_from(&self, collection: &Collection) -> Result<Vec<String>> {
        let mut sources = knowledge::sources_under(&self.contents.before, &collection.prefix)?;
        sources
            .retain(|source| collection.covers(source) && !self.given.sources.contains_key(source));
        Ok(sources)
    }

    /// The reports that a file which is cut short had and has not given. They may be in the rest.
    fn displaced_from(&self, collection: &Collection) -> Result<Vec<Pending>> {
        let before = &self.contents.before;
        let given: HashSet<_> = self.given.sources.values().flatten().collect();
        let mut kept = Vec::new();
        for source in knowledge::sources_under(before, &collection.prefix)? {
            for sha256 in knowledge::reports_from(before, &source)? {
                if !given.contains(&sha256) && !self.contents.refuses(None, Some(&sha256)) {
                    kept.push(Pending::Kept(Box::new(Entry {
                        place: Place::default(),
                        source: source.clone(),
                        sha256,
                        evidence: None,
                        warnings: Vec::new(),
                    })));
                }
            }
        }
        Ok(kept)
    }

    /// Makes the changes in one transaction, and takes no lock if there are none. Gives what
    /// became of each entry.
    fn commit(&mut self, pending: &mut [Pending], gone: &[String]) -> Result<Vec<Option<Stored>>> {
        let Contents {
            database, before, ..
        } = self.contents;
        let graph = database.0.store.snapshot()?;
        let mut arrivals = Vec::new();
        for item in pending {
            let (Pending::Entry(entry) | Pending::Kept(entry)) = item else {
                continue;
            };
            if entry.evidence.is_none() && !knowledge::has_report(&graph, &entry.sha256)? {
                entry.evidence = knowledge::read_report(before, &entry.sha256)?;
                if let Some(evidence) = &mut entry.evidence {
                    evidence.source.clone_from(&entry.source);
                }
            }
            arrivals.push(Arrival {
                source: &entry.source,
                sha256: &entry.sha256,
                evidence: entry.evidence.as_ref(),
                replaces: entry.place.role != Role::Passing,
                marking: self.tlp.max(entry.place.marking),
            });
        }
        let mut is_stored = gone.is_empty();
        for arrival in &arrivals {
            is_stored = is_stored && arrival.is_stored(&graph)?;
        }
        if is_stored {
            return Ok(vec![Some(Stored::Unchanged); arrivals.len()]);
        }
        drop(graph);
        let (stored, removed) = database.change_evidence(|tx, ontology| {
            let stored = knowledge::add_reports(tx, ontology, &arrivals)?;
            let removed =
                (!gone.is_empty()).then(|| knowledge::release_sources(tx, ontology, gone));
            Ok((stored, removed.transpose()?))
        })?;
        self.ingested.removed += removed.unwrap_or(0);
        Ok(stored)
    }

    fn report(&mut self, pending: Vec<Pending>, stored: Vec<Option<Stored>>) {
        let mut stored = stored.into_iter();
        for item in pending {
            match item {
                Pending::Failure(place, failure) => {
                    self.tell(place, &failure.source, Err(&failure), &[]);
                    self.ingested.failures.push(failure);
                }
                Pending::Kept(_) => drop(stored.next()),
                Pending::Entry(entry) => {
                    // With none, another writer has removed its report this very moment.
                    let Some(stored) = stored.next().flatten() else {
                        self.ingested.forgotten += 1;
                        continue;
                    };
                    let has_moved =
                        entry.place.role == Role::Line && self.contents.has(&entry.sha256);
                    let stored = if has_moved { Stored::Unchanged } else { stored };
                    *match stored {
                        Stored::Added => &mut self.ingested.added,
                        Stored::Replaced => &mut self.ingested.replaced,
                        Stored::Unchanged => &mut self.ingested.unchanged,
                    } += 1;
                    self.tell(entry.place, &entry.source, Ok(stored), &entry.warnings);
                    self.ingested.reports.push(entry.sha256);
                }
            }
        }
    }

    fn tell(
        &mut self,
        place: Place,
        source: &str,
        outcome: Result<Stored, &Failure>,
        warnings: &[Warning],
    ) {
        (self.on_progress)(Progress {
            done: place.input + 1,
            total: self.inputs,
            share: (place.input as f64 + place.share) / self.inputs as f64,
            source,
            outcome,
            warnings,
        });
    }
}
