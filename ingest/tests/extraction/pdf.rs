//! PDFs built here, each with something that pdf-extract alone gets wrong.

use pdf_extract::{Document as Pdf, Object, Stream, dictionary};
use quipu_ingest::{Cause, Document, Warning, limits};
use quipu_knowledge::Tlp;

use crate::{NAMES, evidence_of};

/// A PDF of these pages. `/F` is Helvetica, `/Wide` a CID font with a range of widths, `/Broken` a
/// font that pdf-extract panics on, and `/Form` a form that draws `form`.
pub fn build(pages: &[&str], form: &str) -> Vec<u8> {
    let mut pdf = Pdf::with_version("1.5");
    let stream = |content: &str| Stream::new(dictionary! {}, content.into());
    let map = pdf.add_object(stream("1 begincodespacerange <0000> <ffff> endcodespacerange\n1 beginbfrange\n<0001> <001a> <0061>\nendbfrange\n"));
    let form = pdf.add_object(Stream::new(
        dictionary! { "Subtype" => "Form" },
        form.into(),
    ));
    let glyphs = dictionary! { "DW" => 100, "W" => vec![1.into(), 26.into(), 600.into()] };
    let fonts = dictionary! {
        "F" => dictionary! { "Subtype" => "Type1", "BaseFont" => "Helvetica" },
        "Wide" => dictionary! { "Subtype" => "Type0", "Encoding" => "Identity-H", "ToUnicode" => map, "DescendantFonts" => vec![glyphs.into()] },
        "Broken" => dictionary! { "Subtype" => "Type1", "Encoding" => dictionary! { "Differences" => vec![true.into()] } },
    };
    let tree = pdf.new_object_id();
    let mut kids: Vec<Object> = Vec::new();
    for page in pages {
        let mut content = stream(page);
        content.compress().unwrap();
        let content = pdf.add_object(content);
        kids.push(
            pdf.add_object(
                dictionary! { "Type" => "Page", "Parent" => tree, "Contents" => content },
            )
            .into(),
        );
    }
    let resources = dictionary! { "Font" => fonts, "XObject" => dictionary! { "Form" => form } };
    pdf.objects.insert(tree, dictionary! { "Type" => "Pages", "Count" => kids.len() as i64, "Kids" => kids, "Resources" => resources }.into());
    let catalog = pdf.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
    pdf.trailer.set("Root", catalog);
    let mut bytes = Vec::new();
    pdf.save_to(&mut bytes).unwrap();
    bytes
}

/// Content that shows `lines` downwards from height `top`, by the `'` operator.
pub fn lines(top: u32, lines: &[&str]) -> String {
    let shown: String = lines.iter().map(|line| format!("({line}) '\n")).collect();
    format!("BT /F 10 Tf 12 TL 50 {top} Td\n{shown}ET\n")
}

fn read(pages: &[&str], form: &str) -> Result<Document, Cause> {
    Document::read("report", &build(pages, form))
}

#[test]
fn paragraphs_are_rejoined_and_running_lines_dropped() {
    let page = |number, body: &[&str]| {
        lines(800, &["Acme TLP:AMBER"])
            + &lines(700, body)
            + &lines(40, &[&format!("Page {number}")])
    };
    let first = "BT /F 24 Tf 50 740 Td (A kite returns) Tj ET\n".to_owned()
        + &page(
            1,
            &[
                "The attacks went on for the whole of the sum-",
                "mer and did not come to an end until the",
            ],
        );
    let document = read(
        &[&first, &page(2, &["rains came. Red Kite used Nettle."])],
        "",
    )
    .unwrap();
    assert_eq!(
        document.text,
        "A kite returns\nThe attacks went on for the whole of the summer and did not come to an end until the rains came.\n\x0cRed Kite used Nettle.\x0c"
    );
    assert_eq!(
        (document.title.as_deref(), document.tlp),
        (Some("A kite returns"), Some(Tlp::Amber))
    );
    assert_eq!(evidence_of(document, &NAMES).triples[0].page, Some(2));
}

#[test]
fn ranges_of_widths_do_not_split_words() {
    let page = lines(700, &["Words before the wide one:"])
        + "BT /Wide 10 Tf 50 600 Td <00030001> Tj 12 0 Td <0014> Tj ET";
    assert!(read(&[&page], "").unwrap().text.ends_with("\ncat\x0c"));
}

#[test]
fn a_form_that_draws_itself_is_drawn_once() {
    let form = lines(700, &["Text that lives in a form."]) + "/Form Do";
    assert_eq!(
        read(&["/Missing cs /Form Do"], &form).unwrap().text,
        "Text that lives in a form.\x0c"
    );
}

#[test]
fn a_damaged_page_is_named_and_the_rest_are_read() {
    let pages = [
        lines(700, &["The first page is in good order."]),
        "BT /Broken 9 Tf (x) Tj ET".into(),
        lines(600, &["So is the third page of the three."]),
    ];
    let document = read(&pages.each_ref().map(String::as_str), "").unwrap();
    assert_eq!(document.warnings, [Warning::UnreadPages(vec![2])]);
    assert!(
        document
            .text
            .ends_with("order.\n\x0c\x0cSo is the third page of the three.\x0c")
    );
}

#[test]
fn pages_with_only_a_stamp_are_a_scan() {
    let page = |number| lines(800, &[&format!("Filed with the court, page {number} of 3")]);
    assert!(matches!(
        read(&[&page(1), &page(2), &page(3)], ""),
        Err(Cause::Scanned)
    ));
}

#[test]
fn a_password_locks_a_file_unless_it_is_empty() {
    let encrypted = |user_password| {
        let mut pdf =
            Pdf::load_mem(&build(&[&lines(700, &["Words under lock and key."])], "")).unwrap();
        pdf.trailer
            .set("ID", vec![Object::string_literal("0123456789abcdef"); 2]);
        let permissions = pdf_extract::Permissions::all();
        let version = pdf_extract::EncryptionVersion::V2 {
            document: &pdf,
            owner_password: "owner",
            user_password,
            key_length: 128,
            permissions,
        };
        let state = pdf_extract::EncryptionState::try_from(version).unwrap();
        pdf.encrypt(&state).unwrap();
        let mut bytes = Vec::new();
        pdf.save_to(&mut bytes).unwrap();
        Document::read("report", &bytes)
    };
    assert_eq!(encrypted("").unwrap().text, "Words under lock and key.\x0c");
    assert!(matches!(encrypted("secret"), Err(Cause::Locked)));
}

#[test]
fn a_stream_that_unpacks_past_the_limit_is_refused() {
    let page = " ".repeat(limits::PDF_STREAM_BYTES + 1);
    assert!(matches!(read(&[&page], ""), Err(Cause::TooLarge { .. })));
}
