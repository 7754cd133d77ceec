//! BIO tags, and the decoding of their logits into labelled runs of words.

use std::ops::Range;
use std::sync::Arc;

/// What one output of the head says of a word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tag {
    Outside,
    Begin(usize),
    Inside(usize),
}

/// Words that form one name.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub words: Range<usize>,
    pub label: usize,
    pub confidence: f32,
}

/// The meaning of each output of a head.
#[derive(Clone, Debug)]
pub struct TagSet {
    pub labels: Vec<Arc<str>>,
    pub tags: Vec<Tag>,
}

impl TagSet {
    /// The tag names for these labels: `O` first, then `B-` and `I-` of each.
    pub fn names_for(labels: &[String]) -> Vec<String> {
        let tagged = labels
            .iter()
            .flat_map(|label| [format!("B-{label}"), format!("I-{label}")]);
        ["O".to_owned()].into_iter().chain(tagged).collect()
    }

    pub fn parse(names: &[String]) -> Self {
        let mut set = Self {
            labels: Vec::new(),
            tags: Vec::new(),
        };
        for name in names {
            let tag = match name.split_once('-') {
                Some(("B", label)) => Tag::Begin(set.intern(label)),
                Some(("I", label)) => Tag::Inside(set.intern(label)),
                _ if name == "O" => Tag::Outside,
                _ => Tag::Inside(set.intern(name)),
            };
            set.tags.push(tag);
        }
        set
    }

    fn intern(&mut self, label: &str) -> usize {
        self.label_index(label).unwrap_or_else(|| {
            self.labels.push(label.into());
            self.labels.len() - 1
        })
    }

    pub fn label_index(&self, label: &str) -> Option<usize> {
        self.labels.iter().position(|known| &**known == label)
    }

    /// The logits of a word that is surely no name.
    pub fn outside_logits(&self) -> Vec<f32> {
        let logit = |&tag| if tag == Tag::Outside { 30.0 } else { 0.0 };
        self.tags.iter().map(logit).collect()
    }

    /// The probability that a word with these logits is part of a name.
    pub fn probability_of_name(&self, logits: &[f32]) -> f32 {
        let labels = 0..self.labels.len();
        labels.map(|label| self.probability_of(label, logits)).sum()
    }

    /// The likeliest names in a sentence, from each word's logits.
    pub fn decode(&self, logits: &[&[f32]]) -> Vec<Run> {
        let mut runs: Vec<Run> = Vec::new();
        if logits
            .iter()
            .all(|row| self.tags[arg_max(row.iter().copied())] == Tag::Outside)
        {
            return runs;
        }
        for (word, tag) in self.best_path(logits).into_iter().enumerate() {
            let (Tag::Begin(label) | Tag::Inside(label)) = tag else {
                continue;
            };
            let confidence = self.probability_of(label, logits[word]);
            match runs.last_mut() {
                Some(run) if tag == Tag::Inside(run.label) && run.words.end == word => {
                    run.words.end += 1;
                    run.confidence = run.confidence.min(confidence);
                }
                _ => runs.push(Run {
                    words: word..word + 1,
                    label,
                    confidence,
                }),
            }
        }
        runs
    }

    /// Viterbi decoding in which `I-X` only continues an `X`.
    fn best_path(&self, logits: &[&[f32]]) -> Vec<Tag> {
        let width = self.tags.len();
        // The two tags that each may follow, or none where it may follow anything.
        let needs: Vec<Option<[usize; 2]>> = (0..width)
            .map(|index| {
                let Tag::Inside(label) = self.tags[index] else {
                    return None;
                };
                let begin = self.tags.iter().position(|&tag| tag == Tag::Begin(label))?;
                Some([begin, index])
            })
            .collect();
        let mut scores: Vec<f32> = (self.tags.iter())
            .map(|&tag| {
                if tag == Tag::Outside {
                    0.0
                } else {
                    f32::NEG_INFINITY
                }
            })
            .collect();
        let mut came_from = Vec::with_capacity(logits.len() * width);
        for row in logits {
            let best = arg_max(scores.iter().copied());
            came_from.extend(needs.iter().map(|need| match *need {
                Some([begin, inside]) if scores[begin] >= scores[inside] => begin,
                Some([_, inside]) => inside,
                None => best,
            }));
            let sources = &came_from[came_from.len() - width..];
            scores = sources
                .iter()
                .zip(*row)
                .map(|(&from, logit)| scores[from] + logit)
                .collect();
        }
        let mut tag = arg_max(scores.into_iter());
        let mut path = vec![Tag::Outside; logits.len()];
        for (word, sources) in came_from.chunks(width).enumerate().rev() {
            path[word] = self.tags[tag];
            tag = sources[tag];
        }
        path
    }

    fn probability_of(&self, label: usize, logits: &[f32]) -> f32 {
        let top = logits.iter().copied().fold(f32::MIN, f32::max);
        let (mut own, mut all) = (0.0, 0.0);
        for (&tag, logit) in self.tags.iter().zip(logits) {
            let weight = (logit - top).exp();
            all += weight;
            if tag == Tag::Begin(label) || tag == Tag::Inside(label) {
                own += weight;
            }
        }
        own / all
    }
}

fn arg_max(values: impl Iterator<Item = f32>) -> usize {
    values
        .enumerate()
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map_or(0, |(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(rows: &[[f32; 5]]) -> Vec<(Range<usize>, usize)> {
        let set = TagSet::parse(&TagSet::names_for(&["Actor".into(), "Malware".into()]));
        let rows: Vec<&[f32]> = rows.iter().map(|row| &row[..]).collect();
        set.decode(&rows)
            .into_iter()
            .map(|run| (run.words, run.label))
            .collect()
    }

    #[test]
    fn a_name_keeps_one_label_when_its_words_disagree() {
        let rows = [
            [0., 5., 0., 4., 0.],
            [0., 0., 1., 0., 6.],
            [9., 0., 0., 0., 0.],
        ];
        assert_eq!(decode(&rows), [(0..2, 1)]);
    }

    #[test]
    fn neighbouring_names_stay_apart() {
        let rows = [
            [0., 9., 0., 0., 0.],
            [0., 9., 0., 0., 0.],
            [0., 0., 9., 0., 0.],
        ];
        assert_eq!(decode(&rows), [(0..1, 0), (1..3, 0)]);
    }

    #[test]
    fn a_continuation_of_nothing_is_no_name() {
        assert_eq!(decode(&[[5., 0., 0., 0., 0.], [3., 0., 4., 0., 0.]]), []);
    }
}
