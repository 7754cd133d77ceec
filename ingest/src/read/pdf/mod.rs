//! Reads a PDF through pdf-extract, which is given only what it reads well.

mod content;
mod fonts;
mod glyphs;
mod layout;

use std::io::Read;

use jiff::civil::Date;
use pdf_extract::{Dictionary, Document as Pdf, LoadOptions, Object, ObjectId, Stream, dictionary};

use self::content::TextContent;
use self::glyphs::{Line, LineCollector};
use super::{Document, metadata};
use crate::failure::contain;
use crate::limits::{PDF_PAGES, PDF_STREAM_BYTES, TEXT_BYTES};
use crate::{Cause, Warning};

/// pdf-extract parses every font again for each page, so it is given this many as one.
const PAGES_AT_ONCE: usize = 32;
/// With fewer letters than this on an average page, headers aside, the pages are pictures.
const LEAST_LETTERS_A_PAGE: usize = 15;

pub(super) fn read(bytes: &[u8]) -> Result<Document, Cause> {
    let mut pdf = Pdf::load_mem_with_options(bytes, LoadOptions::with_filter(keep_object))
        .map_err(damaged)?;
    if pdf.is_encrypted() {
        return Err(Cause::Locked);
    }
    let page_ids: Vec<_> = pdf.page_iter().take(PDF_PAGES + 1).collect();
    Cause::check(page_ids.len(), PDF_PAGES, "pages")?;
    if page_ids.is_empty() {
        return Err(Cause::Damaged("no page can be found".into()));
    }

    let (mut pages, unread) = read_pages(&mut pdf, &page_ids)?;
    let lines = pages.iter().flatten().map(|line| line.text.as_str());
    let tlp = metadata::tlp(&lines.collect::<Vec<_>>().join("\n"));
    let title = choose_title(
        information(&pdf, b"Title"),
        pages
            .iter()
            .take(2)
            .find_map(|page| layout::largest_text(page)),
    );
    let first_page = pages[0]
        .iter()
        .map(|line| line.text.as_str())
        .collect::<Vec<_>>()
        .join("\n");
    layout::drop_running_lines(&mut pages);
    let text = layout::text_of(&pages);
    if text.chars().filter(|c| c.is_alphabetic()).count() < LEAST_LETTERS_A_PAGE * pages.len() {
        return Err(if unread.is_empty() {
            Cause::Scanned
        } else {
            Cause::Damaged("its pages cannot be read".into())
        });
    }
    let published = metadata::dateline(&text).or_else(|| creation_date(&pdf, &first_page));
    let warnings = if unread.is_empty() {
        Vec::new()
    } else {
        vec![Warning::UnreadPages(unread)]
    };
    Ok(Document {
        text,
        title,
        published,
        tlp,
        warnings,
    })
}

fn damaged(error: impl std::fmt::Display) -> Cause {
    Cause::Damaged(error.to_string())
}

/// Drops pictures as they load, and object streams that lopdf would unpack past the limit.
fn keep_object(id: ObjectId, object: &mut Object) -> Option<(ObjectId, Object)> {
    if let Object::Stream(stream) = object {
        let is_picture = stream
            .dict
            .get(b"Subtype")
            .and_then(Object::as_name)
            .is_ok_and(|name| name == b"Image");
        if is_picture {
            stream.set_content(Vec::new());
        } else if stream.dict.has_type(b"ObjStm")
            && matches!(unpack(stream), Err(Cause::TooLarge { .. }))
        {
            return None;
        }
    }
    Some((id, object.clone()))
}

/// A stream's plain bytes, within the limit.
fn unpack(stream: &Stream) -> Result<Vec<u8>, Cause> {
    let mut bytes = stream.content.clone();
    for filter in stream.filters().unwrap_or_default() {
        bytes = if filter == b"FlateDecode" {
            // lopdf sets no limit of its own. What comes before any damage is still worth reading.
            let mut plain = Vec::new();
            let mut decoder =
                flate2::read::ZlibDecoder::new(&bytes[..]).take(PDF_STREAM_BYTES as u64 + 1);
            match decoder.read_to_end(&mut plain) {
                Err(error) if plain.is_empty() && !bytes.is_empty() => return Err(damaged(error)),
                _ => plain,
            }
        } else {
            let step = Stream::new(
                dictionary! { "Filter" => Object::Name(filter.to_vec()) },
                bytes,
            );
            step.decompressed_content().map_err(damaged)?
        };
        Cause::check(
            bytes.len(),
            PDF_STREAM_BYTES,
            "unpacked bytes in one stream",
        )?;
    }
    if stream.dict.has(b"DecodeParms") {
        stream.decompressed_content().map_err(damaged)
    } else {
        Ok(bytes)
    }
}

/// Follows `key` of `dictionary` to an object.
fn entry<'a>(pdf: &'a Pdf, dictionary: &'a Dictionary, key: &[u8]) -> Option<&'a Object> {
    dictionary.get_deref(key, pdf).ok()
}

/// The lines of each page, and the numbers of the pages that are damaged.
fn read_pages(pdf: &mut Pdf, page_ids: &[ObjectId]) -> Result<(Vec<Vec<Line>>, Vec<u32>), Cause> {
    let mut content = TextContent::new(pdf);
    let mut reduced = Vec::new();
    for &page in page_ids {
        match contain(|| content.reduce(page)) {
            Err(too_large @ Cause::TooLarge { .. }) => return Err(too_large),
            page => reduced.push(page.ok()),
        }
    }
    let fonts = content.into_fonts();
    let sheet = Sheet::new(pdf, fonts)?;

    let (mut pages, mut unread) = (Vec::new(), Vec::new());
    let mut text_bytes = 0;
    for run in reduced.chunks(PAGES_AT_ONCE) {
        let together = sheet.draw(pdf, run);
        for (index, page) in run.iter().enumerate() {
            // One page's panic ends the run; the pages from there on are tried alone.
            let alone = || sheet.draw(pdf, &run[index..=index]).pop();
            let lines = together
                .get(index)
                .cloned()
                .or_else(alone)
                .filter(|_| page.is_some());
            if lines.is_none() {
                unread.push(pages.len() as u32 + 1);
            }
            text_bytes += lines
                .iter()
                .flatten()
                .map(|line| line.text.len())
                .sum::<usize>();
            Cause::check(text_bytes, TEXT_BYTES, "bytes of text")?;
            pages.push(lines.unwrap_or_default());
        }
    }
    Ok((pages, unread))
}

/// A page of our own, made the document's only one, on which reduced content is drawn.
struct Sheet {
    content: ObjectId,
}

impl Sheet {
    fn new(pdf: &mut Pdf, fonts: Dictionary) -> Result<Self, Cause> {
        // A damaged file may hold objects past the number that its table admits to.
        pdf.max_id = pdf.objects.keys().map(|id| id.0).fold(pdf.max_id, u32::max);
        let content = pdf.new_object_id();
        let page = pdf.add_object(dictionary! {
            "Type" => "Page",
            "MediaBox" => vec![0.into(), 0.into(), 1.into(), 1.into()],
            "Resources" => dictionary! { "Font" => fonts },
            "Contents" => content,
        });
        let pages = pdf.add_object(
            dictionary! { "Type" => "Pages", "Kids" => vec![page.into()], "Count" => 1 },
        );
        pdf.catalog_mut().map_err(damaged)?.set("Pages", pages);
        Ok(Self { content })
    }

    /// The lines of as many of `pages` as pdf-extract gets through.
    fn draw(&self, pdf: &mut Pdf, pages: &[Option<Vec<u8>>]) -> Vec<Vec<Line>> {
        let parts = pages
            .iter()
            .flat_map(|page| [page.as_deref().unwrap_or_default(), glyphs::END_OF_PAGE]);
        let stream = Stream::new(Dictionary::new(), parts.collect::<Vec<_>>().concat());
        pdf.objects.insert(self.content, stream.into());
        let mut collector = LineCollector::default();
        let _ = contain(|| pdf_extract::output_doc_page(pdf, &mut collector, 1).map_err(damaged));
        collector.into_pages()
    }
}

fn information(pdf: &Pdf, key: &[u8]) -> Option<String> {
    let information = entry(pdf, &pdf.trailer, b"Info")?.as_dict().ok()?;
    pdf_extract::decode_text_string(entry(pdf, information, key)?).ok()
}

/// The stored title is often a file's name or a template's, so the cover has to bear it out.
fn choose_title(stored: Option<String>, largest: Option<String>) -> Option<String> {
    let stored = stored.as_deref().and_then(metadata::title).filter(|title| {
        let is_file_name = title
            .rsplit_once('.')
            .is_some_and(|(_, end)| end.len() <= 4 && !end.contains(' '));
        title.contains(' ')
            && !is_file_name
            && !title.starts_with("Microsoft Word")
            && !title.starts_with("PowerPoint")
    });
    let Some(largest) = largest.as_deref().and_then(metadata::title) else {
        return stored;
    };
    let borne_out = |stored: &String| {
        stored.to_lowercase().contains(&largest.to_lowercase()) || !largest.contains(' ')
    };
    stored.filter(borne_out).or(Some(largest))
}

/// The day that the file was made, if its cover shows that year: a page printed later does not.
fn creation_date(pdf: &Pdf, cover: &str) -> Option<Date> {
    let stamp = information(pdf, b"CreationDate")?;
    let date = Date::strptime("%Y%m%d", stamp.trim_start_matches("D:").get(..8)?).ok()?;
    cover.contains(&date.year().to_string()).then_some(date)
}
