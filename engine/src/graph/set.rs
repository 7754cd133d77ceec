//! A set of positions across layers: a label, or what has been deleted.

use roaring::RoaringBitmap;

use crate::lazy::{Flattened, Lazy};
use crate::segment::StoredSet;
use crate::{Mask, Result};

#[derive(Clone, Default)]
pub(crate) struct LayeredSet {
    /// Oldest first.
    pub stored: Vec<StoredSet>,
    added: RoaringBitmap,
    removed: RoaringBitmap,
    /// All layers applied. Writes keep it up to date.
    current: Lazy<RoaringBitmap>,
    /// The same again. A write discards it.
    mask: Flattened<Mask>,
    /// The position of each write, in order, so that a cache can catch up.
    pub edits: Vec<u32>,
}

impl LayeredSet {
    #[inline]
    pub fn get(&self) -> Result<&RoaringBitmap> {
        self.current
            .get_or_build(|| self.changes_since(0).map(|[added, _]| added))
    }

    /// Tests one position of the `bound` that there are. A bitmap takes a binary search to do that,
    /// so a set that is tested much more than it is written gets its mask.
    #[inline]
    pub fn contains(&self, position: u32, bound: u32) -> Result<bool> {
        if let Some(mask) = self.mask.get() {
            return Ok(mask.contains(position));
        }
        let set = self.get()?;
        if self.mask.pays_off(1, u64::from(bound) * 2) {
            self.mask.get_or_build(|| Ok(Mask::new(set)))?;
        }
        Ok(set.contains(position))
    }

    /// The set as a mask, once it has had enough tests, counting these, to repay making one.
    pub fn mask(&self, tests: usize) -> Result<Option<&Mask>> {
        let set = self.get()?;
        let worthwhile = self.mask.get().is_some()
            || self
                .mask
                .pays_off(tests, set.max().map_or(0, |last| u64::from(last) / 16));
        worthwhile
            .then(|| self.mask.get_or_build(|| Ok(Mask::new(set))))
            .transpose()
    }

    /// The size of a set from which nothing is ever removed, without reading it.
    #[inline]
    pub fn total_added(&self) -> u64 {
        self.added.len()
            + self
                .stored
                .iter()
                .map(|part| u64::from(part.layout.added_count))
                .sum::<u64>()
    }

    #[inline]
    pub fn is_untouched(&self) -> bool {
        self.edits.is_empty() && self.stored.is_empty()
    }

    pub fn set(&mut self, position: u32, member: bool) {
        let assign = |set: &mut RoaringBitmap, member| {
            if member {
                set.insert(position)
            } else {
                set.remove(position)
            }
        };
        assign(&mut self.added, member);
        assign(&mut self.removed, !member);
        if let Some(current) = self.current.get_mut() {
            assign(current, member);
        }
        self.edits.push(position);
        self.mask = Flattened::default();
    }

    /// What the layers from a generation on add, and what they remove.
    pub fn changes_since(&self, generation: u64) -> Result<[RoaringBitmap; 2]> {
        let stored = self
            .stored
            .iter()
            .filter(|part| part.blocks.generation >= generation)
            .map(StoredSet::read);
        let [mut added, mut removed] = <[RoaringBitmap; 2]>::default();
        for layer in stored.chain([Ok([self.added.clone(), self.removed.clone()])]) {
            let [adds, removes] = layer?;
            removed = (removed - &adds) | &removes;
            added = (added - removes) | adds;
        }
        Ok([added, removed])
    }
}
