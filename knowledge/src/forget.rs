//! Forgetting a report or an import, and remembering only that it was forgotten.

use std::collections::BTreeSet;

use quipu_engine::{Graph, Node, Transaction};
use sha2::{Digest, Sha256};

use crate::access::{self, Access};
use crate::arrivals::{reports_at, sources_of};
use crate::derive::{Touched, derive};
use crate::error::{Error, Result};
use crate::layout::{self, CORRECTION, IMPORT, KEY, REPORT};
use crate::{Ontology, copies, imports, reports, sources_under};

/// How many candidates a message lists.
const LISTED: usize = 5;

/// What was forgotten.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Forgotten {
    /// The name of each report.
    pub reports: Vec<String>,
    /// The name of each import.
    pub imports: Vec<String>,
    /// The sources of the reports that stay although their text is nearly the same.
    pub near_copies: Vec<String>,
}

/// Removes reports and imports, with all that rested on them alone.
///
/// Each of `names` is a source, a file that holds several, a hash, a report's or an import's name,
/// a file's name, or `attack`. A name that nothing has, or that unlike sources share, is an error.
pub fn forget(tx: &mut Transaction, ontology: &Ontology, names: &[&str]) -> Result<Forgotten> {
    layout::prepare(tx, ontology)?;
    let mut sources = BTreeSet::new();
    for name in names {
        sources.extend(find(tx, name)?);
    }
    let mut forgotten = Forgotten::default();
    let mut near_copies = BTreeSet::new();
    for report in tx.among(REPORT, &Vec::from_iter(sources.iter().copied()))? {
        near_copies.extend(copies::others_like(tx, report)?);
    }
    for &copy in near_copies.difference(&sources) {
        forgotten.near_copies.extend(tx.text(copy, "source")?);
    }

    let mut touched = Touched::default();
    for source in sources {
        let (name, sha256) = (tx.text(source, "name")?, tx.text(source, "sha256")?);
        let mut marks = Vec::from_iter(sha256);
        if tx.is(source, REPORT)? {
            marks.extend(sources_of(tx, source)?);
            forgotten.reports.push(name.unwrap_or_default());
            reports::unstore(tx, ontology, source, &mut touched)?;
        } else {
            marks.extend(tx.text(source, "source")?);
            forgotten.imports.push(name.unwrap_or_default());
            imports::unstore(tx, ontology, source, &mut touched)?;
        }
        for key in marks.iter().map(|mark| key_of(mark)) {
            if tx.find_one(CORRECTION, KEY, &key)?.is_none() {
                let properties = [
                    (KEY, key.into()),
                    ("action", "forget".into()),
                    ("made", access::now()),
                ];
                access::create(tx, CORRECTION, properties)?;
            }
        }
    }
    derive(tx, ontology, touched)?;
    Ok(forgotten)
}

/// Whether a report or an import with this source, or this hash, was forgotten and has not been
/// added since.
pub fn is_forgotten(graph: &Graph, source: &str, sha256: Option<&str>) -> Result<bool> {
    for mark in [source].into_iter().chain(sha256) {
        if graph.find_one(CORRECTION, KEY, &key_of(mark))?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a report or an import was read from this source, or from within it.
pub fn has_source(graph: &Graph, source: &str) -> Result<bool> {
    Ok(!read_from(graph, source)?.is_empty())
}

/// Notes that these sources and hashes are wanted again.
pub(crate) fn lift(tx: &mut Transaction, marks: [&str; 2]) -> Result<()> {
    for mark in marks {
        if let Some(node) = tx.find_one(CORRECTION, KEY, &key_of(mark))? {
            tx.delete_node(node)?;
        }
    }
    Ok(())
}

/// A path can tell as much as a title, so only its hash is kept.
fn key_of(mark: &str) -> String {
    let digest = Sha256::digest(mark);
    let hex: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("forgotten {hex}")
}

fn find(graph: &Graph, name: &str) -> Result<Vec<Node>> {
    let mut found = read_from(graph, name)?;
    for (label, property) in [(REPORT, "sha256"), (IMPORT, "sha256"), (IMPORT, KEY)] {
        found.extend(graph.find(label, property, name)?);
    }
    if !found.is_empty() {
        return Ok(found);
    }

    let wanted = name.trim().to_lowercase();
    let mut distinct = BTreeSet::new();
    for label in [REPORT, IMPORT] {
        for node in graph.all(label)? {
            let paths = sources_of(graph, node)?;
            let files = paths
                .iter()
                .filter_map(|path| path.rsplit(['/', '\\']).next());
            let mut names = files.chain(graph.get(node, "name")?.as_str());
            if names.any(|name| name.trim().to_lowercase() == wanted) {
                found.push(node);
                distinct.insert(match label {
                    REPORT => copies::original(graph, node)?,
                    _ => graph.get(node, KEY)?.as_str().unwrap_or_default(),
                });
            }
        }
    }
    if found.is_empty() && wanted == "attack" {
        for import in graph.all(IMPORT)? {
            found.extend(imports::is_attack(graph, import)?.then_some(import));
        }
    }
    match distinct.len() {
        0 | 1 if !found.is_empty() => Ok(found),
        0 => Err(Error::BadCorrection(format!(
            "no report or import has the path or name {name:?}"
        ))),
        count => {
            let paths = found
                .iter()
                .take(LISTED)
                .map(|&node| graph.text(node, "source"));
            let paths: Vec<_> = paths
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect();
            let more = if found.len() > LISTED { ", …" } else { "" };
            Err(Error::BadCorrection(format!(
                "{count} sources are called {name:?}; give the path of one: {}{more}",
                paths.join(", ")
            )))
        }
    }
}

/// The reports and imports from a source, or from its lines or members.
fn read_from(graph: &Graph, source: &str) -> Result<Vec<Node>> {
    let mut found = reports_at(graph, source)?;
    found.extend(graph.find(IMPORT, "source", source)?);
    // Under a URL, a longer path is another page.
    let separators: &[char] = if source.contains("://") {
        &['#']
    } else {
        &[':', '/', std::path::MAIN_SEPARATOR, '#']
    };
    if !source.is_empty() {
        for inner in sources_under(graph, source)? {
            if inner[source.len()..].starts_with(separators) {
                found.extend(reports_at(graph, &inner)?);
            }
        }
    }
    Ok(found)
}
