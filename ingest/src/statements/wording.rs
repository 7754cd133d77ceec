//! The rules for what one sentence states: aliases, software, victims, flaws and campaigns.

use super::focus::Focus;
use super::grammar::{
    agents, complements, following_verb, governor, is_barrier, is_passive, is_subject, owner,
    relative_subject,
};
use super::reading::{Reading, Referent};
use super::{Facts, Link, origin};
use crate::entities::{Label, aliases};
use crate::text::lexicon::Class;

/// How surely each kind of wording states its fact.
const STATED: f32 = 0.93;
const SUGGESTED: f32 = 0.8;
/// The sentence gives an act and its object, and leaves the reader to know whose act it is.
const UNDERSTOOD: f32 = 0.8;
/// What "may" or "reportedly" leaves of that.
const HEDGED: f32 = 0.8;

/// Records the sentence's aliases, each of which then stands for the name that it follows.
pub fn aliases(reading: &mut Reading<'_>, facts: &mut Facts<'_>) {
    for head in 0..reading.tokens.len() {
        let Some(name) = reading.referents[head]
            .filter(|name| Some(name.mention) == reading.tokens[head].mention && name.acts())
        else {
            continue;
        };
        let announced = aliases::announced(&reading.tokens, head)
            .into_iter()
            .map(|tokens| (tokens.start, STATED));
        let mut implied = aliases::implied(&reading.tokens, head);
        // Malware in brackets or after a slash is as often a payload, an example or a companion.
        if name.label == Label::Malware && (implied.len() > 1 || reading.is(head + 1, &["/"])) {
            implied.clear();
        }
        for (index, strength) in announced
            .chain(implied.into_iter().map(|index| (index, SUGGESTED)))
            .collect::<Vec<_>>()
        {
            if let Some(alias) = reading.referents[index].filter(|alias| alias.label == name.label)
            {
                facts.add(reading.number, name, Link::Alias, alias, strength);
                reading.referents[index] = Some(name);
            }
        }
    }
}

/// Records what the sentence says is used, attacked, exploited or conducted.
pub fn relations(reading: &Reading<'_>, focus: &Focus<'_>, facts: &mut Facts<'_>) {
    // A question states nothing, and nor does the title in a citation.
    let is_citation = reading.named().any(|(index, named)| {
        named.label == Label::Url
            && reading.tokens[index].text.starts_with("http")
            && !reading.tokens[index].text.contains('[')
            && index + 3 >= reading.tokens.len()
    });
    if is_citation || reading.is(reading.tokens.len().wrapping_sub(1), &["?"]) {
        return;
    }
    let hedge = if reading
        .tokens
        .iter()
        .any(|token| token.has(Class::HEDGE) && token.text != "May")
    {
        HEDGED
    } else {
        1.0
    };
    for (index, object) in reading.referents.iter().enumerate() {
        let Some(object) = *object else { continue };
        let rules = Rules {
            reading,
            focus,
            index,
        };
        let is_named = reading.tokens[index].mention.is_some();
        let (link, subjects) = match object.label {
            Label::Malware | Label::Tool if is_named => (Link::Uses, rules.users()),
            Label::Malware | Label::Campaign if !is_named => {
                (Link::Uses, rules.named_in_the_passive())
            }
            Label::Campaign => (Link::Uses, rules.conductors()),
            Label::Vulnerability => (Link::Uses, rules.exploiters()),
            Label::Target | Label::Location => (Link::Targets, rules.attackers()),
            _ => continue,
        };
        for (subject, strength) in subjects {
            facts.add(reading.number, subject, link, object, strength * hedge);
        }
    }
}

type Subjects = Vec<(Referent, f32)>;

fn with_strength(found: impl IntoIterator<Item = (usize, Referent)>, strength: f32) -> Subjects {
    found
        .into_iter()
        .map(|(_, referent)| (referent, strength))
        .collect()
}

/// The search for the subjects of facts whose object is the token at `index`.
struct Rules<'a> {
    reading: &'a Reading<'a>,
    focus: &'a Focus<'a>,
    index: usize,
}

impl Rules<'_> {
    /// Who uses or delivers a malware or a tool.
    fn users(&self) -> Subjects {
        let Self { reading, index, .. } = *self;
        let mut subjects = Subjects::new();
        if reading.is_compared(index)
            || reading.is(index + 1, &["'s", "’s"]) && reading.label(index + 2).is_some()
        {
            return subjects;
        }
        subjects.extend(
            owner(reading, index)
                .filter(|owner| owner.label != Label::Malware)
                .map(|owner| (owner, STATED)),
        );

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
                .find(|(_, token)| token.is(&["with", "via"]))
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
            if is_unowned && !found.is_empty() {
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
            let mut found = self.passive_agents(verb);
            let can_deliver =
                |at| reading.has(verb, Class::DELIVER) && !reading.has(at, Class::ACTOR);
            found.retain(|&(at, agent)| agent.label != Label::Malware || can_deliver(at));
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
        let is_certain =
            reading.tokens[agent].mention.is_some() || reading.is(agent, &["it", "malware"]);
        let is_done_to_it = is_passive(reading, verb)
            || reading.tokens[verb].is_participle()
                && reading.is(
                    verb + 1,
                    &["via", "through", "using", "with", "as", "in", "alongside"],
                );
        reading.has(verb, Class::DELIVER)
            && is_certain
            && verb - agent <= 12
            && self.index - verb <= 12
            && !is_variant
            && !is_sibling
            && !is_done_to_it
    }

    /// The entities after a participle: "used by X", "attributed to X", "deployed during C".
    fn passive_agents(&self, verb: usize) -> Vec<(usize, Referent)> {
        let reading = self.reading;
        if reading.has(verb, Class::ATTRIBUTE) {
            let mut found = complements(reading, verb, &["to", "with"]);
            found.retain(|&(at, agent)| agent.label != Label::Malware && !reading.is_compared(at));
            return found;
        }
        if reading.has(verb, Class::ARSENAL) {
            return complements(reading, verb, &["of"]);
        }
        if !reading.tokens[verb].is_participle() && !reading.is(verb + 1, &["by"]) {
            return Vec::new();
        }
        let mut found = complements(reading, verb, &["by", "via", "through"]);
        if reading.is(verb + 1, &["in", "during", "throughout", "as"]) {
            let settings = complements(reading, verb, &["in", "during", "throughout", "of"]);
            found.extend(
                settings
                    .into_iter()
                    .filter(|(_, setting)| setting.label != Label::Malware),
            );
        }
        found
    }

    /// Whether the verb has a "by" whose agent is no entity, or is said of the world at large.
    fn has_unknown_agent(&self, verb: usize) -> bool {
        self.reading
            .after(verb)
            .take(5)
            .any(|(_, token)| token.is(&["by"]))
            || self.reading.is(
                verb - 1,
                &["commonly", "widely", "often", "typically", "be"],
            )
    }

    /// Who is behind "the malware" or "the campaign", where the sentence says so by name.
    fn named_in_the_passive(&self) -> Subjects {
        let verb = following_verb(
            self.reading,
            self.index,
            Class::USE | Class::ATTRIBUTE | Class::CONDUCT,
        )
        .filter(|&verb| verb - self.index <= 5 && !self.is_denied());
        let found = verb.into_iter().flat_map(|verb| self.passive_agents(verb));
        with_strength(
            found.filter(|&(at, agent)| {
                agent.label == Label::ThreatActor && self.reading.tokens[at].mention.is_some()
            }),
            SUGGESTED,
        )
    }

    /// The campaign in "… during C", after the object.
    fn campaign_after(&self) -> Option<(usize, Referent)> {
        let reading = self.reading;
        let mut following = reading
            .after(self.index)
            .take_while(|&(index, _)| !is_barrier(reading, index));
        let (index, _) = following.find(|&(index, _)| {
            reading.label(index) == Some(Label::Campaign) && is_setting(reading, index)
        })?;
        Some((index, reading.referents[index]?))
    }

    /// Who runs a campaign.
    fn conductors(&self) -> Subjects {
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
        // "During C, X did …", and "C was a campaign by X".
        let mut following = reading
            .after(index)
            .take(12)
            .take_while(|&(at, _)| !is_barrier(reading, at));
        if let Some((actor, _)) = following.find(|&(at, token)| {
            token.mention.is_some() && reading.label(at) == Some(Label::ThreatActor)
        }) && (is_setting(reading, index) && actor - index <= 4
            || reading.is(actor - 1, &["by"])
            || reading.has(actor + 1, Class::CAMPAIGN))
        {
            found.extend(reading.referents[actor].map(|referent| (actor, referent)));
        }
        with_strength(found, STATED)
    }

    /// Who exploits a vulnerability.
    fn exploiters(&self) -> Subjects {
        let Self { reading, index, .. } = *self;
        let verbs = Class::EXPLOIT | Class::USE | Class::TARGET;
        let verb = governor(reading, index, verbs, Class::DEFENCE)
            .filter(|&verb| !reading.is(verb, &["affects", "affecting", "affected", "impacts"]));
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

    /// Who attacks a sector, a named victim or a place.
    fn attackers(&self) -> Subjects {
        let Self { reading, index, .. } = *self;
        if !self.could_be_a_victim() {
            return Subjects::new();
        }
        let blockers = Class::SCENERY | Class::ATTRIBUTE | Class::DEFENCE;
        let is_means = |verb: &usize| {
            (*verb..index).any(|at| {
                reading.is(
                    at,
                    &[
                        "using",
                        "leveraging",
                        "use",
                        "uses",
                        "used",
                        "via",
                        "through",
                    ],
                )
            })
        };
        let verb = governor(reading, index, Class::TARGET | Class::VICTIM, blockers)
            .or_else(|| self.deployment())
            .filter(|verb| !is_means(verb));
        let verb = verb.filter(|&verb| {
            !is_subject(reading, index)
                || reading.has(verb, Class::VICTIM)
                || reading.is(verb, &["against", "targeting", "on"])
        });
        let verb = verb.filter(|&verb| {
            !reading.is(
                verb,
                &[
                    "among",
                    "amongst",
                    "interest",
                    "interested",
                    "focus",
                    "focused",
                    "focusing",
                    "steal",
                    "steals",
                    "stealing",
                    "stole",
                ],
            ) || index - verb <= 8
        });
        let mut found = verb.and_then(|verb| {
            let mut found = agents(reading, verb)?;
            // "The victims of X include …"
            found.extend(
                complements(reading, verb, &["of"])
                    .into_iter()
                    .filter(|&(at, _)| at < index),
            );
            found.extend(self.campaign_after());
            Some(found)
        });
        if let Some(verb) = following_verb(reading, index, Class::TARGET | Class::VICTIM)
            .filter(|_| !self.is_denied())
        {
            let is_victim = reading.has(verb, Class::VICTIM)
                && (verb == index + 1
                    || reading
                        .before(verb)
                        .take(4)
                        .any(|(_, token)| token.has(Class::BE)));
            if is_victim
                || reading.tokens[verb].is_participle()
                    && (is_passive(reading, verb) || reading.is(verb + 1, &["by"]))
            {
                let named = complements(reading, verb, &["by", "with", "of", "in", "during"]);
                if !named.is_empty() || !self.has_unknown_agent(verb) {
                    found.get_or_insert_default().extend(named);
                }
            }
        }
        self.or_understood(found)
    }

    /// The verb in "installed Y at hospitals", which needs no verb of attack.
    fn deployment(&self) -> Option<usize> {
        let reading = self.reading;
        let (at, _) = reading
            .before(self.index)
            .take(4)
            .find(|(_, token)| token.is(&["at"]))?;
        let verb = governor(reading, at, Class::USE, Class::DEFENCE)?;
        (verb..at)
            .any(|index| reading.label(index) == Some(Label::Malware))
            .then_some(verb)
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
                next.is(&[
                    "account",
                    "accounts",
                    "card",
                    "cards",
                    "data",
                    "credentials",
                    "information",
                    "details",
                    "transfer",
                    "sponsored",
                    "backed",
                    "hackers",
                    "ties",
                    "documents",
                ])
            });
            return !reading.is_modifier(index) && !describes_next;
        }
        let mut phrase = reading
            .after(index)
            .take(5)
            .take_while(|(_, token)| token.separates() || !token.has(Class::FUNCTION));
        origin::described_actor(reading, index).is_none()
            && (!reading.is_modifier(index) || phrase.any(|(at, _)| is_victim_noun(at)))
    }

    /// The agents found; or, where an act has none, the threat that the report is speaking of.
    fn or_understood(&self, found: Option<Vec<(usize, Referent)>>) -> Subjects {
        match found {
            None => Subjects::new(),
            Some(found) if found.is_empty() => {
                self.understood(&[Label::ThreatActor, Label::Campaign, Label::Malware])
            }
            Some(found) => with_strength(found, STATED),
        }
    }

    /// The threat of the first of these labels that is in mind, unless the sentence brings in others.
    fn understood(&self, labels: &[Label]) -> Subjects {
        let reading = self.reading;
        let is_stranger = |index: usize| {
            reading.has(index, Class::ACTOR)
                && reading.referents[index].is_none()
                && !reading.has(index + 1, Class::ACTOR)
                || reading.is(index, &["other", "another"]) && index < self.index
        };
        let names_actor = reading
            .named()
            .any(|(_, named)| named.label == Label::ThreatActor);
        if names_actor
            || (0..reading.tokens.len()).any(is_stranger)
            || reading.sentence.is_line && reading.tokens.len() < 8
        {
            return Subjects::new();
        }
        let current = labels
            .iter()
            .find_map(|&label| self.focus.current(label, reading.number));
        current
            .map(|threat| (threat, UNDERSTOOD))
            .into_iter()
            .collect()
    }

    /// Whether the clause that the object opens is denied: "no sign that Y was used by X".
    fn is_denied(&self) -> bool {
        let mut clause = self
            .reading
            .before(self.index)
            .take(8)
            .take_while(|(_, token)| !token.is(&[","]) && !token.has(Class::CONTRAST));
        clause.any(|(index, token)| token.has(Class::NEGATION) && is_barrier(self.reading, index))
    }
}

/// Whether the campaign at `index` is when something happened: "during C", "as part of the C".
fn is_setting(reading: &Reading<'_>, index: usize) -> bool {
    let mut before = reading.before(index).filter(|(_, token)| {
        !token.is(&["the", "a", "an", "their", "its", "of"])
            && !token.has(Class::NAMING | Class::CAMPAIGN)
    });
    before
        .next()
        .is_some_and(|(_, token)| token.is(&["during", "in", "for", "throughout", "part"]))
}
