//! Reads a Word document: its paragraphs, tables and notes, and the marking in its headers.

use std::io::{Cursor, Read};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, escape};
use zip::ZipArchive;

use super::archive::zip_failure;
use super::contents::stream_failure;
use super::format::decode;
use super::{Document, dates, marking, plain, titles};
use crate::Cause;
use crate::limits::{DOCX_XML_BYTES, TEXT_BYTES};

/// A title is among this many paragraphs from the start.
const TITLE_REACH: usize = 12;
/// A table's cell with more text than this lays out the page, and is no part of a row.
const LONGEST_CELL: usize = 1_000;

pub(super) fn read(bytes: &[u8]) -> Result<Document, Cause> {
    let mut package = Package {
        zip: ZipArchive::new(Cursor::new(bytes)).map_err(zip_failure)?,
        unpacked: 0,
    };
    let Some(main) = package.parts(&["word/document"]).into_iter().next() else {
        return Err(Cause::Unsupported(
            "a zip archive, a spreadsheet or another document that is no DOCX",
        ));
    };
    let mut body = Body::of(&package.xml(&main)?)?;
    for part in package.parts(&["word/footnotes", "word/endnotes"]) {
        body.text += &Body::of(&package.xml(&part)?)?.text;
    }
    let mut margins = String::new();
    for part in package.parts(&["word/header", "word/footer"]) {
        margins += &Body::of(&package.xml(&part)?)?.text;
    }
    Cause::check(body.text.len(), TEXT_BYTES, "bytes of text")?;
    let margins = plain::tidy(&margins);
    let text = plain::tidy(&body.text);

    let properties = package.xml("docProps/core.xml").unwrap_or_default();
    let property = |name| element_text(&properties, name);
    let created = property("created").and_then(|stamp| dates::first_date(&stamp));
    let labels = package.xml("docProps/custom.xml").unwrap_or_default();
    let stored_title = property("title").and_then(|title| titles::stored(&title));
    let title = (body.title.and_then(|title| titles::tidy(&title)))
        .or_else(|| stored_title.clone().filter(|title| text.contains(title)))
        .or_else(|| body.heading.and_then(|(_, text)| titles::tidy(&text)))
        .or_else(|| plain::title_of(&text))
        .or(stored_title);
    Ok(Document {
        published: dates::published(&text, &margins, created),
        tlp: [margins, properties, labels]
            .iter()
            .filter_map(|text| marking::strictest(text))
            .max(),
        title,
        text,
        warnings: Vec::new(),
    })
}

struct Package<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    unpacked: usize,
}

impl Package<'_> {
    /// The names of the XML parts that open with one of `prefixes`.
    fn parts(&self, prefixes: &[&str]) -> Vec<String> {
        let names = self.zip.file_names().flatten().filter(|name| {
            name.ends_with(".xml") && prefixes.iter().any(|prefix| name.starts_with(prefix))
        });
        names.map(Into::into).collect()
    }

    fn xml(&mut self, name: &str) -> Result<String, Cause> {
        let part = self.zip.by_name(name).map_err(zip_failure)?;
        let size = usize::try_from(part.size()).unwrap_or(usize::MAX);
        self.unpacked = self.unpacked.saturating_add(size);
        Cause::check(self.unpacked, DOCX_XML_BYTES, "bytes of XML")?;
        let mut bytes = Vec::with_capacity(size);
        let mut limited = part.take(size as u64 + 1);
        limited.read_to_end(&mut bytes).map_err(stream_failure)?;
        Ok(decode(&bytes, None).into_owned())
    }
}

/// The text of the first element called `name`.
fn element_text(xml: &str, name: &str) -> Option<String> {
    let mut reader = Reader::from_str(xml);
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) if tag.local_name().as_ref() == name => {
                let text = reader.read_text(tag.name()).ok()?;
                return escape::unescape(&text).ok().map(Into::into);
            }
            Event::Eof => return None,
            _ => {}
        }
    }
}

/// The text of one part, gathered from its elements as they pass.
#[derive(Default)]
struct Body {
    text: String,
    /// The first paragraphs in the style of a title.
    title: Option<String>,
    /// The opening paragraph in the largest type, with that size in half points.
    heading: Option<(u32, String)>,
    paragraphs: usize,
    paragraph: Paragraph,
    /// Where the outermost cell began, and how many cells are open.
    cell_start: usize,
    cells: usize,
    in_text: bool,
}

#[derive(Default)]
struct Paragraph {
    start: usize,
    is_title: bool,
    size: u32,
}

impl Body {
    fn of(xml: &str) -> Result<Self, Cause> {
        let mut reader = Reader::from_str(xml);
        let mut body = Self::default();
        loop {
            match reader.read_event().map_err(Cause::damaged)? {
                // A second copy of a text box, text that was moved away, and tab stops.
                Event::Start(tag)
                    if matches!(tag.local_name().as_ref(), "Fallback" | "moveFrom" | "tabs") =>
                {
                    reader.read_to_end(tag.name()).map_err(Cause::damaged)?;
                }
                Event::Start(tag) => body.open(&tag),
                Event::Empty(tag) => {
                    body.open(&tag);
                    body.close(tag.local_name().as_ref());
                }
                Event::End(tag) => body.close(tag.local_name().as_ref()),
                Event::Text(text) if body.in_text => body.text += &text,
                Event::CData(text) if body.in_text => body.text += &text,
                Event::GeneralRef(name) if body.in_text => {
                    body.text.extend(name.resolve_char_ref().ok().flatten());
                    body.text.extend(escape::resolve_xml_entity(&name));
                }
                Event::Eof => return Ok(body),
                _ => {}
            }
        }
    }

    fn open(&mut self, tag: &BytesStart<'_>) {
        let attribute = |name: &str| {
            let mut attributes = tag.attributes();
            let mut attributes = attributes.with_checks(false).flatten();
            let found = attributes.find(|found| found.key.local_name().as_ref() == name);
            found.map(|found| found.value.into_owned())
        };
        match tag.local_name().as_ref() {
            "t" => self.in_text = true,
            "tab" | "ptab" => self.text.push('\t'),
            "br" | "cr" => self.text.push('\n'),
            "noBreakHyphen" => self.text.push('-'),
            "p" => {
                self.text.push('\n');
                self.paragraph = Paragraph {
                    start: self.text.len(),
                    ..Paragraph::default()
                };
            }
            "tc" => {
                if self.cells == 0 {
                    self.cell_start = self.text.len();
                }
                self.cells += 1;
            }
            "tr" => self.text.push('\n'),
            // A watermark.
            "textpath" => self.text += &attribute("string").unwrap_or_default(),
            "pStyle" => match attribute("val").as_deref() {
                Some("Title" | "Titel" | "Titre") => self.paragraph.is_title = true,
                Some("Heading1") => self.paragraph.size = 32,
                _ => {}
            },
            "sz" if self.paragraphs < TITLE_REACH => {
                let size = attribute("val").and_then(|size| size.parse().ok());
                self.paragraph.size = self.paragraph.size.max(size.unwrap_or(0));
            }
            _ => {}
        }
    }

    fn close(&mut self, name: &str) {
        match name {
            "t" => self.in_text = false,
            "p" => self.end_paragraph(),
            "tc" => {
                self.cells = self.cells.saturating_sub(1);
                if self.cells == 0 && self.text.len() - self.cell_start <= LONGEST_CELL {
                    let cell = self.text.split_off(self.cell_start);
                    self.text += &cell.replace('\n', "\t");
                }
            }
            _ => {}
        }
    }

    fn end_paragraph(&mut self) {
        let paragraph = std::mem::take(&mut self.paragraph);
        let text = self.text[paragraph.start..].trim();
        if self.paragraphs < TITLE_REACH && !text.is_empty() {
            self.paragraphs += 1;
            let largest = self.heading.as_ref().map_or(26, |(size, _)| *size);
            if paragraph.is_title {
                let title = self.title.get_or_insert_default();
                title.extend([text, " "]);
            } else if paragraph.size > largest
                && titles::is_plausible(text)
                && !titles::is_generic(text)
            {
                self.heading = Some((paragraph.size, text.into()));
            }
        }
        self.text.push('\n');
        self.paragraph.start = self.text.len();
    }
}
