//! Corrections through the library.

mod releases;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use quipu::curate::Fix;
use quipu::knowledge::{Mention, ReportEvidence, Statement};
use quipu::{Database, Error, Options};

/// A report of one sentence, between a subject and an object that are each a label and a name.
fn report(source: &str, subject: [&str; 2], relation: &str, object: [&str; 2]) -> ReportEvidence {
    let text = format!("{} {relation} {}, says {source}.", subject[1], object[1]);
    let mention = |[label, name]: [&str; 2]| {
        let start = text.find(name).unwrap();
        Mention {
            start,
            end: start + name.len(),
            label: label.into(),
            name: name.into(),
            confidence: 0.9,
        }
    };
    ReportEvidence {
        source: source.into(),
        sha256: format!("hash of {source}"),
        title: None,
        published: None,
        tlp: None,
        entities: vec![mention(subject), mention(object)],
        triples: vec![Statement {
            subject: subject[1].into(),
            subject_label: subject[0].into(),
            relation: relation.into(),
            object: object[1].into(),
            object_label: object[0].into(),
            confidence: 0.8,
            sentence: text.clone(),
            page: None,
        }],
        text,
    }
}

fn uses(source: &str, actor: &str, malware: &str) -> ReportEvidence {
    report(
        source,
        ["ThreatActor", actor],
        "hasAssociatedMalware",
        ["Malware", malware],
    )
}

fn facts(database: &Database) -> Vec<String> {
    let query = "MATCH (a)-[f]->(b) WHERE f.reports IS NOT NULL
                 RETURN a.name + ' ' + type(f) + ' ' + b.name AS fact ORDER BY fact";
    database.query(query).fetch().unwrap()
}

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .map(|path| (path.clone(), fs::read(path).unwrap()))
        .collect()
}

#[test]
fn after_forget_and_compact_no_file_has_the_text_or_the_path() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::create(folder.path()).unwrap();
    database
        .add_report(&uses("/in/public.txt", "FIN7", "Griffon"))
        .unwrap();
    database.compact().unwrap();
    database
        .add_report(&uses("/in/whisper.txt", "Fin-7 team", "Hushware"))
        .unwrap();
    let has = |word: &str| {
        let is_in = |bytes: &Vec<u8>| {
            bytes
                .windows(word.len())
                .any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
        };
        files(folder.path()).values().any(is_in)
    };
    assert!(has("Hushware"));
    database.compact().unwrap();

    assert_eq!(
        database.forget(&["Whisper.txt"]).unwrap().reports,
        ["whisper.txt"]
    );
    database.compact().unwrap();
    assert_eq!(facts(&database), ["FIN7 hasAssociatedMalware Griffon"]);
    assert!(has("Griffon") && !has("Hushware") && !has("whisper") && !has("Fin-7 team"));
}

#[test]
fn a_name_that_unlike_reports_share_forgets_none() {
    let database = Options::new().in_memory().unwrap();
    database
        .add_report(&uses("/a/notes.txt", "FIN7", "Griffon"))
        .unwrap();
    database
        .add_report(&uses("/b/notes.txt", "FIN8", "Sardonic"))
        .unwrap();
    let error = database.forget(&["/a/notes.txt", "notes.txt"]).unwrap_err();
    assert!(
        error.to_string().contains("/a/notes.txt, /b/notes.txt"),
        "{error}"
    );
    assert_eq!(facts(&database).len(), 2);
}

#[test]
fn a_fix_takes_a_defanged_name_and_suggests_the_nearest_for_a_misspelt_one() {
    let database = Options::new().in_memory().unwrap();
    let evidence = report(
        "a",
        ["Domain", "evil.example"],
        "indicates",
        ["Malware", "Griffon"],
    );
    database.add_report(&evidence).unwrap();
    let error = database.fix(Fix::RejectName("Grifon")).unwrap_err();
    assert!(
        matches!(error, Error::Name(_)) && error.to_string().contains("Griffon"),
        "{error}"
    );
    database.fix(Fix::RejectName("evil[.]example")).unwrap();
    assert_eq!(facts(&database), [""; 0]);
}

#[test]
fn an_extension_derives_what_stored_reports_say_in_its_terms() {
    let database = Options::new().in_memory().unwrap();
    database
        .add_report(&report(
            "a",
            ["Incident", "IR-7"],
            "attributedTo",
            ["ThreatActor", "FIN7"],
        ))
        .unwrap();
    database
        .add_report(&report(
            "b",
            ["Tool", "Rclone"],
            "delivers",
            ["Malware", "Griffon"],
        ))
        .unwrap();
    assert_eq!(facts(&database), [""; 0]);

    let incidents = "[[entity]]\nlabel = 'Incident'\ndescription = 'One \"case\"'\n\
                     [[relation]]\nname = 'attributedTo'\nfrom = ['Incident']\nto = ['ThreatActor']";
    let extended = database.extend_ontology(incidents).unwrap();
    assert!(
        extended
            .text()
            .starts_with(quipu::Ontology::threat().text())
    );
    assert_eq!(facts(&database), ["IR-7 attributedTo FIN7"]);
    assert_eq!(
        database.extend_ontology(extended.text()).unwrap().text(),
        extended.text()
    );

    let wider = "[[relation]]\nname = 'delivers'\nfrom = ['Tool']\nto = ['Malware']";
    let schema = database.extend_ontology(wider).unwrap().schema();
    assert_eq!(facts(&database).len(), 2);
    let others = |types: Vec<quipu_engine::TypeDef>| {
        Vec::from_iter(types.into_iter().filter(|one| one.name != "delivers"))
    };
    assert_eq!(others(schema.types), others(extended.schema().types));

    let changed = "[[entity]]\nlabel = 'Domain'\nnames = 'loose'";
    assert!(matches!(
        database.extend_ontology(changed),
        Err(Error::Ontology(_))
    ));
}

#[cfg(feature = "ingest")]
#[test]
fn a_reindex_finds_what_is_new_and_keeps_what_the_analyst_added() {
    use quipu::model::Span;

    struct Knows(&'static [(&'static str, &'static str)]);
    impl quipu::ingest::Tag for Knows {
        fn tag(&self, sentences: &[&str]) -> quipu::model::Result<Vec<Vec<Span>>> {
            let spans = |sentence: &&str| {
                let found = self
                    .0
                    .iter()
                    .filter_map(|(name, label)| Some((sentence.find(name)?, name, label)));
                let span = |(start, name, label): (usize, &&str, &&str)| Span {
                    start,
                    end: start + name.len(),
                    label: (*label).into(),
                    confidence: 0.99,
                };
                found.map(span).collect()
            };
            Ok(sentences.iter().map(spans).collect())
        }
    }
    const NAMES: [(&str, &str); 4] = [
        ("Red Heron", "ThreatActor"),
        ("Quillrat", "Malware"),
        ("Inkbot", "Malware"),
        ("Nettlebot", "Malware"),
    ];

    let database = Options::new().in_memory().unwrap();
    let text =
        "In the spring, Red Heron used Quillrat, Inkbot and Nettlebot to break into the networks.";
    database
        .ingest(&Knows(&NAMES[..3]))
        .bytes("a.txt", text)
        .unwrap();
    database.fix(Fix::RejectName("Inkbot")).unwrap();
    let own = "MATCH (a:ThreatActor) CREATE (a)-[:usesTool]->(:Tool {name: 'Ours'})";
    database.query(own).run().unwrap();

    assert_eq!(database.reindex(&Knows(&NAMES)).run().unwrap().changed, 1);
    let expected = [
        "hasAssociatedMalware Nettlebot",
        "hasAssociatedMalware Quillrat",
        "usesTool Ours",
    ];
    assert_eq!(
        facts(&database),
        expected.map(|fact| format!("Red Heron {fact}"))
    );
    assert_eq!(database.reindex(&Knows(&NAMES)).run().unwrap().changed, 0);
}
