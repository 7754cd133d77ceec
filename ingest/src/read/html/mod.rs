//! Reads the article of a web page, with its tables and without what surrounds it.

mod article;
mod tree;

use std::sync::LazyLock;

use dom_query::Document as Page;
use dom_smoothie::Readability;
use jiff::civil::Date;
use quipu_knowledge::Tlp;
use regex::Regex;

pub(super) use self::tree::{parse, text_of};
use super::{Document, dates, marking, plain, titles};
use crate::Cause;
use crate::text::pattern;

/// Elements that hold nothing of the article.
const FURNITURE: &str = "script:not([type='application/ld+json']), style, noscript, template, svg, iframe, \
    button, select, nav, [role=navigation], [role=contentinfo]";
/// The search for the article goes over a node again for each of its ancestors. A page that would
/// take more such visits than this is a dump of data, and is taken whole.
const MOST_VISITS: usize = 2_000_000;
/// Text of this many bytes takes as long to visit as a node.
const BYTES_A_VISIT: usize = 50;

pub(super) fn read(markup: &str) -> Result<Document, Cause> {
    let page = parse(markup)?;
    let tlp = tlp(&page);
    page.select(FURNITURE).remove();
    let whole_text = text_of(page.root());
    let visits = tree::walk(page.root()).map(|(node, depth)| {
        let bytes = if node.is_text() { node.text().len() } else { 0 };
        depth * (1 + bytes / BYTES_A_VISIT)
    });
    let is_ordinary = visits.sum::<usize>() <= MOST_VISITS;

    let mut title = titles::tidy(&page.select_single("title").text());
    let mut published = None;
    let mut found = None;
    let (stored_date, time) = (stored_date(&page), time(&page));
    if is_ordinary {
        article::remove_related(&page);
        let reader = Readability::with_document(page.clone(), None, None);
        if let Ok(article) = reader.and_then(|mut reader| reader.parse()) {
            title = self::title(&page, &article.title, article.site_name.as_deref());
            published = article
                .published_time
                .as_deref()
                .and_then(dates::first_date);
            let core = text_of(parse(&with_table(&article.content))?.root());
            let whole =
                article::around(&page, &core).filter(|whole| whole.len() * 10 > core.len() * 9);
            found = Some(article::without_trimmings(&whole.unwrap_or(core)));
        }
    }
    let published = (published.or(stored_date))
        .or_else(|| dates::near_title(&whole_text, title.as_deref()))
        .or(time);
    Ok(plain::with_title_line(Document {
        text: found.unwrap_or(whole_text),
        title,
        published,
        tlp,
        warnings: Vec::new(),
    }))
}

/// Rows parse as rows only in a table, which Readability leaves behind when it picks a part of one.
fn with_table(markup: &str) -> String {
    let first_row = markup
        .find("<tr")
        .filter(|&at| !markup[..at].contains("<table"));
    let (before, rows) = markup.split_at(first_row.unwrap_or(markup.len()));
    format!("{before}{}{rows}", first_row.map_or("", |_| "<table>"))
}

/// The page's marking, which may be in a banner, a footer, a badge or its metadata.
pub(super) fn tlp(page: &Page) -> Option<Tlp> {
    let labels = page
        .select("img[alt], meta[content], title")
        .iter()
        .map(|element| {
            let parts = ["name", "content", "alt"].map(|name| element.attr(name));
            let parts: Vec<_> = parts.iter().flatten().map(|part| &part[..]).collect();
            format!("{} {}\n", parts.join(" "), element.immediate_text())
        });
    marking::strictest(&labels.collect::<String>()).max(marking::strictest(&text_of(page.root())))
}

/// The heading that the page's metadata repeats, or else that without the site's name.
fn title(page: &Page, stored: &str, site: Option<&str>) -> Option<String> {
    let tab = page.select_single("title").text();
    let keys = [stored, &tab].map(titles::key);
    let site_key = site.map(titles::key);
    let headings = page.select("h1, h2, h3");
    let headings = headings.iter().take(200).filter_map(|heading| {
        let text = titles::tidy(&heading.text())?;
        let key = titles::key(&text);
        let holder = keys.iter().find(|whole| whole.contains(&key))?;
        // A site's name mostly comes last.
        let rank = (holder.starts_with(&key), key.len());
        (key.len() * 3 > holder.len() && Some(&key) != site_key.as_ref()).then_some((rank, text))
    });
    let first_heading = || titles::tidy(&page.select_single("h1").text());
    let without_site = site.and_then(|site| stored.strip_suffix(site));
    let stored = without_site.map_or(stored, |rest| {
        rest.trim_end_matches([' ', '-', '–', '—', '|', ':'])
    });
    (headings.max().map(|(_, text)| text))
        .or_else(|| titles::tidy(stored).filter(|stored| stored.contains(' ')))
        .or_else(first_heading)
        .or_else(|| titles::tidy(stored))
}

/// The date in metadata that is named for publication, under a name that Readability does not know.
fn stored_date(page: &Page) -> Option<Date> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u)publish|pubdate|release|issued|^(?:dc\.)?date$"));
    page.select("meta, [itemprop]").iter().find_map(|element| {
        let mut names = ["name", "property", "itemprop"]
            .into_iter()
            .filter_map(|key| element.attr(key));
        names.find(|name| NAME.is_match(name))?;
        let value = element.attr("content").or_else(|| element.attr("datetime"));
        dates::first_date(&value.unwrap_or_else(|| element.immediate_text()))
    })
}

fn time(page: &Page) -> Option<Date> {
    let time = page.select_single("time");
    dates::first_date(&time.attr("datetime").unwrap_or_else(|| time.text()))
}
