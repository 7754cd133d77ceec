//! The hidden command through which a process parses documents for another.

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
