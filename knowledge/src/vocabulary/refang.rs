//! Undoes what reports do to indicators, and remembers where each byte came from.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

/// A text with its indicators as they would be typed.
pub struct Refanged {
    /// The new text.
    pub text: String,
    /// After each change: the length of the new text, and of the original, so far.
    offsets: Vec<(usize, usize)>,
}

impl Refanged {
    /// Undoes `[.]`, `hxxp` and their kin, typographic dashes, and line ends after a hyphen.
    pub fn new(original: &str) -> Self {
        let mut text = String::with_capacity(original.len());
        let mut offsets = Vec::new();
        let mut copied = 0;
        for (at, byte) in original.bytes().enumerate() {
            let may_open = matches!(
                byte,
                b'[' | b'(' | b'{' | b'\\' | b'x' | b'X' | b'*' | b'_' | b'-' | 0xc2 | 0xe2 | 0xef
            );
            if may_open
                && at >= copied
                && let Some((disguise, plain)) = disguise_at(original, at)
            {
                text.extend([&original[copied..disguise.start.max(copied)], &plain]);
                offsets.push((text.len(), disguise.end));
                copied = disguise.end;
            }
        }
        text.push_str(&original[copied..]);
        Self { text, offsets }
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

/// The disguise whose first odd character is at `at`, and what it stands for.
fn disguise_at(text: &str, at: usize) -> Option<(Range<usize>, String)> {
    let (before, rest) = text.split_at(at);
    let first = rest.chars().next()?;
    let after = &rest[first.len_utf8()..];
    let up_to = |remainder: &str, plain: &str| (at..text.len() - remainder.len(), plain.into());
    let next_line = after.strip_prefix("\r\n").or(after.strip_prefix('\n'));
    match (first, next_line) {
        ('[' | '(' | '{', _) => bracketed(text, at),
        ('\\', _) => Some(up_to(after.strip_prefix('.')?, ".")),
        ('x' | 'X' | '*' | '_', _) => scheme(text, at),
        ('-' | '\u{2010}' | '\u{2011}', Some(next_line)) => before
            .ends_with(|c: char| c.is_ascii_alphanumeric())
            .then(|| up_to(next_line, "-")),
        ('\u{2010}'..='\u{2013}' | '\u{2212}', _) => Some(up_to(after, "-")),
        ('\u{ad}' | '\u{200b}'..='\u{200d}', _) => Some(up_to(after, "")),
        ('\u{fb00}'..='\u{fb06}', _) => Some(up_to(after, &first.nfkc().collect::<String>())),
        _ => None,
    }
}

/// A mark in brackets, with the spaces around it: `[.]`, ` (at) `.
fn bracketed(text: &str, at: usize) -> Option<(Range<usize>, String)> {
    let inside = without_gap(&text[at + 1..])?;
    let marks = [
        (".", "."),
        ("dot", "."),
        ("DOT", "."),
        ("@", "@"),
        ("at", "@"),
        ("AT", "@"),
        ("://", "://"),
        (":", ":"),
        ("/", "/"),
    ];
    let (plain, rest) = marks
        .into_iter()
        .find_map(|(mark, plain)| Some((plain, inside.strip_prefix(mark)?)))?;
    let mut after = without_gap(rest)?.strip_prefix([']', ')', '}'])?;
    let is_spaced = text[..at].ends_with(' ');
    if is_spaced || after.starts_with(['\r', '\n']) {
        after = without_gap(after).unwrap_or(after);
    }
    Some((
        at - usize::from(is_spaced)..text.len() - after.len(),
        plain.into(),
    ))
}

/// `text` past its leading white space, unless there are more than two bytes of that.
fn without_gap(text: &str) -> Option<&str> {
    let gap = text.bytes().take(3).take_while(u8::is_ascii_whitespace);
    let gap = gap.count();
    (gap <= 2).then(|| &text[gap..])
}

/// `hxxp`, `h**p`, `h__p` or `fxp:`, whose second letter is at `at`.
fn scheme(text: &str, at: usize) -> Option<(Range<usize>, String)> {
    let start = at.checked_sub(1)?;
    let plain = match text.as_bytes().get(start..start + 4)? {
        [b'h' | b'H', b'x' | b'X', b'x' | b'X', b'p' | b'P']
        | [b'h' | b'H', b'*', b'*', b'p' | b'P']
        | [b'h' | b'H', b'_', b'_', b'p' | b'P'] => "http",
        [b'f', b'x' | b'X', b'p', b':'] => "ftp:",
        _ => return None,
    };
    (!text[..start].ends_with(char::is_alphanumeric)).then(|| (start..start + 4, plain.into()))
}
