//! The facts that prediction may see, as one undirected graph.
//!
//! It is made from a list of links and reads nothing else, so a link that a backtest leaves out can
//! reach no score, whether as a path, a degree or a count.

use quipu_engine::Node;

/// A node with more neighbours than this says next to nothing of how alike any two of them are.
const HUB: usize = 2000;

pub struct Network<'a> {
    /// Where each node's neighbours start, and where the last one's end.
    starts: Vec<u32>,
    neighbours: Vec<Node>,
    is_actor: &'a [bool],
    /// How many of each node's neighbours are actors.
    actors: Vec<u32>,
    /// The length of each node's vector of weighted neighbours.
    lengths: Vec<f64>,
}

impl<'a> Network<'a> {
    /// Takes each link once, and a flag for every node.
    pub fn new(links: impl Iterator<Item = [Node; 2]> + Clone, is_actor: &'a [bool]) -> Self {
        let both_ways = links.flat_map(|[a, b]| [[a, b], [b, a]]);
        let mut starts = vec![0u32; is_actor.len() + 1];
        both_ways.clone().for_each(|[a, _]| starts[a as usize] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut neighbours = vec![0; total as usize];
        both_ways.for_each(|[a, b]| {
            starts[a as usize] -= 1;
            neighbours[starts[a as usize] as usize] = b;
        });
        let mut network = Self {
            starts,
            neighbours,
            is_actor,
            actors: Vec::new(),
            lengths: Vec::new(),
        };
        let weights: Vec<_> = network.nodes().map(|node| network.weight(node)).collect();
        let summarise = |node| {
            let around = network.neighbours(node).iter().map(|&one| one as usize);
            let actors = around.clone().filter(|&one| is_actor[one]).count();
            let square: f64 = around.map(|one| weights[one]).sum();
            (actors as u32, square.sqrt())
        };
        (network.actors, network.lengths) = network.nodes().map(summarise).unzip();
        network
    }

    pub fn nodes(&self) -> std::ops::Range<Node> {
        0..self.is_actor.len() as Node
    }

    pub fn neighbours(&self, node: Node) -> &[Node] {
        let node = node as usize;
        &self.neighbours[self.starts[node] as usize..self.starts[node + 1] as usize]
    }

    pub fn degree(&self, node: Node) -> usize {
        self.neighbours(node).len()
    }

    pub fn is_actor(&self, node: Node) -> bool {
        self.is_actor[node as usize]
    }

    /// How many actors are linked to a node.
    pub fn actors(&self, node: Node) -> u32 {
        self.actors[node as usize]
    }

    /// The wanted nodes that share a neighbour with `node`, each with the cosine of the two
    /// neighbourhoods, in which rare neighbours weigh more. `sums` is all zeros, and is left so.
    pub fn alike(
        &self,
        node: Node,
        is_wanted: impl Fn(Node) -> bool,
        sums: &mut [f64],
    ) -> Vec<(Node, f64)> {
        let mut found = Vec::new();
        let around = self.neighbours(node).iter();
        for &shared in around.filter(|&&shared| self.degree(shared) <= HUB) {
            let weight = self.weight(shared);
            for &other in self.neighbours(shared) {
                if other != node && is_wanted(other) {
                    let sum = &mut sums[other as usize];
                    if *sum == 0.0 {
                        found.push(other);
                    }
                    *sum += weight;
                }
            }
        }
        let cosine = |other: Node| {
            let lengths = self.lengths[node as usize] * self.lengths[other as usize];
            (other, std::mem::take(&mut sums[other as usize]) / lengths)
        };
        found.into_iter().map(cosine).collect()
    }

    fn weight(&self, node: Node) -> f64 {
        (self.degree(node) as f64).sqrt().recip()
    }
}
