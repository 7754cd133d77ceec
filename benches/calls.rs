//! Times the library's calls for `benches/sweep`: a call as JSON on each line of stdin, and its
//! seconds on stdout.
//!
//!     echo '{"profile": "APT29"}' | cargo bench --bench calls -- DATABASE

use std::error::Error;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use quipu::curate::Fix;
use quipu::exchange::{Format, Sources};
use quipu::insight::{Holdout, Kind, Method};
use quipu::knowledge::Tlp;
use quipu::model::{Tagger, TaggerOptions};
use quipu::{Cancel, Database};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// As many as the commands ask for.
const LIMIT: usize = 10;

#[derive(serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Call {
    Query(String),
    Import(Vec<PathBuf>),
    Ingest(PathBuf),
    Reindex,
    Export {
        format: String,
        level: String,
        about: Option<String>,
        to: PathBuf,
    },
    /// The words that follow `quipu fix`.
    Fix(Vec<String>),
    Corrections,
    Undo,
    Forget(String),
    Ontology,
    Extend(PathBuf),
    Check,
    Backup(PathBuf),
    Compact,
    Catalogue,
    Census,
    Profile(String),
    Why(String, String),
    Sightings(String),
    Search(String),
    Complete(String),
    Marking {
        nodes: Vec<u64>,
        edges: Vec<u64>,
    },
    Lookup(Vec<String>),
    Overlap(Vec<String>),
    Blocklist,
    Predict(String),
    Backtest,
    Report,
    Html(PathBuf),
}

impl Call {
    /// Returns its seconds, which leave out loading the model and dropping the answer.
    fn time(self, database: &Database) -> Result<f64> {
        let tagger = || Tagger::load(&TaggerOptions::default(), &|_| {});
        let graph = database.snapshot()?;
        let named = |name: &str| graph.likeliest_named(name).map(|(entity, _)| entity);
        match self {
            Self::Query(cypher) => time(|| database.query(&cypher).rows()),
            Self::Import(files) => time(|| database.import(Sources::from_paths(&files)?)),
            Self::Ingest(folder) => {
                let tagger = tagger()?;
                time(|| database.ingest(&tagger).paths(&[folder]))
            }
            Self::Reindex => {
                let tagger = tagger()?;
                time(|| database.reindex(&tagger).run())
            }
            Self::Export {
                format,
                level,
                about,
                to,
            } => {
                let export = database.export(format_named(&format)?);
                let export = export.max_tlp(level.parse()?);
                time(|| match &about {
                    Some(name) => export.about(name).to_path(to),
                    None => export.to_path(to),
                })
            }
            Self::Fix(words) => {
                let fix = fix_of(&words)?;
                time(|| database.fix(fix))
            }
            Self::Corrections => time(|| database.corrections()),
            Self::Undo => {
                let latest = database.corrections()?.pop().ok_or("nothing to undo")?;
                time(|| database.undo(latest.id))
            }
            Self::Forget(name) => time(|| database.forget(&[name])),
            Self::Ontology => time(|| database.ontology()),
            Self::Extend(file) => {
                let text = std::fs::read_to_string(file)?;
                time(|| database.extend_ontology(&text))
            }
            Self::Check => time(|| database.check()),
            Self::Backup(to) => time(|| database.backup(to)),
            Self::Compact => time(|| database.compact()),
            Self::Catalogue => time(|| graph.catalogue()),
            Self::Census => time(|| graph.census()),
            Self::Profile(name) => time(|| graph.profile(&named(&name)?)),
            Self::Why(one, other) => time(|| graph.why(&named(&one)?, &named(&other)?)),
            Self::Sightings(name) => time(|| graph.sightings(&named(&name)?)),
            Self::Search(text) => time(|| graph.search(&text, None, LIMIT)),
            Self::Complete(typed) => time(|| graph.complete(&typed, &Default::default())),
            Self::Marking { nodes, edges } => time(|| graph.marking(&nodes, &edges)),
            Self::Lookup(values) => time(|| graph.lookup(&values)),
            Self::Overlap(values) => time(|| graph.overlap(&values, LIMIT)),
            Self::Blocklist => time(|| graph.blocklist(&Default::default())),
            Self::Predict(actor) => {
                time(|| graph.predict(&named(&actor)?, Kind::Targets, Method::default(), LIMIT))
            }
            Self::Backtest => {
                let holdout = Holdout::Random { seed: 1, rounds: 1 };
                time(|| graph.backtest(Kind::Targets, holdout, None, &Cancel::default()))
            }
            Self::Report => time(|| graph.report(&Default::default())),
            Self::Html(to) => time(|| graph.html_report(&Default::default(), Tlp::Green)?.save(to)),
        }
    }
}

fn time<T>(call: impl FnOnce() -> quipu::Result<T>) -> Result<f64> {
    let started = Instant::now();
    let _answer = black_box(call()?);
    Ok(started.elapsed().as_secs_f64())
}

fn format_named(name: &str) -> Result<Format> {
    Ok(match name {
        "stix" => Format::Stix,
        "turtle" => Format::Turtle,
        "rdfxml" => Format::RdfXml,
        "csv" => Format::Csv,
        "graphml" => Format::GraphMl,
        "navigator" => Format::Navigator,
        _ => return Err(format!("there is no format {name}").into()),
    })
}

fn fix_of(words: &[String]) -> Result<Fix<'_>> {
    Ok(match Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["merge", name, into] => Fix::Merge { name, into },
        ["split", alias] => Fix::Split { alias, from: None },
        ["relabel", name, label] => Fix::Relabel { name, label },
        ["reject", name] => Fix::RejectName(name),
        ["reject", subject, relation, object] => Fix::RejectFact {
            subject,
            relation,
            object,
        },
        _ => return Err(format!("there is no fix {words:?}").into()),
    })
}

fn main() -> Result<()> {
    let Some(path) = std::env::args().skip(1).find(|word| word != "--bench") else {
        eprintln!("calls: skipped, since it needs a database");
        return Ok(());
    };
    let database = Database::open_or_create(path)?;
    for line in std::io::stdin().lines() {
        let call: Call = serde_json::from_str(&line?)?;
        println!("{}", call.time(&database)?);
    }
    Ok(())
}
