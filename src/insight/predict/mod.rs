//! What an actor is likely to use or attack next, and why.

mod backtest;
#[cfg(test)]
mod fit;
mod network;
mod score;

use quipu_engine::{Direction, Edge, Node, RoaringBitmap};
use serde::Serialize;

pub use self::backtest::{Backtest, Holdout, MethodScore};
use self::network::Network;
use self::score::{Assessment, Scorer};
use super::Entity;
use super::reader::{ACTOR, HAS_ALIAS, INDICATES, ORIGINATES_FROM, Reader};
use crate::{Result, Snapshot};

/// How many similar actors a prediction names, and how many shared nodes for each.
const NAMED: usize = 3;
/// The least cosine at which a prediction is said to resemble something.
const RESEMBLES: f64 = 0.15;

/// What to predict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
#[non_exhaustive]
pub enum Kind {
    /// Sectors and named victims.
    #[default]
    Targets,
    /// The countries and regions of victims.
    Locations,
    /// Malware.
    Malware,
    /// Tools.
    Tools,
    /// Malware and tools in one ranking.
    Software,
    /// ATT&CK techniques.
    Techniques,
    /// Vulnerabilities.
    Vulnerabilities,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 7] = [
        Self::Targets,
        Self::Locations,
        Self::Malware,
        Self::Tools,
        Self::Software,
        Self::Techniques,
        Self::Vulnerabilities,
    ];

    fn is_victim(self) -> bool {
        matches!(self, Self::Targets | Self::Locations)
    }

    fn labels(self) -> &'static [&'static str] {
        match self {
            Self::Targets => &["Target"],
            Self::Locations => &["Location"],
            Self::Malware => &["Malware"],
            Self::Tools => &["Tool"],
            Self::Software => &["Malware", "Tool"],
            Self::Techniques => &["Technique"],
            Self::Vulnerabilities => &["Vulnerability"],
        }
    }
}

/// Its name on the command line and in JSON.
impl From<Kind> for &'static str {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Targets => "targets",
            Kind::Locations => "locations",
            Kind::Malware => "malware",
            Kind::Tools => "tools",
            Kind::Software => "software",
            Kind::Techniques => "techniques",
            Kind::Vulnerabilities => "vulnerabilities",
        }
    }
}

/// How candidates are scored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
#[non_exhaustive]
pub enum Method {
    /// Popularity, similar actors, shared nodes and resemblance to what the actor has, weighed
    /// together. The scores of all candidates add up to 1.
    #[default]
    Blend,
    /// The share of the other actors that have it, weighted by their similarity to this one.
    SimilarActors,
    /// The sum of 1 / ln(degree) over the shared nodes.
    AdamicAdar,
    /// The number of shared nodes.
    CommonNeighbors,
    /// The number of actors that have it: the guess to beat.
    Popular,
}

impl Method {
    /// Every method.
    pub const ALL: [Self; 5] = [
        Self::Blend,
        Self::SimilarActors,
        Self::AdamicAdar,
        Self::CommonNeighbors,
        Self::Popular,
    ];
}

/// Its name on the command line and in JSON.
impl From<Method> for &'static str {
    fn from(method: Method) -> Self {
        match method {
            Method::Blend => "blend",
            Method::SimilarActors => "similar-actors",
            Method::AdamicAdar => "adamic-adar",
            Method::CommonNeighbors => "common-neighbors",
            Method::Popular => "popular",
        }
    }
}

/// Something that an actor is not known to use or attack, with the reasons to think that it may.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Prediction {
    /// What is predicted.
    #[serde(flatten)]
    pub entity: Entity,
    /// Its score by the chosen [`Method`].
    pub score: f64,
    /// The names of the nodes that are linked to both it and the actor, the rarest first.
    pub shared: Vec<String>,
    /// The most similar actors that have it.
    pub similar_actors: Vec<Peer>,
    /// The name of a means of attack that the actor has, if it is much like that.
    pub resembles: Option<String>,
    /// How many actors have it.
    pub actors: u32,
}

/// An actor that is like the one whom a prediction is for.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Peer {
    /// Its name.
    pub name: String,
    /// The names of the rarest few nodes that both are linked to.
    pub shared: Vec<String>,
}

impl Snapshot {
    /// The likeliest entities of a kind that an actor has no fact about yet, best first.
    ///
    /// ```
    /// use quipu::insight::{Kind, Method};
    ///
    /// let database = quipu::Options::new().in_memory()?;
    /// database.query("CREATE (:ThreatActor {name: 'FIN7'})-[:hasAssociatedMalware]->
    ///     (:Malware {name: 'Lizar'})-[:hasTargetedField]->(:Target {name: 'retail'})").run()?;
    /// let graph = database.snapshot()?;
    /// let actor = graph.entity_named("fin 7", Some("ThreatActor"))?;
    /// let next = graph.predict(&actor, Kind::Targets, Method::default(), 10)?;
    /// assert_eq!((&*next[0].entity.name, &*next[0].shared[0]), ("retail", "Lizar"));
    /// # Ok::<(), quipu::Error>(())
    /// ```
    pub fn predict(
        &self,
        actor: &Entity,
        kind: Kind,
        method: Method,
        limit: usize,
    ) -> Result<Vec<Prediction>> {
        let reader = Reader::new(self)?;
        let actor = reader.node_of(actor)?;
        let material = Material::read(&reader, kind)?;
        let network = Network::new(material.links.iter().map(|l| l.ends), &material.is_actor);
        let mut scorer = Scorer::new(&network, &material);
        let assessment = scorer.assess(actor);

        let mut own = network.neighbours(actor).to_vec();
        own.sort_unstable();
        let scores = scorer.scores(&assessment, method);
        let mut ranked: Vec<_> = scorer.candidates.iter().copied().zip(scores).collect();
        let mut known: RoaringBitmap = own.iter().collect();
        for (&node, direction) in own
            .iter()
            .flat_map(|node| Direction::BOTH.map(|way| (node, way)))
        {
            known.extend(reader.linked(node, HAS_ALIAS, direction)?.nodes());
        }
        ranked.retain(|(node, _)| !known.contains(*node));
        if method == Method::Blend {
            share_out(&mut ranked);
        }
        ranked.retain(|candidate| candidate.1 > 0.0);
        let explain = |(node, score)| explain(&reader, &scorer, &assessment, &own, node, score);
        reader
            .best(ranked, limit)?
            .into_iter()
            .map(explain)
            .collect()
    }
}

/// Turns logarithms into shares of 1.
fn share_out(scores: &mut [(Node, f64)]) {
    let highest = scores.iter().map(|one| one.1).fold(f64::MIN, f64::max);
    scores
        .iter_mut()
        .for_each(|one| one.1 = (one.1 - highest).exp());
    let total: f64 = scores.iter().map(|one| one.1).sum();
    scores.iter_mut().for_each(|one| one.1 /= total);
}

/// `own` holds the actor's neighbours, sorted.
fn explain(
    reader: &Reader,
    scorer: &Scorer,
    assessment: &Assessment,
    own: &[Node],
    node: Node,
    score: f64,
) -> Result<Prediction> {
    let network = scorer.network;
    let shared = |node, limit| {
        let around = network.neighbours(node).iter().copied();
        let shared = around.filter(|one| own.binary_search(one).is_ok());
        reader.names(reader.rarest(shared.collect::<RoaringBitmap>(), limit)?)
    };
    let peers = assessment.peers.iter().map(|peer| peer.0);
    let peers = peers.filter(|&peer| network.neighbours(peer).contains(&node));
    let describe = |peer| {
        Ok(Peer {
            name: reader.name(peer)?.to_owned(),
            shared: shared(peer, NAMED)?,
        })
    };
    let likest = scorer
        .place(node)
        .and_then(|place| assessment.signals[place].likest);
    let likest = likest.filter(|one| one.1 >= RESEMBLES && !scorer.kind.is_victim());
    Ok(Prediction {
        entity: reader.entity(node)?,
        score,
        shared: shared(node, usize::MAX)?,
        similar_actors: peers.take(NAMED).map(describe).collect::<Result<_>>()?,
        resembles: reader.names(likest.map(|one| one.0))?.pop(),
        actors: network.actors(node),
    })
}

/// All that is read from the graph to predict one kind.
struct Material {
    kind: Kind,
    links: Vec<Link>,
    is_actor: Vec<bool>,
    /// In order.
    of_kind: Vec<Node>,
}

/// A fact, however many edges repeat it.
struct Link {
    /// The subject and the object.
    ends: [Node; 2],
    edge: Edge,
}

impl Material {
    fn read(reader: &Reader, kind: Kind) -> Result<Self> {
        let graph = reader.graph;
        let mut links = Vec::<Link>::new();
        // An actor's home is none of its victims, indicators say how well malware is documented
        // and not what it is like, and another name for a known fact is no prediction.
        for edge_type in reader.fact_types_but(&[ORIGINATES_FROM, INDICATES, HAS_ALIAS]) {
            let csr = graph.adjacency(edge_type, Direction::Out).csr()?;
            for (subject, slots) in csr.rows(csr.span()) {
                for slot in slots {
                    let ends = [subject, csr.targets()[slot]];
                    if ends[0] != ends[1] && links.last().is_none_or(|last| last.ends != ends) {
                        let edge = csr.edge(slot);
                        links.push(Link { ends, edge });
                    }
                }
            }
        }
        let mut is_actor = vec![false; graph.node_bound() as usize];
        for actor in reader.labelled(&[ACTOR])? {
            is_actor[actor as usize] = true;
        }
        Ok(Self {
            kind,
            links,
            is_actor,
            of_kind: reader.labelled(kind.labels())?.iter().collect(),
        })
    }
}
