//! Has pdf-extract draw reduced pages, many at a time since it parses every font for each call.

use pdf_extract::{Dictionary, Document as Pdf, Object, Stream, dictionary};
use rustc_hash::FxHashSet;

use super::content::Reduced;
use super::file::File;
use super::fonts::Font;
use super::glyphs::{END_OF_PAGE, Line, LineCollector};
use crate::Cause;
use crate::failure::contain;
use crate::limits::TEXT_BYTES;

/// Pages are drawn together until they have this many operators, all of which pdf-extract holds.
const PIECES_AT_ONCE: usize = 30_000;
/// What a byte of a font's map costs of the budget, each time that it is parsed.
const MAP_BYTE_COST: usize = 32;
const FONT_COST: usize = 4 << 10;

/// The lines of each page, or none for a page that pdf-extract does not get through.
pub(super) fn draw_pages(
    file: &File<'_>,
    fonts: &[Font<'_>],
    pages: &[Reduced],
) -> Result<Vec<Option<Vec<Line>>>, Cause> {
    let can_draw = |font: &Dictionary| {
        let content = [b"/F0 1 Tf", END_OF_PAGE].concat();
        let fonts = dictionary! { "F0" => font.clone() };
        let mut collector = LineCollector::default();
        draw(&mut Pdf::new(), fonts, content, &mut collector);
        !collector.take_pages().is_empty()
    };
    let mut sheet = Pdf::new();
    let mut copies = Vec::new();
    for font in fonts {
        let copy = font.copy(file, can_draw)?;
        let map = copy.get(b"ToUnicode").and_then(Object::as_stream);
        let cost = FONT_COST + map.map_or(0, |map| map.content.len() * MAP_BYTE_COST);
        copies.push((sheet.add_object(copy), cost));
    }

    let mut drawn = Vec::new();
    let mut collector = LineCollector::with_room(TEXT_BYTES);
    while drawn.len() < pages.len() {
        let (mut content, mut used) = (Vec::new(), FxHashSet::<usize>::default());
        let (mut count, mut pieces) = (0, 0);
        for page in &pages[drawn.len()..] {
            if pieces >= PIECES_AT_ONCE {
                break;
            }
            content.extend_from_slice(&page.bytes);
            content.extend_from_slice(END_OF_PAGE);
            used.extend(&page.fonts);
            (count, pieces) = (count + 1, pieces + page.pieces);
        }
        let mut fonts = Dictionary::new();
        for place in used {
            file.spend(copies[place].1)?;
            fonts.set(format!("F{place}"), copies[place].0);
        }
        let length = content.len();
        draw(&mut sheet, fonts, content, &mut collector);
        if collector.is_full() {
            Cause::check(usize::MAX, TEXT_BYTES, "bytes of text")?;
        }
        let run = collector.take_pages();
        let has_failed = run.len() < count;
        drawn.extend(run.into_iter().map(Some));
        if has_failed {
            // The pages after the one that failed are parsed again.
            file.spend(length * MAP_BYTE_COST)?;
            drawn.push(None);
        }
    }
    Ok(drawn)
}

/// Makes `content` the only page of `sheet`, and draws as much of it as pdf-extract can.
fn draw(sheet: &mut Pdf, fonts: Dictionary, content: Vec<u8>, collector: &mut LineCollector) {
    let ids = [(); 4].map(|()| sheet.new_object_id());
    let [catalog, tree, page, contents] = ids;
    let objects: [Object; 4] = [
        dictionary! { "Pages" => tree }.into(),
        dictionary! { "Type" => "Pages", "Kids" => vec![page.into()] }.into(),
        dictionary! {
            "Type" => "Page",
            "MediaBox" => vec![0.into(), 0.into(), 1.into(), 1.into()],
            "Resources" => dictionary! { "Font" => fonts },
            "Contents" => contents,
        }
        .into(),
        Stream::new(Dictionary::new(), content).into(),
    ];
    sheet.objects.extend(ids.into_iter().zip(objects));
    sheet.trailer.set("Root", catalog);
    let _ = contain(|| pdf_extract::output_doc_page(sheet, collector, 1).map_err(Cause::damaged));
    sheet.objects.remove(&contents);
}
