//! Where a model comes from: a pretrained encoder, by name or folder, and an adapter over it.

mod adapter;
mod checkpoint;
mod files;
mod hub;
mod source;

use std::collections::BTreeMap;

use candle_core::Tensor;
use serde::{Deserialize, Serialize};

pub use adapter::{ADAPTER_FILE, Adapter, Card};
pub use files::{map, read_header, read_json, read_tensors, sha256, tensor_file, write_whole};
pub use hub::{Download, cache_folder};
pub use source::{Source, fetch};

use crate::encoder::Dimensions;

/// Float tensors by the names that the encoder asks for. A weight has a row for each output.
pub type Parameters = BTreeMap<String, Tensor>;

/// All that there is to know about a model, apart from its weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub dimensions: Dimensions,
    pub vocabulary: usize,
    /// The name of each of the head's first outputs; empty where the head is untrained.
    pub tags: Vec<String>,
    /// The kinds of link that its other outputs score.
    pub links: Vec<String>,
    /// The most tokens to show it at once.
    pub window: usize,
}

#[derive(Clone)]
pub struct Model {
    pub description: Description,
    pub parameters: Parameters,
}

/// The name of the layer, if this is one of the large matrices that int8 and adapters apply to.
pub fn matrix_layer<'a>(name: &'a str, tensor: &Tensor) -> Option<&'a str> {
    name.strip_suffix(".weight")
        .filter(|layer| layer.starts_with("layers.") && tensor.rank() == 2)
}
