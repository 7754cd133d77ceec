//! The database that the command line names, and how commands open it.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use quipu::{Database, Error, Options, StoreError};

#[derive(Clone)]
pub struct Site {
    pub path: PathBuf,
    /// Whether `--db` or `QUIPU_DB` gave the path.
    pub is_named: bool,
    pub options: Options,
}

impl Site {
    /// The same, with a folder whose files `LOAD CSV` may read.
    pub fn importing_from(&self, folder: &Path) -> Result<Self> {
        ensure!(
            folder.is_dir(),
            "--import-dir {} is no folder",
            folder.display()
        );
        let options = self.options.clone().import_dir(folder);
        Ok(Self {
            options,
            ..self.clone()
        })
    }

    pub fn open(&self) -> Result<Database> {
        self.options.open(&self.path).map_err(|error| match error {
            Error::Store(StoreError::NotFound(_)) => anyhow!(
                "{error}: make one with `quipu ingest` or `quipu init`, or name another with --db"
            ),
            other => other.into(),
        })
    }
}
