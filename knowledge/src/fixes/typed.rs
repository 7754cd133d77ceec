//! Finding what the analyst means by the names in a fix.

use quipu_engine::{Graph, Node};

use super::refuse;
use crate::claim::{Identity, Topic};
use crate::derive::{Located, Resolver};
use crate::error::{Error, Result};
use crate::{Ontology, Role, fold_name, lookup};

/// A name that the analyst typed.
pub(super) struct Typed {
    /// Under its entity's label, or else the one that they gave.
    pub written: Identity,
    pub has_label: bool,
    /// What it means, or the name itself if that is not in the graph.
    pub entity: Identity,
    pub node: Option<Node>,
    /// Whether it is another name for its entity, and not a mere spelling.
    pub is_alias: bool,
}

/// Reads typed names in one state of the graph.
pub(super) struct Reader<'a> {
    pub graph: &'a Graph,
    pub ontology: &'a Ontology,
    pub resolver: Resolver<'a>,
}

impl<'a> Reader<'a> {
    pub fn new(graph: &'a Graph, ontology: &'a Ontology) -> Self {
        let resolver = Resolver::new(ontology);
        Self {
            graph,
            ontology,
            resolver,
        }
    }

    /// The label of the ontology that this is in any letter case.
    pub fn label(&self, typed: &str) -> Option<&'a str> {
        let mut labels = self.ontology.entities().iter().map(|one| &*one.label);
        labels.find(|label| label.eq_ignore_ascii_case(typed.trim()))
    }

    /// Reads `Name` or `Label:Name`. Of several entities, it takes the one that `fits`.
    pub fn read(&mut self, text: &str, fits: impl Fn(&Identity) -> bool) -> Result<Typed> {
        let labelled = text.split_once(':');
        let labelled = labelled.and_then(|(label, name)| Some((Some(self.label(label)?), name)));
        let (label, name) = labelled.unwrap_or((None, text));
        let name = name.trim();
        let Some(Located { entity, node }) = self.choose(label, name, fits)? else {
            return self.read_absent(label, name);
        };
        let written = Identity::new(&entity.label, name);
        let is_alias = written.key(self.ontology) != entity.key(self.ontology)
            && self.resolver.follow(self.graph, &written)?.as_ref() == Some(&entity);
        Ok(Typed {
            written,
            has_label: label.is_some(),
            entity,
            node: Some(node),
            is_alias,
        })
    }

    /// Reads two names. Where one is ambiguous, the other's label settles it.
    pub fn read_pair(&mut self, first: &str, second: &str) -> Result<(Typed, Typed)> {
        let ontology = self.ontology;
        let like = |other: Option<Typed>| {
            move |entity: &Identity| {
                (other.iter()).all(|other| ontology.are_akin(&entity.label, &other.entity.label))
            }
        };
        let [one, other] = [first, second].map(|text| self.read(text, |_| true).ok());
        let first = self.read(first, like(other))?;
        Ok((first, self.read(second, like(one))?))
    }

    /// The entities that a name means.
    pub fn meant_by(&mut self, name: &str) -> Result<Vec<Located>> {
        let mut found = Vec::new();
        for node in lookup::meant_by(self.graph, &mut self.resolver, name)? {
            let entities = Identity::of_node(self.graph, self.ontology, node)?.into_iter();
            found.extend(entities.map(|entity| Located { entity, node }));
        }
        Ok(found)
    }

    fn choose(
        &mut self,
        label: Option<&str>,
        name: &str,
        fits: impl Fn(&Identity) -> bool,
    ) -> Result<Option<Located>> {
        let ontology = self.ontology;
        let mut found = self.meant_by(name)?;
        found.retain(|one| label.is_none_or(|label| ontology.are_akin(label, &one.entity.label)));
        let key = fold_name(name);
        let reported = &self.resolver.name(self.graph, &key)?.tally.entries;
        let is_alias =
            |entity: &Identity| entity.key(ontology) != ontology.name_key(&entity.label, name);
        let preferences: [&dyn Fn(&Identity) -> bool; 4] = [
            &|entity| label == Some(&entity.label),
            &fits,
            &|entity| !is_alias(entity),
            &|entity| {
                is_alias(entity)
                    && reported
                        .iter()
                        .any(|one| one.entity.as_ref() == Some(entity))
            },
        ];
        for is_preferred in preferences {
            if found.iter().any(|one| is_preferred(&one.entity)) {
                found.retain(|one| is_preferred(&one.entity));
            }
        }
        if found.len() < 2 {
            return Ok(found.pop());
        }
        let choice = |Located { entity, .. }: &Located| match is_alias(entity) {
            true => format!("{}:{name} for {}", entity.label, entity.name),
            false => entity.to_string(),
        };
        let choices: Vec<_> = found.iter().map(choice).collect();
        refuse(format!(
            "{name:?} is ambiguous: write {}",
            choices.join(" or ")
        ))
    }

    /// Reads a name that has no node. It needs a label, unless entities share it as an alias.
    fn read_absent(&mut self, label: Option<&str>, name: &str) -> Result<Typed> {
        let known = self.resolver.name(self.graph, &fold_name(name))?;
        let shared = known.senses.iter().filter(|one| one.role == Role::Shared);
        let labels =
            (shared.map(|one| &one.entity)).chain(known.corrections.iter().map(|one| &one.about));
        let written = (label.into_iter().chain(labels.map(|one| &*one.label)))
            .map(|label| Identity::new(label, name))
            .find(|_| !name.is_empty());
        let written = written.ok_or_else(|| Error::UnknownName(name.to_owned()))?;
        if self.resolver.follow(self.graph, &written)?.is_none() {
            return refuse(format!("{name:?} is rejected by an earlier correction"));
        }
        Ok(Typed {
            entity: written.clone(),
            written,
            has_label: label.is_some(),
            node: None,
            is_alias: false,
        })
    }
}
