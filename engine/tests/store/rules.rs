//! The schema, constraints, indexes and the guard on provenance.

use quipu_engine::fs::Memory;
use quipu_engine::{Change, Database, Error, IndexDef, KeyId, Node, Schema, Transaction, Value};

pub fn schema() -> Schema {
    serde_json::from_value(serde_json::json!({
        "labels": [
            {"name": "Actor", "key": "name"},
            {"name": "Malware", "key": "name"},
            {"name": "Report", "provenance": true},
        ],
        "types": [
            {"name": "uses", "pairs": [["Actor", "Malware"]], "inverses": ["usedBy"], "synonyms": ["runs"]},
            {"name": "alias", "pairs": [["Actor", "Actor"]], "symmetric": true},
            {"name": "mentions", "pairs": [["Report", "Actor"], ["Report", "Malware"]]},
        ],
    }))
    .unwrap()
}

pub fn named(transaction: &mut Transaction, label: &str, name: &str) -> Node {
    let node = transaction.create_node(&[label]).unwrap();
    transaction.set_node_property(node, "name", name).unwrap();
    node
}

fn begin() -> Transaction {
    Database::in_memory(Some(schema()))
        .unwrap()
        .begin()
        .unwrap()
}

fn unique(keys: &[&str]) -> IndexDef {
    IndexDef {
        name: keys.concat(),
        label: "Actor".into(),
        keys: keys.iter().map(|key| key.to_string()).collect(),
        unique: true,
    }
}

#[test]
fn a_forbidden_edge_is_refused_with_the_allowed_forms() {
    let mut transaction = begin();
    let (actor, malware) = (
        named(&mut transaction, "Actor", "a"),
        named(&mut transaction, "Malware", "m"),
    );
    assert_eq!(
        transaction
            .create_edge(malware, "uses", actor)
            .unwrap_err()
            .to_string(),
        "the schema does not allow (:Malware)-[:uses]->(:Actor); it allows: (:Actor)-[:uses]->(:Malware)"
    );
    assert!(matches!(
        transaction.create_edge(actor, "likes", malware),
        Err(Error::Schema(_))
    ));
    assert!(matches!(
        transaction.create_node(&["Person"]),
        Err(Error::Schema(_))
    ));
    assert_eq!((transaction.node_count(), transaction.edge_count()), (2, 0));
}

#[test]
fn inverse_names_and_synonyms_store_the_same_edge() {
    let mut transaction = begin();
    let (actor, malware) = (
        named(&mut transaction, "Actor", "a"),
        named(&mut transaction, "Malware", "m"),
    );
    let edges = [
        (actor, "uses", malware),
        (malware, "usedBy", actor),
        (actor, "runs", malware),
    ]
    .map(|(from, name, to)| transaction.create_edge(from, name, to).unwrap());
    assert!(
        edges
            .iter()
            .all(|edge| transaction.edge(*edge).unwrap() == transaction.edge(edges[0]).unwrap())
    );
}

#[test]
fn a_commit_that_breaks_a_rule_leaves_no_trace() {
    let database = Database::in_memory(Some(schema())).unwrap();
    let mut transaction = database.begin().unwrap();
    let (actor, malware) = (
        named(&mut transaction, "Actor", "a"),
        named(&mut transaction, "Malware", "a"),
    );
    transaction.create_edge(actor, "uses", malware).unwrap();
    transaction.commit().unwrap();
    let refused = |message: &str, write: &dyn Fn(&mut Transaction) -> bool| {
        let mut transaction = database.begin().unwrap();
        assert!(write(&mut transaction));
        let error = transaction.commit().unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
        assert_eq!(database.begin().unwrap().version(), 1);
    };
    refused("another Actor already has name \"a\"", &|transaction| {
        named(transaction, "Actor", "a") == 2
    });
    refused("another Actor", &|transaction| {
        transaction.add_label(malware, "Actor").unwrap()
    });
    refused("needs the property name", &|transaction| {
        transaction
            .set_node_property(actor, "name", Value::Null)
            .unwrap()
    });
    refused("needs a label", &|transaction| {
        transaction.create_node(&[]).is_ok()
    });
    refused("does not allow", &|transaction| {
        transaction.add_label(actor, "Report").unwrap()
            && transaction.remove_label(actor, "Actor").unwrap()
    });
}

#[test]
fn unique_values_can_be_swapped_within_a_transaction() {
    let mut transaction = begin();
    let (first, second) = (
        named(&mut transaction, "Actor", "a"),
        named(&mut transaction, "Actor", "b"),
    );
    let actor = transaction.catalog().label("Actor").unwrap();
    transaction.set_node_property(first, "name", "b").unwrap();
    assert!(!transaction.is_unique(actor, KeyId::NAME).unwrap());
    transaction.set_node_property(second, "name", "a").unwrap();
    assert!(transaction.is_unique(actor, KeyId::NAME).unwrap());
    transaction.commit().unwrap();
}

#[test]
fn a_constraint_needs_a_graph_that_satisfies_it_and_outlasts_reopening() {
    let files = Memory::default();
    let mut transaction = Database::create_in(files.clone(), None)
        .unwrap()
        .begin()
        .unwrap();
    for (name, rank) in [
        ("a", Value::Int(1)),
        ("b", Value::Float(1.0)),
        ("b", Value::Null),
        ("b", Value::Null),
    ] {
        let node = named(&mut transaction, "Actor", name);
        transaction.set_node_property(node, "rank", rank).unwrap();
    }
    assert!(matches!(
        transaction.create_index(unique(&["rank"])),
        Err(Error::Constraint(_))
    ));
    assert!(transaction.create_index(unique(&["name", "rank"])).unwrap());
    assert!(!transaction.create_index(unique(&["name", "rank"])).unwrap());
    transaction.commit().unwrap();

    let mut transaction = Database::open_in(files).unwrap().begin().unwrap();
    transaction.set_node_property(2, "rank", 1).unwrap();
    assert!(matches!(transaction.validate(), Err(Error::Constraint(_))));
    assert!(transaction.drop_index("namerank").unwrap());
    transaction.commit().unwrap();
}

#[test]
fn a_schema_is_replaced_only_by_one_that_the_graph_satisfies() {
    let mut transaction = begin();
    let (actor, malware) = (
        named(&mut transaction, "Actor", "a"),
        named(&mut transaction, "Malware", "m"),
    );
    transaction.create_edge(actor, "uses", malware).unwrap();
    let mut narrower = schema();
    narrower.types.remove(0);
    assert!(matches!(
        transaction.set_schema(Some(narrower)),
        Err(Error::Schema(_))
    ));
    assert_eq!(transaction.catalog().schema(), Some(&schema()));
    transaction.set_schema(None).unwrap();
    transaction.create_edge(malware, "likes", actor).unwrap();
    transaction.commit().unwrap();
}

#[test]
fn guarded_provenance_changes_only_when_its_entity_is_deleted() {
    let mut transaction = begin();
    let (report, actor) = (
        named(&mut transaction, "Report", "r"),
        named(&mut transaction, "Actor", "a"),
    );
    let mention = transaction.create_edge(report, "mentions", actor).unwrap();
    transaction.guard_provenance(true);
    let before = transaction.changes().len();
    let refusals = [
        transaction.create_node(&["Report"]).err(),
        transaction.create_edge(report, "mentions", actor).err(),
        transaction.add_label(actor, "Report").err(),
        transaction.remove_label(report, "Report").err(),
        transaction.set_node_property(report, "name", "x").err(),
        transaction.set_edge_property(mention, "count", 2).err(),
        transaction.delete_edge(mention).err(),
        transaction.detach_delete_node(report).err(),
    ];
    assert!(
        refusals
            .iter()
            .all(|error| matches!(error, Some(Error::Provenance(_))))
    );
    assert!(matches!(
        transaction.delete_node(actor),
        Err(Error::NodeHasEdges)
    ));
    assert!(transaction.detach_delete_node(actor).unwrap());
    assert_eq!(
        transaction.changes()[before..],
        [Change::EdgeDeleted(mention), Change::NodeDeleted(actor)]
    );
    assert!(matches!(
        transaction.set_node_property(actor, "name", "x"),
        Err(Error::Deleted(_))
    ));
}

#[test]
fn lists_nest_up_to_the_limit() {
    let database = Database::in_memory(None).unwrap();
    let nested = |depth| (0..depth).fold(Value::Int(1), |inner, _| Value::List(vec![inner]));
    let mut transaction = database.begin().unwrap();
    let node = transaction.create_node(&[]).unwrap();
    assert!(matches!(
        transaction.set_node_property(node, "name", nested(33)),
        Err(Error::Invalid(_))
    ));
    transaction
        .set_node_property(node, "name", nested(32))
        .unwrap();
    transaction.commit().unwrap();
    assert_eq!(
        database
            .snapshot()
            .unwrap()
            .find_nodes(None, KeyId::NAME, &nested(32).as_ref())
            .unwrap(),
        [node]
    );
}
