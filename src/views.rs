//! The two ways to run several queries together: a snapshot and a transaction.

use std::sync::Arc;

use quipu_engine::{self as engine, Graph};
use quipu_knowledge::{self as knowledge, Catalogue, Tlp, Withheld};

use crate::query::Target;
use crate::{Cypher, Database, Error, Query, Result};

/// An unchanging, read-only view of a database. Holding one stops no writer.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) database: Database,
    pub(crate) graph: engine::Snapshot,
}

impl Snapshot {
    pub(crate) fn new(database: Database, graph: engine::Snapshot) -> Self {
        Self { database, graph }
    }

    /// Starts a query. One that writes is refused.
    pub fn query<'a>(&'a self, cypher: impl Into<Cypher<'a>>) -> Query<'a> {
        Query::new(&self.database, Target::Snapshot(&self.graph), cypher.into())
    }

    /// Counts the nodes of each label and the relationships of each type.
    pub fn census(&self) -> Result<Census> {
        Census::of(&self.graph)
    }

    /// The names that imports and the analyst have given, which guide extraction.
    pub fn catalogue(&self) -> Result<Catalogue> {
        Ok(match self.database.ontology_of(&self.graph)? {
            Some(ontology) => Catalogue::read(&self.graph, &ontology)?,
            None => Catalogue::default(),
        })
    }

    /// The strictest TLP marking among the evidence behind some nodes and relationships, given
    /// their ids. The first call after a commit takes time that grows with the evidence.
    pub fn marking(&self, nodes: &[u64], relationships: &[u64]) -> Result<Option<Tlp>> {
        let graph = &self.graph;
        let markings = self.database.markings_of(graph)?;
        let mut strictest = None;
        for &id in nodes {
            let node = graph.node_by_id(engine::NodeId(id))?;
            strictest = strictest.max(node.and_then(|node| markings.of_node(node)));
        }
        for &id in relationships {
            let edge = graph.edge_by_id(engine::EdgeId(id))?;
            strictest = strictest.max(edge.and_then(|edge| markings.of_edge(edge)));
        }
        Ok(strictest)
    }

    /// The graph as it would be without the evidence that is marked more strictly than `level`,
    /// and how much that leaves out. Nothing is written, and no writer waits.
    pub fn permitted(&self, level: Tlp) -> Result<(Snapshot, Withheld)> {
        let Some(ontology) = self.database.ontology_of(&self.graph)? else {
            return Ok((self.clone(), Withheld::default()));
        };
        let (graph, withheld) = knowledge::permitted(&self.graph, &ontology, level)?;
        Ok((Self::new(self.database.clone(), graph), withheld))
    }
}

/// The one write transaction of a database. It rolls back when it is dropped, and when any of its
/// statements fails; after that, using it gives [`Error::Aborted`].
///
/// ```
/// let database = quipu::Options::new().in_memory()?;
/// let mut transaction = database.begin()?;
/// transaction.query("CREATE (:ThreatActor {name: 'FIN7'})").run()?;
/// transaction.query("CREATE (:Malware {name: 'Carbanak'})").run()?;
/// transaction.commit()?;
/// # Ok::<(), quipu::Error>(())
/// ```
#[must_use = "a transaction rolls back unless it is committed"]
pub struct Transaction {
    database: Database,
    open: Option<engine::Transaction>,
}

impl Transaction {
    pub(crate) fn new(database: Database, open: engine::Transaction) -> Self {
        Self {
            database,
            open: Some(open),
        }
    }

    /// Starts a query that sees the transaction's writes.
    pub fn query<'a>(&'a mut self, cypher: impl Into<Cypher<'a>>) -> Query<'a> {
        Query::new(
            &self.database,
            Target::Transaction(&mut self.open),
            cypher.into(),
        )
    }

    /// Counts the nodes of each label and the relationships of each type.
    pub fn census(&self) -> Result<Census> {
        Census::of(self.open.as_ref().ok_or(Error::Aborted)?)
    }

    /// The graph as the transaction sees it now, with its writes.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let graph: &Graph = self.open.as_ref().ok_or(Error::Aborted)?;
        Ok(Snapshot::new(
            self.database.clone(),
            Arc::new(graph.clone()),
        ))
    }

    /// Makes the writes durable. In a database that takes reports they are recorded as the
    /// analyst's evidence, so that no ingest undoes them.
    pub fn commit(self) -> Result<()> {
        let open = self.open.ok_or(Error::Aborted)?;
        self.database.0.threads.run(|| commit(&self.database, open))
    }

    /// Discards the writes, as dropping does.
    pub fn rollback(self) {}
}

/// Commits what Cypher wrote.
pub(crate) fn commit(database: &Database, mut tx: engine::Transaction) -> Result<()> {
    if let Some(ontology) = database.ontology_of(&tx)? {
        quipu_knowledge::record_edits(&mut tx, &ontology)?;
    }
    Ok(tx.commit()?)
}

/// What a graph holds, including the labels and types that it allows but has none of.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Census {
    /// Each label with its number of nodes.
    pub labels: Vec<(String, u64)>,
    /// Each relationship type with its number of relationships.
    pub types: Vec<(String, u64)>,
}

impl Census {
    fn of(graph: &Graph) -> Result<Self> {
        let catalog = graph.catalog();
        let label = |id| {
            Ok((
                catalog.label_name(id).to_owned(),
                graph.nodes_with(id)?.len(),
            ))
        };
        let edge_type = |id| (catalog.type_name(id).to_owned(), graph.type_count(id));
        Ok(Self {
            labels: catalog.labels().map(label).collect::<Result<_>>()?,
            types: catalog.types().map(edge_type).collect(),
        })
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Snapshot").field(&self.database).finish()
    }
}

impl std::fmt::Debug for Transaction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Transaction").field(&self.database).finish()
    }
}
