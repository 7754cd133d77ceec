//! The grammar of graph patterns and label expressions.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::{cut, opt};
use nom::multi::{many0, separated_list1};
use nom::sequence::{delimited, preceded, terminated};

use super::ast::{
    Arrow, EdgePattern, Expr, LabelExpr, Length, Name, NodePattern, Pattern, Shortest,
};
use super::cursor::{Cursor, Parsed, after, flag, name, the};
use super::expression::{expression, map_literal, parameter};
use super::token::Kind;

/// Whether a pattern with a relationship starts here, rather than an expression in brackets.
/// It looks ahead by the paired brackets, since backtracking would take exponential time.
pub fn starts_pattern(input: Cursor<'_>) -> bool {
    if input.is(1, "(") && shortest_function(input).is_some() {
        return true;
    }
    let reach = input.token(0).reach;
    let inside = 1 + usize::from(input.is_name(1));
    let node = inside == reach
        || [":", "{", "$", "WHERE"]
            .iter()
            .any(|next| input.is(inside, next));
    if !input.is(0, "(") || reach == 0 || !node {
        return false;
    }
    let mut at = reach + 1;
    at += usize::from(input.is(at, "<"));
    if !input.is(at, "-") {
        return false;
    }
    at += 1;
    if input.is(at, "[") {
        at += input.token(at).reach + 1;
    }
    input.is(at, "-") && [">", "(", "{"].iter().any(|next| input.is(at + 1, next))
}

fn shortest_function(input: Cursor<'_>) -> Option<Shortest> {
    let all = input.is(0, "allShortestPaths").then_some(Shortest::All);
    all.or(input.is(0, "shortestPath").then_some(Shortest::One))
}

pub fn pattern(input: Cursor<'_>) -> Parsed<'_, Pattern> {
    let (input, variable) = opt(terminated(name, the("="))).parse(input)?;
    let mut chain = (node, many0((edge, cut(node))));
    let (input, (shortest, (start, hops))) = match shortest_function(input) {
        Some(shortest) => {
            let (input, chain) = cut(delimited(the("("), chain, the(")"))).parse(input.skip(1))?;
            (input, (Some(shortest), chain))
        }
        None => {
            let (input, shortest) = selector(input)?;
            let (input, chain) = chain.parse(input)?;
            (input, (shortest, chain))
        }
    };
    Ok((
        input,
        Pattern {
            variable,
            shortest,
            start,
            hops,
        },
    ))
}

/// `ANY SHORTEST`, `SHORTEST 1` or `ALL SHORTEST`.
fn selector(input: Cursor<'_>) -> Parsed<'_, Option<Shortest>> {
    opt(alt((
        (the("ANY"), the("SHORTEST")).map(|_| Shortest::One),
        (the("SHORTEST"), cut(the("1"))).map(|_| Shortest::One),
        (the("ALL"), the("SHORTEST")).map(|_| Shortest::All),
    )))
    .parse(input)
}

fn variable(input: Cursor<'_>) -> Parsed<'_, Option<Name>> {
    if input.is(0, "WHERE") {
        Ok((input, None))
    } else {
        opt(name).parse(input)
    }
}

fn properties(input: Cursor<'_>) -> Parsed<'_, Option<Expr>> {
    opt(alt((map_literal, parameter))).parse(input)
}

fn node(start: Cursor<'_>) -> Parsed<'_, NodePattern> {
    let labels = after(":", |input| label_expression(input, true));
    let inside = (variable, labels, properties, after("WHERE", expression));
    let (input, (variable, labels, properties, filter)) =
        delimited(the("("), inside, cut(the(")"))).parse(start)?;
    Ok((
        input,
        NodePattern {
            variable,
            labels,
            properties,
            filter,
            span: input.since(start),
        },
    ))
}

fn edge(start: Cursor<'_>) -> Parsed<'_, EdgePattern> {
    let (input, left) = terminated(flag("<"), the("-")).parse(start)?;
    let types = after(":", separated_list1((the("|"), flag(":")), cut(name)));
    let inside = (
        variable,
        types,
        after("*", star_range),
        properties,
        after("WHERE", expression),
    );
    let (input, details) = after("[", terminated(inside, the("]"))).parse(input)?;
    let (variable, types, length, properties, filter) = details.unwrap_or_default();
    let (input, right) = preceded(cut(the("-")), flag(">")).parse(input)?;
    let (input, length) = if length.is_some() {
        (input, length)
    } else {
        quantifier(input)?
    };
    let arrow = match (left, right) {
        (false, true) => Arrow::Right,
        (true, false) => Arrow::Left,
        _ => Arrow::Either,
    };
    let (types, span) = (types.unwrap_or_default(), input.since(start));
    Ok((
        input,
        EdgePattern {
            variable,
            types,
            arrow,
            length,
            properties,
            filter,
            span,
        },
    ))
}

fn count(input: Cursor<'_>) -> Parsed<'_, usize> {
    match input.written(0).parse() {
        Ok(count) if input.token(0).kind == Kind::Number => Ok((input.skip(1), count)),
        _ => input.expected("a whole number"),
    }
}

/// `n`, or `n` and `m` around a separator, with either left out.
fn range<'a>(input: Cursor<'a>, separator: &'static str, least: usize) -> Parsed<'a, Length> {
    let (input, (min, max)) = (opt(count), after(separator, opt(count))).parse(input)?;
    Ok((
        input,
        Length {
            min: min.unwrap_or(least),
            max: max.unwrap_or(min).unwrap_or(usize::MAX),
        },
    ))
}

fn star_range(input: Cursor<'_>) -> Parsed<'_, Length> {
    range(input, "..", 1)
}

/// `{1,3}`, `+` or `*` after the arrow.
fn quantifier(input: Cursor<'_>) -> Parsed<'_, Option<Length>> {
    opt(alt((
        the("+").map(|_| Length {
            min: 1,
            max: usize::MAX,
        }),
        the("*").map(|_| Length {
            min: 0,
            max: usize::MAX,
        }),
        delimited(the("{"), |input| range(input, ",", 0), cut(the("}"))),
    )))
    .parse(input)
}

/// What follows the colon in `:A:B`, `:A|B` or `:!A&(B|C)`.
/// Without `bars`, a `|` outside brackets is left for a comprehension.
pub fn label_expression(input: Cursor<'_>, bars: bool) -> Parsed<'_, LabelExpr> {
    let all = |input| {
        let factors = separated_list1(alt((the(":"), the("&"))), cut(label_factor));
        factors
            .map(|factors| group(factors, LabelExpr::All))
            .parse(input)
    };
    if !bars {
        return all(input);
    }
    separated_list1((the("|"), flag(":")), all)
        .map(|terms| group(terms, LabelExpr::Any))
        .parse(input)
}

fn group(mut parts: Vec<LabelExpr>, join: fn(Vec<LabelExpr>) -> LabelExpr) -> LabelExpr {
    if parts.len() == 1 {
        parts.remove(0)
    } else {
        join(parts)
    }
}

fn label_factor(input: Cursor<'_>) -> Parsed<'_, LabelExpr> {
    input.nested(|input| match input.written(0) {
        "!" => label_factor
            .map(|inner| LabelExpr::Not(Box::new(inner)))
            .parse(input.skip(1)),
        "(" => terminated(|input| label_expression(input, true), the(")")).parse(input.skip(1)),
        _ if input.is_name(0) => name.map(LabelExpr::Label).parse(input),
        _ => input.expected("a label"),
    })
}
