//! Tells a document's format from its bytes and its name, and turns those of text into UTF-8.

use std::borrow::Cow;
use std::sync::LazyLock;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::Cause;
use crate::limits::{SOURCE_BYTES, TEXT_BYTES};
use crate::text::pattern;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
pub(super) const ZIP: &[u8] = b"PK\x03\x04";
pub(super) const GZIP: &[u8] = b"\x1f\x8b\x08";

/// The start of a text that is searched for signs of its format.
const OPENING_BYTES: usize = 16 << 10;

/// A format that has a reader.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Format {
    Pdf,
    Docx,
    Html,
    Markdown,
    Text,
}

/// A document's format, and the bytes for its reader: in UTF-8, unless it is a PDF or a DOCX.
pub(super) fn recognise<'a>(
    name: &str,
    bytes: &'a [u8],
    content_type: Option<&str>,
) -> Result<(Format, Cow<'a, [u8]>), Cause> {
    Cause::check(bytes.len(), SOURCE_BYTES, "bytes")?;
    let content_type = content_type.unwrap_or_default().to_ascii_lowercase();
    let is_declared = |subtype: &str, extensions: &[&str]| {
        let media_type = content_type.split(';').next().unwrap_or_default();
        media_type.contains(subtype) || has_extension(name, extensions)
    };
    if bytes.starts_with(ZIP) {
        return Ok((Format::Docx, bytes.into()));
    }
    refuse_other_formats(bytes)?;
    if is_pdf(bytes, is_declared("/pdf", &["pdf"])) {
        return Ok((Format::Pdf, bytes.into()));
    }

    if bytes.len() > TEXT_BYTES {
        refuse_binary(&decode(&bytes[..OPENING_BYTES], None))?;
    }
    Cause::check(bytes.len(), TEXT_BYTES, "bytes of text")?;
    let charset = content_type.split("charset=").nth(1).and_then(|rest| {
        Encoding::for_label_no_replacement(rest.split(';').next()?.trim_matches('"').as_bytes())
    });
    let text = without_colours(decode(bytes, charset));
    let opening = text.trim_start();
    let opening = &opening[..opening.floor_char_boundary(OPENING_BYTES)];
    refuse_binary(opening)?;

    let is_markdown = is_declared("markdown", &["md", "markdown"]);
    let format = if is_feed(opening) {
        return Err(Cause::Unsupported("a feed, which is read from its URL"));
    } else if is_page(opening) && !is_markdown
        || is_declared("html", &["html", "htm", "xhtml"]) && opening.contains('<')
    {
        Format::Html
    } else if opening.starts_with("<?xml") || opening.starts_with("<svg") {
        return Err(Cause::Unsupported("XML"));
    } else if is_json(opening) || is_declared("/json", &["json"]) {
        return Err(Cause::Unsupported(
            "JSON with no \"text\" on its first line (`import` reads STIX and MISP)",
        ));
    } else if is_mail(opening) {
        return Err(Cause::Unsupported(
            "an e-mail or an MHTML page (save its body or attachment)",
        ));
    } else if is_markdown || looks_like_markdown(opening) && !has_extension(name, &["txt"]) {
        Format::Markdown
    } else if has_extension(name, &["pdf", "docx"]) && !opening.is_empty() {
        return Err(Cause::damaged("it does not begin as its format does"));
    } else {
        Format::Text
    };
    let bytes = match text {
        Cow::Borrowed(text) => text.as_bytes().into(),
        Cow::Owned(text) => text.into_bytes().into(),
    };
    Ok((format, bytes))
}

/// Whether a path or URL ends in one of `extensions`, in any letter case, with or without `.gz`.
pub(super) fn has_extension(name: &str, extensions: &[&str]) -> bool {
    let mut parts = name.rsplit('.').take(name.matches('.').count());
    let extension = parts.find(|part| !part.eq_ignore_ascii_case("gz"));
    extension.is_some_and(|found| {
        extensions
            .iter()
            .any(|wanted| found.eq_ignore_ascii_case(wanted))
    })
}

/// Turns bytes into text. A byte-order mark outranks `declared`, which outranks a guess.
pub(crate) fn decode<'a>(bytes: &'a [u8], declared: Option<&'static Encoding>) -> Cow<'a, str> {
    // The detector is slow, and would answer the same.
    if declared.is_none_or(Encoding::is_ascii_compatible)
        && let Ok(text) = str::from_utf8(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes))
    {
        return text.into();
    }
    let encoding = declared.unwrap_or_else(|| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, true);
        detector.guess(None, Utf8Detection::Allow)
    });
    encoding.decode(bytes).0
}

/// Text that was saved from a terminal holds the codes for its colours.
fn without_colours(text: Cow<'_, str>) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;]*m"));
    if text.contains('\x1b') {
        COLOUR.replace_all(&text, "").into_owned().into()
    } else {
        text
    }
}

/// A PDF's header may follow some junk, but a text may also quote one.
fn is_pdf(bytes: &[u8], is_declared: bool) -> bool {
    let head = &bytes[..bytes.len().min(1024)];
    let tail = &bytes[bytes.len().saturating_sub(1024)..];
    let has = |bytes, word: &[u8]| memchr::memmem::find(bytes, word).is_some();
    head.trim_ascii_start().starts_with(b"%PDF-")
        || has(head, b"%PDF-") && (is_declared || has(tail, b"startxref"))
}

fn is_page(opening: &str) -> bool {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i-u)<(?:!doctype html|html|head|body|meta)\b|</(?:p|div|h[1-6]|table)>")
    });
    opening.starts_with('<') && TAG.is_match(opening)
}

fn is_feed(opening: &str) -> bool {
    let tags = opening.split('<').skip(1);
    let root = tags.into_iter().find(|tag| !tag.starts_with(['?', '!']));
    opening.starts_with('<')
        && root.is_some_and(|tag| tag.starts_with("rss") || tag.starts_with("feed"))
}

/// Whether a text opens with MIME's headers. Its encoded body would give false indicators.
fn is_mail(opening: &str) -> bool {
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:[A-Za-z][A-Za-z0-9-]*:|From |[ \t])"));
    let mut headers = opening.lines().take_while(|line| HEADER.is_match(line));
    headers.any(|line| {
        let name = line
            .split(':')
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        matches!(&name[..], "mime-version" | "content-transfer-encoding")
    })
}

fn is_json(opening: &str) -> bool {
    let rest = opening.strip_prefix('[').unwrap_or(opening).trim_start();
    rest.strip_prefix('{')
        .is_some_and(|rest| rest.trim_start().starts_with('"'))
}

/// A `#` may as well open a comment in a list of indicators, so a second kind of mark is needed.
fn looks_like_markdown(opening: &str) -> bool {
    let has_heading = opening
        .lines()
        .any(|line| line.starts_with('#') && line.trim_start_matches('#').starts_with(' '));
    has_heading
        && (opening.starts_with("---")
            || ["](", "**", "```", "|--", "| --", "|:-", "\n## "]
                .iter()
                .any(|mark| opening.contains(mark)))
}

fn refuse_binary(opening: &str) -> Result<(), Cause> {
    if opening.chars().take(4096).filter(|&c| c < '\t').count() > 8 {
        return Err(Cause::Unsupported(
            "a binary file, or UTF-16 with no byte-order mark",
        ));
    }
    Ok(())
}

fn refuse_other_formats(bytes: &[u8]) -> Result<(), Cause> {
    const SIGNATURES: [(&[u8], &str); 11] = [
        (b"PK\x05\x06", "an empty zip archive"),
        (
            b"\xd0\xcf\x11\xe0",
            "an Office document that is older than DOCX or locked with a password",
        ),
        (b"{\\rtf", "an RTF document"),
        (GZIP, "a gzip archive"),
        (b"7z\xbc\xaf", "a 7z archive, not a zip or tar.gz"),
        (b"Rar!\x1a", "a RAR archive, not a zip or tar.gz"),
        (b"\xfd7zXZ", "an xz archive, not a zip or tar.gz"),
        (b"BZh91AY", "a bzip2 archive, not a zip or tar.gz"),
        (b"\x89PNG", "a picture"),
        (b"\xff\xd8\xff", "a picture"),
        (b"GIF8", "a picture"),
    ];
    let format = SIGNATURES
        .iter()
        .find(|(signature, _)| bytes.starts_with(signature));
    format.map_or(Ok(()), |(_, name)| Err(Cause::Unsupported(name)))
}
