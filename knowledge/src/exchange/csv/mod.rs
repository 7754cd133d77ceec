//! CSV with `neo4j-admin` headers, and the marks that keep its text from being a formula.

mod read;
mod write;

pub(super) use read::{CsvFile, drafts, load};
pub use write::write_csv;

/// The id space of an export, by which an import knows it.
const SPACE: &str = "(quipu)";
/// The last heading of an export from a graph with evidence.
const SENTENCE: &str = "sentence:IGNORE";

/// CSV has no escapes, so a character that would act on a terminal is this and its number.
const ESCAPE: char = '␛';

fn is_spelled(c: char) -> bool {
    c == ESCAPE || super::inert::is_active(c)
}

/// The text with each character in place of its number.
fn unspell(text: &str) -> String {
    let mut parts = text.split(ESCAPE);
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let number = part
            .get(..4)
            .and_then(|digits| u32::from_str_radix(digits, 16).ok());
        match number.and_then(char::from_u32).filter(|c| is_spelled(*c)) {
            Some(c) => plain.extend([c].into_iter().chain(part[4..].chars())),
            None => plain.extend([ESCAPE].into_iter().chain(part.chars())),
        }
    }
    plain
}

/// Appends a cell in quotes. An apostrophe goes before what a spreadsheet would compute, also after
/// a `;`, at which many spreadsheets cut a line.
fn write_text(text: &str, out: &mut Vec<u8>) {
    let mut spelled = None;
    if text.contains(is_spelled) {
        let spell = |c| {
            if is_spelled(c) {
                format!("{ESCAPE}{:04X}", u32::from(c))
            } else {
                c.to_string()
            }
        };
        spelled = Some(text.chars().map(spell).collect::<String>());
    }
    out.push(b'"');
    for part in spelled.as_deref().unwrap_or(text).split_inclusive(';') {
        if part.starts_with(['\'', '\t', '\r'])
            || part
                .trim_start_matches(|c: char| c.is_whitespace() || c == '"')
                .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        {
            out.push(b'\'');
        }
        for piece in part.split_inclusive('"') {
            out.extend(piece.as_bytes());
            out.extend(piece.ends_with('"').then_some(b'"'));
        }
    }
    out.push(b'"');
}

/// Takes out of a stream of CSV the apostrophes that [`write_text`] put in. A spreadsheet that
/// saved the file may have dropped the quotes.
struct Unmark {
    in_quotes: bool,
    previous: u8,
    at_start: bool,
}

impl Unmark {
    fn new() -> Self {
        Self {
            in_quotes: false,
            previous: b'\n',
            at_start: true,
        }
    }

    fn keeps(&mut self, byte: u8) -> bool {
        let is_mark = byte == b'\'' && self.at_start;
        self.at_start = match byte {
            b'"' => !self.in_quotes && self.previous != b'"',
            b',' | b'\n' => !self.in_quotes,
            other => other == b';',
        };
        self.in_quotes ^= byte == b'"';
        self.previous = byte;
        !is_mark
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::{Unmark, write_text};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_marked_cell_is_no_formula_and_comes_back_whole(text in "[a=+@'\";, \t\r\né\x1b␛0-]{0,10}") {
            let mut cell = Vec::new();
            write_text(&text, &mut cell);
            let written = String::from_utf8(cell.clone()).unwrap();
            for part in written[1..].split(';') {
                prop_assert!(!part.trim_start().starts_with(['=', '+', '-', '@']), "{written}");
            }
            let mut unmark = Unmark::new();
            cell.retain(|byte| unmark.keeps(*byte));
            prop_assert_eq!(super::unspell(&String::from_utf8(cell).unwrap()), format!("\"{}\"", text.replace('"', "\"\"")));
        }
    }
}
