//! The shell's `:schema`: what the graph holds and allows.

use anyhow::Result;
use quipu::Ontology;

use crate::query::Session;
use crate::terminal;

pub fn print(session: &Session) -> Result<()> {
    let snapshot = session.snapshot()?;
    let census = snapshot.census()?;
    let ontology = session.database.ontology()?;
    let width = census
        .labels
        .iter()
        .chain(&census.types)
        .map(|(name, _)| name.chars().count())
        .max()
        .unwrap_or(0);
    let line = |name: &str, count: u64, detail: &str| {
        terminal::print(format!("  {name:width$} {count:>9}  {detail}").trim_end())
    };
    terminal::print("Labels")?;
    for (label, count) in &census.labels {
        let entity = ontology
            .as_ref()
            .and_then(|ontology| ontology.entity(label));
        line(
            label,
            *count,
            entity.map_or("", |entity| &entity.description),
        )?;
    }
    terminal::print("Relationship types")?;
    for (name, count) in &census.types {
        line(
            name,
            *count,
            &ontology
                .as_deref()
                .and_then(|ontology| describe_relation(ontology, name))
                .unwrap_or_default(),
        )?;
    }
    terminal::print("Properties")?;
    let keys = "CALL db.propertyKeys() YIELD propertyKey RETURN propertyKey ORDER BY propertyKey";
    let keys: Vec<String> = snapshot.query(keys).fetch()?;
    Ok(terminal::paragraph("  ", &keys.join(", "))?)
}

fn describe_relation(ontology: &Ontology, name: &str) -> Option<String> {
    let relation = ontology.relation(name)?;
    let arrow = if relation.symmetric { "<->" } else { "->" };
    let to = if relation.same_label {
        "the same label".to_owned()
    } else {
        relation.to.join("|")
    };
    let inverse = relation
        .inverse
        .iter()
        .map(|name| format!("; inverse {name}"));
    let synonyms = relation
        .synonyms
        .iter()
        .map(|name| format!("; also {name}"));
    let other_names: String = inverse.chain(synonyms).collect();
    Some(format!(
        "{} {arrow} {to}{other_names}",
        relation.from.join("|")
    ))
}
