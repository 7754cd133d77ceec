//! Functions that make dates, times and durations.

use jiff::Timestamp;

use super::{Function, function};
use crate::error::Result;
use crate::ir::Type;
use crate::value::Datum;
use crate::value::temporal::duration::{self, Measure};
use crate::value::temporal::{Kind, construct, from_epoch, truncate};

const SOURCE: &[Type] = &[Type::TEXT.or(Type::MAP).or(Type::TEMPORAL)];
const PAIR: &[Type] = &[Type::TEMPORAL; 2];

/// The five functions of each kind of moment, and then the others.
macro_rules! with_moments {
    ($($name:literal => $kind:expr),*; $($other:expr),* $(,)?) => {&[
        $(
            function($name, SOURCE, Type::TEMPORAL, |context, args| Ok(construct($kind, args.first(), context.run.now())?.into())).optional(1),
            function(concat!($name, ".statement"), SOURCE, Type::TEMPORAL, |context, args| clock($kind, args, context.run.now())).optional(1),
            function(concat!($name, ".transaction"), SOURCE, Type::TEMPORAL, |context, args| clock($kind, args, context.run.now())).optional(1),
            function(concat!($name, ".realtime"), SOURCE, Type::TEMPORAL, |_, args| clock($kind, args, Timestamp::now())).optional(1),
            function(concat!($name, ".truncate"), &[Type::TEXT, Type::TEMPORAL, Type::MAP], Type::TEMPORAL, |_, args| {
                Ok(truncate($kind, args[0].text()?, &args[1], args.get(2))?.into())
            })
            .optional(1),
        )*
        $($other),*
    ]};
}

pub static FUNCTIONS: &[Function] = with_moments!(
    "date" => Kind::Date,
    "datetime" => Kind::DateTime,
    "localdatetime" => Kind::LocalDateTime,
    "time" => Kind::Time,
    "localtime" => Kind::LocalTime;
    function("datetime.fromEpoch", &[Type::INT; 2], Type::TEMPORAL, |_, args| {
        Ok(from_epoch(i128::from(args[0].int()?) * 1_000_000_000 + i128::from(args[1].int()?))?.into())
    }),
    function("datetime.fromEpochMillis", &[Type::INT], Type::TEMPORAL, |_, args| {
        Ok(from_epoch(i128::from(args[0].int()?) * 1_000_000)?.into())
    }),
    function("timestamp", &[], Type::INT, |context, _| Ok(context.run.now().as_millisecond().into())),
    function("duration", SOURCE, Type::TEMPORAL, |_, args| Ok(duration::construct(&args[0])?.into())),
    function("duration.between", PAIR, Type::TEMPORAL, |_, args| between(Measure::All, args)),
    function("duration.inMonths", PAIR, Type::TEMPORAL, |_, args| between(Measure::Months, args)),
    function("duration.inDays", PAIR, Type::TEMPORAL, |_, args| between(Measure::Days, args)),
    function("duration.inSeconds", PAIR, Type::TEMPORAL, |_, args| between(Measure::Seconds, args)),
);

/// The time now, in the zone that the argument names, if there is one.
fn clock(kind: Kind, args: &[Datum], now: Timestamp) -> Result<Datum> {
    let zone = args.first().map(|zone| {
        if let Datum::Text(_) = zone {
            Datum::map([("timezone".into(), zone.clone())])
        } else {
            zone.clone()
        }
    });
    Ok(construct(kind, zone.as_ref(), now)?.into())
}

fn between(measure: Measure, args: &[Datum]) -> Result<Datum> {
    Ok(duration::between(measure, &args[0], &args[1])?.into())
}
