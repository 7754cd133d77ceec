//! The commands that make, verify and copy a database.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use quipu::{Database, Ontology, Options};

use crate::terminal::{self, counted};

#[derive(Args)]
pub struct InitArgs {
    /// An ontology file, or `none` to accept any graph [default: the threat ontology]
    #[arg(long, value_name = "FILE|none")]
    ontology: Option<PathBuf>,
}

pub fn init(args: InitArgs, options: Options, path: &Path) -> Result<()> {
    let options = match args.ontology {
        None => options,
        Some(none) if none.as_os_str() == "none" => options.ontology(None),
        Some(file) => {
            let read = || anyhow::Ok(Ontology::parse(&std::fs::read_to_string(&file)?)?);
            options.ontology(Some(read().with_context(|| file.display().to_string())?))
        }
    };
    options.create(path)?;
    terminal::note(format_args!("made a database at {}", path.display()));
    Ok(())
}

pub fn check(database: &Database) -> Result<()> {
    let checked = database.check()?;
    Ok(terminal::print(format_args!(
        "ok: {} and {}, in {} of {}",
        counted(checked.nodes, "node"),
        counted(checked.edges, "relationship"),
        counted(checked.files, "file"),
        indicatif::DecimalBytes(checked.bytes),
    ))?)
}

pub fn backup(database: &Database, to: &Path) -> Result<()> {
    database.backup(to)?;
    terminal::note(format_args!("copied the database to {}", to.display()));
    Ok(())
}
