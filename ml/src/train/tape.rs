//! Backpropagation on a CPU, over the kernels of inference.
//!
//! candle's own is several times slower here: it multiplies for the gradients of frozen weights
//! too, and spins on a thread pool of its own. Each operation of a forward pass leaves a closure
//! on a tape, and the tape is then played backwards.

use std::cell::RefCell;
use std::rc::Rc;

use fastrand::Rng;

use super::optimiser::Variable;
use crate::cpu::attention::Attention;
use crate::cpu::dense::{Dense, Quantised, add_product, matrix, product};
use crate::cpu::simd::{self, Dropout, column_sums, zip_with};
use crate::encoder::{Activation, Batch, Dropouts, Ops, Weights};
use crate::model::Model;
use crate::tensor::floats;
use crate::{Error, Result};

/// A variable's place among the optimiser's.
type Slot = usize;

/// The pretrained model, and the variables that replace or add to parts of it.
pub struct TapeWeights {
    pub model: Model,
    pub variables: Vec<String>,
    /// Whether to multiply by frozen weights in int8, in both passes.
    pub int8: bool,
}

pub enum Table {
    Frozen(Vec<f32>),
    Trained(Slot),
}

pub struct Linear {
    weight: Weight,
    bias: Slot,
}

enum Weight {
    Trained(Slot),
    /// `frozen + upᵀ × down`, with the frozen part packed for both passes.
    Adapted {
        forward: Box<Dense>,
        backward: Box<Dense>,
        up: Slot,
        down: Slot,
    },
}

pub struct Norm {
    gain: Slot,
    bias: Slot,
    epsilon: f32,
}

impl TapeWeights {
    fn slot(&self, name: &str) -> Result<Slot> {
        self.variables
            .iter()
            .position(|known| known == name)
            .ok_or_else(|| Error::missing(name))
    }

    fn frozen(&self, name: &str) -> Result<&candle_core::Tensor> {
        self.model
            .parameters
            .get(name)
            .ok_or_else(|| Error::missing(name))
    }

    fn pack(&self, weight: &candle_core::Tensor) -> Result<Dense> {
        let (values, inputs) = (floats(weight)?, weight.dim(1)?);
        if !self.int8 {
            return Ok(Dense::float(&values, inputs));
        }
        let rounded = Quantised::new(&values, inputs);
        Ok(Dense::int8(&rounded.values, &rounded.scales))
    }
}

impl Weights for TapeWeights {
    type Table = Table;
    type Linear = Linear;
    type Norm = Norm;

    fn table(&self, name: &str) -> Result<Table> {
        self.slot(name)
            .map(Table::Trained)
            .or_else(|_| Ok(Table::Frozen(floats(self.frozen(name)?)?)))
    }

    fn linear(&self, name: &str) -> Result<Linear> {
        let slot = |part| self.slot(&format!("{name}.{part}"));
        let weight = slot("weight")
            .map(Weight::Trained)
            .or_else(|_| -> Result<_> {
                let frozen = self.frozen(&format!("{name}.weight"))?;
                let (forward, backward) =
                    (self.pack(frozen)?.into(), self.pack(&frozen.t()?)?.into());
                Ok(Weight::Adapted {
                    forward,
                    backward,
                    up: slot("up")?,
                    down: slot("down")?,
                })
            })?;
        Ok(Linear {
            weight,
            bias: slot("bias")?,
        })
    }

    fn norm(&self, name: &str) -> Result<Norm> {
        let slot = |part| self.slot(&format!("{name}.{part}"));
        let epsilon = self.model.description.dimensions.norm_epsilon;
        Ok(Norm {
            gain: slot("weight")?,
            bias: slot("bias")?,
            epsilon,
        })
    }
}

/// The output of an operation on the tape.
#[derive(Clone)]
pub struct Rows {
    step: usize,
    pub values: Rc<Vec<f32>>,
}

struct Gradients {
    /// Of each step's output; empty until a later step gives it one.
    rows: Vec<Vec<f32>>,
    variables: Vec<Vec<f32>>,
}

impl Gradients {
    fn add(&mut self, step: usize, gradient: Vec<f32>) {
        match &mut self.rows[step] {
            sum if sum.is_empty() => *sum = gradient,
            sum => simd::add(sum, &gradient),
        }
    }
}

/// Takes the gradient of an operation's output, and passes it on to the inputs.
type Step<'a> = Box<dyn FnOnce(Vec<f32>, &mut Gradients) + 'a>;

/// One forward pass over a batch, recorded.
pub struct Tape<'a> {
    batch: &'a Batch,
    variables: &'a [Variable],
    width: usize,
    dropouts: Dropouts,
    seeds: RefCell<Rng>,
    steps: RefCell<Vec<Step<'a>>>,
}

impl<'a> Tape<'a> {
    pub fn new(
        batch: &'a Batch,
        variables: &'a [Variable],
        width: usize,
        dropouts: Dropouts,
        seeds: Rng,
    ) -> Self {
        Self {
            batch,
            variables,
            width,
            dropouts,
            seeds: seeds.into(),
            steps: RefCell::default(),
        }
    }

    /// The gradient of each variable, given that of the last operation's output.
    pub fn backward(self, gradient: Vec<f32>) -> Vec<Vec<f32>> {
        let steps = self.steps.into_inner();
        let mut gradients = Gradients {
            rows: vec![Vec::new(); steps.len()],
            variables: vec![Vec::new(); self.variables.len()],
        };
        gradients.add(steps.len() - 1, gradient);
        for (index, step) in steps.into_iter().enumerate().rev() {
            step(std::mem::take(&mut gradients.rows[index]), &mut gradients);
        }
        gradients.variables
    }

    /// Rows that come from elsewhere, and take no gradient.
    pub fn input(&self, values: Vec<f32>) -> Rows {
        self.record(values, |_, _| {})
    }

    fn record(
        &self,
        values: Vec<f32>,
        backward: impl FnOnce(Vec<f32>, &mut Gradients) + 'a,
    ) -> Rows {
        let mut steps = self.steps.borrow_mut();
        steps.push(Box::new(backward));
        Rows {
            step: steps.len() - 1,
            values: Rc::new(values),
        }
    }

    fn values(&self, slot: Slot) -> &'a [f32] {
        &self.variables[slot].values
    }

    fn dropout(&self, rate: f32) -> Option<Dropout> {
        (rate > 0.0).then(|| Dropout {
            rate,
            seed: self.seeds.borrow_mut().u32(..),
        })
    }

    fn affine(&self, layer: &'a Linear, input: Rows) -> Rows {
        let bias = self.values(layer.bias);
        let (inputs, outputs) = (input.values.len() / self.batch.len(), bias.len());
        match layer.weight {
            Weight::Trained(slot) => {
                let weight = matrix(self.values(slot), inputs);
                let mut output = bias.repeat(self.batch.len());
                add_product(
                    &mut output,
                    matrix(&input.values, inputs),
                    weight.transposed(),
                );
                self.record(output, move |gradient, all| {
                    let slopes = matrix(&gradient, outputs);
                    all.variables[slot] =
                        product(slopes.transposed(), matrix(&input.values, inputs));
                    all.variables[layer.bias] = column_sums(&gradient, outputs);
                    all.add(input.step, product(slopes, weight));
                })
            }
            Weight::Adapted {
                ref forward,
                ref backward,
                up,
                down,
            } => {
                let (raise, lower) = (
                    matrix(self.values(up), outputs),
                    matrix(self.values(down), inputs),
                );
                let rank = self.variables[up].shape[0];
                let low = product(matrix(&input.values, inputs), lower.transposed());
                let mut output = forward.apply(&input.values, |row| simd::add(row, bias));
                add_product(&mut output, matrix(&low, rank), raise);
                self.record(output, move |gradient, all| {
                    let slopes = matrix(&gradient, outputs);
                    let of_low = product(slopes, raise.transposed());
                    let of_low = matrix(&of_low, rank);
                    all.variables[up] = product(matrix(&low, rank).transposed(), slopes);
                    all.variables[down] =
                        product(of_low.transposed(), matrix(&input.values, inputs));
                    all.variables[layer.bias] = column_sums(&gradient, outputs);
                    let mut of_input = backward.apply(&gradient, |_| {});
                    add_product(&mut of_input, of_low, lower);
                    all.add(input.step, of_input);
                })
            }
        }
    }

    fn gelu(&self, input: Rows) -> Rows {
        let mut output = input.values.to_vec();
        simd::gelu(&mut output);
        self.record(output, move |mut gradient, all| {
            let mut slopes = Rc::unwrap_or_clone(input.values);
            simd::gelu_slope(&mut slopes);
            zip_with(&mut gradient, &slopes, |x, slope| *x *= slope);
            all.add(input.step, gradient);
        })
    }
}

impl<'a> Ops<'a> for Tape<'a> {
    type Weights = TapeWeights;
    type Rows = Rows;

    fn embed(&self, tables: &'a [Table; 3]) -> Result<Rows> {
        let (batch, variables, width) = (self.batch, self.variables, self.width);
        let values = tables.each_ref().map(|table| match table {
            Table::Frozen(values) => values,
            Table::Trained(slot) => self.values(*slot),
        });
        Ok(self.record(
            crate::cpu::embed(batch, values, width),
            move |gradient, all| {
                for (table, keys) in tables.iter().zip(batch.keys()) {
                    let Table::Trained(slot) = *table else {
                        continue;
                    };
                    all.variables[slot] = vec![0.0; variables[slot].values.len()];
                    for (row, &key) in gradient.chunks(width).zip(keys) {
                        simd::add(&mut all.variables[slot][key as usize * width..], row);
                    }
                }
            },
        ))
    }

    fn linear(&self, layer: &'a Linear, input: &Rows, activation: Activation) -> Result<Rows> {
        let output = self.affine(layer, input.clone());
        Ok(if activation == Activation::Gelu {
            self.gelu(output)
        } else {
            output
        })
    }

    fn attend(&self, qkv: Rows, heads: usize) -> Result<Rows> {
        let dropout = self.dropout(self.dropouts.attention);
        let attention = Attention {
            sequences: &self.batch.sequences,
            width: self.width,
            heads,
            dropout,
        };
        Ok(
            self.record(attention.forward(&qkv.values), move |gradient, all| {
                all.add(qkv.step, attention.backward(&qkv.values, &gradient));
            }),
        )
    }

    fn normalise(&self, norm: &'a Norm, input: Rows, residual: Option<&Rows>) -> Result<Rows> {
        let (gain, bias, width) = (self.values(norm.gain), self.values(norm.bias), self.width);
        let (step, mut standard) = (input.step, Rc::unwrap_or_clone(input.values));
        let residual = residual
            .inspect(|rows| simd::add(&mut standard, &rows.values))
            .map(|rows| rows.step);
        let factors: Vec<_> = standard
            .chunks_mut(width)
            .map(|row| simd::standardise(row, norm.epsilon))
            .collect();
        let mut output = standard.clone();
        output
            .chunks_mut(width)
            .for_each(|row| simd::scale_and_shift(row, gain, bias));
        Ok(self.record(output, move |mut gradient, all| {
            all.variables[norm.bias] = column_sums(&gradient, width);
            let mut weighted = gradient.clone();
            zip_with(&mut weighted, &standard, |x, standard| *x *= standard);
            all.variables[norm.gain] = column_sums(&weighted, width);
            for ((slopes, standard), factor) in gradient
                .chunks_mut(width)
                .zip(standard.chunks(width))
                .zip(factors)
            {
                zip_with(slopes, gain, |x, gain| *x *= gain);
                simd::standardise_backward(slopes, standard, factor);
            }
            if let Some(residual) = residual {
                all.add(residual, gradient.clone());
            }
            all.add(step, gradient);
        }))
    }

    fn drop_out(&self, input: Rows) -> Result<Rows> {
        let Some(dropout) = self.dropout(self.dropouts.hidden) else {
            return Ok(input);
        };
        let (step, mut output) = (input.step, Rc::unwrap_or_clone(input.values));
        dropout.apply(&mut output);
        Ok(self.record(output, move |mut gradient, all| {
            dropout.apply(&mut gradient);
            all.add(step, gradient);
        }))
    }
}
