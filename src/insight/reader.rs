//! Reading entities and facts from the stored graph.

use std::sync::Arc;

use quipu_engine::{
    Direction, Edge, Graph, KeyId, LabelId, Neighbours, Node, NodeId, RoaringBitmap, TypeId, Value,
    ValueRef,
};

use super::{Date, Entity, NameError, Support};
use crate::{Ontology, Result, Snapshot};

pub const ACTOR: &str = "ThreatActor";
/// The labels of the entities that are values, and not names.
pub const OBSERVABLES: [&str; 6] = ["Domain", "IPv4", "IPv6", "URL", "Email", "Hash"];

pub const HAS_ALIAS: &str = "hasAlias";
pub const INDICATES: &str = "indicates";
pub const ORIGINATES_FROM: &str = "originatesFrom";

/// A name that the database has never used matches nothing.
pub struct Reader<'a> {
    pub graph: &'a Graph,
    pub ontology: Option<Arc<Ontology>>,
    /// Every label but those of the evidence.
    pub entity_labels: Vec<LabelId>,
    fact_types: Vec<TypeId>,
    support_keys: [Option<KeyId>; 5],
}

/// One fact, seen from one of its entities.
pub struct Step {
    pub edge_type: TypeId,
    pub direction: Direction,
    pub other: Node,
    pub edge: Edge,
}

impl<'a> Reader<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Result<Self> {
        let graph: &Graph = &snapshot.graph;
        let (catalog, ontology) = (graph.catalog(), snapshot.database.ontology_of(graph)?);
        let is_entity = |label: &LabelId| !catalog.provenance_labels().contains(label);
        let is_fact = |edge_type: &TypeId| {
            let name = catalog.type_name(*edge_type);
            ontology
                .as_ref()
                .is_none_or(|one| one.relation(name).is_some())
        };
        Ok(Self {
            graph,
            entity_labels: catalog.labels().filter(is_entity).collect(),
            fact_types: catalog.types().filter(is_fact).collect(),
            support_keys: [
                "confidence",
                "reports",
                "imports",
                "first_seen",
                "last_seen",
            ]
            .map(|name| catalog.key(name)),
            ontology,
        })
    }

    pub fn get(&self, node: Node, property: &str) -> Result<ValueRef<'a>> {
        let key = self.graph.catalog().key(property);
        let value = key.map(|key| self.graph.node_property(node, key));
        Ok(value.transpose()?.unwrap_or_default())
    }

    pub fn text(&self, node: Node, property: &str) -> Result<Option<String>> {
        Ok(self.get(node, property)?.as_str().map(str::to_owned))
    }

    pub fn name(&self, node: Node) -> Result<&'a str> {
        let name = self.graph.node_property(node, KeyId::NAME)?;
        Ok(name.as_str().unwrap_or_default())
    }

    pub fn names(&self, nodes: impl IntoIterator<Item = Node>) -> Result<Vec<String>> {
        let owned = |node| Ok(self.name(node)?.to_owned());
        nodes.into_iter().map(owned).collect()
    }

    pub fn aliases(&self, node: Node) -> Result<Vec<String>> {
        self.get(node, "aliases").map(texts)
    }

    /// An entity's label. Evidence has none.
    pub fn label(&self, node: Node) -> Result<Option<&'a str>> {
        for &label in &self.entity_labels {
            if self.graph.has_label(node, label)? {
                return Ok(Some(self.graph.catalog().label_name(label)));
            }
        }
        Ok(None)
    }

    pub fn is(&self, node: Node, label: &str) -> Result<bool> {
        let label = self.graph.catalog().label(label);
        Ok(label.map_or(Ok(false), |label| self.graph.has_label(node, label))?)
    }

    pub fn labelled(&self, labels: &[&str]) -> Result<RoaringBitmap> {
        let mut nodes = RoaringBitmap::new();
        for label in labels
            .iter()
            .filter_map(|name| self.graph.catalog().label(name))
        {
            nodes |= self.graph.nodes_with(label)?;
        }
        Ok(nodes)
    }

    pub fn entity(&self, node: Node) -> Result<Entity> {
        Ok(Entity {
            id: self.graph.node_id(node)?.0,
            label: self.label(node)?.unwrap_or_default().to_owned(),
            name: self.name(node)?.to_owned(),
            title: self.text(node, "title")?,
        })
    }

    /// Fails for an entity of an earlier snapshot that has gone since.
    pub fn node_of(&self, entity: &Entity) -> Result<Node> {
        let gone = || NameError::Unknown {
            name: entity.name.clone(),
            label: Some(entity.label.clone()),
            nearest: Vec::new(),
        };
        Ok(self.graph.node_by_id(NodeId(entity.id))?.ok_or_else(gone)?)
    }

    /// The highest scores first, and equal ones by name.
    pub fn best(&self, mut scored: Vec<(Node, f64)>, limit: usize) -> Result<Vec<(Node, f64)>> {
        if limit < scored.len() {
            let bar = scored
                .select_nth_unstable_by(limit, |a, b| b.1.total_cmp(&a.1))
                .1
                .1;
            scored.retain(|one| one.1 >= bar);
        }
        let with_name = |one: (Node, f64)| Ok((one, self.name(one.0)?));
        let mut named: Vec<_> = scored.into_iter().map(with_name).collect::<Result<_>>()?;
        named.sort_unstable_by(|(a, a_name), (b, b_name)| {
            b.1.total_cmp(&a.1).then((a_name, a.0).cmp(&(b_name, b.0)))
        });
        Ok(named.into_iter().map(|one| one.0).take(limit).collect())
    }

    /// Those with the fewest facts first.
    pub fn rarest(&self, nodes: impl IntoIterator<Item = Node>, limit: usize) -> Result<Vec<Node>> {
        let rarity = |node| Ok((node, -(self.degree(node)? as f64)));
        let scored = nodes.into_iter().map(rarity).collect::<Result<_>>()?;
        Ok(self
            .best(scored, limit)?
            .into_iter()
            .map(|one| one.0)
            .collect())
    }

    pub fn linked(&self, node: Node, edge_type: &str, way: Direction) -> Result<Neighbours<'a>> {
        Ok(match self.graph.catalog().edge_type(edge_type) {
            Some((id, _)) => self.graph.adjacency(id, way).neighbours(node)?,
            None => Neighbours::default(),
        })
    }

    pub fn fact_types_but(&self, excluded: &[&str]) -> impl Iterator<Item = TypeId> {
        let is_kept = |id: &TypeId| !excluded.contains(&self.graph.catalog().type_name(*id));
        self.fact_types.iter().copied().filter(is_kept)
    }

    /// An entity's facts, apart from those of some types, each once.
    pub fn steps(&self, node: Node, excluded: &[&str]) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for edge_type in self.fact_types_but(excluded) {
            for direction in Direction::BOTH {
                let around = self
                    .graph
                    .adjacency(edge_type, direction)
                    .neighbours(node)?;
                steps.extend(around.iter().map(|(other, edge)| Step {
                    edge_type,
                    direction,
                    other,
                    edge,
                }));
            }
        }
        steps.dedup_by_key(|step| (step.edge_type, step.direction, step.other));
        Ok(steps)
    }

    /// How many facts an entity is part of.
    pub fn degree(&self, node: Node) -> Result<usize> {
        let mut degree = 0;
        for &edge_type in &self.fact_types {
            for direction in Direction::BOTH {
                degree += self.graph.adjacency(edge_type, direction).degree(node)?;
            }
        }
        Ok(degree)
    }

    pub fn support(&self, edge: Edge) -> Result<Support> {
        let get = |key: Option<KeyId>| {
            let value = key.map(|key| self.graph.edge_property(edge, key));
            value.transpose().map(Option::unwrap_or_default)
        };
        let [confidence, reports, imports, first_seen, last_seen] = self.support_keys;
        Ok(Support {
            confidence: get(confidence)?.as_float(),
            reports: get(reports)?.as_int().map_or(0, i64::unsigned_abs),
            imports: texts(get(imports)?),
            first_seen: date(get(first_seen)?),
            last_seen: date(get(last_seen)?),
        })
    }
}

pub fn date(value: ValueRef) -> Option<Date> {
    match value.into_owned() {
        Value::Date(date) => Some(date),
        _ => None,
    }
}

fn texts(value: ValueRef) -> Vec<String> {
    let text = |item| match item {
        Value::String(text) => Some(text),
        _ => None,
    };
    match value.into_owned() {
        Value::List(items) => items.into_iter().filter_map(text).collect(),
        _ => Vec::new(),
    }
}
