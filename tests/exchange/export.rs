//! Exports: what comes back from them, and what must not be in them.

use std::fs;
use std::path::Path;

use quipu::exchange::{Export, Format, Sources, StixOptions};
use quipu::knowledge::{ReportEvidence, Tlp};
use quipu::{Database, Ontology, Options, Parameters};
use serde_json::{Value, json};

use crate::{assert_has, column, database, exported, facts, import, names, report, stix};

const READ_BACK: [Format; 4] = [Format::Stix, Format::Turtle, Format::RdfXml, Format::Csv];

fn marked(tlp: Tlp, report: ReportEvidence) -> ReportEvidence {
    ReportEvidence {
        tlp: Some(tlp),
        ..report
    }
}

/// The text of a file, or of all the files of a folder with their names.
fn content(path: &Path) -> String {
    let Ok(entries) = fs::read_dir(path) else {
        return fs::read_to_string(path).unwrap();
    };
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
        .iter()
        .map(|path| format!("{:?}\n{}", path.file_name(), content(path)))
        .collect()
}

fn written(export: Export) -> String {
    let folder = tempfile::tempdir().unwrap();
    let modified = Some("2026-01-01T00:00:00Z".parse().unwrap());
    export
        .stix_options(StixOptions {
            modified,
            ..Default::default()
        })
        .to_path(folder.path().join("out"))
        .unwrap();
    content(&folder.path().join("out"))
}

/// Imports an export, twice.
fn carry(export: Export, to: &Database) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    export.to_path(&path).unwrap();
    assert!(
        to.import(Sources::from_paths(&[&path]).unwrap())
            .unwrap()
            .changed()
    );
    assert!(
        !to.import(Sources::from_paths(&[&path]).unwrap())
            .unwrap()
            .changed()
    );
}

#[test]
fn awkward_names_come_back_with_the_same_facts() {
    let source = database();
    import(&source, "a.json", stix::sample());
    for (number, name) in [
        "=cmd|' /C calc'!A0",
        "'Quoted\"; -x",
        "<a&b>\u{1}\u{1b}\u{9b}\u{202e}\r\nc",
        "..",
        "Ｃ/ü%20",
    ]
    .iter()
    .enumerate()
    {
        source
            .add_report(&report(&format!("/r/{number}"), "Cinder Moth", name))
            .unwrap();
    }
    let cypher = "MATCH (a:ThreatActor {name: 'Cinder Moth'})
        CREATE (a)-[:hasAlias]->(:ThreatActor {name: 'Ash Moth'}), (a)-[:hasTargetedField]->(:Target {name: 'Acme'}),
               (a)-[:targetsLocation]->(:Location {name: 'Atlantis'}), (a)-[:usesTechnique]->(:Technique {name: 'lying'}),
               (:URL {name: 'http://a.example/b c[1]'})-[:indicates]->(a), (:Domain {name: '_x.example'})-[:indicates]->(a)";
    source.query(cypher).run().unwrap();
    let details = "MATCH ()-[f:hasAssociatedMalware]->(m) RETURN m.name + toString(f.confidence) + coalesce(toString(f.first_seen), '')";
    let unordered = |facts: Vec<String>| {
        Vec::from_iter(
            facts
                .into_iter()
                .map(|fact| fact.replace("Cinder Moth hasAlias Ash", "Ash Moth hasAlias Cinder"))
                .collect::<std::collections::BTreeSet<_>>(),
        )
    };
    for format in READ_BACK {
        let copy = database();
        carry(source.export(format), &copy);
        assert_eq!(
            unordered(facts(&copy)),
            unordered(facts(&source)),
            "{format:?}"
        );
        assert_eq!(
            column(&copy, details),
            column(&source, details),
            "{format:?}"
        );
    }
    assert_has(
        &written(source.export(Format::Csv)),
        "\"'=cmd|' /C calc'!A0\"",
    );
    for format in READ_BACK.into_iter().chain([Format::GraphMl]) {
        assert!(
            !written(source.export(format)).contains(['\u{1}', '\u{1b}', '\u{9b}', '\u{202e}']),
            "{format:?}"
        );
    }
}

#[test]
fn an_export_is_the_same_as_if_the_held_evidence_had_never_come() {
    let public = [
        report("/home/ada/1.txt", "Moth", "Ember"),
        marked(Tlp::Green, report("/home/ada/2.txt", "Moth", "Soot")),
    ];
    let secret = [
        marked(Tlp::Amber, report("/home/ada/3.txt", "MOTH", "Ember")),
        marked(
            Tlp::Red,
            ReportEvidence {
                published: Some("2019-01-01".parse().unwrap()),
                ..report("/home/ada/4.txt", "MOTH", "Hush")
            },
        ),
    ];
    let (plain, mixed) = (database(), database());
    for (database, reports) in [(&mixed, &secret), (&mixed, &public), (&plain, &public)] {
        reports
            .iter()
            .for_each(|report| _ = database.add_report(report).unwrap());
    }
    for format in READ_BACK.into_iter().chain([Format::GraphMl]) {
        let text = written(mixed.export(format));
        assert_eq!(text, written(plain.export(format)), "{format:?}");
        assert!(
            text.contains("TLP:GREEN") || text.contains("GREEN\"") || text.contains(">GREEN<"),
            "{text}"
        );
        assert!(!text.contains("/home"), "{text}");
    }
    let per_report =
        |database: &Database| written(database.export(Format::Turtle).per_report(true));
    assert_eq!(per_report(&mixed), per_report(&plain));

    let withheld = mixed
        .export(Format::Stix)
        .to_writer(Vec::new())
        .unwrap()
        .withheld;
    assert_eq!(
        (withheld.reports, withheld.entities, withheld.facts),
        (2, 1, 1)
    );
    let probe = "MATCH (a)-->(:Malware {name: 'Hush'}) RETURN a";
    assert_eq!(
        mixed
            .export(Format::Stix)
            .select(probe, Parameters::new())
            .to_writer(Vec::new())
            .unwrap()
            .entities,
        0
    );
}

#[test]
fn markings_survive_a_round_trip() {
    let source = database();
    source.add_report(&report("/a", "Moth", "Ember")).unwrap();
    source
        .add_report(&marked(Tlp::AmberStrict, report("/b", "Weasel", "Hush")))
        .unwrap();
    for format in READ_BACK {
        for copy in [
            database(),
            Options::new().ontology(None).in_memory().unwrap(),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("out");
            source
                .export(format)
                .max_tlp(Tlp::Red)
                .to_path(&path)
                .unwrap();
            copy.import(Sources::from_paths(&[path]).unwrap()).unwrap();
            assert_eq!(names(&copy, "Malware"), ["Ember", "Hush"]);
            let text = written(copy.export(Format::GraphMl).max_tlp(Tlp::Amber));
            assert!(
                text.contains("Ember") && !text.contains("Hush"),
                "{format:?}: {text}"
            );
        }
    }
}

#[test]
fn a_query_or_a_name_selects_a_part() {
    let source = database();
    import(&source, "a.json", stix::sample());
    source.add_report(&report("/a", "Weasel", "Soot")).unwrap();
    let part = |export: Export| {
        let copy = database();
        carry(export, &copy);
        facts(&copy)
    };
    let select = |cypher| {
        source
            .export(Format::Turtle)
            .select(cypher, Parameters::new())
    };
    assert_eq!(
        part(select("MATCH ()-[f:delivers]->() RETURN collect(f)")),
        ["Ember delivers PsExec"]
    );
    assert_eq!(
        part(select("MATCH (c:Campaign), (t:Tool) RETURN c, t")),
        ["Glass Harbor usesTool PsExec"]
    );
    assert_eq!(
        part(select("MATCH (r:Report) RETURN r")),
        ["Weasel hasAssociatedMalware Soot"]
    );
    assert_eq!(part(source.export(Format::Stix).about("psexec")).len(), 3);
    assert_has(
        &select("MATCH (t:Tool) RETURN t.name")
            .to_writer(Vec::new())
            .unwrap_err()
            .to_string(),
        "must return nodes",
    );
    assert!(
        select("CREATE (t:Tool {name: 'x'}) RETURN t")
            .to_writer(Vec::new())
            .is_err()
    );

    let layer: Value =
        serde_json::from_str(&written(source.export(Format::Navigator).about("PsExec"))).unwrap();
    assert_eq!(layer["name"], "PsExec");
    assert_eq!(
        (
            &layer["techniques"][0]["techniqueID"],
            &layer["techniques"][1]
        ),
        (&json!("T1059.001"), &Value::Null)
    );
}

#[test]
fn a_folder_of_reports_keeps_nothing_of_an_earlier_export_and_removes_nothing_else() {
    let source = database();
    source.add_report(&report("/a", "Moth", "Ember")).unwrap();
    source
        .add_report(&marked(Tlp::Red, report("/b", "Moth", "Hush")))
        .unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rdf");
    let export = || source.export(Format::RdfXml).per_report(true);
    export().max_tlp(Tlp::Red).to_path(&path).unwrap();
    assert_eq!(fs::read_dir(&path).unwrap().count(), 3);
    export().to_path(&path).unwrap();
    assert!(!content(&path).contains("Hush"));
    let copy = database();
    copy.import(Sources::from_paths(&[&path]).unwrap()).unwrap();
    assert_eq!(facts(&copy), ["Moth hasAssociatedMalware Ember"]);

    fs::write(path.join("notes.txt"), "mine").unwrap();
    assert_has(
        &export().to_path(&path).unwrap_err().to_string(),
        "notes.txt",
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn an_extended_ontology_comes_back() {
    let more = "[[entity]]\nlabel = 'Incident'\n[[relation]]\nname = 'attributedTo'\nfrom = ['Incident']\nto = ['ThreatActor']";
    let ontology = Ontology::parse(&format!("{}\n{more}", Ontology::threat().text())).unwrap();
    let extended = || {
        Options::new()
            .ontology(Some(ontology.clone()))
            .in_memory()
            .unwrap()
    };
    let source = extended();
    source.query("CREATE (:Incident {name: 'IR-7', severity: 3})-[:attributedTo]->(:ThreatActor {name: 'Moth'})").run().unwrap();
    for format in READ_BACK {
        let copy = extended();
        carry(source.export(format), &copy);
        assert_eq!(facts(&copy), ["IR-7 attributedTo Moth"], "{format:?}");
    }
}

#[test]
fn a_graph_without_an_ontology_comes_back() {
    let open = || Options::new().ontology(None).in_memory().unwrap();
    let source = open();
    let cypher = "CREATE (:Person:Author {name: 'Ada', `born in`: 1815, tags: ['a', '=b']})-[:`knows well`]->(:Person {name: 'Ada'}),
                         ({day: date('2020-01-02')})";
    source.query(cypher).run().unwrap();
    let nodes = "MATCH (n) RETURN toString(size(labels(n))) + coalesce(n.name + toString(n.`born in`) + n.tags[1], n.name, toString(n.day.year))";
    for format in [Format::Turtle, Format::RdfXml, Format::Csv] {
        let (copy, folder) = (open(), tempfile::tempdir().unwrap());
        source
            .export(format)
            .to_path(folder.path().join("out"))
            .unwrap();
        copy.import(Sources::from_paths(&[folder.path()]).unwrap())
            .unwrap();
        assert_eq!(
            column(&copy, nodes),
            ["02020", "1Ada", "2Ada1815=b"],
            "{format:?}"
        );
        assert_eq!(
            column(&copy, "MATCH (:Author)-[r]->() RETURN type(r)"),
            ["knows well"]
        );
    }
}

#[test]
fn csv_of_a_graph_without_evidence_comes_back_without_any() {
    let source = database();
    let nodes = Sources::from_bytes("n.csv", b"id:ID,name,:LABEL\n7,-Soot,Malware\n");
    source.import(nodes.unwrap()).unwrap();
    let copy = database();
    carry(source.export(Format::Csv), &copy);
    assert_eq!(
        column(
            &copy,
            "MATCH (n) RETURN coalesce(n.id + n.name, 'evidence')"
        ),
        ["7-Soot"]
    );
}

#[test]
fn a_report_shows_no_path_and_no_query() {
    let source = database();
    let titled = ReportEvidence {
        title: Some(r"C:\Users\ada\draft.doc".into()),
        ..report("/home/ada/a.pdf", "Moth", "Ember")
    };
    source.add_report(&titled).unwrap();
    source
        .add_report(&report("https://a.example/post?key=ada", "Moth", "Soot"))
        .unwrap();
    for format in [Format::Stix, Format::Turtle] {
        let text = exported(&source, format);
        assert_has(&text, "\"draft.doc\"");
        assert_has(&text, "\"https://a.example/post\"");
        assert!(
            !["ada\\", "ada/", "key="]
                .iter()
                .any(|part| text.contains(part)),
            "{text}"
        );
    }
}

#[test]
fn an_alias_reads_the_same_whichever_end_came_first() {
    let texts = [["Ash", "Moth"], ["Moth", "Ash"]].map(|[first, second]| {
        let source = database();
        let cypher = format!(
            "CREATE (:Malware {{name: '{first}'}})-[:hasAlias]->(:Malware {{name: '{second}'}})"
        );
        source.query(&cypher).run().unwrap();
        written(source.export(Format::Stix))
    });
    assert_has(&texts[0], "hasAlias");
    assert_eq!(texts[0], texts[1]);
}

#[test]
fn a_marking_of_ones_own_holds_back_unless_it_is_clearly_loose() {
    let source = database();
    let cypher = "CREATE (:Tool {name: 'a', tlp: 'Rouge'}), (:Tool {name: 'b', TLP: 'tlp:red'}), (:Tool {name: 'c', tlp: 'white'})";
    source.query(cypher).run().unwrap();
    let exported = source.export(Format::Stix).to_writer(Vec::new()).unwrap();
    assert_eq!((exported.entities, exported.withheld.entities), (1, 2));
}
