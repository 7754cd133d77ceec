//! The commands with which an analyst corrects the graph and its ontology.

use std::path::Path;

use crate::terminal;
use anyhow::Result;
use clap::Subcommand;
use quipu::{Error, Ontology, Options, StoreError};

use crate::site::Site;

#[derive(Subcommand)]
pub enum Command {
    /// Print the database's ontology, or the threat ontology if there is no database
    Ontology,
}

impl Command {
    pub fn run(self, site: Site) -> Result<()> {
        match self {
            Self::Ontology => ontology(&site.options, &site.path),
        }
    }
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
