//! The signatures of the store, ahead of their bodies.

use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use crate::*;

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
        todo!()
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

/// A database: cheap to clone, `Send + Sync`.
#[derive(Clone)]
pub struct Database(());

impl Database {
    /// Makes a database in a directory that is missing or empty.
    pub fn create(path: impl AsRef<Path>, schema: Option<Schema>) -> Result<Self> {
        todo!()
    }
    /// Opens a database, or fails with [`Error::NotFound`]. Only writing needs write access.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        todo!()
    }
    /// Opens a database, making it with `schema` if there is none. Safe when processes race.
    pub fn open_or_create(path: impl AsRef<Path>, schema: Option<Schema>) -> Result<Self> {
        todo!()
    }
    /// Makes a database that lives in memory, in microseconds.
    pub fn in_memory(schema: Option<Schema>) -> Result<Self> {
        todo!()
    }
    /// Sets how long a writer waits for another before [`Error::Busy`]. The default is 30 seconds.
    pub fn with_write_timeout(self, timeout: std::time::Duration) -> Self {
        todo!()
    }
    /// Sets a function that is told, once for each wait, whom a writer is waiting for.
    pub fn with_wait_notice(self, notice: impl Fn(&str) + Send + Sync + 'static) -> Self {
        todo!()
    }
    /// The database's directory.
    pub fn path(&self) -> &Path {
        todo!()
    }
    /// The latest committed state, from any process. Costs one small read when nothing changed.
    pub fn snapshot(&self) -> Result<Snapshot> {
        todo!()
    }
    /// Starts the one write transaction, waiting for any other.
    pub fn begin(&self) -> Result<Transaction> {
        todo!()
    }
    /// Rewrites the database as one segment. Deleted data is then gone from the directory.
    pub fn compact(&self) -> Result<()> {
        todo!()
    }
}

/// An unchanging view: cheap to clone, `'static`, `Send + Sync`.
pub type Snapshot = Arc<Graph>;

/// The graph as a [`Snapshot`] or a [`Transaction`] sees it. Every read goes through this.
pub struct Graph(());

impl Graph {
    /// Names, schema and indexes. The `Arc` is replaced when they change, so a plan cache can hold
    /// a clone and compare with `Arc::ptr_eq`.
    pub fn catalog(&self) -> &Arc<Catalog> {
        todo!()
    }
    /// How many commits led to this state.
    pub fn version(&self) -> u64 {
        todo!()
    }
    /// One more than the highest node position: the size for arrays indexed by node.
    pub fn node_bound(&self) -> u32 {
        todo!()
    }
    /// One more than the highest edge position.
    pub fn edge_bound(&self) -> u32 {
        todo!()
    }
    /// How many nodes there are.
    pub fn node_count(&self) -> u64 {
        todo!()
    }
    /// How many edges there are.
    pub fn edge_count(&self) -> u64 {
        todo!()
    }
    /// How many edges have this type.
    pub fn type_count(&self, edge_type: TypeId) -> u64 {
        todo!()
    }
    /// Every node.
    pub fn nodes(&self) -> Result<&RoaringBitmap> {
        todo!()
    }
    /// The nodes that have a label. Its `len` is the label's count.
    pub fn nodes_with(&self, label: LabelId) -> Result<&RoaringBitmap> {
        todo!()
    }
    /// Whether the node exists and is not deleted.
    pub fn has_node(&self, node: Node) -> Result<bool> {
        todo!()
    }
    /// Whether the edge exists and is not deleted.
    pub fn has_edge(&self, edge: Edge) -> Result<bool> {
        todo!()
    }
    /// Whether a node has a label.
    pub fn has_label(&self, node: Node, label: LabelId) -> Result<bool> {
        todo!()
    }
    /// A node's labels, by id. A deleted node has none.
    pub fn labels(&self, node: Node) -> Result<Vec<LabelId>> {
        todo!()
    }
    /// A node's stable id. Also answers for one deleted in this transaction.
    pub fn node_id(&self, node: Node) -> Result<NodeId> {
        todo!()
    }
    /// An edge's stable id. Also answers for one deleted in this transaction.
    pub fn edge_id(&self, edge: Edge) -> Result<EdgeId> {
        todo!()
    }
    /// The node with this id.
    pub fn node_by_id(&self, id: NodeId) -> Result<Option<Node>> {
        todo!()
    }
    /// The edge with this id.
    pub fn edge_by_id(&self, id: EdgeId) -> Result<Option<Edge>> {
        todo!()
    }
    /// An edge's type and ends, by binary search. Also answers for one deleted in this transaction.
    pub fn edge(&self, edge: Edge) -> Result<EdgeInfo> {
        todo!()
    }
    /// One property of a node.
    pub fn node_property(&self, node: Node, key: KeyId) -> Result<ValueRef<'_>> {
        todo!()
    }
    /// One property of an edge.
    pub fn edge_property(&self, edge: Edge, key: KeyId) -> Result<ValueRef<'_>> {
        todo!()
    }
    /// All properties of a node, by key id.
    pub fn node_properties(&self, node: Node) -> Result<Vec<(KeyId, ValueRef<'_>)>> {
        todo!()
    }
    /// All properties of an edge, by key id.
    pub fn edge_properties(&self, edge: Edge) -> Result<Vec<(KeyId, ValueRef<'_>)>> {
        todo!()
    }
    /// One key across all nodes. The handle costs nothing to make.
    pub fn node_column(&self, key: KeyId) -> Column<'_> {
        todo!()
    }
    /// One key across all edges.
    pub fn edge_column(&self, key: KeyId) -> Column<'_> {
        todo!()
    }
    /// The nodes, in order, whose `key` equals `value` as Cypher compares (1 = 1.0). A key with no
    /// index on disk gets one in memory at the first call, which costs a pass over the column.
    pub fn find_nodes(
        &self,
        label: Option<LabelId>,
        key: KeyId,
        value: &ValueRef,
    ) -> Result<Vec<Node>> {
        todo!()
    }
    /// One type's edges in one direction. The handle costs nothing to make.
    pub fn adjacency(&self, edge_type: TypeId, direction: Direction) -> Adjacency<'_> {
        todo!()
    }
    /// A node's edges of every type in one direction, as (type, neighbour, edge).
    pub fn edges_of(&self, node: Node, direction: Direction) -> Result<Vec<(TypeId, Node, Edge)>> {
        todo!()
    }
}

/// One type's edges in one direction. Use its own methods for a few nodes, or between writes, and
/// [`Adjacency::csr`] to visit a good share of the type.
#[derive(Clone, Copy)]
pub struct Adjacency<'a>(PhantomData<&'a ()>);

/// How many of the nodes that some edges lead to have a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Certainly none, or there are no edges.
    None,
    /// Perhaps some.
    Some,
    /// Certainly all, so the label needs no test.
    All,
}

impl<'a> Adjacency<'a> {
    /// A node's edges, sorted by neighbour. Borrowed from the file unless they lie in several layers.
    pub fn neighbours(&self, node: Node) -> Result<Neighbours<'a>> {
        todo!()
    }
    /// How many edges a node has.
    pub fn degree(&self, node: Node) -> Result<usize> {
        todo!()
    }
    /// The edges from `node` to `neighbour`, in logarithmic time even for a hub being written to.
    pub fn between(&self, node: Node, neighbour: Node) -> Result<Vec<Edge>> {
        todo!()
    }
    /// For planning: about how many nodes have at least one such edge.
    pub fn row_estimate(&self) -> u64 {
        todo!()
    }
    /// Whether the neighbours have a label. The first call after a write may pass over the type's nodes.
    pub fn coverage(&self, label: LabelId) -> Result<Coverage> {
        todo!()
    }
    /// The whole adjacency as plain arrays, whose reads cannot fail. The first call verifies them
    /// and, if the type has changed since it was compacted, merges its layers in memory.
    pub fn csr(&self) -> Result<Csr<'a>> {
        todo!()
    }
}

/// One node's edges of one type and direction, sorted by neighbour. Parallel edges repeat it.
#[derive(Clone, Debug, Default)]
pub struct Neighbours<'a>(PhantomData<&'a ()>);

impl Neighbours<'_> {
    /// The neighbours.
    pub fn nodes(&self) -> &[Node] {
        todo!()
    }
    /// The edge that leads to `nodes()[index]`.
    pub fn edge(&self, index: usize) -> Edge {
        todo!()
    }
    /// Each (neighbour, edge).
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Node, Edge)> + '_ {
        std::iter::empty()
    }
}

/// A whole adjacency in compressed sparse rows. A *slot* is an index into [`Csr::targets`].
#[derive(Clone, Copy)]
pub struct Csr<'a>(PhantomData<&'a ()>);

impl<'a> Csr<'a> {
    /// Every edge's neighbour, sorted by node and then by neighbour.
    pub fn targets(&self) -> &'a [Node] {
        todo!()
    }
    /// The slots of a node's edges, in constant time.
    pub fn slots(&self, node: Node) -> Range<usize> {
        todo!()
    }
    /// A node's neighbours, sorted.
    pub fn neighbours(&self, node: Node) -> &'a [Node] {
        todo!()
    }
    /// How many edges a node has.
    pub fn degree(&self, node: Node) -> usize {
        todo!()
    }
    /// The edge in a slot.
    pub fn edge(&self, slot: usize) -> Edge {
        todo!()
    }
    /// Appends the edges in some slots to `out`.
    pub fn extend_edges(&self, slots: Range<usize>, out: &mut Vec<Edge>) {
        todo!()
    }
    /// A range that holds every node with an edge.
    pub fn span(&self) -> Range<Node> {
        todo!()
    }
    /// Each node within `nodes` that has edges, in order, with its slots, which are consecutive.
    pub fn rows(&self, nodes: Range<Node>) -> impl Iterator<Item = (Node, Range<usize>)> + use<'a> {
        std::iter::empty()
    }
}

/// The one type that all values of a column have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    /// There are no values.
    Empty,
    /// Integers.
    Int,
    /// Floats.
    Float,
    /// Strings.
    String,
    /// Another type, or perhaps several.
    Mixed,
}

/// A test on strings that a column can run in bulk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextMatch {
    /// `CONTAINS`.
    Contains,
    /// `STARTS WITH`.
    StartsWith,
    /// `ENDS WITH`.
    EndsWith,
}

/// One property across all nodes or all edges. Pass it positions of live ones only.
#[derive(Clone, Copy)]
pub struct Column<'a>(PhantomData<&'a ()>);

impl<'a> Column<'a> {
    /// The type of its values.
    pub fn kind(&self) -> ColumnKind {
        todo!()
    }
    /// For planning: about how many values it has.
    pub fn len_estimate(&self) -> u64 {
        todo!()
    }
    /// One value.
    pub fn get(&self, position: u32) -> Result<ValueRef<'a>> {
        todo!()
    }
    /// Replaces `out` with the integer at each position, at about a nanosecond each. Returns the
    /// indices into `positions`, in order, that hold no integer; `out` has 0 there.
    pub fn gather_ints(&self, positions: &[u32], out: &mut Vec<i64>) -> Result<Vec<u32>> {
        todo!()
    }
    /// As [`Column::gather_ints`], for floats. Integers count as missing.
    pub fn gather_floats(&self, positions: &[u32], out: &mut Vec<f64>) -> Result<Vec<u32>> {
        todo!()
    }
    /// The live positions within `range`, in order, whose value is a string that matches. `Contains`
    /// is one vectorised search over the column's bytes.
    pub fn match_text(&self, range: Range<u32>, test: TextMatch, needle: &str) -> Result<Vec<u32>> {
        todo!()
    }
}

/// A set of positions with a constant-time test, for inner loops. Microseconds to build.
#[derive(Clone, Debug)]
pub struct Mask(());

impl Mask {
    /// Copies a bitmap.
    pub fn new(set: &RoaringBitmap) -> Self {
        todo!()
    }
    /// Whether a position is in the set.
    pub fn contains(&self, position: u32) -> bool {
        todo!()
    }
    /// The set as one range, if it has no gaps.
    pub fn as_range(&self) -> Option<Range<u32>> {
        todo!()
    }
}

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

/// The one write transaction: `'static`, `Send + Sync`, rolled back on drop. It derefs to a
/// [`Graph`] that has its writes. A write that is refused changes nothing.
pub struct Transaction(());

impl Deref for Transaction {
    type Target = Graph;
    fn deref(&self) -> &Graph {
        todo!()
    }
}

impl Transaction {
    /// The id of a label, which is added if new. Fails if the schema lacks it.
    pub fn intern_label(&mut self, name: &str) -> Result<LabelId> {
        todo!()
    }
    /// The stored type behind a name, which is added if new. Fails if the schema lacks it.
    pub fn intern_type(&mut self, name: &str) -> Result<(TypeId, Reading)> {
        todo!()
    }
    /// The id of a property key, which is added if new.
    pub fn intern_key(&mut self, name: &str) -> Result<KeyId> {
        todo!()
    }
    /// Creates a node.
    pub fn create_node(&mut self, labels: &[&str]) -> Result<Node> {
        todo!()
    }
    /// Creates an edge. Under an inverse name it is stored the other way round.
    pub fn create_edge(&mut self, from: Node, edge_type: &str, to: Node) -> Result<Edge> {
        todo!()
    }
    /// Deletes a node that has no edges. Returns false if it was already deleted.
    pub fn delete_node(&mut self, node: Node) -> Result<bool> {
        todo!()
    }
    /// Deletes a node and its edges, including guarded ones from provenance.
    pub fn detach_delete_node(&mut self, node: Node) -> Result<bool> {
        todo!()
    }
    /// Deletes an edge. Returns false if it was already deleted.
    pub fn delete_edge(&mut self, edge: Edge) -> Result<bool> {
        todo!()
    }
    /// Adds a label. Returns false if the node had it.
    pub fn add_label(&mut self, node: Node, label: &str) -> Result<bool> {
        todo!()
    }
    /// Removes a label. Returns false if the node lacked it.
    pub fn remove_label(&mut self, node: Node, label: &str) -> Result<bool> {
        todo!()
    }
    /// Sets a node's property, or removes it for null. Returns false if it was already so.
    pub fn set_node_property(
        &mut self,
        node: Node,
        key: &str,
        value: impl Into<Value>,
    ) -> Result<bool> {
        todo!()
    }
    /// Sets an edge's property, or removes it for null. Returns false if it was already so.
    pub fn set_edge_property(
        &mut self,
        edge: Edge,
        key: &str,
        value: impl Into<Value>,
    ) -> Result<bool> {
        todo!()
    }
    /// Replaces the schema, if the whole graph satisfies the new one.
    pub fn set_schema(&mut self, schema: Option<Schema>) -> Result<()> {
        todo!()
    }
    /// Adds an index, or a constraint that the graph satisfies. Returns false if there is one with
    /// that name, or with the same label, keys and uniqueness.
    pub fn create_index(&mut self, index: IndexDef) -> Result<bool> {
        todo!()
    }
    /// Removes an index or constraint. Returns false if none has that name.
    pub fn drop_index(&mut self, name: &str) -> Result<bool> {
        todo!()
    }
    /// While on, refuses writes to nodes with a provenance label and to their edges. It starts off.
    pub fn guard_provenance(&mut self, guard: bool) {
        todo!()
    }
    /// The writes so far, in order. Note the length before a statement to find that statement's.
    pub fn changes(&self) -> &[Change] {
        todo!()
    }
    /// The graph as it was when the transaction began, with the same positions.
    pub fn before(&self) -> Result<Snapshot> {
        todo!()
    }
    /// Checks what single writes cannot: that nodes changed since the last call have a label and
    /// their key, are unique, and still suit their edges. `commit` calls it too.
    pub fn validate(&mut self) -> Result<()> {
        todo!()
    }
    /// Makes the writes durable, then visible. On an error none of them stay.
    pub fn commit(self) -> Result<()> {
        todo!()
    }
}
