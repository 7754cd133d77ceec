//! What the holder of the write lock does to the files: append, checkpoint and compact.

use std::sync::Arc;

use super::Database;
use super::lock::WriteLock;
use super::log::{FRAME_LEN, Head, Log, RECORDS_START};
use super::manifest::{DRAFT, Manifest};
use super::view::View;
use crate::error::At;
use crate::format::{generation_of, log_name, segment_name};
use crate::fs::{Access, Directory};
use crate::graph::merge::merge;
use crate::segment::blocks::BlockWriter;
use crate::{Graph, Result, lock};

/// A segment is merged with the newer ones until it is this many times their size. A graph thus
/// has a logarithmic number of layers, and each byte is rewritten a logarithmic number of times.
const SIZE_RATIO: u64 = 4;
/// Bounds the layers that imports, which merge nothing themselves, can pile up.
const MAX_SEGMENTS: usize = 10;
/// Everything is compacted once one position in this many is that of something deleted.
const GARBAGE_RATIO: u64 = 4;

/// The write lock, and the latest state of the database.
pub(crate) struct Writer {
    pub database: Database,
    pub view: View,
    /// Whether `view` has only what is committed, so that the next writer can start from it.
    clean: bool,
    _lock: WriteLock,
}

impl Writer {
    pub fn begin(database: &Database, gives_up: &dyn Fn() -> bool) -> Result<Self> {
        let directory = database.directory();
        let write_lock = WriteLock::acquire(
            directory,
            database.write_timeout,
            database.wait_notice.as_deref(),
            gives_up,
        )?;
        let spare = lock(&database.shared.spare).take();
        let mut view = match spare {
            Some(view) => view.refreshed(directory)?,
            None => database.with_current(View::clone)?,
        };
        if !view.is_attached(directory) {
            view = View::load(directory, &[])?;
            database.set_current(view.clone());
        }
        view.recover(directory)?;
        Ok(Self {
            database: database.clone(),
            view,
            clean: true,
            _lock: write_lock,
        })
    }

    #[inline]
    pub fn graph_mut(&mut self) -> &mut Graph {
        self.clean = false;
        Arc::make_mut(&mut self.view.graph)
    }

    /// Whether a record of this size still fits in the log.
    pub fn fits_log(&self, bytes: u64) -> bool {
        self.view.applied + FRAME_LEN as u64 + bytes <= self.database.log_limit
    }

    /// Prepares for a segment to be stacked on top, which needs an empty log beneath it.
    pub fn make_room_for_segment(&mut self) -> Result<()> {
        match self.has_empty_log() && self.view.graph.segments.len() < MAX_SEGMENTS {
            true => Ok(()),
            false => self.checkpoint(0),
        }
    }

    fn has_empty_log(&self) -> bool {
        self.view.applied == RECORDS_START
    }

    /// Commits writes that the graph already has.
    pub fn append(&mut self, record: &[u8]) -> Result<()> {
        let directory = self.database.directory();
        // A writer that died or failed in a checkpoint may not have made the manifest's name
        // durable, and a commit must not rest on a manifest that a power cut could take away.
        if self.has_empty_log() || self.view.log.head()?.sealed {
            sync(directory)?;
        }
        self.view.applied = self
            .view
            .writable_log(directory)?
            .append(self.view.applied, record)?;
        self.graph_mut().version += 1;
        self.clean = true;
        Ok(())
    }

    /// Commits the graph by folding the log, and `unlogged` bytes of further writes, into a segment.
    pub fn checkpoint(&mut self, unlogged: u64) -> Result<()> {
        let graph = &self.view.graph;
        let positions = u64::from(graph.node_bound()) + u64::from(graph.edge_bound());
        let garbage = positions - graph.node_count() - graph.edge_count();
        let mut kept = if garbage * GARBAGE_RATIO > positions {
            0
        } else {
            graph.segments.len()
        };
        let mut merged = self.view.applied + unlogged;
        while let Some(size) = graph.segments[..kept]
            .last()
            .map(|segment| segment.reference.data_len)
            && (size <= SIZE_RATIO * merged || kept + 2 > MAX_SEGMENTS)
        {
            merged += size;
            kept -= 1;
        }
        self.compact(kept)
    }

    /// Commits the graph by merging all but its oldest `kept` segments with the recent writes.
    pub fn compact(&mut self, kept: usize) -> Result<()> {
        self.replace_manifest(|graph, out| merged_manifest(graph, kept, out))
    }

    /// Commits a new generation. `prepare` writes its segment and returns its manifest.
    pub fn replace_manifest(
        &mut self,
        prepare: impl FnOnce(&Graph, BlockWriter) -> Result<Manifest>,
    ) -> Result<()> {
        self.clean = false;
        let directory = self.database.directory();
        let generation = self.next_generation()?;
        let bring_in = || {
            let manifest = prepare(
                &self.view.graph,
                BlockWriter::create(directory, generation)?,
            )?;
            let graph = manifest.graph(directory, &self.view.graph.segments)?;
            stage(directory, &manifest)?;
            let log = Log::open(directory, generation, Access::Read)?;
            // Sealed first, so that no reader misses the change even if this process dies.
            self.view.writable_log(directory)?.publish(Head {
                committed: self.view.applied,
                sealed: true,
            })?;
            Manifest::adopt_draft(directory)?;
            Ok(View {
                graph: Arc::new(graph),
                manifest: Arc::new(manifest),
                log: Arc::new(log),
                applied: RECORDS_START,
            })
        };
        let view = bring_in().inspect_err(|_| {
            let written = [segment_name(generation), log_name(generation), DRAFT.into()];
            let _ = remove(directory, written);
        })?;
        if let Err(error) = sync(directory) {
            let _ = self.restore_manifest(&view);
            return Err(error);
        }
        // This handle lets go of the old files first, as Windows cannot remove one that is mapped.
        self.database.set_current(view.clone());
        (self.view, self.clean) = (view, true);
        // The commit stands whatever happens here, and the next checkpoint tries again.
        let _ = self.remove_stale_files();
        Ok(())
    }

    /// Removes the logs and segments that the manifest does not name.
    pub fn remove_stale_files(&self) -> Result<()> {
        remove(self.database.directory(), self.stale_files()?)
    }

    fn stale_files(&self) -> Result<Vec<String>> {
        let (directory, manifest) = (self.database.directory(), &self.view.manifest);
        let segments = manifest
            .segments
            .iter()
            .map(|segment| segment_name(segment.generation));
        let live: Vec<_> = segments.chain([log_name(manifest.generation)]).collect();
        let mut names = directory.list().at(directory.path())?;
        names.retain(|name| generation_of(name).is_some() && !live.contains(name));
        Ok(names)
    }

    /// Numbers the next generation, and frees the space that interrupted ones took.
    fn next_generation(&self) -> Result<u64> {
        let directory = self.database.directory();
        let stale = self.stale_files()?;
        let generations = stale.iter().filter_map(|name| generation_of(name));
        if !stale.is_empty() {
            // They may go only once no power cut can bring back a manifest that names them. Their logs
            // stay, so that a number which a reader may have seen is not used again.
            sync(directory)?;
            let _ = remove(
                directory,
                generations
                    .clone()
                    .map(segment_name)
                    .filter(|name| stale.contains(name)),
            );
        }
        Ok(generations.fold(self.view.manifest.generation, u64::max) + 1)
    }

    /// Takes back a manifest that could not be made durable.
    fn restore_manifest(&self, failed: &View) -> Result<()> {
        let directory = self.database.directory();
        failed.writable_log(directory)?.publish(Head {
            committed: RECORDS_START,
            sealed: true,
        })?;
        self.view.manifest.write_draft(directory)?;
        Manifest::adopt_draft(directory)?;
        sync(directory)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.clean {
            *lock(&self.database.shared.spare) = Some(self.view.clone());
        }
    }
}

/// Writes a merged segment, and returns the manifest that has it in place of what it merged.
pub(super) fn merged_manifest(graph: &Graph, kept: usize, out: BlockWriter) -> Result<Manifest> {
    let merged = merge(graph, kept, out)?;
    Ok(Manifest::stacking(
        graph,
        kept,
        merged,
        graph.next_ids(),
        &graph.catalog,
    ))
}

/// Makes a generation's log and manifest durable, so that one rename can bring them in.
pub(super) fn stage(directory: &dyn Directory, manifest: &Manifest) -> Result<()> {
    Log::create(directory, manifest.generation)?;
    manifest.write_draft(directory)?;
    sync(directory)
}

pub(super) fn sync(directory: &dyn Directory) -> Result<()> {
    directory.sync().at(directory.path())
}

/// Tries to remove each file, and reports the first failure.
pub(super) fn remove(
    directory: &dyn Directory,
    names: impl IntoIterator<Item = String>,
) -> Result<()> {
    let outcomes = names
        .into_iter()
        .map(|name| directory.remove(&name).at(&directory.path().join(name)));
    outcomes.fold(Ok(()), Result::and)
}
