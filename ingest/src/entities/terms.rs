//! Finds places and sectors by the vocabulary, and gives the tagger's their canonical names.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use quipu_knowledge::vocabulary::{self, Form, Term};

use super::spelling::word_after;
use super::{Claims, Found, Label, is_in_identifier, stands_alone};
use crate::text::lexicon::{self, Class};
use crate::text::sentences::Sentence;
use crate::text::tokens::Token;

const BY_VOCABULARY: f32 = 0.9;
/// A place or a victim that the vocabulary lacks needs this much of the tagger's confidence.
const LEAST_CONFIDENCE: f32 = 0.7;

struct Vocabulary {
    terms: Vec<Term>,
    searcher: AhoCorasick,
}

static PLACES: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary::new(vocabulary::places()));
static SECTORS: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary::new(vocabulary::sectors()));

impl Vocabulary {
    fn new(terms: impl Iterator<Item = Term>) -> Self {
        let terms: Vec<_> = terms.collect();
        let mut builder = AhoCorasick::builder();
        builder
            .ascii_case_insensitive(true)
            .match_kind(MatchKind::Standard)
            .kind(Some(AhoCorasickKind::ContiguousNFA));
        Self {
            searcher: builder
                .build(terms.iter().map(|term| term.spelling))
                .expect("a small vocabulary"),
            terms,
        }
    }

    /// The terms in `text[within]`, in order, and the longest first where they overlap.
    fn find(&self, text: &str, within: Range<usize>, label: Label) -> Vec<Found> {
        let matches = self
            .searcher
            .find_overlapping_iter(aho_corasick::Input::new(text).range(within));
        let mut found: Vec<_> = matches
            .filter_map(|found| {
                let (term, range) = (self.terms[found.pattern()], found.range());
                let written = &text[range.clone()];
                // Capitals in the vocabulary tell "US" from "us", "IT" from "it" and "Turkey"
                // from "turkey".
                let keeps_capitals = term
                    .spelling
                    .bytes()
                    .zip(written.bytes())
                    .all(|(ours, theirs)| !ours.is_ascii_uppercase() || ours == theirs);
                let is_term =
                    keeps_capitals && stands_alone(text, &range) && !is_in_identifier(text, &range);
                is_term.then(|| Found {
                    is_modifier: term.form == Form::Modifier,
                    ..Found::new(range, label, term.name, BY_VOCABULARY)
                })
            })
            .collect();
        found.sort_by_key(|found| (found.range.start, std::cmp::Reverse(found.range.end)));
        found
    }
}

/// Claims every mention of a place, a sector or a named victim.
pub(super) fn claim(text: &str, sentences: &[Sentence], tagged: Vec<Found>, claims: &mut Claims) {
    let (tagged_places, tagged_targets): (Vec<_>, Vec<_>) = tagged
        .into_iter()
        .partition(|found| found.label == Label::Location);
    let prose = || sentences.iter().filter(|sentence| sentence.is_prose);

    for place in &tagged_places {
        language(text, place)
            .into_iter()
            .for_each(|language| claims.claim(language));
    }
    for sentence in prose() {
        let places = PLACES
            .find(text, sentence.range.clone(), Label::Location)
            .into_iter();
        places
            .filter(|place| means_the_place(text, place))
            .for_each(|place| claims.claim(place));
    }
    for place in tagged_places {
        unlisted(text, place)
            .into_iter()
            .for_each(|place| claims.claim(place));
    }
    for target in tagged_targets
        .into_iter()
        .filter(|target| !describes_malware(text, target))
    {
        tagged_target(text, target, claims)
            .into_iter()
            .for_each(|target| claims.claim(target));
    }
    for sentence in prose() {
        let sectors = SECTORS.find(text, sentence.range.clone(), Label::Target);
        if !sectors.is_empty() {
            sectors.into_iter().for_each(|sector| {
                claims.claim(Found {
                    tentative: true,
                    ..sector
                })
            });
            judge_sectors(&claims.tokens(text, sentence), claims);
        }
    }
}

/// The tagger's "Greek-speaking", whole, under its place's name.
fn language(text: &str, tagged: &Found) -> Option<Found> {
    let (adjective, _) = text[tagged.range.clone()]
        .rsplit_once('-')
        .filter(|(_, ending)| lexicon::classes(ending).has(Class::SCENERY))?;
    Some(Found {
        name: vocabulary::place(adjective)?.into(),
        is_modifier: true,
        ..tagged.clone()
    })
}

/// Refuses "US-CERT", "US$", "en-US", "CONTACT US", "Jordan Smith" and "New England".
fn means_the_place(text: &str, place: &Found) -> bool {
    let (before, written, after) = (
        &text[..place.range.start],
        &text[place.range.clone()],
        &text[place.range.end..],
    );
    let next_is_capitalised = after
        .strip_prefix(' ')
        .is_some_and(|next| next.starts_with(char::is_uppercase));
    match written {
        "US" => {
            !["-CERT", "-Cert", "$", " $"]
                .iter()
                .any(|ending| after.starts_with(ending))
                && !["en-", "CONTACT ", "ABOUT ", "FOLLOW "]
                    .iter()
                    .any(|word| before.ends_with(word))
        }
        "Jordan" | "Chad" | "Georgia" | "Holland" => !next_is_capitalised,
        "Mexico" | "England" | "Britain" | "Guinea" if before.ends_with("New ") => false,
        _ => true,
    }
}

/// A city or a named victim, under the name that it is written with.
fn unlisted(text: &str, mut found: Found) -> Option<Found> {
    let written = &text[found.range.clone()];
    let written = ["'s", "’s", "-based", "based"]
        .iter()
        .find_map(|ending| written.strip_suffix(ending))
        .unwrap_or(written);
    found.range.end = found.range.start + written.len();
    let known = vocabulary::place(written)
        .or_else(|| vocabulary::place(written.strip_suffix('s')?))
        .filter(|_| found.label == Label::Location);
    found.name = known.map_or_else(
        || written.split_whitespace().collect::<Vec<_>>().join(" "),
        String::from,
    );
    let is_name = written.len() > 2
        && written.starts_with(char::is_uppercase)
        && written
            .chars()
            .all(|c| c.is_alphabetic() || " .&-'’\r\n".contains(c))
        && written
            .split(' ')
            .any(|word| lexicon::classes(word).is_empty())
        && written.rsplit([' ', '-']).next().is_some_and(|last| last.starts_with(char::is_uppercase))
 // One capitalised word is as likely to be a sector in a heading as a victim's name.
 && (found.label == Label::Location || written.chars().filter(|c| c.is_uppercase()).count() > 1)
 && !lexicon::is_product(written);
    found.is_modifier = found.label == Label::Location
        && ["ic", "ish", "ese", "ian"]
            .iter()
            .any(|ending| written.ends_with(ending));
    (is_name && found.confidence >= LEAST_CONFIDENCE && stands_alone(text, &found.range))
        .then_some(found)
}

/// Whether the sector is that of "banking trojan", which names no victim.
fn describes_malware(text: &str, sector: &Found) -> bool {
    lexicon::classes(word_after(text, &sector.range)).has(Class::MALWARE)
}

/// The sectors in a span of the tagger's, or the victim that it names.
fn tagged_target(text: &str, target: Found, claims: &Claims) -> Vec<Found> {
    let mut sectors = Claims::default();
    SECTORS
        .find(text, target.range.clone(), Label::Target)
        .into_iter()
        .for_each(|sector| sectors.claim(sector));
    let mut sectors: Vec<_> = sectors.0.into_values().collect();
    match &mut sectors[..] {
        [] => return unlisted(text, target).into_iter().collect(),
        // The span keeps its noun, as in "energy sector", unless a place is part of it.
        [sector] if claims.is_free(&target.range) && stands_alone(text, &target.range) => {
            sector.is_modifier &= sector.range.end == target.range.end;
            sector.range = target.range;
        }
        _ => {}
    }
    sectors
        .into_iter()
        .map(|sector| Found {
            confidence: target.confidence,
            ..sector
        })
        .collect()
}

/// Finds which sector words of a sentence mean organisations. The others stay modifiers.
///
/// The words of a list stand or fall together, as in "the energy, media and legal sectors".
fn judge_sectors(tokens: &[Token<'_>], claims: &mut Claims) {
    let is_sector = |token: &Token<'_>| {
        token
            .mention
            .is_some_and(|start| claims.0[&start].label == Label::Target)
    };
    let mut lists: Vec<Range<usize>> = Vec::new();
    for index in (0..tokens.len()).filter(|&index| is_sector(&tokens[index])) {
        let joins = |gap: &[Token<'_>]| {
            gap.is_empty()
                || gap.len() <= 5
                    && gap.iter().any(Token::separates)
                    && gap.iter().all(|token| {
                        token.separates() || !token.has(Class::FUNCTION) || token.is("the")
                    })
        };
        match lists
            .last_mut()
            .filter(|list| joins(&tokens[list.end..index]))
        {
            Some(list) => list.end = index + 1,
            None => lists.push(index..index + 1),
        }
    }
    for list in lists {
        let (before, after) = (&tokens[..list.start], &tokens[list.end..]);
        let members: Vec<_> = list
            .filter_map(|index| Some((index, tokens[index].mention?)))
            .filter(|(_, start)| claims.0[start].label == Label::Target)
            .collect();
        let gives_examples = before.split_last().is_some_and(|(link, earlier)| {
            link.is("including include included as like : (")
                && earlier
                    .iter()
                    .rev()
                    .take(2)
                    .any(|noun| noun.has(Class::INDUSTRY))
        });
        let says_industry =
            gives_examples || after.iter().take(2).any(|token| token.has(Class::INDUSTRY));
        let is_list = members.len() >= 3
            || members.len() == 2
                && members
                    .iter()
                    .any(|(_, start)| !claims.0[start].is_modifier);
        for (position, &(index, start)) in members.iter().enumerate() {
            let next = tokens.get(index + 1);
            let is_alone = next.is_none_or(|next| !next.is_word() || next.has(Class::FUNCTION));
            let has_noun = |index: usize| {
                let mut following = tokens[index + 1..]
                    .iter()
                    .filter(|token| !token.is("related"));
                following.next().is_some_and(|next| {
                    next.has(Class::ORGANISATION | Class::INDUSTRY)
                        || next.mention.is_some_and(|start| {
                            claims.0[&start].label == Label::Target && !claims.0[&start].is_modifier
                        })
                })
            };
            let shares_noun = is_alone
                && members[position..]
                    .last()
                    .is_some_and(|&(last, _)| has_noun(last));
            let is_described = position > 0 && members[position - 1].0 + 1 == index;
            let is_government =
                tokens[index].is_word() && claims.0[&start].name == "government" && is_alone;
            let means_organisations = says_industry
                || has_noun(index)
                || shares_noun
                || is_list && is_alone && !is_described
                || is_government;
            let Some(sector) = claims.0.get_mut(&start) else {
                continue;
            };
            sector.is_modifier &= !means_organisations;
            sector.tentative &= !says_industry;
        }
    }
}
