//! Finds the node that an id in an edge file refers to.

use std::ops::Range;

use crate::segment::builder::ColumnBuilder;
use crate::segment::index::HashIndex;
use crate::{Node, ValueRef, codec};

/// An id as a key. Text that is an integer's own spelling becomes that integer, which is much
/// quicker to look up and conflates nothing: `007` stays text.
#[inline]
pub(super) fn id_key(text: &str) -> ValueRef<'_> {
    let plain = text == "0" || text.starts_with(|first| matches!(first, '1'..='9'));
    text.parse()
        .ok()
        .filter(|_| plain)
        .map_or(ValueRef::String(text), ValueRef::Int)
}

/// The ids of one id space.
pub(super) enum IdMap {
    /// Integers that count up as their nodes do.
    Run { first: i64, nodes: Range<Node> },
    /// Integers with few gaps. `present` has a bit for each of `nodes`.
    Table {
        first: i64,
        present: Vec<u64>,
        nodes: Vec<Node>,
    },
    Hashed {
        ids: ColumnBuilder,
        index: HashIndex,
    },
}

impl IdMap {
    /// From the ids at their nodes' positions. Fails with a node whose id an earlier row has.
    pub fn new(ids: ColumnBuilder) -> Result<Self, (Node, String)> {
        let repeated = |row: usize| (ids.positions[row], ids.value(row).to_string());
        if let Some(ints) = ids.integers()
            && let (Some(&first), Some(&last)) = (ints.iter().min(), ints.iter().max())
            && last.abs_diff(first) < (4 * ints.len() as u64).min(u32::MAX.into())
        {
            let start = ids.positions[0];
            if (0..)
                .zip(ints.iter().zip(&ids.positions))
                .all(|(row, (id, node))| {
                    id.abs_diff(first) == row && u64::from(*node) == u64::from(start) + row
                })
            {
                return Ok(Self::Run {
                    first,
                    nodes: start..start + ints.len() as u32,
                });
            }
            let mut nodes = vec![0; last.abs_diff(first) as usize + 1];
            let mut present = vec![0; nodes.len().div_ceil(64)];
            for (row, (id, node)) in ints.iter().zip(&ids.positions).enumerate() {
                let index = id.abs_diff(first) as usize;
                if has_bit(&present, index) {
                    return Err(repeated(row));
                }
                present[index / 64] |= 1 << (index % 64);
                nodes[index] = *node;
            }
            return Ok(Self::Table {
                first,
                present,
                nodes,
            });
        }
        let index = ids.index();
        match ids.repeated_row(&index) {
            Some(row) => Err(repeated(row)),
            None => Ok(Self::Hashed { ids, index }),
        }
    }
}

#[inline]
fn has_bit(words: &[u64], index: usize) -> bool {
    words
        .get(index / 64)
        .is_some_and(|word| word >> (index % 64) & 1 == 1)
}

/// The start and end of each edge row.
///
/// A large table is not in cache. Reading it for many rows in one loop lets the misses overlap.
#[derive(Default)]
pub(super) struct Ends {
    pub nodes: Vec<[Node; 2]>,
    /// For each side, the rows that still hold an index into a table.
    pending: [Vec<u32>; 2],
}

impl Ends {
    /// Returns whether there is such an id. The node is in place after [`Ends::resolve`].
    #[inline]
    pub fn look_up(&mut self, row: u32, side: usize, ids: &IdMap, id: &ValueRef) -> bool {
        let offset = |first: &i64| u32::try_from(id.as_int()?.checked_sub(*first)?).ok();
        let found = match ids {
            IdMap::Run { first, nodes } => {
                offset(first).and_then(|offset| nodes.clone().nth(offset as usize))
            }
            IdMap::Table { first, present, .. } => offset(first)
                .filter(|index| has_bit(present, *index as usize))
                .inspect(|_| self.pending[side].push(row)),
            IdMap::Hashed { ids, index } => {
                let mut rows = index.candidates(codec::hash(id)).map(|row| row as usize);
                rows.find(|row| ids.value(*row) == *id)
                    .map(|row| ids.positions[row])
            }
        };
        found
            .map(|found| self.nodes[row as usize][side] = found)
            .is_some()
    }

    pub fn resolve(&mut self, id_maps: [Option<&IdMap>; 2]) {
        for (side, ids) in id_maps.into_iter().enumerate() {
            if let Some(IdMap::Table { nodes, .. }) = ids {
                for row in self.pending[side].drain(..) {
                    let end = &mut self.nodes[row as usize][side];
                    *end = nodes[*end as usize];
                }
            }
        }
    }
}
