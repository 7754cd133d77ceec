//! Finds named spans in sentences, and the links between them.

use std::path::PathBuf;
use std::sync::Arc;

use candle_core::DType;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::cpu::{self, Descent, Prepared};
use crate::encoder::{Batch, Dropouts, Encoder};
use crate::model::{self, Description, Download, Model, Source};
use crate::tags::TagSet;
use crate::tensor::{self, TensorWeights};
use crate::text::{Sentence, Tokenizer, Window};
use crate::{Error, Link, Result, links};

/// Sentences tokenised at once, which bounds memory however many a caller passes.
const GROUP_SENTENCES: usize = 8192;

/// Where the encoder runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// A GPU, in the CUDA build on a machine that has one; otherwise the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The first NVIDIA GPU.
    Cuda,
}

impl Device {
    pub(crate) fn open(self) -> Result<candle_core::Device> {
        match self {
            Self::Cpu => Ok(candle_core::Device::Cpu),
            Self::Auto => Self::Cuda.open().or(Ok(candle_core::Device::Cpu)),
            Self::Cuda if cfg!(feature = "cuda") => candle_core::Device::new_cuda(0)
                .map_err(|error| Error::Device(format!("no usable GPU ({error})"))),
            Self::Cuda => Err(Error::Device(
                "this build has none; use `--features cuda`".into(),
            )),
        }
    }
}

/// The arithmetic of the encoder's large matrices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// The fastest: int8 on a CPU that gains from it, half precision on a GPU, else float.
    #[default]
    Auto,
    /// 32-bit floats.
    Float,
    /// int8 on any CPU.
    Int8,
}

impl Precision {
    pub(crate) fn is_int8(self) -> bool {
        self == Self::Int8 || self == Self::Auto && cpu::dense::int8_pays()
    }

    pub(crate) fn on_gpu(self) -> DType {
        if self == Self::Float {
            DType::F32
        } else {
            DType::F16
        }
    }
}

/// Which model to run, and how.
#[derive(Clone, Debug, Default)]
pub struct TaggerOptions {
    /// A name on Hugging Face or a folder; by default, Quipu's own model.
    pub model: Option<String>,
    /// Where it runs.
    pub device: Device,
    /// Its arithmetic.
    pub precision: Precision,
    /// Where downloads and merged weights are kept; by default `QUIPU_CACHE`, or `quipu` in the
    /// user's cache folder.
    pub cache: Option<PathBuf>,
}

impl TaggerOptions {
    fn cache_folder(&self) -> Result<PathBuf> {
        self.cache.clone().map_or_else(model::cache_folder, Ok)
    }

    pub(crate) fn source(&self, progress: &dyn Fn(&Download)) -> Result<Source> {
        Source::find(self.model.as_deref(), &self.cache_folder()?, progress)
    }
}

/// A name that the tagger found.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// Its first byte in the sentence.
    pub start: usize,
    /// The byte after its last.
    pub end: usize,
    /// What it names, such as `Malware`.
    pub label: Arc<str>,
    /// The probability of that label, at the word where it is lowest.
    pub confidence: f32,
}

/// All that the tagger makes of one sentence.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    /// Its names, in text order.
    pub spans: Vec<Span>,
    /// Its links.
    pub links: Vec<Link>,
    /// The kinds of link that the model has learned. Of any other it has no view.
    pub link_kinds: Arc<[Arc<str>]>,
}

impl From<Vec<Span>> for Answer {
    fn from(spans: Vec<Span>) -> Self {
        Self {
            spans,
            ..Self::default()
        }
    }
}

/// The encoder's raw answer for one sentence.
#[derive(Clone, Debug, Serialize)]
pub struct TokenLogits {
    /// Its WordPiece ids, without `[CLS]` and `[SEP]`.
    pub ids: Vec<u32>,
    /// For each of them, a logit for each tag.
    pub logits: Vec<Vec<f32>>,
}

enum Backend {
    Cpu {
        encoder: Box<Descent>,
        int8: bool,
    },
    Gpu {
        encoder: Encoder<TensorWeights>,
        device: candle_core::Device,
        dtype: DType,
    },
}

impl Backend {
    fn cpu(prepared: Prepared, int8: bool) -> Result<(Self, Description)> {
        let encoder = Box::new(Descent::load(&prepared)?);
        Ok((Self::Cpu { encoder, int8 }, prepared.description))
    }

    fn gpu(
        model: Model,
        device: candle_core::Device,
        precision: Precision,
    ) -> Result<(Self, Description)> {
        let dtype = precision.on_gpu();
        let Model {
            description,
            mut parameters,
        } = model;
        for tensor in parameters.values_mut() {
            *tensor = tensor.to_dtype(dtype)?.to_device(&device)?;
        }
        let norm_epsilon = description.dimensions.norm_epsilon;
        let weights = TensorWeights {
            parameters,
            norm_epsilon,
        };
        let encoder = Encoder::load(&weights, &description.dimensions)?;
        Ok((
            Self::Gpu {
                encoder,
                device,
                dtype,
            },
            description,
        ))
    }

    /// The tokens of one job, when there are `total` to do.
    fn batch_tokens(&self, total: usize) -> usize {
        match self {
            // Large enough to fill a part after most have left, while every thread still has work.
            Self::Cpu { .. } => (total / (3 * rayon::current_num_threads()))
                .clamp(cpu::PART_TOKENS, 8 * cpu::PART_TOKENS),
            Self::Gpu { .. } => 32_768,
        }
    }

    /// The logits of each sequence's tokens; none for one that an exit found to name nothing.
    fn forward(&self, batch: &Batch) -> Result<Vec<Vec<f32>>> {
        match self {
            Self::Cpu { encoder, .. } => encoder.run(batch),
            Self::Gpu {
                encoder, device, ..
            } => {
                let pass = tensor::Pass::new(batch, device, Dropouts::default())?;
                let logits = tensor::floats(&encoder.forward(&pass)?)?;
                let width = logits.len() / batch.len();
                let rows = batch.sequences.iter();
                Ok(rows
                    .map(|rows| logits[rows.start * width..rows.end * width].to_vec())
                    .collect())
            }
        }
    }
}

/// A BERT token classifier. It runs on the rayon pool that it is called from, and its answer for
/// a sentence depends neither on the number of threads nor on the other sentences.
///
/// ```
/// use quipu_ml::{Tagger, TaggerOptions};
///
/// let tagger = Tagger::load(&TaggerOptions::default(), &|_download| {})?;
/// let spans = tagger.tag(&["Copper Heron spreads the GlassMoth stealer."])?;
/// assert_eq!(&*spans[0][0].label, "ThreatActor");
/// # Ok::<(), quipu_ml::Error>(())
/// ```
pub struct Tagger {
    tokenizer: Arc<Tokenizer>,
    backend: Backend,
    tags: TagSet,
    link_kinds: Arc<[Arc<str>]>,
    window: usize,
}

impl Tagger {
    /// Loads a model. On first use this downloads its encoder, and reports that to `progress`.
    pub fn load(options: &TaggerOptions, progress: &dyn Fn(&Download)) -> Result<Self> {
        let tagger = Self::load_any(options, progress)?;
        if tagger.tags.tags.is_empty() {
            let problem = "an encoder with no tagging head; give a folder from `quipu model fetch` of this release, or from `quipu model train`";
            return Err(Error::model(
                options.model.as_deref().unwrap_or_default(),
                problem,
            ));
        }
        Ok(tagger)
    }

    /// Loads a model even if it has no trained head.
    pub(crate) fn load_any(options: &TaggerOptions, progress: &dyn Fn(&Download)) -> Result<Self> {
        let device = options.device.open()?;
        let source = options.source(progress)?;
        let (tokenizer, backend) = rayon::join(
            || Tokenizer::load(&source.folder),
            || {
                if !device.is_cpu() {
                    return Backend::gpu(source.load()?, device, options.precision);
                }
                let int8 = options.precision.is_int8();
                Backend::cpu(
                    Prepared::load(&source, int8, &options.cache_folder()?)?,
                    int8,
                )
            },
        );
        let (backend, tokenizer) = (backend?, tokenizer?);
        source.check_vocabulary(&tokenizer, &backend.1)?;
        Ok(Self::assemble(Arc::new(tokenizer), backend))
    }

    /// A tagger for a model that exists only in memory, as in training.
    pub(crate) fn from_model(
        model: Model,
        tokenizer: Arc<Tokenizer>,
        device: &candle_core::Device,
        precision: Precision,
    ) -> Result<Self> {
        let int8 = precision.is_int8();
        let backend = match device.is_cpu() {
            true => Backend::cpu(Prepared::in_memory(&model, int8)?, int8)?,
            false => Backend::gpu(model, device.clone(), precision)?,
        };
        Ok(Self::assemble(tokenizer, backend))
    }

    fn assemble(tokenizer: Arc<Tokenizer>, (backend, description): (Backend, Description)) -> Self {
        Self {
            tokenizer,
            backend,
            tags: TagSet::parse(&description.tags),
            link_kinds: description.links.into_iter().map(Arc::from).collect(),
            window: description.window,
        }
    }

    /// Runs every layer on every sentence. By default, on a CPU, a sentence leaves the encoder as
    /// soon as it is clear that it names nothing.
    pub fn at_full_depth(mut self) -> Self {
        if let Backend::Cpu { encoder, .. } = &mut self.backend {
            encoder.close_exits();
        }
        self
    }

    /// Whether it runs on a GPU, which wants many more sentences at a time.
    pub fn is_on_gpu(&self) -> bool {
        matches!(self.backend, Backend::Gpu { .. })
    }

    /// The labels that its spans can have.
    pub fn labels(&self) -> &[Arc<str>] {
        &self.tags.labels
    }

    /// The kinds that its links can have.
    pub fn link_kinds(&self) -> &[Arc<str>] {
        &self.link_kinds
    }

    /// The device and arithmetic in use, such as `cpu int8`.
    pub fn arithmetic(&self) -> String {
        match &self.backend {
            Backend::Cpu { int8, .. } => format!("cpu {}", if *int8 { "int8" } else { "f32" }),
            Backend::Gpu { dtype, .. } => format!("cuda {}", dtype.as_str()),
        }
    }

    /// The names in each sentence, in text order. A long sentence is read in overlapping windows.
    pub fn tag(&self, sentences: &[&str]) -> Result<Vec<Vec<Span>>> {
        self.answer(sentences, |sentence, logits| self.spans(sentence, logits))
    }

    /// The same, with the links that each sentence states.
    pub fn read(&self, sentences: &[&str]) -> Result<Vec<Answer>> {
        self.answer(sentences, |sentence, logits| Answer {
            spans: self.spans(sentence, logits),
            links: self.links(sentence, logits),
            link_kinds: Arc::clone(&self.link_kinds),
        })
    }

    /// The logits of each sentence, for comparing with another runtime
    /// [at full depth](Self::at_full_depth).
    pub fn logits(&self, sentences: &[&str]) -> Result<Vec<TokenLogits>> {
        self.answer(sentences, |sentence, logits| TokenLogits {
            ids: sentence.pieces.iter().map(|piece| piece.id).collect(),
            logits: logits
                .iter()
                .map(|row| row[..self.tags.tags.len()].to_vec())
                .collect(),
        })
    }

    pub(crate) fn spans(&self, sentence: &Sentence, logits: &[&[f32]]) -> Vec<Span> {
        if self.tags.tags.is_empty() {
            return Vec::new();
        }
        let words = &sentence.words;
        let tags = ..self.tags.tags.len();
        let logits: Vec<_> = words
            .iter()
            .map(|word| &logits[word.first_piece][tags])
            .collect();
        let spans = self.tags.decode(&logits).into_iter().map(|run| Span {
            start: words[run.words.start].bytes.start,
            end: words[run.words.end - 1].bytes.end,
            label: Arc::clone(&self.tags.labels[run.label]),
            confidence: run.confidence,
        });
        spans.collect()
    }

    fn links(&self, sentence: &Sentence, logits: &[&[f32]]) -> Vec<Link> {
        let words = sentence.words.iter();
        let words = words.map(|word| {
            (
                word.bytes.start,
                &logits[word.first_piece][self.tags.tags.len()..],
            )
        });
        // A window that left by an exit has no outputs for links.
        let (starts, outputs): (Vec<_>, Vec<_>) =
            words.filter(|(_, outputs)| !outputs.is_empty()).unzip();
        let links = links::decode(&outputs)
            .into_iter()
            .map(|(pair, probability)| Link {
                from: pair.from.map(|from| starts[from]),
                to: starts[pair.to],
                kind: Arc::clone(&self.link_kinds[pair.kind]),
                probability,
            });
        links.collect()
    }

    /// Runs the encoder, and gives `read` each sentence with the logits of each of its pieces.
    pub(crate) fn answer<T: Send>(
        &self,
        texts: &[&str],
        read: impl Fn(&Sentence, &[&[f32]]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let outside = self.tags.outside_logits();
        let mut answers = Vec::with_capacity(texts.len());
        for texts in texts.chunks(GROUP_SENTENCES) {
            let sentences = texts.par_iter().map(|text| self.tokenizer.encode(text));
            let sentences: Vec<Sentence> = sentences.collect::<Result<_>>()?;
            let batches = self.plan_batches(&sentences);
            let run = |windows: &Vec<(usize, Window)>| {
                let mut batch = Batch::default();
                for (sentence, window) in windows {
                    let pieces = &sentences[*sentence].pieces[window.seen.clone()];
                    batch.push(self.tokenizer.sequence(pieces));
                }
                self.backend.forward(&batch)
            };
            let outputs: Vec<_> = match self.backend {
                Backend::Cpu { .. } => batches.par_iter().with_max_len(1).map(run).collect(),
                // One batch at a time bounds the GPU's memory.
                Backend::Gpu { .. } => batches.iter().map(run).collect::<Result<_>>(),
            }?;

            let mut rows: Vec<Vec<&[f32]>> = sentences
                .iter()
                .map(|sentence| vec![&outside[..]; sentence.pieces.len()])
                .collect();
            let answered = batches.iter().flatten().zip(outputs.iter().flatten());
            for ((sentence, window), logits) in answered.filter(|(_, logits)| !logits.is_empty()) {
                let width = logits.len() / window.tokens();
                for piece in window.owned.clone() {
                    rows[*sentence][piece] = &logits[window.row_of(piece) * width..][..width];
                }
            }
            answers.par_extend(
                sentences
                    .par_iter()
                    .zip(&rows)
                    .map(|(s, rows)| read(s, rows)),
            );
        }
        Ok(answers)
    }

    /// Deals windows into batches, longest first, so that a GPU's attention pads little.
    fn plan_batches(&self, sentences: &[Sentence]) -> Vec<Vec<(usize, Window)>> {
        let mut windows = Vec::new();
        for (index, sentence) in sentences.iter().enumerate() {
            windows.extend(
                sentence
                    .windows(self.window)
                    .into_iter()
                    .map(|window| (index, window)),
            );
        }
        windows.sort_by_key(|(_, window)| std::cmp::Reverse(window.tokens()));
        let total = windows.iter().map(|(_, window)| window.tokens()).sum();
        crate::encoder::deal(
            windows,
            |(_, window)| window.tokens(),
            self.backend.batch_tokens(total),
        )
    }
}
