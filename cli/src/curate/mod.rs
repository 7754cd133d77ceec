//! The commands with which an analyst corrects the graph and its ontology.

mod fix;
mod ontology;

use anyhow::Result;
use clap::Subcommand;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use quipu::ingest::LazyTagger;
use quipu::{Cancel, Database};

use crate::model::ModelArgs;
use crate::site::Site;
use crate::terminal::{self, counted};

/// Past this many, what was forgotten is counted and not named.
const NAMED: usize = 10;

#[derive(Subcommand)]
pub enum Command {
    /// Correct the graph for good: reject, merge, split or relabel; list and undo corrections
    #[command(subcommand)]
    Fix(fix::Command),
    /// Remove a report or an import, and all that rested on it alone
    Forget {
        /// A path or URL, a report's or an import's name, a file's name, or a SHA-256
        #[arg(required = true, value_name = "REPORT")]
        names: Vec<String>,
    },
    /// Extract again from the stored text, with today's model and catalogue
    Reindex(ModelArgs),
    /// Print the database's ontology, or extend it
    Ontology(ontology::OntologyArgs),
}

impl Command {
    /// Runs the command. `cancel` stops a reindex; the others take no time to speak of.
    pub fn run(self, site: &Site, cancel: &Cancel) -> Result<()> {
        match self {
            Self::Fix(command) => command.run(&site.open()?),
            Self::Forget { names } => forget(&site.open()?, &names),
            Self::Reindex(model) => reindex(&site.open()?, &model, cancel),
            Self::Ontology(args) => args.run(site),
        }
    }
}

fn forget(database: &Database, names: &[String]) -> Result<()> {
    let forgotten = database.forget(names)?;
    for (noun, names) in [
        ("report", &forgotten.reports),
        ("import", &forgotten.imports),
    ] {
        if names.len() > NAMED {
            terminal::print(format_args!("Forgot {}.", counted(names.len(), noun)))?;
            continue;
        }
        for name in names.iter().map(|name| terminal::one_line(name)) {
            terminal::print(format_args!("Forgot the {noun} {name}"))?;
        }
    }
    for source in &forgotten.near_copies {
        terminal::warning(format_args!("{source} has nearly the same text, and stays"));
    }
    terminal::note("`quipu compact` removes the forgotten text from the disk");
    Ok(())
}

fn reindex(database: &Database, model: &ModelArgs, cancel: &Cancel) -> Result<()> {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} reports, {eta} left")?;
    let bar = ProgressBar::no_length()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let tagger = LazyTagger::new(|| model.load_tagger());
    let reindexed = (database.reindex(&tagger).threads(model.threads))
        .cancel_with(cancel)
        .on_progress(move |progress| {
            bar.set_length(progress.total as u64);
            bar.set_position(progress.done as u64);
        })
        .run()?;
    Ok(terminal::print(format_args!(
        "Read {} again; {} changed.",
        counted(reindexed.done, "report"),
        reindexed.changed
    ))?)
}
