//! The entities, facts and reports of a view, as writers read them.

use std::collections::BTreeMap;

use jiff::civil::Date;
use quipu_engine::{Direction, Edge, Graph, KeyId, Node, ValueRef};
use rayon::prelude::*;

use super::{Entry, TLP, View};
use crate::Tlp;
use crate::access::{self, Access};
use crate::exchange::error::Result;
use crate::exchange::literal::Kind;
use crate::layout::{MENTIONS, STATES};

#[derive(Clone, Copy)]
pub struct Entity<'v> {
    /// Its place in the export.
    pub number: usize,
    pub node: Node,
    pub labels: &'v [&'v str],
    /// Empty if it has none.
    pub name: &'v str,
}

#[derive(Clone, Copy)]
pub struct Fact<'v> {
    pub subject: Entity<'v>,
    pub relation: &'v str,
    pub object: Entity<'v>,
    pub edge: Edge,
    /// How many edges of its type and ends come before it.
    pub twin: usize,
}

pub struct Report<'v> {
    pub name: &'v str,
    pub sha256: &'v str,
    pub url: Option<&'v str>,
    pub published: Option<Date>,
    pub ingested: Option<Date>,
    pub tlp: Option<Tlp>,
    pub mentions: Vec<Entity<'v>>,
    pub statements: Vec<Stated<'v>>,
}

pub struct Stated<'v> {
    pub fact: Fact<'v>,
    pub node: Node,
}

/// By name.
pub type Properties<'v> = Vec<(&'v str, ValueRef<'v>)>;

impl View<'_> {
    pub(in crate::exchange) fn entity(&self, number: usize) -> Entity<'_> {
        let Entry { name, group, node } = self.entries[number];
        Entity {
            number,
            node,
            labels: &self.groups[group as usize],
            name,
        }
    }

    pub(in crate::exchange) fn entity_at(&self, node: Node) -> Option<Entity<'_>> {
        self.is_shown(node)
            .then(|| self.entity(self.numbers[node as usize] as usize))
    }

    pub(in crate::exchange) fn entities(&self) -> impl Iterator<Item = Entity<'_>> {
        (0..self.entries.len()).map(|number| self.entity(number))
    }

    /// Whether labels and names tell all entities apart, as an ontology's key makes them.
    fn is_unique(&self, entity: Entity) -> bool {
        let own = &self.entries[entity.number];
        let is_twin = |number| {
            self.entries
                .get(number)
                .is_some_and(|other: &Entry| (other.group, other.name) == (own.group, own.name))
        };
        !entity.name.is_empty()
            && !is_twin(entity.number + 1)
            && !is_twin(entity.number.wrapping_sub(1))
    }

    /// What tells an entity apart where its name does not, which is only in a graph without evidence.
    pub(in crate::exchange) fn serial(&self, entity: Entity) -> Result<Option<u64>> {
        Ok(if self.is_unique(entity) {
            None
        } else {
            Some(self.graph.node_id(entity.node)?.0)
        })
    }

    /// The facts that start at an entity, by relation and object. A symmetric one starts at the
    /// earlier of its ends: the way it is stored tells which of them came first.
    pub(in crate::exchange) fn facts_from<'v>(
        &'v self,
        subject: Entity<'v>,
    ) -> Result<Vec<Fact<'v>>> {
        let mut facts = Vec::new();
        for &(relation, id) in &self.types {
            let first = facts.len();
            let is_symmetric = self.is_symmetric(relation);
            for way in Direction::BOTH
                .into_iter()
                .take(1 + usize::from(is_symmetric))
            {
                let least = if is_symmetric {
                    subject.number + usize::from(way == Direction::In)
                } else {
                    0
                };
                for (node, edge) in self
                    .graph
                    .adjacency(id, way)
                    .neighbours(subject.node)?
                    .iter()
                {
                    if let Some(object) =
                        self.entity_at(node).filter(|object| object.number >= least)
                        && self.is_selected(edge)
                        && self.is_permitted(edge)?
                    {
                        facts.push(Fact {
                            subject,
                            relation,
                            object,
                            edge,
                            twin: 0,
                        });
                    }
                }
            }
            facts[first..].sort_unstable_by_key(|fact| (fact.object.number, fact.edge));
            for twins in facts[first..].chunk_by_mut(|a, b| a.object.number == b.object.number) {
                twins
                    .iter_mut()
                    .enumerate()
                    .for_each(|(twin, fact)| fact.twin = twin);
            }
        }
        Ok(facts)
    }

    /// Writes the text that `format` makes of each entity, in order. Stretches of entities are
    /// formatted in parallel, a few at a time.
    pub(in crate::exchange) fn stream(
        &self,
        out: &mut dyn std::io::Write,
        format: impl Fn(&mut dyn Iterator<Item = Entity<'_>>, &mut Vec<u8>) -> Result<()> + Sync,
    ) -> Result<()> {
        const STRETCH: usize = 512;
        let mut buffers = vec![Vec::new(); (4 * rayon::current_num_threads()).min(32)];
        for first in (0..self.entries.len()).step_by(STRETCH * buffers.len()) {
            buffers
                .par_iter_mut()
                .enumerate()
                .try_for_each(|(index, buffer)| {
                    buffer.clear();
                    let numbers = (first + index * STRETCH..self.entries.len()).take(STRETCH);
                    format(&mut numbers.map(|number| self.entity(number)), buffer)
                })?;
            buffers
                .iter()
                .try_for_each(|buffer| out.write_all(buffer))?;
        }
        Ok(())
    }

    /// Streams the text that `format` makes of each fact.
    pub(in crate::exchange) fn stream_facts(
        &self,
        out: &mut dyn std::io::Write,
        format: impl Fn(Fact, &mut Vec<u8>) -> Result<()> + Sync,
    ) -> Result<()> {
        self.stream(out, |entities, buffer| {
            for entity in entities {
                self.facts_from(entity)?
                    .into_iter()
                    .try_for_each(|fact| format(fact, buffer))?;
            }
            Ok(())
        })
    }

    pub(in crate::exchange) fn tlp_of_node(&self, node: Node) -> Result<Option<Tlp>> {
        let own = self.own_marking(0, |key| self.graph.node_property(node, key))?;
        Ok(own.max(self.markings.of_node(node)))
    }

    pub(in crate::exchange) fn tlp_of_edge(&self, edge: Edge) -> Result<Option<Tlp>> {
        let own = self.own_marking(1, |key| self.graph.edge_property(edge, key))?;
        Ok(own.max(self.markings.of_edge(edge)))
    }

    fn own_marking<'v>(
        &self,
        owner: usize,
        get: impl Fn(KeyId) -> quipu_engine::Result<ValueRef<'v>>,
    ) -> Result<Option<Tlp>> {
        let mut keys = self.keys[owner]
            .iter()
            .filter(|(name, _)| name.eq_ignore_ascii_case(TLP));
        keys.try_fold(None, |level, (_, key)| {
            Ok(Tlp::of_property(&get(*key)?).max(level))
        })
    }

    /// An entity's properties and its marking.
    pub(in crate::exchange) fn properties(&self, entity: Entity) -> Result<Properties<'_>> {
        self.gather(
            0,
            |key| self.graph.node_property(entity.node, key),
            self.tlp_of_node(entity.node)?,
        )
    }

    /// A fact's properties and its marking.
    pub(in crate::exchange) fn fact_properties(&self, fact: Fact) -> Result<Properties<'_>> {
        self.gather(
            1,
            |key| self.graph.edge_property(fact.edge, key),
            self.tlp_of_edge(fact.edge)?,
        )
    }

    fn gather<'v>(
        &'v self,
        owner: usize,
        get: impl Fn(KeyId) -> quipu_engine::Result<ValueRef<'v>>,
        tlp: Option<Tlp>,
    ) -> Result<Properties<'v>> {
        let mut properties = Vec::new();
        for &(name, key) in &self.keys[owner] {
            let value = get(key)?;
            if !value.is_null() && (name != TLP || tlp.is_none()) {
                properties.push((name, value));
            }
        }
        if let Some(tlp) = tlp {
            properties.insert(
                properties.partition_point(|(name, _)| *name < TLP),
                (TLP, tlp.name().into()),
            );
        }
        Ok(properties)
    }

    /// The sentence that states a fact with the most confidence.
    pub(in crate::exchange) fn sentence(&self, fact: Fact) -> Result<Option<&str>> {
        let best = self
            .wordings
            .get(&fact.edge)
            .map(|statement| self.graph.get(*statement, "sentence"));
        Ok(best.transpose()?.and_then(|sentence| sentence.as_str()))
    }

    /// The name and type of each property that some entity has, and of each that some fact has.
    pub(in crate::exchange) fn columns(&self) -> Result<[Vec<(&str, Kind)>; 2]> {
        type Columns<'v> = [BTreeMap<&'v str, Kind>; 2];
        fn note<'v>(columns: &mut BTreeMap<&'v str, Kind>, name: &'v str, kind: Kind) {
            columns
                .entry(name)
                .and_modify(|other| *other = other.and(kind))
                .or_insert(kind);
        }
        let numbers = (0..self.entries.len()).into_par_iter();
        let parts = numbers.try_fold(Columns::default, |mut columns, number| {
            let entity = self.entity(number);
            for (name, value) in self.properties(entity)? {
                note(&mut columns[0], name, Kind::of(&value));
            }
            for fact in self.facts_from(entity)? {
                for (name, value) in self.fact_properties(fact)? {
                    note(&mut columns[1], name, Kind::of(&value));
                }
            }
            Ok(columns)
        });
        let mut all = Columns::default();
        for part in parts.collect::<Result<Vec<_>>>()? {
            for (all, part) in all.iter_mut().zip(part) {
                part.into_iter()
                    .for_each(|(name, kind)| note(all, name, kind));
            }
        }
        Ok(all.map(|columns| columns.into_iter().collect()))
    }

    pub(in crate::exchange) fn reports(&self) -> impl Iterator<Item = Result<Report<'_>>> {
        self.reports.iter().map(|&node| self.report(node))
    }

    fn report(&self, node: Node) -> Result<Report<'_>> {
        let graph = self.graph;
        let text =
            |name| Ok::<_, crate::Error>(graph.get(node, name)?.as_str().unwrap_or_default());
        let mentioned = graph.linked(node, MENTIONS, Direction::Out)?;
        let mut mentions: Vec<_> = mentioned
            .nodes()
            .iter()
            .filter_map(|node| self.entity_at(*node))
            .collect();
        mentions.sort_unstable_by_key(|entity| entity.number);
        let mut statements = Vec::new();
        for &node in graph.linked(node, STATES, Direction::Out)?.nodes() {
            statements.extend(self.stated(node)?.map(|fact| Stated { fact, node }));
        }
        let ingested = match graph.get(node, "ingested")?.into_owned() {
            quipu_engine::Value::DateTime(instant) => Some(instant.local.date()),
            _ => None,
        };
        // A PDF's title is often the path of the file that it was made from.
        let (name, source) = (text("title")?, text("source")?);
        let is_path = name.starts_with('/')
            || name.contains(":\\")
            || name.contains("\\\\")
            || name.contains("file://");
        Ok(Report {
            name: match name {
                "" => file_name(source),
                path if is_path => file_name(path),
                title => title,
            },
            sha256: text("sha256")?,
            url: public_url(source),
            published: access::date(graph.get(node, "published")?),
            ingested,
            tlp: self.tlp_of_node(node)?,
            mentions,
            statements,
        })
    }
}

/// The last part of a path, or of a URL without its query.
pub(in crate::exchange) fn file_name(source: &str) -> &str {
    let path = public_url(source).unwrap_or(source);
    path.rsplit(['/', '\\'])
        .find(|part| !part.is_empty())
        .unwrap_or(path)
}

/// A source that is on the web, without its query, which may hold a key.
fn public_url(source: &str) -> Option<&str> {
    let url = source.split(['?', '#']).next()?;
    let rest = url
        .strip_prefix("https://")
        .or_else(|| url.strip_prefix("http://"))?;
    (!rest.split('/').next()?.contains('@')).then_some(url)
}

/// Whether a graph has any report, import or correction.
pub fn has_evidence(graph: &Graph) -> Result<bool> {
    for label in graph.catalog().provenance_labels() {
        if !graph.nodes_with(*label)?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}
