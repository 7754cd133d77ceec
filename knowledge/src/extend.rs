//! Extending the ontology of a database that has data.

use std::collections::BTreeSet;

use quipu_engine::{Direction, Graph, Node, Transaction};

use crate::access::Access;
use crate::claim::{Claim, Topic};
use crate::derive::{Touched, derive};
use crate::error::Result;
use crate::layout::{self, REPORT, STATEMENT, SUBJECT};
use crate::reports::StoredReport;
use crate::{Ontology, Relation, ReportEvidence};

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

    let affected = reports_with_new_labels(tx, ontology, &extended)?;
    let mut touched = Touched {
        unlinked: subjects_with_new_relations(tx, ontology, &extended)?,
        ..Touched::default()
    };
    for (stored, evidence) in &affected {
        stored.clear(tx, ontology, evidence, &mut touched)?;
        StoredReport::at(tx, stored.report)?.fill(tx, evidence, &mut touched)?;
    }
    derive(tx, &extended, touched)?;
    Ok(extended)
}

/// The reports that write a name under a label that only the extended ontology has.
fn reports_with_new_labels(
    graph: &Graph,
    ontology: &Ontology,
    extended: &Ontology,
) -> Result<Vec<(StoredReport, ReportEvidence)>> {
    let added = &extended.entities()[ontology.entities().len()..];
    let is_new = |label: &String| added.iter().any(|entity| entity.label == *label);
    let mut found = Vec::new();
    if !added.is_empty() {
        for report in graph.all(REPORT)? {
            let stored = StoredReport::at(graph, report)?;
            // A statement with such an end is linked to nothing.
            let mut labels =
                Vec::from_iter(stored.mentions(graph)?.into_iter().map(|one| one.label));
            for written in unlinked(graph, &stored.statements)? {
                labels.extend([written.subject.label, written.object.label]);
            }
            if labels.iter().any(is_new) {
                let evidence = stored.read(graph)?;
                found.push((stored, evidence));
            }
        }
    }
    Ok(found)
}

/// The subjects' keys of the statements that support no fact, and whose verb has new forms.
fn subjects_with_new_relations(
    graph: &Graph,
    ontology: &Ontology,
    extended: &Ontology,
) -> Result<BTreeSet<String>> {
    let forms = |relation: &Relation| relation.forms().count();
    let is_wider = |one: &&Relation| ontology.relation(&one.name).map(forms) != Some(forms(one));
    let wider = extended.relations().iter().filter(is_wider);
    let verbs: BTreeSet<_> = wider.map(Relation::verb).collect();
    let mut written = unlinked(graph, &graph.all(STATEMENT)?)?;
    written.retain(|claim| {
        let relation = extended.relation(&claim.relation);
        relation.is_some_and(|relation| verbs.contains(relation.verb()))
    });
    let subjects = written.iter().map(|claim| claim.subject.key(extended));
    Ok(subjects.collect())
}

/// What those of these statements say that support no fact.
fn unlinked(graph: &Graph, statements: &[Node]) -> Result<Vec<Claim>> {
    let mut claims = Vec::new();
    for &statement in statements {
        if graph.degree(statement, SUBJECT, Direction::Out)? == 0 {
            claims.push(Claim::written_in(graph, statement)?);
        }
    }
    Ok(claims)
}
