//! Runs a plan on batches of columns.
//!
//! Steps push batches to the next step (`stream`), as far as one that gathers them (`aggregate`,
//! `sort`). `pipeline` spreads the batches over threads, and `write` runs the steps that write.

mod accumulate;
mod adjacency;
mod aggregate;
mod arrivals;
mod batch;
mod carried;
mod classes;
mod column;
mod comprehension;
mod context;
mod eval;
mod expand;
mod groups;
mod intersect;
mod java_regex;
mod kernels;
mod members;
mod memory;
mod pipeline;
mod property;
mod scan;
mod search;
mod sort;
mod stream;
mod texts;
mod traverse;
mod write;

pub use batch::Batch;
pub use carried::{Carried, Gone};
pub use column::Column;
pub use context::{Context, Run};
pub use pipeline::row_count;
pub use write::Writer;

use crate::error::Error;

/// The most rows that a step puts in one batch: few enough for its columns to stay in cache.
const BATCH: usize = 2048;

/// Why rows stopped flowing.
pub enum Halt {
    /// Whoever takes the rows wants no more.
    Enough,
    Failed(Error),
}

pub type Flow = Result<(), Halt>;

/// Where a step sends its rows.
pub type Out<'a> = &'a mut dyn FnMut(Batch) -> Flow;

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Halt::Failed(error.into())
    }
}

/// The outcome for whoever asked for the rows, to whom stopping early is success.
pub fn settled(flow: Flow) -> crate::Result<()> {
    match flow {
        Err(Halt::Failed(error)) => Err(error),
        _ => Ok(()),
    }
}
