//! The analyst's evidence: their stored verdicts on entities and facts.
//!
//! A topic has at most one hold, which a later one replaces. Other verdicts lie on top of it and of
//! each other, the latest uppermost, so that deleting one brings back what was there before.

use std::collections::BTreeSet;

use quipu_engine::{Graph, Node, Transaction, Value};

use crate::access::{self, Access, Properties};
use crate::claim::{Claim, Identity, Topic};
use crate::error::{Error, Result};
use crate::layout::{self, CORRECTION, KEY};
use crate::{Ontology, Tlp};

const INTO_KEY: &str = "into_key";

/// What the analyst says of an entity or a fact.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// It exists, whatever the sources say.
    Hold(Hold),
    /// The name means what this other name means.
    Merge(Identity),
    /// The name is no alias, whatever imports and earlier merges say.
    Split,
    /// It does not exist, whatever the sources say.
    Reject,
}

/// The terms on which an entity or a fact is held.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Hold {
    pub origin: Origin,
    /// The properties that the analyst chose. A null stands for one that they removed.
    pub set: Properties,
}

/// How something that is held came to be, from the least the analyst's own to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// From a report or an import; the analyst changed it or built on it.
    #[default]
    Derived,
    /// From a bulk load.
    Loaded,
    /// The analyst made it, or gave it its name.
    Created,
}

impl Origin {
    const ACTIONS: [(Self, &str); 3] = [
        (Self::Derived, "keep"),
        (Self::Loaded, "load"),
        (Self::Created, "create"),
    ];
}

impl Hold {
    /// Both holds as one, in which the later has the last word.
    pub fn then(mut self, later: Self) -> Self {
        self.origin = self.origin.max(later.origin);
        self.set.extend(later.set);
        self
    }
}

impl Verdict {
    pub fn as_hold(&self) -> Option<&Hold> {
        match self {
            Self::Hold(hold) => Some(hold),
            _ => None,
        }
    }

    /// The name that a merge leads to.
    pub fn target(&self) -> Option<&Identity> {
        match self {
            Self::Merge(into) => Some(into),
            _ => None,
        }
    }

    /// The stored `action`.
    pub fn action(&self) -> &'static str {
        match self {
            Self::Hold(hold) => Origin::ACTIONS[hold.origin as usize].1,
            Self::Merge(_) => "merge",
            Self::Split => "split",
            Self::Reject => "reject",
        }
    }
}

/// A stored verdict.
#[derive(Clone, Debug)]
pub(crate) struct Correction<T> {
    pub node: Node,
    pub about: T,
    pub verdict: Verdict,
}

impl<T: Topic> Correction<T> {
    /// Every correction about this sort of topic.
    pub fn all(graph: &Graph) -> Result<Vec<Self>> {
        Self::read(graph, graph.all(CORRECTION)?)
    }

    /// Those whose topic has this key.
    pub fn with_key(graph: &Graph, key: &str) -> Result<Vec<Self>> {
        Self::read(graph, graph.find(CORRECTION, KEY, key)?)
    }

    /// The merges into an entity whose name has this key.
    pub fn merged_into(graph: &Graph, key: &str) -> Result<Vec<Self>> {
        Self::read(graph, graph.find(CORRECTION, INTO_KEY, key)?)
    }

    /// The corrections about exactly this topic, oldest first.
    pub fn about(graph: &Graph, ontology: &Ontology, topic: &T) -> Result<Vec<Self>> {
        let mut found = Self::with_key(graph, &topic.key(ontology))?;
        found.retain(|correction| correction.about.is(topic, ontology));
        Ok(found)
    }

    /// The hold on exactly this topic.
    pub fn holding(graph: &Graph, ontology: &Ontology, topic: &T) -> Result<Option<Self>> {
        let mut found = Self::about(graph, ontology, topic)?.into_iter();
        Ok(found.find(|correction| correction.verdict.as_hold().is_some()))
    }

    /// Those of these nodes that are about this sort of topic.
    pub fn read(graph: &Graph, nodes: Vec<Node>) -> Result<Vec<Self>> {
        let mut corrections = Vec::new();
        for node in nodes {
            if let Some(about) = T::from_values(&access::list(graph.get(node, "about")?)) {
                let verdict = read_verdict(graph, node)?;
                corrections.push(Self {
                    node,
                    about,
                    verdict,
                });
            }
        }
        Ok(corrections)
    }
}

impl Correction<Claim> {
    /// The corrections of the facts that have an end with one of these keys.
    pub fn claims_on(graph: &Graph, keys: &BTreeSet<String>) -> Result<Vec<Self>> {
        let mut nodes = Vec::new();
        if let Some(key) = graph.catalog().key(KEY).filter(|_| !keys.is_empty()) {
            let all = graph.all(CORRECTION)?;
            let mut next = all.iter().copied();
            graph.node_column(key).for_each_text(&all, |key| {
                let is_on = ends_of(key.unwrap_or_default()).any(|end| keys.contains(end));
                nodes.extend(next.next().filter(|_| is_on));
            })?;
        }
        Self::read(graph, nodes)
    }
}

/// The keys that may be the ends of a correction's topic, if that is a fact. A key can hold a tab.
pub(crate) fn ends_of(key: &str) -> impl Iterator<Item = &str> {
    let tabs = key.match_indices('\t');
    tabs.flat_map(|(at, _)| [&key[..at], &key[at + 1..]])
}

/// The terms on which the analyst holds exactly this topic, if they do.
pub(crate) fn hold_on(
    graph: &Graph,
    ontology: &Ontology,
    topic: &impl Topic,
) -> Result<Option<Hold>> {
    let found = Correction::holding(graph, ontology, topic)?;
    Ok(found.and_then(|found| found.verdict.as_hold().cloned()))
}

/// The corrections of a name, and the merges into it.
pub(crate) fn naming(graph: &Graph, key: &str) -> Result<Vec<Node>> {
    let mut nodes = graph.find(CORRECTION, KEY, key)?;
    nodes.extend(graph.find(CORRECTION, INTO_KEY, key)?);
    Ok(nodes)
}

/// The marking that a name's corrections inherited when its last source went.
pub(crate) fn marking_of(graph: &Graph, key: &str) -> Result<Option<Tlp>> {
    let mut strictest = None;
    for node in naming(graph, key)? {
        strictest = strictest.max(graph.marking(node, "tlp")?);
    }
    Ok(strictest)
}

/// Gives corrections the marking of a source that they outlive, unless theirs is stricter.
pub(crate) fn mark(tx: &mut Transaction, nodes: Vec<Node>, marking: Option<Tlp>) -> Result<()> {
    for node in nodes {
        let strictest = tx.marking(node, "tlp")?.max(marking);
        tx.set_node_property(node, "tlp", strictest.map(Tlp::name))?;
    }
    Ok(())
}

/// Stores a verdict, and returns its node. A hold takes the place of any earlier hold.
pub(crate) fn record(
    tx: &mut Transaction,
    ontology: &Ontology,
    topic: &impl Topic,
    verdict: &Verdict,
) -> Result<Node> {
    let mut properties = vec![
        (KEY, topic.key(ontology).into()),
        ("action", verdict.action().into()),
        ("about", topic.to_values().into()),
        ("made", access::now()),
    ];
    match verdict {
        Verdict::Hold(Hold { set, .. }) => {
            if let Some(earlier) = Correction::holding(tx, ontology, topic)? {
                if earlier.verdict == *verdict {
                    return Ok(earlier.node);
                }
                properties.push(("tlp", tx.get(earlier.node, "tlp")?.into_owned()));
                tx.delete_node(earlier.node)?;
            }
            let pair =
                |(key, value): (&String, &Value)| vec![key.as_str().into(), value.clone()].into();
            properties.push(("set", Value::List(set.iter().map(pair).collect())));
        }
        Verdict::Merge(into) => {
            layout::ensure_index(tx, CORRECTION, INTO_KEY)?;
            properties.push(("into", into.to_values().into()));
            properties.push((INTO_KEY, into.key(ontology).into()));
        }
        Verdict::Split | Verdict::Reject => {}
    }
    access::create(tx, CORRECTION, properties)
}

fn read_verdict(graph: &Graph, node: Node) -> Result<Verdict> {
    let pair = |pair: Value| match pair {
        Value::List(pair) => Some((pair.first()?.as_str()?.to_owned(), pair.get(1)?.clone())),
        _ => None,
    };
    let verdict = match graph.get(node, "action")?.as_str() {
        Some("merge") => {
            Identity::from_values(&access::list(graph.get(node, "into")?)).map(Verdict::Merge)
        }
        Some("split") => Some(Verdict::Split),
        Some("reject") => Some(Verdict::Reject),
        action => {
            let origin = Origin::ACTIONS
                .iter()
                .find(|(_, name)| Some(*name) == action);
            let pairs = access::list(graph.get(node, "set")?).into_iter();
            let set: Option<_> = pairs.map(pair).collect();
            (origin.zip(set)).map(|(&(origin, _), set)| Verdict::Hold(Hold { origin, set }))
        }
    };
    verdict.ok_or(Error::Malformed(CORRECTION))
}
