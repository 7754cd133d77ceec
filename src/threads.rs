//! Where parallel work runs: on a pool of our own, or on whichever the caller is in.

use std::num::NonZeroUsize;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

pub(crate) struct Threads(Option<ThreadPool>);

impl Threads {
    pub fn new(count: Option<NonZeroUsize>) -> Result<Self> {
        let start = |count: NonZeroUsize| {
            ThreadPoolBuilder::new()
                .num_threads(count.get())
                .thread_name(|index| format!("quipu-{index}"))
                // A main thread's stack, since parsing and planning run here too.
                .stack_size(8 << 20)
                .build()
                .map_err(|error| Error::Threads(error.to_string()))
        };
        count.map(start).transpose().map(Self)
    }

    /// How many threads parallel work has.
    #[cfg(feature = "ingest")]
    pub fn count(&self) -> usize {
        self.run(rayon::current_num_threads)
    }

    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.0 {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}
