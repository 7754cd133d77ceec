//! Keeps count of the memory that a query holds, and stops it at its limit.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Batch;
use crate::error::{Error, ErrorKind, Result};

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
}

/// A part of the budget, which is given back on drop.
pub struct Held<'a> {
    budget: &'a Budget,
    bytes: usize,
}

/// Batches that are kept between pipelines.
pub struct Table<'a> {
    pub batches: Vec<Batch>,
    pub held: Held<'a>,
}

impl Budget {
    pub fn new(limit: usize) -> Budget {
        Budget {
            limit,
            used: AtomicUsize::new(0),
        }
    }

    /// Checks that there is room for something short-lived.
    pub fn allow(&self, bytes: usize) -> Result<()> {
        if self.used.load(Relaxed).saturating_add(bytes) <= self.limit {
            return Ok(());
        }
        let limit = self.limit as f64 / f64::from(1 << 20);
        let message = format!(
            "the query needs more than its memory limit of {limit:.0} MiB; narrow it, or add a LIMIT"
        );
        Err(Error::new(ErrorKind::Limit, message))
    }

    pub fn hold(&self) -> Held<'_> {
        Held {
            budget: self,
            bytes: 0,
        }
    }

    pub fn table(&self) -> Table<'_> {
        Table {
            batches: Vec::new(),
            held: self.hold(),
        }
    }
}

impl Held<'_> {
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.budget.allow(bytes)?;
        self.budget.used.fetch_add(bytes, Relaxed);
        self.bytes += bytes;
        Ok(())
    }

    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        self.release();
        self.grow(bytes)
    }

    fn release(&mut self) {
        self.budget
            .used
            .fetch_sub(std::mem::take(&mut self.bytes), Relaxed);
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

impl Table<'_> {
    pub fn push(&mut self, batch: Batch) -> Result<()> {
        // Even rows with no columns stand for work that is waiting.
        self.held.grow(batch.bytes().max(batch.len))?;
        self.batches.push(batch);
        Ok(())
    }
}
