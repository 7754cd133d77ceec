//! The `extract` command.

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use quipu::ingest::{Extraction, LazyTagger};
use quipu::knowledge::ReportEvidence;

use super::Reading;
use crate::output::{Screen, write_json_line};
use crate::site::Site;
use crate::{Reported, terminal};

#[derive(Args)]
pub struct ExtractArgs {
    /// Reports, archives, folders, URLs of pages or feeds, or - for JSON Lines on stdin
    #[arg(required = true, value_name = "PATH|URL")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl ExtractArgs {
    pub fn run(self, site: Site) -> Result<()> {
        let tagger = LazyTagger::new(|| self.reading.model.load_tagger());
        let mut extraction = Extraction::new(&tagger)
            .threads(self.reading.model.threads)
            .reader(crate::worker::reader())
            .web(self.reading.web())
            .tlp(self.reading.tlp);
        // `QUIPU_DB` may be set for a database that a later command will make.
        let is_from_environment = std::env::var_os("QUIPU_DB").is_some_and(|db| db == site.path);
        if site.is_named && (site.path.exists() || !is_from_environment) {
            extraction = extraction.catalogue_of(&site.open()?)?;
        }
        print_each(extraction, &self.paths, |out, evidence| {
            write_json_line(out, evidence)
        })
    }
}

/// Prints what each document gives as soon as it is known, and names those that fail.
pub fn print_each(
    extraction: Extraction,
    paths: &[PathBuf],
    print: impl Fn(&mut BufWriter<Screen>, &ReportEvidence) -> io::Result<()> + Sync,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, Screen);
    let (mut printed, mut has_failed) = (Ok(()), false);
    extraction.paths(paths, |outcome| {
        match outcome {
            Ok((evidence, warnings)) => {
                for warning in warnings {
                    terminal::warning(format_args!("{}: {warning}", evidence.source));
                }
                printed = print(&mut out, &evidence).and_then(|()| out.flush());
            }
            Err(failure) => {
                terminal::error(failure);
                has_failed = true;
            }
        }
        if printed.is_ok() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    })?;
    if has_failed {
        return Err(Reported.into());
    }
    Ok(printed?)
}
