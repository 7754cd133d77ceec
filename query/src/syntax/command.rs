//! The grammar of the commands that create, drop and show indexes and constraints.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::{cut, opt};
use nom::sequence::{delimited, preceded, terminated};

use super::ast::{Call, Command, Name};
use super::clause::yields;
use super::cursor::{Cursor, Parsed, after, commas, fail, flag, name, the};
use crate::error::Error;

pub fn command(input: Cursor<'_>) -> Parsed<'_, Command> {
    let index = (
        opt(alt((the("RANGE"), the("TEXT"), the("BTREE")))),
        the("INDEX"),
    )
        .map(|_| false);
    let mut unique = alt((index, the("CONSTRAINT").map(|_| true)));
    if input.is(0, "DROP") {
        let parts = (unique, name, after("IF", the("EXISTS")));
        return cut(parts)
            .map(|(unique, name, guard)| Command::DropIndex {
                name,
                unique,
                if_present: guard.is_some(),
            })
            .parse(input.skip(1));
    }
    // `CREATE index = (a)-->(b)` makes a path.
    if !input.is(0, "CREATE") || input.is(2, "=") {
        return input.expected("a command");
    }
    let (input, unique) = unique.parse(input.skip(1))?;
    cut(|input| creation(input, unique)).parse(input)
}

/// `name IF NOT EXISTS FOR (n:Label)`, then `ON (n.key)` or `REQUIRE n.key IS UNIQUE`.
fn creation(input: Cursor<'_>, unique: bool) -> Parsed<'_, Command> {
    let unnamed = input.is(0, "IF") || input.is(1, "(");
    let (input, index) = if unnamed {
        (input, None)
    } else {
        name.map(Some).parse(input)?
    };
    let (input, guard) =
        terminated(after("IF", (the("NOT"), the("EXISTS"))), the("FOR")).parse(input)?;
    if input.is(1, ")") {
        let message = "indexes and constraints cover nodes only, not relationships";
        return Err(fail(Error::syntax(message, input.token(0).span)));
    }
    let (input, label) = delimited((the("("), name, the(":")), name, the(")")).parse(input)?;
    let (rest, keys) = match unique {
        true => delimited(
            the("REQUIRE"),
            keys,
            (the("IS"), flag("NODE"), the("UNIQUE")),
        )
        .parse(input)?,
        false => preceded(the("ON"), keys).parse(input)?,
    };
    Ok((
        rest,
        Command::CreateIndex {
            name: index,
            label,
            keys,
            unique,
            if_absent: guard.is_some(),
        },
    ))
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
pub fn show(input: Cursor<'_>) -> Parsed<'_, Call> {
    let (input, _) = flag("ALL")(input)?;
    let text = match input.written(0).to_ascii_uppercase().as_str() {
        "INDEX" | "INDEXES" => "db.indexes",
        "CONSTRAINT" | "CONSTRAINTS" => "db.constraints",
        "PROCEDURE" | "PROCEDURES" => "dbms.procedures",
        "FUNCTION" | "FUNCTIONS" => "dbms.functions",
        _ => return input.expected("INDEXES, CONSTRAINTS, PROCEDURES or FUNCTIONS"),
    };
    let procedure = Name {
        text: text.into(),
        span: input.token(0).span,
    };
    let (rest, (yields, filter)) = yields(input.skip(1))?;
    Ok((
        rest,
        Call {
            procedure,
            arguments: Some(Vec::new()),
            yields,
            filter,
        },
    ))
}
