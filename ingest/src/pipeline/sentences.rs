//! The sentences on their way through the tagger, each of them once however often it is met.

use std::borrow::Borrow;
use std::collections::{HashSet, VecDeque};
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use quipu_ml::Answer;

/// Each of the two generations of remembered sentences takes about this much memory at most.
const GENERATION_BYTES: usize = 24 << 20;
/// What remembering a sentence costs beside its text.
const OVERHEAD_BYTES: usize = 128;

/// A sentence, with the tagger's answer once that is given.
#[derive(Clone)]
pub(super) struct Sentence(Arc<(Box<str>, OnceLock<Answer>)>);

impl Sentence {
    pub fn text(&self) -> &str {
        &self.0.0
    }

    pub fn answer(&self) -> Option<&Answer> {
        self.0.1.get()
    }

    pub fn settle(&self, answer: Answer) {
        self.0.1.get_or_init(|| answer);
    }
}

impl Borrow<str> for Sentence {
    fn borrow(&self) -> &str {
        self.text()
    }
}

impl Hash for Sentence {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text().hash(state);
    }
}

impl PartialEq for Sentence {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Sentence {}

/// The sentences that were met lately, and the queue of those that wait for the tagger.
///
/// When the newer generation is full the older is dropped. Boilerplate is met often enough to move
/// up before that.
#[derive(Default)]
pub(super) struct Sentences {
    newer: HashSet<Sentence>,
    newer_bytes: usize,
    older: HashSet<Sentence>,
    queue: VecDeque<Sentence>,
    pub queued_bytes: usize,
}

impl Sentences {
    /// The sentence with this text, which joins the queue unless it was met before.
    pub fn request(&mut self, text: &str) -> Sentence {
        if let Some(sentence) = self.newer.get(text) {
            return sentence.clone();
        }
        let sentence = self.older.take(text).unwrap_or_else(|| {
            let sentence = Sentence(Arc::new((text.into(), OnceLock::new())));
            self.queued_bytes += weight(&sentence);
            self.queue.push_back(sentence.clone());
            sentence
        });
        self.newer_bytes += text.len() + OVERHEAD_BYTES;
        self.newer.insert(sentence.clone());
        if self.newer_bytes > GENERATION_BYTES {
            self.older = std::mem::take(&mut self.newer);
            self.newer_bytes = 0;
        }
        sentence
    }

    /// Takes about this many bytes of sentences from the queue, the oldest first.
    pub fn take(&mut self, bytes: usize) -> Vec<Sentence> {
        let left = self.queued_bytes.saturating_sub(bytes);
        let mut batch = Vec::new();
        while self.queued_bytes > left
            && let Some(sentence) = self.queue.pop_front()
        {
            self.queued_bytes -= weight(&sentence);
            batch.push(sentence);
        }
        batch
    }
}

/// Never zero, so that a queue with no bytes is empty.
fn weight(sentence: &Sentence) -> usize {
    sentence.text().len() + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_bounded_and_what_recurs_is_kept() {
        let mut sentences = Sentences::default();
        let long = |number: usize| format!("{number}{}", " word".repeat(200_000));
        let mut footers = 0;
        for number in 0..60 {
            sentences.request(&long(number));
            sentences.request("All rights reserved.");
            let batch = sentences.take(usize::MAX);
            footers += batch.iter().filter(|s| s.text().len() < 99).count();
        }
        assert_eq!(footers, 1);
        sentences.request(&long(0));
        assert_eq!(sentences.take(1).len(), 1);
    }
}
