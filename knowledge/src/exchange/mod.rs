//! Reading and writing the formats of the field.
//!
//! In: [`Sources`] parses files without a database, and then [`Sources::prepare`] fits what they say
//! to an ontology. Out: each writer streams a [`View`] of a graph.

mod csv;
mod destination;
mod draft;
mod error;
mod graphml;
mod inert;
mod json;
mod links;
mod literal;
mod misp;
mod names;
mod navigator;
mod plain;
mod rdf;
mod releases;
mod shards;
mod sources;
mod stix;
mod store;
mod view;

pub use csv::write_csv;
pub use destination::write_file;
pub use error::Error;
pub use graphml::write_graphml;
pub use navigator::write_navigator;
pub use rdf::write::{Syntax, write_rdf, write_rdf_per_report};
pub use sources::{MAX_IMPORT_BYTES, Sources};
pub use stix::write::{StixOptions, write_stix};
pub use store::{ImportSummary, ImportedSource, Prepared};
pub use view::{Selection, View};
