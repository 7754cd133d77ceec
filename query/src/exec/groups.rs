//! Numbers the distinct combinations of some key columns, in the order in which they first appear.

use std::hash::Hasher;

use hashbrown::HashTable;
use rustc_hash::{FxHashMap, FxHasher};

use super::column::{Column, NONE};
use crate::value::{hash_datum, order};

/// Groups of one node are kept in an array once there is one for this many nodes of the graph.
const NODES_PER_GROUP: usize = 256;

pub(super) struct Groups {
    pub keys: Vec<Column>,
    pub len: usize,
    index: Index,
    node_bound: u32,
    /// The memory that the keys take.
    key_bytes: usize,
}

/// How a key's group is found. It starts as the first, and moves on as the keys require.
enum Index {
    /// Packed keys have only risen so far, so a key is the last one or new. No table is needed.
    Rising(Option<u64>),
    Packed(FxHashMap<u64, u32>),
    /// One more than each node's group. Null has the last place.
    ByNode(Vec<u32>),
    Hashed(HashTable<(u64, u32)>),
}

/// Each row's key as one number, if it is an integer or one or two nodes or edges.
fn packed(keys: &[&Column]) -> Option<Vec<u64>> {
    use Column::{Edges, Ints, Nodes};
    Some(match keys {
        [Nodes(a) | Edges(a)] => a.iter().map(|&a| u64::from(a)).collect(),
        [Ints(a)] => a.iter().map(|&a| a as u64).collect(),
        [Nodes(a) | Edges(a), Nodes(b) | Edges(b)] => a
            .iter()
            .zip(b)
            .map(|(&a, &b)| u64::from(a) << 32 | u64::from(b))
            .collect(),
        _ => return None,
    })
}

fn hashes(keys: &[&Column], len: usize) -> Vec<u64> {
    let mut states = vec![FxHasher::default(); len];
    for key in keys {
        states
            .iter_mut()
            .enumerate()
            .for_each(|(row, state)| hash_datum(&key.at(row), state));
    }
    states.iter().map(Hasher::finish).collect()
}

#[inline]
fn same(a: &Column, i: usize, b: &Column, j: usize) -> bool {
    match (a, b) {
        (Column::Nodes(a), Column::Nodes(b)) => a[i] == b[j],
        (Column::Ints(a), Column::Ints(b)) => a[i] == b[j],
        _ => order(&a.at(i), &b.at(j)).is_eq(),
    }
}

impl Groups {
    pub fn new(width: usize, node_bound: u32) -> Groups {
        Groups {
            keys: vec![Column::EMPTY; width],
            len: 0,
            index: Index::Rising(None),
            node_bound,
            key_bytes: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        self.key_bytes
            + match &self.index {
                Index::Rising(_) => 0,
                Index::Packed(table) => 17 * table.capacity(),
                Index::ByNode(groups) => size_of_val(groups.as_slice()),
                Index::Hashed(table) => 17 * table.capacity(),
            }
    }

    /// The group of each row. There is at least one key, and none is `Column::Same`.
    pub fn assign(&mut self, keys: &[&Column], len: usize) -> Vec<u32> {
        let alike = self.len == 0
            || self
                .keys
                .iter()
                .zip(keys)
                .all(|(a, b)| std::mem::discriminant(a) == std::mem::discriminant(*b));
        let packed = if alike && !matches!(self.index, Index::Hashed(_)) {
            packed(keys)
        } else {
            None
        };
        self.adapt(packed.as_deref(), matches!(keys, [Column::Nodes(_)]));

        // The rows that start a group.
        let mut firsts: Vec<u32> = Vec::with_capacity(len);
        let known = self.len;
        let mut start = |row: usize| {
            firsts.push(row as u32);
            (known + firsts.len() - 1) as u32
        };
        let packed = packed.into_iter().flatten().enumerate();
        let mut groups = Vec::with_capacity(len);
        match &mut self.index {
            Index::Rising(last) => {
                let mut group = (known as u32).wrapping_sub(1);
                packed.for_each(|(row, key)| {
                    if last.replace(key) != Some(key) {
                        group = start(row);
                    }
                    groups.push(group);
                });
            }
            Index::Packed(table) => packed.for_each(|(row, key)| {
                groups.push(*table.entry(key).or_insert_with(|| start(row)))
            }),
            Index::ByNode(places) => packed.for_each(|(row, node)| {
                let place = &mut places[node.min(self.node_bound.into()) as usize];
                if *place == 0 {
                    *place = start(row) + 1;
                }
                groups.push(*place - 1);
            }),
            Index::Hashed(table) => {
                for (row, hash) in hashes(keys, len).into_iter().enumerate() {
                    let matches = |&(other, group): &(u64, u32)| {
                        other == hash
                            && self.keys.iter().zip(keys).all(|(stored, key)| {
                                match (group as usize).checked_sub(known) {
                                    Some(new) => same(key, firsts[new] as usize, key, row),
                                    None => same(stored, group as usize, key, row),
                                }
                            })
                    };
                    let group = table
                        .entry(hash, matches, |entry| entry.0)
                        .or_insert_with(|| {
                            firsts.push(row as u32);
                            (hash, (known + firsts.len() - 1) as u32)
                        });
                    groups.push(group.get().1);
                }
            }
        }
        for (stored, key) in self.keys.iter_mut().zip(keys) {
            let new = key.gather(&firsts);
            self.key_bytes += new.bytes();
            stored.append(new);
        }
        self.len += firsts.len();
        groups
    }

    /// Moves to an index that can take the next keys.
    fn adapt(&mut self, next: Option<&[u64]>, one_node: bool) {
        let stored = || self.keys.iter().collect::<Vec<_>>();
        let known = || packed(&stored()).into_iter().flatten().zip(0..);
        self.index = match (&self.index, next) {
            (Index::Hashed(_), _) | (Index::ByNode(_), Some(_)) => return,
            (Index::Rising(last), Some(next))
                if next.is_sorted() && next.first().is_none_or(|first| *last <= Some(*first)) =>
            {
                return;
            }
            (_, Some(next))
                if one_node
                    && (self.len + next.len() / 4) * NODES_PER_GROUP
                        >= self.node_bound as usize =>
            {
                let mut places = vec![0; self.node_bound as usize + 1];
                known().for_each(|(node, group)| {
                    places[if node == u64::from(NONE) {
                        self.node_bound as usize
                    } else {
                        node as usize
                    }] = group + 1
                });
                Index::ByNode(places)
            }
            (Index::Packed(_), Some(_)) => return,
            (_, Some(_)) => Index::Packed(known().collect()),
            (_, None) => {
                let mut table = HashTable::with_capacity(self.len);
                for entry in hashes(&stored(), self.len).into_iter().zip(0..) {
                    table.insert_unique(entry.0, entry, |entry| entry.0);
                }
                Index::Hashed(table)
            }
        };
    }
}
