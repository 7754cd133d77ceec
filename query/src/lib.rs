//! Runs Cypher on a [`quipu_engine`] graph.
//!
//! A statement is parsed (`syntax`), has its names resolved (`bind`), is planned for the graph
//! (`plan`), and runs on batches of columns (`exec`).
//!
//! ```
//! use std::ops::ControlFlow::Continue;
//!
//! use quipu_engine::Database;
//! use quipu_query::{Cypher, Options, Value};
//!
//! let (database, cypher) = (Database::in_memory(None)?, Cypher::new());
//! let mut transaction = database.begin()?;
//! let create = cypher.prepare("CREATE (:Actor {name: 'APT29'})-[:uses]->(:Malware {name: 'SUNBURST'})")?;
//! create.write(&mut transaction, &Options::default(), |_| Continue(()))?;
//! transaction.commit()?;
//!
//! let mut options = Options::default();
//! options.parameters.insert("actor".into(), "APT29".into());
//! let mut rows = Vec::new();
//! let query = cypher.prepare("MATCH (:Actor {name: $actor})-->(m) RETURN m.name")?;
//! query.read(&*database.snapshot()?, &options, |row| Continue(rows.push(row)))?;
//! assert_eq!(rows, [[Value::from("SUNBURST")]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batches;
mod bind;
mod counts;
mod error;
mod exec;
mod functions;
mod ir;
mod names;
mod options;
mod plan;
mod procedures;
mod statement;
mod syntax;
mod value;
mod warnings;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

pub use batches::Batches;
pub use counts::Counts;
pub use error::{Error, ErrorKind, Position, Result, Warning};
pub use functions::function_names;
pub use ir::Type;
pub use options::{Cancel, Options};
pub use procedures::Procedure;
pub use statement::Statement;
pub use syntax::{
    KEYWORDS, MAX_NESTING, TokenKind, is_complete, split_statements, take_statement, tokens,
};
pub use value::{Node, Parameters, Path, Properties, Relationship, Value};

/// How many statements are kept. When there are more, the cache starts again.
const CACHED_STATEMENTS: usize = 512;
/// Longer statements are data written out, and do not come again.
const LONGEST_CACHED: usize = 8 << 10;

/// Prepares statements, and keeps the recent ones with their plans.
#[derive(Default)]
pub struct Cypher {
    procedures: procedures::Procedures,
    statements: Mutex<HashMap<String, Arc<Statement>>>,
}

impl Cypher {
    /// An instance with the built-in procedures.
    pub fn new() -> Cypher {
        Cypher::default()
    }

    /// Adds a procedure, which hides any other of its name.
    pub fn with_procedure(self, procedure: Procedure) -> Cypher {
        self.changed(|procedures| procedures.add(procedure))
    }

    /// Gives the database further names, for `USE` and `SHOW DATABASES`. It is always `neo4j`.
    pub fn with_names(self, names: impl IntoIterator<Item = String>) -> Cypher {
        self.changed(|procedures| procedures.call_database(names::Names::new(names)))
    }

    /// Lets `LOAD CSV` read files. `locate` gives the one that a URL stands for, or the reason why
    /// it may not be read.
    pub fn with_files(
        self,
        locate: impl Fn(&str) -> Result<PathBuf, String> + Send + Sync + 'static,
    ) -> Cypher {
        self.changed(|procedures| procedures.locate = Some(Arc::new(locate)))
    }

    /// The statements that were prepared before a change are not kept.
    fn changed(mut self, change: impl FnOnce(&mut procedures::Procedures)) -> Cypher {
        change(&mut self.procedures);
        self.statements = Mutex::default();
        self
    }

    /// Fails unless `USE` would take this name, for a statement that writes or for one that does not.
    pub fn check_name(&self, name: &str, writes: bool) -> Result<()> {
        self.procedures.database.check(name, writes)
    }

    /// The names of the procedures that a statement can call.
    pub fn procedure_names(&self) -> impl Iterator<Item = &str> {
        self.procedures.names()
    }

    /// Parses and checks one statement, or finds it among the recent ones.
    pub fn prepare(&self, text: &str) -> Result<Arc<Statement>> {
        let statements = || {
            self.statements
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        if let Some(known) = statements().get(text) {
            return Ok(known.clone());
        }
        let statement =
            Statement::new(text, &self.procedures).map_err(|error| error.locate(text))?;
        let statement = Arc::new(statement);
        if text.len() <= LONGEST_CACHED {
            let mut statements = statements();
            if statements.len() >= CACHED_STATEMENTS {
                statements.clear();
            }
            statements.insert(text.to_owned(), statement.clone());
        }
        Ok(statement)
    }
}

impl std::fmt::Debug for Cypher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cypher").finish_non_exhaustive()
    }
}
