//! `quipu model train`.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use quipu::model::{self, Epoch, Recipe, TrainEvent, TrainOptions};

use super::{ModelArgs, download_bar};
use crate::terminal;

const BAR_STEPS: f64 = 10_000.0;

/// The options of `quipu model train`.
#[derive(Args)]
pub struct TrainArgs {
    /// JSON Lines or CoNLL files, corpus folders (with train.jsonl and dev.jsonl), or folders of those
    #[arg(required = true, value_name = "CORPUS")]
    corpora: Vec<PathBuf>,
    /// The folder to write the model to. The same command resumes an interrupted run
    #[arg(long, value_name = "DIR", default_value = "quipu-model")]
    out: PathBuf,
    /// `default`, `paper`, or a JSON file of settings
    #[arg(long, default_value = "default", value_name = "NAME|FILE")]
    recipe: String,
    /// Change one setting of the recipe, such as epochs=3
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    set: Vec<(String, String)>,
    #[command(flatten)]
    pub(super) model: ModelArgs,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl TrainArgs {
    pub(super) fn run(&self) -> Result<()> {
        let mut recipe = match self.recipe.as_str() {
            "default" => Recipe::built_in(),
            "paper" => Recipe::paper(),
            file => Recipe::read(Path::new(file))
                .context("--recipe takes `default`, `paper` or a JSON file")?,
        };
        for (name, value) in &self.set {
            recipe.set(name, value)?;
        }
        let (corpora, output) = (self.corpora.clone(), self.out.clone());
        let options = TrainOptions {
            corpora,
            output,
            recipe,
            encoder: self.model.options(),
        };

        let style = ProgressStyle::with_template("{wide_bar} {percent}% loss {msg}, {eta} left")?;
        let (bar, downloads) = (
            ProgressBar::new(BAR_STEPS as u64).with_style(style),
            download_bar(),
        );
        let epochs = model::train(&options, &|event| {
            match event {
                TrainEvent::Download(download) => downloads(download),
                TrainEvent::Step { done, loss } => {
                    bar.set_message(format!("{loss:.4}"));
                    bar.set_position((done * BAR_STEPS) as u64);
                }
                TrainEvent::Epoch(epoch) => bar.suspend(|| terminal::note(describe(epoch))),
                TrainEvent::Unlearned(labels) => terminal::note(format!(
                    "note: the recipe leaves out {}; --set 'labels=[]' learns every label",
                    labels.join(", ")
                )),
                TrainEvent::Resumed(epochs) => {
                    terminal::note(format!("Resuming after epoch {epochs}."))
                }
                _ => {}
            }
            ControlFlow::Continue(())
        })?;
        bar.finish_and_clear();

        let kept = epochs
            .iter()
            .rfind(|epoch| epoch.kept)
            .context("no epoch was kept")?;
        let (number, folder) = (kept.number, self.out.display());
        ensure!(
            kept.dev.is_empty() || kept.dev_f1 > 0.0,
            "the model in {folder} found no name of the dev sentences; train with more sentences or epochs, into a new --out"
        );
        let score = match kept.dev.is_empty() {
            true => "unscored, for lack of dev sentences".to_owned(),
            false => format!("with dev F1 {:.3}", kept.dev_f1),
        };
        Ok(terminal::print(format_args!(
            "Kept epoch {number}, {score}. Use it with --model {folder}"
        ))?)
    }
}

fn describe(epoch: &Epoch) -> String {
    let Epoch {
        number,
        loss,
        dev_f1,
        tokens_per_second,
        ..
    } = epoch;
    let each: Vec<_> = epoch
        .dev
        .iter()
        .map(|(name, f1)| format!("{name} {f1:.3}"))
        .collect();
    let each = each.join(", ");
    format!(
        "epoch {number}: loss {loss:.4}, dev F1 {dev_f1:.3} ({each}), {tokens_per_second} tokens/s"
    )
}
