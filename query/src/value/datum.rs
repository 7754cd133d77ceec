//! The executor's value: cheap to clone, with nodes and relationships as positions in the graph.

use std::ops::Deref;
use std::sync::Arc;

use quipu_engine::{Duration, Edge, Node};
use smol_str::SmolStr;

use super::temporal::Moment;
use crate::error::{Error, Result};

/// `==` compares structure. Cypher's own equality and order are in `order.rs`.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Datum {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(SmolStr),
    Bytes(Arc<Vec<u8>>),
    List(Arc<Nested<Datum>>),
    Map(Arc<Entries>),
    Node(Node),
    Edge(Edge),
    Path(Arc<Walk>),
    Moment(Arc<Moment>),
    Duration(Arc<Duration>),
}

/// The items of a list or map. It knows its depth and size, so that limits cost nothing to check.
#[derive(Debug, PartialEq)]
pub struct Nested<T> {
    items: Vec<T>,
    depth: usize,
    bytes: usize,
}

/// A map's entries, sorted by key.
pub type Entries = Nested<(SmolStr, Datum)>;

/// A path: one node more than it has edges.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Walk {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

impl<T> Nested<T> {
    fn new(items: Vec<T>, value: impl Fn(&T) -> &Datum) -> Arc<Self> {
        let depth = 1 + items
            .iter()
            .map(|item| value(item).depth())
            .max()
            .unwrap_or(0);
        let own = size_of::<Self>() + size_of::<T>() * items.len();
        let bytes = items
            .iter()
            .fold(own, |sum, item| sum.saturating_add(value(item).bytes()));
        Arc::new(Nested {
            items,
            depth,
            bytes,
        })
    }
}

impl<T> Deref for Nested<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl Entries {
    pub fn entry(&self, key: &str) -> Option<&Datum> {
        let found = self.binary_search_by(|(known, _)| known.as_str().cmp(key));
        found.ok().map(|at| &self[at].1)
    }
}

impl Datum {
    pub fn list(items: impl IntoIterator<Item = Datum>) -> Datum {
        Datum::List(Nested::new(items.into_iter().collect(), |item| item))
    }

    /// A map. Of two entries with one key, the later wins.
    pub fn map(entries: impl IntoIterator<Item = (SmolStr, Datum)>) -> Datum {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.reverse();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        Datum::Map(Nested::new(entries, |entry| &entry.1))
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Datum::Null)
    }

    pub fn depth(&self) -> usize {
        match self {
            Datum::List(list) => list.depth,
            Datum::Map(map) => map.depth,
            _ => 0,
        }
    }

    /// The heap memory that a full copy would take.
    pub fn bytes(&self) -> usize {
        match self {
            Datum::Text(text) if text.is_heap_allocated() => text.len(),
            Datum::Bytes(bytes) => bytes.len(),
            Datum::List(list) => list.bytes,
            Datum::Map(map) => map.bytes,
            Datum::Path(walk) => size_of::<Walk>() + 8 * walk.nodes.len(),
            Datum::Moment(_) | Datum::Duration(_) => size_of::<Moment>(),
            _ => 0,
        }
    }

    /// This holder's share of that memory, since one list may stand in a million rows.
    pub fn share_of_bytes(&self) -> usize {
        match self {
            Datum::List(list) => list.bytes / Arc::strong_count(list),
            Datum::Map(map) => map.bytes / Arc::strong_count(map),
            _ => self.bytes(),
        }
    }

    /// The type, for error messages.
    pub fn type_name(&self) -> &'static str {
        match self {
            Datum::Null => "null",
            Datum::Bool(_) => "a boolean",
            Datum::Int(_) => "an integer",
            Datum::Float(_) => "a float",
            Datum::Text(_) => "a string",
            Datum::Bytes(_) => "a byte array",
            Datum::List(_) => "a list",
            Datum::Map(_) => "a map",
            Datum::Node(_) => "a node",
            Datum::Edge(_) => "a relationship",
            Datum::Path(_) => "a path",
            Datum::Moment(moment) => moment.kind().described(),
            Datum::Duration(_) => "a duration",
        }
    }

    /// The error for finding this value where `wanted` was needed.
    pub fn is_not(&self, wanted: &str) -> Error {
        Error::wrong_type(format!("expected {wanted}, found {}", self.type_name()))
    }

    pub fn int(&self) -> Result<i64> {
        match self {
            Datum::Int(value) => Ok(*value),
            _ => Err(self.is_not("an integer")),
        }
    }

    pub fn number(&self) -> Result<f64> {
        match self {
            Datum::Int(value) => Ok(*value as f64),
            Datum::Float(value) => Ok(*value),
            _ => Err(self.is_not("a number")),
        }
    }

    pub fn text(&self) -> Result<&str> {
        match self {
            Datum::Text(text) => Ok(text),
            _ => Err(self.is_not("a string")),
        }
    }

    pub fn items(&self) -> Result<&[Datum]> {
        match self {
            Datum::List(list) => Ok(list),
            _ => Err(self.is_not("a list")),
        }
    }

    /// The items of a list. Null has none, and any other value is its own only item.
    pub fn as_sequence(&self) -> &[Datum] {
        match self {
            Datum::List(list) => list,
            Datum::Null => &[],
            other => std::slice::from_ref(other),
        }
    }

    pub fn entries(&self) -> Result<&Entries> {
        match self {
            Datum::Map(map) => Ok(map),
            _ => Err(self.is_not("a map")),
        }
    }

    pub fn node(&self) -> Result<Node> {
        match self {
            Datum::Node(node) => Ok(*node),
            _ => Err(self.is_not("a node")),
        }
    }

    pub fn edge(&self) -> Result<Edge> {
        match self {
            Datum::Edge(edge) => Ok(*edge),
            _ => Err(self.is_not("a relationship")),
        }
    }

    pub fn path(&self) -> Result<&Walk> {
        match self {
            Datum::Path(walk) => Ok(walk),
            _ => Err(self.is_not("a path")),
        }
    }

    /// True, false, or unknown for null.
    pub fn truth(&self) -> Result<Option<bool>> {
        match self {
            Datum::Bool(value) => Ok(Some(*value)),
            Datum::Null => Ok(None),
            _ => Err(self.is_not("a boolean")),
        }
    }
}

macro_rules! datum_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Datum {
            fn from(value: $source) -> Self {
                Datum::$variant(value.into())
            }
        }
    )*};
}

datum_from!(
    bool => Bool, i64 => Int, f64 => Float, &str => Text, String => Text, Walk => Path,
    Moment => Moment, Duration => Duration
);

impl From<usize> for Datum {
    fn from(count: usize) -> Self {
        Datum::Int(count as i64)
    }
}

impl<T: Into<Datum>> From<Option<T>> for Datum {
    fn from(value: Option<T>) -> Self {
        value.map_or(Datum::Null, Into::into)
    }
}
