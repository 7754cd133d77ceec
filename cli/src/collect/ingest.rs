//! The `ingest` and `extract` commands.

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use quipu::ingest::{Extraction, Ingested, Progress, panic_is_contained};
use quipu::{Database, Options};

use crate::Reported;
use crate::model::ModelArgs;
use crate::output::write_json;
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
    /// Reports (PDF, HTML, text, Markdown, JSON Lines), folders of them, or - for JSON Lines on stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    model: ModelArgs,
}

pub fn ingest(args: IngestArgs, options: Options, path: &Path) -> Result<()> {
    silence_contained_panics();
    let tagger = args.model.load_tagger()?;
    let database = options.threads(args.model.threads).open_or_create(path)?;

    let style = ProgressStyle::with_template("Reading {wide_bar} {pos}/{len} files, {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style);
    let show = |progress: Progress| {
        bar.set_length(progress.total as u64);
        bar.set_position(progress.done as u64);
        for warning in progress.warnings {
            bar.suspend(|| terminal::warning(format_args!("{}: {warning}", progress.source)));
        }
        if let Err(failure) = progress.outcome {
            bar.suspend(|| terminal::error(failure));
        }
    };
    let ingested = database
        .ingest(&tagger)
        .on_progress(show)
        .paths(&args.paths);
    bar.finish_and_clear();
    let ingested = ingested?;

    let printed = print_findings(&database, &ingested, path);
    if !ingested.failures.is_empty() {
        return Err(Reported.into());
    }
    anyhow::ensure!(
        !ingested.reports.is_empty(),
        "there are no reports in what was given"
    );
    printed
}

fn print_findings(database: &Database, ingested: &Ingested, path: &Path) -> Result<()> {
    let mut tally = format!("Added {}", counted(ingested.added, "report"));
    let others = [
        (ingested.replaced, "replaced"),
        (ingested.unchanged, "already in the graph"),
        (ingested.failures.len(), "failed"),
    ];
    for (count, what) in others.into_iter().filter(|(count, _)| *count > 0) {
        tally += &format!("; {count} {what}");
    }
    terminal::print(format_args!("{tally}."))?;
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

pub fn extract(args: IngestArgs) -> Result<()> {
    silence_contained_panics();
    let tagger = args.model.load_tagger()?;
    let mut out = BufWriter::new(io::stdout());
    let mut printed = Ok(());
    let mut has_failed = false;
    Extraction::new(&tagger)
        .threads(args.model.threads)
        .paths(&args.paths, |outcome| {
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
        Err(Reported.into())
    } else {
        Ok(printed?)
    }
}

/// A parser that panics on a damaged file is reported as that file's failure, and nothing more.
fn silence_contained_panics() {
    let default = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        if !panic_is_contained() {
            default(info);
        }
    }));
}
