//! Functions of strings. Lengths and positions count Unicode characters.

use super::{Body, Function, Rewrite, Scalar, function};
use crate::error::{Error, Result};
use crate::ir::Type;
use crate::value::Datum;

const ONE: &[Type] = &[Type::TEXT];
const TWO: &[Type] = &[Type::TEXT; 2];
const COUNTED: &[Type] = &[Type::TEXT, Type::INT];

const LOWER: Rewrite =
    |text, _, out| recased(text, out, str::make_ascii_lowercase, str::to_lowercase);
const UPPER: Rewrite =
    |text, _, out| recased(text, out, str::make_ascii_uppercase, str::to_uppercase);
const TRIM: Rewrite = |text, args, out| put(text.trim_matches(trimmed(args)?), out);
const LENGTH: Scalar = |_, args| Ok(args[0].text()?.chars().count().into());

const fn rewriting(name: &'static str, parameters: &'static [Type], body: Rewrite) -> Function {
    Function::new(name, parameters, Type::TEXT, Body::Text(body))
}

pub static FUNCTIONS: &[Function] = &[
    rewriting("toLower", ONE, LOWER),
    rewriting("lower", ONE, LOWER),
    rewriting("toUpper", ONE, UPPER),
    rewriting("upper", ONE, UPPER),
    rewriting("trim", ONE, TRIM),
    rewriting("btrim", TWO, TRIM).optional(1),
    rewriting("ltrim", TWO, |text, args, out| {
        put(text.trim_start_matches(trimmed(args)?), out)
    })
    .optional(1),
    rewriting("rtrim", TWO, |text, args, out| {
        put(text.trim_end_matches(trimmed(args)?), out)
    })
    .optional(1),
    rewriting("left", COUNTED, |text, args, out| {
        put(split_after(text, count(&args[0])?).0, out)
    }),
    rewriting("right", COUNTED, |text, args, out| {
        let start = text.char_indices().rev().take(count(&args[0])?).last();
        put(&text[start.map_or(text.len(), |(at, _)| at)..], out)
    }),
    rewriting(
        "substring",
        &[Type::TEXT, Type::INT, Type::INT],
        |text, args, out| {
            let (_, rest) = split_after(text, count(&args[0])?);
            put(
                split_after(rest, args.get(1).map_or(Ok(usize::MAX), count)?).0,
                out,
            )
        },
    )
    .optional(1),
    function("char_length", ONE, Type::INT, LENGTH),
    function("character_length", ONE, Type::INT, LENGTH),
    function("replace", &[Type::TEXT; 3], Type::TEXT, |context, args| {
        let (text, old, new) = (args[0].text()?, args[1].text()?, args[2].text()?);
        context
            .run
            .memory
            .allow(text.matches(old).count().saturating_mul(new.len()))?;
        Ok(text.replace(old, new).into())
    }),
    function(
        "split",
        &[Type::TEXT, Type::TEXT.or(Type::LIST)],
        Type::TEXT.list(),
        |context, args| {
            let mut parts = vec![args[0].text()?];
            for separator in args[1].as_sequence() {
                let separator = separator.text()?;
                let pieces = || {
                    parts
                        .iter()
                        .flat_map(|part| part.split(separator))
                        .filter(|part| !(separator.is_empty() && part.is_empty()))
                };
                context
                    .run
                    .memory
                    .allow(pieces().count() * (size_of::<Datum>() + size_of::<&str>()))?;
                parts = pieces().collect();
            }
            Ok(Datum::list(parts.into_iter().map(Datum::from)))
        },
    ),
];

/// Tests for the characters to trim: those that are given, or else white space.
fn trimmed(args: &[Datum]) -> Result<impl Fn(char) -> bool> {
    let given = args.first().map(Datum::text).transpose()?;
    Ok(move |c: char| given.map_or(c.is_whitespace(), |set| set.contains(c)))
}

fn count(value: &Datum) -> Result<usize> {
    usize::try_from(value.int()?)
        .map_err(|_| Error::argument("a length or position in a string cannot be negative"))
}

fn split_after(text: &str, characters: usize) -> (&str, &str) {
    text.split_at(
        text.char_indices()
            .nth(characters)
            .map_or(text.len(), |(at, _)| at),
    )
}

fn put(text: &str, out: &mut String) -> Result<()> {
    out.push_str(text);
    Ok(())
}

fn recased(
    text: &str,
    out: &mut String,
    ascii: impl Fn(&mut str),
    any: impl Fn(&str) -> String,
) -> Result<()> {
    if !text.is_ascii() {
        return put(&any(text), out);
    }
    let start = out.len();
    out.push_str(text);
    ascii(&mut out[start..]);
    Ok(())
}
