//! Functions of lists, some of which take strings too.

use super::{Function, function};
use crate::error::{Error, Result};
use crate::ir::Type;
use crate::value::{Datum, index};

const LIST: &[Type] = &[Type::LIST];
const SEQUENCE: Type = Type::LIST.or(Type::TEXT);

pub static FUNCTIONS: &[Function] = &[
    function("size", &[SEQUENCE], Type::INT, |_, args| match &args[0] {
        Datum::Text(text) => Ok(text.chars().count().into()),
        Datum::List(items) => Ok(items.len().into()),
        other => Err(other.is_not("a list or a string")),
    }),
    function(
        "isEmpty",
        &[SEQUENCE.or(Type::MAP)],
        Type::BOOL,
        |_, args| match &args[0] {
            Datum::Text(text) => Ok(text.is_empty().into()),
            Datum::Map(map) => Ok(map.is_empty().into()),
            other => Ok(other.items()?.is_empty().into()),
        },
    ),
    function("reverse", &[SEQUENCE], SEQUENCE, |_, args| match &args[0] {
        Datum::Text(text) => Ok(text.chars().rev().collect::<String>().into()),
        other => Ok(Datum::list(other.items()?.iter().rev().cloned())),
    }),
    function("head", LIST, Type::ANY, |_, args| {
        Ok(index(args[0].items()?, 0))
    }),
    function("last", LIST, Type::ANY, |_, args| {
        Ok(index(args[0].items()?, -1))
    }),
    function("tail", LIST, Type::LIST, |_, args| {
        Ok(Datum::list(args[0].items()?.iter().skip(1).cloned()))
    }),
    function(
        "range",
        &[Type::ANY; 3],
        Type::INT.list(),
        |context, args| {
            let numbers = range_of(args)?;
            context
                .run
                .memory
                .allow(numbers.size_hint().0.saturating_mul(size_of::<Datum>()))?;
            Ok(Datum::list(numbers.map(Datum::Int)))
        },
    )
    .optional(1),
];

/// The numbers of `range(first, last, step)`.
pub fn range_of(arguments: &[Datum]) -> Result<impl Iterator<Item = i64> + use<>> {
    let number = |index| {
        let given = arguments.get(index).map_or(Ok(1), Datum::int);
        given
            .map(i128::from)
            .map_err(|error| Error::argument(error.message()))
    };
    let (first, last, step) = (number(0)?, number(1)?, number(2)?);
    if step == 0 {
        return Err(Error::argument("the step of a range cannot be 0"));
    }
    let count = if (last - first) * step.signum() < 0 {
        0
    } else {
        (last - first) / step + 1
    };
    Ok((0..usize::try_from(count).unwrap_or(usize::MAX))
        .map(move |index| (first + index as i128 * step) as i64))
}
