//! What the steps of a running query share.

use std::hash::Hash;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use jiff::Timestamp;
use quipu_engine::Graph;
use quipu_engine::algo::Links;
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::adjacency::Reduced;
use super::memory::Budget;
use super::scan::Passing;
use crate::error::Result;
use crate::ir::Step;
use crate::options::{Cancel, Options};
use crate::value::{Datum, Key};

/// One run of a statement, across all its writes.
pub struct Run {
    pub parameters: Vec<Datum>,
    pub memory: Budget,
    /// How many rows each step has given, if that is asked for.
    pub profile: Option<Vec<AtomicU64>>,
    /// Whether rows may hold nodes or relationships that are gone.
    pub has_deleted: AtomicBool,
    cancel: Cancel,
    cancelled: Box<dyn Fn() -> bool + Send + Sync>,
    step_count: usize,
    now: OnceLock<Timestamp>,
    pub(super) regexes: Cache<SmolStr, Regex>,
    /// The items of long lists that `IN` tests, by the list's address. Holding the list keeps that in use.
    pub(super) sets: Cache<usize, (Datum, FxHashSet<Key>)>,
}

/// A stretch of a run in which the graph does not change.
pub struct Context<'a> {
    pub graph: &'a Graph,
    pub run: &'a Run,
    memos: Vec<OnceLock<Box<Memo>>>,

    /// Link scorers, by their options.
    pub links: Cache<Key, Links<'a>>,
    /// The graph without the relationships that are out of an algorithm's bounds, by those bounds.
    pub views: Cache<Key, Graph>,
}

/// What a step has learnt from earlier batches.
#[derive(Default)]
pub(super) struct Memo {
    /// How many nodes it has followed edges from.
    pub sources: AtomicU64,
    /// How many nodes it has had to test.
    pub tested: AtomicU64,
    /// None if working them out failed, perhaps on a node that the query never reaches.
    pub passing: OnceLock<Option<Passing>>,
    pub edges_to_passing: OnceLock<u64>,
    pub reduced: OnceLock<Option<Vec<Reduced>>>,
}

/// A few things that are costly to make.
pub struct Cache<K, V>(Mutex<FxHashMap<K, Arc<V>>>);

impl<K: Hash + Eq, V> Cache<K, V> {
    const CAPACITY: usize = 32;

    fn new() -> Self {
        Cache(Mutex::default())
    }

    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = lock().get(&key) {
            return Ok(known.clone());
        }
        let made = Arc::new(make()?);
        let mut known = lock();
        if known.len() >= Self::CAPACITY {
            known.clear();
        }
        known.insert(key, made.clone());
        Ok(made)
    }
}

impl Run {
    pub fn new(parameters: Vec<Datum>, options: &Options, step_count: usize, profile: bool) -> Run {
        let cancel = options.cancel.clone();
        Run {
            parameters,
            memory: Budget::new(options.memory_limit),
            profile: profile.then(|| (0..step_count).map(|_| AtomicU64::new(0)).collect()),
            has_deleted: AtomicBool::new(false),
            cancel: cancel.clone(),
            cancelled: Box::new(move || cancel.is_cancelled()),
            step_count,
            now: OnceLock::new(),
            regexes: Cache::new(),
            sets: Cache::new(),
        }
    }

    /// Fails if the query has been cancelled. Every loop that can run long calls this.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.cancel.check()
    }

    /// The same check, in the form that algorithms take.
    pub fn cancelled(&self) -> &(dyn Fn() -> bool + Sync) {
        &*self.cancelled
    }

    /// The time, which stands still for the whole statement.
    pub fn now(&self) -> Timestamp {
        *self.now.get_or_init(Timestamp::now)
    }

    pub(super) fn count_rows(&self, step: &Step, rows: usize) {
        if let Some(counts) = &self.profile {
            counts[step.id].fetch_add(rows as u64, Relaxed);
        }
    }
}

impl<'a> Context<'a> {
    pub fn new(graph: &'a Graph, run: &'a Run) -> Self {
        let memos = (0..run.step_count).map(|_| OnceLock::new()).collect();
        Context {
            graph,
            run,
            memos,

            links: Cache::new(),
            views: Cache::new(),
        }
    }

    pub(super) fn memo(&self, step: &Step) -> &Memo {
        self.memos[step.id].get_or_init(Box::default)
    }

    /// Fails for a node or relationship that the statement has deleted.
    pub fn check_exists(&self, value: &Datum) -> Result<()> {
        let what = match *value {
            _ if !self.run.has_deleted.load(Relaxed) => return Ok(()),
            Datum::Node(node) if !self.graph.has_node(node)? => "node",
            Datum::Edge(edge) if !self.graph.has_edge(edge)? => "relationship",
            _ => return Ok(()),
        };
        Err(quipu_engine::Error::Deleted(what).into())
    }
}
