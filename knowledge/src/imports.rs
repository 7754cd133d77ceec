//! An import's evidence in the graph: storing it, reading it back and removing it.

use quipu_engine::{Graph, Transaction};

use crate::error::{Error, Result};
use crate::{ImportEvidence, Ontology, Stored, Tlp};

/// Stores imports, each in place of an older release, and derives what follows from them.
pub fn add_imports(
    _tx: &mut Transaction,
    _ontology: &Ontology,
    _imports: &[ImportEvidence],
    _marking: Option<Tlp>,
) -> Result<Vec<Stored>> {
    Err(Error::BadEvidence("imports are not stored yet".into()))
}

/// Whether the graph has an import that was read from bytes with this hash.
pub fn has_import(_graph: &Graph, _sha256: &str) -> Result<bool> {
    Ok(false)
}

/// Every import, without its entities and facts.
pub fn list_imports(_graph: &Graph) -> Result<Vec<ImportEvidence>> {
    Ok(Vec::new())
}

/// The evidence of the import with this id, as it was added.
pub fn read_import(_graph: &Graph, _id: &str) -> Result<Option<ImportEvidence>> {
    Ok(None)
}
