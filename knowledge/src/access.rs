//! Reading and writing the graph by the names of labels, types and properties.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use quipu_engine::{
    DateTime, Direction, Edge, Graph, KeyId, Neighbours, Node, Transaction, Value, ValueRef,
};

use crate::Tlp;
use crate::error::Result;

/// The properties of a node or an edge.
pub(crate) type Properties = BTreeMap<String, Value>;

/// Reads by name. A name that the database has never used matches nothing.
pub(crate) trait Access {
    fn find(&self, label: &str, property: &str, value: &str) -> Result<Vec<Node>>;
    fn get(&self, node: Node, property: &str) -> Result<ValueRef<'_>>;
    fn get_of_edge(&self, edge: Edge, property: &str) -> Result<ValueRef<'_>>;
    fn linked(&self, node: Node, edge_type: &str, direction: Direction) -> Result<Neighbours<'_>>;
    fn degree(&self, node: Node, edge_type: &str, direction: Direction) -> Result<usize>;
    fn between(&self, from: Node, edge_type: &str, to: Node) -> Result<Vec<Edge>>;
    fn by_name(&self, properties: Vec<(KeyId, ValueRef)>) -> Properties;
    fn count(&self, label: &str) -> Result<u64>;
    fn is(&self, node: Node, label: &str) -> Result<bool>;

    /// Those of these nodes that have a label.
    fn among(&self, label: &str, nodes: &[Node]) -> Result<Vec<Node>>;

    /// The nodes with a label, from this position on.
    fn since(&self, label: &str, first: Node) -> Result<Vec<Node>>;

    fn all(&self, label: &str) -> Result<Vec<Node>> {
        self.since(label, 0)
    }

    fn text(&self, node: Node, property: &str) -> Result<Option<String>> {
        Ok(self.get(node, property)?.as_str().map(str::to_owned))
    }

    fn marking(&self, node: Node, property: &str) -> Result<Option<Tlp>> {
        self.get(node, property)?
            .as_str()
            .map(str::parse)
            .transpose()
    }

    fn find_one(&self, label: &str, property: &str, value: &str) -> Result<Option<Node>> {
        Ok(self.find(label, property, value)?.first().copied())
    }

    fn first_linked(&self, node: Node, edge_type: &str, way: Direction) -> Result<Option<Node>> {
        Ok(self.linked(node, edge_type, way)?.nodes().first().copied())
    }
}

impl Access for Graph {
    fn find(&self, label: &str, property: &str, value: &str) -> Result<Vec<Node>> {
        let catalog = self.catalog();
        Ok(match catalog.label(label).zip(catalog.key(property)) {
            Some((label, key)) => self.find_nodes(Some(label), key, &value.into())?,
            None => Vec::new(),
        })
    }

    fn since(&self, label: &str, first: Node) -> Result<Vec<Node>> {
        Ok(match self.catalog().label(label) {
            Some(label) => self.nodes_with(label)?.range(first..).collect(),
            None => Vec::new(),
        })
    }

    fn count(&self, label: &str) -> Result<u64> {
        Ok(match self.catalog().label(label) {
            Some(label) => self.nodes_with(label)?.len(),
            None => 0,
        })
    }

    fn is(&self, node: Node, label: &str) -> Result<bool> {
        Ok(match self.catalog().label(label) {
            Some(label) => self.has_label(node, label)?,
            None => false,
        })
    }

    fn among(&self, label: &str, nodes: &[Node]) -> Result<Vec<Node>> {
        let Some(label) = self.catalog().label(label) else {
            return Ok(Vec::new());
        };
        let mut members = Vec::new();
        for &node in nodes {
            members.extend(self.has_label(node, label)?.then_some(node));
        }
        Ok(members)
    }

    fn get(&self, node: Node, property: &str) -> Result<ValueRef<'_>> {
        Ok(match self.catalog().key(property) {
            Some(key) => self.node_property(node, key)?,
            None => ValueRef::Null,
        })
    }

    fn get_of_edge(&self, edge: Edge, property: &str) -> Result<ValueRef<'_>> {
        Ok(match self.catalog().key(property) {
            Some(key) => self.edge_property(edge, key)?,
            None => ValueRef::Null,
        })
    }

    fn linked(&self, node: Node, edge_type: &str, direction: Direction) -> Result<Neighbours<'_>> {
        Ok(match self.catalog().edge_type(edge_type) {
            Some((id, _)) => self.adjacency(id, direction).neighbours(node)?,
            None => Neighbours::default(),
        })
    }

    fn degree(&self, node: Node, edge_type: &str, direction: Direction) -> Result<usize> {
        Ok(match self.catalog().edge_type(edge_type) {
            Some((id, _)) => self.adjacency(id, direction).degree(node)?,
            None => 0,
        })
    }

    fn between(&self, from: Node, edge_type: &str, to: Node) -> Result<Vec<Edge>> {
        Ok(match self.catalog().edge_type(edge_type) {
            Some((id, _)) => self.adjacency(id, Direction::Out).between(from, to)?,
            None => Vec::new(),
        })
    }

    fn by_name(&self, properties: Vec<(KeyId, ValueRef)>) -> Properties {
        let named = |(key, value): (KeyId, ValueRef)| {
            (self.catalog().key_name(key).to_owned(), value.into_owned())
        };
        properties.into_iter().map(named).collect()
    }
}

/// Creates a node with these properties, leaving out the null ones.
pub(crate) fn create<'a>(
    tx: &mut Transaction,
    label: &str,
    properties: impl IntoIterator<Item = (&'a str, Value)>,
) -> Result<Node> {
    let node = tx.create_node(&[label])?;
    for (key, value) in properties {
        if value != Value::Null {
            tx.set_node_property(node, key, value)?;
        }
    }
    Ok(node)
}

pub(crate) fn date(value: ValueRef) -> Option<Date> {
    match value.into_owned() {
        Value::Date(date) => Some(date),
        _ => None,
    }
}

pub(crate) fn list(value: ValueRef) -> Vec<Value> {
    match value.into_owned() {
        Value::List(items) => items,
        _ => Vec::new(),
    }
}

/// The strings in a list.
pub(crate) fn texts(value: ValueRef) -> Vec<String> {
    let text = |item| match item {
        Value::String(text) => Some(text),
        _ => None,
    };
    list(value).into_iter().filter_map(text).collect()
}

pub(crate) fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Value {
    let items = items.into_iter();
    Value::List(items.map(|item| Value::String(item.into())).collect())
}

pub(crate) fn timestamp(value: ValueRef) -> Option<Timestamp> {
    match value.into_owned() {
        Value::DateTime(time) => Offset::UTC.to_timestamp(time.local).ok(),
        _ => None,
    }
}

/// An instant, in UTC.
pub(crate) fn instant(time: Timestamp) -> Value {
    DateTime::from(time).into()
}

/// This second, in UTC.
pub(crate) fn now() -> Value {
    let now = Timestamp::now();
    instant(Timestamp::from_second(now.as_second()).unwrap_or(now))
}
