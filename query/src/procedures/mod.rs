//! What `CALL` can run: the graph algorithms, the procedures that describe a database, and the
//! embedding program's own.

mod algorithms;
mod config;
mod csv;
mod describe;
mod overlaps;
mod schema;

use std::fmt;
use std::sync::Arc;

pub use algorithms::score_link;
use smol_str::SmolStr;

use crate::error::{Error, ErrorKind, Result};
use crate::exec::{Column, Context};
use crate::ir::Type;
use crate::names::Names;
use crate::value::{Datum, Value, to_value};

/// Something that a query can `CALL`. Add one with [`Cypher::with_procedure`](crate::Cypher::with_procedure).
pub struct Procedure {
    pub(crate) name: String,
    pub(crate) inputs: Vec<(SmolStr, Type)>,
    /// How many arguments must be given.
    pub(crate) required: usize,
    pub(crate) outputs: Vec<(SmolStr, Type)>,
    body: Box<Body>,
}

/// Gives a column for each output. Only the first must be filled if it is not wanted.
type Body = dyn Fn(&Invocation<'_, '_>) -> Result<Vec<Column>> + Send + Sync;

/// One call, for one row.
pub struct Invocation<'c, 'a> {
    pub context: &'c Context<'a>,
    pub arguments: &'c [Datum],
    /// Whether each output is read.
    pub wanted: &'c [bool],
}

impl Procedure {
    /// A procedure that maps its arguments to rows, each with a value for every output. The types
    /// of the inputs are checked where they are known before the query runs. `body` may be called
    /// from several threads, and more than once for a row, so it should have no side effects.
    pub fn new(
        name: &str,
        inputs: &[(&str, Type)],
        outputs: &[&str],
        body: impl Fn(&[Value]) -> Result<Vec<Vec<Value>>> + Send + Sync + 'static,
    ) -> Procedure {
        let outputs: Vec<_> = outputs.iter().map(|&output| (output, Type::ANY)).collect();
        Procedure::native(
            name,
            inputs,
            &outputs,
            move |Invocation {
                      context,
                      arguments,
                      wanted,
                  }| {
                let arguments = arguments
                    .iter()
                    .map(|argument| to_value(argument, context.graph))
                    .collect::<Result<Vec<_>>>()?;
                let rows = body(&arguments)?;
                if rows.iter().any(|row| row.len() != wanted.len()) {
                    return Err(Error::new(
                        ErrorKind::Procedure,
                        "the procedure gave a row that does not fit its outputs",
                    ));
                }
                (0..wanted.len())
                    .map(|output| {
                        rows.iter()
                            .map(|row| row[output].to_datum(context.graph, 0))
                            .collect()
                    })
                    .collect()
            },
        )
    }

    fn native(
        name: &str,
        inputs: &[(&str, Type)],
        outputs: &[(&str, Type)],
        body: impl Fn(&Invocation<'_, '_>) -> Result<Vec<Column>> + Send + Sync + 'static,
    ) -> Procedure {
        let owned = |fields: &[(&str, Type)]| {
            fields
                .iter()
                .map(|&(name, kind)| (name.into(), kind))
                .collect()
        };
        Procedure {
            name: name.to_owned(),
            inputs: owned(inputs),
            required: inputs.len(),
            outputs: owned(outputs),
            body: Box::new(body),
        }
    }

    /// Lets the last argument, which is a map of options, be left out.
    fn with_options(mut self) -> Procedure {
        self.inputs.push(("options".into(), Type::MAP));
        self
    }

    pub(crate) fn run(&self, invocation: &Invocation<'_, '_>) -> Result<Vec<Arc<Column>>> {
        Ok((self.body)(invocation)?.into_iter().map(Arc::new).collect())
    }

    /// As in `predictLinks(node, options) :: node, score, via`.
    fn signature(&self) -> String {
        let names = |fields: &[(SmolStr, Type)]| {
            fields
                .iter()
                .map(|field| field.0.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        };
        format!(
            "{}({}) :: {}",
            self.name,
            names(&self.inputs),
            names(&self.outputs)
        )
    }
}

impl fmt::Debug for Procedure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.signature())
    }
}

/// The procedures that queries can name. They are set up when the first query calls one.
#[derive(Default)]
pub struct Procedures {
    pub database: Names,
    pub locate: Option<csv::Locate>,
    added: Vec<Arc<Procedure>>,
    built_in: std::sync::OnceLock<Vec<Arc<Procedure>>>,
}

impl Procedures {
    pub fn add(&mut self, procedure: Procedure) {
        self.added.push(Arc::new(procedure));
        self.built_in.take();
    }

    pub fn call_database(&mut self, names: Names) {
        self.database = names;
        self.built_in.take();
    }

    fn all(&self) -> impl Iterator<Item = &Arc<Procedure>> {
        let built_in = self.built_in.get_or_init(|| {
            let mut all: Vec<_> = algorithms::procedures()
                .chain([overlaps::procedure()])
                .chain(describe::procedures(self.database.clone()))
                .chain(schema::procedures())
                .map(Arc::new)
                .collect();
            all.push(Arc::new(describe::listing(all.iter().chain(&self.added))));
            all
        });
        self.added.iter().rev().chain(built_in)
    }

    /// The procedure with this name, in any letter case.
    pub fn find(&self, name: &str) -> Option<&Arc<Procedure>> {
        self.all()
            .find(|procedure| procedure.name.eq_ignore_ascii_case(name))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.all().map(|procedure| procedure.name.as_str())
    }
}
