//! Which facts an answer may rest on, by their dates and their confidence.

use std::str::FromStr;

use jiff::{Span, Timestamp, tz::Offset};
use quipu_engine::Direction;

use super::reader::Reader;
use super::{Date, Support};
use crate::{Parameters, Snapshot, Value};

/// Bounds on facts. The default has none, and a fact that lacks a bounded property is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Filter {
    /// Only facts that were last reported on this day or later.
    pub since: Option<Date>,
    /// Only facts that were first reported on this day or earlier.
    pub until: Option<Date>,
    /// Only facts with at least this confidence.
    pub min_confidence: Option<f64>,
}

/// One bound, as Cypher has it.
struct Bound {
    property: &'static str,
    is_lower: bool,
    parameter: &'static str,
    value: Value,
}

impl Bound {
    /// The bound's value. Parameters in JSON have no dates, so those are given as text.
    fn expression(&self) -> String {
        match self.value {
            Value::String(_) => format!("date(${})", self.parameter),
            _ => format!("${}", self.parameter),
        }
    }
}

impl Filter {
    /// Whether a fact is within the bounds.
    pub fn admits(&self, fact: &Support) -> bool {
        let is_early = |until| fact.first_seen.is_some_and(|first| first <= until);
        fact.last_seen >= self.since
            && fact.confidence >= self.min_confidence
            && self.until.is_none_or(is_early)
    }

    /// The graph without the facts that are out of bounds.
    pub(crate) fn apply(&self, snapshot: &Snapshot) -> crate::Result<Snapshot> {
        if *self == Self::default() {
            return Ok(snapshot.clone());
        }
        let (reader, mut outside) = (Reader::new(snapshot)?, Vec::new());
        for edge_type in reader.fact_types_but(&[]) {
            let csr = reader.graph.adjacency(edge_type, Direction::Out).csr()?;
            for edge in (0..csr.targets().len()).map(|slot| csr.edge(slot)) {
                outside.extend((!self.admits(&reader.support(edge)?)).then_some(edge));
            }
        }
        let graph = reader.graph.without_edges(outside);
        Ok(Snapshot::new(snapshot.database.clone(), graph.into()))
    }

    /// The values of the parameters that the conditions and options name.
    pub(crate) fn parameters(&self) -> Parameters {
        let named = |bound: Bound| (bound.parameter.to_owned(), bound.value);
        self.bounds().map(named).collect()
    }

    /// The conditions on a relationship variable, for a `WHERE`.
    pub(crate) fn conditions(&self, variable: &str) -> Vec<String> {
        let condition = |bound: Bound| {
            let operator = if bound.is_lower { ">=" } else { "<=" };
            let value = bound.expression();
            format!("{variable}.{} {operator} {value}", bound.property)
        };
        self.bounds().map(condition).collect()
    }

    /// The same as entries of an algorithm's options.
    pub(crate) fn options(&self) -> Vec<String> {
        let option = |(name, is_lower)| {
            let bounds = self.bounds().filter(|bound| bound.is_lower == is_lower);
            let entry = |bound: Bound| format!("{}: {}", bound.property, bound.expression());
            let entries: Vec<_> = bounds.map(entry).collect();
            (!entries.is_empty()).then(|| format!("{name}: {{{}}}", entries.join(", ")))
        };
        let both = [("atLeast", true), ("atMost", false)];
        both.into_iter().filter_map(option).collect()
    }

    fn bounds(&self) -> impl Iterator<Item = Bound> {
        let text = |day: Option<Date>| day.map(|day| day.to_string()).into();
        let all = [
            ("last_seen", true, "since", text(self.since)),
            ("first_seen", false, "until", text(self.until)),
            ("confidence", true, "confidence", self.min_confidence.into()),
        ];
        let bounds = all.map(|(property, is_lower, parameter, value)| Bound {
            property,
            is_lower,
            parameter,
            value,
        });
        bounds.into_iter().filter(|bound| !bound.value.is_null())
    }
}

/// Some days as a person writes them: `2024`, `2024-03`, `2024-03-09`, or the day that lies a time
/// ago, as in `90d`, `2w`, `6mo` and `1y`.
///
/// ```
/// let month: quipu::insight::Period = "2024-02".parse()?;
/// assert_eq!(month.last.to_string(), "2024-02-29");
/// # Ok::<(), quipu::insight::PeriodError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    /// The first day.
    pub first: Date,
    /// The last day.
    pub last: Date,
}

/// A text is no [`Period`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("write a date as 2024-03-09, 2024-03 or 2024, or a time ago as 90d, 6mo or 1y")]
pub struct PeriodError;

impl FromStr for Period {
    type Err = PeriodError;

    fn from_str(text: &str) -> Result<Self, PeriodError> {
        let text = text.trim().replace('/', "-");
        let starting = |rest: &str, last: fn(Date) -> Date| {
            let first = format!("{text}{rest}").parse().ok()?;
            let last = last(first);
            Some(Self { first, last })
        };
        let ago = || {
            // To jiff `6m` is minutes, which nobody means here.
            let is_days = |span: &Span| span.get_minutes() == 0 && span.is_positive();
            let span = text.parse().ok().filter(is_days)?;
            let first = today().checked_sub(span).ok()?;
            Some(Self { first, last: first })
        };
        starting("", |day| day)
            .or_else(|| starting("-01", Date::last_of_month))
            .or_else(|| starting("-01-01", Date::last_of_year))
            .or_else(ago)
            .ok_or(PeriodError)
    }
}

/// In UTC.
pub(super) fn today() -> Date {
    Offset::UTC.to_datetime(Timestamp::now()).date()
}
