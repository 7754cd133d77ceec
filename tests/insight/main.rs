//! The analyst's questions, on small graphs whose answers are worked out by hand.

mod blocklist;
mod prediction;
mod questions;
mod report;

use quipu::insight::Filter;
use quipu::knowledge::{ReportEvidence, Tlp};
use quipu::{Database, Options, Snapshot};
use serde_json::json;

/// `Label:Name relation Label:Name`.
type Claim<'a> = [&'a str; 3];

/// Adds a report with one sentence a page for each claim.
fn add_report(database: &Database, title: &str, day: &str, tlp: Option<Tlp>, claims: &[Claim]) {
    let (mut text, mut entities, mut triples) = (String::new(), Vec::new(), Vec::new());
    for (page, [subject, relation, object]) in claims.iter().enumerate() {
        let ends = [subject, object].map(|end| end.split_once(':').unwrap());
        let start = text.len();
        for ((label, name), after) in ends.into_iter().zip([" goes with ", "."]) {
            let (start, end) = (text.len(), text.len() + name.len());
            entities.push(json!({"start": start, "end": end, "label": label, "name": name, "confidence": 0.9}));
            text.extend([name, after]);
        }
        triples.push(json!({
            "subject_label": ends[0].0, "subject": ends[0].1, "relation": relation,
            "object_label": ends[1].0, "object": ends[1].1,
            "confidence": 0.9, "sentence": text[start..], "page": page + 1,
        }));
        text.push('\x0c');
    }
    let evidence: ReportEvidence = serde_json::from_value(json!({
        "source": format!("/reports/{title}"), "sha256": format!("{:0>64}", day.replace('-', "")),
        "title": title, "published": day, "tlp": tlp,
        "text": text, "entities": entities, "triples": triples,
    }))
    .unwrap();
    database.add_report(&evidence).unwrap();
}

const USES: &str = "hasAssociatedMalware";
const TARGETS: &str = "hasTargetedField";

fn archive() -> Database {
    let database = Options::new().in_memory().unwrap();
    let first = [
        ["ThreatActor:Cinder Moth", USES, "Malware:EmberLock"],
        ["ThreatActor:Cinder Moth", TARGETS, "Target:energy"],
        ["Domain:evil.example", "indicates", "Malware:EmberLock"],
        ["IPv4:10.0.0.7", "indicates", "Malware:EmberLock"],
    ];
    add_report(&database, "First", "2020-03-01", None, &first);
    let second = [
        ["ThreatActor:Onyx Weasel", USES, "Malware:EmberLock"],
        ["ThreatActor:Cinder Moth", USES, "Malware:EmberLock"],
        ["ThreatActor:Onyx Weasel", TARGETS, "Target:retail"],
        ["ThreatActor:Onyx Weasel", TARGETS, "Target:energy"],
        ["ThreatActor:Onyx Weasel", USES, "Malware:QuillRAT"],
        ["Domain:evil.example", "indicates", "Malware:EmberLock"],
        [
            "Domain:once.example",
            "indicates",
            "ThreatActor:Onyx Weasel",
        ],
    ];
    add_report(&database, "Second", "2022-06-01", None, &second);
    database
}

fn graph_of(cypher: &str) -> Snapshot {
    let database = Options::new().in_memory().unwrap();
    database.query(cypher).run().unwrap();
    database.snapshot().unwrap()
}

fn since(day: &str) -> Filter {
    Filter {
        since: Some(day.parse().unwrap()),
        ..Filter::default()
    }
}
