//! Splits, parses, binds and plans any text, none of which may panic.
//!
//! Seed it with the golden scripts:
//! `cargo fuzz run --sanitizer none statement fuzz/corpus/statement query/tests/scripts`.

#![no_main]

use std::ops::ControlFlow::Continue;
use std::sync::LazyLock;

use quipu_engine::{Database, Snapshot};
use quipu_query::{Cypher, Options, split_statements};

static EMPTY: LazyLock<Snapshot> =
    LazyLock::new(|| Database::in_memory(None).unwrap().snapshot().unwrap());

libfuzzer_sys::fuzz_target!(|script: &str| {
    let cypher = Cypher::new();
    for text in split_statements(script) {
        let planned = cypher
            .prepare(&format!("EXPLAIN {text}"))
            .and_then(|statement| {
                statement.warnings(&EMPTY);
                statement.read(&EMPTY, &Options::default(), |_| Continue(()))
            });
        assert!(planned.err().is_none_or(|error| error.position().is_some()));
    }
});
