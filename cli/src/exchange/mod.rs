//! The commands that import and export knowledge.

use std::path::{Path, PathBuf};

use crate::terminal::{self, counted};
use anyhow::Context;
use anyhow::Result;
use clap::Subcommand;
use clap::{Args, ValueEnum};
use quipu::{CsvOptions, Options};

use crate::site::Site;

#[derive(Subcommand)]
pub enum Command {
    /// Load CSV files with neo4j-admin headers
    Import(ImportArgs),
}

impl Command {
    pub fn run(self, site: Site) -> Result<()> {
        match self {
            Self::Import(args) => import(args, &site.options, &site.path),
        }
    }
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
