//! Collecting the same sources again and again.

use std::path::Path;
use std::time::{Duration, Instant};

use quipu_ingest::web::{Validators, shown};
use quipu_ingest::{ATTACK_SOURCE, Ledger};
use quipu_knowledge::{has_import, is_forgotten, list_imports};

use super::{Ingest, Ingested};
use crate::exchange::{ATTACK_URL, ImportSummary, read_attack};
use crate::{Error, Result};

const CANCEL_POLL: Duration = Duration::from_millis(100);

impl<'a> Ingest<'a> {
    /// Makes it one that runs in rounds, and leaves out the reports that were forgotten.
    pub fn watch(self) -> Watch<'a> {
        Watch {
            ingest: Self {
                keeps_forgotten_out: true,
                ..self
            },
            attack_url: None,
            began: Instant::now(),
        }
    }
}

/// Collects sources in rounds. Between them it holds no lock and no open file of the ledger.
///
/// ```
/// # use quipu::{ingest::LazyTagger, model::Tagger};
/// # let database = quipu::Options::new().in_memory()?;
/// # let tagger = LazyTagger::new(|| Tagger::load(&Default::default(), &|_| {}));
/// # let inbox = tempfile::tempdir()?;
/// let mut watch = database.ingest(&tagger).watch();
/// for _ in 0..3 {
///     println!("{} new", watch.round(&[&inbox])?.ingested.added);
///     watch.wait(std::time::Duration::from_millis(10))?;
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "a watch does nothing until a round is run"]
pub struct Watch<'a> {
    ingest: Ingest<'a>,
    attack_url: Option<String>,
    /// When the last round began.
    began: Instant,
}

/// What one round did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Round {
    /// What became of ATT&CK, if it is among the sources. With nothing new, the summary is empty.
    /// A failure stops nothing else.
    pub attack: Option<Result<ImportSummary>>,
    /// What became of the reports.
    pub ingested: Ingested,
}

impl Watch<'_> {
    /// Takes ATT&CK from this URL, and not from MITRE's.
    pub fn attack_url(self, attack_url: Option<String>) -> Self {
        Self { attack_url, ..self }
    }

    /// Collects files, folders and URLs once. The word `attack` stands for Enterprise ATT&CK, which
    /// comes first, so that its names guide the rest.
    pub fn round(&mut self, sources: &[impl AsRef<Path>]) -> Result<Round> {
        self.began = Instant::now();
        let sources = sources.iter().map(AsRef::as_ref);
        let (attack, paths): (Vec<_>, Vec<_>) =
            sources.partition(|path| path.as_os_str() == ATTACK_SOURCE);
        let ledger = self.ingest.open_ledger();
        Ok(Round {
            attack: (!attack.is_empty()).then(|| self.import_attack(&ledger)),
            ingested: self.ingest.collect(&paths, &ledger)?,
        })
    }

    fn import_attack(&mut self, ledger: &Ledger) -> Result<ImportSummary> {
        let Ingest {
            database,
            client,
            cancel,
            ..
        } = &mut self.ingest;
        let url = self.attack_url.as_deref().unwrap_or(ATTACK_URL);
        let (source, store) = (shown(url), &database.0.store);
        let last = ledger.last_download(&source);
        let last_sha256 = last.as_ref().map(|(sha256, _)| &**sha256);
        if is_forgotten(&*store.snapshot()?, &source, last_sha256)? {
            return Ok(ImportSummary::default());
        }
        let validators = match last {
            Some((sha256, validators)) if has_import(&*store.snapshot()?, &sha256)? => validators,
            _ => Validators::default(),
        };
        let Some(fetched) = client.download(url, &validators, &|| cancel.is_cancelled())? else {
            return Ok(ImportSummary::default());
        };
        let (sha256, graph) = (fetched.sha256(), store.snapshot()?);
        let mut summary = ImportSummary::default();
        if !has_import(&graph, &sha256)? && !is_forgotten(&graph, &source, Some(&sha256))? {
            summary = database.import(read_attack(source.clone(), &fetched.bytes)?)?;
        }
        // A gzipped file is known by what it unpacks to.
        let mut imports = list_imports(&*store.snapshot()?)?.into_iter();
        let stored = imports.find(|import| import.source == source);
        let sha256 = stored.map_or(sha256, |import| import.sha256);
        ledger.note_download(&source, sha256, fetched.validators);
        Ok(summary)
    }

    /// Sleeps until `interval` has passed since the last round began, or the ingest is cancelled.
    pub fn wait(&self, interval: Duration) -> Result<()> {
        while !self.ingest.cancel.is_cancelled() {
            match interval.checked_sub(self.began.elapsed()) {
                Some(left) => std::thread::sleep(left.min(CANCEL_POLL)),
                None => return Ok(()),
            }
        }
        Err(Error::Cancelled)
    }
}
