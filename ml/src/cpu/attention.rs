//! Self-attention over unpadded sequences, forward and backward.
//!
//! A head's matrices are too small to repay packing, so they are multiplied where they lie.
//! Scores are held key by query: softmax then runs down the columns, a vector of queries at a time.

use std::ops::Range;

use rten_simd::ops::{BitOps, FloatOps, NumOps};
use rten_simd::{Isa, SimdOp, SimdUnaryOp};
use rten_vecmath::Exp;

use super::simd::{Dropout, column_sums, zip_with};

/// The widest vector, in floats. Score rows are padded to a multiple of it.
const LANES: usize = 16;

/// Attention over rows of query, key and value side by side.
pub struct Attention<'a> {
    pub sequences: &'a [Range<usize>],
    pub width: usize,
    pub heads: usize,
    pub dropout: Option<Dropout>,
}

/// One head of one sequence.
struct Head<'a> {
    length: usize,
    size: usize,
    /// The length of a row of scores.
    padded: usize,
    /// Where its first query lies in `qkv`, and its first output in the context.
    qkv_offset: usize,
    context_offset: usize,
    queries: View<'a>,
    keys: View<'a>,
    values: View<'a>,
    dropout: Option<Dropout>,
}

impl Attention<'_> {
    pub fn forward(&self, qkv: &[f32]) -> Vec<f32> {
        let mut context = vec![0.0; qkv.len() / 3];
        let (mut turned, mut weights) = (Vec::new(), Vec::new());
        for head in self.each_head(qkv) {
            head.weigh(&mut turned, &mut weights);
            head.drop_out(&mut weights);
            let output = &mut context[head.context_offset..];
            head.mix(
                View::rows(&weights, head.padded).turned(),
                head.values,
                output,
                self.width,
            );
        }
        context
    }

    /// The gradient of `qkv`, given that of the context.
    pub fn backward(&self, qkv: &[f32], context_gradient: &[f32]) -> Vec<f32> {
        let (width, stride) = (self.width, 3 * self.width);
        let mut gradient = vec![0.0; qkv.len()];
        let (mut turned, mut weights, mut scratch) = (Vec::new(), Vec::new(), Vec::new());
        for head in self.each_head(qkv) {
            let incoming = View::rows(&context_gradient[head.context_offset..], width);
            let outgoing = &mut gradient[head.qkv_offset..];
            head.weigh(&mut turned, &mut weights);

            scratch.clone_from(&weights);
            head.drop_out(&mut scratch);
            head.mix(
                View::rows(&scratch, head.padded),
                incoming,
                &mut outgoing[2 * width..],
                stride,
            );

            // The 1/√size in `score` is the factor that queries and keys need.
            head.score(head.values, incoming, &mut turned, &mut scratch);
            head.drop_out(&mut scratch);
            softmax_backward(&weights, &mut scratch, head.padded);
            let scores = View::rows(&scratch, head.padded);
            head.mix(scores, head.queries, &mut outgoing[width..], stride);
            head.mix(scores.turned(), head.keys, outgoing, stride);
        }
        gradient
    }

    fn each_head<'a>(&self, qkv: &'a [f32]) -> impl Iterator<Item = Head<'a>> {
        let (width, size) = (self.width, self.width / self.heads);
        self.sequences.iter().flat_map(move |rows| {
            (0..width).step_by(size).map(move |column| {
                let qkv_offset = rows.start * 3 * width + column;
                let part = |index| View::rows(&qkv[qkv_offset + index * width..], 3 * width);
                let own_seed = |seed: u32| seed ^ (qkv_offset as u32).wrapping_mul(0x2545_F491);
                Head {
                    length: rows.len(),
                    size,
                    padded: rows.len().next_multiple_of(LANES),
                    qkv_offset,
                    context_offset: rows.start * width + column,
                    queries: part(0),
                    keys: part(1),
                    values: part(2),
                    dropout: self.dropout.map(|all| Dropout {
                        seed: own_seed(all.seed),
                        ..all
                    }),
                }
            })
        })
    }
}

impl Head<'_> {
    /// How much each query attends to each key.
    fn weigh(&self, turned: &mut Vec<f32>, weights: &mut Vec<f32>) {
        self.score(self.keys, self.queries, turned, weights);
        ColumnSoftmax {
            scores: weights,
            width: self.padded,
        }
        .dispatch();
    }

    /// `scores[i][j] = left[i] · right[j] / √size`.
    fn score(&self, left: View, right: View, turned: &mut Vec<f32>, scores: &mut Vec<f32>) {
        let scale = (self.size as f32).sqrt().recip();
        turned.clear();
        turned.resize(self.size * self.padded, 0.0);
        for (token, row) in right
            .values
            .chunks(right.row_stride)
            .take(self.length)
            .enumerate()
        {
            for (column, value) in turned.chunks_exact_mut(self.padded).zip(row) {
                column[token] = value * scale;
            }
        }
        scores.resize(self.length * self.padded, 0.0);
        let (b, shape) = (
            View::rows(turned, self.padded),
            [self.length, self.size, self.padded],
        );
        Product {
            a: left,
            b,
            output: scores,
            output_stride: self.padded,
            shape,
        }
        .dispatch();
    }

    /// Writes the sums of `rows` that a square matrix of `weights` gives.
    fn mix(&self, weights: View, rows: View, output: &mut [f32], output_stride: usize) {
        let shape = [self.length, self.length, self.size];
        Product {
            a: weights,
            b: rows,
            output,
            output_stride,
            shape,
        }
        .dispatch();
    }

    fn drop_out(&self, weights: &mut [f32]) {
        if let Some(dropout) = self.dropout {
            dropout.apply(weights);
        }
    }
}

/// Turns the gradient of a column softmax's `weights` into that of its scores.
fn softmax_backward(weights: &[f32], gradient: &mut [f32], width: usize) {
    zip_with(gradient, weights, |slope, weight| *slope *= weight);
    let totals = column_sums(gradient, width);
    for (row, weights) in gradient.chunks_mut(width).zip(weights.chunks(width)) {
        row.iter_mut()
            .zip(weights)
            .zip(&totals)
            .for_each(|((x, w), total)| *x -= w * total);
    }
}

struct ColumnSoftmax<'a> {
    scores: &'a mut [f32],
    width: usize,
}

impl SimdOp for ColumnSoftmax<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let ops = isa.f32();
        for column in (0..self.width).step_by(ops.len()) {
            let mut top = ops.splat(f32::MIN);
            for row in self.scores.chunks_exact(self.width) {
                top = ops.max(top, ops.load(&row[column..]));
            }
            let mut total = ops.zero();
            for row in self.scores.chunks_exact_mut(self.width) {
                // The floor keeps weights clear of subnormal numbers, which are slow.
                let gap = ops.max(ops.sub(ops.load(&row[column..]), top), ops.splat(-40.0));
                let weight = Exp::apply(isa, gap);
                total = ops.add(total, weight);
                ops.store(weight, &mut row[column..]);
            }
            let share = ops.div(ops.one(), total);
            for row in self.scores.chunks_exact_mut(self.width) {
                ops.store(ops.mul(ops.load(&row[column..]), share), &mut row[column..]);
            }
        }
    }
}

/// A matrix that starts at the front of `values`.
#[derive(Clone, Copy)]
struct View<'a> {
    values: &'a [f32],
    row_stride: usize,
    column_stride: usize,
}

impl<'a> View<'a> {
    fn rows(values: &'a [f32], row_stride: usize) -> Self {
        Self {
            values,
            row_stride,
            column_stride: 1,
        }
    }

    fn turned(self) -> Self {
        Self {
            row_stride: self.column_stride,
            column_stride: self.row_stride,
            ..self
        }
    }

    #[inline(always)]
    fn offset(&self, row: usize, column: usize) -> usize {
        row * self.row_stride + column * self.column_stride
    }
}

/// `output = a × b`, where the rows of `b` are contiguous and `shape` is rows, depth, columns.
struct Product<'a> {
    a: View<'a>,
    b: View<'a>,
    output: &'a mut [f32],
    output_stride: usize,
    shape: [usize; 3],
}

impl SimdOp for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(mut self, isa: I) {
        let [rows, depth, columns] = self.shape;
        let lanes = isa.f32().len();
        let mut column = 0;
        while column + 2 * lanes <= columns {
            self.strip::<I, 2>(isa, column);
            column += 2 * lanes;
        }
        if column + lanes <= columns {
            self.strip::<I, 1>(isa, column);
            column += lanes;
        }
        let (a, b) = (self.a, self.b);
        for column in column..columns {
            for row in 0..rows {
                let term = |k| a.values[a.offset(row, k)] * b.values[b.offset(k, column)];
                self.output[row * self.output_stride + column] = (0..depth).map(term).sum();
            }
        }
    }
}

impl Product<'_> {
    /// Computes `VECTORS` vectors of columns, in register tiles of four rows.
    #[inline(always)]
    fn strip<I: Isa, const VECTORS: usize>(&mut self, isa: I, column: usize) {
        const ROWS: usize = 4;
        let ops = isa.f32();
        let (a, b, [rows, depth, _]) = (self.a, self.b, self.shape);
        assert!(a.offset(rows - 1, depth - 1) < a.values.len());
        assert!((depth - 1) * b.row_stride + column + VECTORS * ops.len() <= b.values.len());
        for first in (0..rows).step_by(ROWS) {
            // A short last tile repeats its last row.
            let tile: [usize; ROWS] = std::array::from_fn(|row| (first + row).min(rows - 1));
            let mut sums = [[ops.zero(); VECTORS]; ROWS];
            for k in 0..depth {
                for (sums, row) in sums.iter_mut().zip(tile) {
                    // SAFETY: `row < rows` and `k < depth`, which the first assertion covers.
                    let left = ops.splat(unsafe { *a.values.get_unchecked(a.offset(row, k)) });
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        let offset = k * b.row_stride + column + vector * ops.len();
                        // SAFETY: the second assertion covers the last vector of the last row.
                        let right = unsafe { ops.load_ptr(b.values.as_ptr().add(offset)) };
                        *sum = ops.mul_add(left, right, *sum);
                    }
                }
            }
            for (sums, row) in sums.into_iter().zip(tile) {
                for (vector, sum) in sums.into_iter().enumerate() {
                    let offset = row * self.output_stride + column + vector * ops.len();
                    ops.store(sum, &mut self.output[offset..]);
                }
            }
        }
    }
}
