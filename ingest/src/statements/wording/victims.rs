//! Who attacks a sector, a named victim or a place.

use super::{Rules, Subjects};
use crate::entities::Label;
use crate::statements::grammar::{
    agents, complements, following_verb, governor, is_passive, is_subject,
};
use crate::statements::origin;
use crate::text::lexicon::Class;

/// Words that mean an attack only with a threat as their subject and the victim close behind.
const WEAK_VERBS: &str = "among amongst interest interested focus focuses focused focusing steal \
                steals stealing stole";
const WEAK_REACH: usize = 8;

impl Rules<'_> {
    /// Who attacks a sector, a named victim or a place.
    pub(super) fn attackers(&self) -> Subjects {
        let Self { reading, index, .. } = *self;
        if !self.could_be_a_victim() {
            return Subjects::new();
        }
        let blockers = Class::SCENERY | Class::ATTRIBUTE | Class::DEFENCE;
        let is_means = |verb: &usize| {
            (*verb..index).any(|at| reading.is(at, "using leveraging use uses used via through"))
        };
        let verb = governor(reading, index, Class::TARGET | Class::VICTIM, blockers)
            .or_else(|| self.deployment())
            .filter(|verb| !is_means(verb));
        let verb = verb.filter(|&verb| {
            !is_subject(reading, index)
                || reading.has(verb, Class::VICTIM)
                || reading.is(verb, "against targeting on")
        });
        let is_weak = |verb: usize| reading.is(verb, WEAK_VERBS);
        let verb = verb.filter(|&verb| {
            let is_a_motive = reading.is(verb, "interest") && !reading.is(verb + 1, "in");
            !is_weak(verb) || index - verb <= WEAK_REACH && !is_a_motive
        });
        let mut found = verb.and_then(|verb| {
            let mut found = agents(reading, verb)?;
            // "The victims of X include …"
            found.extend(
                complements(reading, verb, "of")
                    .into_iter()
                    .filter(|&(at, _)| at < index),
            );
            found.extend(self.campaign_after());
            (!found.is_empty() || !is_weak(verb)).then_some(found)
        });
        if let Some(verb) = following_verb(reading, index, Class::TARGET | Class::VICTIM)
            .filter(|_| !self.is_denied() && !reading.is(index + 1, ")"))
        {
            let is_victim = reading.has(verb, Class::VICTIM)
                && (verb == index + 1
                    || reading
                        .before(verb)
                        .take(4)
                        .any(|(_, token)| token.has(Class::BE)));
            if is_victim
                || reading.tokens[verb].is_participle()
                    && (is_passive(reading, verb) || reading.is(verb + 1, "by"))
            {
                let named = complements(reading, verb, "by with of in during");
                if !named.is_empty() || !self.has_unknown_agent(verb) {
                    found.get_or_insert_default().extend(named);
                }
            }
        }
        self.or_understood(found)
    }

    /// The verb in "installed Y at hospitals" or "sent Y to banks", which needs no verb of attack.
    fn deployment(&self) -> Option<usize> {
        let reading = self.reading;
        let (at, link) = reading
            .before(self.index)
            .take(4)
            .find(|(_, token)| token.is("at to"))?;
        let verb = governor(reading, at, Class::USE, Class::DEFENCE)?;
        let is_to_victims = reading.is(
            verb,
            "deliver delivers delivered send sends sent distribute distributes distributed",
        ) && (at..=self.index).any(|at| {
            reading.label(at) == Some(Label::Target) || reading.has(at, Class::ORGANISATION)
        });
        let has_malware = (verb..at).any(|index| reading.label(index) == Some(Label::Malware));
        (has_malware && (link.is("at") || is_to_victims)).then_some(verb)
    }

    /// Refuses an actor's homeland, a language, and a word that describes something else.
    fn could_be_a_victim(&self) -> bool {
        let Self { reading, index, .. } = *self;
        let is_victim_noun = |at: usize| {
            reading.has(at, Class::ORGANISATION | Class::INDUSTRY)
                || reading.label(at) == Some(Label::Target)
        };
        if reading.is_scenery(index)
            || reading.has(index + 1, Class::MALWARE)
            || reading.is_compared(index)
        {
            return false;
        }
        if reading.label(index) == Some(Label::Target) {
            let describes_next = reading.tokens.get(index + 1).is_some_and(|next| {
                next.is(
                    "account accounts card cards data credentials information details transfer \
                sponsored backed hackers ties documents",
                )
            });
            return !reading.is_modifier(index) && !describes_next;
        }
        let mut phrase = reading
            .after(index)
            .take(5)
            .take_while(|(_, token)| token.separates() || !token.has(Class::FUNCTION));
        let describes_attackers = reading.has(index + 1, Class::ACTOR)
            && !reading.has(index + 1, Class::ORGANISATION)
            || reading.is(index + 1, "threat");
        origin::described_actor(reading, index).is_none()
            && !describes_attackers
            && (!reading.is_modifier(index) || phrase.any(|(at, _)| is_victim_noun(at)))
    }
}
