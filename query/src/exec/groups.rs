//! Numbers the distinct combinations of some key columns, in the order in which they first appear.

use std::hash::Hasher;

use hashbrown::HashTable;
use rustc_hash::{FxHashMap, FxHasher};

use super::column::Column;
use crate::value::{hash_datum, order};

/// Groups are found through an array over all nodes once there is one for this many nodes.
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
    ByNode(ByNode),
    Packed(FxHashMap<u64, u32>),
    Hashed(HashTable<(u64, u32)>),
}

/// For keys that are one node, or two of which one has only risen so far. When that one changes,
/// all earlier groups are over, so one array over the other node serves throughout.
struct ByNode {
    /// How far to rotate a packed key to bring the rising node into its high half.
    turn: u32,
    /// One more than each node's latest group. Null has the last place.
    places: Vec<u32>,
    /// The rising node, and the first group that has it.
    run: (u32, u32),
}

impl ByNode {
    /// The group of a key. If it has none, it gets `next`.
    #[inline]
    fn group(&mut self, key: u64, next: u32) -> u32 {
        let key = key.rotate_left(self.turn);
        if (key >> 32) as u32 != self.run.0 {
            self.run = ((key >> 32) as u32, next);
        }
        let last = self.places.len() - 1;
        let place = &mut self.places[(key as u32 as usize).min(last)];
        if *place <= self.run.1 {
            *place = next + 1;
        }
        *place - 1
    }
}

/// Whether the high halves of some keys, once rotated, never fall.
fn rises<'k>(keys: impl Iterator<Item = &'k u64>, turn: u32) -> bool {
    keys.map(|key| key.rotate_left(turn) >> 32).is_sorted()
}

/// Each row's key as one number, if it is a number or one or two nodes or edges.
fn packed(keys: &[&Column]) -> Option<Vec<u64>> {
    use Column::{Bools, Edges, Floats, Ints, Nodes};
    Some(match keys {
        [Nodes(a) | Edges(a)] => a.iter().map(|&a| a.into()).collect(),
        [Bools(a)] => a.iter().map(|&a| a.into()).collect(),
        [Ints(a)] => a.iter().map(|&a| a as u64).collect(),
        [Floats(a)] => a
            .iter()
            .map(|&a| if a.is_nan() { f64::NAN } else { a + 0.0 }.to_bits())
            .collect(),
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
        for (row, state) in states.iter_mut().enumerate() {
            match key {
                Column::Texts(texts) if let Some(text) = texts.get(row) => {
                    state.write(text.as_bytes())
                }
                _ => hash_datum(&key.at(row), state),
            }
        }
    }
    states.iter().map(Hasher::finish).collect()
}

#[inline]
fn same(a: &Column, i: usize, b: &Column, j: usize) -> bool {
    match (a, b) {
        (Column::Nodes(a), Column::Nodes(b)) => a[i] == b[j],
        (Column::Ints(a), Column::Ints(b)) => a[i] == b[j],
        (Column::Texts(a), Column::Texts(b)) => a.get(i) == b.get(j),
        _ => order(&a.at(i), &b.at(j)).is_eq(),
    }
}

/// Gives each packed key the group that `find` says, which is its second argument for a new one.
/// Returns those, and the rows that start a group.
#[inline]
fn number(
    keys: &[u64],
    known: usize,
    mut find: impl FnMut(u64, u32) -> u32,
) -> (Vec<u32>, Vec<u32>) {
    let (mut firsts, mut new) = (vec![0; keys.len()], 0);
    let groups = keys.iter().enumerate().map(|(row, &key)| {
        let next = (known + new) as u32;
        let group = find(key, next);
        firsts[new] = row as u32;
        new += usize::from(group == next);
        group
    });
    let groups = groups.collect();
    firsts.truncate(new);
    (groups, firsts)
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
                Index::ByNode(index) => size_of_val(index.places.as_slice()),
                // An entry is 16 bytes and a tag, and a table that grows is held twice for a moment.
                Index::Packed(table) => 25 * table.capacity(),
                Index::Hashed(table) => 25 * table.capacity(),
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
        self.adapt(
            packed.as_deref(),
            keys.iter().all(|key| matches!(key, Column::Nodes(_))),
        );
        let (packed, known) = (packed.unwrap_or_default(), self.len);
        let (groups, firsts) = match &mut self.index {
            Index::Rising(last) => number(&packed, known, |key, next| {
                next - u32::from(last.replace(key) == Some(key))
            }),
            Index::ByNode(index) => number(&packed, known, |key, next| index.group(key, next)),
            Index::Packed(table) => number(&packed, known, |key, next| {
                *table.entry(key).or_insert(next)
            }),
            Index::Hashed(table) => number_by_hash(table, &self.keys, known, keys, len),
        };
        for (stored, key) in self.keys.iter_mut().zip(keys) {
            let new = key.gather(&firsts);
            self.key_bytes += new.bytes();
            stored.append(new);
        }
        self.len += firsts.len();
        groups
    }

    /// Moves to an index that can take the next keys.
    fn adapt(&mut self, next: Option<&[u64]>, of_nodes: bool) {
        let stored: Vec<_> = self.keys.iter().collect();
        let Some(next) = next else {
            if !matches!(self.index, Index::Hashed(_)) {
                let mut table = HashTable::with_capacity(self.len);
                for entry in hashes(&stored, self.len).into_iter().zip(0..) {
                    table.insert_unique(entry.0, entry, |entry| entry.0);
                }
                self.index = Index::Hashed(table);
            }
            return;
        };
        let many = |groups: usize| of_nodes && groups * NODES_PER_GROUP >= self.node_bound as usize;
        let suits = match &self.index {
            Index::Rising(last) => last.iter().chain(next).is_sorted(),
            Index::ByNode(index) => {
                let last = (u64::from(index.run.0) << 32).rotate_right(index.turn);
                stored.len() == 1 || rises([&last].into_iter().chain(next), index.turn)
            }
            // A table is left only at the moment when it becomes large.
            _ => !many(self.len + next.len()) || many(self.len),
        };
        if suits {
            return;
        }
        let known = packed(&stored).unwrap_or_default();
        let turn = [0, 32]
            .into_iter()
            .find(|&turn| many(self.len + next.len()) && rises(known.iter().chain(next), turn));
        self.index = match turn {
            Some(turn) => {
                let mut index = ByNode {
                    turn,
                    places: vec![0; self.node_bound as usize + 1],
                    run: (0, 0),
                };
                known
                    .into_iter()
                    .zip(0..)
                    .for_each(|(key, group)| _ = index.group(key, group));
                Index::ByNode(index)
            }
            None => Index::Packed(known.into_iter().zip(0..).collect()),
        };
    }
}

/// As [`number`], for keys of any kind. `stored` has the keys of the `known` groups.
fn number_by_hash(
    table: &mut HashTable<(u64, u32)>,
    stored: &[Column],
    known: usize,
    keys: &[&Column],
    len: usize,
) -> (Vec<u32>, Vec<u32>) {
    let mut firsts: Vec<u32> = Vec::new();
    let groups = hashes(keys, len)
        .into_iter()
        .enumerate()
        .map(|(row, hash)| {
            let same_keys = |group: u32| {
                stored.iter().zip(keys).all(|(stored, key)| {
                    match (group as usize).checked_sub(known) {
                        Some(new) => same(key, firsts[new] as usize, key, row),
                        None => same(stored, group as usize, key, row),
                    }
                })
            };
            let entry = table.entry(
                hash,
                |&(other, group)| other == hash && same_keys(group),
                |entry| entry.0,
            );
            let entry = entry.or_insert_with(|| {
                firsts.push(row as u32);
                (hash, (known + firsts.len() - 1) as u32)
            });
            entry.get().1
        });
    (groups.collect(), firsts)
}
