//! Reads any CSV file as rows of text, for callers that give them their meaning.

use std::path::Path;

use super::records::Records;
use super::text::Window;
use crate::Error;
use crate::error::At;

/// Hands `visit` the fields of each row that is not empty, with the whole file in memory. A field
/// with nothing in it is `None`, unless it is `""`. The separator is an ASCII character.
pub fn read_csv<E: From<Error>>(
    path: &Path,
    separator: u8,
    mut visit: impl FnMut(&[Option<&str>]) -> Result<(), E>,
) -> Result<(), E> {
    if !separator.is_ascii() {
        return Err(Error::Invalid("a separator is one ASCII character".into()).into());
    }
    let size = std::fs::metadata(path).at(path)?.len() as usize;
    let window = Window::open(path, size.saturating_add(1))?;
    let mut records = Records {
        text: &window.text,
        delimiter: separator,
        padded: false,
        offset: 0,
        line: 1,
    };
    let mut fields = Vec::new();
    while records.offset < window.text.len() {
        let line = records.line;
        records.read(&mut fields).map_err(|reason| Error::BadRow {
            path: path.to_owned(),
            line,
            reason: reason.to_owned(),
        })?;
        let texts = fields
            .iter()
            .map(|field| (field.quoted || !field.text.is_empty()).then_some(&*field.text));
        let row: Vec<_> = texts.collect();
        if row != [None] {
            visit(&row)?;
        }
    }
    Ok(())
}
