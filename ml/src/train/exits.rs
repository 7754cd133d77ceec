//! Teaches each exit to foresee the finished model's answer, and sets how readily it lets go.

use candle_core::{DType, Device, Tensor};
use fastrand::Rng;
use rayon::prelude::*;

use super::Recipe;
use super::draw::{Sampler, Sequence};
use super::learner::random_matrix;
use super::optimiser::AdamW;
use super::tape::{Tape, TapeWeights};
use crate::cpu::{self, Pass, Prepared};
use crate::encoder::{Batch, Dropouts, EXIT_FEATURES, Encoder, Exit, deal};
use crate::model::{Model, Parameters};
use crate::tags::TagSet;
use crate::{Corpus, Result, links};

/// How many epochs' worth of sentences the exits learn from.
const DRAWS: usize = 2;
const LEARNING_RATE: f64 = 3e-3;
/// With fewer names on dev than this, a threshold would be a guess.
const LEAST_DEV_NAMES: usize = 1000;
/// However little dev would lose, a token with these log odds of being a name goes on.
const HIGHEST_THRESHOLD: f32 = -1.5;

/// What the finished model made of a batch.
struct Observed {
    batch: Batch,
    /// The input of each layer.
    inputs: Vec<Vec<f32>>,
    /// For each token, the probability that its word is part of a name, or the object of a link.
    named: Vec<f32>,
    /// For each sequence, how many of its words the model rightly takes for that.
    named_words: Vec<f32>,
}

struct School<'a> {
    encoder: Encoder<Prepared>,
    tags: &'a TagSet,
    exits: Vec<Exit<TapeWeights>>,
    optimiser: AdamW,
    width: usize,
}

/// The weights of the exits for `model`; none if `dev` is too small to show what they would lose.
pub fn train_exits(
    model: Model,
    tags: &TagSet,
    recipe: &Recipe,
    sampler: &Sampler,
    dev: &[Corpus],
) -> Result<Parameters> {
    let examples = dev.iter().flat_map(|corpus| &corpus.examples);
    if examples
        .map(|example| example.entities.len())
        .sum::<usize>()
        < LEAST_DEV_NAMES
    {
        return Ok(Parameters::new());
    }
    let mut rng = Rng::with_seed(recipe.seed);
    let mut school = School::new(model, tags, recipe, &mut rng)?;
    let mut held_out = Vec::new();
    for corpus in dev {
        for example in &corpus.examples {
            held_out.extend(sampler.encode(corpus, example)?);
        }
    }

    let draws = (0..DRAWS).map(|_| sampler.draw(&mut rng));
    let batches: Vec<_> = draws
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect();
    for some in batches.chunks(4 * rayon::current_num_threads()) {
        let observed = some.par_iter().map(|sequences| school.observe(sequences));
        for observed in observed.collect::<Result<Vec<_>>>()? {
            let left = 1.0 - f64::from(school.optimiser.steps) / batches.len() as f64;
            school.learn(observed, LEARNING_RATE * left, recipe)?;
        }
    }

    let held_out = deal(held_out, |s| s.pieces.len(), cpu::PART_TOKENS);
    let trials = held_out
        .par_iter()
        .map(|sequences| school.try_out(sequences));
    let trials: Vec<_> = trials
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect();
    let mut weights = school.optimiser.values()?;
    let share = recipe.exit_loss as f32 / school.exits.len() as f32;
    for depth in 0..school.exits.len() {
        let scored = trials.iter().map(|(scores, words)| (scores[depth], *words));
        let [_, score] = Exit::<Prepared>::layers(depth);
        let bias = format!("{score}.bias");
        let lowered = (&weights[&bias] - f64::from(threshold(scored.collect(), share)))?;
        weights.insert(bias, lowered);
    }
    Ok(weights)
}

/// The highest score below which lie sequences with at most `share` of the words rightly named.
fn threshold(mut sequences: Vec<(f32, f32)>, share: f32) -> f32 {
    sequences.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut allowed = share * sequences.iter().map(|(_, words)| words).sum::<f32>();
    let first_kept = sequences.iter().find(|(_, words)| {
        allowed -= words;
        allowed < 0.0
    });
    first_kept.map_or(HIGHEST_THRESHOLD, |(score, _)| {
        HIGHEST_THRESHOLD.min(score - 0.01)
    })
}

impl<'a> School<'a> {
    fn new(model: Model, tags: &'a TagSet, recipe: &Recipe, rng: &mut Rng) -> Result<Self> {
        let dimensions = model.description.dimensions;
        let prepared = Prepared::in_memory(&model, recipe.precision.is_int8())?;
        let mut starts = Parameters::new();
        for depth in 0..dimensions.layers {
            let shapes = [(EXIT_FEATURES, dimensions.width), (1, EXIT_FEATURES)];
            for (layer, (outputs, inputs)) in Exit::<Prepared>::layers(depth).iter().zip(shapes) {
                let weight = random_matrix(outputs, inputs, (inputs as f32).sqrt().recip(), rng)?;
                let bias = Tensor::zeros(outputs, DType::F32, &Device::Cpu)?;
                starts.insert(format!("{layer}.weight"), weight);
                starts.insert(format!("{layer}.bias"), bias);
            }
        }
        let weights = TapeWeights {
            model,
            variables: starts.keys().cloned().collect(),
            int8: false,
        };
        let exits = (0..dimensions.layers).map(|depth| Exit::load(&weights, depth));
        Ok(Self {
            encoder: Encoder::load(&prepared, &dimensions)?,
            tags,
            exits: exits.collect::<Result<_>>()?,
            optimiser: AdamW::new(starts)?,
            width: dimensions.width,
        })
    }

    fn observe(&self, sequences: &[Sequence]) -> Result<Observed> {
        let batch = Sequence::batch(sequences);
        let pass = Pass(&batch);
        let (mut hidden, mut inputs) = (self.encoder.embed(&pass)?, Vec::new());
        for depth in 0..self.encoder.depth() {
            let next = self.encoder.layer(depth, &pass, &hidden)?;
            inputs.push(std::mem::replace(&mut hidden, next));
        }
        let logits = self.encoder.logits(&pass, hidden)?;
        let logits: Vec<_> = logits.chunks(logits.len() / batch.len()).collect();

        let (mut named, mut named_words) = (vec![0.0; batch.len()], Vec::new());
        for (sequence, rows) in sequences.iter().zip(&batch.sequences) {
            let outputs = sequence.targets.iter();
            let outputs =
                outputs.map(|(row, allowed)| logits[rows.start + row].split_at(allowed.len()));
            let (tag_logits, link_outputs): (Vec<_>, Vec<_>) = outputs.unzip();
            let mut linked = vec![0.0_f32; link_outputs.len()];
            for (pair, probability) in links::decode(&link_outputs) {
                linked[pair.to] = linked[pair.to].max(probability);
            }
            let mut words = 0.0;
            for (word, (row, allowed)) in sequence.targets.iter().enumerate() {
                let probability = self.tags.probability_of_name(tag_logits[word]);
                // The next word writes over its own pieces.
                named[rows.start + row..rows.end - 1].fill(probability.max(linked[word]));
                let is_marked = !allowed[0];
                words += f32::from(is_marked && probability > 0.5);
            }
            named_words.push(words);
        }
        Ok(Observed {
            batch,
            inputs,
            named,
            named_words,
        })
    }

    fn tape<'t>(&'t self, batch: &'t Batch) -> Tape<'t> {
        let (variables, seeds) = (&self.optimiser.variables, Rng::with_seed(0));
        Tape::new(batch, variables, self.width, Dropouts::default(), seeds)
    }

    /// One step of logistic regression for every exit.
    fn learn(&mut self, observed: Observed, rate: f64, recipe: &Recipe) -> Result<()> {
        let mut gradients = vec![Vec::new(); self.optimiser.variables.len()];
        let tokens = observed.named.len() as f32;
        for (exit, input) in self.exits.iter().zip(observed.inputs) {
            let tape = self.tape(&observed.batch);
            let scores = exit.scores(&tape, &tape.input(input))?;
            let slopes = (scores.values.iter().zip(&observed.named))
                .map(|(score, named)| ((1.0 + (-score).exp()).recip() - named) / tokens);
            for (all, own) in gradients.iter_mut().zip(tape.backward(slopes.collect())) {
                all.extend(own);
            }
        }
        self.optimiser.step(&gradients, rate, recipe);
        Ok(())
    }

    /// For each sequence, its highest score at each exit, and its named words.
    fn try_out(&self, sequences: &[Sequence]) -> Result<Vec<(Vec<f32>, f32)>> {
        let observed = self.observe(sequences)?;
        let mut highest = vec![Vec::new(); sequences.len()];
        for (exit, input) in self.exits.iter().zip(observed.inputs) {
            let tape = self.tape(&observed.batch);
            let scores = exit.scores(&tape, &tape.input(input))?.values;
            for (highest, rows) in highest.iter_mut().zip(&observed.batch.sequences) {
                highest.push(
                    scores[rows.clone()]
                        .iter()
                        .copied()
                        .fold(f32::MIN, f32::max),
                );
            }
        }
        Ok(highest.into_iter().zip(observed.named_words).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_loses_no_more_than_its_share() {
        let sequences = || vec![(-4.0, 2.0), (-9.0, 0.0), (-7.0, 1.0), (3.0, 97.0)];
        assert_eq!(threshold(sequences(), 0.0), -7.01);
        assert_eq!(threshold(sequences(), 0.02), -4.01);
        assert_eq!(threshold(sequences(), 0.5), HIGHEST_THRESHOLD);
    }
}
