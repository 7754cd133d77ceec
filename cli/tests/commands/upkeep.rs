//! Making, loading, verifying and copying databases.

use crate::{Scratch, assert_has};

#[test]
fn only_some_commands_make_a_database() {
    let scratch = Scratch::new();
    for command in ["query", "repl", "report", "check", "compact"] {
        assert_has(
            &scratch.failure(&[command]),
            "there is no database at quipu.db",
        );
    }
    assert_has(&scratch.ok(&["ontology"]), "hasAssociatedMalware");
    assert_has(
        &scratch.failure(&["import", "missing.csv"]),
        "missing.csv: ",
    );
    assert!(!scratch.path("quipu.db").exists());
    scratch.ok(&["init"]);
    assert_has(&scratch.failure(&["init"]), "already exists");
}

#[test]
fn the_database_is_named_before_or_after_the_command_or_in_the_environment() {
    let scratch = Scratch::new();
    scratch.ok(&["--db", "any", "init", "--ontology", "none"]);
    scratch.ok(&["query", "CREATE (:Anything)-[:GOES]->()", "--db", "any"]);
    let output = scratch
        .command(&["check"])
        .env("QUIPU_DB", "any")
        .output()
        .unwrap();
    assert_has(
        &String::from_utf8_lossy(&output.stdout),
        "2 nodes and 1 relationship",
    );
}

#[test]
fn the_printed_ontology_can_be_extended() {
    let scratch = Scratch::new();
    let extended = scratch.ok(&["ontology"]) + "\n[[entity]]\nlabel = \"Incident\"\n";
    scratch.write(
        "bad.toml",
        extended.replace("label = \"Incident\"", "lable = 1"),
    );
    assert_has(
        &scratch.failure(&["init", "--ontology", "bad.toml"]),
        "bad.toml: ",
    );

    scratch.write("mine.toml", &extended);
    scratch.ok(&["init", "--ontology", "mine.toml"]);
    scratch.ok(&["query", "CREATE (:Incident {name: 'IR-7'})"]);
    assert_eq!(scratch.ok(&["ontology"]), extended);
}

#[test]
fn imported_rows_survive_compaction_and_reach_a_backup() {
    let scratch = Scratch::new();
    scratch.write(
        "nodes.csv",
        "id:ID,name,:LABEL\n1,Turla,ThreatActor\n2,Snake,Malware\n",
    );
    scratch.write(
        "edges.csv",
        ":START_ID,:END_ID,:TYPE\n1,2,hasAssociatedMalware\n",
    );
    scratch.write(
        "bad.csv",
        ":START_ID,:END_ID,:TYPE\n1,3,hasAssociatedMalware\n",
    );
    assert_has(
        &scratch.failure(&["import", "nodes.csv", "bad.csv"]),
        "bad.csv, line 2",
    );

    let summary = scratch.ok(&["import", "--id-type", "integer", "nodes.csv", "edges.csv"]);
    assert_eq!(summary, "Imported 2 nodes and 1 relationship.\n");
    scratch.ok(&["compact"]);
    scratch.ok(&["backup", "copy"]);
    let cypher = "MATCH (m)-[:isUsedBy]->(a) RETURN m.name AS m, a.id AS a";
    assert_eq!(
        scratch.ok(&["--db", "copy", "query", cypher, "--format", "jsonl"]),
        "{\"m\":\"Snake\",\"a\":1}\n"
    );
}
