//! Collecting the same sources again and again.

use std::path::Path;
use std::time::{Duration, Instant};

use quipu_ingest::ATTACK_SOURCE;

use super::{Ingest, Ingested};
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
/// ```no_run
/// # fn main() -> quipu::Result<()> {
/// # let database = quipu::Database::open("quipu.db")?;
/// # let tagger = quipu::model::Tagger::load(&Default::default(), &|_| {})?;
/// let mut watch = database.ingest(&tagger).watch();
/// loop {
///     let round = watch.round(&["attack", "inbox", "https://example.com/feed.xml"])?;
///     println!("{} new", round.ingested.added);
///     watch.wait(std::time::Duration::from_secs(3600))?;
/// }
/// # }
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
        let (_attack, paths): (Vec<_>, Vec<_>) =
            sources.partition(|path| path.as_os_str() == ATTACK_SOURCE);
        Ok(Round {
            ingested: self.ingest.collect(&paths)?,
        })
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
