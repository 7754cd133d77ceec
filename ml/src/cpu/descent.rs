//! Takes sequences through the encoder a layer at a time, and lets go of those that name nothing.

use super::{Pass, Prepared};
use crate::Result;
use crate::encoder::{Batch, Encoder, Exit, deal};

/// Enough tokens to repay reading a layer's weights, and few enough to stay in a core's cache.
pub const PART_TOKENS: usize = 256;

/// An encoder on a CPU, with the exits that its model has.
pub struct Descent {
    pub encoder: Encoder<Prepared>,
    /// One before each layer, or none.
    exits: Vec<Exit<Prepared>>,
}

/// Sequences that go through a layer together.
#[derive(Default)]
struct Part {
    /// Each one's place in the whole batch.
    members: Vec<usize>,
    layout: Batch,
    hidden: Vec<f32>,
}

impl Part {
    /// Each member with its rows of `values`.
    fn split<'a>(&'a self, values: &'a [f32]) -> impl Iterator<Item = (usize, &'a [f32])> {
        let width = values.len() / self.layout.len();
        let rows = self.layout.sequences.iter();
        let rows = rows.map(move |rows| &values[rows.start * width..rows.end * width]);
        self.members.iter().copied().zip(rows)
    }
}

impl Descent {
    pub fn load(prepared: &Prepared) -> Result<Self> {
        let dimensions = &prepared.description.dimensions;
        let exits = (0..dimensions.layers).map(|depth| Exit::load(prepared, depth).ok());
        Ok(Self {
            encoder: Encoder::load(prepared, dimensions)?,
            exits: exits.collect::<Option<_>>().unwrap_or_default(),
        })
    }

    pub fn close_exits(&mut self) {
        self.exits.clear();
    }

    /// The logits of each sequence's tokens; none for a sequence that left by an exit.
    pub fn run(&self, batch: &Batch) -> Result<Vec<Vec<f32>>> {
        let mut parts = vec![Part {
            members: (0..batch.sequences.len()).collect(),
            hidden: self.encoder.embed(&Pass(batch))?,
            layout: batch.clone(),
        }];
        for depth in 0..self.encoder.depth() {
            if depth == 0 || !self.exits.is_empty() {
                parts = self.regroup(&parts, depth, batch)?;
            }
            for part in &mut parts {
                part.hidden = self
                    .encoder
                    .layer(depth, &Pass(&part.layout), &part.hidden)?;
            }
        }
        let mut answers = vec![Vec::new(); batch.sequences.len()];
        for mut part in parts {
            let hidden = std::mem::take(&mut part.hidden);
            let logits = self.encoder.logits(&Pass(&part.layout), hidden)?;
            for (member, logits) in part.split(&logits) {
                answers[member] = logits.to_vec();
            }
        }
        Ok(answers)
    }

    /// The sequences that need the layer at `depth`, in full parts again.
    fn regroup(&self, parts: &[Part], depth: usize, batch: &Batch) -> Result<Vec<Part>> {
        let mut staying = Vec::new();
        for part in parts {
            let Some(exit) = self.exits.get(depth) else {
                staying.extend(part.split(&part.hidden));
                continue;
            };
            let scores = exit.scores(&Pass(&part.layout), &part.hidden)?;
            let scored = part.split(&part.hidden).zip(part.split(&scores));
            staying.extend(scored.filter_map(|(sequence, (_, scores))| {
                scores.iter().any(|&score| score > 0.0).then_some(sequence)
            }));
        }
        let tokens = |&(member, _): &(usize, &[f32])| batch.sequences[member].len();
        let gather = |sequences: Vec<(usize, &[f32])>| {
            let mut part = Part::default();
            part.hidden
                .reserve(sequences.iter().map(|(_, rows)| rows.len()).sum());
            for sequence @ (member, rows) in sequences {
                let start = part.layout.len();
                part.layout.sequences.push(start..start + tokens(&sequence));
                part.members.push(member);
                part.hidden.extend_from_slice(rows);
            }
            part
        };
        Ok(deal(staying, tokens, PART_TOKENS)
            .into_iter()
            .map(gather)
            .collect())
    }
}
