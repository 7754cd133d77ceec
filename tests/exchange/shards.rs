//! Reading the output of `quipu extract`.

use quipu::knowledge::ReportEvidence;
use serde_json::json;

use crate::{assert_has, database, facts, fault, import, report, with};

pub fn lines(reports: &[ReportEvidence]) -> String {
    reports
        .iter()
        .map(|report| format!("{}\n", json!(report)))
        .collect()
}

#[test]
fn only_a_source_that_lasts_is_replaced() {
    for (source, count) in [("/reports/a.txt", 1), ("stdin:1", 2), ("a.txt", 2)] {
        let database = database();
        import(
            &database,
            "part-0",
            lines(&[report(source, "Moth", "Ember")]),
        );
        let second = lines(&[report(source, "Moth", "Soot")]);
        assert!(import(&database, "part-1", &second).changed());
        assert!(!import(&database, "part-1", second).changed());
        assert_eq!(facts(&database).len(), count, "{source}");
    }
}

#[test]
fn a_line_that_contradicts_itself_is_refused_by_its_number() {
    let good = json!(report("a", "Moth", "Ember"));
    for (change, cause) in [
        (json!({"text": ""}), "no part of the report's text"),
        (json!({"sha256": "../x"}), "sha256"),
        (json!({"tlp": "PINK"}), "PINK"),
    ] {
        let fault = fault(format!("{good}\n\n{}\n", with(good.clone(), change)));
        assert_has(&fault, cause);
        assert_has(&fault, "line 3");
    }
}
