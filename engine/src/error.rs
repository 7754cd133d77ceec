//! What can go wrong, split into bad input, stored damage and failures of the machine.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The result of an engine call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error of the store or of an algorithm.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused a file operation.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or directory.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A stored file is not as it was written.
    #[error("{} is damaged: {reason}", path.display())]
    Damaged {
        /// The damaged file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// A later release wrote the file.
    #[error(
        "{} has format version {found}, and this release reads up to version {supported}: upgrade Quipu",
        path.display()
    )]
    NewerFormat {
        /// The file.
        path: PathBuf,
        /// Its format version.
        found: u32,
        /// The newest version that this release reads.
        supported: u32,
    },
    /// The directory holds no database.
    #[error("there is no database at {}", .0.display())]
    NotFound(PathBuf),
    /// A database cannot be made in a directory that holds one, or other files.
    #[error("{} already exists and is not empty", .0.display())]
    AlreadyExists(PathBuf),
    /// The database can be read but not written.
    #[error("the database at {} is read-only: {cause}", path.display())]
    ReadOnly {
        /// The database's directory.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Another writer held the database for the whole of the wait. Trying again may succeed.
    #[error("gave up after {waited:.1?} waiting for {holder}, which is writing to the database")]
    Busy {
        /// Who is writing.
        holder: String,
        /// How long this writer waited.
        waited: Duration,
    },
    /// The schema forbids the write, or is itself inconsistent.
    #[error("{0}")]
    Schema(String),
    /// Two nodes would share values that must be unique.
    #[error("{0}")]
    Constraint(String),
    /// The write would change provenance while that is guarded.
    #[error("{0} is provenance, which only ingesting, importing and correcting can change")]
    Provenance(String),
    /// A node to be deleted still has edges.
    #[error("the node still has relationships: delete them first, or use DETACH DELETE")]
    NodeHasEdges,
    /// The node or edge was deleted, or never existed.
    #[error("the {0} has been deleted")]
    Deleted(&'static str),
    /// An argument or value that cannot be used, or one past a stated limit.
    #[error("{0}")]
    Invalid(String),
    /// A row of a CSV file cannot be imported.
    #[error("{}, line {line}: {reason}", path.display())]
    BadRow {
        /// The file.
        path: PathBuf,
        /// The line on which the row starts, from 1.
        line: u64,
        /// What is wrong with the row.
        reason: String,
    },
    /// The caller stopped an algorithm.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn damaged(path: &Path, reason: impl ToString) -> Self {
        Self::Damaged {
            path: path.to_owned(),
            reason: reason.to_string(),
        }
    }

    pub(crate) fn is_missing_file(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}

/// Names the file in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io {
            path: path.to_owned(),
            cause,
        })
    }
}
