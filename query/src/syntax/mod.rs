//! Turns query text into a syntax tree: nom splits it into tokens, and nom parses those.

pub mod ast;
mod case;
mod clause;
mod command;
mod cursor;
mod expression;
mod highlight;
mod pattern;
mod script;
mod token;

use std::cell::Cell;

pub use clause::KEYWORDS;
pub use highlight::{TokenKind, tokens};
pub use script::{is_complete, split_statements, take_statement};

use crate::error::Result;

/// How deeply expressions, subqueries and values may nest.
pub const MAX_NESTING: usize = 500;

/// Parses one statement, with or without its closing semicolon.
pub fn parse(text: &str) -> Result<ast::Statement> {
    let tokens = token::tokenize(text)?;
    cursor::parse_all(text, &tokens, clause::statement)
}

/// Runs one level of a recursion, on a fresh piece of stack if the thread's own is nearly used.
pub fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    /// Finding the end of the main thread's stack takes longer than a small query does.
    const UNCHECKED_LEVELS: usize = 16;
    thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
    let depth = DEPTH.replace(DEPTH.get() + 1);
    let outcome = if depth < UNCHECKED_LEVELS {
        level()
    } else {
        stacker::maybe_grow(256 << 10, 4 << 20, level)
    };
    DEPTH.set(depth);
    outcome
}
