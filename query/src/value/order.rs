//! Cypher's four ways to relate values: equality, comparison, sort order and sameness in grouping.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::Datum;
use super::temporal::duration;
use crate::syntax::ast::Comparison;

impl Comparison {
    pub fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Comparison::Equal => ordering.is_eq(),
            Comparison::NotEqual => ordering.is_ne(),
            Comparison::Less => ordering.is_lt(),
            Comparison::LessOrEqual => ordering.is_le(),
            Comparison::Greater => ordering.is_gt(),
            Comparison::GreaterOrEqual => ordering.is_ge(),
        }
    }
}

/// `a = b`, which is unknown if it depends on a null.
pub fn equals(a: &Datum, b: &Datum) -> Option<bool> {
    match (a, b) {
        (Datum::Null, _) | (_, Datum::Null) => None,
        (Datum::Int(_) | Datum::Float(_), Datum::Int(_) | Datum::Float(_)) => {
            Some(numbers(a, b) == Some(Ordering::Equal))
        }
        (Datum::List(a), Datum::List(b)) if a.len() == b.len() => all_equal(a.iter().zip(b.iter())),
        (Datum::Map(a), Datum::Map(b)) if a.iter().map(|e| &e.0).eq(b.iter().map(|e| &e.0)) => {
            all_equal(a.iter().zip(b.iter()).map(|(a, b)| (&a.1, &b.1)))
        }
        _ => Some(a == b),
    }
}

fn all_equal<'a>(pairs: impl Iterator<Item = (&'a Datum, &'a Datum)>) -> Option<bool> {
    let mut result = Some(true);
    for (a, b) in pairs {
        match equals(a, b) {
            Some(false) => return Some(false),
            None => result = None,
            Some(true) => {}
        }
    }
    result
}

/// `a < b` and its kin: unknown for values of different types, and false for NaN.
pub fn compare(how: Comparison, a: &Datum, b: &Datum) -> Option<bool> {
    match (how, a, b) {
        (Comparison::Equal, ..) => equals(a, b),
        (Comparison::NotEqual, ..) => equals(a, b).map(|equal| !equal),
        (_, Datum::Int(_) | Datum::Float(_), Datum::Int(_) | Datum::Float(_)) => {
            Some(numbers(a, b).is_some_and(|ordering| how.accepts(ordering)))
        }
        (_, Datum::List(a), Datum::List(b)) => {
            match a
                .iter()
                .zip(b.iter())
                .find(|(a, b)| equals(a, b) != Some(true))
            {
                Some((a, b)) => compare(how, a, b),
                None => Some(how.accepts(a.len().cmp(&b.len()))),
            }
        }
        (_, Datum::Text(_) | Datum::Bool(_) | Datum::Moment(_), _) if rank(a) == rank(b) => {
            Some(how.accepts(order(a, b)))
        }
        _ => None,
    }
}

/// Compares numbers exactly, even integers that no float can hold.
fn numbers(a: &Datum, b: &Datum) -> Option<Ordering> {
    match (a, b) {
        (Datum::Int(a), Datum::Int(b)) => Some(a.cmp(b)),
        (Datum::Float(a), Datum::Float(b)) => a.partial_cmp(b),
        (&Datum::Int(a), &Datum::Float(b)) => Some(
            (a as f64)
                .partial_cmp(&b)?
                .then_with(|| i128::from(a).cmp(&(b as i128))),
        ),
        (Datum::Float(_), Datum::Int(_)) => numbers(b, a).map(Ordering::reverse),
        _ => None,
    }
}

/// Where each type sorts among the others.
fn rank(value: &Datum) -> u8 {
    match value {
        Datum::Map(_) => 0,
        Datum::Node(_) => 1,
        Datum::Edge(_) => 2,
        Datum::List(_) => 3,
        Datum::Path(_) => 4,
        Datum::Bytes(_) => 5,
        Datum::Moment(moment) => 6 + moment.kind() as u8,
        Datum::Duration(_) => 11,
        Datum::Text(_) => 12,
        Datum::Bool(_) => 13,
        Datum::Float(float) if float.is_nan() => 15,
        Datum::Int(_) | Datum::Float(_) => 14,
        Datum::Null => 16,
    }
}

/// The order of floats in `ORDER BY`, with NaN last.
pub fn order_floats(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b)
        .unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

/// The total order of `ORDER BY`. Values that it calls equal fall in one group.
pub fn order(a: &Datum, b: &Datum) -> Ordering {
    fn sequences<T>(a: &[T], b: &[T], item: impl Fn(&T, &T) -> Ordering) -> Ordering {
        let first = a
            .iter()
            .zip(b)
            .map(|(a, b)| item(a, b))
            .find(|ordering| ordering.is_ne());
        first.unwrap_or(a.len().cmp(&b.len()))
    }
    match (a, b) {
        (Datum::Int(a), Datum::Int(b)) => a.cmp(b),
        (Datum::Text(a), Datum::Text(b)) => a.as_str().cmp(b),
        (Datum::Bool(a), Datum::Bool(b)) => a.cmp(b),
        (Datum::Node(a), Datum::Node(b)) | (Datum::Edge(a), Datum::Edge(b)) => a.cmp(b),
        (Datum::Bytes(a), Datum::Bytes(b)) => a.cmp(b),
        (Datum::Path(a), Datum::Path(b)) => a.cmp(b),
        (Datum::Moment(a), Datum::Moment(b)) => a.sort_key().cmp(&b.sort_key()),
        (Datum::Duration(a), Datum::Duration(b)) => {
            duration::sort_key(a).cmp(&duration::sort_key(b))
        }
        (Datum::List(a), Datum::List(b)) => sequences(a, b, order),
        (Datum::Map(a), Datum::Map(b)) => {
            let keys = a
                .len()
                .cmp(&b.len())
                .then_with(|| sequences(a, b, |a, b| a.0.cmp(&b.0)));
            keys.then_with(|| sequences(a, b, |a, b| order(&a.1, &b.1)))
        }
        _ => numbers(a, b).unwrap_or_else(|| rank(a).cmp(&rank(b))),
    }
}

/// Hashes alike the values that [`order`] calls equal.
pub fn hash_datum(value: &Datum, state: &mut impl Hasher) {
    match value {
        Datum::Null => state.write_u8(0),
        Datum::Bool(value) => value.hash(state),
        Datum::Int(value) => value.hash(state),
        Datum::Float(value) if value.is_nan() || *value == (*value as i64) as f64 => {
            (*value as i64).hash(state)
        }
        Datum::Float(value) => value.to_bits().hash(state),
        Datum::Text(text) => state.write(text.as_bytes()),
        Datum::Bytes(bytes) => bytes.hash(state),
        Datum::List(list) => list.iter().for_each(|item| hash_datum(item, state)),
        Datum::Map(map) => map.iter().for_each(|(_, item)| hash_datum(item, state)),
        Datum::Node(position) | Datum::Edge(position) => position.hash(state),
        Datum::Path(walk) => walk.hash(state),
        Datum::Moment(moment) => moment.hash(state),
        Datum::Duration(duration) => duration.hash(state),
    }
}

/// A value as the key of a set or map, equal to those that group with it.
#[derive(Clone, Debug)]
pub struct Key(pub Datum);

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        order(&self.0, &other.0).is_eq()
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        hash_datum(&self.0, state);
    }
}
