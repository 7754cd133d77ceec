//! The part of the graph that an algorithm sees.

use roaring::RoaringBitmap;

use crate::{
    Adjacency, Coverage, Csr, Direction, Error, Graph, LabelId, Mask, Node, Reading, Result, TypeId,
};

/// Which way an algorithm follows the named edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Orientation {
    /// As the name reads (GDS's `NATURAL` and `OUTGOING`).
    Outgoing,
    /// Against it (`REVERSE`, `INCOMING`).
    Incoming,
    /// Both ways (`UNDIRECTED`, `BOTH`).
    Both,
}

/// The part of the graph that an algorithm sees. A name that the database lacks matches nothing.
#[derive(Clone, Default)]
pub struct Scope<'a> {
    /// Nodes with any of these labels. If empty, all nodes but provenance.
    pub labels: Vec<String>,
    /// Edges of these types, inverse names included. If empty, all, as stored.
    pub types: Vec<String>,
    /// By default `Outgoing` for PageRank and `Both` for links. Components and communities ignore it.
    pub orientation: Option<Orientation>,
    /// Takes in all provenance when `labels` is empty. Naming a type takes in the labels that it joins.
    pub provenance: bool,
    /// Asked between rounds. When it returns true the algorithm stops with [`Error::Cancelled`].
    pub cancelled: Option<&'a (dyn Fn() -> bool + Sync)>,
}

/// One stored type, followed one way.
#[derive(Clone, Copy)]
pub(super) struct Step<'a> {
    pub edge_type: TypeId,
    pub direction: Direction,
    pub forward: Adjacency<'a>,
    pub backward: Adjacency<'a>,
    /// Whether every node that it leads to is in scope.
    pub stays_inside: bool,
}

/// The nodes in a scope: those that have one of some labels, or those that have none of them.
struct Selection {
    labels: Vec<LabelId>,
    excludes: bool,
}

impl Selection {
    /// A scope without labels leaves out provenance, unless it names a type that leads there.
    fn new(graph: &Graph, scope: &Scope, readings: &[(TypeId, Reading)]) -> Self {
        let (catalog, excludes) = (graph.catalog(), scope.labels.is_empty());
        let labels = if excludes {
            let named = readings.iter().filter(|_| !scope.types.is_empty());
            let pairs = named.flat_map(|(edge_type, _)| graph.pairs(*edge_type));
            let asked_for = |label: &LabelId| {
                scope.provenance || pairs.clone().any(|(from, to)| from == label || to == label)
            };
            let provenance = catalog.provenance_labels().iter().copied();
            provenance.filter(|label| !asked_for(label)).collect()
        } else {
            let names = scope.labels.iter();
            names.filter_map(|name| catalog.label(name)).collect()
        };
        Self { labels, excludes }
    }

    fn nodes(&self, graph: &Graph) -> Result<RoaringBitmap> {
        let mut labelled = RoaringBitmap::new();
        for label in &self.labels {
            labelled |= graph.nodes_with(*label)?;
        }
        Ok(match self.excludes {
            true => graph.nodes()? - labelled,
            false => labelled,
        })
    }

    /// How many of the nodes that some edges lead to are selected.
    fn coverage(&self, edges: Adjacency) -> Result<Coverage> {
        let each = self.labels.iter().map(|label| edges.coverage(*label));
        let each = each.collect::<Result<Vec<_>>>()?;
        let all_have_one = each.contains(&Coverage::All);
        let none_has_any = each.iter().all(|coverage| *coverage == Coverage::None);
        Ok(match (all_have_one, none_has_any, self.excludes) {
            (true, _, false) | (_, true, true) => Coverage::All,
            (true, _, true) | (_, true, false) => Coverage::None,
            (false, false, _) => Coverage::Some,
        })
    }
}

/// A [`Scope`] resolved against a graph.
pub(super) struct Subgraph<'a> {
    pub graph: &'a Graph,
    pub nodes: RoaringBitmap,
    pub mask: Mask,
    /// Those that can lead to a node in scope, each once.
    pub steps: Vec<Step<'a>>,
    /// Every type in scope, including those with no step.
    pub types: Vec<TypeId>,
    cancelled: Option<&'a (dyn Fn() -> bool + Sync)>,
}

impl<'a> Subgraph<'a> {
    pub fn new(graph: &'a Graph, scope: &Scope<'a>, orientation: Orientation) -> Result<Self> {
        let catalog = graph.catalog();
        let readings: Vec<_> = match scope.types.is_empty() {
            true => catalog
                .types()
                .map(|edge_type| (edge_type, Reading::Forward))
                .collect(),
            false => scope
                .types
                .iter()
                .filter_map(|name| catalog.edge_type(name))
                .collect(),
        };
        let selection = Selection::new(graph, scope, &readings);
        let nodes = selection.nodes(graph)?;

        let wanted: &[Direction] = match orientation {
            Orientation::Outgoing => &[Direction::Out],
            Orientation::Incoming => &[Direction::In],
            Orientation::Both => &Direction::BOTH,
        };
        let (mut steps, mut types) = (Vec::new(), Vec::new());
        for edge_type in catalog
            .types()
            .filter(|edge_type| graph.type_count(*edge_type) > 0)
        {
            let names = readings.iter().filter(|(named, _)| *named == edge_type);
            let directions: Vec<_> = names
                .flat_map(|(_, reading)| wanted.iter().flat_map(|way| reading.directions(*way)))
                .collect();
            types.extend(directions.first().map(|_| edge_type));
            for direction in Direction::BOTH
                .into_iter()
                .filter(|direction| directions.contains(&direction))
            {
                let [forward, backward] = [direction, direction.reverse()]
                    .map(|direction| graph.adjacency(edge_type, direction));
                let coverage = selection.coverage(forward)?;
                if coverage != Coverage::None {
                    steps.push(Step {
                        edge_type,
                        direction,
                        forward,
                        backward,
                        stays_inside: coverage == Coverage::All,
                    });
                }
            }
        }
        Ok(Self {
            graph,
            mask: Mask::new(&nodes),
            nodes,
            steps,
            types,
            cancelled: scope.cancelled,
        })
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.is_some_and(|cancelled| cancelled()) {
            Err(Error::Cancelled)
        } else {
            Ok(())
        }
    }

    pub fn node_list(&self) -> Vec<Node> {
        let mut list = Vec::with_capacity(self.nodes.len() as usize);
        let mut nodes = self.nodes.iter();
        while let Some(run) = nodes.next_range() {
            list.extend(run);
        }
        list
    }

    /// Visits the source, target and slot of each edge of a step that has both ends in scope.
    #[inline]
    pub fn for_each_edge(&self, csr: &Csr, mut visit: impl FnMut(Node, Node, usize)) {
        for (node, slots) in csr
            .rows(csr.span())
            .filter(|(node, _)| self.mask.contains(*node))
        {
            for (slot, other) in slots.clone().zip(&csr.targets()[slots]) {
                if self.mask.contains(*other) {
                    visit(node, *other, slot);
                }
            }
        }
    }

    /// The weight at each edge position. As in GDS, a missing one is 1 and a negative one is ignored.
    pub fn weights(&self, key: Option<&str>) -> Result<Option<Vec<f64>>> {
        let Some((name, key)) = key.and_then(|name| Some((name, self.graph.catalog().key(name)?)))
        else {
            return Ok(None);
        };
        let column = self.graph.edge_column(key);
        let mut weights = vec![0.0; self.graph.edge_bound() as usize];
        let (mut edges, mut floats) = (Vec::new(), Vec::new());
        for step in &self.steps {
            let csr = step.forward.csr()?;
            edges.clear();
            self.for_each_edge(&csr, |_, _, slot| edges.push(csr.edge(slot)));
            for index in column.gather_floats(&edges, &mut floats)? {
                let value = column.get(edges[index as usize])?;
                floats[index as usize] = if value.is_null() {
                    1.0
                } else {
                    value.as_float().unwrap_or(f64::NAN)
                };
            }
            for (edge, weight) in edges.iter().zip(&floats) {
                if !weight.is_finite() {
                    return Err(Error::Invalid(format!(
                        "the weight {name} must be a finite number, not {}",
                        column.get(*edge)?
                    )));
                }
                weights[*edge as usize] = weight.max(0.0);
            }
        }
        Ok(Some(weights))
    }
}

pub(super) fn check_tolerance(tolerance: f64) -> Result<()> {
    if tolerance >= 0.0 {
        Ok(())
    } else {
        Err(Error::Invalid(format!(
            "the tolerance must not be negative, but is {tolerance}"
        )))
    }
}
