//! Quipu's threat ontology, and the derivation of facts from evidence.
//!
//! The graph stores what each source said, as it said it. [`add_reports`], [`add_imports`], [`fix`],
//! [`forget`] and [`record_edits`] change that evidence, and each then calls the one function that
//! derives entities and facts from it.

mod access;
mod arrivals;
mod catalogue;
mod claim;
mod copies;
mod corrections;
mod derive;
mod edits;
mod error;
mod evidence;
pub mod exchange;
mod extend;
mod fixes;
mod forget;
mod imports;
mod layout;
mod lookup;
mod markings;
mod names;
mod ontology;
mod permitted;
mod renames;
mod reports;
mod statements;
#[cfg(test)]
mod tests;
pub mod vocabulary;

pub use arrivals::{Arrival, Stored, add_reports, release_sources, reports_from, sources_under};
pub use catalogue::{Authority, Catalogue, KnownName, RejectedName, Role, Title};
pub use edits::record_edits;
pub use error::Error;
pub use evidence::{
    ImportEvidence, ImportedEntity, ImportedFact, Mention, ReportEvidence, Statement, Tlp,
};
pub use extend::extend_ontology;
pub use fixes::{Correction, Fix, fix, list_corrections, undo};
pub use forget::{Forgotten, forget, has_source, is_forgotten};
pub use imports::{add_imports, has_import, list_imports, read_import};
pub use lookup::find_entities;
pub use markings::Markings;
pub use names::fold_name;
pub use ontology::{EntityType, Matching, Ontology, OntologyError, Relation};
pub use permitted::{Withheld, permitted};
pub use reports::{has_report, list_reports, read_report, revise_reports};
