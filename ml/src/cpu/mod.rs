//! Inference on a CPU: packed weights and fused operations on plain vectors.

pub mod attention;
pub mod dense;
mod prepared;
pub mod simd;

pub use prepared::Prepared;

use attention::Attention;
use dense::Dense;
use prepared::Table;

use crate::Result;
use crate::encoder::{Activation, Batch, Ops, Weights};

pub struct Embeddings {
    words: Table,
    positions: Table,
    shapes: Table,
}

pub struct Linear {
    dense: Dense,
    bias: Table,
}

pub struct Norm {
    gain: Table,
    bias: Table,
    epsilon: f32,
}

impl Weights for Prepared {
    type Embeddings = Embeddings;
    type Linear = Linear;
    type Norm = Norm;

    fn embeddings(&self) -> Result<Embeddings> {
        Ok(Embeddings {
            words: self.table("embeddings.words")?,
            positions: self.table("embeddings.positions")?,
            shapes: self.table("embeddings.shapes")?,
        })
    }

    fn linear(&self, name: &str) -> Result<Linear> {
        let weight = self.table(&format!("{name}.weight"))?;
        let dense = match self.table(&format!("{name}.scales")) {
            Ok(scales) => Dense::int8(weight.values(), scales.values()),
            Err(_) => Dense::float(weight.values(), weight.width),
        };
        Ok(Linear {
            dense,
            bias: self.table(&format!("{name}.bias"))?,
        })
    }

    fn norm(&self, name: &str) -> Result<Norm> {
        Ok(Norm {
            gain: self.table(&format!("{name}.weight"))?,
            bias: self.table(&format!("{name}.bias"))?,
            epsilon: self.description.dimensions.norm_epsilon,
        })
    }
}

/// One forward pass over a batch.
pub struct Pass<'a>(pub &'a Batch);

impl Ops for Pass<'_> {
    type Weights = Prepared;
    type Rows = Vec<f32>;

    fn embed(&self, tables: &Embeddings) -> Result<Vec<f32>> {
        let Batch {
            ids,
            shapes,
            positions,
            ..
        } = self.0;
        let mut rows = Vec::with_capacity(ids.len() * tables.words.width);
        for ((&id, &shape), &position) in ids.iter().zip(shapes).zip(positions) {
            let start = rows.len();
            rows.extend_from_slice(tables.words.row(id));
            simd::add(&mut rows[start..], tables.positions.row(position));
            simd::add(&mut rows[start..], tables.shapes.row(shape));
        }
        Ok(rows)
    }

    fn linear(&self, layer: &Linear, input: &Vec<f32>, activation: Activation) -> Result<Vec<f32>> {
        let bias = layer.bias.values();
        Ok(layer.dense.apply(input, |row| {
            simd::add(row, bias);
            if activation == Activation::Gelu {
                simd::gelu(row);
            }
        }))
    }

    fn attend(&self, qkv: Vec<f32>, heads: usize) -> Result<Vec<f32>> {
        let (sequences, width) = (&self.0.sequences, qkv.len() / self.0.len() / 3);
        Ok(Attention {
            qkv: &qkv,
            sequences,
            width,
            heads,
            dropout: None,
        }
        .forward())
    }

    fn normalise(
        &self,
        norm: &Norm,
        mut rows: Vec<f32>,
        residual: Option<&Vec<f32>>,
    ) -> Result<Vec<f32>> {
        let (gain, bias) = (norm.gain.values(), norm.bias.values());
        for (index, row) in rows.chunks_mut(gain.len()).enumerate() {
            if let Some(residual) = residual {
                simd::add(row, &residual[index * gain.len()..]);
            }
            simd::layer_norm(row, gain, bias, norm.epsilon);
        }
        Ok(rows)
    }
}
