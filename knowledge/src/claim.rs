//! Entities and facts by their names, as evidence refers to them, and by their nodes.

use std::fmt;

use quipu_engine::{Direction, Edge, Graph, KeyId, Node, Value};
use serde::{Deserialize, Serialize};

use crate::access::{self, Access};
use crate::derive::Located;
use crate::error::{Error, Result};
use crate::layout::{OBJECT, STATEMENT, STATES, SUBJECT};
use crate::{Ontology, Relation, Statement};

/// In place of a label: all those whose names match loosely.
pub(crate) const ANY_LABEL: &str = "*";

/// What evidence can be about: an [`Identity`] or a [`Claim`].
pub(crate) trait Topic: Sized {
    /// What it shares with every topic that is like it, and by which it is found.
    fn key(&self, ontology: &Ontology) -> String;
    /// Whether the two are the same.
    fn is(&self, other: &Self, ontology: &Ontology) -> bool;
    /// Whether the two differ at most in spelling and in labels of one kind.
    fn is_like(&self, other: &Self, ontology: &Ontology) -> bool;
    /// The stored form.
    fn to_values(&self) -> Vec<Value>;
    fn from_values(values: &[Value]) -> Option<Self>;
}

/// A name with its label: as a source wrote it, or as an entity bears it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub label: String,
    pub name: String,
}

impl Identity {
    pub fn new(label: &str, name: &str) -> Self {
        Self {
            label: label.to_owned(),
            name: name.to_owned(),
        }
    }

    /// Whether it stands for the name under every loose label, as only a rejection's can.
    pub fn has_any_label(&self) -> bool {
        self.label == ANY_LABEL
    }

    /// One for each entity label of a node; none if the node does not exist.
    pub fn of_node(graph: &Graph, ontology: &Ontology, node: Node) -> Result<Vec<Self>> {
        if node >= graph.node_bound() || !graph.has_node(node)? {
            return Ok(Vec::new());
        }
        let Some(name) = graph.node_property(node, KeyId::NAME)?.as_str() else {
            return Ok(Vec::new());
        };
        let labels = graph.labels(node)?.into_iter();
        Ok(labels
            .map(|label| graph.catalog().label_name(label))
            .filter(|label| ontology.entity(label).is_some())
            .map(|label| Self::new(label, name))
            .collect())
    }

    /// The node that bears exactly this label and name.
    pub fn node(&self, graph: &Graph) -> Result<Option<Node>> {
        graph.find_one(&self.label, "name", &self.name)
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.has_any_label() {
            true => f.write_str(&self.name),
            false => write!(f, "{}:{}", self.label, self.name),
        }
    }
}

impl Topic for Identity {
    fn key(&self, ontology: &Ontology) -> String {
        ontology.name_key(&self.label, &self.name)
    }

    fn is(&self, other: &Self, _: &Ontology) -> bool {
        self == other
    }

    fn is_like(&self, other: &Self, ontology: &Ontology) -> bool {
        (self.has_any_label() || ontology.are_akin(&self.label, &other.label))
            && self.key(ontology) == other.key(ontology)
    }

    fn to_values(&self) -> Vec<Value> {
        vec![self.label.as_str().into(), self.name.as_str().into()]
    }

    fn from_values(values: &[Value]) -> Option<Self> {
        match values {
            [label, name] => Some(Self::new(label.as_str()?, name.as_str()?)),
            _ => None,
        }
    }
}

/// A fact by the names of its ends.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Claim {
    pub subject: Identity,
    pub relation: String,
    pub object: Identity,
}

impl Claim {
    pub fn of_statement(statement: &Statement) -> Self {
        Self {
            subject: Identity::new(&statement.subject_label, &statement.subject),
            relation: statement.relation.clone(),
            object: Identity::new(&statement.object_label, &statement.object),
        }
    }

    /// What a stored statement says, in its source's words.
    pub fn written_in(graph: &Graph, statement: Node) -> Result<Self> {
        Self::from_values(&access::list(graph.get(statement, "written")?))
            .ok_or(Error::Malformed(STATEMENT))
    }

    /// The key of the claims between names with these keys.
    pub fn key_of(one: &str, other: &str) -> String {
        [one.min(other), one.max(other)].join("\t")
    }

    /// What it says of the entities that its ends mean, if the ontology has a relation for that.
    /// It says nothing if two names have become one.
    pub fn between<'o>(
        &self,
        ontology: &'o Ontology,
        subject: &Located,
        object: &Located,
    ) -> Option<Fact<'o>> {
        let (from, to) = (&subject.entity.label, &object.entity.label);
        let relation = ontology.restate(from, &self.relation, to)?;
        (subject.node != object.node || self.subject == self.object)
            .then(|| Fact::new(subject.node, relation, object.node))
    }

    fn has_ends_of(
        &self,
        other: &Self,
        ontology: &Ontology,
        same: impl Fn(&Identity, &Identity) -> bool,
    ) -> bool {
        let symmetric = ontology
            .relation(&self.relation)
            .is_some_and(|r| r.symmetric);
        (same(&self.subject, &other.subject) && same(&self.object, &other.object))
            || (symmetric
                && same(&self.subject, &other.object)
                && same(&self.object, &other.subject))
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.subject, self.relation, self.object)
    }
}

impl Topic for Claim {
    fn key(&self, ontology: &Ontology) -> String {
        Self::key_of(&self.subject.key(ontology), &self.object.key(ontology))
    }

    fn is(&self, other: &Self, ontology: &Ontology) -> bool {
        self.relation == other.relation && self.has_ends_of(other, ontology, Identity::eq)
    }

    fn is_like(&self, other: &Self, ontology: &Ontology) -> bool {
        let verb = |claim: &Self| ontology.relation(&claim.relation).map(Relation::verb);
        verb(self) == verb(other)
            && self.has_ends_of(other, ontology, |a, b| a.is_like(b, ontology))
    }

    fn to_values(&self) -> Vec<Value> {
        let relation = vec![self.relation.as_str().into()];
        [self.subject.to_values(), relation, self.object.to_values()].concat()
    }

    fn from_values(values: &[Value]) -> Option<Self> {
        Some(Self {
            subject: Identity::from_values(values.get(..2)?)?,
            relation: values.get(2)?.as_str()?.to_owned(),
            object: Identity::from_values(&values[3..])?,
        })
    }
}

/// A fact by the nodes of its ends, whether or not its edge exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fact<'o> {
    pub subject: Node,
    pub relation: &'o str,
    pub object: Node,
    symmetric: bool,
}

impl<'o> Fact<'o> {
    pub fn new(subject: Node, relation: &'o Relation, object: Node) -> Self {
        let swap = relation.symmetric && object < subject;
        let (subject, object) = if swap {
            (object, subject)
        } else {
            (subject, object)
        };
        Self {
            subject,
            relation: &relation.name,
            object,
            symmetric: relation.symmetric,
        }
    }

    /// The fact that an edge is or was, unless it is provenance.
    pub fn of_edge(graph: &Graph, ontology: &'o Ontology, edge: Edge) -> Result<Option<Self>> {
        let info = graph.edge(edge)?;
        let relation = ontology.relation(graph.catalog().type_name(info.edge_type));
        Ok(relation.map(|relation| Self::new(info.source, relation, info.target)))
    }

    /// The fact that a stored statement is linked to.
    pub fn of_statement(graph: &Graph, ontology: &'o Ontology, node: Node) -> Result<Option<Self>> {
        let subject = graph.first_linked(node, SUBJECT, Direction::Out)?;
        let object = graph.first_linked(node, OBJECT, Direction::Out)?;
        let relation = graph.get(node, "relation")?.as_str();
        let relation = relation.and_then(|name| ontology.relation(name));
        Ok(match (subject, relation, object) {
            (Some(subject), Some(relation), Some(object)) => {
                Some(Self::new(subject, relation, object))
            }
            _ => None,
        })
    }

    /// The facts that a report or an import supports, once for each statement.
    pub fn all_stated_by(graph: &Graph, ontology: &'o Ontology, source: Node) -> Result<Vec<Self>> {
        let mut facts = Vec::new();
        for &statement in graph.linked(source, STATES, Direction::Out)?.nodes() {
            facts.extend(Self::of_statement(graph, ontology, statement)?);
        }
        Ok(facts)
    }

    /// The fact by the names that its ends have in `graph`; none if an end is gone.
    pub fn claim(&self, graph: &Graph, ontology: &Ontology) -> Result<Option<Claim>> {
        let objects = Identity::of_node(graph, ontology, self.object)?;
        for subject in Identity::of_node(graph, ontology, self.subject)? {
            let fits = |to: &&Identity| ontology.allows(&subject.label, self.relation, &to.label);
            if let Some(object) = objects.iter().find(fits) {
                return Ok(Some(Claim {
                    subject,
                    relation: self.relation.to_owned(),
                    object: object.clone(),
                }));
            }
        }
        Ok(None)
    }

    /// Its edges: one, unless an analyst has drawn it twice.
    pub fn edges(&self, graph: &Graph) -> Result<Vec<Edge>> {
        let mut edges = Vec::new();
        for (from, to) in self.readings() {
            edges.extend(graph.between(from, self.relation, to)?);
        }
        Ok(edges)
    }

    /// Its ends, and both ways round if it is symmetric.
    pub fn readings(&self) -> impl Iterator<Item = (Node, Node)> + use<> {
        let both = self.symmetric && self.subject != self.object;
        [(self.subject, self.object), (self.object, self.subject)]
            .into_iter()
            .take(1 + usize::from(both))
    }
}
