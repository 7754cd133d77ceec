//! Who runs a campaign, and what happens during one.

use super::{Rules, STATED, Subjects, with_strength};
use crate::entities::Label;
use crate::statements::grammar::{agents, following_verb, governor, is_barrier, owner};
use crate::statements::reading::{Reading, Referent};
use crate::text::lexicon::Class;

impl Rules<'_> {
    /// Who runs a campaign.
    pub(super) fn conductors(&self) -> Subjects {
        let Self { reading, index, .. } = *self;
        if reading.is_compared(index) || self.is_denied() {
            return Subjects::new();
        }
        let mut found: Vec<_> = owner(reading, index)
            .map(|owner| (index, owner))
            .into_iter()
            .collect();
        let verb = governor(
            reading,
            index,
            Class::CONDUCT | Class::ATTRIBUTE | Class::NAMING,
            Class::default(),
        );
        found.extend(
            verb.or(Some(index).filter(|_| is_setting(reading, index)))
                .and_then(|verb| agents(reading, verb))
                .unwrap_or_default(),
        );
        if let Some(verb) = following_verb(reading, index, Class::CONDUCT | Class::ATTRIBUTE) {
            found.extend(self.passive_agents(verb));
        }
        found.extend(self.attributed_to());
        // "During C, X did …", and "C was a campaign by X".
        let mut following = reading
            .after(index)
            .take(12)
            .take_while(|&(at, _)| !is_barrier(reading, at));
        if let Some((actor, _)) = following.find(|&(at, token)| {
            token.mention.is_some() && reading.label(at) == Some(Label::ThreatActor)
        }) && (is_setting(reading, index) && actor - index <= 4
            || reading.is(actor - 1, "by")
            || reading.has(actor + 1, Class::CAMPAIGN))
        {
            found.extend(reading.referents[actor].map(|referent| (actor, referent)));
        }
        with_strength(found, STATED)
    }

    /// The campaign in "… during C", after the object.
    pub(super) fn campaign_after(&self) -> Option<(usize, Referent)> {
        let reading = self.reading;
        let mut following = reading
            .after(self.index)
            .take_while(|&(index, _)| !is_barrier(reading, index));
        let (index, _) = following.find(|&(index, _)| {
            reading.label(index) == Some(Label::Campaign) && is_setting(reading, index)
        })?;
        Some((index, reading.referents[index]?))
    }
}

/// Whether the campaign at `index` is when something happened: "during C", "as part of the C".
fn is_setting(reading: &Reading<'_>, index: usize) -> bool {
    let mut before = reading.before(index).filter(|(_, token)| {
        !token.is("the a an their its of") && !token.has(Class::NAMING | Class::CAMPAIGN)
    });
    before
        .next()
        .is_some_and(|(_, token)| token.is("during in for throughout part"))
}
