//! Gathers the spans that might be threats' names, and the other places where those are written.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use rustc_hash::FxHashSet;

use crate::entities::spelling::{key, tidy};
use crate::entities::{Claims, Found, Label, cues, is_in_identifier, stands_alone};
use crate::text::sentences::Sentence;

/// The spans that the tagger, the catalogue or a rule takes for names, in order and without overlaps.
pub fn propose(
    text: &str,
    sentences: &[Sentence],
    tagged: Vec<Found>,
    listed: Vec<Found>,
    taken: &Claims,
) -> Vec<Found> {
    let prose = || sentences.iter().filter(|sentence| sentence.is_prose);
    let mut proposals = Claims(taken.0.clone());
    let mut tagged: Vec<_> = tagged
        .into_iter()
        .flat_map(|found| split_at_slashes(text, found))
        .filter_map(|found| tidy(text, found))
        .collect();
    shed_numbers(text, &mut tagged);
    // The catalogue knows where a name of several words ends better than a tagger that saw a part of it.
    let (longer, listed): (Vec<_>, Vec<_>) = listed.into_iter().partition(|name| {
        let first = tagged.partition_point(|found| found.range.end <= name.range.start);
        let is_longer = tagged.get(first).is_none_or(|found| {
            found.range.start > name.range.start || found.range.end < name.range.end
        });
        is_longer && text[name.range.clone()].contains([' ', '-', '.'])
    });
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
    for found in rest.into_iter().chain(listed) {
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
        introduced.extend(cues::listed_tools(&tokens));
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

/// Takes a footnote's number, or a year before it, off the name of an actor or a campaign that the
/// report also writes bare. After a program's name, a number is its version.
fn shed_numbers(text: &str, tagged: &mut [Found]) {
    let spellings: FxHashSet<_> = tagged
        .iter()
        .map(|found| &text[found.range.clone()])
        .collect();
    let is_footnote = |word: &str| word.len() <= 2 && word.parse::<u8>().is_ok();
    let is_year = |word: &str| {
        word.parse()
            .is_ok_and(|year: u16| (1990..2100).contains(&year))
    };
    for found in tagged
        .iter_mut()
        .filter(|found| matches!(found.label, Label::ThreatActor | Label::Campaign))
    {
        let spelling = &text[found.range.clone()];
        if let Some((name, number)) = spelling.rsplit_once(' ')
            && is_footnote(number)
            && spellings.contains(name)
            && !cues::is_designator(spelling)
        {
            found.range.end = found.range.start + name.len();
        } else if let Some((year, name)) = spelling.split_once(' ')
            && is_year(year)
            && spellings.contains(name)
            && found.label == Label::ThreatActor
        {
            found.range.start = found.range.end - name.len();
        }
    }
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
pub fn places(text: &str, proposals: &[Found], taken: &Claims) -> Claims {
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
