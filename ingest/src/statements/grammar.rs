//! Finds who does what to a name, by walking the words to its left and right.

use super::reading::{Reading, Referent};
use crate::entities::Label;
use crate::text::lexicon::Class;
use crate::text::tokens::Token;

/// What ends the search for a verb or its subject.
const BARRIER: Class = Class::NEGATION.or(Class::COMPARISON).or(Class::CONTRAST);
/// The most plain words from a verb to its object, and from a subject to its verb.
const OBJECT_REACH: usize = 13;
const SUBJECT_REACH: usize = 24;

/// Whether a token adds to the distance between two others. The items of a list do not.
fn is_plain(token: &Token<'_>) -> bool {
    token.mention.is_none()
        && token.is_word()
        && !token.separates()
        && !token.has(Class::ORGANISATION | Class::INDUSTRY | Class::MALWARE | Class::TOOL)
}

/// Whether the token at `index` keeps a fact from reaching across it. "Not only" denies nothing.
pub fn is_barrier(reading: &Reading<'_>, index: usize) -> bool {
    let is_idiom = reading.is(index + 1, "only limited just less fewer")
        || reading.is(index, "but") && reading.is(index + 1, "also not");
    let is_quantity =
        reading.is(index, "than") && reading.is(index.wrapping_sub(1), "more less fewer");
    reading.has(index, BARRIER) && !is_idiom && !is_quantity
}

/// Whether the token at `index` denies something.
pub fn denies(reading: &Reading<'_>, index: usize) -> bool {
    reading.has(index, Class::NEGATION) && is_barrier(reading, index)
}

/// The nearest word of class `verbs` that the name at `object` is an object of.
pub fn governor(
    reading: &Reading<'_>,
    object: usize,
    verbs: Class,
    blockers: Class,
) -> Option<usize> {
    let mut distance = 0;
    for (index, token) in reading.before(object) {
        let goes_after = verbs.has(Class::TARGET)
            && token.is("after")
            && reading.is(index.wrapping_sub(1), "go goes going gone went");
        if goes_after || token.has(verbs) && !is_adjective(reading, index) {
            return (!reading.is(index + 1, "by")).then_some(index);
        }
        distance += usize::from(is_plain(token));
        if distance > OBJECT_REACH
            || is_barrier(reading, index)
            || token.has(blockers)
            || token.is("according by")
        {
            return None;
        }
    }
    None
}

/// Whether a participle describes the next noun, as in "a compromised server".
fn is_adjective(reading: &Reading<'_>, index: usize) -> bool {
    let is_compound = index > 0
        && reading.label(index - 1) == Some(Label::Location)
        && reading.is(index, "focused");
    is_compound
        || reading.tokens[index].is_participle()
            && reading.is(index.wrapping_sub(1), "a an the on of from to via through")
}

/// Whether the name at `index` opens a clause of its own, so that an earlier verb is not about it.
pub fn is_subject(reading: &Reading<'_>, index: usize) -> bool {
    let mut after = reading.after(index).skip_while(|(_, token)| {
        token.has(Class::MALWARE | Class::TOOL) && !token.has(Class::USE)
            || token.mention.is_none() && token.text.starts_with(char::is_numeric)
    });
    after
        .next()
        .is_some_and(|(_, token)| token.is("is was are were has have had can will does did"))
}

/// Who does what the verb at `verb` says: the nearest actors, campaign and malware before it.
///
/// It is `None` where the sentence denies the act, or gives it to the defenders.
pub fn agents(reading: &Reading<'_>, verb: usize) -> Option<Vec<(usize, Referent)>> {
    let mut agents: Vec<(usize, Referent)> = Vec::new();
    let (mut distance, mut is_past_but) = (0, false);
    for (index, token) in reading.before(verb) {
        if let Some(referent) = reading.referents[index].filter(|referent| referent.acts()) {
            let is_listed_with = |&(other, _): &(usize, Referent)| {
                other - index <= 3
                    && reading.tokens[index + 1..other]
                        .iter()
                        .all(|token| token.separates() || token.is("the"))
            };
            let last_alike = agents
                .iter()
                .rev()
                .find(|(_, other)| other.label == referent.label);
            let has_actor = agents
                .iter()
                .any(|(_, other)| other.label == Label::ThreatActor);
            let is_object = || is_past_but && reading.has(index.wrapping_sub(1), Class::USE);
            if agents.is_empty()
                && (ends_earlier_clause(reading, index)
                    || is_object()
                    || is_associate(reading, index))
            {
                continue;
            }
            if reading.is_compared(index) {
                if agents.is_empty() && index + 3 > verb {
                    return None;
                }
            } else if last_alike.map_or(
                referent.label != Label::Malware || !has_actor,
                is_listed_with,
            ) {
                agents.push((index, referent));
            }
            continue;
        }
        // In "X did not use Y but used Z", the denial is of the other verb.
        let is_elsewhere = is_past_but && agents.is_empty();
        if denies(reading, index) && !is_elsewhere {
            // "No evidence that X used Y" denies from before the subject.
            let is_near = agents.last().is_none_or(|&(first, _)| {
                first - index <= 7
                    && !reading.tokens[index..first]
                        .iter()
                        .any(|token| token.is(","))
            });
            return (!is_near).then_some(agents);
        }
        let shares_subject = agents.is_empty()
            && reading
                .after(index)
                .find(|(_, next)| !next.is_auxiliary() && !next.is("it they"))
                .is_some_and(|(next, _)| next == verb);
        is_past_but |= shares_subject && token.is("but");
        let is_other_subject = token.has(Class::REPORTER)
            && !token.is("our your")
            && token.text != "Defender"
            && !is_aside(reading, index)
            || token.has(Class::ACTOR)
                && reading.before(index).take(3).any(|(_, word)| {
                    word.is("other another many several multiple various different")
                });
        distance += usize::from(is_plain(token));
        if is_other_subject && agents.is_empty() {
            return None;
        }
        if is_other_subject
            || token.has(Class::CONTRAST) && !shares_subject && is_barrier(reading, index)
            || distance > SUBJECT_REACH
        {
            break;
        }
    }
    Some(agents)
}

/// Whether the name at `index` is the Y of "X hit Y and then ran", "X, a part of Y, ran" or
/// "X took the servers of Y to run".
fn ends_earlier_clause(reading: &Reading<'_>, index: usize) -> bool {
    const DEEDS: Class = Class::USE.or(Class::TARGET).or(Class::EXPLOIT);
    let mut after = reading
        .after(index)
        .filter(|(_, token)| !token.is_auxiliary());
    let goes_on = after.next().is_some_and(|(_, link)| {
        link.is("and ,") || link.is("to") && reading.is(index.wrapping_sub(1), "of from")
    }) && after
        .next()
        .is_some_and(|(_, verb)| verb.has(DEEDS) && !verb.text.ends_with("ing"));
    let mut before = reading.before(index).take(12);
    let is_governed = before
        .clone()
        .take(3)
        .any(|(_, word)| word.has(DEEDS) || word.is("of to 's ’s"));
    goes_on
        && is_governed
        && before.any(|(at, _)| {
            reading.label(at) == reading.label(index)
                && !reading.is_compared(at)
                && !reading.tokens[at + 1].separates()
                || at == 0 && reading.label(at) == reading.label(index) && reading.is(1, ",")
        })
}

/// Whether the name at `index` is the Y of "X is a group linked to Y, known for attacking".
pub fn is_associate(reading: &Reading<'_>, index: usize) -> bool {
    index > 2
        && reading.label(0) == reading.label(index)
        && reading.has(index - 2, Class::ATTRIBUTE)
        && reading.is(index - 1, "to with")
        && reading.is(index + 1, ",")
        && !reading.is(index + 2, "which who a an")
}

/// Whether a reporter only puts a word in: "X, which we believe is …".
fn is_aside(reading: &Reading<'_>, reporter: usize) -> bool {
    let mut next = reading.after(reporter).take(3);
    next.any(|(_, token)| {
        token.has(Class::NAMING)
            || token.is("believe say said assess think observed seen found discovered")
    })
}

/// Whether the verb at `verb` is passive: "was used", "has been widely deployed".
pub fn is_passive(reading: &Reading<'_>, verb: usize) -> bool {
    let mut auxiliaries = reading
        .before(verb)
        .take_while(|(_, token)| token.is_auxiliary());
    reading.tokens[verb].is_participle() && auxiliaries.any(|(_, token)| token.has(Class::BE))
}

/// The first word of class `verbs` after the name at `object` that could be said of it.
pub fn following_verb(reading: &Reading<'_>, object: usize, verbs: Class) -> Option<usize> {
    let mut distance = 0;
    for (index, token) in reading.after(object) {
        let is_active = token.has(verbs) && reading.is(index.wrapping_sub(1), "to");
        if token.has(verbs) && !is_active && !is_adjective(reading, index) {
            return Some(index);
        }
        distance += usize::from(is_plain(token) && !token.is_auxiliary());
        if distance > OBJECT_REACH - 3 || is_barrier(reading, index) || is_active {
            return None;
        }
    }
    None
}

/// The entities that one of `prepositions` ties to the word at `verb`: "used by X", "linked to
/// X and Y".
pub fn complements(
    reading: &Reading<'_>,
    verb: usize,
    prepositions: &str,
) -> Vec<(usize, Referent)> {
    let mut following = reading
        .after(verb)
        .take_while(|&(index, _)| !is_barrier(reading, index));
    let mut nearby = following
        .by_ref()
        .take(6)
        .take_while(|(_, token)| !token.is(", that which"));
    if !nearby.any(|(_, token)| token.is(prepositions)) {
        return Vec::new();
    }
    let mut found: Vec<(usize, Referent)> = Vec::new();
    for (distance, (index, token)) in following.enumerate() {
        match reading.referents[index].filter(|referent| referent.acts()) {
            Some(referent)
                if found
                    .first()
                    .is_none_or(|(_, first)| first.label == referent.label) =>
            {
                found.push((index, referent))
            }
            _ if !found.is_empty() && !token.separates() && !token.is("the") => break,
            _ if found.is_empty()
                && (distance > 9 || token.is("to in against and on for from other another")) =>
            {
                break;
            }
            _ => {}
        }
    }
    // In "by X, Y was …" the second name opens a clause.
    found.retain(|&(index, _)| !is_subject(reading, index) || !reading.is(index - 1, ", and"));
    found
}

/// The entities that the name at `object` belongs to: "X's new Y", "the X Y backdoor".
pub fn owner(reading: &Reading<'_>, object: usize) -> Option<Referent> {
    let own = reading.label(object);
    let mut words = 0;
    for (index, token) in reading.before(object) {
        if token.is_possessive() || token.is("its their") {
            let holder = reading.before(index + 1).find(|&(at, token)| {
                reading.referents[at].is_some()
                    || !token.is_possessive() && !token.has(Class::ACTOR)
            });
            return holder
                .filter(|&(at, _)| !reading.is_compared(at))
                .and_then(|(at, _)| reading.referents[at]);
        }
        if reading.label(index) == Some(Label::ThreatActor) {
            let is_compound =
                index + 1 == object && token.mention.is_some() && !reading.sentence.is_line;
            return reading.referents[index].filter(|_| is_compound);
        }
        let is_in_list = reading.label(index) == own || token.separates() && words == 0;
        words += usize::from(!is_in_list);
        if words > 4 || !is_in_list && (token.has(Class::FUNCTION) || token.mention.is_some()) {
            return None;
        }
    }
    None
}

/// The actor or campaign between a name and a verb that has no other object: "Y, which X uses".
pub fn relative_subject(reading: &Reading<'_>, object: usize, verb: usize) -> Option<Referent> {
    let mut before = reading
        .before(verb)
        .take_while(|&(index, _)| index > object);
    let (subject, _) = before.find(|&(index, token)| {
        reading.referents[index].is_some() || !token.is_auxiliary() && !token.has(Class::ACTOR)
    })?;
    let is_relative = before
        .take(3)
        .any(|(_, token)| token.is("that which") || token.has(Class::MALWARE | Class::TOOL));
    let has_no_object = reading.tokens.get(verb + 1).is_none_or(|next| {
        !next.is_word() || next.is_auxiliary() || next.is("to in for as against during on since")
    });
    reading.referents[subject].filter(|subject| is_relative && has_no_object && subject.acts())
}
