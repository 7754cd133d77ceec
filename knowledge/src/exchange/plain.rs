//! Imports into a database that keeps no evidence: nodes and edges, written as they are.

use std::collections::HashMap;

use quipu_engine::{Node, Transaction, Value};

use super::error::Result;
use super::literal;
use crate::access::Access;
use crate::{ImportEvidence, ImportedEntity, Ontology, Stored, Tlp};

/// Adds the nodes and edges that the graph lacks. A marking becomes the property `tlp`.
pub(super) fn merge(
    tx: &mut Transaction,
    ontology: Option<&Ontology>,
    import: &ImportEvidence,
    marking: Option<Tlp>,
) -> Result<Stored> {
    let (before, marking) = (tx.changes().len(), marking.max(import.tlp));
    let mut index = Index::default();
    let mut nodes = Vec::new();
    for entity in &import.entities {
        let mut properties = properties_of(entity);
        let key = match ontology.and_then(|ontology| ontology.entity(&entity.label)) {
            Some(known) => &*known.key,
            None if import.format.starts_with("RDF") => {
                properties.push(("iri", entity.id.as_deref().into()));
                "iri"
            }
            None => "name",
        };
        properties.retain(|(_, value)| *value != Value::Null);
        let value = properties
            .iter()
            .find(|(name, _)| *name == key)
            .map(|(_, value)| value);
        let node = index.find_or_create(tx, &entity.label, key, value)?;
        properties.push((
            "tlp",
            strictest(tx.get(node, "tlp")?.as_str(), marking.max(entity.tlp)),
        ));
        for (name, value) in properties {
            if value != Value::Null && tx.get(node, name)? != value.as_ref() {
                tx.set_node_property(node, name, value)?;
            }
        }
        nodes.push(node);
    }
    for fact in &import.facts {
        let (from, to) = (nodes[fact.subject], nodes[fact.object]);
        let edge = match tx.between(from, &fact.relation, to)?.first() {
            Some(&edge) => edge,
            None => tx.create_edge(from, &fact.relation, to)?,
        };
        for (name, value) in [
            ("confidence", fact.confidence.into()),
            ("first_seen", fact.first_seen.into()),
            ("last_seen", fact.last_seen.into()),
            (
                "tlp",
                strictest(tx.get_of_edge(edge, "tlp")?.as_str(), marking.max(fact.tlp)),
            ),
        ] {
            if value != Value::Null && tx.get_of_edge(edge, name)? != value.as_ref() {
                tx.set_edge_property(edge, name, value)?;
            }
        }
    }
    Ok(if tx.changes().len() == before {
        Stored::Unchanged
    } else {
        Stored::Added
    })
}

fn strictest(stored: Option<&str>, given: Option<Tlp>) -> Value {
    given
        .max(stored.and_then(|level| level.parse().ok()))
        .map(Tlp::name)
        .into()
}

fn properties_of(entity: &ImportedEntity) -> Vec<(&str, Value)> {
    let aliases: Vec<Value> = entity
        .aliases
        .iter()
        .map(|alias| alias.as_str().into())
        .collect();
    let own = [
        (
            "name",
            Some(&*entity.name).filter(|name| !name.is_empty()).into(),
        ),
        (
            "aliases",
            Some(aliases).filter(|aliases| !aliases.is_empty()).into(),
        ),
        ("title", entity.title.as_deref().into()),
        ("external_id", entity.external_id.as_deref().into()),
    ];
    let others = entity
        .properties
        .iter()
        .map(|(name, value)| (&**name, value.clone()));
    own.into_iter().chain(others).collect()
}

/// For each label that has been asked for, its nodes by their key.
#[derive(Default)]
struct Index(HashMap<String, HashMap<String, Node>>);

impl Index {
    /// `labels` are separated by `;`.
    fn find_or_create(
        &mut self,
        tx: &mut Transaction,
        labels: &str,
        key: &str,
        value: Option<&Value>,
    ) -> Result<Node> {
        let labels: Vec<_> = labels
            .split(';')
            .filter(|label| !label.is_empty())
            .collect();
        let Some(value) = value else {
            return Ok(tx.create_node(&labels)?);
        };
        let first = labels.first().copied().unwrap_or_default();
        if !self.0.contains_key(first) {
            let nodes = if first.is_empty() {
                tx.nodes()?.iter().collect()
            } else {
                tx.all(first)?
            };
            let keyed = nodes
                .into_iter()
                .map(|node| Ok((literal::text(&tx.get(node, key)?).into_owned(), node)));
            self.0
                .insert(first.to_owned(), keyed.collect::<Result<_>>()?);
        }
        let nodes = self.0.entry(first.to_owned()).or_default();
        Ok(
            match nodes.entry(literal::text(&value.as_ref()).into_owned()) {
                std::collections::hash_map::Entry::Occupied(known) => *known.get(),
                std::collections::hash_map::Entry::Vacant(place) => {
                    *place.insert(tx.create_node(&labels)?)
                }
            },
        )
    }
}
