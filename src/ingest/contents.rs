//! What a database holds already, as an ingest asks about it.

use std::sync::Arc;

use quipu_engine::{self as engine, Graph};
use quipu_ingest::web::is_url;
use quipu_ingest::{Gazetteer, Holdings};
use quipu_knowledge::{self as knowledge, Catalogue, Ontology, ReportEvidence};

use crate::{Database, Result};

/// A page to log in, a check for robots or an error has less text than this.
const WALL_BYTES: usize = 2_000;
/// The labels of what even such a page shows: its site, the visitor's address, a request's id.
const ON_ANY_PAGE: [&str; 7] = ["Domain", "URL", "Email", "IPv4", "IPv6", "Hash", "Location"];

/// What a database holds.
pub(super) struct Contents<'a> {
    pub database: &'a Database,
    ontology: Arc<Ontology>,
    /// The graph as the run found it. A report that the run removes from one place and then meets
    /// in another, as when lines move, is taken from here and need not be extracted again.
    pub before: engine::Snapshot,
    keeps_forgotten_out: bool,
}

impl<'a> Contents<'a> {
    pub fn of(database: &'a Database, keeps_forgotten_out: bool) -> Result<Self> {
        let before = database.0.store.snapshot()?;
        Ok(Self {
            database,
            ontology: database.ontology_for_reports(&before)?,
            before,
            keeps_forgotten_out,
        })
    }

    pub fn gazetteer(&self) -> Result<Gazetteer, knowledge::Error> {
        Ok(Gazetteer::new(&Catalogue::read(
            &self.before,
            &self.ontology,
        )?))
    }

    /// Whether a URL that gave a report now gives what a site shows in its stead: a short page that
    /// states nothing, and either names nothing or is a fraction of a report that stated facts.
    pub fn is_wall(
        &self,
        source: &str,
        sha256: &str,
        page: Option<&ReportEvidence>,
    ) -> Result<bool> {
        if !is_url(source) {
            return Ok(false);
        }
        let read = |sha256| knowledge::read_report(&self.before, sha256);
        let held = knowledge::reports_from(&self.before, source)?;
        let Some(earlier) = held.iter().find(|earlier| *earlier != sha256) else {
            return Ok(false);
        };
        let known = if page.is_none() { read(sha256)? } else { None };
        let (Some(page), Some(earlier)) = (page.or(known.as_ref()), read(earlier)?) else {
            return Ok(false);
        };
        let names_something = |report: &ReportEvidence| {
            let mut labels = report.entities.iter().map(|mention| &*mention.label);
            labels.any(|label| !ON_ANY_PAGE.contains(&label))
        };
        let is_fraction = !earlier.triples.is_empty() && page.text.len() * 4 < earlier.text.len();
        Ok(page.text.len() < WALL_BYTES
            && page.triples.is_empty()
            && (is_fraction || names_something(&earlier) && !names_something(page)))
    }

    /// A fault of the store means extracting in vain, and then shows when the report is written.
    fn now<T: Default>(&self, ask: impl FnOnce(&Graph) -> Result<T, knowledge::Error>) -> T {
        let graph = self.database.0.store.snapshot();
        graph
            .ok()
            .and_then(|graph| ask(&graph).ok())
            .unwrap_or_default()
    }
}

impl Holdings for Contents<'_> {
    fn has(&self, sha256: &str) -> bool {
        knowledge::has_report(&self.before, sha256).unwrap_or(false)
    }

    fn held_at(&self, source: &str) -> Vec<String> {
        self.now(|graph| knowledge::reports_from(graph, source))
    }

    fn refuses(&self, source: Option<&str>, sha256: Option<&str>) -> bool {
        self.keeps_forgotten_out
            && self.now(|graph| knowledge::is_forgotten(graph, source.unwrap_or_default(), sha256))
    }
}
