//! Conversions between the caller's values, the executor's and the store's.

use std::sync::Arc;

use quipu_engine::{EdgeId, Graph, KeyId, NodeId, Value as Stored, ValueRef};
use smol_str::SmolStr;

use super::temporal::Moment;
use super::{Datum, Node, Path, Properties, Relationship, StandIn, Value};
use crate::error::{Error, ErrorKind, Result};
use crate::syntax::MAX_NESTING;

impl From<quipu_engine::Error> for Error {
    fn from(error: quipu_engine::Error) -> Self {
        use quipu_engine::Error::*;
        let kind = match error {
            Schema(_) | Constraint(_) | Provenance(_) | NodeHasEdges => ErrorKind::Constraint,
            Deleted(_) => ErrorKind::EntityNotFound,
            Invalid(_) => ErrorKind::Argument,
            Cancelled => ErrorKind::Cancelled,
            _ => ErrorKind::Storage,
        };
        Error::from_store(kind, error)
    }
}

impl From<ValueRef<'_>> for Datum {
    #[inline]
    fn from(value: ValueRef<'_>) -> Self {
        match value {
            ValueRef::Null => Datum::Null,
            ValueRef::Bool(value) => Datum::Bool(value),
            ValueRef::Int(value) => Datum::Int(value),
            ValueRef::Float(value) => Datum::Float(value),
            ValueRef::String(text) => text.into(),
            ValueRef::Other(value) => (*value).into(),
        }
    }
}

impl From<Stored> for Datum {
    fn from(value: Stored) -> Self {
        let moment = |date, time, offset| Moment {
            date,
            time,
            offset,
            zone: None,
        };
        match value {
            Stored::Bytes(bytes) => Datum::Bytes(Arc::new(bytes)),
            Stored::List(items) => Datum::list(items.into_iter().map(Datum::from)),
            Stored::Date(date) => moment(Some(date), None, None).into(),
            Stored::LocalTime(time) => moment(None, Some(time), None).into(),
            Stored::Time(time, offset) => moment(None, Some(time), Some(offset)).into(),
            Stored::LocalDateTime(at) => moment(Some(at.date()), Some(at.time()), None).into(),
            Stored::DateTime(at) => {
                let fixed = moment(
                    Some(at.local.date()),
                    Some(at.local.time()),
                    Some(at.offset),
                );
                Moment {
                    zone: at.zone.map(SmolStr::from),
                    ..fixed
                }
                .into()
            }
            Stored::Duration(span) => span.into(),
            simple => simple.as_ref().into(),
        }
    }
}

/// A value as a property holds it.
pub fn to_stored(value: &Datum) -> Result<Stored> {
    Ok(match value {
        Datum::Null => Stored::Null,
        Datum::Bool(value) => Stored::Bool(*value),
        Datum::Int(value) => Stored::Int(*value),
        Datum::Float(value) => Stored::Float(*value),
        Datum::Text(text) => Stored::String(text.to_string()),
        Datum::Bytes(bytes) => Stored::Bytes(bytes.to_vec()),
        Datum::List(items) => Stored::List(items.iter().map(to_stored).collect::<Result<_>>()?),
        Datum::Duration(span) => Stored::Duration(**span),
        Datum::Moment(moment) => match (moment.date, moment.time, moment.offset) {
            (Some(date), None, _) => Stored::Date(date),
            (None, _, None) => Stored::LocalTime(moment.local().time()),
            (None, _, Some(offset)) => Stored::Time(moment.local().time(), offset),
            (_, _, None) => Stored::LocalDateTime(moment.local()),
            (_, _, Some(offset)) => {
                let zone = moment.zone.as_deref().map(str::to_owned);
                quipu_engine::DateTime {
                    local: moment.local(),
                    offset,
                    zone,
                }
                .into()
            }
        },
        _ => {
            return Err(Error::wrong_type(format!(
                "a property cannot hold {}",
                value.type_name()
            )));
        }
    })
}

impl From<Stored> for Value {
    fn from(value: Stored) -> Self {
        match value {
            Stored::Null => Value::Null,
            Stored::Bool(value) => Value::Bool(value),
            Stored::Int(value) => Value::Int(value),
            Stored::Float(value) => Value::Float(value),
            Stored::String(text) => Value::String(text),
            Stored::Bytes(bytes) => Value::Bytes(bytes),
            Stored::List(items) => items.into(),
            Stored::Date(date) => Value::Date(date),
            Stored::LocalTime(time) => Value::LocalTime(time),
            Stored::Time(time, offset) => Value::Time(time, offset),
            Stored::LocalDateTime(at) => Value::LocalDateTime(at),
            Stored::DateTime(at) => Value::DateTime(at),
            Stored::Duration(span) => Value::Duration(span),
        }
    }
}

impl Value {
    pub(super) fn to_temporal(&self) -> Option<Stored> {
        Some(match self {
            Value::Date(date) => Stored::Date(*date),
            Value::LocalTime(time) => Stored::LocalTime(*time),
            Value::Time(time, offset) => Stored::Time(*time, *offset),
            Value::LocalDateTime(at) => Stored::LocalDateTime(*at),
            Value::DateTime(at) => Stored::DateTime(at.clone()),
            Value::Duration(span) => Stored::Duration(*span),
            _ => return None,
        })
    }

    /// The value for the executor. Nodes and relationships are found again by their ids.
    pub(crate) fn to_datum(&self, graph: &Graph, depth: usize) -> Result<Datum> {
        if depth > MAX_NESTING {
            return Err(Error::too_deep_value());
        }
        let gone = |what, id| {
            Error::new(
                ErrorKind::EntityNotFound,
                format!("there is no {what} with id {id}"),
            )
        };
        let node = |node: &Node| {
            graph
                .node_by_id(NodeId(node.id))?
                .ok_or_else(|| gone("node", node.id))
        };
        let edge = |r: &Relationship| {
            graph
                .edge_by_id(EdgeId(r.id))?
                .ok_or_else(|| gone("relationship", r.id))
        };
        let inner = |value: &Value| value.to_datum(graph, depth + 1);
        Ok(match self {
            Value::Bool(value) => Datum::Bool(*value),
            Value::Int(value) => Datum::Int(*value),
            Value::Float(value) => Datum::Float(*value),
            Value::String(text) => text.as_str().into(),
            Value::Bytes(bytes) => Datum::Bytes(Arc::new(bytes.clone())),
            Value::List(items) => Datum::list(items.iter().map(inner).collect::<Result<Vec<_>>>()?),
            Value::Map(map) => {
                let entries = map
                    .iter()
                    .map(|(key, value)| Ok((key.into(), inner(value)?)));
                Datum::map(entries.collect::<Result<Vec<_>>>()?)
            }
            Value::Node(one) => Datum::Node(node(one)?),
            Value::Relationship(one) => Datum::Edge(edge(one)?),
            Value::Path(path) => Datum::from(super::Walk {
                nodes: path.nodes.iter().map(node).collect::<Result<_>>()?,
                edges: path.relationships.iter().map(edge).collect::<Result<_>>()?,
            }),
            _ => self.to_temporal().into(),
        })
    }
}

impl Error {
    pub(crate) fn too_deep_value() -> Error {
        Error::new(
            ErrorKind::Limit,
            format!("a value nests more than {MAX_NESTING} levels deep"),
        )
    }
}

/// A value for the caller, with all that it needs read from the graph.
pub fn to_value(value: &Datum, graph: &Graph) -> Result<Value> {
    Ok(match value {
        Datum::List(items) => Value::List(
            items
                .iter()
                .map(|item| to_value(item, graph))
                .collect::<Result<_>>()?,
        ),
        Datum::Map(map) => {
            let stand_in = StandIn::of(value);
            let entries = map[usize::from(stand_in.is_some())..]
                .iter()
                .map(|(key, value)| Ok((key.to_string(), to_value(value, graph)?)));
            let entries = entries.collect::<Result<_>>()?;
            match stand_in {
                Some(stand_in) => stand_in.to_value(entries),
                None => Value::Map(entries),
            }
        }
        Datum::Int(value) => Value::Int(*value),
        Datum::Float(value) => Value::Float(*value),
        Datum::Text(text) => text.as_str().into(),
        Datum::Node(node) => Node::read(graph, *node)?.into(),
        Datum::Edge(edge) => Relationship::read(graph, *edge)?.into(),
        Datum::Path(walk) => Value::from(Path {
            nodes: walk
                .nodes
                .iter()
                .map(|&node| Node::read(graph, node))
                .collect::<Result<_>>()?,
            relationships: walk
                .edges
                .iter()
                .map(|&edge| Relationship::read(graph, edge))
                .collect::<Result<_>>()?,
        }),
        _ => to_stored(value)?.into(),
    })
}

/// The entries of a map, node or relationship.
pub fn properties(value: &Datum, graph: &Graph) -> Result<Vec<(SmolStr, Datum)>> {
    let stored = match value {
        Datum::Node(node) => graph.node_properties(*node)?,
        Datum::Edge(edge) => graph.edge_properties(*edge)?,
        Datum::Map(map) => return Ok(map[usize::from(StandIn::of(value).is_some())..].to_vec()),
        _ => return Err(value.is_not("a map, node or relationship")),
    };
    Ok(stored
        .into_iter()
        .map(|(key, value)| (graph.catalog().key_name(key).into(), value.into()))
        .collect())
}

fn owned(graph: &Graph, stored: Vec<(KeyId, ValueRef<'_>)>) -> Properties {
    let name = |key| graph.catalog().key_name(key).to_owned();
    stored
        .into_iter()
        .map(|(key, value)| (name(key), value.into_owned().into()))
        .collect()
}

impl Node {
    /// Reads the node at a position. One that the transaction has deleted has only its id.
    pub fn read(graph: &Graph, node: quipu_engine::Node) -> Result<Node> {
        let name = |label| graph.catalog().label_name(label).to_owned();
        let stored = if graph.has_node(node)? {
            graph.node_properties(node)?
        } else {
            Vec::new()
        };
        Ok(Node {
            id: graph.node_id(node)?.0,
            labels: graph.labels(node)?.into_iter().map(name).collect(),
            properties: owned(graph, stored),
        })
    }
}

impl Relationship {
    /// Reads the edge at a position. One that the transaction has deleted has no properties.
    pub fn read(graph: &Graph, edge: quipu_engine::Edge) -> Result<Relationship> {
        let info = graph.edge(edge)?;
        let stored = if graph.has_edge(edge)? {
            graph.edge_properties(edge)?
        } else {
            Vec::new()
        };
        Ok(Relationship {
            id: graph.edge_id(edge)?.0,
            type_name: graph.catalog().type_name(info.edge_type).to_owned(),
            start: graph.node_id(info.source)?.0,
            end: graph.node_id(info.target)?.0,
            properties: owned(graph, stored),
        })
    }
}
