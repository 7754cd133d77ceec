//! Ingesting files through the library, with a tagger that knows a few names.
#![cfg(feature = "ingest")]

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use quipu::ingest::{Ingested, Tag};
use quipu::knowledge::Tlp;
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
        ingest(&database, folder.path());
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
    for (name, blank) in [("blank.txt", " "), ("blank.jsonl", r#"{"text": " "}"#)] {
        let ingested = database.ingest(&KnownNames).bytes(name, blank);
        assert!(matches!(ingested, Err(Error::Document(_))));
    }
}

#[test]
fn a_cancelled_ingest_keeps_what_it_had_stored() {
    let folder = tempfile::tempdir().unwrap();
    let database = Options::new().in_memory().unwrap();
    fs::write(folder.path().join("a.txt"), story("Quillrat")).unwrap();
    ingest(&database, folder.path());
    fs::write(folder.path().join("b.txt"), story("Nettlebot")).unwrap();

    struct Cancelling(Cancel);
    impl Tag for Cancelling {
        fn tag(&self, sentences: &[&str]) -> quipu::model::Result<Vec<Vec<Span>>> {
            self.0.cancel();
            KnownNames.tag(sentences)
        }
    }
    let cancel = Cancel::default();
    let tagger = Cancelling(cancel.clone());
    let stopping = database.ingest(&tagger).cancel_with(&cancel);
    assert!(matches!(
        stopping.paths(&[folder.path()]),
        Err(Error::Cancelled)
    ));
    assert_eq!(malware_in_use(&database), ["Quillrat"]);
    assert_eq!(counts(&ingest(&database, folder.path())), [1, 0, 1, 0]);
}

fn json_lines(texts: impl IntoIterator<Item = String>) -> String {
    let line = |text| format!("{}\n", serde_json::json!({ "text": text }));
    texts.into_iter().map(line).collect()
}

#[test]
fn the_graph_follows_a_file_of_json_lines_as_it_shrinks_and_moves() {
    let folder = tempfile::tempdir().unwrap();
    let database = Options::new().in_memory().unwrap();
    let rewrite = |lines: String| {
        fs::write(folder.path().join("all.jsonl"), lines).unwrap();
        ingest(&database, folder.path())
    };
    let stories = |names: &[&str]| json_lines(names.iter().map(|name| story(name)));
    fs::write(folder.path().join("all.jsonl.txt"), story("spam")).unwrap();
    rewrite(stories(&["Quillrat", "lures", "Nettlebot"]));

    assert_eq!(
        counts(&rewrite(stories(&["lures", "Nettlebot"]))),
        [0, 0, 3, 0]
    );
    assert_eq!(malware_in_use(&database), ["Nettlebot"]);
    let cypher = "MATCH (r:Report)-[:mentions]->(:Malware) RETURN right(r.source, 11)";
    assert_eq!(
        database.query(cypher).fetch::<String>().unwrap(),
        ["all.jsonl:2"]
    );

    // A file that is cut short or emptied loses nothing, even if its lines have moved.
    rewrite(stories(&["macros", "lures"]) + "{\"text\": \"In the");
    assert_eq!(malware_in_use(&database), ["Nettlebot"]);
    rewrite(stories(&["lures"]) + "{\"text\": \"In the");
    rewrite(String::new());
    assert_eq!(malware_in_use(&database), ["Nettlebot"]);
    assert_eq!(rewrite(stories(&["lures"])).removed, 1);
    assert!(malware_in_use(&database).is_empty());
}

#[test]
fn the_graph_depends_on_neither_threads_nor_order() {
    let folder = tempfile::tempdir().unwrap();
    let mut files = Vec::new();
    for number in 0..24 {
        let text = story(["Quillrat", "Nettlebot"][number % 2]).repeat(1 + number % 5);
        files.push(
            folder
                .path()
                .join(format!("2020-01-{:02}-notes.txt", number + 1)),
        );
        fs::write(&files[number], text).unwrap();
    }
    let graph = |threads, files: &[_]| {
        let options = Options::new().threads(NonZeroUsize::new(threads));
        let database = options.in_memory().unwrap();
        database.ingest(&KnownNames).paths(files).unwrap();
        let cypher = "MATCH (a)-[r]->(b) RETURN DISTINCT a.name AS x, a.source AS s, toString(a.published) AS p, type(r) AS t, \
            b.name AS y, r.reports AS n, r.confidence AS c ORDER BY x, s, t, y";
        database
            .query(cypher)
            .fetch::<serde_json::Map<String, serde_json::Value>>()
            .unwrap()
    };
    let one_way = graph(1, &files);
    files.reverse();
    assert!(one_way.len() > 20);
    assert_eq!(graph(4, &files), one_way);
}

#[test]
fn a_marking_reaches_a_report_that_is_in_already_and_its_next_version() {
    let database = Options::new().in_memory().unwrap();
    let marking_after = |tlp, malware| {
        let ingest = database.ingest(&KnownNames).tlp(tlp);
        ingest.bytes("a.txt", story(malware)).unwrap();
        let marking = database.query("MATCH (r:Report) RETURN r.tlp");
        marking.fetch::<Option<Tlp>>().unwrap()
    };
    assert_eq!(marking_after(None, "Quillrat"), [None]);
    assert_eq!(marking_after(Some(Tlp::Red), "Quillrat"), [Some(Tlp::Red)]);
    assert_eq!(
        marking_after(Some(Tlp::Green), "Quillrat"),
        [Some(Tlp::Red)]
    );
    assert_eq!(marking_after(None, "Nettlebot"), [Some(Tlp::Red)]);
}

#[test]
fn the_name_of_a_copy_or_of_a_collection_marks_its_reports() {
    let database = Options::new().in_memory().unwrap();
    let lines = json_lines([story("Nettlebot")]);
    for name in ["notes", "notes-TLP-RED"] {
        for (extension, content) in [("txt", &story("Quillrat")), ("jsonl", &lines)] {
            let source = format!("{name}.{extension}");
            database
                .ingest(&KnownNames)
                .bytes(&source, &**content)
                .unwrap();
        }
    }
    let markings = database.query("MATCH (r:Report) RETURN r.tlp");
    assert_eq!(
        markings.fetch::<Option<Tlp>>().unwrap(),
        [Some(Tlp::Red); 2]
    );
}

#[test]
fn the_graph_and_not_the_ledger_decides_what_is_read() {
    // Each database lies in the folder that it reads, and is not read as a report.
    let folder = tempfile::tempdir().unwrap();
    let (home, file) = (folder.path().join("db"), folder.path().join("a.txt"));
    let ledger = home.join("ledger");
    fs::write(&file, story("Quillrat")).unwrap();
    // A file that has only just changed gets no fingerprint.
    std::thread::sleep(std::time::Duration::from_millis(100));
    let again = || {
        counts(&ingest(
            &Database::open_or_create(&home).unwrap(),
            folder.path(),
        ))
    };
    assert_eq!(again(), [1, 0, 0, 0]);

    for entry in fs::read_dir(&home).unwrap() {
        let _ = fs::remove_file(entry.unwrap().path());
    }
    assert_eq!(again(), [1, 0, 0, 0]);

    let locked = fs::File::open(ledger.join("db")).unwrap();
    locked.lock().unwrap();
    assert_eq!(again(), [0, 0, 1, 0]);
    drop(locked);
    for name in ["db", "conf"] {
        fs::write(ledger.join(name), [0xa5; 4096]).unwrap();
        assert_eq!(again(), [0, 0, 1, 0]);
    }

    // The same length and time of modification hide no change.
    let modified = file.metadata().unwrap().modified().unwrap();
    fs::write(&file, story("Quillcat")).unwrap();
    let changed = fs::File::options().write(true).open(&file).unwrap();
    if cfg!(unix) {
        changed.set_modified(modified).unwrap();
    }
    assert_eq!(again(), [0, 1, 0, 0]);
}

#[test]
fn copies_that_only_their_names_date_have_the_earliest_day_in_any_order() {
    let folder = tempfile::tempdir().unwrap();
    let names = ["notes.txt", "a_2024-03-05.txt", "b_2023-01-20.txt"];
    let own_date = format!("Notes\nJune 9, 2025\n\n{}", story("Quillrat"));
    for (text, day) in [(story("Quillrat"), "2023-01-20"), (own_date, "2025-06-09")] {
        let paths = names.map(|name| folder.path().join(name));
        paths
            .iter()
            .for_each(|path| fs::write(path, &text).unwrap());
        let [none, late, early] = paths.each_ref().map(|path| vec![path]);
        let together = vec![Vec::from_iter(&paths)];
        let forwards = vec![none.clone(), late.clone(), early.clone()];
        for runs in [together, forwards, vec![early, late, none]] {
            let database = Options::new().in_memory().unwrap();
            for run in &runs {
                database.ingest(&KnownNames).paths(run).unwrap();
            }
            let cypher = "MATCH (r:Report), ()-[f:hasAssociatedMalware]->()
                RETURN toString(r.published), toString(f.last_seen), COUNT { (:ReportCopy)-->(r) }";
            let found: Vec<(String, String, u8)> = database.query(cypher).fetch().unwrap();
            assert_eq!(found, [(day.into(), day.into(), 2)], "{runs:?}");
        }
    }
}
