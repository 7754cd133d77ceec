//! Rewrites a font's map from codes to letters in the few forms that pdf-extract reads.
//!
//! Its own parser of these is slow, recurses without a bound, and panics on what real files hold.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::syntax::{Lexer, Token};

/// A glyph stands for at most this many UTF-16 units.
const LONGEST_LETTERS: usize = 16;
/// The codes that the ranges of one map may assign, since each may assign them all again.
const MOST_ASSIGNED: usize = 1 << 18;

/// What each code stands for, in UTF-16.
pub(super) type Letters = BTreeMap<u16, Vec<u16>>;

/// The entries for the `used` codes in a `ToUnicode` map, and how much work they were to find.
pub(super) fn read(map: &[u8], used: &BTreeSet<u16>) -> (Letters, usize) {
    let mut letters = Letters::new();
    let mut assigned = 0;
    let mut lexer = Lexer::new(map);
    while let Some(token) = lexer.next() {
        let has_ranges = token == Token::Word(b"beginbfrange");
        if !has_ranges && token != Token::Word(b"beginbfchar") {
            continue;
        }
        while let Some(first) = lexer.next().and_then(code) {
            let last = has_ranges.then(|| lexer.next().and_then(code)).flatten();
            let last = last.unwrap_or(first).max(first);
            if lexer.accept(Token::ArrayOpen) {
                let items = std::iter::from_fn(|| lexer.next().and_then(units));
                let entries = items.zip(first..=u16::MAX).map(|(to, from)| (from, to));
                letters.extend(entries.filter(|(code, _)| *code <= last && used.contains(code)));
            } else if let Some(start) = lexer.next().and_then(units) {
                for &code in used.range(first..=last).take(MOST_ASSIGNED - assigned) {
                    let mut units = start.clone();
                    if let Some(unit) = units.last_mut() {
                        *unit = unit.wrapping_add(code - first);
                    }
                    letters.insert(code, units);
                    assigned += 1;
                }
            }
        }
    }
    letters.retain(|_, units| {
        String::from_utf16(units).is_ok() && !matches!(units[..], [] | [0 | 0xfffd | 0xffff])
    });
    (letters, assigned)
}

fn code(token: Token<'_>) -> Option<u16> {
    let bytes = token.string()?;
    Some(
        bytes
            .iter()
            .fold(0, |code, &byte| code << 8 | u16::from(byte)),
    )
}

fn units(token: Token<'_>) -> Option<Vec<u16>> {
    let bytes = token.string()?;
    let pairs = bytes.chunks(2).take(LONGEST_LETTERS);
    let unit = |pair: &[u8]| pair.iter().fold(0, |unit, &b| unit << 8 | u16::from(b));
    Some(pairs.map(unit).collect())
}

/// Whether the codes of a character map are all one byte long.
pub(super) fn has_short_codes(map: &[u8]) -> bool {
    let mut lexer = Lexer::new(map);
    let has_ranges = lexer.any(|token| token == Token::Word(b"begincodespacerange"));
    has_ranges && lexer.map_while(Token::string).all(|end| end.len() == 1)
}

/// The shortest map that gives `letters`.
pub(super) fn write(letters: &Letters) -> Vec<u8> {
    let entries: Vec<_> = letters.iter().collect();
    let runs = entries.chunk_by(|(code, units), (next_code, next_units)| {
        matches!((&units[..], &next_units[..]), ([unit], [next])
            if next.wrapping_sub(*unit) == 1 && *next > 0 && *next_code - *code == 1)
    });
    let (mut singles, mut ranges) = (Vec::new(), Vec::new());
    for run in runs {
        let ((first, units), (last, _)) = (run[0], run[run.len() - 1]);
        let mut entry = format!("<{first:04x}><");
        if first != last {
            let _ = write!(entry, "{last:04x}><");
        }
        entry.extend(units.iter().map(|unit| format!("{unit:04x}")));
        entry.push('>');
        let section = if first == last {
            &mut singles
        } else {
            &mut ranges
        };
        section.push(entry);
    }
    let section = |kind, entries: Vec<String>| {
        let count = entries.len();
        format!("{count} begin{kind} {} end{kind} ", entries.concat())
    };
    (section("bfchar", singles) + &section("bfrange", ranges)).into()
}
