//! Numbers, text and values as bytes, for the log and for columns of mixed type.

use jiff::civil;
use xxhash_rust::xxh3::xxh3_64;

use crate::{DateTime, Duration, Value, ValueRef};

/// How deep lists may nest.
pub(crate) const MAX_DEPTH: usize = 32;

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT: u8 = 3;
const FLOAT: u8 = 4;
const STRING: u8 = 5;
const BYTES: u8 = 6;
const LIST: u8 = 7;
const DATE: u8 = 8;
const LOCAL_TIME: u8 = 9;
const TIME: u8 = 10;
const LOCAL_DATE_TIME: u8 = 11;
const DATE_TIME: u8 = 12;
const DURATION: u8 = 13;

/// A value on its way into a segment. One that is no plain type need not be decoded for that.
pub(crate) enum Cell<'a> {
    Value(ValueRef<'a>),
    /// What would decode to a [`ValueRef::Other`].
    Encoded(&'a [u8]),
}

impl<'a> Cell<'a> {
    /// None for bytes that [`Encoder`] did not write.
    pub fn of(encoded: &'a [u8]) -> Option<Self> {
        match *encoded.first()? {
            ..=STRING => Decoder(encoded).value().map(Self::Value),
            _ => Some(Self::Encoded(encoded)),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Value(ValueRef::Null))
    }
}

/// Appends to a buffer.
pub(crate) struct Encoder<'a>(pub &'a mut Vec<u8>);

impl Encoder<'_> {
    pub fn byte(&mut self, byte: u8) -> &mut Self {
        self.0.push(byte);
        self
    }

    /// LEB128.
    pub fn unsigned(&mut self, number: impl Into<u64>) -> &mut Self {
        let mut rest = number.into();
        while rest >= 0x80 {
            self.0.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.byte(rest as u8)
    }

    /// Zigzag, then LEB128.
    fn signed(&mut self, number: impl Into<i64>) -> &mut Self {
        let number = number.into();
        self.unsigned(((number << 1) ^ (number >> 63)) as u64)
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.unsigned(bytes.len() as u64).0.extend_from_slice(bytes);
        self
    }

    fn date(&mut self, date: civil::Date) -> &mut Self {
        self.signed(date.year())
            .signed(date.month())
            .signed(date.day())
    }

    fn time(&mut self, time: civil::Time) -> &mut Self {
        self.signed(time.hour())
            .signed(time.minute())
            .signed(time.second());
        self.signed(time.subsec_nanosecond())
    }

    pub fn value_ref(&mut self, value: &ValueRef) -> &mut Self {
        match value {
            ValueRef::String(text) => self.byte(STRING).bytes(text.as_bytes()),
            ValueRef::Other(value) => self.value(value),
            scalar => self.value(&scalar.clone().into_owned()),
        }
    }

    pub fn value(&mut self, value: &Value) -> &mut Self {
        match value {
            Value::Null => self.byte(NULL),
            Value::Bool(value) => self.byte(if *value { TRUE } else { FALSE }),
            Value::Int(value) => self.byte(INT).signed(*value),
            Value::Float(value) => {
                self.byte(FLOAT).0.extend_from_slice(&value.to_le_bytes());
                self
            }
            Value::String(text) => self.byte(STRING).bytes(text.as_bytes()),
            Value::Bytes(bytes) => self.byte(BYTES).bytes(bytes),
            Value::List(items) => items
                .iter()
                .fold(self.byte(LIST).unsigned(items.len() as u64), Self::value),
            Value::Date(date) => self.byte(DATE).date(*date),
            Value::LocalTime(time) => self.byte(LOCAL_TIME).time(*time),
            Value::Time(time, offset) => self.byte(TIME).time(*time).signed(*offset),
            Value::LocalDateTime(local) => self
                .byte(LOCAL_DATE_TIME)
                .date(local.date())
                .time(local.time()),
            Value::DateTime(value) => {
                self.byte(DATE_TIME)
                    .date(value.local.date())
                    .time(value.local.time());
                let zone = value
                    .zone
                    .as_deref()
                    .map_or(ValueRef::Null, ValueRef::String);
                self.signed(value.offset).value_ref(&zone)
            }
            Value::Duration(value) => {
                self.byte(DURATION).signed(value.months).signed(value.days);
                self.signed(value.seconds).signed(value.nanos)
            }
        }
    }
}

/// Consumes a slice. Each method gives `None` for bytes that [`Encoder`] did not write.
pub(crate) struct Decoder<'a>(pub &'a [u8]);

impl<'a> Decoder<'a> {
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn unsigned<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return number.try_into().ok();
            }
        }
        None
    }

    fn signed<T: TryFrom<i64>>(&mut self) -> Option<T> {
        let zigzag: u64 = self.unsigned()?;
        ((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
            .try_into()
            .ok()
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let len: usize = self.unsigned()?;
        self.0.split_off(..len)
    }

    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    fn date(&mut self) -> Option<civil::Date> {
        civil::Date::new(self.signed()?, self.signed()?, self.signed()?).ok()
    }

    fn time(&mut self) -> Option<civil::Time> {
        civil::Time::new(
            self.signed()?,
            self.signed()?,
            self.signed()?,
            self.signed()?,
        )
        .ok()
    }

    pub fn value(&mut self) -> Option<ValueRef<'a>> {
        self.value_within(MAX_DEPTH)
    }

    fn value_within(&mut self, depth: usize) -> Option<ValueRef<'a>> {
        let other = match self.byte()? {
            NULL => return Some(ValueRef::Null),
            FALSE => return Some(ValueRef::Bool(false)),
            TRUE => return Some(ValueRef::Bool(true)),
            INT => return self.signed().map(ValueRef::Int),
            FLOAT => {
                let bytes = self.0.split_off(..8)?.try_into().ok()?;
                return Some(ValueRef::Float(f64::from_le_bytes(bytes)));
            }
            STRING => return self.text().map(ValueRef::String),
            BYTES => Value::Bytes(self.bytes()?.to_vec()),
            LIST => {
                let (len, depth): (usize, _) = (self.unsigned()?, depth.checked_sub(1)?);
                let mut items = Vec::with_capacity(len.min(self.0.len()));
                for _ in 0..len {
                    items.push(self.value_within(depth)?.into_owned());
                }
                Value::List(items)
            }
            DATE => Value::Date(self.date()?),
            LOCAL_TIME => Value::LocalTime(self.time()?),
            TIME => Value::Time(self.time()?, self.signed()?),
            LOCAL_DATE_TIME => Value::LocalDateTime(self.date()?.to_datetime(self.time()?)),
            DATE_TIME => Value::from(DateTime {
                local: self.date()?.to_datetime(self.time()?),
                offset: self.signed()?,
                zone: match self.byte()? {
                    STRING => Some(self.text()?.to_owned()),
                    _ => None,
                },
            }),
            DURATION => Value::from(Duration {
                months: self.signed()?,
                days: self.signed()?,
                seconds: self.signed()?,
                nanos: self.signed()?,
            }),
            _ => return None,
        };
        Some(ValueRef::Other(Box::new(other)))
    }
}

/// The integer that a float equals exactly.
fn whole(float: f64) -> Option<i64> {
    let limit = -(i64::MIN as f64);
    ((-limit..limit).contains(&float) && float as i64 as f64 == float).then_some(float as i64)
}

/// Whether Cypher's `=` gives true.
pub(crate) fn equal(a: &ValueRef, b: &ValueRef) -> bool {
    match (a, b) {
        (ValueRef::Null, _) => false,
        (ValueRef::Int(int), ValueRef::Float(float))
        | (ValueRef::Float(float), ValueRef::Int(int)) => whole(*float) == Some(*int),
        (ValueRef::Other(a), ValueRef::Other(b)) => match (&**a, &**b) {
            (Value::List(a), Value::List(b)) => {
                a.len() == b.len()
                    && a.iter()
                        .zip(b)
                        .all(|(a, b)| equal(&a.as_ref(), &b.as_ref()))
            }
            (a, b) => a == b,
        },
        _ => a == b,
    }
}

/// The hash that indexes store, the same for values that are [`equal`].
#[inline]
pub(crate) fn hash(value: &ValueRef) -> u32 {
    let full = match value {
        ValueRef::String(text) => xxh3_64(text.as_bytes()),
        ValueRef::Int(int) => xxh3_64(&int.to_le_bytes()),
        ValueRef::Float(float) => {
            xxh3_64(&whole(*float).map_or(float.to_le_bytes(), i64::to_le_bytes))
        }
        ValueRef::Other(other) if let Value::List(items) = &**other => {
            let hashes: Vec<_> = items.iter().map(|item| hash(&item.as_ref())).collect();
            xxh3_64(bytemuck::cast_slice(&hashes))
        }
        other => xxh3_64(Encoder(&mut Vec::new()).value_ref(other).0),
    };
    full as u32
}
