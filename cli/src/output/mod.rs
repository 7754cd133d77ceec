//! Printing rows as a table, CSV or JSON, as they arrive.

mod json;
mod screen;
mod sheet;
mod table;

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use clap::ValueEnum;
use quipu::{Row, Rows, Value};
use serde::Serialize;

use crate::terminal::inert;
pub use json::{write_json, write_json_line};
pub use screen::{Screen, paged, screen_size};
pub use sheet::Sheet;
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
    out: BufWriter<Screen>,
    format: Format,
    table: Option<Table>,
    rows: u64,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self {
            out: BufWriter::with_capacity(64 << 10, Screen),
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
        self.record(row.columns(), &row, || row.values())
    }

    /// Prints typed results: each whole in JSON, and otherwise as the cells of one row.
    pub fn print_records<T: Serialize, const N: usize>(
        format: Format,
        columns: [&str; N],
        records: &[T],
        cells: impl Fn(&T) -> [Value; N],
    ) -> io::Result<()> {
        let mut printer = Self::new(format);
        for record in records {
            printer.record(&columns, record, || cells(record))?;
        }
        printer.finish(&columns).map(drop)
    }

    /// Prints one of those results.
    pub fn record<V: AsRef<[Value]>>(
        &mut self,
        columns: &[impl AsRef<str>],
        row: &impl Serialize,
        cells: impl FnOnce() -> V,
    ) -> io::Result<()> {
        let is_first = self.rows == 0;
        if is_first {
            self.begin(columns)?;
        }
        self.rows += 1;
        let out = &mut self.out;
        match (self.format, &mut self.table) {
            (_, Some(table)) => table.row(out, cells().as_ref()),
            (Format::Csv, _) => write_csv_line(out, cells().as_ref().iter().map(csv_field)),
            (Format::Json, _) => {
                out.write_all(if is_first { b"\n" } else { b",\n" })?;
                write_json(out, &row)
            }
            _ => write_json_line(out, &row),
        }
    }

    /// Ends the result and flushes it. Returns the number of rows.
    pub fn finish(mut self, columns: &[impl AsRef<str>]) -> io::Result<u64> {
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

    fn begin(&mut self, columns: &[impl AsRef<str>]) -> io::Result<()> {
        let names = columns.iter().map(AsRef::as_ref);
        match self.format {
            Format::Table => self.table = Some(Table::new(names, screen_size().map(|size| size.1))),
            Format::Csv => write_csv_line(&mut self.out, names.map(no_formula))?,
            Format::Json => self.out.write_all(b"[")?,
            Format::Jsonl => {}
        }
        Ok(())
    }
}

/// Prints a value as one line of JSON.
pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut line = Vec::new();
    write_json_line(&mut line, value)?;
    Screen.write_all(&line)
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
