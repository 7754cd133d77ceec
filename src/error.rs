//! The library's error, which keeps apart the layers that can fail.

use crate::{StoreError, cypher, knowledge};

/// The result of a library call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A query is wrong, broke the ontology, or was cancelled. It tells its kind and position.
    #[error(transparent)]
    Query(#[from] cypher::Error),
    /// The database is missing, busy or damaged, refused a write, or could not be read or written.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// An ontology's text is wrong.
    #[error(transparent)]
    Ontology(#[from] knowledge::OntologyError),
    /// A report's evidence, or a write that would become the analyst's, was refused.
    #[error(transparent)]
    Evidence(knowledge::Error),
    /// A file could not be imported, or an export could not be written.
    #[error(transparent)]
    Exchange(#[from] quipu_knowledge::exchange::Error),
    /// A name means no entity, or several.
    #[error(transparent)]
    Name(#[from] crate::insight::NameError),
    /// The tagger could not be loaded or run.
    #[cfg(feature = "ingest")]
    #[error(transparent)]
    Model(#[from] quipu_ml::Error),
    /// The one document that was given could not be read.
    #[cfg(feature = "ingest")]
    #[error(transparent)]
    Document(#[from] quipu_ingest::Failure),
    /// An ingest was cancelled. The reports before that are in the graph.
    #[error("cancelled")]
    Cancelled,
    /// A row does not fit the type that was asked for.
    #[error("{0}")]
    Row(String),
    /// An earlier statement failed, which rolled its transaction back.
    #[error("the transaction was rolled back when an earlier statement failed")]
    Aborted,
    /// The system would not start the threads that were asked for.
    #[error("cannot start threads: {0}")]
    Threads(String),
}

impl From<knowledge::Error> for Error {
    fn from(error: knowledge::Error) -> Self {
        match error {
            knowledge::Error::Store(error) => Self::Store(error),
            knowledge::Error::Ontology(error) => Self::Ontology(error),
            other => Self::Evidence(other),
        }
    }
}

impl serde::de::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self::Row(message.to_string())
    }
}
