//! Seeded fuzzing: whatever the input, the answer is sound evidence or a named cause.
//!
//! `QUIPU_FUZZ_CASES` scales it up.

use fastrand::Rng;
use quipu_ingest::{Contents, Document};

use crate::{NAMES, archives, evidence_of, pdf, readers};

fn cases(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("QUIPU_FUZZ_CASES").map_or(default, |cases| cases.parse().unwrap())
}

fn mutate(original: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.usize(1..=4 + original.len() / 5_000) {
        let (at, from) = (rng.usize(..bytes.len()), rng.usize(..original.len()));
        match rng.u8(..4) {
            0 => bytes[at] = rng.u8(..),
            1 => bytes[at] = rng.digit(10) as u8,
            _ => bytes[at..]
                .iter_mut()
                .zip(&original[from..])
                .take(rng.usize(..24))
                .for_each(|(old, new)| *old = *new),
        }
    }
    if rng.u8(..8) == 0 {
        bytes.truncate(rng.usize(..bytes.len()));
    }
    bytes
}

/// Reads mutated copies of `files` in turn, and gives the share that were readable.
fn share_readable(files: &[(String, Vec<u8>)], cases: std::ops::Range<u64>) -> f64 {
    let is_readable = |&seed: &u64| {
        let (name, original) = &files[seed as usize % files.len()];
        let document = Document::read(name, &mutate(original, &mut Rng::with_seed(seed)));
        document
            .map(|document| evidence_of(document, &NAMES))
            .is_ok()
    };
    cases.clone().filter(is_readable).count() as f64 / cases.end as f64
}

#[test]
fn mutated_files_are_read_or_refused() {
    let body = pdf::lines(
        700,
        &[
            "Red Kite used Nettle against the banks of",
            "Peru, from 192.0.2.1.",
        ],
    );
    let files = [
        (
            "a.pdf".into(),
            pdf::build(
                &["q 1 0 0 1 5 5 cm /Form Do Q BT /Wide 9 Tf <0001> Tj ET"],
                &body,
            ),
        ),
        (
            "b.pdf".into(),
            pdf::spelt(&[
                "<</Kids [<</Contents 2 0 R /Resources <</Font <</F 3 0 R>> >> >>]>>",
                &format!("<<>>\nstream\n{body}\nendstream"),
                "<</FirstChar 32 /Widths [250 300] /FontMatrix [1 0] /ToUnicode 4 0 R>>",
                "<<>>\nstream\nbeginbfrange <20> <7e> <0020> <01> <02> [<0066> <0069>]\nendstream",
            ]),
        ),
        ("a.html".into(), readers::PAGE.into()),
        ("a.md".into(), readers::MARKDOWN.into()),
        ("a.txt".into(), readers::MARKDOWN.into()),
    ];
    assert!(share_readable(&files, cases(400)) > 0.5);
}

#[test]
fn mutated_archives_give_members_or_causes() {
    let members = [
        ("a.docx", &readers::docx()[..]),
        ("b", b"{\"text\": \"Words\"}\n"),
    ];
    let zip = archives::zip(&members);
    let files = [
        archives::tar(&members),
        archives::gzip(&archives::tar(&[("c", &zip)])),
        zip,
    ];
    let mut documents = 0;
    for seed in cases(300) {
        let bytes = mutate(
            &files[seed as usize % files.len()],
            &mut Rng::with_seed(seed),
        );
        let read = Contents::of_bytes("a".into(), bytes)
            .map(|raw| Document::read(&raw.source, &raw.bytes?));
        documents += read.flatten().count();
    }
    assert!(documents > 0);
}

#[test]
fn any_jumble_of_telling_words_gives_sound_evidence() {
    let pieces: Vec<_> = "Red Kite|Blue Fox|Nettle|Dusk|Pliers|Operation Snow|Operation|APT 7|used|was|by|targets|aka|also known as|called|the group|it|\
        the malware|'s|’s|not|and|with|in|based|Iranian|Peru|banks|energy|sector|(|)|,|.|:|/|-|–|-\n|\n|\r\n|\t|\x0c|“|ﬁ|\u{ad}|é|字|[.]|[dot]|[@]|hxxp://|\
        a.example.com|192.0.2.1|CVE-2020-0601|T1059|3fa13fa13fa13fa1|IOCs|C2|TLP:RED|May 5, 2020|linked to|during"
        .split('|')
        .collect();
    let mut statements = 0;
    for seed in cases(1_500) {
        let mut rng = Rng::with_seed(seed);
        let text: String = (0..rng.usize(1..30))
            .flat_map(|_| {
                [
                    pieces[rng.usize(..pieces.len())],
                    if rng.u8(..5) == 0 { "" } else { " " },
                ]
            })
            .collect();
        let documents = Document::read("a.txt", text.as_bytes())
            .into_iter()
            .chain([Document::from_text(text)]);
        statements += documents
            .map(|document| evidence_of(document, &NAMES).triples.len())
            .sum::<usize>();
    }
    assert!(statements > 0);
}
