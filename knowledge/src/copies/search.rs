//! Finds the earlier texts that a new one may be like.
//!
//! A few new texts are compared with every sketch, which takes nanoseconds each. For many, the
//! sketches are first indexed by their runs, so that the time does not grow with their square.

use std::borrow::Cow;

use quipu_engine::{Graph, Node};

use super::each_sketch;
use super::sketch::{BINS, RUNS};
use crate::access::Access;
use crate::error::Result;
use crate::layout::{KEY, TEXT};

/// To index a sketch costs about as much as to compare it with this many.
const MANY: usize = 100;
const NONE: u32 = u32::MAX;

pub(super) struct Search {
    /// In order, all texts, or at least those with a sketch.
    texts: Vec<Node>,
    /// For each bin and text, the index of the last text before it that has the same run there.
    chains: Option<Vec<Vec<u32>>>,
}

impl Search {
    /// Prepares for this many texts with sketches.
    pub fn new(graph: &Graph, sketched: usize) -> Result<Self> {
        let texts = match sketched {
            0 => Vec::new(),
            1..MANY => graph.all(TEXT)?,
            _ => with_sketches(graph)?,
        };
        let chains = (sketched >= MANY).then(|| chains(graph, &texts));
        let chains = chains.transpose()?;
        Ok(Self { texts, chains })
    }

    /// Texts that came before one, among which are all that are like it.
    pub fn earlier_than(&self, graph: &Graph, text: Node) -> Result<Cow<'_, [Node]>> {
        if let Some(key) = graph.get(text, KEY)?.as_str() {
            let mut equal = graph.find(TEXT, KEY, key)?;
            equal.retain(|&other| other < text);
            return Ok(equal.into());
        }
        if graph.get(text, super::SKETCH)?.is_null() {
            return Ok(Cow::default());
        }
        let own = self.texts.partition_point(|&other| other < text);
        let indexed = self.sharing_a_run(own);
        Ok(indexed.map_or(self.texts[..own].into(), Cow::Owned))
    }

    /// None without an index, or if so many share one that it is quicker to compare with all.
    fn sharing_a_run(&self, own: usize) -> Option<Vec<Node>> {
        let mut found = Vec::new();
        for chain in self.chains.as_ref()? {
            let mut other = chain[own];
            while other != NONE {
                found.push(self.texts[other as usize]);
                other = chain[other as usize];
            }
            if found.len() > own + BINS {
                return None;
            }
        }
        found.sort_unstable();
        found.dedup();
        Some(found)
    }
}

/// The index takes a kibibyte for each text, and short texts, of which there can be millions, need none.
fn with_sketches(graph: &Graph) -> Result<Vec<Node>> {
    let (all, mut kept) = (graph.all(TEXT)?, Vec::new());
    each_sketch(graph, &all, |index, _| kept.push(all[index]))?;
    Ok(kept)
}

fn chains(graph: &Graph, texts: &[Node]) -> Result<Vec<Vec<u32>>> {
    // Each chain holds the runs themselves at first.
    let mut chains = vec![vec![NONE; texts.len()]; BINS];
    each_sketch(graph, texts, |index, sketch| {
        for (chain, run) in chains.iter_mut().zip(sketch.runs()) {
            chain[index] = run.unwrap_or(NONE);
        }
    })?;
    let mut latest = vec![NONE; RUNS];
    for chain in &mut chains {
        let runs = chain.clone();
        let filled = || (0..).zip(&runs).filter(|(_, run)| **run != NONE);
        for (index, &run) in filled() {
            chain[index as usize] = std::mem::replace(&mut latest[run as usize], index);
        }
        filled().for_each(|(_, &run)| latest[run as usize] = NONE);
    }
    Ok(chains)
}
