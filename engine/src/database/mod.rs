//! The database handle: opening, snapshots and upkeep.

mod check;
mod lock;
mod log;
pub(crate) mod manifest;
mod view;
pub(crate) mod writer;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;

pub use self::check::Checked;
use self::lock::{QUEUE, WRITER, WaitNotice, WriteLock};
use self::manifest::{DRAFT, Manifest};
use self::view::{FIRST_GENERATION, View, read_manifest};
use self::writer::Writer;
use crate::catalog::Definitions;
use crate::error::At;
use crate::format::{log_name, segment_name};
use crate::fs::{Directory, Disk, Memory};
use crate::segment::blocks::BlockWriter;
use crate::{Catalog, Error, Result, Schema, Snapshot, Transaction};

const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// Small enough to replay in about a millisecond.
const LOG_LIMIT: u64 = 128 << 10;

/// A database: cheap to clone, `Send + Sync`.
///
/// Any number of threads and processes may read while one writes.
#[derive(Clone)]
pub struct Database {
    shared: Arc<Shared>,
    write_timeout: Duration,
    wait_notice: Option<Arc<WaitNotice>>,
    log_limit: u64,
}

struct Shared {
    directory: Box<dyn Directory>,
    /// What readers see. Empty after catching up has failed halfway.
    current: RwLock<Option<View>>,
    /// The last writer's own copy, which the next can change without copying what readers hold.
    spare: Mutex<Option<View>>,
}

impl Database {
    /// Makes a database in a directory that is missing or empty.
    pub fn create(path: impl AsRef<Path>, schema: Option<Schema>) -> Result<Self> {
        let path = path.as_ref();
        Self::create_in(Disk::create(path).at(path)?, schema)
    }

    /// Opens a database, or fails with [`Error::NotFound`]. Only writing needs write access.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::open_in(Disk::new(path).at(path)?)
    }

    /// Opens a database, making it with `schema` if there is none. Safe when processes race.
    pub fn open_or_create(path: impl AsRef<Path>, schema: Option<Schema>) -> Result<Self> {
        match Self::open(&path) {
            Err(Error::NotFound(_)) => {
                Self::create(&path, schema).or_else(|error| Self::open(&path).or(Err(error)))
            }
            outcome => outcome,
        }
    }

    /// Makes a database that lives in memory, in microseconds.
    pub fn in_memory(schema: Option<Schema>) -> Result<Self> {
        Self::create_in(Memory::default(), schema)
    }

    /// As [`Database::create`], on any implementation of the file operations.
    pub fn create_in(directory: impl Directory + 'static, schema: Option<Schema>) -> Result<Self> {
        schema.iter().try_for_each(Schema::validate)?;
        let catalog = Catalog::new(
            &Default::default(),
            Definitions {
                schema,
                indexes: Vec::new(),
            },
        );
        initialise(&directory, || {
            Ok(Manifest::new(
                FIRST_GENERATION,
                0,
                Vec::new(),
                [0, 0],
                &catalog,
            ))
        })?;
        Self::open_in(directory)
    }

    /// As [`Database::open`], on any implementation of the file operations.
    pub fn open_in(directory: impl Directory + 'static) -> Result<Self> {
        let current = RwLock::new(Some(View::load(&directory, &[])?));
        let shared = Arc::new(Shared {
            directory: Box::new(directory),
            current,
            spare: Mutex::default(),
        });
        Ok(Self {
            shared,
            write_timeout: WRITE_TIMEOUT,
            wait_notice: None,
            log_limit: LOG_LIMIT,
        })
    }

    /// Sets how long a writer waits for another before [`Error::Busy`]. The default is 30 seconds.
    pub fn with_write_timeout(self, write_timeout: Duration) -> Self {
        Self {
            write_timeout,
            ..self
        }
    }

    /// Sets a function that is told whom a writer is waiting for, once the wait is noticeable.
    pub fn with_wait_notice(self, notice: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            wait_notice: Some(Arc::new(notice)),
            ..self
        }
    }

    /// Sets the size in bytes at which the log is folded into a segment. The default is 128 KiB.
    /// A larger log makes checkpoints rarer and opening slower.
    pub fn with_log_limit(self, bytes: u32) -> Self {
        Self {
            log_limit: bytes.into(),
            ..self
        }
    }

    /// The database's directory.
    pub fn path(&self) -> &Path {
        self.directory().path()
    }

    /// The latest committed state, from any process. Costs one small read when nothing changed.
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.with_current(|view| Arc::clone(&view.graph))
    }

    /// Starts the one write transaction, waiting for any other.
    pub fn begin(&self) -> Result<Transaction> {
        self.begin_unless(&|| false)
    }

    /// The same, but the wait ends early, with [`Error::Busy`], once `gives_up` says so.
    pub fn begin_unless(&self, gives_up: &dyn Fn() -> bool) -> Result<Transaction> {
        Writer::begin(self, gives_up).map(Transaction::new)
    }

    /// Whether a writer, in any process, is waiting for its turn. A long transaction can ask, and
    /// give way.
    pub fn has_waiting_writer(&self) -> bool {
        WriteLock::is_awaited(self.directory())
    }

    /// Rewrites the database as one segment. Deleted data is then gone from the directory.
    pub fn compact(&self) -> Result<()> {
        let mut writer = Writer::begin(self, &|| false)?;
        writer.compact(0)?;
        // Unlike a checkpoint, this promises that the old files are gone.
        writer.remove_stale_files()?;
        writer::sync(self.directory())
    }

    /// Writes the latest snapshot, compacted, as a new database in a directory that is missing or
    /// empty. Writers are not held up.
    pub fn backup(&self, path: impl AsRef<Path>) -> Result<()> {
        let (graph, path) = (self.snapshot()?, path.as_ref());
        let target = Disk::create(path).at(path)?;
        initialise(&target, || {
            writer::merged_manifest(&graph, 0, BlockWriter::create(&target, FIRST_GENERATION)?)
        })
    }

    pub(crate) fn directory(&self) -> &dyn Directory {
        &*self.shared.directory
    }

    fn with_current<T>(&self, read: impl FnOnce(&View) -> T) -> Result<T> {
        if let Some(view) = &*self
            .shared
            .current
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            && view.is_current()?
        {
            return Ok(read(view));
        }
        let mut current = self
            .shared
            .current
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        let view = match current.take() {
            Some(view) => view.refreshed(self.directory())?,
            None => View::load(self.directory(), &[])?,
        };
        Ok(read(current.insert(view)))
    }

    fn set_current(&self, view: View) {
        *self
            .shared
            .current
            .write()
            .unwrap_or_else(PoisonError::into_inner) = Some(view);
    }
}

/// Brings in the first manifest of a directory that holds nothing else.
fn initialise(directory: &dyn Directory, prepare: impl FnOnce() -> Result<Manifest>) -> Result<()> {
    let first_log = log_name(FIRST_GENERATION);
    let check_vacant = || {
        // What an interrupted creation, an ingest or a file manager leaves is not in the way.
        let harmless = |name: &String| {
            [
                WRITER,
                QUEUE,
                DRAFT,
                &first_log,
                "ledger",
                ".DS_Store",
                "lost+found",
            ]
            .contains(&&**name)
        };
        let vacant = directory.list().at(directory.path())?.iter().all(harmless)
            && matches!(read_manifest(directory), Err(Error::NotFound(_)));
        if vacant {
            Ok(())
        } else {
            Err(Error::AlreadyExists(directory.path().to_owned()))
        }
    };
    // Before the lock, so as to leave no lock files among someone's own, and again under it.
    check_vacant()?;
    let _lock = WriteLock::acquire(directory, WRITE_TIMEOUT, None, &|| false)?;
    check_vacant()?;
    prepare()
        .and_then(|manifest| writer::stage(directory, &manifest))
        .inspect_err(|_| {
            let _ = writer::remove(directory, [segment_name(FIRST_GENERATION)]);
        })?;
    Manifest::adopt_draft(directory)?;
    writer::sync(directory)
}
