//! Settles the names of actors, malware, tools and campaigns across one report.
//!
//! The tagger sees a sentence at a time. Here its spans, and the wording around each occurrence of
//! a name, are weighed together; a name that is believed is then found everywhere, under one label.

mod proposals;
mod verdict;

use std::collections::BTreeMap;
use std::ops::Range;

use self::proposals::{places, propose};
use self::verdict::settle;
use super::cues::{self, Hint};
use super::gazetteer::Gazetteer;
use super::spelling::key;
use super::{Claims, Found, Label};
use crate::text::sentences::Sentence;
use crate::text::tokens::Token;

/// A name is believed when the report's support for it comes to this much. A long report has many
/// chances to repeat a name and many to mislead the tagger, so there it needs more.
const LEAST_SUPPORT: f32 = 0.45;
const LEAST_SUPPORT_AT_LENGTH: f32 = 0.7;
const LONG_REPORT_SENTENCES: usize = 30;
/// What counts against a name: a place where the tagger saw it and took it for none, and wording
/// that makes it something else.
const PASSED_OVER: f32 = 0.15;
const BYSTANDER: f32 = 2.0;

/// One place where a proposed name is written.
struct Occurrence {
    range: Range<usize>,
    /// The label proposed at this place, and how surely.
    proposal: Option<(Label, f32)>,
    /// What the wording here says.
    hint: Option<Hint>,
    /// What the names beside it say.
    company: Vec<Hint>,
    /// What this place counts against its being a name.
    doubt: f32,
    /// Whether its capital is its own: not a sentence's, a heading's or a longer name's.
    stands_out: bool,
    /// Whether it is used, or attacks, as only a threat would be or would.
    acts: bool,
}

/// Claims every mention of a threat.
pub(super) fn claim(
    text: &str,
    sentences: &[Sentence],
    tagged: Vec<Found>,
    listed: Vec<Found>,
    gazetteer: &Gazetteer,
    claims: &mut Claims,
) {
    let (listed, everyday): (Vec<_>, Vec<_>) =
        listed.into_iter().partition(|found| found.confidence > 0.0);
    let proposals = propose(text, sentences, tagged, listed, claims);
    let mut places = places(text, &proposals, claims);
    for place in everyday
        .into_iter()
        .filter(|place| claims.is_free(&place.range))
    {
        places.claim(place);
    }
    let mut names = BTreeMap::<String, Vec<Occurrence>>::new();
    for occurrence in read_around(text, sentences, &places) {
        names
            .entry(key(&text[occurrence.range.clone()]))
            .or_default()
            .push(occurrence);
    }
    let least = if sentences.len() > LONG_REPORT_SENTENCES {
        LEAST_SUPPORT_AT_LENGTH
    } else {
        LEAST_SUPPORT
    };
    for (key, occurrences) in &names {
        for found in settle(text, occurrences, gazetteer.known(key), least) {
            if !gazetteer.is_rejected(key, found.label) {
                claims.claim(found);
            }
        }
    }
}

/// Each of `places`, with what its sentence says of it.
fn read_around(text: &str, sentences: &[Sentence], places: &Claims) -> Vec<Occurrence> {
    let proposal = |token: &Token<'_>| {
        let found = &places.0[&token.mention?];
        (found.confidence > 0.0).then_some((found.label, found.confidence))
    };
    let mut occurrences = Vec::new();
    for (number, sentence) in sentences.iter().enumerate() {
        if places.0.range(sentence.range.clone()).next().is_none() {
            continue;
        }
        let tokens = places.tokens(text, sentence);
        let next = sentences
            .get(number + 1)
            .map_or("", |next| &text[next.range.clone()]);
        let mut company = vec![Vec::new(); tokens.len()];
        for (one, other, weight) in cues::alike(&tokens) {
            for (from, to) in [(one, other), (other, one)] {
                company[to].extend(proposal(&tokens[from]).map(|(label, confidence)| Hint {
                    label,
                    weight: weight * confidence,
                }));
            }
        }
        for ((index, token), company) in tokens
            .iter()
            .enumerate()
            .zip(company)
            .filter(|((_, token), _)| token.mention.is_some())
        {
            let hint = cues::hint(&tokens, index, next);
            let doubt =
                if cues::is_bystander(&tokens[index + 1..]) || cues::is_company(&tokens[..index]) {
                    BYSTANDER
                } else if sentence.is_prose && proposal(token).is_none() {
                    PASSED_OVER
                } else {
                    0.0
                };
            occurrences.push(Occurrence {
                range: token.range(),
                proposal: proposal(token),
                hint,
                company,
                doubt,
                stands_out: cues::stands_out(&tokens, index),
                acts: cues::acts(&tokens, index),
            });
        }
    }
    occurrences
}
