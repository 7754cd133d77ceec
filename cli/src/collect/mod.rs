//! The commands that read reports.

mod ingest;

use anyhow::Result;
use clap::Subcommand;

use crate::site::Site;

#[derive(Subcommand)]
pub enum Command {
    /// Read reports into the graph, and print what was found
    Ingest(ingest::IngestArgs),
    /// Print what ingest would store, as JSON Lines, and write no database
    Extract(ingest::IngestArgs),
}

impl Command {
    pub fn run(self, site: Site) -> Result<()> {
        match self {
            Self::Ingest(args) => ingest::ingest(args, site.options, &site.path),
            Self::Extract(args) => ingest::extract(args),
        }
    }
}
