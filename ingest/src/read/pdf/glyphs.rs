//! Gathers the glyphs that pdf-extract draws into lines, with spaces where the page has gaps.

use pdf_extract::{ColorSpace, MediaBox, OutputDev, OutputError, Path, Transform};

use crate::text::{clean, lines::squeeze};

/// Ends a page in reduced content, which fills nothing else.
pub(super) const END_OF_PAGE: &[u8] = b"\nf\n";

/// Gaps, in font sizes, that part two words and two cells of a table.
const WORD_GAP: f64 = 0.14;
const CELL_GAP: f64 = 1.6;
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
}

#[derive(Default)]
pub(super) struct LineCollector {
    pages: Vec<Vec<Line>>,
    lines: Vec<Line>,
    /// Where the last glyph began, and where the pen stood after it.
    last_left: f64,
    pen: f64,
    in_superscript: bool,
    after_blank: bool,
}

impl LineCollector {
    /// The pages that were drawn to their end.
    pub fn into_pages(self) -> Vec<Vec<Line>> {
        self.pages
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
        let scale = matrix.m11.hypot(matrix.m12);
        let size = (font_size * matrix.m21.hypot(matrix.m22)).abs();
        if !(scale.is_normal() && size.is_normal()) {
            return Ok(());
        }
        // Measured along the text's own direction, so that a turned page reads like any other.
        let (cos, sin) = (
            matrix.m11 / scale * font_size.signum(),
            matrix.m12 / scale * font_size.signum(),
        );
        let left = matrix.m31 * cos + matrix.m32 * sin;
        let baseline = matrix.m32 * cos - matrix.m31 * sin;
        let right = left + width * font_size.abs() * scale;
        let is_blank = glyph.trim().is_empty();

        let same_line = |line: &&mut Line| {
            let size = size.max(line.size);
            (baseline - line.baseline).abs() < 0.6 * size && left > self.last_left - 2.0 * size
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
            Some(line) => {
                // A footnote's number must not become part of the name before it.
                let is_superscript =
                    size < 0.85 * line.size && baseline > line.baseline + 0.15 * line.size;
                if left - line.right > CELL_GAP * size {
                    line.text.push('\t');
                } else if left - self.pen
                    > if self.after_blank {
                        BLANK_GAP
                    } else {
                        WORD_GAP
                    } * size
                    || is_superscript != self.in_superscript
                {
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
            None => {
                self.in_superscript = false;
                self.lines.push(Line {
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
        let mut lines = std::mem::take(&mut self.lines);
        lines.retain_mut(|line| {
            line.text = squeeze(&clean(&line.text).replace(['\n', '\x0c'], " "));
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
