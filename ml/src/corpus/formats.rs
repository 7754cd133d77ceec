//! Reads labelled sentences from JSON Lines and from CoNLL's IOB columns.

use std::path::Path;

use serde::Deserialize;

use super::{Entity, Example, MarkedLink, fault};
use crate::{Error, Result};

/// A line number and what is wrong there.
type Parsed = std::result::Result<Vec<Example>, (usize, String)>;

pub fn read(path: &Path) -> Result<Vec<Example>> {
    let bytes = std::fs::read(path).map_err(Error::io(path))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        return Err(fault(path.display(), "not UTF-8 text"));
    }
    let parse = if text.trim_start().starts_with("{\"") || is_json_name(path) {
        json_lines
    } else {
        conll
    };
    let examples = parse(&text)
        .map_err(|(line, problem)| fault(format_args!("{}:{line}", path.display()), problem))?;
    if examples.is_empty() {
        return Err(fault(path.display(), "it holds no sentences"));
    }
    if counts_characters(&examples) {
        let problem = "its offsets seem to count characters, and must count UTF-8 bytes";
        return Err(fault(path.display(), problem));
    }
    Ok(examples)
}

/// Whether most of the names that come after a wide character begin or end within a word.
fn counts_characters(examples: &[Example]) -> bool {
    let (mut cut, mut whole) = (0, 0);
    for Example { text, entities, .. } in examples {
        let cuts_word = |at: usize| {
            text[..at].ends_with(|c: char| c.is_ascii_alphanumeric())
                && text[at..].starts_with(|c: char| c.is_ascii_alphanumeric())
        };
        for entity in entities
            .iter()
            .filter(|entity| !text[..entity.start].is_ascii())
        {
            let is_cut = cuts_word(entity.start) || cuts_word(entity.end);
            *if is_cut { &mut cut } else { &mut whole } += 1;
        }
    }
    cut > whole
}

fn is_json_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl"))
}

#[derive(Deserialize)]
struct Line {
    doc: Option<serde_json::Value>,
    text: String,
    entities: Vec<Entity>,
    links: Option<Vec<MarkedLink>>,
}

fn json_lines(text: &str) -> Parsed {
    let example = |(number, line): (usize, &str)| {
        let Line {
            doc,
            text,
            mut entities,
            links,
        } = serde_json::from_str(line).map_err(|error| (number, error.to_string()))?;
        entities.sort();
        let is_span = |entity: &&Entity| {
            text.get(entity.start..entity.end)
                .is_some_and(|s| !s.is_empty())
        };
        if let Some(Entity { start, end, .. }) = entities.iter().find(|entity| !is_span(entity)) {
            let problem = format!("{start}..{end} is no span of the text; offsets are UTF-8 bytes");
            return Err((number, problem));
        }
        let is_name = |start: &usize| entities.iter().any(|entity| entity.start == *start);
        let mut ends = links
            .iter()
            .flatten()
            .flat_map(|link| link.from.into_iter().chain([link.to]));
        if let Some(end) = ends.find(|end| !is_name(end)) {
            return Err((
                number,
                format!("a link has an end at {end}, where no entity starts"),
            ));
        }
        let document = doc.map_or_else(|| number.to_string(), |doc| doc.to_string());
        Ok(Example {
            document,
            text,
            entities,
            links,
        })
    };
    (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim().is_empty())
        .map(example)
        .collect()
}

/// A word and its tag on each line, a blank line after each sentence, `-DOCSTART-` before a document.
fn conll(text: &str) -> Parsed {
    let mut examples: Vec<Example> = Vec::new();
    let (mut document, mut in_sentence) = (None, false);
    for (number, line) in (1..).zip(text.lines()) {
        let (word, tag) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["-DOCSTART-", ..] => {
                document = if line.trim().is_empty() {
                    document
                } else {
                    Some(number)
                };
                in_sentence = false;
                continue;
            }
            [_] => return Err((number, "expected a word and its tag".into())),
            [word, .., tag] => (word, tag),
        };
        if !std::mem::replace(&mut in_sentence, true) {
            let document = document.unwrap_or(number).to_string();
            examples.push(Example {
                document,
                ..Example::default()
            });
        }
        let Some(Example { text, entities, .. }) = examples.last_mut() else {
            continue;
        };
        let previous_end = text.len();
        // Closing punctuation touches its word in real text, and the model sees that.
        if !text.is_empty() && ![".", ",", ":", ";", ")", "!", "?"].contains(&word) {
            text.push(' ');
        }
        let start = text.len();
        text.push_str(word);
        match (tag.split_once('-'), entities.last_mut()) {
            (Some(("I", label)), Some(open)) if open.label == label && open.end == previous_end => {
                open.end = text.len();
            }
            (Some(("B" | "I", label)), _) => {
                entities.push(Entity {
                    start,
                    end: text.len(),
                    label: label.into(),
                });
            }
            _ if tag == "O" => {}
            _ => return Err((number, format!("{tag:?} is not O, B-LABEL or I-LABEL"))),
        }
    }
    Ok(examples)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_formats_give_the_same_sentence() {
        let columns =
            conll("-DOCSTART- O\r\n\r\nRed B-A\nFox NN I-A\nran O\nÜber I-M\n. O\n").unwrap();
        let json = json_lines(
            r#"{"text": "Red Fox ran Über.", "entities": [{"start": 12, "end": 17, "label": "M"},
            {"start": 0, "end": 7, "label": "A"}]}"#
                .replace('\n', "")
                .as_str(),
        );
        assert_eq!(columns, json.unwrap());
    }

    #[test]
    fn faults_name_their_line() {
        assert_eq!(conll("a O\n\nb X-Y\n").unwrap_err().0, 3);
        let inside_a_letter =
            r#"{"text": "Ü", "entities": [{"start": 0, "end": 1, "label": "M"}]}"#;
        assert_eq!(
            json_lines(&format!("\n{inside_a_letter}")).unwrap_err().0,
            2
        );
    }

    #[test]
    fn random_columns_give_spans_within_the_text_or_an_error() {
        let mut rng = fastrand::Rng::with_seed(1);
        let parts = [
            "é",
            ".",
            " ",
            "\n",
            "\n\n",
            " O\n",
            " B-X\n",
            " I-X\n",
            " I-\n",
            "-DOCSTART-",
        ];
        for _ in 0..5000 {
            let text: String = (0..rng.usize(..12))
                .filter_map(|_| rng.choice(parts))
                .collect();
            for Example { text, entities, .. } in conll(&text).unwrap_or_default() {
                assert!(
                    entities
                        .iter()
                        .all(|entity| text.get(entity.start..entity.end).is_some())
                );
            }
        }
    }
}
