//! Measures a tagger's speed, in the terms that other runtimes are measured in.

use std::num::NonZeroUsize;
use std::time::Instant;

use serde::Serialize;

use crate::{Download, Result, Tagger, TaggerOptions};

const WARM_UP_SENTENCES: usize = 16;

/// How fast a model tagged some sentences.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Throughput {
    /// The device and arithmetic, such as `cpu int8`.
    pub arithmetic: String,
    /// The threads in the pool.
    pub threads: usize,
    /// The sentences in one pass.
    pub sentences: usize,
    /// Their tokens, with `[CLS]` and `[SEP]`.
    pub tokens: usize,
    /// From the median pass, with tokenising and decoding.
    pub tokens_per_second: f64,
    /// From the fastest pass.
    pub best_tokens_per_second: f64,
    /// The time of each pass.
    pub seconds: Vec<f64>,
    /// The time to load the model, which no pass includes.
    pub load_seconds: f64,
}

/// Times `passes` passes over the sentences at full depth, after a short warm-up. The model needs
/// no head.
pub fn measure_throughput(
    options: &TaggerOptions,
    sentences: &[&str],
    passes: NonZeroUsize,
    progress: &dyn Fn(&Download),
) -> Result<Throughput> {
    let started = Instant::now();
    let tagger = Tagger::load_any(options, progress)?.at_full_depth();
    let load_seconds = started.elapsed().as_secs_f64();
    tagger.tag(&sentences[..sentences.len().min(WARM_UP_SENTENCES)])?;

    let (mut seconds, mut tokens) = (Vec::new(), 0);
    for _ in 0..passes.get() {
        let started = Instant::now();
        let answers = tagger.answer(sentences, |sentence, logits| {
            (sentence.pieces.len() + 2, tagger.spans(sentence, logits))
        })?;
        seconds.push(started.elapsed().as_secs_f64());
        tokens = answers.iter().map(|(tokens, _)| tokens).sum();
    }
    let mut sorted = seconds.clone();
    sorted.sort_by(f64::total_cmp);
    let median = sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]);
    let rate = |seconds: f64| (tokens as f64 / seconds * 10.0).round() / 10.0;
    Ok(Throughput {
        arithmetic: tagger.arithmetic(),
        threads: rayon::current_num_threads(),
        sentences: sentences.len(),
        tokens,
        tokens_per_second: rate(median),
        best_tokens_per_second: rate(sorted[0]),
        seconds,
        load_seconds,
    })
}
