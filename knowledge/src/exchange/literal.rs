//! Property values as the text that CSV, RDF and GraphML hold.

use std::borrow::Cow;

use jiff::SignedDuration;
use quipu_engine::{Duration, Value, ValueRef};

/// A value's type, by the names of `neo4j-admin`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Kind {
    /// That of the items, for a list. An empty list has none.
    pub name: Option<&'static str>,
    pub is_list: bool,
}

impl Kind {
    pub fn of(value: &ValueRef) -> Self {
        let name = match value {
            ValueRef::Bool(_) => "boolean",
            ValueRef::Int(_) => "long",
            ValueRef::Float(_) => "double",
            ValueRef::Null | ValueRef::String(_) => "string",
            ValueRef::Other(other) => match &**other {
                Value::List(items) => {
                    let kinds = items.iter().map(|item| Self::of(&item.as_ref()));
                    let name = kinds.reduce(Self::and).and_then(|kind| {
                        if kind.is_list {
                            Some("string")
                        } else {
                            kind.name
                        }
                    });
                    return Self {
                        name,
                        is_list: true,
                    };
                }
                Value::Date(_) => "date",
                Value::LocalTime(_) => "localtime",
                Value::Time(..) => "time",
                Value::LocalDateTime(_) => "localdatetime",
                Value::DateTime(_) => "datetime",
                Value::Duration(_) => "duration",
                _ => "string",
            },
        };
        Self {
            name: Some(name),
            is_list: false,
        }
    }

    /// The type of a column that holds both.
    pub fn and(self, other: Self) -> Self {
        let name = match (self.name, other.name) {
            (None, name) | (name, None) => name,
            (a, b) if a == b => a,
            (Some("long" | "double"), Some("long" | "double")) => Some("double"),
            _ => Some("string"),
        };
        Self {
            name,
            is_list: self.is_list || other.is_list,
        }
    }
}

/// The items of a list, and otherwise the value itself.
pub(super) fn items<'a>(value: &'a ValueRef) -> impl Iterator<Item = ValueRef<'a>> {
    let list = match value {
        ValueRef::Other(other) => match &**other {
            Value::List(items) => Some(items),
            _ => None,
        },
        _ => None,
    };
    let alone = list.is_none().then(|| value.clone());
    let all = list.into_iter().flatten().map(Value::as_ref).chain(alone);
    all.filter(|item| !item.is_null())
}

/// Dates and times are in ISO 8601, bytes in hex, and lists in JSON.
pub(super) fn text<'a>(value: &ValueRef<'a>) -> Cow<'a, str> {
    let ValueRef::Other(other) = value else {
        return value
            .as_str()
            .map_or_else(|| value.to_string().into(), Cow::Borrowed);
    };
    Cow::Owned(match &**other {
        Value::Bytes(bytes) => hex(bytes),
        Value::Date(date) => date.to_string(),
        Value::LocalTime(time) => time.to_string(),
        Value::Time(time, offset) => format!("{time}{}", offset_text(*offset)),
        Value::LocalDateTime(local) => local.to_string(),
        Value::DateTime(instant) => format!("{}{}", instant.local, offset_text(instant.offset)),
        Value::Duration(duration) => duration_text(duration),
        _ => json(value).to_string(),
    })
}

fn json(value: &ValueRef) -> serde_json::Value {
    match value {
        ValueRef::Bool(value) => (*value).into(),
        ValueRef::Int(value) => (*value).into(),
        ValueRef::Float(value) => (*value).into(),
        _ if Kind::of(value).is_list => items(value).map(|item| json(&item)).collect(),
        _ => text(value).into(),
    }
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn offset_text(seconds: i32) -> String {
    let (sign, minutes) = (if seconds < 0 { '-' } else { '+' }, seconds.abs() / 60);
    format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)
}

fn duration_text(
    &Duration {
        months,
        days,
        seconds,
        nanos,
    }: &Duration,
) -> String {
    let clock = SignedDuration::new(seconds, nanos).to_string();
    let clock = clock.trim_start_matches(['-', 'P']);
    let sign = if months < 0 || days < 0 || seconds < 0 {
        "-"
    } else {
        ""
    };
    format!(
        "{sign}P{}M{}D{clock}",
        months.unsigned_abs(),
        days.unsigned_abs()
    )
}

/// The text with U+FFFD for each character that XML 1.0 cannot hold, even escaped.
pub(super) fn xml_safe(text: &str) -> Cow<'_, str> {
    let is_illegal = |c| matches!(c, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    if text.contains(is_illegal) {
        text.replace(is_illegal, "\u{fffd}").into()
    } else {
        text.into()
    }
}
