//! The manifest: the one file that says which others make up the database.

use std::sync::Arc;

use rkyv::util::AlignedVec;
use rkyv::{Archive, Deserialize, Serialize, rancor};

use crate::catalog::Space;
use crate::error::At;
use crate::format::{FileKind, PREAMBLE_LEN, checksum};
use crate::fs::{Access, Directory};
use crate::segment::{Segment, SegmentRef};
use crate::{Catalog, Error, Graph, Result};

pub(super) const MANIFEST: &str = "manifest";
pub(super) const DRAFT: &str = "manifest.new";

/// The database as it was before the first record of its log.
#[derive(Archive, Serialize, Deserialize, PartialEq)]
pub(crate) struct Manifest {
    /// Names the log.
    pub generation: u64,
    pub version: u64,
    /// Oldest first.
    pub segments: Vec<SegmentRef>,
    /// Of the next node and the next edge.
    pub next_ids: [u64; 2],
    /// Labels, types and keys, by id.
    names: [Vec<String>; 3],
    /// The schema and indexes, as JSON.
    definitions: String,
}

impl Manifest {
    pub fn new(
        generation: u64,
        version: u64,
        segments: Vec<SegmentRef>,
        next_ids: [u64; 2],
        catalog: &Catalog,
    ) -> Self {
        let names = Space::ALL.map(|space| catalog.names(space).to_vec());
        Self {
            generation,
            version,
            segments,
            next_ids,
            names,
            definitions: catalog.definitions().to_json(),
        }
    }

    /// The next manifest of a graph: its oldest `kept` segments, and a new one on top.
    pub fn stacking(
        graph: &Graph,
        kept: usize,
        top: SegmentRef,
        next_ids: [u64; 2],
        catalog: &Catalog,
    ) -> Self {
        let kept = graph.segments[..kept]
            .iter()
            .map(|segment| segment.reference);
        Self::new(
            top.generation,
            graph.version + 1,
            kept.chain([top]).collect(),
            next_ids,
            catalog,
        )
    }

    pub fn read(directory: &dyn Directory) -> Result<Self> {
        let path = directory.path().join(MANIFEST);
        let file = directory.open(MANIFEST, Access::Read).at(&path)?;
        let mut bytes = AlignedVec::<16>::new();
        bytes.resize(file.size().at(&path)? as usize, 0);
        file.read_at(&mut bytes, 0).at(&path)?;
        FileKind::Manifest.check(&bytes, &path)?;
        match bytes[PREAMBLE_LEN..].split_last_chunk() {
            Some((body, sum)) if u32::from_le_bytes(*sum) == checksum(0, 0, body) => {
                rkyv::from_bytes::<Self, rancor::Error>(body)
                    .map_err(|error| Error::damaged(&path, error))
            }
            _ => Err(Error::damaged(&path, "it fails its checksum")),
        }
    }

    /// Writes this durably under another name, ready for [`Manifest::adopt_draft`].
    pub fn write_draft(&self, directory: &dyn Directory) -> Result<()> {
        let body = rkyv::to_bytes::<rancor::Error>(self)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        let bytes = [
            &FileKind::Manifest.preamble()[..],
            &body,
            &checksum(0, 0, &body).to_le_bytes(),
        ]
        .concat();
        let path = directory.path().join(DRAFT);
        let file = directory.open(DRAFT, Access::Create).at(&path)?;
        file.write_at(&bytes, 0)
            .and_then(|()| file.truncate(bytes.len() as u64))
            .and_then(|()| file.sync())
            .at(&path)
    }

    pub fn adopt_draft(directory: &dyn Directory) -> Result<()> {
        directory
            .rename(DRAFT, MANIFEST)
            .at(&directory.path().join(MANIFEST))
    }

    /// Opens the segments, taking those that are already mapped from `open`.
    pub fn graph(&self, directory: &dyn Directory, open: &[Arc<Segment>]) -> Result<Graph> {
        let definitions = serde_json::from_str(&self.definitions)
            .map_err(|error| Error::damaged(&directory.path().join(MANIFEST), error))?;
        let segments = self.segments.iter().map(|reference| {
            match open.iter().find(|segment| segment.reference == *reference) {
                Some(segment) => Ok(Arc::clone(segment)),
                None => Segment::open(directory, *reference).map(Arc::new),
            }
        });
        let catalog = Arc::new(Catalog::new(&self.names, definitions));
        Graph::new(
            catalog,
            segments.collect::<Result<_>>()?,
            self.next_ids,
            self.version,
        )
    }
}
