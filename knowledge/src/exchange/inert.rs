//! Keeps an export from acting on a terminal that shows it, and loses nothing by that.

use std::io::{self, BufWriter, Write};

use super::error::Result;

/// How a format writes a character by its number.
#[derive(Clone, Copy, Debug)]
pub(super) enum Escape {
    /// `\u009B`, for JSON and Turtle.
    Backslash,
    /// `&#x9B;`, for XML.
    Reference,
}

/// Whether a terminal would act on this character, or reorder the text around it.
pub(super) fn is_active(c: char) -> bool {
    c.is_control() && !matches!(c, '\t' | '\n' | '\r')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes what `write` writes. Serialisers leave these characters raw, and only within text.
pub(super) fn write_inert<T>(
    escape: Escape,
    out: &mut dyn Write,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    // A buffer joins writes and never cuts one, so characters stay whole.
    let mut out = BufWriter::with_capacity(1 << 16, Inert { escape, out });
    let outcome = write(&mut out)?;
    out.flush()?;
    Ok(outcome)
}

struct Inert<'a> {
    escape: Escape,
    out: &'a mut dyn Write,
}

impl Write for Inert<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_ascii() && !bytes.contains(&0x7f) {
            return self.out.write_all(bytes).map(|()| bytes.len());
        }
        let text = std::str::from_utf8(bytes).map_err(io::Error::other)?;
        let mut written = 0;
        for (at, c) in text.char_indices().filter(|(_, c)| is_active(*c)) {
            self.out.write_all(&bytes[written..at])?;
            match self.escape {
                Escape::Backslash => write!(self.out, "\\u{:04X}", u32::from(c))?,
                Escape::Reference => write!(self.out, "&#x{:X};", u32::from(c))?,
            }
            written = at + c.len_utf8();
        }
        self.out.write_all(&bytes[written..]).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
