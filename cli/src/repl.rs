//! The interactive shell, which also takes its lines from a pipe.

use std::io::{self, BufRead, IsTerminal};
use std::ops::ControlFlow;

use anyhow::{Context, Result, anyhow, bail};
use clap::ValueEnum;
use quipu::{Database, Ontology};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use crate::Reported;
use crate::output::Format;
use crate::query::{Session, SessionArgs, parse_param};
use crate::script::{Script, Statement};
use crate::terminal::{self, counted};

const HELP: &str = "\
Cypher may span lines, and runs at its semicolon:
  MATCH (a:ThreatActor)-[:hasAssociatedMalware]->(m) RETURN a.name, m.name LIMIT 10;

:schema                       The labels and relationship types, with their counts
:param [NAME=JSON]            Set $NAME, or list the parameters
:format table|csv|json|jsonl  Choose how rows are printed
:timing [on|off]              Print each statement's time
:begin, :commit, :rollback    Run the statements in between as one transaction
:help, :quit

Ctrl-C cancels a query or clears the input, Ctrl-R searches the history, and Ctrl-D quits.";

const HISTORY_FILE: &str = ".quipu_history";
const HISTORY_ENTRIES: usize = 5000;

pub fn run(args: SessionArgs, database: Database) -> Result<()> {
    let is_interactive = io::stdin().is_terminal();
    let session = Session::new(args, database);
    let mut shell = Shell {
        session,
        script: Script::new(),
        is_interactive,
        has_failed: false,
    };
    if is_interactive {
        shell.converse()?;
    } else {
        shell.read_pipe()?;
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
    session: Session,
    script: Script,
    is_interactive: bool,
    has_failed: bool,
}

impl Shell {
    fn converse(&mut self) -> Result<()> {
        let cancel = self.session.cancel.clone();
        ctrlc::set_handler(move || cancel.cancel())?;
        let mut editor = DefaultEditor::with_config(
            Config::builder().max_history_size(HISTORY_ENTRIES)?.build(),
        )?;
        // The shell is of use without its history, so a file that is missing or read-only is no error.
        let history = std::env::home_dir().map(|home| home.join(HISTORY_FILE));
        history
            .iter()
            .for_each(|file| drop(editor.load_history(file)));
        terminal::note(concat!(
            "Quipu ",
            env!("CARGO_PKG_VERSION"),
            ". End a statement with ; or type :help."
        ));

        let mut entry = String::new();
        loop {
            let prompt = match (self.script.is_empty(), &self.session.transaction) {
                (false, _) => "  ...> ",
                (true, Some(_)) => "quipu*> ",
                (true, None) => "quipu> ",
            };
            match editor.readline(prompt) {
                Ok(input) => {
                    entry.extend([&input, "\n"]);
                    self.session.cancel.reset();
                    for line in input.split('\n') {
                        if self.take_line(line)?.is_break() {
                            return Ok(());
                        }
                    }
                }
                Err(ReadlineError::Interrupted) => self.script = Script::new(),
                Err(ReadlineError::Eof) => return Ok(()),
                Err(error) => return Err(error.into()),
            }
            if self.script.is_empty() {
                self.script = Script::new();
                editor.add_history_entry(std::mem::take(&mut entry).trim())?;
                history
                    .iter()
                    .for_each(|file| drop(editor.append_history(file)));
            }
        }
    }

    fn read_pipe(&mut self) -> Result<()> {
        for line in io::stdin().lock().lines() {
            if self.take_line(&line.context("stdin")?)?.is_break() {
                return Ok(());
            }
        }
        match std::mem::replace(&mut self.script, Script::new()).finish() {
            Some(statement) => self.attempt(|shell| shell.statement(&statement)),
            None => Ok(()),
        }
    }

    fn take_line(&mut self, line: &str) -> Result<ControlFlow<()>> {
        let line_alone = line.trim();
        let is_word = matches!(line_alone.trim_end_matches(';'), "exit" | "quit" | "help");
        let command = line_alone
            .strip_prefix(':')
            .or(is_word.then_some(line_alone));
        match command.filter(|_| self.script.is_empty()) {
            Some(command) => {
                self.script.push("");
                let command = command.trim_end_matches(';').trim_end();
                let (name, argument) = command
                    .split_once(char::is_whitespace)
                    .unwrap_or((command, ""));
                if matches!(name, "quit" | "exit" | "q") {
                    return Ok(ControlFlow::Break(()));
                }
                self.attempt(|shell| shell.command(name, argument.trim()))?;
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

    /// Reports a failure and carries on, unless stdout has gone.
    fn attempt(&mut self, action: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        match action(self) {
            Err(error) if !terminal::is_closed_pipe(&error) => {
                terminal::error(error);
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

    fn command(&mut self, name: &str, argument: &str) -> Result<()> {
        let session = &mut self.session;
        let no_transaction = "no transaction is open; :begin opens one";
        match (name, argument) {
            ("help" | "h" | "?", _) => terminal::print(HELP)?,
            ("schema", _) => print_schema(session)?,
            ("param" | "params", "") => {
                for (name, value) in session.params.iter() {
                    terminal::print(format_args!("${name} = {value}"))?;
                }
            }
            // Neo4j's shell writes `name => value`.
            ("param" | "params", _) => {
                let assignment = match argument.split_once('=') {
                    Some((name, value)) => format!("{name}={}", value.trim_start_matches('>')),
                    None => argument.replacen(char::is_whitespace, "=", 1),
                };
                session.params.extend([parse_param(&assignment)?]);
            }
            ("format", _) => {
                let unknown = |_| anyhow!("the formats are table, csv, json and jsonl");
                session.format = Format::from_str(argument, true).map_err(unknown)?;
            }
            ("timing", "" | "on" | "off") => {
                session.timing = argument == "on" || (argument.is_empty() && !session.timing);
                terminal::note(if session.timing {
                    "timing is on"
                } else {
                    "timing is off"
                });
            }
            ("timing", _) => bail!(":timing takes on or off"),
            ("begin", _) if session.transaction.is_some() => bail!("a transaction is open already"),
            ("begin", _) => session.transaction = Some(session.database.begin()?),
            ("commit", _) => session
                .transaction
                .take()
                .context(no_transaction)?
                .commit()?,
            ("rollback", _) => session
                .transaction
                .take()
                .context(no_transaction)?
                .rollback(),
            _ => bail!("there is no command :{name}; :help lists them"),
        }
        Ok(())
    }
}

fn print_schema(session: &Session) -> Result<()> {
    let census = match &session.transaction {
        Some(transaction) => transaction.census()?,
        None => session.database.snapshot()?.census()?,
    };
    let ontology = session.database.ontology()?;
    let width = census
        .labels
        .iter()
        .chain(&census.types)
        .map(|(name, _)| name.chars().count())
        .max()
        .unwrap_or(0);
    let line = |name: &str, count: u64, detail: &str| {
        terminal::print(format!("  {name:width$} {count:>9}  {detail}").trim_end())
    };
    terminal::print("Labels")?;
    for (label, count) in &census.labels {
        let entity = ontology
            .as_ref()
            .and_then(|ontology| ontology.entity(label));
        line(
            label,
            *count,
            entity.map_or("", |entity| &entity.description),
        )?;
    }
    terminal::print("Relationship types")?;
    for (name, count) in &census.types {
        line(
            name,
            *count,
            &ontology
                .as_deref()
                .and_then(|ontology| describe_relation(ontology, name))
                .unwrap_or_default(),
        )?;
    }
    Ok(())
}

fn describe_relation(ontology: &Ontology, name: &str) -> Option<String> {
    let relation = ontology.relation(name)?;
    let arrow = if relation.symmetric { "<->" } else { "->" };
    let to = if relation.same_label {
        "the same label".to_owned()
    } else {
        relation.to.join("|")
    };
    let inverse = relation
        .inverse
        .iter()
        .map(|name| format!("; inverse {name}"));
    let synonyms = relation
        .synonyms
        .iter()
        .map(|name| format!("; also {name}"));
    let other_names: String = inverse.chain(synonyms).collect();
    Some(format!(
        "{} {arrow} {to}{other_names}",
        relation.from.join("|")
    ))
}
