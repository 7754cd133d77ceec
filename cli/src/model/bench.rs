//! `quipu model bench`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use quipu::model;

use super::{ModelArgs, download_bar};
use crate::output::print_json;

/// The options of `quipu model bench`.
#[derive(Args)]
pub struct BenchArgs {
    /// UTF-8 text, one sentence a line
    file: PathBuf,
    /// Timed passes over the file; the median counts
    #[arg(long, default_value = "3", value_name = "N")]
    repeats: NonZeroUsize,
    /// Also write each sentence's token ids and logits here, as JSON Lines
    #[arg(long, value_name = "FILE")]
    logits: Option<PathBuf>,
    #[command(flatten)]
    pub(super) model: ModelArgs,
}

impl BenchArgs {
    pub(super) fn run(&self) -> Result<()> {
        let text =
            std::fs::read_to_string(&self.file).with_context(|| self.file.display().to_string())?;
        let sentences: Vec<_> = text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .collect();
        ensure!(
            !sentences.is_empty(),
            "{} holds no sentences",
            self.file.display()
        );
        let options = self.model.options();
        let speed = model::measure_throughput(&options, &sentences, self.repeats, &download_bar())?;
        if let Some(path) = &self.logits {
            let answers = self
                .model
                .load_tagger()?
                .at_full_depth()
                .logits(&sentences)?;
            let lines = answers
                .iter()
                .map(|answer| Ok(serde_json::to_string(answer)? + "\n"));
            std::fs::write(path, lines.collect::<Result<String>>()?)
                .with_context(|| path.display().to_string())?;
        }
        let mut report = serde_json::json!({
            "runtime": "quipu",
            "version": env!("CARGO_PKG_VERSION"),
            "model": options.model,
            "mode": "infer",
        });
        for (key, value) in serde_json::to_value(speed)?
            .as_object()
            .into_iter()
            .flatten()
        {
            report[key] = value.clone();
        }
        Ok(print_json(&report)?)
    }
}
