//! HTML, Markdown and text, as people really save them.

use jiff::civil::date;
use quipu_ingest::{Cause, Document, limits};
use quipu_knowledge::Tlp;

pub const PAGE: &str = r#"<!DOCTYPE html><html><head><title>A kite returns | Some Blog</title></head><body>
<nav><a href="/">Home</a></nav><div>TLP:GREEN</div>
<article><h1>A kite returns</h1><p>Posted March 3, 2024</p>
<p>Red Kite has <b>return</b>ed with a
new backdoor, and this paragraph tells of it at enough length to look like the article that it is.</p>
<p>It talks to the hosts below, which were registered in the same week and share one certificate.</p>
<table><tr><th>Host</th><th>Use</th></tr><tr><td><p>a.example[.]com</p></td><td>Nettle C2</td></tr></table>
<h3>Related posts</h3><p>Blue Fox is back, and here is a teaser about it that is as long as a paragraph.</p>
</article><script>track("Dusk")</script></body></html>"#;

pub const MARKDOWN: &str = "---\ntitle: \"A kite: notes\"\ndate: 2024-03-03\ntlp: amber\n---\n# Findings\n\nRed Kite uses **Nettle**, says\n[this post](https://example.org/post).\n\n| Host | Use |\n|--|--|\n| a.example\\[.\\]com | C2 |\n";

#[test]
fn a_page_gives_its_article_and_tables_alone() {
    let document = Document::read("saved", PAGE.as_bytes()).unwrap();
    assert!(
        document
            .text
            .contains("\nRed Kite has returned with a new backdoor"),
        "{}",
        document.text
    );
    assert!(
        document
            .text
            .ends_with("Host\tUse\na.example[.]com\tNettle C2"),
        "{}",
        document.text
    );
    assert!(!document.text.contains("Home"));
    assert_eq!(
        (document.title.as_deref(), document.published, document.tlp),
        (
            Some("A kite returns"),
            Some(date(2024, 3, 3)),
            Some(Tlp::Green)
        )
    );
}

#[test]
fn markdown_loses_its_marks_and_gives_its_front_matter() {
    let document = Document::read("NOTES.MD", MARKDOWN.as_bytes()).unwrap();
    assert_eq!(
        document.text,
        "A kite: notes\nFindings\nRed Kite uses Nettle, says this post.\nHost\tUse\na.example[.]com\tC2"
    );
    assert_eq!(
        (document.published, document.tlp),
        (Some(date(2024, 3, 3)), Some(Tlp::Amber))
    );
}

#[test]
fn encodings_and_line_endings_give_the_same_document() {
    let text = "Café notes\n\nThe group’s “résumé” lure reached a naïve clerk.\n";
    let expected = Document::read("a.txt", text.as_bytes()).unwrap();
    let utf16: Vec<_> = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let windows = encoding_rs::WINDOWS_1252.encode(text).0.into_owned();
    for bytes in [
        utf16,
        windows,
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
    ] {
        assert_eq!(Document::read("a.txt", &bytes).unwrap(), expected);
    }
}

#[test]
fn a_name_dates_a_report_that_shows_no_date() {
    let published = |text: &str| {
        Document::read("in/20240305-notes.txt", text.as_bytes())
            .unwrap()
            .published
    };
    assert_eq!(
        (published("Notes"), published("Notes\nMarch 1, 2024")),
        (Some(date(2024, 3, 5)), Some(date(2024, 3, 1)))
    );
}

#[test]
fn what_cannot_be_read_is_named() {
    let cause = |name, bytes: &[u8]| Document::read(name, bytes).unwrap_err();
    assert!(matches!(
        cause("a.pdf", b"<html><body>Access denied</body></html>"),
        Cause::Damaged(_)
    ));
    assert!(matches!(cause("a.txt", b" \n\n"), Cause::Empty));
    assert!(matches!(
        cause("a.html", b"<html><script>x()</script></html>"),
        Cause::Empty
    ));
    assert!(matches!(
        cause("a.docx", b"PK\x03\x04rest"),
        Cause::Unsupported(_)
    ));
    assert!(matches!(
        cause("a.bin", &[0, 1, 65].repeat(20)),
        Cause::Unsupported(_)
    ));
    assert!(matches!(
        cause("a.pdf", b"%PDF-1.4 and no more"),
        Cause::Damaged(_)
    ));
    assert!(matches!(
        cause("a.html", "<div>".repeat(limits::HTML_DEPTH + 1).as_bytes()),
        Cause::TooLarge { .. }
    ));
    assert!(matches!(
        cause("a.md", ">".repeat(limits::HTML_DEPTH + 1).as_bytes()),
        Cause::TooLarge { .. }
    ));
}

#[test]
fn items_that_are_never_closed_nest_only_where_a_browser_nests_them() {
    let read = |item: &str| Document::read("a.html", item.repeat(limits::HTML_DEPTH).as_bytes());
    assert!(read("<li><b>words").is_ok());
    assert!(matches!(read("<li><dd>words"), Err(Cause::TooLarge { .. })));
}

#[test]
fn nesting_up_to_the_limit_is_read() {
    let page = format!("{}<p>Some words.</p>", "<div>".repeat(limits::HTML_DEPTH));
    assert_eq!(
        Document::read("a.html", page.as_bytes()).unwrap().text,
        "Some words."
    );
}
