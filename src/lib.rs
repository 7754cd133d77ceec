//! An embedded graph database that reads threat reports and answers Cypher.
//!
//! ```
//! # #[cfg(feature = "ingest")]
//! # fn main() -> quipu::Result<()> {
//! use quipu::model::{Tagger, TaggerOptions};
//!
//! // Or, on disk: quipu::Database::open_or_create("quipu.db")?
//! let database = quipu::Options::new().in_memory()?;
//! let tagger = Tagger::load(&TaggerOptions::default(), &|_| {})?;
//! database.ingest(&tagger).bytes("note.txt", "APT29 used the SUNBURST malware.")?;
//!
//! let malware: Vec<(String, f64)> = database
//!     .query("MATCH (:ThreatActor {name: $actor})-[f:hasAssociatedMalware]->(m)
//!             RETURN m.name, f.confidence")
//!     .param("actor", "APT29")
//!     .fetch()?;
//! assert_eq!(malware[0].0, "SUNBURST");
//! # Ok(())
//! # }
//! # #[cfg(not(feature = "ingest"))]
//! # fn main() {}
//! ```
//!
//! A [`Database`] is shared freely between threads. Each [`Query`] on it commits on its own; a
//! [`Transaction`] groups several, and a [`Snapshot`] gives several the same view.
//!
//! With `default-features = false` the crate leaves out the model and the document readers, and is
//! a graph database alone.

mod analyses;
mod batches;
pub mod curate;
mod database;
mod error;
pub mod exchange;
mod import_dir;
#[cfg(feature = "ingest")]
pub mod ingest;
pub mod insight;
mod query;
mod rows;
mod threads;
mod views;

/// The library whose dates and times are in values, evidence and answers.
pub use jiff;
/// The library whose JSON a [`Value`] is made from and turned into.
pub use serde_json;

pub use analyses::Analysis;
pub use database::{Database, Options, Stored};
pub use error::{Error, Result};
pub use query::{Cypher, Query, Statement, Summary};
pub use quipu_engine::{Checked, CsvOptions, Error as StoreError, Imported};
pub use quipu_knowledge::Ontology;
#[cfg(feature = "ingest")]
pub use quipu_ml as model;
pub use quipu_query::{Cancel, Parameters, Value};
pub use rows::{Row, Rows};
pub use views::{Census, Snapshot, Transaction};

/// The parts of values, the errors and warnings of queries, and the cutting of scripts.
pub mod cypher {
    pub use quipu_engine::{DateTime, Duration};
    pub use quipu_query::{
        Counts, Error, ErrorKind, Node, Path, Position, Properties, Relationship, Warning,
        is_complete, split_statements, take_statement,
    };
}

/// The parts of an ontology, the evidence of reports and imports, and the catalogue.
pub mod knowledge {
    pub use quipu_engine::Value as Property;
    pub use quipu_knowledge::{
        Authority, Catalogue, EntityType, Error, ImportEvidence, ImportedEntity, ImportedFact,
        KnownName, Matching, Mention, OntologyError, RejectedName, Relation, ReportEvidence, Role,
        Statement, Title, Tlp, Withheld, fold_name,
    };
}

/// Runs the manual's programs as tests.
#[cfg(all(doctest, feature = "ingest"))]
#[doc = include_str!("../docs/library.md")]
struct Manual;
