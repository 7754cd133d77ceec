//! From a name as a person writes it to the entities that it means.

use quipu_engine::NodeId;
use quipu_knowledge::fold_name;

use super::reader::{ACTOR, Reader};
use super::resolver::Resolver;
use super::{Entity, Match};
use crate::{Result, Snapshot};

/// A name means no entity, or several where one is needed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NameError {
    /// Nothing has the name.
    #[error("the graph has no {} named {name}{}", noun(label.as_deref()), suggestion(label.as_deref(), nearest))]
    Unknown {
        /// The name as it was given.
        name: String,
        /// The label that was asked for.
        label: Option<String>,
        /// The entities with the nearest names, best first.
        nearest: Vec<Match>,
    },
    /// Several entities have it.
    #[error("{name} is ambiguous: write {}", either(meanings.iter().map(in_full)))]
    Ambiguous {
        /// The name as it was given.
        name: String,
        /// What it may mean.
        meanings: Vec<Entity>,
    },
}

fn noun(label: Option<&str>) -> &str {
    match label {
        Some(ACTOR) => "actor",
        other => other.unwrap_or("entity"),
    }
}

fn suggestion(label: Option<&str>, nearest: &[Match]) -> String {
    let spelled = |Match { entity, alias }: &Match| {
        let namesakes = nearest.iter().filter(|one| one.entity.name == entity.name);
        let name = if namesakes.count() > 1 {
            in_full(entity)
        } else {
            entity.name.clone()
        };
        match alias {
            Some(alias) => format!("{name} ({alias})"),
            None => name,
        }
    };
    match nearest.first() {
        None => String::new(),
        Some(first) if label.is_some_and(|label| label != first.entity.label) => {
            format!(
                "; that name means {}",
                either(nearest.iter().map(|one| in_full(&one.entity)))
            )
        }
        Some(_) => format!("; did you mean {}?", either(nearest.iter().map(spelled))),
    }
}

fn in_full(entity: &Entity) -> String {
    format!("{}:{}", entity.label, entity.name)
}

fn either(choices: impl Iterator<Item = String>) -> String {
    match &choices.collect::<Vec<_>>()[..] {
        [most @ .., last] if !most.is_empty() => format!("{} or {last}", most.join(", ")),
        one => one.concat(),
    }
}

impl Snapshot {
    /// The entity with this id.
    pub fn entity(&self, id: u64) -> Result<Option<Entity>> {
        let reader = Reader::new(self)?;
        match self.graph.node_by_id(NodeId(id))? {
            Some(node) if reader.label(node)?.is_some() => reader.entity(node).map(Some),
            _ => Ok(None),
        }
    }

    /// The one entity that a name means, as [`entities_named`](Self::entities_named) reads it.
    ///
    /// ```
    /// let database = quipu::Options::new().in_memory()?;
    /// database.query("CREATE (:ThreatActor {name: 'APT29'})").run()?;
    /// let graph = database.snapshot()?;
    /// assert_eq!(graph.entity_named("apt 29", None)?.name, "APT29");
    /// let miss = graph.entity_named("ATP29", None).unwrap_err();
    /// assert!(miss.to_string().ends_with("did you mean APT29?"));
    /// # Ok::<(), quipu::Error>(())
    /// ```
    pub fn entity_named(&self, name: &str, label: Option<&str>) -> Result<Entity> {
        let mut meanings = self.entities_named(name, label)?;
        if meanings.len() > 1 {
            let name = name.to_owned();
            return Err(NameError::Ambiguous { name, meanings }.into());
        }
        Ok(meanings.swap_remove(0))
    }

    /// As [`entity_named`](Self::entity_named), but an alias that one actor shares only with
    /// entities of other labels means the actor, as `Cozy Bear` does. With it come the entities of
    /// other labels that have the name as an alias.
    pub fn likeliest_named(&self, name: &str) -> Result<(Entity, Vec<Entity>)> {
        let meanings = self.entities_named(name, None)?;
        let is_alias = |entity: &Entity| fold_name(&entity.name) != fold_name(name);
        let actors: Vec<_> = meanings.iter().filter(|one| one.label == ACTOR).collect();
        let entity = match actors[..] {
            [actor] if is_alias(actor) => actor.clone(),
            _ => self.entity_named(name, None)?,
        };
        let reader = Reader::new(self)?;
        let others = Resolver::new(&reader).also_called(name, &[reader.node_of(&entity)?])?;
        let others = others.into_iter().map(|node| reader.entity(node));
        Ok((entity, others.collect::<Result<_>>()?))
    }

    /// The entities that a name means, of which there is at least one: the error for a miss
    /// suggests the nearest.
    ///
    /// The name may be in any letter case or spacing, an alias, a technique's title, an ATT&CK id
    /// or a defanged indicator, and may be written `Label:Name`. An entity's own name beats
    /// another's alias.
    pub fn entities_named(&self, name: &str, label: Option<&str>) -> Result<Vec<Entity>> {
        let reader = Reader::new(self)?;
        let resolver = Resolver::new(&reader);
        let (written_label, name) = resolver.split_label(name);
        let label = label.or(written_label);
        let nodes = resolver.resolve(name, label)?;
        if !nodes.is_empty() {
            return nodes.into_iter().map(|node| reader.entity(node)).collect();
        }
        let mut nearest = Vec::new();
        for node in resolver.resolve(name, None)? {
            let entity = reader.entity(node)?;
            nearest.push(Match {
                entity,
                alias: None,
            });
        }
        if nearest.is_empty() {
            nearest = reader.nearest(name, label)?;
        }
        Err(NameError::Unknown {
            name: name.to_owned(),
            label: label.map(str::to_owned),
            nearest,
        }
        .into())
    }
}
