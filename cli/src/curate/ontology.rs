//! `quipu ontology`: printing the ontology, and adding to it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use quipu::{Database, Error, Ontology, StoreError};

use crate::site::Site;
use crate::terminal::{self, counted};

#[derive(Args)]
pub struct OntologyArgs {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Add your own labels and relations to a database, empty or filled
    Extend {
        /// TOML with `[[entity]]` and `[[relation]]` tables, as `quipu ontology` prints them
        file: PathBuf,
    },
}

impl OntologyArgs {
    pub fn run(self, site: &Site) -> Result<()> {
        match self.action {
            None => print(site),
            Some(Action::Extend { file }) => extend(&site.open()?, &file),
        }
    }
}

fn print(site: &Site) -> Result<()> {
    let text = match site.options.open(&site.path) {
        Ok(database) => database
            .ontology()?
            .map(|ontology| ontology.text().to_owned()),
        Err(Error::Store(StoreError::NotFound(_))) => {
            terminal::note(format_args!(
                "no database at {}; a new one would have this ontology",
                site.path.display()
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

fn extend(database: &Database, file: &Path) -> Result<()> {
    let before = database.ontology()?;
    let extend = || anyhow::Ok(database.extend_ontology(&std::fs::read_to_string(file)?)?);
    let after = extend().with_context(|| file.display().to_string())?;
    let size = |ontology: &Ontology| {
        let forms = ontology.relations().iter().flat_map(|one| one.forms());
        [
            ontology.entities().len(),
            ontology.relations().len(),
            forms.count(),
        ]
    };
    let (before, after) = (
        before.as_deref().map(size).unwrap_or_default(),
        size(&after),
    );
    let [labels, relations, forms] = [0, 1, 2].map(|sort| after[sort].saturating_sub(before[sort]));
    Ok(terminal::print(format_args!(
        "Added {} and {}, allowing {} of fact.",
        counted(labels, "label"),
        counted(relations, "relation"),
        counted(forms, "new form"),
    ))?)
}
