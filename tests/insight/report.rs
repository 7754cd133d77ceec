//! The standard analyses, their filters and their page.

use quipu::insight::{Filter, Period, ReportOptions};
use quipu::knowledge::Tlp;
use quipu::{Options, Value};
use serde_json::json;

use crate::{TARGETS, USES, add_report, archive, graph_of, since};

#[test]
fn a_filtered_report_is_that_of_a_graph_with_only_those_facts() {
    let facts = |condition: &str| {
        graph_of(&format!(
            "UNWIND range(0, 11) AS i
             CREATE (:ThreatActor {{name: 'A' + i}}), (:Malware {{name: 'M' + i}}), (:Target {{name: 'T' + i}})
             WITH count(*) AS done UNWIND range(0, 143) AS i
             WITH i, i * 7 % 11 / 10.0 AS c, date({{year: 2015 + i * 5 % 9}}) AS day WHERE {condition}
             MATCH (a:ThreatActor {{name: 'A' + i / 12}}), (m:Malware {{name: 'M' + i % 12}}),
                   (t:Target {{name: 'T' + (i + i / 12) % 12}})
             WITH *, {{confidence: c, first_seen: day, last_seen: day}} AS known
             FOREACH (_ IN range(1, 1 - i % 2) | CREATE (a)-[f:hasAssociatedMalware]->(m) SET f = known)
             FOREACH (_ IN range(1, 1 - i % 5 / 3) | MERGE (m)-[f:hasTargetedField]->(t) ON CREATE SET f = known)
             FOREACH (_ IN range(1, 1 - i % 7 / 4) | CREATE (a)-[f:hasTargetedField]->(t) SET f = known)"
        ))
    };
    let filter = Filter {
        until: Some("2021".parse::<Period>().unwrap().last),
        min_confidence: Some(0.3),
        ..since("2017-01-01")
    };
    let filtered = facts("true").report(&ReportOptions {
        filter,
        ..Default::default()
    });
    let expected = facts("c >= 0.3 AND 2017 <= day.year <= 2021").report(&Default::default());
    for (found, expected) in filtered.unwrap().into_iter().zip(expected.unwrap()) {
        assert_ne!(found.rows.iter().len(), 0, "{}", found.name);
        assert_eq!(json!(found.rows), json!(expected.rows), "{}", found.name);
    }
}

#[test]
fn the_largest_overlaps_are_those_of_every_pair() {
    let database = Options::new().ontology(None).in_memory().unwrap();
    let mut random = fastrand::Rng::with_seed(3);
    for round in 0..200i64 {
        let list = |key| {
            let items: Vec<_> = (0..random.u8(0..7)).map(|_| random.i64(0..8)).collect();
            vec![Value::Int(key * 5 % 13), items.into()]
        };
        let lists: Vec<_> = (0..round % 13).map(list).collect();
        let rows = |cypher| {
            let query = database.query(cypher).param("lists", lists.clone());
            query
                .param("limit", round % 9)
                .rows()
                .unwrap()
                .into_values()
        };
        assert_eq!(
            rows("CALL largestOverlaps($lists, $limit) YIELD first, second, shared RETURN first, second, shared"),
            rows("UNWIND $lists AS a UNWIND $lists AS b WITH a, b WHERE a[0] < b[0]
                  WITH a, b, [i IN range(0, 7) WHERE i IN a[1] AND i IN b[1]] AS shared WHERE shared <> []
                  RETURN a[0], b[0], shared ORDER BY size(shared) DESC, a[0], b[0] LIMIT $limit"),
        );
    }
}

#[test]
fn the_page_holds_neither_markup_from_reports_nor_restricted_evidence() {
    let database = archive();
    let hostile = "ThreatActor:<img src=x onerror=alert(1)>\u{202e}\"";
    add_report(
        &database,
        "Third",
        "2023-01-01",
        Some(Tlp::Green),
        &[[hostile, USES, "Malware:EmberLock"]],
    );
    let page = |level| {
        let graph = database.snapshot().unwrap();
        let mut page = graph.html_report(&ReportOptions::default(), level).unwrap();
        page.html.truncate(page.html.find("<time>").unwrap());
        page
    };
    let before = page(Tlp::Green).html;
    assert!(before.contains("&#60;img src=x onerror=alert(1)&#62;\\u202e&#34;"));
    for forbidden in ["<img", "<script", "<a ", "href", "\u{202e}", "/reports/"] {
        assert!(!before.contains(forbidden), "{forbidden}");
    }

    let secret = [
        ["ThreatActor:Cinder Moth", TARGETS, "Target:Acme Dynamo"],
        ["ThreatActor:Cinder Moth", USES, "Malware:QuillRAT"],
    ];
    add_report(&database, "Ours", "2024-01-01", Some(Tlp::Amber), &secret);
    let (green, amber) = (page(Tlp::Green), page(Tlp::Amber));
    assert_eq!((green.html, green.withheld.reports), (before, 1));
    assert!(amber.html.contains("Acme Dynamo") && amber.html.contains("TLP:AMBER"));
}

#[test]
fn a_period_is_a_day_a_month_a_year_or_a_time_ago() {
    let days = |text: &str| {
        text.parse()
            .map(|one: Period| format!("{} {}", one.first, one.last))
    };
    assert_eq!(days("2023").unwrap(), "2023-01-01 2023-12-31");
    assert_eq!(days("2023/02/05").unwrap(), "2023-02-05 2023-02-05");
    assert_eq!(days("14d"), days("2w"));
    for wrong in ["6m", "03/04/2023", "2023-13", "", "90"] {
        assert!(days(wrong).is_err(), "{wrong}");
    }
}
