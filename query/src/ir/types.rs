//! What is known of an expression's type before the query runs.

use std::fmt;
use std::ops::BitOr;

/// The set of types that a value may have, besides null, and that of its items if it is a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    kinds: u16,
    items: u16,
}

impl Type {
    /// A boolean.
    pub const BOOL: Type = Type::of(1);
    /// An integer.
    pub const INT: Type = Type::of(1 << 1);
    /// A float.
    pub const FLOAT: Type = Type::of(1 << 2);
    /// A string.
    pub const TEXT: Type = Type::of(1 << 3);
    /// A list of anything.
    pub const LIST: Type = Type::ANY.list();
    /// A map.
    pub const MAP: Type = Type::of(1 << 5);
    /// A node.
    pub const NODE: Type = Type::of(1 << 6);
    /// A relationship.
    pub const EDGE: Type = Type::of(1 << 7);
    /// A path.
    pub const PATH: Type = Type::of(1 << 8);
    /// A date, time or duration.
    pub const TEMPORAL: Type = Type::of(1 << 9);
    /// Any value.
    pub const ANY: Type = Type {
        kinds: u16::MAX,
        items: u16::MAX,
    };
    /// An integer or a float.
    pub const NUMBER: Type = Type::INT.or(Type::FLOAT);
    /// A node or a relationship.
    pub const ELEMENT: Type = Type::NODE.or(Type::EDGE);

    const NAMES: [&str; 10] = [
        "a boolean",
        "an integer",
        "a float",
        "a string",
        "a list",
        "a map",
        "a node",
        "a relationship",
        "a path",
        "a temporal value",
    ];

    const fn of(kinds: u16) -> Type {
        Type { kinds, items: 0 }
    }

    /// Either type.
    pub const fn or(self, other: Type) -> Type {
        Type {
            kinds: self.kinds | other.kinds,
            items: self.items | other.items,
        }
    }

    /// A list of values of this type.
    pub const fn list(self) -> Type {
        Type {
            kinds: 1 << 4,
            items: self.kinds,
        }
    }

    /// The items of a list of this type.
    pub(crate) fn item(self) -> Type {
        if self.items == 0 {
            Type::ANY
        } else {
            Type {
                kinds: self.items,
                items: u16::MAX,
            }
        }
    }

    pub(crate) fn may_be(self, other: Type) -> bool {
        self.kinds & other.kinds != 0
    }
}

impl BitOr for Type {
    type Output = Type;

    fn bitor(self, other: Type) -> Type {
        self.or(other)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let held = Type::NAMES
            .iter()
            .enumerate()
            .filter(|(bit, _)| self.kinds >> bit & 1 == 1);
        f.write_str(&held.map(|(_, name)| *name).collect::<Vec<_>>().join(" or "))
    }
}
