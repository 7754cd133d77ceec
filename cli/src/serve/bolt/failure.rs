//! What can stop a request, with the status code that Neo4j gives it.

use std::io;

use quipu::cypher::ErrorKind;
use quipu::{Error, StoreError};

pub const INVALID_REQUEST: &str = "Neo.ClientError.Request.Invalid";
pub const UNAUTHORIZED: &str = "Neo.ClientError.Security.Unauthorized";
pub const FORBIDDEN: &str = "Neo.ClientError.Security.Forbidden";
pub const ACCESS_MODE: &str = "Neo.ClientError.Statement.AccessMode";
pub const WRONG_TYPE: &str = "Neo.ClientError.Statement.TypeError";
pub const TERMINATED: &str = "Neo.ClientError.Transaction.Terminated";
pub const SERVER_TIMEOUT: &str = "Neo.ClientError.Transaction.TransactionTimedOut";
pub const CLIENT_TIMEOUT: &str =
    "Neo.ClientError.Transaction.TransactionTimedOutClientConfiguration";
pub const OUT_OF_MEMORY: &str = "Neo.ClientError.General.TransactionOutOfMemoryError";
/// Drivers try a managed transaction again after a transient error.
pub const LOCK_TIMEOUT: &str = "Neo.TransientError.Transaction.LockAcquisitionTimeout";
pub const NO_THREADS: &str = "Neo.TransientError.Request.NoThreadsAvailable";
const CONSTRAINT: &str = "Neo.ClientError.Schema.ConstraintValidationFailed";
const UNKNOWN: &str = "Neo.DatabaseError.General.UnknownError";

/// The content of a `FAILURE` message.
#[derive(Debug)]
pub struct Failure {
    pub code: &'static str,
    pub message: String,
}

/// Why a request was not carried out.
#[derive(Debug)]
pub enum Stop {
    /// The transaction rolls back, and the connection waits for a `RESET`.
    Failed(Failure),
    /// The client is told, and the connection ends.
    Fatal(Failure),
    /// The client has gone.
    Closed,
}

impl Stop {
    pub fn failed(code: &'static str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self::Failed(Failure { code, message })
    }

    pub fn fatal(code: &'static str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self::Fatal(Failure { code, message })
    }

    /// The client broke the protocol.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::fatal(INVALID_REQUEST, message)
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::InvalidData => Self::invalid(error.to_string()),
            _ => Self::Closed,
        }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::failed(code(&error), error.to_string())
    }
}

fn code(error: &Error) -> &'static str {
    match error {
        Error::Query(error) => match error.kind() {
            // Neo4j reports an unknown variable and its like as syntax too.
            ErrorKind::Syntax => "Neo.ClientError.Statement.SyntaxError",
            ErrorKind::Semantic => "Neo.ClientError.Statement.SemanticError",
            ErrorKind::Type => WRONG_TYPE,
            ErrorKind::Argument => "Neo.ClientError.Statement.ArgumentError",
            ErrorKind::ParameterMissing => "Neo.ClientError.Statement.ParameterMissing",
            ErrorKind::EntityNotFound => "Neo.ClientError.Statement.EntityNotFound",
            ErrorKind::Constraint => CONSTRAINT,
            ErrorKind::Procedure => "Neo.ClientError.Procedure.ProcedureNotFound",
            ErrorKind::Arithmetic => "Neo.ClientError.Statement.ArithmeticError",
            ErrorKind::AlreadyExists => "Neo.ClientError.Schema.EquivalentSchemaRuleAlreadyExists",
            ErrorKind::DatabaseNotFound => "Neo.ClientError.Database.DatabaseNotFound",
            ErrorKind::File => "Neo.ClientError.Statement.ExternalResourceFailed",
            ErrorKind::ReadOnly => ACCESS_MODE,
            ErrorKind::Cancelled => TERMINATED,
            ErrorKind::Limit => OUT_OF_MEMORY,
            _ => UNKNOWN,
        },
        Error::Store(StoreError::Busy { .. }) => LOCK_TIMEOUT,
        Error::Store(StoreError::ReadOnly { .. }) => FORBIDDEN,
        Error::Store(
            StoreError::Schema(_) | StoreError::Constraint(_) | StoreError::Provenance(_),
        )
        | Error::Evidence(_) => CONSTRAINT,
        _ => UNKNOWN,
    }
}
