//! Quipu's threat ontology, and the derivation of facts from evidence.

mod evidence;

pub use evidence::{Mention, ReportEvidence, Statement, Tlp};
