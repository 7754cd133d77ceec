//! `quipu ingest` and `quipu extract` with the real model, whose encoder is fetched on first use.

use std::io::Write;

use quipu::knowledge::ReportEvidence;

use crate::{Scratch, assert_has};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/reports");

#[test]
fn the_sample_reports_give_a_graph_and_a_query_that_works() {
    let scratch = Scratch::new();
    let found = scratch.ok(&["ingest", SAMPLES]);
    for heading in ["Actors", "Malware", "Campaigns", "Targets"] {
        let line = found
            .lines()
            .find_map(|line| line.strip_prefix(heading))
            .unwrap();
        assert_ne!(line.split_whitespace().next(), Some("0"), "{found}");
    }
    let suggested = found.split('"').nth_back(1).unwrap();
    assert!(!scratch.rows(suggested).is_empty());

    let graph = || {
        scratch
            .rows("MATCH (n) OPTIONAL MATCH (n)-[r]->() RETURN id(n), n, r ORDER BY id(n), id(r)")
    };
    let before = graph();
    assert_has(&scratch.ok(&["ingest", SAMPLES]), "Added 0 reports");
    assert_eq!(graph(), before);
}

#[test]
fn a_file_that_fails_is_named_and_the_others_go_in() {
    let scratch = Scratch::new();
    scratch.write(
        "good.txt",
        "The attackers exploited CVE-2021-44228 on servers that faced the internet.",
    );
    scratch.write("blank.txt", "\n");
    scratch.write("broken.pdf", "%PDF-1.7\nnothing more");
    let errors = scratch.failure(&[
        "ingest",
        "blank.txt",
        "broken.pdf",
        "good.txt",
        "missing.txt",
        "--threads",
        "1",
    ]);
    for part in [
        "blank.txt: has no text",
        "broken.pdf: is damaged",
        "missing.txt: cannot be read",
    ] {
        assert_has(&errors, part);
    }
    assert_eq!(scratch.rows("MATCH (r:Report)-[:mentions]->(v:Vulnerability) RETURN r.source ENDS WITH 'good.txt', v.name"), ["true,CVE-2021-44228"]);
}

#[test]
fn the_lack_of_a_catalogue_is_mentioned_once() {
    let scratch = Scratch::new();
    for (text, notes) in [("We saw CVE-2019-0708.", 1), ("We saw CVE-2020-1472.", 0)] {
        scratch.write("a.txt", text);
        let errors = scratch.feed(&["ingest", "a.txt"], "").stderr;
        assert_eq!(errors.matches("quipu import attack").count(), notes);
    }
}

#[test]
fn a_second_ingest_needs_no_model() {
    let scratch = Scratch::new();
    scratch.write("a.txt", "We saw CVE-2019-0708.");
    let without_model = ["ingest", "a.txt", "--model", "./missing"];
    assert_has(&scratch.failure(&without_model), "missing");
    scratch.ok(&["ingest", "a.txt"]);
    assert_has(&scratch.ok(&without_model), "1 already");
}

#[test]
fn a_killed_ingest_goes_on_where_it_was() {
    let scratch = Scratch::with_database();
    let line = |number| format!("{{\"text\": \"We saw CVE-2020-{number}.\"}}\n");
    let reports = || scratch.rows("MATCH (r:Report) RETURN count(r)");
    let mut child = scratch.command(&["ingest", "-"]).spawn().unwrap();
    write!(child.stdin.as_ref().unwrap(), "{}", line(1001)).unwrap();
    while reports() == ["0"] && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let again = scratch.feed(&["ingest", "-"], &(line(1001) + &line(1002)));
    assert_has(&again.stdout, "Added 1 report; 1 already");
    scratch.ok(&["check"]);
}

#[test]
fn documents_on_stdin_never_replace_each_other() {
    let scratch = Scratch::new();
    for text in ["First we saw CVE-2019-0708.", "Then we saw CVE-2020-1472."] {
        assert_eq!(
            scratch
                .feed(&["ingest", "-"], &format!("{{\"text\": \"{text}\"}}\n"))
                .code,
            0
        );
    }
    assert_eq!(
        scratch.rows("MATCH (v:Vulnerability) RETURN count(v)"),
        ["2"]
    );
}

#[test]
fn extract_answers_each_line_and_writes_no_database() {
    let scratch = Scratch::new();
    let run = scratch.feed(
        &["extract", "-"],
        "{\"text\": \"Él used cve-2021-44228.\"}\n{\"text\": \"Nothing here.\"}\n",
    );
    let lines: Vec<ReportEvidence> = run
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!((run.code, lines.len()), (0, 2));
    let mention = lines[0]
        .entities
        .iter()
        .find(|mention| mention.name == "CVE-2021-44228")
        .unwrap();
    assert_eq!(&lines[0].text[mention.start..mention.end], "cve-2021-44228");
    assert!(!scratch.path("quipu.db").exists());
}
