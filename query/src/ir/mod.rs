//! A query with its names resolved: the steps that the binder makes, the planner rewrites and the
//! executor runs. Each variable is a numbered slot, which is a column at run time.

mod expr;
mod step;
mod types;

pub use expr::{Expr, Operator, Subquery};
pub use step::*;
pub use types::Type;

/// A variable or intermediate result. No two share a number.
pub type Slot = usize;

pub type Slots = std::collections::BTreeSet<Slot>;
