//! Copies a font into the form that pdf-extract reads rightly, quickly and without a panic.

use std::sync::LazyLock;

use pdf_extract::{Dictionary, Document as Pdf, Object, Stream};
use regex::bytes::Regex;

use super::{entry, unpack};

/// A font has at most this many glyphs.
const GLYPHS: i64 = 1 << 16;

/// The repaired copy of `font`, or none if its text cannot be decoded.
pub(super) fn repair(pdf: &Pdf, font: &Dictionary) -> Option<Dictionary> {
    let mut copy = font.clone();
    copy.set(
        "BaseFont",
        name(pdf, font, b"BaseFont").map_or("Unnamed".into(), |name| Object::Name(name.to_vec())),
    );
    copy.remove(b"ToUnicode");
    if let Some(map) =
        plain_stream(pdf, font, b"ToUnicode").filter(|map| has_modest_ranges(&map.content))
    {
        copy.set("ToUnicode", map);
    }
    match name(pdf, font, b"Subtype")? {
        b"Type0" => repair_composite(pdf, copy),
        _ => Some(repair_simple(pdf, copy)),
    }
}

fn name<'a>(pdf: &'a Pdf, dictionary: &'a Dictionary, key: &[u8]) -> Option<&'a [u8]> {
    entry(pdf, dictionary, key)?.as_name().ok()
}

fn plain_stream(pdf: &Pdf, dictionary: &Dictionary, key: &[u8]) -> Option<Stream> {
    let stream = entry(pdf, dictionary, key)?.as_stream().ok()?;
    let mut plain = Stream::new(Dictionary::new(), unpack(stream).ok()?);
    if let Some(subtype) = entry(pdf, &stream.dict, b"Subtype") {
        plain.dict.set("Subtype", subtype.clone());
    }
    Some(plain)
}

/// Whether a character map is safe to expand, as pdf-extract does, into an entry for each code.
fn has_modest_ranges(map: &[u8]) -> bool {
    static RANGE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)<([0-9a-fA-F]+)>\s*<([0-9a-fA-F]+)>\s*(?:<[^>]*>|\[[^\]]*\])")
            .expect("a valid pattern")
    });
    let code =
        |hex: &[u8]| i64::from_str_radix(&String::from_utf8_lossy(hex), 16).unwrap_or(i64::MAX);
    let text = String::from_utf8_lossy(map);
    let sections = text
        .split("beginbfrange")
        .skip(1)
        .filter_map(|rest| rest.split("endbfrange").next());
    let ranges = sections.flat_map(|section| RANGE.captures_iter(section.as_bytes()));
    ranges
        .map(|range| (code(&range[2]) - code(&range[1])).max(0))
        .fold(0, i64::saturating_add)
        <= 2 * GLYPHS
}

fn repair_composite(pdf: &Pdf, mut font: Dictionary) -> Option<Dictionary> {
    match plain_stream(pdf, &font, b"Encoding") {
        Some(encoding) => font.set("Encoding", encoding),
        None if name(pdf, &font, b"Encoding")?.starts_with(b"Identity-") => {}
        None => return None,
    }
    let descendant = entry(pdf, &font, b"DescendantFonts")?
        .as_array()
        .ok()?
        .first()?;
    let descendant = pdf.dereference(descendant).ok()?.1.as_dict().ok()?;
    let mut copy = Dictionary::new();
    copy.set("FontDescriptor", Dictionary::new());
    if let Some(width) = entry(pdf, descendant, b"DW").and_then(|width| width.as_float().ok()) {
        copy.set("DW", width as i64);
    }
    if let Some(Object::Array(widths)) = entry(pdf, descendant, b"W") {
        copy.set("W", expand_widths(pdf, widths));
    }
    font.set("DescendantFonts", vec![copy.into()]);
    Some(font)
}

/// Rewrites each `first last width` as `first [width …]`: pdf-extract misreads the former.
fn expand_widths(pdf: &Pdf, widths: &[Object]) -> Vec<Object> {
    let mut items = widths
        .iter()
        .filter_map(|item| Some(pdf.dereference(item).ok()?.1));
    let mut expanded = Vec::new();
    let mut room = GLYPHS;
    while let (Some(&Object::Integer(first)), Some(second)) = (items.next(), items.next()) {
        let run: Vec<_> = match second {
            Object::Array(run) => run
                .iter()
                .take(room as usize)
                .map(|width| number(pdf, width))
                .collect(),
            &Object::Integer(last) => {
                let count = last.saturating_sub(first).saturating_add(1).clamp(0, room);
                vec![items.next().map_or(0.into(), |width| number(pdf, width)); count as usize]
            }
            _ => break,
        };
        room -= run.len() as i64;
        expanded.extend([first.clamp(0, GLYPHS).into(), run.into()]);
    }
    expanded
}

fn number(pdf: &Pdf, object: &Object) -> Object {
    pdf.dereference(object)
        .and_then(|(_, object)| object.as_float())
        .unwrap_or(0.0)
        .into()
}

fn repair_simple(pdf: &Pdf, mut font: Dictionary) -> Dictionary {
    // Of the font's program only a built-in encoding is of use, and TrueType's is not read.
    let mut descriptor = Dictionary::new();
    if let Some(Object::Dictionary(original)) = entry(pdf, &font, b"FontDescriptor") {
        let wanted = [
            (&b"FontFile"[..], !font.has(b"Encoding")),
            (b"FontFile3", name(pdf, &font, b"Encoding").is_none()),
        ];
        for (key, _) in wanted.into_iter().filter(|&(_, wanted)| wanted) {
            if let Some(program) = plain_stream(pdf, original, key) {
                descriptor.set(key, program);
            }
        }
    }
    let is_known = |name: &[u8]| {
        matches!(
            name,
            b"WinAnsiEncoding" | b"MacRomanEncoding" | b"MacExpertEncoding"
        )
    };
    match entry(pdf, &font, b"Encoding").cloned() {
        Some(Object::Name(name)) if is_known(&name) => {}
        Some(Object::Dictionary(mut encoding)) => {
            if !name(pdf, &encoding, b"BaseEncoding").is_some_and(is_known) {
                encoding.remove(b"BaseEncoding");
            }
            font.set("Encoding", encoding);
        }
        None if descriptor.has(b"FontFile") => {}
        _ => font.set("Encoding", "WinAnsiEncoding"),
    }
    font.set("FontDescriptor", descriptor);

    // A width for every code: a missing one is a panic in a Type 3 font, and slow in the others.
    let first = entry(pdf, &font, b"FirstChar").and_then(|first| first.as_i64().ok());
    if let (Some(first), Some(Object::Array(given))) = (first, entry(pdf, &font, b"Widths")) {
        let scale = match entry(pdf, &font, b"FontMatrix") {
            Some(Object::Array(matrix)) => matrix
                .first()
                .and_then(|x| x.as_float().ok())
                .map_or(1.0, |x| x.abs() * 1000.0),
            _ => 1.0,
        };
        let width = |code: i64| {
            number(
                pdf,
                given.get(usize::try_from(code.checked_sub(first)?).ok()?)?,
            )
            .as_float()
            .ok()
        };
        let widths: Vec<Object> = (0..256)
            .map(|code| (width(code).unwrap_or(0.0) * scale).into())
            .collect();
        font.set("FirstChar", 0);
        font.set("LastChar", 255);
        font.set("Widths", widths);
    }
    font
}
