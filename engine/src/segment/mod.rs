//! Segments: immutable, mapped files that each hold one layer of the graph.
//!
//! A segment owns a range of node positions and one of edge positions, and may also amend older
//! ones. Its arrays are plain little-endian numbers, found through an rkyv [`Contents`].

pub(crate) mod blocks;
pub(crate) mod builder;
pub(crate) mod column;
pub(crate) mod edges;
pub(crate) mod index;
pub(crate) mod packed;
pub(crate) mod rows;

use std::ops::Range;
use std::sync::Arc;

use rkyv::{Archive, Deserialize, Serialize, rancor};
use roaring::RoaringBitmap;

use self::blocks::{BlockWriter, Blocks, Extent};
use self::column::{ColumnLayout, StoredColumn};
use self::edges::{EdgesLayout, StoredEdges};
use self::packed::Packed;
use crate::fs::Directory;
use crate::lazy::Lazy;
use crate::sort::partition_point;
use crate::{Error, Result};

/// Nodes or edges. Arrays of two are indexed by this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Node = 0,
    Edge = 1,
}

impl Owner {
    pub const BOTH: [Self; 2] = [Self::Node, Self::Edge];

    pub fn noun(self) -> &'static str {
        ["node", "relationship"][self as usize]
    }
}

/// A segment's table of contents.
#[derive(Archive, Serialize, Deserialize, Default)]
pub(crate) struct Contents {
    pub owned: [Owned; 2],
    pub columns: [Vec<ColumnLayout>; 2],
    /// In the order of their positions.
    pub edges: Vec<EdgesLayout>,
    pub sets: Vec<SetLayout>,
}

/// The positions that a segment owns, and their stable ids.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Default)]
pub(crate) struct Owned {
    pub first: u32,
    pub count: u32,
    pub ids: Packed,
}

/// Which set of positions a bitmap amends.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub(crate) enum SetName {
    Label(u32),
    DeletedNodes,
    DeletedEdges(u32),
}

#[derive(Archive, Serialize, Deserialize, Clone, Copy)]
pub(crate) struct SetLayout {
    pub name: SetName,
    pub added_count: u32,
    added: Extent,
    removed: Extent,
}

impl SetLayout {
    pub fn write(
        out: &BlockWriter,
        name: SetName,
        added: RoaringBitmap,
        removed: RoaringBitmap,
    ) -> Result<Self> {
        let write = |mut set: RoaringBitmap| {
            set.optimize();
            let mut bytes = Vec::with_capacity(set.serialized_size());
            set.serialize_into(&mut bytes)
                .map_err(|error| Error::Invalid(error.to_string()))?;
            out.append(&bytes)
        };
        Ok(Self {
            name,
            added_count: added.len() as u32,
            added: write(added)?,
            removed: write(removed)?,
        })
    }
}

/// What one segment adds to a set and removes from it.
#[derive(Clone)]
pub(crate) struct StoredSet {
    pub blocks: Arc<Blocks>,
    pub layout: SetLayout,
}

impl StoredSet {
    pub fn read(&self) -> Result<[RoaringBitmap; 2]> {
        let read = |extent| {
            RoaringBitmap::deserialize_from(self.blocks.all::<u8>(extent)?)
                .map_err(|error| self.blocks.damaged(error))
        };
        Ok([read(self.layout.added)?, read(self.layout.removed)?])
    }
}

/// How a manifest names a segment.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub(crate) struct SegmentRef {
    pub generation: u64,
    pub data_len: u64,
    contents: Extent,
}

impl Contents {
    /// Ends a segment and makes it durable.
    pub fn finish(&self, out: BlockWriter) -> Result<SegmentRef> {
        let bytes = rkyv::to_bytes::<rancor::Error>(self)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        let (generation, contents) = (out.generation, out.append(&bytes)?);
        Ok(SegmentRef {
            generation,
            data_len: out.finish()?,
            contents,
        })
    }
}

pub(crate) struct Segment {
    pub reference: SegmentRef,
    pub blocks: Arc<Blocks>,
    owned: [Owned; 2],
    pub columns: [Vec<Arc<StoredColumn>>; 2],
    pub edges: Vec<Arc<StoredEdges>>,
    pub sets: Vec<StoredSet>,
    /// Offsets of the edges in the order of their ids, which sorting by type and ends has lost.
    edges_by_id: Lazy<Vec<u32>>,
}

impl Segment {
    pub fn open(directory: &dyn Directory, reference: SegmentRef) -> Result<Self> {
        let blocks = Arc::new(Blocks::open(
            directory,
            reference.generation,
            reference.data_len,
        )?);
        let Contents {
            owned,
            columns,
            edges,
            sets,
        } = rkyv::from_bytes::<_, rancor::Error>(blocks.all(reference.contents)?)
            .map_err(|error| blocks.damaged(error))?;
        let column = |layout| Arc::new(StoredColumn::new(Arc::clone(&blocks), layout));
        Ok(Self {
            reference,
            owned,
            columns: columns.map(|layouts| layouts.into_iter().map(column).collect()),
            edges: edges
                .into_iter()
                .map(|layout| {
                    Arc::new(StoredEdges {
                        blocks: Arc::clone(&blocks),
                        layout,
                    })
                })
                .collect(),
            sets: sets
                .into_iter()
                .map(|layout| StoredSet {
                    blocks: Arc::clone(&blocks),
                    layout,
                })
                .collect(),
            edges_by_id: Lazy::default(),
            blocks,
        })
    }

    pub fn positions(&self, owner: Owner) -> Range<u32> {
        let Owned { first, count, .. } = self.owned[owner as usize];
        first..first + count
    }

    /// The id at a position that this segment owns.
    pub fn id(&self, owner: Owner, position: u32) -> Result<u64> {
        let Owned { first, ids, .. } = &self.owned[owner as usize];
        Ok(ids.get(&self.blocks, (position - first) as usize)? as u64)
    }

    pub fn position_of(&self, owner: Owner, id: u64) -> Result<Option<u32>> {
        let Owned { first, count, ids } = self.owned[owner as usize];
        let order = match owner {
            Owner::Node => None,
            Owner::Edge => Some(self.edges_by_id.get_or_build(|| {
                let ids = ids.load(&self.blocks)?;
                let mut order: Vec<u32> = (0..count).collect();
                order.sort_by_key(|offset| ids.get(*offset as usize));
                Ok(order)
            })?),
        };
        let position = |rank: usize| first + order.map_or(rank as u32, |order| order[rank]);
        let rank = partition_point(count as usize, |rank| {
            Ok(self.id(owner, position(rank))? < id)
        })?;
        Ok(
            (rank < count as usize && self.id(owner, position(rank))? == id)
                .then(|| position(rank)),
        )
    }
}
