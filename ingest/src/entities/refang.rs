//! Undoes what reports do to indicators, and remembers where each byte came from.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::{clean, pattern};

/// A text with its indicators as they would be typed.
pub struct Refanged {
    pub text: String,
    /// After each change: the length of the new text, and of the original, so far.
    offsets: Vec<(usize, usize)>,
}

impl Refanged {
    pub fn new(original: &str) -> Self {
        static DISGUISE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r" ?[\[({]\s{0,2}(?:\.|dot|DOT|@|at|AT|:|://|/)\s{0,2}[\])}]|\\\.|\b[hH](?:[xX]{2}|\*\*|__)[pP]|\bf[xX]p:",
                r"|[-\u{2010}\u{2011}]\r?\n|[\u{2010}-\u{2013}\u{2212}\u{fb00}-\u{fb06}\u{ad}\u{200b}-\u{200d}]",
            ))
        });
        let mut refanged = Self {
            text: String::with_capacity(original.len()),
            offsets: Vec::new(),
        };
        let mut copied = 0;
        for found in DISGUISE.find_iter(original) {
            let (start, mut end) = (found.start().max(copied), found.end());
            let disguise = found.as_str();
            let is_bracketed = disguise.ends_with([']', ')', '}']);
            let mark = disguise.trim_matches(|c: char| {
                is_bracketed && (c.is_whitespace() || "[](){}".contains(c))
            });
            let plain = match mark {
                "." | "dot" | "DOT" | "\\." => ".".into(),
                "@" | "at" | "AT" => "@".into(),
                mark @ (":" | "://" | "/") => mark.into(),
                word if word.starts_with(['h', 'H']) => "http".into(),
                word if word.starts_with('f') => "ftp:".into(),
                word if word.ends_with('\n')
                    && !original[..start].ends_with(|c: char| c.is_ascii_alphanumeric()) =>
                {
                    continue;
                }
                word if word.starts_with([
                    '-', '\u{2010}', '\u{2011}', '\u{2012}', '\u{2013}', '\u{2212}',
                ]) =>
                {
                    "-".into()
                }
                word if word.starts_with('\u{ad}') => String::new(),
                word => clean(word),
            };
            if is_bracketed {
                let after = &original[end..];
                let gap = after.len() - after.trim_start_matches([' ', '\r', '\n']).len();
                let is_spaced = disguise.starts_with(' ') || after.starts_with(['\r', '\n']);
                end += if gap <= 2 && is_spaced { gap } else { 0 };
            }

            refanged.text.extend([&original[copied..start], &plain]);
            refanged.offsets.push((refanged.text.len(), end));
            copied = end;
        }
        refanged.text.push_str(&original[copied..]);
        refanged
    }

    /// The bytes of `original` that became `range`.
    pub fn origin(&self, original: &str, range: Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            let changes = self.offsets.partition_point(|&(new, _)| new <= at);
            let (new, old) = changes
                .checked_sub(1)
                .map_or((0, 0), |last| self.offsets[last]);
            old + (at - new)
        };
        original.floor_char_boundary(place(range.start))
            ..original.ceil_char_boundary(place(range.end))
    }
}
