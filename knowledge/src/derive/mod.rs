//! The one function that derives entities and facts from evidence.
//!
//! Its result depends on the evidence that the graph holds, and not on the order in which that
//! came. It works in three steps, each on only what a change touches:
//!
//! 1. [`entities`] decides which entity each written name means, from the name's [`tally`].
//! 2. [`links`] ties reports and their statements to those entities.
//! 3. [`facts`] sums up the statements between each pair of entities in one edge.
//!
//! A new report costs the same however many there are, because it only adds to tallies and to the
//! sums on edges. Earlier reports are read again only when a name changes its meaning, and earlier
//! statements only when a fact loses one.

mod entities;
mod facts;
mod links;
mod tally;

use std::collections::BTreeSet;

use quipu_engine::Transaction;

use crate::claim::Fact;
use crate::error::Result;
use crate::reports::StoredReport;
use crate::{Ontology, ReportEvidence};
use entities::Names;
pub(crate) use entities::meanings;
use facts::Facts;

/// A change of evidence that has been stored, and from which nothing has been derived yet.
#[derive(Default)]
pub(crate) struct Touched<'a> {
    pub added: Vec<(StoredReport, &'a ReportEvidence)>,
    pub removed: Vec<ReportEvidence>,
    /// The keys of the names whose corrections changed.
    pub corrected: BTreeSet<String>,
    /// The keys of the names whose reports must be linked again, even if they mean what they did.
    pub unlinked: BTreeSet<String>,
    /// The facts that lost a statement, or whose corrections changed.
    pub facts: BTreeSet<Fact<'a>>,
}

/// Brings entities, facts and their provenance in line with the evidence.
pub(crate) fn derive<'a>(
    tx: &mut Transaction,
    ontology: &'a Ontology,
    touched: Touched<'a>,
) -> Result<()> {
    let mut names = Names::new(ontology);
    for evidence in &touched.removed {
        names.subtract(tx, evidence)?;
    }
    for (stored, evidence) in &touched.added {
        names.add(tx, stored.text, evidence)?;
    }
    let mut settled = names.settle(tx, touched.corrected, touched.unlinked)?;

    let mut facts = Facts::new(ontology, touched.facts);
    for (stored, evidence) in &touched.added {
        settled.reports.remove(&stored.report);
        let stated = links::link(tx, &mut names, &mut facts, stored, evidence)?;
        facts.gain(stated, evidence.published);
    }
    for &report in &settled.reports {
        let stored = StoredReport::at(tx, report)?;
        let evidence = stored.read(tx)?;
        let stated = links::link(tx, &mut names, &mut facts, &stored, &evidence)?;
        stated.into_keys().for_each(|fact| facts.recount(fact));
    }
    facts.write(tx)?;
    settled.delete_orphans(tx)
}
