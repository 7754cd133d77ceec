//! One property's values in one segment.

use std::ops::Range;
use std::sync::Arc;

use memchr::memmem;
use rkyv::{Archive, Deserialize, Serialize};

use super::blocks::{Blocks, Extent};
use super::index::{HashIndex, StoredIndex};
use super::packed::{Integers, Packed};
use super::rows::{LoadedRows, Rows};
use crate::codec::{self, Cell, Decoder};
use crate::lazy::Lazy;
use crate::{Result, TextMatch, ValueRef};

const UNDECODABLE: &str = "a value cannot be decoded";

/// A set of the types in a column, with no bit for null.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Kinds(pub u8);

impl Kinds {
    pub const NONE: Self = Self(0);
    pub const INT: Self = Self(1);
    pub const FLOAT: Self = Self(2);
    pub const STRING: Self = Self(4);
    pub const OTHER: Self = Self(8);

    pub fn of(value: &ValueRef) -> Self {
        match value {
            ValueRef::Null => Self::NONE,
            ValueRef::Int(_) => Self::INT,
            ValueRef::Float(_) => Self::FLOAT,
            ValueRef::String(_) => Self::STRING,
            ValueRef::Bool(_) | ValueRef::Other(_) => Self::OTHER,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

#[derive(Archive, Serialize, Deserialize, Clone, Debug)]
pub(crate) struct ColumnLayout {
    pub key: u32,
    pub kinds: Kinds,
    pub rows: Rows,
    pub values: Values,
    pub index: Option<StoredIndex>,
    /// Whether its values are known to differ from each other and from live ones in older segments.
    pub distinct: bool,
}

#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug)]
pub(crate) enum Values {
    Int(Packed),
    /// The bits of each float.
    Float(Packed),
    /// Floats that are exactly an integer over `divisor`.
    Decimal {
        scaled: Packed,
        divisor: f64,
    },
    /// UTF-8, with one more offset than rows.
    Text {
        offsets: Packed,
        bytes: Extent,
    },
    /// Encoded values. A null hides the value of an older segment.
    Mixed {
        offsets: Packed,
        bytes: Extent,
    },
}

pub(crate) struct StoredColumn {
    pub blocks: Arc<Blocks>,
    pub layout: ColumnLayout,
    /// Stands in for an index that the segment lacks.
    memory_index: Lazy<HashIndex>,
}

impl StoredColumn {
    pub fn new(blocks: Arc<Blocks>, layout: ColumnLayout) -> Self {
        Self {
            blocks,
            layout,
            memory_index: Lazy::default(),
        }
    }

    /// The value at a position, or `None` if this segment says nothing of it.
    #[inline]
    pub fn get(&self, position: u32) -> Result<Option<ValueRef<'_>>> {
        self.layout
            .rows
            .row(&self.blocks, position)?
            .map(|row| self.value(row))
            .transpose()
    }

    #[inline]
    fn value(&self, row: usize) -> Result<ValueRef<'_>> {
        let blocks = &*self.blocks;
        let cell = |offsets, bytes| self.bytes_of(row, offsets, bytes);
        let value = match &self.layout.values {
            Values::Int(ints) => Some(ValueRef::Int(ints.get(blocks, row)?)),
            Values::Float(bits) => Some(ValueRef::Float(f64::from_bits(
                bits.get(blocks, row)? as u64
            ))),
            Values::Decimal { scaled, divisor } => {
                Some(ValueRef::Float(scaled.get(blocks, row)? as f64 / divisor))
            }
            Values::Text { offsets, bytes } => {
                Some(ValueRef::String(text(blocks, cell(offsets, *bytes)?)?))
            }
            Values::Mixed { offsets, bytes } => Decoder(cell(offsets, *bytes)?).value(),
        };
        value.ok_or_else(|| blocks.damaged(UNDECODABLE))
    }

    #[inline]
    fn bytes_of(&self, row: usize, offsets: &Packed, bytes: Extent) -> Result<&[u8]> {
        let offset = |row| offsets.get(&self.blocks, row).map(|at| at as usize);
        self.blocks.slice(bytes, offset(row)?..offset(row + 1)?)
    }

    /// As [`Self::for_each`], for copying the values into another segment.
    pub fn for_each_cell<'a>(&'a self, mut visit: impl FnMut(u32, Cell<'a>)) -> Result<()> {
        let Values::Mixed { offsets, bytes } = &self.layout.values else {
            return self.for_each(|position, value| visit(position, Cell::Value(value)));
        };
        let rows = self.layout.rows.load(&self.blocks)?;
        rows.try_for_each(|row, position| {
            let cell = Cell::of(self.bytes_of(row, offsets, *bytes)?);
            visit(
                position,
                cell.ok_or_else(|| self.blocks.damaged(UNDECODABLE))?,
            );
            Ok(())
        })
    }

    /// Visits each (position, value) in order.
    pub fn for_each<'a>(&'a self, mut visit: impl FnMut(u32, ValueRef<'a>)) -> Result<()> {
        self.layout
            .rows
            .load(&self.blocks)?
            .try_for_each(|row, position| {
                visit(position, self.value(row)?);
                Ok(())
            })
    }

    /// Appends the positions whose value may have this hash.
    pub fn candidates(&self, hash: u32, out: &mut Vec<u32>) -> Result<()> {
        if let Some(index) = &self.layout.index {
            out.extend(index.candidates(&self.blocks, hash)?);
            return Ok(());
        }
        let index = self.memory_index.get_or_build(|| {
            let mut entries = Vec::with_capacity(self.layout.rows.len());
            self.for_each(|position, value| entries.push([codec::hash(&value), position]))?;
            Ok(HashIndex::new(entries))
        })?;
        out.extend(index.candidates(hash));
        Ok(())
    }

    /// The whole column, verified, if it is stored as plain numbers.
    pub fn numbers(&self) -> Result<Option<StoredNumbers<'_>>> {
        let (packed, divisor) = match &self.layout.values {
            Values::Int(packed) | Values::Float(packed) => (packed, None),
            Values::Decimal { scaled, divisor } => (scaled, Some(*divisor)),
            Values::Text { .. } | Values::Mixed { .. } => return Ok(None),
        };
        let (rows, values) = (
            self.layout.rows.load(&self.blocks)?,
            packed.load(&self.blocks)?,
        );
        Ok(Some(StoredNumbers {
            rows,
            values,
            divisor,
        }))
    }

    /// The column with its rows and offsets verified, if it is stored as plain text.
    pub fn texts(&self) -> Result<Option<StoredTexts<'_>>> {
        let (blocks, Values::Text { offsets, bytes }) = (&*self.blocks, self.layout.values) else {
            return Ok(None);
        };
        Ok(Some(StoredTexts {
            blocks,
            rows: self.layout.rows.load(blocks)?,
            offsets: offsets.load(blocks)?,
            bytes,
        }))
    }

    /// The positions within `range` whose value here is a string that matches.
    pub fn match_text(&self, range: Range<u32>, test: TextMatch, needle: &str) -> Result<Vec<u32>> {
        let rows = self.matching_rows(range, test, needle)?;
        rows.into_iter()
            .map(|row| self.layout.rows.position(&self.blocks, row))
            .collect()
    }

    fn matching_rows(
        &self,
        range: Range<u32>,
        test: TextMatch,
        needle: &str,
    ) -> Result<Vec<usize>> {
        let blocks = &*self.blocks;
        let loaded = self.layout.rows.load(blocks)?;
        let rows = loaded.rank(range.start)..loaded.rank(range.end.max(range.start));
        let mut found = Vec::new();
        let Values::Text { offsets, bytes } = &self.layout.values else {
            for row in rows {
                if test.accepts(&self.value(row)?, needle) {
                    found.push(row);
                }
            }
            return Ok(found);
        };
        let offsets = offsets.load(blocks)?;
        let base = offsets.get(rows.start) as usize;
        let start = |row| offsets.get(row) as usize - base;
        let text: &[u8] = blocks.slice(*bytes, base..offsets.get(rows.end) as usize)?;
        if test != TextMatch::Contains || needle.is_empty() {
            let matches = |row: &usize| {
                test.accepts_bytes(&text[start(*row)..start(row + 1)], needle.as_bytes())
            };
            return Ok(rows.filter(matches).collect());
        }
        let finder = memmem::Finder::new(needle);
        let (mut row, mut from) = (rows.start, 0);
        while let Some(hit) = finder.find(&text[from..]).map(|distance| from + distance) {
            // Gallop to the row in which the hit starts.
            let mut stride = 1;
            while stride > 0 {
                if row + stride < rows.end && start(row + stride) <= hit {
                    row += stride;
                    stride *= 2;
                } else {
                    stride /= 2;
                }
            }
            // If the row's first hit runs over its end, any later one does too.
            from = start(row + 1);
            if hit + needle.len() <= from {
                found.push(row);
            }
        }
        Ok(found)
    }
}

/// A column of strings. Their bytes, which may be many, are still verified only as they are read.
pub(crate) struct StoredTexts<'a> {
    blocks: &'a Blocks,
    rows: LoadedRows<'a>,
    offsets: Integers<'a>,
    bytes: Extent,
}

impl<'a> StoredTexts<'a> {
    #[inline(always)]
    pub fn get(&self, position: u32) -> Result<Option<&'a str>> {
        let Some(row) = self.rows.row(position) else {
            return Ok(None);
        };
        let range = self.offsets.get(row) as usize..self.offsets.get(row + 1) as usize;
        text(self.blocks, self.blocks.slice(self.bytes, range)?).map(Some)
    }
}

#[inline(always)]
fn text<'a>(blocks: &Blocks, bytes: &'a [u8]) -> Result<&'a str> {
    if bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8. For a short name this test is several times quicker than the full one.
        return Ok(unsafe { str::from_utf8_unchecked(bytes) });
    }
    str::from_utf8(bytes).map_err(|error| blocks.damaged(error))
}

/// A verified column of integers, or of floats as their bits.
pub(crate) struct StoredNumbers<'a> {
    pub rows: LoadedRows<'a>,
    values: Integers<'a>,
    divisor: Option<f64>,
}

impl StoredNumbers<'_> {
    #[inline(always)]
    pub fn bits(&self, row: usize) -> i64 {
        let stored = self.values.get(row);
        self.divisor
            .map_or(stored, |divisor| unscale(stored, divisor))
    }

    /// Fills `out` with the bits at each position. Returns the indices that have none, and 0.
    pub fn gather(&self, positions: &[u32], out: &mut [i64]) -> Vec<u32> {
        // One simple loop for each stage is quicker than one loop with all their branches.
        let missing = match &self.rows {
            LoadedRows::Full(span)
                if positions
                    .iter()
                    .fold(true, |all, position| all & span.contains(position)) =>
            {
                fill(positions, out, |position| {
                    Some((position - span.start).into())
                })
            }
            rows => fill(positions, out, |position| {
                rows.row(position).map(|row| row as i64)
            }),
        };
        self.values.look_up(out);
        if let Some(divisor) = self.divisor {
            out.iter_mut()
                .for_each(|slot| *slot = unscale(*slot, divisor));
        }
        missing.iter().for_each(|index| out[*index as usize] = 0);
        missing
    }
}

/// The bits of the float that a decimal stands for.
#[inline]
pub(super) fn unscale(scaled: i64, divisor: f64) -> i64 {
    (scaled as f64 / divisor).to_bits() as i64
}

/// Fills `out` with the number for each position. Returns the indices that have none, and 0.
#[inline]
pub(crate) fn fill(
    positions: &[u32],
    out: &mut [i64],
    number: impl Fn(u32) -> Option<i64>,
) -> Vec<u32> {
    let mut missing = Vec::new();
    for (index, (slot, position)) in out.iter_mut().zip(positions).enumerate() {
        *slot = number(*position).unwrap_or_else(|| {
            missing.push(index as u32);
            0
        });
    }
    missing
}
