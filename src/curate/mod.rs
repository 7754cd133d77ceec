//! Correcting a database: fixes, forgetting, extracting again, and a wider ontology.

#[cfg(feature = "ingest")]
mod reindex;

use std::path::{Path, PathBuf};

use quipu_knowledge as knowledge;
pub use quipu_knowledge::{Correction, Fix, Forgotten};
#[cfg(feature = "ingest")]
pub use reindex::{Reindex, Reindexed};

use crate::{Database, Error, Ontology, Result};

impl Database {
    /// Makes a correction, which outranks every report and import until it is undone.
    ///
    /// ```
    /// use quipu::curate::Fix;
    ///
    /// let database = quipu::Options::new().in_memory()?;
    /// database.query("CREATE (:Malware {name: 'Mimikatz'})").run()?;
    /// let made = database.fix(Fix::Relabel { name: "mimikatz", label: "Tool" })?;
    /// assert_eq!(made.to_string(), "relabel Malware:Mimikatz as Tool");
    /// database.undo(made.id)?;
    /// # Ok::<(), quipu::Error>(())
    /// ```
    pub fn fix(&self, fix: Fix) -> Result<Correction> {
        let name = match self.change_evidence(|tx, ontology| knowledge::fix(tx, ontology, fix)) {
            Err(Error::Evidence(knowledge::Error::UnknownName(name))) => name,
            outcome => return outcome,
        };
        // It may be defanged, or a technique's title. If not, this suggests the nearest names.
        let entity = self.snapshot()?.entity_named(&name, None)?;
        let in_full = format!("{}:{}", entity.label, entity.name);
        let respelled = fix.with_names(|typed| {
            if typed.trim() == name {
                &in_full
            } else {
                typed
            }
        });
        if respelled == fix {
            return Err(knowledge::Error::UnknownName(name).into());
        }
        self.fix(respelled)
    }

    /// The corrections that were made with [`Self::fix`] or in Cypher, oldest first.
    pub fn corrections(&self) -> Result<Vec<Correction>> {
        Ok(knowledge::list_corrections(&*self.0.store.snapshot()?)?)
    }

    /// Undoes the correction with this id, and returns it. Later corrections stay.
    pub fn undo(&self, id: u64) -> Result<Correction> {
        self.change_evidence(|tx, ontology| knowledge::undo(tx, ontology, id))
    }

    /// Removes reports and imports, with all that rested on them alone: all of them, or on any
    /// error none. Their text leaves the directory at the next [`Self::compact`].
    ///
    /// Each is named by its path or URL, its name, its file's name or its hash. The path of an
    /// archive or of a JSON Lines file stands for all reports in it, as does a folder's that ends
    /// in a separator.
    pub fn forget(&self, names: &[impl AsRef<str>]) -> Result<Forgotten> {
        self.change_evidence(|tx, ontology| {
            let mut sources = Vec::new();
            for name in names.iter().map(AsRef::as_ref) {
                let path = as_source(Path::new(name));
                let source = path.as_ref().and_then(|path| path.to_str());
                sources.push(match source {
                    Some(source) if knowledge::has_source(tx, source)? => source.to_owned(),
                    _ => name.to_owned(),
                });
                if let Some(folder) = sources.last().filter(|source| Path::new(source).is_dir())
                    && !name.ends_with(std::path::is_separator)
                    && knowledge::has_source(tx, folder)?
                {
                    let reason =
                        format!("{name} is a folder: to forget every report in it, write {name}/");
                    return Err(knowledge::Error::BadCorrection(reason));
                }
            }
            let sources: Vec<_> = sources.iter().map(String::as_str).collect();
            knowledge::forget(tx, ontology, &sources)
        })
    }

    /// Adds the labels and relations in the text of an ontology file to the database's ontology,
    /// as [`Ontology::extended`] does, and returns the result.
    pub fn extend_ontology(&self, text: &str) -> Result<Ontology> {
        let mut tx = self.0.store.begin()?;
        let Some(ontology) = self.ontology_of(&tx)? else {
            let reason = "this database has no ontology to extend, and takes any graph";
            return Err(knowledge::Error::BadCorrection(reason.to_owned()).into());
        };
        self.0.threads.run(|| {
            let extended = knowledge::extend_ontology(&mut tx, &ontology, text)?;
            tx.commit()?;
            Ok(extended)
        })
    }
}

/// A path as an ingest records it, even if its file is gone or is the member of an archive.
fn as_source(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    path.ancestors().find_map(|ancestor| {
        let mut source = dunce::canonicalize(ancestor).ok()?;
        source.extend(path.strip_prefix(ancestor).ok()?);
        Some(source)
    })
}
