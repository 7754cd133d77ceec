//! Reading and writing the formats of the field.

mod error;

pub use error::Error;
