//! Reads a stream of JSON Lines a line at a time.

use std::io::{BufRead, BufReader, Cursor, Read};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::contents::{Stream, read_whole, stream_failure};
use super::decode;
use crate::Cause;
use crate::limits::SOURCE_BYTES;

/// Whether `line` is a JSON object with a `text`.
pub(super) fn describes_document(line: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Line {
        #[serde(rename = "text")]
        _text: IgnoredAny,
    }
    let line = decode(line, None);
    let mut values = serde_json::Deserializer::from_str(&line).into_iter::<Line>();
    let is_object = matches!(values.next(), Some(Ok(_)));
    is_object && !line[..values.byte_offset()].trim().contains('\n')
}

pub(super) struct Lines {
    reader: BufReader<Stream>,
    /// The number of the line last read, from 1.
    pub number: usize,
    has_ended: bool,
}

impl Lines {
    pub fn new(stream: Stream) -> Self {
        Self {
            reader: BufReader::with_capacity(1 << 18, stream),
            number: 0,
            has_ended: false,
        }
    }

    /// Whether the next line may have to wait for whoever writes the stream.
    pub fn may_block(&self) -> bool {
        self.reader.buffer().trim_ascii().is_empty()
    }

    /// Reads the next line that is not blank, in UTF-8 and without its ending.
    pub fn read(&mut self) -> Result<Option<Vec<u8>>, Cause> {
        while !self.has_ended {
            // Until this line has been read, so that a stream which fails is not read again.
            self.has_ended = true;
            let mut line = Vec::new();
            self.number += 1;
            let mut limited = self.reader.by_ref().take(SOURCE_BYTES as u64 + 1);
            limited
                .read_until(b'\n', &mut line)
                .map_err(stream_failure)?;
            if self.number == 1 && is_utf16(&line) {
                let whole = read_whole(Cursor::new(line).chain(&mut self.reader), 0)?;
                *self = Self::new(Box::new(Cursor::new(decode(&whole, None).into_owned())));
                continue;
            }
            if line.len() > SOURCE_BYTES && !line.ends_with(b"\n") {
                self.reader.skip_until(b'\n').map_err(stream_failure)?;
            }
            self.has_ended = line.is_empty();
            Cause::check(line.len(), SOURCE_BYTES, "bytes")?;
            let line = decode(&line, None);
            if !line.trim_ascii().is_empty() {
                return Ok(Some(line.trim_ascii().into()));
            }
        }
        Ok(None)
    }
}

/// Whether `bytes` open with the byte-order mark of UTF-16.
pub(super) fn is_utf16(bytes: &[u8]) -> bool {
    matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}
