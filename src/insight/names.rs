//! From a name as a person writes it to the entities that it means.

use std::cell::OnceCell;
use std::hash::BuildHasher;

use quipu_engine::{KeyId, Node, NodeId};
use quipu_knowledge::vocabulary::identify;
use quipu_knowledge::{find_entities, fold_name};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::reader::{ACTOR, Reader};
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

/// Resolves any number of names.
pub(super) struct Resolver<'a> {
    reader: &'a Reader<'a>,
    /// Each costs a pass over the names, and is made only for one that the stored indexes lack.
    folded: Index,
    dotted: Index,
    /// The entities by their folded aliases, made on first use.
    aliases: OnceCell<FxHashMap<String, Vec<Node>>>,
}

impl<'a> Resolver<'a> {
    pub fn new(reader: &'a Reader<'a>) -> Self {
        Self {
            reader,
            aliases: OnceCell::new(),
            folded: Index::by(|spelling| Some(fold_name(spelling))),
            dotted: Index::by(|spelling| spelling.contains('.').then(|| spelling.to_lowercase())),
        }
    }

    /// Takes `Label:` off a name.
    pub fn split_label<'n>(&self, written: &'n str) -> (Option<&'a str>, &'n str) {
        let catalog = self.reader.graph.catalog();
        let labelled = written.split_once(':').and_then(|(prefix, name)| {
            let mut labels = self
                .reader
                .entity_labels
                .iter()
                .map(|&id| catalog.label_name(id));
            let label = labels.find(|label| label.eq_ignore_ascii_case(prefix.trim()))?;
            Some((Some(label), name.trim()))
        });
        labelled.unwrap_or((None, written.trim()))
    }

    pub fn resolve(&self, name: &str, label: Option<&str>) -> Result<Vec<Node>> {
        self.resolve_identified(name, identify(name).as_ref(), label)
    }

    /// The entities of other labels than the `meant` that have the name as an alias.
    pub fn also_called(&self, name: &str, meant: &[Node]) -> Result<Vec<Node>> {
        let reader = self.reader;
        let aliases = match self.aliases.get() {
            Some(aliases) => aliases,
            None => {
                let mut all = FxHashMap::<_, Vec<_>>::default();
                for node in reader.labelled(&[ACTOR, "Malware", "Tool", "Campaign"])? {
                    for alias in reader.aliases(node)? {
                        all.entry(fold_name(&alias)).or_default().push(node);
                    }
                }
                self.aliases.get_or_init(|| all)
            }
        };
        let mut nodes = aliases.get(&fold_name(name)).cloned().unwrap_or_default();
        nodes.dedup();
        let labels = meant.iter().map(|&node| reader.label(node));
        let labels: Vec<_> = labels.collect::<Result<_>>()?;
        keep(nodes, |node| Ok(!labels.contains(&reader.label(node)?)))
    }

    /// `form` is what [`identify`] makes of the name.
    pub fn resolve_identified(
        &self,
        name: &str,
        form: Option<&(&str, String)>,
        label: Option<&str>,
    ) -> Result<Vec<Node>> {
        let reader = self.reader;
        let with_label = |nodes: Vec<Node>| {
            keep(nodes, |node| match label {
                Some(label) => reader.is(node, label),
                None => Ok(reader.label(node)?.is_some()),
            })
        };
        let exactly =
            |name: &str| with_label(reader.graph.find_nodes(None, KeyId::NAME, &name.into())?);

        if let Some((form, canonical)) = form {
            let nodes = exactly(canonical)?;
            return match *form {
                _ if !nodes.is_empty() => Ok(nodes),
                // `Backdoor.Oldrea` has the form of a domain, but `evil.net` is not `EvilNet`.
                "Domain" => with_label(self.dotted.find(reader, name)?),
                _ if canonical == name => Ok(nodes),
                _ => exactly(name),
            };
        }
        let mut nodes = match &reader.ontology {
            Some(ontology) => with_label(find_entities(reader.graph, ontology, name)?)?,
            None => exactly(name)?,
        };
        if nodes.is_empty() {
            nodes = with_label(self.folded.find(reader, name)?)?;
        }
        if nodes.len() < 2 {
            return Ok(nodes);
        }
        let folded = fold_name(name);
        let owners = keep(nodes.clone(), |node| {
            Ok(fold_name(reader.name(node)?) == folded)
        })?;
        Ok(if owners.is_empty() { nodes } else { owners })
    }
}

/// Named entities by a key that their spellings have.
struct Index {
    key: fn(&str) -> Option<String>,
    /// The hash of each key with its entity, sorted.
    entries: OnceCell<Vec<(u64, Node)>>,
}

impl Index {
    fn by(key: fn(&str) -> Option<String>) -> Self {
        let entries = OnceCell::new();
        Self { key, entries }
    }

    fn find(&self, reader: &Reader, name: &str) -> Result<Vec<Node>> {
        let hash = |key: &String| FxBuildHasher.hash_one(key);
        let Some(wanted) = (self.key)(name) else {
            return Ok(Vec::new());
        };
        let entries = match self.entries.get() {
            Some(entries) => entries,
            None => {
                let mut all = Vec::new();
                reader.each_spelling(&reader.named()?, |node, spelling| {
                    all.extend((self.key)(spelling).map(|key| (hash(&key), node)));
                })?;
                all.sort_unstable();
                all.dedup();
                self.entries.get_or_init(|| all)
            }
        };
        let wanted_hash = hash(&wanted);
        let from = &entries[entries.partition_point(|one| one.0 < wanted_hash)..];
        let alike = from.iter().take_while(|one| one.0 == wanted_hash);
        keep(alike.map(|one| one.1).collect(), |node| {
            let mut spellings = reader.spellings(node)?.into_iter();
            Ok(spellings.any(|one| (self.key)(&one).as_ref() == Some(&wanted)))
        })
    }
}

/// The nodes that pass a test which may fail.
pub(super) fn keep(nodes: Vec<Node>, test: impl Fn(Node) -> Result<bool>) -> Result<Vec<Node>> {
    let kept = |node| test(node).map(|passes| passes.then_some(node)).transpose();
    nodes.into_iter().filter_map(kept).collect()
}
