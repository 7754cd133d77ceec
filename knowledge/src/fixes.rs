//! The corrections that an analyst makes by name, and the listing and undoing of all corrections.

use std::collections::HashSet;
use std::fmt;

use jiff::Timestamp;
use quipu_engine::{Direction, Graph, Node, NodeId, Reading, Transaction};

use crate::access::{self, Access};
use crate::claim::{ANY_LABEL, Claim, Identity, Topic};
use crate::corrections::{self, Hold, Origin, Verdict};
use crate::derive::{Located, Resolver, Touched, derive};
use crate::error::{Error, Result};
use crate::layout::{self, CORRECTION};
use crate::{Ontology, edits, lookup};

/// A correction to make. A name is any spelling or alias of an entity, after `Label:` if it is
/// ambiguous or not in the graph yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fix<'a> {
    /// A name is no entity. To reject an alias leaves its entity, and its other names, as they are.
    RejectName(&'a str),
    /// A fact is false. The relation may go by any of its names.
    RejectFact {
        /// Where it starts.
        subject: &'a str,
        /// Its type.
        relation: &'a str,
        /// Where it ends.
        object: &'a str,
    },
    /// Two entities are one, which goes by the second name.
    Merge {
        /// The entity that becomes an alias.
        name: &'a str,
        /// The entity that stays.
        into: &'a str,
    },
    /// An alias names an entity of its own.
    Split {
        /// The alias.
        alias: &'a str,
        /// The entity that it is taken from, if that is in doubt. The two may be swapped.
        from: Option<&'a str>,
    },
    /// An entity has another label.
    Relabel {
        /// The entity.
        name: &'a str,
        /// Its new label.
        label: &'a str,
    },
}

impl<'a> Fix<'a> {
    /// The same fix with each of its entities' names replaced.
    pub fn with_names(self, new: impl Fn(&'a str) -> &'a str) -> Self {
        match self {
            Self::RejectName(name) => Self::RejectName(new(name)),
            Self::RejectFact {
                subject,
                relation,
                object,
            } => Self::RejectFact {
                subject: new(subject),
                relation,
                object: new(object),
            },
            Self::Merge { name, into } => Self::Merge {
                name: new(name),
                into: new(into),
            },
            Self::Split { alias, from } => Self::Split {
                alias: new(alias),
                from: from.map(new),
            },
            Self::Relabel { name, label } => Self::Relabel {
                name: new(name),
                label,
            },
        }
    }
}

/// A stored correction, from a [`Fix`] or from a write in Cypher.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Correction {
    /// What undoes it. Later corrections have higher ids.
    pub id: u64,
    /// `reject`, `merge`, `split`, `relabel`, `create` or `set`.
    pub action: &'static str,
    /// The entity as `Label:Name`, or the fact as two of those around its relation.
    pub about: String,
    /// The target of a merge or a relabelling, or the properties that were set.
    pub detail: Option<String>,
    /// When it was made.
    pub made: Option<Timestamp>,
}

impl fmt::Display for Correction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.action, self.about)?;
        let link = match self.action {
            "merge" => "into",
            "relabel" => "as",
            _ => "with",
        };
        (self.detail.iter()).try_for_each(|detail| write!(f, " {link} {detail}"))
    }
}

/// Stores a correction, and derives what follows from it.
pub fn fix(tx: &mut Transaction, ontology: &Ontology, fix: Fix) -> Result<Correction> {
    layout::prepare(tx, ontology)?;
    let mut touched = Touched::default();
    let node = if let Fix::RejectFact {
        subject,
        relation,
        object,
    } = fix
    {
        let (claim, edges) = claim_of(tx, ontology, subject, relation, object)?;
        edits::adopt(tx, ontology, None, edges)?;
        touched.claims.push(claim.clone());
        corrections::record(tx, ontology, &claim, &Verdict::Reject)?
    } else {
        let (about, verdict, entity) = ruling_of(tx, ontology, fix)?;
        if let Some(entity) = entity {
            let mut edges = tx.edges_of(entity, Direction::Out)?;
            edges.extend(tx.edges_of(entity, Direction::In)?);
            let edges = edges.into_iter().map(|(.., edge)| edge).collect();
            edits::adopt(tx, ontology, Some(entity), edges)?;
        }
        touched.note(ontology, &about, &verdict);
        corrections::record(tx, ontology, &about, &verdict)?
    };
    derive(tx, ontology, touched)?;
    describe(tx, node)?.ok_or(Error::Malformed(CORRECTION))
}

/// The analyst's corrections, oldest first.
pub fn list_corrections(graph: &Graph) -> Result<Vec<Correction>> {
    let nodes = graph.all(CORRECTION)?.into_iter();
    nodes
        .filter_map(|node| describe(graph, node).transpose())
        .collect()
}

/// Deletes a correction, and derives what follows. An entity stays while a fact that the analyst
/// created or changed needs it.
pub fn undo(tx: &mut Transaction, ontology: &Ontology, id: u64) -> Result<Correction> {
    layout::prepare(tx, ontology)?;
    let node = tx.node_by_id(NodeId(id))?;
    let node = tx.among(CORRECTION, node.as_slice())?.first().copied();
    let undone = node.map(|node| describe(tx, node)).transpose()?.flatten();
    let Some((node, undone)) = node.zip(undone) else {
        return refuse(format!("no correction has the id {id}"));
    };

    let mut touched = Touched::default();
    let mut ends = Vec::new();
    if let Some(correction) = corrections::Correction::<Claim>::read(tx, vec![node])?.pop() {
        tx.delete_node(node)?;
        for end in [&correction.about.subject, &correction.about.object] {
            let hold = corrections::Correction::holding(tx, ontology, end)?;
            let is_bare =
                |hold: &corrections::Correction<_>| hold.verdict == Verdict::Hold(Hold::default());
            ends.extend(
                hold.filter(|hold| is_bare(hold) && correction.verdict.as_hold().is_some()),
            );
        }
        touched.claims.push(correction.about);
    } else {
        ends = corrections::Correction::<Identity>::read(tx, vec![node])?;
    }

    let mut needed = HashSet::new();
    for corrections::Correction { about, verdict, .. } in corrections::Correction::<Claim>::all(tx)?
    {
        if verdict.as_hold().is_some() {
            needed.extend([about.subject, about.object]);
        }
    }
    for end in ends {
        let (about, is_hold) = (end.about.clone(), end.verdict.as_hold().is_some());
        touched.retract(tx, ontology, end)?;
        if is_hold && needed.contains(&about) {
            corrections::record(tx, ontology, &about, &Verdict::Hold(Hold::default()))?;
        }
    }
    derive(tx, ontology, touched)?;
    Ok(undone)
}

/// A name that the analyst typed.
struct Typed {
    /// Under the label that they gave, or else its entity's.
    written: Identity,
    has_label: bool,
    meaning: Option<Located>,
}

impl Typed {
    /// Reads a name. `fits` helps to choose among several entities by their labels.
    fn read(
        graph: &Graph,
        ontology: &Ontology,
        text: &str,
        fits: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        let labelled = text
            .split_once(':')
            .and_then(|(label, name)| Some((label_of(ontology, label)?, name)));
        let (label, name) = labelled.map_or((None, text), |(label, name)| (Some(label), name));
        let name = name.trim();
        let mut found = Vec::new();
        for node in lookup::meant_by(graph, &mut Resolver::new(ontology), name)? {
            let entities = Identity::of_node(graph, ontology, node)?.into_iter();
            found.extend(entities.map(|entity| Located { entity, node }));
        }
        found.retain(|one| label.is_none_or(|label| ontology.are_akin(label, &one.entity.label)));
        let preferences: [&dyn Fn(&Identity) -> bool; 3] = [
            &|entity| label.is_none_or(|label| label == entity.label),
            &|entity| fits(&entity.label),
            &|entity| entity.key(ontology) == ontology.name_key(&entity.label, name),
        ];
        for is_preferred in preferences {
            if found.iter().any(|one| is_preferred(&one.entity)) {
                found.retain(|one| is_preferred(&one.entity));
            }
        }
        if found.len() > 1 {
            let choices: Vec<_> = found.iter().map(|one| one.entity.to_string()).collect();
            return refuse(format!(
                "{name:?} is ambiguous: write {}",
                choices.join(" or ")
            ));
        }
        let meaning = found.pop();
        let own = meaning.as_ref().map(|one| one.entity.label.as_str());
        // An alias that entities share has their label, though it may have no node.
        let mut resolver = Resolver::new(ontology);
        let senses = &resolver.name(graph, &crate::fold_name(name))?.senses;
        let mut shared = senses.iter().filter(|one| one.role == crate::Role::Shared);
        let shared = shared.next().map(|one| one.entity.label.as_str());
        match own.or(label).or(shared).filter(|_| !name.is_empty()) {
            Some(own) => Ok(Self {
                written: Identity::new(own, name),
                has_label: label.is_some(),
                meaning,
            }),
            None => Err(Error::UnknownName(name.to_owned())),
        }
    }

    /// Its entity, or the name itself if that is not in the graph.
    fn entity(&self) -> Identity {
        (self.meaning.as_ref())
            .map_or(&self.written, |one| &one.entity)
            .clone()
    }

    fn node(&self) -> Option<Node> {
        self.meaning.as_ref().map(|one| one.node)
    }

    /// Whether it is another name for its entity, and not a mere spelling.
    fn is_alias(&self, graph: &Graph, ontology: &Ontology) -> Result<bool> {
        let (key, entity) = (self.written.key(ontology), self.entity());
        let meanings = Resolver::new(ontology).follow(graph, &self.written)?;
        Ok(key != entity.key(ontology) && meanings == Some(entity))
    }
}

/// The verdict that a fix of an entity stands for, and the node that it takes away.
fn ruling_of(
    graph: &Graph,
    ontology: &Ontology,
    fix: Fix,
) -> Result<(Identity, Verdict, Option<Node>)> {
    let read = |text| Typed::read(graph, ontology, text, &|_| true);
    let read_like = |text, other: &Typed| {
        Typed::read(graph, ontology, text, &|label| {
            ontology.are_akin(label, &other.written.label)
        })
    };
    // Where one name is ambiguous, the other's label settles it.
    let read_pair = |first, second| match read(first) {
        Ok(first) => read_like(second, &first).map(|second| (first, second)),
        Err(error) => {
            let second = read(second).or(Err(error))?;
            Ok::<_, Error>((read_like(first, &second)?, second))
        }
    };
    match fix {
        Fix::RejectName(name) => {
            let name = read(name)?;
            let (mut about, node) = match name.is_alias(graph, ontology)? {
                true => (name.written.clone(), None),
                false => (name.entity(), name.node()),
            };
            // Another model may give the name another label. One that has several keeps the rest.
            let meant = lookup::meant_by(graph, &mut Resolver::new(ontology), &about.name)?;
            if !name.has_label && meant.len() <= 1 && !Ontology::is_exact_key(&about.key(ontology))
            {
                about.label = ANY_LABEL.to_owned();
            }
            Ok((about, Verdict::Reject, node))
        }
        Fix::Merge { name, into } => {
            let (name, into) = read_pair(name, into)?;
            let about = name.entity();
            // To merge an entity into its own alias is to choose that name for it.
            let target = if about == into.entity() {
                into.written.clone()
            } else {
                into.entity()
            };
            if about == target
                || (about == into.entity()
                    && name.is_alias(graph, ontology)?
                    && !into.is_alias(graph, ontology)?)
            {
                return refuse(format!(
                    "{:?} and {:?} are one entity already",
                    name.written.name, into.written.name
                ));
            }
            Ok((about, Verdict::Merge(target), name.node()))
        }
        Fix::Split { alias, from } => {
            let alias = match from {
                None => {
                    let is_alias_under = |label: &str| {
                        let written = Identity::new(label, alias);
                        let meant = Resolver::new(ontology).follow(graph, &written);
                        meant.is_ok_and(|meant| {
                            meant.is_some_and(|one| one.key(ontology) != written.key(ontology))
                        })
                    };
                    Typed::read(graph, ontology, alias, &is_alias_under)?
                }
                Some(from) => {
                    let (alias, from) = read_pair(alias, from)?;
                    if alias.entity() != from.entity() {
                        return refuse(format!(
                            "{} and {} are apart already",
                            alias.entity(),
                            from.entity()
                        ));
                    }
                    if alias.is_alias(graph, ontology)? {
                        alias
                    } else {
                        from
                    }
                }
            };
            Ok((split_topic(graph, ontology, &alias)?, Verdict::Split, None))
        }
        Fix::Relabel { name, label } => {
            let Some(label) = label_of(ontology, label) else {
                let labels: Vec<_> = ontology.entities().iter().map(|one| &*one.label).collect();
                return refuse(format!(
                    "the ontology has no label {label:?}; it has {}",
                    labels.join(", ")
                ));
            };
            let name = Typed::read(graph, ontology, name, &|own| own != label)?;
            let about = name.entity();
            if about.label == label {
                return refuse(format!("{about} has that label already"));
            }
            let into = Identity::new(label, &about.name);
            Ok((about, Verdict::Merge(into), name.node()))
        }
        Fix::RejectFact { .. } => Err(Error::Malformed(CORRECTION)),
    }
}

/// An alias under the label that it had before it was merged.
fn split_topic(graph: &Graph, ontology: &Ontology, alias: &Typed) -> Result<Identity> {
    let mut resolver = Resolver::new(ontology);
    let (key, entity) = (alias.written.key(ontology), alias.entity());
    for merge in resolver
        .name(graph, &key)?
        .corrections
        .clone()
        .into_iter()
        .rev()
    {
        if merge
            .verdict
            .target()
            .is_some_and(|into| into.key(ontology) != key)
            && merge.about != entity
            && resolver.follow(graph, &merge.about)?.as_ref() == Some(&entity)
        {
            return Ok(merge.about);
        }
    }
    if !alias.is_alias(graph, ontology)? {
        return refuse(format!(
            "{:?} is no alias, but the name of {entity}",
            alias.written.name
        ));
    }
    Ok(alias.written.clone())
}

/// A fact in the words of the graph, with its edges.
fn claim_of(
    graph: &Graph,
    ontology: &Ontology,
    subject: &str,
    relation: &str,
    object: &str,
) -> Result<(Claim, Vec<quipu_engine::Edge>)> {
    let mut names = ontology.relations().iter().flat_map(|one| {
        let others = one.inverse.iter().chain(&one.synonyms);
        [&one.name]
            .into_iter()
            .chain(others)
            .map(move |name| (name, one))
    });
    let Some((name, relation)) = names.find(|(name, _)| name.eq_ignore_ascii_case(relation)) else {
        let names: Vec<_> = ontology.relations().iter().map(|one| &*one.name).collect();
        return refuse(format!(
            "the ontology has no relation {relation:?}; it has {}",
            names.join(", ")
        ));
    };
    let is_inverse = graph
        .catalog()
        .edge_type(name)
        .is_some_and(|(_, reading)| reading == Reading::Inverse);
    let (subject, object) = if is_inverse {
        (object, subject)
    } else {
        (subject, object)
    };
    let among =
        |labels: &[String], label: &str| labels.iter().any(|one| ontology.are_akin(one, label));
    let subject = Typed::read(graph, ontology, subject, &|label| {
        among(&relation.from, label)
    })?;
    let from = &subject.written.label;
    let object = Typed::read(graph, ontology, object, &|label| {
        ontology.restate(from, &relation.name, label).is_some()
    })?;

    let Some(relation) = ontology.restate(from, &relation.name, &object.written.label) else {
        return refuse(format!(
            "the ontology has no {} from {} to {}",
            relation.name,
            subject.entity(),
            object.entity()
        ));
    };
    let claim = Claim {
        subject: subject.entity(),
        relation: relation.name.clone(),
        object: object.entity(),
    };
    let edges = match Resolver::new(ontology).fact(graph, &claim)? {
        Some(fact) => fact.edges(graph)?,
        None => Vec::new(),
    };
    if edges.is_empty() && !(subject.has_label && object.has_label) {
        return refuse(format!(
            "the graph has no fact {claim}; to reject it in advance, write both names with their labels"
        ));
    }
    Ok((claim, edges))
}

fn label_of<'o>(ontology: &'o Ontology, typed: &str) -> Option<&'o str> {
    let mut labels = ontology.entities().iter().map(|one| one.label.as_str());
    labels.find(|label| label.eq_ignore_ascii_case(typed.trim()))
}

/// None for a record that the analyst did not ask for, such as the hold on a fact's end.
fn describe(graph: &Graph, node: Node) -> Result<Option<Correction>> {
    let entity = corrections::Correction::<Identity>::read(graph, vec![node])?.pop();
    let fact = corrections::Correction::<Claim>::read(graph, vec![node])?.pop();
    let (about, verdict, name) = match (entity, fact) {
        (Some(one), _) => (one.about.to_string(), one.verdict, Some(one.about.name)),
        (_, Some(one)) => (one.about.to_string(), one.verdict, None),
        (None, None) => return Ok(None),
    };
    let (action, detail) = match &verdict {
        Verdict::Hold(Hold { origin, set }) => {
            let pairs = set
                .iter()
                .map(|(key, value)| format!("{key} = {}", value.as_ref()));
            let pairs = (!set.is_empty()).then(|| pairs.collect::<Vec<_>>().join(", "));
            match origin {
                Origin::Created => ("create", pairs),
                Origin::Derived if pairs.is_some() => ("set", pairs),
                Origin::Derived | Origin::Loaded => return Ok(None),
            }
        }
        Verdict::Merge(into) if name.as_ref() == Some(&into.name) => {
            ("relabel", Some(into.label.clone()))
        }
        _ => (verdict.action(), verdict.target().map(Identity::to_string)),
    };
    Ok(Some(Correction {
        id: graph.node_id(node)?.0,
        action,
        about,
        detail,
        made: access::timestamp(graph.get(node, "made")?),
    }))
}

fn refuse<T>(reason: String) -> Result<T> {
    Err(Error::BadCorrection(reason))
}
