//! Extending the ontology of a database that has data.

use quipu_engine::{Direction, Transaction};

use crate::Ontology;
use crate::access::Access;
use crate::claim::{Claim, Topic};
use crate::derive::{Touched, derive, usages};
use crate::error::Result;
use crate::layout::{self, REPORT, STATEMENT, SUBJECT};
use crate::reports::StoredReport;

/// Adds the labels and relations in `text` to a database's ontology, as [`Ontology::extended`]
/// does, and derives what the stored reports say in those terms. Returns the new ontology.
pub fn extend_ontology(tx: &mut Transaction, ontology: &Ontology, text: &str) -> Result<Ontology> {
    let extended = ontology.extended(text)?;
    if ontology.takes_reports() {
        layout::prepare(tx, ontology)?;
    }
    tx.set_schema(Some(extended.schema()))?;
    if !ontology.takes_reports() {
        return Ok(extended);
    }

    let mut affected = Vec::new();
    if extended.entities().len() > ontology.entities().len() {
        for report in tx.all(REPORT)? {
            let stored = StoredReport::at(tx, report)?;
            let evidence = stored.read(tx)?;
            if usages(&extended, &evidence).len() > usages(ontology, &evidence).len() {
                affected.push((stored, evidence));
            }
        }
    }
    let mut touched = Touched::default();
    for statement in tx.all(STATEMENT)? {
        if tx.degree(statement, SUBJECT, Direction::Out)? == 0 {
            let written = Claim::written_in(tx, statement)?;
            touched.unlinked.insert(written.subject.key(&extended));
        }
    }
    for (stored, evidence) in &affected {
        stored.clear(tx, ontology, evidence, &mut touched)?;
        StoredReport::at(tx, stored.report)?.fill(tx, evidence, &mut touched)?;
    }
    derive(tx, &extended, touched)?;
    Ok(extended)
}
