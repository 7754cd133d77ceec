//! Why an import or an export failed.

use std::io;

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
    /// What was asked for does not fit the database or the format.
    #[error("{0}")]
    Unfit(String),
}
