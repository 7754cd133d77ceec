//! The handle on a database, and the ways to open one.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use quipu_engine::{self as engine, Graph, Schema};
pub use quipu_knowledge::Stored;
use quipu_knowledge::{self as knowledge, Arrival, Catalogue, ImportEvidence, Markings, Tlp};

use crate::query::Target;
use crate::threads::Threads;
use crate::{
    Checked, CsvOptions, Cypher, Imported, Ontology, Query, Result, Snapshot, Statement,
    Transaction,
};

type WaitNotice = Arc<dyn Fn(&str) + Send + Sync>;

/// How to open or make a database.
///
/// ```
/// let database = quipu::Options::new().ontology(None).in_memory()?;
/// database.query("CREATE (:Person {name: 'Ada'})").run()?;
/// # Ok::<(), quipu::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    /// Unset for the threat ontology, which is parsed only when it is needed.
    ontology: Option<Option<Ontology>>,
    threads: Option<NonZeroUsize>,
    write_timeout: Option<Duration>,
    on_wait: Option<WaitNotice>,
    import_dir: Option<PathBuf>,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the ontology of a new database, in place of the threat ontology. With none, it takes
    /// any graph. A database that exists keeps its own.
    pub fn ontology(self, ontology: Option<Ontology>) -> Self {
        Self {
            ontology: Some(ontology),
            ..self
        }
    }

    /// Gives the database its own pool of this many threads. Without one, parallel work runs on the
    /// caller's rayon pool.
    pub fn threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self { threads, ..self }
    }

    /// Sets how long a writer waits for another. The default is 30 seconds.
    pub fn write_timeout(self, timeout: Duration) -> Self {
        Self {
            write_timeout: Some(timeout),
            ..self
        }
    }

    /// Sets a function that is told whom a writer is waiting for.
    pub fn on_wait(self, notice: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            on_wait: Some(Arc::new(notice)),
            ..self
        }
    }

    /// Lets Cypher's `LOAD CSV` read the files in and below this folder. By default it reads none.
    ///
    /// ```
    /// let folder = tempfile::tempdir()?;
    /// std::fs::write(folder.path().join("tools.csv"), "name\nRclone\n")?;
    /// let database = quipu::Options::new().import_dir(folder.path()).in_memory()?;
    /// let load = "LOAD CSV WITH HEADERS FROM 'file:///tools.csv' AS row MERGE (:Tool {name: row.name})";
    /// assert_eq!(database.query(load).run()?.changes().nodes_created, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn import_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self {
            import_dir: Some(folder.into()),
            ..self
        }
    }

    /// Makes a database in a directory that is missing or empty.
    pub fn create(&self, path: impl AsRef<Path>) -> Result<Database> {
        self.wrap(engine::Database::create(path, self.schema())?)
    }

    /// Opens a database that exists.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Database> {
        self.wrap(engine::Database::open(path)?)
    }

    /// Opens a database, making it if there is none.
    pub fn open_or_create(&self, path: impl AsRef<Path>) -> Result<Database> {
        self.wrap(engine::Database::open_or_create(path, self.schema())?)
    }

    /// Makes a database that lives in memory until its last handle is dropped.
    pub fn in_memory(&self) -> Result<Database> {
        self.wrap(engine::Database::in_memory(self.schema())?)
    }

    fn schema(&self) -> Option<Schema> {
        match &self.ontology {
            Some(chosen) => chosen.as_ref().map(Ontology::schema),
            None => Some(Ontology::threat().schema()),
        }
    }

    fn wrap(&self, mut store: engine::Database) -> Result<Database> {
        if let Some(timeout) = self.write_timeout {
            store = store.with_write_timeout(timeout);
        }
        if let Some(notice) = self.on_wait.clone() {
            store = store.with_wait_notice(move |holder| notice(holder));
        }
        let path = std::path::absolute(store.path()).unwrap_or_default();
        let names = [path.file_stem(), path.file_name()].into_iter().flatten();
        let names = names.map(|name| name.to_string_lossy().into_owned());
        let folder = self.import_dir.clone();
        let locate = move |url: &str| crate::import_dir::locate(folder.as_deref(), url);
        Ok(Database(Arc::new(Shared {
            store,
            cypher: quipu_query::Cypher::new()
                .with_names(names)
                .with_files(locate),
            threads: Threads::new(self.threads)?,
            ontology: Mutex::default(),
            markings: Mutex::default(),
        })))
    }
}

/// A database. It is cheap to clone, and any number of threads and processes may use it at once:
/// readers never wait, and writers take turns.
#[derive(Clone)]
pub struct Database(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub store: engine::Database,
    pub cypher: quipu_query::Cypher,
    pub threads: Threads,
    /// The ontology as it was last parsed.
    ontology: Mutex<Option<Arc<Ontology>>>,
    /// The markings that were last read, and of which graph.
    markings: Mutex<(Weak<Graph>, Arc<Markings>)>,
}

impl Database {
    /// Makes a database with the threat ontology. [`Options`] has the other ways.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().create(path)
    }

    /// Opens a database that exists.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().open(path)
    }

    /// Opens a database, making it with the threat ontology if there is none.
    pub fn open_or_create(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().open_or_create(path)
    }

    /// Starts a query, from its text or a prepared [`Statement`]. It reads the latest state. If it
    /// writes, it commits on its own, and its rows come only once that is durable.
    ///
    /// ```
    /// let database = quipu::Options::new().in_memory()?;
    /// database.query("CREATE (:Malware {name: $name})").param("name", "Emotet").run()?;
    /// let names: Vec<String> = database.query("MATCH (m:Malware) RETURN m.name").fetch()?;
    /// assert_eq!(names, ["Emotet"]);
    /// # Ok::<(), quipu::Error>(())
    /// ```
    pub fn query<'a>(&'a self, cypher: impl Into<Cypher<'a>>) -> Query<'a> {
        Query::new(self, Target::Latest, cypher.into())
    }

    /// Parses and checks a statement once, to be run many times from any thread.
    pub fn prepare(&self, cypher: &str) -> Result<Statement> {
        Ok(Statement(self.0.cypher.prepare(cypher)?))
    }

    /// Fails unless Cypher's `USE` takes this name: `neo4j`, or that of the database's directory
    /// with or without its extension. For what does not write, `system` will do too.
    ///
    /// ```
    /// let database = quipu::Options::new().in_memory()?;
    /// assert!(database.check_name("neo4j", true).is_ok() && database.check_name("tests", true).is_err());
    /// # Ok::<(), quipu::Error>(())
    /// ```
    pub fn check_name(&self, name: &str, writes: bool) -> Result<()> {
        Ok(self.0.cypher.check_name(name, writes)?)
    }

    /// Starts a write transaction, waiting for any other, including one of this thread's own.
    pub fn begin(&self) -> Result<Transaction> {
        Ok(Transaction::new(self.clone(), self.0.store.begin()?))
    }

    /// Whether a writer, in any process, is waiting for its turn. A long transaction can ask, and
    /// give way.
    pub fn has_waiting_writer(&self) -> bool {
        self.0.store.has_waiting_writer()
    }

    /// The latest committed state, which later writes leave as it is.
    pub fn snapshot(&self) -> Result<Snapshot> {
        Ok(Snapshot::new(self.clone(), self.0.store.snapshot()?))
    }

    /// The database's ontology, unless it takes any graph.
    pub fn ontology(&self) -> Result<Option<Arc<Ontology>>> {
        self.ontology_of(&*self.0.store.snapshot()?)
    }

    /// Stores evidence that was extracted elsewhere, and what follows from it, in one transaction.
    /// It takes the place of any other report with the same `source`.
    pub fn add_report(&self, evidence: &knowledge::ReportEvidence) -> Result<Stored> {
        let arrivals = [Arrival::of(evidence)];
        let stored =
            self.change_evidence(|tx, ontology| knowledge::add_reports(tx, ontology, &arrivals))?;
        Ok(stored[0].unwrap_or(Stored::Unchanged))
    }

    /// Stores what some imports say, and what follows from it: all of them, or on any error none.
    /// Each takes the place of an older one with its `id`. A `marking` applies on top of their own.
    pub fn add_imports(
        &self,
        imports: &[ImportEvidence],
        marking: Option<Tlp>,
    ) -> Result<Vec<Stored>> {
        self.change_evidence(|tx, ontology| knowledge::add_imports(tx, ontology, imports, marking))
    }

    /// The names that imports and the analyst have given, which guide extraction.
    pub fn catalogue(&self) -> Result<Catalogue> {
        self.snapshot()?.catalogue()
    }

    /// Loads CSV files with `neo4j-admin` headers: all of them, or on any error nothing.
    pub fn import_csv(&self, files: &[PathBuf], options: &CsvOptions) -> Result<Imported> {
        self.write_on_pool(|store| store.import_csv(files, options))
    }

    /// Verifies every file of the database.
    pub fn check(&self) -> Result<Checked> {
        Ok(self.0.threads.run(|| self.0.store.check())?)
    }

    /// Copies the latest state into a directory that is missing or empty. Writers may carry on.
    pub fn backup(&self, to: impl AsRef<Path>) -> Result<()> {
        Ok(self.0.store.backup(to)?)
    }

    /// Rewrites the database in as little space as it can. What was deleted is then gone.
    pub fn compact(&self) -> Result<()> {
        self.write_on_pool(engine::Database::compact)
    }

    pub(crate) fn ontology_of(&self, graph: &Graph) -> Result<Option<Arc<Ontology>>> {
        let schema = graph.catalog().schema();
        let Some(text) = schema
            .map(|schema| &schema.metadata)
            .filter(|text| !text.is_empty())
        else {
            return Ok(None);
        };
        let mut parsed = self
            .0
            .ontology
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if parsed
            .as_ref()
            .is_none_or(|ontology| ontology.text() != text)
        {
            *parsed = Some(Arc::new(Ontology::parse(text)?));
        }
        Ok(parsed.clone())
    }

    pub(crate) fn markings_of(&self, graph: &engine::Snapshot) -> Result<Arc<Markings>> {
        let ontology = self.ontology_of(graph)?;
        let Some(ontology) = ontology.filter(|known| known.takes_reports()) else {
            return Ok(Arc::default());
        };
        let mut last = (self.0.markings.lock()).unwrap_or_else(PoisonError::into_inner);
        if last.0.as_ptr() != Arc::as_ptr(graph) {
            let markings = Markings::read(graph, &ontology)?;
            *last = (Arc::downgrade(graph), Arc::new(markings));
        }
        Ok(Arc::clone(&last.1))
    }

    pub(crate) fn ontology_for_reports(&self, graph: &Graph) -> Result<Arc<Ontology>> {
        let ontology = self
            .ontology_of(graph)?
            .filter(|ontology| ontology.takes_reports());
        Ok(ontology.ok_or(knowledge::Error::TakesNoReports)?)
    }

    /// Starts the transaction of a query, which can be cancelled while it waits its turn.
    pub(crate) fn begin_query(&self, cancel: &crate::Cancel) -> Result<engine::Transaction> {
        let begun = self.0.store.begin_unless(&|| cancel.is_cancelled());
        cancel.check()?;
        Ok(begun?)
    }

    /// Runs a write that takes the lock itself. The wait for an open transaction comes first, since
    /// that may need the pool to finish.
    fn write_on_pool<T: Send>(
        &self,
        write: impl FnOnce(&engine::Database) -> engine::Result<T> + Send,
    ) -> Result<T> {
        drop(self.0.store.begin()?);
        Ok(self.0.threads.run(|| write(&self.0.store))?)
    }

    /// Runs a change of evidence in a transaction of its own.
    pub(crate) fn change_evidence<T>(
        &self,
        change: impl FnOnce(&mut engine::Transaction, &Ontology) -> Result<T, knowledge::Error>,
    ) -> Result<T> {
        let mut tx = self.0.store.begin()?;
        let ontology = self.ontology_for_reports(&tx)?;
        let outcome = change(&mut tx, &ontology)?;
        self.0.threads.run(|| tx.commit())?;
        Ok(outcome)
    }
}

impl std::fmt::Debug for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Database")
            .field(&self.0.store.path())
            .finish()
    }
}

impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Options")
            .field("threads", &self.threads)
            .field("write_timeout", &self.write_timeout)
            .finish_non_exhaustive()
    }
}
