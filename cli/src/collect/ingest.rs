//! The `ingest` command.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use quipu::Database;
use quipu::ingest::Ingested;

use super::{Meter, Reading};
use crate::Reported;
use crate::site::Site;
use crate::terminal::{self, counted};

/// The labels that `ingest` lists by name, with their headings.
const HEADLINES: [(&str, &str); 4] = [
    ("ThreatActor", "Actors"),
    ("Malware", "Malware"),
    ("Campaign", "Campaigns"),
    ("Target", "Targets"),
];
const NAMES_SHOWN: usize = 12;
const NEXT_QUERY: &str = "MATCH (a:ThreatActor)-[f:hasAssociatedMalware]->(m:Malware) \
    RETURN a.name, m.name, f.reports ORDER BY f.reports DESC LIMIT 10";

#[derive(Args)]
pub struct IngestArgs {
    /// Reports, archives, folders, URLs of pages or feeds, or - for JSON Lines on stdin
    #[arg(required = true, value_name = "PATH|URL")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl IngestArgs {
    pub fn run(self, site: Site) -> Result<()> {
        let database = self.reading.open_or_create(&site)?;
        let first_report = database.query("MATCH (r:Report) RETURN 1 LIMIT 1");
        let is_first = first_report.fetch_first::<i64>()?.is_none();
        let meter = Meter::new()?;
        let tagger = self.reading.tagger(&meter);
        meter.start();
        let ingest = self.reading.ingest(&database, &tagger, &meter);
        let ingested = ingest.paths(&self.paths);
        meter.stop();
        let ingested = ingested?;

        if is_first && ingested.added > 0 && database.catalogue()?.is_empty() {
            terminal::note(format_args!(
                "note: there is no catalogue yet, so Cozy Bear and APT29 are two actors. \
                 `quipu import{0} attack` gets one, and `quipu reindex{0}` applies it to these reports.",
                db_option(&site.path)
            ));
        }
        let printed = print_findings(&database, &ingested, &site.path);
        if !ingested.failures.is_empty() {
            return Err(Reported.into());
        }
        anyhow::ensure!(
            !ingested.reports.is_empty(),
            "there are no reports in what was given"
        );
        printed
    }
}

/// What an ingest did, in a sentence.
pub fn tally(ingested: &Ingested) -> String {
    let mut tally = format!("Added {}", counted(ingested.added, "report"));
    let others = [
        (ingested.replaced, "replaced"),
        (ingested.removed, "removed"),
        (ingested.unchanged, "already in the graph"),
        (ingested.forgotten, "left out as forgotten"),
        (ingested.failures.len(), "failed"),
    ];
    for (count, what) in others.into_iter().filter(|(count, _)| *count > 0) {
        tally += &format!("; {count} {what}");
    }
    tally + "."
}

fn print_findings(database: &Database, ingested: &Ingested, path: &Path) -> Result<()> {
    terminal::print(tally(ingested))?;
    if ingested.reports.is_empty() {
        return Ok(());
    }

    terminal::print("")?;
    let snapshot = database.snapshot()?;
    for (label, heading) in HEADLINES {
        let mut names = snapshot.mentioned_in(&ingested.reports, label)?;
        let count = names.len();
        if count > NAMES_SHOWN {
            names.truncate(NAMES_SHOWN);
            names.push("…".to_owned());
        }
        terminal::print(format!("{heading:9} {count:>5}  {}", names.join(", ")).trim_end())?;
    }
    Ok(terminal::print(format_args!(
        "\nTry next:\n  quipu query{} \"{NEXT_QUERY}\"",
        db_option(path)
    ))?)
}

/// The option that leads a pasted command to this database.
fn db_option(path: &Path) -> String {
    let text = path.to_string_lossy();
    if path == Path::new(crate::DEFAULT_DB) && std::env::var_os("QUIPU_DB").is_none() {
        String::new()
    } else if text
        .chars()
        .all(|c| c.is_alphanumeric() || "/._-:".contains(c))
    {
        format!(" --db {text}")
    } else {
        format!(" --db '{}'", text.replace('\'', r"'\''"))
    }
}
