//! Inference on a CPU: packed weights and fused operations on plain vectors.

pub mod attention;
pub mod dense;
mod descent;
mod prepared;
pub mod simd;

pub use descent::{Descent, PART_TOKENS};
pub use prepared::Prepared;

use attention::Attention;
use dense::Dense;
use prepared::Table;

use crate::Result;
use crate::encoder::{Activation, Batch, Ops, Weights};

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
    type Table = Table;
    type Linear = Linear;
    type Norm = Norm;

    fn table(&self, name: &str) -> Result<Table> {
        self.find(name)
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

pub fn embed(batch: &Batch, tables: [&[f32]; 3], width: usize) -> Vec<f32> {
    let mut rows = vec![0.0; batch.len() * width];
    for (table, keys) in tables.into_iter().zip(batch.keys()) {
        for (row, &key) in rows.chunks_mut(width).zip(keys) {
            simd::add(row, &table[key as usize * width..][..width]);
        }
    }
    rows
}

/// One forward pass over a batch.
pub struct Pass<'a>(pub &'a Batch);

impl Ops<'_> for Pass<'_> {
    type Weights = Prepared;
    type Rows = Vec<f32>;

    fn embed(&self, tables: &[Table; 3]) -> Result<Vec<f32>> {
        Ok(embed(
            self.0,
            tables.each_ref().map(Table::values),
            tables[0].width,
        ))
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
            sequences,
            width,
            heads,
            dropout: None,
        }
        .forward(&qkv))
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
            simd::standardise(row, norm.epsilon);
            simd::scale_and_shift(row, gain, bias);
        }
        Ok(rows)
    }
}
