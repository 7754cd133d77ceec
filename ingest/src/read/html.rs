//! Reads the article of a web page, with its tables and without what surrounds it.

use std::sync::LazyLock;

use dom_query::NodeRef;
use dom_smoothie::Readability;
use regex::Regex;
use rustc_hash::FxHashSet;

use super::{Document, dates, marking, plain, titles};
use crate::Cause;
use crate::limits::HTML_DEPTH;
use crate::text::{clean, pattern};

/// Elements that hold nothing of the article.
const FURNITURE: &str = "script:not([type='application/ld+json']), style, noscript, template, svg, iframe, \
    button, select, nav, [role=navigation], [role=contentinfo]";
const BLOCKS: [&str; 24] = [
    "p",
    "div",
    "br",
    "hr",
    "li",
    "dt",
    "dd",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "pre",
    "ul",
    "ol",
    "table",
    "caption",
    "section",
    "article",
    "header",
    "blockquote",
    "figure",
    "figcaption",
];

pub(super) fn read(markup: &str) -> Result<Document, Cause> {
    let page = parse(markup)?;
    page.select(FURNITURE).remove();
    let whole_text = text_of(page.root());
    remove_related_links(&page);
    let heading = main_heading(&page);
    let time = page.select_single("time");
    let time = time.attr("datetime").unwrap_or_else(|| time.text());

    let article =
        Readability::with_document(page.clone(), None, None).and_then(|mut reader| reader.parse());
    let article = article.map_err(|_| Cause::Empty)?;
    let core = text_of(dom_query::Document::from(article.content).root());
    let text = whole_article(&page, &core)
        .filter(|whole| whole.len() > core.len())
        .unwrap_or(core);
    let title = heading.or_else(|| titles::tidy(&article.title));
    // The date and the marking often stand just outside the article.
    let from_title = title
        .as_ref()
        .and_then(|title| whole_text.find(&format!("\n{title}\n")));
    let published = (article
        .published_time
        .as_deref()
        .and_then(dates::first_date))
    .or_else(|| dates::dateline(&whole_text[from_title.unwrap_or(0)..]))
    .or_else(|| dates::first_date(&time));
    let tlp = marking::strictest(&whole_text);
    Ok(plain::with_title_line(Document {
        text,
        title,
        published,
        tlp,
        ..Document::default()
    }))
}

/// The text of the element that holds `core` and its heading.
///
/// Readability finds where the article is, but keeps only its best section when it has several, and
/// drops tables of indicators for their lack of prose.
fn whole_article(page: &dom_query::Document, core: &str) -> Option<String> {
    let longest = core.lines().max_by_key(|line| line.len())?;
    let paragraphs = page.select("p");
    let mut paragraphs = paragraphs.nodes().iter().filter(|paragraph| {
        paragraph
            .normalized_char_count()
            .abs_diff(longest.chars().count())
            < 20
    });
    let anchor = paragraphs.find(|&&paragraph| text_of(paragraph) == longest)?;
    let ancestors = anchor.ancestors(None);
    let mut containers = ancestors.iter().take_while(|node| !node.has_name("body"));
    let holds_heading =
        |node: &&NodeRef<'_>| node.descendants_it().any(|inner| inner.has_name("h1"));
    let container =
        containers.find(|node| is_one_of(node, &["article", "main"]) || holds_heading(node))?;

    static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(?:related|sidebar|side|widget|comments?|share|sharing|social|footer|menu|breadcrumbs?|cookie|newsletter|subscribe|promo|teaser|author|bio|tags|pagination|recommended|cards?)(?:\b|_)",
        )
    });
    let is_aside = |node: &NodeRef<'_>| {
        let is_marked = [node.class(), node.id_attr()]
            .iter()
            .flatten()
            .any(|names| ASIDE.is_match(names));
        let is_links = is_one_of(node, &["ul", "ol", "h2", "h3", "h4", "h5"]) && {
            let linked: usize = node
                .find(&["a"])
                .iter()
                .map(NodeRef::normalized_char_count)
                .sum();
            linked * 10 > node.normalized_char_count() * 8 && node.text().trim().contains(' ')
        };
        is_one_of(node, &["aside", "footer", "form", "article"])
            || is_marked && !is_one_of(node, &["span", "code", "td", "tr"])
            || is_links
    };
    let mut pending = container.element_children();
    while let Some(node) = pending.pop() {
        if is_aside(&node)
            && node.id != anchor.id
            && ancestors.iter().all(|ancestor| ancestor.id != node.id)
        {
            node.remove_from_parent();
        } else {
            pending.extend(node.element_children());
        }
    }
    // Bylines, buttons and teasers gather at the two ends, and are short.
    let whole = text_of(*container);
    let known: FxHashSet<_> = core.lines().collect();
    let is_content = |line: &&str| {
        known.contains(line)
            || line.len() > 160
            || line.contains("[.]")
            || line
                .split(|c: char| !c.is_ascii_hexdigit())
                .any(|run| run.len() >= 32)
    };
    let lines: Vec<_> = whole.lines().collect();
    Some(lines[lines.iter().position(is_content)?..=lines.iter().rposition(is_content)?].join("\n"))
}

/// Parses markup, unless it is so deep that parsing would take quadratic time.
pub(super) fn parse(markup: &str) -> Result<dom_query::Document, Cause> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"</?[a-zA-Z][a-zA-Z0-9-]*"));
    const NEVER_NEST: &str = "a area base br circle col dt embed hr img input line link meta option p param path polygon rect source stop tbody thead track use wbr";
    const CLOSE_THEMSELVES: &str = "li dd td th tr";
    const SCOPES: &str = "ul ol dl table li dd";
    let is_in =
        |names: &str, tag: &str| names.split(' ').any(|name| name.eq_ignore_ascii_case(tag));
    let mut open: Vec<&str> = Vec::new();
    for tag in TAG.find_iter(markup).map(|tag| &tag.as_str()[1..]) {
        let name = tag.trim_start_matches('/');
        let is_end = name.len() < tag.len();
        if is_end || is_in(CLOSE_THEMSELVES, name) {
            let last = open.iter().rposition(|open| {
                open.eq_ignore_ascii_case(name) || !is_end && is_in(SCOPES, open)
            });
            open.truncate(
                last.filter(|&last| open[last].eq_ignore_ascii_case(name))
                    .unwrap_or(open.len()),
            );
        }
        if !is_end && !is_in(NEVER_NEST, name) {
            open.push(name);
            Cause::check(open.len(), HTML_DEPTH, "nested elements")?;
        }
    }
    Ok(dom_query::Document::from(markup))
}

/// The `h1` that the page's `title` repeats, which lacks the site's name.
fn main_heading(page: &dom_query::Document) -> Option<String> {
    let title = titles::tidy(&page.select_single("title").text())?;
    let headings = page
        .select("h1")
        .iter()
        .filter_map(|heading| titles::tidy(&heading.text()));
    headings
        .filter(|heading| title.contains(heading) && heading.len() * 3 > title.len())
        .max_by_key(String::len)
}

/// Removes the lists of other articles, which name threats that this one does not.
fn remove_related_links(page: &dom_query::Document) {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^\s*(?:(?:related|recent|latest|popular|similar|recommended|more) (?:posts?|articles?|content|stories|blogs?|blog posts|news|reading)|you (?:may|might) also .{0,30}|read next|related):?\s*$",
        )
    });
    for heading in page.select("h2, h3, h4, h5, h6").nodes() {
        if HEADING.is_match(&heading.text()) {
            while let Some(following) = heading.next_sibling() {
                following.remove_from_parent();
            }
            heading.remove_from_parent();
        }
    }
}

/// The text under `root`: a line for each block or table row, and a tab between cells.
pub(super) fn text_of(root: NodeRef<'_>) -> String {
    let mut text = String::new();
    let (mut rows, mut preformatted) = (0, 0);
    let mut pending = vec![(root, true)];
    while let Some((node, entering)) = pending.pop() {
        if node.is_text() {
            let words = node.text();
            text.extend(words.chars().map(|c| {
                if preformatted == 0 && c.is_ascii_whitespace() {
                    ' '
                } else {
                    c
                }
            }));
            continue;
        }
        let step = if entering { 1 } else { -1 };
        match node.node_name().as_deref().unwrap_or_default() {
            "head" | "script" | "style" => continue,
            "td" | "th" => text.push('\t'),
            // A table that lays out the page has no rows to keep together.
            "tr" if node.descendants_it().nth(100).is_none()
                && node.normalized_char_count() < 2_000 =>
            {
                rows += step;
                text.push('\n');
            }
            name if name == "tr" || BLOCKS.contains(&name) => {
                preformatted += if name == "pre" { step } else { 0 };
                text.push(if rows > 0 { '\t' } else { '\n' });
            }
            _ => {}
        }
        if entering {
            pending.push((node, false));
            pending.extend(node.children_it(true).map(|child| (child, true)));
        }
    }
    let text = clean(&text);
    let lines = text
        .lines()
        .map(crate::text::lines::squeeze)
        .filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join("\n")
}

fn is_one_of(node: &NodeRef<'_>, names: &[&str]) -> bool {
    names.iter().any(|name| node.has_name(name))
}
