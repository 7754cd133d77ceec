//! Draws an epoch's sentences from the corpora, and turns them into sequences with targets.

use std::collections::BTreeMap;

use fastrand::Rng;
use rayon::prelude::*;

use super::Recipe;
use super::vary::Variation;
use crate::Result;
use crate::corpus::{Corpus, Example, MarkedLink};
use crate::encoder::{Batch, deal};
use crate::links::Pair;
use crate::tags::{Tag, TagSet};
use crate::text::{Piece, Tokenizer, Word};

/// One input of the encoder, with what it should answer.
pub struct Sequence {
    pub pieces: Vec<Piece>,
    /// The row of each word's first piece, and for each tag whether the word may have it.
    pub targets: Vec<(usize, Vec<bool>)>,
    /// The links among those words, each with whether it is sure; none if they are not marked.
    pub links: Option<Vec<(Pair, bool)>>,
}

impl Sequence {
    pub fn batch(sequences: &[Self]) -> Batch {
        let mut batch = Batch::default();
        for sequence in sequences {
            batch.push(sequence.pieces.iter().copied());
        }
        batch
    }
}

pub struct Sampler<'a> {
    recipe: &'a Recipe,
    corpora: &'a [Corpus],
    tokenizer: &'a Tokenizer,
    tags: &'a TagSet,
    link_kinds: &'a [String],
    variation: Variation<'a>,
    /// How many times as often a sentence with each label is drawn.
    boosts: BTreeMap<&'a str, f64>,
}

impl<'a> Sampler<'a> {
    pub fn new(
        recipe: &'a Recipe,
        corpora: &'a [Corpus],
        tokenizer: &'a Tokenizer,
        tags: &'a TagSet,
        link_kinds: &'a [String],
    ) -> Self {
        let mut boosts = BTreeMap::new();
        let entities = corpora
            .iter()
            .flat_map(|c| &c.examples)
            .flat_map(|e| &e.entities);
        for entity in entities.filter(|entity| tags.label_index(&entity.label).is_some()) {
            *boosts.entry(entity.label.as_str()).or_insert(0.0) += 1.0;
        }
        let commonest = boosts.values().copied().fold(0.0, f64::max);
        boosts
            .values_mut()
            .for_each(|count| *count = (commonest / *count).min(recipe.oversample));
        let variation = Variation::new(recipe, corpora, tokenizer.whole_words());
        Self {
            recipe,
            corpora,
            tokenizer,
            tags,
            link_kinds,
            variation,
            boosts,
        }
    }

    /// The batches of one epoch.
    pub fn draw(&self, rng: &mut Rng) -> Result<Vec<Vec<Sequence>>> {
        let mut drawn = Vec::new();
        for corpus in self.corpora {
            let share = self.recipe.share(&corpus.name);
            for example in &corpus.examples {
                let boosts = example
                    .entities
                    .iter()
                    .filter_map(|e| self.boosts.get(&*e.label));
                let times = boosts
                    .copied()
                    .reduce(f64::max)
                    .map_or(share.unnamed, |b| b * share.named);
                for _ in 0..(times + rng.f64()) as usize {
                    drawn.push((corpus, self.variation.vary(example, share.rename, rng)));
                }
            }
        }
        let encoded = drawn
            .par_iter()
            .map(|(corpus, example)| self.encode(corpus, example));
        let mut sequences: Vec<_> = encoded
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        rng.shuffle(&mut sequences);

        let or_any = |limit: usize| if limit == 0 { usize::MAX } else { limit };
        let by_tokens = deal(
            sequences,
            |s| s.pieces.len(),
            or_any(self.recipe.batch_tokens),
        );
        let by_count = |batch| deal(batch, |_| 1, or_any(self.recipe.batch_sentences));
        Ok(by_tokens.into_iter().flat_map(by_count).collect())
    }

    pub fn encode(&self, corpus: &Corpus, example: &Example) -> Result<Vec<Sequence>> {
        let sentence = self.tokenizer.encode(&example.text)?;
        // An unmarked word may still have a label that this corpus does not always mark.
        let may_go_unmarked = |tag: Tag| match tag {
            Tag::Outside => true,
            Tag::Begin(label) | Tag::Inside(label) => !corpus
                .labels
                .iter()
                .any(|known| **known == *self.tags.labels[label]),
        };
        let mut marked = vec![None; sentence.words.len()];
        for entity in &example.entities {
            let Some(label) = self.tags.label_index(&entity.label) else {
                continue;
            };
            let first = sentence
                .words
                .partition_point(|word| word.bytes.end <= entity.start);
            let end = sentence
                .words
                .partition_point(|word| word.bytes.start < entity.end);
            for (word, tag) in marked.iter_mut().enumerate().take(end).skip(first) {
                *tag = Some(if word == first {
                    Tag::Begin(label)
                } else {
                    Tag::Inside(label)
                });
            }
        }
        let allowed = |marked: Option<Tag>| {
            let allows = |&tag| marked.map_or_else(|| may_go_unmarked(tag), |marked| marked == tag);
            self.tags.tags.iter().map(allows).collect()
        };
        let sequences = sentence
            .windows(self.recipe.window)
            .into_iter()
            .map(|window| {
                let word_at = |piece| {
                    sentence
                        .words
                        .partition_point(|word| word.first_piece < piece)
                };
                let words = word_at(window.owned.start)..word_at(window.owned.end);
                let target = |word: usize| {
                    (
                        window.row_of(sentence.words[word].first_piece),
                        allowed(marked[word]),
                    )
                };
                Sequence {
                    pieces: self
                        .tokenizer
                        .sequence(&sentence.pieces[window.seen.clone()])
                        .collect(),
                    links: self.pairs(example, &sentence.words[words.clone()]),
                    targets: words.map(target).collect(),
                }
            });
        Ok(sequences
            .filter(|sequence| !sequence.targets.is_empty())
            .collect())
    }

    /// The example's links that have both ends among `words`.
    fn pairs(&self, example: &Example, words: &[Word]) -> Option<Vec<(Pair, bool)>> {
        let word_at = |byte: usize| words.iter().position(|word| word.bytes.contains(&byte));
        let pair = |link: &MarkedLink| {
            let from = match link.from {
                Some(from) => Some(word_at(from)?),
                None => None,
            };
            let kind = self.link_kinds.iter().position(|kind| *kind == link.kind)?;
            Some((
                Pair {
                    from,
                    to: word_at(link.to)?,
                    kind,
                },
                !link.doubtful,
            ))
        };
        Some(example.links.as_ref()?.iter().filter_map(pair).collect())
    }
}
