//! Bolt's messages as bytes: chunks on the outside, PackStream within.
//!
//! The fuzzer compiles this folder on its own, so it uses nothing else of the binary.

mod chunks;
mod pack;
mod request;
mod unpack;

use jiff::civil::DateTime;

pub use chunks::read_message;
pub use pack::{write_message, write_record};
pub use request::{Fetch, Request, Settings};

/// Why a message cannot be used.
#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It breaks the protocol or a limit, which ends the connection.
    Malformed(String),
    /// It holds a value that Quipu has no type for, which fails only this request.
    Unsupported(String),
}

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const SECONDS_PER_DAY: i64 = 86_400;

/// The first byte of each kind of value. Where sizes of 8, 16 and 32 bits follow, it is the first
/// of three; a tiny one has its size in its low four bits.
mod marker {
    pub const TINY_STRING: u8 = 0x80;
    pub const TINY_LIST: u8 = 0x90;
    pub const TINY_MAP: u8 = 0xA0;
    pub const STRUCTURE: u8 = 0xB0;
    pub const NULL: u8 = 0xC0;
    pub const FLOAT: u8 = 0xC1;
    pub const FALSE: u8 = 0xC2;
    pub const TRUE: u8 = 0xC3;
    pub const INT_8: u8 = 0xC8;
    pub const INT_16: u8 = 0xC9;
    pub const INT_32: u8 = 0xCA;
    pub const INT_64: u8 = 0xCB;
    pub const BYTES: u8 = 0xCC;
    pub const STRING: u8 = 0xD0;
    pub const LIST: u8 = 0xD4;
    pub const MAP: u8 = 0xD8;
}

/// The byte that says what a structure is.
pub mod tag {
    pub const HELLO: u8 = 0x01;
    pub const GOODBYE: u8 = 0x02;
    pub const RESET: u8 = 0x0F;
    pub const RUN: u8 = 0x10;
    pub const BEGIN: u8 = 0x11;
    pub const COMMIT: u8 = 0x12;
    pub const ROLLBACK: u8 = 0x13;
    pub const DISCARD: u8 = 0x2F;
    pub const PULL: u8 = 0x3F;
    pub const TELEMETRY: u8 = 0x54;
    pub const ROUTE: u8 = 0x66;
    pub const LOGON: u8 = 0x6A;
    pub const LOGOFF: u8 = 0x6B;

    pub const SUCCESS: u8 = 0x70;
    pub const RECORD: u8 = 0x71;
    pub const IGNORED: u8 = 0x7E;
    pub const FAILURE: u8 = 0x7F;

    pub const NODE: u8 = b'N';
    pub const RELATIONSHIP: u8 = b'R';
    pub const UNBOUND_RELATIONSHIP: u8 = b'r';
    pub const PATH: u8 = b'P';
    pub const DATE: u8 = b'D';
    pub const TIME: u8 = b'T';
    pub const LOCAL_TIME: u8 = b't';
    pub const DATE_TIME: u8 = b'I';
    pub const ZONED_DATE_TIME: u8 = b'i';
    pub const LOCAL_DATE_TIME: u8 = b'd';
    pub const DURATION: u8 = b'E';
    pub const POINT_2D: u8 = b'X';
    pub const POINT_3D: u8 = b'Y';
}

#[cfg(test)]
mod tests;
