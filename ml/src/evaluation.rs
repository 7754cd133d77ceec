//! Scores a tagger's spans against a corpus, by exact span and label.

use serde::Serialize;

use crate::corpus::Corpus;
use crate::{Result, Span, Tagger};

/// The counts for one label, or for all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Score {
    /// Spans found with the corpus's bounds and label.
    pub right: usize,
    /// Spans that the corpus marks.
    pub expected: usize,
    /// Spans that the tagger found.
    pub found: usize,
}

impl Score {
    /// The share of found spans that are right.
    pub fn precision(self) -> f64 {
        self.right as f64 / self.found.max(1) as f64
    }

    /// The share of expected spans that were found.
    pub fn recall(self) -> f64 {
        self.right as f64 / self.expected.max(1) as f64
    }

    /// The harmonic mean of the two.
    pub fn f1(self) -> f64 {
        2.0 * self.right as f64 / (self.expected + self.found).max(1) as f64
    }
}

/// How a tagger did on one corpus.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// The labels that the corpus marks completely.
    pub labels: Vec<String>,
    /// Counts of spans by expected label (row) and found label (column). The last row and column
    /// stand for no span with those bounds.
    pub confusion: Vec<Vec<usize>>,
}

impl Evaluation {
    pub(crate) fn new<'a>(corpus: &Corpus, found: impl Iterator<Item = &'a Vec<Span>>) -> Self {
        let none = corpus.labels.len();
        let index = |label: &str| corpus.labels.iter().position(|known| known == label);
        let mut confusion = vec![vec![0; none + 1]; none + 1];
        for (example, spans) in corpus.examples.iter().zip(found) {
            let scored = |span: &Span| Some((span.start, span.end, index(&span.label)?));
            let mut unmatched: Vec<_> = spans.iter().filter_map(scored).collect();
            for entity in &example.entities {
                let Some(expected) = index(&entity.label) else {
                    continue;
                };
                let same = unmatched
                    .iter()
                    .position(|s| (s.0, s.1) == (entity.start, entity.end));
                confusion[expected][same.map_or(none, |at| unmatched.swap_remove(at).2)] += 1;
            }
            unmatched
                .iter()
                .for_each(|&(.., label)| confusion[none][label] += 1);
        }
        Self {
            labels: corpus.labels.clone(),
            confusion,
        }
    }

    /// The score of each label, in the order of `labels`.
    pub fn scores(&self) -> impl Iterator<Item = Score> {
        (0..self.labels.len()).map(|label| Score {
            right: self.confusion[label][label],
            expected: self.confusion[label].iter().sum(),
            found: self.confusion.iter().map(|row| row[label]).sum(),
        })
    }

    /// The micro average: all labels' spans counted together.
    pub fn total(&self) -> Score {
        self.scores().fold(Score::default(), |sum, score| Score {
            right: sum.right + score.right,
            expected: sum.expected + score.expected,
            found: sum.found + score.found,
        })
    }
}

/// Scores the tagger alone, with none of the rules that extraction adds.
pub fn evaluate(tagger: &Tagger, corpus: &Corpus) -> Result<Evaluation> {
    Ok(Evaluation::new(corpus, tagger.tag(&corpus.texts())?.iter()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::{Entity, Example};

    #[test]
    fn only_the_exact_span_and_label_is_right() {
        let entity = |start, label: &str| Entity {
            start,
            end: start + 2,
            label: label.into(),
        };
        let span = |start, end, label: &str| Span {
            start,
            end,
            label: label.into(),
            confidence: 1.0,
        };
        let entities = vec![
            entity(0, "A"),
            entity(3, "A"),
            entity(6, "B"),
            entity(9, "Partial"),
        ];
        let example = Example {
            document: String::new(),
            text: "aa aa bb pp".into(),
            entities,
        };
        let labels = vec!["A".into(), "B".into()];
        let corpus = Corpus {
            name: String::new(),
            labels,
            examples: vec![example],
        };
        let found = [vec![
            span(0, 2, "A"),
            span(3, 5, "B"),
            span(6, 7, "B"),
            span(9, 11, "Partial"),
        ]];

        let evaluation = Evaluation::new(&corpus, found.iter());
        assert_eq!(evaluation.confusion, [[1, 1, 0], [0, 0, 1], [0, 1, 0]]);
        assert_eq!(
            evaluation.total(),
            Score {
                right: 1,
                expected: 3,
                found: 3
            }
        );
    }
}
