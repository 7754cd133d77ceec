//! The rules for what one sentence states: aliases, software, victims, flaws and campaigns.

mod campaigns;
mod software;
mod victims;

use super::focus::Focus;
use super::grammar::{complements, denies, following_verb, governor};
use super::reading::{Reading, Referent};
use super::{Facts, Link, Witness};
use crate::entities::{Label, aliases};
use crate::text::lexicon::Class;

/// How surely each kind of wording states its fact.
const STATED: f32 = 0.93;
const SUGGESTED: f32 = 0.8;
/// The sentence gives an act and its object, and leaves the reader to know whose act it is.
const UNDERSTOOD: f32 = 0.8;
/// What "may" or "reportedly" leaves of that.
const HEDGED: f32 = 0.8;

/// Records the other names that the sentence gives a name, each of which then stands for that one.
pub fn aliases(reading: &mut Reading<'_>, facts: &mut Facts<'_>) {
    for head in 0..reading.tokens.len() {
        let own = reading.referents[head]
            .filter(|name| Some(name.mention) == reading.tokens[head].mention);
        let Some(name) = own.filter(|name| name.acts()) else {
            continue;
        };
        let announced = aliases::announced(&reading.tokens, head)
            .into_iter()
            .map(|tokens| (tokens.start, STATED));
        let mut implied = aliases::implied(&reading.tokens, head);
        // Malware in brackets or after a slash is as often a payload, an example or a companion.
        if name.label == Label::Malware
            && (implied.len() > 1 || reading.is(head + 1, "/") || reading.is_compared(head))
        {
            implied.clear();
        }
        let implied = implied.into_iter().map(|index| (index, SUGGESTED));
        for (index, strength) in announced.chain(implied) {
            rename(reading, facts, name, index, strength);
        }
    }
}

/// The same for a threat that an earlier sentence named: "The group, also known as Y".
pub fn later_aliases(reading: &mut Reading<'_>, facts: &mut Facts<'_>) {
    let Some((head, name)) = reading.opening_referent() else {
        return;
    };
    for alias in aliases::announced(&reading.tokens, head) {
        rename(reading, facts, name, alias.start, STATED);
    }
}

fn rename(
    reading: &mut Reading<'_>,
    facts: &mut Facts<'_>,
    name: Referent,
    index: usize,
    strength: f32,
) {
    if let Some(alias) = reading
        .own_referent(index)
        .filter(|alias| alias.label == name.label)
    {
        facts.add(
            reading,
            (name, Link::Alias, alias),
            Witness::Wording,
            strength,
        );
        reading.make_alias(index, name);
    }
}

/// Records what the sentence says is used, attacked, exploited or conducted.
pub fn relations(reading: &Reading<'_>, focus: &Focus<'_>, facts: &mut Facts<'_>) {
    let hedge = if reading.is_hedged { HEDGED } else { 1.0 };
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
            Label::Technique if !reading.mentions[object.mention].is_technique_id() => {
                (Link::Uses, rules.practitioners())
            }
            Label::Vulnerability => (Link::Uses, rules.exploiters()),
            Label::Target | Label::Location => (Link::Targets, rules.attackers()),
            _ => continue,
        };
        let subjects = if reading.says("respectively") {
            rules.paired(subjects)
        } else {
            subjects
        };
        for (subject, strength) in subjects {
            facts.add(
                reading,
                (subject, link, object),
                Witness::Wording,
                strength * hedge,
            );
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
    /// The subject whose place in its list is the object's: "X and Y ran A and B, respectively".
    fn paired(&self, mut subjects: Subjects) -> Subjects {
        let Self { reading, index, .. } = *self;
        let alike = reading
            .named()
            .filter(|(_, named)| Some(named.label) == reading.label(index));
        let objects: Vec<_> = alike.map(|(at, _)| at).collect();
        subjects.retain(|(subject, _)| subject.certainty == 1.0);
        subjects.sort_by_key(|(subject, _)| subject.mention);
        subjects.dedup_by_key(|(subject, _)| subject.mention);
        if subjects.len() > 1 {
            let place = objects
                .iter()
                .position(|&at| at == index)
                .filter(|_| objects.len() == subjects.len());
            return place.map(|place| subjects[place]).into_iter().collect();
        }
        subjects
    }

    /// The entities after a participle: "used by X", "attributed to X", "deployed during C".
    fn passive_agents(&self, verb: usize) -> Vec<(usize, Referent)> {
        let reading = self.reading;
        if reading.has(verb, Class::ATTRIBUTE) {
            let mut found = complements(reading, verb, "to with");
            found.retain(|&(at, agent)| agent.label != Label::Malware && !reading.is_compared(at));
            return found;
        }
        if reading.has(verb, Class::ARSENAL) {
            return complements(reading, verb, "of");
        }
        if !reading.tokens[verb].is_participle() && !reading.is(verb + 1, "by") {
            return Vec::new();
        }
        let mut found = complements(reading, verb, "by via through");
        if reading.is(verb + 1, "in during throughout as") {
            let settings = complements(reading, verb, "in during throughout of");
            found.extend(
                settings
                    .into_iter()
                    .filter(|(_, setting)| setting.label != Label::Malware),
            );
        }
        found
    }

    /// The actors in "we attribute Y to X".
    fn attributed_to(&self) -> Vec<(usize, Referent)> {
        let verb = governor(self.reading, self.index, Class::ATTRIBUTE, Class::default());
        let is_object = |&verb: &usize| {
            self.index - verb <= 6 && !self.reading.is(verb + 1, "to with") && !self.is_denied()
        };
        let mut found = verb
            .filter(is_object)
            .map_or_else(Vec::new, |_| complements(self.reading, self.index, "to"));
        found.retain(|(_, actor)| actor.label == Label::ThreatActor);
        found
    }

    /// Whether the verb has a "by" whose agent is no entity, or is said of the world at large.
    fn has_unknown_agent(&self, verb: usize) -> bool {
        self.reading
            .after(verb)
            .take(5)
            .any(|(_, token)| token.is("by"))
            || self
                .reading
                .is(verb - 1, "commonly widely often typically be")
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

    /// The threat of the first of these labels that is in mind, unless the sentence brings in
    /// others.
    fn understood(&self, labels: &[Label]) -> Subjects {
        let reading = self.reading;
        let is_stranger = |index: usize| {
            reading.has(index, Class::ACTOR)
                && reading.referents[index].is_none()
                && !reading.has(index + 1, Class::ACTOR)
                || reading.is(index, "other another") && index < self.index
        };
        // In "Ruritania moved against its neighbours", the act is a state's.
        let has_state_subject = reading.label(0) == Some(Label::Location)
            && self.index > 0
            && !reading.is_modifier(0)
            && reading.tokens.get(1).is_some_and(|verb| {
                verb.text.starts_with(char::is_lowercase)
                    && !verb.has(Class::FUNCTION | Class::ORGANISATION)
            });
        if reading.names_actor()
            || has_state_subject
            || (0..reading.tokens.len()).any(is_stranger)
            || reading.sentence.is_line && reading.tokens.len() < 8
        {
            return Subjects::new();
        }
        let current = labels
            .iter()
            .find_map(|&label| self.focus.implied(label, reading));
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
            .take_while(|(_, token)| !token.is(",") && !token.has(Class::CONTRAST));
        clause.any(|(index, _)| denies(self.reading, index))
    }
}
