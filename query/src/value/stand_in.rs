//! Nodes and relationships that are in no graph: a picture of the schema, or what has been deleted.
//!
//! The executor holds one as the map of its properties, with one more entry that says what it is.

use smol_str::SmolStr;

use super::{Datum, Node, Properties, Relationship, Value};

/// That entry's key, which sorts before any other but the empty one.
const MARK: &str = "\0";

pub enum StandIn {
    Node {
        id: u64,
        labels: Datum,
    },
    Relationship {
        id: u64,
        type_name: SmolStr,
        ends: [Datum; 2],
    },
}

impl StandIn {
    pub fn deleted_node(id: u64) -> Self {
        Self::Node {
            id,
            labels: Datum::Null,
        }
    }

    pub fn deleted_relationship(id: u64) -> Self {
        Self::Relationship {
            id,
            type_name: SmolStr::default(),
            ends: Default::default(),
        }
    }

    /// The stand-in that a value is, if it is one.
    pub fn of(value: &Datum) -> Option<Self> {
        let Datum::Map(map) = value else {
            return None;
        };
        let (_, mark) = map.first().filter(|entry| entry.0 == MARK)?;
        Some(match mark.as_sequence() {
            [Datum::Int(id), labels] => Self::Node {
                id: *id as u64,
                labels: labels.clone(),
            },
            [Datum::Int(id), Datum::Text(type_name), start, end] => Self::Relationship {
                id: *id as u64,
                type_name: type_name.clone(),
                ends: [start.clone(), end.clone()],
            },
            _ => return None,
        })
    }

    pub fn id(&self) -> u64 {
        let (Self::Node { id, .. } | Self::Relationship { id, .. }) = self;
        *id
    }

    /// What the caller gets. An end that is not known has the id -1, as a signed number.
    pub(super) fn to_value(&self, properties: Properties) -> Value {
        let id = self.id();
        match self {
            Self::Node { labels, .. } => {
                let labels = labels.as_sequence().iter().flat_map(Datum::text);
                let labels = labels.map(str::to_owned).collect();
                Node {
                    id,
                    labels,
                    properties,
                }
                .into()
            }
            Self::Relationship {
                type_name, ends, ..
            } => {
                let id_of = |end| Self::of(end).map_or(u64::MAX, |end| end.id());
                let ([start, end], type_name) = (ends.each_ref().map(id_of), type_name.to_string());
                Relationship {
                    id,
                    type_name,
                    start,
                    end,
                    properties,
                }
                .into()
            }
        }
    }

    /// The value that it is with these properties.
    pub fn with<const N: usize>(self, properties: [(&str, Datum); N]) -> Datum {
        let id = Datum::Int(self.id() as i64);
        let mark = match self {
            Self::Node { labels, .. } => Datum::list([id, labels]),
            Self::Relationship {
                type_name,
                ends: [start, end],
                ..
            } => Datum::list([id, Datum::Text(type_name), start, end]),
        };
        let entries = properties.into_iter().chain([(MARK, mark)]);
        Datum::map(entries.map(|(key, value)| (key.into(), value)))
    }
}
