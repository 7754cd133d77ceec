//! Enriches a stream of alerts with the actors behind their indicators, and the evidence for that.
//!
//! It reads one JSON object a line, looks up each of its texts, and writes the alert again with a
//! `threats` list. Reports that are ingested meanwhile count from the next alert on.
//!
//! ```sh
//! quipu ingest examples/reports
//! echo '{"host": "pc-17", "query": "mail-sync.example.com"}' |
//!     cargo run --example enrich_alerts quipu.db
//! ```

use std::error::Error;
use std::io::{self, Write};

use quipu::insight::{Entity, Quote};
use quipu::{Database, Snapshot};
use serde::Serialize;
use serde_json::{Map, Value};

type Alert = Map<String, Value>;

/// What is known of one of an alert's fields.
#[derive(Serialize)]
struct Threat {
    field: String,
    indicator: String,
    /// The malware, campaign or actor that a source ties the indicator to.
    indicates: Entity,
    actors: Vec<String>,
    evidence: Vec<Quote>,
}

fn threats(graph: &Snapshot, alert: &Alert) -> quipu::Result<Vec<Threat>> {
    let mut threats = Vec::new();
    for (field, value) in alert {
        // Any letter case will do, and so will a defanged value.
        let known = value.as_str().map(|text| graph.entities_named(text, None));
        for indicator in known.transpose()?.unwrap_or_default() {
            // That a report mentions a value is no verdict on it: only `indicates` is.
            let suspects: Vec<(u64, Vec<String>)> = graph
                .query(
                    "MATCH (i)-[:indicates]->(x) WHERE id(i) = $id
                     RETURN id(x), COLLECT {
                         MATCH (a:ThreatActor)-[:hasAssociatedMalware|hasAssociatedCampaign*0..1]->(x)
                         RETURN DISTINCT a.name ORDER BY a.name
                     }",
                )
                .param("id", indicator.id)
                .fetch()?;
            for (id, actors) in suspects {
                let Some(indicates) = graph.entity(id)? else {
                    continue;
                };
                let facts = graph.why(&indicator, &indicates)?;
                threats.push(Threat {
                    field: field.clone(),
                    indicator: indicator.name.clone(),
                    indicates,
                    actors,
                    evidence: facts.into_iter().flat_map(|fact| fact.sources).collect(),
                });
            }
        }
    }
    Ok(threats)
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1);
    let database = Database::open(path.ok_or("usage: enrich_alerts DATABASE < ALERTS")?)?;
    for alert in serde_json::Deserializer::from_reader(io::stdin().lock()).into_iter() {
        let mut alert: Alert = alert?;
        let threats = threats(&database.snapshot()?, &alert)?;
        alert.insert("threats".to_owned(), serde_json::to_value(threats)?);
        writeln!(io::stdout(), "{}", Value::Object(alert))?;
    }
    Ok(())
}

#[test]
fn an_indicator_brings_its_actors_and_a_mere_name_nothing() -> Result<(), Box<dyn Error>> {
    let database = quipu::Options::new().in_memory()?;
    let facts = "CREATE (:Domain {name: 'benign.example'}),
        (:Domain {name: 'evil.example'})-[:indicates]->(:Malware {name: 'QuillRAT'})
            <-[:hasAssociatedMalware]-(:ThreatActor {name: 'Marble Jackal'})";
    database.query(facts).run()?;
    let alert =
        serde_json::from_str(r#"{"n": 1, "to": "EVIL[.]example", "via": "benign.example"}"#)?;
    let [threat] = &threats(&database.snapshot()?, &alert)?[..] else {
        panic!("expected one threat");
    };
    assert_eq!(
        (&*threat.field, &*threat.indicates.name),
        ("to", "QuillRAT")
    );
    assert_eq!(threat.actors, ["Marble Jackal"]);
    assert_eq!(threat.evidence.len(), 1);
    Ok(())
}
