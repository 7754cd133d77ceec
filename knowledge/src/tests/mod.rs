//! Tests of derivation through a real store, and the helpers that they share.

mod examples;
mod order;

use std::collections::BTreeSet;

use quipu_engine::{Database, Direction, Graph, Node, Transaction, Value};

use crate::access::Access;
use crate::claim::{Fact, Identity};
use crate::layout::{CORRECTION, NAME, REPORT, STATEMENT, TEXT};
use crate::*;

fn ontology() -> &'static Ontology {
    Ontology::threat()
}

fn database() -> Database {
    Database::in_memory(Some(ontology().schema())).unwrap()
}

/// Reads `Label:Name`.
fn identity(text: &str) -> Identity {
    let (label, name) = text.split_once(':').unwrap();
    Identity::new(label, name)
}

/// A report of lines that are each `Label:Name`, or `Label:Name|relation|Label:Name`.
fn report(id: &str, lines: &[impl AsRef<str>]) -> ReportEvidence {
    let mut evidence = ReportEvidence {
        source: format!("/reports/{id}"),
        sha256: id.to_owned(),
        title: None,
        published: None,
        tlp: None,
        text: String::new(),
        entities: Vec::new(),
        triples: Vec::new(),
    };
    for line in lines {
        let parts: Vec<&str> = line.as_ref().split('|').collect();
        for Identity { label, name } in parts.iter().step_by(2).map(|end| identity(end)) {
            let start = evidence.text.len();
            evidence.text += &name;
            let end = evidence.text.len();
            evidence.text += " ";
            evidence.entities.push(Mention {
                start,
                end,
                label,
                name,
                confidence: 0.9,
            });
        }
        if let [subject, relation, object] = parts[..] {
            let (subject, object) = (identity(subject), identity(object));
            evidence.triples.push(Statement {
                subject: subject.name,
                subject_label: subject.label,
                relation: relation.to_owned(),
                object: object.name,
                object_label: object.label,
                confidence: 0.8,
                sentence: line.as_ref().to_owned(),
                page: None,
            });
        }
    }
    evidence
}

fn write<T>(database: &Database, change: impl FnOnce(&mut Transaction) -> T) -> T {
    let mut tx = database.begin().unwrap();
    let result = change(&mut tx);
    tx.commit().unwrap();
    result
}

fn add(database: &Database, evidence: &ReportEvidence) -> bool {
    write(database, |tx| add_report(tx, ontology(), evidence).unwrap())
}

fn remove(database: &Database, id: &str) -> bool {
    write(database, |tx| remove_report(tx, ontology(), id).unwrap())
}

/// Writes as Cypher would.
fn try_edit(database: &Database, change: impl FnOnce(&mut Transaction)) -> Result<(), Error> {
    let mut tx = database.begin()?;
    change(&mut tx);
    record_edits(&mut tx, ontology())?;
    Ok(tx.commit()?)
}

fn edit(database: &Database, change: impl FnOnce(&mut Transaction)) {
    try_edit(database, change).unwrap();
}

fn create(tx: &mut Transaction, entity: &str) -> Node {
    let Identity { label, name } = identity(entity);
    access::create(tx, &label, [("name", name.into())]).unwrap()
}

fn describe_node(graph: &Graph, node: Node) -> String {
    let label = graph.catalog().label_name(graph.labels(node).unwrap()[0]);
    let property = match label {
        REPORT => "sha256",
        NAME | CORRECTION => "key",
        TEXT => "text",
        STATEMENT => "sentence",
        _ => "name",
    };
    let own = format!(
        "{label}:{}",
        graph.get(node, property).unwrap().as_str().unwrap()
    );
    let owner = ["states", "hasText"].into_iter();
    match owner
        .filter_map(|edge| graph.first_linked(node, edge, Direction::In).unwrap())
        .next()
    {
        Some(report) => format!("{own} of {}", describe_node(graph, report)),
        None => own,
    }
}

/// Every node and edge with its properties, free of ids and clock times.
fn dump(database: &Database) -> Vec<String> {
    let graph = database.snapshot().unwrap();
    let mut lines = Vec::new();
    for node in graph.nodes().unwrap() {
        let mut properties = graph.by_name(graph.node_properties(node).unwrap());
        properties.retain(|key, _| key != "ingested" && key != "made");
        lines.push(format!("{} {properties:?}", describe_node(&graph, node)));
        for (edge_type, target, edge) in graph.edges_of(node, Direction::Out).unwrap() {
            let edge_type = graph.catalog().type_name(edge_type);
            let mut ends = [node, target].map(|end| describe_node(&graph, end));
            if ontology()
                .relation(edge_type)
                .is_some_and(|relation| relation.symmetric)
            {
                ends.sort();
            }
            let properties = graph.by_name(graph.edge_properties(edge).unwrap());
            lines.push(format!(
                "{}|{edge_type}|{} {properties:?}",
                ends[0], ends[1]
            ));
        }
    }
    lines.sort();
    lines
}

fn entity_nodes(graph: &Graph) -> Vec<Node> {
    let labels = ontology().entities().iter();
    labels
        .flat_map(|entity| graph.all(&entity.label).unwrap())
        .collect()
}

/// The facts, each once.
fn fact_set(graph: &Graph) -> BTreeSet<Fact<'static>> {
    let edges = entity_nodes(graph).into_iter();
    let edges = edges.flat_map(|node| graph.edges_of(node, Direction::Out).unwrap());
    edges
        .filter_map(|(.., edge)| Fact::of_edge(graph, ontology(), edge).unwrap())
        .collect()
}

fn strings(items: &[&str]) -> Value {
    Value::List(items.iter().map(|&item| item.into()).collect())
}
