//! `quipu model`, and how a model is found.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::{Scratch, assert_has};

/// Runs `model fetch` with an empty cache, against a hub that gives every request this answer.
fn fetch_failure(scratch: &Scratch, answer: &'static str) -> String {
    let hub = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://me:secret@{}", hub.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in hub.incoming().flatten() {
            let request = BufReader::new(&stream).lines().map_while(Result::ok);
            request.take_while(|line| !line.is_empty()).for_each(drop);
            stream.write_all(answer.as_bytes()).unwrap();
        }
    });
    let mut command = scratch.command(&["model", "fetch"]);
    command
        .env("HF_ENDPOINT", endpoint)
        .env("NO_PROXY", "127.0.0.1");
    let output = command
        .env("QUIPU_CACHE", scratch.path("cache"))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_failed_download_says_how_to_give_a_folder() {
    let stderr = fetch_failure(&Scratch::new(), "");
    assert_has(&stderr, "cannot download the encoder");
    assert_has(&stderr, "--model DIR");
    assert!(!stderr.contains("secret"), "{stderr}");
}

#[test]
fn wrong_weights_are_refused_and_not_cached() {
    let scratch = Scratch::new();
    let answer = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}";
    for _ in 0..2 {
        assert_has(&fetch_failure(&scratch, answer), "expected SHA-256");
    }
}

#[test]
fn a_fetched_folder_is_scored_and_timed() {
    let scratch = Scratch::new();
    scratch.ok(&["model", "fetch", "--to", "copy"]);
    scratch.write(
        "gold.conll",
        "The O\nAshen B-ThreatActor\nLynx I-ThreatActor\ngroup O\ndeployed O\nthe O\n\
         Velkora B-Malware\nbackdoor O\n. O\n",
    );
    scratch.write("text.txt", "one two\n\nthree\n");
    let run = |args: &[&str]| {
        let mut command = scratch.command(args);
        command
            .env("QUIPU_MODEL", "copy")
            .env("QUIPU_CACHE", scratch.path("cache"));
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };

    let table = run(&["model", "eval", "gold.conll"]);
    let total = table.lines().find(|line| line.starts_with("all")).unwrap();
    assert_eq!(
        Vec::from_iter(total.split_whitespace()),
        ["all", "1.000", "1.000", "1.000", "2", "2"]
    );

    let speed: serde_json::Value =
        serde_json::from_str(&run(&["model", "bench", "text.txt"])).unwrap();
    assert_eq!(
        (&speed["sentences"], &speed["tokens"]),
        (&2.into(), &7.into())
    );
    assert!(speed["tokens_per_second"].is_f64());
    assert!(
        !scratch.path("cache/models").exists(),
        "the folder needs no download"
    );
}

#[test]
fn what_is_not_a_model_is_named() {
    let scratch = Scratch::new();
    scratch.write("text.txt", "one\n");
    let refusal = |model| scratch.failure(&["model", "bench", "text.txt", "--model", model]);
    assert_has(&refusal("."), "not a model folder");
    assert_has(&refusal("./nowhere"), "no such folder");
}

#[test]
fn offsets_in_characters_are_refused() {
    let scratch = Scratch::new();
    let line = r#"{"text": "It’s said Zorvex hid.", "entities": [{"start": 10, "end": 16, "label": "Malware"}]}"#;
    scratch.write("gold.jsonl", line);
    assert_has(
        &scratch.failure(&["model", "eval", "gold.jsonl"]),
        "count characters",
    );
}

#[test]
fn reports_are_marked_from_the_catalogue_and_can_be_scored() {
    let scratch = Scratch::with_database();
    scratch.write(
        "note.txt",
        "The weather was fine that week. Then we found Zorvex on a host.",
    );
    assert_has(
        &scratch.failure(&["model", "annotate", "note.txt"]),
        "no catalogue",
    );

    let malware = r#"{"type": "malware", "spec_version": "2.1", "name": "Zorvex", "is_family": true,
        "id": "malware--0c7b5b88-8ff7-4a4d-aa9d-feb398cd0061",
        "created": "2024-01-01T00:00:00Z", "modified": "2024-01-01T00:00:00Z"}"#;
    scratch.write(
        "names.json",
        format!(r#"{{"type": "bundle", "id": "bundle--1", "objects": [{malware}]}}"#),
    );
    scratch.ok(&["import", "names.json"]);
    let corpus = scratch.ok(&["model", "annotate", "note.txt"]);
    let lines = corpus
        .lines()
        .map(|line| serde_json::from_str(line).unwrap());
    let marks = lines.map(|line: serde_json::Value| line["entities"].to_string());
    assert_eq!(
        Vec::from_iter(marks),
        ["[]", r#"[{"start":14,"end":20,"label":"Malware"}]"#]
    );
    scratch.write("corpus.jsonl", corpus);
    assert_has(&scratch.ok(&["model", "eval", "corpus.jsonl"]), "Malware");
}
