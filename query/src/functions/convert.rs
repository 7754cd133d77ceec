//! Functions that convert between types.

use super::{Function, function};
use crate::error::{Error, Result};
use crate::ir::Type;
use crate::value::{Datum, equals};

const ANY: &[Type] = &[Type::ANY];
const LIST: &[Type] = &[Type::LIST];

pub static FUNCTIONS: &[Function] = &[
    function("toInteger", ANY, Type::INT, |_, args| integer(&args[0])),
    function("toFloat", ANY, Type::FLOAT, |_, args| float(&args[0])),
    function("toBoolean", ANY, Type::BOOL, |_, args| boolean(&args[0])),
    function("toString", ANY, Type::TEXT, |_, args| string(&args[0])),
    function("toIntegerOrNull", ANY, Type::INT, |_, args| {
        Ok(integer(&args[0]).unwrap_or_default())
    }),
    function("toFloatOrNull", ANY, Type::FLOAT, |_, args| {
        Ok(float(&args[0]).unwrap_or_default())
    }),
    function("toBooleanOrNull", ANY, Type::BOOL, |_, args| {
        Ok(boolean(&args[0]).unwrap_or_default())
    }),
    function("toStringOrNull", ANY, Type::TEXT, |_, args| {
        Ok(string(&args[0]).unwrap_or_default())
    }),
    function("toIntegerList", LIST, Type::INT.list(), |_, args| {
        each(&args[0], integer)
    }),
    function("toFloatList", LIST, Type::FLOAT.list(), |_, args| {
        each(&args[0], float)
    }),
    function("toBooleanList", LIST, Type::BOOL.list(), |_, args| {
        each(&args[0], boolean)
    }),
    function("toStringList", LIST, Type::TEXT.list(), |_, args| {
        each(&args[0], string)
    }),
    function("nullIf", &[Type::ANY; 2], Type::ANY, |_, args| {
        Ok(if equals(&args[0], &args[1]) == Some(true) {
            Datum::Null
        } else {
            args[0].clone()
        })
    })
    .taking_null(),
];

fn each(list: &Datum, convert: fn(&Datum) -> Result<Datum>) -> Result<Datum> {
    Ok(Datum::list(
        list.items()?
            .iter()
            .map(|item| convert(item).unwrap_or_default()),
    ))
}

fn integer(value: &Datum) -> Result<Datum> {
    match value {
        Datum::Null | Datum::Int(_) => Ok(value.clone()),
        Datum::Bool(value) => Ok(Datum::Int((*value).into())),
        Datum::Float(value) if value.is_nan() => Ok(Datum::Null),
        Datum::Float(value) => i64::try_from(*value as i128)
            .map(Datum::Int)
            .map_err(|_| Error::argument(format!("{value:?} is too large for an integer"))),
        Datum::Text(text) => text
            .trim()
            .parse()
            .map(Datum::Int)
            .or_else(|_| integer(&float(value)?)),
        _ => Err(value.is_not("a number, string or boolean")),
    }
}

fn float(value: &Datum) -> Result<Datum> {
    match value {
        // Words such as "inf" and "nan", which Rust would read, are not numbers in Cypher.
        Datum::Text(text)
            if !text.contains(|c: char| c.is_ascii_digit())
                && !["NaN", "Infinity", "-Infinity"].contains(&text.trim()) =>
        {
            Ok(Datum::Null)
        }
        Datum::Text(text) => Ok(text.trim().parse::<f64>().ok().into()),
        _ => value
            .number()
            .map(Datum::Float)
            .map_err(|_| value.is_not("a number or string")),
    }
}

fn boolean(value: &Datum) -> Result<Datum> {
    match value {
        Datum::Bool(_) => Ok(value.clone()),
        Datum::Int(value) => Ok((*value != 0).into()),
        Datum::Text(text) => Ok(text.trim().to_ascii_lowercase().parse::<bool>().ok().into()),
        _ => Err(value.is_not("a boolean, string or integer")),
    }
}

fn string(value: &Datum) -> Result<Datum> {
    value
        .to_text()
        .map(Datum::from)
        .ok_or_else(|| value.is_not("a number, string, boolean or temporal value"))
}
