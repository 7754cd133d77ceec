//! Finds the organisations that a sentence names as victims.

use quipu_knowledge::vocabulary;

use super::cues::proper_words;
use super::{Claims, Found, Label};
use crate::text::lexicon::{self, Class};
use crate::text::sentences::Sentence;
use crate::text::tokens::Token;

const BY_WORDING: f32 = 0.9;
/// What is done to an organisation, and seldom to a product or a machine.
const HARMS: &str = "breached hacked attacked extorted robbed";

/// Claims the victims that are named in a sentence with a threat.
pub(super) fn claim(text: &str, sentences: &[Sentence], claims: &mut Claims) {
    for sentence in sentences.iter().filter(|sentence| sentence.is_prose) {
        let mut within = claims.0.range(sentence.range.clone());
        if within.any(|(_, found)| found.label.is_named()) {
            let victims = named(text, &claims.tokens(text, sentence));
            victims.into_iter().for_each(|victim| claims.claim(victim));
        }
    }
}

/// The names in "X breached Acme and Initech" and "Acme was hacked". Each is a mention only if a
/// statement needs it.
fn named(text: &str, tokens: &[Token<'_>]) -> Vec<Found> {
    let mut found = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let opens_list = token.is(HARMS)
            || token.is("include included includes")
                && tokens[..index]
                    .iter()
                    .rev()
                    .take(4)
                    .any(|noun| noun.is("victims"))
            || token.is("from")
                && tokens[..index]
                    .iter()
                    .rev()
                    .take(3)
                    .any(|verb| verb.is("steal stole"));
        if opens_list {
            list(text, &tokens[index + 1..], &mut found);
        }
    }
    let subject = proper_words(tokens);
    let predicate = &tokens[subject.len()..];
    let verb = predicate.iter().position(|token| !token.is_auxiliary());
    if verb.is_some_and(|verb| {
        predicate[..verb].iter().any(|be| be.has(Class::BE)) && predicate[verb].is(HARMS)
    }) {
        found.extend(organisation(text, subject));
    }
    found
}

fn list(text: &str, mut tokens: &[Token<'_>], found: &mut Vec<Found>) {
    loop {
        tokens = &tokens[tokens
            .iter()
            .take(1)
            .filter(|token| token.is("the"))
            .count()..];
        let name = proper_words(tokens);
        let rest = &tokens[name.len()..];
        let ends_phrase = rest.first().is_none_or(|next| {
            !next.is_word() && !next.is_possessive()
                || next.has(Class::FUNCTION) && !next.is_auxiliary()
        });
        if name.is_empty() || !ends_phrase {
            return;
        }
        found.extend(organisation(text, name));
        match rest
            .iter()
            .take(2)
            .take_while(|token| token.separates())
            .count()
        {
            0 => return,
            separators => tokens = &rest[separators..],
        }
    }
}

/// The words as a victim's name, unless they only describe one, as "Korean Banks" does.
fn organisation(text: &str, words: &[Token<'_>]) -> Option<Found> {
    let range = words.first()?.start..words.last()?.range().end;
    let written = text[range.clone()]
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let is_term = |words: &str| {
        vocabulary::place(words)
            .or(vocabulary::sector(words))
            .is_some()
    };
    let is_described = is_term(&written)
        || words.len() > 1 && lexicon::is_product(&written)
        || words
            .iter()
            .all(|word| !word.class.is_empty() || is_term(word.text))
        || words.len() > 1
            && words
                .last()
                .is_some_and(|last| last.has(Class::ORGANISATION | Class::INDUSTRY));
    (words.len() <= 4 && !is_described).then(|| Found {
        tentative: true,
        ..Found::new(range, Label::Target, written, BY_WORDING)
    })
}
