//! `quipu query` and `quipu report`.

use std::io::{BufRead, BufReader, Write};

use crate::{Scratch, assert_has};

#[test]
fn each_format_has_its_shape() {
    let scratch = Scratch::with_database();
    let print = |format, cypher| scratch.ok(&["query", cypher, "--format", format]);
    let rows = "UNWIND [1, -20] AS z RETURN z, 'a,\"b\"' AS a, null AS n";
    assert_eq!(
        print("csv", rows),
        "z,a,n\n1,\"a,\"\"b\"\"\",\n-20,\"a,\"\"b\"\"\",\n"
    );
    let objects = [1, -20].map(|z| format!(r#"{{"z":{z},"a":"a,\"b\"","n":null}}"#));
    assert_eq!(print("jsonl", rows), objects.join("\n") + "\n");
    assert_eq!(
        print("json", rows),
        format!("[\n{}\n]\n", objects.join(",\n"))
    );
    assert_has(&print("table", rows), "  1 │ a,\"b\" │ null\n-20 │");

    let none = "MATCH (m:Malware) RETURN m.name AS name";
    assert_eq!(
        ["csv", "json", "jsonl"].map(|format| print(format, none)),
        ["name\n", "[]\n", ""]
    );
}

#[test]
fn text_becomes_neither_an_escape_nor_a_formula() {
    let scratch = Scratch::with_database();
    let hostile = r#"t="=1+1\u001b[2J\u009b\u202e""#;
    let print = |format| {
        scratch.ok(&[
            "query",
            "RETURN $t AS t, [$t] AS list",
            "--param",
            hostile,
            "--format",
            format,
        ])
    };
    for format in ["table", "csv", "json", "jsonl"] {
        assert!(
            !print(format).contains(['\x1b', '\u{9b}', '\u{202e}']),
            "{format}"
        );
    }
    assert_has(&print("csv"), "\n'=1+1");
    let row: serde_json::Value = serde_json::from_str(&print("jsonl")).unwrap();
    assert_eq!(row["t"], "=1+1\x1b[2J\u{9b}\u{202e}");
}

#[test]
fn a_script_stops_at_its_first_error_and_points_at_it() {
    let scratch = Scratch::with_database();
    let script =
        "CREATE (:Tool {name: 'a'});\n\nMATCH (t)\nRETURN nothing;\nCREATE (:Tool {name: 'b'});";
    let run = scratch.feed(&["query"], script);
    assert_eq!(run.code, 1);
    assert_has(
        &run.stderr,
        "(line 4, column 8)\n  RETURN nothing\n         ^^^^^^^",
    );
    assert_eq!(scratch.rows("MATCH (t:Tool) RETURN t.name"), ["a"]);
}

#[test]
fn each_statement_on_stdin_is_answered_before_the_next_is_read() {
    let scratch = Scratch::with_database();
    let mut child = scratch
        .command(&["query", "--format", "jsonl"])
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    writeln!(
        stdin,
        "CREATE (t:Tool {{name: 'a'}}) RETURN t.name AS name;"
    )
    .unwrap();
    let answer = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    assert_eq!(answer, r#"{"name":"a"}"#);
    assert_eq!(scratch.rows("MATCH (t:Tool) RETURN t.name"), ["a"]);
    drop(stdin);
    assert!(child.wait().unwrap().success());
}

#[test]
fn timings_and_warnings_go_to_stderr() {
    let scratch = Scratch::with_database();
    let run = scratch.feed(
        &[
            "query",
            "--timing",
            "--format=jsonl",
            "RETURN 1 AS n; MATCH (m:Malwre) RETURN m",
        ],
        "",
    );
    assert_eq!((run.code, run.stdout.as_str()), (0, "{\"n\":1}\n"));
    let timings = run
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("time: ")?.strip_suffix(" ms"));
    assert_eq!(
        timings.filter(|time| time.parse::<f64>().is_ok()).count(),
        2
    );
    assert_has(&run.stderr, "warning: ");
}

#[test]
fn a_closed_pipe_ends_the_query_quietly() {
    let scratch = Scratch::with_database();
    let endless = "UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b RETURN b";
    let mut child = scratch.command(&["query", endless]).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stderr[..]),
        (Some(0), &b""[..])
    );
}

#[test]
fn load_csv_reads_from_the_working_directory_or_the_one_that_is_named() {
    let scratch = Scratch::with_database();
    scratch.write("tools.csv", "Rclone\n");
    let load = "LOAD CSV FROM 'file:///tools.csv' AS row RETURN row[0]";
    assert_eq!(scratch.rows(load), ["Rclone"]);
    let elsewhere = scratch.failure(&["query", load, "--import-dir", "quipu.db"]);
    assert_has(&elsewhere, "no file within the import folder");
}

#[test]
fn wrong_usage_exits_with_2() {
    let scratch = Scratch::with_database();
    for args in [
        &["frobnicate"][..],
        &["query", "--format", "xml"],
        &["query", "--param", "a=text"],
        &["ingest"],
    ] {
        assert_eq!(scratch.feed(args, "").code, 2, "{args:?}");
    }
}

#[test]
fn the_report_shows_each_analysis_with_its_query() {
    let scratch = Scratch::with_database();
    assert_eq!(scratch.ok(&["report"]).matches("$limit = 10").count(), 8);

    let graph =
        "CREATE (:ThreatActor {name: 'FIN7'})-[:hasAssociatedMalware]->(:Malware {name: 'Lizar'})
        -[:hasTargetedField]->(:Target {name: 'retail'})";
    scratch.ok(&["query", graph]);
    let json = scratch.ok(&[
        "report",
        "adamic-adar",
        "--actor",
        "fin 7",
        "--format",
        "json",
    ]);
    let analyses: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(analyses[0]["rows"][0]["target"], "retail");
    assert_has(
        &scratch.failure(&["report", "--actor", "Nobody"]),
        "no actor named Nobody",
    );
}
