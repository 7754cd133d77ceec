//! The database that the command line names, and how commands open it.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use quipu::{Database, Error, Options, StoreError};

pub struct Site {
    pub path: PathBuf,
    /// Whether `--db` or `QUIPU_DB` gave the path.
    pub is_named: bool,
    pub options: Options,
}

impl Site {
    pub fn open(&self) -> Result<Database> {
        self.options.open(&self.path).map_err(|error| match error {
            Error::Store(StoreError::NotFound(_)) => anyhow!(
                "{error}: make one with `quipu ingest` or `quipu init`, or name another with --db"
            ),
            other => other.into(),
        })
    }
}
