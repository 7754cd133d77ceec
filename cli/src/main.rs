//! The `quipu` command: its arguments, and how outcomes become exit codes.

mod allocator;
mod ask;
mod collect;
mod curate;
mod exchange;
mod model;
mod output;
mod query;
mod repl;
mod script;
mod serve;
mod site;
mod terminal;
mod upkeep;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use quipu::Options;

use crate::site::Site;

const DEFAULT_DB: &str = "quipu.db";

const EXAMPLES: &str = "\
Examples:
  quipu import attack
  quipu ingest reports/
  quipu show APT29
  quipu why APT29 WellMess
  quipu query 'MATCH (a:ThreatActor)-[:hasAssociatedMalware]->(m) RETURN a.name, m.name'
  quipu repl
  quipu serve

Exit status: 0 if all was done, 1 if something failed, 2 for wrong usage.";

/// Turns threat reports into a knowledge graph that answers Cypher
#[derive(Parser)]
#[command(name = "quipu", version, after_help = EXAMPLES)]
struct Cli {
    /// The database's directory [default: quipu.db]
    #[arg(long, global = true, env = "QUIPU_DB", value_name = "DIR")]
    db: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make an empty database
    Init(upkeep::InitArgs),
    #[command(flatten)]
    Collect(collect::Command),
    #[command(flatten)]
    Exchange(exchange::Command),
    #[command(flatten)]
    Ask(ask::Command),
    #[command(flatten)]
    Curate(curate::Command),
    #[command(flatten)]
    Serve(serve::Command),
    #[command(flatten)]
    Worker(worker::Command),
    /// Train, evaluate, fetch or time the tagger, or mark reports to train it on
    #[command(subcommand)]
    Model(model::ModelCommand),
    /// Verify every file of the database
    Check,
    /// Copy a consistent snapshot of the database, even while it is being written
    Backup {
        /// A new or empty directory
        dir: PathBuf,
    },
    /// Rewrite the database to give space back
    Compact,
    /// Print a script that completes commands and options in a shell
    #[command(after_help = "Example:\n  source <(quipu completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// A failure whose causes are on stderr already.
#[derive(Debug)]
struct Reported;

impl std::fmt::Display for Reported {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("see the errors above")
    }
}

impl std::error::Error for Reported {}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if terminal::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            if !error.is::<Reported>() {
                terminal::error(error);
            }
            ExitCode::FAILURE
        }
    }
}

fn run(Cli { db, command }: Cli) -> Result<()> {
    // An import uses each of its large buffers once.
    if !matches!(command, Command::Exchange(_)) {
        allocator::keep_freed_memory();
    }
    let site = Site {
        is_named: db.is_some(),
        path: db.unwrap_or_else(|| DEFAULT_DB.into()),
        options: Options::new()
            .on_wait(|holder| terminal::note(format_args!("waiting for {holder}"))),
    };
    match command {
        Command::Init(args) => upkeep::init(args, site.options, &site.path),
        Command::Collect(command) => command.run(site),
        Command::Exchange(command) => command.run(site),
        Command::Ask(command) => command.run(site),
        Command::Curate(command) => command.run(site),
        Command::Serve(command) => command.run(site),
        Command::Worker(command) => command.run(site),
        Command::Model(command) => command.run(&site),
        Command::Check => upkeep::check(&site.open()?),
        Command::Backup { dir } => upkeep::backup(&site.open()?, &dir),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "quipu", &mut script);
            Ok(terminal::print(String::from_utf8(script)?.trim_end())?)
        }
        Command::Compact => Ok(site.open()?.compact()?),
    }
}
