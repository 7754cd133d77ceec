//! The `quipu` command: its arguments, and how outcomes become exit codes.

mod allocator;
mod ask;
mod collect;
mod curate;
mod exchange;
mod help;
mod marking;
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
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use quipu::{Cancel, Options};

use crate::site::Site;

const DEFAULT_DB: &str = "quipu.db";

/// Turns threat reports into a knowledge graph that answers Cypher
#[derive(Parser)]
#[command(name = "quipu", version)]
struct Cli {
    /// The database's directory [default: quipu.db]
    #[arg(long, global = true, env = "QUIPU_DB", value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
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
    /// Open the graph to your browser, and to Neo4j's drivers
    Serve(serve::ServeArgs),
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
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Parse documents for the program that started this one
    #[command(hide = true)]
    Worker,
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
    terminal::obey_no_color();
    let matches = help::with_examples(Cli::command(), "quipu").get_matches();
    match run(Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())) {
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
    worker::silence_contained_panics();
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
        Command::Curate(command) => command.run(&site, &Cancel::default()),
        Command::Serve(args) => serve::run(args, site),
        Command::Model(command) => command.run(&site),
        Command::Check => upkeep::check(&site.open()?),
        Command::Backup { dir } => upkeep::backup(&site.open()?, &dir),
        Command::Compact => Ok(site.open()?.compact()?),
        Command::Completions { shell } => print_completions(shell),
        Command::Worker => worker::serve(),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // The generators would offer hidden commands too.
    let all = Cli::command();
    let mut offered = clap::Command::new("quipu")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(all.get_subcommands().filter(|one| !one.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut offered, "quipu", &mut script);
    // With two colons, zsh completes no option that follows a list of paths or words.
    let script = String::from_utf8(script)?.replace("\n'*::", "\n'*:");
    Ok(terminal::print(script.trim_end())?)
}
