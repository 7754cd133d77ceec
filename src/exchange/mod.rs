//! Importing and exporting knowledge in the formats of the field.
//!
//! ```
//! use quipu::exchange::{Format, Sources};
//!
//! let turtle = "@prefix : <http://example.org/> . :FIN7 :hasAssociatedMalware :Carbanak .";
//! let database = quipu::Options::new().in_memory()?;
//! database.import(Sources::from_bytes("notes.ttl", turtle.as_bytes())?)?;
//!
//! let mut bundle = Vec::new();
//! let exported = database.export(Format::Stix).about("fin 7").to_writer(&mut bundle)?;
//! assert_eq!((exported.entities, exported.facts), (2, 1));
//! # Ok::<(), quipu::Error>(())
//! ```

mod export;

pub(crate) use export::check_outside;
pub use export::{Export, Exported, Format};
pub use quipu_knowledge::exchange::{
    Error, ImportSummary, ImportedSource, MAX_IMPORT_BYTES, Sources, StixOptions,
};

use crate::{Database, Result};

/// Where MITRE publishes the current Enterprise ATT&CK.
pub const ATTACK_URL: &str = "https://raw.githubusercontent.com/mitre-attack/attack-stix-data/master/enterprise-attack/enterprise-attack.json";

/// Downloads and reads ATT&CK, from [`ATTACK_URL`] or from a mirror.
#[cfg(feature = "ingest")]
pub fn download_attack(mirror: Option<&str>) -> Result<Sources> {
    let url = mirror.unwrap_or(ATTACK_URL);
    let bytes = quipu_ingest::web::download(url)?;
    read_attack(quipu_ingest::web::shown(url), &bytes)
}

#[cfg(feature = "ingest")]
pub(crate) fn read_attack(file: String, bytes: &[u8]) -> Result<Sources> {
    let sources = Sources::from_bytes(&file, bytes)?;
    if !sources.looks_like_attack() {
        return Err(Error::Malformed {
            file,
            fault: "this is not ATT&CK".into(),
        }
        .into());
    }
    Ok(sources)
}

impl Database {
    /// Stores what files say, and derives what follows from it. On an error nothing of it stays,
    /// except that CSV which is loaded in bulk is a commit of its own, before the rest.
    pub fn import(&self, sources: Sources) -> Result<ImportSummary> {
        let ontology = self.ontology()?;
        let (store, threads) = (&self.0.store, &self.0.threads);
        let prepared = threads
            .run(|| sources.prepare(store, ontology.as_deref()))
            .map_err(lift)?;
        // Waiting for the lock must not take a thread from the writer that holds it.
        let tx = store.begin()?;
        threads.run(|| prepared.commit(tx)).map_err(lift)
    }
}

/// Keeps the errors of the store where callers look for them.
fn lift(error: Error) -> crate::Error {
    match error {
        Error::Graph(error) => error.into(),
        other => other.into(),
    }
}
