//! Quipu's BERT tagger: training and inference.
//!
//! A [`Tagger`] finds named spans in sentences, and the links between them. It is a pretrained encoder from Hugging Face with
//! a small adapter merged in; [`train`] makes such adapters and [`evaluate`] scores them.

mod bench;
mod charts;
mod corpus;
mod cpu;
mod encoder;
mod error;
mod evaluation;
mod links;
mod model;
mod tagger;
mod tags;
mod tensor;
#[cfg(test)]
mod testing;
mod text;
mod train;

pub use bench::{Throughput, measure_throughput};
pub use charts::{confusion_matrices, learning_curve};
pub use corpus::{Corpus, Split};
pub use error::{Error, Result};
pub use evaluation::{Evaluation, Score, evaluate, evaluate_links};
pub use links::Link;
pub use model::{Download, fetch};
pub use tagger::{Answer, Device, Precision, Span, Tagger, TaggerOptions, TokenLogits};
pub use train::{Epoch, Recipe, Share, TrainEvent, TrainOptions, train};
