//! Finds the nodes that a written name means, building indexes only when the stored ones miss.

use std::cell::OnceCell;
use std::hash::BuildHasher;

use quipu_engine::{KeyId, Node};
use quipu_knowledge::vocabulary::identify;
use quipu_knowledge::{find_entities, fold_name};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::reader::{ACTOR, Reader};
use crate::Result;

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
