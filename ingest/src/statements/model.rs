//! Turns the model's links between words into facts between entities.

use super::facts::{Facts, Link, Witness};
use super::focus::Focus;
use super::grammar::{denies, is_associate, is_barrier};
use super::reading::{Reading, Referent};
use crate::entities::Label;
use crate::text::lexicon::Class;

/// What is left of a link whose subject no word stands for, and must be taken from the context.
const UNDERSTOOD: f32 = 0.9;
/// What is left of a link after a comparison or a contrast, which the model often misses.
const QUALIFIED: f32 = 0.6;
/// What is left of a link where no word says that anything is done: the names may only stand together.
const IDLE: f32 = 0.8;
const LIKELY: f32 = 0.7;
/// The model loses track of a list with more names than this.
const LONGEST_LIST: usize = 7;
const TYING_WORDS: Class = Class::USE
    .or(Class::TARGET)
    .or(Class::VICTIM)
    .or(Class::EXPLOIT)
    .or(Class::NAMING)
    .or(Class::ORIGIN);

/// A link of the model's, with its ends as positions among a sentence's tokens.
struct Tie {
    from: Option<usize>,
    link: Link,
    to: usize,
    probability: f32,
}

/// Takes the model's view away where it cannot tell what is denied, or what is paired with what.
pub fn dismiss(reading: &mut Reading<'_>) {
    if (0..reading.tokens.len()).any(|index| denies(reading, index)) || reading.says("respectively")
    {
        reading.answer = None;
    }
}

/// Whether it counts against a fact that the model does not see it.
pub fn is_judge(reading: &Reading<'_>, link: Link, object: Referent) -> bool {
    let mut kinds = reading
        .answer
        .iter()
        .flat_map(|answer| answer.link_kinds.iter());
    let alike = reading
        .named()
        .filter(|(_, named)| named.label == object.label);
    // It links only words of the sentence, and knows no techniques.
    kinds.any(|kind| link_of(kind) == Some(link))
        && object.certainty == 1.0
        && object.label != Label::Technique
        && alike.count() <= LONGEST_LIST
}

fn link_of(kind: &str) -> Option<Link> {
    Some(match kind {
        "uses" => Link::Uses,
        "targets" => Link::Targets,
        "alias" => Link::Alias,
        "origin" => Link::Origin,
        _ => return None,
    })
}

/// How far the model's links in this sentence are to be trusted.
fn trust(reading: &Reading<'_>) -> f32 {
    if (0..reading.tokens.len()).any(|index| is_barrier(reading, index)) {
        QUALIFIED
    } else if reading.has_any(TYING_WORDS) {
        1.0
    } else {
        IDLE
    }
}

/// The links whose ends are both mentions, and more than held up for comparison.
fn ties<'a>(reading: &'a Reading<'_>) -> impl Iterator<Item = Tie> + 'a {
    let mention_at = |byte: usize| {
        let byte = reading.sentence.range.start + byte;
        let index = reading
            .tokens
            .partition_point(|token| token.range().end <= byte);
        let token = reading.tokens.get(index)?;
        (token.mention.is_some() && token.start <= byte && !reading.is_compared(index))
            .then_some(index)
    };
    // A line with no such word is a row of tags, whose names the model ties by habit.
    let is_sentence = || reading.has_any(TYING_WORDS | Class::FUNCTION);
    let links = reading
        .answer
        .map(|answer| &answer.links[..])
        .filter(|links| !links.is_empty() && is_sentence());
    let trust = links.map_or(0.0, |_| trust(reading));
    let links = links.unwrap_or_default();
    links.iter().filter_map(move |link| {
        Some(Tie {
            link: link_of(&link.kind)?,
            from: match link.from {
                Some(from) => Some(mention_at(from)?),
                None => None,
            },
            to: mention_at(link.to)?,
            probability: link.probability * trust,
        })
    })
}

/// Records the other names that the sentence gives a name.
pub fn aliases(reading: &mut Reading<'_>, facts: &mut Facts<'_>) {
    rename(reading, facts, |reading, from| reading.referents[from?]);
}

/// The same for a threat that an earlier sentence named.
pub fn later_aliases(reading: &mut Reading<'_>, facts: &mut Facts<'_>) {
    rename(reading, facts, |reading, from| {
        let (_, name) = reading.opening_referent().filter(|_| from.is_none())?;
        Some(name)
    });
}

/// Records each alias whose subject `name_of` knows. A likely one then stands for that name.
fn rename(
    reading: &mut Reading<'_>,
    facts: &mut Facts<'_>,
    name_of: impl Fn(&Reading<'_>, Option<usize>) -> Option<Referent>,
) {
    // Two groups in a plain list look much like one group's two names.
    if !reading.has_any(Class::NAMING) && !reading.says("( / or same name names") {
        return;
    }
    for tie in Vec::from_iter(ties(reading).filter(|tie| tie.link == Link::Alias)) {
        // In "X and Y (aka Z)", the wording has given Z to Y.
        let is_free = |&(name, alias): &(Referent, Referent)| {
            let standing_for = reading.referents[tie.to].map(|head| facts.entities[head.mention]);
            [name, alias]
                .iter()
                .any(|end| standing_for == Some(facts.entities[end.mention]))
        };
        if let Some((name, alias)) = name_of(reading, tie.from)
            .zip(reading.own_referent(tie.to))
            .filter(is_free)
        {
            facts.add(
                reading,
                (name, Link::Alias, alias),
                Witness::Model,
                tie.probability,
            );
            if tie.probability > LIKELY && name.label == alias.label {
                reading.make_alias(tie.to, name);
            }
        }
    }
}

/// Records what else the sentence states. The rules for its wording must have run.
pub fn relations(reading: &Reading<'_>, focus: &Focus<'_>, facts: &mut Facts<'_>) {
    for tie in ties(reading).filter(|tie| tie.link != Link::Alias) {
        let Some(object) = reading.referents[tie.to].filter(|_| !reading.is_scenery(tie.to)) else {
            continue;
        };
        let subjects = match tie.from {
            Some(from) if is_associate(reading, from) => Vec::new(),
            Some(from) => Vec::from_iter(reading.referents[from]),
            None => unnamed_subjects(reading, focus, facts, &tie, object),
        };
        for subject in subjects {
            let fact = (subject, tie.link, object);
            facts.add(reading, fact, Witness::Model, tie.probability);
        }
    }
}

/// Who is meant where the model finds a link with no name for its subject: whoever the rules took
/// it for, or the nearest word that refers back, or the threat that is in mind.
fn unnamed_subjects(
    reading: &Reading<'_>,
    focus: &Focus<'_>,
    facts: &Facts<'_>,
    tie: &Tie,
    object: Referent,
) -> Vec<Referent> {
    let entity = |mention: usize| facts.entities[mention];
    let is_named_here = |subject: usize| {
        reading
            .named()
            .any(|(_, named)| entity(named.mention) == entity(subject))
    };
    let fits = |subject: &Referent| {
        tie.link.relation(subject.label, object.label).is_some() && !is_named_here(subject.mention)
    };
    let referring = || {
        let words = (0..tie.to).rev().chain(tie.to + 1..reading.tokens.len());
        words
            .filter_map(|index| reading.referents[index])
            .filter(fits)
    };
    // A malware delivers another only if the sentence speaks of it.
    let labels = [Label::ThreatActor, Label::Campaign, Label::Malware];
    let labels = &labels[..if object.label.is_named() { 2 } else { 3 }];
    let in_mind = || {
        let threats = labels
            .iter()
            .filter_map(|&label| focus.implied(label, reading));
        threats
            .filter(fits)
            .map(|threat| threat.weakened(UNDERSTOOD))
    };
    let is_worded = |subject: &Referent| {
        facts.latest(reading.number).any(|fact| {
            fact.grounds.wording > 0.0
                && (entity(fact.subject), entity(fact.object))
                    == (entity(subject.mention), entity(object.mention))
        })
    };
    let candidates = || referring().chain(in_mind());
    let worded: Vec<_> = candidates().filter(is_worded).collect();
    if worded.is_empty() {
        candidates().take(1).collect()
    } else {
        worded
    }
}
