//! The `report` command: the standard analyses, each with its query.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use quipu::Analysis;
use quipu::insight::{Finding, ReportOptions};
use quipu::knowledge::Tlp;

use super::Asker;
use super::options::{FilterArgs, FormatArg, one_of};
use crate::output::{Format, Printer, Sheet, print_json};
use crate::terminal::{self, counted};

#[derive(Args)]
pub struct ReportArgs {
    /// The analyses to run [default: all]
    #[arg(value_name = "ANALYSIS", value_parser = one_of(&Analysis::ALL, |one| one.name))]
    only: Vec<Analysis>,
    /// The actor whose next targets are predicted [default: the one whose malware has hit the
    /// most targets new to it]
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// The most rows of each analysis
    #[arg(long, default_value_t = 10, value_name = "N")]
    limit: u32,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    format: FormatArg,
    /// Write one self-contained page with charts and a graph
    #[arg(long, value_name = "FILE", conflicts_with = "format")]
    html: Option<PathBuf>,
    /// Let the page rest on evidence up to this marking
    #[arg(long, value_name = "LEVEL", value_parser = crate::marking::Level, default_value = "green", requires = "html")]
    max_tlp: Tlp,
}

pub fn run(args: ReportArgs, asker: &Asker) -> Result<()> {
    let mut options = ReportOptions {
        actor: args.actor,
        limit: args.limit,
        filter: args.filter.filter()?,
        cancel: asker.cancel.clone(),
        ..ReportOptions::default()
    };
    if !args.only.is_empty() {
        let is_chosen = |analysis: &Analysis| args.only.iter().any(|one| one.name == analysis.name);
        options.analyses.retain(is_chosen);
    }
    if let Some(file) = &args.html {
        return write_page(asker, &options, args.max_tlp, file);
    }
    let findings = asker.graph.report(&options)?;
    match asker.format(&args.format) {
        Format::Json => print_json(&findings)?,
        Format::Jsonl => findings.iter().try_for_each(print_json)?,
        format => {
            for (index, finding) in findings.iter().enumerate() {
                if index > 0 {
                    terminal::print("")?;
                }
                print_finding(finding, format)?;
            }
        }
    }
    Ok(())
}

fn print_finding(finding: &Finding, format: Format) -> std::io::Result<()> {
    if format == Format::Table {
        let actor = finding.params.get("actor").and_then(quipu::Value::as_str);
        let actor = actor.map(|name| format!(": {name}")).unwrap_or_default();
        Sheet::print(|sheet| sheet.heading(format_args!("{}{actor}", finding.title)))?;
        let query = finding.query_with_params().replace('\n', "\n    ");
        terminal::print(format_args!("\n    {query}\n"))?;
        if finding.rows.iter().len() == 0 {
            return terminal::print("No rows: the graph has no facts that match this query yet.");
        }
    }
    Printer::print_all(format, &finding.rows)
}

fn write_page(asker: &Asker, options: &ReportOptions, max_tlp: Tlp, file: &Path) -> Result<()> {
    let page = asker.graph.html_report(options, max_tlp)?;
    page.save(file)?;
    let marking = page.tlp.map(|tlp| format!(", marked TLP:{tlp}"));
    terminal::note(format_args!(
        "Wrote {}{}.",
        file.display(),
        marking.unwrap_or_default()
    ));
    let withheld = page.withheld;
    if withheld.reports + withheld.imports > 0 {
        terminal::note(format_args!(
            "Held back {} and {} marked above TLP:{max_tlp}, and {} with them; --max-tlp raises the level.",
            counted(withheld.reports, "report"),
            counted(withheld.imports, "import"),
            counted(withheld.facts, "fact"),
        ));
    }
    Ok(())
}
