//! Builds moments from the clock, strings, maps of fields and other moments.

use jiff::civil::{Date, ISOWeekDate, Time, Weekday};
use jiff::{Span, Timestamp};

use super::{EPOCH, Kind, Moment, Zone, date_field, out_of_range, parse, quarter_start};
use crate::error::{Error, Result, suggestion};
use crate::value::{Datum, Entries};

const DATE_FIELDS: [&str; 8] = [
    "year",
    "month",
    "day",
    "week",
    "dayOfWeek",
    "ordinalDay",
    "quarter",
    "dayOfQuarter",
];
const TIME_FIELDS: [&str; 6] = [
    "hour",
    "minute",
    "second",
    "millisecond",
    "microsecond",
    "nanosecond",
];
const OTHER_FIELDS: [&str; 6] = [
    "date",
    "time",
    "datetime",
    "timezone",
    "epochSeconds",
    "epochMillis",
];

/// The fields given for a moment. Their names match in any letter case.
#[derive(Default)]
pub struct Fields<'a>(pub Vec<(&'a str, Datum)>);

impl<'a> Fields<'a> {
    fn new(map: &'a Entries, kind: Kind) -> Result<Self> {
        let date = DATE_FIELDS.iter().filter(|_| kind.has_date());
        let known = date
            .chain(TIME_FIELDS.iter().filter(|_| kind.has_time()))
            .chain(&OTHER_FIELDS);
        for (key, _) in map.iter() {
            if !known.clone().any(|field| field.eq_ignore_ascii_case(key)) {
                let near = suggestion(key, known.copied());
                return Err(Error::argument(format!(
                    "{} has no field `{key}`{near}",
                    kind.described()
                )));
            }
        }
        Ok(Fields(
            map.iter()
                .map(|(key, value)| (key.as_str(), value.clone()))
                .collect(),
        ))
    }

    fn get(&self, name: &str) -> Option<&Datum> {
        self.0
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    }

    fn has(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.get(name).is_some())
    }

    fn int<T: TryFrom<i64>>(&self, name: &str, default: impl Into<i64>) -> Result<T> {
        let value = self.get(name).map_or(Ok(default.into()), Datum::int)?;
        T::try_from(value).map_err(|_| Error::argument(format!("{name} cannot be {value}")))
    }

    fn moment(&self, name: &str) -> Result<Option<&Moment>> {
        match self.get(name).or(self.get("datetime")) {
            None => Ok(None),
            Some(Datum::Moment(moment)) => Ok(Some(moment)),
            Some(other) => Err(other.is_not("a date or time")),
        }
    }

    fn zone(&self) -> Result<Option<Zone>> {
        self.get("timezone")
            .map(|zone| Ok(parse::zone(zone.text()?)))
            .transpose()
    }

    /// The date that the fields give, taking what they leave out from `base`.
    pub fn date(&self, base: Option<Date>) -> Result<Date> {
        if base.is_none() && !self.has(&["year"]) {
            return Err(Error::argument("a date needs a year"));
        }
        let inherited = |key| base.and_then(|date| date_field(date, key)).unwrap_or(1);
        if self.has(&["week", "dayOfWeek"]) {
            let weekday =
                Weekday::from_monday_one_offset(self.int("dayOfWeek", inherited("weekday"))?)?;
            let year = self.int("year", inherited("weekyear"))?;
            return Ok(
                ISOWeekDate::new(year, self.int("week", inherited("week"))?, weekday)?.date(),
            );
        }
        let year = self.int("year", inherited("year"))?;
        if self.has(&["ordinalDay"]) {
            return Ok(Date::new(year, 1, 1)?
                .with()
                .day_of_year(self.int("ordinalDay", 1)?)
                .build()?);
        }
        if self.has(&["quarter", "dayOfQuarter"]) {
            let quarter: i8 = self.int("quarter", inherited("quarter"))?;
            let start = Date::new(year, quarter.saturating_mul(3).saturating_sub(2), 1)?;
            let day: i16 = self.int("dayOfQuarter", inherited("dayofquarter"))?;
            let date = start.checked_add(Span::new().days(i32::from(day) - 1))?;
            return if quarter_start(date) == start {
                Ok(date)
            } else {
                Err(out_of_range())
            };
        }
        Ok(Date::new(
            year,
            self.int("month", inherited("month"))?,
            self.int("day", inherited("day"))?,
        )?)
    }

    /// The time that the fields give. Fractions of a second add to `fraction` nanoseconds.
    fn time(&self, base: Time, fraction: i32) -> Result<Time> {
        let mut nanos = i64::from(fraction);
        for (name, unit) in [
            ("millisecond", 1_000_000),
            ("microsecond", 1000),
            ("nanosecond", 1),
        ] {
            nanos += unit * i64::from(self.int::<i32>(name, 0)?);
        }
        let nanos = if self.has(&TIME_FIELDS[3..]) {
            nanos
        } else {
            base.subsec_nanosecond().into()
        };
        let (hour, minute) = (
            self.int("hour", base.hour())?,
            self.int("minute", base.minute())?,
        );
        let nanos = nanos.try_into().map_err(|_| out_of_range())?;
        Ok(Time::new(
            hour,
            minute,
            self.int("second", base.second())?,
            nanos,
        )?)
    }
}

/// `date(argument)` and its kin. Without a zone, times are in UTC.
pub fn construct(kind: Kind, argument: Option<&Datum>, now: Timestamp) -> Result<Moment> {
    match argument {
        None => Ok(Zone::UTC.at(now)?.reduced_to(kind)),
        Some(Datum::Text(text)) => parse::moment(kind, text),
        Some(Datum::Map(map)) => from_fields(kind, &Fields::new(map, kind)?, now),
        Some(Datum::Moment(other)) if other.kind() == kind => Ok(Moment::clone(other)),
        Some(other @ Datum::Moment(_)) => {
            from_fields(kind, &Fields(vec![("datetime", other.clone())]), now)
        }
        Some(other) => Err(other.is_not("a string, a map, or a date or time")),
    }
}

fn from_fields(kind: Kind, fields: &Fields<'_>, now: Timestamp) -> Result<Moment> {
    let wanted_zone = fields.zone()?;
    let instant = if fields.has(&["epochMillis"]) {
        Some(Timestamp::from_millisecond(fields.int("epochMillis", 0)?)?)
    } else if fields.has(&["epochSeconds"]) {
        Some(Timestamp::new(
            fields.int("epochSeconds", 0)?,
            fields.int("nanosecond", 0)?,
        )?)
    } else {
        (wanted_zone.is_some() && fields.0.len() == 1).then_some(now)
    };
    if let Some(instant) = instant {
        return Ok(wanted_zone
            .unwrap_or(Zone::UTC)
            .at(instant)?
            .reduced_to(kind));
    }
    let (dated, timed) = (fields.moment("date")?, fields.moment("time")?);
    let base_time = timed.and_then(|source| source.time);
    if !kind.has_date() && base_time.is_none() && !fields.has(&["hour"]) {
        return Err(Error::argument("a time needs an hour"));
    }
    let date = match kind.has_date() {
        true => fields.date(dated.and_then(|source| source.date))?,
        false => Zone::UTC.at(now)?.local().date(),
    };
    let local = date.to_datetime(fields.time(base_time.unwrap_or(Time::MIN), 0)?);
    let own_zone = timed.and_then(|source| {
        if kind.has_date() {
            source.zone()
        } else {
            source.offset.map(Zone::Fixed)
        }
    });
    match (own_zone, wanted_zone) {
        // A time that has a zone keeps its instant when it is given another.
        (Some(own), Some(wanted)) if kind.has_zone() => {
            Ok(wanted.at(own.showing(local)?.instant()?)?.reduced_to(kind))
        }
        (own, wanted) => Moment::assemble(kind, local, &own.or(wanted).unwrap_or(Zone::UTC)),
    }
}

pub fn from_epoch(nanos: i128) -> Result<Moment> {
    Zone::UTC.at(Timestamp::from_nanosecond(nanos)?)
}

/// `date.truncate(unit, source, fields)` and its kin.
pub fn truncate(kind: Kind, unit: &str, source: &Datum, fields: Option<&Datum>) -> Result<Moment> {
    let Datum::Moment(source) = source else {
        return Err(source.is_not("a date or time"));
    };
    if kind.has_date() && source.date.is_none() {
        return Err(Error::argument(format!(
            "{} has no date to truncate",
            source.kind().described()
        )));
    }
    let fields = fields
        .map(|map| Fields::new(map.entries()?, kind))
        .transpose()?
        .unwrap_or_default();
    let (date, time) = (source.local().date(), source.local().time());
    let years = |step: i16| Date::new(date.year().div_euclid(step) * step, 1, 1);
    let monday = |week| {
        ISOWeekDate::new(date.iso_week_date().year(), week, Weekday::Monday).map(ISOWeekDate::date)
    };
    let floor = |nanos: i128| {
        let excess = time.duration_since(Time::MIN).as_nanos() % nanos;
        time.wrapping_sub(jiff::SignedDuration::from_nanos(excess as i64))
    };
    let (date, time) = match unit.to_ascii_lowercase().as_str() {
        "millennium" => (years(1000)?, Time::MIN),
        "century" => (years(100)?, Time::MIN),
        "decade" => (years(10)?, Time::MIN),
        "year" => (years(1)?, Time::MIN),
        "weekyear" => (monday(1)?, Time::MIN),
        "quarter" => (quarter_start(date), Time::MIN),
        "month" => (date.first_of_month(), Time::MIN),
        "week" => (monday(date.iso_week_date().week())?, Time::MIN),
        "day" => (date, Time::MIN),
        "hour" => (date, floor(3_600_000_000_000)),
        "minute" => (date, floor(60_000_000_000)),
        "second" => (date, floor(1_000_000_000)),
        "millisecond" => (date, floor(1_000_000)),
        "microsecond" => (date, floor(1000)),
        _ => {
            return Err(Error::argument(format!(
                "`{unit}` is not a unit of time, such as 'month' or 'day'"
            )));
        }
    };
    let date = fields.date(Some(if source.date.is_some() {
        date
    } else {
        EPOCH.date()
    }))?;
    let local = date.to_datetime(fields.time(time, time.subsec_nanosecond())?);
    Moment::assemble(
        kind,
        local,
        &fields.zone()?.or(source.zone()).unwrap_or(Zone::UTC),
    )
}
