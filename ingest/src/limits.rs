//! The sizes past which a source is refused.

/// The bytes in a document's file, in a member of an archive, or in one line of JSON Lines.
pub const SOURCE_BYTES: usize = 256 << 20;
/// The bytes of text or HTML in one document.
pub const TEXT_BYTES: usize = 32 << 20;
/// The depth of elements in HTML or Markdown.
pub const HTML_DEPTH: usize = 1_000;
/// The elements and runs of text in HTML or Markdown.
pub const HTML_NODES: usize = 2_000_000;
/// The seconds that parsing HTML or Markdown into a tree may take.
pub const HTML_SECONDS: u64 = 10;
/// The bytes of XML that hold the text of a DOCX.
pub const DOCX_XML_BYTES: usize = 256 << 20;
/// The pages in a PDF.
pub const PDF_PAGES: usize = 10_000;
/// The bytes that one stream of a PDF unpacks to.
pub const PDF_STREAM_BYTES: usize = 64 << 20;
/// The objects in a PDF.
pub const PDF_OBJECTS: usize = 2_000_000;
/// The depth of arrays and dictionaries in one object of a PDF.
pub const PDF_OBJECT_DEPTH: usize = 64;
/// The operators that place or show text on one page of a PDF.
pub const PDF_PAGE_OPERATORS: usize = 500_000;
/// The work of reading a PDF, in bytes of page content. A form counts each time that it is drawn,
/// and text, fonts and objects count for more than their size.
pub const PDF_CONTENT_BYTES: usize = 1 << 30;
/// The depth of forms within forms in a PDF.
pub const PDF_FORM_DEPTH: usize = 16;
/// The depth of archives within archives. A `.tar.gz` counts as two.
pub const ARCHIVE_DEPTH: usize = 8;
/// The members of an archive, with those of the archives in it.
pub const ARCHIVE_MEMBERS: usize = 200_000;
/// An archive may unpack to this many times its size, and [`SOURCE_BYTES`] more.
pub const ARCHIVE_GROWTH: usize = 100;
/// The seconds that a worker process has for one document, by default.
pub const WORKER_SECONDS: u64 = 60;
/// The bytes of memory that the `quipu` command's worker process may hold.
pub const WORKER_BYTES: usize = 2_000 << 20;
