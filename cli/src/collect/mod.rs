//! The commands that read reports, and the options that they share.

mod extract;
mod ingest;
mod progress;
mod watch;

use std::time::Duration;

use anyhow::Result;
use clap::{Args, Subcommand};
use quipu::Database;
use quipu::ingest::{Ingest, LazyTagger, WebOptions};
use quipu::knowledge::Tlp;

pub use self::extract::print_each;
use self::progress::Meter;
use crate::model::ModelArgs;
use crate::site::Site;

#[derive(Subcommand)]
pub enum Command {
    /// Read reports into the graph, and print what was found
    Ingest(ingest::IngestArgs),
    /// Print what ingest would store, as JSON Lines, and write no database
    Extract(extract::ExtractArgs),
    /// Collect from feeds, pages, folders and ATT&CK, again and again
    Watch(watch::WatchArgs),
}

impl Command {
    pub fn run(self, site: Site) -> Result<()> {
        match self {
            Self::Ingest(args) => args.run(site),
            Self::Extract(args) => args.run(site),
            Self::Watch(args) => args.run(site),
        }
    }
}

/// How reports are fetched and read.
#[derive(Args)]
struct Reading {
    /// Mark the reports; a stricter marking stands
    #[arg(long, value_name = "LEVEL", value_parser = crate::marking::Level)]
    tlp: Option<Tlp>,
    #[command(flatten)]
    model: ModelArgs,
    /// How long a server may be silent
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = positive_time, help_heading = WEB)]
    timeout: Duration,
    /// The least time between two requests to one host
    #[arg(long, value_name = "TIME", default_value = "500ms", value_parser = time, help_heading = WEB)]
    delay: Duration,
    /// Fetch even what a site's robots.txt forbids
    #[arg(long, help_heading = WEB)]
    ignore_robots: bool,
    /// Follow links to names that only the proxy can resolve, since it keeps out of private networks itself
    #[arg(long, help_heading = WEB)]
    trust_proxy: bool,
}

const WEB: &str = "The web";

impl Reading {
    fn web(&self) -> WebOptions {
        let mut web = WebOptions::default();
        web.timeout = self.timeout;
        web.delay = self.delay;
        web.obeys_robots = !self.ignore_robots;
        web.trusts_proxy = self.trust_proxy;
        web
    }

    fn tagger<'a>(&'a self, meter: &'a Meter) -> LazyTagger<'a> {
        LazyTagger::new(|| meter.aside(|| self.model.load_tagger()))
    }

    fn open_or_create(&self, site: &Site) -> Result<Database> {
        let options = site.options.clone().threads(self.model.threads);
        Ok(options.open_or_create(&site.path)?)
    }

    fn ingest<'a>(
        &self,
        into: &'a Database,
        tagger: &'a LazyTagger,
        meter: &'a Meter,
    ) -> Ingest<'a> {
        into.ingest(tagger)
            .reader(crate::worker::reader())
            .web(self.web())
            .tlp(self.tlp)
            .on_progress(|progress| meter.show(&progress))
    }
}

/// A length of time: seconds, or the likes of `500ms`, `15m`, `1h30m` and `1d`.
fn time(text: &str) -> Result<Duration, String> {
    let seconds = || Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let with_units = || {
        let days = jiff::SpanRelativeTo::days_are_24_hours();
        let span: jiff::Span = text.parse().ok()?;
        span.to_duration(days).ok()?.try_into().ok()
    };
    let time = seconds().or_else(with_units);
    time.filter(|time| time.as_secs() < 1 << 32)
        .ok_or_else(|| "write a time such as 30s, 15m, 6h or 1d".into())
}

fn positive_time(text: &str) -> Result<Duration, String> {
    Some(time(text)?)
        .filter(|time| !time.is_zero())
        .ok_or_else(|| "it must be more than zero".into())
}
