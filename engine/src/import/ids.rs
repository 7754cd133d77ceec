//! Finds the node that an id in an edge file refers to.

use crate::segment::builder::ColumnBuilder;
use crate::segment::index::HashIndex;
use crate::{Node, ValueRef, codec};

const ABSENT: Node = Node::MAX;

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
    /// Integers with few gaps.
    Table { first: i64, nodes: Vec<Node> },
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
            && last.abs_diff(first) < 4 * ints.len() as u64
        {
            let mut nodes = vec![ABSENT; last.abs_diff(first) as usize + 1];
            for (row, (id, node)) in ints.iter().zip(&ids.positions).enumerate() {
                if std::mem::replace(&mut nodes[id.abs_diff(first) as usize], *node) != ABSENT {
                    return Err(repeated(row));
                }
            }
            return Ok(Self::Table { first, nodes });
        }
        let index = ids.index();
        match ids.repeated_row(&index) {
            Some(row) => Err(repeated(row)),
            None => Ok(Self::Hashed { ids, index }),
        }
    }

    #[inline]
    pub fn get(&self, id: &ValueRef) -> Option<Node> {
        match self {
            Self::Table { first, nodes } => {
                let index = usize::try_from(id.as_int()?.checked_sub(*first)?).ok()?;
                nodes.get(index).copied().filter(|node| *node != ABSENT)
            }
            Self::Hashed { ids, index } => {
                let row = index
                    .candidates(codec::hash(id))
                    .find(|row| ids.value(*row as usize) == *id)?;
                Some(ids.positions[row as usize])
            }
        }
    }
}
