//! The methods that score what an actor is not yet known to use or attack.

use quipu_engine::Node;

use super::network::Network;
use super::{Kind, Material, Method};

/// The blend is a log-linear model. `fit.rs` finds its weights.
#[derive(Clone, Copy, Debug)]
pub struct Weights {
    pub popularity: f64,
    pub unclaimed: f64,
    pub other_links: f64,
    pub overlap: f64,
    pub resemblance: f64,
    pub peers: f64,
}

impl Weights {
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Targets | Kind::Locations => VICTIMS,
            Kind::Techniques => TECHNIQUES,
            Kind::Malware | Kind::Tools | Kind::Software | Kind::Vulnerabilities => SOFTWARE,
        }
    }
}

/// Software is often one actor's own, so what it resembles counts most.
const SOFTWARE: Weights = Weights {
    popularity: 1.55,
    unclaimed: 3.63,
    other_links: -0.93,
    overlap: 18.57,
    resemblance: 15.48,
    peers: 0.75,
};

/// Most techniques are shared, so having no actor yet speaks for none.
const TECHNIQUES: Weights = Weights {
    popularity: 0.58,
    unclaimed: -0.19,
    other_links: -0.35,
    overlap: 6.94,
    resemblance: 13.19,
    peers: 0.6,
};

/// A few sectors and countries are most actors' victims.
const VICTIMS: Weights = Weights {
    popularity: 1.24,
    unclaimed: 0.28,
    other_links: 0.12,
    overlap: 0.91,
    resemblance: 2.12,
    peers: 0.45,
};

/// The share of an actor's peers that any candidate is credited with.
const PEERS_FLOOR: f64 = 0.005;
/// How many of the most similar actors count.
const PEERS: usize = 200;
/// How many of the things that an actor has, rarest first, are compared with the candidates.
const EXAMPLES: usize = 100;
const NO_PLACE: u32 = u32::MAX;

/// Scores one kind of entity, for any actor.
pub struct Scorer<'a> {
    pub network: &'a Network<'a>,
    pub kind: Kind,
    /// The entities of the kind that have a link. One without is unknown as far as the network goes.
    pub candidates: Vec<Node>,
    /// Each node's place among the candidates.
    places: Vec<u32>,
    /// The part of each candidate's blend that is the same for every actor.
    priors: Vec<f64>,
    weights: Weights,
    sums: Vec<f64>,
}

/// What speaks for one candidate.
#[derive(Clone, Copy, Default)]
pub struct Signals {
    common_neighbors: f64,
    adamic_adar: f64,
    /// The shared neighbours, each divided among the actors that have it.
    overlap: f64,
    /// The share of the actor's peers that have it, weighted by their similarity.
    peers: f64,
    /// Its mean squared similarity to what the actor has of the same kind.
    resemblance: f64,
    /// Whichever of those it is most like, and how much.
    pub likest: Option<(Node, f64)>,
}

/// The signals for one actor.
pub struct Assessment {
    /// For each candidate.
    pub signals: Vec<Signals>,
    /// The most similar actors first.
    pub peers: Vec<(Node, f64)>,
    degree: usize,
}

impl<'a> Scorer<'a> {
    pub(super) fn new(network: &'a Network<'a>, material: &Material) -> Self {
        Self::with_weights(network, material, Weights::of(material.kind))
    }

    pub(super) fn with_weights(
        network: &'a Network<'a>,
        material: &Material,
        weights: Weights,
    ) -> Self {
        let is_known = |node: &Node| network.degree(*node) > 0;
        let candidates: Vec<_> = material.of_kind.iter().copied().filter(is_known).collect();
        let mut places = vec![NO_PLACE; network.nodes().len()];
        for (place, &node) in candidates.iter().enumerate() {
            places[node as usize] = place as u32;
        }
        let prior = |&node: &Node| {
            let actors = f64::from(network.actors(node));
            weights.popularity * actors.ln_1p()
                + weights.unclaimed * f64::from(actors == 0.0)
                + weights.other_links * (network.degree(node) as f64 - actors).ln_1p()
        };
        Self {
            network,
            kind: material.kind,
            priors: candidates.iter().map(prior).collect(),
            candidates,
            weights,
            sums: vec![0.0; places.len()],
            places,
        }
    }

    pub fn place(&self, node: Node) -> Option<usize> {
        place(&self.places, node)
    }

    pub fn assess(&mut self, actor: Node) -> Assessment {
        let (network, places) = (self.network, &self.places);
        let beside = |node| {
            let around = network.neighbours(node).iter();
            around.filter_map(|&one| place(places, one))
        };
        let mut signals = vec![Signals::default(); self.candidates.len()];

        for &shared in network.neighbours(actor) {
            let adamic_adar = (network.degree(shared) as f64).ln().recip();
            let overlap = f64::from(network.actors(shared).max(1)).recip();
            for place in beside(shared) {
                signals[place].common_neighbors += 1.0;
                signals[place].adamic_adar += adamic_adar;
                signals[place].overlap += overlap;
            }
        }

        let mut peers = network.alike(actor, |one| network.is_actor(one), &mut self.sums);
        peers.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        peers.truncate(PEERS);
        let total: f64 = peers.iter().map(|peer| peer.1.powi(3)).sum();
        for &(peer, similarity) in &peers {
            beside(peer).for_each(|place| signals[place].peers += similarity.powi(3) / total);
        }

        let mut examples: Vec<_> = beside(actor).map(|place| self.candidates[place]).collect();
        examples.sort_unstable_by_key(|&example| (network.degree(example), example));
        examples.truncate(EXAMPLES);
        let is_candidate = |node| place(places, node).is_some();
        for &example in &examples {
            for (other, similarity) in network.alike(example, is_candidate, &mut self.sums) {
                let signals = &mut signals[places[other as usize] as usize];
                signals.resemblance += similarity.powi(2) / (examples.len() + 1) as f64;
                if signals.likest.is_none_or(|likest| similarity > likest.1) {
                    signals.likest = Some((example, similarity));
                }
            }
        }
        Assessment {
            signals,
            peers,
            degree: network.degree(actor),
        }
    }

    /// The score of each candidate. The blend's are logarithms.
    pub fn scores(&self, assessment: &Assessment, method: Method) -> Vec<f64> {
        let score = |(place, signals): (usize, &Signals)| match method {
            Method::Blend => self.blend(place, signals, assessment.degree),
            Method::SimilarActors => signals.peers,
            Method::AdamicAdar => signals.adamic_adar,
            Method::CommonNeighbors => signals.common_neighbors,
            Method::Popular => f64::from(self.network.actors(self.candidates[place])),
        };
        assessment.signals.iter().enumerate().map(score).collect()
    }

    fn blend(&self, place: usize, signals: &Signals, actor_degree: usize) -> f64 {
        let mut score = self.priors[place] + self.weights.resemblance * signals.resemblance.sqrt();
        if signals.peers > 0.0 {
            score += self.weights.peers * (signals.peers / PEERS_FLOOR).ln_1p();
        }
        if signals.overlap > 0.0 {
            let sizes = (self.network.degree(self.candidates[place]) + 1) * (actor_degree + 1);
            score += self.weights.overlap * (signals.overlap / (sizes as f64).sqrt()).sqrt();
        }
        score
    }
}

fn place(places: &[u32], node: Node) -> Option<usize> {
    let place = places[node as usize];
    (place != NO_PLACE).then_some(place as usize)
}
