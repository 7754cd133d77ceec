//! Follows what a report is talking about, to know who "the group", "the malware" and "it" are.

use super::reading::{Reading, Referent};
use super::topic::Topic;
use crate::entities::Label;
use crate::text::lexicon::Class;
use crate::text::tokens::Token;

/// How surely a word refers to a name that was just given, and to the report's subject.
const JUST_NAMED: f32 = 0.85;
const REPORT_SUBJECT: f32 = 0.75;
/// For how many sentences a name stays in mind, if the report has a subject of its kind and if not.
const BRIEFLY: usize = 2;
const AT_LENGTH: usize = 6;

/// Every label but those of observables.
const FOLLOWED: usize = Label::Domain as usize;

const FLAWS: &str = "vulnerability flaw bug zero-day";

/// The entities in mind at one point of a report.
pub struct Focus<'a> {
    topic: &'a Topic<'a>,
    /// By label: the entity last spoken of, and in which sentence.
    latest: [Option<(Referent, usize)>; FOLLOWED],
    /// What the last sentence was about.
    subject: Option<Referent>,
    /// The first sentence of the paragraph, or its heading.
    paragraph: usize,
    is_under_heading: bool,
    is_in_headline: bool,
    /// Whether the paragraph has turned to attackers whom it does not name.
    has_strangers: bool,
}

impl<'a> Focus<'a> {
    pub fn new(topic: &'a Topic<'a>) -> Self {
        Self {
            topic,
            latest: [None; FOLLOWED],
            subject: None,
            paragraph: 0,
            is_under_heading: false,
            is_in_headline: false,
            has_strangers: false,
        }
    }

    /// The threat of this label whose act a sentence would tell with no word for it at all. In a
    /// round-up, a new paragraph is a new story.
    pub fn implied(&self, label: Label, reading: &Reading<'_>) -> Option<Referent> {
        let is_near = self.topic.main(label).is_some()
            || self.latest[label as usize].is_some_and(|(_, last)| last >= self.paragraph);
        // What is said of "a group" is not said of a program.
        let is_of_people = label == Label::Malware
            && (0..reading.tokens.len())
                .any(|at| reading.has(at, Class::ACTOR) && reading.referents[at].is_none());
        self.current(label, reading.number)
            .filter(|_| is_near && !is_of_people)
    }

    /// The entity of this label that a sentence would mean without naming it.
    fn current(&self, label: Label, sentence: usize) -> Option<Referent> {
        if self.has_strangers || self.is_in_headline {
            return None;
        }
        let main = self.topic.main(label);
        let memory = if main.is_some() { BRIEFLY } else { AT_LENGTH };
        // A digression from the report's actor ends with its paragraph.
        let digresses = |other: Referent| {
            label == Label::ThreatActor && main.is_some_and(|main| !self.topic.is_same(main, other))
        };
        let recent = self.latest[label as usize].filter(|&(referent, last)| {
            sentence - last <= memory && (last >= self.paragraph || !digresses(referent))
        });
        let recent = recent.map(|(referent, _)| Referent {
            certainty: referent.certainty.min(JUST_NAMED),
            ..referent
        });
        recent.or(main.map(|main| main.weakened(REPORT_SUBJECT)))
    }

    /// Whether the report is about one actor, and no round-up.
    pub fn has_one_actor(&self) -> bool {
        self.topic.main(Label::ThreatActor).is_some()
    }

    /// Gives referents to the words of a sentence that refer back.
    pub fn resolve(&mut self, reading: &mut Reading<'_>) {
        if reading.opens_paragraph && !self.is_under_heading {
            self.paragraph = reading.number;
        }
        self.is_under_heading = reading.sentence.is_line && !reading.ends_with(".");
        self.is_in_headline = reading.is_headline();
        let turns_back = reading.opens_paragraph || reading.names_actor();
        self.has_strangers = self.has_strangers && !turns_back || reading.brings_in_strangers();
        let mut within: [Option<Referent>; FOLLOWED] = [None; FOLLOWED];
        let mut own_subject = None;
        let mut is_first_clause = true;
        for index in 0..reading.tokens.len() {
            let token = reading.tokens[index];
            if let Some(named) = reading.referents[index] {
                if !named.label.is_observable() && !reading.is_compared(index) {
                    own_subject =
                        own_subject.or(Some(named).filter(|named| named.acts() && index < 10));
                    within[named.label as usize] = Some(named.weakened(JUST_NAMED));
                }
                is_first_clause &= !named.label.is_named();
                continue;
            }
            let current = |label: Label| {
                within[label as usize].or_else(|| self.current(label, reading.number))
            };
            let opens_clause = is_first_clause
                && (index == 0 || reading.is(index - 1, ", that then") || index < 3);
            let opens_later_clause = index > 0
                && (reading.has(index - 1, Class::CONTRAST)
                    || reading.is(index - 1, "which when where and"));
            let subject = if opens_clause {
                self.subject
            } else {
                own_subject.filter(|_| opens_later_clause)
            };
            reading.referents[index] = if token.is("it its") {
                let is_empty = reading.is(index + 1, "is was 's ’s")
                    && reading.tokens[index..]
                        .iter()
                        .take(6)
                        .any(|token| token.is("that whether"))
                    || reading.is(index + 1, "seems appears should");
                subject
                    .filter(|_| !is_empty)
                    .map(|subject| subject.weakened(JUST_NAMED))
            } else if token.is("they their") {
                let actor = subject
                    .or(self.subject.filter(|_| is_first_clause))
                    .filter(|subject| subject.label == Label::ThreatActor);
                actor.map(|actor| actor.weakened(JUST_NAMED))
            } else if !refers_back(reading, index) {
                None
            } else if token.has(Class::ACTOR) && !token.is("team") {
                // Attackers who have no name are known by their campaign or their malware.
                current(Label::ThreatActor).or_else(|| {
                    current(Label::Campaign)
                        .or(self.topic.main(Label::Malware))
                        .map(|threat| threat.weakened(REPORT_SUBJECT))
                })
            } else if token.is(FLAWS) {
                current(Label::Vulnerability)
            } else if token.is(
                "malware backdoor trojan implant ransomware rat stealer botnet worm wiper spyware",
            ) {
                current(Label::Malware)
            } else if token.has(Class::CAMPAIGN) {
                current(Label::Campaign)
                    .or_else(|| current(Label::ThreatActor).map(|actor| actor.weakened(0.9)))
            } else {
                None
            };
        }
    }

    /// Takes note of what a sentence spoke of.
    pub fn follow(&mut self, reading: &Reading<'_>) {
        let referents = reading
            .referents
            .iter()
            .enumerate()
            .filter_map(|(index, referent)| Some((index, (*referent)?)));
        let spoken_of: Vec<_> = referents
            .filter(|&(index, referent)| {
                (referent.label.is_named() || referent.label == Label::Vulnerability)
                    && !reading.is_compared(index)
            })
            .collect();
        // The first of each label, since a sentence's subject comes before what it says of others.
        for &(_, referent) in spoken_of.iter().rev() {
            let latest = &mut self.latest[referent.label as usize];
            // A name that nothing bears out does not displace one that is borne out.
            let is_doubtful = referent.label.is_named() && !self.topic.is_attested(referent);
            if !is_doubtful || latest.is_none() && self.topic.main(referent.label).is_none() {
                *latest = Some((referent, reading.number));
            }
        }
        self.subject = spoken_of
            .first()
            .filter(|&&(index, referent)| index < 10 && referent.label.is_named())
            .map(|&(_, referent)| referent);
    }
}

/// Whether the noun at `index` is definite and names nothing itself: "the group", not "the X
/// group".
fn refers_back(reading: &Reading<'_>, index: usize) -> bool {
    const NOUNS: Class = Class::ACTOR.or(Class::MALWARE).or(Class::CAMPAIGN);
    if !reading.has(index, NOUNS) && !reading.is(index, FLAWS) {
        return false;
    }
    let is_described_next = reading.label(index + 1).is_some_and(Label::is_named)
        || reading.is(index, FLAWS)
            && (index..index + 6).any(|at| reading.label(at) == Some(Label::Vulnerability))
        || reading.has(index + 1, Class::NAMING | Class::ACTOR)
        || reading.is(index + 1, "behind of policy responsible");
    let mut before = reading.before(index).take(4);
    let opener = before.find(|&(at, token)| {
        let is_name = reading.label(at).is_some_and(Label::is_named)
            || token.mention.is_none()
                && at > 0
                && token.text.starts_with(char::is_uppercase)
                && token.class.is_empty();
        is_name
            || token.has(Class::FUNCTION)
            || !token.is_word()
            || token.is("second latter former user local domain admin")
    });
    // "The Iranian group" may be set against the report's own, as "this Iranian group" is not.
    let is_definite = |(at, token): (usize, &Token<'_>)| {
        let has_place = (at..index).any(|at| reading.label(at) == Some(Label::Location));
        token.has(Class::DETERMINER) && (!has_place || token.is("this these"))
    };
    let is_bare_plural =
        index <= 1 && reading.is(index, "attackers actors operators") && opener.is_none();
    !is_described_next && (is_bare_plural || opener.is_some_and(is_definite))
}
