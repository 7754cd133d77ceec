//! The corrections that an analyst makes by name.

mod history;
mod typed;

use quipu_engine::{Direction, Edge, Node, Transaction};

use crate::claim::{ANY_LABEL, Claim, Identity, Topic};
use crate::corrections::{self, Verdict};
use crate::derive::{Touched, derive};
use crate::error::{Error, Result};
use crate::layout::{self, CORRECTION};
use crate::{Ontology, edits, fold_name};
pub use history::{Correction, list_corrections, undo};
use typed::{Reader, Typed};

/// A correction to make. A name is any spelling or alias of an entity, after `Label:` if it is
/// ambiguous or not in the graph yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fix<'a> {
    /// A name is no entity. To reject an alias leaves its entity, and its other names, as they are.
    RejectName(&'a str),
    /// A fact is false. The relation may go by any of its names, or by its verb.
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

/// Stores a correction, and derives what follows from it.
pub fn fix(tx: &mut Transaction, ontology: &Ontology, fix: Fix) -> Result<Correction> {
    layout::prepare(tx, ontology)?;
    let mut reader = Reader::new(tx, ontology);
    let ruling = match fix {
        Fix::RejectName(name) => reader.reject_name(name)?,
        Fix::RejectFact {
            subject,
            relation,
            object,
        } => reader.reject_fact(subject, relation, object)?,
        Fix::Merge { name, into } => reader.merge(name, into)?,
        Fix::Split { alias, from } => reader.split(alias, from)?,
        Fix::Relabel { name, label } => reader.relabel(name, label)?,
    };

    let mut touched = Touched::default();
    let node = match ruling {
        Ruling::Entity(about, verdict, displaced) => {
            let mut edges = Vec::new();
            for (node, direction) in displaced
                .iter()
                .flat_map(|&node| Direction::BOTH.map(|way| (node, way)))
            {
                edges.extend(
                    tx.edges_of(node, direction)?
                        .into_iter()
                        .map(|(.., edge)| edge),
                );
            }
            edits::adopt(tx, ontology, displaced, edges)?;
            touched.note(ontology, &about, &verdict);
            corrections::record(tx, ontology, &about, &verdict)?
        }
        Ruling::FalseFact(claim, edges) => {
            edits::adopt(tx, ontology, None, edges)?;
            touched.claims.push(claim.clone());
            corrections::record(tx, ontology, &claim, &Verdict::Reject)?
        }
    };
    derive(tx, ontology, touched)?;
    history::describe(tx, node)?.ok_or(Error::Malformed(CORRECTION))
}

/// What a fix comes to, with the node or the edges that it takes away.
enum Ruling {
    Entity(Identity, Verdict, Option<Node>),
    FalseFact(Claim, Vec<Edge>),
}

impl Reader<'_> {
    fn reject_name(&mut self, name: &str) -> Result<Ruling> {
        let name = self.read(name, |_| true)?;
        let (mut about, node) = match name.is_alias {
            true => (name.written, None),
            false => (name.entity, name.node),
        };
        // Another model may give the name another label. One that has several keeps the rest.
        if !name.has_label
            && !Ontology::is_exact_key(&about.key(self.ontology))
            && self.meant_by(&about.name)?.len() <= 1
        {
            about.label = ANY_LABEL.to_owned();
        }
        Ok(Ruling::Entity(about, Verdict::Reject, node))
    }

    fn reject_fact(&mut self, subject: &str, relation: &str, object: &str) -> Result<Ruling> {
        let ontology = self.ontology;
        let is_typed = |name: &String| name.eq_ignore_ascii_case(relation);
        let relations = || ontology.relations().iter();
        let by_verb = || relations().find(|one| one.verb().eq_ignore_ascii_case(relation));
        let Some(relation) = relations()
            .find(|one| one.names().any(is_typed))
            .or_else(by_verb)
        else {
            let names: Vec<_> = ontology.relations().iter().map(|one| &*one.name).collect();
            return refuse(format!(
                "the ontology has no relation {relation:?}; it has {}",
                names.join(", ")
            ));
        };
        let is_inverse = relation.inverse.iter().any(is_typed);
        let (subject, object) = if is_inverse {
            (object, subject)
        } else {
            (subject, object)
        };
        let subject = self.read(subject, |from| relation.from.contains(&from.label))?;
        let restate =
            |to: &Identity| ontology.restate(&subject.entity.label, &relation.name, &to.label);
        let object = self.read(object, |to| restate(to).is_some())?;

        let claim = Claim {
            relation: restate(&object.entity).unwrap_or(relation).name.clone(),
            subject: subject.entity,
            object: object.entity,
        };
        if !ontology.allows(&claim.subject.label, &claim.relation, &claim.object.label) {
            let Claim {
                subject,
                relation,
                object,
            } = claim;
            return refuse(format!(
                "the ontology has no {relation} from {subject} to {object}"
            ));
        }
        let fact = self.resolver.fact(self.graph, &claim)?;
        let edges = fact.map_or(Ok(Vec::new()), |fact| fact.edges(self.graph))?;
        if edges.is_empty()
            && !self
                .resolver
                .rejections(self.graph, &claim, &claim)?
                .is_empty()
        {
            return refuse(format!("{claim} is rejected by an earlier correction"));
        }
        if edges.is_empty() && !(subject.has_label && object.has_label) {
            return refuse(format!(
                "the graph has no fact {claim}; to reject it in advance, write both names with their labels"
            ));
        }
        Ok(Ruling::FalseFact(claim, edges))
    }

    fn merge(&mut self, name: &str, into: &str) -> Result<Ruling> {
        let (name, into) = self.read_pair(name, into)?;
        let is_deliberate = name.has_label && into.has_label;
        if !is_deliberate
            && !self
                .ontology
                .are_akin(&name.entity.label, &into.entity.label)
        {
            let (name, into) = (name.entity, into.entity);
            return refuse(format!(
                "{name} and {into} are of different kinds, so facts may be hidden: relabel one first, or write both with their labels"
            ));
        }
        let target = if name.entity != into.entity {
            into.entity
        } else if !name.is_alias && into.written != name.entity {
            // To merge an entity into its own alias is to choose that name for it.
            into.written
        } else {
            let (name, into) = (name.written.name, into.written.name);
            return refuse(format!("{name:?} and {into:?} are one entity already"));
        };
        Ok(Ruling::Entity(
            name.entity,
            Verdict::Merge(target),
            name.node,
        ))
    }

    fn split(&mut self, alias: &str, from: Option<&str>) -> Result<Ruling> {
        let alias = match from {
            None => self.read(alias, |entity| fold_name(&entity.name) != fold_name(alias))?,
            Some(from) => {
                let (alias, from) = self.read_pair(alias, from)?;
                if alias.entity != from.entity {
                    return refuse(format!(
                        "{} and {} are apart already",
                        alias.entity, from.entity
                    ));
                }
                if alias.is_alias { alias } else { from }
            }
        };
        Ok(Ruling::Entity(
            self.before_merging(alias)?,
            Verdict::Split,
            None,
        ))
    }

    /// An alias under the label that it had before it was merged.
    fn before_merging(&mut self, alias: Typed) -> Result<Identity> {
        let key = alias.written.key(self.ontology);
        let corrections = self.resolver.name(self.graph, &key)?.corrections.clone();
        for corrections::Correction { about, verdict, .. } in corrections.into_iter().rev() {
            if verdict
                .target()
                .is_some_and(|into| into.key(self.ontology) != key)
                && about != alias.entity
                && self.resolver.follow(self.graph, &about)?.as_ref() == Some(&alias.entity)
            {
                return Ok(about);
            }
        }
        let Typed {
            written, entity, ..
        } = alias;
        match alias.is_alias {
            true => Ok(written),
            false => refuse(format!(
                "{:?} is no alias, but the name of {entity}",
                written.name
            )),
        }
    }

    fn relabel(&mut self, name: &str, label: &str) -> Result<Ruling> {
        let Some(label) = self.label(label) else {
            let labels: Vec<_> = self
                .ontology
                .entities()
                .iter()
                .map(|one| &*one.label)
                .collect();
            return refuse(format!(
                "the ontology has no label {label:?}; it has {}",
                labels.join(", ")
            ));
        };
        let Typed { entity, node, .. } = self.read(name, |entity| entity.label != label)?;
        if entity.label == label {
            return refuse(format!("{entity} has that label already"));
        }
        let into = Identity::new(label, &entity.name);
        Ok(Ruling::Entity(entity, Verdict::Merge(into), node))
    }
}

fn refuse<T>(reason: String) -> Result<T> {
    Err(Error::BadCorrection(reason))
}
