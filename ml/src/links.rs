//! The part of the head that ties words together, such as an actor to the malware that it uses.
//!
//! For each kind of link, a word has a query and a key, turned by its position so that their product
//! depends on how far apart two words are and on which comes first.

use std::ops::Range;
use std::sync::Arc;

/// The length of a query or a key.
const FEATURES: usize = 16;
/// A word's outputs for one kind of link.
const BLOCK: usize = 2 + 2 * FEATURES;
const IMPLIED: usize = 0;
const BIAS: usize = 1;
const QUERY: Range<usize> = 2..2 + FEATURES;
const KEY: Range<usize> = QUERY.end..BLOCK;
/// Each pair of features turns this much more slowly than the one before.
const SLOWING: f32 = 0.45;
/// The most words between the ends of a link, so that a long sentence costs no more than its length.
const REACH: usize = 64;
/// Nearly all pairs have no link, so the head starts out believing that.
const FIRST_BIAS: f32 = -6.0;
/// Less likely links are not worth listing.
const LEAST_LOGIT: f32 = -4.0;

/// A tie that a sentence states between two of its words, each the first of a name.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// The first byte of its subject; none if the sentence only implies one, as "the group" does.
    pub from: Option<usize>,
    /// The first byte of its object.
    pub to: usize,
    /// What it says, such as `uses`.
    pub kind: Arc<str>,
    /// How likely it is that the sentence states it. Links under 0.02 are left out.
    pub probability: f32,
}

/// A possible link, by the numbers of its words and of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    pub from: Option<usize>,
    pub to: usize,
    pub kind: usize,
}

/// How many outputs a head needs for this many kinds of link.
pub const fn outputs(kinds: usize) -> usize {
    kinds * BLOCK
}

/// The biases that those outputs start training with.
pub fn first_biases(kinds: usize) -> impl Iterator<Item = f32> {
    let bias = |output: usize| match output % BLOCK {
        IMPLIED | BIAS => FIRST_BIAS,
        _ => 0.0,
    };
    (0..outputs(kinds)).map(bias)
}

/// The likely links among words that have these outputs, with their probabilities.
pub fn decode(words: &[&[f32]]) -> Vec<(Pair, f32)> {
    let mut found = Vec::new();
    Turned::new(words).score(|pair, logit| {
        if logit > LEAST_LOGIT {
            found.push((pair, sigmoid(logit)));
        }
    });
    found
}

/// The cross-entropy of every pair, and its gradient for each word's outputs, end to end.
///
/// `marked` has each link with whether it is sure. One that is not counts neither way.
pub fn loss(words: &[&[f32]], marked: &[(Pair, bool)]) -> (f64, Vec<f32>) {
    let turned = Turned::new(words);
    let (mut loss, mut slopes) = (0.0, vec![0.0; turned.values.len()]);
    turned.score(|pair, logit| {
        let is_link = match marked.iter().find(|(link, _)| *link == pair) {
            Some((_, false)) => return,
            link => link.is_some(),
        };
        let wrong = if is_link { -logit } else { logit };
        loss += f64::from(wrong.max(0.0) + (-wrong.abs()).exp().ln_1p());
        let slope = sigmoid(logit) - f32::from(is_link);
        let object = turned.block(pair.to, pair.kind);
        let Some(from) = pair.from else {
            slopes[object + IMPLIED] += slope;
            return;
        };
        slopes[object + BIAS] += slope;
        let subject = turned.block(from, pair.kind);
        for (query, key) in QUERY.zip(KEY) {
            slopes[subject + query] += slope * turned.values[object + key];
            slopes[object + key] += slope * turned.values[subject + query];
        }
    });
    turn(&mut slopes, turned.kinds, -1.0);
    (loss, slopes)
}

/// A sentence's outputs, with each query and key turned by its word's position.
struct Turned {
    values: Vec<f32>,
    words: usize,
    kinds: usize,
}

impl Turned {
    fn new(words: &[&[f32]]) -> Self {
        let kinds = words.first().map_or(0, |word| word.len() / BLOCK);
        let mut values = words.concat();
        turn(&mut values, kinds, 1.0);
        Self {
            values,
            words: words.len(),
            kinds,
        }
    }

    fn block(&self, word: usize, kind: usize) -> usize {
        (word * self.kinds + kind) * BLOCK
    }

    /// Gives `each` every pair within reach, and its logit.
    fn score(&self, mut each: impl FnMut(Pair, f32)) {
        let block = |word, kind| &self.values[self.block(word, kind)..][..BLOCK];
        for to in 0..self.words {
            let near = to.saturating_sub(REACH)..self.words.min(to + REACH + 1);
            for kind in 0..self.kinds {
                let (object, pair) = (block(to, kind), |from| Pair { from, to, kind });
                each(pair(None), object[IMPLIED]);
                for from in near.clone().filter(|&from| from != to) {
                    let features = block(from, kind)[QUERY].iter().zip(&object[KEY]);
                    let product: f32 = features.map(|(query, key)| query * key).sum();
                    each(pair(Some(from)), object[BIAS] + product);
                }
            }
        }
    }
}

/// Turns each word's queries and keys forwards, or back if `direction` is -1.
fn turn(values: &mut [f32], kinds: usize, direction: f32) {
    for (position, word) in values.chunks_mut(outputs(kinds.max(1))).enumerate() {
        let angles: [_; FEATURES / 2] = std::array::from_fn(|pair| {
            (direction * position as f32 * SLOWING.powi(pair as i32)).sin_cos()
        });
        for block in word.chunks_mut(BLOCK) {
            let (pairs, _) = block[QUERY.start..].as_chunks_mut();
            for ([x, y], (sin, cos)) in pairs.iter_mut().zip(angles.iter().cycle()) {
                (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
            }
        }
    }
}

fn sigmoid(logit: f32) -> f32 {
    (1.0 + (-logit).exp()).recip()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::noise;

    #[test]
    fn the_gradient_matches_differences() {
        let pair = |from, to, kind| Pair { from, to, kind };
        let marked = [
            (pair(Some(0), 2, 1), true),
            (pair(None, 3, 0), true),
            (pair(Some(3), 1, 0), false),
        ];
        let loss_of = |values: &[f32]| loss(&Vec::from_iter(values.chunks(outputs(2))), &marked);
        let values = noise(1, 4 * outputs(2));
        for (output, slope) in loss_of(&values).1.into_iter().enumerate() {
            let [ahead, behind] = [0.01, -0.01].map(|step| {
                let mut moved = values.clone();
                moved[output] += step;
                loss_of(&moved).0
            });
            assert!(((ahead - behind) / 0.02 - f64::from(slope)).abs() < 2e-3);
        }
    }

    #[test]
    fn a_score_depends_on_distance_and_not_on_place() {
        let (word, mut filler) = (noise(2, BLOCK), [0.0; BLOCK]);
        filler[..2].fill(-9.0);
        let probability = |before: usize, between: usize| {
            let gap = |words| vec![&filler[..]; words];
            let words = [gap(before), vec![&word], gap(between), vec![&word]].concat();
            let is_ours = |pair: &Pair| pair.from == Some(before) && pair.to == words.len() - 1;
            let link = decode(&words).into_iter().find(|(pair, _)| is_ours(pair));
            link.map_or(0.0, |(_, probability)| probability)
        };
        assert!((probability(0, 2) - probability(30, 2)).abs() < 1e-4);
        assert!((probability(0, 2) - probability(0, 5)).abs() > 1e-3);
        assert_eq!(probability(0, REACH), 0.0);
    }
}
