//! What can go wrong while storing evidence or deriving from it.

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// An error while storing evidence or deriving from it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store failed, or refused a write.
    #[error(transparent)]
    Store(#[from] quipu_engine::Error),
    /// The evidence that was given contradicts itself.
    #[error("{0}")]
    BadEvidence(String),
    /// An entity was given a name that sources use for another, whose facts it would take.
    #[error(
        "in the sources, {name:?} means the {label} {holder:?}: use that node, or delete it first"
    )]
    NameTaken {
        /// The name that was given.
        name: String,
        /// The other entity's label.
        label: String,
        /// The other entity's name.
        holder: String,
    },
    /// A correction is about a name that the graph does not have, and gives it no label.
    #[error("the graph has no entity named {0:?}")]
    UnknownName(String),
    /// A correction cannot be made as it was asked for.
    #[error("{0}")]
    BadCorrection(String),
    /// An extension does not fit the ontology.
    #[error(transparent)]
    Ontology(#[from] crate::OntologyError),
    /// A text is no TLP level.
    #[error("{0:?} is no TLP level: use clear, green, amber, amber+strict or red")]
    UnknownMarking(String),
    /// Stored evidence does not have the layout that Quipu writes.
    #[error("a stored {0} is malformed")]
    Malformed(&'static str),
    /// The database's ontology has no place for reports.
    #[error(
        "this database takes no reports, imports or corrections: it needs an ontology with `reports = true`"
    )]
    TakesNoReports,
}
