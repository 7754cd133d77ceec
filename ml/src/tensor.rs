//! The encoder on candle's tensors, which is how it runs and trains on a GPU.
//!
//! candle's fast softmax and layer norm silently give no gradient, so they serve only where none
//! is wanted.

use candle_core::{D, DType, Device, Tensor};
use candle_nn::ops;

use crate::encoder::{Activation, Batch, Dropouts, Ops, Weights};
use crate::model::Parameters;
use crate::{Error, Result};

/// Parameters on their device. Those made from a `Var` get gradients.
pub struct TensorWeights {
    pub parameters: Parameters,
    pub norm_epsilon: f32,
}

pub struct Linear {
    weight: Tensor,
    bias: Tensor,
    /// A low-rank change to `weight`, as `(up, down)`.
    low_rank: Option<(Tensor, Tensor)>,
}

pub struct Norm {
    gain: Tensor,
    bias: Tensor,
    epsilon: f32,
}

impl Weights for TensorWeights {
    type Table = Tensor;
    type Linear = Linear;
    type Norm = Norm;

    fn table(&self, name: &str) -> Result<Tensor> {
        self.parameters
            .get(name)
            .cloned()
            .ok_or_else(|| Error::missing(name))
    }

    fn linear(&self, name: &str) -> Result<Linear> {
        let part = |part| self.table(&format!("{name}.{part}"));
        let low_rank = part("up").ok().zip(part("down").ok());
        Ok(Linear {
            weight: part("weight")?,
            bias: part("bias")?,
            low_rank,
        })
    }

    fn norm(&self, name: &str) -> Result<Norm> {
        let part = |part| self.table(&format!("{name}.{part}"));
        Ok(Norm {
            gain: part("weight")?,
            bias: part("bias")?,
            epsilon: self.norm_epsilon,
        })
    }
}

/// Moves rows to and from a rectangle of sequences. Only attention pays for the padding.
struct Padding {
    sequences: usize,
    longest: usize,
    /// The row that fills each cell.
    row_of_cell: Tensor,
    cell_of_row: Tensor,
    /// Added to scores, so that no query attends to padding.
    mask: Tensor,
}

impl Padding {
    fn new(batch: &Batch, device: &Device) -> candle_core::Result<Self> {
        let sequences = batch.sequences.len();
        let longest = batch
            .sequences
            .iter()
            .map(ExactSizeIterator::len)
            .max()
            .unwrap_or(0);
        let mut row_of_cell = vec![0; sequences * longest];
        let mut mask = vec![f32::NEG_INFINITY; sequences * longest];
        let mut cell_of_row = Vec::with_capacity(batch.len());
        for (index, rows) in batch.sequences.iter().enumerate() {
            for (cell, row) in (index * longest..).zip(rows.clone()) {
                (row_of_cell[cell], mask[cell]) = (row as u32, 0.0);
                cell_of_row.push(cell as u32);
            }
        }
        Ok(Self {
            sequences,
            longest,
            row_of_cell: Tensor::new(row_of_cell, device)?,
            cell_of_row: Tensor::new(cell_of_row, device)?,
            mask: Tensor::from_vec(mask, (sequences, 1, 1, longest), device)?,
        })
    }
}

/// One forward pass over a batch.
pub struct Pass<'a> {
    batch: &'a Batch,
    device: &'a Device,
    padding: Padding,
    dropouts: Dropouts,
}

impl<'a> Pass<'a> {
    pub fn new(batch: &'a Batch, device: &'a Device, dropouts: Dropouts) -> Result<Self> {
        Ok(Self {
            batch,
            device,
            padding: Padding::new(batch, device)?,
            dropouts,
        })
    }
}

impl Ops<'_> for Pass<'_> {
    type Weights = TensorWeights;
    type Rows = Tensor;

    fn embed(&self, tables: &[Tensor; 3]) -> Result<Tensor> {
        let rows = |index: usize| {
            tables[index].embedding(&Tensor::new(self.batch.keys()[index], self.device)?)
        };
        Ok(((rows(0)? + rows(1)?)? + rows(2)?)?)
    }

    fn linear(&self, layer: &Linear, input: &Tensor, activation: Activation) -> Result<Tensor> {
        let mut output = input
            .matmul(&layer.weight.t()?)?
            .broadcast_add(&layer.bias)?;
        if let Some((up, down)) = &layer.low_rank {
            output = (output + input.matmul(&down.t()?)?.matmul(up)?)?;
        }
        Ok(match activation {
            Activation::Identity => output,
            Activation::Gelu => output.gelu_erf()?,
        })
    }

    fn attend(&self, qkv: Tensor, heads: usize) -> Result<Tensor> {
        let (padding, width) = (&self.padding, qkv.dim(1)? / 3);
        let size = width / heads;
        let parts = (qkv.index_select(&padding.row_of_cell, 0)?)
            .reshape((padding.sequences, padding.longest, 3, heads, size))?
            .permute((2, 0, 3, 1, 4))?
            .contiguous()?;
        let queries = (parts.get(0)? / (size as f64).sqrt())?;
        let scores = queries.matmul(&parts.get(1)?.t()?)?;
        let scores = scores.broadcast_add(&padding.mask.to_dtype(scores.dtype())?)?;
        let weights = match scores.track_op() {
            true => ops::softmax(&scores, D::Minus1)?,
            false => ops::softmax_last_dim(&scores)?,
        };
        let context = drop_out(weights, self.dropouts.attention)?.matmul(&parts.get(2)?)?;
        Ok(context
            .transpose(1, 2)?
            .reshape(((), width))?
            .index_select(&padding.cell_of_row, 0)?)
    }

    fn normalise(&self, norm: &Norm, input: Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let sum = residual.map_or(Ok(input.clone()), |residual| input + residual)?;
        Ok(match sum.track_op() || norm.gain.track_op() {
            true => ops::layer_norm_slow(&sum, &norm.gain, &norm.bias, norm.epsilon)?,
            false => ops::layer_norm(&sum, &norm.gain, &norm.bias, norm.epsilon)?,
        })
    }

    fn drop_out(&self, input: Tensor) -> Result<Tensor> {
        drop_out(input, self.dropouts.hidden)
    }
}

fn drop_out(input: Tensor, rate: f32) -> Result<Tensor> {
    Ok(if rate > 0.0 {
        ops::dropout(&input, rate)?
    } else {
        input
    })
}

/// A tensor's values on the host, in row order.
pub fn floats(tensor: &Tensor) -> candle_core::Result<Vec<f32>> {
    tensor.to_dtype(DType::F32)?.flatten_all()?.to_vec1()
}
