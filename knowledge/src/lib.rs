//! Quipu's threat ontology, and the derivation of facts from evidence.

mod evidence;
mod layout;
mod names;
mod ontology;

pub use evidence::{Mention, ReportEvidence, Statement, Tlp};
pub use names::fold_name;
pub use ontology::{EntityType, Matching, Ontology, OntologyError, Relation};
