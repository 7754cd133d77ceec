//! Collects one property's values and writes them in the smallest layout that fits.

use super::blocks::BlockWriter;
use super::column::{ColumnLayout, Kinds, Values, unscale};
use super::index::HashIndex;
use super::packed::Packed;
use super::rows::Rows;
use crate::codec::{self, Cell, Decoder, Encoder};
use crate::sort::{key_range, radix_sort};
use crate::{KeyId, Result, ValueRef};

/// How many decimal places a float may have and still be stored as an integer.
const MAX_DECIMALS: i32 = 6;

#[derive(Clone, Copy, Default, PartialEq)]
enum Cells {
    #[default]
    Int,
    Float,
    Text,
    Mixed,
}

/// Values at distinct positions, in any order.
#[derive(Default)]
pub(crate) struct ColumnBuilder {
    pub positions: Vec<u32>,
    kinds: Kinds,
    cells: Cells,
    /// For each value, the integer, the float's bits, or its end in `bytes`.
    words: Vec<i64>,
    bytes: Vec<u8>,
}

impl ColumnBuilder {
    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    #[inline]
    pub fn push(&mut self, position: u32, value: &ValueRef) {
        let cells = match value {
            ValueRef::Int(_) => Cells::Int,
            ValueRef::Float(_) => Cells::Float,
            ValueRef::String(_) => Cells::Text,
            _ => Cells::Mixed,
        };
        if cells != self.cells {
            self.admit(cells);
        }
        self.words.push(match (self.cells, value) {
            (Cells::Int, ValueRef::Int(int)) => *int,
            (Cells::Float, ValueRef::Float(float)) => float.to_bits() as i64,
            (Cells::Text, ValueRef::String(text)) => {
                self.bytes.extend_from_slice(text.as_bytes());
                self.bytes.len() as i64
            }
            _ => Encoder(&mut self.bytes).value_ref(value).0.len() as i64,
        });
        self.positions.push(position);
        self.kinds.add(Kinds::of(value));
    }

    #[inline]
    pub fn push_cell(&mut self, position: u32, cell: &Cell) {
        match cell {
            Cell::Value(value) => self.push(position, value),
            Cell::Encoded(bytes) => {
                self.admit(Cells::Mixed);
                self.bytes.extend_from_slice(bytes);
                self.words.push(self.bytes.len() as i64);
                self.positions.push(position);
                self.kinds.add(Kinds::OTHER);
            }
        }
    }

    /// Appends another builder's values, with `shift` added to their positions.
    pub fn append(&mut self, other: &Self, shift: u32) {
        if self.is_empty() {
            self.cells = other.cells;
        }
        if self.cells != other.cells {
            return other
                .positions
                .iter()
                .enumerate()
                .for_each(|(row, position)| self.push(position + shift, &other.value(row)));
        }
        let bytes_before = self.bytes.len() as i64;
        self.positions
            .extend(other.positions.iter().map(|position| position + shift));
        self.words
            .extend(other.words.iter().map(|word| word + bytes_before));
        self.bytes.extend_from_slice(&other.bytes);
        self.kinds.add(other.kinds);
    }

    /// Replaces each position with the one that `new` has at that index.
    pub fn renumber(&mut self, new: &[u32]) {
        self.positions
            .iter_mut()
            .for_each(|position| *position = new[*position as usize]);
    }

    /// The values, if all are integers.
    pub fn integers(&self) -> Option<&[i64]> {
        (self.cells == Cells::Int).then_some(&self.words)
    }

    /// Makes room for a value of another type.
    fn admit(&mut self, cells: Cells) {
        if self.is_empty() {
            self.cells = cells;
        } else if self.cells != Cells::Mixed {
            let mut bytes = Vec::new();
            let rows = 0..self.words.len();
            self.words = rows
                .map(|row| Encoder(&mut bytes).value_ref(&self.value(row)).0.len() as i64)
                .collect();
            self.bytes = bytes;
            self.cells = Cells::Mixed;
        }
    }

    #[inline]
    fn cell(&self, row: usize) -> &[u8] {
        let start = row
            .checked_sub(1)
            .map_or(0, |previous| self.words[previous]);
        &self.bytes[start as usize..self.words[row] as usize]
    }

    /// The value that was pushed `row`th.
    #[inline]
    pub fn value(&self, row: usize) -> ValueRef<'_> {
        match self.cells {
            Cells::Int => ValueRef::Int(self.words[row]),
            Cells::Float => ValueRef::Float(f64::from_bits(self.words[row] as u64)),
            // SAFETY: a text cell is exactly the bytes of one `&str` that was pushed.
            Cells::Text => ValueRef::String(unsafe { str::from_utf8_unchecked(self.cell(row)) }),
            Cells::Mixed => Decoder(self.cell(row)).value().unwrap_or_default(),
        }
    }

    fn sort(&mut self) {
        if self.positions.is_sorted() {
            return;
        }
        let numeric = matches!(self.cells, Cells::Int | Cells::Float);
        let (first, last) = key_range(self.positions.iter().copied());
        if numeric && (last - first) as usize == self.positions.len() - 1 {
            // With no gaps, each number can go straight to its place.
            let mut words = vec![0; self.words.len()];
            for ((position, word), sorted) in
                self.positions.iter_mut().zip(&self.words).zip(first..)
            {
                words[(std::mem::replace(position, sorted) - first) as usize] = *word;
            }
            self.words = words;
            return;
        }
        let mut order: Vec<[u32; 2]> = self
            .positions
            .iter()
            .zip(0..)
            .map(|(position, row)| [*position, row])
            .collect();
        radix_sort(&mut order, |[position, _]| *position);
        self.positions
            .iter_mut()
            .zip(&order)
            .for_each(|(slot, [position, _])| *slot = *position);
        let rows = order.iter().map(|[_, row]| *row as usize);
        if numeric {
            self.words = rows.map(|row| self.words[row]).collect();
        } else {
            let mut bytes = Vec::with_capacity(self.bytes.len());
            let ends = rows.map(|row| {
                bytes.extend_from_slice(self.cell(row));
                bytes.len() as i64
            });
            self.words = ends.collect();
            self.bytes = bytes;
        }
    }

    /// The layout says whether indexed values are distinct, without regard to older segments.
    pub fn write(mut self, out: &BlockWriter, key: KeyId, indexed: bool) -> Result<ColumnLayout> {
        self.sort();
        let words = self.words.iter().copied();
        let offsets = || {
            let starts = (0..self.words.len() + 1).map(|row| {
                row.checked_sub(1)
                    .map_or(0, |previous| self.words[previous])
            });
            Packed::write(out, starts)
        };
        let values = match self.cells {
            Cells::Int => Values::Int(Packed::write(out, words)?),
            Cells::Float => match divisor(&self.words) {
                Some(divisor) => Values::Decimal {
                    scaled: Packed::write(out, words.map(|bits| scale(bits, divisor)))?,
                    divisor,
                },
                None => Values::Float(Packed::write(out, words)?),
            },
            Cells::Text => Values::Text {
                offsets: offsets()?,
                bytes: out.append(&self.bytes)?,
            },
            Cells::Mixed => Values::Mixed {
                offsets: offsets()?,
                bytes: out.append(&self.bytes)?,
            },
        };
        let (mut index, mut distinct) = (None, false);
        if indexed {
            let mut by_row = self.index();
            distinct = self.repeated_row(&by_row).is_none();
            by_row.renumber(&self.positions);
            index = Some(by_row.write(out)?);
        }
        let rows = Rows::write(out, &self.positions, true)?;
        Ok(ColumnLayout {
            key: key.0,
            kinds: self.kinds,
            rows,
            values,
            index,
            distinct,
        })
    }

    /// A row whose value an earlier one has, found through this builder's own index.
    pub fn repeated_row(&self, index: &HashIndex) -> Option<usize> {
        let mut suspects = index.suspects().map(|rows| rows.map(|row| row as usize));
        // Null and NaN do not equal themselves, and a search through all their pairs would never end.
        let clash = |a: ValueRef, b: ValueRef| codec::equal(&a, &b) || !codec::equal(&b, &b);
        suspects
            .find(|[a, b]| clash(self.value(*a), self.value(*b)))
            .map(|[_, later]| later)
    }

    /// An index from each value to the order in which it was pushed.
    pub fn index(&self) -> HashIndex {
        HashIndex::new(
            (0..self.words.len())
                .map(|row| [codec::hash(&self.value(row)), row as u32])
                .collect(),
        )
    }
}

fn scale(bits: i64, divisor: f64) -> i64 {
    let float = f64::from_bits(bits as u64);
    (float * divisor + 0.5_f64.copysign(float)) as i64
}

/// The least power of ten that turns every float into an integer and back, bit for bit.
fn divisor(floats: &[i64]) -> Option<f64> {
    let survives = |bits: i64, divisor: f64| unscale(scale(bits, divisor), divisor) == bits;
    let mut divisors = (0..=MAX_DECIMALS).map(|decimals| 10_u32.pow(decimals as u32).into());
    divisors.find(|divisor| floats.iter().all(|bits| survives(*bits, *divisor)))
}
