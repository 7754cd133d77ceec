//! The analyst's evidence: one stored verdict for each entity or fact that they have ruled on.
//!
//! A later verdict replaces the earlier one, so the corrections are a set and not a history, and
//! derivation need not know their order.

use quipu_engine::{Graph, Node, Transaction, Value};

use crate::Ontology;
use crate::access::{self, Access, Properties};
use crate::claim::{Identity, Topic};
use crate::error::{Error, Result};
use crate::layout::{self, CORRECTION, KEY};

const INTO_KEY: &str = "into_key";

/// What the analyst says of an entity or a fact.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// It exists, whatever the reports say.
    Hold(Hold),
    /// The name means this other entity, which is held.
    Merge(Identity),
    /// It does not exist, whatever the reports say.
    Reject,
}

/// The terms on which an entity or a fact is held.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Hold {
    /// Whether the analyst made it, rather than changed or built on one that was there.
    pub created: bool,
    /// The properties that the analyst chose. A null stands for one that they removed.
    pub set: Properties,
}

impl Verdict {
    pub fn into_hold(self) -> Option<Hold> {
        match self {
            Self::Hold(hold) => Some(hold),
            _ => None,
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

    /// The correction about exactly this topic.
    pub fn about(graph: &Graph, ontology: &Ontology, topic: &T) -> Result<Option<Self>> {
        let mut found = Self::with_key(graph, &topic.key(ontology))?.into_iter();
        Ok(found.find(|correction| correction.about.is(topic, ontology)))
    }

    /// The rejections of this topic, however it was spelled and labelled then.
    pub fn rejections(graph: &Graph, ontology: &Ontology, topic: &T) -> Result<Vec<Self>> {
        let mut found = Self::with_key(graph, &topic.key(ontology))?;
        found.retain(|one| one.verdict == Verdict::Reject && one.about.is_like(topic, ontology));
        Ok(found)
    }

    fn read(graph: &Graph, nodes: Vec<Node>) -> Result<Vec<Self>> {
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

/// The terms on which the analyst holds this topic, if they do.
pub(crate) fn hold_on(
    graph: &Graph,
    ontology: &Ontology,
    topic: &impl Topic,
) -> Result<Option<Hold>> {
    Ok(Correction::about(graph, ontology, topic)?.and_then(|found| found.verdict.into_hold()))
}

/// Stores a verdict in place of any earlier one on the same topic.
pub(crate) fn record(
    tx: &mut Transaction,
    ontology: &Ontology,
    topic: &impl Topic,
    verdict: &Verdict,
) -> Result<()> {
    if let Some(earlier) = Correction::about(tx, ontology, topic)? {
        if earlier.verdict == *verdict {
            return Ok(());
        }
        tx.delete_node(earlier.node)?;
    }
    let mut properties = vec![
        (KEY, topic.key(ontology).into()),
        ("about", topic.to_values().into()),
        ("made", access::now()),
    ];
    let action = match verdict {
        Verdict::Hold(Hold { created, set }) => {
            let pair =
                |(key, value): (&String, &Value)| vec![key.as_str().into(), value.clone()].into();
            properties.push(("set", Value::List(set.iter().map(pair).collect())));
            if *created { "create" } else { "keep" }
        }
        Verdict::Merge(into) => {
            layout::ensure_index(tx, CORRECTION, INTO_KEY)?;
            properties.push(("into", into.to_values().into()));
            properties.push((INTO_KEY, into.key(ontology).into()));
            "merge"
        }
        Verdict::Reject => "reject",
    };
    properties.push(("action", action.into()));
    access::create(tx, CORRECTION, properties)?;
    Ok(())
}

fn read_verdict(graph: &Graph, node: Node) -> Result<Verdict> {
    let pair = |pair: Value| match pair {
        Value::List(pair) => Some((pair.first()?.as_str()?.to_owned(), pair.get(1)?.clone())),
        _ => None,
    };
    let verdict = match graph.get(node, "action")?.as_str() {
        Some(action @ ("create" | "keep")) => {
            let set: Option<_> = access::list(graph.get(node, "set")?)
                .into_iter()
                .map(pair)
                .collect();
            let created = action == "create";
            set.map(|set| Verdict::Hold(Hold { created, set }))
        }
        Some("merge") => {
            Identity::from_values(&access::list(graph.get(node, "into")?)).map(Verdict::Merge)
        }
        Some("reject") => Some(Verdict::Reject),
        _ => None,
    };
    verdict.ok_or(Error::Malformed(CORRECTION))
}
