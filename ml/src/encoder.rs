//! The BERT encoder with its tagging head, written once over any set of operations.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::text::Piece;

/// The sizes of an encoder.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dimensions {
    pub width: usize,
    pub layers: usize,
    pub heads: usize,
    pub positions: usize,
    pub norm_epsilon: f32,
}

/// Sequences laid end to end, with no padding: one row of activations for each token.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub ids: Vec<u32>,
    pub shapes: Vec<u32>,
    pub positions: Vec<u32>,
    pub sequences: Vec<Range<usize>>,
}

impl Batch {
    pub fn push(&mut self, sequence: impl Iterator<Item = Piece>) {
        let start = self.len();
        for (position, piece) in (0..).zip(sequence) {
            self.ids.push(piece.id);
            self.shapes.push(piece.shape.into());
            self.positions.push(position);
        }
        self.sequences.push(start..self.ids.len());
    }

    /// Each token's row in the tables of words, positions and shapes.
    pub fn keys(&self) -> [&[u32]; 3] {
        [&self.ids, &self.positions, &self.shapes]
    }

    pub fn len(&self) -> usize {
        self.sequences.last().map_or(0, |last| last.end)
    }
}

/// What follows a linear layer, named so that a back end can fuse the two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    Identity,
    Gelu,
}

/// The rates of dropout in a pass.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dropouts {
    pub hidden: f32,
    pub attention: f32,
}

/// The forms in which a back end holds weights.
pub trait Weights: Sync {
    type Table: Send + Sync;
    type Linear: Send + Sync;
    type Norm: Send + Sync;

    fn table(&self, name: &str) -> Result<Self::Table>;
    fn linear(&self, name: &str) -> Result<Self::Linear>;
    fn norm(&self, name: &str) -> Result<Self::Norm>;
}

/// The operations of one forward pass, which may hold on to weights for `'w`.
pub trait Ops<'w> {
    type Weights: Weights;
    /// A matrix with a row for each token.
    type Rows;

    /// The sum of the rows that [`Batch::keys`] picks from each table.
    fn embed(&self, tables: &'w [<Self::Weights as Weights>::Table; 3]) -> Result<Self::Rows>;

    fn linear(
        &self,
        layer: &'w <Self::Weights as Weights>::Linear,
        input: &Self::Rows,
        activation: Activation,
    ) -> Result<Self::Rows>;

    /// Self-attention within each sequence, from rows of query, key and value side by side.
    fn attend(&self, qkv: Self::Rows, heads: usize) -> Result<Self::Rows>;

    /// Layer normalisation of `input + residual`.
    fn normalise(
        &self,
        norm: &'w <Self::Weights as Weights>::Norm,
        input: Self::Rows,
        residual: Option<&Self::Rows>,
    ) -> Result<Self::Rows>;

    /// Dropout, which only training applies.
    fn drop_out(&self, input: Self::Rows) -> Result<Self::Rows> {
        Ok(input)
    }
}

/// The name of the linear layer that gives each token's tag logits.
pub const HEAD: &str = "head";
pub const WORDS: &str = "embeddings.words";
pub const POSITIONS: &str = "embeddings.positions";
pub const SHAPES: &str = "embeddings.shapes";
/// What the names of the exits' weights begin with.
pub const EXITS: &str = "exits.";
/// The width of an exit's hidden layer.
pub const EXIT_FEATURES: usize = 64;

/// A small network that says, from the input of a layer, whether a token may yet be a name.
pub struct Exit<W: Weights> {
    widen: W::Linear,
    score: W::Linear,
}

impl<W: Weights> Exit<W> {
    /// The names of its two linear layers.
    pub fn layers(depth: usize) -> [String; 2] {
        ["widen", "score"].map(|part| format!("{EXITS}{depth}.{part}"))
    }

    pub fn load(weights: &W, depth: usize) -> Result<Self> {
        let [widen, score] = Self::layers(depth);
        Ok(Self {
            widen: weights.linear(&widen)?,
            score: weights.linear(&score)?,
        })
    }

    /// A number for each token. A sequence needs the later layers if any of its own is above 0.
    pub fn scores<'w, O: Ops<'w, Weights = W>>(
        &'w self,
        ops: &O,
        hidden: &O::Rows,
    ) -> Result<O::Rows> {
        let features = ops.linear(&self.widen, hidden, Activation::Gelu)?;
        ops.linear(&self.score, &features, Activation::Identity)
    }
}

struct Layer<W: Weights> {
    qkv: W::Linear,
    attended: W::Linear,
    attention_norm: W::Norm,
    widen: W::Linear,
    narrow: W::Linear,
    output_norm: W::Norm,
}

pub struct Encoder<W: Weights> {
    heads: usize,
    embeddings: [W::Table; 3],
    embedding_norm: W::Norm,
    layers: Vec<Layer<W>>,
    head: W::Linear,
}

impl<W: Weights> Encoder<W> {
    pub fn load(weights: &W, dimensions: &Dimensions) -> Result<Self> {
        let layer = |index: usize| {
            let linear = |name| weights.linear(&format!("layers.{index}.{name}"));
            let norm = |name| weights.norm(&format!("layers.{index}.{name}"));
            Ok(Layer {
                qkv: linear("qkv")?,
                attended: linear("attended")?,
                attention_norm: norm("attention_norm")?,
                widen: linear("widen")?,
                narrow: linear("narrow")?,
                output_norm: norm("output_norm")?,
            })
        };
        Ok(Self {
            heads: dimensions.heads,
            embeddings: [
                weights.table(WORDS)?,
                weights.table(POSITIONS)?,
                weights.table(SHAPES)?,
            ],
            embedding_norm: weights.norm("embeddings.norm")?,
            layers: (0..dimensions.layers)
                .into_par_iter()
                .map(layer)
                .collect::<Result<_>>()?,
            head: weights.linear(HEAD)?,
        })
    }

    /// Each token's tag logits, for the batch that `ops` holds.
    pub fn forward<'w, O: Ops<'w, Weights = W>>(&'w self, ops: &O) -> Result<O::Rows> {
        let hidden = (0..self.depth()).try_fold(self.embed(ops)?, |hidden, depth| {
            self.layer(depth, ops, &hidden)
        })?;
        self.logits(ops, hidden)
    }

    /// The number of layers.
    pub fn depth(&self) -> usize {
        self.layers.len()
    }

    /// The input of the first layer.
    pub fn embed<'w, O: Ops<'w, Weights = W>>(&'w self, ops: &O) -> Result<O::Rows> {
        let embedded = ops.embed(&self.embeddings)?;
        ops.drop_out(ops.normalise(&self.embedding_norm, embedded, None)?)
    }

    /// The output of one layer.
    pub fn layer<'w, O: Ops<'w, Weights = W>>(
        &'w self,
        depth: usize,
        ops: &O,
        hidden: &O::Rows,
    ) -> Result<O::Rows> {
        use Activation::{Gelu, Identity};

        let layer = &self.layers[depth];
        let context = ops.attend(ops.linear(&layer.qkv, hidden, Identity)?, self.heads)?;
        let update = ops.drop_out(ops.linear(&layer.attended, &context, Identity)?)?;
        let hidden = ops.normalise(&layer.attention_norm, update, Some(hidden))?;

        let wide = ops.linear(&layer.widen, &hidden, Gelu)?;
        let update = ops.drop_out(ops.linear(&layer.narrow, &wide, Identity)?)?;
        ops.normalise(&layer.output_norm, update, Some(&hidden))
    }

    /// Each token's tag logits, from the output of the last layer.
    pub fn logits<'w, O: Ops<'w, Weights = W>>(
        &'w self,
        ops: &O,
        hidden: O::Rows,
    ) -> Result<O::Rows> {
        ops.linear(&self.head, &ops.drop_out(hidden)?, Activation::Identity)
    }
}

/// Deals sequences, in order, into groups of at most `limit` tokens. A longer one stands alone.
pub fn deal<T>(sequences: Vec<T>, tokens: impl Fn(&T) -> usize, limit: usize) -> Vec<Vec<T>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    let mut filled = 0;
    for sequence in sequences {
        filled += tokens(&sequence);
        match groups.last_mut() {
            Some(group) if filled <= limit => group.push(sequence),
            _ => {
                filled = tokens(&sequence);
                groups.push(vec![sequence]);
            }
        }
    }
    groups
}
