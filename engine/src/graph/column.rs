//! One property across layers.

use std::collections::BTreeSet;
use std::iter::once;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::codec::{Cell, Decoder, Encoder};
use crate::lazy::{Answers, Flattened};
use crate::segment::Owner;
use crate::segment::column::{Kinds, StoredColumn, fill};
use crate::{Graph, LabelId, Result, Value, ValueRef, codec};

/// A batch is read value by value if it is smaller than the column by this factor, so that a small
/// query does not verify a large column.
const SMALL_BATCH: usize = 1 << 15;
/// How many numbers can be gathered through the layers in the time of one read of another kind.
const GATHERS_PER_READ: usize = 4;

#[derive(Clone, Default)]
pub(crate) struct LayeredColumn {
    /// Oldest first.
    pub stored: Vec<Arc<StoredColumn>>,
    pub kinds: Kinds,
    /// Values that no segment has yet. A null hides a stored value.
    pub recent: FxHashMap<u32, Recent>,
    /// Holds their positions. Most are new ones, so most of a scan can pass `recent` by.
    recent_span: Option<Range<u32>>,
    /// The [`Recent::index_entry`] of each recent value. Writes keep it up to date.
    recent_index: OnceLock<BTreeSet<u64>>,
    flattened: Flattened<Numbers>,
    pub writes: u64,
    /// Of [`Graph::is_unique`], each with a count of the writes that it took into account.
    pub unique: Answers<Option<LabelId>, (u64, bool)>,
}

/// A value that no segment has yet.
#[derive(Clone)]
pub(crate) enum Recent {
    Value(Value),
    /// Encoded, a list takes a fraction of the memory, and goes into a segment as it is.
    List(Box<[u8]>),
}

impl Recent {
    fn new(value: Value) -> Self {
        match value {
            Value::List(_) => {
                Self::List(Encoder(&mut Vec::with_capacity(128)).value(&value).0[..].into())
            }
            _ => Self::Value(value),
        }
    }

    #[inline]
    pub fn as_ref(&self) -> ValueRef<'_> {
        match self {
            Self::Value(value) => value.as_ref(),
            Self::List(bytes) => Decoder(bytes).value().unwrap_or_default(),
        }
    }

    pub fn cell(&self) -> Cell<'_> {
        match self {
            Self::Value(value) => Cell::Value(value.as_ref()),
            Self::List(bytes) => Cell::Encoded(bytes),
        }
    }

    /// Its hash and then its position, as one number.
    fn index_entry(&self, position: u32) -> u64 {
        u64::from(codec::hash(&self.as_ref())) << 32 | u64::from(position)
    }
}

/// A column of one numeric type, with its layers applied.
struct Numbers {
    first: u32,
    /// The integer or the float's bits at each position from `first`.
    bits: Vec<i64>,
    present: Vec<bool>,
}

impl LayeredColumn {
    pub fn set(&mut self, position: u32, value: Value) {
        let value = Recent::new(value);
        self.kinds.add(match value.cell() {
            Cell::Value(value) => Kinds::of(&value),
            Cell::Encoded(_) => Kinds::OTHER,
        });
        if let Some(index) = self.recent_index.get_mut() {
            if let Some(old) = self.recent.get(&position) {
                index.remove(&old.index_entry(position));
            }
            index.insert(value.index_entry(position));
        }
        self.recent.insert(position, value);
        let spans = self
            .recent_span
            .take()
            .into_iter()
            .chain(once(position..position + 1));
        self.recent_span = spans.reduce(covering);
        self.flattened = Flattened::default();
        self.writes += 1;
    }

    fn len_estimate(&self) -> usize {
        self.recent.len()
            + self
                .stored
                .iter()
                .map(|part| part.layout.rows.len())
                .sum::<usize>()
    }

    fn span(&self) -> Range<u32> {
        let stored = self.stored.iter().map(|part| part.layout.rows.span());
        stored
            .chain(self.recent_span.clone())
            .reduce(covering)
            .unwrap_or(0..0)
    }

    fn flatten(&self) -> Result<Numbers> {
        let span = self.span();
        let (mut bits, mut present) = (vec![0; span.len()], vec![false; span.len()]);
        let mut assign = |position: u32, value: Option<i64>| {
            let index = (position - span.start) as usize;
            (bits[index], present[index]) = (value.unwrap_or(0), value.is_some());
        };
        for part in &self.stored {
            match part.numbers()? {
                Some(numbers) => numbers.rows.try_for_each(|row, position| {
                    assign(position, Some(numbers.bits(row)));
                    Ok(())
                })?,
                None => {
                    part.for_each(|position, value| assign(position, bits_of(&value, self.kinds)))?
                }
            }
        }
        for (position, value) in &self.recent {
            assign(*position, bits_of(&value.as_ref(), self.kinds));
        }
        Ok(Numbers {
            first: span.start,
            bits,
            present,
        })
    }
}

fn covering(a: Range<u32>, b: Range<u32>) -> Range<u32> {
    a.start.min(b.start)..a.end.max(b.end)
}

fn bits_of(value: &ValueRef, kind: Kinds) -> Option<i64> {
    match (value, kind) {
        (ValueRef::Int(int), Kinds::INT) => Some(*int),
        (ValueRef::Float(float), Kinds::FLOAT) => Some(float.to_bits() as i64),
        _ => None,
    }
}

/// The one type that all values of a column have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    /// There are no values.
    Empty,
    /// Integers.
    Int,
    /// Floats.
    Float,
    /// Strings.
    String,
    /// Another type, or perhaps several.
    Mixed,
}

/// A test on strings that a column can run in bulk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextMatch {
    /// `CONTAINS`.
    Contains,
    /// `STARTS WITH`.
    StartsWith,
    /// `ENDS WITH`.
    EndsWith,
}

impl TextMatch {
    pub(crate) fn accepts(self, value: &ValueRef, needle: &str) -> bool {
        value
            .as_str()
            .is_some_and(|text| self.accepts_bytes(text.as_bytes(), needle.as_bytes()))
    }

    #[inline]
    pub(crate) fn accepts_bytes(self, text: &[u8], needle: &[u8]) -> bool {
        match self {
            Self::Contains => memchr::memmem::find(text, needle).is_some(),
            Self::StartsWith => text.starts_with(needle),
            Self::EndsWith => text.ends_with(needle),
        }
    }
}

/// One property across all nodes or all edges. Pass it positions of live ones only.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) owner: Owner,
    pub(crate) layers: &'a LayeredColumn,
}

impl<'a> Column<'a> {
    /// The type of its values.
    pub fn kind(&self) -> ColumnKind {
        match self.layers.kinds {
            Kinds::NONE => ColumnKind::Empty,
            Kinds::INT => ColumnKind::Int,
            Kinds::FLOAT => ColumnKind::Float,
            Kinds::STRING => ColumnKind::String,
            _ => ColumnKind::Mixed,
        }
    }

    /// For planning: about how many values it has.
    pub fn len_estimate(&self) -> u64 {
        self.layers.len_estimate() as u64
    }

    /// One value.
    #[inline]
    pub fn get(&self, position: u32) -> Result<ValueRef<'a>> {
        if let Some(value) = self.layers.recent.get(&position) {
            return Ok(value.as_ref());
        }
        for part in self.layers.stored.iter().rev() {
            if let Some(value) = part.get(position)? {
                return Ok(value);
            }
        }
        Ok(ValueRef::Null)
    }

    /// Replaces `out` with the integer at each position, at about a nanosecond each. Returns the
    /// indices into `positions`, in order, that hold no integer; `out` has 0 there.
    pub fn gather_ints(&self, positions: &[u32], out: &mut Vec<i64>) -> Result<Vec<u32>> {
        self.gather(Kinds::INT, positions, out)
    }

    /// As [`Column::gather_ints`], for floats. Integers count as missing.
    pub fn gather_floats(&self, positions: &[u32], out: &mut Vec<f64>) -> Result<Vec<u32>> {
        self.gather(Kinds::FLOAT, positions, out)
    }

    /// Visits the string at each position, or `None` where there is none. Quicker than
    /// [`Column::get`] for a batch.
    #[inline]
    pub fn for_each_text(
        &self,
        positions: &[u32],
        mut visit: impl FnMut(Option<&'a str>),
    ) -> Result<()> {
        let texts = self
            .oldest_for(positions)
            .map(StoredColumn::texts)
            .transpose()?
            .flatten();
        let layered = self.is_layered();
        for position in positions {
            visit(match &texts {
                Some(texts) if !(layered && self.is_replaced(0, *position)?) => {
                    texts.get(*position)?
                }
                _ => self.get(*position)?.as_str(),
            });
        }
        Ok(())
    }

    /// The live positions within `range`, in order, whose value is a string that matches.
    /// `Contains` is one vectorised search over the column's bytes.
    pub fn match_text(&self, range: Range<u32>, test: TextMatch, needle: &str) -> Result<Vec<u32>> {
        let mut found = Vec::new();
        for (layer, part) in self.layers.stored.iter().enumerate() {
            for position in part.match_text(range.clone(), test, needle)? {
                found.extend((!self.is_replaced(layer, position)?).then_some(position));
            }
        }
        let overlaps = |span: &Range<u32>| span.start < range.end && range.start < span.end;
        if self.layers.recent_span.as_ref().is_some_and(overlaps) {
            let matching = self.layers.recent.iter().filter(|(position, value)| {
                range.contains(position) && test.accepts(&value.as_ref(), needle)
            });
            found.extend(matching.map(|(position, _)| *position));
        }
        self.confirm(found, |_| Ok(true))
    }

    /// The positions, in any order and perhaps repeated, that may have a value with this hash.
    pub(crate) fn candidates(&self, hash: u32) -> Result<Vec<u32>> {
        let mut found = Vec::new();
        for part in &self.layers.stored {
            part.candidates(hash, &mut found)?;
        }
        let index = self.layers.recent_index.get_or_init(|| {
            let recent = self.layers.recent.iter();
            recent
                .map(|(position, value)| value.index_entry(*position))
                .collect()
        });
        let entries = index.range(u64::from(hash) << 32..);
        let entries = entries.take_while(|entry| *entry >> 32 == u64::from(hash));
        found.extend(entries.map(|entry| *entry as u32));
        Ok(found)
    }

    /// Sorts candidates and keeps the live ones that `holds` accepts. A layer may offer a position
    /// whose value a newer one has replaced.
    pub(crate) fn confirm(
        &self,
        mut candidates: Vec<u32>,
        holds: impl Fn(u32) -> Result<bool>,
    ) -> Result<Vec<u32>> {
        candidates.sort();
        candidates.dedup();
        let mut kept = 0;
        for index in 0..candidates.len() {
            let position = candidates[index];
            candidates[kept] = position;
            kept += usize::from(self.graph.is_live(self.owner, position)? && holds(position)?);
        }
        candidates.truncate(kept);
        Ok(candidates)
    }

    fn gather<T: bytemuck::Pod>(
        &self,
        kind: Kinds,
        positions: &[u32],
        out: &mut Vec<T>,
    ) -> Result<Vec<u32>> {
        out.resize(positions.len(), T::zeroed());
        let (layers, out) = (self.layers, bytemuck::cast_slice_mut(out));
        let uniform = layers.kinds == kind;
        let layered = self.is_layered();
        if uniform
            && layered
            && layers.flattened.pays_off(
                positions.len().div_ceil(GATHERS_PER_READ),
                self.graph.bound(self.owner).into(),
            )
        {
            let Numbers {
                first,
                bits,
                present,
            } = layers.flattened.get_or_build(|| layers.flatten())?;
            return Ok(fill(positions, out, |position| {
                let index = position.wrapping_sub(*first) as usize;
                present.get(index)?.then(|| bits[index])
            }));
        }
        let oldest = self.oldest_for(positions).filter(|_| uniform);
        let numbers = oldest.map(|part| part.numbers()).transpose()?.flatten();
        let gathered = numbers.map(|numbers| numbers.gather(positions, out));
        let mut unanswered = match gathered {
            Some(missing) if !layered => return Ok(missing),
            Some(missing) => missing,
            None => (0..positions.len() as u32).collect(),
        }
        .into_iter()
        .peekable();
        let mut missing = Vec::new();
        for ((index, slot), position) in (0..).zip(out).zip(positions) {
            if unanswered.next_if_eq(&index).is_some() || self.is_replaced(0, *position)? {
                let bits = bits_of(&self.get(*position)?, kind);
                *slot = bits.unwrap_or(0);
                missing.extend(bits.is_none().then_some(index));
            }
        }
        Ok(missing)
    }

    fn is_layered(&self) -> bool {
        self.layers.stored.len() > 1 || !self.layers.recent.is_empty()
    }

    /// The oldest segment's part, if the batch is large enough to verify its arrays for.
    fn oldest_for(&self, positions: &[u32]) -> Option<&'a StoredColumn> {
        let oldest = self.layers.stored.first()?;
        (positions.len() * SMALL_BATCH >= oldest.layout.rows.len()).then_some(oldest)
    }

    /// Whether a layer that is newer than this stored one has a value for a position.
    #[inline]
    fn is_replaced(&self, layer: usize, position: u32) -> Result<bool> {
        for part in &self.layers.stored[layer + 1..] {
            if part.layout.rows.row(&part.blocks, position)?.is_some() {
                return Ok(true);
            }
        }
        Ok(self.layers.recent.contains_key(&position))
    }
}
