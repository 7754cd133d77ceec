//! Turns bound steps into a plan for one graph.
//!
//! A pass forwards applies the rules of `rewrite`. A pass backwards (`demand`) works out what each
//! step must deliver, and on meeting a pattern chooses its order (`order`) and its steps (`pattern`).

mod demand;
mod estimate;
mod explain;
mod order;
mod pattern;
mod rewrite;

use std::sync::Arc;

use quipu_engine::{Catalog, Graph, KeyId, LabelId};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

pub use self::explain::explain;
use crate::bind::Bound;
use crate::error::Result;
use crate::ir::{Rows, Slot, Step};

/// The steps to run, and what they take for granted about the graph.
pub struct Plan {
    pub steps: Vec<Step>,
    /// One more than the highest step id.
    pub step_count: usize,
    optimised: bool,
    catalog: Arc<Catalog>,
    size_class: [u32; 2],
    /// Keys that tell apart all the nodes of a label, or of the graph.
    unique: Vec<(Option<LabelId>, KeyId)>,
}

struct Planner<'a> {
    graph: &'a Graph,
    /// Off, the plan follows the query as it is written.
    optimise: bool,
    /// Whether the graph may change under the plan.
    writes: bool,
    /// The labels that each node was matched by.
    labels: FxHashMap<Slot, Vec<SmolStr>>,
    unique: Vec<(Option<LabelId>, KeyId)>,
    step_count: usize,
}

impl Plan {
    pub fn new(bound: &Bound, graph: &Graph, optimise: bool) -> Result<Plan> {
        let writes = bound.steps.iter().any(Step::writes);
        let mut planner = Planner {
            graph,
            optimise,
            writes,
            labels: FxHashMap::default(),
            unique: Vec::new(),
            step_count: 0,
        };
        let mut steps = bound.steps.clone();
        if optimise {
            planner.rewrite(&mut steps)?;
        }
        let mut need = demand::Need::new(bound.columns.iter().map(|column| column.1), Rows::Each);
        planner.plan(&mut steps, &mut need, true)?;
        let Planner {
            unique, step_count, ..
        } = planner;
        Ok(Plan {
            steps,
            step_count,
            optimised: optimise,
            catalog: graph.catalog().clone(),
            size_class: size_class(graph),
            unique,
        })
    }

    /// Whether the plan is still right for a graph, and likely still the best.
    pub fn suits(&self, graph: &Graph, optimise: bool) -> bool {
        self.optimised == optimise
            && Arc::ptr_eq(&self.catalog, graph.catalog())
            && self.size_class == size_class(graph)
            && self
                .unique
                .iter()
                .all(|&(label, key)| is_unique(graph, label, key).unwrap_or(false))
    }
}

/// Changes when the graph doubles or halves.
fn size_class(graph: &Graph) -> [u32; 2] {
    [graph.node_count(), graph.edge_count()].map(u64::leading_zeros)
}

fn is_unique(graph: &Graph, label: Option<LabelId>, key: KeyId) -> Result<bool> {
    Ok(label.map_or_else(
        || graph.is_unique_everywhere(key),
        |label| graph.is_unique(label, key),
    )?)
}
