//! The threat databases that earlier releases wrote open whole, and go on as new ones do.

use std::fs;
use std::path::{Path, PathBuf};

use quipu::curate::Fix;
use quipu::cypher::split_statements;
use quipu::exchange::Sources;
use quipu::knowledge::{ImportEvidence, ImportedEntity, ImportedFact, ReportEvidence, Tlp};
use quipu::{Database, Options};

use crate::{files, uses};

type Step<'a> = &'a dyn Fn(&Database) -> quipu::Result<()>;

fn kept(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/databases")
        .join(name)
}

fn copy_of(name: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (path, bytes) in files(&kept(name)) {
        fs::write(folder.path().join(path.file_name().unwrap()), bytes).unwrap();
    }
    folder
}

fn reports_in(folder: &Path) -> Vec<ReportEvidence> {
    let graph = quipu_engine::Database::open(folder)
        .unwrap()
        .snapshot()
        .unwrap();
    let hashes = quipu_knowledge::list_reports(&graph).unwrap();
    let read = |sha256: &String| {
        quipu_knowledge::read_report(&graph, sha256)
            .unwrap()
            .unwrap()
    };
    hashes.iter().map(read).collect()
}

fn reprint_of(report: &ReportEvidence) -> ReportEvidence {
    ReportEvidence {
        source: "reprint".into(),
        sha256: "reprint".into(),
        text: format!("{} Page 1 of 1.", report.text),
        ..report.clone()
    }
}

/// Runs the statements of a kept file, and gives their rows as JSON.
fn run_script(database: &Database, name: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for statement in split_statements(&fs::read_to_string(kept(name)).unwrap()) {
        let rows = database.query(statement).rows().unwrap();
        lines.extend(rows.iter().map(|row| serde_json::to_string(&row).unwrap()));
    }
    lines
}

/// Each step changes the old database, and leaves both the same.
fn go_on_alike(old: &Database, new: &Database, steps: &[Step]) {
    for (number, step) in steps.iter().enumerate() {
        let before = contents(old);
        step(old).unwrap();
        step(new).unwrap();
        assert_ne!(contents(old), before, "step {number}");
        assert_eq!(contents(old), contents(new), "step {number}");
    }
    old.check().unwrap();
}

/// A catalogue in which Marble Jackal and Granite Fox are one, and use NettleDoor.
fn catalogue() -> ImportEvidence {
    let entity = |label: &str, name: &str, aliases: &[&str]| ImportedEntity {
        label: label.into(),
        name: name.into(),
        aliases: aliases.iter().map(|&alias| alias.into()).collect(),
        ..ImportedEntity::default()
    };
    let uses = |subject| ImportedFact {
        subject,
        relation: "hasAssociatedMalware".into(),
        object: 2,
        ..ImportedFact::default()
    };
    ImportEvidence {
        id: "catalogue".into(),
        name: "Our catalogue".into(),
        entities: vec![
            entity("ThreatActor", "G1", &["Marble Jackal", "Granite Fox"]),
            entity("ThreatActor", "G2", &["Tundra Magpie"]),
            entity("Malware", "Nettle", &["NettleDoor"]),
        ],
        facts: vec![uses(0), uses(1)],
        ..ImportEvidence::default()
    }
}

/// Every entity and fact with its properties, and who mentions what.
fn contents(database: &Database) -> Vec<String> {
    let queries = [
        "MATCH (n) WHERE n.name IS NOT NULL AND NOT n:Report AND NOT n:Import
         RETURN labels(n), properties(n)",
        "MATCH (a)-[f]->(b) WHERE f.reports IS NOT NULL OR f.count IS NOT NULL
         RETURN labels(a), a.name, type(f), labels(b), b.name, properties(f)",
    ];
    let mut lines = Vec::new();
    for query in queries {
        let rows = database.query(query).rows().unwrap();
        lines.extend(rows.iter().map(|row| format!("{:?}", row.values())));
    }
    lines.sort();
    lines
}

#[test]
fn one_of_0_1_0_opens_whole_and_goes_on_as_a_new_one_does() {
    let folder = copy_of("threat-0.1.0");
    let untouched = files(folder.path());
    let old = Database::open(folder.path()).unwrap();
    let checked = old.check().unwrap();
    assert_eq!((checked.nodes, checked.edges), (264, 586));
    assert_eq!(old.corrections().unwrap().len(), 12);
    assert!(old.catalogue().unwrap().is_empty());
    let snapshot = old.snapshot().unwrap();
    assert_eq!(snapshot.permitted(Tlp::Clear).unwrap().1.reports, 0);
    assert_eq!(
        snapshot.entity_named("tundra magpie", None).unwrap().name,
        "Arctic Magpie"
    );

    let new = Options::new().in_memory().unwrap();
    drop(snapshot);
    let reports = reports_in(folder.path());
    for report in &reports {
        new.add_report(report).unwrap();
    }
    run_script(&new, "threat-0.1.0.cypher");
    assert_eq!(contents(&old), contents(&new));
    assert_eq!(files(folder.path()), untouched);

    let reprint = reprint_of(&reports[1]);
    let steps: [Step; 7] = [
        &|database| database.add_report(&reprint).map(drop),
        &|database| database.add_imports(&[catalogue()], None).map(drop),
        &|database| {
            database
                .add_report(&uses("later", "granite-fox", "Inkwell"))
                .map(drop)
        },
        &|database| {
            database
                .fix(Fix::Merge {
                    name: "Paper Heron",
                    into: "Onyx Weasel",
                })
                .map(drop)
        },
        &|database| {
            database
                .fix(Fix::Split {
                    alias: "Granite Fox",
                    from: None,
                })
                .map(drop)
        },
        &|database| {
            database
                .query("MATCH (t:Tool {name: 'Rclone'}) DETACH DELETE t")
                .run()
                .map(drop)
        },
        &|database| {
            database
                .forget(&["Third quarter in review", "Our catalogue"])
                .map(drop)
        },
    ];
    go_on_alike(&old, &new, &steps);
}

#[test]
fn one_of_0_2_0_gives_the_rows_that_its_release_gave() {
    let folder = copy_of("threat-0.2.0");
    let untouched = files(folder.path());
    let old = Database::open(folder.path()).unwrap();
    let checked = old.check().unwrap();
    assert_eq!((checked.nodes, checked.edges), (290, 683));
    assert_eq!(old.corrections().unwrap().len(), 12);

    let listed = fs::read_to_string(kept("threat-0.2.0-sources/listing.jsonl")).unwrap();
    let is_whole = || {
        let rows = run_script(&old, "threat-0.2.0-sources/listing.cypher");
        assert_eq!(rows, Vec::from_iter(listed.lines()));
    };
    is_whole();
    let (green, withheld) = old.snapshot().unwrap().permitted(Tlp::Green).unwrap();
    assert_eq!((withheld.reports, withheld.imports), (1, 1));
    assert!(green.entity_named("HushKey", None).is_err());
    assert_eq!(files(folder.path()), untouched);
    old.compact().unwrap();
    is_whole();
}

#[test]
fn one_of_0_2_0_goes_on_as_a_new_one_does() {
    let folder = copy_of("threat-0.2.0");
    let old = Database::open(folder.path()).unwrap();
    let new = Options::new().in_memory().unwrap();
    let reports = reports_in(folder.path());
    for report in &reports {
        new.add_report(report).unwrap();
    }
    let partner = Sources::from_paths(&[kept("threat-0.2.0-sources/partner.json")]).unwrap();
    new.import(partner).unwrap();
    for fix in [
        Fix::Split {
            alias: "Cinder Moth",
            from: None,
        },
        Fix::RejectName("Mexico"),
        Fix::Merge {
            name: "Tundra Magpie",
            into: "Onyx Weasel",
        },
        Fix::Relabel {
            name: "Cobalt Strike",
            label: "Tool",
        },
        Fix::RejectFact {
            subject: "Marble Jackal",
            relation: "hasTargetedField",
            object: "energy",
        },
    ] {
        new.fix(fix).unwrap();
    }
    let incidents = fs::read_to_string(kept("threat-0.2.0-sources/incidents.toml")).unwrap();
    new.extend_ontology(&incidents).unwrap();
    run_script(&new, "threat-0.2.0-sources/edits.cypher");
    assert_eq!(contents(&old), contents(&new));

    let reprint = reprint_of(&reports[1]);
    let undo_oldest = |database: &Database| database.undo(database.corrections()?[0].id).map(drop);
    let steps: [Step; 9] = [
        &|database| database.add_report(&reprint).map(drop),
        &|database| {
            database
                .add_report(&uses("later", "granite-fox", "Stinger"))
                .map(drop)
        },
        &undo_oldest,
        &undo_oldest,
        &undo_oldest,
        &undo_oldest,
        &undo_oldest,
        &|database| {
            database
                .query("MATCH (t:Tool {name: 'Rclone'}) DETACH DELETE t")
                .run()
                .map(drop)
        },
        &|database| {
            database
                .forget(&["Third quarter in review", "partner.json"])
                .map(drop)
        },
    ];
    go_on_alike(&old, &new, &steps);
}
