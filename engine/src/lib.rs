//! Quipu's property graph store and graph algorithms.
#![allow(dead_code, unused_variables)]

pub mod algo;
mod api;
mod catalog;
mod error;
mod schema;
mod value;

pub use api::*;
pub use catalog::{Catalog, KeyId, LabelId, Reading, TypeId};
pub use error::{Error, Result};
pub use roaring::RoaringBitmap;
pub use schema::{IndexDef, LabelDef, Schema, TypeDef};
pub use value::{DateTime, Duration, Value, ValueRef};
