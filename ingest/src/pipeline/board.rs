//! The state of a run: which documents are in flight, and what a free thread should do next.

use std::collections::VecDeque;

use jiff::civil::Date;
use sha2::{Digest, Sha256};

use super::sentences::{Sentence, Sentences};
use super::{Event, Halt, Outcome, Place};
use crate::{Document, Report, Warning};

/// What a document in flight is taken to cost beside its bytes.
const OVERHEAD_BYTES: usize = 4 << 10;
/// The most that is delivered at once, which keeps a writer's transaction short.
const GROUP_BYTES: usize = 4 << 20;

/// What is known of a document from outside it, as from its feed. What it says itself comes first.
#[derive(Clone, Default)]
pub(crate) struct Hints {
    /// The name that says most about its format, if that is not its source.
    pub name: Option<String>,
    pub content_type: Option<String>,
    pub title: Option<String>,
    pub published: Option<Date>,
    pub warning: Option<Warning>,
}

/// A document as it enters the pipeline.
pub(crate) enum Content {
    File(Vec<u8>, Box<Hints>),
    JsonLine(Vec<u8>),
    Parsed(Document),
}

impl Content {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::File(bytes, _) | Self::JsonLine(bytes) => bytes,
            Self::Parsed(document) => document.text.as_bytes(),
        }
    }

    pub fn sha256(&self) -> String {
        hex::encode(Sha256::digest(self.bytes()))
    }
}

/// What identifies a document in flight.
pub(super) struct Ticket {
    /// Its position in the run.
    pub number: usize,
    pub source: String,
    pub sha256: String,
}

/// A document that has asked for the spans of its sentences.
pub(super) struct Waiting {
    pub ticket: Ticket,
    pub report: Report,
    pub sentences: Vec<Sentence>,
    /// How many of the first sentences are known to have their spans.
    answered: usize,
}

impl Waiting {
    fn is_answered(&mut self) -> bool {
        let rest = self.sentences[self.answered..].iter();
        self.answered += rest.take_while(|next| next.answer().is_some()).count();
        self.answered == self.sentences.len()
    }
}

pub(super) enum Job {
    Prepare,
    Parse(Ticket, Content),
    Tag(Vec<Sentence>),
    Finish(Box<Waiting>),
}

/// How far the tagger is from being usable.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Readiness {
    #[default]
    Unneeded,
    Wanted,
    Preparing,
    Ready,
}

struct Slot {
    place: Place,
    weight: usize,
    outcome: Option<Outcome>,
}

#[derive(Default)]
pub(super) struct Board {
    /// The documents that were admitted and are not delivered, in order.
    window: VecDeque<Slot>,
    /// The number of the first of them.
    first: usize,
    /// The memory that they take, roughly.
    pub weight: usize,
    /// How many at the front have their outcome, and their weight.
    settled: usize,
    settled_weight: usize,
    to_parse: VecDeque<(Ticket, Content)>,
    sentences: Sentences,
    waiting: Vec<Waiting>,
    to_finish: VecDeque<Waiting>,
    pub tagger: Readiness,
    /// How many tasks were given to the pool and have yet to take a job.
    pub summoned: usize,
    /// Whether no more documents will be admitted.
    pub is_complete: bool,
    pub error: Option<Halt>,
}

impl Board {
    /// Gives a document the next place in the order of delivery, and returns its number.
    pub fn admit(&mut self, place: Place) -> usize {
        self.weight += OVERHEAD_BYTES;
        self.window.push_back(Slot {
            place,
            weight: OVERHEAD_BYTES,
            outcome: None,
        });
        self.first + self.window.len() - 1
    }

    pub fn queue_parse(&mut self, ticket: Ticket, content: Content) {
        self.reweigh(ticket.number, content.bytes().len());
        self.to_parse.push_back((ticket, content));
        if self.tagger == Readiness::Unneeded {
            self.tagger = Readiness::Wanted;
        }
    }

    pub fn queue_tagging(&mut self, ticket: Ticket, report: Report, text_bytes: usize) {
        self.reweigh(ticket.number, text_bytes);
        let texts = report.sentences_to_tag();
        let sentences = texts.map(|text| self.sentences.request(text)).collect();
        let mut waiting = Waiting {
            ticket,
            report,
            sentences,
            answered: 0,
        };
        if waiting.is_answered() {
            self.to_finish.push_back(waiting);
        } else {
            self.waiting.push(waiting);
        }
    }

    /// Moves on the documents that have all their spans.
    pub fn collect_answers(&mut self) {
        let answered = self.waiting.extract_if(.., Waiting::is_answered);
        self.to_finish.extend(answered);
    }

    pub fn settle(&mut self, number: usize, outcome: Outcome) {
        self.window[number - self.first].outcome = Some(outcome);
        while let Some(slot) = self.window.get(self.settled)
            && slot.outcome.is_some()
        {
            self.settled_weight += slot.weight;
            self.settled += 1;
        }
    }

    fn reweigh(&mut self, number: usize, bytes: usize) {
        let slot = &mut self.window[number - self.first];
        self.weight = self.weight - slot.weight + OVERHEAD_BYTES + bytes;
        slot.weight = OVERHEAD_BYTES + bytes;
    }

    /// How many jobs could start now.
    pub fn jobs(&self, batch_bytes: usize) -> usize {
        self.to_parse.len()
            + match self.tagger {
                Readiness::Wanted => 1,
                Readiness::Ready => {
                    self.to_finish.len() + self.sentences.queued_bytes.div_ceil(batch_bytes)
                }
                _ => 0,
            }
    }

    /// The job that is nearest to the end of the pipeline, so that little is ever in flight. Only
    /// a batch that is not full waits for parsing, which may fill it.
    pub fn next_job(&mut self, batch_bytes: usize) -> Option<Job> {
        if self.tagger == Readiness::Wanted {
            self.tagger = Readiness::Preparing;
            return Some(Job::Prepare);
        }
        if self.tagger == Readiness::Ready {
            if let Some(waiting) = self.to_finish.pop_front() {
                return Some(Job::Finish(Box::new(waiting)));
            }
            let queued = self.sentences.queued_bytes;
            if queued >= batch_bytes || queued > 0 && self.to_parse.is_empty() {
                return Some(Job::Tag(self.sentences.take(batch_bytes)));
            }
        }
        let (ticket, content) = self.to_parse.pop_front()?;
        Some(Job::Parse(ticket, content))
    }

    pub fn has_settled(&self) -> bool {
        self.settled > 0
    }

    /// Whether nothing is gained by waiting for more to settle.
    pub fn is_due(&self) -> bool {
        self.settled_weight >= GROUP_BYTES || self.is_complete && self.settled == self.window.len()
    }

    /// Takes the next events, in order.
    pub fn take_settled(&mut self) -> Vec<Event> {
        let (mut events, mut taken) = (Vec::new(), 0);
        while taken < GROUP_BYTES
            && let Some(slot) = self.window.pop_front_if(|slot| slot.outcome.is_some())
        {
            taken += slot.weight;
            let place = slot.place;
            events.extend(slot.outcome.map(|outcome| Event { place, outcome }));
        }
        self.first += events.len();
        self.settled -= events.len();
        self.weight -= taken;
        self.settled_weight -= taken;
        events
    }
}
