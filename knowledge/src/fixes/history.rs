//! Listing the analyst's corrections, and undoing them.

use std::collections::HashSet;
use std::fmt;

use jiff::Timestamp;
use quipu_engine::{Graph, Node, NodeId, Transaction, Value};

use super::refuse;
use crate::Ontology;
use crate::access::{self, Access};
use crate::claim::{Claim, Identity};
use crate::corrections::{self, Correction as Stored, Hold, Origin, Verdict};
use crate::derive::{Touched, derive};
use crate::error::Result;
use crate::layout::{self, CORRECTION};

/// A stored correction, from a [`Fix`](crate::Fix) or from a write in Cypher.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Correction {
    /// What undoes it. Later corrections have higher ids.
    pub id: u64,
    /// `reject`, `merge`, `split`, `relabel`, `create` or `set`.
    pub action: &'static str,
    /// The entity as `Label:Name`, or the fact as two of those around its relation.
    pub about: String,
    /// The target of a merge or a relabelling, or the properties that were set.
    pub detail: Option<String>,
    /// When it was made.
    pub made: Option<Timestamp>,
}

impl fmt::Display for Correction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.action, self.about)?;
        let link = match self.action {
            "merge" => "into",
            "relabel" => "as",
            _ => "with",
        };
        (self.detail.iter()).try_for_each(|detail| write!(f, " {link} {detail}"))
    }
}

/// The analyst's corrections, oldest first.
pub fn list_corrections(graph: &Graph) -> Result<Vec<Correction>> {
    let nodes = graph.all(CORRECTION)?.into_iter();
    nodes
        .filter_map(|node| describe(graph, node).transpose())
        .collect()
}

/// Deletes a correction, and derives what follows. An entity stays while a fact that the analyst
/// created or changed needs it.
pub fn undo(tx: &mut Transaction, ontology: &Ontology, id: u64) -> Result<Correction> {
    layout::prepare(tx, ontology)?;
    let node = tx.node_by_id(NodeId(id))?;
    let node = tx.among(CORRECTION, node.as_slice())?.first().copied();
    let undone = node.map(|node| describe(tx, node)).transpose()?.flatten();
    let Some((node, undone)) = node.zip(undone) else {
        return refuse(format!("no correction has the id {id}"));
    };

    let mut touched = Touched::default();
    let mut ends = Vec::new();
    if let Some(correction) = Stored::<Claim>::read(tx, vec![node])?.pop() {
        tx.delete_node(node)?;
        for end in [&correction.about.subject, &correction.about.object] {
            let hold = Stored::holding(tx, ontology, end)?;
            let is_bare = |hold: &Stored<_>| hold.verdict == Verdict::Hold(Hold::default());
            ends.extend(
                hold.filter(|hold| is_bare(hold) && correction.verdict.as_hold().is_some()),
            );
        }
        touched.claims.push(correction.about);
    } else {
        ends = Stored::<Identity>::read(tx, vec![node])?;
    }

    let mut needed = HashSet::new();
    for Stored { about, verdict, .. } in Stored::<Claim>::all(tx)? {
        if verdict.as_hold().is_some() {
            needed.extend([about.subject, about.object]);
        }
    }
    for end in ends {
        let (about, is_hold) = (end.about.clone(), end.verdict.as_hold().is_some());
        touched.retract(tx, ontology, end)?;
        if is_hold && needed.contains(&about) {
            corrections::record(tx, ontology, &about, &Verdict::Hold(Hold::default()))?;
        }
    }
    derive(tx, ontology, touched)?;
    Ok(undone)
}

/// None for a record that the analyst did not ask for, such as the hold on a fact's end.
pub(super) fn describe(graph: &Graph, node: Node) -> Result<Option<Correction>> {
    let entity = Stored::<Identity>::read(graph, vec![node])?.pop();
    let fact = Stored::<Claim>::read(graph, vec![node])?.pop();
    let (about, verdict, name) = match (entity, fact) {
        (Some(one), _) => (one.about.to_string(), one.verdict, Some(one.about.name)),
        (_, Some(one)) => (one.about.to_string(), one.verdict, None),
        (None, None) => return Ok(None),
    };
    let (action, detail) = match &verdict {
        Verdict::Hold(Hold { origin, set }) => {
            let pairs = set
                .iter()
                .map(|(key, value)| format!("{key} = {}", shown(value)));
            let pairs = (!set.is_empty()).then(|| pairs.collect::<Vec<_>>().join(", "));
            match origin {
                Origin::Created => ("create", pairs),
                Origin::Derived if pairs.is_some() => ("set", pairs),
                Origin::Derived | Origin::Loaded => return Ok(None),
            }
        }
        Verdict::Merge(into) if name.as_ref() == Some(&into.name) => {
            ("relabel", Some(into.label.clone()))
        }
        _ => (verdict.action(), verdict.target().map(Identity::to_string)),
    };
    Ok(Some(Correction {
        id: graph.node_id(node)?.0,
        action,
        about,
        detail,
        made: access::timestamp(graph.get(node, "made")?),
    }))
}

fn shown(value: &Value) -> String {
    match value {
        Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(shown)).join(", ")),
        Value::Date(date) => date.to_string(),
        Value::DateTime(time) => time.local.to_string(),
        other => other.as_ref().to_string(),
    }
}
