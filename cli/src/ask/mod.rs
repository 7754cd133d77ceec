//! The commands that answer questions about the graph.

mod options;
mod predict;
mod report;
mod show;
mod values;
mod why;

use anyhow::Result;
use clap::Subcommand;
use quipu::insight::{Entity, Source, SourceKind};
use quipu::{Cancel, Snapshot, Value};

use self::options::FormatArg;
use crate::output::Format;
use crate::site::Site;
use crate::{query, repl, terminal};

#[derive(Subcommand)]
pub enum Command {
    /// Run Cypher statements
    Query(query::QueryArgs),
    /// Open the interactive shell
    Repl(query::SessionArgs),
    #[command(flatten)]
    Question(Question),
}

/// The commands that the shell has too.
#[derive(Subcommand)]
pub enum Question {
    /// Print the standard analyses, each with its query, or write them as a web page
    Report(report::ReportArgs),
    /// Print an entity's profile: aliases, facts, timeline and similar entities
    Show(show::ShowArgs),
    /// Quote the sentences behind the facts between two names, or those around one name
    Why(why::WhyArgs),
    /// Say what is known of names or indicators, and from which reports
    Lookup(values::LookupArgs),
    /// Rank actors by their overlap with what was seen in an incident
    Overlap(values::OverlapArgs),
    /// List the indicators that several sources call malicious
    Blocklist(values::BlocklistArgs),
    /// Print an actor's likely next targets, malware or techniques, each with its reasons
    Predict(predict::PredictArgs),
}

impl Command {
    pub fn run(self, site: Site) -> Result<()> {
        match self {
            Self::Query(args) => query::run(args, &site),
            Self::Repl(args) => repl::run(args, site),
            Self::Question(question) => question.answer(&Asker {
                graph: site.open()?.snapshot()?,
                format: Format::default(),
                cancel: Cancel::default(),
                has_stdin: true,
            }),
        }
    }
}

/// What the command line or the shell gives a question.
pub struct Asker {
    pub graph: Snapshot,
    /// The format, unless the question names one.
    pub format: Format,
    pub cancel: Cancel,
    /// Whether stdin is free to hold values.
    pub has_stdin: bool,
}

impl Asker {
    fn format(&self, chosen: &FormatArg) -> Format {
        chosen.format.unwrap_or(self.format)
    }

    /// The entity that some words name. Any less likely meanings are noted on stderr.
    fn entity(&self, words: &[String]) -> Result<Entity> {
        let name = words.join(" ");
        let (entity, others) = self.graph.likeliest_named(&name)?;
        for Entity {
            label, name: other, ..
        } in others
        {
            terminal::note(format_args!("{name} is also a name of {label}:{other}."));
        }
        Ok(entity)
    }
}

impl Question {
    pub fn answer(self, asker: &Asker) -> Result<()> {
        match self {
            Self::Report(args) => report::run(args, asker),
            Self::Show(args) => show::run(args, asker),
            Self::Why(args) => why::run(args, asker),
            Self::Lookup(args) => values::lookup(args, asker),
            Self::Overlap(args) => values::overlap(args, asker),
            Self::Blocklist(args) => values::blocklist(args, asker),
            Self::Predict(args) => predict::run(args, asker),
        }
    }
}

/// The first few items, as in `a, b and 7 more`.
fn abridged(items: &[impl AsRef<str>], most: usize) -> String {
    let shown: Vec<_> = items.iter().take(most).map(AsRef::as_ref).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A list in one cell: abridged in a table, and whole in CSV.
fn list_cell(items: &[impl AsRef<str>], format: Format) -> Value {
    const SHOWN: usize = 4;
    let all = || {
        items
            .iter()
            .map(AsRef::as_ref)
            .collect::<Vec<_>>()
            .join("; ")
    };
    Value::String(if format == Format::Table {
        abridged(items, SHOWN)
    } else {
        all()
    })
}

/// A cell that is empty where there is no value.
fn cell(value: Option<impl ToString>) -> Value {
    Value::String(value.map(|value| value.to_string()).unwrap_or_default())
}

/// A score to the digits that mean something in a table, and whole in CSV.
fn score_cell(score: f64, format: Format) -> Value {
    match format {
        Format::Table => Value::Float((score * 1e3).round() / 1e3),
        _ => Value::Float(score),
    }
}

/// A report's day, or the sort of any other source.
fn dated(source: &Source) -> String {
    match (source.kind, source.published) {
        (SourceKind::Import, _) => "import".to_owned(),
        (SourceKind::Analyst, _) => "analyst".to_owned(),
        (_, day) => day.map_or("undated".to_owned(), |day| day.to_string()),
    }
}

/// A source's name, with its marking.
fn marked(source: &Source) -> String {
    match source.tlp {
        Some(tlp) => format!("{} [TLP:{tlp}]", source.name),
        None => source.name.clone(),
    }
}
