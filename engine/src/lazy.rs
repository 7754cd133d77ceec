//! Values that are worked out from stored files when first needed.

use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use crate::{Error, Result, lock};

/// A value that is built once. Damage, the only way to fail, is remembered too.
#[derive(Clone)]
pub(crate) struct Lazy<T>(OnceLock<Result<T, (PathBuf, String)>>);

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Lazy<T> {
    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.0.get()?.as_ref().ok()
    }

    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.0.get_mut()?.as_mut().ok()
    }

    /// `build` must not use rayon: a waiting worker could be handed a job that needs this value.
    #[inline]
    pub fn get_or_build(&self, build: impl FnOnce() -> Result<T>) -> Result<&T> {
        let outcome = self.0.get_or_init(|| {
            build().map_err(|error| match error {
                Error::Damaged { path, reason } => (path, reason),
                other => (Path::new("the database").to_owned(), other.to_string()),
            })
        });
        outcome
            .as_ref()
            .map_err(|(path, reason)| Error::damaged(path, reason))
    }
}

/// A copy of several layers as one, which is built once there have been reads in proportion to it.
///
/// A write discards it, so alternate reads and writes never pay for it.
pub(crate) struct Flattened<T> {
    value: Lazy<Arc<T>>,
    slow_reads: AtomicU64,
}

impl<T> Flattened<T> {
    /// How many entries of the copy one read through the layers pays for.
    const ENTRIES_PER_READ: u64 = 128;

    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.value.get().map(|value| &**value)
    }

    pub fn get_or_build(&self, build: impl FnOnce() -> Result<T>) -> Result<&T> {
        Ok(self.value.get_or_build(|| build().map(Arc::new))?)
    }

    /// Counts reads, and says whether they now justify a copy of so many entries.
    pub fn pays_off(&self, reads: usize, entries: u64) -> bool {
        if self.get().is_some() {
            return true;
        }
        let before = self.slow_reads.fetch_add(reads as u64, Ordering::Relaxed);
        before + reads as u64 > 16 + entries / Self::ENTRIES_PER_READ
    }
}

impl<T> Default for Flattened<T> {
    fn default() -> Self {
        Self {
            value: Lazy::default(),
            slow_reads: AtomicU64::new(0),
        }
    }
}

impl<T> Clone for Flattened<T> {
    fn clone(&self) -> Self {
        let slow_reads = self.slow_reads.load(Ordering::Relaxed).into();
        Self {
            value: self.value.clone(),
            slow_reads,
        }
    }
}

/// Answers about the graph, kept so that they need only be brought up to date.
pub(crate) struct Answers<K, V>(Mutex<FxHashMap<K, V>>);

impl<K: Eq + Hash, V: Copy> Answers<K, V> {
    /// `revise` is given the last answer to the question, if there is one.
    pub fn revise(&self, question: K, revise: impl FnOnce(Option<V>) -> Result<V>) -> Result<V> {
        let last = lock(&self.0).get(&question).copied();
        let answer = revise(last)?;
        lock(&self.0).insert(question, answer);
        Ok(answer)
    }
}

impl<K, V> Default for Answers<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone, V: Clone> Clone for Answers<K, V> {
    fn clone(&self) -> Self {
        Self(Mutex::new(lock(&self.0).clone()))
    }
}
