//! `quipu export`: its arguments and its summary.

use std::io;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use quipu::exchange::{self, Exported, Format, StixOptions};
use quipu::knowledge::Tlp;
use quipu::{Error, Value};

use super::{entities, wrong_usage};
use crate::query::parse_param;
use crate::site::Site;
use crate::terminal::{self, counted};

#[derive(Args)]
pub struct ExportArgs {
    /// The format
    #[arg(long, value_enum, value_name = "FORMAT", ignore_case = true)]
    to: To,
    /// A file, or `-` for stdout; a folder for csv and --per-report
    out: PathBuf,
    /// Take only the nodes, relationships and paths that this query returns
    #[arg(long, value_name = "CYPHER")]
    query: Option<String>,
    /// Set $NAME in the query to a JSON value
    #[arg(long = "param", value_name = "NAME=JSON", value_parser = parse_param, requires = "query")]
    params: Vec<(String, Value)>,
    /// Take only this actor, or any other entity, with its facts
    #[arg(long, visible_alias = "about", value_name = "NAME")]
    actor: Option<String>,
    /// Use evidence up to this marking
    #[arg(long, value_name = "LEVEL", value_parser = crate::marking::Level, default_value = "green")]
    max_tlp: Tlp,
    /// For turtle and rdfxml: write one file for each report
    #[arg(long)]
    per_report: bool,
    /// For stix: add an indicator for each observable that indicates something
    #[arg(long)]
    indicators: bool,
    /// For stix: the time of this version, such as 2026-01-31T12:00:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    modified: Option<jiff::Timestamp>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum To {
    Stix,
    Turtle,
    Rdfxml,
    Csv,
    Graphml,
    Navigator,
}

impl ExportArgs {
    fn check(&self) {
        if self.per_report && !matches!(self.to, To::Turtle | To::Rdfxml) {
            wrong_usage("--per-report needs --to turtle or --to rdfxml");
        }
        if (self.indicators || self.modified.is_some()) && self.to != To::Stix {
            wrong_usage("--indicators and --modified need --to stix");
        }
        if self.to == To::Navigator && self.actor.is_none() && self.query.is_none() {
            wrong_usage("--to navigator needs --actor NAME, or a --query that returns techniques");
        }
        if self.out.as_os_str() == "-" && (self.per_report || self.to == To::Csv) {
            wrong_usage("this export is several files: name a folder");
        }
    }
}

pub fn run(args: ExportArgs, site: &Site) -> Result<()> {
    args.check();
    let format = match args.to {
        To::Stix => Format::Stix,
        To::Turtle => Format::Turtle,
        To::Rdfxml => Format::RdfXml,
        To::Csv => Format::Csv,
        To::Graphml => Format::GraphMl,
        To::Navigator => Format::Navigator,
    };
    let database = site.open()?;
    let stix = StixOptions {
        modified: args.modified,
        indicators: args.indicators,
    };
    let mut export = database
        .export(format)
        .max_tlp(args.max_tlp)
        .per_report(args.per_report)
        .stix_options(stix);
    if let Some(query) = &args.query {
        export = export.select(query, args.params.iter().cloned().collect());
    }
    if let Some(name) = &args.actor {
        export = export.about(name);
    }
    if args.out.as_os_str() != "-" {
        let exported = export.to_path(&args.out)?;
        return Ok(terminal::print(summary(&args, exported))?);
    }
    match export.to_writer(io::BufWriter::new(io::stdout())) {
        Ok(exported) => terminal::note(summary(&args, exported)),
        Err(Error::Exchange(exchange::Error::Stream(cause))) => return Err(cause.into()),
        Err(other) => return Err(other.into()),
    }
    Ok(())
}

fn summary(args: &ExportArgs, exported: Exported) -> String {
    let (listed, facts) = (entities(exported.entities), counted(exported.facts, "fact"));
    let content = match (args.to, exported.reports) {
        (To::Navigator, _) => counted(exported.entities, "technique"),
        (_, reports) if args.per_report => counted(reports, "report"),
        (_, 0) => format!("{listed} and {facts}"),
        (_, reports) => format!("{listed}, {facts} and {}", counted(reports, "report")),
    };
    let place = match args.to {
        To::Csv => format!("nodes.csv and edges.csv in {}", args.out.display()),
        _ if args.out.as_os_str() == "-" => "stdout".to_owned(),
        _ => args.out.display().to_string(),
    };
    let mut text = format!("Exported {content} to {place}.");
    if exported.untyped > 0 {
        text += &format!(
            "\nSTIX has no valid type for {}, written as `identity`.",
            entities(exported.untyped)
        );
    }
    let held = exported.withheld;
    if held.reports + held.imports + held.entities + held.facts > 0 {
        text += &format!(
            "\nHeld back as marked above TLP:{}: {}, {} in whole or in part, {} and {}. --max-tlp raises the level.",
            args.max_tlp,
            counted(held.reports, "report"),
            counted(held.imports, "import"),
            entities(held.entities),
            counted(held.facts, "fact"),
        );
    }
    text
}
