//! Imports and exports, through the library.

mod export;
mod misp;
mod mutation;
mod rdf;
mod shards;
mod stix;

use quipu::exchange::{Format, ImportSummary, Sources};
use quipu::knowledge::ReportEvidence;
use quipu::{Database, Options};
use serde_json::{Value, json};

fn database() -> Database {
    Options::new().in_memory().unwrap()
}

fn import(database: &Database, source: &str, content: impl ToString) -> ImportSummary {
    let sources = Sources::from_bytes(source, content.to_string().as_bytes()).unwrap();
    database.import(sources).unwrap()
}

/// Why a file is refused.
fn fault(content: impl AsRef<[u8]>) -> String {
    let refusal = Sources::from_bytes("file", content.as_ref()).err();
    refusal.expect("the file is refused").to_string()
}

fn column(database: &Database, cypher: &str) -> Vec<String> {
    let mut rows: Vec<String> = database.query(cypher).fetch().unwrap();
    rows.sort();
    rows
}

fn names(database: &Database, label: &str) -> Vec<String> {
    column(database, &format!("MATCH (n:{label}) RETURN n.name"))
}

/// Each as `SUBJECT relation OBJECT`.
fn facts(database: &Database) -> Vec<String> {
    let ontology = database.ontology().unwrap().unwrap();
    let relations: Vec<_> = ontology
        .relations()
        .iter()
        .map(|relation| &*relation.name)
        .collect();
    let pattern = format!("MATCH (a)-[f]->(b) WHERE type(f) IN {relations:?}");
    column(
        database,
        &format!("{pattern} RETURN a.name + ' ' + type(f) + ' ' + b.name"),
    )
}

fn exported(database: &Database, format: Format) -> String {
    let mut text = Vec::new();
    database.export(format).to_writer(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// A report which says that an actor uses some malware.
fn report(source: &str, actor: &str, malware: &str) -> ReportEvidence {
    let text = format!("{actor} used {malware}.");
    let hash = text
        .bytes()
        .fold(7_u64, |hash, byte| hash.wrapping_mul(31) ^ u64::from(byte));
    let mention = |start: usize, label, name: &str| json!({"start": start, "end": start + name.len(), "label": label, "name": name, "confidence": 0.9});
    let evidence = json!({
        "source": source, "sha256": format!("{hash:016x}").repeat(4), "published": "2024-05-01", "text": text,
        "entities": [mention(0, "ThreatActor", actor), mention(actor.len() + 6, "Malware", malware)],
        "triples": [{
            "subject": actor, "subject_label": "ThreatActor", "relation": "hasAssociatedMalware",
            "object": malware, "object_label": "Malware", "confidence": 0.8, "sentence": text, "page": 2,
        }],
    });
    serde_json::from_value(evidence).unwrap()
}

/// An object with more properties.
fn with(mut object: Value, more: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    object
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
