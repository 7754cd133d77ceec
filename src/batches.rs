//! The transactions of a statement that commits in batches.

use quipu_query::{Batches, Options, Statement};

use crate::cypher::{Counts, ErrorKind};
use crate::{Database, Error, Result, Value, views};

/// Gives the statement's rows, and what it changed. Other writers get their turn between batches.
pub(crate) fn run(
    database: &Database,
    statement: &Statement,
    options: &Options,
) -> Result<(Vec<Vec<Value>>, Counts)> {
    let mut batches = Batches::new(statement, options);
    loop {
        let mut tx = database.begin_query(&options.cancel)?;
        let outcome = database.0.threads.run(|| {
            batches.run_next(&mut tx)?;
            views::commit(database, tx)
        });
        match outcome {
            Ok(()) => batches.committed(),
            Err(error) if is_of_the_rows(&error) && batches.failed(&error.to_string()) => {}
            Err(error) => return Err(error),
        }
        if let Some(result) = batches.take_result() {
            return Ok(result);
        }
    }
}

/// Whether another batch could fare better. `ON ERROR` must not pass over a full disk.
fn is_of_the_rows(error: &Error) -> bool {
    match error {
        Error::Query(error) => !matches!(
            error.kind(),
            ErrorKind::Cancelled | ErrorKind::Storage | ErrorKind::Limit
        ),
        other => matches!(other, Error::Evidence(_)),
    }
}
