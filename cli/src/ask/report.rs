//! The `report` command: the standard analyses, each with its query.

use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::PossibleValuesParser;
use quipu::{Analysis, Database, Parameters, Value};
use serde_json::json;

use crate::output::{Format, Printer, write_json};
use crate::terminal;

#[derive(Args)]
pub struct ReportArgs {
    /// The analyses to run [default: all]
    #[arg(value_name = "ANALYSIS", value_parser = PossibleValuesParser::new(Analysis::ALL.map(|one| one.name)))]
    only: Vec<String>,
    /// The actor whose next targets are predicted [default: the one whose malware has hit the
    /// most targets new to it]
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// The most rows of each analysis
    #[arg(long, default_value_t = 10, value_name = "N")]
    limit: u32,
    /// How to print rows
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: ReportArgs, database: &Database) -> Result<()> {
    let snapshot = database.snapshot()?;
    let actor = match &args.actor {
        Some(name) => Some(
            snapshot
                .actor_named(name)?
                .with_context(|| format!("the graph has no actor named {name}"))?,
        ),
        None => snapshot.actor_to_predict()?,
    };
    let is_chosen = |analysis: &&Analysis| {
        args.only.is_empty() || args.only.iter().any(|name| name == analysis.name)
    };
    let mut objects = Vec::new();
    for (index, analysis) in Analysis::ALL.iter().filter(is_chosen).enumerate() {
        let params: Parameters = [
            ("actor", actor.clone().into()),
            ("limit", args.limit.into()),
        ]
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .filter(|(name, _)| analysis.cypher.contains(&format!("${name}")))
        .collect();
        let rows = snapshot
            .query(analysis.cypher)
            .params(params.clone())
            .rows()?;

        if matches!(args.format, Format::Json | Format::Jsonl) {
            objects.push(json!({
                "name": analysis.name,
                "title": analysis.title,
                "query": analysis.cypher,
                "params": Value::Map(params).to_json(),
                "rows": rows,
            }));
            continue;
        }
        if index > 0 {
            terminal::print("")?;
        }
        if args.format == Format::Table {
            print_heading(analysis, &params)?;
            if rows.iter().len() == 0 {
                terminal::print("No rows: the graph has no facts that match this query yet.")?;
                continue;
            }
        }
        Printer::print_all(args.format, &rows)?;
    }
    if args.format == Format::Json {
        objects = vec![objects.into()];
    }
    let mut out = io::stdout().lock();
    for object in objects {
        write_json(&mut out, &object)?;
        writeln!(out)?;
    }
    Ok(())
}

fn print_heading(analysis: &Analysis, params: &Parameters) -> io::Result<()> {
    let params: Vec<_> = params
        .iter()
        .map(|(name, value)| format!("${name} = {value}"))
        .collect();
    let query = format!("{}\n// {}", analysis.cypher, params.join(", "));
    terminal::print(format_args!(
        "{}\n\n    {}\n",
        analysis.title,
        query.replace('\n', "\n    ")
    ))
}
