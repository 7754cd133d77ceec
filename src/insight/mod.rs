//! An analyst's questions, as methods of [`Snapshot`](crate::Snapshot) with typed answers.
//!
//! | Question | Method |
//! |---|---|
//! | Which entity is this name? | [`entity_named`](crate::Snapshot::entity_named), [`search`](crate::Snapshot::search) |
//! | What is known of it? | [`profile`](crate::Snapshot::profile), [`lookup`](crate::Snapshot::lookup) |
//! | Who says so? | [`why`](crate::Snapshot::why), [`sightings`](crate::Snapshot::sightings) |
//! | Whose work is this incident like? | [`overlap`](crate::Snapshot::overlap) |
//! | What should be blocked? | [`blocklist`](crate::Snapshot::blocklist) |
//! | What comes next? | [`predict`](crate::Snapshot::predict), [`backtest`](crate::Snapshot::backtest) |
//! | What stands out? | [`report`](crate::Snapshot::report), [`html_report`](crate::Snapshot::html_report) |
//!
//! Names and sentences come from reports, so treat every string in an answer as hostile text.

mod blocklist;
mod complete;
mod evidence;
mod filter;
mod html;
mod lookup;
mod names;
mod overlap;
mod predict;
mod profile;
mod reader;
mod report;
mod resolver;
mod search;
mod why;

pub use jiff::civil::Date;
pub use quipu_query::{TokenKind, tokens};
use serde::Serialize;

pub use self::blocklist::{Blocklist, BlocklistOptions, Indicator};
pub use self::complete::Completion;
pub use self::filter::{Filter, Period, PeriodError};
pub use self::html::HtmlReport;
pub use self::lookup::{Lookup, Matched, read_values};
pub use self::names::NameError;
pub use self::overlap::{Overlap, Suspect};
pub use self::predict::{Backtest, Holdout, Kind, Method, MethodScore, Peer, Prediction};
pub use self::profile::{Event, Profile, Related, Section, Similar};
pub use self::reader::OBSERVABLES;
pub use self::report::{Finding, ReportOptions};
pub use self::search::Match;
pub use self::why::{Fact, Quote};
use crate::knowledge::Tlp;

/// An entity of the graph. It displays as its name, with a technique's title.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Entity {
    /// Its stable id, as Cypher's `id()` gives it.
    pub id: u64,
    /// Its label.
    pub label: String,
    /// Its canonical name.
    pub name: String,
    /// What a technique is called, whose name is its id.
    pub title: Option<String>,
}

impl std::fmt::Display for Entity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)?;
        self.title
            .iter()
            .try_for_each(|title| write!(f, " {title}"))
    }
}

/// How well a fact is supported.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Support {
    /// From 0 to 1.
    pub confidence: Option<f64>,
    /// How many reports state it.
    pub reports: u64,
    /// The names of the imports that state it.
    pub imports: Vec<String>,
    /// The earliest day on which it was reported.
    pub first_seen: Option<Date>,
    /// The latest.
    pub last_seen: Option<Date>,
}

impl Support {
    /// The confidence below which a fact is more likely wrong than right.
    pub const DOUBTFUL_BELOW: f64 = 0.5;
}

/// Where something was said.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Source {
    /// What sort of source it is.
    pub kind: SourceKind,
    /// Its title, or its file's name.
    pub name: String,
    /// The path or URL that it was read from.
    pub source: Option<String>,
    /// The hash that identifies a report.
    pub sha256: Option<String>,
    /// The day of publication.
    pub published: Option<Date>,
    /// Its marking.
    pub tlp: Option<Tlp>,
}

/// The sorts of source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SourceKind {
    /// A report that was ingested.
    Report,
    /// STIX, MISP or RDF.
    Import,
    /// A write in Cypher, or a CSV file.
    Analyst,
}

/// Whether a terminal would act on this character, or a screen reorder the text around it.
pub fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}
