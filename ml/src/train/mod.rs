//! Trains an adapter, or a whole encoder, on labelled sentences.

mod draw;
mod exits;
#[cfg(test)]
mod gradient_tests;
mod judge;
mod learner;
mod loss;
mod network;
mod optimiser;
mod recipe;
mod resume;
mod tape;
mod teacher;
#[cfg(test)]
mod tests;
mod vary;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

pub use recipe::{Recipe, Share};

use crate::corpus::{Corpus, labels_in};
use crate::encoder::deal;
use crate::model::{self, ADAPTER_FILE, Adapter, Card};
use crate::tags::TagSet;
use crate::text::Tokenizer;
use crate::{Download, Error, Result, Tagger, TaggerOptions};
use draw::Sampler;
use judge::Judge;
use learner::Learner;
use resume::Checkpoint;

/// What to train on, and how.
#[derive(Clone, Debug)]
pub struct TrainOptions {
    /// Corpus files or folders, as [`Corpus::read`] takes them. Test splits are never read.
    pub corpora: Vec<PathBuf>,
    /// The folder to write the model to. It then serves as [`TaggerOptions::model`].
    pub output: PathBuf,
    /// The settings.
    pub recipe: Recipe,
    /// The encoder to start from, in place of the recipe's, and the device.
    pub encoder: TaggerOptions,
}

/// One point of the learning curve.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Epoch {
    /// Its number, from 1.
    pub number: usize,
    /// The mean training loss.
    pub loss: f64,
    /// The F1 of names on each corpus's dev part, and of links as `CORPUS links`.
    pub dev: BTreeMap<String, f64>,
    /// The weighted mean of those of names, by which the best epoch is chosen.
    pub dev_f1: f64,
    /// What calibration added to the logit of `O`.
    pub outside_bias: f32,
    /// Whether it was the best so far, and so was written out.
    pub kept: bool,
    /// The speed of its training steps.
    pub tokens_per_second: f64,
}

/// News from a training run.
#[derive(Debug)]
#[non_exhaustive]
pub enum TrainEvent<'a> {
    /// The encoder is being downloaded.
    Download(&'a Download),
    /// The corpora mark these labels, which the recipe leaves out and does not use in `rename`.
    Unlearned(&'a [String]),
    /// The run goes on from an earlier one's checkpoint, after this many epochs.
    Resumed(usize),
    /// A step has ended.
    Step {
        /// The share of the whole run that is done, from 0 to 1.
        done: f64,
        /// The step's loss.
        loss: f64,
    },
    /// An epoch has ended and been saved. A resumed run first repeats its earlier epochs' news.
    Epoch(&'a Epoch),
}

/// Trains a tagger, and returns its learning curve. The best epoch is left in `options.output`.
///
/// `progress` can stop the run by breaking. The same call then resumes after the last whole epoch.
pub fn train(
    options: &TrainOptions,
    progress: &dyn Fn(TrainEvent) -> ControlFlow<()>,
) -> Result<Vec<Epoch>> {
    let recipe = &options.recipe;
    let parts = options
        .corpora
        .iter()
        .map(|path| Corpus::read_for_training(path));
    let (mut corpora, dev): (Vec<_>, Vec<_>) = parts
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .unzip();
    let labels = labels_to_learn(recipe, &corpora, progress)?;
    let tag_names = TagSet::names_for(&labels);
    let tags = TagSet::parse(&tag_names);

    let kinds = corpora.iter().flat_map(Corpus::link_kinds);
    let kinds: BTreeSet<_> = kinds
        .filter(|_| recipe.link_weight > 0.0)
        .cloned()
        .collect();

    let downloads = |download: &Download| _ = progress(TrainEvent::Download(download));
    let device = options.encoder.device.open()?;
    let model = options
        .encoder
        .model
        .clone()
        .or_else(|| recipe.encoder.clone());
    let source = (TaggerOptions {
        model,
        ..options.encoder.clone()
    })
    .source(&downloads)?;
    let (base, tokenizer) = (
        source.load_encoder()?,
        Arc::new(Tokenizer::load(&source.folder)?),
    );
    source.check_vocabulary(&tokenizer, &base.description)?;
    recipe.check(&base.description.dimensions)?;
    let card = Card::new(
        source.name.clone(),
        source.encoder_sha256()?,
        tag_names,
        Vec::from_iter(kinds),
        recipe.window,
    );

    if recipe.teacher.is_some() {
        let model = recipe.teacher.clone();
        let teacher = Tagger::load(
            &TaggerOptions {
                model,
                ..options.encoder.clone()
            },
            &downloads,
        )?;
        corpora
            .iter_mut()
            .try_for_each(|corpus| teacher::fill_gaps(corpus, &labels, &teacher))?;
    }
    let sampler = Sampler::new(recipe, &corpora, &tokenizer, &tags, &card.links);
    let mut learner = Learner::new(&base, &card, recipe, &device)?;
    let run = model::sha256(format!("{recipe:?} {card:?} {corpora:?}").as_bytes());
    std::fs::create_dir_all(&options.output).map_err(Error::io(&options.output))?;
    let checkpoint = Checkpoint::new(&options.output, run);
    let mut epochs = checkpoint.restore(&mut learner.optimiser)?;
    epochs
        .iter()
        .for_each(|epoch| _ = progress(TrainEvent::Epoch(epoch)));
    if !epochs.is_empty() {
        _ = progress(TrainEvent::Resumed(epochs.len()));
    }

    let judge = Judge {
        recipe,
        dev: &dev,
        base: &base,
        tokenizer: &tokenizer,
        device: &device,
    };
    while !is_finished(&epochs, recipe) {
        let Some(mut epoch) = run_epoch(epochs.len(), recipe, &sampler, &mut learner, progress)?
        else {
            return Ok(epochs);
        };
        let mut adapter = Adapter {
            card: card.clone(),
            tensors: learner.optimiser.values()?,
        };
        judge.calibrate(&mut adapter, &mut epoch)?;
        epoch.kept = epochs.iter().all(|earlier| epoch.dev_f1 >= earlier.dev_f1);
        if epoch.kept {
            model::write_whole(&options.output.join(ADAPTER_FILE), &adapter.to_bytes()?)?;
        }
        epochs.push(epoch.clone());
        let curve = crate::learning_curve(&epochs);
        model::write_whole(&options.output.join("curve.svg"), curve.as_bytes())?;
        checkpoint.save(&learner.optimiser, &epochs)?;
        if progress(TrainEvent::Epoch(&epoch)).is_break() {
            return Ok(epochs);
        }
    }
    if recipe.exit_loss > 0.0 {
        let path = options.output.join(ADAPTER_FILE);
        let mut adapter = Adapter::read(&model::map(&path)?, &path)?;
        let model = adapter.apply(base, &path)?;
        adapter
            .tensors
            .extend(exits::train_exits(model, &tags, recipe, &sampler, &dev)?);
        model::write_whole(&path, &adapter.to_bytes()?)?;
    }
    let record = serde_json::json!({ "recipe": recipe, "epochs": epochs });
    model::write_whole(
        &options.output.join("training.json"),
        format!("{record:#}\n").as_bytes(),
    )?;
    checkpoint.remove()?;
    Ok(epochs)
}

fn labels_to_learn(
    recipe: &Recipe,
    corpora: &[Corpus],
    progress: &dyn Fn(TrainEvent) -> ControlFlow<()>,
) -> Result<Vec<String>> {
    let used: BTreeSet<_> = corpora
        .iter()
        .flat_map(|corpus| labels_in(&corpus.examples))
        .collect();
    let labels: Vec<_> = match recipe.labels.is_empty() {
        true => used.iter().cloned().collect(),
        false => recipe
            .labels
            .iter()
            .filter(|label| used.contains(*label))
            .cloned()
            .collect(),
    };
    let is_unlearned =
        |label: &String| !labels.contains(label) && !recipe.rename.contains_key(label);
    let unlearned: Vec<_> = used.into_iter().filter(is_unlearned).collect();
    if !unlearned.is_empty() {
        _ = progress(TrainEvent::Unlearned(&unlearned));
    }
    if labels.is_empty() {
        return Err(Error::Recipe(
            "the training sentences mark no names under the recipe's labels".into(),
        ));
    }
    Ok(labels)
}

fn is_finished(epochs: &[Epoch], recipe: &Recipe) -> bool {
    let without_gain = epochs.iter().rev().take_while(|epoch| !epoch.kept).count();
    epochs.len() >= recipe.epochs || recipe.patience > 0 && without_gain >= recipe.patience
}

/// Trains for one epoch, unless `progress` stops it. The dev scores are left to fill in.
fn run_epoch(
    finished: usize,
    recipe: &Recipe,
    sampler: &Sampler,
    learner: &mut Learner,
    progress: &dyn Fn(TrainEvent) -> ControlFlow<()>,
) -> Result<Option<Epoch>> {
    // Seeded afresh, so that a resumed run draws what an unbroken one would.
    let mut rng = Rng::with_seed(recipe.seed ^ ((finished as u64 + 1) << 32));
    let started = Instant::now();
    let steps = deal(sampler.draw(&mut rng)?, |_| 1, recipe.accumulate);
    if steps.is_empty() {
        return Err(Error::Recipe("the shares draw no sentences".into()));
    }
    let tokens: usize = steps
        .iter()
        .flatten()
        .flatten()
        .map(|s| s.pieces.len())
        .sum();
    let (count, mut total_loss) = (steps.len() as f64, 0.0);
    for (index, batches) in steps.into_iter().enumerate() {
        let done = (finished as f64 + (index as f64 + 0.5) / count) / recipe.epochs as f64;
        let schedule = (done / recipe.warm_up).min((1.0 - done) / (1.0 - recipe.warm_up));
        let loss = learner.step(batches, recipe.learning_rate * schedule, &mut rng)?;
        total_loss += loss;
        if progress(TrainEvent::Step { done, loss }).is_break() {
            return Ok(None);
        }
    }
    Ok(Some(Epoch {
        number: finished + 1,
        loss: total_loss / count,
        dev: BTreeMap::new(),
        dev_f1: 0.0,
        outside_bias: 0.0,
        kept: false,
        tokens_per_second: (tokens as f64 / started.elapsed().as_secs_f64()).round(),
    }))
}
