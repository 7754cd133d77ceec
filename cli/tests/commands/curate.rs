//! `fix`, `forget`, `reindex` and `ontology extend`.

use crate::{Scratch, assert_has};

const FACTS: &str = "MATCH (a)-[f]->(b) WHERE f.reports IS NOT NULL
                     RETURN a.name, type(f), b.name ORDER BY a.name, b.name";

fn with_facts() -> Scratch {
    let scratch = Scratch::with_database();
    scratch.rows(
        "CREATE (:ThreatActor {name: 'Fox'})-[:hasAssociatedMalware]->(:Malware {name: 'Burrow'}),
                (:ThreatActor {name: 'Owl'})-[:usesTool]->(:Tool {name: 'Talon'})",
    );
    scratch
}

#[test]
fn each_fix_is_listed_and_can_be_undone() {
    let scratch = with_facts();
    let before = scratch.rows(FACTS);
    for (fix, told, left) in [
        (
            &["merge", "owl", "FOX"][..],
            "merge ThreatActor:Owl into ThreatActor:Fox",
            "Fox,usesTool,Talon",
        ),
        (
            &["relabel", "Burrow", "Tool"],
            "relabel Malware:Burrow as Tool",
            "Fox,usesTool,Burrow",
        ),
        (&["reject", "Burrow"], "reject Burrow", "Owl,usesTool,Talon"),
        (
            &["reject", "Burrow", "isUsedBy", "Fox"],
            "reject ThreatActor:Fox hasAssociatedMalware Malware:Burrow",
            "Owl,usesTool,Talon",
        ),
    ] {
        assert_has(&scratch.ok(&[&["fix"], fix].concat()), told);
        let facts = scratch.rows(FACTS);
        assert!(
            facts != before && facts.iter().any(|fact| fact == left),
            "{facts:?}"
        );
        let listed = scratch.ok(&["fix", "list", "--format", "csv"]);
        let latest: Vec<_> = listed.lines().last().unwrap().split(',').collect();
        assert_eq!(latest[1], fix[0]);
        assert_has(&scratch.ok(&["fix", "undo", latest[0]]), told);
        assert_eq!(scratch.rows(FACTS), before);
    }
}

#[test]
fn undo_without_an_id_takes_the_latest() {
    let scratch = with_facts();
    scratch.ok(&["fix", "merge", "Owl", "Fox"]);
    let merged = scratch.rows(FACTS);
    scratch.ok(&["fix", "split", "Fox", "Owl"]);
    assert_has(&scratch.rows(FACTS).concat(), "Owl,usesTool");
    assert_has(&scratch.ok(&["fix", "undo"]), "split ThreatActor:Owl");
    assert_eq!(scratch.rows(FACTS), merged);
}

#[test]
fn a_wrong_fix_names_its_fault() {
    let scratch = with_facts();
    assert_has(
        &scratch.failure(&["fix", "merge", "Fox", "Burow"]),
        "Burrow",
    );
    assert_has(
        &scratch.failure(&["fix", "undo", "0"]),
        "no correction has the id 0",
    );
    assert_eq!(
        scratch.feed(&["fix", "reject", "Fox", "usesTool"], "").code,
        2
    );
    assert_has(
        &scratch.failure(&["forget", "nothing.pdf"]),
        "no report or import",
    );
    assert_has(
        &Scratch::with_database().failure(&["fix", "undo"]),
        "no correction",
    );
}

#[test]
fn forget_takes_a_relative_path_even_after_its_file_is_gone_but_no_folder() {
    let scratch = Scratch::new();
    let galaxy = r#"{"name": "Actors", "type": "threat-actor", "uuid": "7cdff317-a673-4474-84ec-4f1754947823",
                     "values": [{"value": "Fox", "meta": {"synonyms": ["Vixen"]}}]}"#;
    scratch.write("galaxy.json", galaxy);
    scratch.ok(&["import", "galaxy.json"]);
    std::fs::remove_file(scratch.path("galaxy.json")).unwrap();
    scratch.failure(&["forget", "."]);
    assert_has(
        &scratch.ok(&["forget", "./galaxy.json"]),
        "Forgot the import",
    );
    assert_eq!(scratch.rows("MATCH (a:ThreatActor) RETURN count(a)"), ["0"]);
}

#[test]
fn a_filled_database_takes_new_labels_and_relations() {
    let scratch = with_facts();
    let incident = "MATCH (a {name: 'Fox'}) CREATE (:Incident {name: 'IR-7'})-[:blames]->(a)";
    scratch.failure(&["query", incident]);
    let relation = "[[relation]]\nname = 'blames'\nfrom = ['Incident']\nto = ['ThreatActor']\n";
    scratch.write("ours.toml", relation);
    assert_has(
        &scratch.failure(&["ontology", "extend", "ours.toml"]),
        "ours.toml: the relation `blames`",
    );
    scratch.write(
        "ours.toml",
        format!("{relation}[[entity]]\nlabel = 'Incident'\n"),
    );
    assert_has(
        &scratch.ok(&["ontology", "extend", "ours.toml"]),
        "Added 1 label and 1 relation",
    );
    scratch.rows(incident);
    assert_eq!(scratch.rows(FACTS).len(), 3);
    assert_has(&scratch.ok(&["ontology"]), "label = \"Incident\"");
}

#[test]
fn a_reindex_of_no_reports_needs_no_model() {
    assert_has(
        &with_facts().ok(&["reindex", "--model", "missing"]),
        "Read 0 reports again",
    );
}
