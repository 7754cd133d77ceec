//! The file that holds what training changed in an encoder.
//!
//! It is a safetensors file. A tensor with a parameter's name replaces that parameter, and a pair
//! `LAYER.up`, `LAYER.down` adds `upᵀ × down` to `LAYER.weight`. Tensors under `exits.` are new
//! weights. The header carries a [`Card`].

use std::path::Path;

use candle_core::{DType, Tensor};
use serde::{Deserialize, Serialize};

use super::files::{read_header, read_tensors, tensor_file};
use super::{Model, Parameters};
use crate::encoder::{EXIT_FEATURES, EXITS, HEAD};
use crate::{Error, Result, links};

pub const ADAPTER_FILE: &str = "adapter.safetensors";

const FORMAT: u32 = 3;

/// What an adapter fits, and what it answers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Card {
    format: u32,
    /// The encoder's name on Hugging Face, or its folder.
    pub encoder: String,
    pub encoder_sha256: String,
    pub tags: Vec<String>,
    #[serde(default)]
    pub links: Vec<String>,
    /// The longest sequence that it was trained on.
    pub window: usize,
}

impl Card {
    pub fn new(
        encoder: String,
        encoder_sha256: String,
        tags: Vec<String>,
        links: Vec<String>,
        window: usize,
    ) -> Self {
        Self {
            format: FORMAT,
            encoder,
            encoder_sha256,
            tags,
            links,
            window,
        }
    }

    /// How many numbers the head gives for each token.
    pub fn outputs(&self) -> usize {
        self.tags.len() + links::outputs(self.links.len())
    }

    pub fn read(bytes: &[u8], path: &Path) -> Result<Self> {
        let card: Self = read_header(bytes, path)?;
        if card.format > FORMAT {
            let problem = format!("adapter format {} needs a newer Quipu", card.format);
            return Err(Error::model(path, problem));
        }
        Ok(card)
    }
}

pub struct Adapter {
    pub card: Card,
    pub tensors: Parameters,
}

impl Adapter {
    pub fn read(bytes: &[u8], path: &Path) -> Result<Self> {
        Ok(Self {
            card: Card::read(bytes, path)?,
            tensors: read_tensors(bytes, path)?,
        })
    }

    /// Half precision halves the file, and is far finer than training's noise.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let halve = |(name, all): (&String, &Tensor)| Ok((name.clone(), all.to_dtype(DType::F16)?));
        tensor_file(
            self.tensors.iter().map(halve).collect::<Result<Vec<_>>>()?,
            &self.card,
        )
    }

    /// Merges it into `model`. `path` names the adapter in errors.
    pub fn apply(&self, mut model: Model, path: &Path) -> Result<Model> {
        let misfit = |name: &str| Error::model(path, format!("{name} does not fit the encoder"));
        let (outputs, dimensions) = (self.card.outputs(), model.description.dimensions);
        if self.card.tags.is_empty() || !(8..=dimensions.positions).contains(&self.card.window) {
            return Err(misfit("its card"));
        }
        model.description.tags.clone_from(&self.card.tags);
        model.description.links.clone_from(&self.card.links);
        model.description.window = self.card.window;

        for (part, shape) in [
            ("weight", &[outputs, dimensions.width][..]),
            ("bias", &[outputs]),
        ] {
            let name = format!("{HEAD}.{part}");
            let tensor = self
                .tensors
                .get(&name)
                .filter(|tensor| tensor.dims() == shape);
            model
                .parameters
                .insert(name.clone(), tensor.ok_or_else(|| misfit(&name))?.clone());
        }
        for (name, tensor) in self
            .tensors
            .iter()
            .filter(|(name, _)| !name.ends_with(".down"))
        {
            if name.starts_with(EXITS) {
                let shape: &[usize] = match name.splitn(3, '.').nth(2) {
                    Some("widen.weight") => &[EXIT_FEATURES, dimensions.width],
                    Some("widen.bias") => &[EXIT_FEATURES],
                    Some("score.weight") => &[1, EXIT_FEATURES],
                    _ => &[1],
                };
                let fitting = (tensor.dims() == shape).then(|| tensor.clone());
                model
                    .parameters
                    .insert(name.clone(), fitting.ok_or_else(|| misfit(name))?);
                continue;
            }
            let layer = name.strip_suffix(".up");
            let target = layer.map_or_else(|| name.clone(), |layer| format!("{layer}.weight"));
            let old = model
                .parameters
                .get_mut(&target)
                .ok_or_else(|| misfit(name))?;
            let new = match layer {
                Some(layer) => (self.tensors.get(&format!("{layer}.down"))).and_then(|down| {
                    tensor
                        .t()
                        .and_then(|up| up.matmul(down))
                        .and_then(|change| change + &*old)
                        .ok()
                }),
                None => Some(tensor.clone()),
            };
            *old = new
                .filter(|new| new.dims() == old.dims())
                .ok_or_else(|| misfit(name))?;
        }
        Ok(model)
    }
}
