//! The second step of derivation: tying a report and its statements to entities.

use std::collections::BTreeMap;

use quipu_engine::{Direction, Graph, Node, Transaction};

use super::entities::Names;
use super::facts::Facts;
use super::tally::usages;
use crate::access::Access;
use crate::claim::{Claim, Fact, Identity};
use crate::corrections::Correction;
use crate::error::Result;
use crate::layout::{MENTIONS, OBJECT, SUBJECT};
use crate::reports::StoredReport;
use crate::{Ontology, Relation, ReportEvidence};

/// For each written name of a report, the entity that it means and that entity's node.
type Meanings = BTreeMap<Identity, (Identity, Node)>;

/// Links a report to the entities that its names now mean. Returns the facts that have gained a
/// statement from it, each with its best confidence; those that lost one go to `facts`.
pub(super) fn link<'o>(
    tx: &mut Transaction,
    names: &mut Names<'o>,
    facts: &mut Facts<'o>,
    stored: &StoredReport,
    evidence: &ReportEvidence,
) -> Result<BTreeMap<Fact<'o>, f64>> {
    let ontology = names.ontology;
    let mut meanings = Meanings::new();
    let mut counts = BTreeMap::<Node, i64>::new();
    for (written, usage) in usages(ontology, evidence) {
        if let Some((entity, node)) = names.entity(tx, &written)? {
            *counts.entry(node).or_default() += usage.mentions;
            meanings.insert(written, (entity, node));
        }
    }
    link_mentions(tx, stored.report, counts)?;

    let mut gained = BTreeMap::<Fact, f64>::new();
    for (&node, statement) in stored.statements.iter().zip(&evidence.triples) {
        let reading = read(tx, ontology, &meanings, &Claim::of_statement(statement))?;
        let fact = reading.map(|(subject, relation, object)| Fact::new(subject, relation, object));
        let former = Fact::of_statement(tx, ontology, node)?;
        if fact != former {
            former.inspect(|&former| facts.recount(former));
            if let Some(fact) = fact {
                if !gained.contains_key(&fact) {
                    facts.adopt_if_stranger(tx, fact)?;
                }
                let best = gained.entry(fact).or_default();
                *best = best.max(statement.confidence);
            }
        }
        point(tx, node, SUBJECT, reading.map(|(subject, ..)| subject))?;
        point(tx, node, OBJECT, reading.map(|(.., object)| object))?;
        let relation = fact.map_or(statement.relation.as_str(), |fact| fact.relation);
        tx.set_node_property(node, "relation", relation)?;
    }
    Ok(gained)
}

fn link_mentions(tx: &mut Transaction, report: Node, counts: BTreeMap<Node, i64>) -> Result<()> {
    let mut former: BTreeMap<_, _> = tx
        .linked(report, MENTIONS, Direction::Out)?
        .iter()
        .collect();
    for (entity, count) in counts {
        let edge = match former.remove(&entity) {
            Some(edge) => edge,
            None => tx.create_edge(report, MENTIONS, entity)?,
        };
        tx.set_edge_property(edge, "count", count)?;
    }
    for edge in former.into_values() {
        tx.delete_edge(edge)?;
    }
    Ok(())
}

/// What a statement says of today's entities. It says nothing if an end or the fact is rejected,
/// if both ends are one entity, or if the ontology has no such relation between their labels.
fn read<'o>(
    graph: &Graph,
    ontology: &'o Ontology,
    meanings: &Meanings,
    written: &Claim,
) -> Result<Option<(Node, &'o Relation, Node)>> {
    let ends = meanings
        .get(&written.subject)
        .zip(meanings.get(&written.object));
    let Some(((subject, from), (object, to))) = ends.filter(|((_, from), (_, to))| from != to)
    else {
        return Ok(None);
    };
    let Some(relation) = ontology.restate(&subject.label, &written.relation, &object.label) else {
        return Ok(None);
    };
    let meant = Claim {
        subject: subject.clone(),
        relation: relation.name.clone(),
        object: object.clone(),
    };
    let is_rejected =
        |claim| Correction::rejections(graph, ontology, claim).map(|all| !all.is_empty());
    if is_rejected(&meant)? || (*written != meant && is_rejected(written)?) {
        return Ok(None);
    }
    Ok(Some((*from, relation, *to)))
}

/// Makes a statement's one edge of this type lead to `target`, or removes it.
fn point(tx: &mut Transaction, statement: Node, role: &str, target: Option<Node>) -> Result<()> {
    let former = tx.linked(statement, role, Direction::Out)?.iter().next();
    if former.map(|(node, _)| node) != target {
        if let Some((_, edge)) = former {
            tx.delete_edge(edge)?;
        }
        if let Some(target) = target {
            tx.create_edge(statement, role, target)?;
        }
    }
    Ok(())
}
