//! Splits CSV text into records.
//!
//! The csv crate copies each field, cannot tell `""` from an absent value, and reads a quote that is
//! never closed as one long field. Import needs all three to be otherwise.

use std::borrow::Cow;

pub(super) const UNCLOSED_QUOTE: &str = "a quote is never closed";

pub(super) struct Field<'a> {
    pub text: Cow<'a, str>,
    pub quoted: bool,
}

impl Field<'_> {
    pub fn is_blank(&self) -> bool {
        self.text.trim_ascii_start().is_empty()
    }
}

/// A place in a text, at the start of a record.
#[derive(Clone, Copy)]
pub(super) struct Records<'a> {
    pub text: &'a str,
    pub delimiter: u8,
    /// Whether spaces after a delimiter are layout rather than text.
    pub padded: bool,
    pub offset: usize,
    /// The number of the line at `offset`.
    pub line: u64,
}

impl<'a> Records<'a> {
    /// The same place in another text.
    pub fn within(self, text: &str) -> Records<'_> {
        Records {
            text,
            delimiter: self.delimiter,
            padded: self.padded,
            offset: self.offset,
            line: self.line,
        }
    }

    /// Replaces `fields` with those of the next record. The error is a reason for the user.
    #[inline]
    pub fn read(&mut self, fields: &mut Vec<Field<'a>>) -> Result<(), &'static str> {
        let bytes = self.text.as_bytes();
        fields.clear();
        loop {
            let start = self.offset;
            let indent = bytes[start..]
                .iter()
                .take_while(|byte| **byte == b' ')
                .count();
            if bytes.get(start + indent) == Some(&b'"') {
                fields.push(self.quoted(start + indent + 1)?);
            } else {
                let start = if self.padded { start + indent } else { start };
                self.offset = self.end_of_field(start);
                fields.push(Field {
                    text: self.text[start..self.offset].into(),
                    quoted: false,
                });
            }
            match bytes[self.offset..] {
                [] => return Ok(()),
                [first, ..] if first == self.delimiter => {
                    self.offset += 1;
                    continue;
                }
                [b'\r', b'\n', ..] => self.offset += 2,
                _ => self.offset += 1,
            }
            self.line += 1;
            return Ok(());
        }
    }

    /// Fields are short, so this tests eight bytes at a time rather than start a vector search.
    #[inline]
    fn end_of_field(&self, mut offset: usize) -> usize {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        let (bytes, ends) = (self.text.as_bytes(), [self.delimiter, b'\n', b'\r']);
        while let Some(word) = bytes[offset..].first_chunk() {
            let differences = ends.map(|end| u64::from_le_bytes(*word) ^ (ONES * u64::from(end)));
            let zeros = differences
                .iter()
                .fold(0, |zeros, word| zeros | (word.wrapping_sub(ONES) & !word))
                & (ONES << 7);
            if zeros != 0 {
                return offset + zeros.trailing_zeros() as usize / 8;
            }
            offset += 8;
        }
        offset
            + bytes[offset..]
                .iter()
                .take_while(|byte| !ends.contains(byte))
                .count()
    }

    fn quoted(&mut self, start: usize) -> Result<Field<'a>, &'static str> {
        let bytes = self.text.as_bytes();
        let (mut end, mut escaped) = (start, false);
        loop {
            end += memchr::memchr(b'"', &bytes[end..]).ok_or(UNCLOSED_QUOTE)?;
            if bytes.get(end + 1) != Some(&b'"') {
                break;
            }
            (end, escaped) = (end + 2, true);
        }
        self.offset = self.end_of_field(end + 1);
        if !bytes[end + 1..self.offset].trim_ascii().is_empty() {
            return Err("text follows a closing quote; write a quote inside a field as \"\"");
        }
        let text = &self.text[start..end];
        self.line += memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
        Ok(Field {
            text: if escaped {
                text.replace("\"\"", "\"").into()
            } else {
                text.into()
            },
            quoted: true,
        })
    }
}
