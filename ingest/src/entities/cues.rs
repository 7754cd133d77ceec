//! What the wording says of names: which are introduced, and what kind of thing each is.

use std::sync::LazyLock;

use regex::Regex;

use super::spelling::is_everyday;
use super::{Claims, Found, Label, aliases, is_in_identifier};
use crate::text::lexicon::{self, Class};
use crate::text::pattern;
use crate::text::tokens::Token;

/// The confidence of a name that only its form or its surroundings vouch for.
const BY_FORM: f32 = 0.99;
const BY_WORDING: f32 = 0.75;
/// The weight, beside the tagger's confidence, of a noun that says what a name is, and of a role
/// that suggests it.
const TELLING: f32 = 1.0;
pub(super) const SUGGESTIVE: f32 = 0.7;

/// The weight of the label of the next name in a list.
const NEIGHBOURLY: f32 = 0.25;

/// The most tokens from a plural noun to one of its examples.
const LONGEST_LIST: usize = 24;

static DESIGNATOR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(?:APT-[CQK]-\d\d|APT[- \u{a0}\u{2011}]?[1-9]\d?|FIN[- ]?[1-9]\d?|UNC[- ]?\d{3,4}|TA-?[1-9]\d{2,3}|ITG\d\d",
        r"|(?:DEV|Storm|STORM|UAC|UAT|TG|Threat Group)-\d{4}|TAG-\d{2,3}|TEMP\.[A-Z][a-z]+)\b",
    ))
});

/// Actors whose names are a tracking scheme's letters and a number.
pub(super) fn designators(text: &str) -> impl Iterator<Item = Found> {
    let found = DESIGNATOR
        .find_iter(text)
        .filter(|found| !is_in_identifier(text, &found.range()));
    found.map(|found| Found::new(found.range(), Label::ThreatActor, "", BY_FORM))
}

pub(super) fn is_designator(spelling: &str) -> bool {
    DESIGNATOR
        .find(spelling)
        .is_some_and(|found| found.len() == spelling.len())
}

/// The label that a name's form settles: "UNC1151" is an actor, and "Backdoor.X" a malware.
pub(super) fn label_by_form(spelling: &str) -> Option<Label> {
    let is_verdict = spelling
        .split_once('.')
        .is_some_and(|(kind, _)| lexicon::classes(kind).has(Class::MALWARE));
    let is_band = [" Group", " Team", " Gang"]
        .iter()
        .any(|noun| spelling.ends_with(noun));
    (is_band || is_designator(spelling))
        .then_some(Label::ThreatActor)
        .or(is_verdict.then_some(Label::Malware))
}

/// Campaigns called "Operation" and up to three capitalised words.
pub(super) fn operations(tokens: &[Token<'_>]) -> impl Iterator<Item = Found> {
    let is_title = tokens
        .iter()
        .all(|token| !token.text.starts_with(char::is_lowercase) || token.has(Class::FUNCTION));
    let openers = tokens
        .iter()
        .enumerate()
        .filter(|(_, token)| token.text == "Operation");
    openers.filter_map(move |(index, first)| {
        let words = proper_words(&tokens[index + 1..]);
        // In a heading every word is capitalised, so nothing shows where the name ends.
        let last = words
            .last()
            .filter(|_| words.len() <= if is_title { 2 } else { 3 })?;
        let is_name = words.iter().any(|word| word.class.is_empty());
        is_name.then(|| {
            Found::new(
                first.start..last.range().end,
                Label::Campaign,
                "",
                BY_WORDING,
            )
        })
    })
}

/// The capitalised words that `tokens` opens with.
pub(super) fn proper_words<'a, 'text>(tokens: &'a [Token<'text>]) -> &'a [Token<'text>] {
    let is_proper = |token: &&Token<'_>| {
        token.mention.is_none()
            && token.text.contains(char::is_uppercase)
            && !token.has(Class::FUNCTION)
    };
    &tokens[..tokens.iter().take(8).take_while(is_proper).count()]
}

/// The label that a common noun, such as "backdoor", stands for.
fn kind(noun: &Token<'_>) -> Option<Label> {
    // These are said of one name by way of another: "X operators", "X payloads", "X attacks".
    if noun.is(
        "operator operators actors affiliate affiliates team attack attacks activity \
                activities payload payloads sample samples",
    ) {
        return None;
    }
    let kinds = [
        (Class::MALWARE, Label::Malware),
        (Class::ACTOR, Label::ThreatActor),
        (Class::TOOL, Label::Tool),
        (Class::CAMPAIGN, Label::Campaign),
    ];
    kinds
        .into_iter()
        .find(|&(class, _)| noun.has(class))
        .map(|(_, label)| label)
}

/// The kind of thing that a run of nouns names, which is its last noun's: a "ransomware gang"
/// is an actor.
fn kind_of_phrase(tokens: &[Token<'_>]) -> Option<Label> {
    let nouns = tokens.iter().take(4).map_while(kind);
    // "The X ransomware attack" is named after its victim.
    let is_event = tokens
        .get(nouns.clone().count())
        .is_some_and(|next| next.is("attack attacks"));
    nouns.last().filter(|_| !is_event)
}

/// The label of the noun that the words at the end of `before` give a name to: "a backdoor that
/// we call".
fn kind_being_named(before: &[Token<'_>]) -> Option<Label> {
    let before = before
        .split_last()
        .filter(|(last, _)| last.is("as itself"))
        .map_or(before, |(_, rest)| rest);
    let (_, before) = before.split_last().filter(|(verb, _)| {
        verb.has(Class::NAMING) && !verb.is("detected identified name names")
    })?;
    let leads_on = |token: &&Token<'_>| {
        token.is_auxiliary() || token.is(", ( that which we") || lexicon::is_product(token.text)
    };
    kind(before.iter().rev().take(6).find(|token| !leads_on(token))?)
}

/// The label of the examples that `before` leads up to, as in "tools such as X, Y and".
fn kind_being_listed(before: &[Token<'_>]) -> Option<Label> {
    let is_listed = |token: &Token<'_>| {
        token.mention.is_some() || token.separates() || token.text.contains(char::is_uppercase)
    };
    let listed = before
        .iter()
        .rev()
        .take(LONGEST_LIST)
        .take_while(|token| is_listed(token))
        .count();
    let noun = match &before[..before.len() - listed] {
        _ if listed > 0 && !before[before.len() - 1].separates() => return None,
        [.., noun, comma, such, as_] if comma.is(",") && such.is("such") && as_.is("as") => noun,
        [.., noun, such, as_] if such.is("such known") && as_.is("as") => noun,
        [.., noun, comma, opener] if comma.is(",") && opener.is("including like") => noun,
        [.., noun, opener] if opener.is("including like :") => noun,
        _ => return None,
    };
    kind(noun).filter(|&label| {
        label != Label::Campaign
            && noun.text.ends_with('s')
            && noun.text.starts_with(char::is_lowercase)
    })
}

/// Names that the wording introduces: "a backdoor that we call X", "Y, also known as Z", "the W
/// stealer".
pub(super) fn introduced(tokens: &[Token<'_>], proposals: &Claims) -> Vec<Found> {
    let label_of = |token: &Token<'_>| token.mention.map(|start| proposals.0[&start].label);
    let mut found = Vec::new();
    let mut introduce = |name: &[Token<'_>], label| {
        if let [first, .., last] | [first @ last] = name
            && (first.mention.is_none() || name.len() > 1)
            && name.len() <= 3
        {
            found.push(Found::new(
                first.start..last.range().end,
                label,
                "",
                BY_WORDING,
            ));
        }
    };
    for (index, token) in tokens.iter().enumerate() {
        let name = proper_words(&tokens[index..]);
        let ends_phrase = tokens.get(index + name.len()).is_none_or(|next| {
            !next.is_word() && !next.is_possessive() || next.has(Class::FUNCTION)
        });
        if let Some(label @ (Label::ThreatActor | Label::Malware)) = label_of(token) {
            aliases::announced(tokens, index)
                .into_iter()
                .for_each(|name| introduce(&tokens[name], label));
        } else if name.is_empty() || index == 0 {
            continue;
        } else if let Some(label) =
            kind_being_named(&tokens[..index]).filter(|&label| label != Label::Tool)
        {
            introduce(name, label);
        } else if ends_phrase && conducts_campaign(&tokens[..index]) {
            introduce(name, Label::ThreatActor);
        } else if let Some(label) = kind_being_listed(&tokens[..index]) {
            // "Groups" are of anything.
            if label != Label::ThreatActor && ends_phrase {
                introduce(name, label);
            }
        } else if tokens[index - 1].is("the")
            && name
                .iter()
                .all(|word| word.class.is_empty() && !word.text.contains('-'))
        {
            let after = &tokens[index + name.len()..];
            let noun = after.first().filter(|_| kind_of_phrase(after).is_some());
            if noun.is_some_and(|noun| {
                noun.is(
                    "backdoor malware trojan ransomware stealer infostealer wiper botnet rootkit",
                )
            }) {
                introduce(name, Label::Malware);
            }
        }
    }
    found
}

/// The public tools whose names mean nothing else, in a sentence that says something is run or used.
pub(super) fn listed_tools(tokens: &[Token<'_>]) -> Vec<Found> {
    if !tokens
        .iter()
        .any(|token| token.has(Class::USE | Class::TOOL))
    {
        return Vec::new();
    }
    let is_tool = |token: &&Token<'_>| {
        token.mention.is_none()
            && token.class.is_empty()
            && lexicon::is_tool(token.text)
            && !is_everyday(token.text)
    };
    let tool = |token: &Token<'_>| Found::new(token.range(), Label::Tool, "", BY_WORDING);
    tokens.iter().filter(is_tool).map(tool).collect()
}

fn speaks_of_the_group(sentence: &str) -> bool {
    let openings = [
        "The group ",
        "This group ",
        "The gang ",
        "The threat actor ",
    ];
    openings.iter().any(|words| sentence.starts_with(words))
}

/// The actor in "X is back. The group …", where `next` is the second sentence.
pub(super) fn antecedent(tokens: &[Token<'_>], next: &str) -> Option<Found> {
    let name = proper_words(tokens);
    let (first, last) = (name.first()?, name.last()?);
    let rest = &tokens[name.len()..];
    let is_subject = rest.first()?.text.starts_with(char::is_lowercase) && !is_bystander(rest);
    let is_alone = rest.iter().all(|token| {
        token.mention.is_none() && !token.has(Class::ACTOR | Class::CAMPAIGN | Class::MALWARE)
    });
    let is_name = name.len() <= 2 && !name.iter().all(|word| is_everyday(word.text));
    (speaks_of_the_group(next) && is_subject && is_alone && is_name).then(|| {
        Found::new(
            first.start..last.range().end,
            Label::ThreatActor,
            "",
            BY_WORDING,
        )
    })
}

/// A reason to give a name a label.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hint {
    pub label: Label,
    pub weight: f32,
}

impl Hint {
    /// Whether a noun says so outright.
    pub fn is_telling(self) -> bool {
        self.weight >= TELLING
    }
}

/// What the words around `tokens[index]` say that it names. `next` is the following sentence.
pub(super) fn hint(tokens: &[Token<'_>], index: usize, next: &str) -> Option<Hint> {
    let (before, after) = (&tokens[..index], &tokens[index + 1..]);
    // "X tools" and "X campaign" may be anyone's, and "the X backdoor" or "the X group" may not.
    let adjacent = kind_of_phrase(after).or_else(|| kind(before.last()?));
    let adjacent = adjacent.filter(|label| matches!(label, Label::ThreatActor | Label::Malware));
    let is_the_group = index == 0 && speaks_of_the_group(next);
    let told = adjacent
        .or_else(|| kind_being_named(before))
        .or_else(|| defined_as(after));
    if let Some(label) =
        told.or((is_the_group || conducts_campaign(before)).then_some(Label::ThreatActor))
    {
        return Some(Hint {
            label,
            weight: TELLING,
        });
    }
    let verb = after
        .iter()
        .position(|token| !token.is_auxiliary() || token.has(Class::BE))
        .map(|verb| &after[verb..])
        .unwrap_or_default();
    let uses_software = verb.first().is_some_and(|verb| {
        verb.is("used uses relies relied deployed employs employed leveraged leverages")
    }) && verb.iter().take(7).any(|token| token.mention.is_some());
    let is_agent = match before {
        [.., verb, by] if by.is("by") => {
            verb.is("used run conducted operated developed out led created orchestrated")
        }
        [.., verb, to] => to.is("to") && verb.is("attributed"),
        _ => false,
    };
    let has_habits = after
        .iter()
        .find(|token| !token.is_possessive())
        .is_some_and(|noun| {
            noun.has(Class::ARSENAL)
                || noun.is("operations activity tactics tradecraft TTPs members")
        });
    let is_run = before
        .last()
        .is_some_and(|word| word.is("ran running tool utility"))
        || after
            .first()
            .is_some_and(|noun| noun.is("utility framework scanner"));
    let role = (uses_software || is_agent || has_habits)
        .then_some(Label::ThreatActor)
        .or(is_run.then_some(Label::Tool));
    role.or_else(|| kind_being_listed(before))
        .map(|label| Hint {
            label,
            weight: SUGGESTIVE,
        })
}

/// Whether `tokens[index]` has only words in lower case and marks around it, within a sentence.
pub(super) fn stands_out(tokens: &[Token<'_>], index: usize) -> bool {
    let is_plain = |token: &Token<'_>| {
        !token
            .text
            .starts_with(|c: char| c.is_uppercase() || c.is_numeric())
    };
    index > 1 && is_plain(&tokens[index - 1]) && tokens.get(index + 1).is_some_and(is_plain)
}

/// Whether `tokens[index]` is the X of "they deployed X there" or of "X attacked".
pub(super) fn acts(tokens: &[Token<'_>], index: usize) -> bool {
    let is_used = stands_out(tokens, index)
        && tokens[index - 1].is("used uses deployed deploys ran dropped drops delivered delivers")
        && tokens
            .get(index + 1)
            .is_some_and(|next| !next.is_word() || next.has(Class::FUNCTION));
    let verb = tokens[index + 1..]
        .iter()
        .find(|token| !token.is("has have also"));
    is_used || verb.is_some_and(|verb| verb.is("attacked targeted exploited compromised breached"))
}

/// Whether the words `after` a name make it a company's, a flaw's, a cited source's or a
/// researcher's.
pub(super) fn is_bystander(after: &[Token<'_>]) -> bool {
    let is_year = |token: &Token<'_>| token.text.len() == 4 && token.text.parse::<u16>().is_ok();
    let is_cited = matches!(after, [comma, year, close, ..] if comma.is(",") && is_year(year) && close.is(")"));
    let predicate = &after[after
        .iter()
        .take_while(|token| token.is_auxiliary() && !token.has(Class::BE))
        .count()..];
    const FINDINGS: &str =
        "identified observed analyzed analysed reported believes assesses uncovered";
    const OBJECTS: &str = "a an the that this another several multiple";
    let reports =
        matches!(predicate, [verb, object, ..] if verb.is(FINDINGS) && object.is(OBJECTS));
    is_cited || reports || after.first().is_some_and(|noun| noun.has(Class::BYSTANDER))
}

/// Whether `before` leads up to a company's name, as "firms such as" does.
pub(super) fn is_company(before: &[Token<'_>]) -> bool {
    matches!(before, [.., noun, such, as_] if noun.is("companies firms vendors") && such.is("such") && as_.is("as"))
}

/// Whether `before` is like "Operation Y was led by", which no program can follow.
fn conducts_campaign(before: &[Token<'_>]) -> bool {
    let [earlier @ .., verb, by] = before else {
        return false;
    };
    let is_campaign =
        |token: &Token<'_>| token.has(Class::CAMPAIGN) || token.text.starts_with("Operation ");
    by.is("by")
        && (verb.has(Class::CONDUCT) || verb.is("out"))
        && earlier.iter().rev().take(4).any(is_campaign)
}

/// The kind in "X is a modular backdoor" or "X, an espionage group".
fn defined_as(after: &[Token<'_>]) -> Option<Label> {
    let [link, article, phrase @ ..] = after else {
        return None;
    };
    if !link.is(", is was") || !article.is("a an") {
        return None;
    }
    let length = phrase
        .iter()
        .take(7)
        .take_while(|token| token.is_word() && !token.has(Class::FUNCTION))
        .count();
    let first = phrase[..length]
        .iter()
        .position(|token| kind(token).is_some())?;
    kind_of_phrase(&phrase[first..length])
}

/// The pairs of names in a sentence that are of one kind, as aliases, opposites or neighbours in a list.
pub(super) fn alike(tokens: &[Token<'_>]) -> Vec<(usize, usize, f32)> {
    let mut pairs = Vec::new();
    for (index, _) in tokens
        .iter()
        .enumerate()
        .filter(|(_, token)| token.mention.is_some())
    {
        pairs.extend(
            aliases::announced(tokens, index)
                .into_iter()
                .map(|alias| (index, alias.start, TELLING)),
        );
        // "X used this, whereas Y used that" sets like against like.
        if let Some(verb) = tokens.get(index + 1).filter(|verb| {
            index > 0
                && tokens[index - 1].has(Class::CONTRAST)
                && verb.has(Class::USE | Class::TARGET)
        }) {
            let is_parallel =
                |pair: &[Token<'_>]| pair[0].mention.is_some() && pair[1].text == verb.text;
            pairs.extend(
                tokens[..index]
                    .windows(2)
                    .position(is_parallel)
                    .map(|other| (other, index, SUGGESTIVE)),
            );
        }
        let separators = tokens[index + 1..]
            .iter()
            .take(2)
            .take_while(|token| token.separates())
            .count();
        let closes_list = tokens
            .get(index + separators + 2)
            .is_none_or(|next| !next.is_word() || next.separates());
        if separators > 0 && index + separators + 1 < tokens.len() && closes_list {
            pairs.push((index, index + separators + 1, NEIGHBOURLY));
        }
    }
    pairs
}
