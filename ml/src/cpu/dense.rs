//! Products with a fixed weight matrix, packed once, in float or in int8.

use std::thread::LocalKey;

use rten_gemm::{
    GemmExecutor, GemmInputA, GemmInputB, GemmOptions, GemmUninitOptions, PackedBMatrix,
};
use rten_simd::SimdOp;
use rten_tensor::Matrix;
use rten_vecmath::{ExtendInit, MinMax};

use super::simd::vectorised;

thread_local! {
    // Choosing a kernel asks the CPU what it has, which is slow in a virtual machine.
    static FLOAT: GemmExecutor = GemmExecutor::new();
    static INT8: GemmExecutor<u8, i8, i32> = GemmExecutor::new();
}

/// Whether this CPU multiplies int8 faster than floats.
pub fn int8_pays() -> bool {
    let is_vectorised = INT8.with(|kernel| {
        let name = kernel.kernel_name();
        !name.contains("generic") && !name.contains("mlal")
    });
    is_vectorised && !has_narrow_vectors()
}

/// Whether this is one of AMD's cores before Zen 2. They run AVX2 in halves, and have one integer
/// multiplier for two of floats.
#[cfg(target_arch = "x86_64")]
fn has_narrow_vectors() -> bool {
    let signature = std::arch::x86_64::__cpuid(1).eax;
    let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
    let model = signature >> 4 & 0xf | signature >> 12 & 0xf0;
    matches!((family, model), (0x15 | 0x18, _) | (0x17, ..0x30))
}

#[cfg(not(target_arch = "x86_64"))]
fn has_narrow_vectors() -> bool {
    false
}

/// The largest rounded weight. Seven bits cannot overflow the 16-bit sums of a CPU with no int8
/// dot product.
pub fn weight_limit() -> f32 {
    if INT8.with(GemmExecutor::may_saturate) {
        63.0
    } else {
        127.0
    }
}

/// Views values as rows of `width`.
pub fn matrix<T>(values: &[T], width: usize) -> Matrix<'_, T> {
    Matrix::from_data([values.len() / width, width], values)
}

/// Adds `a × b` to `output`.
pub fn add_product(output: &mut [f32], a: Matrix<f32>, b: Matrix<f32>) {
    let options = GemmOptions {
        beta: 1.0,
        ..Default::default()
    };
    let (a, b) = (GemmInputA::Unpacked(a), GemmInputB::Unpacked(b));
    FLOAT
        .with(|kernel| kernel.gemm(output, a, b, options))
        .expect("the shapes were checked on loading");
}

pub fn product(a: Matrix<f32>, b: Matrix<f32>) -> Vec<f32> {
    multiply(&FLOAT, GemmInputA::Unpacked(a), GemmInputB::Unpacked(b))
}

fn multiply<A, B, C>(
    kernel: &'static LocalKey<GemmExecutor<A, B, C>>,
    a: GemmInputA<A>,
    b: GemmInputB<B>,
) -> Vec<C>
where
    A: rten_gemm::GemmInT,
    B: rten_gemm::GemmInT,
    C: rten_gemm::GemmOutT,
{
    let length = a.rows() * b.cols();
    let mut output = Vec::with_capacity(length);
    output.extend_init(|spare| {
        let options = GemmUninitOptions::default();
        let filled = kernel.with(|kernel| kernel.gemm_uninit(&mut spare[..length], a, b, options));
        &*filled.expect("the shapes were checked on loading")
    });
    output
}

/// Weights rounded to int8, with a scale for each output.
pub struct Quantised {
    pub values: Vec<i8>,
    pub scales: Vec<f32>,
}

impl Quantised {
    /// `weights` has a row of `inputs` values for each output.
    pub fn new(weights: &[f32], inputs: usize) -> Self {
        let limit = weight_limit();
        let mut values = vec![0; weights.len()];
        let rows = weights.chunks(inputs).zip(values.chunks_mut(inputs));
        let scales = rows.map(|(row, rounded)| {
            let (low, high) = MinMax::new(row).dispatch();
            let scale = high.max(-low).max(1e-30) / limit;
            round_to_bytes(row, scale.recip(), 0.0, bytemuck::cast_slice_mut(rounded));
            scale
        });
        Self {
            scales: scales.collect(),
            values,
        }
    }
}

/// A weight matrix, ready to multiply by.
pub enum Dense {
    Float(PackedBMatrix<f32>),
    Int8 {
        packed: PackedBMatrix<i8>,
        scales: Vec<f32>,
        /// Each output's sum of rounded weights, which undoes the inputs' offset.
        sums: Vec<i32>,
    },
}

impl Dense {
    /// `weights` has a row of `inputs` values for each output.
    pub fn float(weights: &[f32], inputs: usize) -> Self {
        Self::Float(FLOAT.with(|kernel| kernel.prepack_b(matrix(weights, inputs).transposed())))
    }

    pub fn int8(weights: &[i8], scales: &[f32]) -> Self {
        let inputs = weights.len() / scales.len();
        let sum = |row: &[i8]| row.iter().map(|&weight| i32::from(weight)).sum();
        Self::Int8 {
            packed: INT8.with(|kernel| kernel.prepack_b(matrix(weights, inputs).transposed())),
            scales: scales.to_vec(),
            sums: weights.chunks(inputs).map(sum).collect(),
        }
    }

    /// Multiplies rows of inputs, and calls `finish` on each row of outputs while it is in cache.
    pub fn apply(&self, input: &[f32], mut finish: impl FnMut(&mut [f32])) -> Vec<f32> {
        match self {
            Self::Float(packed) => {
                let input = GemmInputA::Unpacked(matrix(input, packed.rows()));
                let mut output = multiply(&FLOAT, input, GemmInputB::Packed(packed));
                output.chunks_mut(packed.cols()).for_each(finish);
                output
            }
            Self::Int8 {
                packed,
                scales,
                sums,
            } => {
                let (rounded, steps) = quantise_rows(input, packed.rows());
                // Left to the product, it would be packed again for each thread's columns.
                let rounded = INT8.with(|kernel| kernel.prepack_a(matrix(&rounded, packed.rows())));
                let totals = multiply(
                    &INT8,
                    GemmInputA::Packed(&rounded),
                    GemmInputB::Packed(packed),
                );
                // The floats replace the integers in place.
                let mut output =
                    Vec::from_iter(totals.into_iter().map(|x| f32::from_bits(x as u32)));
                for (row, (step, zero)) in output.chunks_mut(packed.cols()).zip(steps) {
                    let outputs = row.iter_mut().zip(scales).zip(sums);
                    vectorised(
                        #[inline(always)]
                        move || {
                            for ((x, scale), sum) in outputs {
                                let total =
                                    (x.to_bits() as i32).wrapping_sub(zero.wrapping_mul(*sum));
                                *x = total as f32 * (step * scale);
                            }
                        },
                    );
                    finish(row);
                }
                output
            }
        }
    }
}

/// Rounds each row to bytes with its own step and zero, so a token never depends on its batch.
fn quantise_rows(values: &[f32], width: usize) -> (Vec<u8>, Vec<(f32, i32)>) {
    let mut rounded = vec![0; values.len()];
    let steps = values
        .chunks(width)
        .zip(rounded.chunks_mut(width))
        .map(|(row, rounded)| {
            let (low, high) = MinMax::new(row).dispatch();
            let (low, high) = (low.min(0.0), high.max(0.0));
            // One step is spare, so that rounding the zero cannot push a value past 255.
            let step = ((high - low) / 254.0).max(1e-30);
            let zero = (-low / step).ceil();
            round_to_bytes(row, step.recip(), zero, rounded);
            (step, zero as i32)
        });
    let steps = steps.collect();
    (rounded, steps)
}

/// The low byte of `value × factor + offset`, rounded.
fn round_to_bytes(values: &[f32], factor: f32, offset: f32, bytes: &mut [u8]) {
    // Adding 1.5 × 2²³ leaves the nearest integer in a float's low bits. Unlike `as`, it vectorises.
    let offset = offset + 12_582_912.0;
    vectorised(
        #[inline(always)]
        move || {
            bytes
                .iter_mut()
                .zip(values)
                .for_each(|(q, x)| *q = (x * factor + offset).to_bits() as u8)
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{largest_gap, noise};

    #[test]
    fn float_and_int8_products_match_the_plain_sum() {
        let (rows, inputs, outputs) = (11, 70, 37);
        let (input, weights) = (noise(1, rows * inputs), noise(2, outputs * inputs));
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        let expected: Vec<f32> = (input.chunks(inputs))
            .flat_map(|row| weights.chunks(inputs).map(move |output| dot(row, output)))
            .collect();

        let float = Dense::float(&weights, inputs).apply(&input, |_| {});
        assert!(largest_gap(&float, &expected) < 1e-4);
        let rounded = Quantised::new(&weights, inputs);
        let int8 = Dense::int8(&rounded.values, &rounded.scales).apply(&input, |_| {});
        assert!(largest_gap(&int8, &expected) < 0.1);
    }
}
