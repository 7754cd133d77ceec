//! The `quipu` command: its arguments, and how outcomes become exit codes.

mod allocator;
mod ingest;
mod model;
mod output;
mod query;
mod repl;
mod report;
mod script;
mod terminal;
mod upkeep;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{Parser, Subcommand};
use quipu::{Database, Options};

const DEFAULT_DB: &str = "quipu.db";

const EXAMPLES: &str = "\
Examples:
  quipu ingest reports/
  quipu report
  quipu query 'MATCH (a:ThreatActor)-[:hasAssociatedMalware]->(m) RETURN a.name, m.name'
  quipu repl

Exit status: 0 if all was done, 1 if something failed, 2 for wrong usage.";

/// Turns threat reports into a knowledge graph that answers Cypher
#[derive(Parser)]
#[command(name = "quipu", version, after_help = EXAMPLES)]
struct Cli {
    /// The database's directory
    #[arg(long, global = true, env = "QUIPU_DB", default_value = DEFAULT_DB, value_name = "DIR")]
    db: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make an empty database
    Init(upkeep::InitArgs),
    /// Read reports into the graph, and print what was found
    Ingest(ingest::IngestArgs),
    /// Print what ingest would store, as JSON Lines, and write no database
    Extract(ingest::IngestArgs),
    /// Load CSV files with neo4j-admin headers
    Import(upkeep::ImportArgs),
    /// Run Cypher statements
    Query(query::QueryArgs),
    /// Open the interactive shell
    Repl(query::SessionArgs),
    /// Print the standard analyses, each with its query
    Report(report::ReportArgs),
    /// Train, evaluate, fetch or time the tagger
    #[command(subcommand)]
    Model(model::ModelCommand),
    /// Print the database's ontology, or the threat ontology if there is no database
    Ontology,
    /// Verify every file of the database
    Check,
    /// Copy a consistent snapshot of the database, even while it is being written
    Backup {
        /// A new or empty directory
        dir: PathBuf,
    },
    /// Rewrite the database to give space back
    Compact,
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
    if !matches!(command, Command::Import(_)) {
        allocator::keep_freed_memory();
    }
    let options =
        Options::new().on_wait(|holder| terminal::note(format_args!("waiting for {holder}")));
    let open = || open(&options, &db);
    match command {
        Command::Init(args) => upkeep::init(args, options, &db),
        Command::Ingest(args) => ingest::ingest(args, options, &db),
        Command::Extract(args) => ingest::extract(args),
        Command::Import(args) => upkeep::import(args, &options, &db),
        Command::Query(args) => query::run(args, open()?),
        Command::Repl(args) => repl::run(args, open()?),
        Command::Report(args) => report::run(args, &open()?),
        Command::Model(command) => command.run(),
        Command::Ontology => upkeep::ontology(&options, &db),
        Command::Check => upkeep::check(&open()?),
        Command::Backup { dir } => upkeep::backup(&open()?, &dir),
        Command::Compact => Ok(open()?.compact()?),
    }
}

fn open(options: &Options, path: &std::path::Path) -> Result<Database> {
    options.open(path).map_err(|error| match error {
        quipu::Error::Store(quipu::StoreError::NotFound(_)) => {
            anyhow!(
                "{error}: make one with `quipu ingest` or `quipu init`, or name another with --db"
            )
        }
        other => other.into(),
    })
}
