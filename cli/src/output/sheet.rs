//! Answers that are read as text: headings, and paragraphs that wrap to fit a terminal.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use unicode_width::UnicodeWidthStr;

use super::table::wrap;
use super::{Screen, screen_size};
use crate::terminal::{inert, one_line};

const NARROWEST: usize = 20;

/// Prints on stdout. Line ends within a text become spaces, so that none can pass for a line of ours.
pub struct Sheet {
    out: BufWriter<Screen>,
    columns: Option<usize>,
}

impl Sheet {
    pub fn print(fill: impl FnOnce(&mut Self) -> io::Result<()>) -> io::Result<()> {
        let mut sheet = Self {
            out: BufWriter::with_capacity(64 << 10, Screen),
            columns: screen_size().map(|(_, columns)| columns),
        };
        fill(&mut sheet)?;
        sheet.out.flush()
    }

    pub fn gap(&mut self) -> io::Result<()> {
        writeln!(self.out)
    }

    /// One line, in bold where that shows.
    pub fn heading(&mut self, text: impl Display) -> io::Result<()> {
        writeln!(
            self.out,
            "{}",
            console::style(one_line(&text.to_string())).bold()
        )
    }

    /// One line, however long.
    pub fn line(&mut self, text: &str) -> io::Result<()> {
        writeln!(self.out, "{}", one_line(text))
    }

    /// Text after a lead, which its later lines stay clear of.
    pub fn paragraph(&mut self, lead: &str, text: &str) -> io::Result<()> {
        let (lead, text) = (inert(lead), one_line(text));
        let Some(columns) = self.columns else {
            return writeln!(self.out, "{lead}{text}");
        };
        let indent = lead.width();
        let lines = wrap(
            &text,
            columns.saturating_sub(indent).max(NARROWEST),
            usize::MAX,
        );
        writeln!(
            self.out,
            "{lead}{}",
            lines.join(&format!("\n{:indent$}", ""))
        )
    }
}
