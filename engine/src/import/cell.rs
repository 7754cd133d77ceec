//! Reads one cell as the type that its column declares.

use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, civil};

use crate::{DateTime, Duration, Value, ValueRef};

/// The types of `neo4j-admin`, all whole numbers being 64 bits wide, as are all floats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum CellType {
    String,
    Int,
    Float,
    Boolean,
    Date,
    LocalTime,
    Time,
    LocalDateTime,
    DateTime,
    Duration,
}

impl CellType {
    /// `name` is in lower case.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "string" | "char" => Self::String,
            "int" | "integer" | "long" | "short" | "byte" => Self::Int,
            "float" | "double" => Self::Float,
            "boolean" => Self::Boolean,
            "date" => Self::Date,
            "localtime" => Self::LocalTime,
            "time" => Self::Time,
            "localdatetime" => Self::LocalDateTime,
            "datetime" => Self::DateTime,
            "duration" => Self::Duration,
            _ => return None,
        })
    }

    /// The error says what was expected.
    #[inline]
    pub fn parse(self, cell: &str) -> Result<ValueRef<'_>, &'static str> {
        let text = || cell.trim_ascii();
        match self {
            Self::String => Ok(ValueRef::String(cell)),
            Self::Int => integer(text()).map(ValueRef::Int),
            Self::Float => text()
                .parse()
                .or_else(|_| decimal_comma(text()))
                .map(ValueRef::Float),
            Self::Boolean => match &*text().to_ascii_lowercase() {
                "true" | "yes" | "1" => Ok(ValueRef::Bool(true)),
                "false" | "no" | "0" => Ok(ValueRef::Bool(false)),
                _ => Err("true or false"),
            },
            _ => self
                .temporal(text())
                .map(|value| ValueRef::Other(Box::new(value))),
        }
    }

    fn temporal(self, text: &str) -> Result<Value, &'static str> {
        let on_some_day = || {
            format!(
                "2000-01-01T{}{text}",
                if text.find(':') == Some(1) { "0" } else { "" }
            )
        };
        let (iso, expected) = match self {
            Self::Duration => return duration(text).ok_or("a duration such as P1Y2M3DT4H"),
            Self::LocalTime => (on_some_day(), "a time with no offset, such as 14:30:00"),
            Self::Time => (on_some_day(), "a time such as 14:30:00+01:00"),
            Self::Date => (iso_date(text)?, "a date such as 2021-01-31"),
            Self::LocalDateTime => (
                iso_date(text)?,
                "a date and time with no offset, such as 2021-01-31T14:30:00",
            ),
            _ => (
                iso_date(text)?,
                "a date and time such as 2021-01-31T14:30:00Z",
            ),
        };
        let pieces = Pieces::parse(&iso).or(Err(expected))?;
        let (time, offset) = (
            pieces.time().unwrap_or_default(),
            pieces.to_numeric_offset(),
        );
        let local = pieces.date().to_datetime(time);
        Ok(match self {
            Self::Date if time == civil::Time::midnight() => Value::Date(pieces.date()),
            Self::LocalTime if offset.is_none() => Value::LocalTime(time),
            Self::LocalDateTime if offset.is_none() => Value::LocalDateTime(local),
            Self::Time => Value::Time(time, offset.map_or(0, Offset::seconds)),
            Self::DateTime => {
                let zone = pieces.to_time_zone().or(Err("in a known time zone"))?;
                let offset = match (offset, &zone) {
                    (None, Some(zone)) => zone.to_zoned_datetime(local).or(Err(expected))?.offset(),
                    _ => offset.unwrap_or(Offset::UTC),
                };
                let zone = zone
                    .as_ref()
                    .and_then(TimeZone::iana_name)
                    .map(str::to_owned);
                DateTime {
                    local,
                    offset: offset.seconds(),
                    zone,
                }
                .into()
            }
            _ => return Err(expected),
        })
    }
}

#[inline]
pub(super) fn integer(text: &str) -> Result<i64, &'static str> {
    text.parse()
        .or_else(|_| match text.rsplit_once(['.', ',']) {
            // As a spreadsheet formats it. Three zeros could be thousands.
            Some((whole, "0" | "00")) => whole.parse().or(Err("a whole number")),
            _ => Err("a whole number of 64 bits, with no separators"),
        })
}

/// A float as much of the world writes it. [`DecimalMarks`] judges whether that reading is safe.
fn decimal_comma(text: &str) -> Result<f64, &'static str> {
    let (whole, fraction) = text.split_once(',').ok_or("a number")?;
    format!("{whole}.{fraction}")
        .parse()
        .or(Err("a number with no thousands separators"))
}

/// What a column's floats show about its decimal mark. In 1,234 or 1.234 it might mark thousands.
#[derive(Clone, Default)]
pub(super) struct DecimalMarks {
    /// Whether a comma has certainly marked decimals.
    commas: bool,
    /// The row and text of the first doubtful number with a point, and of the first with a comma.
    doubtful: [Option<(u32, String)>; 2],
}

impl DecimalMarks {
    #[inline]
    pub fn note(&mut self, row: u32, cell: &str) {
        match cell.trim_ascii().trim_start_matches(['-', '+']).as_bytes() {
            [
                b'1'..=b'9',
                more @ ..,
                mark @ (b'.' | b','),
                _,
                b'0'..=b'9',
                _,
            ] if more.len() < 3 => {
                self.doubtful[usize::from(*mark == b',')]
                    .get_or_insert_with(|| (row, cell.to_owned()));
            }
            number => self.commas |= number.contains(&b','),
        }
    }

    /// Takes in what later rows showed, whose numbers start at `first_row`.
    pub fn extend(&mut self, later: &Self, first_row: u32) {
        self.commas |= later.commas;
        for (own, later) in self.doubtful.iter_mut().zip(later.doubtful.clone()) {
            *own = own
                .take()
                .or(later.map(|(row, cell)| (first_row + row, cell)));
        }
    }

    /// The first number whose mark is not the column's own, which by default is the point.
    pub fn unclear(self) -> Option<(u32, String)> {
        let [point, comma] = self.doubtful;
        if self.commas { point } else { comma }
    }
}

/// Respells a leading date such as 31/01/2021 or 2021/1/31 in ISO 8601, if it can mean only one day.
fn iso_date(text: &str) -> Result<String, &'static str> {
    // A month's name leaves no doubt, as long as the year is written in full.
    let formats = ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"];
    let named = formats
        .iter()
        .filter(|_| text.contains(|letter: char| letter.is_ascii_lowercase()));
    if let Some(date) = named
        .filter_map(|format| civil::Date::strptime(format, text).ok())
        .find(|date| date.year() >= 1000)
    {
        return Ok(date.to_string());
    }
    let (date, rest) = text.split_at(text.find([' ', 'T']).unwrap_or(text.len()));
    let parts: Vec<_> = date
        .split(['/', '.', '-'])
        .map(|part| (part.len(), part.parse::<u16>()))
        .collect();
    let [year, month, day] = match parts[..] {
        [(4, Ok(year)), (_, Ok(month)), (_, Ok(day))] => [year, month, day],
        [(_, Ok(day)), (_, Ok(month)), (4, Ok(year))]
            if date.contains('.') || day > 12 || day == month =>
        {
            [year, month, day]
        }
        [(_, Ok(month)), (_, Ok(day)), (4, Ok(year))] if day > 12 => [year, month, day],
        [(_, Ok(_)), (_, Ok(_)), (_, Ok(_))] => {
            return Err("clear, as day, month and year could be in either order: write 2021-01-31");
        }
        _ => return Ok(text.to_owned()),
    };
    let rest = if rest.find(':') == Some(2) {
        rest.replacen(' ', " 0", 1)
    } else {
        rest.to_owned()
    };
    Ok(format!("{year:04}-{month:02}-{day:02}{rest}"))
}

fn duration(text: &str) -> Option<Value> {
    let span: Span = text.parse().ok()?;
    let clock = span.years(0).months(0).weeks(0).days(0);
    let nanos = jiff::SignedDuration::try_from(clock).ok()?.as_nanos();
    Some(Value::Duration(Duration {
        months: i64::from(span.get_years()) * 12 + i64::from(span.get_months()),
        days: i64::from(span.get_weeks()) * 7 + i64::from(span.get_days()),
        seconds: nanos.div_euclid(1_000_000_000) as i64,
        nanos: nanos.rem_euclid(1_000_000_000) as i32,
    }))
}
