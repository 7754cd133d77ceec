//! Ingesting files through the library, with a tagger that knows a few names.
#![cfg(feature = "ingest")]

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use quipu::ingest::{Ingested, Tag};
use quipu::model::Span;
use quipu::{Cancel, Database, Error, Options};

struct KnownNames;

impl Tag for KnownNames {
    fn tag(&self, sentences: &[&str]) -> quipu::model::Result<Vec<Vec<Span>>> {
        let known = [
            ("Red Heron", "ThreatActor"),
            ("Quillrat", "Malware"),
            ("Nettlebot", "Malware"),
        ];
        let spans = |sentence: &&str| {
            let span = |(name, label): (&str, &str)| {
                let start = sentence.find(name)?;
                Some(Span {
                    start,
                    end: start + name.len(),
                    label: label.into(),
                    confidence: 0.99,
                })
            };
            known.into_iter().filter_map(span).collect()
        };
        Ok(sentences.iter().map(spans).collect())
    }
}

fn story(malware: &str) -> String {
    format!("In the spring, Red Heron used {malware} to break into the networks of its victims.\n")
}

fn ingest(database: &Database, folder: &Path) -> Ingested {
    database.ingest(&KnownNames).paths(&[folder]).unwrap()
}

fn malware_in_use(database: &Database) -> Vec<String> {
    let cypher = "MATCH (:ThreatActor {name: 'Red Heron'})-[:hasAssociatedMalware]->(m) RETURN m.name ORDER BY m.name";
    database.query(cypher).fetch().unwrap()
}

fn counts(ingested: &Ingested) -> [usize; 4] {
    [
        ingested.added,
        ingested.replaced,
        ingested.unchanged,
        ingested.failures.len(),
    ]
}

#[test]
fn a_folder_is_read_once_and_a_changed_file_again() {
    let folder = tempfile::tempdir().unwrap();
    let database = Options::new()
        .threads(NonZeroUsize::new(1))
        .in_memory()
        .unwrap();
    fs::write(folder.path().join("a.txt"), story("Quillrat")).unwrap();
    fs::write(folder.path().join("empty.txt"), "").unwrap();

    let mut seen = Vec::new();
    let note = |progress: quipu::ingest::Progress| {
        seen.push((progress.done, progress.total, progress.outcome.is_ok()))
    };
    let first = database
        .ingest(&KnownNames)
        .on_progress(note)
        .paths(&[folder.path()])
        .unwrap();
    assert_eq!(seen, [(1, 2, true), (2, 2, false)]);
    assert_eq!(counts(&first), [1, 0, 0, 1]);
    assert_eq!(
        database
            .snapshot()
            .unwrap()
            .mentioned_in(&first.reports, "Malware")
            .unwrap(),
        ["Quillrat"]
    );
    assert_eq!(counts(&ingest(&database, folder.path())), [0, 0, 1, 1]);

    fs::write(folder.path().join("a.txt"), story("Nettlebot")).unwrap();
    assert_eq!(
        counts(&ingest(&database, &folder.path().join("."))),
        [0, 1, 0, 1]
    );
    assert_eq!(malware_in_use(&database), ["Nettlebot"]);
}

#[test]
fn a_report_survives_in_a_copy_when_its_first_file_changes() {
    for copy in ["0-copy.txt", "z-copy.txt"] {
        let folder = tempfile::tempdir().unwrap();
        let database = Options::new().in_memory().unwrap();
        fs::write(folder.path().join("latest.txt"), story("Quillrat")).unwrap();
        ingest(&database, folder.path());

        fs::write(folder.path().join(copy), story("Quillrat")).unwrap();
        fs::write(folder.path().join("latest.txt"), story("Nettlebot")).unwrap();
        assert_eq!(counts(&ingest(&database, folder.path())), [1, 1, 0, 0]);
        assert_eq!(malware_in_use(&database), ["Nettlebot", "Quillrat"]);
    }
}

#[test]
fn bytes_are_read_like_a_file() {
    let database = Options::new().in_memory().unwrap();
    let page = format!("<html><body><p>{}</p></body></html>", story("Quillrat"));
    assert_eq!(
        database
            .ingest(&KnownNames)
            .bytes("mail/17.html", page)
            .unwrap()
            .added,
        1
    );
    assert_eq!(malware_in_use(&database), ["Quillrat"]);
    assert!(matches!(
        database.ingest(&KnownNames).bytes("blank.txt", " "),
        Err(Error::Document(_))
    ));
}

#[test]
fn a_cancelled_ingest_keeps_what_it_had_stored() {
    let folder = tempfile::tempdir().unwrap();
    let database = Options::new().in_memory().unwrap();
    fs::write(folder.path().join("a.txt"), story("Quillrat")).unwrap();
    fs::write(folder.path().join("b.txt"), story("Nettlebot")).unwrap();

    let cancel = Cancel::default();
    let stopping = database
        .ingest(&KnownNames)
        .cancel_with(&cancel)
        .on_progress(|_| cancel.cancel());
    assert!(matches!(
        stopping.paths(&[folder.path()]),
        Err(Error::Cancelled)
    ));
    assert_eq!(malware_in_use(&database), ["Quillrat"]);
    assert_eq!(counts(&ingest(&database, folder.path())), [1, 0, 1, 0]);
}
