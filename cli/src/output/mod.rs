//! Printing rows as a table, CSV or JSON, as they arrive.

mod json;
mod table;

use std::borrow::Cow;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

use clap::ValueEnum;
use quipu::{Row, Rows, Value};

use crate::terminal::inert;
pub use json::write_json;
use table::Table;

/// How rows are printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Aligned columns, for reading
    #[default]
    Table,
    /// Comma-separated values with a header
    Csv,
    /// One array of objects
    Json,
    /// One object a line
    Jsonl,
}

/// Prints one result on stdout. Nothing is printed before its first row or its end.
pub struct Printer {
    out: BufWriter<Stdout>,
    format: Format,
    table: Option<Table>,
    rows: u64,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self {
            out: BufWriter::with_capacity(64 << 10, io::stdout()),
            format,
            table: None,
            rows: 0,
        }
    }

    /// Prints a result that is already complete.
    pub fn print_all(format: Format, rows: &Rows) -> io::Result<()> {
        let mut printer = Self::new(format);
        for row in rows.iter() {
            printer.row(row)?;
        }
        printer.finish(rows.summary().columns()).map(drop)
    }

    pub fn row(&mut self, row: Row) -> io::Result<()> {
        let is_first = self.rows == 0;
        if is_first {
            self.begin(row.columns())?;
        }
        self.rows += 1;
        let out = &mut self.out;
        match (self.format, &mut self.table) {
            (_, Some(table)) => table.row(out, row.values()),
            (Format::Csv, _) => write_csv_line(out, row.values().iter().map(csv_field)),
            (Format::Json, _) => {
                out.write_all(if is_first { b"\n" } else { b",\n" })?;
                write_json(out, &row)
            }
            _ => {
                write_json(out, &row)?;
                out.write_all(b"\n")
            }
        }
    }

    /// Ends the result and flushes it. Returns the number of rows.
    pub fn finish(mut self, columns: &[String]) -> io::Result<u64> {
        if self.rows == 0 && (!columns.is_empty() || self.format == Format::Json) {
            self.begin(columns)?;
        }
        if let Some(table) = &mut self.table {
            table.finish(&mut self.out)?;
        } else if self.format == Format::Json {
            self.out
                .write_all(if self.rows == 0 { b"]\n" } else { b"\n]\n" })?;
        }
        self.out.flush()?;
        Ok(self.rows)
    }

    fn begin(&mut self, columns: &[String]) -> io::Result<()> {
        match self.format {
            Format::Table => self.table = Some(Table::new(columns, screen_width())),
            Format::Csv => {
                write_csv_line(&mut self.out, columns.iter().map(|name| no_formula(name)))?
            }
            Format::Json => self.out.write_all(b"[")?,
            Format::Jsonl => {}
        }
        Ok(())
    }
}

/// The width of the terminal that stdout is, if it is one.
fn screen_width() -> Option<usize> {
    let size = io::stdout()
        .is_terminal()
        .then(|| console::Term::stdout().size_checked());
    size.flatten().map(|(_, columns)| usize::from(columns))
}

fn csv_field(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => Cow::Borrowed(""),
        Value::String(text) => no_formula(text),
        other => Cow::Owned(other.to_string()),
    }
}

/// A spreadsheet takes a leading apostrophe to mean that the cell is text.
fn no_formula(text: &str) -> Cow<'_, str> {
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        Cow::Owned(format!("'{text}"))
    } else {
        Cow::Borrowed(text)
    }
}

fn write_csv_line<'a>(
    out: &mut impl Write,
    fields: impl ExactSizeIterator<Item = Cow<'a, str>>,
) -> io::Result<()> {
    let is_alone = fields.len() == 1;
    for (index, field) in fields.enumerate() {
        let field = inert(&field);
        if index > 0 {
            out.write_all(b",")?;
        }
        // Some spreadsheets also split at semicolons and tabs, and readers skip an empty line.
        if field.contains([',', ';', '\t', '"', '\n']) || (is_alone && field.is_empty()) {
            write!(out, "\"{}\"", field.replace('"', "\"\""))?;
        } else {
            out.write_all(field.as_bytes())?;
        }
    }
    out.write_all(b"\n")
}
