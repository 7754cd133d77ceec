//! Tests of derivation through a real store, and the helpers that they share.

mod copies;
mod examples;
mod fixes;
mod imports;
mod markings;
mod order;

use std::collections::BTreeSet;

use quipu_engine::{Database, Direction, Graph, Node, Transaction, Value};

use crate::access::{Access, Properties};
use crate::claim::{Fact, Identity};
use crate::layout::*;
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
    let arrivals = [Arrival::of(evidence)];
    write(database, |tx| {
        add_reports(tx, ontology(), &arrivals).unwrap()
    }) == [Some(Stored::Added)]
}

fn remove(database: &Database, id: &str) -> bool {
    let sources = [format!("/reports/{id}")];
    write(database, |tx| {
        release_sources(tx, ontology(), &sources).unwrap()
    }) == 1
}

/// An import of lines that are each `Label:Name=alias=alias`, or `Label:Name|relation|Label:Name`.
/// It is ATT&CK if its id begins so.
fn import(id: &str, lines: &[impl AsRef<str>]) -> ImportEvidence {
    let mut evidence = ImportEvidence {
        id: id.to_owned(),
        name: id.to_owned(),
        source: format!("/imports/{id}"),
        sha256: format!("hash of {id}"),
        is_attack: id.starts_with("attack"),
        ..ImportEvidence::default()
    };
    for line in lines {
        let parts: Vec<&str> = line.as_ref().split('|').collect();
        let subject = evidence.entities.len();
        for end in parts.iter().step_by(2) {
            let mut names = end.split('=');
            let Identity { label, name } = identity(names.next().unwrap());
            evidence.entities.push(ImportedEntity {
                label,
                name,
                aliases: names.map(str::to_owned).collect(),
                external_id: Some(id.to_owned()),
                ..ImportedEntity::default()
            });
        }
        evidence
            .facts
            .extend(parts.get(1).map(|&relation| ImportedFact {
                subject,
                relation: relation.to_owned(),
                object: subject + 1,
                ..ImportedFact::default()
            }));
    }
    evidence
}

fn load(database: &Database, evidence: &ImportEvidence) -> Stored {
    let imports = std::slice::from_ref(evidence);
    write(database, |tx| {
        add_imports(tx, ontology(), imports, None).unwrap()
    })[0]
}

fn try_fix(database: &Database, wanted: Fix) -> Result<u64, Error> {
    let mut tx = database.begin()?;
    let made = fix(&mut tx, ontology(), wanted)?;
    tx.commit()?;
    Ok(made.id)
}

fn take_back(database: &Database, id: u64) {
    write(database, |tx| undo(tx, ontology(), id).unwrap());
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
        NAME | CORRECTION | IMPORT => "key",
        TEXT => "text",
        REPORT_COPY => "source",
        STATEMENT | IMPORTED_ENTITY => "written",
        _ => "name",
    };
    let value = graph.get(node, property).unwrap();
    let own = format!(
        "{label}:{}",
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    );
    let owners = ["states", "hasText"].into_iter();
    let mut owner = owners
        .filter_map(|edge| graph.first_linked(node, edge, Direction::In).unwrap())
        .next();
    if label == IMPORTED_ENTITY {
        owner = Some(crate::imports::Listing::import(graph, node).unwrap());
    }
    match owner {
        Some(source) => format!("{own} of {}", describe_node(graph, source)),
        None => own,
    }
}

/// Every node and edge with its properties, free of ids, clock times and inherited markings.
fn dump(database: &Database) -> Vec<String> {
    let graph = database.snapshot().unwrap();
    let is_mark = |node| graph.text(node, "action").unwrap().as_deref() == Some("forget");
    dump_nodes(
        &graph,
        graph.nodes().unwrap().iter().filter(|&node| !is_mark(node)),
    )
}

/// The entities and facts alone.
fn dump_entities(graph: &Graph) -> Vec<String> {
    dump_nodes(graph, entity_nodes(graph))
}

fn dump_nodes(graph: &Graph, nodes: impl IntoIterator<Item = Node>) -> Vec<String> {
    let mut lines = Vec::new();
    for node in nodes {
        let mut properties = graph.by_name(graph.node_properties(node).unwrap());
        let is_correction = graph.is(node, CORRECTION).unwrap();
        properties.retain(|key, _| {
            key != "ingested" && key != "made" && !(is_correction && key == "tlp")
        });
        lines.push(format!("{} {properties:?}", describe_node(graph, node)));
        for (edge_type, target, edge) in graph.edges_of(node, Direction::Out).unwrap() {
            let edge_type = graph.catalog().type_name(edge_type);
            let mut ends = [node, target].map(|end| describe_node(graph, end));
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

fn entities(database: &Database) -> Vec<String> {
    let graph = database.snapshot().unwrap();
    let names = entity_nodes(&graph)
        .into_iter()
        .map(|node| describe_node(&graph, node));
    BTreeSet::from_iter(names).into_iter().collect()
}

fn facts(database: &Database) -> Vec<String> {
    let graph = database.snapshot().unwrap();
    let describe = |fact: Fact| {
        let [subject, object] = [fact.subject, fact.object].map(|end| describe_node(&graph, end));
        format!("{subject}|{}|{object}", fact.relation)
    };
    BTreeSet::from_iter(fact_set(&graph).into_iter().map(describe))
        .into_iter()
        .collect()
}

fn node(graph: &Graph, entity: &str) -> Node {
    identity(entity).node(graph).unwrap().unwrap()
}

fn edge(graph: &Graph, fact: &str) -> quipu_engine::Edge {
    let parts: Vec<_> = fact.split('|').collect();
    graph
        .between(node(graph, parts[0]), parts[1], node(graph, parts[2]))
        .unwrap()[0]
}

fn property(database: &Database, entity: &str, key: &str) -> Value {
    let graph = database.snapshot().unwrap();
    graph.get(node(&graph, entity), key).unwrap().into_owned()
}

fn fact_properties(database: &Database, fact: &str) -> Properties {
    let graph = database.snapshot().unwrap();
    graph.by_name(graph.edge_properties(edge(&graph, fact)).unwrap())
}

/// A database with a report for each line.
fn with_reports(lines: &[&str]) -> Database {
    let database = database();
    for (number, line) in lines.iter().enumerate() {
        add(&database, &report(&number.to_string(), &[line]));
    }
    database
}

const USES: &str = "ThreatActor:APT29|hasAssociatedMalware|Malware:SUNBURST";
