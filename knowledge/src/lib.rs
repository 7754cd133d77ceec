//! Quipu's threat ontology, and the derivation of facts from evidence.
//!
//! The graph stores what each source said, as it said it. [`add_report`], [`remove_report`] and
//! [`record_edits`] change that evidence, and each then calls the one function that derives
//! entities and facts from it.

mod access;
mod arrivals;
mod catalogue;
mod claim;
mod corrections;
mod derive;
mod edits;
mod error;
mod evidence;
pub mod exchange;
mod imports;
mod layout;
mod lookup;
mod markings;
mod names;
mod ontology;
mod reports;
#[cfg(test)]
mod tests;
pub mod vocabulary;

pub use arrivals::{Arrival, Stored, add_reports, is_forgotten};
pub use catalogue::{Authority, Catalogue, KnownName, RejectedName, Role, Title};
pub use edits::record_edits;
pub use error::Error;
pub use evidence::{
    ImportEvidence, ImportedEntity, ImportedFact, Mention, ReportEvidence, Statement, Tlp,
};
pub use imports::{add_imports, has_import, list_imports, read_import};
pub use lookup::find_entities;
pub use markings::{Markings, Withheld, permitted};
pub use names::fold_name;
pub use ontology::{EntityType, Matching, Ontology, OntologyError, Relation};
pub use reports::{add_report, has_report, read_report, remove_report, reports_from};
