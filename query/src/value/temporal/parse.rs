//! Reads ISO 8601 as Cypher does: week, ordinal and quarter dates too, with or without separators.

use jiff::civil::Time;
use nom::branch::alt;
use nom::bytes::complete::{is_not, take_while_m_n};
use nom::character::complete::{char, one_of};
use nom::combinator::{all_consuming, opt, success, value};
use nom::multi::many0;
use nom::number::complete::recognize_float;
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};
use quipu_engine::Duration;

use super::build::Fields;
use super::{EPOCH, Kind, Moment, Zone, duration};
use crate::error::{Error, Result};
use crate::value::Datum;

type Read<'a, T> = IResult<&'a str, T, ()>;

fn digits<'a>(count: usize) -> impl Parser<&'a str, Output = i32, Error = ()> {
    take_while_m_n(count, count, |c: char| c.is_ascii_digit()).map_res(str::parse)
}

fn date(input: &str) -> Read<'_, Fields<'static>> {
    let part = |name, count| digits(count).map(move |number| (name, Datum::Int(number.into())));
    let pair = |(first, size), (second, length)| {
        let rest = opt(preceded(opt(char('-')), part(second, length)));
        (part(first, size), rest).map(|(first, second)| [first].into_iter().chain(second).collect())
    };
    let within_year = alt((
        preceded(char('W'), pair(("week", 2), ("dayOfWeek", 1))),
        preceded(char('Q'), pair(("quarter", 1), ("dayOfQuarter", 2))),
        (part("month", 2), opt(char('-')), part("day", 2)).map(|(month, _, day)| vec![month, day]),
        part("ordinalDay", 3).map(|day| vec![day]),
        part("month", 2).map(|month| vec![month]),
    ));
    let (rest, (sign, year, parts)) = (
        opt(one_of("+-")),
        digits(4),
        opt(preceded(opt(char('-')), within_year)),
    )
        .parse(input)?;
    let year = (
        "year",
        Datum::Int(i64::from(if sign == Some('-') { -year } else { year })),
    );
    Ok((
        rest,
        Fields(parts.into_iter().flatten().chain([year]).collect()),
    ))
}

/// Hours, and perhaps minutes and seconds.
fn clock(input: &str) -> Read<'_, (i32, i32, i32)> {
    let next = || alt((preceded(opt(char(':')), digits(2)), success(0)));
    (digits(2), next(), next()).parse(input)
}

fn time(input: &str) -> Read<'_, Time> {
    let fraction = preceded(
        one_of(".,"),
        take_while_m_n(1, 9, |c: char| c.is_ascii_digit()),
    );
    let nanos = alt((
        fraction.map_res(|digits| format!("{digits:0<9}").parse()),
        success(0),
    ));
    (clock, nanos)
        .map_res(|((h, m, s), nanos)| Time::new(h as i8, m as i8, s as i8, nanos))
        .parse(input)
}

fn offset(input: &str) -> Read<'_, i32> {
    let sign = alt((value(1, char('+')), value(-1, char('-'))));
    alt((
        value(0, one_of("Zz")),
        (sign, clock).map(|(sign, (h, m, s))| sign * (h * 3600 + m * 60 + s)),
    ))
    .parse(input)
}

pub fn zone(text: &str) -> Zone {
    all_consuming(offset).parse(text).map_or_else(
        |_| Zone::Named(text.into()),
        |(_, seconds)| Zone::Fixed(seconds),
    )
}

pub fn moment(kind: Kind, text: &str) -> Result<Moment> {
    let time_of_day = || {
        (
            time,
            opt(offset),
            opt(delimited(char('['), is_not("]"), char(']'))),
        )
    };
    let parsed = match kind.has_date() {
        true => all_consuming((date.map(Some), opt(preceded(one_of("Tt "), time_of_day()))))
            .parse(text.trim()),
        false => all_consuming((opt(char('T')).map(|_| None), time_of_day().map(Some)))
            .parse(text.trim()),
    };
    let (_, (date, time_of_day)) = parsed.map_err(|_| unreadable(text, kind.described()))?;
    let (time, offset, name) = time_of_day.unwrap_or_default();
    let local = date
        .map_or(Ok(EPOCH.date()), |fields| fields.date(None))?
        .to_datetime(time);
    match (offset.map(Zone::Fixed), name.map(zone)) {
        (Some(offset), Some(named)) if kind == Kind::DateTime => {
            named.at(offset.showing(local)?.instant()?)
        }
        (offset, named) => Moment::assemble(kind, local, &offset.or(named).unwrap_or(Zone::UTC)),
    }
}

pub fn duration(text: &str) -> Result<Duration> {
    let amounts = |units: &'static [(char, &'static str)]| {
        many0(
            (recognize_float, nom::character::complete::anychar).map_opt(
                |(number, letter): (&str, char)| {
                    let amount = number
                        .parse()
                        .map(Datum::Int)
                        .or_else(|_| number.parse().map(Datum::Float))
                        .ok()?;
                    Some((
                        units
                            .iter()
                            .find(|unit| unit.0 == letter.to_ascii_uppercase())?
                            .1,
                        amount,
                    ))
                },
            ),
        )
    };
    let in_units = (
        amounts(&[
            ('Y', "years"),
            ('M', "months"),
            ('W', "weeks"),
            ('D', "days"),
        ]),
        opt(preceded(
            one_of("Tt"),
            amounts(&[('H', "hours"), ('M', "minutes"), ('S', "seconds")]),
        )),
    )
        .map_opt(|(date, time)| {
            Some([date, time.unwrap_or_default()].concat()).filter(|parts| !parts.is_empty())
        });
    let next = || preceded(opt(char('-')), digits(2));
    let like_a_date = (digits(4), next(), next(), preceded(char('T'), time)).map(
        |(years, months, days, time)| {
            let nanos = time.duration_since(Time::MIN).as_nanos() as i64;
            let parts = [
                ("years", years.into()),
                ("months", months.into()),
                ("days", days.into()),
                ("nanoseconds", nanos),
            ];
            parts
                .map(|(unit, amount)| (unit, Datum::Int(amount)))
                .to_vec()
        },
    );
    let parsed: Read<'_, _> = all_consuming((
        opt(one_of("+-")),
        one_of("Pp"),
        alt((like_a_date, in_units)),
    ))
    .parse(text.trim());
    let (_, (sign, _, parts)) = parsed.map_err(|_| unreadable(text, "a duration"))?;
    let span = duration::from_amounts(parts.iter().map(|(unit, amount)| (*unit, amount)))?;
    if sign == Some('-') {
        duration::negated(&span)
    } else {
        Ok(span)
    }
}

fn unreadable(text: &str, what: &str) -> Error {
    let shown: String = text.chars().take(60).collect();
    Error::argument(format!(
        "{shown:?} is not {what} in ISO 8601 form, such as 2024-03-09, 14:30 or P90D"
    ))
}
