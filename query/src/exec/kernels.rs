//! Tight loops for comparisons and arithmetic on columns of one type. Each gives nothing for
//! columns that it does not cover, and leaves those to the rules for single values.

use std::sync::Arc;

use super::Column;
use super::column::NONE;
use super::texts::Texts;
use crate::functions::Rewrite;
use crate::syntax::ast::{Arithmetic, Comparison, TextTest};
use crate::value::{Datum, float_arithmetic, int_arithmetic};

/// The largest size up to which every integer is also a float.
const EXACT_AS_FLOAT: u64 = 1 << 53;

#[derive(Clone, Copy)]
enum Side<'a, T> {
    One(T),
    Many(&'a [T]),
}

/// Combines two sides, of which at least one varies.
#[inline(always)]
fn zip<T: Copy, R>(
    a: Side<'_, T>,
    b: Side<'_, T>,
    mut combine: impl FnMut(T, T) -> R,
) -> Option<Vec<R>> {
    Some(match (a, b) {
        (Side::Many(a), Side::Many(b)) => a.iter().zip(b).map(|(&a, &b)| combine(a, b)).collect(),
        (Side::Many(a), Side::One(b)) => a.iter().map(|&a| combine(a, b)).collect(),
        (Side::One(a), Side::Many(b)) => b.iter().map(|&b| combine(a, b)).collect(),
        (Side::One(_), Side::One(_)) => return None,
    })
}

fn ints(column: &Column) -> Option<Side<'_, i64>> {
    match column {
        Column::Ints(values) => Some(Side::Many(values)),
        Column::Same(Datum::Int(value)) => Some(Side::One(*value)),
        _ => None,
    }
}

/// Numbers as floats, unless that would round an integer. `converted` holds any that were integers.
fn floats<'a>(column: &'a Column, converted: &'a mut Vec<f64>) -> Option<Side<'a, f64>> {
    let exact = |value: &i64| value.unsigned_abs() <= EXACT_AS_FLOAT;
    match column {
        Column::Floats(values) => Some(Side::Many(values)),
        Column::Same(Datum::Float(value)) => Some(Side::One(*value)),
        Column::Same(Datum::Int(value)) if exact(value) => Some(Side::One(*value as f64)),
        Column::Ints(values) if values.iter().all(exact) => {
            converted.extend(values.iter().map(|&value| value as f64));
            Some(Side::Many(converted))
        }
        _ => None,
    }
}

/// Nodes (true) or edges (false), none of them null.
fn positions(column: &Column) -> Option<(bool, Side<'_, u32>)> {
    match column {
        Column::Nodes(positions) | Column::Edges(positions) if !positions.contains(&NONE) => {
            Some((matches!(column, Column::Nodes(_)), Side::Many(positions)))
        }
        Column::Same(Datum::Node(node)) => Some((true, Side::One(*node))),
        Column::Same(Datum::Edge(edge)) => Some((false, Side::One(*edge))),
        _ => None,
    }
}

fn compare_sides<T: Copy + PartialOrd>(
    how: Comparison,
    a: Side<'_, T>,
    b: Side<'_, T>,
) -> Option<Column> {
    let results = match how {
        Comparison::Equal => zip(a, b, |a, b| a == b),
        Comparison::NotEqual => zip(a, b, |a, b| a != b),
        Comparison::Less => zip(a, b, |a, b| a < b),
        Comparison::LessOrEqual => zip(a, b, |a, b| a <= b),
        Comparison::Greater => zip(a, b, |a, b| a > b),
        Comparison::GreaterOrEqual => zip(a, b, |a, b| a >= b),
    };
    results.map(Column::Bools)
}

/// Tests each string against a constant or against the string of another column.
fn test_texts(a: &Column, b: &Column, test: impl Fn(&str, &str) -> bool) -> Option<Column> {
    Some(Column::of_truths(match (a, b) {
        (Column::Texts(a), Column::Same(Datum::Text(b))) => {
            a.iter().map(|a| Some(test(a?, b))).collect()
        }
        (Column::Texts(a), Column::Texts(b)) => a
            .iter()
            .zip(b.iter())
            .map(|(a, b)| Some(test(a?, b?)))
            .collect(),
        _ => return None,
    }))
}

pub fn text_test(test: TextTest, a: &Column, b: &Column) -> Option<Column> {
    match (test, b) {
        (TextTest::Contains, Column::Same(Datum::Text(part))) => {
            let finder = memchr::memmem::Finder::new(part.as_str());
            test_texts(a, b, |text, _| finder.find(text.as_bytes()).is_some())
        }
        _ => test_texts(a, b, |text, part| test.passes(text, part)),
    }
}

/// Applies a function from string to string, whose other arguments are the same for every row.
pub fn rewrite_texts(rewrite: Rewrite, args: &[Arc<Column>]) -> Option<Column> {
    let Column::Texts(texts) = &*args[0] else {
        return None;
    };
    let others = args[1..]
        .iter()
        .map(|arg| arg.same().filter(|value| !value.is_null()).cloned())
        .collect::<Option<Vec<_>>>()?;
    let mut results = Texts::with_capacity(texts.len());
    for text in texts.iter() {
        match text {
            Some(text) => results
                .push_with(|buffer| rewrite(text, &others, buffer))
                .ok()?,
            None => results.push(None),
        }
    }
    Some(Column::Texts(results))
}

pub fn compare(how: Comparison, a: &Column, b: &Column) -> Option<Column> {
    if let Column::Texts(_) = a {
        return test_texts(a, b, |a, b| how.accepts(a.cmp(b)));
    }
    if let Some((a, b)) = ints(a).zip(ints(b)) {
        return compare_sides(how, a, b);
    }
    if let Some(((kind, a), (other_kind, b))) = positions(a).zip(positions(b)) {
        let comparable =
            kind == other_kind && matches!(how, Comparison::Equal | Comparison::NotEqual);
        return compare_sides(how, a, b).filter(|_| comparable);
    }
    compare_sides(
        how,
        floats(a, &mut Vec::new())?,
        floats(b, &mut Vec::new())?,
    )
}

/// Calls `$body` with `$how` as a constant, so that each operator gets a loop of its own.
macro_rules! for_operator {
    ($value:expr, $how:ident => $body:expr) => {
        for_operator!(@each $value, $how, $body, Add, Subtract, Multiply, Divide, Modulo, Power)
    };
    (@each $value:expr, $how:ident, $body:expr, $($operator:ident),*) => {
        match $value {
            $(Arithmetic::$operator => {
                const $how: Arithmetic = Arithmetic::$operator;
                $body
            })*
        }
    };
}

pub fn arithmetic(how: Arithmetic, a: &Column, b: &Column) -> Option<Column> {
    if let Some((a, b)) = ints(a).zip(ints(b)).filter(|_| how != Arithmetic::Power) {
        let mut failed = false;
        let mut checked = |result: Option<i64>| {
            failed |= result.is_none();
            result.unwrap_or(0)
        };
        let results =
            for_operator!(how, HOW => zip(a, b, |a, b| checked(int_arithmetic(HOW, a, b))))?;
        return (!failed).then_some(Column::Ints(results));
    }
    let (mut left, mut right) = (Vec::new(), Vec::new());
    let (a, b) = (floats(a, &mut left)?, floats(b, &mut right)?);
    for_operator!(how, HOW => zip(a, b, |a, b| float_arithmetic(HOW, a, b))).map(Column::Floats)
}

pub fn math(apply: fn(f64) -> f64, column: &Column) -> Option<Column> {
    zip(
        floats(column, &mut Vec::new())?,
        Side::One(0.0),
        |value, _| apply(value),
    )
    .map(Column::Floats)
}
