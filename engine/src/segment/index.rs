//! A hash index from values to the positions that may hold them.

use rkyv::{Archive, Deserialize, Serialize};

use super::blocks::{BlockWriter, Blocks, Extent};
use crate::Result;
use crate::sort::radix_sort;

const ENTRIES_PER_BUCKET: usize = 4;

fn bucket_of(hash: u32, buckets: usize) -> usize {
    ((u64::from(hash) * buckets as u64) >> 32) as usize
}

/// The positions in a bucket whose tag, the low byte of the hash, matches.
fn tagged<'a>(
    positions: &'a [u32],
    tags: &'a [u8],
    hash: u32,
) -> impl Iterator<Item = u32> + use<'a> {
    positions
        .iter()
        .zip(tags)
        .filter(move |(_, tag)| **tag == hash as u8)
        .map(|(position, _)| *position)
}

/// An index in memory.
pub(crate) struct HashIndex {
    /// Where each bucket starts in the other two arrays, and where the last ends.
    starts: Vec<u32>,
    positions: Vec<u32>,
    tags: Vec<u8>,
}

impl HashIndex {
    /// Indexes `[hash, position]` pairs.
    pub fn new(mut entries: Vec<[u32; 2]>) -> Self {
        let buckets = entries.len() / ENTRIES_PER_BUCKET + 1;
        radix_sort(&mut entries, |[hash, _]| bucket_of(*hash, buckets) as u32);
        let mut starts = vec![0; buckets + 1];
        for [hash, _] in &entries {
            starts[bucket_of(*hash, buckets) + 1] += 1;
        }
        for bucket in 0..buckets {
            starts[bucket + 1] += starts[bucket];
        }
        Self {
            starts,
            positions: entries.iter().map(|[_, position]| *position).collect(),
            tags: entries.iter().map(|[hash, _]| *hash as u8).collect(),
        }
    }

    pub fn candidates(&self, hash: u32) -> impl Iterator<Item = u32> {
        let bucket = bucket_of(hash, self.starts.len() - 1);
        let range = self.starts[bucket] as usize..self.starts[bucket + 1] as usize;
        tagged(&self.positions[range.clone()], &self.tags[range], hash)
    }

    /// Each pair of positions with the same bucket and tag: all that may have equal values.
    pub fn suspects(&self) -> impl Iterator<Item = [u32; 2]> {
        self.starts.windows(2).flat_map(move |bucket| {
            (bucket[0] as usize + 1..bucket[1] as usize).flat_map(move |later| {
                let earlier = bucket[0] as usize..later;
                let rivals = tagged(
                    &self.positions[earlier.clone()],
                    &self.tags[earlier],
                    self.tags[later].into(),
                );
                rivals.map(move |rival| [rival, self.positions[later]])
            })
        })
    }

    /// Replaces each position with the one that `new`, which is sorted, has at that index.
    pub fn renumber(&mut self, new: &[u32]) {
        match new {
            // Most columns have no gaps, and then need no random reads.
            [first, .., last] if (last - first) as usize == new.len() - 1 => self
                .positions
                .iter_mut()
                .for_each(|position| *position += first),
            _ => self
                .positions
                .iter_mut()
                .for_each(|position| *position = new[*position as usize]),
        }
    }

    pub fn write(&self, out: &BlockWriter) -> Result<StoredIndex> {
        Ok(StoredIndex {
            starts: out.append(&self.starts)?,
            positions: out.append(&self.positions)?,
            tags: out.append(&self.tags)?,
        })
    }
}

/// A [`HashIndex`] in a segment.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug)]
pub(crate) struct StoredIndex {
    starts: Extent,
    positions: Extent,
    tags: Extent,
}

impl StoredIndex {
    /// Whether this is the index of `[hash, position]` pairs that are in the order of position.
    pub fn holds(&self, blocks: &Blocks, entries: Vec<[u32; 2]>) -> Result<bool> {
        let HashIndex {
            starts,
            positions,
            tags,
        } = HashIndex::new(entries);
        Ok(starts == blocks.all::<u32>(self.starts)?
            && positions == blocks.all::<u32>(self.positions)?
            && tags == blocks.all::<u8>(self.tags)?)
    }

    pub fn candidates<'a>(
        &self,
        blocks: &'a Blocks,
        hash: u32,
    ) -> Result<impl Iterator<Item = u32> + use<'a>> {
        let bucket = bucket_of(hash, self.starts.count::<u32>().saturating_sub(1));
        let bounds: &[u32] = blocks.slice(self.starts, bucket..bucket + 2)?;
        let range = bounds[0] as usize..bounds[1] as usize;
        Ok(tagged(
            blocks.slice(self.positions, range.clone())?,
            blocks.slice(self.tags, range)?,
            hash,
        ))
    }
}
