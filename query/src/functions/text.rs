//! Functions of strings. Lengths and positions count Unicode characters.

use super::{Function, Scalar, function};
use crate::error::{Error, Result};
use crate::ir::Type;
use crate::value::Datum;

const ONE: &[Type] = &[Type::TEXT];
const TWO: &[Type] = &[Type::TEXT; 2];
const COUNTED: &[Type] = &[Type::TEXT, Type::INT];

const LOWER: Scalar = |_, args| Ok(args[0].text()?.to_lowercase().into());
const UPPER: Scalar = |_, args| Ok(args[0].text()?.to_uppercase().into());
const TRIM: Scalar = |_, args| Ok(args[0].text()?.trim_matches(trimmed(args)?).into());
const LENGTH: Scalar = |_, args| Ok(args[0].text()?.chars().count().into());

pub static FUNCTIONS: &[Function] = &[
    function("toLower", ONE, Type::TEXT, LOWER),
    function("lower", ONE, Type::TEXT, LOWER),
    function("toUpper", ONE, Type::TEXT, UPPER),
    function("upper", ONE, Type::TEXT, UPPER),
    function("trim", ONE, Type::TEXT, TRIM),
    function("btrim", TWO, Type::TEXT, TRIM).optional(1),
    function("ltrim", TWO, Type::TEXT, |_, args| {
        Ok(args[0].text()?.trim_start_matches(trimmed(args)?).into())
    })
    .optional(1),
    function("rtrim", TWO, Type::TEXT, |_, args| {
        Ok(args[0].text()?.trim_end_matches(trimmed(args)?).into())
    })
    .optional(1),
    function("char_length", ONE, Type::INT, LENGTH),
    function("character_length", ONE, Type::INT, LENGTH),
    function("left", COUNTED, Type::TEXT, |_, args| {
        Ok(split_after(args[0].text()?, count(&args[1])?).0.into())
    }),
    function("right", COUNTED, Type::TEXT, |_, args| {
        let text = args[0].text()?;
        Ok(
            split_after(text, text.chars().count().saturating_sub(count(&args[1])?))
                .1
                .into(),
        )
    }),
    function(
        "substring",
        &[Type::TEXT, Type::INT, Type::INT],
        Type::TEXT,
        |_, args| {
            let (_, rest) = split_after(args[0].text()?, count(&args[1])?);
            Ok(
                split_after(rest, args.get(2).map_or(Ok(usize::MAX), count)?)
                    .0
                    .into(),
            )
        },
    )
    .optional(1),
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

/// Tests for the characters to trim: those of the second argument, or else white space.
fn trimmed(args: &[Datum]) -> Result<impl Fn(char) -> bool> {
    let given = args.get(1).map(Datum::text).transpose()?;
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
