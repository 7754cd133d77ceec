//! The encoder's operations, composed of candle's so that they run on any device.
//!
//! candle's fast softmax and layer norm silently give no gradient, so they serve only where none
//! is wanted.

use candle_core::{D, Device, Result, Tensor};
use candle_nn::ops;

use super::{Linear, Norm};
use crate::cpu::simd::Dropout;
use crate::encoder::Batch;

/// Moves rows to and from a rectangle of sequences. Only attention pays for the padding.
pub struct Padding {
    sequences: usize,
    longest: usize,
    /// The row that fills each cell.
    row_of_cell: Tensor,
    cell_of_row: Tensor,
    /// Added to scores, so that no query attends to padding.
    mask: Tensor,
}

impl Padding {
    pub fn new(batch: &Batch, device: &Device) -> Result<Self> {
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

pub fn linear(layer: &Linear, input: &Tensor) -> Result<Tensor> {
    let output = input
        .matmul(&layer.weight.t()?)?
        .broadcast_add(&layer.bias)?;
    match &layer.low_rank {
        Some((up, down)) => output + input.matmul(&down.t()?)?.matmul(&up.t()?)?,
        None => Ok(output),
    }
}

pub fn attend(
    qkv: &Tensor,
    padding: &Padding,
    heads: usize,
    dropout: Option<Dropout>,
) -> Result<Tensor> {
    let width = qkv.dim(1)? / 3;
    let size = width / heads;
    let parts = (qkv.index_select(&padding.row_of_cell, 0)?)
        .reshape((padding.sequences, padding.longest, 3, heads, size))?
        .permute((2, 0, 3, 1, 4))?
        .contiguous()?;
    let queries = (parts.get(0)? / (size as f64).sqrt())?;
    let scores = queries.matmul(&parts.get(1)?.t()?)?;
    let scores = scores.broadcast_add(&padding.mask.to_dtype(scores.dtype())?)?;
    let mut weights = match scores.track_op() {
        true => ops::softmax(&scores, D::Minus1)?,
        false => ops::softmax_last_dim(&scores)?,
    };
    if let Some(dropout) = dropout {
        weights = ops::dropout(&weights, dropout.rate)?;
    }
    let context = weights
        .matmul(&parts.get(2)?)?
        .transpose(1, 2)?
        .reshape(((), width))?;
    context.index_select(&padding.cell_of_row, 0)
}

pub fn normalise(norm: &Norm, input: &Tensor) -> Result<Tensor> {
    match input.track_op() || norm.gain.track_op() {
        true => ops::layer_norm_slow(input, &norm.gain, &norm.bias, norm.epsilon),
        false => ops::layer_norm(input, &norm.gain, &norm.bias, norm.epsilon),
    }
}
