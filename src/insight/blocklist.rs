//! The indicators that enough sources have called malicious, recently enough.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use quipu_engine::{Direction, Node};
use quipu_knowledge::vocabulary::is_everyday;
use serde::Serialize;

use super::evidence::Claim;
use super::reader::{INDICATES, OBSERVABLES, Reader};
use super::{Date, Entity, Filter, Support};
use crate::knowledge::Tlp;
use crate::{Result, Snapshot};

/// What a blocklist takes in.
#[derive(Clone, Debug)]
pub struct BlocklistOptions<'a> {
    /// The labels of its values; all of [`OBSERVABLES`] by default.
    pub labels: Vec<&'a str>,
    /// The one entity that they must indicate, if not any.
    pub about: Option<Entity>,
    /// Which `indicates` facts count. Unless it sets a confidence, doubtful ones do not.
    pub filter: Filter,
    /// How many reports and imports must state those; 2 by default.
    pub min_sources: usize,
}

impl Default for BlocklistOptions<'_> {
    fn default() -> Self {
        Self {
            labels: OBSERVABLES.to_vec(),
            about: None,
            filter: Filter::default(),
            min_sources: 2,
        }
    }
}

/// Indicators to block, and a count of those that fell short.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Blocklist {
    /// The best corroborated first.
    pub indicators: Vec<Indicator>,
    /// How many have no fact that the filter admits.
    pub filtered_out: u64,
    /// How many have too few sources.
    pub uncorroborated: u64,
    /// How many are private or local addresses, which would be the reader's own.
    pub private: u64,
    /// How many are well-known hosts, shared suffixes or the empty file, which everyone uses.
    pub everyday: u64,
}

/// An observable that sources say indicates an actor, a campaign or malware.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Indicator {
    /// Its value, not defanged.
    pub value: String,
    /// Its label.
    pub label: String,
    /// The names of what it indicates.
    pub indicates: Vec<String>,
    /// How many reports and imports say so, apart from those that repeat another.
    pub sources: usize,
    /// The latest day on which one did.
    pub last_seen: Option<Date>,
    /// The strictest of their markings.
    pub tlp: Option<Tlp>,
}

impl Snapshot {
    /// The observables that enough sources say indicate something. One that is only mentioned is
    /// never listed, and a fact that no source states, which is the analyst's own, needs no second.
    pub fn blocklist(&self, options: &BlocklistOptions) -> Result<Blocklist> {
        let reader = Reader::new(self)?;
        let about = options
            .about
            .as_ref()
            .map(|entity| reader.node_of(entity))
            .transpose()?;
        let least = options
            .filter
            .min_confidence
            .unwrap_or(Support::DOUBTFUL_BELOW);
        let is_sure = |confidence: Option<f64>| confidence.is_none_or(|one| one >= least);
        let mut list = Blocklist::default();
        for node in reader.labelled(&options.labels)? {
            let (mut indicated, mut last_seen, mut has_fact) = (Vec::new(), None, false);
            let mut is_analysts_own = false;
            for (other, edge) in reader.linked(node, INDICATES, Direction::Out)?.iter() {
                let support = reader.support(edge)?;
                let is_wanted = about.is_none_or(|about| about == other);
                has_fact |= is_wanted;
                if is_wanted && options.filter.admits(&support) && is_sure(support.confidence) {
                    indicated.push(other);
                    is_analysts_own |= support.reports == 0 && support.imports.is_empty();
                    last_seen = last_seen.max(support.last_seen);
                }
            }
            if indicated.is_empty() {
                list.filtered_out += u64::from(has_fact);
                continue;
            }
            let (value, label) = (reader.name(node)?, reader.label(node)?.unwrap_or_default());
            if value.parse().is_ok_and(is_private) {
                list.private += 1;
                continue;
            }
            if is_everyday(label, value) && !is_analysts_own {
                list.everyday += 1;
                continue;
            }
            let needed = if is_analysts_own {
                0
            } else {
                options.min_sources
            };
            // Most values are in one statement, which then need not be read.
            if reader.linked(node, "subject", Direction::In)?.nodes().len() < needed {
                list.uncorroborated += 1;
                continue;
            }
            let (mut claims, mut tlp) = (Vec::new(), None);
            for claim in reader.claims_of(node, Direction::Out, INDICATES)? {
                if indicated.contains(&claim.other) {
                    tlp = tlp.max(reader.marking_of(&claim)?);
                    let confidence = reader.get(claim.statement, "confidence")?.as_float();
                    claims.extend(is_sure(confidence).then_some(claim));
                }
            }
            let sources = reader.independent(&claims)?;
            if sources < needed {
                list.uncorroborated += 1;
            } else {
                list.indicators.push(Indicator {
                    value: value.to_owned(),
                    label: label.to_owned(),
                    indicates: reader.sorted_names(indicated)?,
                    sources,
                    last_seen,
                    tlp,
                });
            }
        }
        list.indicators.sort_unstable_by(|a, b| {
            (b.sources, b.last_seen, &a.value).cmp(&(a.sources, a.last_seen, &b.value))
        });
        Ok(list)
    }
}

impl Reader<'_> {
    /// How many sources make some claims on their own account. An import that only repeats another
    /// source's sentences or objects does not, nor one that gives no means to tell.
    fn independent(&self, claims: &[Claim]) -> Result<usize> {
        let (mut reports, mut imports) = (Vec::new(), BTreeMap::<Node, Vec<_>>::new());
        let mut seen = BTreeSet::new();
        for claim in claims {
            let marks = self.marks_of(claim)?;
            if self.is(claim.report, "Report")? {
                reports.push(claim.report);
                seen.extend(marks);
            } else {
                imports.entry(claim.report).or_default().push(marks);
            }
        }
        let mut count = self.without_copies(reports)?.len();
        for (import, claims) in imports {
            // A MISP event is an account of its own, whether or not its attributes have ids.
            let is_event = self.get(import, "format")?.as_str() == Some("MISP event");
            let is_new = |marks: &Vec<String>| {
                (is_event || !marks.is_empty()) && !marks.iter().any(|mark| seen.contains(mark))
            };
            count += usize::from(claims.iter().any(is_new));
            seen.extend(claims.into_iter().flatten());
        }
        Ok(count.max(usize::from(!claims.is_empty())))
    }

    /// What tells a claim from another's: its words, its id, and its indicator's id.
    fn marks_of(&self, claim: &Claim) -> Result<Vec<String>> {
        let listing = self.listing(claim, "from")?;
        let id = listing
            .map(|listing| self.text(listing, "id"))
            .transpose()?;
        // A STIX observable's id follows from its value, so every vendor has the same.
        let id = id
            .flatten()
            .filter(|id| id.starts_with("indicator--") || !id.contains("--"));
        let own = [
            self.text(claim.statement, "sentence")?,
            self.text(claim.statement, "id")?,
        ];
        Ok(own.into_iter().chain([id]).flatten().collect())
    }
}

fn is_private(address: IpAddr) -> bool {
    let address = address.to_canonical();
    address.is_loopback()
        || address.is_unspecified()
        || address.is_multicast()
        || match address {
            IpAddr::V4(v4) => v4.is_private() || v4.is_link_local() || v4.is_broadcast(),
            IpAddr::V6(v6) => v6.is_unique_local() || v6.is_unicast_link_local(),
        }
}
