//! Tells a page's article from its menus, its footer and its lists of other articles.

use std::sync::LazyLock;

use dom_query::{Document as Page, NodeRef};
use regex::Regex;
use rustc_hash::FxHashSet;

use super::tree::{is_one_of, text_of, walk};
use crate::text::pattern;

const HEADINGS: [&str; 6] = ["h1", "h2", "h3", "h4", "h5", "h6"];
/// A longer line is a paragraph.
const LONG_LINE: usize = 160;
/// Links make up this much of a list of teasers, and less of a section on "related samples".
const LEAST_TEASER_LINKS: f64 = 0.08;
/// What follows an article, such as a note on its author, is at most this long.
const LONGEST_TAIL: usize = 1_500;

fn is_marked(node: &NodeRef<'_>, names: &Regex) -> bool {
    let marks = [node.class(), node.id_attr()];
    marks.iter().flatten().any(|mark| names.is_match(mark))
}

fn holds_title(node: &NodeRef<'_>) -> bool {
    node.descendants_it().any(|inner| inner.has_name("h1"))
}

fn linked_share(node: &NodeRef<'_>) -> f64 {
    let links = node.descendants_it().filter(|inner| inner.has_name("a"));
    let linked: usize = links.map(|link| link.normalized_char_count()).sum();
    linked as f64 / node.normalized_char_count().max(1) as f64
}

/// Removes lists of other articles, comments, biographies and hidden text, which name threats
/// that the article does not.
pub(super) fn remove_related(page: &Page) {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u)related|recommended|read-?next|more-stories|(?:recent|popular|latest)[-_]?posts|post-nav|prev-?next|\bcomments\b",
        )
    });
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)^\s*(?:(?:related|recent|latest|popular|similar|recommended|more|other|featured|trending) ",
            r"(?:posts?|articles?|content|stories|blogs?|blog posts|news|reading|research|reports)",
            r"|you (?:may|might) (?:also|like|be interested)[a-z ]{0,30}|read (?:next|also)|more from [a-z ]{1,30}",
            r"|recommended for you|related)[:.]*\s*$",
        ))
    });
    let page_length = page.root().normalized_char_count();
    let nodes: Vec<_> = walk(page.root()).map(|(node, _)| node).collect();
    for node in nodes {
        let is_teasers = || is_marked(&node, &NAME) && linked_share(&node) > LEAST_TEASER_LINKS;
        let is_other_matter = || {
            is_one_of(&node, &["div", "section", "ul", "ol", "p"])
                && (is_teasers() || is_biography(&node))
                && node.normalized_char_count() * 2 < page_length
                && !holds_title(&node)
        };
        if node.is_text() && HEADING.is_match(&node.text()) {
            remove_section(node);
        } else if (is_hidden(&node) || is_other_matter()) && !has_indicator(&text_of(node)) {
            node.remove_from_parent();
        }
    }
}

/// Whether `node` is short and not shown. What is long may be a folded part of the article.
fn is_hidden(node: &NodeRef<'_>) -> bool {
    static STYLE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u)display: *none|visibility: *hidden"));
    (node.has_attr("hidden")
        || node
            .attr("style")
            .is_some_and(|style| STYLE.is_match(&style)))
        && !is_one_of(node, &["html", "body"])
        && node.normalized_char_count() < LONGEST_TAIL
}

/// Whether `node` is a few words on an author, beside a portrait.
fn is_biography(node: &NodeRef<'_>) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern("(?i-u)author"));
    is_marked(node, &NAME)
        && node.normalized_char_count() < LONGEST_TAIL
        && node.descendants_it().any(|inner| inner.has_name("img"))
}

/// Removes the heading whose text is `words`, and what lies under it.
fn remove_section(words: NodeRef<'_>) {
    let length = words.normalized_char_count();
    let wrappers = words.ancestors_it(Some(6));
    let wrappers: Vec<_> = wrappers
        .take_while(|node| node.descendants_it().nth(20).is_none())
        .take_while(|node| node.normalized_char_count() <= length + 2)
        .collect();
    let is_inline = |node: &NodeRef<'_>| is_one_of(node, &["a", "li", "td", "th"]);
    let Some(heading) = wrappers.last().filter(|_| !wrappers.iter().any(is_inline)) else {
        return;
    };
    let is_heading = wrappers.iter().any(|node| is_one_of(node, &HEADINGS));
    let is_words = |node: NodeRef<'_>| node.is_text() && !node.text().trim().is_empty();
    if !is_heading && heading.next_sibling().is_some_and(is_words) {
        return;
    }
    // Such a list may interrupt the article, whose prose then goes on.
    let mut may_go_on = !is_heading;
    while let Some(following) = heading.next_sibling() {
        // A teaser's heading is a link, and the next section's is not.
        let goes_on = is_one_of(&following, &HEADINGS) || may_go_on && following.has_name("p");
        if goes_on && linked_share(&following) < 0.5 || has_indicator(&text_of(following)) {
            break;
        }
        may_go_on |= is_one_of(&following, &["ul", "ol"]);
        following.remove_from_parent();
    }
    heading.remove_from_parent();
}

fn has_indicator(text: &str) -> bool {
    static INDICATOR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\[\.\]|hxxp|\b[0-9a-fA-F]{32}|\b\d+\.\d+\.\d+\.\d+\b"));
    INDICATOR.is_match(text)
}

/// The text of the element that holds `core` and its heading.
///
/// Readability finds where the article is, but keeps only its best section when it has several, and
/// drops tables of indicators for their lack of prose.
pub(super) fn around(page: &Page, core: &str) -> Option<String> {
    let is_shown = |node: &NodeRef<'_>| node.parent().is_some_and(|up| !up.has_name("script"));
    let texts = walk(page.body()?).map(|(node, _)| node);
    let mut texts: Vec<_> = texts
        .filter(|node| node.is_text() && is_shown(node))
        .collect();
    texts.sort_by_cached_key(|node| std::cmp::Reverse(node.normalized_char_count()));
    let anchor = texts
        .iter()
        .take(200)
        .find(|&&node| core.contains(&text_of(node)))?;
    let ancestors = anchor.ancestors(None);
    let is_container =
        |node: &&NodeRef<'_>| is_one_of(node, &["article", "main", "body"]) || holds_title(node);
    let container = ancestors.iter().find(is_container)?;

    let known: FxHashSet<_> = core.lines().collect();
    let path: FxHashSet<_> = ancestors.iter().map(|node| node.id).collect();
    let mut pending = container.element_children();
    while let Some(node) = pending.pop() {
        if !path.contains(&node.id) && is_aside(&node, &known) {
            node.remove_from_parent();
        } else {
            pending.extend(node.element_children());
        }
    }
    // Bylines, buttons and teasers gather at the two ends, and are short. Where nothing smaller
    // than the page holds the article, so does a long notice or two.
    let whole = text_of(*container);
    let strays = whole
        .lines()
        .filter(|line| is_sentence(line) && !known.contains(line));
    let takes_strays =
        !container.has_name("body") || strays.map(str::len).sum::<usize>() > LONGEST_TAIL;
    let is_content = |line: &&str| {
        known.contains(line)
            || takes_strays && line.len() > LONG_LINE
            || line.contains('\t')
            || has_indicator(line)
    };
    let lines: Vec<_> = whole.lines().collect();
    // A summary may stand between the heading and the first paragraph.
    let heading = container
        .descendants_it()
        .find(|node| node.has_name("h1"))
        .map(text_of);
    let heading = lines
        .iter()
        .position(|&line| Some(line) == heading.as_deref());
    let opens = |&index: &usize| {
        is_content(&lines[index])
            || takes_strays && Some(index) > heading && is_sentence(lines[index])
    };
    Some(lines[(0..lines.len()).find(opens)?..=lines.iter().rposition(is_content)?].join("\n"))
}

/// Whether `line` is prose, and not an advertisement that speaks to the reader.
fn is_sentence(line: &str) -> bool {
    let words = line
        .split(' ')
        .filter(|word| word.starts_with(char::is_lowercase));
    words.count() >= 6 && !line.contains(" your ")
}

fn is_aside(node: &NodeRef<'_>, known: &FxHashSet<&str>) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u)\b(?:related|sidebar|side|widget|comments?|share|sharing|social|footer|menu|nav|navbar|navigation|breadcrumbs?|cookies?|newsletter|subscribe|promo|teaser|author|bio|tags|pagination|recommended|cards?)(?:\b|_)",
        )
    });
    let is_links = || {
        is_one_of(node, &["ul", "ol", "h2", "h3", "h4", "h5"])
            && linked_share(node) > 0.8
            && node.text().trim().contains(' ')
    };
    let is_named = || is_marked(node, &NAME) && !is_one_of(node, &["span", "code", "td", "tr"]);
    // A site's builder may call any part of the article a widget or a card.
    let is_data = || {
        node.descendants_it()
            .any(|inner| is_one_of(&inner, &["table", "pre"]))
    };
    let is_suspect = is_one_of(node, &["aside", "footer", "form", "article"])
        || is_named() && !is_data()
        || is_links() && !has_indicator(&node.text());
    let is_core = |line: &str| known.contains(line) && (line.len() > 10 || has_indicator(line));
    is_suspect && !text_of(*node).lines().any(is_core)
}

/// `text` without the lines that a blog puts around every post.
pub(super) fn without_trimmings(text: &str) -> String {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u)^(?:(?:tags|tagged|categories|filed under|posted in|labels|related(?: (?:posts?|articles?|stor(?:y|ies)|reading|news))?|read (?:also|more|next)|also read) ?:|this (?:post|page|article) is also available in)",
        )
    });
    static TAIL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)^(?:(?:about the )?authors?|tags|share(?: this(?: [a-z]+)?)?|follow us|comments|leave a (?:reply|comment)",
            r"|(?:previous|next) (?:post|article)|(?:get updates|sign up|subscribe)(?: (?:from|to|for)\b[ -~]*)?)[:!]?$",
        ))
    });
    let is_label = |line: &str| LABEL.is_match(line) && !has_indicator(line);
    let mut lines: Vec<_> = text.lines().filter(|line| !is_label(line)).collect();
    let (mut end, mut after) = (lines.len(), 0);
    for (index, line) in lines.iter().enumerate().rev() {
        after += line.len();
        if after > LONGEST_TAIL.min(text.len() / 2) || has_indicator(line) {
            break;
        } else if TAIL.is_match(line) {
            end = index;
        }
    }
    lines.truncate(end);
    lines.join("\n")
}
