//! The one check of a graph against its schema and constraints, for single writes and in bulk.

use roaring::RoaringBitmap;

use crate::catalog::Unique;
use crate::sort::radix_sort;
use crate::{
    Catalog, Coverage, Direction, Edge, EdgeInfo, Error, Graph, LabelId, Mask, Node, Result,
    TypeId, ValueRef, codec,
};

/// A broken rule, and what broke it.
pub(crate) struct Violation {
    pub culprit: Culprit,
    pub error: Error,
}

pub(crate) enum Culprit {
    Node(Node),
    Edge(Edge),
    /// The check itself failed.
    Unknown,
}

impl From<Error> for Violation {
    fn from(error: Error) -> Self {
        Self {
            culprit: Culprit::Unknown,
            error,
        }
    }
}

impl Culprit {
    fn of(self) -> impl FnOnce(Error) -> Violation {
        |error| match error {
            Error::Schema(_) | Error::Constraint(_) => Violation {
                culprit: self,
                error,
            },
            other => other.into(),
        }
    }
}

impl Catalog {
    pub(crate) fn check_label(&self, name: &str) -> Result<()> {
        match self.schema() {
            Some(schema)
                if !self
                    .label(name)
                    .is_some_and(|label| self.rules().labels.contains(&label)) =>
            {
                Err(unknown(
                    "label",
                    name,
                    schema.labels.iter().map(|label| &*label.name),
                ))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_type(&self, name: &str) -> Result<()> {
        match self.schema() {
            Some(schema)
                if !self
                    .edge_type(name)
                    .is_some_and(|(id, _)| self.rules().pairs.contains_key(&id)) =>
            {
                Err(unknown(
                    "relationship type",
                    name,
                    schema.types.iter().map(|definition| &*definition.name),
                ))
            }
            _ => Ok(()),
        }
    }
}

fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let known = known.collect::<Vec<_>>().join(", ");
    Error::Schema(format!(
        "the schema has no {kind} {}; it has: {known}",
        name.escape_debug()
    ))
}

impl Graph {
    /// Checks that the schema allows an edge between these nodes.
    pub(crate) fn check_edge(&self, edge: EdgeInfo) -> Result<()> {
        let catalog = &self.catalog;
        if catalog.schema().is_none() {
            return Ok(());
        }
        for (from, to) in self.pairs(edge.edge_type) {
            if self.has_label(edge.source, *from)? && self.has_label(edge.target, *to)? {
                return Ok(());
            }
        }
        let name = catalog.type_name(edge.edge_type);
        catalog.check_type(name)?;
        let form = |from: &[LabelId], to: &[LabelId]| {
            let [from, to] = [from, to].map(|labels| {
                labels
                    .iter()
                    .flat_map(|label| [":", catalog.label_name(*label)])
                    .collect::<String>()
            });
            format!("({from})-[:{name}]->({to})")
        };
        let allowed: Vec<_> = self
            .pairs(edge.edge_type)
            .iter()
            .map(|(from, to)| form(&[*from], &[*to]))
            .collect();
        let found = form(&self.labels(edge.source)?, &self.labels(edge.target)?);
        Err(Error::Schema(format!(
            "the schema does not allow {found}; it allows: {}",
            allowed.join(", ")
        )))
    }

    /// Refuses a node that has a provenance label.
    pub(crate) fn check_not_provenance(&self, node: Node) -> Result<()> {
        for label in self.catalog.provenance_labels() {
            if self.has_label(node, *label)? {
                return Err(Error::Provenance(
                    self.catalog.label_name(*label).to_owned(),
                ));
            }
        }
        Ok(())
    }

    /// Checks that a live node has a label and its keys, and is unique.
    pub(crate) fn check_node(&self, node: Node) -> Result<()> {
        if self.catalog.schema().is_some() && self.labels(node)?.is_empty() {
            return Err(Error::Schema(
                "under a schema, every node needs a label".into(),
            ));
        }
        for rule in &self.catalog.rules().unique {
            if self.has_label(node, rule.label)? {
                self.check_unique(node, rule)?;
            }
        }
        Ok(())
    }

    /// Checks a node's edges, after it has lost a label.
    pub(crate) fn check_edges_of(&self, node: Node) -> Result<()> {
        for direction in Direction::BOTH {
            for (edge_type, other, _) in self.edges_of(node, direction)? {
                let (source, target) = if direction == Direction::Out {
                    (node, other)
                } else {
                    (other, node)
                };
                self.check_edge(EdgeInfo {
                    edge_type,
                    source,
                    target,
                })?;
            }
        }
        Ok(())
    }

    /// Checks the whole graph. Fast passes find suspects, and the checks above judge them.
    pub(crate) fn check_rules(&self) -> Result<(), Violation> {
        if self.catalog.schema().is_some() {
            self.check_labels()?;
            self.catalog
                .types()
                .try_for_each(|edge_type| self.check_edges(edge_type))?;
        }
        self.catalog
            .rules()
            .unique
            .iter()
            .try_for_each(|rule| self.check_all_unique(rule))
    }

    pub(crate) fn pairs(&self, edge_type: TypeId) -> &[(LabelId, LabelId)] {
        self.catalog
            .rules()
            .pairs
            .get(&edge_type)
            .map_or(&[], Vec::as_slice)
    }

    fn check_unique(&self, node: Node, rule: &Unique) -> Result<()> {
        let catalog = &self.catalog;
        let label = catalog.label_name(rule.label);
        let values: Vec<_> = rule
            .keys
            .iter()
            .map(|key| self.node_property(node, *key))
            .collect::<Result<_>>()?;
        let properties = || rule.keys.iter().zip(&values);
        if let Some((key, _)) = properties().find(|(_, value)| value.is_null()) {
            if !rule.required {
                return Ok(());
            }
            let name = catalog.key_name(*key);
            let mut own = self
                .node_properties(node)?
                .into_iter()
                .map(|(key, _)| catalog.key_name(key));
            let near = own.find(|own| own.eq_ignore_ascii_case(name));
            let hint = near.map_or(String::new(), |near| {
                format!("; this one has {near}, and letter case matters")
            });
            return Err(Error::Schema(format!(
                "every {label} needs the property {name}{hint}"
            )));
        }
        let mut fewest: Option<Vec<Node>> = None;
        for (key, value) in properties() {
            let candidates = self.node_column(*key).candidates(codec::hash(value))?;
            if candidates.iter().all(|other| *other == node) {
                return Ok(());
            }
            fewest = fewest
                .filter(|fewest| fewest.len() <= candidates.len())
                .or(Some(candidates));
        }
        for other in fewest.into_iter().flatten().filter(|other| *other != node) {
            let mut same = self.has_label(other, rule.label)?;
            for (key, value) in properties() {
                same = same && codec::equal(&self.node_property(other, *key)?, value);
            }
            if same {
                let shared: Vec<_> = properties()
                    .map(|(key, value)| format!("{} {value}", catalog.key_name(*key)))
                    .collect();
                return Err(Error::Constraint(format!(
                    "another {label} already has {}",
                    shared.join(" and ")
                )));
            }
        }
        Ok(())
    }

    fn check_labels(&self) -> Result<(), Violation> {
        let mut unlabelled: RoaringBitmap = self.nodes()?.clone();
        for label in self.catalog.labels() {
            let members = self.nodes_with(label)?;
            if let Some(node) = members.min() {
                self.catalog
                    .check_label(self.catalog.label_name(label))
                    .map_err(Culprit::Node(node).of())?;
            }
            unlabelled -= members;
        }
        unlabelled.min().map_or(Ok(()), |node| {
            self.check_node(node).map_err(Culprit::Node(node).of())
        })
    }

    fn check_edges(&self, edge_type: TypeId) -> Result<(), Violation> {
        if self.type_count(edge_type) == 0 {
            return Ok(());
        }
        let [outgoing, incoming] =
            Direction::BOTH.map(|direction| self.adjacency(edge_type, direction));
        let mut masks = Vec::new();
        for (from, to) in self.pairs(edge_type) {
            let all_targets = outgoing.coverage(*to)? == Coverage::All;
            if all_targets && incoming.coverage(*from)? == Coverage::All {
                return Ok(());
            }
            masks.push((
                Mask::new(self.nodes_with(*from)?),
                Mask::new(self.nodes_with(*to)?),
                all_targets,
            ));
        }
        let csr = outgoing.csr()?;
        for (source, slots) in csr.rows(csr.span()) {
            if masks
                .iter()
                .any(|(from, _, all_targets)| *all_targets && from.contains(source))
            {
                continue;
            }
            for slot in slots {
                let target = csr.targets()[slot];
                if !masks
                    .iter()
                    .any(|(from, to, _)| from.contains(source) && to.contains(target))
                {
                    self.check_edge(EdgeInfo {
                        edge_type,
                        source,
                        target,
                    })
                    .map_err(Culprit::Edge(csr.edge(slot)).of())?;
                }
            }
        }
        Ok(())
    }

    fn check_all_unique(&self, rule: &Unique) -> Result<(), Violation> {
        let check = |node| {
            self.check_unique(node, rule)
                .map_err(Culprit::Node(node).of())
        };
        let members = self.nodes_with(rule.label)?;
        if let [key] = rule.keys[..]
            && self.node_column(key).identifies(members)?
        {
            return Ok(());
        }
        let mut hashed = Vec::with_capacity(members.len() as usize);
        'nodes: for node in members {
            let mut hash = 0_u32;
            for key in &rule.keys {
                let value: ValueRef = self.node_property(node, *key)?;
                if value.is_null() {
                    check(node)?;
                    continue 'nodes;
                }
                hash = hash.rotate_left(7) ^ codec::hash(&value);
            }
            hashed.push([hash, node]);
        }
        radix_sort(&mut hashed, |[hash, _]| *hash);
        hashed
            .windows(2)
            .filter(|pair| pair[0][0] == pair[1][0])
            .try_for_each(|pair| check(pair[1][1]))
    }
}
