//! Reads a PDF through pdf-extract, which is given only what it reads well.
//!
//! ```text
//! table ─► file ─► content, fonts ─► sheet (pdf-extract) ─► glyphs ─► columns ─► layout
//! ```

mod cmap;
mod columns;
mod content;
mod cover;
mod file;
mod fonts;
mod glyphs;
mod layout;
mod sheet;
mod streams;
mod syntax;
mod table;

use self::content::{Reduced, Reducer};
use self::file::{File, Page};
use self::glyphs::Line;
use super::{Document, dates, marking};
use crate::{Cause, Warning};

/// Beside pictures, a page with fewer letters than this has only a stamp or a caption.
const LEAST_LETTERS: usize = 60;

pub(super) fn read(bytes: &[u8]) -> Result<Document, Cause> {
    let mut file = File::new(bytes, false);
    let listed = table::read(&mut file)
        .and_then(|()| file.unlock())
        .and_then(|()| read_file(&file));
    let is_settled = match listed {
        Err(Cause::Damaged(_)) => false,
        Err(Cause::TooLarge { .. } | Cause::Locked) => true,
        _ => file.losses() == 0,
    };
    if is_settled {
        return listed;
    }
    // Only the table may be at fault. What is found without it must be whole, or a file that is
    // cut short would pass for the report.
    let mut file = File::new(bytes, true);
    match table::rebuild(&mut file).and_then(|()| read_file(&file)) {
        Ok(document) if file.losses() == 0 => Ok(document),
        _ => listed,
    }
}

fn read_file(file: &File<'_>) -> Result<Document, Cause> {
    let tree = file.pages()?;
    if tree.iter().all(Option::is_none) {
        return Err(Cause::damaged("no page can be found"));
    }
    let mut reducer = Reducer::new(file);
    let (mut pages, mut unread) = read_pages(file, &mut reducer, &tree)?;
    let information = file.dictionary(&file.trailer, b"Info");
    let stored = |key: &str| file.text(information?, key.as_bytes());
    let title = cover::title(stored("Title"), &pages);
    let margins = layout::drop_running_lines(&mut pages);
    let text = layout::text_of(&pages);

    let has_letters = |page: &[Line], least: usize| {
        let letters = page.iter().flat_map(|line| line.text.chars());
        letters
            .filter(|c| c.is_alphabetic())
            .nth(least - 1)
            .is_some()
    };
    let least = if reducer.has_pictures || !unread.is_empty() {
        LEAST_LETTERS
    } else {
        1
    };
    if !pages.iter().any(|page| has_letters(page, least)) {
        return Err(if unread.is_empty() {
            Cause::Scanned
        } else {
            Cause::damaged("the text of its pages cannot be decoded")
        });
    }
    // A cover or a chart may be a picture, but not most of a report.
    let blank = (1..).zip(&pages).filter(|(_, page)| !has_letters(page, 1));
    let blank: Vec<u32> = blank.map(|(number, _)| number).collect();
    if reducer.has_pictures && blank.len() * 2 > pages.len() {
        unread.extend(blank);
        unread.sort_unstable();
        unread.dedup();
    }
    let properties = ["Title", "Subject", "Keywords"].map(stored);
    let labels = properties.into_iter().flatten().chain(stamps(file, &tree));
    let created = stored("CreationDate").and_then(|stamp| cover::date_of_stamp(&stamp));
    Ok(Document {
        title,
        published: dates::published(&text, &margins, created),
        tlp: marking::strictest(&margins)
            .max(labels.filter_map(|text| marking::strictest(&text)).max()),
        text,
        warnings: Warning::of_unread_pages(unread),
    })
}

/// The lines of each page, and the numbers of the pages that are damaged.
fn read_pages<'a>(
    file: &File<'_>,
    reducer: &mut Reducer<'a>,
    tree: &[Option<Page<'a>>],
) -> Result<(Vec<Vec<Line>>, Vec<u32>), Cause> {
    let (mut reduced, mut is_whole) = (Vec::new(), Vec::new());
    for page in tree {
        let losses = file.losses();
        let content = match page.map(|page| reducer.page(page)) {
            Some(Ok(content)) => content,
            Some(Err(cause @ Cause::TooLarge { .. })) => return Err(cause),
            _ => {
                file.note_loss();
                Reduced::default()
            }
        };
        // Bullets and icons often come from fonts that name no letters.
        is_whole.push(file.losses() == losses && content.dropped <= 40 + content.shown / 4);
        reduced.push(content);
    }
    let drawn = sheet::draw_pages(file, &reducer.fonts, &reduced)?;
    let is_unread = |&index: &usize| {
        let mut fonts = reduced[index].fonts.iter();
        !is_whole[index]
            || drawn[index].is_none()
            || fonts.any(|&font| reducer.fonts[font].is_mute.get())
    };
    let unread = (0..tree.len())
        .filter(is_unread)
        .map(|index| index as u32 + 1)
        .collect();
    let pages = drawn.into_iter().map(Option::unwrap_or_default);
    Ok((pages.collect(), unread))
}

/// The text of the form's fields, and of the stamps and notes that were laid over the first pages.
fn stamps<'a>(file: &'a File<'a>, tree: &[Option<Page<'a>>]) -> impl Iterator<Item = String> {
    let pages = tree.iter().flatten().take(2);
    let notes = pages.flat_map(|page| file.list(page.dictionary, b"Annots"));
    let catalog = file.dictionary(&file.trailer, b"Root");
    let form = catalog.and_then(|catalog| file.dictionary(catalog, b"AcroForm"));
    let fields = form.into_iter().flat_map(|form| file.list(form, b"Fields"));
    notes.chain(fields).filter_map(|note| {
        let text = |key: &str| file.text(note.as_dict().ok()?, key.as_bytes());
        // A field may be called "TLP", and hold only the colour.
        let field = text("V").map(|value| format!("{} {value}", text("T").unwrap_or_default()));
        field.or_else(|| text("Contents"))
    })
}
