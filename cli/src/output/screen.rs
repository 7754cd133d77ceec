//! Stdout, which in the shell waits for a key after each screenful.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use console::{Key, Term};

const PROMPT: &str = "-- more: Space for a page, Enter for a line, a for all, q to stop --";

/// There is one stdout, so there is one pager, whichever command prints.
static PAGER: Mutex<Option<Pager>> = Mutex::new(None);

fn pager() -> MutexGuard<'static, Option<Pager>> {
    PAGER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The rows and columns of the terminal that stdout is, if it is one.
pub fn screen_size() -> Option<(usize, usize)> {
    let size = io::stdout()
        .is_terminal()
        .then(|| Term::stdout().size_checked());
    size.flatten()
        .map(|(rows, columns)| (rows.into(), columns.into()))
}

/// Pages what `print` writes to [`Screen`]. A reader who has seen enough is no failure.
pub fn paged(print: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
    *pager() = screen_size().map(|(rows, columns)| Pager {
        page: rows.max(2) - 1,
        columns: columns.max(1),
        rows_left: Some(rows.max(2) - 1),
        line_width: 0,
    });
    let outcome = print();
    let was_stopped = pager().take().is_some_and(|one| one.rows_left.is_none());
    match outcome {
        Err(error) if was_stopped && error.is::<io::Error>() => Ok(()),
        other => other,
    }
}

/// Where results are written. Writes fail once the reader has stopped the pager.
pub struct Screen;

impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match pager().as_mut() {
            Some(pager) => pager.write_line(bytes),
            None => io::stdout().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

struct Pager {
    page: usize,
    columns: usize,
    /// None once the reader has stopped.
    rows_left: Option<usize>,
    /// How much of the current line has been written.
    line_width: usize,
}

impl Pager {
    /// Writes up to the first line end, and returns how many bytes that was.
    fn write_line(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.rows_left == Some(0) {
            self.rows_left = self.ask()?;
        }
        let rows_left = self
            .rows_left
            .as_mut()
            .ok_or_else(|| io::Error::other("the reader stopped the pager"))?;
        let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
        let line = lines.next().unwrap_or_default();
        io::stdout().write_all(line)?;
        self.line_width += console::measure_text_width(String::from_utf8_lossy(line).trim_end());
        if line.ends_with(b"\n") {
            let rows = std::mem::take(&mut self.line_width).div_ceil(self.columns);
            *rows_left = rows_left.saturating_sub(rows.max(1));
        }
        Ok(line.len())
    }

    /// How many more rows the reader wants.
    fn ask(&self) -> io::Result<Option<usize>> {
        let terminal = Term::stdout();
        let prompt = console::truncate_str(PROMPT, self.columns - 1, "");
        terminal.write_str(&console::style(prompt).reverse().to_string())?;
        let wanted = loop {
            match terminal.read_key_raw() {
                Ok(Key::Char(' ') | Key::PageDown) => break Some(self.page),
                Ok(Key::Enter | Key::ArrowDown) => break Some(1),
                Ok(Key::Char('a') | Key::End) => break Some(usize::MAX),
                Ok(Key::Char('q' | '\u{4}') | Key::Escape | Key::CtrlC) | Err(_) => break None,
                Ok(_) => {}
            }
        };
        terminal.clear_line()?;
        Ok(wanted)
    }
}
