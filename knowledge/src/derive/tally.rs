//! What all reports together say of one name, and which label they vote for.
//!
//! A tally holds only sums of whole numbers, so reports can be added and taken away in any order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::claim::{Claim, Identity, Topic};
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
/// ATT&CK outvotes one report that gives a name a label of another kind, but not two.
const ATTACK_VOTES: i64 = 2000;

/// How one report uses a written name.
#[derive(Default)]
pub(crate) struct Usage {
    pub key: String,
    pub mentions: i64,
    confidence: f64,
    spellings: BTreeSet<String>,
}

/// Each name that a report writes under a label of the ontology.
pub(crate) type Usages = BTreeMap<Identity, Usage>;

pub(crate) fn usages(ontology: &Ontology, evidence: &ReportEvidence) -> Usages {
    let mut usages = Usages::new();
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
                ..Usage::default()
            });
        }
    }
    usages
        .retain(|written, _| ontology.entity(&written.label).is_some() && !written.name.is_empty());

    let mut most = BTreeMap::<String, i64>::new();
    for (written, usage) in &mut usages {
        usage.key = written.key(ontology);
        if ontology.is_loose(&written.label) {
            let most = most.entry(usage.key.clone()).or_default();
            *most = usage.mentions.max(*most);
        }
    }
    for usage in usages.values_mut() {
        if most.get(&usage.key) > Some(&(usage.mentions * SLIP_RATIO)) {
            usage.confidence = 0.0;
        }
    }
    usages
}

/// The sums for one name as written under one label.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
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
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub entries: Vec<Entry>,
}

impl Tally {
    /// Counts a report's usage in, for a `sign` of 1, or out, for -1.
    pub fn count(&mut self, written: &Identity, usage: &Usage, sign: i64) {
        let index = self.position(written).unwrap_or_else(|index| {
            let entry = Entry {
                written: written.clone(),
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
        for spelling in &usage.spellings {
            *entry.spellings.entry(spelling.clone()).or_default() += sign;
        }
        entry.spellings.retain(|_, reports| *reports > 0);
    }

    /// What a written name meant when it was last derived.
    pub fn entity(&self, written: &Identity) -> Option<&Identity> {
        self.entries[self.position(written).ok()?].entity.as_ref()
    }

    pub fn position(&self, written: &Identity) -> Result<usize, usize> {
        self.entries
            .binary_search_by(|entry| entry.written.cmp(written))
    }

    /// The label that the vote gives to a name written under `label`. ATT&CK votes for `attack`.
    pub fn elect<'a>(
        &'a self,
        ontology: &'a Ontology,
        label: &'a str,
        attack: &[&'a str],
    ) -> &'a str {
        let ballots = || {
            let reports = self.entries.iter();
            let reports = reports.map(|entry| (entry.written.label.as_str(), entry.votes));
            reports.chain(attack.iter().map(|&label| (label, ATTACK_VOTES)))
        };
        let labels = || ballots().map(|(label, _)| label);
        if labels().all(|other| other == label) {
            return label;
        }
        let total = |counts: &dyn Fn(&str) -> bool| -> i64 {
            let counted = ballots().filter(|(label, _)| counts(label));
            counted.map(|(_, votes)| votes).sum()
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
