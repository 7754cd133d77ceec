//! The `watch` command.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use quipu::ingest::{Watch, read_source_list};

use super::ingest::tally;
use super::{Meter, Reading, positive_time};
use crate::site::Site;
use crate::{Reported, terminal};

#[derive(Args)]
pub struct WatchArgs {
    /// URLs of feeds or pages, folders, files, or `attack` for ATT&CK
    #[arg(required_unless_present = "list", value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// A file that lists sources, one a line; it is read again for each round
    #[arg(long = "sources", value_name = "FILE")]
    list: Option<PathBuf>,
    /// The time from one round's start to the next
    #[arg(long, visible_alias = "interval", value_name = "TIME", default_value = "1h", value_parser = positive_time)]
    every: Duration,
    /// Run one round and end
    #[arg(long)]
    once: bool,
    /// Where ATT&CK is downloaded from [default: MITRE's repository]
    #[arg(
        long,
        env = "QUIPU_ATTACK_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    attack_url: Option<String>,
    #[command(flatten)]
    reading: Reading,
}

impl WatchArgs {
    pub fn run(self, site: Site) -> Result<()> {
        // A mistake in the command ends it now. Whatever fails later may pass by the next round.
        self.all_sources()?;
        let database = self.reading.open_or_create(&site)?;
        let meter = Meter::new()?;
        let tagger = self.reading.tagger(&meter);
        let ingest = self.reading.ingest(&database, &tagger, &meter);
        let mirror = self.attack_url.clone().filter(|url| !url.is_empty());
        let mut watch = ingest.watch().attack_url(mirror);
        loop {
            match self.round(&mut watch, &meter) {
                outcome if self.once => return outcome,
                Err(error) if terminal::is_closed_pipe(&error) => return Err(error),
                Err(error) if !error.is::<Reported>() => terminal::error(error),
                _ => {}
            }
            watch.wait(self.every)?;
        }
    }

    fn all_sources(&self) -> Result<Vec<PathBuf>> {
        let mut sources = self.sources.clone();
        if let Some(list) = &self.list {
            sources.extend(read_source_list(list).with_context(|| list.display().to_string())?);
            ensure!(!sources.is_empty(), "{} lists no sources", list.display());
        }
        ensure!(
            !sources.iter().any(|source| source.as_os_str() == "-"),
            "standard input cannot be watched: give it to `quipu ingest -`"
        );
        Ok(sources)
    }

    fn round(&self, watch: &mut Watch, meter: &Meter) -> Result<()> {
        let sources = self.all_sources()?;
        meter.start();
        let round = watch.round(&sources);
        meter.stop();
        let round = round?;
        let now = jiff::Timestamp::now().strftime("%FT%TZ");
        let attack = match &round.attack {
            None => "",
            Some(Ok(summary)) if summary.changed() => " Imported ATT&CK.",
            Some(Ok(_)) => " Nothing new in ATT&CK.",
            Some(Err(error)) => {
                terminal::error(error);
                " ATT&CK failed."
            }
        };
        terminal::print(format_args!("{now}{attack} {}", tally(&round.ingested)))?;
        if !round.ingested.failures.is_empty() || matches!(round.attack, Some(Err(_))) {
            return Err(Reported.into());
        }
        Ok(())
    }
}
