//! A graph together with the files that it came from, and how it catches up with them.

use std::sync::Arc;

use super::lock::WriteLock;
use super::log::{Head, Log, RECORDS_START};
use super::manifest::{MANIFEST, Manifest};
use crate::codec::Decoder;
use crate::format::generation_of;
use crate::fs::{Access, Directory};
use crate::graph::op::Op;
use crate::segment::Segment;
use crate::{Error, Graph, Result};

#[derive(Clone)]
pub(crate) struct View {
    pub graph: Arc<Graph>,
    pub(super) manifest: Arc<Manifest>,
    pub(super) log: Arc<Log>,
    /// How much of the log the graph has.
    pub(super) applied: u64,
}

impl View {
    /// Reads the database afresh, reusing segments that are already `open`.
    pub(super) fn load(directory: &dyn Directory, open: &[Arc<Segment>]) -> Result<Self> {
        let mut manifest = Arc::new(read_manifest(directory)?);
        loop {
            let error = match Self::load_generation(directory, &manifest, open) {
                Err(error) if error.is_missing_file() => error,
                outcome => return outcome,
            };
            // A compaction may have removed the file since the manifest was read.
            let latest = read_manifest(directory)?;
            match error {
                Error::Io { path, .. } if latest.generation == manifest.generation => {
                    return Err(Error::damaged(&path, "it is missing"));
                }
                _ => manifest = Arc::new(latest),
            }
        }
    }

    fn load_generation(
        directory: &dyn Directory,
        manifest: &Arc<Manifest>,
        open: &[Arc<Segment>],
    ) -> Result<Self> {
        let log = Arc::new(Log::open(directory, manifest.generation, Access::Read)?);
        let graph = Arc::new(manifest.graph(directory, open)?);
        let mut view = Self {
            graph,
            manifest: Arc::clone(manifest),
            log,
            applied: RECORDS_START,
        };
        view.replay(view.log.head()?.committed)?;
        if view.log.size()? > view.applied {
            // With a writer active this is its commit in flight. Every writer has been through
            // here, so anything that a power cut left was published before the first one began.
            WriteLock::when_idle(directory, || {
                let head = view.adopt_tail()?;
                // On read-only media each reader adopts the tail for itself.
                let _ = view
                    .writable_log(directory)
                    .and_then(|log| log.sync().and_then(|()| log.publish(head)));
                Ok(())
            })?;
            // A writer may have been let in after another reader published the tail.
            view.replay(view.log.head()?.committed)?;
        }
        Ok(view)
    }

    /// Whether nothing has been committed since. This is the whole cost of most snapshots.
    pub(super) fn is_current(&self) -> Result<bool> {
        let head = self.log.head()?;
        Ok(!head.sealed && head.committed <= self.applied)
    }

    /// Catches up with the latest commit.
    pub(super) fn refreshed(mut self, directory: &dyn Directory) -> Result<Self> {
        let head = self.log.head()?;
        if head.sealed && read_manifest(directory)?.generation != self.manifest.generation {
            return Self::load(directory, &self.graph.segments);
        }
        self.replay(head.committed)?;
        Ok(self)
    }

    /// With the write lock held, whether the directory still has the files that this view has open.
    /// It may have been deleted and made again, or restored, under a handle that lives long.
    pub(super) fn is_attached(&self, directory: &dyn Directory) -> bool {
        let by_name =
            Log::open(directory, self.manifest.generation, Access::Read).and_then(|log| log.head());
        // Empty logs are all alike.
        by_name.ok() == self.log.head().ok()
            && (self.applied > RECORDS_START
                || Manifest::read(directory).is_ok_and(|manifest| manifest == *self.manifest))
    }

    /// With the write lock held, settles whatever a dead writer left beyond the committed length.
    pub(super) fn recover(&mut self, directory: &dyn Directory) -> Result<()> {
        if self.log.size()? > self.log.head()?.committed {
            let head = self.adopt_tail()?;
            let log = self.writable_log(directory)?;
            log.truncate(self.applied)?;
            log.sync()?;
            log.publish(head)?;
        }
        Ok(())
    }

    pub(super) fn writable_log(&self, directory: &dyn Directory) -> Result<Log> {
        Log::open(directory, self.manifest.generation, Access::Write)
    }

    /// Applies whole records beyond the committed length, and returns the head that says so. After
    /// a power cut they may have been acknowledged; a torn one cannot have been.
    fn adopt_tail(&mut self) -> Result<Head> {
        let head = self.log.head()?;
        self.replay(head.committed)?;
        self.apply_records(self.log.size()?)?;
        Ok(Head {
            committed: self.applied,
            ..head
        })
    }

    fn replay(&mut self, committed: u64) -> Result<()> {
        self.apply_records(committed)?;
        if self.applied < committed {
            return Err(self.log.damaged(format!(
                "the committed record at byte {} fails its checksum",
                self.applied
            )));
        }
        Ok(())
    }

    fn apply_records(&mut self, end: u64) -> Result<()> {
        if end > self.applied {
            self.applied = self.log.scan(self.applied..end, |payload| {
                let graph = Arc::make_mut(&mut self.graph);
                let mut input = Decoder(payload);
                while !input.0.is_empty() {
                    let op = Op::decode(&mut input, graph);
                    op.ok_or_else(|| self.log.damaged("a record cannot be decoded"))?
                        .apply(graph);
                }
                graph.version += 1;
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// The generation of the log that a new database starts with.
pub(super) const FIRST_GENERATION: u64 = 1;

/// Tells a directory with no database from one that has lost its manifest.
pub(super) fn read_manifest(directory: &dyn Directory) -> Result<Manifest> {
    match Manifest::read(directory) {
        Err(error) if error.is_missing_file() => {}
        outcome => return outcome,
    }
    // An empty first log is all that an interrupted creation leaves.
    let holds_data = |generation| {
        let size = || Log::open(directory, generation, Access::Read)?.size();
        generation != FIRST_GENERATION || size().is_ok_and(|size| size > RECORDS_START)
    };
    if !directory
        .list()
        .unwrap_or_default()
        .iter()
        .filter_map(|name| generation_of(name))
        .any(holds_data)
    {
        return Err(Error::NotFound(directory.path().to_owned()));
    }
    // Another process may have made the database in the meantime.
    Manifest::read(directory).map_err(|error| match error.is_missing_file() {
        true => Error::damaged(&directory.path().join(MANIFEST), "it is missing"),
        false => error,
    })
}
