//! Who uses or delivers a malware or a tool, who practises a technique, and who exploits a
//! vulnerability.

use super::{Rules, STATED, SUGGESTED, Subjects, with_strength};
use crate::entities::Label;
use crate::statements::grammar::{
    agents, following_verb, governor, is_passive, is_subject, owner, relative_subject,
};
use crate::statements::reading::Referent;
use crate::text::lexicon::Class;

impl Rules<'_> {
    /// Who uses or delivers a malware or a tool.
    pub(super) fn users(&self) -> Subjects {
        let Self { reading, index, .. } = *self;
        let mut subjects = Subjects::new();
        if reading.is_compared(index)
            || reading.is(index + 1, "'s ’s")
                && reading
                    .tokens
                    .get(index + 2)
                    .is_some_and(|owned| owned.text.starts_with(char::is_uppercase))
        {
            return subjects;
        }
        subjects.extend(
            owner(reading, index)
                .filter(|owner| owner.label != Label::Malware)
                .map(|owner| (owner, STATED)),
        );

        subjects.extend(with_strength(self.attributed_to(), STATED));
        subjects.extend(with_strength(self.passive_wielder(), STATED));

        let verb = governor(
            reading,
            index,
            Class::USE | Class::ARSENAL | Class::DELIVER,
            Class::DEFENCE | Class::REPORTER,
        );
        // "X attacked banks with Y" has no verb of using.
        let instrument = || {
            reading
                .before(index)
                .take(7)
                .find(|(_, token)| token.is("with via"))
                .and_then(|(with, _)| governor(reading, with, Class::TARGET, Class::DEFENCE))
        };
        let attribution = || {
            governor(reading, index, Class::ATTRIBUTE, Class::DEFENCE).filter(|&verb| {
                index - verb < 7 && reading.has(verb.wrapping_sub(1), Class::AUXILIARY)
            })
        };
        if let Some(verb) = verb
            .or_else(instrument)
            .or_else(attribution)
            .filter(|_| !is_subject(reading, index))
            && let Some(mut found) = agents(reading, verb)
        {
            found.extend(self.campaign_after());
            let is_unowned = found.iter().all(|(_, agent)| agent.label == Label::Malware);
            found.retain(|&(at, agent)| agent.label != Label::Malware || self.delivers(at, verb));
            if is_unowned && !found.is_empty() && self.focus.has_one_actor() {
                subjects.extend(
                    self.understood(&[Label::ThreatActor])
                        .into_iter()
                        .map(|(actor, strength)| (actor, 0.9 * strength)),
                );
            }
            subjects.extend(with_strength(found, STATED));
        }

        if let Some(verb) = following_verb(
            reading,
            index,
            Class::USE | Class::ATTRIBUTE | Class::ARSENAL,
        )
        .filter(|_| !self.is_denied())
        {
            subjects.extend(
                relative_subject(reading, index, verb)
                    .filter(|subject| subject.label != Label::Malware)
                    .map(|subject| (subject, STATED)),
            );
            let able_agents = |verb: usize| {
                let can_deliver =
                    move |at| reading.has(verb, Class::DELIVER) && !reading.has(at, Class::ACTOR);
                let agents = self.passive_agents(verb).into_iter();
                agents.filter(move |&(at, agent)| agent.label != Label::Malware || can_deliver(at))
            };
            let mut found: Vec<_> = able_agents(verb).collect();
            // "Y is sent by X and has been dropped by Z"
            if let Some(&(last, _)) = found.last().filter(|(last, _)| reading.is(last + 1, "and")) {
                let mut next = reading
                    .after(last + 1)
                    .filter(|(_, token)| !token.is_auxiliary());
                let second = next
                    .next()
                    .filter(|(at, token)| token.has(Class::USE) && reading.is(at + 1, "by"));
                found.extend(second.into_iter().flat_map(|(at, _)| able_agents(at)));
            }
            if reading.has(verb, Class::ARSENAL) {
                found.extend(
                    owner(reading, verb)
                        .filter(|owner| owner.label != Label::Malware)
                        .map(|owner| (verb, owner)),
                );
            }
            if found.is_empty()
                && reading.has(verb, Class::USE)
                && is_passive(reading, verb)
                && !self.has_unknown_agent(verb)
            {
                subjects.extend(self.understood(&[Label::ThreatActor, Label::Campaign]));
            }
            subjects.extend(with_strength(
                found,
                if reading.has(verb, Class::ATTRIBUTE) {
                    SUGGESTED
                } else {
                    STATED
                },
            ));
        }
        subjects
    }

    /// The actor in "banks were attacked by X with Y".
    fn passive_wielder(&self) -> Option<(usize, Referent)> {
        let reading = self.reading;
        let mut before = reading
            .before(self.index)
            .filter(|(_, token)| !token.is("the a its their"));
        let ((_, with), (actor, _), (by, _)) = (before.next()?, before.next()?, before.next()?);
        let is_attack = with.is("with")
            && reading.is(by, "by")
            && reading.has(by.wrapping_sub(1), Class::TARGET);
        let referent = reading.referents[actor].filter(|actor| actor.label == Label::ThreatActor);
        Some((actor, referent?)).filter(|_| is_attack && !self.is_denied())
    }

    /// Who practises a technique that is given by its title.
    pub(super) fn practitioners(&self) -> Subjects {
        let Self { reading, index, .. } = *self;
        let (verbs, blockers) = (
            Class::USE | Class::CONDUCT,
            Class::DEFENCE | Class::REPORTER,
        );
        let means = reading
            .before(index)
            .take(3)
            .find(|(_, token)| token.is("via through for"));
        let verb = governor(reading, index, verbs, blockers).or(means.map(|(at, _)| at));
        let mut found = verb
            .and_then(|verb| agents(reading, verb))
            .unwrap_or_default();
        if let Some(verb) = following_verb(reading, index, verbs).filter(|_| !self.is_denied()) {
            found.extend(self.passive_agents(verb));
        }
        with_strength(found, STATED)
    }

    /// Who exploits a vulnerability.
    pub(super) fn exploiters(&self) -> Subjects {
        let Self { reading, index, .. } = *self;
        let verbs = Class::EXPLOIT | Class::USE | Class::TARGET;
        let verb = governor(reading, index, verbs, Class::DEFENCE)
            .filter(|&verb| !reading.is(verb, "affects affecting affected impacts"));
        let mut found = verb.and_then(|verb| agents(reading, verb));
        if let Some(verb) = following_verb(reading, index, Class::EXPLOIT | Class::USE)
            .filter(|_| !self.is_denied())
        {
            let mut passive = self.passive_agents(verb);
            passive.extend(relative_subject(reading, index, verb).map(|subject| (verb, subject)));
            if !passive.is_empty() || is_passive(reading, verb) && !self.has_unknown_agent(verb) {
                found.get_or_insert_default().extend(passive);
            }
        }
        self.or_understood(found)
    }

    /// Whether the malware at `agent` is what brings the object in, by the verb at `verb`.
    fn delivers(&self, agent: usize, verb: usize) -> bool {
        let reading = self.reading;
        let is_variant = reading.tokens[verb..self.index]
            .iter()
            .any(|token| token.has(Class::NAMING))
            && reading.tokens[agent].mention.is_none();
        // In "ran Y and then dropped Z", Y is not the subject.
        let is_sibling = reading
            .before(verb)
            .find(|(_, token)| !token.is_auxiliary())
            .is_some_and(|(_, token)| token.separates())
            && governor(reading, agent, Class::USE, Class::default()).is_some();
        // A report has many a "backdoor" and "loader", and "the attackers" are no program.
        let is_certain = reading.tokens[agent].mention.is_some() || reading.is(agent, "it malware");
        // "Y is a loader for Z" says so, and "Y and a loader for Z" or "the Y loader" does not.
        let is_defined_as = reading.is(verb + 1, "for of") && reading.is(agent + 1, "is was ,");
        let is_deed =
            !reading.has(verb, Class::MALWARE) && !reading.is(verb, "delivery") || is_defined_as;
        let is_done_to_it = is_passive(reading, verb)
            || reading.tokens[verb].is_participle()
                && reading.is(
                    verb + 1,
                    "via through using with as in on to from alongside",
                );
        reading.has(verb, Class::DELIVER)
            && is_certain
            && is_deed
            && !reading.is(verb + 1, "itself")
            && verb - agent <= 12
            && self.index - verb <= 12
            && !is_variant
            && !is_sibling
            && !is_done_to_it
    }
}
