//! The rows of a result, as values or as the caller's own types.

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Error as _, MapAccess, SeqAccess, Visitor};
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
    /// their order, and any other type from the only column.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(Cells {
            row: *self,
            next: 0,
        })
    }

    fn read<T>(
        &self,
        index: usize,
        read: impl FnOnce(serde_json::Value) -> serde_json::Result<T>,
    ) -> Result<T> {
        read(self.values[index].to_json()).map_err(|error| {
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

    fn only<T>(&self, read: impl FnOnce(serde_json::Value) -> serde_json::Result<T>) -> Result<T> {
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
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_map(self)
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
