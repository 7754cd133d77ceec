//! Reads plain text, and the `key: value` header that text and Markdown may open with.

use super::{Document, dates, marking, titles};
use crate::text::{clean, lines};

/// How many lines of menu may come before an underlined title.
const TITLE_REACH: usize = 150;

pub(super) fn read(text: &str) -> Document {
    let text = clean(text);
    let (header, body) = split_header(&text);
    let text = lines::reflow_text(body);
    let title = header
        .title
        .clone()
        .or_else(|| underlined_heading(&text))
        .or_else(|| opening_title(&text));
    with_title_line(Document {
        text,
        title,
        ..header
    })
}

/// The first line, if it looks like a title.
pub(super) fn opening_title(text: &str) -> Option<String> {
    let first = text.lines().next()?;
    titles::tidy(first).filter(|_| titles::is_plausible(first))
}

fn underlined_heading(text: &str) -> Option<String> {
    let lines = text.lines().take(TITLE_REACH);
    let mut headings = lines
        .clone()
        .zip(lines.skip(1))
        .filter(|(_, next)| next.starts_with("==="));
    headings.find_map(|(heading, _)| titles::tidy(heading))
}

/// Puts the title first if the text lacks it, since it often names the report's subject.
pub(super) fn with_title_line(mut document: Document) -> Document {
    if let Some(title) = &document.title
        && !document.text.is_empty()
        && !document.text.contains(title)
    {
        document.text.insert_str(0, &format!("{title}\n"));
    }
    document
}

/// Splits off front matter between `---` lines, or a header whose first line is `title: …`.
pub(super) fn split_header(text: &str) -> (Document, &str) {
    let start = text.trim_start();
    let split = match start.strip_prefix("---\n") {
        Some(rest) => rest
            .split_once("\n---")
            .filter(|(header, _)| header.contains(": ")),
        None if start.starts_with("title:") => start
            .split_once("\n\n")
            .filter(|(header, _)| header.lines().all(|line| line.contains(": "))),
        None => None,
    };
    let Some((header, body)) = split else {
        return (Document::default(), text);
    };
    let field = |keys: &[&str]| {
        let mut fields = header.lines().filter_map(|line| line.split_once(':'));
        let (_, value) =
            fields.find(|(key, _)| keys.iter().any(|wanted| key.eq_ignore_ascii_case(wanted)))?;
        let value = value.trim();
        Some(
            ['"', '\'']
                .iter()
                .find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote))
                .unwrap_or(value),
        )
    };
    let document = Document {
        title: field(&["title"]).and_then(titles::tidy),
        published: field(&["date", "published"]).and_then(dates::first_date),
        tlp: marking::strictest(&header.replace(['"', '\''], "")),
        ..Document::default()
    };
    (document, body)
}
