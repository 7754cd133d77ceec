//! Quipu's property graph store and graph algorithms.
//!
//! A database is one directory of immutable, memory-mapped segments and a short log. Any number of
//! threads and processes read [`Snapshot`]s while one [`Transaction`] writes.
//!
//! ```
//! use quipu_engine::{Database, Direction, KeyId};
//!
//! let database = Database::in_memory(None)?;
//! let mut transaction = database.begin()?;
//! let ada = transaction.create_node(&["Person"])?;
//! let engine = transaction.create_node(&["Machine"])?;
//! transaction.set_node_property(ada, "name", "Ada")?;
//! transaction.create_edge(ada, "programs", engine)?;
//! transaction.commit()?;
//!
//! let graph = database.snapshot()?;
//! let found = graph.find_nodes(None, KeyId::NAME, &"Ada".into())?;
//! assert_eq!(graph.edges_of(found[0], Direction::Out)?.len(), 1);
//! # Ok::<(), quipu_engine::Error>(())
//! ```

#[cfg(target_endian = "big")]
compile_error!("segments are mapped as little-endian arrays");

pub mod algo;
mod catalog;
mod codec;
mod database;
mod error;
mod format;
pub mod fs;
mod graph;
mod import;
mod lazy;
mod mask;
mod schema;
mod segment;
mod sort;
mod transaction;
mod value;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use catalog::{Catalog, KeyId, LabelId, Reading, TypeId};
pub use database::{Checked, Database};
pub use error::{Error, Result};
pub use format::FORMAT_VERSION;
pub use graph::adjacency::Adjacency;
pub use graph::column::{Column, ColumnKind, TextMatch};
pub use graph::coverage::Coverage;
pub use graph::csr::{Csr, Neighbours};
pub use graph::{Direction, Edge, EdgeId, EdgeInfo, Graph, Node, NodeId, Snapshot};
pub use import::{CsvOptions, Imported, read_csv};
pub use mask::Mask;
pub use roaring::RoaringBitmap;
pub use schema::{IndexDef, LabelDef, Schema, TypeDef};
pub use transaction::{Change, Transaction};
pub use value::{DateTime, Duration, Value, ValueRef};

/// Locks a mutex. Those of this crate guard nothing that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
