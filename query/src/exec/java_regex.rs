//! Compiles the regular expressions of `=~`, which are written in Java's dialect.

use regex::Regex;

use crate::error::{Error, Result};

/// A regular expression that matches whole strings only.
pub fn compile(source: &str) -> Result<Regex> {
    let source = translated(source);
    // Alone first, so that an unbalanced bracket cannot pair with those put around it.
    Regex::new(&source)
        .and_then(|_| Regex::new(&format!(r"\A(?:{source})\z")))
        .map_err(|error| {
            let text = error.to_string();
            let reason = text
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            Error::argument(format!(
                "not a regular expression that Quipu can run: {reason}"
            ))
        })
}

/// Rewrites the escapes that mean something else to the `regex` crate.
fn translated(mut rest: &str) -> String {
    let mut source = String::with_capacity(rest.len());
    while let Some((before, escape)) = rest.split_once('\\') {
        let mut after = escape.chars();
        let letter = after.next();
        source.push_str(before);
        rest = after.as_str();
        match letter {
            Some('Q') => {
                let quoted;
                (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
                source.push_str(&regex::escape(quoted));
            }
            Some(plain @ ('<' | '>')) => source.push(plain),
            Some('d') => source.push_str("[0-9]"),
            Some('D') => source.push_str("[^0-9]"),
            Some('w') => source.push_str("[[:word:]]"),
            Some('W') => source.push_str("[[:^word:]]"),
            Some('s') => source.push_str("[[:space:]]"),
            Some('S') => source.push_str("[[:^space:]]"),
            _ => source.extend(['\\'].into_iter().chain(letter)),
        }
    }
    source + rest
}
