//! The commands that make, load, describe, verify and copy a database.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use quipu::{CsvOptions, Database, Error, Ontology, Options, StoreError};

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

#[derive(Args)]
pub struct ImportArgs {
    /// Files of nodes and of relationships, in any order
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The type of the values in `:ID` columns
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    id_type: IdType,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum IdType {
    #[default]
    String,
    Integer,
}

pub fn import(args: ImportArgs, options: &Options, path: &Path) -> Result<()> {
    // A mistyped name should leave no empty database behind.
    for file in &args.files {
        std::fs::metadata(file).with_context(|| file.display().to_string())?;
    }
    let csv = CsvOptions {
        integer_ids: args.id_type == IdType::Integer,
    };
    let imported = options
        .open_or_create(path)?
        .import_csv(&args.files, &csv)?;
    let (nodes, edges) = (
        counted(imported.nodes, "node"),
        counted(imported.edges, "relationship"),
    );
    Ok(terminal::print(format_args!(
        "Imported {nodes} and {edges}."
    ))?)
}

pub fn ontology(options: &Options, path: &Path) -> Result<()> {
    let text = match options.open(path) {
        Ok(database) => database
            .ontology()?
            .map(|ontology| ontology.text().to_owned()),
        Err(Error::Store(StoreError::NotFound(_))) => {
            terminal::note(format_args!(
                "no database at {}; a new one would have this ontology",
                path.display()
            ));
            Some(Ontology::threat().text().to_owned())
        }
        Err(error) => return Err(error.into()),
    };
    let text = text
        .as_deref()
        .unwrap_or("# This database has no ontology, and takes any graph.");
    Ok(terminal::print(text.trim_end())?)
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
