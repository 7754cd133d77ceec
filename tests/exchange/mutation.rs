//! Damaged files are refused or imported, and what was imported can be exported and read again.

use quipu::exchange::{Format, Sources};

use crate::{database, exported, facts, import, misp, rdf, report, shards, stix};

const PIECES: [&str; 14] = [
    "\"", "'", "[", "]", "(", "|", "--", "null", "é", "\\u0000", "<", "%", "\n", " - ",
];

#[test]
fn no_damage_causes_a_panic_or_a_broken_graph() {
    let cases = std::env::var("QUIPU_FUZZ_CASES").map_or(60, |cases| cases.parse().unwrap());
    let source = database();
    import(&source, "a", stix::sample());
    let samples = [
        stix::sample().to_string(),
        misp::galaxy().to_string(),
        misp::event().to_string(),
        rdf::TURTLE.to_owned(),
        rdf::XML.to_owned(),
        shards::lines(&[report("/a", "Moth", "Ember")]),
        exported(&source, Format::Stix),
        exported(&source, Format::Turtle),
    ];
    let (mut random, mut imported) = (fastrand::Rng::with_seed(6), 0);
    for sample in samples.iter().cycle().take(cases * samples.len()) {
        let mut bytes = sample.clone().into_bytes();
        for _ in 0..random.usize(1..=2) {
            let start = random.usize(..bytes.len());
            let end = (start + random.usize(..4)).min(bytes.len());
            let piece = random
                .choice(PIECES)
                .filter(|_| random.bool())
                .unwrap_or("x");
            bytes.splice(start..end, piece.bytes());
        }
        let Ok(sources) = Sources::from_bytes("a", &bytes) else {
            continue;
        };
        let (text, first, second) = (String::from_utf8_lossy(&bytes), database(), database());
        first
            .import(sources)
            .unwrap_or_else(|error| panic!("{error}:\n{text}"));
        let format = random
            .choice([Format::Stix, Format::Turtle, Format::RdfXml])
            .unwrap();
        let mut export = Vec::new();
        first
            .export(format)
            .max_tlp(quipu::knowledge::Tlp::Red)
            .to_writer(&mut export)
            .unwrap();
        import(&second, "b", String::from_utf8(export).unwrap());
        assert_eq!(facts(&second), facts(&first), "through {format:?}:\n{text}");
        imported += 1;
    }
    assert!(
        imported > cases,
        "only {imported} damaged files were readable"
    );
}
