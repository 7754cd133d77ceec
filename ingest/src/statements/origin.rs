//! The rules for where an actor is from, which is not where its victims are.

use super::grammar::is_barrier;
use super::reading::{Reading, Referent};
use super::{Facts, Link, Witness};
use crate::entities::Label;
use crate::text::lexicon::Class;

const STATED: f32 = 0.88;

/// Records the origins that a sentence gives.
pub fn find(reading: &Reading<'_>, facts: &mut Facts<'_>) {
    for (index, place) in reading
        .named()
        .filter(|&(index, place)| place.label == Label::Location && !reading.is_scenery(index))
    {
        let noun = described_actor(reading, index);
        let described =
            noun.and_then(|noun| named_at(reading, noun).or_else(|| apposed(reading, index)));
        // "X is attributed to Ruritania's Y" places both.
        let cue =
            cue_before(reading, index).filter(|_| noun.is_none() || reading.is(index + 1, "'s ’s"));
        for actor in described
            .into_iter()
            .chain(cue.and_then(|cue| subject_of(reading, cue)))
        {
            facts.add(
                reading,
                (actor, Link::Origin, place),
                Witness::Wording,
                STATED,
            );
        }
    }
}

/// The noun or name of an actor that the place at `index` describes: "Iranian hackers",
/// "China-based X".
pub fn described_actor(reading: &Reading<'_>, index: usize) -> Option<usize> {
    if !reading.is_modifier(index)
        && !reading.has(index + 1, Class::ORIGIN)
        && !reading.is(index + 1, "'s ’s")
    {
        return None;
    }
    for (at, token) in reading.after(index).take(7) {
        let is_actor_noun = token.has(Class::ACTOR) && !token.has(Class::ORGANISATION);
        if is_actor_noun || token.mention.is_some() && reading.label(at) == Some(Label::ThreatActor)
        {
            return Some(at);
        }
        // "Russian government hackers" are Russian, and "Tibetan activist groups" are victims.
        let is_state = token.mention.is_some_and(|mention| {
            matches!(&*reading.mentions[mention].name, "government" | "defense")
        }) && !reading.is(at + 1, "groups");
        let ends_phrase = !token.is_word() && !token.is_possessive()
            || token.has(
                Class::FUNCTION
                    | Class::SCENERY
                    | Class::ORGANISATION
                    | Class::TARGET
                    | Class::REPORTER,
            );
        if ends_phrase || token.mention.is_some() && !is_state {
            return None;
        }
    }
    None
}

/// The actor that the noun at `noun` stands for, or that is named right after it: "… group
/// known as X".
fn named_at(reading: &Reading<'_>, noun: usize) -> Option<Referent> {
    let is_actor = |referent: &Referent| referent.label == Label::ThreatActor;
    let leads_on = |index: usize| {
        let token = &reading.tokens[index];
        token.has(Class::ACTOR | Class::NAMING)
            || token.is_auxiliary()
            || token.is(", as to we that which the such like from (")
    };
    let name = (noun..reading.tokens.len())
        .take(8)
        .find(|&index| reading.tokens[index].mention.is_some() || !leads_on(index));
    let named = name
        .filter(|&name| reading.tokens[name].mention.is_some())
        .and_then(|name| reading.referents[name])
        .filter(is_actor);
    named.or_else(|| {
        (noun..name.unwrap_or(noun + 1))
            .find_map(|index| reading.referents[index])
            .filter(is_actor)
    })
}

/// The actor that the phrase with the place at `index` is said of: "X, a Chinese group", "X is …".
fn apposed(reading: &Reading<'_>, index: usize) -> Option<Referent> {
    let (article, _) = reading
        .before(index)
        .take(6)
        .find(|(_, token)| token.has(Class::FUNCTION))
        .filter(|(_, token)| token.is("a an the"))?;
    let is_linked = reading.is(article.wrapping_sub(1), ", to as")
        || reading.has(article.wrapping_sub(1), Class::BE);
    subject_of(reading, article).filter(|_| is_linked)
}

/// The word that makes the place at `index` a home: "based in", "operating out of", "backed by".
fn cue_before(reading: &Reading<'_>, index: usize) -> Option<usize> {
    let mut before = reading
        .before(index)
        .filter(|(_, token)| !token.is("the out mainland"));
    let ((_, preposition), (cue, word)) = (before.next()?, before.next()?);
    let is_state = !reading.is_modifier(index)
        || reading.after(index).take(3).any(|(at, token)| {
            token.is("intelligence state regime") || reading.label(at) == Some(Label::Target)
        });
    let is_cue = match preposition.text {
        "in" => word.is("based originated originating originates"),
        "from" | "of" => {
            word.has(Class::ORIGIN | Class::ACTOR)
                || word.is("unit arm")
                || word.is("operates operate operating operated")
                    && (preposition.text == "from" || reading.is(cue + 1, "out"))
        }
        "for" => word.is("work works working worked"),
        "by" => word.has(Class::ORIGIN),
        "to" | "with" => word.has(Class::ATTRIBUTE | Class::ORIGIN),
        _ => false,
    };
    (is_cue && is_state).then_some(cue + usize::from(word.has(Class::ACTOR)))
}

/// The actor or campaign that the words before `index` are about, unless they are about a
/// victim or a server.
fn subject_of(reading: &Reading<'_>, index: usize) -> Option<Referent> {
    for (at, token) in reading.before(index).take(14) {
        if let Some(referent) = reading.referents[at] {
            // "The attacks came from" is said of servers and addresses.
            if matches!(referent.label, Label::ThreatActor | Label::Campaign)
                && !token.is("attack attacks activity")
                && !reading.is_compared(at)
            {
                return Some(referent);
            }
            return None;
        }
        let is_other = token.has(
            Class::ORGANISATION
                | Class::INDUSTRY
                | Class::TARGET
                | Class::SCENERY
                | Class::MALWARE
                | Class::USE,
        ) || token.is("server servers address addresses infrastructure domain domains traffic other another and");
        if is_other || is_barrier(reading, at) {
            return None;
        }
    }
    None
}
