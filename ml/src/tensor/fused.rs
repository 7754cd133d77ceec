//! The CPU's kernels as candle operations with gradients, which is what makes training fast.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use candle_core::{
    CpuStorage, CustomOp1, CustomOp3, Device, Layout, Result, Shape, Storage, Tensor, bail,
};
use rten_simd::SimdOp;
use rten_vecmath::Sum;

use super::{Linear, Norm, floats};
use crate::cpu::attention::Attention;
use crate::cpu::dense::{Dense, Quantised, add_product, matrix, product};
use crate::cpu::simd::{self, Dropout, zip_with};

type Output = Result<(CpuStorage, Shape)>;
type Gradients = Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)>;

pub fn linear(layer: &Linear, input: &Tensor) -> Result<Tensor> {
    let (Some(frozen), Some((up, down))) = (&layer.frozen, &layer.low_rank) else {
        return input.apply_op3(&layer.weight, &layer.bias, Affine);
    };
    // An operation takes at most three tensors, so the bias travels behind `up`.
    let up_and_bias = Tensor::cat(&[&up.flatten_all()?, &layer.bias], 0)?;
    input.apply_op3(
        down,
        &up_and_bias,
        Adapted {
            frozen: frozen.clone(),
            low: OnceLock::new(),
        },
    )
}

pub fn gelu(input: &Tensor) -> Result<Tensor> {
    input.apply_op1(Gelu)
}

pub fn attend(
    qkv: &Tensor,
    sequences: &[Range<usize>],
    heads: usize,
    dropout: Option<Dropout>,
) -> Result<Tensor> {
    let width = qkv.dim(1)? / 3;
    qkv.apply_op1(Attend {
        sequences: sequences.to_vec(),
        width,
        heads,
        dropout,
    })
}

pub fn normalise(norm: &Norm, input: &Tensor) -> Result<Tensor> {
    input.apply_op3(
        &norm.gain,
        &norm.bias,
        LayerNorm {
            epsilon: norm.epsilon,
        },
    )
}

fn slice<'a>(storage: &'a CpuStorage, layout: &Layout) -> Result<&'a [f32]> {
    let Some((start, end)) = layout.contiguous_offsets() else {
        bail!("a strided tensor")
    };
    Ok(&storage.as_slice()?[start..end])
}

/// Lends the values of several tensors without copying them.
fn with_values<const N: usize, R>(
    tensors: [&Tensor; N],
    work: impl FnOnce([&[f32]; N]) -> R,
) -> Result<R> {
    let guards = tensors.map(Tensor::storage_and_layout);
    let mut values: [&[f32]; N] = [&[]; N];
    for (values, (storage, layout)) in values.iter_mut().zip(&guards) {
        let Storage::Cpu(storage) = &**storage else {
            bail!("a tensor off the CPU")
        };
        *values = slice(storage, layout)?;
    }
    Ok(work(values))
}

fn shaped_like(tensor: &Tensor, values: Vec<f32>) -> Result<Option<Tensor>> {
    Tensor::from_vec(values, tensor.shape(), &Device::Cpu).map(Some)
}

/// Runs the backward pass of an operation on three tensors.
fn backward3(
    [a, b, c]: [&Tensor; 3],
    gradient: &Tensor,
    work: impl FnOnce([&[f32]; 4]) -> [Vec<f32>; 3],
) -> Gradients {
    let [of_a, of_b, of_c] = with_values([a, b, c, gradient], work)?;
    Ok((
        shaped_like(a, of_a)?,
        shaped_like(b, of_b)?,
        shaped_like(c, of_c)?,
    ))
}

fn column_sums(rows: &[f32], width: usize) -> Vec<f32> {
    let mut sums = vec![0.0; width];
    rows.chunks(width).for_each(|row| simd::add(&mut sums, row));
    sums
}

/// `input × weightᵀ + bias`.
struct Affine;

impl CustomOp3 for Affine {
    fn name(&self) -> &'static str {
        "affine"
    }

    fn cpu_fwd(
        &self,
        input: &CpuStorage,
        input_layout: &Layout,
        weight: &CpuStorage,
        weight_layout: &Layout,
        bias: &CpuStorage,
        bias_layout: &Layout,
    ) -> Output {
        let ((rows, inputs), bias) = (input_layout.shape().dims2()?, slice(bias, bias_layout)?);
        let weight = matrix(slice(weight, weight_layout)?, inputs);
        let mut output = bias.repeat(rows);
        add_product(
            &mut output,
            matrix(slice(input, input_layout)?, inputs),
            weight.transposed(),
        );
        Ok((CpuStorage::F32(output), (rows, bias.len()).into()))
    }

    fn bwd(
        &self,
        input: &Tensor,
        weight: &Tensor,
        bias: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> Gradients {
        let (outputs, inputs) = weight.dims2()?;
        backward3(
            [input, weight, bias],
            gradient,
            |[input, weight, _, gradient]| {
                let rows = matrix(gradient, outputs);
                [
                    product(rows, matrix(weight, inputs)),
                    product(rows.transposed(), matrix(input, inputs)),
                    column_sums(gradient, outputs),
                ]
            },
        )
    }
}

/// A weight that training leaves alone, packed for both passes.
pub struct Frozen {
    forward: Dense,
    backward: Dense,
    outputs: usize,
}

impl Frozen {
    pub fn new(weight: &Tensor, int8: bool) -> Result<Self> {
        let pack = |weight: &Tensor| -> Result<Dense> {
            let (values, inputs) = (floats(weight)?, weight.dim(1)?);
            if !int8 {
                return Ok(Dense::float(&values, inputs));
            }
            let rounded = Quantised::new(&values, inputs);
            Ok(Dense::int8(&rounded.values, &rounded.scales))
        };
        Ok(Self {
            forward: pack(weight)?,
            backward: pack(&weight.t()?)?,
            outputs: weight.dim(0)?,
        })
    }
}

/// `input × (frozen + up × down)ᵀ + bias`, with no gradient for the frozen weight.
struct Adapted {
    frozen: Arc<Frozen>,
    /// `input × downᵀ`, kept for the backward pass.
    low: OnceLock<Vec<f32>>,
}

impl CustomOp3 for Adapted {
    fn name(&self) -> &'static str {
        "adapted"
    }

    fn cpu_fwd(
        &self,
        input: &CpuStorage,
        input_layout: &Layout,
        down: &CpuStorage,
        down_layout: &Layout,
        up_and_bias: &CpuStorage,
        up_layout: &Layout,
    ) -> Output {
        let ((rank, inputs), outputs) = (down_layout.shape().dims2()?, self.frozen.outputs);
        let (input, down) = (slice(input, input_layout)?, slice(down, down_layout)?);
        let (up, bias) = slice(up_and_bias, up_layout)?.split_at(outputs * rank);
        let low = product(matrix(input, inputs), matrix(down, inputs).transposed());
        let mut output = self.frozen.forward.apply(input, |row| simd::add(row, bias));
        let low = self.low.get_or_init(|| low);
        add_product(
            &mut output,
            matrix(low, rank),
            matrix(up, rank).transposed(),
        );
        Ok((
            CpuStorage::F32(output),
            (input.len() / inputs, outputs).into(),
        ))
    }

    fn bwd(
        &self,
        input: &Tensor,
        down: &Tensor,
        up_and_bias: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> Gradients {
        let ((rank, inputs), outputs) = (down.dims2()?, self.frozen.outputs);
        let Some(low) = self.low.get() else {
            bail!("a backward pass before the forward pass")
        };
        backward3(
            [input, down, up_and_bias],
            gradient,
            |[input, down, up, gradient]| {
                let rows = matrix(gradient, outputs);
                let of_low = product(rows, matrix(&up[..outputs * rank], rank));
                let of_low = matrix(&of_low, rank);
                let mut of_input = self.frozen.backward.apply(gradient, |_| {});
                add_product(&mut of_input, of_low, matrix(down, inputs));
                let mut of_up_and_bias = product(rows.transposed(), matrix(low, rank));
                of_up_and_bias.extend(column_sums(gradient, outputs));
                [
                    of_input,
                    product(of_low.transposed(), matrix(input, inputs)),
                    of_up_and_bias,
                ]
            },
        )
    }
}

struct LayerNorm {
    epsilon: f32,
}

impl CustomOp3 for LayerNorm {
    fn name(&self) -> &'static str {
        "layer-norm"
    }

    fn cpu_fwd(
        &self,
        input: &CpuStorage,
        input_layout: &Layout,
        gain: &CpuStorage,
        gain_layout: &Layout,
        bias: &CpuStorage,
        bias_layout: &Layout,
    ) -> Output {
        let (gain, bias) = (slice(gain, gain_layout)?, slice(bias, bias_layout)?);
        map_values(input, input_layout, |rows| {
            (rows.chunks_mut(gain.len()))
                .for_each(|row| simd::layer_norm(row, gain, bias, self.epsilon));
        })
    }

    fn bwd(
        &self,
        input: &Tensor,
        gain: &Tensor,
        bias: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> Gradients {
        backward3(
            [input, gain, bias],
            gradient,
            |[input, gain, _, gradient]| {
                let width = gain.len();
                let mean = |row: &[f32]| Sum::new(row).dispatch() / width as f32;
                let (mut of_input, mut of_gain) = (gradient.to_vec(), vec![0.0; width]);
                let (mut standard, mut weighted) = (vec![0.0; width], vec![0.0; width]);
                for (slopes, row) in of_input.chunks_mut(width).zip(input.chunks(width)) {
                    standard.copy_from_slice(row);
                    let factor = simd::standardise(&mut standard, self.epsilon);
                    weighted.copy_from_slice(slopes);
                    zip_with(&mut weighted, &standard, |x, standard| *x *= standard);
                    simd::add(&mut of_gain, &weighted);

                    zip_with(&mut weighted, gain, |x, gain| *x *= gain);
                    zip_with(slopes, gain, |x, gain| *x *= gain);
                    let (shift, stretch) = (mean(slopes), mean(&weighted));
                    zip_with(slopes, &standard, |x, z| {
                        *x = (*x - shift - z * stretch) * factor
                    });
                }
                [of_input, of_gain, column_sums(gradient, width)]
            },
        )
    }
}

fn map_values(input: &CpuStorage, layout: &Layout, change: impl FnOnce(&mut [f32])) -> Output {
    let mut values = slice(input, layout)?.to_vec();
    change(&mut values);
    Ok((CpuStorage::F32(values), layout.shape().clone()))
}

struct Gelu;

impl CustomOp1 for Gelu {
    fn name(&self) -> &'static str {
        "gelu"
    }

    fn cpu_fwd(&self, input: &CpuStorage, layout: &Layout) -> Output {
        map_values(input, layout, simd::gelu)
    }

    fn bwd(&self, input: &Tensor, _: &Tensor, gradient: &Tensor) -> Result<Option<Tensor>> {
        let mut slopes = floats(input)?;
        simd::gelu_slope(&mut slopes);
        with_values([gradient], |[gradient]| {
            zip_with(&mut slopes, gradient, |x, y| *x *= y)
        })?;
        shaped_like(input, slopes)
    }
}

impl CustomOp1 for Dropout {
    fn name(&self) -> &'static str {
        "dropout"
    }

    fn cpu_fwd(&self, input: &CpuStorage, layout: &Layout) -> Output {
        map_values(input, layout, |values| self.apply(values))
    }

    fn bwd(&self, _: &Tensor, _: &Tensor, gradient: &Tensor) -> Result<Option<Tensor>> {
        gradient.apply_op1_no_bwd(self).map(Some)
    }
}

struct Attend {
    sequences: Vec<Range<usize>>,
    width: usize,
    heads: usize,
    dropout: Option<Dropout>,
}

impl Attend {
    fn over<'a>(&'a self, qkv: &'a [f32]) -> Attention<'a> {
        let Self {
            ref sequences,
            width,
            heads,
            dropout,
        } = *self;
        Attention {
            qkv,
            sequences,
            width,
            heads,
            dropout,
        }
    }
}

impl CustomOp1 for Attend {
    fn name(&self) -> &'static str {
        "attend"
    }

    fn cpu_fwd(&self, qkv: &CpuStorage, layout: &Layout) -> Output {
        let context = self.over(slice(qkv, layout)?).forward();
        Ok((
            CpuStorage::F32(context),
            (layout.dims()[0], self.width).into(),
        ))
    }

    fn bwd(&self, qkv: &Tensor, _: &Tensor, gradient: &Tensor) -> Result<Option<Tensor>> {
        let values = with_values([qkv, gradient], |[qkv, of]| self.over(qkv).backward(of))?;
        shaped_like(qkv, values)
    }
}
