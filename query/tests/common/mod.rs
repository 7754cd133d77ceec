//! What the tests share: running a statement to its end, and a small schema.

use std::ops::ControlFlow::Continue;

use quipu_engine::{Database, LabelDef, Schema, TypeDef};
use quipu_query::{Counts, Options, Result, Statement, Value};

/// Runs a statement in a transaction of its own.
pub fn run(
    database: &Database,
    statement: &Statement,
    options: &Options,
) -> Result<(Vec<Vec<Value>>, Counts)> {
    let (mut transaction, mut rows) = (database.begin()?, Vec::new());
    let counts = statement.write(&mut transaction, options, |row| {
        rows.push(row);
        Continue(())
    })?;
    transaction.commit()?;
    Ok((rows, counts))
}

/// Actors, malware and targets, with an inverse name, a synonym, a symmetric type and provenance.
pub fn threat_schema() -> Schema {
    let label = |name: &str| LabelDef {
        name: name.into(),
        key: Some("name".into()),
        provenance: name == "Report",
    };
    let relation = |name: &str, pairs: &[(&str, &str)]| TypeDef {
        name: name.into(),
        pairs: pairs
            .iter()
            .map(|&(from, to)| (from.into(), to.into()))
            .collect(),
        ..TypeDef::default()
    };
    let types = vec![
        TypeDef {
            inverses: vec!["usedBy".into()],
            synonyms: vec!["deploys".into()],
            ..relation("uses", &[("Actor", "Malware")])
        },
        TypeDef {
            symmetric: true,
            ..relation("alias", &[("Actor", "Actor"), ("Malware", "Malware")])
        },
        relation("hits", &[("Actor", "Target"), ("Malware", "Target")]),
        relation("mentions", &[("Report", "Actor")]),
    ];
    Schema {
        labels: ["Actor", "Malware", "Target", "Report"].map(label).to_vec(),
        types,
        ..Schema::default()
    }
}
