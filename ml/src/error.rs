//! What can go wrong in loading, running or training a tagger.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// The result of this crate's operations.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to load, run or train a tagger.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The encoder is not in the cache and could not be downloaded.
    #[error(
        "cannot download the encoder {name}: {cause}\n\
         On a machine with a network, run `quipu model fetch --model {name} --to DIR`; \
         then copy that folder here and pass `--model DIR` or set QUIPU_MODEL"
    )]
    Download {
        /// The model's name on Hugging Face.
        name: String,
        /// Why the request failed.
        cause: String,
    },
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A model's name, folder or file is not usable.
    #[error("{}: {problem}", path.display())]
    Model {
        /// The name, folder or file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// Labelled text is malformed or missing.
    #[error("{place}: {problem}")]
    Corpus {
        /// The file, with the line where there is one.
        place: String,
        /// What is wrong there.
        problem: String,
    },
    /// A training setting is unknown or out of range.
    #[error("training recipe: {0}")]
    Recipe(String),
    /// The device that was asked for is not there.
    #[error("cannot use CUDA: {0}")]
    Device(String),
    /// A computation failed, as when a GPU runs out of memory.
    #[error("the tagger failed: {0}")]
    Compute(String),
}

impl Error {
    /// For `map_err` on a file operation.
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            path: path.to_owned(),
            cause,
        }
    }

    pub(crate) fn missing(parameter: &str) -> Self {
        Self::Compute(format!("the model has no {parameter}"))
    }

    pub(crate) fn model(path: impl AsRef<Path>, problem: impl Display) -> Self {
        Self::Model {
            path: path.as_ref().to_owned(),
            problem: problem.to_string(),
        }
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::Compute(error.to_string())
    }
}
