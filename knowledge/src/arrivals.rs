//! Taking in documents: which are new, which are copies, and which replace an earlier version.
//!
//! A report stays for as long as one of its sources holds it. The least of them is its `source`,
//! and each of the others has a `ReportCopy`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::civil::Date;
use quipu_engine::{Direction, Graph, Node, TextMatch, Transaction};

use crate::access::{self, Access};
use crate::derive::{Touched, derive};
use crate::error::{Error, Result};
use crate::layout::{self, NAMES, REPORT, REPORT_COPY};
use crate::{Ontology, ReportEvidence, Tlp, forget, reports};

/// The marking that the analyst gave a source, as opposed to the one that it shows.
pub(crate) const TLP_GIVEN: &str = "tlp_given";

/// A document that has been read from somewhere.
#[derive(Clone, Copy, Debug)]
pub struct Arrival<'a> {
    /// Where it was read from.
    pub source: &'a str,
    /// The hash of its bytes.
    pub sha256: &'a str,
    /// What it says. It can be left out where the graph has a report with this hash.
    pub evidence: Option<&'a ReportEvidence>,
    /// Whether the source no longer holds what it held before, as a file does not. A pipe's
    /// documents replace nothing.
    pub replaces: bool,
    /// A marking that the analyst gives it. The strictest wins, and later versions inherit it.
    pub marking: Option<Tlp>,
}

/// What storing a report or an import did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    /// It is new.
    Added,
    /// It took the place of an earlier version.
    Replaced,
    /// The graph had the same content already or, of an import, a newer release.
    Unchanged,
}

impl<'a> Arrival<'a> {
    /// The arrival of evidence from its own source, in place of what that held before.
    pub fn of(evidence: &'a ReportEvidence) -> Self {
        Self {
            source: &evidence.source,
            sha256: &evidence.sha256,
            evidence: Some(evidence),
            replaces: true,
            marking: None,
        }
    }

    /// Whether storing it would write nothing, so that it needs no transaction.
    pub fn is_stored(&self, graph: &Graph) -> Result<bool> {
        let Some(report) = graph.find_one(REPORT, "sha256", self.sha256)? else {
            return Ok(false);
        };
        let held = reports_at(graph, self.source)?;
        Ok(held.contains(&report)
            && (held.len() == 1 || !self.replaces)
            && graph.marking(report, TLP_GIVEN)? >= self.marking
            && graph.marking(report, "tlp")? >= self.evidence.and_then(|evidence| evidence.tlp))
    }
}

/// Stores documents, and derives what follows from them all at once.
///
/// The outcome is `None` for one that came without evidence although the graph lacks its report.
/// Mentions and statements that the ontology has no place for are stored, but nothing is derived
/// from them.
pub fn add_reports(
    tx: &mut Transaction,
    ontology: &Ontology,
    arrivals: &[Arrival],
) -> Result<Vec<Option<Stored>>> {
    layout::prepare(tx, ontology)?;
    let mut intake = Intake::default();
    let mut outcomes = Vec::with_capacity(arrivals.len());
    for arrival in arrivals {
        let outcome = intake.take(tx, arrival)?;
        if outcome.is_some() {
            forget::lift(tx, [arrival.source, arrival.sha256])?;
        }
        outcomes.push(outcome);
    }
    intake.write(tx, ontology)?;
    Ok(outcomes)
}

/// Notes that these sources hold nothing any more, and returns how many reports went with them.
pub fn release_sources(
    tx: &mut Transaction,
    ontology: &Ontology,
    sources: &[String],
) -> Result<usize> {
    layout::prepare(tx, ontology)?;
    let mut intake = Intake::default();
    for source in sources {
        intake.vacate(tx, source)?;
    }
    intake.write(tx, ontology)
}

/// The hashes of the reports that were read from `source`.
pub fn reports_from(graph: &Graph, source: &str) -> Result<Vec<String>> {
    let reports = reports_at(graph, source)?.into_iter();
    let hashes = reports.map(|report| {
        graph
            .text(report, "sha256")?
            .ok_or(Error::Malformed(REPORT))
    });
    hashes.collect()
}

/// The sources of reports that begin with `prefix`, in order.
pub fn sources_under(graph: &Graph, prefix: &str) -> Result<Vec<String>> {
    let Some(key) = graph.catalog().key("source") else {
        return Ok(Vec::new());
    };
    let (column, everywhere) = (graph.node_column(key), 0..graph.node_bound());
    let nodes = column.match_text(everywhere, TextMatch::StartsWith, prefix)?;
    let mut sources = BTreeSet::new();
    for label in [REPORT, REPORT_COPY] {
        for node in graph.among(label, &nodes)? {
            sources.extend(graph.text(node, "source")?);
        }
    }
    Ok(Vec::from_iter(sources))
}

/// The reports that a source holds.
pub(crate) fn reports_at(graph: &Graph, source: &str) -> Result<Vec<Node>> {
    let mut reports = graph.find(REPORT, "source", source)?;
    for copy in graph.find(REPORT_COPY, "source", source)? {
        reports.extend(graph.first_linked(copy, NAMES, Direction::Out)?);
    }
    Ok(reports)
}

/// The sources that hold a report.
pub(crate) fn sources_of(graph: &Graph, report: Node) -> Result<BTreeSet<String>> {
    let mut sources = BTreeSet::from_iter(graph.text(report, "source")?);
    for &copy in graph.linked(report, NAMES, Direction::In)?.nodes() {
        sources.extend(graph.text(copy, "source")?);
    }
    Ok(sources)
}

/// What is to become of one report.
#[derive(Default)]
struct Fate<'a> {
    /// Its place among the reports that the batch touches.
    turn: usize,
    stored: Option<Node>,
    evidence: Option<&'a ReportEvidence>,
    sources: BTreeSet<String>,
    shown: Option<Tlp>,
    given: Option<Tlp>,
}

/// A batch of documents. Nothing is written until all are seen, since a report that leaves one
/// source may turn up in another.
#[derive(Default)]
struct Intake<'a> {
    /// By the report's hash.
    fates: HashMap<String, Fate<'a>>,
    /// The hashes of the reports that each source holds.
    holdings: HashMap<String, Vec<String>>,
}

impl<'a> Intake<'a> {
    fn take(&mut self, graph: &Graph, arrival: &Arrival<'a>) -> Result<Option<Stored>> {
        let fate = self.fate(graph, arrival.sha256)?;
        let is_new = fate.stored.is_none() && fate.evidence.is_none();
        if is_new && arrival.evidence.is_none() {
            return Ok(None);
        }
        let mut outcome = if is_new {
            Stored::Added
        } else {
            Stored::Unchanged
        };
        let mut given = arrival.marking;
        if arrival.replaces {
            for earlier in self.vacate(graph, arrival.source)? {
                if earlier != arrival.sha256 {
                    given = given.max(self.fate(graph, &earlier)?.given);
                    outcome = Stored::Replaced;
                }
            }
        }
        (self.holding(graph, arrival.source)?).push(arrival.sha256.to_owned());

        let fate = self.fate(graph, arrival.sha256)?;
        fate.sources.insert(arrival.source.to_owned());
        // Copies can differ in the date that their names give, and the earliest stands.
        let both = fate.evidence.into_iter().chain(arrival.evidence);
        fate.evidence = both.min_by_key(|evidence| earliest_first(evidence.published));
        fate.shown = fate
            .shown
            .max(arrival.evidence.and_then(|evidence| evidence.tlp));
        fate.given = fate.given.max(given);
        Ok(Some(outcome))
    }

    /// Empties a source, and returns the hashes of the reports that it held.
    fn vacate(&mut self, graph: &Graph, source: &str) -> Result<Vec<String>> {
        let held = std::mem::take(self.holding(graph, source)?);
        for sha256 in &held {
            self.fate(graph, sha256)?.sources.remove(source);
        }
        Ok(held)
    }

    fn holding(&mut self, graph: &Graph, source: &str) -> Result<&mut Vec<String>> {
        use std::collections::hash_map::Entry;
        Ok(match self.holdings.entry(source.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(reports_from(graph, source)?),
        })
    }

    fn fate(&mut self, graph: &Graph, sha256: &str) -> Result<&mut Fate<'a>> {
        use std::collections::hash_map::Entry;
        let turn = self.fates.len();
        let unknown = match self.fates.entry(sha256.to_owned()) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(unknown) => unknown,
        };
        let mut fate = Fate {
            turn,
            stored: graph.find_one(REPORT, "sha256", sha256)?,
            ..Fate::default()
        };
        if let Some(report) = fate.stored {
            fate.sources = sources_of(graph, report)?;
            fate.shown = graph.marking(report, "tlp")?;
            fate.given = graph.marking(report, TLP_GIVEN)?;
        }
        Ok(unknown.insert(fate))
    }

    /// Returns how many reports it removed.
    fn write(self, tx: &mut Transaction, ontology: &'a Ontology) -> Result<usize> {
        let mut fates: Vec<_> = self.fates.into_values().collect();
        fates.sort_by_key(|fate| (!fate.sources.is_empty(), fate.turn));
        let mut touched = Touched::default();
        for fate in fates {
            let report = match (fate.stored, fate.evidence, fate.sources.is_empty()) {
                (Some(report), _, true) => {
                    reports::unstore(tx, ontology, report, &mut touched)?;
                    continue;
                }
                (Some(report), Some(evidence), false) if is_earlier(tx, evidence, report)? => {
                    reports::unstore(tx, ontology, report, &mut touched)?;
                    reports::store(tx, evidence, &mut touched)?
                }
                (Some(report), _, false) => report,
                (None, Some(evidence), false) => reports::store(tx, evidence, &mut touched)?,
                (None, ..) => continue,
            };
            set_sources(tx, report, fate.sources)?;
            tx.set_node_property(report, "tlp", fate.shown.max(fate.given).map(Tlp::name))?;
            tx.set_node_property(report, TLP_GIVEN, fate.given.map(Tlp::name))?;
        }
        let removed = touched.removed.len();
        derive(tx, ontology, touched)?;
        Ok(removed)
    }
}

fn earliest_first(published: Option<Date>) -> Date {
    published.unwrap_or(Date::MAX)
}

/// Whether evidence has an earlier date than the stored report with the same bytes.
fn is_earlier(graph: &Graph, evidence: &ReportEvidence, report: Node) -> Result<bool> {
    let stored = access::date(graph.get(report, "published")?);
    Ok(earliest_first(evidence.published) < earliest_first(stored))
}

fn set_sources(tx: &mut Transaction, report: Node, mut sources: BTreeSet<String>) -> Result<()> {
    let source = sources.pop_first().unwrap_or_default();
    let file_name = source.rsplit(['/', '\\']).find(|part| !part.is_empty());
    let name = tx.text(report, "title")?.or(file_name.map(str::to_owned));
    tx.set_node_property(report, "name", name)?;
    tx.set_node_property(report, "source", source)?;

    let mut former = BTreeMap::new();
    for &copy in tx.linked(report, NAMES, Direction::In)?.nodes() {
        former.insert(tx.text(copy, "source")?.unwrap_or_default(), copy);
    }
    for source in sources {
        if former.remove(&source).is_none() {
            let copy = access::create(tx, REPORT_COPY, [("source", source.into())])?;
            tx.create_edge(copy, NAMES, report)?;
        }
    }
    for copy in former.into_values() {
        tx.detach_delete_node(copy)?;
    }
    Ok(())
}
