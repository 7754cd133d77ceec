//! Arithmetic, membership and subscripts on single values.

use super::temporal::duration;
use super::{Datum, equals, write_float};
use crate::error::{Error, ErrorKind, Result};
use crate::syntax::ast::{Arithmetic, Binary};

/// Nothing on overflow or division by zero. Powers are floats, and do not come here.
#[inline]
pub fn int_arithmetic(how: Arithmetic, a: i64, b: i64) -> Option<i64> {
    match how {
        Arithmetic::Add => a.checked_add(b),
        Arithmetic::Subtract => a.checked_sub(b),
        Arithmetic::Multiply => a.checked_mul(b),
        Arithmetic::Divide => a.checked_div(b),
        Arithmetic::Modulo => (b != 0).then(|| a.wrapping_rem(b)),
        Arithmetic::Power => None,
    }
}

#[inline]
pub fn float_arithmetic(how: Arithmetic, a: f64, b: f64) -> f64 {
    match how {
        Arithmetic::Add => a + b,
        Arithmetic::Subtract => a - b,
        Arithmetic::Multiply => a * b,
        Arithmetic::Divide => a / b,
        Arithmetic::Modulo => a % b,
        Arithmetic::Power => a.powf(b),
    }
}

pub fn arithmetic(how: Arithmetic, a: &Datum, b: &Datum) -> Result<Datum> {
    use Arithmetic::{Add, Divide, Multiply, Power, Subtract};
    use Datum::{Duration, Float, Int, List, Moment, Null, Text};
    let symbol = Binary::Arithmetic(how).symbol();
    Ok(match (how, a, b) {
        (_, Null, _) | (_, _, Null) => Null,
        (_, &Int(a), &Int(b)) if how != Power => {
            Int(int_arithmetic(how, a, b).ok_or_else(|| {
                let fault = if b == 0 {
                    "divides by zero"
                } else {
                    "overflows a 64-bit integer"
                };
                Error::new(ErrorKind::Arithmetic, format!("{a} {symbol} {b} {fault}"))
            })?)
        }
        (_, Int(_) | Float(_), Int(_) | Float(_)) => {
            Float(float_arithmetic(how, a.number()?, b.number()?))
        }
        (Add, List(a), List(b)) => Datum::list(a.iter().chain(b.iter()).cloned()),
        (Add, List(a), b) => Datum::list(a.iter().chain([b]).cloned()),
        (Add, a, List(b)) => Datum::list([a].into_iter().chain(b.iter()).cloned()),
        (Add, Text(a), Text(b)) => [a.as_str(), b].concat().into(),
        (Add, Text(a), b) if let Some(b) = b.to_text() => [a.as_str(), &b].concat().into(),
        (Add, a, Text(b)) if let Some(a) = a.to_text() => [a.as_str(), b].concat().into(),
        (Add, Moment(at), Duration(by)) | (Add, Duration(by), Moment(at)) => at.plus(by)?.into(),
        (Subtract, Moment(at), Duration(by)) => at.plus(&duration::negated(by)?)?.into(),
        (Add, Duration(a), Duration(b)) => duration::sum(a, b)?.into(),
        (Subtract, Duration(a), Duration(b)) => duration::sum(a, &duration::negated(b)?)?.into(),
        (Multiply, Duration(span), by @ (Int(_) | Float(_)))
        | (Multiply, by @ (Int(_) | Float(_)), Duration(span)) => {
            let by = by.number()?;
            duration::scaled(span, |part| part * by)?.into()
        }
        (Divide, Duration(span), Int(_) | Float(_)) => {
            let by = b.number()?;
            duration::scaled(span, |part| part / by)?.into()
        }
        _ => {
            let hint = match (a, b) {
                (Moment(_), Moment(_)) => "; use duration.between(from, to)",
                (Moment(_), Int(_)) => "; give the unit, as in duration({days: 90})",
                _ => "",
            };
            let (a, b) = (a.type_name(), b.type_name());
            return Err(Error::wrong_type(format!(
                "{symbol} cannot take {a} and {b}{hint}"
            )));
        }
    })
}

pub fn negate(value: &Datum) -> Result<Datum> {
    match value {
        Datum::Float(float) => Ok(Datum::Float(-float)),
        Datum::Duration(span) => duration::negated(span).map(Datum::from),
        Datum::Int(_) | Datum::Null => arithmetic(Arithmetic::Subtract, &Datum::Int(0), value),
        _ => Err(value.is_not("a number")),
    }
}

/// `item IN list`.
pub fn member(item: &Datum, list: &Datum) -> Result<Option<bool>> {
    if list.is_null() {
        return Ok(None);
    }
    let mut found = Some(false);
    for candidate in list.items()? {
        match equals(item, candidate) {
            Some(true) => return Ok(Some(true)),
            None => found = None,
            Some(false) => {}
        }
    }
    Ok(found)
}

/// A negative position counts from the end.
fn from_start(position: i64, len: usize) -> i64 {
    if position < 0 {
        position + len as i64
    } else {
        position
    }
}

/// `list[position]`.
pub fn index(list: &[Datum], position: i64) -> Datum {
    let position = usize::try_from(from_start(position, list.len())).ok();
    position
        .and_then(|position| list.get(position))
        .cloned()
        .unwrap_or_default()
}

/// `list[from..to]`.
pub fn slice(list: &Datum, from: &Datum, to: &Datum) -> Result<Datum> {
    if [list, from, to].into_iter().any(Datum::is_null) {
        return Ok(Datum::Null);
    }
    let items = list.items()?;
    let clamp = |bound| from_start(bound, items.len()).clamp(0, items.len() as i64) as usize;
    let part = items
        .get(clamp(from.int()?)..clamp(to.int()?))
        .unwrap_or_default();
    Ok(Datum::list(part.iter().cloned()))
}

impl Datum {
    /// What `toString` gives, for the types that it takes.
    pub fn to_text(&self) -> Option<String> {
        Some(match self {
            Datum::Bool(value) => value.to_string(),
            Datum::Int(value) => value.to_string(),
            Datum::Float(value) => std::fmt::from_fn(|f| write_float(f, *value)).to_string(),
            Datum::Text(text) => text.to_string(),
            Datum::Moment(moment) => moment.to_string(),
            Datum::Duration(span) => duration::text(span),
            _ => return None,
        })
    }
}
