//! Reads plain text, and the `key: value` header that text and Markdown may open with.

use super::{Document, dates, marking, titles};
use crate::text::{clean, lines};

/// How many lines of menu may come before a title.
const TITLE_REACH: usize = 600;
/// A line this long is a paragraph.
const PARAGRAPH_BYTES: usize = 170;
/// How many signs of a title a line must show, as [`title_of`] weighs them.
const LEAST_SIGNS: i32 = 6;

pub(super) fn read(text: &str) -> Document {
    let text = clean(text);
    let (header, body) = split_header(&text);
    let text = lines::reflow_text(body);
    let title = header.title.clone().or_else(|| title_of(&text));
    with_title_line(Document {
        published: (header.published).or_else(|| dates::near_title(&text, title.as_deref())),
        text,
        title,
        ..header
    })
}

/// Cleans text that has a line for each paragraph, and drops its blank lines.
pub(super) fn tidy(text: &str) -> String {
    let text = clean(text);
    let lines = text.lines().filter(|line| !line.trim_ascii().is_empty());
    lines.map(lines::squeeze).collect::<Vec<_>>().join("\n")
}

/// The line that is most like a title: first or underlined, beside a date, and just above the
/// prose. A page that was saved as text may have a long menu before it.
pub(super) fn title_of(text: &str) -> Option<String> {
    let lines: Vec<_> = text.lines().take(TITLE_REACH).map(str::trim).collect();
    let is_paragraph =
        |line: &str| line.len() > PARAGRAPH_BYTES || line.len() > 70 && line.ends_with('.');
    let (mut best, mut paragraphs) = (None, 0);
    for (index, line) in lines.iter().enumerate() {
        paragraphs += i32::from(line.len() > PARAGRAPH_BYTES && line.ends_with('.'));
        if paragraphs > 3 {
            break;
        }
        let Some(title) =
            titles::tidy(line).filter(|title| titles::is_plausible(title) && !line.contains('\t'))
        else {
            continue;
        };
        let (above, below) = (&lines[..index], &lines[index + 1..]);
        let is_underlined = |mark| below.first().is_some_and(|next| next.starts_with(mark));
        let is_dated = |reach| {
            let mut beside = above.iter().rev().take(2).chain(below.iter().take(reach));
            beside.any(|line| dates::dateline(line).is_some())
        };
        let is_first = above.iter().all(|line| titles::is_furniture(line));
        let signs = [
            (is_first, 5),
            (is_underlined("==="), 3),
            (is_underlined("---"), 1),
            (is_dated(3), 1),
            (is_dated(10), 2),
            (below.iter().take(15).any(|line| is_paragraph(line)), 2),
            (lines.len() < 10 && !below.is_empty(), 1),
            (title.split(' ').count() >= 3, 1),
            (titles::is_series(&title), -2),
        ];
        let signs = signs.iter().filter(|(is_shown, _)| *is_shown);
        let weight = signs.map(|(_, weight)| weight).sum::<i32>() - paragraphs;
        if weight >= best.as_ref().map_or(LEAST_SIGNS, |(most, _)| most + 1) {
            let is_rest = |next: &&&str| {
                next.starts_with(char::is_lowercase) && next.len() < 80 && !next.ends_with('.')
            };
            let rest = below
                .first()
                .filter(is_rest)
                .filter(|next| !titles::is_furniture(next));
            best = Some((
                weight,
                rest.map_or(title.clone(), |rest| format!("{title} {rest}")),
            ));
        }
    }
    best.map(|(_, title)| title)
}

/// Puts the title first if the text lacks it, since it often names the report's subject.
pub(super) fn with_title_line(mut document: Document) -> Document {
    let opening = &document.text[..document.text.floor_char_boundary(1_000)];
    if let Some(title) = &document.title
        && !document.text.is_empty()
        && !document.text.contains(title)
        && !titles::key(opening).contains(&titles::key(title))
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
