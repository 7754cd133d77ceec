//! Rows in aligned columns, which wrap to fit a terminal.

use std::io::{self, Write};

use quipu::Value;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::terminal::inert;

/// This many rows set the widths of the columns; later ones are printed as they come.
const SAMPLE_ROWS: usize = 1000;
/// On a terminal, a cell is cut after this many lines.
const CELL_LINES: usize = 12;
/// Off a terminal, a cell wider than this sticks out, and does not widen its column.
const ALIGNED_WIDTH: usize = 200;
const NARROWEST: usize = 6;
const SEPARATOR: &str = " │ ";

struct Cell {
    text: String,
    is_number: bool,
}

impl Cell {
    fn new(text: &str, is_number: bool) -> Self {
        Self {
            text: inert(text).replace('\t', " "),
            is_number,
        }
    }

    fn of(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::new(text, false),
            Value::Int(_) => Self::new(&value.to_string(), true),
            Value::Float(exact) => {
                // Twelve digits hide the noise of rounding, as in 0.30000000000000004.
                let rounded = format!("{exact:.11e}").parse().unwrap_or(*exact);
                Self::new(&Value::Float(rounded).to_string(), true)
            }
            other => Self::new(&other.to_string(), false),
        }
    }

    fn width(&self) -> usize {
        self.text.lines().map(str::width).max().unwrap_or(0)
    }
}

pub struct Table {
    screen: Option<usize>,
    /// The header and the rows that wait for the widths.
    sample: Vec<Vec<Cell>>,
    widths: Option<Vec<usize>>,
}

impl Table {
    pub fn new<'a>(columns: impl Iterator<Item = &'a str>, screen: Option<usize>) -> Self {
        let header = columns.map(|name| Cell::new(name, false)).collect();
        Self {
            screen,
            sample: vec![header],
            widths: None,
        }
    }

    pub fn row(&mut self, out: &mut impl Write, values: &[Value]) -> io::Result<()> {
        let cells: Vec<_> = values.iter().map(Cell::of).collect();
        if let Some(widths) = &self.widths {
            return self.write_row(out, widths, &cells);
        }
        self.sample.push(cells);
        if self.sample.len() > SAMPLE_ROWS {
            self.finish(out)
        } else {
            Ok(())
        }
    }

    /// Prints the rows that were held back.
    pub fn finish(&mut self, out: &mut impl Write) -> io::Result<()> {
        let sample = std::mem::take(&mut self.sample);
        let Some((header, rows)) = sample.split_first() else {
            return Ok(());
        };
        let widths = self.fit(&sample);
        self.write_row(out, &widths, header)?;
        let rules: Vec<_> = widths.iter().map(|&width| "─".repeat(width)).collect();
        writeln!(out, "{}", rules.join("─┼─"))?;
        rows.iter()
            .try_for_each(|row| self.write_row(out, &widths, row))?;
        self.widths = Some(widths);
        Ok(())
    }

    /// Each column's width: that of its widest cell, up to the highest cap that fits the screen.
    fn fit(&self, sample: &[Vec<Cell>]) -> Vec<usize> {
        let widest = |column: usize| {
            sample
                .iter()
                .map(|row| row[column].width())
                .fold(1, usize::max)
        };
        let widths: Vec<_> = (0..sample[0].len()).map(widest).collect();
        let cap = self.screen.map_or(ALIGNED_WIDTH, |screen| {
            let room =
                (screen + SEPARATOR.width()).saturating_sub(widths.len() * SEPARATOR.width());
            let fits =
                |&cap: &usize| widths.iter().map(|&width| width.min(cap)).sum::<usize>() <= room;
            (NARROWEST..=room).rev().find(fits).unwrap_or(NARROWEST)
        });
        widths.into_iter().map(|width| width.min(cap)).collect()
    }

    fn write_row(&self, out: &mut impl Write, widths: &[usize], cells: &[Cell]) -> io::Result<()> {
        let lines_of = |(cell, &width): (&'_ Cell, &usize)| -> Vec<String> {
            if self.screen.is_some() && !cell.is_number {
                wrap(&cell.text, width, CELL_LINES)
            } else {
                cell.text.lines().map(str::to_owned).collect()
            }
        };
        let lines: Vec<_> = cells.iter().zip(widths).map(lines_of).collect();
        for index in 0..lines.iter().map(Vec::len).fold(1, usize::max) {
            let mut line = String::new();
            for (column, cell) in cells.iter().enumerate() {
                let text = lines[column].get(index).map_or("", String::as_str);
                let padding = " ".repeat(widths[column].saturating_sub(text.width()));
                let parts = if cell.is_number {
                    [&padding, text]
                } else {
                    [text, &padding]
                };
                line.extend([if column > 0 { SEPARATOR } else { "" }, parts[0], parts[1]]);
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

/// Breaks text into at most `most` lines, between words where it can.
pub fn wrap(text: &str, width: usize, most: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for mut rest in text.lines() {
        loop {
            if lines.len() == most {
                lines.push("…".to_owned());
                return lines;
            }
            let mut used = 0;
            let overflow = rest.char_indices().find(|&(at, c)| {
                used += c.width().unwrap_or(0);
                used > width && at > 0
            });
            let Some((end, next)) = overflow else {
                lines.push(rest.to_owned());
                break;
            };
            let space = rest[..end + next.len_utf8()]
                .rfind(' ')
                .filter(|&at| at > 0);
            let (line, after) = rest.split_at(space.unwrap_or(end));
            lines.push(line.to_owned());
            rest = after.trim_start_matches(' ');
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(screen: Option<usize>, rows: &[[Value; 2]]) -> String {
        let mut out = Vec::new();
        let mut table = Table::new(["name", "n"].into_iter(), screen);
        rows.iter()
            .try_for_each(|row| table.row(&mut out, row))
            .unwrap();
        table.finish(&mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn wide_characters_and_numbers_line_up() {
        let rows = [["海莲花".into(), 7.into()], ["APT1".into(), 120.into()]];
        assert_eq!(
            render(None, &rows),
            "name   │ n\n───────┼────\n海莲花 │   7\nAPT1   │ 120\n"
        );
    }

    #[test]
    fn the_widest_column_wraps_to_fit_the_screen() {
        let rows = [["one two three abcdefghijk".into(), 1.into()]];
        let expected = "name    │ n\n────────┼──\none two │ 1\nthree   │\nabcdefg │\nhijk    │\n";
        assert_eq!(render(Some(11), &rows), expected);
    }

    #[test]
    fn rows_past_the_sample_are_printed_too() {
        let rows = vec![["x".into(), 1.into()]; SAMPLE_ROWS + 5];
        assert_eq!(render(None, &rows).lines().count(), SAMPLE_ROWS + 7);
    }
}
