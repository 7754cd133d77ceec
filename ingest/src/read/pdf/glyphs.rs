//! Gathers the glyphs that pdf-extract draws into lines, with spaces where the page has gaps.

use pdf_extract::{ColorSpace, MediaBox, OutputDev, OutputError, Path, Transform};

use super::columns;
use crate::text::{clean, lines::squeeze};

/// Ends a page in reduced content, which fills nothing else.
pub(super) const END_OF_PAGE: &[u8] = b"\nf\n";

/// Gaps, in font sizes, that part two words and two cells of a table.
const WORD_GAP: f64 = 0.14;
const CELL_GAP: f64 = 1.6;
/// A gap that may lie between columns.
const GUTTER: f64 = 0.9;
/// What a line takes of the room for text, besides its letters.
const LINE_BYTES: usize = 16;
/// A drawn space must leave this much: some typesetters put one under each ligature.
const BLANK_GAP: f64 = 0.04;

/// One line of a page. `left` and `right` run along the text, and `baseline` up across it.
#[derive(Clone, Debug)]
pub(super) struct Line {
    pub text: String,
    pub left: f64,
    pub right: f64,
    pub baseline: f64,
    pub size: f64,
    /// If this is the next piece of the last one's line: the space or tab between them.
    pub after: Option<char>,
}

/// Where a glyph is, measured along its own direction, so that a turned page reads like any other.
struct Placed {
    left: f64,
    right: f64,
    baseline: f64,
    size: f64,
    /// How much the page stretches the text along its line.
    scale: f64,
}

impl Placed {
    /// None for a glyph that has no extent.
    fn by(matrix: &Transform, width: f64, font_size: f64) -> Option<Self> {
        let length = |x: f64, y: f64| (x * x + y * y).sqrt();
        let scale = length(matrix.m11, matrix.m12);
        let size = font_size.abs() * length(matrix.m21, matrix.m22);
        let unit = font_size.signum() / scale;
        let (cos, sin) = (matrix.m11 * unit, matrix.m12 * unit);
        let left = matrix.m31 * cos + matrix.m32 * sin;
        (scale.is_normal() && size.is_normal()).then_some(Self {
            left,
            right: left + width * font_size.abs() * scale,
            baseline: matrix.m32 * cos - matrix.m31 * sin,
            size,
            scale,
        })
    }
}

#[derive(Default)]
pub(super) struct LineCollector {
    pages: Vec<Vec<Line>>,
    lines: Vec<Line>,
    /// How many more bytes of text may be taken.
    room: usize,
    /// Where the last glyph began, and where the pen stood after it.
    last_left: f64,
    pen: f64,
    in_superscript: bool,
    after_blank: bool,
}

impl LineCollector {
    pub fn with_room(room: usize) -> Self {
        Self {
            room,
            ..Self::default()
        }
    }

    /// Whether there was more text than room.
    pub fn is_full(&self) -> bool {
        self.room == 0
    }

    /// The pages that were drawn to their end.
    pub fn take_pages(&mut self) -> Vec<Vec<Line>> {
        self.lines.clear();
        std::mem::take(&mut self.pages)
    }
}

impl OutputDev for LineCollector {
    fn output_character(
        &mut self,
        matrix: &Transform,
        width: f64,
        spacing: f64,
        font_size: f64,
        glyph: &str,
    ) -> Result<(), OutputError> {
        self.room = self.room.saturating_sub(glyph.len());
        if self.is_full() {
            return Err(std::fmt::Error.into());
        }
        let Some(placed) = Placed::by(matrix, width, font_size) else {
            return Ok(());
        };
        let Placed {
            left,
            right,
            baseline,
            size,
            scale,
        } = placed;
        let is_blank = glyph.chars().all(char::is_whitespace);

        let same_line = |line: &&mut Line| {
            // A drop capital is the only glyph that is so much larger than the rest of its line.
            let is_like = size * 4.0 > line.size || line.text.len() < 4;
            let size = size.max(line.size);
            is_like
                && (baseline - line.baseline).abs() < 0.6 * size
                && left > self.last_left - 2.0 * size
        };
        match self.lines.last_mut().filter(same_line) {
            // Bold is sometimes made by printing a glyph twice.
            Some(line)
                if width > 0.0
                    && (left - self.last_left).abs() < 0.06 * size
                    && line.text.ends_with(glyph) =>
            {
                return Ok(());
            }
            Some(_) if is_blank => {
                self.after_blank |= !glyph.is_empty();
                if glyph.is_empty() {
                    self.pen = right;
                }
                return Ok(());
            }
            Some(line) if left - line.right <= GUTTER * size => {
                // A footnote's number must not become part of the name before it.
                let is_superscript =
                    size < 0.85 * line.size && baseline > line.baseline + 0.15 * line.size;
                let least_gap = if self.after_blank {
                    BLANK_GAP
                } else {
                    WORD_GAP
                };
                if left - self.pen > least_gap * size || is_superscript != self.in_superscript {
                    line.text.push(' ');
                }
                if line.text.len() < 4 && !is_superscript {
                    // A bullet or an initial does not set the line's size.
                    (line.size, line.baseline) = (size, baseline);
                }
                self.in_superscript = is_superscript;
                line.text.push_str(glyph);
                line.right = right;
            }
            None if is_blank => return Ok(()),
            before => {
                let is_cell = |line: &Line| left - line.right > CELL_GAP * size;
                let after = before.map(|line| if is_cell(line) { '\t' } else { ' ' });
                self.in_superscript = false;
                self.room = self.room.saturating_sub(LINE_BYTES);
                self.lines.push(Line {
                    after,
                    text: glyph.into(),
                    left,
                    right,
                    baseline,
                    size,
                });
            }
        }
        self.last_left = left;
        self.after_blank = false;
        // Slight spacing spreads a word's letters; more than that stands for a space.
        let letter_spacing = spacing * scale;
        self.pen = right
            + if letter_spacing < WORD_GAP * size {
                letter_spacing.max(-0.1 * size)
            } else {
                0.0
            };
        Ok(())
    }

    fn fill(
        &mut self,
        _: &Transform,
        _: &ColorSpace,
        _: &[f64],
        _: &Path,
    ) -> Result<(), OutputError> {
        let mut lines = columns::lines_of(std::mem::take(&mut self.lines));
        lines.retain_mut(|line| {
            let is_plain = |byte| matches!(byte, b' '..=b'~' | b'\t');
            if !line.text.bytes().all(is_plain) {
                line.text = squeeze(&clean(&line.text).replace(['\n', '\x0c'], " "));
            }
            !line.text.is_empty()
        });
        self.pages.push(lines);
        Ok(())
    }

    fn begin_page(
        &mut self,
        _: u32,
        _: &MediaBox,
        _: Option<(f64, f64, f64, f64)>,
    ) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_page(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn begin_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), OutputError> {
        Ok(())
    }
}
