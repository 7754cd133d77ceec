//! The encoder on candle's tensors: for a GPU, and for training on any device.

mod composed;
mod fused;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::sync::Arc;

use candle_core::{DType, Device, Tensor};

use crate::cpu::simd::Dropout;
use crate::encoder::{Activation, Batch, Ops, Weights};
use crate::model::Parameters;
use crate::{Error, Result};

/// Which kernels compute on the tensors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernels {
    /// candle's own operations, on any device.
    Candle,
    /// The CPU's fused operations. With `int8`, frozen weights are rounded as in inference.
    Fused { int8: bool },
}

/// Parameters on their device. Those made from a `Var` get gradients.
pub struct TensorWeights {
    pub parameters: Parameters,
    pub norm_epsilon: f32,
    pub kernels: Kernels,
}

pub struct Embeddings {
    words: Tensor,
    positions: Tensor,
    shapes: Tensor,
}

pub struct Linear {
    weight: Tensor,
    bias: Tensor,
    /// A low-rank change to `weight`, as `(up, down)`.
    low_rank: Option<(Tensor, Tensor)>,
    /// `weight`, packed, where it is frozen under a low-rank change.
    frozen: Option<Arc<fused::Frozen>>,
}

pub struct Norm {
    gain: Tensor,
    bias: Tensor,
    epsilon: f32,
}

impl TensorWeights {
    fn get(&self, layer: &str, part: &str) -> Result<Tensor> {
        let tensor = self.parameters.get(&format!("{layer}.{part}")).cloned();
        tensor.ok_or_else(|| Error::Compute(format!("the model has no {layer}.{part}")))
    }
}

impl Weights for TensorWeights {
    type Embeddings = Embeddings;
    type Linear = Linear;
    type Norm = Norm;

    fn embeddings(&self) -> Result<Embeddings> {
        let table = |name| self.get("embeddings", name);
        Ok(Embeddings {
            words: table("words")?,
            positions: table("positions")?,
            shapes: table("shapes")?,
        })
    }

    fn linear(&self, name: &str) -> Result<Linear> {
        let (weight, bias) = (self.get(name, "weight")?, self.get(name, "bias")?);
        let low_rank = self.get(name, "up").ok().zip(self.get(name, "down").ok());
        let frozen = match self.kernels {
            Kernels::Fused { int8 } if low_rank.is_some() => {
                Some(Arc::new(fused::Frozen::new(&weight, int8)?))
            }
            _ => None,
        };
        Ok(Linear {
            weight,
            bias,
            low_rank,
            frozen,
        })
    }

    fn norm(&self, name: &str) -> Result<Norm> {
        let (gain, bias) = (self.get(name, "weight")?, self.get(name, "bias")?);
        Ok(Norm {
            gain,
            bias,
            epsilon: self.norm_epsilon,
        })
    }
}

/// The dropout of a training pass.
pub struct Noise {
    pub hidden: f32,
    pub attention: f32,
    pub seeds: RefCell<fastrand::Rng>,
}

/// One forward pass over a batch.
pub struct Pass<'a> {
    batch: &'a Batch,
    device: &'a Device,
    /// How to pad the batch, which only candle's attention needs.
    padding: Option<composed::Padding>,
    noise: Option<Noise>,
}

impl<'a> Pass<'a> {
    pub fn new(
        batch: &'a Batch,
        device: &'a Device,
        kernels: Kernels,
        noise: Option<Noise>,
    ) -> Result<Self> {
        let padding = (kernels == Kernels::Candle).then(|| composed::Padding::new(batch, device));
        Ok(Self {
            batch,
            device,
            padding: padding.transpose()?,
            noise,
        })
    }

    fn is_fused(&self) -> bool {
        self.padding.is_none()
    }

    fn dropout(&self, rate_of: fn(&Noise) -> f32) -> Option<Dropout> {
        let noise = self.noise.as_ref().filter(|&noise| rate_of(noise) > 0.0)?;
        Some(Dropout {
            rate: rate_of(noise),
            seed: noise.seeds.borrow_mut().u32(..),
        })
    }
}

impl Ops for Pass<'_> {
    type Weights = TensorWeights;
    type Rows = Tensor;

    fn embed(&self, tables: &Embeddings) -> Result<Tensor> {
        let rows = |table: &Tensor, ids: &[u32]| table.embedding(&Tensor::new(ids, self.device)?);
        let placed =
            rows(&tables.words, &self.batch.ids)? + rows(&tables.positions, &self.batch.positions)?;
        Ok((placed? + rows(&tables.shapes, &self.batch.shapes)?)?)
    }

    fn linear(&self, layer: &Linear, input: &Tensor, activation: Activation) -> Result<Tensor> {
        let output = match self.is_fused() {
            true => fused::linear(layer, input)?,
            false => composed::linear(layer, input)?,
        };
        Ok(match activation {
            Activation::Identity => output,
            Activation::Gelu if self.is_fused() => fused::gelu(&output)?,
            Activation::Gelu => output.gelu_erf()?,
        })
    }

    fn attend(&self, qkv: Tensor, heads: usize) -> Result<Tensor> {
        let dropout = self.dropout(|noise| noise.attention);
        Ok(match &self.padding {
            None => fused::attend(&qkv, &self.batch.sequences, heads, dropout)?,
            Some(padding) => composed::attend(&qkv, padding, heads, dropout)?,
        })
    }

    fn normalise(&self, norm: &Norm, input: Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let sum = residual.map_or(Ok(input.clone()), |residual| input + residual)?;
        Ok(match self.is_fused() {
            true => fused::normalise(norm, &sum)?,
            false => composed::normalise(norm, &sum)?,
        })
    }

    fn drop_out(&self, input: Tensor) -> Result<Tensor> {
        Ok(match self.dropout(|noise| noise.hidden) {
            None => input,
            Some(dropout) if self.is_fused() => input.apply_op1(dropout)?,
            Some(dropout) => candle_nn::ops::dropout(&input, dropout.rate)?,
        })
    }
}

/// A tensor's values on the host, in row order.
pub fn floats(tensor: &Tensor) -> candle_core::Result<Vec<f32>> {
    tensor.to_dtype(DType::F32)?.flatten_all()?.to_vec1()
}
