//! A document on its way to evidence: divided into sentences, and waiting for the tagger's answers.

use quipu_knowledge::ReportEvidence;
use quipu_ml::Answer;
use serde::Serialize;

pub use crate::entities::Gazetteer;
use crate::entities::{self, Found, Label};
use crate::text::language;
use crate::text::sentences::{self, Sentence};
use crate::{Document, Warning, statements};

/// A document that is ready for the tagger.
#[derive(Debug)]
pub struct Report {
    document: Document,
    observables: Vec<Found>,
    /// None, if the text is not English.
    sentences: Vec<Sentence>,
}

impl Report {
    /// Finds the document's indicators and sentences.
    pub fn new(mut document: Document) -> Self {
        let text = &document.text;
        let observables = entities::find_observables(text);
        let whole: Vec<_> = observables
            .iter()
            .map(|found| found.range.clone())
            .collect();
        let mut sentences = sentences::split(text, &whole);
        if let Some(language) = language::foreign(
            sentences
                .iter()
                .map(|sentence| &text[sentence.range.clone()]),
        ) {
            document.warnings.push(Warning::UnknownLanguage(language));
            sentences.clear();
        }
        Self {
            document,
            observables,
            sentences,
        }
    }

    /// The sentences that the tagger should see: not code, hex dumps or lists of indicators.
    pub fn sentences_to_tag(&self) -> impl Iterator<Item = &str> {
        self.prose()
            .map(|sentence| sentence.to_tag(&self.document.text))
    }

    /// What the evidence will lack.
    pub fn warnings(&self) -> &[Warning] {
        &self.document.warnings
    }

    /// Finds the mentions and statements. It takes from `answers` one for each of
    /// [`sentences_to_tag`](Self::sentences_to_tag).
    pub fn into_evidence<'a>(
        self,
        source: String,
        sha256: String,
        answers: impl IntoIterator<Item = &'a Answer>,
        gazetteer: &Gazetteer,
    ) -> ReportEvidence {
        let text = &self.document.text;
        let mut answers = answers.into_iter();
        let answer_for = |sentence: &Sentence| sentence.is_prose.then(|| answers.next()).flatten();
        let answers: Vec<_> = self.sentences.iter().map(answer_for).collect();
        let tagged = self
            .sentences
            .iter()
            .zip(&answers)
            .flat_map(|(sentence, answer)| {
                let spans = answer.iter().flat_map(|answer| &answer.spans);
                spans.filter_map(|span| Found::from_span(text, sentence, span))
            });
        let mut mentions = entities::find_mentions(
            text,
            &self.sentences,
            &self.observables,
            tagged.collect(),
            gazetteer,
        );
        let triples = statements::find(text, &self.sentences, &answers, &mut mentions);
        let entities = mentions
            .into_iter()
            .filter(|found| !found.tentative)
            .map(Found::into_mention)
            .collect();
        let Document {
            text,
            title,
            published,
            tlp,
            ..
        } = self.document;
        ReportEvidence {
            source,
            sha256,
            title,
            published,
            tlp,
            text,
            entities,
            triples,
        }
    }

    fn prose(&self) -> impl Iterator<Item = &Sentence> {
        self.sentences.iter().filter(|sentence| sentence.is_prose)
    }
}

/// A sentence with its names marked: a line of a corpus for training a tagger.
#[derive(Debug, Serialize)]
pub struct MarkedSentence<'a> {
    doc: &'a str,
    text: &'a str,
    entities: Vec<Mark<'a>>,
}

#[derive(Debug, Serialize)]
struct Mark<'a> {
    start: usize,
    end: usize,
    label: &'a str,
}

/// The sentences of a report that a tagger would see, with the mentions that it could learn.
pub fn marked_sentences(evidence: &ReportEvidence) -> Vec<MarkedSentence<'_>> {
    let report = Report::new(Document::from_text(evidence.text.clone()));
    let mentions = &evidence.entities;
    let marked = report.prose().map(|Sentence { range, .. }| {
        let first = mentions.partition_point(|mention| mention.start < range.start);
        let within = mentions[first..]
            .iter()
            .take_while(|mention| mention.end <= range.end);
        let learnable = within.filter(|mention| Label::tagged(&mention.label).is_some());
        let marks = learnable.map(|mention| Mark {
            start: mention.start - range.start,
            end: mention.end - range.start,
            label: &mention.label,
        });
        MarkedSentence {
            doc: &evidence.sha256,
            text: &evidence.text[range.clone()],
            entities: marks.collect(),
        }
    });
    marked.collect()
}
