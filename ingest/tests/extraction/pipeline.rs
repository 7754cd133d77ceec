//! Listing, order, batching and stopping across many sources.

use std::fs;
use std::io::Write;
use std::ops::ControlFlow;
use std::sync::Mutex;
use std::time::Duration;

use quipu_ingest::web::{Client, WebOptions};
use quipu_ingest::{Event, Gatherer, Gazetteer, Halt, Holdings, Input, Ledger, Outcome};
use quipu_ingest::{Pipeline, Reader, Tag, list_inputs};
use quipu_knowledge::Tlp;
use quipu_ml::Span;

use crate::NAMES;

fn drive<B>(
    inputs: Vec<Input>,
    tagger: &dyn Tag,
    holdings: &dyn Holdings,
    deliver: impl FnMut(Vec<Event>) -> ControlFlow<B>,
) -> Result<ControlFlow<B>, Halt> {
    let gatherer = Gatherer {
        holdings,
        ledger: &Ledger::default(),
        client: &mut Client::new(WebOptions::default()),
    };
    let pipeline = Pipeline {
        tagger,
        gazetteer: &|| Ok(Gazetteer::default()),
        reader: &Reader::default(),
        threads: 3,
        linger: Duration::ZERO,
        is_cancelled: &|| false,
    };
    pipeline.run(|intake| gatherer.gather(inputs, intake), deliver)
}

/// The outcomes of the documents.
fn run(inputs: Vec<Input>, tagger: &dyn Tag, holdings: &dyn Holdings) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    let flow = drive(inputs, tagger, holdings, |events| {
        outcomes.extend(events.into_iter().map(|event| event.outcome));
        ControlFlow::<()>::Continue(())
    });
    assert!(flow.unwrap().is_continue());
    outcomes.retain(|outcome| !matches!(outcome, Outcome::Ended(_)));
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
        other => format!("{other:?}"),
    }
}

/// A tagger that does something else first.
struct After<F>(F);

impl<F: Fn(&[&str]) -> quipu_ml::Result<()> + Sync> Tag for After<F> {
    fn tag(&self, sentences: &[&str]) -> quipu_ml::Result<Vec<Vec<Span>>> {
        self.0(sentences)?;
        NAMES.tag(sentences)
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
        run(inputs, &NAMES, &())[2..],
        [Outcome::Extracted { .. }, Outcome::Failed(_)]
    ));
}

#[test]
fn every_json_line_is_answered_with_its_text_unchanged() {
    let lines = "\u{feff}{\"text\": \" a\\r\\nﬁ  b \", \"tlp\": \"red\"}\r\n\n[1]\n{\"text\": \"\"}\n{\"text\": \"x\", \"tlp\": \"pink\"}";
    let outcomes = run(bytes("in.JSONL", lines), &NAMES, &());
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
fn documents_share_batches_and_boilerplate_and_keep_their_order() {
    let malware = |line: usize| ["Nettle", "Dusk"][line % 2];
    let text = |line| {
        format!(
            "In week {line} the {} backdoor ran. Call us for more.",
            malware(line)
        )
    };
    let lines: String = (0..2_000)
        .map(|line| format!("{{\"text\": \"{}\"}}\n", text(line)))
        .collect();
    let batches = Mutex::new(Vec::new());
    let tagger = After(|sentences: &[&str]| {
        // While the tagger is busy, the next batch fills.
        std::thread::sleep(Duration::from_millis(20));
        batches.lock().unwrap().push(sentences.len());
        Ok(())
    });
    let outcomes = run(bytes("in.jsonl", lines), &tagger, &());
    assert_eq!(outcomes.len(), 2_000);
    for (line, outcome) in outcomes.iter().enumerate() {
        let Outcome::Extracted { evidence, .. } = outcome else {
            panic!("{outcome:?}")
        };
        assert_eq!(
            (&evidence.text, &*evidence.entities[0].name),
            (&text(line), malware(line))
        );
    }
    let batches = batches.into_inner().unwrap();
    assert_eq!(batches.iter().sum::<usize>(), 2_001);
    assert!(batches.len() < 500, "{batches:?}");
}

#[test]
fn a_known_document_is_not_parsed_and_needs_no_tagger() {
    struct Everything;
    impl Holdings for Everything {
        fn has(&self, _: &str) -> bool {
            true
        }
    }
    impl Tag for Everything {
        fn tag(&self, _: &[&str]) -> quipu_ml::Result<Vec<Vec<Span>>> {
            panic!("it was used")
        }
        fn prepare(&self) -> quipu_ml::Result<()> {
            panic!("it was loaded")
        }
    }
    let outcomes = run(bytes("a.pdf", ""), &Everything, &Everything);
    assert_eq!(describe(&outcomes[0]), "a.pdf known");
}

/// A stream with one line, and the end that keeps it open.
fn open_stream() -> (Vec<Input>, std::io::PipeWriter) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writeln!(writer, "{{\"text\": \"This is the first one.\"}}").unwrap();
    let input = Input::JsonLines {
        source: "pipe".into(),
        reader: Box::new(reader),
    };
    (vec![input], writer)
}

#[test]
fn a_line_is_answered_while_its_stream_is_open() {
    let (inputs, _writer) = open_stream();
    let first = |events: Vec<Event>| ControlFlow::Break(describe(&events[0].outcome));
    assert_eq!(
        drive(inputs, &NAMES, &(), first).unwrap(),
        ControlFlow::Break("pipe:1 = This is the first one.".into())
    );
}

#[test]
fn a_tagger_that_fails_or_panics_ends_the_run() {
    let go_on = |_| ControlFlow::<()>::Continue(());
    let (inputs, _writer) = open_stream();
    let failing = After(|_: &[&str]| Err(quipu_ml::Error::Device("none".into())));
    assert!(matches!(
        drive(inputs, &failing, &(), go_on),
        Err(Halt::Tagger(_))
    ));

    let panicking = std::thread::spawn(move || {
        let (inputs, _writer) = open_stream();
        drive(
            inputs,
            &After(|_: &[&str]| panic!("on purpose")),
            &(),
            go_on,
        )
        .is_ok()
    });
    assert!(panicking.join().is_err());
}
