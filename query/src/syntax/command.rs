//! The grammar of the commands that create, drop and show indexes, constraints and databases.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::{cut, opt};
use nom::sequence::{delimited, preceded, terminated};

use super::ast::{Body, Call, Command, Expr, ExprKind, Name};
use super::clause::{unsupported, yields};
use super::cursor::{Cursor, Parsed, after, commas, dotted_name, flag, name, the};
use super::expression::map_literal;
use super::pattern::pattern;
use crate::value::Datum;

pub fn command(input: Cursor<'_>) -> Parsed<'_, Body> {
    let index = (
        opt(one_of(&["RANGE", "TEXT", "BTREE", "LOOKUP"])),
        the("INDEX"),
    )
        .map(|_| false);
    let mut unique = alt((index, the("CONSTRAINT").map(|_| true)));
    if input.is(0, "DROP") {
        let parts = (unique, name, after("IF", the("EXISTS")));
        return cut(parts)
            .map(|(unique, name, guard)| {
                Body::Command(Command::DropIndex {
                    name,
                    unique,
                    if_present: guard.is_some(),
                })
            })
            .parse(input.skip(1));
    }
    // `CREATE index = (a)-->(b)` makes a path.
    if !input.is(0, "CREATE") || input.is(2, "=") {
        return input.expected("a command");
    }
    let input = input.skip(1);
    if one_of(&["FULLTEXT", "VECTOR", "POINT"])(input).is_ok() {
        let message = "there are no full-text, vector or point indexes; CONTAINS and =~ search text without one";
        return unsupported(message, input);
    }
    let (input, unique) = unique.parse(input)?;
    cut(terminated(
        |input| creation(input, unique),
        after("OPTIONS", map_literal),
    ))
    .parse(input)
}

/// `CREATE DATABASE name IF NOT EXISTS`, which has nothing to do if that is the database's name.
pub fn database_creation(start: Cursor<'_>) -> Parsed<'_, Name> {
    let (input, (_, _, database)) = (the("CREATE"), the("DATABASE"), dotted_name).parse(start)?;
    match if_absent(input)? {
        (rest, true) => opt(one_of(&["WAIT", "NOWAIT"]))
            .map(|_| database.clone())
            .parse(rest),
        _ => unsupported(
            "a directory is one database; make another with `quipu init`",
            start,
        ),
    }
}

/// Whichever of some words comes next.
fn one_of<'a>(words: &'static [&'static str]) -> impl Fn(Cursor<'a>) -> Parsed<'a, &'static str> {
    move |input| match words.iter().find(|word| input.is(0, word)) {
        Some(word) => Ok((input.skip(1), *word)),
        None => input.expected(words[0]),
    }
}

fn if_absent(input: Cursor<'_>) -> Parsed<'_, bool> {
    after("IF", (the("NOT"), the("EXISTS")))
        .map(|guard| guard.is_some())
        .parse(input)
}

/// `name IF NOT EXISTS`, and then what it covers.
fn creation(input: Cursor<'_>, unique: bool) -> Parsed<'_, Body> {
    let unnamed = input.is(0, "IF") || input.is(1, "(") || input.is(1, ":");
    let (input, index) = if unnamed {
        (input, None)
    } else {
        name.map(Some).parse(input)?
    };
    let (input, if_absent) = terminated(if_absent, one_of(&["FOR", "ON"])).parse(input)?;
    let is_of_a_label = input.is(0, ":") || input.is(2, ":");
    if !is_of_a_label && unique {
        return unsupported(
            "a constraint covers the nodes of one label, as in FOR (n:Label)",
            input,
        );
    } else if !is_of_a_label {
        return needless_index(input);
    }
    let (rest, (label, keys)) = if input.is(0, ":") && !unique {
        // Neo4j 4 has `ON :Label(key)`.
        (
            preceded(the(":"), name),
            delimited(the("("), commas(name), the(")")),
        )
            .parse(input)?
    } else {
        let label = delimited((the("("), name, the(":")), name, the(")"));
        let keys = |input| match unique {
            true => delimited(one_of(&["REQUIRE", "ASSERT"]), keys, uniqueness).parse(input),
            false => preceded(the("ON"), keys).parse(input),
        };
        (label, keys).parse(input)?
    };
    Ok((
        rest,
        Body::Command(Command::CreateIndex {
            name: index,
            label,
            keys,
            unique,
            if_absent,
        }),
    ))
}

/// An index of relationships, or of labels or types. No result depends on one.
fn needless_index(start: Cursor<'_>) -> Parsed<'_, Body> {
    let (input, covered) = terminated(pattern, the("ON")).parse(start)?;
    if let Ok((rest, _)) = (
        flag("EACH"),
        one_of(&["labels", "type"]),
        the("("),
        name,
        the(")"),
    )
        .parse(input)
    {
        return Ok((rest, Body::Idle(None)));
    }
    if covered.hops.is_empty() {
        return unsupported(
            "an index covers the nodes of one label, as in FOR (n:Label)",
            start,
        );
    }
    let (rest, _) = keys(input)?;
    let warning = "no index is made: relationships are found from their nodes or their type";
    Ok((rest, Body::Idle(Some((warning, input.since(start))))))
}

fn uniqueness(input: Cursor<'_>) -> Parsed<'_, ()> {
    match (the("IS"), flag("NODE"), the("UNIQUE")).parse(input) {
        Ok((rest, _)) => Ok((rest, ())),
        Err(_) => unsupported(
            "a constraint ends in IS UNIQUE; as in Neo4j's Community Edition, there are no others",
            input,
        ),
    }
}

fn keys(input: Cursor<'_>) -> Parsed<'_, Vec<Name>> {
    let key = || preceded((name, the(".")), name);
    alt((
        delimited(the("("), commas(key()), the(")")),
        key().map(|key| vec![key]),
    ))
    .parse(input)
}

/// `SHOW INDEXES` and its kin, each of which is a call to a procedure.
pub fn show(start: Cursor<'_>) -> Parsed<'_, Call> {
    const KINDS: &[&str] = &[
        "RANGE",
        "TEXT",
        "BTREE",
        "LOOKUP",
        "FULLTEXT",
        "VECTOR",
        "POINT",
        "UNIQUE",
        "UNIQUENESS",
        "KEY",
        "EXIST",
        "EXISTENCE",
    ];
    let all = opt(one_of(&["ALL", "DEFAULT", "HOME", "NODE"]));
    let (input, kind) = preceded(all, opt(one_of(KINDS))).parse(start)?;
    let (span, mut rest) = (input.token(0).span, input.skip(1));
    let mut narrowing = kind.map(Datum::from);
    let text = match input.written(0).to_ascii_uppercase().as_str() {
        "INDEX" | "INDEXES" => "db.indexes",
        "CONSTRAINT" | "CONSTRAINTS" => "db.constraints",
        "PROCEDURE" | "PROCEDURES" => "dbms.procedures",
        "FUNCTION" | "FUNCTIONS" => "dbms.functions",
        "DATABASE" | "DATABASES" => {
            if rest.is_name(0) && one_of(&["YIELD", "WHERE"])(rest).is_err() {
                (rest, narrowing) = dotted_name
                    .map(|name| Some(Datum::Text(name.text)))
                    .parse(rest)?;
            }
            "dbms.databases"
        }
        _ => return input.expected("INDEXES, CONSTRAINTS, DATABASES, PROCEDURES or FUNCTIONS"),
    };
    let procedure = Name {
        text: text.into(),
        span,
    };
    let argument = narrowing.map(|text| Expr::new(ExprKind::Literal(text), span));
    let arguments = Some(Vec::from_iter(argument));
    let (rest, (yields, filter)) = yields(rest)?;
    Ok((
        rest,
        Call {
            procedure,
            arguments,
            yields,
            filter,
        },
    ))
}
