//! Listing, order, skipping and failures across many sources.

use std::fs;
use std::io::Write;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use quipu_ingest::{Input, Outcome, Tag, extract, list_inputs};
use quipu_knowledge::Tlp;
use quipu_ml::Span;

use crate::NAMES;

fn run(
    inputs: Vec<Input>,
    tagger: &dyn Tag,
    is_known: impl Fn(&str) -> bool + Sync,
) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    let flow = extract(inputs, tagger, &is_known, |wave| {
        outcomes.extend(wave);
        ControlFlow::<()>::Continue(())
    });
    assert!(flow.unwrap().is_continue());
    outcomes
}

fn bytes(source: &str, content: impl Into<Vec<u8>>) -> Vec<Input> {
    vec![Input::Bytes {
        source: source.into(),
        bytes: content.into(),
    }]
}

fn describe(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Extracted { evidence, .. } => format!("{} = {}", evidence.source, evidence.text),
        Outcome::Known { source, .. } => format!("{source} known"),
        Outcome::Failed(failure) => format!("{} failed", failure.source),
    }
}

#[test]
fn folders_are_listed_in_order_and_once() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    fs::create_dir(root.join("b")).unwrap();
    for name in ["c.txt", "a.txt", "b/z.txt", ".hidden"] {
        fs::write(root.join(name), "words").unwrap();
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink(root, root.join("b/loop")).unwrap();
    let inputs = list_inputs(&[root.to_owned(), root.join("missing")]);
    let expected = [
        root.join("a.txt"),
        root.join("b").join("z.txt"),
        root.join("c.txt"),
        root.join("missing"),
    ];
    assert_eq!(
        inputs.iter().map(Input::source).collect::<Vec<_>>(),
        expected.map(|path| path.display().to_string())
    );
    assert!(matches!(
        run(inputs, &NAMES, |_| false)[2..],
        [Outcome::Extracted { .. }, Outcome::Failed(_)]
    ));
}

#[test]
fn every_json_line_is_answered_with_its_text_unchanged() {
    let lines = "\u{feff}{\"text\": \" a\\r\\nﬁ  b \", \"tlp\": \"red\"}\r\n\n[1]\n{\"text\": \"\"}\n{\"text\": \"x\", \"tlp\": \"pink\"}";
    let outcomes = run(bytes("in.JSONL", lines), &NAMES, |_| false);
    assert_eq!(
        outcomes.iter().map(describe).collect::<Vec<_>>(),
        [
            "in.JSONL:1 =  a\r\nﬁ  b ",
            "in.JSONL:3 failed",
            "in.JSONL:4 = ",
            "in.JSONL:5 failed"
        ]
    );
    assert!(
        matches!(&outcomes[0], Outcome::Extracted { evidence, .. } if evidence.tlp == Some(Tlp::Red))
    );
}

#[test]
fn small_documents_share_batches_and_keep_their_order() {
    struct Counting(AtomicUsize);
    impl Tag for Counting {
        fn tag(&self, sentences: &[&str]) -> Result<Vec<Vec<Span>>, quipu_ml::Error> {
            self.0.fetch_add(1, Ordering::Relaxed);
            NAMES.tag(sentences)
        }
    }

    let text = |line: usize| {
        format!(
            "In week {line} the {} backdoor ran.",
            ["Nettle", "Dusk"][line % 2]
        )
    };
    let lines: String = (0..5_000)
        .map(|line| format!("{{\"text\": \"{}\"}}\n", text(line)))
        .collect();
    let tagger = Counting(AtomicUsize::new(0));
    let one_thread = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .unwrap();
    let outcomes = one_thread.install(|| run(bytes("in.jsonl", lines), &tagger, |_| false));
    assert_eq!(outcomes.len(), 5_000);
    for (line, outcome) in outcomes.iter().enumerate() {
        let Outcome::Extracted { evidence, .. } = outcome else {
            panic!("{outcome:?}")
        };
        assert_eq!(
            (&evidence.text, &*evidence.entities[0].name),
            (&text(line), ["Nettle", "Dusk"][line % 2])
        );
    }
    assert!(tagger.0.into_inner() < 20);
}

#[test]
fn a_known_document_is_not_parsed() {
    let sha256_of_nothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    assert_eq!(
        describe(
            &run(bytes("a.pdf", ""), &NAMES, |sha256| sha256
                == sha256_of_nothing)[0]
        ),
        "a.pdf known"
    );
}

#[test]
fn a_line_is_answered_while_its_stream_is_open() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writeln!(writer, "{{\"text\": \"one\"}}").unwrap();
    let inputs = vec![Input::JsonLines {
        source: "pipe".into(),
        reader: Box::new(reader),
    }];
    let flow = extract(inputs, &NAMES, &|_| false, |wave| {
        ControlFlow::Break(describe(&wave[0]))
    });
    assert_eq!(flow.unwrap(), ControlFlow::Break("pipe:1 = one".into()));
}
