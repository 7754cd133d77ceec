//! How the catalogue guides extraction.

use quipu_ingest::{Document, Gazetteer, marked_sentences};
use quipu_knowledge::{Authority, Catalogue, KnownName, RejectedName, ReportEvidence, Role, Title};

use crate::{Names, guided_evidence_of, mentions};

fn read(text: &str, tagged: &[(&str, &str)]) -> ReportEvidence {
    let names = [
        ("Zorvex", "ThreatActor"),
        ("Velvet Heron", "ThreatActor"),
        ("Ladder", "Malware"),
        ("Chapter", "Malware"),
        ("QuillRAT", "Malware"),
        ("Copper Strike", "Malware"),
        ("Zorvex for Linux", "Malware"),
        ("Mirfak", "ThreatActor"),
        ("at", "Tool"),
        ("Net", "Tool"),
    ];
    let name = |(spelling, label): (&str, &str)| KnownName {
        spelling: spelling.into(),
        label: label.into(),
        entity: spelling.into(),
        role: Role::Primary,
        authority: if spelling == "Mirfak" {
            Authority::Import
        } else {
            Authority::Attack
        },
    };
    let titles = [
        ("Process Injection", "T1055"),
        ("Spearphishing Link", "T1598.003"),
        ("Spearphishing Link", "T1566.002"),
        ("Email Addresses", "T1589.002"),
        ("Proxy", "T1090"),
    ];
    let title = |(title, id): (&str, &str)| Title {
        title: title.into(),
        label: "Technique".into(),
        entity: id.into(),
    };
    let catalogue = Catalogue {
        names: names.map(name).into(),
        titles: titles.map(title).into(),
        rejected: vec![RejectedName {
            name: "Acme".into(),
            label: None,
        }],
    };
    let document = Document::from_text(text.into());
    guided_evidence_of(document, &Names(tagged), &Gazetteer::new(&catalogue))
}

#[test]
fn a_listed_name_is_found_whole_and_under_its_label() {
    let text = "ZORVEX and Velvet Heron like QuillRAT, says Acme.";
    let found = read(
        text,
        &[
            ("ZORVEX", "Malware"),
            ("Heron", "Malware"),
            ("Acme", "ThreatActor"),
        ],
    );
    assert_eq!(
        mentions(&found),
        [
            "ThreatActor ZORVEX",
            "ThreatActor Velvet Heron",
            "Malware QuillRAT"
        ]
    );
}

#[test]
fn an_everyday_word_counts_only_where_its_context_says_so() {
    for plain in [
        "Chapter 3 looks at the ladder of Net income, at last.",
        "Mirfak is a star, and the Mirfak lamp is a toy.",
        "Ladder is a word, and a velvet heron is a toy.",
    ] {
        assert_eq!(mentions(&read(plain, &[])), [""; 0], "{plain}");
    }
    let found = read(
        "They spread the Ladder ransomware, ran Net there and used the at command. Ladder Street was quiet.",
        &[],
    );
    assert_eq!(mentions(&found), ["Malware Ladder", "Tool Net", "Tool at"]);
}

#[test]
fn a_name_of_plain_words_is_known_by_its_capitals_or_its_part() {
    let found = read(
        "We saw Mirfak, Copper Strike and Zorvex for Linux. They used Ladder in May.",
        &[],
    );
    assert_eq!(
        mentions(&found),
        [
            "ThreatActor Mirfak",
            "Malware Copper Strike",
            "Malware Zorvex for Linux",
            "Malware Ladder"
        ]
    );
}

#[test]
fn a_title_finds_its_technique_and_needs_wording_to_state_a_fact() {
    let found = read(
        "Zorvex uses process injection and a Proxy, and collects email addresses. \
         We teach staff to spot a spearphishing link.",
        &[],
    );
    assert_eq!(
        mentions(&found),
        [
            "ThreatActor Zorvex",
            "Technique T1055",
            "Technique T1566.002"
        ]
    );
    let objects = found.triples.iter().map(|fact| &*fact.object);
    assert_eq!(Vec::from_iter(objects), ["T1055"]);
    let beside_id = read("It began with a Spearphishing Link (T1598.003).", &[]);
    assert_eq!(mentions(&beside_id), ["Technique T1598.003"]);
}

#[test]
fn marked_sentences_have_offsets_of_their_own() {
    let found = read(
        "It is café time again. Then Zorvex came from evil.com to us.",
        &[],
    );
    let marked = serde_json::to_value(marked_sentences(&found)).unwrap();
    assert_eq!(marked[0]["entities"], serde_json::json!([]));
    assert_eq!(
        marked[1]["entities"],
        serde_json::json!([{"start": 5, "end": 11, "label": "ThreatActor"}])
    );
}
