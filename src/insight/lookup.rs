//! What is known of many values at once.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use quipu_engine::{Direction, KeyId, Node};
use quipu_knowledge::vocabulary::{Refanged, identify};
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use super::reader::{ACTOR, HAS_ALIAS, INDICATES, ORIGINATES_FROM, Reader};
use super::resolver::{Resolver, keep};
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
    /// Which part of the value the rest describes, if it was found.
    pub matched: Option<Matched>,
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

/// The part of a value that the graph has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Matched {
    /// All of it.
    Value,
    /// The host of a URL, or an address without its port.
    Host,
    /// A domain above its host, which indicates something.
    Parent,
}

/// The actors of each thing that has been indicated, which many values may share.
type Users = FxHashMap<Node, Vec<Node>>;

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
        let (mut answers, mut users) = (Vec::new(), Users::default());
        for value in values {
            let value = value.as_ref();
            let (label, name) = resolver.split_label(value);
            let form = identify(name);
            let mut nodes = resolver.resolve_identified(name, form.as_ref(), label)?;
            if !nodes.is_empty() && form.is_none() && label.is_none() {
                nodes.extend(resolver.also_called(name, &nodes)?);
            }
            let mut matched = Matched::Value;
            if nodes.is_empty()
                && let Some((host, part)) = reader.known_host(name, form.as_ref())?
            {
                (nodes, matched) = (vec![host], part);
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
                    None => known
                        .entry(node)
                        .or_insert(reader.lookup(node, &mut users)?)
                        .clone(),
                };
                (answer.value, answer.matched) = (value.to_owned(), Some(matched));
                answers.push(answer);
            }
        }
        Ok(answers)
    }
}

impl Reader<'_> {
    /// `form` is what [`identify`] makes of the value.
    fn known_host(
        &self,
        value: &str,
        form: Option<&(&str, String)>,
    ) -> Result<Option<(Node, Matched)>> {
        let host = match form {
            Some(("Domain", domain)) => Some(("Domain", domain.clone())),
            Some(("URL", url)) => host_of(url),
            Some(_) => None,
            None => host_of(&Refanged::new(value).text),
        };
        let Some((label, host)) = host else {
            return Ok(None);
        };
        let find = |name: &str| {
            let label = self.graph.catalog().label(label);
            let found = label.map(|label| {
                self.graph
                    .find_nodes(Some(label), KeyId::NAME, &name.into())
            });
            found.transpose().map(|nodes| nodes?.pop())
        };
        if let Some(node) = find(&host)? {
            return Ok(Some((node, Matched::Host)));
        }
        // Reports mention many a large site, whose subdomains are anyone's.
        for (dot, _) in host.match_indices('.').filter(|_| label == "Domain") {
            if let Some(node) = find(&host[dot + 1..])?
                && !self
                    .linked(node, INDICATES, Direction::Out)?
                    .nodes()
                    .is_empty()
            {
                return Ok(Some((node, Matched::Parent)));
            }
        }
        Ok(None)
    }

    fn lookup(&self, node: Node, users: &mut Users) -> Result<Lookup> {
        let indicated = self.linked(node, INDICATES, Direction::Out)?;
        let mut actors = self.actors_with(node)?;
        for &one in indicated.nodes() {
            actors.extend(match users.entry(one) {
                Entry::Occupied(known) => &*known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(self.actors_with(one)?),
            });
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
            matched: None,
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

/// The label and name of the host in a URL, with or without its scheme, or in `host:port`.
fn host_of(address: &str) -> Option<(&'static str, String)> {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let with_port = authority
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok());
    let host = identify(authority).or_else(|| identify(with_port?.0))?;
    // A range of addresses is not its first.
    let bits = path
        .strip_prefix('/')
        .and_then(|bits| bits.parse::<u8>().ok());
    match (host.0, bits.filter(|_| rest == address)) {
        ("Domain", _) | ("IPv4", None | Some(32)) | ("IPv6", None | Some(128)) => Some(host),
        _ => None,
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
