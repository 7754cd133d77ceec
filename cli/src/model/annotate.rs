//! `quipu model annotate`.

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use quipu::ingest::{Extraction, Tag, marked_sentences};
use quipu::knowledge::ReportEvidence;
use quipu::model::Span;

use crate::output::write_json;
use crate::site::Site;
use crate::{Reported, terminal};

const EXAMPLES: &str = "\
Examples:
  quipu import attack
  quipu model annotate reports/ > corpus.jsonl
  quipu model train corpus.jsonl --out my-model";

/// The options of `quipu model annotate`.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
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
        let mut out = BufWriter::new(io::stdout());
        let mut print = |evidence: &ReportEvidence| {
            for sentence in marked_sentences(evidence) {
                write_json(&mut out, &sentence)?;
                writeln!(out)?;
            }
            out.flush()
        };
        let (mut printed, mut has_failed) = (Ok(()), false);
        extraction.paths(&self.paths, |outcome| {
            match outcome {
                Ok((evidence, _)) => printed = print(&evidence),
                Err(failure) => {
                    terminal::error(failure);
                    has_failed = true;
                }
            }
            match printed {
                Ok(()) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            }
        })?;
        printed?;
        if has_failed {
            Err(Reported.into())
        } else {
            Ok(())
        }
    }
}
