//! Text before it means anything: characters, lines, sentences and words.

pub mod language;
pub mod lexicon;
pub mod lines;
pub mod sentences;
pub mod tokens;

use regex::{Regex, RegexBuilder};
use unicode_normalization::UnicodeNormalization;

/// Compiles one of this crate's own patterns, in which `\b`, `\d` and `\s` are ASCII: that keeps
/// the regex crate on its fastest engine.
pub fn pattern(source: &str) -> Regex {
    let source = source
        .replace(r"\b", r"(?-u:\b)")
        .replace(r"\d", "[0-9]")
        .replace(r"\s", "[[:space:]]");
    RegexBuilder::new(&source).build().expect("a valid pattern")
}

/// Normalises characters: ligatures, odd spaces, hyphens and line endings. Invisible ones go.
pub fn clean(text: &str) -> String {
    let mut cleaned = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(c) = characters.next() {
        match c {
            ' '..='~' | '\n' | '\t' | '\x0c' => cleaned.push(c),
            '\r' if characters.peek() == Some(&'\n') => {}
            '\r' | '\u{85}' | '\u{2028}' | '\u{2029}' => cleaned.push('\n'),
            '\u{ad}' if matches!(characters.peek(), None | Some('\n' | '\r')) => cleaned.push('-'),
            '\u{ad}'
            | '\u{200b}'..='\u{200f}'
            | '\u{202a}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}'
            | '\u{feff}' => {}
            '\u{2010}' | '\u{2011}' => cleaned.push('-'),
            '\u{fb00}'..='\u{fb06}' | '\u{ff01}'..='\u{ff5e}' => {
                cleaned.extend(std::iter::once(c).nfkc())
            }
            // Symbol fonts put their bullets in the private-use area.
            '\u{e000}'..='\u{f8ff}' => cleaned.push('•'),
            _ if c.is_whitespace() => cleaned.push(' '),
            _ if c.is_control() => {}
            _ => cleaned.push(c),
        }
    }
    if unicode_normalization::is_nfc(&cleaned) {
        cleaned
    } else {
        cleaned.nfc().collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn cleaning_leaves_plain_characters() {
        assert_eq!(
            super::clean("o\u{fb03}ce\u{a0}cafe\u{301}\r\nze\u{200b}ro\u{2011}day\x1b"),
            "office café\nzero-day"
        );
    }
}
