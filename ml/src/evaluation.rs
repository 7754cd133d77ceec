//! Scores a tagger against a corpus: spans by their exact bounds and label, links by their ends and kind.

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

impl std::iter::Sum for Score {
    fn sum<I: Iterator<Item = Self>>(scores: I) -> Self {
        scores.fold(Self::default(), |sum, score| Self {
            right: sum.right + score.right,
            expected: sum.expected + score.expected,
            found: sum.found + score.found,
        })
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
        self.scores().sum()
    }
}

/// Scores the tagger alone, with none of the rules that extraction adds.
pub fn evaluate(tagger: &Tagger, corpus: &Corpus) -> Result<Evaluation> {
    Ok(Evaluation::new(corpus, tagger.tag(&corpus.texts())?.iter()))
}

/// Scores each kind of link that both the tagger and the corpus have. A link is found if it is
/// more likely than not.
pub fn evaluate_links(tagger: &Tagger, corpus: &Corpus) -> Result<Vec<(String, Score)>> {
    let kinds = tagger.link_kinds().iter();
    let kinds = kinds.filter(|&kind| corpus.link_kinds().any(|marked| **marked == **kind));
    let mut scores: Vec<_> = kinds
        .map(|kind| (kind.to_string(), Score::default()))
        .collect();
    if scores.is_empty() {
        return Ok(scores);
    }
    let examples = corpus.examples.iter();
    let (texts, marked): (Vec<_>, Vec<_>) = examples
        .filter_map(|example| Some((example.text.as_str(), example.links.as_ref()?)))
        .unzip();
    for (answer, marked) in tagger.read(&texts)?.iter().zip(marked) {
        for (kind, score) in &mut scores {
            let marked = || marked.iter().filter(|link| link.kind == *kind);
            score.expected += marked().filter(|link| !link.doubtful).count();
            let found = answer.links.iter();
            for link in found.filter(|link| *link.kind == **kind && link.probability > 0.5) {
                let same = marked().find(|marked| (marked.from, marked.to) == (link.from, link.to));
                score.right += usize::from(same.is_some_and(|same| !same.doubtful));
                score.found += usize::from(same.is_none_or(|same| !same.doubtful));
            }
        }
    }
    Ok(scores)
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
            text: "aa aa bb pp".into(),
            entities,
            ..Example::default()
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
