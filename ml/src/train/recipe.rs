//! The settings of a training run.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::encoder::Dimensions;
use crate::{Error, Precision, Result};

/// How a corpus is drawn from in each epoch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Share {
    /// How many times, on average, a sentence with a name is drawn.
    pub named: f64,
    /// The same for a sentence with none.
    pub unnamed: f64,
    /// Multiplies the rates in [`Recipe::rename`].
    pub rename: f64,
    /// Its weight in the dev score that picks the best epoch.
    pub dev_weight: f64,
}

impl Default for Share {
    fn default() -> Self {
        Self {
            named: 1.0,
            unnamed: 1.0,
            rename: 1.0,
            dev_weight: 1.0,
        }
    }
}

/// The settings of a training run. The default trains an adapter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Recipe {
    /// The encoder, unless the run names another; by default, Quipu's.
    pub encoder: Option<String>,
    /// The labels to learn; by default, all that the corpora use.
    pub labels: Vec<String>,
    /// A model, by name or folder, that fills in the labels that a corpus does not mark. Without
    /// one, an unmarked word there may be `O` or any such label.
    pub teacher: Option<String>,
    /// The rank of the change to each large matrix. 0 fine-tunes every weight instead.
    pub rank: usize,
    /// The arithmetic of frozen weights.
    pub precision: Precision,
    /// Passes over the sentences drawn.
    pub epochs: usize,
    /// Stop after this many epochs with no gain on dev; 0 never stops early.
    pub patience: usize,
    /// The most tokens in a batch; 0 sets no limit.
    pub batch_tokens: usize,
    /// The most sentences in a batch; 0 sets no limit.
    pub batch_sentences: usize,
    /// Batches whose gradients make one step.
    pub accumulate: usize,
    /// The most tokens in a sequence. Longer sentences are windowed.
    pub window: usize,
    /// AdamW's peak learning rate. It rises over the warm-up, then falls linearly to 0.
    pub learning_rate: f64,
    /// The share of training spent warming up.
    pub warm_up: f64,
    /// AdamW's weight decay, on matrices only.
    pub weight_decay: f64,
    /// AdamW's ε.
    pub epsilon: f64,
    /// The largest norm that a step's gradient keeps.
    pub clip: f64,
    /// Dropout on hidden states.
    pub hidden_dropout: f32,
    /// Dropout on attention weights.
    pub attention_dropout: f32,
    /// Focal loss's α, which scales the loss.
    pub focal_alpha: f64,
    /// Focal loss's γ; 0 gives cross-entropy.
    pub focal_gamma: f64,
    /// The weight of the links' loss beside the tags'; 0 learns no links.
    pub link_weight: f64,
    /// Sentences with a rare label are drawn up to this many times as often; 1 turns that off.
    pub oversample: f64,
    /// Whether to choose, on dev, how sure the model must be before it names something.
    pub calibrate: bool,
    /// The share of the rightly named words on dev that early exits may lose; 0 trains no exits.
    pub exit_loss: f64,
    /// The share of sentences shown in Title Case, as headings are.
    pub title_case: f64,
    /// For each label, the share of its names that are swapped for others, so that the model
    /// learns from context and not by heart.
    pub rename: BTreeMap<String, f64>,
    /// For each label, patterns that invent half of those other names. In a pattern, `{word}` is a
    /// random word, `{made}` a made-up one (both also as `{Word}` and `{WORD}`), `{9}` a digit,
    /// and `{a|b}` one of the choices.
    pub invent: BTreeMap<String, Vec<String>>,
    /// How each corpus, by name, is drawn from.
    pub shares: BTreeMap<String, Share>,
    /// The same seed and corpora give the same model on the same CPU, with any number of threads.
    pub seed: u64,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            encoder: None,
            labels: Vec::new(),
            teacher: None,
            rank: 32,
            precision: Precision::Auto,
            epochs: 7,
            patience: 0,
            batch_tokens: 512,
            batch_sentences: 0,
            accumulate: 1,
            window: 128,
            learning_rate: 1.5e-3,
            warm_up: 0.05,
            weight_decay: 0.01,
            epsilon: 1e-8,
            clip: 1.0,
            hidden_dropout: 0.1,
            attention_dropout: 0.1,
            focal_alpha: 1.0,
            focal_gamma: 0.0,
            link_weight: 0.5,
            oversample: 1.0,
            calibrate: true,
            exit_loss: 0.0,
            title_case: 0.0,
            rename: BTreeMap::new(),
            invent: BTreeMap::new(),
            shares: BTreeMap::new(),
            seed: 1,
        }
    }
}

impl Recipe {
    /// The recipe of the built-in adapter.
    pub fn built_in() -> Self {
        serde_json::from_str(include_str!("../../adapter/recipe.json")).expect("a test reads it")
    }

    /// Full fine-tuning of `bert-base-cased` with focal loss and oversampling, as in the paper.
    pub fn paper() -> Self {
        Self {
            encoder: Some("google-bert/bert-base-cased".into()),
            rank: 0,
            epochs: 20,
            patience: 5,
            batch_tokens: 0,
            batch_sentences: 32,
            accumulate: 3,
            learning_rate: 3e-5,
            warm_up: 0.1,
            attention_dropout: 0.4,
            focal_alpha: 0.25,
            focal_gamma: 2.0,
            oversample: 5.0,
            calibrate: false,
            ..Self::default()
        }
    }

    /// Reads a JSON object of settings. Those that it leaves out have their defaults.
    pub fn read(path: &Path) -> Result<Self> {
        crate::model::read_json(path)
    }

    /// Changes one setting, given as JSON. Dots reach into maps, as in `rename.Malware`.
    pub fn set(&mut self, name: &str, json: &str) -> Result<()> {
        let mut settings = serde_json::to_value(&*self).expect("it is plain data");
        let mut slot = &mut settings;
        for part in name.split('.') {
            if !slot.is_object() && !slot.is_null() {
                return Err(Error::Recipe(format!("there is no setting {name}")));
            }
            slot = &mut slot[part];
        }
        *slot = serde_json::from_str(json).unwrap_or_else(|_| json.into());
        *self = serde_json::from_value(settings)
            .map_err(|error| Error::Recipe(format!("{name}: {error}")))?;
        Ok(())
    }

    pub(super) fn share(&self, corpus: &str) -> Share {
        self.shares.get(corpus).copied().unwrap_or_default()
    }

    pub(super) fn check(&self, dimensions: &Dimensions) -> Result<()> {
        let fraction = |value: f64| (0.0..1.0).contains(&value);
        let drawable = |times: f64| (0.0..=1000.0).contains(&times);
        let rules = [
            (
                self.epochs > 0 && self.accumulate > 0,
                "epochs and accumulate must be at least 1",
            ),
            (
                self.batch_tokens > 0 || self.batch_sentences > 0,
                "a batch needs a limit",
            ),
            (
                self.rank <= dimensions.width,
                "rank must be at most the encoder's width",
            ),
            (
                (8..=dimensions.positions).contains(&self.window),
                "window must be from 8 to the encoder's longest sequence",
            ),
            (
                [
                    self.learning_rate,
                    self.epsilon,
                    self.clip,
                    self.focal_alpha,
                ]
                .iter()
                .all(|&x| x > 0.0),
                "learning_rate, epsilon, clip and focal_alpha must be above 0",
            ),
            (
                fraction(self.warm_up)
                    && fraction(self.weight_decay)
                    && fraction(self.exit_loss)
                    && fraction(self.hidden_dropout.into())
                    && fraction(self.attention_dropout.into()),
                "warm_up, weight_decay, exit_loss and the dropouts must be from 0 to below 1",
            ),
            (
                self.focal_gamma >= 0.0 && self.link_weight >= 0.0,
                "focal_gamma and link_weight must not be negative",
            ),
            (
                (1.0..=100.0).contains(&self.oversample),
                "oversample must be from 1 to 100",
            ),
            (
                self.shares
                    .values()
                    .all(|s| [s.named, s.unnamed, s.dev_weight].into_iter().all(drawable)),
                "a share must be from 0 to 1000",
            ),
        ];
        match rules.into_iter().find(|(holds, _)| !holds) {
            Some((_, rule)) => Err(Error::Recipe(rule.into())),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_change_by_name_and_unknown_ones_are_refused() {
        let mut recipe = Recipe::built_in();
        recipe.set("shares.mine.unnamed", "0.25").unwrap();
        recipe.set("precision", "float").unwrap();
        assert_eq!(
            recipe.share("mine"),
            Share {
                unnamed: 0.25,
                ..Share::default()
            }
        );
        assert_eq!(recipe.precision, Precision::Float);
        for (name, value) in [("epoch", "3"), ("epochs", "many"), ("epochs.x", "1")] {
            assert!(
                recipe
                    .set(name, value)
                    .unwrap_err()
                    .to_string()
                    .contains(name)
            );
        }
    }
}
