//! `quipu import`: its arguments and its summary.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use quipu::exchange::{ImportSummary, ImportedSource, Sources, download_attack};
use quipu::knowledge::Tlp;
use quipu::{CsvOptions, Stored};

use super::{entities, wrong_usage};
use crate::site::Site;
use crate::terminal::{self, counted};

/// With more sources than this, each gets one line.
const DETAILED_SOURCES: usize = 20;

#[derive(Args)]
pub struct ImportArgs {
    /// Files or folders, gzipped or not; `-` for stdin; or `attack` to download Enterprise ATT&CK
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Mark all of it. A stricter marking in a file holds
    #[arg(long, value_name = "LEVEL", value_parser = crate::marking::Level)]
    tlp: Option<Tlp>,
    /// A mirror for `import attack` to download from
    #[arg(long, env = "QUIPU_ATTACK_URL", hide_env_values = true)]
    url: Option<String>,
    /// The type of the values in the `:ID` columns of CSV
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    id_type: IdType,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum IdType {
    #[default]
    String,
    Integer,
}

pub fn run(args: ImportArgs, site: &Site) -> Result<()> {
    // Reading comes first, so that a bad file leaves no empty database behind.
    let sources = match &args.files[..] {
        [only] if only.as_os_str() == "attack" => {
            terminal::note("Downloading ATT&CK.");
            download_attack(args.url.as_deref().filter(|url| !url.is_empty()))?
        }
        files if files.iter().any(|file| file.as_os_str() == "attack") => {
            wrong_usage("`import attack` takes no files beside it; a file of that name is ./attack")
        }
        files => Sources::from_paths(files)?,
    };
    let csv = CsvOptions {
        integer_ids: args.id_type == IdType::Integer,
    };
    let database = site.options.open_or_create(&site.path)?;
    Ok(print(
        &database.import(sources.tlp(args.tlp).csv_options(csv))?,
    )?)
}

fn print(summary: &ImportSummary) -> io::Result<()> {
    if let Some(rows) = summary.rows {
        let (nodes, edges) = (
            counted(rows.nodes, "node"),
            counted(rows.edges, "relationship"),
        );
        terminal::print(format_args!("Imported {nodes} and {edges}."))?;
    }
    if summary.rows.is_none() && summary.sources.is_empty() && summary.reports.is_empty() {
        terminal::print("There was nothing to import.")?;
    }
    for source in &summary.sources {
        print_source(source, summary.sources.len() <= DETAILED_SOURCES)?;
    }
    if !summary.reports.is_empty() {
        let count = |stored| {
            summary
                .reports
                .iter()
                .filter(|other| **other == stored)
                .count()
        };
        let [added, replaced, unchanged] =
            [Stored::Added, Stored::Replaced, Stored::Unchanged].map(count);
        let reports = counted(summary.reports.len(), "report");
        terminal::print(format_args!(
            "Read {reports}: {added} new, {replaced} replaced, {unchanged} unchanged."
        ))?;
    }
    if !summary.left_out.is_empty() {
        terminal::print("Left out:")?;
        for (kind, count) in by_count(&summary.left_out) {
            terminal::print(format_args!("{count:>8}  {}", terminal::one_line(kind)))?;
        }
    }
    Ok(())
}

fn print_source(source: &ImportedSource, in_detail: bool) -> io::Result<()> {
    let format = Some(source.format.clone()).filter(|format| !source.name.starts_with(format));
    let notes: Vec<_> = format
        .into_iter()
        .chain(source.tlp.map(|tlp| format!("up to TLP:{tlp}")))
        .collect();
    let what = match notes.join(", ") {
        notes if notes.is_empty() => terminal::one_line(&source.name),
        notes => terminal::one_line(&format!("{} ({notes})", source.name)),
    };
    let verb = match source.stored {
        Stored::Added => "Imported",
        Stored::Replaced => "Updated",
        Stored::Unchanged if source.is_outdated => {
            return terminal::print(format_args!(
                "Skipped {what}: the graph has a newer release."
            ));
        }
        Stored::Unchanged => return terminal::print(format_args!("Unchanged: {what}.")),
    };
    let [listed, stated] =
        [&source.entities, &source.facts].map(|counts| counts.values().sum::<usize>());
    terminal::print(format_args!(
        "{verb} {what}: {} and {}.",
        entities(listed),
        counted(stated, "fact")
    ))?;
    if let [listed, stated] = source.dropped
        && listed + stated > 0
    {
        terminal::print(format_args!(
            "  It no longer has {} and {}.",
            entities(listed),
            counted(stated, "fact")
        ))?;
    }
    for counts in [&source.entities, &source.facts] {
        let parts: Vec<_> = by_count(counts)
            .map(|(name, count)| format!("{count} {name}"))
            .collect();
        if in_detail && !parts.is_empty() {
            terminal::paragraph("  ", &parts.join(", "))?;
        }
    }
    Ok(())
}

fn by_count(counts: &BTreeMap<String, usize>) -> impl Iterator<Item = (&String, &usize)> {
    let mut sorted: Vec<_> = counts.iter().collect();
    sorted.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    sorted.into_iter()
}
