//! Property values, owned and borrowed.

use std::fmt;

use jiff::civil;

/// The value of a property.
///
/// `==` compares structure, so `Int(1)` differs from `Float(1.0)`. Indexes and constraints use
/// Cypher's equality, under which those two are equal.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// No value. Setting a property to this removes it.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// A floating-point number.
    Float(f64),
    /// Text.
    String(String),
    /// Raw bytes.
    Bytes(Vec<u8>),
    /// A list of any values, nested at most 32 deep.
    List(Vec<Value>),
    /// A calendar date.
    Date(civil::Date),
    /// A time of day with no zone.
    LocalTime(civil::Time),
    /// A time of day, and its offset east of UTC in seconds.
    Time(civil::Time, i32),
    /// A date and time with no zone.
    LocalDateTime(civil::DateTime),
    /// An instant, as a clock somewhere showed it.
    DateTime(Box<DateTime>),
    /// An amount of time.
    Duration(Duration),
}

/// An instant with its offset and, if known, its named zone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DateTime {
    /// What the local clock showed.
    pub local: civil::DateTime,
    /// Seconds east of UTC.
    pub offset: i32,
    /// An IANA name such as `Europe/Stockholm`.
    pub zone: Option<String>,
}

/// An instant, in UTC.
impl From<jiff::Timestamp> for DateTime {
    fn from(instant: jiff::Timestamp) -> Self {
        Self {
            local: jiff::tz::Offset::UTC.to_datetime(instant),
            offset: 0,
            zone: None,
        }
    }
}

/// Cypher's duration, whose months, days and seconds do not convert into each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Duration {
    /// Whole months.
    pub months: i64,
    /// Whole days.
    pub days: i64,
    /// Whole seconds.
    pub seconds: i64,
    /// Nanoseconds to add, from 0 to 999,999,999.
    pub nanos: i32,
}

/// A property as it is read: common types cost no allocation, and text stays in the mapped file.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ValueRef<'a> {
    /// The property is absent.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// A floating-point number.
    Float(f64),
    /// Text.
    String(&'a str),
    /// Bytes, a list or a temporal value; never one of the types above.
    Other(Box<Value>),
}

impl Value {
    /// Borrows the value.
    pub fn as_ref(&self) -> ValueRef<'_> {
        match self {
            Self::Null => ValueRef::Null,
            Self::Bool(value) => ValueRef::Bool(*value),
            Self::Int(value) => ValueRef::Int(*value),
            Self::Float(value) => ValueRef::Float(*value),
            Self::String(value) => ValueRef::String(value),
            other => ValueRef::Other(Box::new(other.clone())),
        }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }
}

impl<'a> ValueRef<'a> {
    /// Copies the value out of the store.
    pub fn into_owned(self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(value),
            Self::Int(value) => Value::Int(value),
            Self::Float(value) => Value::Float(value),
            Self::String(value) => Value::String(value.to_owned()),
            Self::Other(value) => *value,
        }
    }

    /// Whether the property is absent.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&'a str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The number, if this is an integer.
    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(*value),
            _ => None,
        }
    }

    /// The number, if this is an integer or a float.
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(*value as f64),
            Self::Float(value) => Some(*value),
            _ => None,
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(
    bool => Bool, i64 => Int, i32 => Int, u32 => Int, f64 => Float, String => String, &str => String,
    Vec<Value> => List, civil::Date => Date, DateTime => DateTime, Duration => Duration
);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<'a> From<&'a str> for ValueRef<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(text)
    }
}

/// The form used in error messages, with control characters escaped.
impl fmt::Display for ValueRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::String(text) => match text.char_indices().nth(80) {
                Some((end, _)) => write!(f, "{:?}…", &text[..end]),
                None => write!(f, "{text:?}"),
            },
            Self::Other(value) => write!(f, "{value:?}"),
        }
    }
}
