//! The output of `quipu extract`, as outside input.

use std::collections::HashMap;

use serde::Deserialize;

use crate::{Arrival, ReportEvidence, Tlp};

/// A line whose parts agree with each other.
#[derive(Deserialize)]
#[serde(try_from = "ReportEvidence")]
pub(super) struct Line(pub ReportEvidence);

impl TryFrom<ReportEvidence> for Line {
    type Error = String;

    fn try_from(report: ReportEvidence) -> Result<Self, String> {
        let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        if report.sha256.len() != 64 || !report.sha256.bytes().all(is_digit) {
            return Err("`sha256` is not 64 hex digits in lower case".into());
        }
        let mentioned = report.entities.iter().map(|mention| &mention.name);
        let stated = report
            .triples
            .iter()
            .flat_map(|triple| [&triple.subject, &triple.object]);
        if mentioned.chain(stated).any(|name| name.trim().is_empty()) {
            return Err("an entity has an empty name".into());
        }
        crate::reports::check(&report).map_err(|error| error.to_string())?;
        Ok(Self(report))
    }
}

/// The reports in an order that does not depend on that of their files.
pub(super) fn arrivals<'a>(
    mut reports: Vec<&'a ReportEvidence>,
    marking: Option<Tlp>,
) -> Vec<Arrival<'a>> {
    reports.sort_by_key(|report| (&report.source, &report.sha256));
    let mut is_ambiguous = HashMap::new();
    for versions in reports.chunk_by(|a, b| a.source == b.source) {
        let differs = versions
            .iter()
            .any(|other| other.sha256 != versions[0].sha256);
        is_ambiguous.insert(&versions[0].source, differs);
    }
    let arrival = |report: &&'a ReportEvidence| Arrival {
        source: &report.source,
        sha256: &report.sha256,
        evidence: Some(report),
        replaces: is_lasting(&report.source) && !is_ambiguous[&report.source],
        marking,
    };
    reports.iter().map(arrival).collect()
}

/// Whether a source means the same document wherever and whenever it is read, as a relative path
/// or a pipe does not.
pub(super) fn is_lasting(source: &str) -> bool {
    let is_absolute =
        source.starts_with(['/', '\\']) || source.contains("://") || source.contains(":\\");
    is_absolute && !source.starts_with("/dev/") && !source.starts_with("/proc/")
}
