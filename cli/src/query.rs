//! The `query` command, and the running of statements that it shares with the shell.

use std::io::{self, BufRead};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use quipu::cypher::{Position, Warning};
use quipu::{Cancel, Database, Parameters, Snapshot, Summary, Transaction, Value};

use crate::output::{Format, Printer};
use crate::script::{Place, Script, Statement};
use crate::site::Site;
use crate::terminal;

#[derive(Args)]
pub struct QueryArgs {
    /// Statements, separated by semicolons [default: read them from stdin]
    cypher: Option<String>,
    #[command(flatten)]
    session: SessionArgs,
}

#[derive(Args)]
pub struct SessionArgs {
    /// Set $NAME to a JSON value, as in --param 'actor="APT29"'
    #[arg(long = "param", value_name = "NAME=JSON", value_parser = parse_param)]
    params: Vec<(String, Value)>,
    /// How to print rows
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Print each statement's time, from parsing to the last row, on stderr
    #[arg(long)]
    timing: bool,
    /// The folder whose files LOAD CSV may read
    #[arg(long, value_name = "DIR", default_value = ".")]
    import_dir: PathBuf,
}

/// Reads `NAME=JSON`.
pub fn parse_param(text: &str) -> Result<(String, Value)> {
    let (name, json) = text.split_once('=').context("expected NAME=JSON")?;
    let value = serde_json::from_str::<serde_json::Value>(json).map_err(|error| {
        anyhow!(
            "the value is not JSON ({error}); text needs double quotes, as in '{name}=\"text\"'"
        )
    })?;
    Ok((name.trim().trim_start_matches('$').to_owned(), value.into()))
}

/// Runs statements in order, and stops at the first that fails. Ctrl-C ends the process, which
/// the store takes as a rollback of the statement that was running.
pub fn run(args: QueryArgs, site: &Site) -> Result<()> {
    let mut session = Session::open(args.session, site)?;
    let mut script = Script::new();
    let mut feed = |lines: &str| {
        script.push(lines);
        std::iter::from_fn(|| script.next_complete())
            .try_for_each(|statement| session.run(&statement).map(drop))
    };
    match args.cypher {
        Some(cypher) => feed(&cypher)?,
        None => io::stdin()
            .lock()
            .lines()
            .try_for_each(|line| feed(&line.context("stdin")?))?,
    }
    script
        .finish()
        .map_or(Ok(()), |statement| session.run(&statement).map(drop))
}

/// What statements are run against, and how their results are shown.
pub struct Session {
    pub database: Database,
    /// Without one, each statement commits on its own.
    pub transaction: Option<Transaction>,
    pub params: Parameters,
    pub format: Format,
    pub timing: bool,
    pub cancel: Cancel,
}

impl Session {
    pub fn open(args: SessionArgs, site: &Site) -> Result<Self> {
        Ok(Self {
            database: site.importing_from(&args.import_dir)?.open()?,
            transaction: None,
            params: args.params.into_iter().collect(),
            format: args.format,
            timing: args.timing,
            cancel: Cancel::default(),
        })
    }

    /// The graph as the next statement would see it.
    pub fn snapshot(&self) -> quipu::Result<Snapshot> {
        match &self.transaction {
            Some(transaction) => transaction.snapshot(),
            None => self.database.snapshot(),
        }
    }

    /// Runs one statement and prints its rows and warnings. Returns the number of rows too.
    pub fn run(&mut self, statement: &Statement) -> Result<(Summary, u64)> {
        let started = Instant::now();
        let query = match &mut self.transaction {
            Some(transaction) => transaction.query(&statement.text),
            None => self.database.query(&statement.text),
        };
        let mut printer = Printer::new(self.format);
        let mut printed = Ok(());
        let warn = |warning: &Warning| {
            terminal::warning(located(
                &warning.message,
                Some(&warning.position),
                statement.start,
            ));
        };
        let query = query
            .params(self.params.clone())
            .cancel_with(&self.cancel)
            .on_warning(&warn);
        let summary = query.for_each(|row| {
            printed = printer.row(row);
            if printed.is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        let summary = summary.map_err(|error| match &error {
            quipu::Error::Query(error) => {
                anyhow!(located(error.message(), error.position(), statement.start))
            }
            _ => error.into(),
        })?;
        printed?;
        let rows = printer.finish(summary.columns())?;
        self.note_time(started);
        Ok((summary, rows))
    }

    pub fn note_time(&self, started: Instant) {
        if self.timing {
            let milliseconds = started.elapsed().as_secs_f64() * 1e3;
            terminal::note(format_args!("time: {milliseconds:.3} ms"));
        }
    }
}

/// A message with its position, counted from the start of the input and not of the statement.
fn located(message: &str, position: Option<&Position>, start: Place) -> String {
    let Some(mut position) = position.cloned() else {
        return message.to_owned();
    };
    if position.line == 1 {
        position.column += start.column - 1;
    }
    position.line += start.line - 1;
    format!("{message} {position}")
}
