//! Corrections by name: what each does, that it lasts, and that undoing it leaves no trace.

use super::*;

const ALIASED: &str = "ThreatActor:Cozy Bear|usesTool|Tool:PsExec";

fn filled() -> Database {
    let database = with_reports(&[
        USES,
        ALIASED,
        "ThreatActor:Fox|hasAssociatedMalware|Malware:Burrow",
    ]);
    load(
        &database,
        &import("attack", &["ThreatActor:APT29=Cozy Bear"]),
    );
    edit(&database, |tx| {
        let (fox, target) = (node(tx, "ThreatActor:Fox"), create(tx, "Target:Us"));
        tx.set_node_property(fox, "ticket", 7).unwrap();
        tx.create_edge(fox, "hasTargetedField", target).unwrap();
    });
    database
}

/// The facts after a fix, which is then undone.
fn facts_after(database: &Database, wanted: Fix) -> Vec<String> {
    let before = dump(database);
    let id = try_fix(database, wanted).unwrap();
    let facts = facts(database);
    take_back(database, id);
    assert_eq!(dump(database), before);
    facts
}

fn has(facts: &[String], part: &str) -> bool {
    facts.iter().any(|fact| fact.contains(part))
}

#[test]
fn a_merge_moves_facts_and_properties_until_it_is_undone() {
    let database = filled();
    let merge = Fix::Merge {
        name: "fox",
        into: "cozy bear",
    };
    let facts = facts_after(&database, merge);
    assert_eq!(facts.len(), 4);
    assert!(
        facts
            .iter()
            .all(|fact| fact.starts_with("ThreatActor:APT29|"))
    );
    try_fix(&database, merge).unwrap();
    assert_eq!(property(&database, "ThreatActor:APT29", "ticket"), 7.into());
    assert_eq!(
        property(&database, "ThreatActor:APT29", "aliases"),
        strings(&["Cozy Bear", "Fox"])
    );
}

#[test]
fn a_merge_into_an_alias_chooses_that_name() {
    let facts = facts_after(
        &filled(),
        Fix::Merge {
            name: "APT29",
            into: "Cozy Bear",
        },
    );
    assert!(
        has(&facts, "Cozy Bear|hasAssociatedMalware|Malware:SUNBURST") && !has(&facts, "APT29")
    );
}

#[test]
fn a_split_gives_an_alias_back_its_own_facts() {
    let database = filled();
    for (alias, from) in [
        ("cozy-bear", None),
        ("APT29", Some("Cozy Bear")),
        ("Cozy Bear", Some("APT29")),
    ] {
        let facts = facts_after(&database, Fix::Split { alias, from });
        assert!(has(&facts, ALIASED) && has(&facts, USES) && !has(&facts, "hasAlias"));
    }
    let before = facts(&database);
    try_fix(
        &database,
        Fix::Merge {
            name: "Fox",
            into: "APT29",
        },
    )
    .unwrap();
    assert_eq!(
        facts_after(
            &database,
            Fix::Split {
                alias: "Fox",
                from: None
            }
        ),
        before
    );
}

#[test]
fn relabelled_software_keeps_its_facts_and_can_go_back() {
    let database = filled();
    let before = facts(&database);
    try_fix(
        &database,
        Fix::Relabel {
            name: "sunburst",
            label: "tool",
        },
    )
    .unwrap();
    load(&database, &import("attack mobile", &[USES]));
    assert!(has(&facts(&database), "APT29|usesTool|Tool:SUNBURST"));
    assert_eq!(
        facts_after(
            &database,
            Fix::Relabel {
                name: "SUNBURST",
                label: "Malware"
            }
        ),
        before
    );
    let facts = facts_after(
        &database,
        Fix::Relabel {
            name: "Fox",
            label: "Campaign",
        },
    );
    assert!(
        has(&facts, "Campaign:Fox|usesMalware|Malware:Burrow")
            && has(&facts, "Campaign:Fox|hasTargetedField")
    );
}

#[test]
fn a_rejected_name_stays_away_under_any_label_and_an_alias_goes_alone() {
    let database = filled();
    assert!(!has(
        &facts_after(&database, Fix::RejectName("apt 29")),
        "APT29"
    ));
    let facts = facts_after(&database, Fix::RejectName("Cozy Bear"));
    assert!(has(&facts, USES) && !has(&facts, "PsExec"));
    assert!(!has(&facts_after(&database, Fix::RejectName("Fox")), "Fox"));

    try_fix(&database, Fix::RejectName("Burrow")).unwrap();
    add(&database, &report("later", &["Campaign:BURROW"]));
    load(&database, &import("galaxy", &["ThreatActor:Burrow"]));
    assert!(
        !entities(&database)
            .concat()
            .to_lowercase()
            .contains("burrow")
    );
}

#[test]
fn a_rejected_fact_stays_away_when_an_import_renames_its_ends() {
    let database = with_reports(&["ThreatActor:Cozy Bear|hasAssociatedMalware|Malware:Solorigate"]);
    let rejection = Fix::RejectFact {
        subject: "Solorigate",
        relation: "isUsedBy",
        object: "Cozy Bear",
    };
    let id = try_fix(&database, rejection).unwrap();
    let names = [
        "ThreatActor:APT29=Cozy Bear",
        "Malware:SUNBURST=Solorigate",
        USES,
    ];
    load(&database, &import("attack", &names));
    assert_eq!(facts(&database), [""; 0]);
    take_back(&database, id);
    assert_eq!(facts(&database), [USES]);
}

#[test]
fn what_was_loaded_in_bulk_can_be_fixed_and_comes_back() {
    let database = with_reports(&["ThreatActor:APT29"]);
    write(&database, |tx| {
        let [actor, malware] =
            ["ThreatActor:Fox", "Malware:SUNBURST"].map(|entity| create(tx, entity));
        let edge = tx
            .create_edge(actor, "hasAssociatedMalware", malware)
            .unwrap();
        tx.set_edge_property(edge, "note", "ours").unwrap();
    });
    let before = facts(&database);
    let id = try_fix(
        &database,
        Fix::Merge {
            name: "Fox",
            into: "APT29",
        },
    )
    .unwrap();
    assert_eq!(facts(&database), [USES]);
    assert_eq!(entities(&database).len(), 2);
    take_back(&database, id);
    assert_eq!(facts(&database), before);
    assert_eq!(
        fact_properties(&database, &before[0])["note"],
        "ours".into()
    );
}

#[test]
fn what_was_written_in_cypher_is_listed_and_can_be_undone() {
    let database = with_reports(&[USES]);
    let before = dump(&database);
    edit(&database, |tx| {
        _ = tx.set_edge_property(edge(tx, USES), "note", "ours")
    });
    edit(&database, |tx| {
        _ = tx.set_node_property(node(tx, "Malware:SUNBURST"), "rank", 1)
    });
    let listed = list_corrections(&database.snapshot().unwrap()).unwrap();
    assert_eq!(
        Vec::from_iter(listed.iter().map(Correction::to_string)),
        [
            r#"set ThreatActor:APT29 hasAssociatedMalware Malware:SUNBURST with note = "ours""#,
            "set Malware:SUNBURST with rank = 1"
        ]
    );
    listed.iter().for_each(|one| take_back(&database, one.id));
    assert_eq!(dump(&database), before);
}

#[test]
fn a_fix_that_makes_no_sense_is_refused_with_the_reason() {
    let database = filled();
    load(
        &database,
        &import(
            "attack mobile",
            &["ThreatActor:Carbanak", "Malware:Carbanak"],
        ),
    );
    let fact = |subject, relation, object| Fix::RejectFact {
        subject,
        relation,
        object,
    };
    for (wanted, reason) in [
        (Fix::RejectName("Nobody"), "no entity named"),
        (Fix::RejectName("Carbanak"), "ambiguous"),
        (
            Fix::Merge {
                name: "Cozy Bear",
                into: "APT29",
            },
            "one entity already",
        ),
        (
            Fix::Split {
                alias: "APT 29",
                from: None,
            },
            "no alias",
        ),
        (
            Fix::Split {
                alias: "Fox",
                from: Some("APT29"),
            },
            "apart already",
        ),
        (
            Fix::Relabel {
                name: "Fox",
                label: "Animal",
            },
            "no label",
        ),
        (
            Fix::Merge {
                name: "Fox",
                into: "PsExec",
            },
            "different kinds",
        ),
        (fact("Fox", "likes", "Burrow"), "no relation"),
        (
            fact("Burrow", "usesTool", "Fox"),
            "the ontology has no usesTool",
        ),
        (fact("Fox", "usesTool", "PsExec"), "has no fact"),
    ] {
        let error = try_fix(&database, wanted).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn a_relabelled_alias_joins_the_entity_that_it_names() {
    let database = with_reports(&["Malware:Cozy Bear", "Malware:Cozy Bear", ALIASED]);
    load(
        &database,
        &import("attack", &["ThreatActor:APT29=Cozy Bear"]),
    );
    assert_eq!(entities(&database).len(), 3);
    try_fix(
        &database,
        Fix::Relabel {
            name: "Cozy Bear",
            label: "ThreatActor",
        },
    )
    .unwrap();
    assert_eq!(entities(&database), ["ThreatActor:APT29", "Tool:PsExec"]);
}

#[test]
fn an_alias_of_an_actor_and_a_malware_means_the_one_that_reports_do() {
    let database = database();
    load(
        &database,
        &import(
            "attack",
            &["ThreatActor:APT29=Cozy Bear", "Malware:CozyCar=CozyBear"],
        ),
    );
    let split = Fix::Split {
        alias: "Cozy Bear",
        from: None,
    };
    let error = try_fix(&database, split).unwrap_err().to_string();
    assert!(error.contains("ThreatActor:Cozy Bear for APT29"), "{error}");
    add(&database, &report("a", &[ALIASED]));
    assert_eq!(facts_after(&database, split), [ALIASED]);
}

#[test]
fn nothing_is_merged_into_a_rejected_name() {
    let database = filled();
    try_fix(&database, Fix::RejectName("Burrow")).unwrap();
    for into in ["Burrow", "Malware:Burrow"] {
        let error = try_fix(
            &database,
            Fix::Merge {
                name: "SUNBURST",
                into,
            },
        )
        .unwrap_err();
        assert!(error.to_string().contains("is rejected"), "{error}");
    }
}

#[test]
fn a_rejection_lets_go_of_the_other_name_when_a_merge_is_undone() {
    let kept = "ThreatActor:Fox|hasAssociatedMalware|Malware:SUNBURST";
    let database = with_reports(&[USES, kept]);
    let rejection = Fix::RejectFact {
        subject: "APT29",
        relation: "uses",
        object: "SUNBURST",
    };
    try_fix(&database, rejection).unwrap();
    let merge = Fix::Merge {
        name: "APT29",
        into: "Fox",
    };
    assert!(facts_after(&database, merge).is_empty());
    assert_eq!(facts(&database), [kept]);
}
