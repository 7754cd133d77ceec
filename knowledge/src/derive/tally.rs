//! What all reports together say of one name, and which entities follow from that.
//!
//! A tally holds only sums of whole numbers, so reports can be added and taken away in any order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::claim::{Claim, Identity, Topic};
use crate::corrections::{Correction, Verdict};
use crate::{Ontology, ReportEvidence};

/// The vote of a report that is certain of a label.
const FULL_VOTE: f64 = 1000.0;
/// A report does not vote for a label if it gives the name another more than this many times as often.
const SLIP_RATIO: i64 = 4;
/// A second meaning stands if it has more than this percentage of the leading one's votes...
const RIVAL_PERCENT: i64 = 60;
/// ...or this smaller one, once it has the votes of about three reports.
const ESTABLISHED_PERCENT: i64 = 25;
const ESTABLISHED_VOTES: i64 = 2500;

/// How one report uses a written name.
#[derive(Default)]
pub(super) struct Usage {
    pub mentions: i64,
    confidence: f64,
    spellings: BTreeSet<String>,
}

/// Each name that a report writes under a label of the ontology.
pub(super) fn usages(ontology: &Ontology, evidence: &ReportEvidence) -> BTreeMap<Identity, Usage> {
    let mut usages = BTreeMap::<Identity, Usage>::new();
    for mention in &evidence.entities {
        let usage = usages
            .entry(Identity::new(&mention.label, &mention.name))
            .or_default();
        usage.mentions += 1;
        usage.confidence = usage.confidence.max(mention.confidence);
        if let Some(spelling) = evidence.text.get(mention.start..mention.end)
            && ontology.is_loose(&mention.label)
        {
            usage
                .spellings
                .insert(spelling.split_whitespace().collect::<Vec<_>>().join(" "));
        }
    }
    // A statement vouches for its ends, should the mentions leave one out.
    for statement in &evidence.triples {
        let Claim {
            subject, object, ..
        } = Claim::of_statement(statement);
        for end in [subject, object] {
            usages.entry(end).or_insert(Usage {
                mentions: 1,
                confidence: statement.confidence,
                spellings: BTreeSet::new(),
            });
        }
    }
    usages
        .retain(|written, _| ontology.entity(&written.label).is_some() && !written.name.is_empty());

    let mut most = BTreeMap::<String, i64>::new();
    for (written, usage) in usages
        .iter()
        .filter(|(written, _)| ontology.is_loose(&written.label))
    {
        let most = most.entry(written.key(ontology)).or_default();
        *most = usage.mentions.max(*most);
    }
    for (written, usage) in usages
        .iter_mut()
        .filter(|(written, _)| ontology.is_loose(&written.label))
    {
        if usage.mentions * SLIP_RATIO < most[&written.key(ontology)] {
            usage.confidence = 0.0;
        }
    }
    usages
}

/// The sums for one name as written under one label.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    #[serde(flatten)]
    pub written: Identity,
    pub reports: i64,
    votes: i64,
    /// How many reports have each spelling in their text.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub spellings: BTreeMap<String, i64>,
    /// What it meant when it was last derived; nothing if it is rejected.
    pub entity: Option<Identity>,
    /// Whether it has never been derived.
    #[serde(skip)]
    pub is_new: bool,
}

/// The entries that share a key, in order of label and name.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Tally {
    pub entries: Vec<Entry>,
}

impl Tally {
    /// Counts a report's usage in, for a `sign` of 1, or out, for -1.
    pub fn count(&mut self, written: Identity, usage: Usage, sign: i64) {
        let index = self.position(&written).unwrap_or_else(|index| {
            let entry = Entry {
                written,
                reports: 0,
                votes: 0,
                spellings: BTreeMap::new(),
                entity: None,
                is_new: true,
            };
            self.entries.insert(index, entry);
            index
        });
        let entry = &mut self.entries[index];
        entry.reports += sign;
        entry.votes += sign * (usage.confidence * FULL_VOTE).ceil().max(1.0) as i64;
        for spelling in usage.spellings {
            *entry.spellings.entry(spelling).or_default() += sign;
        }
        entry.spellings.retain(|_, reports| *reports > 0);
    }

    /// What a written name meant when it was last derived.
    pub fn entity(&self, written: &Identity) -> Option<&Identity> {
        self.entries[self.position(written).ok()?].entity.as_ref()
    }

    fn position(&self, written: &Identity) -> Result<usize, usize> {
        self.entries
            .binary_search_by(|entry| entry.written.cmp(written))
    }

    /// The entity that each entry means. The analyst decides first. Otherwise the reports vote on
    /// the label, and the entity takes the name that most of them write.
    pub fn resolve(
        &self,
        ontology: &Ontology,
        corrections: &[Correction<Identity>],
    ) -> Vec<Option<Identity>> {
        let rulings: Vec<_> = (self.entries.iter().map(|entry| &entry.written))
            .map(|Identity { label, name }| {
                let elected = self.elect(ontology, label);
                let ruled = |label| ruling(ontology, corrections, label, name);
                (elected, ruled(label).or_else(|| ruled(elected)))
            })
            .collect();

        let commonest_name = |label: &str| {
            let mut reports = BTreeMap::<&str, i64>::new();
            for (entry, (elected, ruling)) in self.entries.iter().zip(&rulings) {
                if *elected == label && ruling.is_none() {
                    *reports.entry(&entry.written.name).or_default() += entry.reports;
                }
            }
            let best = reports
                .into_iter()
                .min_by_key(|&(name, count)| (Reverse(count), name.len(), name));
            best.map(|(name, _)| Identity::new(label, name))
        };
        let meaning = |(elected, ruling): &(&str, Option<&Correction<Identity>>)| match ruling {
            None => commonest_name(elected),
            Some(correction) => match &correction.verdict {
                Verdict::Hold(_) => Some(correction.about.clone()),
                Verdict::Merge(into) => Some(into.clone()),
                Verdict::Reject => None,
            },
        };
        rulings.iter().map(meaning).collect()
    }

    /// The label that the vote gives to a name written under `label`.
    fn elect<'a>(&'a self, ontology: &'a Ontology, label: &'a str) -> &'a str {
        let labels = || {
            self.entries
                .iter()
                .map(|entry| entry.written.label.as_str())
        };
        if labels().all(|other| other == label) {
            return label;
        }
        let total = |counts: &dyn Fn(&str) -> bool| -> i64 {
            let entries = self
                .entries
                .iter()
                .filter(|entry| counts(&entry.written.label));
            entries.map(|entry| entry.votes).sum()
        };
        let of_kind = |kind: &str| total(&|label| ontology.kind(label) == kind);

        let own = ontology.kind(label);
        let kinds = labels().map(|label| ontology.kind(label));
        let leading = kinds
            .min_by_key(|kind| Reverse(of_kind(kind)))
            .unwrap_or(own);
        let votes = of_kind(own);
        let percent = if votes >= ESTABLISHED_VOTES {
            ESTABLISHED_PERCENT
        } else {
            RIVAL_PERCENT
        };
        let kind = if votes * 100 > of_kind(leading) * percent {
            own
        } else {
            leading
        };
        labels()
            .filter(|label| ontology.kind(label) == kind)
            .min_by_key(|label| Reverse(total(&|other| other == *label)))
            .unwrap_or(label)
    }
}

/// The correction that bears most closely on a name under a label: one about exactly that, then
/// about another spelling, then about another label of its kind.
fn ruling<'a>(
    ontology: &Ontology,
    corrections: &'a [Correction<Identity>],
    label: &str,
    name: &str,
) -> Option<&'a Correction<Identity>> {
    let of_its_kind =
        |one: &&Correction<Identity>| ontology.kind(&one.about.label) == ontology.kind(label);
    corrections
        .iter()
        .filter(of_its_kind)
        .min_by_key(|correction| {
            let about = &correction.about;
            let weakness = match correction.verdict {
                Verdict::Hold(_) => 0,
                Verdict::Merge(_) => 1,
                Verdict::Reject => 2,
            };
            (about.label != label, about.name != name, weakness, about)
        })
}
