//! The command that serves the explorer and Bolt.

use anyhow::Result;
use clap::Subcommand;

use crate::site::Site;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _: Site) -> Result<()> {
        match self {}
    }
}
