//! Runs extraction over many sources: in parallel, in bounded memory, and answering in order.

use std::ops::ControlFlow;

use quipu_knowledge::ReportEvidence;
use quipu_ml::{Span, Tagger};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use crate::input::{Raw, RawDocuments};
use crate::{Document, Failure, Input, Report, Warning};

/// Small documents share a job, and so the tagger's batches, until it holds this many bytes.
const JOB_BYTES: usize = 32 << 10;
/// A wave of jobs ends at this many for each thread, or at `WAVE_BYTES`.
const WAVE_JOBS_PER_THREAD: usize = 6;
const WAVE_BYTES: usize = 64 << 20;

/// Finds the names in sentences. [`Tagger`] is the implementation that Quipu uses.
pub trait Tag: Sync {
    /// Gives the spans of each sentence, in order.
    fn tag(&self, sentences: &[&str]) -> Result<Vec<Vec<Span>>, quipu_ml::Error>;
}

impl Tag for Tagger {
    fn tag(&self, sentences: &[&str]) -> Result<Vec<Vec<Span>>, quipu_ml::Error> {
        Tagger::tag(self, sentences)
    }
}

/// What became of one document.
#[derive(Debug)]
pub enum Outcome {
    /// It was read.
    Extracted {
        /// What it said.
        evidence: ReportEvidence,
        /// What the evidence lacks.
        warnings: Vec<Warning>,
    },
    /// The caller has it already, so it was not parsed.
    Known {
        /// Where it was found this time.
        source: String,
        /// The SHA-256 of its bytes.
        sha256: String,
    },
    /// It could not be read.
    Failed(Failure),
}

/// Extracts the evidence of every document in `inputs`, on the current rayon pool.
///
/// `is_known` is asked about each document's SHA-256 before it is parsed. `deliver` gets the
/// outcomes in input order, some at a time, on the calling thread, while the pool works on the next
/// ones; it can stop the run. Only a failure of the tagger is an error.
pub fn extract<B>(
    inputs: Vec<Input>,
    tagger: &dyn Tag,
    is_known: &(dyn Fn(&str) -> bool + Sync),
    mut deliver: impl FnMut(Vec<Outcome>) -> ControlFlow<B>,
) -> Result<ControlFlow<B>, quipu_ml::Error> {
    let mut documents = RawDocuments::new(inputs);
    let mut finished = Vec::new();
    loop {
        let mut next = Ok(Vec::new());
        let flow = rayon::in_place_scope(|scope| {
            // A program that writes a line and waits for its answer must get it before we read on.
            if finished.is_empty() || !documents.may_block() {
                scope.spawn(|_| next = run_wave(next_wave(&mut documents), tagger, is_known));
            }
            (!finished.is_empty()).then(|| deliver(std::mem::take(&mut finished)))
        });
        if let Some(stop @ ControlFlow::Break(_)) = flow {
            return Ok(stop);
        }
        finished = next?;
        if flow.is_none() && finished.is_empty() {
            return Ok(ControlFlow::Continue(()));
        }
    }
}

fn next_wave(documents: &mut RawDocuments) -> Vec<Vec<Raw>> {
    let most_jobs = WAVE_JOBS_PER_THREAD * rayon::current_num_threads();
    let (mut jobs, mut job) = (Vec::new(), Vec::new());
    let (mut wave_bytes, mut job_bytes) = (0, 0);
    while let Some(raw) = documents.next() {
        let bytes = raw.source.len() + raw.bytes.as_ref().map_or(0, Vec::len);
        wave_bytes += bytes;
        job_bytes += bytes;
        job.push(raw);
        if job_bytes >= JOB_BYTES {
            jobs.push(std::mem::take(&mut job));
            job_bytes = 0;
        }
        if jobs.len() >= most_jobs || wave_bytes >= WAVE_BYTES || documents.may_block() {
            break;
        }
    }
    jobs.push(job);
    jobs
}

fn run_wave(
    jobs: Vec<Vec<Raw>>,
    tagger: &dyn Tag,
    is_known: &(dyn Fn(&str) -> bool + Sync),
) -> Result<Vec<Outcome>, quipu_ml::Error> {
    let jobs = jobs.into_par_iter().with_max_len(1);
    let outcomes: Result<Vec<_>, _> = jobs.map(|job| run_job(job, tagger, is_known)).collect();
    Ok(outcomes?.into_iter().flatten().collect())
}

/// A document that waits for the tagger, or one that needs none.
enum Parsed {
    Report {
        source: String,
        sha256: String,
        report: Report,
    },
    Settled(Outcome),
}

fn run_job(
    job: Vec<Raw>,
    tagger: &dyn Tag,
    is_known: &(dyn Fn(&str) -> bool + Sync),
) -> Result<Vec<Outcome>, quipu_ml::Error> {
    let parsed: Vec<_> = job.into_iter().map(|raw| parse(raw, is_known)).collect();

    // A sentence that repeats is tagged once.
    let mut distinct = Vec::new();
    let mut positions = FxHashMap::default();
    let mut wanted = Vec::new();
    for document in &parsed {
        let Parsed::Report { report, .. } = document else {
            continue;
        };
        wanted.extend(report.sentences_to_tag().map(|sentence| {
            *positions.entry(sentence).or_insert_with(|| {
                distinct.push(sentence);
                distinct.len() - 1
            })
        }));
    }
    let tagged = if distinct.is_empty() {
        Vec::new()
    } else {
        tagger.tag(&distinct)?
    };

    let mut spans = wanted
        .into_iter()
        .map(|position| tagged.get(position).map_or(&[][..], Vec::as_slice));
    let outcomes = parsed.into_iter().map(|document| match document {
        Parsed::Settled(outcome) => outcome,
        Parsed::Report {
            source,
            sha256,
            report,
        } => Outcome::Extracted {
            warnings: report.warnings().to_vec(),
            evidence: report.into_evidence(source, sha256, &mut spans),
        },
    });
    Ok(outcomes.collect())
}

fn parse(raw: Raw, is_known: &dyn Fn(&str) -> bool) -> Parsed {
    let Raw {
        source,
        bytes,
        is_json_line,
    } = raw;
    let failed = |source, cause| Parsed::Settled(Outcome::Failed(Failure { source, cause }));
    let bytes = match bytes {
        Ok(bytes) => bytes,
        Err(cause) => return failed(source, cause),
    };
    let sha256 = hex::encode(Sha256::digest(&bytes));
    if is_known(&sha256) {
        return Parsed::Settled(Outcome::Known { source, sha256 });
    }
    let document = if is_json_line {
        Document::from_json_line(&bytes)
    } else {
        Document::read(&source, &bytes)
    };
    match document {
        Ok(document) => Parsed::Report {
            source,
            sha256,
            report: Report::new(document),
        },
        Err(cause) => failed(source, cause),
    }
}
