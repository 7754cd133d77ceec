//! The write transaction: checks each write, applies it and records it for the log.

use std::ops::Deref;
use std::sync::Arc;

use crate::catalog::{Definitions, Space};
use crate::codec::MAX_DEPTH;
use crate::database::writer::Writer;
use crate::graph::op::Op;
use crate::segment::Owner;
use crate::{
    Direction, Edge, EdgeInfo, Error, Graph, IndexDef, KeyId, LabelId, Node, Reading, Result,
    Schema, Snapshot, TypeId, Value, ValueRef,
};

/// Positions are 32 bits, and the highest stands for none.
pub(crate) const MAX_POSITIONS: u32 = u32::MAX - 64;

/// One write of a transaction. Read what was there before in [`Transaction::before`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// A node was created. Its labels and properties follow as changes of their own.
    NodeCreated(Node),
    /// A node was deleted, after its edges.
    NodeDeleted(Node),
    /// An edge was created.
    EdgeCreated(Edge),
    /// An edge was deleted.
    EdgeDeleted(Edge),
    /// A node got a label that it lacked.
    LabelAdded(Node, LabelId),
    /// A node lost a label.
    LabelRemoved(Node, LabelId),
    /// A node's property got another value, or was removed.
    NodeProperty(Node, KeyId),
    /// An edge's property got another value, or was removed.
    EdgeProperty(Edge, KeyId),
}

/// The one write transaction: `'static`, `Send + Sync`, rolled back on drop.
///
/// It derefs to a [`Graph`] that has its writes. A write that is refused changes no node or edge.
pub struct Transaction {
    backing: Backing,
    /// The log record so far. Once it outgrows the log it is only measured.
    record: Vec<u8>,
    discarded_bytes: u64,
    changes: Vec<Change>,
    /// How many of the changes have passed [`Transaction::validate`].
    validated: usize,
    guard_provenance: bool,
    redefined: bool,
}

/// Where a transaction's writes go.
enum Backing {
    Database(Writer),
    /// Nowhere but into a private copy of `before`.
    Draft {
        before: Snapshot,
        graph: Snapshot,
    },
}

impl Deref for Transaction {
    type Target = Graph;

    #[inline]
    fn deref(&self) -> &Graph {
        match &self.backing {
            Backing::Database(writer) => &writer.view.graph,
            Backing::Draft { graph, .. } => graph,
        }
    }
}

impl Transaction {
    pub(crate) fn new(writer: Writer) -> Self {
        Self::backed_by(Backing::Database(writer))
    }

    /// Starts a transaction on a private copy of a snapshot. It takes no lock, writes no file and
    /// cannot be committed; [`Transaction::into_snapshot`] gives its result.
    pub fn draft(snapshot: &Snapshot) -> Self {
        Self::backed_by(Backing::Draft {
            before: Arc::clone(snapshot),
            graph: Arc::clone(snapshot),
        })
    }

    /// The graph with this transaction's writes, none of which is committed.
    pub fn into_snapshot(mut self) -> Result<Snapshot> {
        self.validate()?;
        Ok(match self.backing {
            Backing::Database(writer) => Arc::clone(&writer.view.graph),
            Backing::Draft { graph, .. } => graph,
        })
    }

    fn backed_by(backing: Backing) -> Self {
        Self {
            backing,
            record: Vec::new(),
            discarded_bytes: 0,
            changes: Vec::new(),
            validated: 0,
            guard_provenance: false,
            redefined: false,
        }
    }

    /// The id of a label, which is added if new. Fails if the schema lacks it.
    pub fn intern_label(&mut self, name: &str) -> Result<LabelId> {
        self.catalog().check_label(name)?;
        Ok(LabelId(self.intern(Space::Label, name)))
    }

    /// The stored type behind a name, which is added if new. Fails if the schema lacks it.
    pub fn intern_type(&mut self, name: &str) -> Result<(TypeId, Reading)> {
        self.catalog().check_type(name)?;
        let known = self.catalog().edge_type(name);
        Ok(known.unwrap_or_else(|| (TypeId(self.intern(Space::Type, name)), Reading::Forward)))
    }

    /// The id of a property key, which is added if new.
    pub fn intern_key(&mut self, name: &str) -> Result<KeyId> {
        Ok(KeyId(self.intern(Space::Key, name)))
    }

    /// Creates a node.
    pub fn create_node(&mut self, labels: &[&str]) -> Result<Node> {
        let node = self.next_position(Owner::Node)?;
        let labels: Vec<_> = labels
            .iter()
            .map(|name| self.writable_label(name))
            .collect::<Result<_>>()?;
        self.write(Op::CreateNode, Change::NodeCreated(node));
        for (index, label) in labels.iter().enumerate() {
            if !labels[..index].contains(label) {
                self.write(
                    Op::SetLabel(node, *label, true),
                    Change::LabelAdded(node, *label),
                );
            }
        }
        Ok(node)
    }

    /// Creates an edge. Under an inverse name it is stored the other way round.
    pub fn create_edge(&mut self, from: Node, edge_type: &str, to: Node) -> Result<Edge> {
        let edge = self.next_position(Owner::Edge)?;
        self.check_writable(Owner::Node, from)?;
        self.check_writable(Owner::Node, to)?;
        let (edge_type, reading) = self.intern_type(edge_type)?;
        let (source, target) = if reading == Reading::Inverse {
            (to, from)
        } else {
            (from, to)
        };
        let info = EdgeInfo {
            edge_type,
            source,
            target,
        };
        self.check_edge(info)?;
        self.write(Op::CreateEdge(info), Change::EdgeCreated(edge));
        Ok(edge)
    }

    /// Deletes a node that has no edges. Returns false if it was already deleted.
    pub fn delete_node(&mut self, node: Node) -> Result<bool> {
        self.remove_node(node, false)
    }

    /// Deletes a node and its edges, including guarded ones from provenance.
    pub fn detach_delete_node(&mut self, node: Node) -> Result<bool> {
        self.remove_node(node, true)
    }

    /// Deletes an edge. Returns false if it was already deleted.
    pub fn delete_edge(&mut self, edge: Edge) -> Result<bool> {
        let exists = self.has_edge(edge)?;
        if exists {
            self.check_writable(Owner::Edge, edge)?;
            self.write(Op::DeleteEdge(edge), Change::EdgeDeleted(edge));
        }
        Ok(exists)
    }

    /// Adds a label. Returns false if the node had it.
    pub fn add_label(&mut self, node: Node, label: &str) -> Result<bool> {
        self.check_writable(Owner::Node, node)?;
        let label = self.writable_label(label)?;
        let lacks = !self.has_label(node, label)?;
        if lacks {
            self.write(
                Op::SetLabel(node, label, true),
                Change::LabelAdded(node, label),
            );
        }
        Ok(lacks)
    }

    /// Removes a label. Returns false if the node lacked it.
    pub fn remove_label(&mut self, node: Node, label: &str) -> Result<bool> {
        self.check_writable(Owner::Node, node)?;
        match self.catalog().label(label) {
            Some(label) if self.has_label(node, label)? => {
                self.write(
                    Op::SetLabel(node, label, false),
                    Change::LabelRemoved(node, label),
                );
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    /// Sets a node's property, or removes it for null. Returns false if it was already so.
    pub fn set_node_property(
        &mut self,
        node: Node,
        key: &str,
        value: impl Into<Value>,
    ) -> Result<bool> {
        self.set_property(Owner::Node, node, key, value.into())
    }

    /// Sets an edge's property, or removes it for null. Returns false if it was already so.
    pub fn set_edge_property(
        &mut self,
        edge: Edge,
        key: &str,
        value: impl Into<Value>,
    ) -> Result<bool> {
        self.set_property(Owner::Edge, edge, key, value.into())
    }

    /// Replaces the schema, if the whole graph satisfies the new one.
    pub fn set_schema(&mut self, schema: Option<Schema>) -> Result<()> {
        schema.iter().try_for_each(Schema::validate)?;
        self.define(
            Definitions {
                schema,
                indexes: self.catalog().indexes().to_vec(),
            },
            true,
        )
    }

    /// Adds an index, or a constraint that the graph satisfies. Returns false if there is one with
    /// that name, or with the same label, keys and uniqueness.
    pub fn create_index(&mut self, index: IndexDef) -> Result<bool> {
        self.catalog().check_label(&index.label)?;
        if index.keys.is_empty() {
            return Err(Error::Invalid(
                "an index needs at least one property".into(),
            ));
        }
        let same = |other: &IndexDef| {
            other.name == index.name
                || (&other.label, &other.keys, other.unique)
                    == (&index.label, &index.keys, index.unique)
        };
        if self.catalog().indexes().iter().any(same) {
            return Ok(false);
        }
        let (mut definitions, restricts) = (self.catalog().definitions().clone(), index.unique);
        definitions.indexes.push(index);
        self.define(definitions, restricts).map(|()| true)
    }

    /// Removes an index or constraint. Returns false if none has that name.
    pub fn drop_index(&mut self, name: &str) -> Result<bool> {
        let mut definitions = self.catalog().definitions().clone();
        definitions.indexes.retain(|index| index.name != name);
        let existed = definitions.indexes.len() < self.catalog().indexes().len();
        self.define(definitions, false).map(|()| existed)
    }

    /// While on, refuses writes to nodes with a provenance label and to their edges. It starts off.
    pub fn guard_provenance(&mut self, guard: bool) {
        self.guard_provenance = guard;
    }

    /// The writes so far, in order. Note the length before a statement to find that statement's.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The graph as it was when the transaction began, with the same positions.
    pub fn before(&self) -> Result<Snapshot> {
        match &self.backing {
            Backing::Database(writer) => writer.database.snapshot(),
            Backing::Draft { before, .. } => Ok(Arc::clone(before)),
        }
    }

    /// Checks what single writes cannot: that nodes changed since the last call have a label and
    /// their key, are unique, and still suit their edges. `commit` calls it too.
    pub fn validate(&mut self) -> Result<()> {
        let (has_schema, unique) = (
            self.catalog().schema().is_some(),
            &self.catalog().rules().unique,
        );
        if has_schema || !unique.is_empty() {
            let suspects =
                self.changes[self.validated..]
                    .iter()
                    .filter_map(|change| match *change {
                        Change::LabelRemoved(node, _) => Some((node, has_schema)),
                        Change::NodeCreated(node) | Change::LabelAdded(node, _) => {
                            Some((node, false))
                        }
                        Change::NodeProperty(node, key)
                            if unique.iter().any(|rule| rule.keys.contains(&key)) =>
                        {
                            Some((node, false))
                        }
                        _ => None,
                    });
            let mut suspects: Vec<_> = suspects.collect();
            suspects.sort_unstable();
            suspects.dedup();
            for (node, lost_label) in suspects {
                if self.has_node(node)? {
                    self.check_node(node)?;
                    if lost_label {
                        self.check_edges_of(node)?;
                    }
                }
            }
        }
        self.validated = self.changes.len();
        if self.unvalidated {
            self.graph_mut().unvalidated = false;
        }
        Ok(())
    }

    /// Makes the writes durable, then visible. On an error none of them stay.
    pub fn commit(mut self) -> Result<()> {
        self.validate()?;
        let needs_index = self.redefined && self.lacks_index();
        let Backing::Database(writer) = &mut self.backing else {
            return Err(Error::Invalid("a draft cannot be committed".into()));
        };
        if needs_index {
            writer.compact(0)
        } else if self.discarded_bytes > 0 {
            writer.checkpoint(self.discarded_bytes)
        } else if self.record.is_empty() {
            Ok(())
        } else {
            writer.append(&self.record)
        }
    }

    #[inline]
    fn graph_mut(&mut self) -> &mut Graph {
        match &mut self.backing {
            Backing::Database(writer) => writer.graph_mut(),
            Backing::Draft { graph, .. } => Arc::make_mut(graph),
        }
    }

    fn apply(&mut self, op: Op) {
        if let Backing::Database(writer) = &self.backing {
            op.encode(&mut self.record);
            if self.discarded_bytes > 0 || !writer.fits_log(self.record.len() as u64) {
                self.discarded_bytes += self.record.len() as u64;
                self.record.clear();
            }
        }
        let graph = self.graph_mut();
        graph.unvalidated = true;
        op.apply(graph);
    }

    fn write(&mut self, op: Op, change: Change) {
        self.apply(op);
        self.changes.push(change);
    }

    fn intern(&mut self, space: Space, name: &str) -> u32 {
        self.catalog().find(space, name).unwrap_or_else(|| {
            self.apply(Op::Intern(space, name.to_owned()));
            self.catalog().names(space).len() as u32 - 1
        })
    }

    /// Replaces the definitions. If they may be stricter, the graph must first pass them.
    fn define(&mut self, definitions: Definitions, restricts: bool) -> Result<()> {
        if definitions == *self.catalog().definitions() {
            return Ok(());
        }
        if restricts {
            let mut trial = Graph::clone(self);
            Op::Define(Box::new(definitions.clone())).apply(&mut trial);
            trial.check_rules().map_err(|violation| violation.error)?;
        }
        self.apply(Op::Define(Box::new(definitions)));
        self.redefined = true;
        Ok(())
    }

    fn next_position(&self, owner: Owner) -> Result<u32> {
        Some(self.bound(owner))
            .filter(|position| *position < MAX_POSITIONS)
            .ok_or_else(|| too_many(owner))
    }

    fn writable_label(&mut self, name: &str) -> Result<LabelId> {
        let label = self.intern_label(name)?;
        match self.guarded_labels().contains(&label) {
            true => Err(Error::Provenance(name.to_owned())),
            false => Ok(label),
        }
    }

    fn guarded_labels(&self) -> &[LabelId] {
        if self.guard_provenance {
            self.catalog().provenance_labels()
        } else {
            &[]
        }
    }

    fn check_writable(&self, owner: Owner, position: u32) -> Result<()> {
        if !self.is_live(owner, position)? {
            return Err(Error::Deleted(owner.noun()));
        }
        match owner {
            _ if self.guarded_labels().is_empty() => Ok(()),
            Owner::Node => self.check_not_provenance(position),
            Owner::Edge => {
                let EdgeInfo { source, target, .. } = self.edge(position)?;
                self.check_not_provenance(source)
                    .and_then(|()| self.check_not_provenance(target))
            }
        }
    }

    fn remove_node(&mut self, node: Node, detach: bool) -> Result<bool> {
        if !self.has_node(node)? {
            return Ok(false);
        }
        self.check_writable(Owner::Node, node)?;
        let mut edges = self.edges_of(node, Direction::Out)?;
        // A self-loop is already among the outgoing edges.
        edges.extend(
            self.edges_of(node, Direction::In)?
                .into_iter()
                .filter(|(_, other, _)| *other != node),
        );
        if !detach && !edges.is_empty() {
            return Err(Error::NodeHasEdges);
        }
        let labels = self.labels(node)?;
        for (.., edge) in edges {
            self.write(Op::DeleteEdge(edge), Change::EdgeDeleted(edge));
        }
        for label in labels {
            self.apply(Op::SetLabel(node, label, false));
        }
        self.write(Op::DeleteNode(node), Change::NodeDeleted(node));
        Ok(true)
    }

    fn set_property(
        &mut self,
        owner: Owner,
        position: u32,
        key: &str,
        value: Value,
    ) -> Result<bool> {
        self.check_writable(owner, position)?;
        if !nests_within(&value, MAX_DEPTH) {
            return Err(Error::Invalid(format!(
                "the lists in {key} nest more than {MAX_DEPTH} deep"
            )));
        }
        let old = self.catalog().key(key).map_or(Ok(ValueRef::Null), |key| {
            self.column(owner, key).get(position)
        })?;
        if identical(&old, &value) {
            return Ok(false);
        }
        let key = self.intern_key(key)?;
        let change = match owner {
            Owner::Node => Change::NodeProperty(position, key),
            Owner::Edge => Change::EdgeProperty(position, key),
        };
        self.write(Op::SetProperty(owner, position, key, value), change);
        Ok(true)
    }
}

pub(crate) fn too_many(owner: Owner) -> Error {
    Error::Invalid(format!(
        "a database holds at most {MAX_POSITIONS} {}s",
        owner.noun()
    ))
}

fn nests_within(value: &Value, depth: usize) -> bool {
    match value {
        Value::List(items) => depth > 0 && items.iter().all(|item| nests_within(item, depth - 1)),
        _ => true,
    }
}

/// Stricter than `==`, which takes -0.0 for 0.0.
fn identical(old: &ValueRef, new: &Value) -> bool {
    match (old, new) {
        (ValueRef::Float(old), Value::Float(new)) => old.to_bits() == new.to_bits(),
        (ValueRef::Other(old), Value::List(new)) if let Value::List(old) = &**old => {
            old.len() == new.len()
                && old
                    .iter()
                    .zip(new)
                    .all(|(old, new)| identical(&old.as_ref(), new))
        }
        (ValueRef::Other(old), new) => **old == *new,
        (old, new) => *old == new.as_ref(),
    }
}
