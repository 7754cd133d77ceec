//! Dates, times and durations. One `Moment` type stands for all five kinds of date and time.

mod build;
pub mod duration;
mod parse;

use std::fmt;

pub use build::{construct, from_epoch, truncate};
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Span, Timestamp};
use quipu_engine::Duration;
use smol_str::SmolStr;

use super::Datum;
use crate::error::{Error, Result};

const NANOS_PER_SECOND: i128 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// A date, a time of day or both. A time may have an offset, and with a date a named zone too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Moment {
    pub date: Option<Date>,
    pub time: Option<Time>,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
    pub zone: Option<SmolStr>,
}

/// The kinds of moment, in the order in which they sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    DateTime,
    LocalDateTime,
    Date,
    Time,
    LocalTime,
}

impl Kind {
    pub const DATED: [Kind; 3] = [Kind::DateTime, Kind::LocalDateTime, Kind::Date];

    /// The function that makes one.
    pub fn function(self) -> &'static str {
        ["datetime", "localdatetime", "date", "time", "localtime"][self as usize]
    }

    fn has_date(self) -> bool {
        self <= Kind::Date
    }

    fn has_time(self) -> bool {
        self != Kind::Date
    }

    fn has_zone(self) -> bool {
        matches!(self, Kind::DateTime | Kind::Time)
    }

    pub fn described(self) -> &'static str {
        [
            "a datetime",
            "a local datetime",
            "a date",
            "a time",
            "a local time",
        ][self as usize]
    }
}

impl From<jiff::Error> for Error {
    fn from(error: jiff::Error) -> Self {
        Error::argument(format!("not a valid date or time: {error}"))
    }
}

fn out_of_range() -> Error {
    Error::argument("the date, time or duration is out of range")
}

/// A fixed offset, or a zone of the IANA database.
#[derive(Clone)]
enum Zone {
    Fixed(i32),
    Named(SmolStr),
}

impl Zone {
    const UTC: Zone = Zone::Fixed(0);

    fn rules(&self) -> Result<TimeZone> {
        Ok(match self {
            Zone::Fixed(seconds) => TimeZone::fixed(Offset::from_seconds(*seconds)?),
            Zone::Named(name) => TimeZone::get(name)?,
        })
    }

    /// What this zone's clocks show at an instant.
    fn at(&self, instant: Timestamp) -> Result<Moment> {
        let offset = self.rules()?.to_offset(instant);
        let local = offset.to_datetime(instant);
        let zone = if let Zone::Named(name) = self {
            Some(name.clone())
        } else {
            None
        };
        Ok(Moment {
            date: Some(local.date()),
            time: Some(local.time()),
            offset: Some(offset.seconds()),
            zone,
        })
    }

    /// The moment at which this zone's clocks show `local`.
    fn showing(&self, local: DateTime) -> Result<Moment> {
        self.at(self.rules()?.to_timestamp(local)?)
    }
}

impl Moment {
    pub fn kind(&self) -> Kind {
        match (self.date, self.time, self.offset) {
            (_, None, _) => Kind::Date,
            (None, _, None) => Kind::LocalTime,
            (None, _, Some(_)) => Kind::Time,
            (_, _, None) => Kind::LocalDateTime,
            _ => Kind::DateTime,
        }
    }

    /// The clock's reading, with 1970-01-01 or midnight for a missing part.
    pub fn local(&self) -> DateTime {
        self.date
            .unwrap_or(EPOCH.date())
            .to_datetime(self.time.unwrap_or(Time::MIN))
    }

    fn zone(&self) -> Option<Zone> {
        self.zone
            .clone()
            .map(Zone::Named)
            .or(self.offset.map(Zone::Fixed))
    }

    fn instant(&self) -> Result<Timestamp> {
        Ok(Offset::from_seconds(self.offset.unwrap_or(0))?.to_timestamp(self.local())?)
    }

    fn epoch_nanos(&self) -> i128 {
        self.local().duration_since(EPOCH).as_nanos()
            - i128::from(self.offset.unwrap_or(0)) * NANOS_PER_SECOND
    }

    pub fn sort_key(&self) -> impl Ord + '_ {
        (self.kind(), self.epoch_nanos(), self.offset, &self.zone)
    }

    /// A moment of some kind that shows `local`, in `zone` if the kind has one.
    fn assemble(kind: Kind, local: DateTime, zone: &Zone) -> Result<Moment> {
        let plain = Moment {
            date: Some(local.date()),
            time: Some(local.time()),
            ..Moment::default()
        };
        Ok(if kind.has_zone() {
            zone.showing(local)?
        } else {
            plain
        }
        .reduced_to(kind))
    }

    /// Drops the parts that a kind lacks.
    fn reduced_to(self, kind: Kind) -> Moment {
        Moment {
            date: self.date.filter(|_| kind.has_date()),
            time: self.time.filter(|_| kind.has_time()),
            offset: self.offset.filter(|_| kind.has_zone()),
            zone: self.zone.filter(|_| kind == Kind::DateTime),
        }
    }

    /// Moves by months, then by days on the calendar, then by seconds on the time line.
    pub fn plus(&self, by: &Duration) -> Result<Moment> {
        let exact = SignedDuration::from_secs(by.seconds)
            .checked_add(SignedDuration::from_nanos(by.nanos.into()));
        let exact = exact.ok_or_else(out_of_range)?;
        let Some(date) = self.date else {
            return Ok(Moment {
                time: self.time.map(|time| time.wrapping_add(exact)),
                ..self.clone()
            });
        };
        let date = date
            .checked_add(Span::new().try_months(by.months)?)?
            .checked_add(Span::new().try_days(by.days)?)?;
        let Some(time) = self.time else {
            let date = date.checked_add(Span::new().try_days(by.seconds / SECONDS_PER_DAY)?)?;
            return Ok(Moment {
                date: Some(date),
                ..Moment::default()
            });
        };
        let zone = self.zone().unwrap_or(Zone::UTC);
        // A time that the clocks show twice keeps its offset unless the day changes.
        let moved = if self.date == Some(date) {
            self.clone()
        } else {
            zone.showing(date.to_datetime(time))?
        };
        Ok(zone
            .at(moved.instant()?.checked_add(exact)?)?
            .reduced_to(self.kind()))
    }

    /// `moment.year` and its kin.
    pub fn field(&self, name: &str) -> Result<Datum> {
        let key = name.to_ascii_lowercase();
        let of_date = self.date.and_then(|date| date_field(date, &key));
        let number = of_date.or_else(|| self.time.and_then(|time| time_field(time, &key)));
        let since_epoch = |unit| Datum::Int(self.epoch_nanos().div_euclid(unit) as i64);
        Ok(match (key.as_str(), self.offset) {
            _ if number.is_some() => number.into(),
            ("timezone", _) if let Some(zone) = &self.zone => zone.as_str().into(),
            ("timezone" | "offset", Some(offset)) => offset_text(offset).into(),
            ("offsetminutes", Some(offset)) => i64::from(offset / 60).into(),
            ("offsetseconds", Some(offset)) => i64::from(offset).into(),
            ("epochseconds", Some(_)) if self.date.is_some() => since_epoch(NANOS_PER_SECOND),
            ("epochmillis", Some(_)) if self.date.is_some() => since_epoch(1_000_000),
            _ => {
                return Err(Error::argument(format!(
                    "{} has no field `{name}`",
                    self.kind().described()
                )));
            }
        })
    }
}

fn quarter_start(date: Date) -> Date {
    jiff::civil::date(date.year(), (date.month() - 1) / 3 * 3 + 1, 1)
}

fn date_field(date: Date, key: &str) -> Option<i64> {
    Some(match key {
        "year" => date.year().into(),
        "quarter" => ((date.month() + 2) / 3).into(),
        "month" => date.month().into(),
        "week" => date.iso_week_date().week().into(),
        "weekyear" => date.iso_week_date().year().into(),
        "day" => date.day().into(),
        "ordinalday" => date.day_of_year().into(),
        "weekday" | "dayofweek" => date.weekday().to_monday_one_offset().into(),
        "dayofquarter" | "quarterday" => {
            (date.day_of_year() - quarter_start(date).day_of_year() + 1).into()
        }
        _ => return None,
    })
}

fn time_field(time: Time, key: &str) -> Option<i64> {
    Some(match key {
        "hour" => time.hour().into(),
        "minute" => time.minute().into(),
        "second" => time.second().into(),
        "millisecond" => time.millisecond().into(),
        "microsecond" => (time.subsec_nanosecond() / 1000).into(),
        "nanosecond" => time.subsec_nanosecond().into(),
        _ => return None,
    })
}

fn offset_text(offset: i32) -> String {
    let (sign, size) = (if offset < 0 { '-' } else { '+' }, offset.unsigned_abs());
    match (size / 3600, size / 60 % 60, size % 60) {
        (0, 0, 0) => "Z".to_owned(),
        (hours, minutes, 0) => format!("{sign}{hours:02}:{minutes:02}"),
        (hours, minutes, seconds) => format!("{sign}{hours:02}:{minutes:02}:{seconds:02}"),
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(date) = self.date {
            let (sign, then) = (
                if date.year() < 0 { "-" } else { "" },
                self.time.map_or("", |_| "T"),
            );
            write!(
                f,
                "{sign}{:04}-{:02}-{:02}{then}",
                date.year().abs(),
                date.month(),
                date.day()
            )?;
        }
        if let Some(time) = self.time {
            write!(f, "{:02}:{:02}", time.hour(), time.minute())?;
            match (time.second(), time.subsec_nanosecond()) {
                (0, 0) => {}
                (second, 0) => write!(f, ":{second:02}")?,
                (second, nanos) if nanos % 1_000_000 == 0 => {
                    write!(f, ":{second:02}.{:03}", nanos / 1_000_000)?
                }
                (second, nanos) if nanos % 1000 == 0 => {
                    write!(f, ":{second:02}.{:06}", nanos / 1000)?
                }
                (second, nanos) => write!(f, ":{second:02}.{nanos:09}")?,
            }
        }
        f.write_str(&self.offset.map(offset_text).unwrap_or_default())?;
        self.zone
            .as_ref()
            .map_or(Ok(()), |zone| write!(f, "[{zone}]"))
    }
}
