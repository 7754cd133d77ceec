//! HTML, DOCX, Markdown and text, as people really save them.

use jiff::civil::date;
use quipu_ingest::{Cause, Document, Reader, limits};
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
        format!("\x1b[1;32m{text}\x1b[0m").into_bytes(),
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
        Cause::Damaged(_)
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
    let page = format!("{}Some words.", "<div>".repeat(limits::HTML_DEPTH));
    assert_eq!(
        Document::read("a.html", page.as_bytes()).unwrap().text,
        "Some words."
    );
}

#[test]
fn markup_that_the_parser_itself_would_deepen_is_refused() {
    let bold = (0..3_000).map(|id| format!("<div><b id={id}></div>"));
    let read = Document::read("a.html", bold.collect::<String>().as_bytes());
    assert!(matches!(read, Err(Cause::TooLarge { .. })));
    let script = format!("<script>{}</script><p>Words.</p>", "'<div>'+".repeat(3_000));
    assert_eq!(
        Document::read("a.html", script.as_bytes()).unwrap().text,
        "Words."
    );
}

#[test]
fn indicators_after_related_posts_stay_and_a_biography_goes() {
    let page = PAGE.replace(
        "</article>",
        "<h3>Hashes</h3><p>3fa13fa13fa13fa13fa13fa13fa13fa1</p><h4>About the author</h4>\
         <p>She once tracked Blue Fox.</p></article><footer>TLP:AMBER</footer>",
    );
    let document = Document::read("a.html", page.as_bytes()).unwrap();
    let end = "Nettle C2\nHashes\n3fa13fa13fa13fa13fa13fa13fa13fa1";
    assert!(document.text.ends_with(end), "{}", document.text);
    assert_eq!(document.tlp, Some(Tlp::Amber));
}

#[test]
fn prose_around_a_large_table_stays_and_its_cells_stay_apart() {
    let row =
        "<tr><td>a.example.com, a host that served it, among others</td><td>192.0.2.1</td></tr>";
    let page = format!(
        "<html><article><h1>A kit</h1>It came out in the spring of that year.<br><table>{}</table>",
        row.repeat(60)
    );
    let text = Document::read("a", page.as_bytes()).unwrap().text;
    assert!(
        text.contains("in the spring") && text.ends_with("others\t192.0.2.1"),
        "{text}"
    );
}

#[test]
fn an_article_goes_on_after_a_list_of_other_posts() {
    let teasers = "<h4>Related posts</h4><ul><li><a href=/b>Blue Fox is back</a></ul><p>It talks";
    let document = Document::read("a", PAGE.replace("<p>It talks", teasers).as_bytes());
    assert_eq!(
        document.unwrap(),
        Document::read("a", PAGE.as_bytes()).unwrap()
    );
}

#[test]
fn hidden_text_and_a_pointer_to_another_post_are_not_the_article() {
    let extra =
        "<p style='display: none'>Dusk</p><p>Read also: <a href=/b>Blue Fox</a></p><p>It talks";
    let document = Document::read("a", PAGE.replace("<p>It talks", extra).as_bytes());
    assert_eq!(
        document.unwrap(),
        Document::read("a", PAGE.as_bytes()).unwrap()
    );
}

#[test]
fn a_mail_is_refused_and_a_marking_or_a_row_is_no_title() {
    let mail = b"From: a@b.example\nMIME-Version: 1.0\n\nbad-ho=\nst.org";
    assert!(matches!(
        Document::read("a", mail),
        Err(Cause::Unsupported(_))
    ));
    for opening in [
        "Traffic Light Protocol: RED",
        "TLP – RED",
        "Date\tTLP\tBy\nToday\tRED\tme",
    ] {
        let document = Document::read("a", format!("{opening}\n\nWords.").as_bytes()).unwrap();
        assert_eq!(
            (document.title, document.tlp),
            (None, Some(Tlp::Red)),
            "{opening}"
        );
    }
}

#[test]
fn the_content_or_its_type_stands_in_for_an_extension() {
    assert_eq!(
        Document::read("notes", MARKDOWN.as_bytes()).unwrap(),
        Document::read("notes.md", MARKDOWN.as_bytes()).unwrap()
    );
    let content_type = Some("Text/HTML; charset=\"koi8-r\"");
    let page = Reader::default().read(
        "https://a.example/?p=1",
        b"Hi <b>\xc4\xc1</b>",
        content_type,
    );
    assert_eq!(page.unwrap().text, "Hi да");
}

#[test]
fn a_title_is_found_below_a_menu() {
    let text = "- Home\n- Blog\n\nGet a demo today\n================\n\n".to_owned()
        + &"- A product\n".repeat(20)
        + "\nA kite returns in May\n=====\n\nBy A. Writer on 3 June 2024\n\n"
        + "Red Kite has returned with a new backdoor, of which this paragraph tells at some length.";
    let document = Document::read("a.txt", text.as_bytes()).unwrap();
    assert_eq!(document.title.as_deref(), Some("A kite returns in May"));
    assert_eq!(document.published, Some(date(2024, 6, 3)));
}

/// A DOCX with a title, a table, a deletion, a text box in two forms, a note and a header.
pub fn docx() -> Vec<u8> {
    let paragraph = |text: &str| format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>");
    let cells = ["a.example[.]com", "C2"].map(|text| format!("<w:tc>{}</w:tc>", paragraph(text)));
    let body = format!(
        r#"<w:document><w:p><w:pPr><w:pStyle w:val="Title"/><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>A kite returns</w:t></w:r></w:p>
        {}<w:p><w:r><w:t>Red K</w:t></w:r><w:del><w:r><w:delText>no</w:delText></w:r></w:del><w:r><w:t>ite &amp; Nettle</w:t></w:r></w:p>
        <mc:Choice>{boxed}</mc:Choice><mc:Fallback>{boxed}</mc:Fallback><w:tbl><w:tr>{}</w:tr></w:tbl></w:document>"#,
        paragraph("3 March 2024"),
        cells.concat(),
        boxed = paragraph("Boxed"),
    );
    crate::archives::zip(&[
        ("[Content_Types].xml", b"<Types/>"),
        ("word/document.xml", body.as_bytes()),
        ("word/footnotes.xml", paragraph("A note").as_bytes()),
        ("word/header1.xml", paragraph("TLP:AMBER").as_bytes()),
    ])
}

#[test]
fn a_docx_gives_its_text_once_and_the_marking_in_its_header() {
    let document = Document::read("saved", &docx()).unwrap();
    assert_eq!(
        document.text,
        "A kite returns\n3 March 2024\nRed Kite & Nettle\nBoxed\na.example[.]com\tC2\nA note"
    );
    assert_eq!(
        (document.title.as_deref(), document.published, document.tlp),
        (
            Some("A kite returns"),
            Some(date(2024, 3, 3)),
            Some(Tlp::Amber)
        )
    );
}
