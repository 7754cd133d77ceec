//! The ledger: what each file, URL and feed entry held when it was last read.
//!
//! It says only which hashes a source had, never that they were stored. The graph is asked about
//! those, so a ledger that is stale, missing, locked or damaged costs time and nothing else.

use std::fs;
use std::path::Path;

use quipu_knowledge::Tlp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::failure::contain;
use crate::web::Validators;
use crate::{Cause, Role};

const CACHE_BYTES: u64 = 16 << 20;

/// What a source held.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Record {
    /// Changes when the source may have: a file's fingerprint, or what a feed says of an entry.
    pub version: String,
    pub validators: Validators,
    pub documents: Vec<Held>,
    /// What follows the source in those of its documents, if it is an archive or JSON Lines.
    pub separator: Option<char>,
}

impl Record {
    pub fn of(document: Held) -> Self {
        Self {
            documents: vec![document],
            ..Self::default()
        }
    }
}

/// One document of a source.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Held {
    /// Its own source, if that is another.
    pub source: Option<String>,
    pub sha256: String,
    pub role: Role,
    pub marking: Option<Tlp>,
}

impl Held {
    pub fn source_or<'a>(&'a self, origin: &'a str) -> &'a str {
        self.source.as_deref().unwrap_or(origin)
    }
}

/// A ledger on disk, or by default one that remembers nothing.
#[derive(Default)]
pub struct Ledger(Option<sled::Db>);

impl Ledger {
    /// Opens the ledger in a folder that holds nothing else. A damaged one is started afresh, and
    /// one that another process has open is done without.
    pub fn open(folder: &Path) -> Self {
        let open = || {
            let config = sled::Config::new().path(folder).cache_capacity(CACHE_BYTES);
            contain(|| config.open().map_err(Cause::damaged))
        };
        let opened = open().or_else(|cause| {
            // sled has no other sign for this.
            if cause.to_string().contains("could not acquire lock") {
                return Err(cause);
            }
            fs::remove_dir_all(folder).or_else(|_| fs::remove_file(folder))?;
            open()
        });
        Self(opened.ok())
    }

    /// The hash of the file that was last downloaded from a source, and its validators.
    pub fn last_download(&self, source: &str) -> Option<(String, Validators)> {
        let mut record = self.get(&format!("download {source}"))?;
        Some((record.documents.pop()?.sha256, record.validators))
    }

    /// Records those.
    pub fn note_download(&self, source: &str, sha256: String, validators: Validators) {
        let record = Record::of(Held {
            sha256,
            ..Held::default()
        });
        self.set(
            &format!("download {source}"),
            &Record {
                validators,
                ..record
            },
        );
    }

    pub(crate) fn get(&self, key: &str) -> Option<Record> {
        let store = self.0.as_ref()?;
        let value = contain(|| store.get(Sha256::digest(key)).map_err(Cause::damaged));
        serde_json::from_slice(&value.ok()??).ok()
    }

    pub(crate) fn set(&self, key: &str, record: &Record) {
        if let Some(store) = &self.0
            && let Ok(value) = serde_json::to_vec(record)
        {
            let key = Sha256::digest(key);
            let _ = contain(|| store.insert(key, value).map_err(Cause::damaged));
        }
    }
}
