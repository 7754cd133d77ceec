//! Which positions have a row in a sparse table, and which row that is.

use std::ops::Range;

use rkyv::{Archive, Deserialize, Serialize};

use super::blocks::{BlockWriter, Blocks, Extent};
use crate::Result;
use crate::sort::partition_point;

/// Positions are listed once they are sparser than one in this many.
const SPARSE: usize = 64;

/// A sorted set of positions. The row of a position is its rank.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug)]
pub(crate) struct Rows {
    first: u32,
    end: u32,
    len: u32,
    layout: Layout,
}

#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug)]
enum Layout {
    /// Every position of the span.
    Full,
    /// The words of a [`Ranked`].
    Ranked(Extent),
    /// The positions themselves.
    Listed(Extent),
}

impl Rows {
    /// Stores sorted, distinct positions. `allow_full` lets a span with no gaps take no space.
    pub fn write(out: &BlockWriter, positions: &[u32], allow_full: bool) -> Result<Self> {
        let first = positions.first().copied().unwrap_or(0);
        let end = positions.last().map_or(0, |last| last + 1);
        let span = (end - first) as usize;
        let layout = if allow_full && span == positions.len() {
            Layout::Full
        } else if span <= SPARSE * positions.len() {
            Layout::Ranked(out.append(&Ranked::words(positions))?)
        } else {
            Layout::Listed(out.append(positions)?)
        };
        Ok(Self {
            first,
            end,
            len: positions.len() as u32,
            layout,
        })
    }

    pub fn len(&self) -> usize {
        self.len as usize
    }

    pub fn span(&self) -> Range<u32> {
        self.first..self.end
    }

    pub fn is_ranked(&self) -> bool {
        matches!(self.layout, Layout::Ranked(_))
    }

    #[inline]
    pub fn row(&self, blocks: &Blocks, position: u32) -> Result<Option<usize>> {
        if !self.span().contains(&position) {
            return Ok(None);
        }
        let index = position - self.first;
        Ok(match self.layout {
            Layout::Full => Some(index as usize),
            Layout::Ranked(words) => Word::row(blocks.get(words, index as usize / 32)?, index),
            Layout::Listed(list) => blocks.all(list)?.binary_search(&position).ok(),
        })
    }

    pub fn position(&self, blocks: &Blocks, row: usize) -> Result<u32> {
        match self.layout {
            Layout::Full => Ok(self.first + row as u32),
            Layout::Listed(list) => blocks.get(list, row),
            Layout::Ranked(words) => {
                let word = |index| blocks.get::<Word>(words, index);
                let after = partition_point(words.count::<Word>(), |index| {
                    Ok(word(index)?.rank as usize <= row)
                })?;
                let index = after.saturating_sub(1);
                let Word { bits, rank } = word(index)?;
                let bits = (rank..row as u32).fold(bits, |bits, _| bits & bits.wrapping_sub(1));
                Ok(self.first + 32 * index as u32 + bits.trailing_zeros())
            }
        }
    }

    /// Verifies the whole set, for reads that cannot fail.
    pub fn load<'a>(&self, blocks: &'a Blocks) -> Result<LoadedRows<'a>> {
        Ok(match self.layout {
            Layout::Full => LoadedRows::Full(self.span()),
            Layout::Ranked(words) => LoadedRows::Ranked(Ranked {
                first: self.first,
                words: blocks.all(words)?,
            }),
            Layout::Listed(list) => LoadedRows::Listed(blocks.all(list)?),
        })
    }
}

/// A verified [`Rows`].
pub(crate) enum LoadedRows<'a> {
    Full(Range<u32>),
    Ranked(Ranked<'a>),
    Listed(&'a [u32]),
}

impl LoadedRows<'_> {
    #[inline(always)]
    pub fn row(&self, position: u32) -> Option<usize> {
        match self {
            Self::Full(span) => span
                .contains(&position)
                .then(|| (position - span.start) as usize),
            Self::Ranked(ranked) => ranked.row(position),
            Self::Listed(list) => list.binary_search(&position).ok(),
        }
    }

    /// How many positions are below this one.
    pub fn rank(&self, position: u32) -> usize {
        match self {
            Self::Full(span) => (position.clamp(span.start, span.end) - span.start) as usize,
            Self::Ranked(ranked) => ranked.rank(position),
            Self::Listed(list) => list.partition_point(|&listed| listed < position),
        }
    }

    /// Visits each (row, position) in order.
    #[inline]
    pub fn try_for_each<E>(
        &self,
        mut visit: impl FnMut(usize, u32) -> Result<(), E>,
    ) -> Result<(), E> {
        let visit = |(row, position)| visit(row, position);
        match self {
            Self::Full(span) => span.clone().enumerate().try_for_each(visit),
            Self::Ranked(ranked) => ranked.positions_from(0).enumerate().try_for_each(visit),
            Self::Listed(list) => list.iter().copied().enumerate().try_for_each(visit),
        }
    }
}

/// 32 positions of a [`Ranked`], and how many rows come before them.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Word {
    bits: u32,
    rank: u32,
}

impl Word {
    #[inline]
    fn rank_of(self, index: u32) -> usize {
        (self.rank + (self.bits & !(u32::MAX << (index % 32))).count_ones()) as usize
    }

    #[inline]
    fn row(self, index: u32) -> Option<usize> {
        (self.bits >> (index % 32) & 1 == 1).then(|| self.rank_of(index))
    }
}

/// A bitmap with ranks: it finds a row in constant time, at two bits a position.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ranked<'a> {
    pub first: u32,
    pub words: &'a [Word],
}

impl<'a> Ranked<'a> {
    /// The words for sorted, distinct positions, starting at the first.
    pub fn words(positions: &[u32]) -> Vec<Word> {
        let (Some(first), Some(last)) = (positions.first(), positions.last()) else {
            return Vec::new();
        };
        let mut words = vec![Word::default(); (last - first) as usize / 32 + 1];
        for index in positions.iter().map(|position| position - first) {
            words[index as usize / 32].bits |= 1 << (index % 32);
        }
        let mut rank = 0;
        for word in &mut words {
            word.rank = rank;
            rank += word.bits.count_ones();
        }
        words
    }

    pub fn span(&self) -> Range<u32> {
        let unused = self
            .words
            .last()
            .map_or(0, |word| word.bits.leading_zeros());
        self.first..self.first + (32 * self.words.len() - unused as usize) as u32
    }

    #[inline]
    pub fn row(&self, position: u32) -> Option<usize> {
        let index = position.checked_sub(self.first)?;
        self.words.get(index as usize / 32)?.row(index)
    }

    /// How many positions are below this one.
    pub fn rank(&self, position: u32) -> usize {
        let index = position.saturating_sub(self.first);
        match self.words.get(index as usize / 32) {
            Some(word) => word.rank_of(index),
            None => self
                .words
                .last()
                .map_or(0, |word| (word.rank + word.bits.count_ones()) as usize),
        }
    }

    /// The positions from `start` on.
    #[inline]
    pub fn positions_from(&self, start: u32) -> impl Iterator<Item = u32> + use<'a> {
        let index = start.saturating_sub(self.first);
        let mut words = self
            .words
            .get(index as usize / 32..)
            .unwrap_or_default()
            .iter();
        let mut base = self.first + index / 32 * 32;
        let mut bits = words
            .next()
            .map_or(0, |word| word.bits & (u32::MAX << (index % 32)));
        std::iter::from_fn(move || {
            while bits == 0 {
                bits = words.next()?.bits;
                base += 32;
            }
            let position = base + bits.trailing_zeros();
            bits &= bits - 1;
            Some(position)
        })
    }
}
