//! The `extract` command.

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use quipu::ingest::{Extraction, LazyTagger};

use super::Reading;
use crate::output::write_json;
use crate::site::Site;
use crate::{Reported, terminal};

const EXAMPLES: &str = "\
Examples:
  quipu extract report.pdf
  echo '{\"text\": \"APT29 used SUNBURST.\"}' | quipu extract -
  quipu extract --db intel.db shard-1/ > shard-1.jsonl    # with that database's catalogue";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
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
        let mut out = BufWriter::with_capacity(64 << 10, io::stdout());
        let mut printed = Ok(());
        let mut has_failed = false;
        extraction.paths(&self.paths, |outcome| {
            match outcome {
                Ok((evidence, warnings)) => {
                    for warning in warnings {
                        terminal::warning(format_args!("{}: {warning}", evidence.source));
                    }
                    printed = write_json(&mut out, &evidence)
                        .and_then(|()| writeln!(out))
                        .and_then(|()| out.flush());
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
}
