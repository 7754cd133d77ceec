//! One step of training: from batches to changed weights.

use candle_core::{Device, Tensor};
use fastrand::Rng;
use rayon::prelude::*;

use super::Recipe;
use super::draw::Sequence;
use super::loss::sequence_loss;
use super::network::Network;
use super::optimiser::AdamW;
use crate::cpu::simd;
use crate::encoder::{Dropouts, HEAD, POSITIONS, WORDS, deal};
use crate::model::{Card, Model, Parameters, matrix_layer};
use crate::{Error, Result, links};

/// On a CPU, a batch is cut into parts of this many tokens, each with its own thread.
const PART_TOKENS: usize = 288;
/// A GPU takes all of a step at once, up to this many.
const GPU_PART_TOKENS: usize = 8192;

/// Most words name nothing, so the head starts out believing that.
const FIRST_OUTSIDE_BIAS: f32 = 4.0;

pub struct Learner<'a> {
    recipe: &'a Recipe,
    network: Network,
    pub optimiser: AdamW,
}

impl<'a> Learner<'a> {
    pub fn new(model: &Model, card: &Card, recipe: &'a Recipe, device: &Device) -> Result<Self> {
        let optimiser = AdamW::new(starting_values(
            model,
            card.tags.len(),
            card.links.len(),
            recipe,
        )?)?;
        let network = match device.is_cpu() {
            true => Network::tape(model, &optimiser.variables, recipe.precision.is_int8())?,
            false => Network::candle(
                model,
                &optimiser.variables,
                device,
                recipe.precision.on_gpu(),
            )?,
        };
        Ok(Self {
            recipe,
            network,
            optimiser,
        })
    }

    /// Learns from these batches at once, and returns their mean loss.
    pub fn step(&mut self, batches: Vec<Vec<Sequence>>, rate: f64, rng: &mut Rng) -> Result<f64> {
        self.network.refresh(&self.optimiser.variables)?;
        let words: usize = batches
            .iter()
            .flatten()
            .map(|sequence| sequence.targets.len())
            .sum();
        let (part_tokens, at_once) = match self.network {
            Network::Tape { .. } => (PART_TOKENS, rayon::current_num_threads()),
            Network::Candle { .. } => (GPU_PART_TOKENS, 1),
        };
        let sequences = batches.into_iter().flatten().collect();
        let parts = deal(sequences, |s: &Sequence| s.pieces.len(), part_tokens).into_iter();
        let parts: Vec<_> = parts.map(|part| (part, rng.fork())).collect();

        // Summed in order, so that the result does not depend on the number of threads.
        let (mut loss, mut total) = (0.0, Vec::new());
        for parts in parts.chunks(at_once) {
            let results = parts
                .par_iter()
                .map(|(part, rng)| self.gradients(part, words, rng.clone()));
            for (part_loss, gradients) in results.collect::<Result<Vec<_>>>()? {
                loss += part_loss;
                if total.is_empty() {
                    total = gradients;
                } else {
                    total
                        .par_iter_mut()
                        .zip(gradients)
                        .for_each(|(sum, more)| simd::add(sum, &more));
                }
            }
        }
        if !loss.is_finite() {
            return Err(Error::Recipe(
                "the loss diverged; lower learning_rate".into(),
            ));
        }
        self.optimiser.step(&total, rate, self.recipe);
        Ok(loss)
    }

    /// These sequences' share of the mean loss over `words`, and its gradient for each variable.
    fn gradients(
        &self,
        part: &[Sequence],
        words: usize,
        seeds: Rng,
    ) -> Result<(f64, Vec<Vec<f32>>)> {
        let batch = Sequence::batch(part);
        let recipe = self.recipe;
        let dropouts = Dropouts {
            hidden: recipe.hidden_dropout,
            attention: recipe.attention_dropout,
        };
        let mut loss = 0.0;
        let slopes_of = |logits: &[f32]| {
            let mut slopes = vec![0.0; logits.len()];
            let width = logits.len() / batch.len();
            for (sequence, rows) in part.iter().zip(&batch.sequences) {
                let own = rows.start * width..rows.end * width;
                let (logits, slopes) = (&logits[own.clone()], &mut slopes[own]);
                loss += sequence_loss(sequence, logits, recipe, 1.0 / words as f64, slopes);
            }
            slopes
        };
        let gradients = self.network.gradients(
            &self.optimiser.variables,
            &batch,
            dropouts,
            seeds,
            slopes_of,
        )?;
        Ok((loss, gradients))
    }
}

/// What is trained, and where it starts.
pub fn starting_values(
    model: &Model,
    tags: usize,
    link_kinds: usize,
    recipe: &Recipe,
) -> Result<Parameters> {
    let mut rng = Rng::with_seed(recipe.seed);
    let mut random = |rows, inputs, bound| random_matrix(rows, inputs, bound, &mut rng);
    let mut values = Parameters::new();
    for (name, tensor) in &model.parameters {
        let is_large_table = name == WORDS || name == POSITIONS;
        match matrix_layer(name, tensor) {
            Some(layer) if recipe.rank > 0 => {
                let (outputs, inputs) = tensor.dims2()?;
                let bound = (inputs as f32).sqrt().recip();
                values.insert(format!("{layer}.down"), random(recipe.rank, inputs, bound)?);
                values.insert(format!("{layer}.up"), random(recipe.rank, outputs, 0.0)?);
            }
            _ if recipe.rank > 0 && is_large_table => {}
            _ => drop(values.insert(name.clone(), tensor.clone())),
        }
    }
    let mut bias = vec![0.0; tags];
    bias[0] = FIRST_OUTSIDE_BIAS;
    bias.extend(links::first_biases(link_kinds));
    let outputs = bias.len();
    values.insert(format!("{HEAD}.bias"), Tensor::new(bias, &Device::Cpu)?);
    values.insert(
        format!("{HEAD}.weight"),
        random(outputs, model.description.dimensions.width, 0.03)?,
    );
    Ok(values)
}

/// Values drawn evenly from `-bound` to `bound`.
pub fn random_matrix(rows: usize, inputs: usize, bound: f32, rng: &mut Rng) -> Result<Tensor> {
    let values = (0..rows * inputs).map(|_| (2.0 * rng.f32() - 1.0) * bound);
    Ok(Tensor::from_vec(
        values.collect(),
        (rows, inputs),
        &Device::Cpu,
    )?)
}
