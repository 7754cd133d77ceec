//! A set of positions for inner loops.

use std::ops::Range;

use roaring::RoaringBitmap;

/// A set of positions with a constant-time test. Building one takes microseconds.
#[derive(Clone, Debug, Default)]
pub struct Mask {
    first: u32,
    span: u32,
    /// One bit for each position of the span, or nothing if the set fills it.
    words: Vec<u64>,
}

impl Mask {
    /// Copies a bitmap.
    pub fn new(set: &RoaringBitmap) -> Self {
        let (Some(first), Some(last)) = (set.min(), set.max()) else {
            return Self::default();
        };
        let span = (last - first).saturating_add(1);
        let mut words = Vec::new();
        if set.len() < u64::from(span) {
            words = vec![0; span.div_ceil(64) as usize];
            let mut positions = set.iter();
            while let Some(run) = positions.next_range() {
                let (start, last) = (run.start() - first, run.end() - first);
                for word in start / 64..=last / 64 {
                    let (low, high) = (start.max(word * 64) % 64, last.min(word * 64 + 63) % 64);
                    words[word as usize] |= (u64::MAX << low) & (u64::MAX >> (63 - high));
                }
            }
        }
        Self { first, span, words }
    }

    /// Whether a position is in the set.
    #[inline]
    pub fn contains(&self, position: u32) -> bool {
        let index = position.wrapping_sub(self.first);
        index < self.span
            && self
                .words
                .get(index as usize / 64)
                .is_none_or(|word| word >> (index % 64) & 1 == 1)
    }

    /// The positions of the set within a range, in order.
    pub fn list(&self, range: Range<u32>) -> Vec<u32> {
        let [start, end] =
            [range.start, range.end].map(|bound| bound.saturating_sub(self.first).min(self.span));
        let mut positions = Vec::with_capacity((start..end).len());
        for word in start / 64..end.div_ceil(64) {
            let (low, high) = (
                start.max(word * 64),
                end.min((word * 64).saturating_add(64)),
            );
            let mut bits = self
                .words
                .get(word as usize)
                .map_or(u64::MAX, |bits| bits >> (low % 64));
            let mut index = low;
            // A run of ones at a time.
            while bits != 0 {
                index += bits.trailing_zeros();
                bits >>= bits.trailing_zeros();
                let run = bits.trailing_ones();
                positions.extend(
                    self.first + index.min(high)..self.first + index.saturating_add(run).min(high),
                );
                (index, bits) = (index.saturating_add(run), bits.unbounded_shr(run));
            }
        }
        positions
    }

    /// The set as one range, if it has no gaps.
    pub fn as_range(&self) -> Option<Range<u32>> {
        self.words
            .is_empty()
            .then(|| self.first..self.first + self.span)
    }
}
