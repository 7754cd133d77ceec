//! What every file has in common: a name, a magic number and the format version.

use std::path::Path;

use crate::{Error, Result};

/// The version of the file format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

pub(crate) const PREAMBLE_LEN: usize = 16;

#[derive(Clone, Copy)]
pub(crate) enum FileKind {
    Manifest,
    Log,
    Segment,
}

impl FileKind {
    /// The bytes that a file of this kind starts with.
    pub fn preamble(self) -> [u8; PREAMBLE_LEN] {
        let mut bytes = [0; PREAMBLE_LEN];
        bytes[..8].copy_from_slice(match self {
            Self::Manifest => b"QUIPUMAN",
            Self::Log => b"QUIPULOG",
            Self::Segment => b"QUIPUSEG",
        });
        bytes[8..12].copy_from_slice(&FORMAT_VERSION.to_le_bytes());
        bytes
    }

    /// Checks the start of a file. This precedes checksums, which a newer format may change.
    pub fn check(self, bytes: &[u8], path: &Path) -> Result<()> {
        let expected = self.preamble();
        if bytes.starts_with(&expected) {
            return Ok(());
        }
        let version = bytes
            .strip_prefix(&expected[..8])
            .and_then(<[u8]>::first_chunk);
        Err(match version.copied().map(u32::from_le_bytes) {
            Some(found) if found > FORMAT_VERSION => Error::NewerFormat {
                path: path.to_owned(),
                found,
                supported: FORMAT_VERSION,
            },
            _ => Error::damaged(path, "its header is not Quipu's"),
        })
    }
}

pub(crate) fn log_name(generation: u64) -> String {
    format!("{generation:06}.log")
}

pub(crate) fn segment_name(generation: u64) -> String {
    format!("{generation:06}.seg")
}

/// The generation that wrote a log or segment; `None` for any other file.
pub(crate) fn generation_of(name: &str) -> Option<u64> {
    let generation = name.split('.').next()?.parse().ok()?;
    (name == log_name(generation) || name == segment_name(generation)).then_some(generation)
}

/// A CRC-32 that also covers where the bytes belong, so that misplaced bytes fail it.
pub(crate) fn checksum(generation: u64, offset: u64, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(bytemuck::bytes_of(&[generation, offset]));
    hasher.update(bytes);
    hasher.finalize()
}
