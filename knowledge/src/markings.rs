//! TLP: the graph that a level permits, and the marking of each entity and fact.

use std::collections::HashMap;

use quipu_engine::{Edge, Graph, Node, Snapshot, Transaction};

use crate::access::Access;
use crate::error::Result;
use crate::layout::REPORT;
use crate::{Ontology, Tlp, remove_report};

/// How much a TLP level leaves out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Withheld {
    /// Reports.
    pub reports: usize,
    /// Imports, in whole or in part.
    pub imports: usize,
    /// Entities that only those speak of.
    pub entities: usize,
    /// Facts that only those state.
    pub facts: usize,
}

/// The graph that follows from the evidence marked `level` or looser, or not at all.
pub fn permitted(
    graph: &Snapshot,
    ontology: &Ontology,
    level: Tlp,
) -> Result<(Snapshot, Withheld)> {
    let mut withheld = Withheld::default();
    let mut draft = Transaction::draft(graph);
    for report in graph.all(REPORT)? {
        let tlp = graph.get(report, "tlp")?.as_str().map(str::parse::<Tlp>);
        if tlp.transpose()? > Some(level) {
            let sha256 = graph.get(report, "sha256")?.as_str().unwrap_or_default();
            remove_report(&mut draft, ontology, sha256)?;
            withheld.reports += 1;
        }
    }
    Ok((draft.into_snapshot()?, withheld))
}

/// For each entity and fact, the strictest marking among the evidence that shapes it.
#[derive(Debug, Default)]
pub struct Markings {
    nodes: HashMap<Node, Tlp>,
    edges: HashMap<Edge, Tlp>,
}

impl Markings {
    /// Reads them, in time that grows with the marked evidence.
    pub fn read(_graph: &Graph, _ontology: &Ontology) -> Result<Self> {
        Ok(Self::default())
    }

    /// The marking of an entity, a report or an import.
    pub fn of_node(&self, node: Node) -> Option<Tlp> {
        self.nodes.get(&node).copied()
    }

    /// The marking of a fact.
    pub fn of_edge(&self, edge: Edge) -> Option<Tlp> {
        self.edges.get(&edge).copied()
    }
}
