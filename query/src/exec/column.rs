//! One value for each row of a batch, stored by type where all have the same.

use std::borrow::Cow;

use super::texts::Texts;
use crate::error::Result;
use crate::value::Datum;

/// Null among positions, and "no row" among row numbers.
pub const NONE: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub enum Column {
    /// The same value in every row, however many there are.
    Same(Datum),
    Nodes(Vec<u32>),
    Edges(Vec<u32>),
    Ints(Vec<i64>),
    Floats(Vec<f64>),
    Bools(Vec<bool>),
    Texts(Texts),
    Any(Vec<Datum>),
}

/// A `match` whose first arm serves every column that is a plain vector, with its variant as a function.
macro_rules! typed {
    ($column:expr, $values:ident, $wrap:ident => $body:expr, $($other:pat => $otherwise:expr),*) => {
        match $column {
            Column::Nodes($values) => typed!(@arm Nodes, $wrap, $body),
            Column::Edges($values) => typed!(@arm Edges, $wrap, $body),
            Column::Ints($values) => typed!(@arm Ints, $wrap, $body),
            Column::Floats($values) => typed!(@arm Floats, $wrap, $body),
            Column::Bools($values) => typed!(@arm Bools, $wrap, $body),
            Column::Any($values) => typed!(@arm Any, $wrap, $body),
            $($other => $otherwise),*
        }
    };
    (@arm $variant:ident, $wrap:ident, $body:expr) => {{
        let $wrap = Column::$variant;
        $body
    }};
}

pub fn pick<T: Clone>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter()
        .map(|&row| values[row as usize].clone())
        .collect()
}

/// The numbers of the rows that pass. It has no branch, since which rows pass is hard to predict.
#[inline]
pub fn rows_where(passes: impl ExactSizeIterator<Item = bool>) -> Vec<u32> {
    let mut rows = vec![0; passes.len()];
    let mut count = 0;
    for (row, pass) in passes.enumerate() {
        rows[count] = row as u32;
        count += usize::from(pass);
    }
    rows.truncate(count);
    rows
}

impl From<Vec<Datum>> for Column {
    fn from(values: Vec<Datum>) -> Column {
        macro_rules! all {
            ($variant:ident, $wrap:ident $(, $null:expr)?) => {{
                let each = values.iter().map(|value| match value {
                    Datum::$variant(value) => Some(*value),
                    $(Datum::Null => Some($null),)?
                    _ => None,
                });
                each.collect::<Option<_>>().map(Column::$wrap)
            }};
        }
        let uniform = match values.iter().find(|value| !value.is_null()) {
            Some(Datum::Node(_)) => all!(Node, Nodes, NONE),
            Some(Datum::Edge(_)) => all!(Edge, Edges, NONE),
            Some(Datum::Int(_)) => all!(Int, Ints),
            Some(Datum::Float(_)) => all!(Float, Floats),
            Some(Datum::Bool(_)) => all!(Bool, Bools),
            _ => None,
        };
        uniform.unwrap_or(Column::Any(values))
    }
}

impl FromIterator<Datum> for Column {
    fn from_iter<I: IntoIterator<Item = Datum>>(values: I) -> Column {
        Vec::from_iter(values).into()
    }
}

impl Column {
    pub const EMPTY: Column = Column::Any(Vec::new());

    #[inline]
    pub fn at(&self, row: usize) -> Cow<'_, Datum> {
        Cow::Owned(match self {
            Column::Same(value) => return Cow::Borrowed(value),
            Column::Any(values) => return Cow::Borrowed(&values[row]),
            Column::Nodes(positions) | Column::Edges(positions) if positions[row] == NONE => {
                Datum::Null
            }
            Column::Nodes(nodes) => Datum::Node(nodes[row]),
            Column::Edges(edges) => Datum::Edge(edges[row]),
            Column::Ints(values) => Datum::Int(values[row]),
            Column::Floats(values) => Datum::Float(values[row]),
            Column::Bools(values) => Datum::Bool(values[row]),
            Column::Texts(texts) => texts.get(row).into(),
        })
    }

    pub fn get(&self, row: usize) -> Datum {
        self.at(row).into_owned()
    }

    /// How many rows it has; `Same` counts as one.
    pub fn len(&self) -> usize {
        typed!(self, values, _wrap => values.len(), Column::Texts(texts) => texts.len(), Column::Same(_) => 1)
    }

    pub fn same(&self) -> Option<&Datum> {
        if let Column::Same(value) = self {
            Some(value)
        } else {
            None
        }
    }

    pub fn gather(&self, rows: &[u32]) -> Column {
        typed!(self, values, wrap => wrap(pick(values, rows)),
            Column::Texts(texts) => Column::Texts(texts.picked(rows.iter().map(|&row| row as usize))),
            Column::Same(_) => self.clone())
    }

    /// As [`Column::gather`], with null for each row that is `NONE`.
    pub fn gather_or_null(&self, rows: &[u32]) -> Column {
        let positions = |known: &[u32]| {
            rows.iter()
                .map(|&row| known.get(row as usize).copied().unwrap_or(NONE))
                .collect()
        };
        match self {
            Column::Nodes(nodes) => Column::Nodes(positions(nodes)),
            Column::Edges(edges) => Column::Edges(positions(edges)),
            _ => rows
                .iter()
                .map(|&row| {
                    if row == NONE {
                        Datum::Null
                    } else {
                        self.get(row as usize)
                    }
                })
                .collect(),
        }
    }

    pub fn slice(&self, rows: std::ops::Range<usize>) -> Column {
        typed!(self, values, wrap => wrap(values[rows].to_vec()),
            Column::Texts(texts) => Column::Texts(texts.picked(rows)),
            Column::Same(_) => self.clone())
    }

    /// The column with a value stored for each row.
    pub fn flat(&self, len: usize) -> Cow<'_, Column> {
        match self {
            Column::Same(value) => {
                Cow::Owned(Column::from(vec![value.clone()]).gather(&vec![0; len]))
            }
            _ => Cow::Borrowed(self),
        }
    }

    /// Adds the rows of another column. Neither may be `Same`.
    pub fn append(&mut self, other: Column) {
        match (&mut *self, other) {
            (Column::Nodes(ours), Column::Nodes(theirs))
            | (Column::Edges(ours), Column::Edges(theirs)) => ours.extend(theirs),
            (Column::Ints(ours), Column::Ints(theirs)) => ours.extend(theirs),
            (Column::Floats(ours), Column::Floats(theirs)) => ours.extend(theirs),
            (Column::Bools(ours), Column::Bools(theirs)) => ours.extend(theirs),
            (Column::Texts(ours), Column::Texts(theirs)) => ours.append(&theirs),
            (_, other) if other.len() == 0 => {}
            (ours, other) if ours.len() == 0 => *ours = other,
            (Column::Any(ours), Column::Any(theirs)) => ours.extend(theirs),
            (Column::Any(ours), other) => ours.extend((0..other.len()).map(|row| other.get(row))),
            (_, other) => {
                *self = Column::Any((0..self.len()).map(|row| self.get(row)).collect());
                self.append(other);
            }
        }
    }

    /// The rows that are not null, or nothing if that is all of them.
    pub fn present(&self, len: usize) -> Option<Vec<u32>> {
        let rows = match self {
            Column::Same(Datum::Null) => Vec::new(),
            Column::Nodes(positions) | Column::Edges(positions) if positions.contains(&NONE) => {
                rows_where(positions.iter().map(|&position| position != NONE))
            }
            Column::Texts(texts) if texts.has_null() => {
                rows_where(texts.iter().map(|text| text.is_some()))
            }
            Column::Any(values) => rows_where(values.iter().map(|value| !value.is_null())),
            _ => return None,
        };
        (rows.len() < len).then_some(rows)
    }

    /// The positions of a column of nodes, with `NONE` for null.
    pub fn nodes(&self, len: usize) -> Result<Cow<'_, [u32]>> {
        self.positions(len, matches!(self, Column::Nodes(_)), Datum::node)
    }

    pub fn edges(&self, len: usize) -> Result<Cow<'_, [u32]>> {
        self.positions(len, matches!(self, Column::Edges(_)), Datum::edge)
    }

    fn positions(
        &self,
        len: usize,
        stored: bool,
        position: fn(&Datum) -> Result<u32>,
    ) -> Result<Cow<'_, [u32]>> {
        let of = |value: &Datum| {
            if value.is_null() {
                Ok(NONE)
            } else {
                position(value)
            }
        };
        match self {
            Column::Nodes(positions) | Column::Edges(positions) if stored => {
                Ok(Cow::Borrowed(positions))
            }
            Column::Same(value) => Ok(Cow::Owned(vec![of(value)?; len])),
            _ => (0..len).map(|row| of(&self.at(row))).collect(),
        }
    }

    /// Results that are true, false or unknown.
    pub fn of_truths(truths: Vec<Option<bool>>) -> Column {
        if truths.contains(&None) {
            return Column::Any(truths.into_iter().map(Datum::from).collect());
        }
        Column::Bools(
            truths
                .into_iter()
                .map(|truth| truth == Some(true))
                .collect(),
        )
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        let heap = if let Column::Any(values) = self {
            values.iter().map(Datum::share_of_bytes).sum()
        } else {
            0
        };
        heap + typed!(self, values, _wrap => size_of_val(values.as_slice()),
            Column::Texts(texts) => texts.bytes(),
            Column::Same(value) => value.share_of_bytes())
    }
}

/// The range that some positions span, if they rise and fill at least one in `sparseness` of it.
pub fn rising_span(positions: &[u32], sparseness: usize) -> Option<std::ops::Range<u32>> {
    let (&first, &last) = positions.first().zip(positions.last())?;
    let fills = last != NONE && (last.checked_sub(first)? as usize) < sparseness * positions.len();
    let pairs = positions.iter().zip(&positions[1..]);
    (fills && pairs.fold(true, |rises, (a, b)| rises & (a < b))).then(|| first..last + 1)
}

/// The positions as a range, if they are consecutive.
pub fn as_run(positions: &[u32]) -> Option<std::ops::Range<u32>> {
    rising_span(positions, 1)
}
