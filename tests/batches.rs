//! `CALL { … } IN TRANSACTIONS`, whose batches commit one by one.

use quipu::cypher::ErrorKind;
use quipu::{Database, Error, Options, Value};

fn database() -> Database {
    Options::new().ontology(None).in_memory().unwrap()
}

/// The rows of a statement, each as Cypher writes a list.
fn rows(database: &Database, cypher: &str) -> Vec<String> {
    let rows = database.query(cypher).rows().unwrap().into_values();
    rows.into_iter()
        .map(|row| Value::List(row).to_string())
        .collect()
}

const FAILS_AT_3: &str =
    "UNWIND range(1, 6) AS i CALL (i) { CREATE (n:N {i: i, x: 1 / (i - 3)}) RETURN n.i AS made }
    IN TRANSACTIONS OF 2 ROWS";
const KEPT: &str = "MATCH (n:N) WITH n ORDER BY n.i RETURN collect(n.i)";

#[test]
fn the_batches_before_a_failure_stay() {
    let database = database();
    let error = database.query(&format!("{FAILS_AT_3} RETURN made")).run();
    assert!(matches!(error, Err(Error::Query(error)) if error.kind() == ErrorKind::Arithmetic));
    assert_eq!(rows(&database, KEPT), ["[[1, 2]]"]);
}

#[test]
fn on_error_passes_over_a_batch_or_over_the_rest() {
    for (choice, last, kept) in [
        ("CONTINUE", "[6, 6, true, true, false]", "[[1, 2, 5, 6]]"),
        ("BREAK", "[6, null, false, false, false]", "[[1, 2]]"),
    ] {
        let database = database();
        let cypher = format!(
            "{FAILS_AT_3} ON ERROR {choice} REPORT STATUS AS s
             WITH * WHERE i % 2 = 0 RETURN i, made, s.started, s.committed, s.errorMessage IS NOT NULL"
        );
        let expected = [
            "[2, 2, true, true, false]",
            "[4, null, true, false, true]",
            last,
        ];
        assert_eq!(rows(&database, &cypher), expected);
        assert_eq!(rows(&database, KEPT), [kept]);
    }
}

#[test]
fn batches_give_what_one_transaction_gives_though_their_commits_move_the_nodes() {
    // The long texts fill the log, and folding it after many deletions renumbers the nodes.
    let statements = [
        "UNWIND range(1, 900) AS i CALL (i) { CREATE (:N {i: i, text: reduce(s = '', c IN range(1, 60) | s + i)}) } @",
        "MATCH (n:N) WITH collect(n) AS all UNWIND range(1, 899) AS i WITH all[i - 1] AS a, all[i] AS b
         CALL (a, b) { CREATE p = (a)-[r:NEXT]->(b) RETURN p, {r: r} AS map } @
         RETURN sum(nodes(p)[1].i - startNode(map.r).i), count(*)",
        "MATCH (n:N) WHERE n.i % 3 > 0 CALL { WITH n SET n.text = n.text + n.text + n.text DETACH DELETE n } @
         RETURN count(n), count(DISTINCT n), max(id(n))",
        "MATCH (n:N) CALL (n) { SET n.twice = 2 * n.i } @ WITH n WHERE n.i < 400 CALL (n) { SET n:Low } @ RETURN sum(n.twice)",
        "MATCH (a:Low), (b:Low) WHERE a.i < 20 CALL (b) { DELETE b } @",
        "MATCH (n:Missing) CALL (n) { DELETE n } @ RETURN count(n)",
        "MATCH (n) RETURN count(n), sum(n.i), sum(n.twice)",
    ];
    let outcomes = |batching| {
        let folder = tempfile::tempdir().unwrap();
        let database = Options::new().ontology(None).create(folder.path()).unwrap();
        let outcomes = statements.map(|statement| {
            let rows = database
                .query(&statement.replace('@', batching))
                .rows()
                .unwrap();
            (*rows.summary().changes(), rows.into_values())
        });
        database.check().unwrap();
        outcomes
    };
    assert_eq!(outcomes("IN TRANSACTIONS OF 70 ROWS"), outcomes(""));
}

#[test]
fn a_batch_is_within_the_memory_limit_where_the_whole_is_not() {
    let database = database();
    let run = |batching: &str| {
        let cypher =
            format!("UNWIND range(1, 5000) AS i CALL (i) {{ CREATE (:N {{i: i}}) }} {batching}");
        database
            .query(&cypher)
            .param("rows", 200)
            .memory_limit(500_000)
            .run()
    };
    assert!(matches!(run(""), Err(Error::Query(error)) if error.kind() == ErrorKind::Limit));
    let summary = run("IN 4 CONCURRENT TRANSACTIONS OF $rows ROWS").unwrap();
    assert_eq!(summary.changes().nodes_created, 5000);
    assert!(run("IN TRANSACTIONS OF $rows - 200 ROWS").is_err());
}

#[test]
fn batches_are_the_analysts_evidence_and_need_transactions_of_their_own() {
    let database = Options::new().in_memory().unwrap();
    let cypher = "UNWIND ['A', 'B', 'C'] AS name CALL (name) { CREATE (:Tool {name: name}) } IN TRANSACTIONS OF 1 ROW";
    let refusal = database.begin().unwrap().query(cypher).run().unwrap_err();
    assert!(
        refusal
            .to_string()
            .contains("cannot run inside a transaction")
    );
    database.query(cypher).run().unwrap();
    assert_eq!(database.corrections().unwrap().len(), 3);
}
