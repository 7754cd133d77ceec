//! The commands that import and export knowledge.

mod export;
mod import;

use anyhow::Result;
use clap::Subcommand;

use crate::site::Site;

#[derive(Subcommand)]
pub enum Command {
    /// Read ATT&CK, STIX, MISP, RDF, CSV or the output of `extract` into the graph
    Import(import::ImportArgs),
    /// Write the graph, or a part of it, as STIX, RDF, CSV, GraphML or a Navigator layer
    Export(export::ExportArgs),
}

impl Command {
    pub fn run(self, site: Site) -> Result<()> {
        match self {
            Self::Import(args) => import::run(args, &site),
            Self::Export(args) => export::run(args, &site),
        }
    }
}

/// `1 entity`, `2 entities`.
fn entities(number: usize) -> String {
    format!("{number} entit{}", if number == 1 { "y" } else { "ies" })
}

/// Ends the process as clap does for arguments that do not go together.
fn wrong_usage(message: &str) -> ! {
    clap::Error::raw(
        clap::error::ErrorKind::ArgumentConflict,
        format!("{message}\n"),
    )
    .exit()
}
