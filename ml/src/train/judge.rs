//! Scores an adapter on the dev parts, through the code that will later run it.

use std::sync::Arc;

use candle_core::Tensor;

use super::{Epoch, Recipe};
use crate::encoder::HEAD;
use crate::model::{ADAPTER_FILE, Adapter, Model};
use crate::text::Tokenizer;
use crate::{Corpus, Evaluation, Result, Score, Tagger, evaluate_links};

/// What calibration may add to the logit of `O`. The first wins a tie.
const OUTSIDE_BIASES: [f32; 6] = [0.0, 0.5, 1.0, 1.5, 2.0, -0.5];

pub struct Judge<'a> {
    pub recipe: &'a Recipe,
    pub dev: &'a [Corpus],
    pub base: &'a Model,
    pub tokenizer: &'a Arc<Tokenizer>,
    pub device: &'a candle_core::Device,
}

impl Judge<'_> {
    /// Gives the adapter the bias for `O` that scores best, and records those scores in `epoch`.
    pub fn calibrate(&self, adapter: &mut Adapter, epoch: &mut Epoch) -> Result<()> {
        let model = adapter.apply(self.base.clone(), ADAPTER_FILE.as_ref())?;
        let tagger = Tagger::from_model(
            model,
            self.tokenizer.clone(),
            self.device,
            self.recipe.precision,
        )?;
        let biases = &OUTSIDE_BIASES[..if self.recipe.calibrate {
            OUTSIDE_BIASES.len()
        } else {
            1
        }];
        let weight = |corpus: &Corpus| self.recipe.share(&corpus.name).dev_weight;
        let dev = self
            .dev
            .iter()
            .filter(|corpus| !corpus.examples.is_empty() && weight(corpus) > 0.0);
        let scores = dev.map(|corpus| Ok((corpus, f1_by_bias(&tagger, corpus, biases)?)));
        let scores: Vec<_> = scores.collect::<Result<_>>()?;

        let total_weight = scores.iter().map(|(corpus, _)| weight(corpus)).sum::<f64>();
        let mean = |bias: usize| {
            scores.iter().fold(0.0, |sum, (corpus, f1)| {
                sum + f1[bias] * weight(corpus) / total_weight
            })
        };
        let best = (0..biases.len())
            .rev()
            .max_by(|&a, &b| mean(a).total_cmp(&mean(b)))
            .unwrap_or(0);
        epoch.dev = scores
            .iter()
            .map(|(corpus, f1)| (corpus.name.clone(), f1[best]))
            .collect();
        for (corpus, _) in &scores {
            let links = tagger.link_kinds().first().and(corpus.link_kinds().next());
            if links.is_some() {
                let f1 = evaluate_links(&tagger, corpus)?
                    .into_iter()
                    .map(|(_, score)| score)
                    .sum::<Score>()
                    .f1();
                epoch.dev.insert(format!("{} links", corpus.name), f1);
            }
        }
        (epoch.dev_f1, epoch.outside_bias) = (mean(best), biases[best]);

        let name = format!("{HEAD}.bias");
        let mut bias: Vec<f32> = adapter.tensors[&name].to_vec1()?;
        bias[0] += biases[best];
        adapter
            .tensors
            .insert(name, Tensor::new(bias, &candle_core::Device::Cpu)?);
        Ok(())
    }
}

fn f1_by_bias(tagger: &Tagger, corpus: &Corpus, biases: &[f32]) -> Result<Vec<f64>> {
    let answers = tagger.answer(&corpus.texts(), |sentence, logits| {
        let with_bias = |bias: &f32| {
            let rows: Vec<_> = logits
                .iter()
                .map(|row| [&[row[0] + bias], &row[1..]].concat())
                .collect();
            tagger.spans(sentence, &Vec::from_iter(rows.iter().map(Vec::as_slice)))
        };
        biases.iter().map(with_bias).collect::<Vec<_>>()
    })?;
    let f1 = |bias| {
        Evaluation::new(corpus, answers.iter().map(|spans| &spans[bias]))
            .total()
            .f1()
    };
    Ok((0..biases.len()).map(f1).collect())
}
