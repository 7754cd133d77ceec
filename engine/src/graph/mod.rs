//! The graph as readers see it: mapped segments, with the log's writes over them in memory.
//!
//! It is organised by structure rather than by layer. Each label, type and key has its parts from
//! the segments, its recent writes and its caches side by side, so a write disturbs only its own.

pub(crate) mod adjacency;
pub(crate) mod column;
pub(crate) mod coverage;
pub(crate) mod csr;
pub(crate) mod merge;
pub(crate) mod op;
mod set;
mod unique;
pub(crate) mod validate;

use std::sync::{Arc, LazyLock};

use roaring::RoaringBitmap;

use self::adjacency::{Adjacency, LayeredEdges};
use self::column::{Column, LayeredColumn};
use self::set::LayeredSet;
use crate::catalog::Space;
use crate::lazy::Lazy;
use crate::segment::{Owner, Segment, SetName};
use crate::{Catalog, Error, KeyId, LabelId, Mask, Result, TypeId, ValueRef, codec};

/// A node's position: dense, below [`Graph::node_bound`], and valid only within one snapshot or
/// transaction. Keep a [`NodeId`] for longer.
pub type Node = u32;

/// An edge's position, valid only within one snapshot or transaction. Unique across types.
pub type Edge = u32;

/// A node's id: stable, and never reused. Ids rise with positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u64);

/// An edge's id: stable, and never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EdgeId(pub u64);

/// Which way to follow stored edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From source to target.
    Out,
    /// From target to source.
    In,
}

impl Direction {
    /// Both directions.
    pub const BOTH: [Self; 2] = [Self::Out, Self::In];

    /// The other direction.
    pub fn reverse(self) -> Self {
        match self {
            Self::Out => Self::In,
            Self::In => Self::Out,
        }
    }
}

/// An edge's type and ends, as stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EdgeInfo {
    /// The stored type.
    pub edge_type: TypeId,
    /// Where it starts.
    pub source: Node,
    /// Where it ends.
    pub target: Node,
}

/// An unchanging view: cheap to clone, `'static`, `Send + Sync`.
pub type Snapshot = Arc<Graph>;

/// The graph as a [`Snapshot`] or a [`Transaction`](crate::Transaction) sees it.
///
/// A read that touches a stored block for the first time verifies it, so most reads can fail with
/// [`Error::Damaged`].
#[derive(Clone)]
pub struct Graph {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) version: u64,
    /// Whether a transaction has made writes that may still break a constraint.
    pub(crate) unvalidated: bool,
    /// Oldest first.
    pub(crate) segments: Vec<Arc<Segment>>,
    /// For nodes and for edges: the first position that no segment owns, and its id.
    recent_start: [(u32, u64); 2],
    recent_nodes: u32,
    recent_edges: Vec<EdgeInfo>,
    deleted_nodes: LayeredSet,
    live_nodes: Lazy<RoaringBitmap>,
    labels: Vec<LayeredSet>,
    types: Vec<LayeredEdges>,
    columns: [Vec<LayeredColumn>; 2],
}

impl Graph {
    /// Stacks segments. `next_ids` are those of the next node and the next edge.
    pub(crate) fn new(
        catalog: Arc<Catalog>,
        segments: Vec<Arc<Segment>>,
        next_ids: [u64; 2],
        version: u64,
    ) -> Result<Self> {
        let mut graph = Self {
            catalog,
            version,
            unvalidated: false,
            segments: Vec::new(),
            recent_start: next_ids.map(|id| (0, id)),
            recent_nodes: 0,
            recent_edges: Vec::new(),
            deleted_nodes: LayeredSet::default(),
            live_nodes: Lazy::default(),
            labels: Vec::new(),
            types: Vec::new(),
            columns: Default::default(),
        };
        graph.fit_catalog();
        for segment in &segments {
            graph
                .stack(segment)
                .ok_or_else(|| segment.blocks.damaged("it does not fit the manifest"))?;
        }
        Ok(Self { segments, ..graph })
    }

    fn stack(&mut self, segment: &Segment) -> Option<()> {
        for owner in Owner::BOTH {
            let (positions, (start, _)) = (
                segment.positions(owner),
                &mut self.recent_start[owner as usize],
            );
            *start = (positions.start == *start).then_some(positions.end)?;
            for part in &segment.columns[owner as usize] {
                let column = self.columns[owner as usize].get_mut(part.layout.key as usize)?;
                column.kinds.add(part.layout.kinds);
                column.stored.push(Arc::clone(part));
            }
        }
        for part in &segment.edges {
            let edges = self.types.get_mut(part.edge_type().0 as usize)?;
            edges.created += part.positions().len() as u64;
            edges.stored.push(Arc::clone(part));
        }
        for part in &segment.sets {
            let set = match part.layout.name {
                SetName::Label(label) => self.labels.get_mut(label as usize)?,
                SetName::DeletedNodes => &mut self.deleted_nodes,
                SetName::DeletedEdges(edge_type) => {
                    &mut self.types.get_mut(edge_type as usize)?.deleted
                }
            };
            set.stored.push(part.clone());
        }
        Some(())
    }

    /// Gives every name in the catalog its structure.
    fn fit_catalog(&mut self) {
        let count = |space| self.catalog.names(space).len();
        self.labels
            .resize_with(count(Space::Label), Default::default);
        self.types.resize_with(count(Space::Type), Default::default);
        for columns in &mut self.columns {
            columns.resize_with(count(Space::Key), Default::default);
        }
    }

    /// Names, schema and indexes. The `Arc` is replaced when they change, so a plan cache can hold
    /// a clone and compare with `Arc::ptr_eq`.
    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    /// A number that rises with every commit and compaction. Positions hold while it is the same.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// One more than the highest node position: the size for arrays indexed by node.
    #[inline]
    pub fn node_bound(&self) -> u32 {
        self.bound(Owner::Node)
    }

    /// One more than the highest edge position.
    #[inline]
    pub fn edge_bound(&self) -> u32 {
        self.bound(Owner::Edge)
    }

    /// How many nodes there are.
    pub fn node_count(&self) -> u64 {
        u64::from(self.node_bound()) - self.deleted_nodes.total_added()
    }

    /// How many edges there are.
    pub fn edge_count(&self) -> u64 {
        self.types.iter().map(LayeredEdges::len).sum()
    }

    /// How many edges have this type.
    pub fn type_count(&self, edge_type: TypeId) -> u64 {
        self.types
            .get(edge_type.0 as usize)
            .map_or(0, LayeredEdges::len)
    }

    /// Every node.
    pub fn nodes(&self) -> Result<&RoaringBitmap> {
        self.live_nodes.get_or_build(|| {
            let mut all = RoaringBitmap::new();
            all.insert_range(0..self.node_bound());
            Ok(all - self.deleted_nodes.get()?)
        })
    }

    /// The nodes that have a label. Its `len` is the label's count.
    #[inline]
    pub fn nodes_with(&self, label: LabelId) -> Result<&RoaringBitmap> {
        self.label_set(label).get()
    }

    /// A label's nodes as a [`Mask`], for a caller that is about to test or list about `uses` nodes.
    /// It is kept until the label changes, and is `None` while there have been too few uses to repay it.
    pub fn label_mask(&self, label: LabelId, uses: usize) -> Result<Option<&Mask>> {
        self.label_set(label).mask(uses)
    }

    /// Whether the node exists and is not deleted.
    #[inline]
    pub fn has_node(&self, node: Node) -> Result<bool> {
        Ok(node < self.node_bound() && !self.deleted_nodes.get()?.contains(node))
    }

    /// Whether the edge exists and is not deleted.
    pub fn has_edge(&self, edge: Edge) -> Result<bool> {
        match self.type_of(edge) {
            Some(edge_type) => Ok(!self.types[edge_type.0 as usize]
                .deleted
                .get()?
                .contains(edge)),
            None => Ok(false),
        }
    }

    /// Whether a node has a label.
    #[inline]
    pub fn has_label(&self, node: Node, label: LabelId) -> Result<bool> {
        self.label_set(label).contains(node, self.node_bound())
    }

    /// A node's labels, by id. A deleted node has none.
    pub fn labels(&self, node: Node) -> Result<Vec<LabelId>> {
        let mut labels = Vec::new();
        for label in self.catalog.labels() {
            if self.has_label(node, label)? {
                labels.push(label);
            }
        }
        Ok(labels)
    }

    /// A node's stable id. Also answers for one deleted in this transaction.
    pub fn node_id(&self, node: Node) -> Result<NodeId> {
        self.id(Owner::Node, node).map(NodeId)
    }

    /// An edge's stable id. Also answers for one deleted in this transaction.
    pub fn edge_id(&self, edge: Edge) -> Result<EdgeId> {
        self.id(Owner::Edge, edge).map(EdgeId)
    }

    /// The node with this id.
    pub fn node_by_id(&self, id: NodeId) -> Result<Option<Node>> {
        self.position_of(Owner::Node, id.0)
    }

    /// The edge with this id. The first call sorts the ids of the stored edges.
    pub fn edge_by_id(&self, id: EdgeId) -> Result<Option<Edge>> {
        self.position_of(Owner::Edge, id.0)
    }

    /// An edge's type and ends, by binary search. Also answers for one deleted in this transaction.
    pub fn edge(&self, edge: Edge) -> Result<EdgeInfo> {
        let Some(part) = self.stored_edges_at(edge) else {
            return self
                .recent_edge(edge)
                .ok_or(Error::Deleted(Owner::Edge.noun()));
        };
        let (source, target) = part.ends(edge)?;
        Ok(EdgeInfo {
            edge_type: part.edge_type(),
            source,
            target,
        })
    }

    /// An edge's type, which is quicker to find than its ends.
    pub fn type_of(&self, edge: Edge) -> Option<TypeId> {
        let stored = self.stored_edges_at(edge).map(|part| part.edge_type());
        stored.or_else(|| Some(self.recent_edge(edge)?.edge_type))
    }

    /// One property of a node.
    #[inline]
    pub fn node_property(&self, node: Node, key: KeyId) -> Result<ValueRef<'_>> {
        self.node_column(key).get(node)
    }

    /// One property of an edge.
    #[inline]
    pub fn edge_property(&self, edge: Edge, key: KeyId) -> Result<ValueRef<'_>> {
        self.edge_column(key).get(edge)
    }

    /// All properties of a node, by key id.
    pub fn node_properties(&self, node: Node) -> Result<Vec<(KeyId, ValueRef<'_>)>> {
        self.properties(Owner::Node, node)
    }

    /// All properties of an edge, by key id.
    pub fn edge_properties(&self, edge: Edge) -> Result<Vec<(KeyId, ValueRef<'_>)>> {
        self.properties(Owner::Edge, edge)
    }

    /// One key across all nodes. The handle costs nothing to make.
    #[inline]
    pub fn node_column(&self, key: KeyId) -> Column<'_> {
        self.column(Owner::Node, key)
    }

    /// One key across all edges.
    #[inline]
    pub fn edge_column(&self, key: KeyId) -> Column<'_> {
        self.column(Owner::Edge, key)
    }

    /// The nodes, in order, whose `key` equals `value` as Cypher compares (1 = 1.0). A key with no
    /// index on disk gets one in memory at the first call, which costs a pass over the column.
    pub fn find_nodes(
        &self,
        label: Option<LabelId>,
        key: KeyId,
        value: &ValueRef,
    ) -> Result<Vec<Node>> {
        let members = label.map(|label| self.nodes_with(label)).transpose()?;
        let column = self.node_column(key);
        column.confirm(column.candidates(codec::hash(value))?, |node| {
            Ok(members.is_none_or(|members| members.contains(node))
                && codec::equal(&column.get(node)?, value))
        })
    }

    /// One type's edges in one direction. The handle costs nothing to make.
    #[inline]
    pub fn adjacency(&self, edge_type: TypeId, direction: Direction) -> Adjacency<'_> {
        Adjacency::new(self, edge_type, direction)
    }

    /// A node's edges of every type in one direction, as (type, neighbour, edge).
    pub fn edges_of(&self, node: Node, direction: Direction) -> Result<Vec<(TypeId, Node, Edge)>> {
        let mut edges = Vec::new();
        for edge_type in self.catalog.types() {
            let neighbours = self.adjacency(edge_type, direction).neighbours(node)?;
            edges.extend(
                neighbours
                    .iter()
                    .map(|(neighbour, edge)| (edge_type, neighbour, edge)),
            );
        }
        Ok(edges)
    }

    /// A view that lacks some edges. Positions stay as they are, and nothing is written.
    pub fn without_edges(&self, edges: impl IntoIterator<Item = Edge>) -> Self {
        let mut view = self.clone();
        for edge in edges {
            op::Op::DeleteEdge(edge).apply(&mut view);
        }
        view
    }

    #[inline]
    pub(crate) fn bound(&self, owner: Owner) -> u32 {
        self.recent_start[owner as usize].0
            + [self.recent_nodes, self.recent_edges.len() as u32][owner as usize]
    }

    /// The ids that the next node and the next edge will get.
    pub(crate) fn next_ids(&self) -> [u64; 2] {
        Owner::BOTH.map(|owner| {
            let (start, id) = self.recent_start[owner as usize];
            id + u64::from(self.bound(owner) - start)
        })
    }

    #[inline]
    pub(crate) fn is_live(&self, owner: Owner, position: u32) -> Result<bool> {
        match owner {
            Owner::Node => self.has_node(position),
            Owner::Edge => self.has_edge(position),
        }
    }

    #[inline]
    pub(crate) fn column(&self, owner: Owner, key: KeyId) -> Column<'_> {
        static EMPTY: LazyLock<LayeredColumn> = LazyLock::new(Default::default);
        let layers = self.columns[owner as usize]
            .get(key.0 as usize)
            .unwrap_or_else(|| &EMPTY);
        Column {
            graph: self,
            owner,
            layers,
        }
    }

    /// Whether a sizeable stored column lacks the index that the catalog asks for.
    pub(crate) fn lacks_index(&self) -> bool {
        let indexed = self
            .catalog
            .keys()
            .filter(|key| self.catalog.is_indexed(*key));
        let mut parts = indexed.flat_map(|key| &self.node_column(key).layers.stored);
        parts.any(|part| part.layout.index.is_none() && part.layout.rows.len() > 1000)
    }

    #[inline]
    fn label_set(&self, label: LabelId) -> &LayeredSet {
        static EMPTY: LazyLock<LayeredSet> = LazyLock::new(Default::default);
        self.labels.get(label.0 as usize).unwrap_or_else(|| &EMPTY)
    }

    fn properties(&self, owner: Owner, position: u32) -> Result<Vec<(KeyId, ValueRef<'_>)>> {
        let mut properties = Vec::new();
        for key in self.catalog.keys() {
            let value = self.column(owner, key).get(position)?;
            if !value.is_null() {
                properties.push((key, value));
            }
        }
        Ok(properties)
    }

    fn segment_at(&self, owner: Owner, position: u32) -> Option<&Segment> {
        self.segments
            .iter()
            .find(|segment| position < segment.positions(owner).end)
            .map(|segment| &**segment)
    }

    fn stored_edges_at(&self, edge: Edge) -> Option<&crate::segment::edges::StoredEdges> {
        let parts = &self.segment_at(Owner::Edge, edge)?.edges;
        parts
            .get(parts.partition_point(|part| part.positions().end <= edge))
            .map(|part| &**part)
    }

    fn recent_edge(&self, edge: Edge) -> Option<EdgeInfo> {
        let (start, _) = self.recent_start[Owner::Edge as usize];
        self.recent_edges
            .get(edge.checked_sub(start)? as usize)
            .copied()
    }

    fn id(&self, owner: Owner, position: u32) -> Result<u64> {
        let (start, first_id) = self.recent_start[owner as usize];
        match self.segment_at(owner, position) {
            Some(segment) => segment.id(owner, position),
            None if position < self.bound(owner) => Ok(first_id + u64::from(position - start)),
            None => Err(Error::Deleted(owner.noun())),
        }
    }

    fn position_of(&self, owner: Owner, id: u64) -> Result<Option<u32>> {
        let (start, first_id) = self.recent_start[owner as usize];
        let position = match id.checked_sub(first_id) {
            Some(offset) => u32::try_from(offset)
                .ok()
                .and_then(|offset| start.checked_add(offset)),
            None => {
                let mut answers = self.segments.iter().rev();
                answers
                    .find_map(|segment| segment.position_of(owner, id).transpose())
                    .transpose()?
            }
        };
        match position {
            Some(position) if self.is_live(owner, position)? => Ok(Some(position)),
            _ => Ok(None),
        }
    }
}
