//! The library as an embedding program uses it, without the model.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::time::Duration;

use quipu::cypher::ErrorKind;
use quipu::knowledge::ReportEvidence;
use quipu::{Analysis, Cancel, Database, Error, Ontology, Options, StoreError, Stored};
use serde::Deserialize;
use serde_json::json;

fn threat_database() -> Database {
    Options::new().in_memory().unwrap()
}

fn names(database: &Database, label: &str) -> Vec<String> {
    let cypher = format!("MATCH (n:{label}) RETURN n.name ORDER BY n.name");
    database.query(&cypher).fetch().unwrap()
}

fn kind(error: Error) -> ErrorKind {
    match error {
        Error::Query(error) => error.kind(),
        other => panic!("not a query's error: {other}"),
    }
}

/// A report which says that an actor uses some malware.
fn report(source: &str, actor: &str, malware: &str) -> ReportEvidence {
    let text = format!("{actor} used {malware}.");
    let mention = |start: usize, label, name: &str| json!({"start": start, "end": start + name.len(), "label": label, "name": name, "confidence": 0.9});
    let evidence = json!({
        "source": source, "sha256": format!("hash of {text}"), "published": "2024-05-01", "text": text,
        "entities": [mention(0, "ThreatActor", actor), mention(actor.len() + 6, "Malware", malware)],
        "triples": [{
            "subject": actor, "subject_label": "ThreatActor", "relation": "hasAssociatedMalware",
            "object": malware, "object_label": "Malware", "confidence": 0.8, "sentence": text, "page": 2,
        }],
    });
    serde_json::from_value(evidence).unwrap()
}

#[test]
fn handles_can_be_shared_between_threads() {
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(
        Database,
        quipu::Snapshot,
        quipu::Statement,
        quipu::Transaction,
        Error,
    )>();

    let folder = tempfile::tempdir().unwrap();
    let database = Database::create(folder.path()).unwrap();
    let create = database
        .prepare("CREATE (:Malware {name: 'm' + toString($n)})")
        .unwrap();
    std::thread::scope(|scope| {
        for n in 0..4 {
            let (database, create) = (&database, &create);
            scope.spawn(move || database.query(create).param("n", n).run().unwrap());
        }
    });
    assert_eq!(
        names(&Database::open(folder.path()).unwrap(), "Malware"),
        ["m0", "m1", "m2", "m3"]
    );
}

#[test]
fn rows_are_read_into_the_callers_types() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Sighting {
        name: String,
        day: jiff::civil::Date,
        tags: Vec<String>,
        score: Option<f64>,
    }
    let database = threat_database();
    let cypher = "RETURN 'x' AS name, date('2024-02-29') AS day, ['a'] AS tags, null AS score";
    let expected = Sighting {
        name: "x".into(),
        day: jiff::civil::date(2024, 2, 29),
        tags: vec!["a".into()],
        score: None,
    };
    assert_eq!(
        database.query(cypher).fetch::<Sighting>().unwrap(),
        [expected]
    );

    let pair = || database.query("RETURN 1 AS a, 2 AS b");
    assert_eq!(pair().fetch::<(u8, f64)>().unwrap(), [(1, 2.0)]);
    assert_eq!(pair().fetch::<BTreeMap<String, i64>>().unwrap()[0]["b"], 2);
    assert_eq!(
        pair()
            .rows()
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .get::<i64>("b")
            .unwrap(),
        2
    );
    assert_eq!(
        database.query("RETURN null").fetch::<Option<u8>>().unwrap(),
        [None]
    );
    assert_eq!(
        database.query("RETURN [1, 2]").fetch::<Vec<u8>>().unwrap(),
        [[1, 2]]
    );

    let message = pair().fetch::<(u8, String)>().unwrap_err().to_string();
    assert!(message.starts_with("column `b`: invalid type"), "{message}");
    assert!(matches!(pair().fetch::<i64>(), Err(Error::Row(_))));
}

#[test]
fn a_stream_stops_when_asked() {
    let database = threat_database();
    let mut seen = 0;
    let endless = "UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b RETURN b";
    let visit = |_: quipu::Row| {
        seen += 1;
        if seen == 3 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    database.query(endless).for_each(visit).unwrap();
    assert_eq!(seen, 3);

    let cancel = Cancel::default();
    let cancelled = database.query(endless).cancel_with(&cancel).for_each(|_| {
        cancel.cancel();
        ControlFlow::Continue(())
    });
    assert_eq!(kind(cancelled.unwrap_err()), ErrorKind::Cancelled);
}

#[test]
fn a_writes_rows_come_after_its_commit() {
    let database = threat_database();
    let mut seen = Vec::new();
    let look = |_: quipu::Row| {
        seen = names(&database, "Tool");
        ControlFlow::Break(())
    };
    database
        .query("UNWIND ['a', 'b'] AS name CREATE (:Tool {name: name}) RETURN name")
        .for_each(look)
        .unwrap();
    assert_eq!(seen, ["a", "b"]);
}

#[test]
fn a_transaction_is_all_or_nothing() {
    let database = threat_database();
    let before = database.snapshot().unwrap();
    let begin = |name: &str| {
        let mut transaction = database.begin().unwrap();
        transaction
            .query("CREATE (:Tool {name: $name})")
            .param("name", name)
            .run()
            .unwrap();
        transaction
    };
    drop(begin("dropped"));
    let mut failed = begin("failed");
    assert_eq!(
        kind(failed.query("RETURN 1 +").run().unwrap_err()),
        ErrorKind::Syntax
    );
    assert!(matches!(failed.commit(), Err(Error::Aborted)));
    begin("kept").commit().unwrap();

    assert_eq!(names(&database, "Tool"), ["kept"]);
    assert_eq!(
        before
            .query("MATCH (n) RETURN count(n)")
            .fetch::<u64>()
            .unwrap(),
        [0]
    );
    assert_eq!(
        kind(
            before
                .query("CREATE (:Tool {name: 'x'})")
                .run()
                .unwrap_err()
        ),
        ErrorKind::ReadOnly
    );
}

#[test]
fn a_second_writer_gives_up_after_its_timeout() {
    let folder = tempfile::tempdir().unwrap();
    let database = Options::new()
        .write_timeout(Duration::from_millis(20))
        .create(folder.path())
        .unwrap();
    let _first = database.begin().unwrap();
    assert!(matches!(
        database.begin(),
        Err(Error::Store(StoreError::Busy { .. }))
    ));
}

#[test]
fn a_write_that_waits_its_turn_can_be_cancelled() {
    let (folder, cancel) = (tempfile::tempdir().unwrap(), Cancel::default());
    let on_wait = cancel.clone();
    let options = Options::new()
        .write_timeout(Duration::MAX)
        .on_wait(move |_| on_wait.cancel());
    let database = options.create(folder.path()).unwrap();
    let _first = database.begin().unwrap();
    let second = database
        .query("CREATE (:Domain {name: 'a.example'})")
        .cancel_with(&cancel)
        .run();
    assert!(matches!(second, Err(Error::Query(error)) if error.kind() == ErrorKind::Cancelled));
}

#[test]
fn work_runs_on_the_databases_own_threads_if_it_has_them() {
    let database = Options::new()
        .threads(NonZeroUsize::new(1))
        .in_memory()
        .unwrap();
    let mut thread = None;
    let note = |_: quipu::Row| {
        thread = std::thread::current().name().map(str::to_owned);
        ControlFlow::Continue(())
    };
    database.query("RETURN 1").for_each(note).unwrap();
    assert_eq!(thread.as_deref(), Some("quipu-0"));
}

#[test]
fn a_forbidden_edge_is_refused_with_the_allowed_forms() {
    let database = threat_database();
    let cypher = "CREATE (:Target {name: 'energy'})-[:usesMalware]->(:Malware {name: 'Snake'})";
    let message = database.query(cypher).run().unwrap_err().to_string();
    assert!(message.contains("Campaign"), "{message}");
    assert_eq!(
        database
            .query("MATCH (n) RETURN count(n)")
            .fetch::<u64>()
            .unwrap(),
        [0]
    );
}

#[test]
fn an_ontology_of_ones_own_keeps_no_evidence() {
    let text = "[[entity]]\nlabel = 'Person'\nkey = 'email'\n\
        [[relation]]\nname = 'manages'\nfrom = ['Person']\nto = ['Person']\ninverse = 'reportsTo'";
    let database = Options::new()
        .ontology(Some(Ontology::parse(text).unwrap()))
        .in_memory()
        .unwrap();
    database
        .query("CREATE (:Person {email: 'a'})-[:reportsTo]->(:Person {email: 'b'})")
        .run()
        .unwrap();
    let managers = database
        .query("MATCH (boss)-[:manages]->() RETURN boss.email")
        .fetch::<String>();
    assert_eq!(managers.unwrap(), ["b"]);
    assert_eq!(
        database.snapshot().unwrap().census().unwrap().labels,
        [("Person".to_owned(), 2)]
    );
    assert!(matches!(
        database.add_report(&report("a", "A", "B")),
        Err(Error::Evidence(_))
    ));
}

#[test]
fn a_fact_leads_to_its_sentence_and_a_report_is_small() {
    let database = threat_database();
    database
        .add_report(&report("/feed/fin7.txt", "FIN7", "Griffon"))
        .unwrap();
    let why = "MATCH (r:Report)-[:states]->(s:Statement {relation: 'hasAssociatedMalware'}),
                     (s)-[:subject]->({name: 'FIN7'}), (s)-[:object]->({name: 'Griffon'})
               RETURN r.name, s.sentence, s.page, 'text' IN keys(r)";
    let rows: Vec<(String, String, u32, bool)> = database.query(why).fetch().unwrap();
    assert_eq!(
        rows,
        [("fin7.txt".into(), "FIN7 used Griffon.".into(), 2, false)]
    );
    assert!(
        database
            .query("MATCH (s:Statement) SET s.sentence = 'forged'")
            .run()
            .is_err()
    );
    assert!(
        database
            .query("CREATE (:Report {sha256: 'forged'})")
            .run()
            .is_err()
    );
}

#[test]
fn a_changed_source_replaces_its_report() {
    let database = threat_database();
    let add = |source, malware| {
        database
            .add_report(&report(source, "FIN7", malware))
            .unwrap()
    };
    assert_eq!(add("a", "Griffon"), Stored::Added);
    assert_eq!(add("a", "Griffon"), Stored::Unchanged);
    assert_eq!(add("copy", "Griffon"), Stored::Unchanged);
    assert_eq!(add("a", "Lizar"), Stored::Replaced);
    assert_eq!(names(&database, "Malware"), ["Griffon", "Lizar"]);
    assert_eq!(add("copy", "Lizar"), Stored::Replaced);
    assert_eq!(names(&database, "Malware"), ["Lizar"]);
}

#[test]
fn what_cypher_wrote_outlasts_later_reports() {
    let database = threat_database();
    database
        .add_report(&report("a", "FIN7", "Windows"))
        .unwrap();
    database.add_report(&report("b", "FIN7", "Emotet")).unwrap();
    for cypher in [
        "MATCH (m:Malware {name: 'Windows'}) DETACH DELETE m",
        "MATCH (:Malware {name: 'Emotet'})-[f:isUsedBy]->() DELETE f",
        "MATCH (a:ThreatActor) SET a.motive = 'money' CREATE (a)-[:hasAssociatedMalware]->(:Malware {name: 'Lizar'})",
    ] {
        database.query(cypher).run().unwrap();
    }
    database
        .add_report(&report("a", "FIN 7", "windows"))
        .unwrap();
    database.add_report(&report("b", "Fin7", "Emotet")).unwrap();

    let facts =
        "MATCH (a)-[f:hasAssociatedMalware]->(m) RETURN a.name, a.motive, m.name, f.confidence";
    let facts: Vec<(String, String, String, f64)> = database.query(facts).fetch().unwrap();
    assert_eq!(
        facts,
        [("FIN7".into(), "money".into(), "Lizar".into(), 1.0)]
    );
    assert_eq!(names(&database, "Malware"), ["Emotet", "Lizar"]);
}

#[test]
fn the_eight_analyses_give_the_rows_worked_out_by_hand() {
    let database = threat_database();
    let graph = "CREATE (a:ThreatActor {name: 'A'}), (b:ThreatActor {name: 'B'}),
        (m:Malware {name: 'M'}), (n:Malware {name: 'N'}),
        (x:Target {name: 'x'}), (y:Target {name: 'y'}), (z:Target {name: 'z'}),
        (a)-[:hasAssociatedMalware]->(m), (a)-[:hasAssociatedMalware]->(n), (b)-[:hasAssociatedMalware]->(m),
        (a)-[:hasTargetedField]->(y), (a)-[:hasTargetedField]->(x), (b)-[:hasTargetedField]->(x),
        (b)-[:hasTargetedField]->(y), (m)-[:hasTargetedField]->(z)";
    database.query(graph).run().unwrap();
    let snapshot = database.snapshot().unwrap();
    assert_eq!(snapshot.actor_to_predict().unwrap().as_deref(), Some("A"));
    assert_eq!(
        snapshot.actor_named("the b group").unwrap().as_deref(),
        Some("B")
    );

    // M gives each neighbour a third of its rank and N gives A all; A and B give x half of theirs.
    let (from_m, from_n) = (0.85 * 0.15 / 3.0, 0.85 * 0.15);
    let rank_of_x = 0.15 + 0.85 * ((0.15 + from_m + from_n) + (0.15 + from_m)) / 2.0;
    let expected = [
        json!(["A", 2]),
        json!(["M", 2]),
        json!(["x", 2]),
        json!(["M", 1]),
        json!(["x", "Target", rank_of_x]),
        json!(["A", "B", 2, ["x", "y"]]),
        json!(["z", 1.0, ["M"]]),
        json!(["z", 1.0 / 3f64.ln(), ["M"]]),
    ];
    for (analysis, expected) in Analysis::ALL.iter().zip(expected) {
        let rows = snapshot
            .query(analysis.cypher)
            .param("actor", "A")
            .param("limit", 1)
            .rows()
            .unwrap()
            .into_values();
        assert_eq!(rows.len(), 1, "{}", analysis.name);
        for (value, expected) in rows[0].iter().zip(expected.as_array().unwrap()) {
            match value.as_float().zip(expected.as_f64()) {
                Some((a, b)) => assert!((a - b).abs() < 1e-6, "{}: {a} is not {b}", analysis.name),
                None => assert_eq!(value.to_json(), *expected, "{}", analysis.name),
            }
        }
    }
}
