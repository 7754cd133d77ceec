//! Settles the names of actors, malware, tools and campaigns across one report.
//!
//! The tagger sees a sentence at a time. Here its spans, and the wording around each occurrence of
//! a name, are weighed together; a name that is believed is then found everywhere, under one label.

use std::collections::BTreeMap;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::cues::{self, Hint};
use super::gazetteer::{Gazetteer, Known};
use super::spelling::{canonical, is_everyday, key, tidy};
use super::{Claims, Found, Label, is_in_identifier, stands_alone};
use crate::text::lexicon;
use crate::text::sentences::Sentence;
use crate::text::tokens::Token;

/// A name is believed when the report's support for it comes to this much. A long report has many
/// chances to repeat a name and many to mislead the tagger, so there it needs more.
const LEAST_SUPPORT: f32 = 0.45;
const LEAST_SUPPORT_AT_LENGTH: f32 = 0.7;
const LONG_REPORT_SENTENCES: usize = 30;
/// What counts against a name: a place where the tagger saw it and took it for none, and wording
/// that makes it something else.
const PASSED_OVER: f32 = 0.15;
const BYSTANDER: f32 = 2.0;
/// The vote of the list of tools.
const LISTED_TOOL: f32 = 2.5;
/// The confidence of an everyday word that the catalogue lists and the wording bears out.
const LISTED_AND_WORDED: f32 = 0.75;

/// One place where a proposed name is written.
struct Occurrence {
    range: Range<usize>,
    /// The label proposed at this place, and how surely.
    proposal: Option<(Label, f32)>,
    /// What the wording here says.
    hint: Option<Hint>,
    /// What the names beside it say.
    company: Vec<Hint>,
    /// What this place counts against its being a name.
    doubt: f32,
    /// Whether its capital is its own: not a sentence's, a heading's or a longer name's.
    stands_out: bool,
    /// Whether it is used, or attacks, as only a threat would be or would.
    acts: bool,
}

/// Claims every mention of a threat.
pub(super) fn claim(
    text: &str,
    sentences: &[Sentence],
    tagged: Vec<Found>,
    listed: Vec<Found>,
    gazetteer: &Gazetteer,
    claims: &mut Claims,
) {
    let (listed, everyday): (Vec<_>, Vec<_>) =
        listed.into_iter().partition(|found| found.confidence > 0.0);
    let proposals = propose(text, sentences, tagged, listed, claims);
    let mut places = places(text, &proposals, claims);
    for place in everyday
        .into_iter()
        .filter(|place| claims.is_free(&place.range))
    {
        places.claim(place);
    }
    let mut names = BTreeMap::<String, Vec<Occurrence>>::new();
    for occurrence in read_around(text, sentences, &places) {
        names
            .entry(key(&text[occurrence.range.clone()]))
            .or_default()
            .push(occurrence);
    }
    let least = if sentences.len() > LONG_REPORT_SENTENCES {
        LEAST_SUPPORT_AT_LENGTH
    } else {
        LEAST_SUPPORT
    };
    for (key, occurrences) in &names {
        for found in settle(text, occurrences, gazetteer.known(key), least) {
            if !gazetteer.is_rejected(key, found.label) {
                claims.claim(found);
            }
        }
    }
}

/// The spans that the tagger, the catalogue or a rule takes for names, in order and without overlaps.
fn propose(
    text: &str,
    sentences: &[Sentence],
    tagged: Vec<Found>,
    listed: Vec<Found>,
    taken: &Claims,
) -> Vec<Found> {
    let prose = || sentences.iter().filter(|sentence| sentence.is_prose);
    let mut proposals = Claims(taken.0.clone());
    let tagged: Vec<_> = tagged
        .into_iter()
        .flat_map(|found| split_at_slashes(text, found))
        .filter_map(|found| tidy(text, found))
        .collect();
    // The catalogue knows where a name ends better than a tagger that saw a part of it.
    let (longer, listed): (Vec<_>, Vec<_>) = listed.into_iter().partition(|name| {
        let first = tagged.partition_point(|found| found.range.end <= name.range.start);
        tagged.get(first).is_none_or(|found| {
            found.range.start > name.range.start || found.range.end < name.range.end
        })
    });
    let is_whole = |name: &Found| text[name.range.clone()].contains([' ', '-', '.']);
    let (longer, lone): (Vec<_>, Vec<_>) = longer.into_iter().partition(is_whole);
    // A campaign may be named after its actor; any other span yields to a name known by its form.
    let (campaigns, rest): (Vec<_>, Vec<_>) = tagged.into_iter().partition(|found| {
        found.label == Label::Campaign && text[found.range.clone()].contains(' ')
    });
    longer
        .into_iter()
        .chain(campaigns)
        .chain(cues::designators(text))
        .for_each(|found| proposals.claim(found));
    for sentence in prose().filter(|sentence| text[sentence.range.clone()].contains("Operation ")) {
        cues::operations(&proposals.tokens(text, sentence))
            .for_each(|found| proposals.claim(found));
    }
    for found in rest.into_iter().chain(lone).chain(listed) {
        proposals.claim(found);
    }
    let following = prose()
        .skip(1)
        .map(|next| &text[next.range.clone()])
        .chain([""]);
    for (sentence, next) in prose().zip(following) {
        let tokens = proposals.tokens(text, sentence);
        let mut introduced = cues::introduced(&tokens, &proposals);
        introduced.extend(cues::antecedent(&tokens, next));
        for found in introduced.into_iter().filter_map(|found| tidy(text, found)) {
            // In a list of aliases, the tagger may have seen only a name's first word.
            if proposals
                .0
                .get(&found.range.start)
                .is_some_and(|part| part.label.is_named() && part.range.end < found.range.end)
            {
                proposals.0.remove(&found.range.start);
            }
            proposals.claim(found);
        }
    }
    proposals
        .0
        .into_values()
        .filter(|found| found.label.is_named())
        .collect()
}

/// "X/Y" is two names.
fn split_at_slashes(text: &str, found: Found) -> impl Iterator<Item = Found> {
    let mut start = found.range.start;
    text[found.range.clone()]
        .split('/')
        .filter(|part| !part.is_empty())
        .map(move |part| {
            start += text[start..].find(part).unwrap_or(0) + part.len();
            Found {
                range: start - part.len()..start,
                ..found.clone()
            }
        })
}

/// The proposals, and with no confidence every other place where one of their spellings is a word.
fn places(text: &str, proposals: &[Found], taken: &Claims) -> Claims {
    let mut spellings: Vec<_> = proposals
        .iter()
        .map(|found| text[found.range.clone()].to_ascii_lowercase())
        .collect();
    spellings.sort_unstable();
    spellings.dedup();
    let mut builder = AhoCorasick::builder();
    builder
        .ascii_case_insensitive(true)
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::NoncontiguousNFA));
    let searcher = builder.build(&spellings);
    let repeats = searcher
        .iter()
        .flat_map(|searcher| searcher.find_iter(text))
        .map(|found| found.range());
    let repeats = repeats.filter(|range| {
        stands_alone(text, range) && !is_in_identifier(text, range) && taken.is_free(range)
    });
    // A longer name takes in a part of it that the tagger saw alone, but not the same name.
    let is_new = |range: &Range<usize>| {
        let first = proposals.partition_point(|found| found.range.end <= range.start);
        let mut touched = proposals[first..]
            .iter()
            .take_while(|found| found.range.start < range.end);
        touched.all(|found| {
            let is_part = found.range.start >= range.start
                && found.range.end <= range.end
                && found.range != *range;
            is_part
                && key(&text[found.range.clone()]) != key(&text[range.clone()])
                && !cues::is_designator(&text[found.range.clone()])
        })
    };
    let repeats = repeats
        .filter(is_new)
        .map(|range| Found::new(range, Label::Malware, "", 0.0));
    let mut places = Claims::default();
    repeats
        .chain(proposals.iter().cloned())
        .for_each(|place| places.claim(place));
    places
}

/// Each of `places`, with what its sentence says of it.
fn read_around(text: &str, sentences: &[Sentence], places: &Claims) -> Vec<Occurrence> {
    let proposal = |token: &Token<'_>| {
        let found = &places.0[&token.mention?];
        (found.confidence > 0.0).then_some((found.label, found.confidence))
    };
    let mut occurrences = Vec::new();
    for (number, sentence) in sentences.iter().enumerate() {
        if places.0.range(sentence.range.clone()).next().is_none() {
            continue;
        }
        let tokens = places.tokens(text, sentence);
        let next = sentences
            .get(number + 1)
            .map_or("", |next| &text[next.range.clone()]);
        let mut company = vec![Vec::new(); tokens.len()];
        for (one, other, weight) in cues::alike(&tokens) {
            for (from, to) in [(one, other), (other, one)] {
                company[to].extend(proposal(&tokens[from]).map(|(label, confidence)| Hint {
                    label,
                    weight: weight * confidence,
                }));
            }
        }
        for ((index, token), company) in tokens
            .iter()
            .enumerate()
            .zip(company)
            .filter(|((_, token), _)| token.mention.is_some())
        {
            let hint = cues::hint(&tokens, index, next);
            let doubt =
                if cues::is_bystander(&tokens[index + 1..]) || cues::is_company(&tokens[..index]) {
                    BYSTANDER
                } else if sentence.is_prose && proposal(token).is_none() {
                    PASSED_OVER
                } else {
                    0.0
                };
            occurrences.push(Occurrence {
                range: token.range(),
                proposal: proposal(token),
                hint,
                company,
                doubt,
                stands_out: cues::stands_out(&tokens, index),
                acts: cues::acts(&tokens, index),
            });
        }
    }
    occurrences
}

/// The mentions of one name, or none if the report does not bear it out.
fn settle(
    text: &str,
    occurrences: &[Occurrence],
    known: Option<Known>,
    least_support: f32,
) -> Vec<Found> {
    let spelling = |occurrence: &Occurrence| &text[occurrence.range.clone()];
    let is_lower = |occurrence: &&Occurrence| {
        !spelling(occurrence).contains(|c: char| c.is_uppercase() || c.is_ascii_digit())
    };
    // In lower case, or as an everyday word, it may be no name; so each place must vouch for it.
    let is_everyday = occurrences
        .iter()
        .all(|occurrence| is_everyday(spelling(occurrence)));
    let is_vouched_for = |occurrence: &&Occurrence| {
        let is_worded = occurrence.stands_out
            || occurrence.acts
            || occurrence.hint.is_some()
            || !occurrence.company.is_empty();
        occurrence.proposal.is_some() || !is_lower(occurrence) && (!is_everyday || is_worded)
    };
    let counted: Vec<_> = occurrences.iter().filter(is_vouched_for).collect();
    let (mut tagged, mut hinted) = ([0.0_f32; Label::NAMED.len()], [0.0_f32; Label::NAMED.len()]);
    let (mut best, mut support) = (0.0_f32, 0.0);
    for occurrence in &counted {
        if let Some((label, confidence)) = occurrence.proposal {
            tagged[label as usize] += confidence;
            best = best.max(confidence);
            support += confidence;
        }
        for hint in occurrence.hint.iter().chain(&occurrence.company) {
            hinted[hint.label as usize] += hint.weight;
            support += hint.weight / 2.0;
        }
    }
    let repeats = (counted.len() as f32).sqrt();
    let mut listed = known.unwrap_or_default().votes.map(|vote| vote * repeats);
    // Public tools are few and keep their names, so the tagger must be sure of any other.
    if counted
        .first()
        .is_some_and(|first| lexicon::is_tool(spelling(first)))
    {
        listed[Label::Tool as usize] += LISTED_TOOL * repeats;
    } else if listed[Label::Tool as usize] == 0.0 {
        let doubtful = tagged[Label::Tool as usize] * (1.0 - best.powi(12));
        tagged[Label::Tool as usize] -= doubtful;
        tagged[Label::Malware as usize] += doubtful;
    }
    if known.is_some() && best == 0.0 {
        let is_borne_out = |label: usize| listed[label] > 0.0 && hinted[label] >= cues::SUGGESTIVE;
        if (0..listed.len()).any(is_borne_out) || counted.iter().any(|occurrence| occurrence.acts) {
            (best, support) = (LISTED_AND_WORDED, support + LISTED_AND_WORDED);
        }
    }
    // The tagger repeats its mistake at every mention, so its later votes count for less.
    let votes: [f32; Label::NAMED.len()] = std::array::from_fn(|label| {
        tagged[label].min(tagged[label].sqrt()) + hinted[label] + listed[label]
    });
    let is_certain = known.is_some() && !is_everyday
        || counted
            .iter()
            .any(|occurrence| cues::is_designator(spelling(occurrence)));
    let winner = Label::NAMED
        .into_iter()
        .max_by(|&a, &b| votes[a as usize].total_cmp(&votes[b as usize]));
    let by_form = counted
        .iter()
        .find_map(|occurrence| cues::label_by_form(spelling(occurrence)));
    let label = by_form.or(winner).unwrap_or(Label::Malware);
    let doubt: f32 = occurrences.iter().map(|occurrence| occurrence.doubt).sum();
    let is_never_capitalised = counted.iter().all(is_lower);
    if best == 0.0
        || !is_certain && support < least_support + doubt
        || is_never_capitalised && label != Label::Tool && best < 0.8 && !is_certain
    {
        return Vec::new();
    }

    let name = canonical(counted.iter().map(|occurrence| spelling(occurrence)));
    let mention = |occurrence: &&Occurrence| {
        // One name can be a gang and its malware, where the tagger and the wording both say so.
        let told = occurrence
            .hint
            .filter(|hint| hint.is_telling() && by_form.is_none())
            .map(|hint| hint.label);
        let own = occurrence
            .proposal
            .map(|(label, _)| label)
            .filter(|&own| told == Some(own) && votes[own as usize] * 4.0 >= votes[label as usize]);
        // Each further sign of a name takes away some of the doubt that the best one leaves.
        let confidence = 1.0 - (1.0 - best) / (1.0 + support - best).sqrt();
        Found::new(
            occurrence.range.clone(),
            own.unwrap_or(label),
            &name,
            confidence,
        )
    };
    counted.iter().map(mention).collect()
}
