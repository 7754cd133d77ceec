//! The weights being trained, and one step of their training.

use std::cell::RefCell;

use candle_core::{D, Device, Tensor, Var};
use fastrand::Rng;
use rayon::prelude::*;

use super::Recipe;
use super::draw::Sequence;
use super::optimiser::AdamW;
use crate::encoder::{Batch, Encoder, HEAD, deal};
use crate::model::{Model, Parameters, matrix_layer};
use crate::tensor::{Kernels, Noise, Pass, TensorWeights};
use crate::{Error, Result};

/// On a CPU, a batch is cut into parts of this many tokens, each with its own thread.
const PART_TOKENS: usize = 288;

/// Most words name nothing, so the head starts out believing that.
const FIRST_OUTSIDE_BIAS: f32 = 4.0;

pub struct Learner<'a> {
    recipe: &'a Recipe,
    device: &'a Device,
    kernels: Kernels,
    encoder: Encoder<TensorWeights>,
    pub optimiser: AdamW,
}

impl<'a> Learner<'a> {
    pub fn new(model: &Model, tags: usize, recipe: &'a Recipe, device: &'a Device) -> Result<Self> {
        let mut parameters = Parameters::new();
        for (name, tensor) in &model.parameters {
            parameters.insert(name.clone(), tensor.to_device(device)?);
        }
        let mut variables = Vec::new();
        for (name, start) in starting_values(model, tags, recipe)? {
            let variable = Var::from_tensor(&start.to_device(device)?)?;
            parameters.insert(name.clone(), variable.as_tensor().clone());
            variables.push((name, variable));
        }
        let kernels = match device.is_cpu() {
            true => Kernels::Fused {
                int8: recipe.precision.is_int8(),
            },
            false => Kernels::Candle,
        };
        let dimensions = &model.description.dimensions;
        let weights = TensorWeights {
            parameters,
            norm_epsilon: dimensions.norm_epsilon,
            kernels,
        };
        let encoder = Encoder::load(&weights, dimensions)?;
        Ok(Self {
            recipe,
            device,
            kernels,
            encoder,
            optimiser: AdamW::new(variables)?,
        })
    }

    /// Learns from these batches at once, and returns their mean loss.
    pub fn step(&mut self, batches: Vec<Vec<Sequence>>, rate: f64, rng: &mut Rng) -> Result<f64> {
        let words: usize = batches
            .iter()
            .flatten()
            .map(|sequence| sequence.targets.len())
            .sum();
        let (part_tokens, at_once) = match self.device.is_cpu() {
            true => (PART_TOKENS, rayon::current_num_threads()),
            false => (usize::MAX, 1),
        };
        let parts = batches
            .into_iter()
            .flat_map(|b| deal(b, |s| s.pieces.len(), part_tokens));
        let parts: Vec<_> = parts.map(|part| (part, rng.fork())).collect();

        // Summed in order, so that the result does not depend on the number of threads.
        let (mut loss, mut total): (f64, Option<Vec<Tensor>>) = (0.0, None);
        for parts in parts.chunks(at_once) {
            let results = parts
                .par_iter()
                .map(|(part, rng)| self.gradients(part, words, rng.clone()));
            for (part_loss, gradients) in results.collect::<Result<Vec<_>>>()? {
                loss += part_loss;
                total = Some(match total {
                    None => gradients,
                    Some(total) => (total.into_par_iter().zip(gradients))
                        .map(|(total, more)| total + more)
                        .collect::<candle_core::Result<_>>()?,
                });
            }
        }
        if !loss.is_finite() {
            return Err(Error::Recipe(
                "the loss diverged; lower learning_rate".into(),
            ));
        }
        self.optimiser
            .step(&total.unwrap_or_default(), rate, self.recipe)?;
        Ok(loss)
    }

    /// These sequences' share of the mean loss over `words`, and its gradient for each variable.
    fn gradients(&self, part: &[Sequence], words: usize, rng: Rng) -> Result<(f64, Vec<Tensor>)> {
        let (mut batch, mut rows, mut allowed) = (Batch::default(), Vec::new(), Vec::new());
        for Sequence { pieces, targets } in part {
            for (row, tags) in targets {
                rows.push((batch.len() + row) as u32);
                allowed.extend(
                    tags.iter()
                        .map(|&allowed| if allowed { 0.0 } else { -1e4_f32 }),
                );
            }
            batch.push(pieces.iter().copied());
        }
        let noise = Noise {
            hidden: self.recipe.hidden_dropout,
            attention: self.recipe.attention_dropout,
            seeds: RefCell::new(rng),
        };
        let logits =
            self.encoder
                .forward(&Pass::new(&batch, self.device, self.kernels, Some(noise))?)?;
        let logits = logits.index_select(&Tensor::new(rows, self.device)?, 0)?;
        let mask = Tensor::from_vec(allowed, logits.shape(), self.device)?;
        let loss = (focal_loss(&logits, &mask, self.recipe)? / words as f64)?;

        let mut store = loss.backward()?;
        let gradients = self.optimiser.variables().map(|(name, variable)| {
            // candle drops a gradient in silence at an operation that has none.
            store
                .remove(variable)
                .ok_or_else(|| Error::Compute(format!("{name} has no gradient")))
        });
        Ok((
            loss.to_scalar::<f32>()?.into(),
            gradients.collect::<Result<_>>()?,
        ))
    }
}

/// The sum over words of `-α (1 - p)^γ ln p`, where `p` is the probability of all the tags that
/// `mask` leaves at 0.
fn focal_loss(logits: &Tensor, mask: &Tensor, recipe: &Recipe) -> candle_core::Result<Tensor> {
    let log_total = |logits: &Tensor| {
        let top = logits.max_keepdim(D::Minus1)?.detach();
        logits
            .broadcast_sub(&top)?
            .exp()?
            .sum_keepdim(D::Minus1)?
            .log()?
            + top
    };
    let mut surprise = (log_total(logits)? - log_total(&(logits + mask)?)?)?;
    if recipe.focal_gamma > 0.0 {
        let doubt = (1.0 - surprise.neg()?.exp()?)?.maximum(1e-6)?;
        surprise = (surprise * doubt.powf(recipe.focal_gamma)?)?;
    }
    surprise.sum_all()? * recipe.focal_alpha
}

/// What is trained, and where it starts.
fn starting_values(model: &Model, tags: usize, recipe: &Recipe) -> Result<Parameters> {
    let mut rng = Rng::with_seed(recipe.seed);
    let mut random = |rows: usize, inputs: usize, bound: f32| {
        let values = (0..rows * inputs)
            .map(|_| (2.0 * rng.f32() - 1.0) * bound)
            .collect();
        Tensor::from_vec(values, (rows, inputs), &Device::Cpu)
    };
    let mut values = Parameters::new();
    for (name, tensor) in &model.parameters {
        let is_large_table = name == "embeddings.words" || name == "embeddings.positions";
        match matrix_layer(name, tensor) {
            Some(layer) if recipe.rank > 0 => {
                let (outputs, inputs) = tensor.dims2()?;
                let bound = (inputs as f32).sqrt().recip();
                values.insert(format!("{layer}.down"), random(recipe.rank, inputs, bound)?);
                values.insert(format!("{layer}.up"), random(outputs, recipe.rank, 0.0)?);
            }
            _ if recipe.rank > 0 && is_large_table => {}
            _ => drop(values.insert(name.clone(), tensor.clone())),
        }
    }
    let mut bias = vec![0.0; tags];
    bias[0] = FIRST_OUTSIDE_BIAS;
    values.insert(format!("{HEAD}.bias"), Tensor::new(bias, &Device::Cpu)?);
    values.insert(
        format!("{HEAD}.weight"),
        random(tags, model.description.dimensions.width, 0.03)?,
    );
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loss_sums_the_probability_of_the_allowed_tags() {
        let tensor = |rows: [[f32; 3]; 2]| Tensor::new(&rows, &Device::Cpu).unwrap();
        let logits = tensor([[1.0, 2.0, 5.0], [1.0, 2.0, 5.0]]).log().unwrap();
        let mask = tensor([[0.0, -1e4, -1e4], [-1e4, 0.0, 0.0]]);
        let loss = focal_loss(&logits, &mask, &Recipe::paper())
            .unwrap()
            .to_scalar::<f32>()
            .unwrap();
        let expected = |p: f32| -0.25 * (1.0 - p).powi(2) * p.ln();
        assert!((loss - expected(1.0 / 8.0) - expected(7.0 / 8.0)).abs() < 1e-6);
    }
}
