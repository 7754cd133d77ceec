//! What is known of many values at once.

use std::sync::Arc;

use quipu_engine::{Direction, Node};
use quipu_knowledge::vocabulary::identify;
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use super::names::{Resolver, keep};
use super::reader::{ACTOR, HAS_ALIAS, INDICATES, ORIGINATES_FROM, Reader};
use super::{Date, Source, SourceKind};
use crate::{Result, Snapshot};

/// What is known of one meaning of a value.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Lookup {
    /// The value as it was given.
    pub value: String,
    /// Whether the graph has it. That alone is no verdict on it.
    pub found: bool,
    /// Its label. A value that was not found has the one that its form suggests, if any.
    pub label: Option<String>,
    /// Its canonical name, likewise.
    pub name: Option<String>,
    /// The actors, campaigns and malware that a source says it indicates.
    #[serde(serialize_with = "as_slice")]
    pub indicates: Arc<[String]>,
    /// The actors that have a fact with it, or with something that it indicates.
    #[serde(serialize_with = "as_slice")]
    pub actors: Arc<[String]>,
    /// The earliest publication date among the reports that name it.
    pub first_seen: Option<Date>,
    /// The latest.
    pub last_seen: Option<Date>,
    /// The reports and imports that name it, the newest first.
    #[serde(serialize_with = "as_slice")]
    pub sources: Arc<[Source]>,
}

fn as_slice<S: Serializer>(items: &[impl Serialize], serializer: S) -> Result<S::Ok, S::Error> {
    items.serialize(serializer)
}

impl Snapshot {
    /// Looks up names and indicators, defanged or not. Each value gives one answer for each entity
    /// that it means, or one that is not `found`.
    ///
    /// ```
    /// let database = quipu::Options::new().in_memory()?;
    /// database.query("CREATE (:Domain {name: 'evil.example'})-[:indicates]->(:Malware {name: 'Emotet'})").run()?;
    /// let answers = database.snapshot()?.lookup(["EVIL[.]example", "192.0.2.1"])?;
    /// assert_eq!((&*answers[0].indicates[0], answers[1].found), ("Emotet", false));
    /// # Ok::<(), quipu::Error>(())
    /// ```
    pub fn lookup(&self, values: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<Lookup>> {
        let reader = Reader::new(self)?;
        let resolver = Resolver::new(&reader);
        let mut known = FxHashMap::<Node, Lookup>::default();
        let mut answers = Vec::new();
        for value in values {
            let value = value.as_ref();
            let (label, name) = resolver.split_label(value);
            let form = identify(name);
            let mut nodes = resolver.resolve_identified(name, form.as_ref(), label)?;
            if !nodes.is_empty() && form.is_none() && label.is_none() {
                nodes.extend(resolver.also_called(name, &nodes)?);
            }
            if nodes.is_empty() {
                let (label, name) = form.unzip();
                answers.push(Lookup {
                    value: value.to_owned(),
                    label: label.map(str::to_owned),
                    name,
                    ..Lookup::default()
                });
            }
            for node in nodes {
                let mut answer = match known.get(&node) {
                    Some(answer) => answer.clone(),
                    None => known.entry(node).or_insert(reader.lookup(node)?).clone(),
                };
                answer.value = value.to_owned();
                answers.push(answer);
            }
        }
        Ok(answers)
    }
}

impl Reader<'_> {
    fn lookup(&self, node: Node) -> Result<Lookup> {
        let indicated = self.linked(node, INDICATES, Direction::Out)?;
        let mut actors = self.actors_with(node)?;
        for &one in indicated.nodes() {
            actors.extend(self.actors_with(one)?);
        }
        let sources: Arc<[_]> = self
            .mentioning(node)?
            .into_iter()
            .map(|one| one.1)
            .collect();
        let reports = sources.iter().filter(|one| one.kind == SourceKind::Report);
        let days = reports.filter_map(|report| report.published);
        Ok(Lookup {
            value: String::new(),
            found: true,
            label: self.label(node)?.map(str::to_owned),
            name: Some(self.name(node)?.to_owned()),
            indicates: self.sorted_names(indicated.nodes().iter().copied())?.into(),
            actors: self.sorted_names(actors)?.into(),
            first_seen: days.clone().min(),
            last_seen: days.max(),
            sources,
        })
    }

    /// The actors that use, attack or are indicated by an entity.
    pub(super) fn actors_with(&self, node: Node) -> Result<Vec<Node>> {
        let steps = self.steps(node, &[HAS_ALIAS, ORIGINATES_FROM])?;
        keep(steps.iter().map(|step| step.other).collect(), |other| {
            self.is(other, ACTOR)
        })
    }

    pub(super) fn sorted_names(
        &self,
        nodes: impl IntoIterator<Item = Node>,
    ) -> Result<Vec<String>> {
        let mut names = self.names(nodes)?;
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }
}

/// The values in a file of one a line, in UTF-8 or with a byte order mark in UTF-16. Quotes and
/// commas around a value are dropped, and so are empty lines and those that start with `#`.
pub fn read_values(bytes: &[u8]) -> Vec<String> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let is_wrapping = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | ',' | ';');
    let lines = text
        .split(['\n', '\r'])
        .map(|line| line.trim_matches(is_wrapping));
    let values = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    values.map(str::to_owned).collect()
}
