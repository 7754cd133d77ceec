//! What derivation gives in the cases that analysts meet.

use jiff::civil::date;

use super::*;

#[test]
fn evidence_reads_back_as_it_was_added() {
    let mut evidence = report("a", &[USES, "Unknown:thing", "Domain:evil.example"]);
    evidence.title = Some("Solar storm".to_owned());
    evidence.published = Some(date(2020, 12, 13));
    evidence.tlp = Some(Tlp::AmberStrict);
    evidence.triples[0].page = Some(4);
    let database = database();
    add(&database, &evidence);
    assert_eq!(
        read_report(&database.snapshot().unwrap(), "a").unwrap(),
        Some(evidence)
    );
}

#[test]
fn the_same_content_again_changes_nothing() {
    let database = with_reports(&[USES]);
    let mut tx = database.begin().unwrap();
    let evidence = report("0", &[USES]);
    let stored = add_reports(&mut tx, ontology(), &[Arrival::of(&evidence)]);
    assert_eq!(stored.unwrap(), [Some(Stored::Unchanged)]);
    assert!(tx.changes().is_empty());
}

#[test]
fn a_misplaced_mention_is_refused() {
    let mut evidence = report("a", &[USES]);
    evidence.entities[1].end = 999;
    let error = add_reports(
        &mut database().begin().unwrap(),
        ontology(),
        &[Arrival::of(&evidence)],
    )
    .unwrap_err();
    assert!(
        error.to_string().contains("\"SUNBURST\" at bytes 6 to 999"),
        "{error}"
    );
}

#[test]
fn a_fact_sums_up_its_reports() {
    let database = database();
    for (id, day, confidence) in [("a", Some(9), 0.6), ("b", None, 0.9), ("c", Some(2), 0.7)] {
        let mut evidence = report(id, &[USES, USES]);
        evidence.published = day.map(|day| date(2021, 1, day));
        evidence.triples[1].confidence = confidence;
        evidence.triples[0].confidence = 0.5;
        add(&database, &evidence);
    }
    let expected = |confidence: f64, reports: i64| {
        let (first, last) = (date(2021, 1, 2), date(2021, 1, 9));
        let values = [confidence.into(), reports.into(), first.into(), last.into()];
        Properties::from_iter(
            ["confidence", "reports", "first_seen", "last_seen"]
                .map(String::from)
                .into_iter()
                .zip(values),
        )
    };
    assert_eq!(fact_properties(&database, USES), expected(0.9, 3));
    remove(&database, "b");
    assert_eq!(fact_properties(&database, USES), expected(0.7, 2));
    remove(&database, "a");
    remove(&database, "c");
    assert_eq!(dump(&database), [""; 0]);
}

#[test]
fn spellings_are_one_node_that_keeps_its_id() {
    let database = with_reports(&["ThreatActor:APT 29"]);
    let id = |entity| {
        let graph = database.snapshot().unwrap();
        graph.node_id(node(&graph, entity)).unwrap()
    };
    let first = id("ThreatActor:APT 29");
    for (report_id, name) in [("a", "apt-29"), ("b", "APT29"), ("c", "APT29")] {
        add(
            &database,
            &report(report_id, &[format!("ThreatActor:{name}")]),
        );
    }
    assert_eq!(entities(&database), ["ThreatActor:APT29"]);
    assert_eq!(id("ThreatActor:APT29"), first);
    assert_eq!(
        property(&database, "ThreatActor:APT29", "aliases"),
        strings(&["APT 29", "apt-29"])
    );
}

#[test]
fn observables_match_exactly() {
    let database = with_reports(&["Domain:a-b.example", "Domain:ab.example"]);
    assert_eq!(entities(&database).len(), 2);
}

#[test]
fn a_stray_label_is_outvoted_but_two_meanings_stand() {
    let mut lines = vec!["ThreatActor:Emotet|hasTargetedField|Target:retail"];
    lines.extend(["Malware:Emotet"; 2]);
    lines.extend(["ThreatActor:Carbanak"; 9]);
    lines.extend(["Malware:Carbanak"; 3]);
    let database = with_reports(&lines);
    let expected = [
        "Malware:Carbanak",
        "Malware:Emotet",
        "Target:retail",
        "ThreatActor:Carbanak",
    ];
    assert_eq!(entities(&database), expected);
    assert_eq!(
        facts(&database),
        ["Malware:Emotet|hasTargetedField|Target:retail"]
    );
}

#[test]
fn within_one_report_a_slip_is_outvoted_but_two_meanings_stand() {
    let mut lines = vec!["Malware:Axiom", "Malware:Carbanak"];
    lines.extend(["ThreatActor:Axiom"; 9]);
    lines.extend(["ThreatActor:Carbanak"; 3]);
    let database = database();
    add(&database, &report("a", &lines));
    let expected = [
        "Malware:Carbanak",
        "ThreatActor:Axiom",
        "ThreatActor:Carbanak",
    ];
    assert_eq!(entities(&database), expected);
}

#[test]
fn software_is_malware_or_tool_and_its_facts_follow() {
    let stated = "ThreatActor:FIN6|hasAssociatedMalware|Malware:PsExec";
    let database = with_reports(&[stated, "Tool:PsExec", "Tool:PsExec"]);
    assert_eq!(facts(&database), ["ThreatActor:FIN6|usesTool|Tool:PsExec"]);
    remove(&database, "1");
    remove(&database, "2");
    assert_eq!(facts(&database), [stated]);
}

#[test]
fn a_deleted_entity_stays_away_until_it_is_created_again() {
    let database = with_reports(&[USES]);
    edit(&database, |tx| {
        assert!(tx.detach_delete_node(node(tx, "Malware:SUNBURST")).unwrap())
    });
    add(
        &database,
        &report("later", &["ThreatActor:APT29|usesTool|Tool:Sunburst"]),
    );
    assert_eq!(entities(&database), ["ThreatActor:APT29"]);

    edit(&database, |tx| _ = create(tx, "Malware:SUNBURST"));
    assert_eq!(fact_properties(&database, USES)["reports"], Value::Int(2));
}

#[test]
fn a_deleted_fact_stays_away_under_any_spelling_label_or_new_name() {
    let database = with_reports(&[USES]);
    edit(&database, |tx| {
        assert!(tx.delete_edge(edge(tx, USES)).unwrap())
    });
    for id in ["a", "b"] {
        add(
            &database,
            &report(id, &["ThreatActor:APT-29|usesTool|Tool:Sunburst"]),
        );
    }
    edit(&database, |tx| {
        _ = tx.set_node_property(node(tx, "Tool:Sunburst"), "name", "Solorigate")
    });
    add(
        &database,
        &report("c", &["ThreatActor:APT29|usesTool|Tool:Solorigate"]),
    );
    assert_eq!(facts(&database), [""; 0]);
}

#[test]
fn a_deleted_fact_stays_away_when_a_like_one_is_drawn_to_another_node() {
    let database = database();
    edit(&database, |tx| {
        _ = ["Malware:SUNBURST", "Tool:SUNBURST"].map(|entity| create(tx, entity))
    });
    add(&database, &report("first", &[USES]));
    edit(&database, |tx| {
        tx.delete_edge(edge(tx, USES)).unwrap();
        let [actor, tool] = ["ThreatActor:APT29", "Tool:SUNBURST"].map(|entity| node(tx, entity));
        tx.create_edge(actor, "usesTool", tool).unwrap();
    });
    add(&database, &report("later", &[USES]));
    assert_eq!(
        facts(&database),
        ["ThreatActor:APT29|usesTool|Tool:SUNBURST"]
    );
}

#[test]
fn a_fact_drawn_again_starts_afresh() {
    let database = with_reports(&[USES]);
    edit(&database, |tx| {
        _ = tx.set_edge_property(edge(tx, USES), "confidence", 0.1)
    });
    edit(&database, |tx| {
        let former = tx.edge(edge(tx, USES)).unwrap();
        tx.delete_edge(edge(tx, USES)).unwrap();
        tx.create_edge(former.source, "hasAssociatedMalware", former.target)
            .unwrap();
    });
    assert_eq!(fact_properties(&database, USES)["confidence"], 1.0.into());
}

#[test]
fn what_the_analyst_set_outlasts_reports_coming_and_going() {
    let database = with_reports(&[USES]);
    edit(&database, |tx| {
        tx.set_edge_property(edge(tx, USES), "confidence", 0.1)
            .unwrap();
        tx.set_node_property(node(tx, "ThreatActor:APT29"), "country", "RU")
            .unwrap();
    });
    add(&database, &report("later", &[USES]));
    let properties = fact_properties(&database, USES);
    assert_eq!(
        (&properties["confidence"], &properties["reports"]),
        (&0.1.into(), &2.into())
    );

    remove(&database, "0");
    remove(&database, "later");
    assert_eq!(facts(&database), [USES]);
    assert_eq!(
        property(&database, "ThreatActor:APT29", "country"),
        "RU".into()
    );
}

#[test]
fn later_reports_follow_a_renamed_entity() {
    let database = with_reports(&[USES]);
    edit(&database, |tx| {
        _ = tx.set_node_property(node(tx, "ThreatActor:APT29"), "name", "Cozy Bear")
    });
    add(&database, &report("later", &[USES]));
    let fact = "ThreatActor:Cozy Bear|hasAssociatedMalware|Malware:SUNBURST";
    assert_eq!(facts(&database), [fact]);
    assert_eq!(fact_properties(&database, fact)["reports"], Value::Int(2));
    assert_eq!(
        property(&database, "ThreatActor:Cozy Bear", "aliases"),
        strings(&["APT29"])
    );
}

#[test]
fn the_analyst_names_what_reports_spell_otherwise() {
    let database = database();
    edit(&database, |tx| _ = create(tx, "Tool:Sun Burst"));
    add(&database, &report("a", &[USES]));
    assert_eq!(
        facts(&database),
        ["ThreatActor:APT29|usesTool|Tool:Sun Burst"]
    );
}

#[test]
fn no_node_takes_the_facts_of_another_by_taking_its_name() {
    let database = with_reports(&[USES, "Malware:TEARDROP"]);
    let before = dump(&database);
    let swap = try_edit(&database, |tx| {
        let [a, b] = ["Malware:SUNBURST", "Malware:TEARDROP"].map(|entity| node(tx, entity));
        tx.set_node_property(a, "name", "TEARDROP").unwrap();
        tx.set_node_property(b, "name", "SUNBURST").unwrap();
    });
    assert!(matches!(swap, Err(Error::NameTaken { .. })));
    let twin = try_edit(&database, |tx| _ = create(tx, "ThreatActor:apt 29"));
    assert!(
        twin.unwrap_err()
            .to_string()
            .contains(r#"means the ThreatActor "APT29""#)
    );
    assert_eq!(dump(&database), before);
}

#[test]
fn an_entity_made_again_under_another_label_gets_its_facts_back() {
    let database = with_reports(&[USES]);
    edit(&database, |tx| {
        tx.detach_delete_node(node(tx, "Malware:SUNBURST")).unwrap();
        create(tx, "Tool:SUNBURST");
    });
    assert_eq!(
        facts(&database),
        ["ThreatActor:APT29|usesTool|Tool:SUNBURST"]
    );
}

#[test]
fn data_loaded_in_bulk_is_never_undone() {
    let database = database();
    write(&database, |tx| {
        let [actor, malware] =
            ["ThreatActor:APT29", "Malware:SUNBURST"].map(|entity| create(tx, entity));
        tx.set_node_property(actor, "aliases", strings(&["Nobelium"]))
            .unwrap();
        let edge = tx
            .create_edge(actor, "hasAssociatedMalware", malware)
            .unwrap();
        tx.set_edge_property(edge, "confidence", 0.3).unwrap();
    });
    let respelled = "ThreatActor:APT 29|usesTool|Tool:SUNBURST";
    for (id, line) in [("a", USES), ("b", respelled), ("c", respelled)] {
        add(&database, &report(id, &[line]));
    }
    assert_eq!(fact_properties(&database, USES)["reports"], Value::Int(3));
    for id in ["a", "b", "c"] {
        remove(&database, id);
    }
    assert_eq!(facts(&database), [USES]);
    assert_eq!(fact_properties(&database, USES)["confidence"], 0.3.into());
    assert_eq!(
        property(&database, "ThreatActor:APT29", "aliases"),
        strings(&["Nobelium"])
    );
}

#[test]
fn the_writes_for_a_report_do_not_grow_with_the_archive() {
    let database = database();
    let writes: Vec<usize> = (0..40)
        .map(|number| {
            write(&database, |tx| {
                let evidence = report(&number.to_string(), &[USES]);
                add_reports(tx, ontology(), &[Arrival::of(&evidence)]).unwrap();
                tx.changes().len()
            })
        })
        .collect();
    assert_eq!(writes[39], writes[1]);
}
