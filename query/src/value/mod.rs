//! Values: [`Value`] as callers see it, and `Datum` as the executor holds it.

mod convert;
mod datum;
mod operators;
mod order;
mod public;
mod stand_in;
pub mod temporal;

pub use convert::{properties, to_stored, to_value};
pub use datum::{Datum, Entries, Walk};
pub use operators::{arithmetic, float_arithmetic, index, int_arithmetic, member, negate, slice};
pub use order::{Key, compare, equals, hash_datum, order, order_floats};
pub use public::{Node, Parameters, Path, Properties, Relationship, Value};
pub(crate) use public::{write_float, write_name, write_string};
pub use stand_in::StandIn;
