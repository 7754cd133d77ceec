//! Reads a file's bytes as a document: clean text, with a title, a date and a marking.

mod archive;
mod contents;
mod dates;
mod docx;
mod format;
mod html;
mod json_lines;
mod markdown;
mod marking;
mod pdf;
mod plain;
mod titles;
mod worker;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::civil::Date;
use quipu_knowledge::Tlp;
use serde::Deserialize;
use serde_json::Value;

pub use self::contents::{Contents, Raw};
pub(crate) use self::format::decode;
use self::format::{Format, has_extension};
use self::worker::Workers;
pub use self::worker::serve_worker;
use crate::failure::contain;
use crate::limits::{TEXT_BYTES, WORKER_SECONDS};
use crate::{Cause, Warning};

/// A web page under a PDF's name, with less text than this, is a server's error message.
const ERROR_PAGE_BYTES: usize = 500;

/// Turns bytes into a [`Document`]: by default in this process, or else in worker processes.
///
/// In process, depth and work are bounded by the [`limits`](crate::limits) and a parser's panic is
/// caught. A worker also survives what those miss: a stack overflow, an abort or an endless loop
/// costs the one document. Clones share their workers.
#[derive(Clone, Debug)]
pub struct Reader {
    workers: Option<Arc<Workers>>,
    time_limit: Duration,
}

impl Default for Reader {
    fn default() -> Self {
        Self {
            workers: None,
            time_limit: Duration::from_secs(WORKER_SECONDS),
        }
    }
}

impl Reader {
    /// Parses all but plain text in processes of `program`, which calls [`serve_worker`] when it
    /// is given `args`. `quipu worker` is such a command.
    ///
    /// A process starts when a document finds none idle, and ends with the last clone of this.
    pub fn with_worker(
        program: impl Into<PathBuf>,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        let args = args.into_iter().map(Into::into).collect();
        Self {
            workers: Some(Arc::new(Workers::new(program.into(), args))),
            ..Self::default()
        }
    }

    /// Sets how long a worker has for one document.
    #[must_use]
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Reads one document. Its content decides the format, then `content_type`, which is an HTTP
    /// header's value, and then the extension of `name`.
    pub fn read(
        &self,
        name: &str,
        bytes: &[u8],
        content_type: Option<&str>,
    ) -> Result<Document, Cause> {
        let (format, bytes) = format::recognise(name, bytes, content_type)?;
        match &self.workers {
            Some(workers) if format != Format::Text => {
                workers.parse(format, name, &bytes, self.time_limit)
            }
            _ => Document::parse(format, name, &bytes),
        }
    }
}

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
    /// Reads a PDF, an HTML page, a DOCX, Markdown or text, in this process. The content decides
    /// which, and then the extension of `name`.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self, Cause> {
        Reader::default().read(name, bytes, None)
    }

    fn parse(format: Format, name: &str, bytes: &[u8]) -> Result<Self, Cause> {
        contain(|| Self::parse_or_panic(format, name, bytes))
    }

    fn parse_or_panic(format: Format, name: &str, bytes: &[u8]) -> Result<Self, Cause> {
        let text = || str::from_utf8(bytes).map_err(Cause::damaged);
        let mut document = match format {
            Format::Pdf => pdf::read(bytes),
            Format::Docx => docx::read(bytes),
            Format::Html => html::read(text()?),
            Format::Markdown => markdown::read(text()?),
            Format::Text => Ok(plain::read(text()?)),
        }?;
        if format == Format::Html
            && has_extension(name, &["pdf"])
            && document.text.len() < ERROR_PAGE_BYTES
        {
            return Err(Cause::damaged(
                "it is a short web page and no PDF (a failed download?)",
            ));
        }
        if !document.text.contains(char::is_alphanumeric) {
            return Err(Cause::Empty);
        }
        document.tlp = document.tlp.max(marking::strictest(&document.text));
        document.published = document
            .published
            .or_else(|| dates::dateline(&document.text))
            .or_else(|| dates::date_in_name(name));
        Ok(document.found_at(name))
    }

    /// Adds the marking that the path or URL of the document's source bears.
    pub(crate) fn found_at(mut self, source: &str) -> Self {
        self.tlp = self.tlp.max(marking::in_path(source));
        self
    }

    /// Whether a path or URL bears a marking or a date, which its document's bytes may lack.
    pub(crate) fn is_described_by(source: &str) -> bool {
        marking::in_path(source).is_some() || dates::date_in_name(source).is_some()
    }

    /// Takes text exactly as it is, such as the stored text of a report.
    pub fn from_text(text: String) -> Self {
        Self {
            tlp: marking::strictest(&text),
            text,
            ..Self::default()
        }
    }

    pub(crate) fn from_json_line(line: &[u8]) -> Result<Self, Cause> {
        #[derive(Deserialize)]
        struct Line {
            text: String,
            #[serde(default, alias = "Title")]
            title: Value,
            #[serde(default, alias = "Published")]
            published: Value,
            #[serde(default, alias = "TLP", alias = "Tlp")]
            tlp: Value,
        }

        if !line.starts_with(b"{") {
            return Err(Cause::BadLine("it does not begin with `{`".into()));
        }
        let line: Line =
            serde_json::from_slice(line).map_err(|error| Cause::BadLine(error.to_string()))?;
        Cause::check(line.text.len(), TEXT_BYTES, "bytes of text")?;
        let title = given(line.title, "title", |title| Some(title.to_owned()))?;
        let published = given(line.published, "published", dates::first_date)?;
        let tlp = given(line.tlp, "tlp", |level| {
            marking::strictest(&format!("TLP:{level}"))
        })?;
        let document = Self::from_text(line.text);
        Ok(Self {
            tlp: tlp
                .max(document.tlp)
                .max(title.as_deref().and_then(marking::strictest)),
            title,
            published,
            ..document
        })
    }
}

/// Parses a field of a JSON line. One that makes no sense is refused, since it may be a marking.
fn given<T>(
    value: Value,
    field: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Cause> {
    if value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty()) {
        return Ok(None);
    }
    let parsed = value.as_str().and_then(parse).map(Some);
    parsed.ok_or_else(|| Cause::BadField {
        field,
        value: format!("{:.80}", value.to_string()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_json_line_loses_no_marking_and_names_a_bad_field() {
        let read = |rest| Document::from_json_line(format!(r#"{{"text": {rest}}}"#).as_bytes());
        for rest in [r#""a", "TLP": "red""#, r#""a", "title": "[TLP:RED] b""#] {
            assert_eq!(read(rest).unwrap().tlp, Some(Tlp::Red));
        }
        let bad = read(r#""a", "published": 1614729600"#);
        assert!(matches!(
            bad,
            Err(Cause::BadField {
                field: "published",
                ..
            })
        ));
    }
}
