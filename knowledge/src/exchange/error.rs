//! Why an import or an export failed.

use std::io;
use std::path::Path;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an import or an export failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file is not what its format demands, is in no known format, or is too large.
    #[error("{file}: {fault}")]
    Malformed {
        /// Its path or URL.
        file: String,
        /// What is wrong, and where.
        fault: String,
    },
    /// A file could not be read or written.
    #[error("{file}: {cause}")]
    Io {
        /// Its path.
        file: String,
        /// What the system said.
        cause: io::Error,
    },
    /// The stream that an export was written to failed.
    #[error(transparent)]
    Stream(#[from] io::Error),
    /// What was asked for does not fit the database or the format.
    #[error("{0}")]
    Unfit(String),
    /// The graph could not be read, or refused the evidence.
    #[error(transparent)]
    Graph(#[from] crate::Error),
}

impl Error {
    /// Names the file in an error of the system.
    pub(super) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io {
            file: path.display().to_string(),
            cause,
        }
    }
}

impl From<quipu_engine::Error> for Error {
    fn from(error: quipu_engine::Error) -> Self {
        Self::Graph(error.into())
    }
}
