//! Streaming, cancellation, the limits on memory and nesting, and input that is not Cypher at all.

#[expect(dead_code, reason = "these tests need no schema")]
mod common;

use std::ops::ControlFlow::{Break, Continue};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use quipu_engine::Database;
use quipu_query::{
    Cancel, Cypher, ErrorKind, KEYWORDS, MAX_NESTING, Options, Procedure, Result, Value,
    split_statements,
};

/// Ten nodes, each joined to every other: far more trails than any query could finish.
fn clique() -> Database {
    let database = Database::in_memory(None).unwrap();
    let script = "UNWIND range(1, 10) AS i CREATE (:N {i: i}) WITH count(*) AS made MATCH (a), (b) WHERE a <> b CREATE (a)-[:T]->(b)";
    run(&database, script, &Options::default()).unwrap();
    database
}

fn run(database: &Database, query: &str, options: &Options) -> Result<Vec<Vec<Value>>> {
    Ok(common::run(database, &*Cypher::new().prepare(query)?, options)?.0)
}

fn node_count(database: &Database) -> u64 {
    database.snapshot().unwrap().node_count()
}

#[test]
fn rows_stream_from_a_query_that_would_never_end() {
    let statement = Cypher::new()
        .prepare("MATCH p = (:N)-[*]->() RETURN length(p)")
        .unwrap();
    let mut rows = 0;
    let stop = |_| {
        rows += 1;
        if rows == 20_000 {
            Break(())
        } else {
            Continue(())
        }
    };
    statement
        .read(&clique().snapshot().unwrap(), &Options::default(), stop)
        .unwrap();
    assert_eq!(rows, 20_000);
    assert_eq!(
        run(
            &clique(),
            "MATCH (:N)-[*]->(b) RETURN DISTINCT b.i % 2 LIMIT 2",
            &Options::default()
        )
        .unwrap()
        .len(),
        2
    );
}

#[test]
fn a_cancelled_query_stops_and_changes_nothing() {
    let database = clique();
    for rest in [
        "MATCH (:N)-[*]->() RETURN count(*)",
        "MATCH (a:N)-[*80]->(b) WHERE a.i + b.i < 0 RETURN 1",
        "MATCH p = shortestPath(({i: 1})-[*]->({i: 2})) WHERE length(p) < 0 RETURN p",
        "UNWIND range(1, 9000000000000) AS i RETURN sum(i % 2)",
        "MATCH (a), (b), (c), (d), (e), (f), (g), (h), (i), (j), (k), (l) RETURN max([a, b, c, d, e, f, g, h, i, j, k, l])",
    ] {
        // The procedure tells a second thread that the query has written and is under way.
        let (started, on_start) = std::sync::mpsc::channel();
        let signal = Procedure::new("started", &[], &[], move |_| {
            Ok(started.send(()).map_or(Vec::new(), |()| Vec::new()))
        });
        let statement = Cypher::new()
            .with_procedure(signal)
            .prepare(&format!(
                "CREATE (:New) WITH 1 AS one CALL started() {rest}"
            ))
            .unwrap();
        let options = Options {
            cancel: Cancel::default(),
            ..Options::default()
        };
        let error = std::thread::scope(|scope| {
            let cancel = options.cancel.clone();
            scope.spawn(move || {
                on_start.recv().unwrap();
                std::thread::sleep(std::time::Duration::from_millis(20));
                cancel.cancel();
            });
            common::run(&database, &statement, &options).unwrap_err()
        });
        assert_eq!(error.kind(), ErrorKind::Cancelled, "{rest}");
        assert_eq!(node_count(&database), 10);
    }
}

#[test]
fn a_runaway_query_stops_at_the_memory_limit_and_changes_nothing() {
    let (database, options) = (
        clique(),
        Options {
            memory_limit: 1 << 20,
            ..Options::default()
        },
    );
    for query in [
        "MATCH p = (:N)-[*]->() RETURN collect(p)",
        "MATCH p = (:N)-[*]->() RETURN p ORDER BY length(p)",
        "MATCH p = (:N)-[*]->() RETURN count(DISTINCT p)",
        "MATCH (:N)-[r*]->() CREATE ({hops: size(r)})",
        "MATCH (a:N) RETURN size([(a)-[*]->(b) | b])",
        "UNWIND range(1, 9000000000000) AS i RETURN i, count(*)",
        "UNWIND range(1, 100000) AS i CREATE (:New {i: i})",
        "RETURN range(1, 9000000000000)",
        "RETURN reduce(s = 'a', i IN range(1, 99) | s + s)",
        "RETURN reduce(s = 'aaaa', i IN range(1, 99) | replace(s, 'a', s))",
        "RETURN reduce(l = [], i IN range(1, 99) | [l, l])",
        "WITH range(1, 9999) AS l RETURN [a IN l | [b IN l | a]]",
    ] {
        let error = run(&database, query, &options).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Limit && error.message().contains("1 MiB"),
            "{query}: {error}"
        );
        assert_eq!(node_count(&database), 10);
    }
    let within =
        "WITH range(1, 5000) AS l UNWIND l AS i WITH l, i ORDER BY -i RETURN count(l), min(i)";
    assert_eq!(
        run(&database, within, &options).unwrap(),
        [[5000.into(), 1.into()]]
    );
}

/// Queries that nest `depth` levels deep.
fn nested(depth: usize) -> Vec<String> {
    let wrap = |before: &str, inside: &str, after: &str| {
        format!("{}{inside}{}", before.repeat(depth), after.repeat(depth))
    };
    let expressions = [
        wrap("(", "1", ")"),
        wrap("[", "1", "]"),
        wrap("{a: ", "1", "}"),
        wrap("abs(", "1", ")"),
        wrap("NOT ", "true", ""),
        wrap("- ", "1", ""),
        wrap("", "1", " + 1"),
        wrap("", "null", ".a"),
        wrap("", "null", "[0]"),
        wrap("CASE WHEN true THEN ", "1", " END"),
        wrap("[x IN [1] | ", "x", "]"),
        format!("EXISTS {{ (:{}A) }}", "!".repeat(depth)),
        format!("reduce(l = [], i IN range(1, {depth}) | [l])"),
    ];
    let mut queries = expressions
        .map(|expression| format!("RETURN {expression} AS v"))
        .to_vec();
    queries.push(wrap("CALL { ", "RETURN 1 AS v", " } RETURN v"));
    queries.push(wrap("FOREACH (x IN [1] | ", "CREATE ()", ")"));
    queries.push(format!(
        "{}RETURN 1{}",
        "RETURN EXISTS { ".repeat(depth / 2),
        " } AS v".repeat(depth / 2)
    ));
    queries
}

#[test]
fn deep_nesting_is_refused_and_anything_less_runs() {
    let database = Database::in_memory(None).unwrap();
    for query in nested(100 * MAX_NESTING) {
        let error = run(&database, &query, &Options::default()).unwrap_err();
        assert!(
            error.message().contains("levels deep"),
            "{}: {error}",
            &query[..40]
        );
    }
    for query in nested(MAX_NESTING - 10) {
        for text in [format!("EXPLAIN {query}"), query] {
            run(&database, &text, &Options::default())
                .unwrap_or_else(|error| panic!("{}: {error}", &text[..40]));
        }
    }
}

#[test]
fn long_queries_are_not_deep() {
    let (database, options) = (clique(), Options::default());
    let tests: Vec<_> = (0..5000).map(|i| format!("n.i = {i}")).collect();
    assert_eq!(
        run(
            &database,
            &format!("MATCH (n) WHERE {} RETURN count(*)", tests.join(" OR ")),
            &options
        )
        .unwrap(),
        [[10.into()]]
    );
    let steps = "WITH x + 1 AS x UNWIND [x] AS y WITH y AS x ".repeat(1000);
    assert_eq!(
        run(
            &database,
            &format!("WITH 0 AS x {steps} RETURN x"),
            &options
        )
        .unwrap(),
        [[1000.into()]]
    );
    let matches: String = (0..1000)
        .map(|i| format!("MATCH (n{i} {{i: 1}}) "))
        .collect();
    assert_eq!(
        run(&database, &(matches + "RETURN count(*)"), &options).unwrap(),
        [[1.into()]]
    );
    let error = run(
        &database,
        &format!("MATCH (){} RETURN 1", "-->()".repeat(5000)),
        &options,
    )
    .unwrap_err();
    assert!(error.message().contains("at most 250 nodes"), "{error}");
    run(&database, &"CREATE (:A)-[:T]->(:B) ".repeat(2000), &options).unwrap();
    assert_eq!(node_count(&database), 4010);
}

#[test]
fn a_cached_plan_notices_when_names_stop_being_unique() {
    let (database, options) = (Database::in_memory(None).unwrap(), Options::default());
    run(
        &database,
        "UNWIND range(1, 5) AS i CREATE (:N {name: toString(i)})",
        &options,
    )
    .unwrap();
    let groups = Cypher::new()
        .prepare("MATCH (n:N) RETURN n.name, count(*)")
        .unwrap();
    assert_eq!(
        common::run(&database, &groups, &options).unwrap().0.len(),
        5
    );
    run(
        &database,
        "MATCH (n {name: '2'}) SET n.name = '1'",
        &options,
    )
    .unwrap();
    assert_eq!(
        common::run(&database, &groups, &options).unwrap().0.len(),
        4
    );
}

/// The statements of the golden scripts.
fn samples() -> Vec<&'static str> {
    [
        include_str!("scripts/language.cypher"),
        include_str!("scripts/threats.cypher"),
    ]
    .into_iter()
    .flat_map(split_statements)
    .collect()
}

/// A sample with some of its characters replaced by pieces of Cypher, or by anything.
fn damaged() -> impl Strategy<Value = String> {
    let symbols = [
        "(", ")", "[", "]", "{", "}", "'", "`", "\\", "-", "*", "..", "|", ":", "$", ".", ",", "0",
        "1e999", "null", "é", "",
    ];
    let piece = prop_oneof![
        proptest::sample::select(symbols.to_vec()).prop_map(String::from),
        proptest::sample::select(KEYWORDS).prop_map(|word| format!(" {word} ")),
        any::<char>().prop_map(String::from),
    ];
    let edits =
        proptest::collection::vec((any::<proptest::sample::Index>(), 0..6_usize, piece), 1..3);
    (proptest::sample::select(samples()), edits).prop_map(|(sample, edits)| {
        let mut text: Vec<char> = sample.chars().collect();
        for (place, removed, piece) in edits {
            let start = place.index(text.len() + 1);
            text.splice(start..text.len().min(start + removed), piece.chars());
        }
        text.into_iter().collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16 * ProptestConfig::default().cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_queries_run_or_give_an_error_with_a_place(text in damaged()) {
        match Cypher::new().prepare(&text) {
            Err(error) => prop_assert!(error.position().is_some_and(|at| text.is_char_boundary(at.offset)), "{error}"),
            Ok(statement) => {
                let (database, options) = (Database::in_memory(None).unwrap(), Options { memory_limit: 1 << 20, ..Options::default() });
                run(&database, samples()[0], &options).unwrap();
                let failure = common::run(&database, &statement, &options).err();
                prop_assert!(failure.is_none_or(|error| error.kind() != ErrorKind::Storage));
            }
        }
    }
}
