//! PageRank as Neo4j GDS computes it: each round passes on only the latest increments.

use std::ops::Range;

use rayon::prelude::*;

use super::PerNode;
use super::scope::{Orientation, Scope, Step, Subgraph, check_tolerance};
use crate::{Csr, Error, Graph, Node, Result};

/// Nodes that one task pulls for.
const CHUNK: usize = 1 << 13;
/// Pushing along the active edges is sequential. Pulling reads every edge but in parallel, and is
/// used when rows are at least this long on average and most edges are active. The choice does not
/// depend on the thread count, so neither does the order of any sum.
const PULL_ROW_LENGTH: u64 = 4;

/// PageRank's options. The defaults are GDS's.
#[derive(Clone, Debug)]
pub struct PageRank {
    /// From 0 up to, but not including, 1.
    pub damping_factor: f64,
    /// As in GDS the first iteration only sends, so 20 means 19 updates.
    pub max_iterations: u32,
    /// A node passes on an increment only if it exceeds this.
    pub tolerance: f64,
    /// The edge property that holds weights. An edge without it weighs 1, and a negative weight 0.
    pub weight: Option<String>,
    /// If not empty, only these nodes start with rank (personalised PageRank).
    pub sources: Vec<Node>,
}

impl Default for PageRank {
    fn default() -> Self {
        Self {
            damping_factor: 0.85,
            max_iterations: 20,
            tolerance: 1e-7,
            weight: None,
            sources: Vec::new(),
        }
    }
}

/// Ranks nodes as `gds.pageRank` does. Scores are not normalised, and start from 1 - damping.
pub fn page_rank(graph: &Graph, scope: &Scope, options: &PageRank) -> Result<PerNode<f64>> {
    let damping = options.damping_factor;
    if !(0.0..1.0).contains(&damping) {
        return Err(Error::Invalid(format!(
            "the damping factor must be at least 0 and below 1, but is {damping}"
        )));
    }
    if options.max_iterations == 0 {
        return Err(Error::Invalid(
            "PageRank needs at least one iteration".into(),
        ));
    }
    check_tolerance(options.tolerance)?;
    let subgraph = Subgraph::new(
        graph,
        scope,
        scope.orientation.unwrap_or(Orientation::Outgoing),
    )?;
    if !options
        .sources
        .iter()
        .all(|node| subgraph.mask.contains(*node))
    {
        return Err(Error::Invalid(
            "a source node is not among the nodes being ranked".into(),
        ));
    }
    let mut sources = options.sources.clone();
    sources.sort_unstable();
    sources.dedup();
    let nodes = subgraph.node_list();

    let mut flow = Flow::new(&subgraph, options.weight.as_deref())?;
    // By node: its rank, and how much of that it has passed on.
    let mut totals = vec![[0.0; 2]; graph.node_bound() as usize];
    let mut senders = Senders::default();
    let mut rounds_left = options.max_iterations - 1;
    for node in if sources.is_empty() { &nodes } else { &sources } {
        let start = 1.0 - damping;
        totals[*node as usize] = [start, if rounds_left > 0 { start } else { 0.0 }];
        senders.add(*node, start, &flow.outlets);
    }
    while rounds_left > 0 && !senders.nodes.is_empty() {
        rounds_left -= 1;
        subgraph.check_cancelled()?;
        flow.send(&senders)?;
        senders.clear();
        let tolerance = if rounds_left > 0 {
            options.tolerance
        } else {
            f64::INFINITY
        };
        flow.inbox.drain(|node, received| {
            let (increment, [rank, passed]) = (damping * received, &mut totals[node as usize]);
            *rank += increment;
            *passed += if increment > tolerance {
                increment
            } else {
                0.0
            };
            if flow.outlets.live.contains(node) && increment > tolerance {
                senders.add(node, increment, &flow.outlets);
            }
        });
    }
    flow.send_to_sinks(|node| totals[node as usize][1]);
    // Nodes are in order, so each rank lands on an amount that has been read.
    let mut values = flow.inbox.received;
    for (index, node) in nodes.iter().enumerate() {
        values[index] = totals[*node as usize][0] + damping * values[*node as usize];
    }
    values.truncate(nodes.len());
    Ok(PerNode { nodes, values })
}

/// The nodes that send along live steps in a round, in order, and what each sends per unit of weight.
#[derive(Default)]
struct Senders {
    nodes: Vec<Node>,
    shares: Vec<f64>,
    weight: f64,
}

impl Senders {
    #[inline]
    fn add(&mut self, node: Node, increment: f64, outlets: &Outlets) {
        if outlets.live.contains(node) {
            let out_weight = outlets.weights[node as usize];
            self.nodes.push(node);
            self.shares.push(increment / out_weight);
            self.weight += out_weight;
        }
    }

    fn clear(&mut self) {
        self.nodes.clear();
        self.shares.clear();
        self.weight = 0.0;
    }
}

/// A bit for each node.
struct NodeBits(Vec<u64>);

impl NodeBits {
    fn new(bound: usize) -> Self {
        Self(vec![0; bound.div_ceil(64)])
    }

    #[inline]
    fn insert(&mut self, node: Node) {
        self.0[node as usize / 64] |= 1 << (node % 64);
    }

    #[inline]
    fn contains(&self, node: Node) -> bool {
        self.0[node as usize / 64] >> (node % 64) & 1 == 1
    }
}

/// Where each node's rank can go.
struct Outlets {
    /// By node, the weight of its edges. Zero outside the scope, so that such a node never sends.
    weights: Vec<f64>,
    /// The nodes with some weight and an edge on a live step. Only they send in every round.
    live: NodeBits,
}

/// What nodes have been sent in a round.
struct Inbox {
    received: Vec<f64>,
    /// The nodes that may have received something.
    reached: NodeBits,
}

impl Inbox {
    /// Hands over each node that was reached, in order, with what it received.
    #[inline]
    fn drain(&mut self, mut take: impl FnMut(Node, f64)) {
        for (index, word) in self.reached.0.iter_mut().enumerate() {
            let mut bits = std::mem::take(word);
            while bits != 0 {
                let node = index * 64 + bits.trailing_zeros() as usize;
                take(node as Node, std::mem::take(&mut self.received[node]));
                bits &= bits - 1;
            }
        }
    }
}

/// Carries shares along edges.
struct Flow<'a> {
    /// The steps that every round follows.
    live: Vec<(&'a Step<'a>, Csr<'a>)>,
    /// Steps that lead only to nodes that never send. One trip at the end carries all their shares.
    to_sinks: Vec<Csr<'a>>,
    /// By edge.
    weights: Option<Vec<f64>>,
    outlets: Outlets,
    /// The weight of active edges above which to pull.
    pull_above: f64,
    inbox: Inbox,
}

impl<'a> Flow<'a> {
    fn new(subgraph: &'a Subgraph<'a>, weight: Option<&str>) -> Result<Self> {
        let bound = subgraph.graph.node_bound() as usize;
        let forward: Vec<_> = subgraph
            .steps
            .iter()
            .map(|step| step.forward.csr())
            .collect::<Result<_>>()?;
        let weights = subgraph.weights(weight)?;
        let mut out_weights = vec![0.0; bound];
        for (step, csr) in subgraph.steps.iter().zip(&forward) {
            if step.stays_inside && weights.is_none() {
                let rows = csr
                    .rows(csr.span())
                    .filter(|(node, _)| subgraph.mask.contains(*node));
                rows.for_each(|(node, slots)| out_weights[node as usize] += slots.len() as f64);
            } else {
                subgraph.for_each_edge(csr, |node, _, slot| {
                    out_weights[node as usize] += weights
                        .as_ref()
                        .map_or(1.0, |weights| weights[csr.edge(slot) as usize]);
                });
            }
        }
        let (mut live, mut to_sinks) = (Vec::new(), Vec::new());
        for (step, csr) in subgraph.steps.iter().zip(forward) {
            match csr
                .targets()
                .iter()
                .all(|target| out_weights[*target as usize] == 0.0)
            {
                true => to_sinks.push(csr),
                false => live.push((step, csr)),
            }
        }
        let mut live_nodes = NodeBits::new(bound);
        for (node, _) in live.iter().flat_map(|(_, csr)| csr.rows(csr.span())) {
            if out_weights[node as usize] > 0.0 {
                live_nodes.insert(node);
            }
        }
        let edges: usize = live.iter().map(|(_, csr)| csr.targets().len()).sum();
        let dense = edges as u64 >= PULL_ROW_LENGTH * subgraph.nodes.len();
        Ok(Self {
            live,
            to_sinks,
            weights,
            pull_above: if dense {
                let sending = (0..)
                    .zip(&out_weights)
                    .filter(|(node, _)| live_nodes.contains(*node));
                sending.map(|(_, weight)| weight).sum::<f64>() / 2.0
            } else {
                f64::INFINITY
            },
            outlets: Outlets {
                weights: out_weights,
                live: live_nodes,
            },
            inbox: Inbox {
                received: vec![0.0; bound],
                reached: NodeBits::new(bound),
            },
        })
    }

    fn send(&mut self, senders: &Senders) -> Result<()> {
        let within = |span: Range<Node>| {
            let [first, end] = [span.start, span.end]
                .map(|bound| senders.nodes.partition_point(|node| *node < bound));
            senders.nodes[first..end]
                .iter()
                .copied()
                .zip(senders.shares[first..end].iter().copied())
        };
        if senders.weight > self.pull_above {
            return self.pull(senders);
        }
        for index in 0..self.live.len() {
            let (_, csr) = self.live[index];
            self.push(
                &csr,
                within(csr.span()).map(|(node, share)| (csr.slots(node), share)),
            );
        }
        Ok(())
    }

    /// `passed` gives all the rank that a node has passed on.
    fn send_to_sinks(&mut self, passed: impl Fn(Node) -> f64) {
        let out_weights = std::mem::take(&mut self.outlets.weights);
        for csr in std::mem::take(&mut self.to_sinks) {
            let rows = csr
                .rows(csr.span())
                .filter(|(node, _)| out_weights[*node as usize] > 0.0);
            self.push(
                &csr,
                rows.map(|(node, slots)| (slots, passed(node) / out_weights[node as usize])),
            );
        }
    }

    /// Sends a share along each range of slots.
    fn push(&mut self, csr: &Csr, rows: impl Iterator<Item = (Range<usize>, f64)>) {
        let (received, reached) = (&mut self.inbox.received[..], &mut self.inbox.reached);
        let mut deliver = |target: Node, amount| {
            received[target as usize] += amount;
            reached.insert(target);
        };
        for (slots, share) in rows {
            let targets = csr.targets()[slots.clone()].iter();
            match &self.weights {
                None => targets.for_each(|target| deliver(*target, share)),
                Some(weights) => targets.zip(slots).for_each(|(target, slot)| {
                    deliver(*target, share * weights[csr.edge(slot) as usize])
                }),
            }
        }
    }

    fn pull(&mut self, senders: &Senders) -> Result<()> {
        let backward: Vec<_> = self
            .live
            .iter()
            .map(|(step, _)| step.backward.csr())
            .collect::<Result<_>>()?;
        let Inbox {
            received,
            reached: NodeBits(reached),
        } = &mut self.inbox;
        let mut shares = vec![0.0; received.len()];
        for (node, share) in senders.nodes.iter().zip(&senders.shares) {
            shares[*node as usize] = *share;
        }
        received
            .par_chunks_mut(CHUNK)
            .enumerate()
            .for_each(|(index, received)| {
                let first = (index * CHUNK) as Node;
                for csr in &backward {
                    for (node, slots) in csr.rows(first..first + received.len() as Node) {
                        let sent = csr.targets()[slots.clone()]
                            .iter()
                            .map(|source| shares[*source as usize]);
                        received[(node - first) as usize] += match &self.weights {
                            None => sent.sum::<f64>(),
                            Some(weights) => sent
                                .zip(slots)
                                .map(|(share, slot)| share * weights[csr.edge(slot) as usize])
                                .sum(),
                        };
                    }
                }
            });
        reached.fill(u64::MAX);
        let spare_bits = reached.len() * 64 - received.len();
        if let Some(last) = reached.last_mut() {
            *last >>= spare_bits;
        }
        Ok(())
    }
}
