//! What an export shows of a graph, in an order that depends on nothing but that.
//!
//! Positions and ids never reach a file: their gaps would betray what was withheld.

mod items;

use std::collections::{BTreeMap, HashMap};

use quipu_engine::{Direction, Edge, Graph, KeyId, Node, RoaringBitmap, TypeId};
use rayon::prelude::*;

pub(super) use self::items::{Entity, Fact, Properties, Report, Stated, file_name, has_evidence};
use super::error::Result;
use crate::access::Access;
use crate::layout::{MENTIONS, OBJECT, REPORT, STATEMENT, STATES, SUBJECT};
use crate::{Markings, Ontology, Tlp};

/// The property that holds a marking.
pub(super) const TLP: &str = "tlp";
const ABSENT: u32 = u32::MAX;

/// A part of a graph.
///
/// Facts bring their ends, and a report or an import brings what it mentions and states. If that
/// selects no fact at all, the facts among the entities are taken.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Entities, reports, imports and statements.
    pub nodes: RoaringBitmap,
    /// Facts, and edges of the evidence.
    pub edges: RoaringBitmap,
}

/// The entities, facts and reports to write.
pub struct View<'a> {
    pub(super) graph: &'a Graph,
    pub(super) ontology: Option<&'a Ontology>,
    markings: Markings,
    level: Tlp,
    /// The distinct sets of labels.
    groups: Vec<Vec<&'a str>>,
    /// By labels and name.
    entries: Vec<Entry<'a>>,
    /// For each position, the index of its entry.
    numbers: Vec<u32>,
    /// By name.
    types: Vec<(&'a str, TypeId)>,
    symmetric: Vec<&'a str>,
    /// All of them, if none.
    edges: Option<RoaringBitmap>,
    /// For nodes and for edges, by name.
    keys: [Vec<(&'a str, KeyId)>; 2],
    /// For each fact, the statement that says it best.
    wordings: HashMap<Edge, Node>,
    /// By hash.
    reports: Vec<Node>,
    fact_count: usize,
    /// How many entities and facts a `tlp` property of their own keeps out.
    withheld: [usize; 2],
}

struct Entry<'a> {
    name: &'a str,
    group: u32,
    node: Node,
}

impl<'a> View<'a> {
    /// Takes a graph from which the evidence above `level` is gone already. What has a stricter
    /// `tlp` property of its own is left out here.
    pub fn new(
        graph: &'a Graph,
        ontology: Option<&'a Ontology>,
        level: Tlp,
        selection: Option<Selection>,
    ) -> Result<Self> {
        let catalog = graph.catalog();
        let by_name = |used: &dyn Fn(KeyId) -> u64| {
            let keys = catalog.keys().filter(|key| used(*key) > 0);
            keys.map(|key| (catalog.key_name(key), key))
                .collect::<BTreeMap<_, _>>()
                .into_iter()
                .collect()
        };
        let mut types: Vec<_> = catalog
            .types()
            .map(|id| (catalog.type_name(id), id))
            .collect();
        types.retain(|(name, id)| {
            graph.type_count(*id) > 0
                && ontology.is_none_or(|ontology| ontology.relation(name).is_some())
        });
        types.sort_by_key(|(name, _)| *name);
        let with_evidence = ontology.filter(|ontology| ontology.takes_reports());
        let mut view = Self {
            graph,
            ontology,
            markings: with_evidence
                .map(|ontology| Markings::read(graph, ontology))
                .transpose()?
                .unwrap_or_default(),
            level,
            groups: Vec::new(),
            entries: Vec::new(),
            numbers: vec![ABSENT; graph.node_bound() as usize],
            types,
            symmetric: ontology
                .iter()
                .flat_map(|ontology| ontology.relations())
                .filter(|relation| relation.symmetric)
                .map(|relation| &*relation.name)
                .collect(),
            edges: None,
            keys: [
                by_name(&|key| graph.node_column(key).len_estimate()),
                by_name(&|key| graph.edge_column(key).len_estimate()),
            ],
            wordings: HashMap::new(),
            reports: Vec::new(),
            fact_count: 0,
            withheld: [0; 2],
        };
        let mut nodes = match &selection {
            Some(selection) => view.widen(selection)?,
            None => graph.nodes()?.clone(),
        };
        let chosen = nodes.clone();
        for label in catalog.provenance_labels() {
            nodes -= graph.nodes_with(*label)?;
        }
        view.list_entities(&nodes)?;
        view.count_facts(&nodes)?;
        if with_evidence.is_some() {
            view.list_evidence(&chosen)?;
        }
        Ok(view)
    }

    /// How many entities, facts and reports there are.
    pub fn counts(&self) -> [usize; 3] {
        [self.entries.len(), self.fact_count, self.reports.len()]
    }

    /// How many entities and facts were left out for a `tlp` property of their own.
    pub fn withheld(&self) -> [usize; 2] {
        self.withheld
    }

    /// Notes the facts that a selection means, and returns its nodes.
    fn widen(&mut self, selection: &Selection) -> Result<RoaringBitmap> {
        let graph = self.graph;
        let (mut nodes, mut edges) = (selection.nodes.clone(), RoaringBitmap::new());
        let mut ends = RoaringBitmap::new();
        for edge in &selection.edges {
            let info = graph.edge(edge)?;
            ends.extend([info.source, info.target]);
            if self.types.iter().any(|(_, id)| *id == info.edge_type) {
                edges.insert(edge);
            }
        }
        let is_evidence = |node| {
            graph
                .catalog()
                .provenance_labels()
                .iter()
                .any(|label| graph.has_label(node, *label).unwrap_or(false))
        };
        for node in selection.nodes.iter().filter(|node| is_evidence(*node)) {
            // With its edges returned too, a report stands for itself alone.
            let parts = |edge_type| match ends.contains(node) {
                true => Ok(Vec::new()),
                false => graph
                    .linked(node, edge_type, Direction::Out)
                    .map(|linked| linked.nodes().to_vec()),
            };
            nodes.extend(parts(MENTIONS)?);
            for statement in parts(STATES)?.into_iter().chain([node]) {
                if let Some((subject, _, object, edge)) = self.supported(statement)? {
                    nodes.extend([subject, object]);
                    edges.insert(edge);
                }
            }
        }
        self.edges = Some(edges).filter(|edges| !edges.is_empty());
        Ok(nodes | ends)
    }

    /// The fact that a statement supports.
    fn supported(&self, statement: Node) -> Result<Option<(Node, &'a str, Node, Edge)>> {
        let graph = self.graph;
        let end = |edge_type| graph.first_linked(statement, edge_type, Direction::Out);
        let (Some(subject), Some(object), Some(relation)) = (
            end(SUBJECT)?,
            end(OBJECT)?,
            graph.get(statement, "relation")?.as_str(),
        ) else {
            return Ok(None);
        };
        let is_symmetric = self.is_symmetric(relation);
        for (from, to) in [(subject, object), (object, subject)]
            .into_iter()
            .take(1 + usize::from(is_symmetric))
        {
            if let Some(&edge) = graph.between(from, relation, to)?.first() {
                return Ok(Some((from, relation, to, edge)));
            }
        }
        Ok(None)
    }

    fn list_entities(&mut self, nodes: &RoaringBitmap) -> Result<()> {
        let (graph, catalog) = (self.graph, self.graph.catalog());
        let mut labels: Vec<_> = catalog.labels().collect();
        labels.sort_by_key(|label| catalog.label_name(*label));
        let mut groups = vec![(Vec::new(), nodes.clone())];
        for label in labels {
            let members = graph.nodes_with(label)?;
            for index in 0..groups.len() {
                let (names, rest) = &mut groups[index];
                let within = &*rest & members;
                if !within.is_empty() {
                    *rest -= &within;
                    let names = [&names[..], &[catalog.label_name(label)]].concat();
                    groups.push((names, within));
                }
            }
            groups.retain(|(_, members)| !members.is_empty());
        }
        groups.sort_by(|a, b| a.0.cmp(&b.0));
        self.entries.reserve_exact(nodes.len() as usize);
        for (group, (names, members)) in (0..).zip(groups) {
            self.groups.push(names);
            for node in members {
                if self.tlp_of_node(node)? > Some(self.level) {
                    self.withheld[0] += 1;
                    continue;
                }
                let name = graph
                    .node_property(node, KeyId::NAME)?
                    .as_str()
                    .unwrap_or_default();
                self.entries.push(Entry { name, group, node });
            }
        }
        self.entries
            .par_sort_unstable_by_key(|entry| (entry.group, entry.name, entry.node));
        for (number, entry) in (0..).zip(&self.entries) {
            self.numbers[entry.node as usize] = number;
        }
        Ok(())
    }

    fn count_facts(&mut self, nodes: &RoaringBitmap) -> Result<()> {
        let mut counts = [0; 2];
        for (_, id) in &self.types {
            let csr = self.graph.adjacency(*id, Direction::Out).csr()?;
            for (source, slots) in csr
                .rows(csr.span())
                .filter(|(source, _)| nodes.contains(*source))
            {
                for slot in slots {
                    let (target, edge) = (csr.targets()[slot], csr.edge(slot));
                    if self.is_selected(edge) && nodes.contains(target) {
                        let is_shown = self.is_shown(source)
                            && self.is_shown(target)
                            && self.is_permitted(edge)?;
                        counts[usize::from(is_shown)] += 1;
                    }
                }
            }
        }
        [self.withheld[1], self.fact_count] = counts;
        Ok(())
    }

    /// Finds each fact's wording, and the reports that were chosen or state a fact that was.
    fn list_evidence(&mut self, chosen: &RoaringBitmap) -> Result<()> {
        let graph = self.graph;
        let mut stating = chosen.clone();
        let merit = |statement| {
            let confidence = graph.get(statement, "confidence")?.as_float();
            Ok::<_, crate::Error>((confidence, graph.get(statement, "sentence")?.as_str()))
        };
        let mut statements = Vec::new();
        for entry in &self.entries {
            let linked = graph.linked(entry.node, SUBJECT, Direction::In)?;
            statements.extend(graph.among(STATEMENT, linked.nodes())?);
        }
        statements.sort_unstable();
        for statement in statements {
            let Some(fact) = self.stated(statement)? else {
                continue;
            };
            let edge = fact.edge;
            stating.extend(graph.first_linked(statement, STATES, Direction::In)?);
            let own = merit(statement)?;
            if own.1.is_some() {
                let best = self.wordings.entry(edge).or_insert(statement);
                if own > merit(*best)? {
                    *best = statement;
                }
            }
        }
        let reports = graph
            .all(REPORT)?
            .into_iter()
            .filter(|report| stating.contains(*report));
        let hashed = reports.map(|report| Ok((graph.get(report, "sha256")?.as_str(), report)));
        self.reports = hashed
            .collect::<Result<BTreeMap<_, _>>>()?
            .into_values()
            .collect();
        Ok(())
    }

    fn is_symmetric(&self, relation: &str) -> bool {
        self.symmetric.contains(&relation)
    }

    fn is_shown(&self, node: Node) -> bool {
        self.numbers[node as usize] != ABSENT
    }

    fn is_selected(&self, edge: Edge) -> bool {
        self.edges.as_ref().is_none_or(|edges| edges.contains(edge))
    }

    fn is_permitted(&self, edge: Edge) -> Result<bool> {
        Ok(self.tlp_of_edge(edge)? <= Some(self.level))
    }

    /// The fact that a statement supports, if it is shown.
    fn stated(&self, statement: Node) -> Result<Option<Fact<'_>>> {
        let Some((subject, relation, object, edge)) = self.supported(statement)? else {
            return Ok(None);
        };
        let ends = self
            .entity_at(subject)
            .zip(self.entity_at(object))
            .map(|(a, b)| {
                if a.number > b.number && self.is_symmetric(relation) {
                    (b, a)
                } else {
                    (a, b)
                }
            });
        let is_shown = self.is_selected(edge) && self.is_permitted(edge)?;
        Ok(ends.filter(|_| is_shown).map(|(subject, object)| Fact {
            subject,
            relation,
            object,
            edge,
            twin: 0,
        }))
    }
}
