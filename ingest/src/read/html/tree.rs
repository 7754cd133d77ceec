//! Parses markup into a tree of bounded size, and gives the text of its parts.

use std::cell::Cell;
use std::time::{Duration, Instant};

use dom_query::{Document as Page, NodeId, NodeRef};
use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::{Tracer, TreeBuilderOpts};
use html5ever::{ParseOpts, parse_document};

use crate::Cause;
use crate::limits::{HTML_DEPTH, HTML_NODES, HTML_SECONDS};
use crate::read::plain::tidy;

/// The tree is measured after each so many bytes.
const STEP_BYTES: usize = 4 << 10;
/// The `html` and `body` around every element.
const IMPLIED_DEPTH: usize = 2;
const BLOCKS: &str = "p div br hr li dt dd h1 h2 h3 h4 h5 h6 pre ul ol dl table caption section \
    article header footer aside main blockquote figure figcaption details summary address center";

/// Parses markup. HTML's own rules take quadratic time over a deep tree, and can make one of
/// shallow markup, so it is the tree that is watched as it grows.
pub(in crate::read) fn parse(markup: &str) -> Result<Page, Cause> {
    let options = ParseOpts {
        tree_builder: TreeBuilderOpts {
            scripting_enabled: false,
            ..TreeBuilderOpts::default()
        },
        ..ParseOpts::default()
    };
    let mut parser = parse_document(Page::default(), options);
    let (started, time_limit) = (Instant::now(), Duration::from_secs(HTML_SECONDS));
    let mut rest = markup;
    while !rest.is_empty() {
        let step;
        (step, rest) = rest.split_at(rest.ceil_char_boundary(STEP_BYTES));
        parser.process(step.into());
        let (builder, held) = (&parser.tokenizer.sink, HeldNodes::default());
        builder.trace_handles(&held);
        check_depth(held.0.get() / 3)?;
        Cause::check(builder.sink.tree.len(), HTML_NODES, "elements")?;
        // Only a tag with very many attributes takes long, and no node shows that.
        if started.elapsed() > time_limit {
            return Err(Cause::TimedOut(time_limit));
        }
    }
    let page = parser.finish();
    let elements = walk(page.root()).filter(|(node, _)| node.is_element());
    check_depth(elements.map(|(_, depth)| depth).max().unwrap_or(0))?;
    Ok(page)
}

/// Counts the elements that the parser has open, some of them twice.
#[derive(Default)]
struct HeldNodes(Cell<usize>);

impl Tracer for HeldNodes {
    type Handle = NodeId;

    fn trace_handle(&self, _: &NodeId) {
        self.0.set(self.0.get() + 1);
    }
}

fn check_depth(depth: usize) -> Result<(), Cause> {
    Cause::check(
        depth.saturating_sub(IMPLIED_DEPTH),
        HTML_DEPTH,
        "nested elements",
    )
}

/// The nodes at and under `root`, in order, each with its depth.
pub(super) fn walk(root: NodeRef<'_>) -> impl Iterator<Item = (NodeRef<'_>, usize)> {
    let mut pending = vec![(root, 0)];
    std::iter::from_fn(move || {
        let (node, depth) = pending.pop()?;
        pending.extend(node.children_it(true).map(|child| (child, depth + 1)));
        Some((node, depth))
    })
}

/// The text under `root`: a line for each block or table row, and a tab between cells.
pub(in crate::read) fn text_of(root: NodeRef<'_>) -> String {
    let blocks: rustc_hash::FxHashSet<_> = BLOCKS.split(' ').collect();
    let mut text = String::new();
    let (mut rows, mut preformatted) = (0, 0);
    let mut pending = vec![(root, true)];
    while let Some((node, entering)) = pending.pop() {
        if node.is_text() {
            let is_space = |c: char| preformatted == 0 && c.is_ascii_whitespace();
            text.extend(
                node.text()
                    .chars()
                    .map(|c| if is_space(c) { ' ' } else { c }),
            );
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
            name if name == "tr" || blocks.contains(name) => {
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
    tidy(&text)
}

pub(super) fn is_one_of(node: &NodeRef<'_>, names: &[&str]) -> bool {
    names.iter().any(|name| node.has_name(name))
}
