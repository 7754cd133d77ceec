//! A message travels as chunks, each after its 16-bit length, and ends with an empty one.

use std::io::{self, Read};

const LARGEST_CHUNK: usize = u16::MAX as usize;

/// Reads the next message. One of more than `limit` bytes is an error of the kind `InvalidData`.
pub fn read_message(input: &mut impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut message = Vec::new();
    loop {
        let mut header = [0; 2];
        input.read_exact(&mut header)?;
        let start = message.len();
        match usize::from(u16::from_be_bytes(header)) {
            // Between messages, an empty chunk only keeps the connection alive.
            0 if start == 0 => {}
            0 => return Ok(message),
            length if start + length > limit => {
                let cause = format!("the message is larger than {limit} bytes");
                return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
            }
            length => {
                message.resize(start + length, 0);
                input.read_exact(&mut message[start..])?;
            }
        }
    }
}

/// Appends, as one message, what `write` appends.
pub fn chunked(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let header = out.len();
    out.extend([0, 0]);
    write(out);
    let body = header + 2;
    let first = LARGEST_CHUNK.min(out.len() - body);
    out[header..body].copy_from_slice(&(first as u16).to_be_bytes());
    for chunk in out.split_off(body + first).chunks(LARGEST_CHUNK) {
        out.extend((chunk.len() as u16).to_be_bytes());
        out.extend(chunk);
    }
    out.extend([0, 0]);
}
