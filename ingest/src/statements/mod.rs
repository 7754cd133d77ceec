//! Decides which facts a report states, by rules for its wording and by the model's links.
//! Two names in a sentence are not yet a fact.

mod confidence;
mod facts;
mod focus;
mod grammar;
mod indicators;
mod model;
mod origin;
mod reading;
mod stance;
mod topic;
mod wording;

use quipu_knowledge::Statement;
use quipu_ml::Answer;
use rustc_hash::FxHashMap;

use self::facts::{Fact, Facts, Link, Witness};
use self::focus::Focus;
use self::indicators::Indicators;
use self::reading::Reading;
use self::topic::Topic;
use crate::entities::{Found, rounded};
use crate::text::sentences::Sentence;

/// The statements of a report, in text order. A tentative mention that one needs becomes firm.
///
/// `answers` has the tagger's answer for each sentence that it saw.
pub fn find(
    text: &str,
    sentences: &[Sentence],
    answers: &[Option<&Answer>],
    mentions: &mut [Found],
) -> Vec<Statement> {
    if !mentions.iter().any(|found| found.label.is_named()) {
        return Vec::new();
    }
    let mut firsts = FxHashMap::default();
    let entities: Vec<_> = mentions
        .iter()
        .enumerate()
        .map(|(index, found)| *firsts.entry((found.label, &found.name)).or_insert(index))
        .collect();
    let mut readings: Vec<_> = sentences
        .iter()
        .enumerate()
        .map(|(number, sentence)| Reading::new(text, number, sentence, mentions, answers[number]))
        .collect();
    readings.iter_mut().for_each(model::dismiss);
    let mut facts = Facts::new(mentions, &entities);
    for reading in &mut readings {
        wording::aliases(reading, &mut facts);
        model::aliases(reading, &mut facts);
    }
    let topic = Topic::new(&readings, &facts);
    let mut focus = Focus::new(&topic);
    let mut indicators = Indicators::new(text, mentions, &topic);
    for reading in &mut readings {
        focus.resolve(reading);
        if reading.is_assertion() {
            wording::later_aliases(reading, &mut facts);
            model::later_aliases(reading, &mut facts);
            wording::relations(reading, &focus, &mut facts);
            origin::find(reading, &mut facts);
            model::relations(reading, &focus, &mut facts);
        }
        indicators.read(reading, &mut facts);
        focus.follow(reading);
    }
    topic.imply(&readings, &mut facts);

    let mut found: Vec<_> = facts.believed().collect();
    found.sort_by_key(|(fact, _)| fact.sentence);
    let statement = |&(fact, confidence): &(&Fact, f32)| {
        let (subject, object, sentence) = (
            &mentions[fact.subject],
            &mentions[fact.object],
            &sentences[fact.sentence],
        );
        Statement {
            subject: subject.name.clone(),
            subject_label: subject.label.as_str().into(),
            relation: fact.relation.into(),
            object: object.name.clone(),
            object_label: object.label.as_str().into(),
            confidence: rounded(confidence),
            sentence: text[sentence.range.clone()].to_owned(),
            page: sentence.page,
        }
    };
    let statements = found.iter().map(statement).collect();
    for object in Vec::from_iter(found.iter().map(|(fact, _)| fact.object)) {
        mentions[object].tentative = false;
    }
    statements
}
