//! The interactive shell, which also takes its lines from a pipe.

mod commands;
mod editor;
mod schema;

use std::io::{self, BufRead, IsTerminal};
use std::ops::ControlFlow;

use anyhow::{Context, Result};
use rustyline::error::ReadlineError;

use self::editor::Editor;
use crate::Reported;
use crate::output::paged;
use crate::query::{Session, SessionArgs};
use crate::script::{Script, Statement};
use crate::site::Site;
use crate::terminal::{self, counted};

pub fn run(args: SessionArgs, site: Site) -> Result<()> {
    let is_interactive = io::stdin().is_terminal();
    let session = Session::open(args, &site)?;
    let mut shell = Shell {
        site,
        session,
        script: Script::new(),
        is_interactive,
        is_paging: is_interactive,
        has_failed: false,
    };
    if is_interactive {
        shell.converse()?;
    } else {
        let _ = shell.take_all(io::stdin().lock().lines())?;
    }
    if shell.session.transaction.is_some() {
        terminal::warning("the open transaction was rolled back");
        shell.has_failed = true;
    }
    if shell.has_failed && !is_interactive {
        Err(Reported.into())
    } else {
        Ok(())
    }
}

struct Shell {
    site: Site,
    session: Session,
    script: Script,
    is_interactive: bool,
    is_paging: bool,
    has_failed: bool,
}

impl Shell {
    fn converse(&mut self) -> Result<()> {
        let cancel = self.session.cancel.clone();
        ctrlc::set_handler(move || cancel.cancel())?;
        let mut editor = Editor::new(self.session.database.clone())?;
        terminal::note(concat!(
            "Quipu ",
            env!("CARGO_PKG_VERSION"),
            ". End a statement with ; or type :help. Tab completes."
        ));
        loop {
            let input = match editor.read(&self.session) {
                Ok(input) => input,
                Err(ReadlineError::Interrupted) => continue,
                Err(ReadlineError::Eof) => return Ok(()),
                Err(error) => return Err(error.into()),
            };
            self.session.cancel.reset();
            if self
                .take_all(input.lines().map(|line| Ok(line.to_owned())))?
                .is_break()
            {
                return Ok(());
            }
        }
    }

    /// Runs lines until they end or one of them quits the shell.
    fn take_all(
        &mut self,
        lines: impl Iterator<Item = io::Result<String>>,
    ) -> Result<ControlFlow<()>> {
        self.script = Script::new();
        for line in lines {
            if self.take_line(&line.context("stdin")?)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        if let Some(statement) = std::mem::replace(&mut self.script, Script::new()).finish() {
            self.attempt(|shell| shell.statement(&statement))?;
        }
        Ok(ControlFlow::Continue(()))
    }

    fn take_line(&mut self, line: &str) -> Result<ControlFlow<()>> {
        match commands::split(line).filter(|_| self.script.is_empty()) {
            Some((name, argument)) => {
                self.script.push("");
                if matches!(name, "quit" | "exit" | "q") {
                    return Ok(ControlFlow::Break(()));
                }
                self.attempt(|shell| shell.command(name, argument))?;
            }
            None => {
                self.script.push(line);
                while let Some(statement) = self.script.next_complete() {
                    self.attempt(|shell| shell.statement(&statement))?;
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Reports a failure and carries on, unless stdout has gone. Ctrl-C skips the rest of an input.
    fn attempt(&mut self, action: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let outcome = match self.is_paging {
            _ if self.session.cancel.is_cancelled() => Ok(()),
            true => paged(|| action(self)),
            false => action(self),
        };
        match outcome {
            Err(error) if !terminal::is_closed_pipe(&error) => {
                if !error.is::<Reported>() {
                    terminal::error(error);
                }
                self.has_failed = true;
                Ok(())
            }
            other => other,
        }
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        let (summary, rows) = self.session.run(statement)?;
        if self.is_interactive {
            let rows = (!summary.columns().is_empty()).then(|| counted(rows, "row"));
            let changes = (!summary.changes().is_empty()).then(|| summary.changes().to_string());
            let parts: Vec<_> = rows.into_iter().chain(changes).collect();
            terminal::note(if parts.is_empty() {
                "no changes".to_owned()
            } else {
                parts.join("; ")
            });
        }
        Ok(())
    }
}
