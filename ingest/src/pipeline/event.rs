//! What comes out of the pipeline: each document's outcome, and its place among the inputs.

use quipu_knowledge::{ReportEvidence, Tlp};
use serde::{Deserialize, Serialize};

use crate::{Failure, Warning};

/// One step of a run.
#[derive(Debug)]
pub struct Event {
    /// Where among the inputs it happened.
    pub place: Place,
    /// What happened.
    pub outcome: Outcome,
}

/// Where among a run's inputs a document is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// The input's position.
    pub input: usize,
    /// How much of that input has been read with this document, from 0 to 1.
    pub share: f64,
    /// What the document's source stands for.
    pub role: Role,
    /// The marking that its feed gives it, which holds even if the document is known.
    pub marking: Option<Tlp>,
}

/// What a document's source stands for, and so what the document replaces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// A file, a page or an archive's member. It replaces whatever had that source.
    Lasting,
    /// A line of a file. It does so too, but since lines move, only its hash identifies it.
    Line,
    /// Something that another document will have next time, such as a pipe. It replaces nothing.
    #[default]
    Passing,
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
    /// The caller does not want it back.
    Forgotten,
    /// It could not be read.
    Failed(Failure),
    /// It is no document, but the end of an archive or a file of JSON Lines.
    Ended(Collection),
}

/// An archive or a file of JSON Lines, all of whose documents have come.
#[derive(Debug)]
pub struct Collection {
    /// What the sources of its documents begin with.
    pub prefix: String,
    /// The parts that could not be read, of whose documents nothing is known.
    pub(crate) unread: Vec<String>,
}

impl Collection {
    /// Whether a document with this source would have come, if the collection still held it.
    pub fn covers(&self, source: &str) -> bool {
        let is_under = |part: &String| {
            let rest = source.strip_prefix(part);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', ':', '#']))
        };
        source.strip_prefix(&self.prefix).is_some_and(|rest| {
            (!self.prefix.ends_with(':') || rest.parse::<u64>().is_ok())
                && !self.unread.iter().any(is_under)
        })
    }
}
