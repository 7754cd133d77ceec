//! Taking in documents: which are new, which are copies, and which replace an earlier version.

use quipu_engine::{Graph, Transaction};

use crate::error::Result;
use crate::{Ontology, ReportEvidence, Tlp, add_report, has_report, remove_report, reports_from};

/// A document that has been read from somewhere.
#[derive(Clone, Copy, Debug)]
pub struct Arrival<'a> {
    /// Where it was read from.
    pub source: &'a str,
    /// The hash of its bytes.
    pub sha256: &'a str,
    /// What it says. It can be left out where the graph has a report with this hash.
    pub evidence: Option<&'a ReportEvidence>,
    /// Whether the source no longer holds what it held before, as a file does not. A pipe's
    /// documents replace nothing.
    pub replaces: bool,
    /// A marking that the analyst gives it. The strictest wins, and later versions inherit it.
    pub marking: Option<Tlp>,
}

/// What storing a report or an import did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    /// It is new.
    Added,
    /// It took the place of an earlier version.
    Replaced,
    /// The graph had the same content already or, of an import, a newer release.
    Unchanged,
}

impl Arrival<'_> {
    /// Whether storing it would write nothing, so that it needs no transaction.
    pub fn is_stored(&self, graph: &Graph) -> Result<bool> {
        Ok(self.marking.is_none() && reports_from(graph, self.source)? == [self.sha256])
    }
}

/// Stores documents, and derives what follows from them all at once.
///
/// The outcome is `None` for one that came without evidence although the graph lacks its report.
pub fn add_reports(
    tx: &mut Transaction,
    ontology: &Ontology,
    arrivals: &[Arrival],
) -> Result<Vec<Option<Stored>>> {
    let mut outcomes = Vec::new();
    for arrival in arrivals {
        let mut stored = has_report(tx, arrival.sha256)?.then_some(Stored::Unchanged);
        if let Some(evidence) = arrival.evidence
            && add_report(tx, ontology, evidence)?
        {
            stored = Some(Stored::Added);
        }
        for earlier in reports_from(tx, arrival.source)? {
            if arrival.replaces && stored.is_some() && earlier != arrival.sha256 {
                remove_report(tx, ontology, &earlier)?;
                stored = Some(Stored::Replaced);
            }
        }
        outcomes.push(stored);
    }
    Ok(outcomes)
}

/// Whether the analyst had a report or an import with this source, or this hash, forgotten.
pub fn is_forgotten(graph: &Graph, source: &str, sha256: Option<&str>) -> Result<bool> {
    use crate::access::Access;
    for mark in [source].into_iter().chain(sha256) {
        if graph.find_one("Correction", "key", mark)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
