//! What may come next in a statement that is being typed.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use quipu_query::{KEYWORDS, TokenKind, function_names, tokens};
use serde::Serialize;

use crate::{Parameters, Result, Snapshot};

/// The most names of entities that are offered.
const MOST_NAMES: usize = 100;

/// The ways to finish a word or a name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Completion {
    /// The byte of the text from which a candidate replaces it.
    pub start: usize,
    /// The candidates, as Cypher.
    pub candidates: Vec<String>,
}

impl Snapshot {
    /// Completes the end of `typed`: a keyword, label, type, property, function, procedure,
    /// variable or one of `parameters`, or in a string the name of an entity.
    ///
    /// ```
    /// let graph = quipu::Options::new().in_memory()?.snapshot()?;
    /// let completion = graph.complete("MATCH (m:Malw", &Default::default())?;
    /// assert_eq!((completion.start, &*completion.candidates[0]), (9, "Malware"));
    /// # Ok::<(), quipu::Error>(())
    /// ```
    pub fn complete(&self, typed: &str, parameters: &Parameters) -> Result<Completion> {
        // With one more letter there is always a last word, and it is no keyword.
        let text = format!("{typed}_");
        let mut earlier = tokens(&text);
        let Some((Range { start, .. }, kind)) = earlier.pop() else {
            return Ok(Completion::default());
        };
        let earlier: Vec<_> = earlier
            .into_iter()
            .map(|(place, kind)| (&typed[place], kind))
            .collect();
        let begun = &typed[start..];

        let catalog = self.graph.catalog();
        let words: BTreeSet<String> = match kind {
            TokenKind::Text => {
                let (quote, begun) = begun.split_at(1);
                let names = self.names_beginning(begun, label_in_question(&earlier))?;
                let quoted = names.iter().map(|name| escaped(name, quote) + quote);
                return Ok(Completion {
                    start: start + 1,
                    candidates: quoted.collect(),
                });
            }
            TokenKind::Label => catalog
                .labels()
                .map(|id| as_name(catalog.label_name(id)))
                .collect(),
            TokenKind::Type => {
                let defined = catalog
                    .schema()
                    .into_iter()
                    .flat_map(|schema| &schema.types);
                let stored = catalog.types().map(|id| catalog.type_name(id));
                stored
                    .chain(defined.flat_map(|one| one.names()))
                    .map(as_name)
                    .collect()
            }
            TokenKind::Parameter => parameters.keys().map(|name| as_name(name)).collect(),
            _ if let Some(start) = procedure_start(typed) => {
                let procedures = self.database.0.cypher.procedure_names();
                return Ok(beginning(
                    typed,
                    start,
                    procedures.map(|name| format!("{name}(")),
                ));
            }
            TokenKind::Property => catalog
                .keys()
                .map(|id| as_name(catalog.key_name(id)))
                .collect(),
            TokenKind::Name if !begun.is_empty() => {
                let variables = earlier.iter().filter(|token| token.1 == TokenKind::Name);
                let variables = variables.map(|token| token.0);
                let variables = variables.filter(|name| function_names().all(|one| one != *name));
                let words = variables.chain(KEYWORDS.iter().copied()).map(str::to_owned);
                words
                    .chain(function_names().map(|name| format!("{name}(")))
                    .collect()
            }
            _ => BTreeSet::new(),
        };
        Ok(beginning(typed, start, words))
    }

    /// The names of the entities that a person who has typed `begun` may mean: those that begin so
    /// or, if there are none, whatever [`search`](Self::search) finds.
    pub fn names_beginning(&self, begun: &str, label: Option<&str>) -> Result<Vec<String>> {
        let found = self.search(begun, label, MOST_NAMES)?;
        let mut names: Vec<_> = found.into_iter().map(|found| found.entity.name).collect();
        if names.iter().any(|name| begins_with(name, begun)) {
            names.retain(|name| begins_with(name, begun));
        }
        names.sort();
        names.dedup();
        Ok(names)
    }
}

fn begins_with(word: &str, begun: &str) -> bool {
    word.to_lowercase().starts_with(&begun.to_lowercase())
}

fn beginning(typed: &str, start: usize, words: impl IntoIterator<Item = String>) -> Completion {
    let fits = |word: &String| begins_with(word, &typed[start..]);
    Completion {
        start,
        candidates: words.into_iter().filter(fits).collect(),
    }
}

/// Where the last word starts, dots and all, if it follows `CALL`.
fn procedure_start(typed: &str) -> Option<usize> {
    let before = typed.trim_end_matches(|c: char| c.is_alphanumeric() || c == '.');
    let previous = before.split_whitespace().next_back()?;
    previous
        .eq_ignore_ascii_case("CALL")
        .then_some(before.len())
}

/// The label of the node whose name is being written: that of `a` after `a.name =`, or the last
/// one in a pattern that is still open.
fn label_in_question<'a>(earlier: &[(&'a str, TokenKind)]) -> Option<&'a str> {
    let property = earlier
        .iter()
        .rposition(|token| token.1 == TokenKind::Property)?;
    match earlier[..property] {
        [.., (label, TokenKind::Label), ("{", _)] => Some(label),
        [.., (variable, _), (".", _)] => earlier.windows(3).find_map(|three| match *three {
            [(name, _), (":", _), (label, TokenKind::Label)] if name == variable => Some(label),
            _ => None,
        }),
        _ => None,
    }
}

fn as_name(name: &str) -> String {
    let is_word = name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_word && !name.starts_with(char::is_numeric) {
        name.to_owned()
    } else {
        format!("`{}`", name.replace('`', "``"))
    }
}

/// The text as it is written between these quotes.
fn escaped(text: &str, quote: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if c == '\\' || quote.starts_with(c) {
            escaped.extend(['\\', c]);
        } else if c.is_control() {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}
