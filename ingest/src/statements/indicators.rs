//! The rules for when an address or a hash indicates a threat. A mention alone is no verdict.

use std::net::IpAddr;
use std::sync::LazyLock;

use quipu_knowledge::vocabulary::{is_benign_host, is_everyday};
use regex::Regex;

use super::grammar::denies;
use super::reading::{Reading, Referent};
use super::topic::Topic;
use super::{Facts, Link, Witness};
use crate::entities::{Found, Label};
use crate::text::lexicon::Class;
use crate::text::pattern;

/// How surely a sentence, a table's row, and a list under a heading tie an indicator to a threat.
const IN_SENTENCE: f32 = 0.85;
const IN_ROW: f32 = 0.85;
const IN_LIST: f32 = 0.7;
/// A list of indicators has ended after this many sentences of prose without one.
const LIST_PATIENCE: usize = 4;

/// A list of indicators that is being read.
struct List {
    /// The threat that its latest heading names.
    threat: Option<Referent>,
    prose_since_last: usize,
}

/// Follows a report into and out of its lists of indicators.
pub struct Indicators<'a> {
    text: &'a str,
    topic: &'a Topic<'a>,
    /// A report that defangs its indicators leaves the links that it means to be followed.
    defangs: bool,
    list: Option<List>,
}

impl<'a> Indicators<'a> {
    pub fn new(text: &'a str, mentions: &[Found], topic: &'a Topic<'a>) -> Self {
        let defanged = mentions.iter().filter(|found| {
            matches!(found.label, Label::Domain | Label::Url) && is_defanged(text, found)
        });
        Self {
            text,
            topic,
            defangs: defanged.count() >= 3,
            list: None,
        }
    }

    /// Records what the observables of the next sentence indicate.
    pub fn read(&mut self, reading: &Reading<'_>, facts: &mut Facts<'_>) {
        let observables: Vec<_> = reading
            .named()
            .filter(|(_, named)| named.label.is_observable())
            .collect();
        let words = reading
            .tokens
            .iter()
            .filter(|token| token.mention.is_none() && token.has(Class::FUNCTION))
            .count();
        let is_sentence = words >= 3 || words >= 1 && reading.ends_with(".");
        let threats = || {
            reading
                .referents
                .iter()
                .enumerate()
                .filter_map(|(index, referent)| {
                    Some((index, referent.filter(|referent| referent.acts())?))
                })
        };
        if observables.is_empty() {
            return self.follow_headings(
                reading,
                is_sentence,
                threats().next().map(|(_, threat)| threat),
            );
        }
        if let Some(list) = &mut self.list {
            list.prose_since_last = 0;
        }
        let is_cleared = (0..reading.tokens.len()).any(|index| {
            reading.is(
                index,
                "legitimate benign clean sinkhole sinkholed whitelisted victim victims connectivity",
            ) || denies(reading, index)
        });
        // A citation has the year of what it cites.
        let is_cited = self.list.is_none()
            && reading.is_citation()
            && reading
                .tokens
                .iter()
                .any(|token| matches!(token.text.parse(), Ok(1990..=2100_u16)));
        let has_cue = reading.has_any(Class::INDICATOR);
        let is_used = (reading.has_any(Class::USE) || reading.says("registered"))
            && !reading.says("spoof spoofed spoofing impersonate impersonated impersonating mimic mimics mimicking");
        for (index, observable) in observables {
            let found = &reading.mentions[observable.mention];
            if is_cleared || is_cited || !self.could_indicate(found) {
                continue;
            }
            let nearest = threats()
                .filter(|&(at, _)| !reading.is_compared(at))
                .min_by_key(|&(at, _)| {
                    if at < index {
                        index - at
                    } else {
                        3 * (at - index)
                    }
                });
            let listed = self
                .list
                .as_ref()
                .and_then(|list| list.threat.or(self.topic.subject()));
            let verdict = match nearest {
                Some((_, threat))
                    if !is_sentence
                        && (found.label != Label::Url || is_defanged(self.text, found)) =>
                {
                    Some((threat, IN_ROW))
                }
                Some((_, threat))
                    if has_cue
                        || is_used && is_defanged(self.text, found)
                        || found.label == Label::Hash && is_sentence =>
                {
                    Some((threat, IN_SENTENCE))
                }
                _ if !is_sentence => listed.map(|threat| (threat, IN_LIST)),
                _ if has_cue && is_defanged(self.text, found) => self
                    .topic
                    .subject()
                    .map(|threat| (threat, IN_LIST * IN_SENTENCE)),
                _ => None,
            };
            if let Some((threat, strength)) = verdict {
                facts.add(
                    reading,
                    (observable, Link::Indicates, threat),
                    Witness::Context,
                    strength,
                );
            }
        }
    }

    fn follow_headings(
        &mut self,
        reading: &Reading<'_>,
        is_sentence: bool,
        threat: Option<Referent>,
    ) {
        static OPENS: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i-u)\b(?:iocs?|indicators?|hashes|(?:c2|c&c|command[ -]and[ -]control)s?(?: [a-z]+)?:?$|(?:samples|domains|infrastructure):?$)",
            )
        });
        static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)^[0-9#. ]*(?:references?|sources|further reading|resources|footnotes|endnotes|bibliography|acknowledge?ments?|about|contact|revisions|mitigations?|recommendations?|related)\b",
            )
        });
        let line = &self.text[reading.sentence.range.clone()];
        let is_heading = reading.sentence.is_line && !is_sentence && line.len() < 80;
        if is_heading && CLOSES.is_match(line) {
            self.list = None;
        } else if (is_heading || line.ends_with(':')) && OPENS.is_match(line) {
            let threat = threat.or_else(|| self.list.as_ref()?.threat.filter(|_| line.len() < 20));
            self.list = Some(List {
                threat,
                prose_since_last: 0,
            });
        } else if let Some(list) = &mut self.list {
            // In a table of one cell a line, a name may belong to the indicator before it or after.
            if is_heading && threat.is_some() {
                list.threat = threat.filter(|_| reading.tokens.len() > 1 || list.threat.is_none());
            }
            list.prose_since_last += usize::from(is_sentence);
            self.list
                .take_if(|list| list.prose_since_last > LIST_PATIENCE);
        }
    }

    /// Refuses private addresses, everyday services, and the links and addresses of a publisher.
    fn could_indicate(&self, found: &Found) -> bool {
        let host = match found.label {
            Label::Hash => return true,
            Label::Email => {
                return is_defanged(self.text, found)
                    || !is_benign_host(found.name.rsplit('@').next().unwrap_or_default());
            }
            Label::Url => found
                .name
                .split('/')
                .nth(2)
                .and_then(|authority| authority.split([':', '?', '#']).next())
                .unwrap_or_default(),
            _ => &found.name,
        };
        match host.parse() {
            Ok(IpAddr::V4(address)) => {
                let is_resolver = is_everyday("IPv4", host);
                let may_be_version = matches!(address.octets(), [..10, ..10, ..100, ..100])
                    && !is_defanged(self.text, found);
                !(address.is_private()
                    || may_be_version
                    || address.is_loopback()
                    || address.is_link_local()
                    || is_resolver
                    || matches!(address.octets()[0], 0 | 224..))
            }
            Ok(IpAddr::V6(address)) => {
                !address.is_unique_local() && !address.is_unicast_link_local()
            }
            // A page on a well-known service may be an attacker's, if the report defangs it.
            Err(_) if is_defanged(self.text, found) => {
                found.label == Label::Url && found.name.matches('/').count() > 3
                    || !is_benign_host(host)
            }
            Err(_) => !is_benign_host(host) && !self.defangs,
        }
    }
}

fn is_defanged(text: &str, found: &Found) -> bool {
    let written = &text[found.range.clone()];
    ["[.", "(.)", "[dot", "[:", "[@", "[at", "xxp", "XXp", "XXP"]
        .iter()
        .any(|mark| written.contains(mark))
}
