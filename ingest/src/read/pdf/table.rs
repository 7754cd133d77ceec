//! Finds where a PDF's objects lie: by its cross-reference table, or else by searching the file.

use memchr::memmem;
use pdf_extract::{Dictionary, Object, Stream};
use rustc_hash::FxHashSet;

use super::file::{File, Place};
use super::streams::unpack;
use super::syntax::{Lexer, Token};
use crate::Cause;

/// Reads every section of the table, from the newest to the oldest.
pub(super) fn read(file: &mut File<'_>) -> Result<(), Cause> {
    let unreadable = || Cause::damaged("its table of objects is missing (is it cut short?)");
    let bytes = file.bytes;
    let pointer = memmem::rfind(bytes, b"startxref").ok_or_else(unreadable)?;
    let mut pending = Vec::from_iter(Lexer::new(&bytes[pointer + 9..]).whole::<usize>());
    let mut seen = FxHashSet::default();
    while let Some(offset) = pending.pop() {
        if !seen.insert(offset) {
            continue;
        }
        let mut lexer = Lexer::new(bytes.get(offset..).ok_or_else(unreadable)?);
        let trailer = if lexer.accept(Token::Word(b"xref")) {
            read_section(file, &mut lexer)?;
            let trailer = lexer.accept(Token::Word(b"trailer"));
            trailer.then(|| file.parse(&mut lexer)).flatten()
        } else if let Some((_, Object::Stream(stream))) = file.parse_at(offset) {
            read_packed_section(file, &stream)?;
            Some(stream.dict.into())
        } else {
            None
        };
        file.spend(bytes.len() - offset - lexer.rest.len())?;
        let Some(Object::Dictionary(trailer)) = trailer else {
            return Err(unreadable());
        };
        let older = [&b"Prev"[..], b"XRefStm"].map(|key| trailer.get(key).and_then(Object::as_i64));
        let older = older.into_iter().flatten().filter(|&offset| offset > 0);
        pending.extend(older.map(|offset| offset as usize));
        add_older_trailer(file, trailer);
    }
    Ok(())
}

fn add_older_trailer(file: &mut File<'_>, trailer: Dictionary) {
    for (key, value) in trailer {
        if !file.trailer.has(&key) {
            file.trailer.set(key, value);
        }
    }
}

fn read_section(file: &mut File<'_>, lexer: &mut Lexer<'_>) -> Result<(), Cause> {
    while let (Some(first), Some(count)) = (lexer.whole::<u32>(), lexer.whole::<u32>()) {
        for number in first..first.saturating_add(count) {
            let (Some(offset), Some(_)) = (lexer.whole(), lexer.whole::<u32>()) else {
                return Ok(());
            };
            if lexer.next() == Some(Token::Word(b"n")) && offset > 0 {
                file.add(number, Place::At(offset))?;
            }
        }
    }
    Ok(())
}

fn read_packed_section(file: &mut File<'_>, stream: &Stream) -> Result<(), Cause> {
    let numbers = |key| -> Vec<u32> {
        let items = file.list(&stream.dict, key);
        items
            .filter_map(|item| item.as_i64().ok()?.try_into().ok())
            .collect()
    };
    let (widths, mut ranges) = (numbers(b"W"), numbers(b"Index"));
    let [kind @ 0..=8, place @ 1..=8, rest @ 0..=8] = widths[..] else {
        return Err(Cause::damaged("its table of objects is malformed"));
    };
    if ranges.is_empty() {
        ranges = vec![0, u32::MAX];
    }
    let ranges = ranges.chunks_exact(2);
    let numbers = ranges.flat_map(|range| range[0]..range[0].saturating_add(range[1]));
    let rows = unpack(file, stream)?;
    for (number, row) in numbers.zip(rows.chunks_exact((kind + place + rest) as usize)) {
        let (kind, row) = row.split_at(kind as usize);
        let place = row[..place as usize].iter();
        let place = place.fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        match kind.last() {
            None | Some(1) if place > 0 => file.add(number, Place::At(place))?,
            Some(2) => file.add(number, Place::Within(place as u32))?,
            _ => {}
        }
    }
    Ok(())
}

/// Finds the objects by their `12 0 obj`, for a file whose table is wrong. The last of a number wins.
pub(super) fn rebuild(file: &mut File<'_>) -> Result<(), Cause> {
    let bytes = file.bytes;
    for at in memmem::rfind_iter(bytes, b"trailer").take(16) {
        if let Some(Object::Dictionary(trailer)) = file.parse(&mut Lexer::new(&bytes[at + 7..])) {
            add_older_trailer(file, trailer);
        }
    }
    let mut containers = Vec::new();
    for keyword in memmem::rfind_iter(bytes, b"obj") {
        let Some((offset, number)) = header_before(&bytes[..keyword]) else {
            continue;
        };
        file.add(number, Place::At(offset))?;
        let opening = &bytes[keyword..bytes.len().min(keyword + 400)];
        let opening = &opening[..memmem::find(opening, b"endobj").unwrap_or(opening.len())];
        let has = |word: &[u8]| memmem::find(opening, word).is_some();
        if has(b"/ObjStm") {
            containers.push(number);
        } else if has(b"/XRef")
            && let Some((_, Object::Stream(stream))) = file.parse_at(offset)
        {
            add_older_trailer(file, stream.dict);
        } else if has(b"/Catalog") && !file.trailer.has(b"Root") {
            file.trailer.set("Root", (number, 0));
        }
    }
    file.unlock()?;
    for container in containers {
        for number in file.members_of(container) {
            file.add(number, Place::Within(container))?;
        }
    }
    Ok(())
}

/// Where the `12 0` that `bytes` end with begins, and its first number.
fn header_before(bytes: &[u8]) -> Option<(usize, u32)> {
    let mut start = bytes;
    for _ in 0..2 {
        start = start.trim_ascii_end();
        let digits = start.iter().rev().take_while(|byte| byte.is_ascii_digit());
        let digits = Some(digits.count()).filter(|&count| count > 0)?;
        start = &start[..start.len() - digits];
    }
    Some((start.len(), Lexer::new(&bytes[start.len()..]).whole()?))
}
