//! The rows of a result, as values or as the caller's own types.

use std::collections::BTreeMap;

use serde::de::value::{MapDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Error as _, IntoDeserializer, MapAccess, SeqAccess, Visitor,
};
use serde::{Deserializer, Serialize, Serializer, forward_to_deserialize_any};

use crate::{Error, Result, Summary, Value};

/// All the rows of a statement.
#[derive(Clone, Debug)]
pub struct Rows {
    summary: Summary,
    rows: Vec<Vec<Value>>,
}

impl Rows {
    pub(crate) fn new(summary: Summary, rows: Vec<Vec<Value>>) -> Self {
        Self { summary, rows }
    }

    /// The statement's columns, and what it changed.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The rows, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        self.rows
            .iter()
            .map(|values| Row::new(self.summary.columns(), values))
    }

    /// The values of each row.
    pub fn into_values(self) -> Vec<Vec<Value>> {
        self.rows
    }
}

/// One row. It serialises as a map in column order, with values as [`Value::to_json`] gives them.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    columns: &'a [String],
    values: &'a [Value],
}

impl<'a> Row<'a> {
    pub(crate) fn new(columns: &'a [String], values: &'a [Value]) -> Self {
        Self { columns, values }
    }

    /// The names of the columns.
    pub fn columns(&self) -> &'a [String] {
        self.columns
    }

    /// The value of each column.
    pub fn values(&self) -> &'a [Value] {
        self.values
    }

    /// Reads one column through serde.
    pub fn get<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        let index = self.columns.iter().position(|name| name == column);
        let index =
            index.ok_or_else(|| Error::custom(format_args!("there is no column `{column}`")))?;
        self.read(index, T::deserialize)
    }

    /// Reads the whole row through serde: a struct or a map by the columns' names, a tuple by
    /// their order, and any other type from the only column. A node, a relationship or a map
    /// gives a struct its properties.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Malware { name: String, aliases: Option<Vec<String>> }
    ///
    /// let database = quipu::Options::new().in_memory()?;
    /// let rows = database.query("CREATE (m:Malware {name: 'Emotet'}) RETURN m").rows()?;
    /// for row in rows.iter() {
    ///     assert_eq!(row.parse::<Malware>()?.name, "Emotet");
    /// }
    /// # Ok::<(), quipu::Error>(())
    /// ```
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(Cells {
            row: *self,
            next: 0,
        })
        .map_err(|error| match error {
            Error::Row(problem) if problem.starts_with("missing field") => {
                Error::custom(format_args!(
                    "{problem}; the columns are `{}`, and AS renames one",
                    self.columns.join("`, `")
                ))
            }
            other => other,
        })
    }

    fn read<T>(&self, index: usize, read: impl FnOnce(Cell<'a>) -> Read<T>) -> Result<T> {
        read(Cell(&self.values[index])).map_err(|error| {
            Error::custom(format_args!("column `{}`: {error}", self.columns[index]))
        })
    }
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(
            self.columns
                .iter()
                .zip(self.values.iter().map(Value::to_json)),
        )
    }
}

impl Serialize for Rows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

/// A row on its way into serde.
struct Cells<'a> {
    row: Row<'a>,
    next: usize,
}

impl Cells<'_> {
    fn require(&self, count: usize) -> Result<()> {
        match self.row.values.len() {
            found if found == count => Ok(()),
            found => Err(Error::custom(format_args!(
                "the row has {found} columns, and the type takes {count}"
            ))),
        }
    }

    fn only<T>(&self, read: impl FnOnce(Cell) -> Read<T>) -> Result<T> {
        self.require(1)?;
        self.row.read(0, read)
    }
}

impl<'de> Deserializer<'de> for Cells<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.only(|value| value.deserialize_any(visitor))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.only(|value| value.deserialize_option(visitor))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.only(|value| value.deserialize_enum(name, variants, visitor))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value> {
        self.require(length)?;
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match (self.row.columns, self.row.values) {
            ([column], [Value::Node(_) | Value::Relationship(_) | Value::Map(_)])
                if !fields.contains(&column.as_str()) =>
            {
                self.only(|value| value.deserialize_struct(name, fields, visitor))
            }
            _ => visitor.visit_map(self),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq identifier ignored_any
    }
}

impl<'de> MapAccess<'de> for Cells<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let column = self.row.columns.get(self.next);
        column
            .map(|name| seed.deserialize(StrDeserializer::new(name)))
            .transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        self.next += 1;
        self.row
            .read(self.next - 1, |value| seed.deserialize(value))
    }
}

impl<'de> SeqAccess<'de> for Cells<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        (self.next < self.row.values.len())
            .then(|| self.next_value_seed(seed))
            .transpose()
    }
}

type Read<T> = serde_json::Result<T>;

/// A value on its way into serde, in the shape that [`Value::to_json`] gives it.
struct Cell<'a>(&'a Value);

impl<'de> IntoDeserializer<'de, serde_json::Error> for Cell<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

fn visit_entries<'de, V: Visitor<'de>>(
    map: &BTreeMap<String, Value>,
    visitor: V,
) -> Read<V::Value> {
    let entries = map.iter().map(|(key, value)| (key.as_str(), Cell(value)));
    MapDeserializer::new(entries).deserialize_any(visitor)
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = serde_json::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.0 {
            Value::List(items) => {
                SeqDeserializer::new(items.iter().map(Cell)).deserialize_any(visitor)
            }
            other => other.to_json().deserialize_any(visitor),
        }
    }

    /// JSON has no infinity and no NaN.
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match *self.0 {
            Value::Float(float) => visitor.visit_f64(float),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.0 {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Read<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        self.0.to_json().deserialize_enum(name, variants, visitor)
    }

    /// A struct that has only the fields of an element's JSON gets that, and any other its properties.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Read<V::Value> {
        let (own, properties): (&[&str], _) = match self.0 {
            Value::Node(node) => (&["id", "labels"], &node.properties),
            Value::Relationship(edge) => (&["id", "type", "start", "end"], &edge.properties),
            Value::Map(map) => return visit_entries(map, visitor),
            _ => return self.deserialize_any(visitor),
        };
        if fields.contains(&"properties") || fields.iter().all(|field| own.contains(field)) {
            return self.deserialize_any(visitor);
        }
        visit_entries(properties, visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}
