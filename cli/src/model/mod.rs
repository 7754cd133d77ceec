//! `quipu model`: the tagger's life cycle, and the options that choose a tagger.

mod annotate;
mod bench;
mod eval;
mod train;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use quipu::model::{self, Device, Download, Precision, Tagger, TaggerOptions};

use crate::site::Site;
use crate::terminal;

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
            terminal::note(format_args!(
                "Downloading the encoder {} (once).",
                download.model
            ));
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
    Bench(bench::BenchArgs),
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
                Ok(terminal::print(folder.display())?)
            }
        }
    }
}
