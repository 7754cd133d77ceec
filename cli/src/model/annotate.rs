//! `quipu model annotate`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use quipu::ingest::{Extraction, Tag, marked_sentences};
use quipu::model::Span;

use crate::collect::print_each;
use crate::output::write_json_line;
use crate::site::Site;

/// The options of `quipu model annotate`.
#[derive(Args)]
pub struct AnnotateArgs {
    /// Reports, archives or folders
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

/// Leaves every name to the catalogue and the rules.
struct NoTagger;

impl Tag for NoTagger {
    fn tag(&self, sentences: &[&str]) -> quipu::model::Result<Vec<Vec<Span>>> {
        Ok(vec![Vec::new(); sentences.len()])
    }
}

impl AnnotateArgs {
    pub(super) fn run(&self, site: &Site) -> Result<()> {
        let catalogue = site.open()?.catalogue()?;
        ensure!(
            !catalogue.names.is_empty(),
            "the database at {} has no catalogue to mark names from: run `quipu import attack` first",
            site.path.display()
        );
        let extraction = Extraction::new(&NoTagger)
            .catalogue(catalogue)
            .reader(crate::worker::reader());
        print_each(extraction, &self.paths, |out, evidence| {
            let sentences = marked_sentences(evidence);
            sentences
                .iter()
                .try_for_each(|one| write_json_line(out, one))
        })
    }
}
