//! The `why` command: the sentences behind a fact, or around a name.

use std::io;

use anyhow::{Result, bail};
use clap::Args;
use quipu::Snapshot;
use quipu::insight::{Entity, Fact, Quote};
use serde::Serialize;

use super::options::FormatArg;
use super::{Asker, abridged, cell, dated, marked};
use crate::output::{Format, Printer, Sheet};
use crate::terminal::counted;

/// The most entities that are named as lying between two that have no fact.
const GO_BETWEENS: usize = 8;

#[derive(Args)]
pub struct WhyArgs {
    /// A name, an alias or an indicator; put quotes around one with spaces
    name: String,
    /// The other end of the fact, in either order [default: quote where NAME appeared]
    other: Option<String>,
    #[command(flatten)]
    format: FormatArg,
}

/// One quotation, with what it speaks of.
#[derive(Serialize)]
struct Line<'a> {
    subject: &'a str,
    relation: Option<&'a str>,
    object: Option<&'a str>,
    #[serde(flatten)]
    quote: &'a Quote,
}

pub fn run(args: WhyArgs, asker: &Asker) -> Result<()> {
    let (graph, format) = (&asker.graph, asker.format(&args.format));
    let ones = graph.entities_named(&args.name, None)?;
    let Some(other) = &args.other else {
        let sightings = ones
            .iter()
            .map(|entity| Ok((entity, graph.sightings(entity)?)));
        return Ok(print_sightings(
            &sightings.collect::<Result<Vec<_>>>()?,
            format,
        )?);
    };
    let others = graph.entities_named(other, None)?;
    let mut facts = Vec::new();
    for (one, other) in ones
        .iter()
        .flat_map(|one| others.iter().map(move |other| (one, other)))
    {
        let found = graph.why(one, other)?.into_iter();
        facts.extend(
            found
                .filter(|fact| !facts.contains(fact))
                .collect::<Vec<_>>(),
        );
    }
    if facts.is_empty() {
        bail!(no_fact(graph, &ones, &others)?);
    }
    Ok(print_facts(&facts, format)?)
}

fn no_fact(graph: &Snapshot, ones: &[Entity], others: &[Entity]) -> Result<String> {
    let meanings = |entities: &[Entity]| {
        let in_full = entities
            .iter()
            .map(|one| format!("{}:{}", one.label, one.name));
        in_full.collect::<Vec<_>>().join(" or ")
    };
    let between = graph.between(&ones[0], &others[0], GO_BETWEENS)?;
    let names: Vec<_> = between.iter().map(|entity| &entity.name).collect();
    let hint = (!names.is_empty())
        .then(|| format!("; both have one with {}", abridged(&names, GO_BETWEENS)));
    Ok(format!(
        "no fact links {} and {}{}",
        meanings(ones),
        meanings(others),
        hint.unwrap_or_default()
    ))
}

fn print_facts(facts: &[Fact], format: Format) -> io::Result<()> {
    if format != Format::Table {
        let lines = facts.iter().flat_map(|fact| {
            fact.sources.iter().map(|quote| Line {
                subject: &fact.subject.name,
                relation: Some(&fact.relation),
                object: Some(&fact.object.name),
                quote,
            })
        });
        return print_lines(&lines.collect::<Vec<_>>(), format);
    }
    Sheet::print(|sheet| {
        for (index, fact) in facts.iter().enumerate() {
            if index > 0 {
                sheet.gap()?;
            }
            sheet.heading(format_args!(
                "{} -[{}]-> {}",
                fact.subject, fact.relation, fact.object
            ))?;
            let support = &fact.support;
            let days = support.first_seen.zip(support.last_seen);
            let parts = [
                (support.reports > 0).then(|| counted(support.reports, "report")),
                (!support.imports.is_empty()).then(|| counted(support.imports.len(), "import")),
                days.filter(|days| days.0 < days.1)
                    .map(|(first, last)| format!("{first} to {last}")),
                support
                    .confidence
                    .map(|confidence| format!("confidence {confidence:.2}")),
            ];
            let parts: Vec<_> = parts.into_iter().flatten().collect();
            if !parts.is_empty() {
                sheet.line(&parts.join(", "))?;
            }
            print_quotes(sheet, &fact.sources)?;
        }
        Ok(())
    })
}

fn print_sightings(sightings: &[(&Entity, Vec<Quote>)], format: Format) -> io::Result<()> {
    if format != Format::Table {
        let lines = sightings.iter().flat_map(|(entity, quotes)| {
            quotes.iter().map(|quote| Line {
                subject: &entity.name,
                relation: None,
                object: None,
                quote,
            })
        });
        return print_lines(&lines.collect::<Vec<_>>(), format);
    }
    Sheet::print(|sheet| {
        for (index, (entity, quotes)) in sightings.iter().enumerate() {
            if index > 0 {
                sheet.gap()?;
            }
            let sources = counted(quotes.len(), "source");
            sheet.heading(format_args!(
                "{entity} ({}) is named in {sources}",
                entity.label
            ))?;
            print_quotes(sheet, quotes)?;
        }
        Ok(())
    })
}

/// Prints each source once, with its sentences under it.
fn print_quotes(sheet: &mut Sheet, quotes: &[Quote]) -> io::Result<()> {
    for of_one in quotes.chunk_by(|a, b| a.source == b.source) {
        let source = &of_one[0].source;
        sheet.gap()?;
        sheet.paragraph(&format!("{:10}  ", dated(source)), &marked(source))?;
        if let Some(path) = &source.source {
            sheet.paragraph(&" ".repeat(12), path)?;
        }
        for quote in of_one {
            if let Some(sentence) = &quote.sentence {
                let page = quote
                    .page
                    .map(|page| format!("page {page}"))
                    .unwrap_or_default();
                sheet.paragraph(&format!("{page:>10}  │ "), sentence)?;
            }
        }
    }
    Ok(())
}

fn print_lines(lines: &[Line], format: Format) -> io::Result<()> {
    let columns = [
        "subject",
        "relation",
        "object",
        "name",
        "source",
        "published",
        "tlp",
        "page",
        "confidence",
        "sentence",
    ];
    Printer::print_records(format, columns, lines, |line| {
        let (quote, source) = (line.quote, &line.quote.source);
        [
            line.subject.into(),
            line.relation.into(),
            line.object.into(),
            source.name.as_str().into(),
            cell(source.source.as_ref()),
            cell(source.published),
            cell(source.tlp),
            quote.page.into(),
            quote.confidence.into(),
            cell(quote.sentence.as_ref()),
        ]
    })
}
