//! `quipu model`: the tagger's life cycle, and the options that choose a tagger.

mod annotate;
mod eval;
mod train;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use quipu::model::{self, Device, Download, Precision, Tagger, TaggerOptions};

use crate::site::Site;

#[derive(Clone, Copy, ValueEnum)]
enum DeviceArg {
    Auto,
    Cpu,
    Cuda,
}

#[derive(Clone, Copy, ValueEnum)]
enum PrecisionArg {
    Auto,
    Float,
    Int8,
}

/// Which tagger to run, and on what.
#[derive(Args)]
pub struct ModelArgs {
    /// A model's name on Hugging Face, or its folder [default: Quipu's own]
    #[arg(long, env = "QUIPU_MODEL", value_name = "NAME|DIR")]
    model: Option<String>,
    /// Where the model runs; a GPU needs the CUDA build
    #[arg(long, value_enum, default_value = "auto")]
    device: DeviceArg,
    /// The model's arithmetic; auto is int8 on a CPU that gains from it
    #[arg(long, value_enum, default_value = "auto")]
    precision: PrecisionArg,
    /// Run every layer on every sentence, even one that plainly names nothing
    #[arg(long)]
    full_depth: bool,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
}

impl ModelArgs {
    pub fn options(&self) -> TaggerOptions {
        TaggerOptions {
            model: self.model.clone().filter(|model| !model.is_empty()),
            device: match self.device {
                DeviceArg::Auto => Device::Auto,
                DeviceArg::Cpu => Device::Cpu,
                DeviceArg::Cuda => Device::Cuda,
            },
            precision: match self.precision {
                PrecisionArg::Auto => Precision::Auto,
                PrecisionArg::Float => Precision::Float,
                PrecisionArg::Int8 => Precision::Int8,
            },
            cache: None,
        }
    }

    /// Loads the tagger, with a progress bar if its encoder must be downloaded.
    pub fn load_tagger(&self) -> model::Result<Tagger> {
        let tagger = Tagger::load(&self.options(), &download_bar())?;
        Ok(if self.full_depth {
            tagger.at_full_depth()
        } else {
            tagger
        })
    }

    fn on_threads(&self, work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
        let threads = self.threads.map_or(0, NonZeroUsize::get);
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()?
            .install(work)
    }
}

/// Shows a download once one starts: as a bar on a terminal, and as a line in any case.
pub fn download_bar() -> impl Fn(&Download) + Send + Sync {
    let bar = std::sync::OnceLock::new();
    move |download| {
        let bar = bar.get_or_init(|| {
            eprintln!("Downloading the encoder {} (once).", download.model);
            let style =
                ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}");
            ProgressBar::no_length()
                .with_style(style.expect("the template is valid"))
                .with_finish(ProgressFinish::AndClear)
        });
        bar.set_message(download.file);
        bar.set_length(download.total.unwrap_or(download.received));
        bar.set_position(download.received);
    }
}

/// The subcommands of `quipu model`.
#[derive(Subcommand)]
pub enum ModelCommand {
    /// Train a tagger on labelled sentences
    Train(train::TrainArgs),
    /// Score a tagger on labelled sentences, by exact span
    Eval(eval::EvalArgs),
    /// Mark the catalogue's names in reports, as sentences to train on
    Annotate(annotate::AnnotateArgs),
    /// Measure a tagger's tokens a second, and print them as JSON
    Bench(BenchArgs),
    /// Download the encoder now, or prepare a folder for a machine with no network
    Fetch {
        /// A model's name on Hugging Face, or its folder [default: Quipu's own]
        #[arg(long, value_name = "NAME|DIR")]
        model: Option<String>,
        /// Also copy the model into this folder, to pass as --model elsewhere
        #[arg(long, value_name = "DIR")]
        to: Option<PathBuf>,
    },
}

impl ModelCommand {
    /// Runs the subcommand.
    pub fn run(self, site: &Site) -> Result<()> {
        match self {
            Self::Annotate(args) => args.run(site),
            Self::Train(args) => args.model.on_threads(|| args.run()),
            Self::Eval(args) => args.model.on_threads(|| args.run()),
            Self::Bench(args) => args.model.on_threads(|| args.run()),
            Self::Fetch { model, to } => {
                let options = TaggerOptions {
                    model,
                    ..TaggerOptions::default()
                };
                let folder = model::fetch(&options, to.as_deref(), &download_bar())?;
                Ok(writeln!(std::io::stdout(), "{}", folder.display())?)
            }
        }
    }
}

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
    model: ModelArgs,
}

impl BenchArgs {
    fn run(&self) -> Result<()> {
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
        Ok(writeln!(std::io::stdout(), "{report}")?)
    }
}
