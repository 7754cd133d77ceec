//! Reads PackStream, within limits on nesting and memory.

use std::collections::BTreeMap;

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, civil};
use quipu::Value;
use quipu::cypher::{DateTime, Duration};

use super::Refusal::{self, Malformed, Unsupported};
use super::{EPOCH, SECONDS_PER_DAY, marker, tag};

const DEEPEST: usize = 500;
/// The memory that one message's lists and maps may take: three bytes can ask for a whole map.
const MOST_MEMORY: usize = 1 << 30;
const MAP_ENTRY: usize = 2 * size_of::<(String, Value)>();
/// A B-tree's first node has room for about this many half-full entries.
const LEAST_MAP_ENTRIES: usize = 6;
const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// The tag and fields of a message.
pub fn unpack(message: &[u8]) -> Result<(u8, Vec<Value>), Refusal> {
    let mut unpacker = Unpacker {
        rest: message,
        memory: 0,
    };
    let [first, tag] = unpacker.array()?;
    if first & 0xF0 != marker::STRUCTURE {
        return malformed("the message is not a structure");
    }
    let fields = unpacker.list(usize::from(first & 0x0F), 0)?;
    if !unpacker.rest.is_empty() {
        return malformed("the message goes on after its last field");
    }
    Ok((tag, fields))
}

fn malformed<T>(cause: &str) -> Result<T, Refusal> {
    Err(Malformed(cause.to_owned()))
}

struct Unpacker<'a> {
    rest: &'a [u8],
    memory: usize,
}

impl<'a> Unpacker<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8], Refusal> {
        let taken = self.rest.split_off(..length);
        taken.map_or_else(|| malformed("the message ends inside a value"), Ok)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Refusal> {
        let bytes = self.take(N)?;
        Ok(std::array::from_fn(|index| bytes[index]))
    }

    /// Counts memory before it is taken.
    fn reserve(&mut self, items: usize, each: usize) -> Result<(), Refusal> {
        self.memory = self.memory.saturating_add(items.saturating_mul(each));
        if self.memory > MOST_MEMORY {
            return malformed("the message's values would take more than 1 GiB");
        }
        Ok(())
    }

    /// The size in or after a marker. Each item takes a byte at least, so it cannot exceed the rest.
    fn size(&mut self, marker: u8) -> Result<usize, Refusal> {
        let size = if marker < marker::NULL {
            usize::from(marker & 0x0F)
        } else {
            let bytes = self.take(1 << (marker & 3))?.iter();
            bytes.fold(0, |size, &byte| size << 8 | usize::from(byte))
        };
        if size > self.rest.len() {
            return malformed("a value is longer than its message");
        }
        Ok(size)
    }

    fn value(&mut self, depth: usize) -> Result<Value, Refusal> {
        if depth > DEEPEST {
            return Err(Malformed(format!("values nest more than {DEEPEST} deep")));
        }
        let [first] = self.array()?;
        let kind = match first {
            0x80..0xC0 => first & 0xF0,
            0xCC..=0xDA if first & 3 != 3 => first & !3,
            _ => first,
        };
        Ok(match kind {
            ..0x80 | 0xF0.. => Value::Int((first as i8).into()),
            marker::NULL => Value::Null,
            marker::FALSE => Value::Bool(false),
            marker::TRUE => Value::Bool(true),
            marker::FLOAT => Value::Float(f64::from_be_bytes(self.array()?)),
            marker::INT_8 => Value::Int(i8::from_be_bytes(self.array()?).into()),
            marker::INT_16 => Value::Int(i16::from_be_bytes(self.array()?).into()),
            marker::INT_32 => Value::Int(i32::from_be_bytes(self.array()?).into()),
            marker::INT_64 => Value::Int(i64::from_be_bytes(self.array()?)),
            marker::BYTES => {
                let size = self.size(first)?;
                Value::Bytes(self.take(size)?.to_vec())
            }
            marker::TINY_STRING | marker::STRING => {
                let size = self.size(first)?;
                match str::from_utf8(self.take(size)?) {
                    Ok(text) => text.into(),
                    Err(_) => return malformed("a string is not UTF-8"),
                }
            }
            marker::TINY_LIST | marker::LIST => {
                let size = self.size(first)?;
                Value::List(self.list(size, depth)?)
            }
            marker::TINY_MAP | marker::MAP => {
                let size = self.size(first)?;
                Value::Map(self.map(size, depth)?)
            }
            marker::STRUCTURE => {
                let [tag] = self.array()?;
                structure(tag, &self.list(usize::from(first & 0x0F), depth)?)?
            }
            _ => return Err(Malformed(format!("no value starts with {first:#04X}"))),
        })
    }

    fn list(&mut self, size: usize, depth: usize) -> Result<Vec<Value>, Refusal> {
        self.reserve(size, size_of::<Value>())?;
        let mut items = Vec::with_capacity(size);
        for _ in 0..size {
            items.push(self.value(depth + 1)?);
        }
        Ok(items)
    }

    fn map(&mut self, size: usize, depth: usize) -> Result<BTreeMap<String, Value>, Refusal> {
        self.reserve(size.max(LEAST_MAP_ENTRIES), MAP_ENTRY)?;
        let mut map = BTreeMap::new();
        for _ in 0..size {
            let Value::String(key) = self.value(depth + 1)? else {
                return malformed("a map's key is not a string");
            };
            map.insert(key, self.value(depth + 1)?);
        }
        Ok(map)
    }
}

/// The structures that a client may send, which are the dates, times and durations.
fn structure(tag: u8, fields: &[Value]) -> Result<Value, Refusal> {
    use Value::Int;
    let value = match (tag, fields) {
        (tag::DATE, &[Int(days)]) => {
            let midnight = local(days.saturating_mul(SECONDS_PER_DAY), 0);
            midnight.map(|midnight| midnight.date().into())
        }
        (tag::LOCAL_TIME, &[Int(nanos)]) => time(nanos).map(Value::LocalTime),
        (tag::TIME, &[Int(nanos), Int(east)]) => {
            let parts = time(nanos).zip(offset(east));
            parts.map(|(time, offset)| Value::Time(time, offset.seconds()))
        }
        (tag::LOCAL_DATE_TIME, &[Int(seconds), Int(nanos)]) => {
            local(seconds, nanos).map(Value::LocalDateTime)
        }
        (tag::DATE_TIME, &[Int(seconds), Int(nanos), Int(east)]) => {
            offset(east).and_then(|offset| instant(seconds, nanos, offset, None))
        }
        (tag::ZONED_DATE_TIME, &[Int(seconds), Int(nanos), Value::String(ref name)]) => {
            let zone = TimeZone::get(name)
                .map_err(|_| Unsupported(format!("there is no time zone `{name:.64}`")))?;
            let nearest = seconds.clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
            let at = Timestamp::from_second(nearest).ok();
            at.and_then(|at| instant(seconds, nanos, zone.to_offset(at), Some(name)))
        }
        (tag::DURATION, &[Int(months), Int(days), Int(seconds), Int(nanos)]) => {
            let seconds = seconds.checked_add(nanos.div_euclid(NANOS_PER_SECOND));
            seconds.map(|seconds| {
                Value::Duration(Duration {
                    months,
                    days,
                    seconds,
                    nanos: nanos.rem_euclid(NANOS_PER_SECOND) as i32,
                })
            })
        }
        (tag::POINT_2D | tag::POINT_3D, _) => {
            return Err(Unsupported("Quipu has no points".to_owned()));
        }
        _ => {
            let cause = format!("no parameter is a structure {tag:#04X} with such fields");
            return Err(Malformed(cause));
        }
    };
    value.ok_or_else(|| Unsupported("a date, time or duration is out of range".to_owned()))
}

fn local(seconds: i64, nanos: i64) -> Option<civil::DateTime> {
    let since =
        SignedDuration::from_secs(seconds).checked_add(SignedDuration::from_nanos(nanos))?;
    EPOCH.checked_add(since).ok()
}

fn time(nanos: i64) -> Option<civil::Time> {
    let since = SignedDuration::from_nanos(nanos);
    civil::Time::MIN.checked_add(since).ok()
}

fn offset(seconds: i64) -> Option<Offset> {
    Offset::from_seconds(seconds.try_into().ok()?).ok()
}

fn instant(seconds: i64, nanos: i64, offset: Offset, zone: Option<&str>) -> Option<Value> {
    let moment = DateTime {
        local: local(seconds.checked_add(offset.seconds().into())?, nanos)?,
        offset: offset.seconds(),
        zone: zone.map(str::to_owned),
    };
    Some(moment.into())
}
