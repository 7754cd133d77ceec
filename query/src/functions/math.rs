//! Functions of numbers.

use super::{Body, Function, function};
use crate::error::{Error, Result};
use crate::ir::Type;
use crate::value::{Datum, negate};

const NUMBER: &[Type] = &[Type::NUMBER];

const fn math(name: &'static str, body: fn(f64) -> f64) -> Function {
    Function::new(name, NUMBER, Type::FLOAT, Body::Math(body))
}

pub static FUNCTIONS: &[Function] = &[
    function("abs", NUMBER, Type::NUMBER, |_, args| {
        if args[0].number()?.is_sign_negative() {
            negate(&args[0])
        } else {
            Ok(args[0].clone())
        }
    }),
    function("sign", NUMBER, Type::INT, |_, args| {
        Ok(Datum::Int(
            args[0]
                .number()?
                .partial_cmp(&0.0)
                .map_or(0, |sign| sign as i64),
        ))
    }),
    math("round", nearest),
    function(
        "round",
        &[Type::NUMBER, Type::INT, Type::TEXT],
        Type::FLOAT,
        |_, args| round(args).map(Datum::Float),
    )
    .optional(2),
    function("isNaN", NUMBER, Type::BOOL, |_, args| {
        Ok(args[0].number()?.is_nan().into())
    }),
    function("atan2", &[Type::NUMBER; 2], Type::FLOAT, |_, args| {
        Ok(args[0].number()?.atan2(args[1].number()?).into())
    }),
    function("pi", &[], Type::FLOAT, |_, _| {
        Ok(std::f64::consts::PI.into())
    }),
    function("e", &[], Type::FLOAT, |_, _| Ok(std::f64::consts::E.into())),
    function("rand", &[], Type::FLOAT, |_, _| Ok(fastrand::f64().into())).volatile(),
    function("randomUUID", &[], Type::TEXT, |_, _| {
        Ok(uuid::Uuid::new_v4().to_string().into())
    })
    .volatile(),
    math("ceil", f64::ceil),
    math("floor", f64::floor),
    math("sqrt", f64::sqrt),
    math("exp", f64::exp),
    math("log", f64::ln),
    math("ln", f64::ln),
    math("log10", f64::log10),
    math("sin", f64::sin),
    math("cos", f64::cos),
    math("tan", f64::tan),
    math("cot", |angle| angle.tan().recip()),
    math("asin", f64::asin),
    math("acos", f64::acos),
    math("atan", f64::atan),
    math("haversin", |angle| (1.0 - angle.cos()) / 2.0),
    math("degrees", f64::to_degrees),
    math("radians", f64::to_radians),
];

fn nearest(value: f64) -> f64 {
    let below = value.floor();
    if value - below >= 0.5 {
        below + 1.0
    } else {
        below
    }
}

/// As in Neo4j, a tie goes up, or away from zero once there are decimal places.
fn round(args: &[Datum]) -> Result<f64> {
    let (value, places) = (
        args[0].number()?,
        args.get(1).map_or(Ok(0), Datum::int)?.clamp(-400, 400),
    );
    // Moving the point in the decimal form keeps 1.005 a tie, where multiplying would not.
    let shift = |value: f64, places: i64| {
        if places == 0 {
            value
        } else {
            format!("{value}e{places}").parse().unwrap_or(value)
        }
    };
    let scaled = shift(value, places);
    let tie = scaled.fract().abs() == 0.5;
    let rounded = match args.get(2).map(Datum::text).transpose()? {
        None if places == 0 => nearest(scaled),
        Some("HALF_DOWN") if tie => scaled.trunc(),
        None | Some("HALF_UP" | "HALF_DOWN") => scaled.round(),
        Some("HALF_EVEN") => scaled.round_ties_even(),
        Some("CEILING") => scaled.ceil(),
        Some("FLOOR") => scaled.floor(),
        Some("DOWN") => scaled.trunc(),
        Some("UP") => scaled.abs().ceil().copysign(scaled),
        Some(_) => {
            return Err(Error::argument(
                "the rounding modes are UP, DOWN, CEILING, FLOOR, HALF_UP, HALF_DOWN and HALF_EVEN",
            ));
        }
    };
    Ok(if scaled.is_finite() {
        shift(rounded + 0.0, -places)
    } else {
        value
    })
}
