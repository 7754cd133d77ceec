//! The commands that answer questions about the graph.

mod report;

use crate::{query, repl};
use anyhow::Result;
use clap::Subcommand;

use crate::site::Site;

#[derive(Subcommand)]
pub enum Command {
    /// Run Cypher statements
    Query(query::QueryArgs),
    /// Open the interactive shell
    Repl(query::SessionArgs),
    /// Print the standard analyses, each with its query
    Report(report::ReportArgs),
}

impl Command {
    pub fn run(self, site: Site) -> Result<()> {
        match self {
            Self::Query(args) => query::run(args, site.open()?),
            Self::Repl(args) => repl::run(args, site.open()?),
            Self::Report(args) => report::run(args, &site.open()?),
        }
    }
}
