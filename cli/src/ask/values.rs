//! The commands that take or give lists of values: `lookup`, `overlap` and `blocklist`.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;
use quipu::insight::{BlocklistOptions, Lookup, Matched, OBSERVABLES, read_values};

use super::options::{FilterArgs, FormatArg};
use super::{Asker, abridged, cell, dated, list_cell, marked, score_cell};
use crate::output::{Format, Printer, Sheet};
use crate::terminal::{self, counted};

/// The most names in a line, and the most sources of a value, on the screen.
const NAMED: usize = 10;
const SOURCES: usize = 5;

#[derive(Args)]
pub struct Values {
    /// Names or indicators, defanged or not [default: one a line from stdin]
    #[arg(value_name = "VALUE")]
    values: Vec<String>,
}

impl Values {
    fn read(self, asker: &Asker) -> Result<Vec<String>> {
        if !self.values.is_empty() && self.values != ["-"] {
            return Ok(self.values);
        }
        ensure!(asker.has_stdin, "give one or more values");
        if io::stdin().is_terminal() {
            terminal::note("Give one value a line, and end with Ctrl-D.");
        }
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).context("stdin")?;
        Ok(read_values(&bytes))
    }
}

#[derive(Args)]
pub struct LookupArgs {
    #[command(flatten)]
    values: Values,
    /// Print only the values that the graph has
    #[arg(long)]
    found: bool,
    #[command(flatten)]
    format: FormatArg,
}

pub fn lookup(args: LookupArgs, asker: &Asker) -> Result<()> {
    let mut answers = asker.graph.lookup(args.values.read(asker)?)?;
    answers.retain(|answer| answer.found || !args.found);
    let format = asker.format(&args.format);
    if format == Format::Table {
        let print_all = |sheet: &mut Sheet| answers.iter().try_for_each(|one| print(sheet, one));
        return Ok(Sheet::print(print_all)?);
    }
    let columns = [
        "value",
        "found",
        "label",
        "name",
        "indicates",
        "actors",
        "first_seen",
        "last_seen",
        "sources",
        "matched",
    ];
    Ok(Printer::print_records(
        format,
        columns,
        &answers,
        |answer| {
            [
                answer.value.as_str().into(),
                answer.found.into(),
                cell(answer.label.as_ref()),
                cell(answer.name.as_ref()),
                list_cell(&answer.indicates, format),
                list_cell(&answer.actors, format),
                cell(answer.first_seen),
                cell(answer.last_seen),
                list_cell(
                    &answer.sources.iter().map(marked).collect::<Vec<_>>(),
                    format,
                ),
                serde_json::json!(answer.matched).into(),
            ]
        },
    )?)
}

fn print(sheet: &mut Sheet, answer: &Lookup) -> io::Result<()> {
    let value = &answer.value;
    match (&answer.label, &answer.name) {
        (Some(label), Some(name)) if answer.found => {
            let part = match answer.matched {
                Some(Matched::Host) => "its host is ",
                Some(Matched::Parent) => "it is under ",
                _ => "",
            };
            sheet.heading(format_args!("{value}: {part}{label} {name}"))?;
        }
        _ => return sheet.line(&format!("{value}: not found")),
    }
    for (lead, names) in [
        ("  indicates   ", &answer.indicates),
        ("  actors      ", &answer.actors),
    ] {
        if !names.is_empty() {
            sheet.paragraph(lead, &abridged(names, NAMED))?;
        }
    }
    for source in answer.sources.iter().take(SOURCES) {
        sheet.paragraph(&format!("  {:10}  ", dated(source)), &marked(source))?;
    }
    match answer.sources.len().saturating_sub(SOURCES) {
        0 => Ok(()),
        more => sheet.paragraph(
            &" ".repeat(14),
            &format!("and {more} more, which `why` quotes"),
        ),
    }
}

#[derive(Args)]
pub struct OverlapArgs {
    #[command(flatten)]
    values: Values,
    /// The most actors
    #[arg(long, default_value_t = 10, value_name = "N")]
    limit: usize,
    #[command(flatten)]
    format: FormatArg,
}

pub fn overlap(args: OverlapArgs, asker: &Asker) -> Result<()> {
    let overlap = asker.graph.overlap(args.values.read(asker)?, args.limit)?;
    if !overlap.unmatched.is_empty() {
        let unmatched = abridged(&overlap.unmatched, NAMED);
        terminal::warning(format_args!("the graph links no actor to {unmatched}"));
    }
    let format = asker.format(&args.format);
    let columns = ["actor", "score", "direct", "indirect"];
    Ok(Printer::print_records(
        format,
        columns,
        &overlap.actors,
        |actor| {
            [
                actor.entity.name.as_str().into(),
                score_cell(actor.score, format),
                list_cell(&actor.direct, format),
                list_cell(&actor.indirect, format),
            ]
        },
    )?)
}

#[derive(Args)]
pub struct BlocklistArgs {
    /// Only what indicates this actor, campaign or malware
    name: Vec<String>,
    /// How many reports and imports must call a value malicious
    #[arg(long, default_value_t = 2, value_name = "N")]
    min_sources: usize,
    #[command(flatten)]
    filter: FilterArgs,
    /// Only values of these labels
    #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = PossibleValuesParser::new(OBSERVABLES))]
    label: Vec<String>,
    /// Print only the values, one a line
    #[arg(long, conflicts_with = "format")]
    plain: bool,
    #[command(flatten)]
    format: FormatArg,
}

pub fn blocklist(args: BlocklistArgs, asker: &Asker) -> Result<()> {
    let about = (!args.name.is_empty()).then(|| asker.entity(&args.name));
    let is_chosen = |label: &&str| {
        args.label.is_empty() || args.label.iter().any(|one| one.eq_ignore_ascii_case(label))
    };
    let list = asker.graph.blocklist(&BlocklistOptions {
        labels: OBSERVABLES.into_iter().filter(is_chosen).collect(),
        about: about.transpose()?,
        filter: args.filter.filter()?,
        min_sources: args.min_sources,
    })?;
    if args.plain {
        let mut values = list.indicators.iter();
        Sheet::print(|sheet| values.try_for_each(|indicator| sheet.line(&indicator.value)))?;
    } else {
        let format = asker.format(&args.format);
        let columns = ["value", "label", "indicates", "sources", "last_seen", "tlp"];
        Printer::print_records(format, columns, &list.indicators, |indicator| {
            [
                indicator.value.as_str().into(),
                indicator.label.as_str().into(),
                list_cell(&indicator.indicates, format),
                indicator.sources.into(),
                cell(indicator.last_seen),
                cell(indicator.tlp),
            ]
        })?;
    }
    let reasons = [
        (
            list.filtered_out,
            "outside the dates or the confidence".to_owned(),
        ),
        (
            list.uncorroborated,
            format!(
                "with fewer than {} sources (--min-sources)",
                args.min_sources
            ),
        ),
        (
            list.everyday,
            "that everyone uses, such as well-known hosts".to_owned(),
        ),
        (
            list.private,
            "in private or local address ranges".to_owned(),
        ),
    ];
    for (count, reason) in reasons.into_iter().filter(|reason| reason.0 > 0) {
        terminal::note(format_args!(
            "Left out {} {reason}.",
            counted(count, "indicator")
        ));
    }
    Ok(())
}
