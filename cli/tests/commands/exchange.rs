//! Imports and exports.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::{Scratch, assert_has};

const ATTACK: &str = r#"{"type": "bundle", "id": "bundle--1", "objects": [
{"type": "intrusion-set", "id": "intrusion-set--1", "name": "Cinder Moth", "aliases": ["Ash Moth"],
 "external_references": [{"source_name": "mitre-attack", "external_id": "G9001"}]},
{"type": "attack-pattern", "id": "attack-pattern--1", "name": "PowerShell",
 "external_references": [{"source_name": "mitre-attack", "external_id": "T1059.001"}]},
{"type": "course-of-action", "id": "course-of-action--1"},
{"type": "relationship", "id": "relationship--1", "relationship_type": "uses",
 "source_ref": "intrusion-set--1", "target_ref": "attack-pattern--1"}]}"#;

const TURTLE: &str =
    "<http://e.org/Weasel> <http://e.org/hasAssociatedMalware> <http://e.org/Hush> .";

/// Answers one request on loopback, and returns the URL.
fn serve_once(body: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/attack.json", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        lines.take_while(|line| !line.is_empty()).for_each(drop);
        write!(
            stream,
            "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
    });
    url
}

/// A gzip file whose one block is not compressed.
fn gzip(text: &str) -> Vec<u8> {
    let step = |crc: u32, _| (crc >> 1) ^ (0xedb8_8320 * (crc & 1));
    let crc = !text
        .bytes()
        .fold(!0, |crc, byte| (0..8).fold(crc ^ u32::from(byte), step));
    let length = text.len() as u16;
    let head = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff, 1];
    [
        &head[..],
        &length.to_le_bytes(),
        &(!length).to_le_bytes(),
        text.as_bytes(),
        &crc.to_le_bytes(),
        &u32::from(length).to_le_bytes(),
    ]
    .concat()
}

#[test]
fn attack_is_downloaded_from_a_mirror_and_gives_a_layer() {
    let scratch = Scratch::new();
    assert_has(
        &scratch.failure(&["import", "attack", "--url", &serve_once(TURTLE)]),
        "not ATT&CK",
    );
    assert!(!scratch.path("quipu.db").exists());
    let summary = scratch.ok(&["import", "attack", "--url", &serve_once(ATTACK)]);
    assert_has(&summary, "2 entities and 1 fact");
    assert_has(&summary, "1  course-of-action");
    let layer = scratch.ok(&["export", "--to", "navigator", "--actor", "ash moth", "-"]);
    assert_has(&layer, r#""techniqueID": "T1059.001""#);
    assert_eq!(
        scratch
            .feed(&["export", "--to", "navigator", "x.json"], "")
            .code,
        2
    );
}

#[test]
fn files_of_mixed_kinds_go_in_together_or_not_at_all() {
    let scratch = Scratch::with_database();
    scratch.write("a", gzip(ATTACK));
    scratch.write("b", TURTLE);
    scratch.write("c", gzip("id:ID,name,:LABEL\n1,Rclone,Tool\n"));
    scratch.write("bad", &ATTACK[..200]);
    assert_has(
        &scratch.failure(&["import", "a", "b", "c", "bad"]),
        "bad: EOF while parsing",
    );
    scratch.write("bad", gzip("id:ID,name,:LABEL\n2,Ada,Person\n"));
    assert_has(&scratch.failure(&["import", "a", "b", "c", "bad"]), "bad");
    assert_eq!(scratch.rows("MATCH (n) RETURN count(n)"), ["0"]);
    scratch.ok(&["import", "a", "b", "c"]);
    assert_eq!(
        scratch.rows("MATCH (n) WHERE n:Tool OR n:ThreatActor RETURN n.name ORDER BY n.name"),
        ["Cinder Moth", "Rclone", "Weasel"]
    );
    assert_has(&scratch.feed(&["import", "-"], TURTLE).stdout, "Unchanged");
}

#[test]
fn an_export_says_what_it_held_back() {
    let scratch = Scratch::new();
    scratch.write("a.nt", TURTLE);
    scratch.write("a.csv", "id:ID,name,:LABEL\n1,Rclone,Tool\n");
    scratch.ok(&["import", "--tlp", "amber", "a.nt", "a.csv"]);
    let summary = scratch.ok(&["export", "--to", "stix", "out.json"]);
    assert_has(&summary, "Exported 0 entities and 0 facts to out.json.");
    assert_has(
        &summary,
        "2 imports in whole or in part, 3 entities and 1 fact.",
    );
    scratch.ok(&["export", "--to", "stix", "--max-tlp", "amber", "out.json"]);
    let bundle = std::fs::read_to_string(scratch.path("out.json")).unwrap();
    assert_has(&bundle, "Hush");
    assert_has(&bundle, "TLP:AMBER");

    assert_has(
        &scratch.failure(&["export", "--to", "stix", "quipu.db/manifest"]),
        "within the database",
    );
    scratch.failure(&[
        "export",
        "--to",
        "stix",
        "--query",
        "RETURN 1 / 0",
        "out.json",
    ]);
    assert_eq!(
        std::fs::read_to_string(scratch.path("out.json")).unwrap(),
        bundle
    );
}
