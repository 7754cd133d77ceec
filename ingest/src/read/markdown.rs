//! Reads Markdown by way of HTML, which it may contain.

use pulldown_cmark::{Options, Parser};

use super::{Document, html, plain, titles};
use crate::Cause;
use crate::text::clean;

pub(super) fn read(text: &str) -> Result<Document, Cause> {
    let text = clean(text);
    let (header, body) = plain::split_header(&text);
    let mut markup = String::new();
    pulldown_cmark::html::push_html(&mut markup, Parser::new_ext(body, Options::ENABLE_TABLES));
    let page = html::parse(&markup)?;
    let text = html::text_of(page.root());
    let heading = titles::tidy(&page.select_single("h1, h2").text());
    let title = (header.title)
        .or(heading.filter(|heading| !titles::is_furniture(heading)))
        .or_else(|| plain::title_of(&text));
    Ok(plain::with_title_line(Document {
        text,
        title,
        tlp: header.tlp.max(html::tlp(&page)),
        ..header
    }))
}
