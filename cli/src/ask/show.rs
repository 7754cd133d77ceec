//! The `show` command: an entity's profile.

use std::io;

use anyhow::Result;
use clap::Args;
use quipu::insight::{OBSERVABLES, Profile, Related, Support};
use quipu::knowledge::Tlp;

use super::options::FormatArg;
use super::{Asker, abridged, cell, dated, list_cell, marked};
use crate::output::{Format, Printer, Sheet, print_json};
use crate::terminal::counted;

/// The width of the column of headings.
const MARGIN: usize = 16;
const EXAMPLES: usize = 6;
const DESCRIPTION_CHARS: usize = 400;

#[derive(Args)]
pub struct ShowArgs {
    /// A name or an alias in any spelling, or Label:Name
    #[arg(required = true)]
    name: Vec<String>,
    /// The most items of each list on the screen; JSON and CSV have them all
    #[arg(long, default_value_t = 15, value_name = "N")]
    limit: usize,
    /// Cut nothing short
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    #[command(flatten)]
    format: FormatArg,
}

pub fn run(args: ShowArgs, asker: &Asker) -> Result<()> {
    let entity = asker.entity(&args.name)?;
    let profile = asker.graph.profile(&entity)?;
    let limit = if args.all {
        usize::MAX
    } else {
        args.limit.max(1)
    };
    match asker.format(&args.format) {
        Format::Table => Sheet::print(|sheet| print(sheet, &profile, limit))?,
        Format::Csv => print_csv(&profile)?,
        Format::Json => print_json(&[profile])?,
        Format::Jsonl => print_json(&profile)?,
    }
    Ok(())
}

fn print(sheet: &mut Sheet, profile: &Profile, limit: usize) -> io::Result<()> {
    let entity = &profile.entity;
    let id = profile
        .external_id
        .as_ref()
        .filter(|id| **id != entity.name);
    let id = id.map(|id| format!(", {id}")).unwrap_or_default();
    let tlp = profile.tlp.filter(|&tlp| tlp > Tlp::Clear);
    let tlp = tlp.map(|tlp| format!(" [TLP:{tlp}]")).unwrap_or_default();
    sheet.heading(format_args!("{entity} ({}{id}){tlp}", entity.label))?;
    if let Some(description) = &profile.description {
        match description.char_indices().nth(DESCRIPTION_CHARS) {
            Some((end, _)) if limit < usize::MAX => {
                sheet.paragraph("", &format!("{}…", &description[..end]))?;
            }
            _ => sheet.paragraph("", description)?,
        }
    }
    sheet.gap()?;

    let mut list = |heading: &str, items: &[String], limit| {
        let lead = format!("{:MARGIN$} ", format!("{heading} ({})", items.len()));
        match items {
            [] => Ok(()),
            _ => sheet.paragraph(&lead, &abridged(items, limit)),
        }
    };
    list("Aliases", &profile.aliases, limit)?;
    for section in &profile.sections {
        let names: Vec<_> = section.facts.iter().map(with_count).collect();
        let is_value = |fact: &Related| OBSERVABLES.contains(&&*fact.entity.label);
        let are_values = section.facts.iter().all(is_value);
        list(
            &section.heading,
            &names,
            if are_values { few(limit) } else { limit },
        )?;
    }
    list(
        "Imports",
        &profile.imports.iter().map(marked).collect::<Vec<_>>(),
        limit,
    )?;
    if profile.sections.is_empty() {
        sheet.line("No facts.")?;
    }
    print_timeline(sheet, profile, limit)?;

    if !profile.similar.is_empty() {
        sheet.gap()?;
        sheet.heading("Similar")?;
    }
    for similar in &profile.similar {
        let shared = abridged(&similar.shared, few(limit));
        let lead = format!("  {:.2}  ", similar.score);
        sheet.paragraph(&lead, &format!("{}: shares {shared}", similar.entity))?;
    }
    Ok(())
}

/// The limit of a list that only gives examples.
fn few(limit: usize) -> usize {
    if limit < usize::MAX {
        limit.min(EXAMPLES)
    } else {
        limit
    }
}

/// A name, with `?` if its fact is doubtful, and how many reports state that if several do.
fn with_count(fact: &Related) -> String {
    let confidence = fact.support.confidence.unwrap_or(1.0);
    let doubt = if confidence < Support::DOUBTFUL_BELOW {
        "?"
    } else {
        ""
    };
    match fact.support.reports {
        0 | 1 => format!("{}{doubt}", fact.entity),
        reports => format!("{}{doubt} ×{reports}", fact.entity),
    }
}

fn print_timeline(sheet: &mut Sheet, profile: &Profile, limit: usize) -> io::Result<()> {
    let all = &profile.timeline;
    if all.is_empty() {
        return Ok(());
    }
    // The reports that add something are the last to go, and of those the latest.
    let mut shown: Vec<_> = (0..all.len()).collect();
    shown.sort_by_key(|&index| (!all[index].new.is_empty(), all[index].report.published));
    shown.drain(..all.len().saturating_sub(limit));
    shown.sort_unstable();
    let part = (shown.len() < all.len()).then(|| format!("{} of ", shown.len()));
    let (part, reports) = (part.unwrap_or_default(), counted(all.len(), "report"));
    sheet.gap()?;
    sheet.heading(format_args!("Timeline ({part}{reports})"))?;
    for event in shown.into_iter().map(|index| &all[index]) {
        let day = dated(&event.report);
        sheet.paragraph(&format!("  {day:10}  "), &marked(&event.report))?;
        if !event.new.is_empty() {
            let names = abridged(&event.new, few(limit));
            sheet.paragraph(&format!("{:14}+ ", ""), &names)?;
        }
    }
    Ok(())
}

fn print_csv(profile: &Profile) -> io::Result<()> {
    let sections = profile.sections.iter();
    let facts =
        sections.flat_map(|section| section.facts.iter().map(|fact| (&section.heading, fact)));
    let columns = [
        "section",
        "relation",
        "label",
        "name",
        "title",
        "confidence",
        "reports",
        "imports",
        "first_seen",
        "last_seen",
    ];
    let cells = |&(heading, fact): &(&String, &Related)| {
        [
            heading.as_str().into(),
            fact.relation.as_str().into(),
            fact.entity.label.as_str().into(),
            fact.entity.name.as_str().into(),
            cell(fact.entity.title.as_ref()),
            fact.support.confidence.into(),
            fact.support.reports.into(),
            list_cell(&fact.support.imports, Format::Csv),
            cell(fact.support.first_seen),
            cell(fact.support.last_seen),
        ]
    };
    Printer::print_records(Format::Csv, columns, &facts.collect::<Vec<_>>(), cells)
}
