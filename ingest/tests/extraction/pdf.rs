//! PDFs built here, each with something that pdf-extract alone gets wrong.

use pdf_extract::{Document as Pdf, Object, Stream, dictionary};
use quipu_ingest::{Cause, Document, Warning, limits};
use quipu_knowledge::Tlp;

use crate::{NAMES, evidence_of};

/// A PDF of these pages. `/F` is Helvetica, `/Wide` a CID font with a range of widths, `/Odd` a
/// font that pdf-extract would panic on, `/Mute` one that names no letters, and `/Form` a form that draws `form`.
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
        "Odd" => dictionary! { "Subtype" => "Type1", "Encoding" => dictionary! { "Differences" => vec![true.into(), 1.into(), "f_f_i".into(), "uni0063".into(), 999.into(), "a".into()] } },
        "Mute" => dictionary! { "Subtype" => "Type0", "Encoding" => "Identity-H" },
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
        lines(
            700,
            &[
                "The first page is in good order, and has a whole long line of plain English words on it.",
            ],
        ),
        format!("BT /Mute 9 Tf <{}> Tj ET", "0041".repeat(50)),
        lines(
            600,
            &["So is the third page of the three, which has about as many of them as that."],
        ),
    ];
    let document = read(&pages.each_ref().map(String::as_str), "").unwrap();
    assert_eq!(document.warnings, [Warning::UnreadPages(vec![2])]);
    assert!(
        document
            .text
            .ends_with("on it.\n\x0c\x0cSo is the third page of the three, which has about as many of them as that.\x0c")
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
fn few_words_are_a_report_and_a_names_digits_are_no_page_number() {
    let pages = ["APT28 ran X.", "APT29 ran X."].map(|text| lines(700, &[text]));
    let document = read(&[&pages[0], &pages[1]], "").unwrap();
    assert_eq!(document.text, "APT28 ran X.\n\x0cAPT29 ran X.\x0c");
}

#[test]
fn a_page_of_text_among_pictures_is_kept_and_they_are_named() {
    let line =
        "Red Kite used Nettle against the banks of Peru throughout the whole of last summer.";
    let document = read(&[&lines(700, &[line]), "/Picture Do", "/Picture Do"], "").unwrap();
    assert!(document.text.starts_with(line));
    assert_eq!(document.warnings, [Warning::UnreadPages(vec![2, 3])]);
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
fn glyphs_are_read_by_the_names_that_spell_them() {
    let page = "BT /Odd 10 Tf 50 600 Td (Mail from the head o\\001\\002e) Tj ET";
    assert_eq!(
        read(&[page], "").unwrap().text,
        "Mail from the head office\x0c"
    );
}

#[test]
fn pictures_and_malformed_operators_cost_no_text() {
    let page = format!(
        "BI /W 2 ID (\u{1}EI\u{2} EI Q Q --1.2.3 . + 99999999999999999999999 0 0 cm {}",
        "BT /F 10 Tf 50 700 Td [(Words)-300(after \\(all\\))5( of that.)]TJ [[[ TJ ET"
    );
    let page = page.replace(" cm ", " cm Q ").replace("Q Q", "Q q");
    assert_eq!(
        read(&[&page], "").unwrap().text,
        "Words after (all) of that.\x0c"
    );
}

#[test]
fn columns_are_read_down_however_they_are_drawn() {
    let left = [
        "The first of the columns tells of",
        "the group that came in spring and",
        "went on with its work for months",
        "before anyone saw it.",
    ];
    let right = [
        "The second one goes on to tell of",
        "the tools that it left behind and",
        "how each of those was then found",
        "by the staff.",
    ];
    let line =
        |x, row: usize, text| format!("BT /F 10 Tf {x} {} Td ({text}) Tj ET\n", 700 - 12 * row);
    let column = |x, texts: [&'static str; 4]| (0..4).map(move |row| line(x, row, texts[row]));
    let across = column(50, left)
        .zip(column(230, right))
        .flat_map(<[_; 2]>::from);
    for page in [
        column(50, left)
            .chain(column(230, right))
            .collect::<String>(),
        column(230, right).chain(column(50, left)).collect(),
        across.collect(),
    ] {
        let expected = format!("{}\n{}\x0c", left.join(" "), right.join(" "));
        assert_eq!(read(&[&page], "").unwrap().text, expected, "{page}");
    }
}

#[test]
fn a_wrong_table_is_rebuilt_and_a_file_cut_short_is_refused() {
    let pages = [
        "The first of two pages has words.",
        "And the second has some more of them.",
    ];
    let pages = pages.map(|text| lines(700, &[text]));
    let whole = build(&[&pages[0], &pages[1]], "");
    let shifted = [
        &whole[..9],
        b"% a comment that moves every object\n",
        &whole[9..],
    ]
    .concat();
    assert_eq!(
        Document::read("a", &shifted).unwrap(),
        Document::read("a", &whole).unwrap()
    );
    let cut = Document::read("a", &whole[..whole.len() * 2 / 3]);
    assert!(matches!(cut, Err(Cause::Damaged(_))), "{cut:?}");
}

/// A PDF of these objects, numbered from 1. The first is its tree of pages.
pub fn spelt(objects: &[&str]) -> Vec<u8> {
    let (mut file, mut table) = ("%PDF-1.5\n".to_owned(), String::new());
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let (count, start) = (objects.len(), file.len());
    let trailer = format!("trailer <</Root <</Pages 1 0 R>> /Prev {start}>>\nstartxref {start}");
    format!("{file}xref\n1 {count}\n{table}{trailer}").into()
}

#[test]
fn cycles_and_deep_nesting_end_quickly() {
    let deep = format!("<</Kids {}", "[".repeat(100_000));
    for objects in [
        &["<</Kids [1 0 R 1 0 R]>>"][..],
        &["2 0 R", "1 0 R"],
        &[&deep],
        &[
            "<</Kids [<</Contents 2 0 R>>]>>",
            "<</Length 2 0 R /Filter 2 0 R>>\nstream\nBT\nendstream",
        ],
    ] {
        let read = Document::read("a", &spelt(objects));
        assert!(matches!(read, Err(Cause::Damaged(_))), "{read:?}");
    }
}

#[test]
fn too_many_pages_and_forms_that_multiply_are_refused() {
    let pages = format!("<</Kids [{}]>>", "2 0 R ".repeat(limits::PDF_PAGES + 1));
    let read = Document::read("a", &spelt(&[&pages, "<<>>"]));
    assert!(matches!(read, Err(Cause::TooLarge { unit: "pages", .. })));

    let resources = |next| format!("/Resources <</Font <</F <<>> >> /XObject <</X {next} 0 R>> >>");
    let content = "BT /F 9 Tf (x) Tj ET ".to_owned() + &"/X Do ".repeat(10);
    let mut objects = vec![format!("<</Kids [<</Contents 2 0 R {}>>]>>", resources(3))];
    objects.extend(
        (3..15).map(|next| format!("<<{}>>\nstream\n{content}\nendstream", resources(next))),
    );
    let objects: Vec<_> = objects.iter().map(String::as_str).collect();
    let read = Document::read("a", &spelt(&objects));
    assert!(matches!(read, Err(Cause::TooLarge { .. })), "{read:?}");
}
