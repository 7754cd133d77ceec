//! The sizes past which a source is refused.

/// The bytes in a file, or in one line of JSON Lines.
pub const SOURCE_BYTES: usize = 256 << 20;
/// The bytes of text or HTML in one document.
pub const TEXT_BYTES: usize = 32 << 20;
/// The depth of elements in HTML or Markdown.
pub const HTML_DEPTH: usize = 1_000;
/// The pages in a PDF.
pub const PDF_PAGES: usize = 10_000;
/// The bytes that one stream of a PDF unpacks to.
pub const PDF_STREAM_BYTES: usize = 16 << 20;
/// The bytes of page content in a PDF, where a form counts each time that it is drawn.
pub const PDF_CONTENT_BYTES: usize = 512 << 20;
/// The depth of forms within forms in a PDF.
pub const PDF_FORM_DEPTH: usize = 16;
