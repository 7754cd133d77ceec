//! The lines of the shell that start with a colon.

use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use clap::{CommandFactory, FromArgMatches, Parser, ValueEnum};
use quipu::{Snapshot, Value};

use super::{Shell, schema};
use crate::ask::{Asker, Question};
use crate::output::Format;
use crate::query::parse_param;
use crate::{Reported, curate, help, terminal};

const HELP: &str = "\
Cypher may span lines, and runs at its semicolon:
  MATCH (a:ThreatActor)-[:hasAssociatedMalware]->(m) RETURN a.name, m.name;

:show NAME                    An entity's profile
:why NAME [NAME]              The sentences behind a fact, or around a name
:lookup VALUE...              What is known of names or indicators
:predict ACTOR                Likely next targets, with reasons
:overlap VALUE...             The actors that best match an incident
:report, :blocklist           The standard analyses; corroborated indicators
:fix ..., :forget REPORT      Correct the graph; remove a report
:schema                       The labels, relationship types and properties
:param [NAME=JSON]            Set $NAME, or list the parameters
:format table|csv|json|jsonl  Choose how rows are printed
:timing, :pager [on|off]      Print each statement's time; page long results
:begin, :commit, :rollback    Run the statements in between as one transaction
:help [COMMAND], :quit

Tab completes, Ctrl-R searches the history, Ctrl-C cancels, and Ctrl-D quits.";

/// The commands that only the shell has.
pub const OWN: [&str; 10] = [
    "begin", "commit", "format", "help", "pager", "param", "quit", "rollback", "schema", "timing",
];

/// The commands that it shares with the command line.
#[derive(Parser)]
#[command(multicall = true, disable_help_subcommand = true)]
pub enum Shared {
    #[command(flatten)]
    Ask(Question),
    #[command(flatten)]
    Curate(curate::Command),
}

/// The name and the argument of the command that a line holds, if it does.
pub fn split(line: &str) -> Option<(&str, &str)> {
    let line = line.trim().trim_end_matches(';').trim_end();
    let is_word = matches!(line, "exit" | "quit" | "help");
    let command = line.strip_prefix(':').or(is_word.then_some(line))?;
    let (name, argument) = command
        .split_once(char::is_whitespace)
        .unwrap_or((command, ""));
    Some((name, argument.trim()))
}

impl Shell {
    pub(super) fn command(&mut self, name: &str, argument: &str) -> Result<()> {
        let session = &mut self.session;
        let no_transaction = "no transaction is open; :begin opens one";
        match (name, argument) {
            ("help" | "h" | "?", _) => match argument.trim_start_matches(':') {
                about if is_shared(about) => self.shared(about, "--help")?,
                _ => terminal::print(HELP)?,
            },
            ("schema", _) => schema::print(session)?,
            ("param" | "params", "") => {
                for (name, value) in session.params.iter() {
                    terminal::print(format_args!("${name} = {value}"))?;
                }
            }
            ("param" | "params", _) => {
                let param = read_param(argument, &session.snapshot()?)?;
                session.params.extend([param]);
            }
            ("format", _) => {
                let unknown = |_| anyhow!("the formats are table, csv, json and jsonl");
                session.format = Format::from_str(argument, true).map_err(unknown)?;
            }
            ("timing", _) => switch(name, &mut session.timing, argument)?,
            ("pager", _) if self.is_interactive => switch(name, &mut self.is_paging, argument)?,
            ("pager", _) => {}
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
            _ if is_shared(name) => self.shared(name, argument)?,
            _ => bail!("there is no command :{name}; :help lists them"),
        }
        Ok(())
    }

    fn shared(&mut self, name: &str, arguments: &str) -> Result<()> {
        let words = shlex::split(arguments).context("a quote is not closed")?;
        let parsed = help::with_examples(Shared::command(), "quipu")
            .try_get_matches_from([name.to_owned()].into_iter().chain(words))
            .and_then(|matches| Shared::from_arg_matches(&matches));
        let command = match parsed {
            Ok(command) => command,
            Err(wrong) if wrong.use_stderr() => {
                terminal::note(wrong.to_string().trim_end());
                return Err(Reported.into());
            }
            Err(help) => {
                let help = help.to_string().replace("\n  quipu ", "\n  :");
                return Ok(terminal::print(help.trim_end())?);
            }
        };
        let only_reads = matches!(
            (name, arguments.split(' ').next()),
            ("fix", Some("list")) | ("ontology", Some(""))
        );
        let (session, started) = (&self.session, Instant::now());
        match command {
            Shared::Ask(question) => question.answer(&Asker {
                graph: session.snapshot()?,
                format: session.format,
                cancel: session.cancel.clone(),
                has_stdin: false,
            })?,
            Shared::Curate(_) if session.transaction.is_some() && !only_reads => {
                bail!(":{name} commits on its own, so :commit or :rollback first")
            }
            Shared::Curate(command) => command.run(&self.site, &session.cancel)?,
        }
        session.note_time(started);
        Ok(())
    }
}

/// Reads `NAME=JSON`, or as in Neo4j's shell `name => expression`.
fn read_param(argument: &str, graph: &Snapshot) -> Result<(String, Value)> {
    let (name, value) = argument
        .split_once('=')
        .or_else(|| argument.split_once(char::is_whitespace))
        .context("expected NAME=JSON")?;
    let value = value.trim_start_matches('>');
    parse_param(&format!("{name}={value}")).or_else(|not_json| {
        let rows = graph.query(&format!("RETURN {value}")).rows();
        let value = rows.ok().and_then(|rows| rows.into_values().pop()?.pop());
        Ok((
            name.trim().trim_start_matches('$').to_owned(),
            value.ok_or(not_json)?,
        ))
    })
}

pub fn is_shared(name: &str) -> bool {
    <Shared as clap::Subcommand>::has_subcommand(name)
}

fn switch(name: &str, setting: &mut bool, argument: &str) -> Result<()> {
    *setting = match argument {
        "" => !*setting,
        "on" => true,
        "off" => false,
        _ => bail!(":{name} takes on or off"),
    };
    let state = if *setting { "on" } else { "off" };
    terminal::note(format_args!("{name} is {state}"));
    Ok(())
}
