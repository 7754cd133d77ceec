//! What the rules add to the model's spans, and what they take away.

use quipu_ingest::{Document, Report, Warning};

use crate::{NAMES, Names, evidence, evidence_of, mentions};

fn tagged(text: &str, names: &[(&str, &str)]) -> Vec<String> {
    mentions(&evidence_of(
        Document::from_text(text.into()),
        &Names(names),
    ))
}

#[test]
fn a_name_found_once_is_found_everywhere_under_one_label() {
    let found = tagged(
        "The Quill backdoor is new. Quill hides well. We saw QUILL twice.\nid=4;\tx=Z\tQuill",
        &[("Quill", "Malware"), ("QUILL", "ThreatActor")],
    );
    assert_eq!(found, ["Malware Quill"; 4]);
}

#[test]
fn a_name_that_is_also_a_word_is_found_by_its_capital() {
    assert_eq!(
        mentions(&evidence(
            "Dusk starts at dusk. C:\\Dusk\\Dusk.dll is its file."
        )),
        ["Malware Dusk"]
    );
}

#[test]
fn numbered_actors_have_one_spelling() {
    assert_eq!(
        tagged(
            "Both FIN 8 and UNC-1151 came before APT-C-23 and tactic TA0001.",
            &[]
        ),
        [
            "ThreatActor FIN8",
            "ThreatActor UNC1151",
            "ThreatActor APT-C-23"
        ]
    );
}

#[test]
fn a_verdict_of_a_scanner_is_never_an_actor() {
    let slips = [("Backdoor.Awl", "ThreatActor"), ("TA0007", "ThreatActor")];
    assert_eq!(
        tagged("Backdoor.Awl covers TA0007 well.", &slips),
        ["Malware Backdoor.Awl"]
    );
}

#[test]
fn researchers_and_cited_sources_are_no_threats() {
    let slips = [("LANCE", "ThreatActor"), ("Gazette", "Malware")];
    assert_eq!(
        tagged(
            "LANCE has identified a new wave of mail (Gazette, 2019).",
            &slips
        ),
        [""; 0]
    );
}

#[test]
fn opposites_are_of_one_kind() {
    let found = tagged(
        "FIN8 deployed Awl, while Tin Owl deployed Rasp.",
        &[
            ("Awl", "Malware"),
            ("Tin Owl", "Malware"),
            ("Rasp", "Malware"),
        ],
    );
    assert_eq!(found[2], "ThreatActor Tin Owl");
}

#[test]
fn generic_words_products_and_files_are_no_threats() {
    let slips = [
        ("Remote Access Trojan", "Malware"),
        ("Windows", "Tool"),
        ("Kaspersky", "ThreatActor"),
        ("svc.dll", "Malware"),
        ("Google", "Target"),
    ];
    assert_eq!(
        tagged(
            "Kaspersky and Google saw a Remote Access Trojan, svc.dll, on Windows.",
            &slips
        ),
        [""; 0]
    );
}

#[test]
fn wording_introduces_names_that_the_model_missed() {
    assert_eq!(
        mentions(&evidence(
            "Red Kite (aka Iron Gull) has a backdoor that we call Thistle."
        )),
        [
            "ThreatActor Red Kite",
            "ThreatActor Iron Gull",
            "Malware Thistle"
        ]
    );
    assert_eq!(
        tagged(
            "Operation Quiet River was led by Tin Owl, with tools such as Awl and Rasp.",
            &[]
        ),
        [
            "Campaign Operation Quiet River",
            "ThreatActor Tin Owl",
            "Tool Awl",
            "Tool Rasp"
        ]
    );
}

#[test]
fn places_and_sectors_get_canonical_names() {
    assert_eq!(
        tagged(
            "Dutch and U.K. firms in the banking, oil and gas, and telco sectors told us of it.",
            &[]
        ),
        [
            "Location Netherlands",
            "Location United Kingdom",
            "Target financial-services",
            "Target energy",
            "Target telecommunications"
        ]
    );
    assert_eq!(
        tagged("US-CERT says the media player wastes energy.", &[]),
        [""; 0]
    );
}

#[test]
fn another_language_gives_only_observables() {
    let text = "Der Angreifer Red Kite verschickte im Sommer viele gefälschte Rechnungen, die eine Verbindung zu 192.0.2.7 aufbauten und danach weitere Dateien nachluden.";
    let document = Document::from_text(text.into());
    assert_eq!(
        Report::new(document.clone()).warnings(),
        [Warning::UnknownLanguage("German")]
    );
    assert_eq!(mentions(&evidence_of(document, &NAMES)), ["IPv4 192.0.2.7"]);
}

#[test]
fn the_next_sentence_can_say_that_a_name_is_a_groups() {
    assert_eq!(
        tagged("MossGrid went quiet in June. The group is now back.", &[]),
        ["ThreatActor MossGrid"]
    );
    assert_eq!(
        tagged("Spring was quiet. The group is now back.", &[]),
        [""; 0]
    );
}

#[test]
fn a_footnote_or_a_year_is_no_part_of_an_actors_name() {
    let names = ["Red Kite 9", "2017 Red Kite", "Red Kite", "Cell 21"];
    assert_eq!(
        tagged(
            "Red Kite 9 is back. The 2017 Red Kite attacks failed. We track Red Kite and Cell 21.",
            &names.map(|name| (name, "ThreatActor"))
        ),
        ["Red Kite", "Red Kite", "Red Kite", "Cell 21"].map(|name| format!("ThreatActor {name}"))
    );
}
