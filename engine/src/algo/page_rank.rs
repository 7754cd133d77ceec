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
    let mut ranks = vec![0.0; graph.node_bound() as usize];
    let mut senders = Senders::default();
    for node in if sources.is_empty() { &nodes } else { &sources } {
        ranks[*node as usize] = 1.0 - damping;
        senders.add(*node, 1.0 - damping, flow.out_weights[*node as usize]);
    }
    for _ in 1..options.max_iterations {
        if senders.nodes.is_empty() {
            break;
        }
        subgraph.check_cancelled()?;
        flow.send(&senders)?;
        senders.clear();
        flow.receive(|node, received, out_weight| {
            let increment = damping * received;
            ranks[node as usize] += increment;
            if increment > options.tolerance {
                senders.add(node, increment, out_weight);
            }
        });
    }
    flow.send_to_sinks();
    flow.receive(|node, received, _| ranks[node as usize] += damping * received);
    // Nodes are in order, so each rank moves down or stays.
    for (index, node) in nodes.iter().enumerate() {
        ranks[index] = ranks[*node as usize];
    }
    ranks.truncate(nodes.len());
    Ok(PerNode {
        nodes,
        values: ranks,
    })
}

/// The nodes that send in a round, in order, and what each sends per unit of weight.
#[derive(Default)]
struct Senders {
    nodes: Vec<Node>,
    shares: Vec<f64>,
    weight: f64,
}

impl Senders {
    #[inline]
    fn add(&mut self, node: Node, increment: f64, out_weight: f64) {
        if out_weight > 0.0 {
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

/// Carries shares along edges.
struct Flow<'a> {
    /// The steps that every round follows.
    live: Vec<(&'a Step<'a>, Csr<'a>)>,
    /// Steps that lead only to nodes that never send. One trip at the end carries all their shares.
    to_sinks: Vec<Csr<'a>>,
    /// By node, the sum of its shares so far, if there are such steps.
    sent: Vec<f64>,
    /// By edge.
    weights: Option<Vec<f64>>,
    /// By node. Zero outside the scope, so that such a node never sends.
    out_weights: Vec<f64>,
    /// The weight of active edges above which to pull.
    pull_above: f64,
    received: Vec<f64>,
    /// A bit for each node that may have received something.
    reached: Vec<u64>,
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
        let edges: usize = live.iter().map(|(_, csr)| csr.targets().len()).sum();
        let dense = edges as u64 >= PULL_ROW_LENGTH * subgraph.nodes.len();
        Ok(Self {
            live,
            sent: vec![0.0; if to_sinks.is_empty() { 0 } else { bound }],
            to_sinks,
            weights,
            pull_above: if dense {
                out_weights.iter().sum::<f64>() / 2.0
            } else {
                f64::INFINITY
            },
            out_weights,
            received: vec![0.0; bound],
            reached: vec![0; bound.div_ceil(64)],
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
        for (node, share) in within(0..self.sent.len() as Node) {
            self.sent[node as usize] += share;
        }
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

    fn send_to_sinks(&mut self) {
        let sent = std::mem::take(&mut self.sent);
        for csr in std::mem::take(&mut self.to_sinks) {
            self.push(
                &csr,
                csr.rows(csr.span())
                    .map(|(node, slots)| (slots, sent[node as usize])),
            );
        }
    }

    /// Sends a share along each range of slots.
    fn push(&mut self, csr: &Csr, rows: impl Iterator<Item = (Range<usize>, f64)>) {
        let (received, reached) = (&mut self.received[..], &mut self.reached[..]);
        let mut deliver = |target: Node, amount| {
            received[target as usize] += amount;
            reached[target as usize / 64] |= 1 << (target % 64);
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
        let mut shares = vec![0.0; self.received.len()];
        for (node, share) in senders.nodes.iter().zip(&senders.shares) {
            shares[*node as usize] = *share;
        }
        self.received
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
        self.reached.fill(u64::MAX);
        let spare_bits = self.reached.len() * 64 - self.received.len();
        if let Some(last) = self.reached.last_mut() {
            *last >>= spare_bits;
        }
        Ok(())
    }

    /// Hands over each node that was reached, in order, with what it received and its out-weight.
    fn receive(&mut self, mut take: impl FnMut(Node, f64, f64)) {
        for (index, word) in self.reached.iter_mut().enumerate() {
            let mut bits = std::mem::take(word);
            while bits != 0 {
                let node = index * 64 + bits.trailing_zeros() as usize;
                take(
                    node as Node,
                    std::mem::take(&mut self.received[node]),
                    self.out_weights[node],
                );
                bits &= bits - 1;
            }
        }
    }
}
