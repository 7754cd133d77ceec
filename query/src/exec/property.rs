//! Reads properties and labels for whole columns of nodes or relationships.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use quipu_engine::{ColumnKind, TextMatch};
use smol_str::SmolStr;

use super::column::{NONE, rising_span, rows_where};
use super::texts::Texts;
use super::{Batch, Column, Context};
use crate::error::Result;
use crate::ir::{Expr, Operator};
use crate::syntax::ast::{Binary, Comparison, TextTest};
use crate::value::temporal::duration;
use crate::value::{self, Datum};

type Stored<'a> = quipu_engine::Column<'a>;

impl<'a> Context<'a> {
    /// The stored column behind a key, and the positions to read, if none is null or deleted.
    fn stored<'c>(&self, subject: &'c Column, key: &str) -> Option<(Stored<'a>, &'c [u32])> {
        let key = self
            .graph
            .catalog()
            .key(key)
            .filter(|_| !self.run.has_deleted.load(Relaxed))?;
        match subject {
            Column::Nodes(nodes) if !nodes.contains(&NONE) => {
                Some((self.graph.node_column(key), nodes))
            }
            Column::Edges(edges) if !edges.contains(&NONE) => {
                Some((self.graph.edge_column(key), edges))
            }
            _ => None,
        }
    }

    pub(super) fn property(&self, subject: &Arc<Column>, key: &str, len: usize) -> Result<Column> {
        let Some((stored, positions)) = self.stored(subject, key) else {
            return self.map(std::slice::from_ref(subject), len, |subject| {
                self.property_of(&subject[0], key)
            });
        };
        let (mut ints, mut floats) = (Vec::new(), Vec::new());
        let (missing, numbers) = match stored.kind() {
            ColumnKind::Int => (
                stored.gather_ints(positions, &mut ints)?,
                Column::Ints(ints),
            ),
            ColumnKind::Float => (
                stored.gather_floats(positions, &mut floats)?,
                Column::Floats(floats),
            ),
            ColumnKind::String
                if len > 1
                    && let Some(texts) = short_texts(stored, positions)? =>
            {
                return Ok(Column::Texts(texts));
            }
            _ => return self.build(len, |row| Ok(stored.get(positions[row])?.into())),
        };
        if missing.is_empty() {
            return Ok(numbers);
        }
        let mut values: Vec<_> = (0..len).map(|row| numbers.get(row)).collect();
        missing
            .iter()
            .for_each(|&row| values[row as usize] = Datum::Null);
        Ok(Column::Any(values))
    }

    pub(super) fn property_of(&self, subject: &Datum, key: &str) -> Result<Datum> {
        self.check_exists(subject)?;
        Ok(match (subject, self.graph.catalog().key(key)) {
            (Datum::Node(node), Some(key)) => self.graph.node_property(*node, key)?.into(),
            (Datum::Edge(edge), Some(key)) => self.graph.edge_property(*edge, key)?.into(),
            (Datum::Null | Datum::Node(_) | Datum::Edge(_), _) => Datum::Null,
            (Datum::Map(map), _) => map.entry(key).cloned().unwrap_or_default(),
            (Datum::Moment(moment), _) => moment.field(key)?,
            (Datum::Duration(span), _) => duration::field(span, key)?,
            _ => return Err(subject.is_not("a node, relationship or map")),
        })
    }

    /// The entries of a map, node or relationship.
    pub fn properties(&self, subject: &Datum) -> Result<Vec<(SmolStr, Datum)>> {
        self.check_exists(subject)?;
        value::properties(subject, self.graph)
    }

    pub(super) fn has_label(
        &self,
        subject: &Arc<Column>,
        label: &SmolStr,
        len: usize,
    ) -> Result<Column> {
        let members = self.members(std::slice::from_ref(label), len)?;
        match &**subject {
            Column::Nodes(nodes) if !nodes.contains(&NONE) => Ok(Column::Bools(
                nodes.iter().map(|&node| members.contains(node)).collect(),
            )),
            _ => self.map(
                std::slice::from_ref(subject),
                len,
                |subject| match subject[0] {
                    Datum::Null => Ok(Datum::Null),
                    Datum::Node(node) => Ok(members.contains(node).into()),
                    Datum::Edge(edge) => {
                        let named = self.graph.catalog().edge_type(label).map(|found| found.0);
                        Ok((named == self.graph.type_of(edge)).into())
                    }
                    ref other => Err(other.is_not("a node or relationship")),
                },
            ),
        }
    }

    /// Tests a property against a constant string where it lies in the store, copying nothing.
    /// Gives nothing for any other test.
    pub(super) fn select_by_text(&self, test: &Expr, batch: &Batch) -> Result<Option<Vec<u32>>> {
        let (Operator::Binary(operator), [subject, constant]) = (&test.op, test.args.as_slice())
        else {
            return Ok(None);
        };
        let constant = match &constant.op {
            Operator::Constant(value) => Some(value),
            Operator::Parameter(index) => Some(&self.run.parameters[*index]),
            _ => None,
        };
        let (Some(Datum::Text(constant)), Some((slot, key))) = (constant, subject.as_property())
        else {
            return Ok(None);
        };
        let Some((stored, positions)) = self.stored(batch.column(slot), key) else {
            return Ok(None);
        };
        let constant = constant.as_str();
        let rows = match *operator {
            Binary::Text(test) if let Some(span) = rising_span(positions, 8) => {
                let how = match test {
                    TextTest::StartsWith => TextMatch::StartsWith,
                    TextTest::EndsWith => TextMatch::EndsWith,
                    TextTest::Contains => TextMatch::Contains,
                };
                let matching = stored.match_text(span, how, constant)?.into_iter();
                matching
                    .filter_map(|position| positions.binary_search(&position).ok())
                    .map(|row| row as u32)
                    .collect()
            }
            Binary::Text(TextTest::Contains) => {
                let finder = memchr::memmem::Finder::new(constant);
                texts_where(stored, positions, |text| {
                    finder.find(text.as_bytes()).is_some()
                })?
            }
            Binary::Text(test) => {
                texts_where(stored, positions, |text| test.passes(text, constant))?
            }
            Binary::Compare(Comparison::NotEqual) if stored.kind() != ColumnKind::String => {
                return Ok(None);
            }
            Binary::Compare(how) => {
                texts_where(stored, positions, |text| how.accepts(text.cmp(constant)))?
            }
            Binary::Matches => {
                let regex = self
                    .regex(&constant.into())
                    .map_err(|error| error.at(test.span))?;
                texts_where(stored, positions, |text| regex.is_match(text))?
            }
            _ => return Ok(None),
        };
        Ok(Some(rows))
    }
}

fn texts_where(
    stored: Stored<'_>,
    positions: &[u32],
    passes: impl Fn(&str) -> bool,
) -> Result<Vec<u32>> {
    let mut passed = Vec::with_capacity(positions.len());
    stored.for_each_text(positions, |text| passed.push(text.is_some_and(&passes)))?;
    Ok(rows_where(passed.into_iter()))
}

fn short_texts(stored: Stored<'_>, positions: &[u32]) -> Result<Option<Texts>> {
    let mut texts = Texts::with_capacity(positions.len());
    stored.for_each_text(positions, |text| texts.push(text))?;
    Ok((!texts.has_long).then_some(texts))
}
