//! `quipu show`, `why`, `lookup`, `overlap`, `blocklist`, `predict` and `report --html`.

use serde_json::{Value, json};

use crate::{Scratch, assert_has};

const GRAPH: &str =
    "CREATE (a:ThreatActor {name: 'Cinder Moth'}), (b:ThreatActor {name: 'Onyx Weasel'}),
    (a)-[:hasAssociatedMalware]->(m:Malware {name: 'EmberLock'})<-[:hasAssociatedMalware]-(b),
    (b)-[:hasTargetedField]->(t:Target {name: 'retail'})<-[:hasTargetedField]-(m),
    (:Domain {name: 'evil.example'})-[:indicates]->(m)";

fn with_graph() -> Scratch {
    let scratch = Scratch::with_database();
    scratch.ok(&["query", GRAPH]);
    scratch
}

fn first_row(scratch: &Scratch, args: &[&str]) -> Value {
    let output = scratch.ok(&[args, &["--format", "json"]].concat());
    serde_json::from_str::<Value>(&output).unwrap()[0].take()
}

#[test]
fn each_question_has_an_answer_to_read_and_one_to_parse() {
    let scratch = with_graph();
    let cases: [(&[&str], &str, &str, Value); 6] = [
        (
            &["show", "cinder", "moth"],
            "Onyx Weasel: shares EmberLock",
            "/sections/0/facts/0/name",
            json!("EmberLock"),
        ),
        (
            &["why", "emberlock", "CinderMoth"],
            "Cinder Moth -[hasAssociatedMalware]-> EmberLock",
            "/kind",
            json!("analyst"),
        ),
        (
            &["lookup", "evil[.]example"],
            "Domain evil.example",
            "/indicates",
            json!(["EmberLock"]),
        ),
        (
            &["overlap", "retail"],
            "Onyx Weasel",
            "/direct",
            json!(["retail"]),
        ),
        (&["blocklist"], "evil.example", "/label", json!("Domain")),
        (
            &["predict", "cinder-moth"],
            "shares EmberLock",
            "/name",
            json!("retail"),
        ),
    ];
    for (args, line, pointer, value) in cases {
        assert_has(&scratch.ok(args), line);
        assert_eq!(
            first_row(&scratch, args).pointer(pointer),
            Some(&value),
            "{args:?}"
        );
        assert!(
            scratch
                .ok(&[args, &["--format", "csv"]].concat())
                .lines()
                .count()
                > 1
        );
    }
    assert_eq!(
        scratch.ok(&["blocklist", "--plain", "--label", "domain"]),
        "evil.example\n"
    );
}

#[test]
fn a_miss_says_what_there_is() {
    let scratch = with_graph();
    assert_has(
        &scratch.failure(&["show", "Cindr Moth"]),
        "did you mean Cinder Moth?",
    );
    assert_has(
        &scratch.failure(&["predict", "EmberLock"]),
        "no actor named EmberLock; that name means Malware:EmberLock",
    );
    assert_has(
        &scratch.failure(&["why", "Cinder Moth", "retail"]),
        "both have one with EmberLock",
    );
    assert_has(
        &scratch.failure(&["predict", "--backtest", "--kind", "tools"]),
        "--kind",
    );
    assert_eq!(scratch.feed(&["report", "--since", "May"], "").code, 2);
}

#[test]
fn lookup_reads_stdin_and_keeps_its_order() {
    let scratch = with_graph();
    let values = |args: &[&str]| {
        let run = scratch.feed(args, "nothing\r\nhxxp://A[.]example/x\n\nevil(.)example\n");
        let fields = |line: &str| {
            line.split(',')
                .skip(1)
                .take(3)
                .collect::<Vec<_>>()
                .join(" ")
        };
        run.stdout.lines().skip(1).map(fields).collect::<Vec<_>>()
    };
    let all = [
        "false  ",
        "false URL http://a.example/x",
        "true Domain evil.example",
    ];
    assert_eq!(values(&["lookup", "--format", "csv"]), all);
    assert_eq!(values(&["lookup", "--format", "csv", "--found"]), all[2..]);
}

#[test]
fn no_answer_or_suggestion_lets_a_name_act_on_the_terminal() {
    let scratch = with_graph();
    let rename = r"MATCH (m:Malware) SET m.name = 'Ember\u001b]8;;x\u0007\u202e\u200f\u009bLock'";
    scratch.ok(&["query", rename]);
    let name = "Ember\x1b]8;;x\x07\u{202e}\u{200f}\u{9b}Lock";
    let questions: [&[&str]; 8] = [
        &["show", "Cinder Moth"],
        &["show", "Embe"],
        &["why", name, "retail"],
        &["lookup", name],
        &["overlap", name],
        &["blocklist"],
        &["predict", "Cinder Moth"],
        &["report"],
    ];
    for (question, format) in questions
        .iter()
        .flat_map(|one| ["table", "csv", "json"].map(|format| (one, format)))
    {
        let run = scratch.feed(&[question, &["--format", format][..]].concat(), "");
        let printed = run.stdout + &run.stderr;
        assert_has(&printed, r"Ember\u001b");
        assert!(!printed.contains(['\x1b', '\x07', '\u{202e}', '\u{200f}', '\u{9b}']));
    }
}

#[test]
fn the_report_is_written_as_one_page() {
    let scratch = with_graph();
    assert_eq!(
        scratch.ok(&["report", "--html", "page.html", "--max-tlp", "amber"]),
        ""
    );
    let page = std::fs::read_to_string(scratch.path("page.html")).unwrap();
    assert_eq!(page.matches("<summary>Query").count(), 8);
    assert_has(&page, "<title>Onyx Weasel</title>");
    assert_has(
        &scratch.failure(&["report", "--html", "absent/page.html"]),
        "absent",
    );
}

#[test]
fn a_page_cannot_replace_a_file_of_the_database() {
    let scratch = Scratch::with_database();
    let refusal = scratch.failure(&["report", "--html", "quipu.db/manifest"]);
    assert_has(&refusal, "within the database");
    assert_has(&scratch.ok(&["check"]), "ok");
}
