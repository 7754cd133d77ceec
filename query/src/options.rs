//! What a caller gives a statement when running it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::value::Parameters;

/// The parameters and limits of one run.
#[derive(Clone, Debug)]
pub struct Options {
    /// The values of `$name`.
    pub parameters: Parameters,
    /// Stops the run from another thread or a signal handler.
    pub cancel: Cancel,
    /// The most bytes that sorting, grouping, lists and pending writes may take. The default is 2 GiB.
    pub memory_limit: usize,
    /// Off, the query runs just as it is written. That is for testing the planner.
    pub optimise: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            parameters: Parameters::new(),
            cancel: Cancel::default(),
            memory_limit: 2 << 30,
            optimise: true,
        }
    }
}

/// A flag that makes running queries fail with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
/// Its clones are the same flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Raises the flag.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Lowers the flag, for the next query.
    pub fn reset(&self) {
        self.0.store(false, Relaxed);
    }

    /// Whether the flag is raised.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Fails as a cancelled query does, if the flag is raised.
    #[inline]
    pub fn check(&self) -> crate::Result<()> {
        match self.is_cancelled() {
            true => Err(crate::Error::new(
                crate::ErrorKind::Cancelled,
                "the query was cancelled",
            )),
            false => Ok(()),
        }
    }
}

impl From<Arc<AtomicBool>> for Cancel {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Cancel(flag)
    }
}
