//! Text on stdout and stderr, and keeping stored text from acting on a terminal.

use std::borrow::Cow;
use std::fmt::{Display, Write as _};
use std::io::{self, Write as _};

pub use quipu::insight::is_active;

use crate::output::{Screen, Sheet};

/// The text with each active character but line ends and tabs written as `\u001b`.
pub fn inert(text: &str) -> Cow<'_, str> {
    let must_escape = |(at, c): (usize, char)| {
        is_active(c) && !matches!(c, '\n' | '\t') && !text[at..].starts_with("\r\n")
    };
    let is_printable = |byte| matches!(byte, b' '..=b'~');
    if text.bytes().all(is_printable) || !text.char_indices().any(must_escape) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for (at, c) in text.char_indices() {
        if must_escape((at, c)) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

/// Lets `NO_COLOR` outrank `CLICOLOR_FORCE` in `console`, as it does in clap and the line editor.
pub fn obey_no_color() {
    if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        console::set_colors_enabled(false);
        console::set_colors_enabled_stderr(false);
    }
}

/// Prints a line on stderr. With no one left to read it, there is nothing more to do.
pub fn note(message: impl Display) {
    let line = format!("{message}\n");
    let _ = io::stderr().write_all(inert(&line).as_bytes());
}

/// Prints a warning on stderr.
pub fn warning(message: impl Display) {
    note(format_args!("warning: {message}"));
}

/// Prints an error on stderr.
pub fn error(message: impl Display) {
    note(format_args!("error: {message:#}"));
}

/// Prints text on stdout, and a line end after it.
pub fn print(text: impl Display) -> io::Result<()> {
    Screen.write_all(inert(&format!("{text}\n")).as_bytes())
}

/// Prints one paragraph of a [`Sheet`].
pub fn paragraph(lead: &str, text: &str) -> io::Result<()> {
    Sheet::print(|sheet| sheet.paragraph(lead, text))
}

/// The text as one inert line.
pub fn one_line(text: &str) -> String {
    let words: Vec<_> = text.split_ascii_whitespace().collect();
    inert(&words.join(" ")).into_owned()
}

/// A number with its noun: `1 report`, `2 reports`.
pub fn counted<N: Display + PartialEq + From<u8>>(number: N, noun: &str) -> String {
    let ending = if number == N::from(1) { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// Whether the error is only that the reader of stdout has gone, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn escapes_are_spelled_out_and_layout_is_kept() {
        assert_eq!(
            inert("a\x1b[2J\u{9b}\u{202e}\rb"),
            r"a\u001b[2J\u009b\u202e\u000db"
        );
        assert_eq!(inert("é\tb\r\nc\n"), "é\tb\r\nc\n");
    }
}
