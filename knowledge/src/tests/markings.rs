//! The view that a TLP level permits is the graph of a database that never saw the rest.

use super::*;

const PUBLIC: [&str; 2] = [USES, "ThreatActor:Fox|usesTool|Tool:PsExec"];

fn red(id: &str, lines: &[&str]) -> ReportEvidence {
    ReportEvidence {
        tlp: Some(Tlp::Red),
        published: Some(jiff::civil::date(2024, 3, 1)),
        ..report(id, lines)
    }
}

#[track_caller]
fn assert_shows_only(database: &Database, public: &Database) -> Withheld {
    let before = dump(database);
    let (view, withheld) =
        permitted(&database.snapshot().unwrap(), ontology(), Tlp::Green).unwrap();
    assert_eq!(
        dump_entities(&view),
        dump_entities(&public.snapshot().unwrap())
    );
    assert_eq!(dump(database), before);
    withheld
}

#[test]
fn no_name_alias_merge_date_or_count_tells_of_stricter_sources() {
    let database = with_reports(&PUBLIC);
    let respelled = [
        "ThreatActor:apt-29|usesTool|Tool:Sunburst",
        "Malware:Hidden",
    ];
    for id in ["r1", "r2"] {
        add(&database, &red(id, &respelled));
    }
    let merging = ImportEvidence {
        tlp: Some(Tlp::Amber),
        ..import("event", &["ThreatActor:Codename=APT29=Fox"])
    };
    load(&database, &merging);
    let withheld = assert_shows_only(&database, &with_reports(&PUBLIC));
    assert_eq!((withheld.reports, withheld.imports), (2, 1));
}

#[test]
fn an_import_loses_only_its_marked_items_and_their_facts() {
    let lines = [
        USES,
        "ThreatActor:APT29|usesTool|Tool:Hidden",
        "ThreatActor:APT29=Codename",
        PUBLIC[1],
    ];
    let mut mixed = import("bundle", &lines);
    mixed.entities[3].tlp = Some(Tlp::Red);
    mixed.entities[4].tlp = Some(Tlp::Amber);
    mixed.facts[2].tlp = Some(Tlp::AmberStrict);
    let (database, public) = (database(), database());
    load(&database, &mixed);
    load(
        &public,
        &import("bundle", &[USES, "ThreatActor:Fox", "Tool:PsExec"]),
    );
    let withheld = assert_shows_only(&database, &public);
    assert_eq!((withheld.entities, withheld.facts), (1, 2));

    let graph = database.snapshot().unwrap();
    let markings = Markings::read(&graph, ontology()).unwrap();
    let of_facts = [lines[0], lines[1], lines[3]].map(|fact| markings.of_edge(edge(&graph, fact)));
    assert_eq!(of_facts, [None, Some(Tlp::Red), Some(Tlp::AmberStrict)]);
    assert_eq!(
        markings.of_node(node(&graph, "ThreatActor:APT29")),
        Some(Tlp::Amber)
    );
}

#[test]
fn corrections_to_what_is_withheld_are_withheld_and_the_others_stay() {
    let (database, public) = (with_reports(&PUBLIC), with_reports(&PUBLIC));
    let secret_use = "ThreatActor:APT29|usesTool|Tool:PsExec";
    for database in [&database, &public] {
        edit(database, |tx| {
            let (ours, tool) = (create(tx, "ThreatActor:Ours"), node(tx, "Tool:PsExec"));
            tx.create_edge(ours, "usesTool", tool).unwrap();
        });
    }
    let names = [
        "ThreatActor:Codename",
        "Malware:Noted",
        "Malware:Renamed",
        "Tool:Relabelled",
        "ThreatActor:Ours",
        secret_use,
    ];
    add(&database, &red("r", &names));
    edit(&database, |tx| {
        let [actor, noted, renamed] =
            ["ThreatActor:APT29", names[1], names[2]].map(|name| node(tx, name));
        tx.create_edge(actor, "hasAssociatedMalware", noted)
            .unwrap();
        tx.set_node_property(renamed, "name", "Renamed v2").unwrap();
        tx.set_edge_property(edge(tx, secret_use), "confidence", 0.2)
            .unwrap();
    });
    try_fix(
        &database,
        Fix::Merge {
            name: "Fox",
            into: "Codename",
        },
    )
    .unwrap();
    try_fix(
        &database,
        Fix::Relabel {
            name: "Relabelled",
            label: "Malware",
        },
    )
    .unwrap();
    assert_shows_only(&database, &public);
}

#[test]
fn what_was_rejected_under_a_secret_name_does_not_return_under_a_public_one() {
    let database = with_reports(&PUBLIC);
    let secret = ImportEvidence {
        tlp: Some(Tlp::Red),
        ..import(
            "event",
            &["ThreatActor:Codename=APT29", "Tool:Hidden=PsExec"],
        )
    };
    load(&database, &secret);
    let (subject, relation, object) = ("APT29", "hasAssociatedMalware", "SUNBURST");
    try_fix(
        &database,
        Fix::RejectFact {
            subject,
            relation,
            object,
        },
    )
    .unwrap();
    try_fix(&database, Fix::RejectName("Hidden")).unwrap();
    assert_shows_only(
        &database,
        &with_reports(&["ThreatActor:APT29", "Malware:SUNBURST", "ThreatActor:Fox"]),
    );
}

#[test]
fn an_edge_loaded_in_bulk_keeps_no_secret_entity_in_view() {
    let database = with_reports(&PUBLIC);
    add(&database, &red("r", &["Tool:Hidden"]));
    write(&database, |tx| {
        let [actor, tool] = ["ThreatActor:Fox", "Tool:Hidden"].map(|name| node(tx, name));
        tx.create_edge(actor, "usesTool", tool).unwrap();
    });
    assert_shows_only(&database, &with_reports(&PUBLIC));
}

#[test]
fn corrections_keep_the_marking_of_a_source_that_is_forgotten() {
    let database = with_reports(&PUBLIC);
    let secret_use = "ThreatActor:APT29|usesTool|Tool:PsExec";
    add(
        &database,
        &red("r", &["ThreatActor:Codename", "Malware:Noted", secret_use]),
    );
    try_fix(
        &database,
        Fix::Merge {
            name: "Fox",
            into: "Codename",
        },
    )
    .unwrap();
    let annotate = |note: i64| {
        edit(&database, |tx| {
            tx.set_node_property(node(tx, "Malware:Noted"), "note", note)
                .unwrap();
            tx.set_edge_property(edge(tx, secret_use), "note", note)
                .unwrap();
        })
    };
    annotate(1);
    write(&database, |tx| forget(tx, ontology(), &["r"]).unwrap());
    annotate(2);
    assert_shows_only(&database, &with_reports(&PUBLIC));
    let graph = database.snapshot().unwrap();
    let markings = Markings::read(&graph, ontology()).unwrap();
    assert_eq!(
        markings.of_node(node(&graph, "Malware:Noted")),
        Some(Tlp::Red)
    );
    assert_eq!(markings.of_edge(edge(&graph, secret_use)), Some(Tlp::Red));

    edit(&database, |tx| {
        _ = tx.set_node_property(node(tx, "Malware:Noted"), "name", "Noted v2")
    });
    assert_shows_only(&database, &with_reports(&PUBLIC));
}

#[test]
fn restricted_names_do_not_guide_extraction() {
    let database = database();
    let mut event = import("event", &["ThreatActor:APT29=Codename", "Technique:T9"]);
    event.entities[1].title = Some("Our trick".into());
    load(&database, &import("attack", &["ThreatActor:APT29"]));
    let catalogue = || Catalogue::read(&database.snapshot().unwrap(), ontology()).unwrap();
    let public = catalogue();
    load(&database, &event);
    assert_eq!((catalogue().names.len(), catalogue().titles.len()), (2, 1));
    write(&database, |tx| {
        add_imports(tx, ontology(), &[event], Some(Tlp::Amber)).unwrap()
    });
    add(&database, &red("r", &["ThreatActor:Otter"]));
    try_fix(
        &database,
        Fix::Merge {
            name: "Otter",
            into: "APT29",
        },
    )
    .unwrap();
    assert_eq!(catalogue(), public);
}

#[test]
fn clear_needs_every_source_to_be_clear() {
    let database = with_reports(&[USES]);
    add(
        &database,
        &ReportEvidence {
            tlp: Some(Tlp::Clear),
            ..report("clear", &PUBLIC)
        },
    );
    let graph = database.snapshot().unwrap();
    let markings = Markings::read(&graph, ontology()).unwrap();
    let clear = [None, Some(Tlp::Clear)];
    assert_eq!(
        PUBLIC.map(|fact| markings.of_edge(edge(&graph, fact))),
        clear
    );
    assert_eq!(
        ["ThreatActor:APT29", "ThreatActor:Fox"].map(|name| markings.of_node(node(&graph, name))),
        clear
    );
}
