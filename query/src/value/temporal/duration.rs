//! Durations: building, arithmetic, fields and text.

use std::fmt::Write;

use quipu_engine::Duration;

use super::{Kind, Moment, NANOS_PER_SECOND, SECONDS_PER_DAY, Zone, out_of_range, parse};
use crate::error::{Error, Result, suggestion};
use crate::value::Datum;

/// The mean Gregorian month, by which a fraction of a month becomes days.
const SECONDS_PER_MONTH: i64 = 2_629_746;
const MONTHS: usize = 0;
const DAYS: usize = 1;
const NANOS: usize = 2;

/// Each unit, the part that it counts towards, and how many of that part it holds.
const UNITS: [(&str, usize, i128); 11] = [
    ("years", MONTHS, 12),
    ("quarters", MONTHS, 3),
    ("months", MONTHS, 1),
    ("weeks", DAYS, 7),
    ("days", DAYS, 1),
    ("hours", NANOS, 3600 * NANOS_PER_SECOND),
    ("minutes", NANOS, 60 * NANOS_PER_SECOND),
    ("seconds", NANOS, NANOS_PER_SECOND),
    ("milliseconds", NANOS, 1_000_000),
    ("microseconds", NANOS, 1000),
    ("nanoseconds", NANOS, 1),
];

/// Months, days and nanoseconds.
type Parts = [i128; 3];

fn parts(span: &Duration) -> Parts {
    [
        span.months.into(),
        span.days.into(),
        i128::from(span.seconds) * NANOS_PER_SECOND + i128::from(span.nanos),
    ]
}

fn from_parts([months, days, nanos]: Parts) -> Result<Duration> {
    let narrow = |part: i128| i64::try_from(part).map_err(|_| out_of_range());
    let seconds = narrow(nanos.div_euclid(NANOS_PER_SECOND))?;
    Ok(Duration {
        months: narrow(months)?,
        days: narrow(days)?,
        seconds,
        nanos: nanos.rem_euclid(NANOS_PER_SECOND) as i32,
    })
}

/// Carries each fraction down to the next part. Seconds stand apart from nanoseconds, for precision.
fn from_fractions(months: f64, days: f64, seconds: f64, nanos: f64) -> Result<Duration> {
    let day = SECONDS_PER_DAY as f64;
    let days = days + months.fract() * SECONDS_PER_MONTH as f64 / day;
    let seconds = seconds + (days.fract() * day * 1e6).round() / 1e6;
    if ![months, days, seconds, nanos]
        .iter()
        .all(|part| part.abs() < 1e27)
    {
        return Err(out_of_range());
    }
    let nanos = (seconds.fract() * 1e9).round() as i128 + nanos as i128;
    from_parts([
        months as i128,
        days as i128,
        seconds as i128 * NANOS_PER_SECOND + nanos,
    ])
}

fn unit(name: &str) -> Option<(usize, i128)> {
    UNITS
        .iter()
        .find(|unit| unit.0.eq_ignore_ascii_case(name))
        .map(|unit| (unit.1, unit.2))
}

pub(super) fn from_amounts<'a>(
    amounts: impl Iterator<Item = (&'a str, &'a Datum)>,
) -> Result<Duration> {
    let (mut whole, mut fractions): (Parts, _) = ([0; 3], [0.0; 3]);
    for (name, amount) in amounts {
        let (part, size) = unit(name).ok_or_else(|| {
            Error::argument(format!(
                "a duration has no unit `{name}`{}",
                suggestion(name, UNITS.map(|unit| unit.0))
            ))
        })?;
        match amount {
            Datum::Int(count) => {
                whole[part] = whole[part].saturating_add(i128::from(*count) * size)
            }
            _ => fractions[part] += amount.number()? * size as f64,
        }
    }
    let [months, days, nanos] = fractions;
    sum(
        &from_parts(whole)?,
        &from_fractions(months, days, 0.0, nanos.round())?,
    )
}

/// `duration(argument)`.
pub fn construct(argument: &Datum) -> Result<Duration> {
    match argument {
        Datum::Text(text) => parse::duration(text),
        Datum::Map(map) => from_amounts(map.iter().map(|(unit, amount)| (unit.as_str(), amount))),
        Datum::Duration(span) => Ok(**span),
        _ => Err(argument.is_not("a string or a map")),
    }
}

pub fn sum(a: &Duration, b: &Duration) -> Result<Duration> {
    from_parts(std::array::from_fn(|part| parts(a)[part] + parts(b)[part]))
}

pub fn negated(span: &Duration) -> Result<Duration> {
    from_parts(parts(span).map(|part| -part))
}

pub fn scaled(span: &Duration, scale: impl Fn(f64) -> f64) -> Result<Duration> {
    let [months, days, seconds, nanos] =
        [span.months, span.days, span.seconds, span.nanos.into()].map(|part| scale(part as f64));
    from_fractions(months, days, seconds, nanos)
}

/// Orders by length, with months at their mean.
pub fn sort_key(span: &Duration) -> impl Ord {
    let [months, days, nanos] = parts(span);
    let seconds = months * i128::from(SECONDS_PER_MONTH) + days * i128::from(SECONDS_PER_DAY);
    (seconds * NANOS_PER_SECOND + nanos, months, days)
}

/// `duration.days`, `duration.minutesOfHour` and their kin.
pub fn field(span: &Duration, name: &str) -> Result<Datum> {
    let unknown = || Error::argument(format!("a duration has no field `{name}`"));
    let key = name.to_ascii_lowercase();
    let (counted, within) = key
        .split_once("of")
        .map_or((key.as_str(), None), |(a, b)| (a, Some(b)));
    let (part, size) = unit(counted).ok_or_else(unknown)?;
    let mut total = parts(span)[part];
    if part == NANOS && size >= NANOS_PER_SECOND {
        total -= i128::from(span.nanos);
    }
    match within.map(|outer| unit(&format!("{outer}s"))) {
        None => {}
        Some(Some((NANOS, NANOS_PER_SECOND))) if part == NANOS => total = span.nanos.into(),
        Some(Some((outer, period))) if outer == part => total %= period,
        Some(_) => return Err(unknown()),
    }
    i64::try_from(total / size)
        .map(Datum::Int)
        .map_err(|_| out_of_range())
}

/// The ISO 8601 form.
pub fn text(span: &Duration) -> String {
    let [months, days, nanos] = parts(span);
    let amounts = |amounts: &[(i128, char)]| -> String {
        amounts
            .iter()
            .filter(|amount| amount.0 != 0)
            .map(|(count, unit)| format!("{count}{unit}"))
            .collect()
    };
    let date = amounts(&[(months / 12, 'Y'), (months % 12, 'M'), (days, 'D')]);
    let (minutes, rest) = (
        nanos / (60 * NANOS_PER_SECOND),
        nanos % (60 * NANOS_PER_SECOND),
    );
    let mut time = amounts(&[(minutes / 60, 'H'), (minutes % 60, 'M')]);
    if rest != 0 || date.is_empty() && time.is_empty() {
        let seconds = format!(
            "{}.{:09}",
            rest.abs() / NANOS_PER_SECOND,
            rest.abs() % NANOS_PER_SECOND
        );
        let sign = if rest < 0 { "-" } else { "" };
        let _ = write!(
            time,
            "{sign}{}S",
            seconds.trim_end_matches('0').trim_end_matches('.')
        );
    }
    format!("P{date}{}{time}", if time.is_empty() { "" } else { "T" })
}

/// Which parts a difference between two moments is counted in.
#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    All,
    Months,
    Days,
    Seconds,
}

/// `duration.between(from, to)` and its kin.
pub fn between(measure: Measure, from: &Datum, to: &Datum) -> Result<Duration> {
    let (Datum::Moment(from), Datum::Moment(to)) = (from, to) else {
        return Err(if matches!(from, Datum::Moment(_)) {
            to
        } else {
            from
        }
        .is_not("a date or time"));
    };
    let (mut from, to) = (completed(from, to)?, completed(to, from)?);
    let end = from.zone().unwrap_or(Zone::UTC).at(to.instant()?)?.local();
    let mut span = Duration::default();
    if matches!(measure, Measure::All | Measure::Months) {
        let start = from.local();
        let months =
            12 * i64::from(end.year() - start.year()) + i64::from(end.month() - start.month());
        let into_month = (end.day(), end.time()).cmp(&(start.day(), start.time())) as i64;
        span.months = if months * into_month < 0 {
            months + into_month
        } else {
            months
        };
        from = from.plus(&span)?;
    }
    if matches!(measure, Measure::All | Measure::Days) {
        span.days = end.duration_since(from.local()).as_secs() / SECONDS_PER_DAY;
        from = from.plus(&Duration {
            days: span.days,
            ..Duration::default()
        })?;
    }
    match measure {
        Measure::Months | Measure::Days => Ok(span),
        _ => sum(
            &span,
            &from_parts([0, 0, to.epoch_nanos() - from.epoch_nanos()])?,
        ),
    }
}

/// A moment as a full datetime, with the date and zone that it lacks taken from another.
fn completed(moment: &Moment, other: &Moment) -> Result<Moment> {
    if moment.kind() == Kind::DateTime {
        return Ok(moment.clone());
    }
    let local = Moment {
        date: moment.date.or(other.date),
        ..moment.clone()
    }
    .local();
    moment
        .zone()
        .or(other.zone())
        .unwrap_or(Zone::UTC)
        .showing(local)
}
