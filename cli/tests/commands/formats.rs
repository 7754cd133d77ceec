//! Documents that are parsed in worker processes.

use quipu::ingest::{Cause, Document, Reader};

use crate::{Scratch, assert_has};

const PDF: &[u8] = include_bytes!("../../../examples/reports/marble-jackal-glass-harbor.pdf");

#[test]
fn a_worker_answers_as_the_calling_process_would() {
    let reader = Reader::with_worker(env!("CARGO_BIN_EXE_quipu"), ["worker"]);
    let deep = "<div>".repeat(2_000);
    let page = b"<html><p>TLP:RED</p><p>Posted 3 May 2020</p>";
    for bytes in [PDF, &PDF[..500], page, deep.as_bytes(), PDF] {
        assert_eq!(
            format!("{:?}", reader.read("a.html", bytes, None)),
            format!("{:?}", Document::read("a.html", bytes))
        );
    }
}

#[test]
fn a_worker_that_cannot_start_is_named_and_plain_text_needs_none() {
    let reader = Reader::with_worker(Scratch::new().path("missing"), ["worker"]);
    assert!(matches!(reader.read("a", PDF, None), Err(Cause::Worker(_))));
    assert_eq!(reader.read("a", b"Words", None).unwrap().text, "Words");
}

#[cfg(unix)]
#[test]
fn a_crash_or_a_loop_costs_one_document() {
    let scratch = Scratch::new();
    // The first process dies, the second never answers, and the third is sound.
    let script =
        r#"cd "$1"; mkdir first && exit 7; mkdir second && exec sleep 600; exec "$0" worker"#;
    let folder = scratch.path("");
    let args = [
        "-c",
        script,
        env!("CARGO_BIN_EXE_quipu"),
        folder.to_str().unwrap(),
    ];
    let reader = Reader::with_worker("sh", args);
    let impatient = reader.clone().time_limit(std::time::Duration::from_secs(3));
    assert!(matches!(
        reader.read("a", PDF, None),
        Err(Cause::Crashed(_))
    ));
    assert!(matches!(
        impatient.read("a", PDF, None),
        Err(Cause::TimedOut(_))
    ));
    assert!(reader.read("a", PDF, None).is_ok());
}

#[test]
fn a_damaged_file_is_named_and_the_batch_goes_on() {
    let scratch = Scratch::new();
    scratch.write("cut.pdf", &PDF[..PDF.len() / 2]);
    scratch.write("whole", PDF);
    let run = scratch.feed(&["extract", "cut.pdf", "whole"], "");
    assert_eq!((run.code, run.stdout.lines().count()), (1, 1), "{run:?}");
    assert_has(&run.stderr, "cut.pdf: is damaged");
    assert_has(&run.stdout, "Marble Jackal");
}
