//! The grammar of expressions, by precedence climbing.

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::sequence::{delimited, preceded, separated_pair, terminated};

use super::MAX_NESTING;
use super::ast::{
    Arithmetic, Binary, Comparison, Expr, ExprKind, Gather, Iteration, Logic, Name, TextTest, Unary,
};
use super::case::case;
use super::clause::subquery_body;
use super::cursor::{Cursor, Parsed, after, commas_until, dotted_name, fail, flag, name, the};
use super::pattern::{label_expression, pattern, starts_pattern};
use super::token::{Kind, number_value, string_value, too_deep};
use crate::value::Datum;

/// How tightly operators bind, loosest first.
pub mod level {
    pub const OR: u8 = 1;
    pub const XOR: u8 = 2;
    pub const AND: u8 = 3;
    pub const NOT: u8 = 4;
    pub const COMPARISON: u8 = 5;
    pub const PREDICATE: u8 = 6;
    pub const SUM: u8 = 7;
    pub const PRODUCT: u8 = 8;
    pub const POWER: u8 = 9;
    pub const SIGN: u8 = 10;
}

pub enum Infix {
    Logic(Logic),
    Binary(Binary),
    Postfix(Unary),
}

pub fn expression(input: Cursor<'_>) -> Parsed<'_, Expr> {
    climb(input, level::OR)
}

/// Wraps up the expression that was read between `start` and `rest`.
fn finish<'a>(start: Cursor<'a>, rest: Cursor<'a>, kind: ExprKind) -> Parsed<'a, Expr> {
    let expr = Expr::new(kind, rest.since(start));
    if expr.height > MAX_NESTING {
        Err(fail(too_deep(expr.span)))
    } else {
        Ok((rest, expr))
    }
}

/// The operator that comes next: what it is, its level, and how many tokens it takes.
pub fn infix(input: Cursor<'_>) -> Option<(Infix, u8, usize)> {
    let compare = |how| (Infix::Binary(Binary::Compare(how)), level::COMPARISON, 1);
    let arithmetic = |how, level| (Infix::Binary(Binary::Arithmetic(how)), level, 1);
    let predicate = |how, tokens| (Infix::Binary(how), level::PREDICATE, tokens);
    Some(match input.written(0) {
        "=" => compare(Comparison::Equal),
        "<>" | "!=" => compare(Comparison::NotEqual),
        "<" => compare(Comparison::Less),
        "<=" => compare(Comparison::LessOrEqual),
        ">" => compare(Comparison::Greater),
        ">=" => compare(Comparison::GreaterOrEqual),
        "+" | "||" => arithmetic(Arithmetic::Add, level::SUM),
        "-" => arithmetic(Arithmetic::Subtract, level::SUM),
        "*" => arithmetic(Arithmetic::Multiply, level::PRODUCT),
        "/" => arithmetic(Arithmetic::Divide, level::PRODUCT),
        "%" => arithmetic(Arithmetic::Modulo, level::PRODUCT),
        "^" => arithmetic(Arithmetic::Power, level::POWER),
        "=~" => predicate(Binary::Matches, 1),
        _ if input.is(0, "AND") => (Infix::Logic(Logic::And), level::AND, 1),
        _ if input.is(0, "OR") => (Infix::Logic(Logic::Or), level::OR, 1),
        _ if input.is(0, "XOR") => (Infix::Logic(Logic::Xor), level::XOR, 1),
        _ if input.is(0, "IN") => predicate(Binary::In, 1),
        _ if input.is(0, "CONTAINS") => predicate(Binary::Text(TextTest::Contains), 1),
        _ if input.is(0, "STARTS") && input.is(1, "WITH") => {
            predicate(Binary::Text(TextTest::StartsWith), 2)
        }
        _ if input.is(0, "ENDS") && input.is(1, "WITH") => {
            predicate(Binary::Text(TextTest::EndsWith), 2)
        }
        _ if input.is(0, "IS") && input.is(1, "NULL") => {
            (Infix::Postfix(Unary::IsNull), level::PREDICATE, 2)
        }
        _ if input.is(0, "IS") && input.is(1, "NOT") && input.is(2, "NULL") => {
            (Infix::Postfix(Unary::IsNotNull), level::PREDICATE, 3)
        }
        _ => return None,
    })
}

/// An expression whose operators all bind at least as tightly as `least`.
fn climb(start: Cursor<'_>, least: u8) -> Parsed<'_, Expr> {
    start.nested(|start| {
        let (mut input, mut left) = prefixed(start)?;
        while let Some((operator, level, tokens)) = infix(input).filter(|found| found.1 >= least) {
            let operand = |input| cut(|input| climb(input, level + 1)).parse(input);
            let (rest, kind) = match operator {
                Infix::Postfix(test) => (input.skip(tokens), ExprKind::Unary(test, left)),
                Infix::Binary(Binary::Compare(_)) => comparisons(input, left)?,
                Infix::Binary(operator) => {
                    let (rest, right) = operand(input.skip(tokens))?;
                    (rest, ExprKind::Binary(operator, left, right))
                }
                // Long chains of AND and OR stay flat, so they do not count as nesting.
                Infix::Logic(logic) => {
                    let mut operands = vec![left];
                    while infix(input).is_some_and(|next| next.1 == level) {
                        let (rest, next) = operand(input.skip(1))?;
                        operands.push(next);
                        input = rest;
                    }
                    (input, ExprKind::Logic(logic, operands))
                }
            };
            (input, left) = finish(start, rest, kind)?;
        }
        Ok((input, left))
    })
}

/// `a < b`, or the chain `a < b <= c`, which means `a < b AND b <= c`.
fn comparisons(mut input: Cursor<'_>, first: Expr) -> Parsed<'_, ExprKind> {
    let mut links: Vec<Expr> = Vec::new();
    let mut left = first;
    while let Some((Infix::Binary(operator @ Binary::Compare(_)), ..)) = infix(input) {
        let (rest, right) = cut(|input| climb(input, level::PREDICATE)).parse(input.skip(1))?;
        input = rest;
        if links.is_empty() && infix(input).is_none_or(|next| next.1 != level::COMPARISON) {
            return Ok((input, ExprKind::Binary(operator, left, right)));
        }
        // The middle operand is copied, so chains within chains would grow exponentially.
        if holds_chain(&right) {
            let message = "a chain of comparisons cannot hold another; join them with AND";
            return Err(fail(crate::Error::syntax(message, right.span)));
        }
        let span = left.span.to(right.span);
        links.push(Expr::new(
            ExprKind::Binary(operator, left, right.clone()),
            span,
        ));
        left = right;
    }
    Ok((input, ExprKind::Logic(Logic::And, links)))
}

/// Whether an expression may hold a chain of comparisons, seen by two operands that overlap.
fn holds_chain(expr: &Expr) -> bool {
    match &*expr.kind {
        ExprKind::Logic(_, links) if links[1].span.start < links[0].span.end => true,
        ExprKind::Subquery(..) | ExprKind::Pattern(_) | ExprKind::PatternComprehension { .. } => {
            expr.span.end - expr.span.start > MAX_NESTING
        }
        kind => kind.children().into_iter().any(holds_chain),
    }
}

fn prefixed(start: Cursor<'_>) -> Parsed<'_, Expr> {
    let (operator, level) = match start.written(0) {
        "-" if start.token(1).kind != Kind::Number => (Unary::Minus, level::SIGN),
        "+" => (Unary::Plus, level::SIGN),
        _ if start.is(0, "NOT") => (Unary::Not, level::NOT),
        _ => return postfixed(start),
    };
    let (rest, operand) = cut(|input| climb(input, level)).parse(start.skip(1))?;
    finish(start, rest, ExprKind::Unary(operator, operand))
}

/// An atom with its property look-ups, subscripts and label tests.
pub fn postfixed(start: Cursor<'_>) -> Parsed<'_, Expr> {
    let (mut input, mut subject) = atom(start)?;
    loop {
        let (rest, kind) = match input.written(0) {
            "." => cut(name)
                .parse(input.skip(1))
                .map(|(rest, key)| (rest, ExprKind::Property(subject, key)))?,
            "[" => subscript(input.skip(1), subject)?,
            ":" => {
                let (rest, labels) = label_expression(input.skip(1), !ends_in_projection(input))?;
                (rest, ExprKind::HasLabels(subject, labels))
            }
            _ => return Ok((input, subject)),
        };
        (input, subject) = finish(start, rest, kind)?;
    }
}

/// Whether the one `|` between here and a closing `]` belongs to `[x IN xs WHERE x:A | x]`.
fn ends_in_projection(input: Cursor<'_>) -> bool {
    let (mut at, mut bars) = (0, 0);
    while at < MAX_NESTING && !matches!(input.written(at), "" | ")" | "}" | "]" | ",") {
        bars += usize::from(input.is(at, "|"));
        at += input.token(at).reach + 1;
    }
    input.is(at, "]") && bars == 1
}

fn subscript(input: Cursor<'_>, list: Expr) -> Parsed<'_, ExprKind> {
    let inside = (opt(expression), after("..", opt(expression)));
    let (rest, parts) = terminated(inside, cut(the("]"))).parse(input)?;
    match parts {
        (from, Some(to)) => Ok((rest, ExprKind::Slice { list, from, to })),
        (Some(index), None) => Ok((rest, ExprKind::Binary(Binary::Index, list, index))),
        (None, None) => cut(|input| Cursor::expected(input, "an index")).parse(input),
    }
}

fn atom(start: Cursor<'_>) -> Parsed<'_, Expr> {
    let (token, written) = (start.token(0), start.written(0));
    let literal = |tokens, value| (start.skip(tokens), ExprKind::Literal(value));
    let (rest, kind) = match (token.kind, written) {
        (Kind::Number, _) => literal(1, number_value(written, false, token.span).map_err(fail)?),
        (Kind::Symbol, "-") if start.token(1).kind == Kind::Number => literal(
            2,
            number_value(start.written(1), true, start.token(1).span).map_err(fail)?,
        ),
        (Kind::Text, _) => literal(
            1,
            string_value(written, token.span)
                .map_err(fail)?
                .as_str()
                .into(),
        ),
        (Kind::Symbol, "$") => return parameter(start),
        (Kind::Symbol, "{") => return map_literal(start),
        (Kind::Symbol, "[") => cut(bracketed).parse(start.skip(1))?,
        _ if starts_pattern(start) => cut(pattern).map(ExprKind::Pattern).parse(start)?,
        (Kind::Symbol, "(") => {
            let (rest, inner) = cut(terminated(expression, the(")"))).parse(start.skip(1))?;
            return Ok((
                rest,
                Expr {
                    span: rest.since(start),
                    ..inner
                },
            ));
        }
        _ if start.is(0, "null") => literal(1, Datum::Null),
        _ if start.is(0, "true") => literal(1, Datum::Bool(true)),
        _ if start.is(0, "false") => literal(1, Datum::Bool(false)),
        _ if start.is(0, "CASE") => cut(case).parse(start.skip(1))?,
        _ if RESERVED.iter().any(|word| start.is(0, word)) => {
            return start.expected("an expression");
        }
        (Kind::Word | Kind::Quoted, _) => cut(named).parse(start)?,
        _ => return start.expected("an expression"),
    };
    finish(start, rest, kind)
}

/// Words that are never variables, so that a missing expression is reported where it is missing.
const RESERVED: [&str; 8] = [
    "RETURN", "WHERE", "WITH", "MATCH", "WHEN", "THEN", "AND", "AS",
];

pub fn parameter(start: Cursor<'_>) -> Parsed<'_, Expr> {
    let (input, _) = the("$")(start)?;
    let (rest, text) = match input.token(0).kind {
        Kind::Number => (input.skip(1), input.written(0).into()),
        _ => cut(name).map(|name| name.text).parse(input)?,
    };
    finish(start, rest, ExprKind::Parameter(text))
}

pub fn map_literal(start: Cursor<'_>) -> Parsed<'_, Expr> {
    let (input, _) = the("{")(start)?;
    let (rest, entries) = commas_until(input, separated_pair(name, the(":"), expression), "}")?;
    finish(start, rest, ExprKind::Map(entries))
}

/// What follows `[`: a list, a list comprehension or a pattern comprehension.
fn bracketed(input: Cursor<'_>) -> Parsed<'_, ExprKind> {
    let path_variable = if input.is_name(0) && input.is(1, "=") {
        2
    } else {
        0
    };
    if starts_pattern(input.skip(path_variable)) {
        let parts = (
            pattern,
            after("WHERE", expression),
            preceded(the("|"), expression),
        );
        return terminated(parts, the("]"))
            .map(|(pattern, filter, map)| ExprKind::PatternComprehension {
                pattern,
                filter,
                map,
            })
            .parse(input);
    }
    let constant = ["null", "true", "false"]
        .iter()
        .any(|word| input.is(0, word));
    if input.is_name(0) && input.is(1, "IN") && !constant {
        return iteration(input, Iteration::List, "]");
    }
    commas_until(input, expression, "]").map(|(rest, items)| (rest, ExprKind::List(items)))
}

/// `x IN list WHERE test | value`, and the closing bracket.
fn iteration<'a>(input: Cursor<'a>, kind: Iteration, close: &'static str) -> Parsed<'a, ExprKind> {
    let (input, (variable, list)) = separated_pair(name, the("IN"), expression).parse(input)?;
    let (input, (filter, map)) = match kind {
        Iteration::List => (after("WHERE", expression), after("|", expression)).parse(input)?,
        _ => preceded(the("WHERE"), expression)
            .map(|filter| (Some(filter), None))
            .parse(input)?,
    };
    let (rest, _) = the(close)(input)?;
    Ok((
        rest,
        ExprKind::Iterate {
            kind,
            variable,
            list,
            filter,
            map,
        },
    ))
}

/// Whatever starts with a name: a variable, a call, a map projection or a subquery.
fn named(input: Cursor<'_>) -> Parsed<'_, ExprKind> {
    let gathers = [
        ("EXISTS", Gather::Exists),
        ("COUNT", Gather::Count),
        ("COLLECT", Gather::Collect),
    ];
    if input.is(1, "{") {
        return match gathers.iter().find(|(word, _)| input.is(0, word)) {
            Some(&(_, gather)) => delimited(the("{"), subquery_body, the("}"))
                .map(|query| ExprKind::Subquery(gather, query))
                .parse(input.skip(1)),
            None => map_projection(input),
        };
    }
    let mut end = 1;
    while input.is(end, ".") && input.is_name(end + 1) {
        end += 2;
    }
    if input.is(end, "(") {
        call(input)
    } else {
        name.map(|name| ExprKind::Variable(name.text)).parse(input)
    }
}

fn call(input: Cursor<'_>) -> Parsed<'_, ExprKind> {
    let (input, mut function) = terminated(dotted_name, the("(")).parse(input)?;
    function.text = function.text.to_ascii_lowercase().into();
    match function.text.as_str() {
        "all" => return iteration(input, Iteration::All, ")"),
        "any" => return iteration(input, Iteration::Any, ")"),
        "none" => return iteration(input, Iteration::None, ")"),
        "single" => return iteration(input, Iteration::Single, ")"),
        "reduce" => return reduce(input),
        _ => {}
    }
    let (input, (distinct, star)) = (flag("DISTINCT"), flag("*")).parse(input)?;
    let (rest, arguments) = commas_until(input, expression, ")")?;
    Ok((
        rest,
        ExprKind::Function {
            name: function,
            distinct,
            star,
            arguments,
        },
    ))
}

fn reduce(input: Cursor<'_>) -> Parsed<'_, ExprKind> {
    let (input, (total, initial)) = separated_pair(name, the("="), expression).parse(input)?;
    let (input, (variable, list)) =
        preceded(the(","), separated_pair(name, the("IN"), expression)).parse(input)?;
    let (rest, step) = delimited(the("|"), expression, the(")")).parse(input)?;
    Ok((
        rest,
        ExprKind::Reduce {
            total,
            initial,
            variable,
            list,
            step,
        },
    ))
}

/// `n {.name, .*, key: value, variable}`.
fn map_projection(input: Cursor<'_>) -> Parsed<'_, ExprKind> {
    let (input, source) = terminated(name, the("{"))
        .map(|name| Expr::variable(&name))
        .parse(input)?;
    let (rest, entries) = commas_until(input, |input| projected_entry(input, &source), "}")?;
    let all = entries.iter().any(Option::is_none);
    Ok((
        rest,
        ExprKind::MapProjection {
            source,
            all,
            entries: entries.into_iter().flatten().collect(),
        },
    ))
}

/// One entry of a map projection, or nothing for `.*`.
fn projected_entry<'a>(input: Cursor<'a>, source: &Expr) -> Parsed<'a, Option<(Name, Expr)>> {
    if input.is(0, ".") && input.is(1, "*") {
        return Ok((input.skip(2), None));
    }
    let (rest, (dot, key)) = (flag("."), name).parse(input)?;
    let (rest, value) = if dot {
        finish(input, rest, ExprKind::Property(source.clone(), key.clone()))?
    } else {
        after(":", expression)
            .map(|value| value.unwrap_or_else(|| Expr::variable(&key)))
            .parse(rest)?
    };
    Ok((rest, Some((key, value))))
}
