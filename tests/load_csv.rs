//! `LOAD CSV`, and the folder that it is kept to.

use std::fs;

use quipu::cypher::ErrorKind;
use quipu::{Database, Error, Options};

/// A database whose import folder is `in`, with `secret.csv` beside that.
fn setting() -> (tempfile::TempDir, Database) {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("in")).unwrap();
    fs::write(folder.path().join("secret.csv"), "a\n").unwrap();
    let options = Options::new()
        .ontology(None)
        .import_dir(folder.path().join("in"));
    (folder, options.in_memory().unwrap())
}

fn rows(database: &Database, cypher: &str) -> Vec<String> {
    let rows = database.query(cypher).rows().unwrap().into_values();
    rows.iter().map(|row| row[0].to_string()).collect()
}

fn failure(database: &Database, url: &str) -> String {
    match database
        .query("LOAD CSV FROM $url AS row RETURN row")
        .param("url", url)
        .run()
    {
        Err(Error::Query(error)) if error.kind() == ErrorKind::File => error.message().to_owned(),
        other => panic!("{url}: {other:?}"),
    }
}

#[test]
fn rows_are_maps_or_lists_however_the_file_was_saved() {
    let (folder, database) = setting();
    let text = "name;note\r\nZoë;\"a;\"\"b\"\"\"\r\n\r\nAda;\r\n\"\"";
    let utf16 = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [text.into(), format!("\u{feff}{text}\n").into_bytes(), utf16] {
        fs::write(folder.path().join("in/our people.csv"), bytes).unwrap();
        let from = "FROM 'file:///our%20people.csv' AS row FIELDTERMINATOR ';' RETURN row";
        let maps = [
            r#"{name: 'Zoë', note: 'a;"b"'}"#,
            "{name: 'Ada', note: null}",
            "{name: '', note: null}",
        ];
        assert_eq!(
            rows(&database, &format!("LOAD CSV WITH HEADERS {from}")),
            maps
        );
        assert_eq!(
            rows(&database, &format!("LOAD CSV {from} SKIP 2")),
            ["['Ada', null]", "['']"]
        );
    }
}

#[test]
fn a_file_is_loaded_in_batches_and_within_the_memory_limit() {
    let (folder, database) = setting();
    let lines: String = (0..5000).map(|n| format!("h{},{n}\n", n % 50)).collect();
    fs::write(
        folder.path().join("in/seen.csv"),
        format!("host,n\n{lines}"),
    )
    .unwrap();
    let load = "LOAD CSV WITH HEADERS FROM 'file:///seen.csv' AS row
        CALL (row) { MERGE (h:Host {name: row.host}) SET h.last = toInteger(row.n) } IN TRANSACTIONS";
    let refusal = database.query(load).memory_limit(100_000).run();
    assert!(matches!(refusal, Err(Error::Query(error)) if error.kind() == ErrorKind::Limit));
    database.query(load).run().unwrap();
    assert_eq!(
        rows(&database, "MATCH (h:Host) RETURN [count(h), min(h.last)]"),
        ["[50, 4950]"]
    );
}

#[test]
fn nothing_outside_the_folder_is_read_and_a_bad_row_is_named() {
    let (folder, database) = setting();
    let secret = folder.path().join("secret.csv");
    #[cfg(unix)]
    std::os::unix::fs::symlink(&secret, folder.path().join("in/link.csv")).unwrap();
    let absolute = secret.display().to_string();
    for path in [
        "../secret.csv",
        "%2e%2e/secret.csv",
        "link.csv",
        "missing.csv",
        "",
        &absolute,
    ] {
        assert!(
            failure(&database, &format!("file:///{path}"))
                .ends_with("no file within the import folder")
        );
    }
    assert!(failure(&database, "http://127.0.0.1/a.csv").contains("only a file"));
    assert!(
        failure(&Options::new().in_memory().unwrap(), "file:///Cargo.toml")
            .contains("no folder is open")
    );

    fs::write(folder.path().join("in/bad.csv"), "a\n\"b\nc\n").unwrap();
    assert!(failure(&database, "file:///bad.csv").ends_with("line 2: a quote is never closed"));
}
