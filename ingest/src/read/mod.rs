//! Reads a file's bytes as a document: clean text, with a title, a date and a marking.

mod html;
mod markdown;
mod metadata;
mod pdf;
mod plain;

use std::borrow::Cow;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use jiff::civil::Date;
use quipu_knowledge::Tlp;
use serde::Deserialize;

use crate::failure::contain;
use crate::limits::TEXT_BYTES;
use crate::{Cause, Warning};

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A web page under a PDF's name, with less text than this, is a server's error message.
const ERROR_PAGE_BYTES: usize = 500;

/// A report's text, and what the report says of itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    /// The text. A reader puts each paragraph, heading, list item and table row on a line, a tab
    /// between cells, and a form feed after each page.
    pub text: String,
    /// The title, where there is one.
    pub title: Option<String>,
    /// The day of publication, where the report shows one.
    pub published: Option<Date>,
    /// The sharing marking, where there is one.
    pub tlp: Option<Tlp>,
    /// What the reader had to leave out.
    pub warnings: Vec<Warning>,
}

impl Document {
    /// Reads a PDF, an HTML page, Markdown or text. The content decides which, and then the
    /// extension of `name`.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self, Cause> {
        let head = &bytes[..bytes.len().min(1024)];
        let named_pdf = has_extension(name, &["pdf"]);
        let mut document = if head.trim_ascii_start().starts_with(b"%PDF-")
            || named_pdf && head.windows(5).any(|window| window == b"%PDF-")
        {
            contain(|| pdf::read(bytes))?
        } else {
            refuse_other_formats(head)?;
            Cause::check(bytes.len(), TEXT_BYTES, "bytes of text")?;
            let text = decode(bytes);
            let opening: String = text
                .trim_start()
                .chars()
                .take(512)
                .collect::<String>()
                .to_lowercase();
            let is_markup = opening.starts_with('<');
            if text.chars().take(4096).filter(|&c| c < '\t').count() > 8 {
                return Err(Cause::Unsupported(
                    "a binary file, or UTF-16 with no byte-order mark",
                ));
            } else if has_extension(name, &["html", "htm", "xhtml"])
                || is_markup
                    && ["<!doctype html", "<html", "<head", "<body"]
                        .iter()
                        .any(|tag| opening.contains(tag))
            {
                let page = contain(|| html::read(&text))?;
                if named_pdf && page.text.len() < ERROR_PAGE_BYTES {
                    return Err(Cause::Damaged(
                        "it is a short web page and no PDF (a failed download?)".into(),
                    ));
                }
                page
            } else if is_markup
                && ["<?xml", "<rss", "<feed"]
                    .iter()
                    .any(|tag| opening.starts_with(tag))
            {
                return Err(Cause::Unsupported("XML"));
            } else if has_extension(name, &["json"]) {
                return Err(Cause::Unsupported("JSON"));
            } else if has_extension(name, &["md", "markdown"]) {
                markdown::read(&text)?
            } else if named_pdf && !opening.is_empty() {
                return Err(Cause::Damaged("it does not begin as a PDF does".into()));
            } else {
                plain::read(&text)
            }
        };
        if !document.text.contains(char::is_alphanumeric) {
            return Err(Cause::Empty);
        }
        document.tlp = document.tlp.max(metadata::tlp(&document.text));
        document.published = document
            .published
            .or_else(|| metadata::dateline(&document.text))
            .or_else(|| metadata::date_in_name(name));
        Ok(document)
    }

    /// Takes text exactly as it is, such as the stored text of a report.
    pub fn from_text(text: String) -> Self {
        Self {
            tlp: metadata::tlp(&text),
            text,
            ..Self::default()
        }
    }

    pub(crate) fn from_json_line(line: &[u8]) -> Result<Self, Cause> {
        #[derive(Deserialize)]
        struct Line {
            text: String,
            title: Option<String>,
            published: Option<String>,
            tlp: Option<String>,
        }

        if !line.starts_with(b"{") {
            return Err(Cause::BadLine("it does not begin with `{`".into()));
        }
        let line: Line =
            serde_json::from_slice(line).map_err(|error| Cause::BadLine(error.to_string()))?;
        Cause::check(line.text.len(), TEXT_BYTES, "bytes of text")?;
        let published = given(line.published, "published", metadata::first_date)?;
        let tlp = given(line.tlp, "tlp", |level| {
            metadata::tlp(&format!("TLP:{level}"))
        })?;
        let document = Self::from_text(line.text);
        Ok(Self {
            title: line.title,
            published,
            tlp: tlp.max(document.tlp),
            ..document
        })
    }
}

/// Parses a field of a JSON line. One that makes no sense is refused, since it may be a marking.
fn given<T>(
    value: Option<String>,
    field: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Cause> {
    let value = value.filter(|value| !value.trim().is_empty());
    let refuse = |value| Cause::BadLine(format!("{value:?} is not understood as its \"{field}\""));
    value
        .map(|value| parse(&value).ok_or_else(|| refuse(value)))
        .transpose()
}

pub(crate) fn has_extension(name: &str, extensions: &[&str]) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    extensions
        .iter()
        .any(|wanted| extension.eq_ignore_ascii_case(wanted))
}

fn refuse_other_formats(head: &[u8]) -> Result<(), Cause> {
    const SIGNATURES: [(&[u8], &str); 7] = [
        (b"PK\x03\x04", "a zip archive or an Office document"),
        (b"\xd0\xcf\x11\xe0", "an Office document"),
        (b"{\\rtf", "an RTF document"),
        (b"\x1f\x8b", "a gzip archive"),
        (b"\x89PNG", "a picture"),
        (b"\xff\xd8\xff", "a picture"),
        (b"GIF8", "a picture"),
    ];
    let format = SIGNATURES
        .iter()
        .find(|(signature, _)| head.starts_with(signature));
    format.map_or(Ok(()), |(_, name)| Err(Cause::Unsupported(name)))
}

fn decode(bytes: &[u8]) -> Cow<'_, str> {
    // The detector is slow, and would answer the same.
    if let Ok(text) = str::from_utf8(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes)) {
        return text.into();
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Allow).decode(bytes).0
}
