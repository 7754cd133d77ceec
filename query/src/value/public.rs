//! The values that go into a query as parameters and come out as results.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use jiff::civil;
use quipu_engine::{DateTime, Duration};
use serde_json::{Value as Json, json};

use super::Datum;

/// The values of a query's `$name` parameters.
pub type Parameters = BTreeMap<String, Value>;

/// The entries of a map, or the properties of a node or relationship.
pub type Properties = BTreeMap<String, Value>;

/// A self-contained value. It displays as a Cypher literal, with control characters escaped.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// No value.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// A floating-point number.
    Float(f64),
    /// Text.
    String(String),
    /// Raw bytes.
    Bytes(Vec<u8>),
    /// A list.
    List(Vec<Value>),
    /// A map.
    Map(Properties),
    /// A node, as it was when the row was made.
    Node(Box<Node>),
    /// A relationship, as it was when the row was made.
    Relationship(Box<Relationship>),
    /// A path.
    Path(Box<Path>),
    /// A calendar date.
    Date(civil::Date),
    /// A time of day with no zone.
    LocalTime(civil::Time),
    /// A time of day, and its offset east of UTC in seconds.
    Time(civil::Time, i32),
    /// A date and time with no zone.
    LocalDateTime(civil::DateTime),
    /// An instant, as a clock somewhere showed it.
    DateTime(Box<DateTime>),
    /// An amount of time.
    Duration(Duration),
}

/// A node in a result.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// The stable id, as `id()` gives it.
    pub id: u64,
    /// The labels.
    pub labels: Vec<String>,
    /// The properties.
    pub properties: Properties,
}

/// A relationship in a result. Under whatever name it was matched, it is given as stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Relationship {
    /// The stable id, as `id()` gives it.
    pub id: u64,
    /// The type, as `type()` gives it.
    pub type_name: String,
    /// The id of the node where it starts.
    pub start: u64,
    /// The id of the node where it ends.
    pub end: u64,
    /// The properties.
    pub properties: Properties,
}

/// A path in a result. Relationship `i` joins nodes `i` and `i + 1`, in either direction.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    /// The nodes, one more than the relationships.
    pub nodes: Vec<Node>,
    /// The relationships.
    pub relationships: Vec<Relationship>,
}

impl Value {
    /// Whether this is null.
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// The truth value, if this is a boolean.
    pub fn as_bool(&self) -> Option<bool> {
        if let Value::Bool(value) = self {
            Some(*value)
        } else {
            None
        }
    }

    /// The number, if this is an integer.
    pub fn as_int(&self) -> Option<i64> {
        if let Value::Int(value) = self {
            Some(*value)
        } else {
            None
        }
    }

    /// The number, if this is an integer or a float.
    pub fn as_float(&self) -> Option<f64> {
        if let Value::Float(value) = self {
            Some(*value)
        } else {
            self.as_int().map(|int| int as f64)
        }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Value::String(text) = self {
            Some(text)
        } else {
            None
        }
    }

    /// The items, if this is a list.
    pub fn as_list(&self) -> Option<&[Value]> {
        if let Value::List(items) = self {
            Some(items)
        } else {
            None
        }
    }

    /// The node, if this is one.
    pub fn as_node(&self) -> Option<&Node> {
        if let Value::Node(node) = self {
            Some(node)
        } else {
            None
        }
    }

    /// The ISO 8601 form, if this is a date, time or duration.
    pub fn to_iso(&self) -> Option<String> {
        Datum::from(self.to_temporal()?).to_text()
    }

    /// The value as JSON. Dates, times and durations become ISO 8601 strings, and floats that JSON
    /// lacks become `"NaN"`, `"Infinity"` and `"-Infinity"`.
    pub fn to_json(&self) -> Json {
        let object = |map: &Properties| {
            Json::from_iter(map.iter().map(|(key, value)| (key, value.to_json())))
        };
        let node = |node: &Node| json!({"id": node.id, "labels": node.labels, "properties": object(&node.properties)});
        let relationship = |r: &Relationship| json!({"id": r.id, "type": r.type_name, "start": r.start, "end": r.end, "properties": object(&r.properties)});
        match self {
            Value::Null => Json::Null,
            Value::Bool(value) => json!(value),
            Value::Int(value) => json!(value),
            Value::Float(value) if value.is_finite() => json!(value),
            Value::Float(_) => json!(self.to_string()),
            Value::String(text) => json!(text),
            Value::Bytes(bytes) => json!(bytes),
            Value::List(items) => items.iter().map(Value::to_json).collect(),
            Value::Map(map) => object(map),
            Value::Node(one) => node(one),
            Value::Relationship(one) => relationship(one),
            Value::Path(path) => json!({
                "nodes": Json::from_iter(path.nodes.iter().map(node)),
                "relationships": Json::from_iter(path.relationships.iter().map(relationship)),
            }),
            _ => json!(self.to_iso()),
        }
    }
}

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        match json {
            Json::Null => Value::Null,
            Json::Bool(value) => Value::Bool(value),
            Json::Number(number) => number
                .as_i64()
                .map_or_else(|| number.as_f64().into(), Value::Int),
            Json::String(text) => Value::String(text),
            Json::Array(items) => items.into(),
            Json::Object(map) => Value::Map(
                map.into_iter()
                    .map(|(key, value)| (key, value.into()))
                    .collect(),
            ),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Value::$variant(value.into())
            }
        }
    )*};
}

value_from!(
    bool => Bool, i64 => Int, i32 => Int, u32 => Int, i16 => Int, u16 => Int, u8 => Int,
    f64 => Float, f32 => Float, String => String,
    &String => String, &str => String, Properties => Map, Node => Node, Relationship => Relationship,
    Path => Path, civil::Date => Date, civil::Time => LocalTime, civil::DateTime => LocalDateTime,
    DateTime => DateTime, Duration => Duration
);

/// An instant becomes a datetime in UTC.
impl From<jiff::Timestamp> for Value {
    fn from(instant: jiff::Timestamp) -> Self {
        DateTime::from(instant).into()
    }
}

/// A number too large for an integer becomes a float, as it does in JSON.
impl From<u64> for Value {
    fn from(number: u64) -> Self {
        i64::try_from(number).map_or(Value::Float(number as f64), Value::Int)
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        (number as u64).into()
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}

impl<T: Clone + Into<Value>> From<&[T]> for Value {
    fn from(items: &[T]) -> Self {
        items.to_vec().into()
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Value::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}

pub(crate) fn write_float(f: &mut fmt::Formatter<'_>, value: f64) -> fmt::Result {
    match value {
        f64::INFINITY => f.write_str("Infinity"),
        f64::NEG_INFINITY => f.write_str("-Infinity"),
        _ => write!(f, "{value:?}"),
    }
}

fn write_escaped(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    text.chars().try_for_each(|c| match c {
        '\n' | '\r' | '\t' => write!(f, "{}", c.escape_default()),
        _ if c.is_control() => write!(f, "\\u{:04x}", u32::from(c)),
        _ => f.write_char(c),
    })
}

pub(crate) fn write_string(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    f.write_char('\'')?;
    write_escaped(f, &text.replace('\\', r"\\").replace('\'', r"\'"))?;
    f.write_char('\'')
}

/// Writes a label, type or key, in backticks if it needs them.
pub(crate) fn write_name(f: &mut fmt::Formatter<'_>, name: &str) -> fmt::Result {
    let starts_well = name.starts_with(|c: char| c.is_alphabetic() || c == '_');
    if starts_well && name.chars().all(|c| c.is_alphanumeric() || c == '_') {
        return f.write_str(name);
    }
    write_escaped(f, &format!("`{}`", name.replace('`', "``")))
}

fn write_list(f: &mut fmt::Formatter<'_>, items: &[impl fmt::Display]) -> fmt::Result {
    f.write_char('[')?;
    for (index, item) in items.iter().enumerate() {
        write!(f, "{}{item}", if index == 0 { "" } else { ", " })?;
    }
    f.write_char(']')
}

fn write_map(f: &mut fmt::Formatter<'_>, map: &Properties) -> fmt::Result {
    f.write_char('{')?;
    for (index, (key, value)) in map.iter().enumerate() {
        f.write_str(if index == 0 { "" } else { ", " })?;
        write_name(f, key)?;
        write!(f, ": {value}")?;
    }
    f.write_char('}')
}

/// The inside of `(:A:B {k: 1})` or `[:T {k: 1}]`.
fn write_element(
    f: &mut fmt::Formatter<'_>,
    names: &[String],
    properties: &Properties,
) -> fmt::Result {
    for name in names {
        f.write_char(':')?;
        write_name(f, name)?;
    }
    if properties.is_empty() {
        return Ok(());
    }
    f.write_str(if names.is_empty() { "" } else { " " })?;
    write_map(f, properties)
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "({})",
            fmt::from_fn(|f| write_element(f, &self.labels, &self.properties))
        )
    }
}

impl fmt::Display for Relationship {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = std::slice::from_ref(&self.type_name);
        write!(
            f,
            "[{}]",
            fmt::from_fn(|f| write_element(f, name, &self.properties))
        )
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, node) in self.nodes.iter().enumerate() {
            match self.relationships.get(index) {
                Some(next) if next.start == node.id => write!(f, "{node}-{next}->")?,
                Some(next) => write!(f, "{node}<-{next}-")?,
                None => node.fmt(f)?,
            }
        }
        Ok(())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => f.write_str("null"),
            Value::Bool(value) => write!(f, "{value}"),
            Value::Int(value) => write!(f, "{value}"),
            Value::Float(value) => write_float(f, *value),
            Value::String(text) => write_string(f, text),
            Value::Bytes(bytes) => write_list(f, bytes),
            Value::List(items) => write_list(f, items),
            Value::Map(map) => write_map(f, map),
            Value::Node(node) => node.fmt(f),
            Value::Relationship(relationship) => relationship.fmt(f),
            Value::Path(path) => path.fmt(f),
            // Bare, as Neo4j's shell shows them.
            _ => write_escaped(f, &self.to_iso().unwrap_or_default()),
        }
    }
}
