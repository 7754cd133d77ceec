//! Fills in, with another model's help, the labels that a corpus does not mark.
//!
//! The teacher's answers are pooled over each document, where a name recurs with one meaning.
//! That makes them better than its answer for any one sentence, so even its equal gains from them.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::corpus::{Corpus, Entity, Example};
use crate::{Result, Span, Tagger};

/// A name is marked everywhere when the teacher's mean confidence over its occurrences is this high,
const SURE: f32 = 0.55;
/// and nowhere when it is below this. Sentences with a name in between are left out.
const DOUBTFUL: f32 = 0.25;

/// Makes `corpus` complete for all of `labels`. What it already marks stays as it is.
pub fn fill_gaps(corpus: &mut Corpus, labels: &[String], teacher: &Tagger) -> Result<()> {
    let is_taught = |label: &&String| teacher.labels().iter().any(|known| **known == ***label);
    let gaps: Vec<_> = labels
        .iter()
        .filter(is_taught)
        .filter(|l| !corpus.labels.contains(l))
        .cloned()
        .collect();
    if gaps.is_empty() {
        return Ok(());
    }
    let answers = teacher.tag(&corpus.texts())?;
    let mut documents: BTreeMap<String, Vec<(Example, Vec<Span>)>> = BTreeMap::new();
    for (example, mut spans) in std::mem::take(&mut corpus.examples)
        .into_iter()
        .zip(answers)
    {
        spans.retain(|span| gaps.iter().any(|gap| **gap == *span.label));
        documents
            .entry(example.document.clone())
            .or_default()
            .push((example, spans));
    }
    corpus.examples = documents.into_values().flat_map(label_document).collect();
    corpus.labels.extend(gaps);
    Ok(())
}

fn label_document(sentences: Vec<(Example, Vec<Span>)>) -> Vec<Example> {
    let mut votes: BTreeMap<&str, BTreeMap<&str, f32>> = BTreeMap::new();
    for (example, spans) in &sentences {
        for span in spans {
            let name = &example.text[span.start..span.end];
            *votes
                .entry(name)
                .or_default()
                .entry(&span.label)
                .or_default() += span.confidence;
        }
    }
    let mut votes = Vec::from_iter(votes);
    votes.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));

    let mut labelled: Vec<_> = sentences
        .iter()
        .map(|(example, _)| Some(example.clone()))
        .collect();
    for (name, votes) in votes {
        let count = labelled
            .iter()
            .flatten()
            .map(|e| free_places(e, name).len())
            .sum::<usize>();
        let mean = |total: f32| total / count.max(1) as f32;
        let Some((label, &best)) = votes.iter().max_by(|a, b| a.1.total_cmp(b.1)) else {
            continue;
        };
        for slot in &mut labelled {
            let Some(example) = slot else { continue };
            let places = free_places(example, name);
            if mean(best) >= SURE {
                let entity = |Range { start, end }| Entity {
                    start,
                    end,
                    label: label.to_string(),
                };
                example.entities.extend(places.into_iter().map(entity));
                example.entities.sort();
            } else if mean(votes.values().sum()) >= DOUBTFUL && !places.is_empty() {
                *slot = None;
            }
        }
    }
    labelled.into_iter().flatten().collect()
}

/// Where `name` stands as whole words, outside any marked entity.
fn free_places(example: &Example, name: &str) -> Vec<Range<usize>> {
    let Example { text, entities, .. } = example;
    let places = text
        .match_indices(name)
        .map(|(start, _)| start..start + name.len());
    let is_free = |place: &Range<usize>| {
        !text[..place.start].ends_with(char::is_alphanumeric)
            && !text[place.end..].starts_with(char::is_alphanumeric)
            && entities
                .iter()
                .all(|entity| entity.end <= place.start || place.end <= entity.start)
    };
    places.filter(is_free).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_marked_everywhere_or_nowhere_or_its_sentences_are_dropped() {
        let sentence = |text: &str, confidence: f32| {
            let example = Example {
                text: text.into(),
                ..Example::default()
            };
            let span = Span {
                start: 0,
                end: 3,
                label: "M".into(),
                confidence,
            };
            (
                example,
                if confidence > 0.0 {
                    vec![span]
                } else {
                    Vec::new()
                },
            )
        };
        let labelled = label_document(vec![
            sentence("Zed runs", 1.0),
            sentence("Zed hides", 0.9),
            sentence("by Zed, not Zedd", 0.0),
            sentence("The end of The day, The", 0.6),
            sentence("Odd one", 0.4),
        ]);
        let starts = |e: &Example| Vec::from_iter(e.entities.iter().map(|entity| entity.start));
        assert_eq!(
            Vec::from_iter(labelled.iter().map(starts)),
            [vec![0], vec![0], vec![3], vec![]]
        );
    }
}
