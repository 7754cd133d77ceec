//! Turns the lines of pages into paragraphs, without running headers and footers.

use rustc_hash::{FxHashMap, FxHashSet};

use super::glyphs::Line;
use crate::text::lines::{Fit, Reflow, continues};

/// A running line is among this many from the top or the bottom of its page.
const MARGIN_LINES: usize = 4;

/// Drops the lines that many pages have at the same height in a margin, numbers aside, and
/// gives their text.
pub(super) fn drop_running_lines(pages: &mut [Vec<Line>]) -> String {
    let keys: Vec<_> = pages.iter().map(|page| margin_keys(page)).collect();
    let mut counts = FxHashMap::<_, usize>::default();
    for page in &keys {
        for key in page.iter().flatten().collect::<FxHashSet<_>>() {
            *counts.entry(key).or_default() += 1;
        }
    }
    // Left and right pages may have headers of their own.
    let least = (pages.len() / 4).max(3).min(pages.len().max(2));
    let mut dropped = String::new();
    for (page, keys) in pages.iter_mut().zip(&keys) {
        let mut keys = keys.iter();
        let is_running = |_: &mut Line| {
            let key = keys.next().and_then(Option::as_ref);
            key.is_some_and(|key| counts[key] >= least)
        };
        for line in page.extract_if(.., is_running) {
            dropped.extend([&line.text, "\n"]);
        }
    }
    dropped
}

/// What each line in a margin would have in common with its repetitions.
fn margin_keys(page: &[Line]) -> Vec<Option<(String, i64)>> {
    let mut heights: Vec<_> = page.iter().map(|line| line.baseline).collect();
    heights.sort_by(f64::total_cmp);
    let margin = MARGIN_LINES.min(page.len()).saturating_sub(1);
    let key = |line: &Line| {
        let in_margin = line.baseline <= heights[margin]
            || line.baseline >= heights[heights.len() - 1 - margin];
        if !in_margin {
            return None;
        }
        // An address, or a name such as APT28, may differ from the next page's only in its digits.
        let words = line.text.split_whitespace().flat_map(|word| {
            let is_name = word.matches('.').count() >= 3 || word.starts_with(char::is_uppercase);
            word.chars().filter(move |c| is_name || !c.is_ascii_digit())
        });
        Some((words.collect(), (line.baseline / 4.0).round() as i64))
    };
    page.iter().map(key).collect()
}

/// The text of the pages. A sentence that runs over a page's end stays whole, on the page where
/// it began.
pub(super) fn text_of(pages: &[Vec<Line>]) -> String {
    let pitch = usual_pitch(pages);
    let mut reflow = Reflow::new(pages.iter().flatten().map(|line| line.text.as_str()));
    let mut previous: Option<&Line> = None;
    for page in pages {
        for (index, line) in page.iter().enumerate() {
            let wraps = previous.is_some_and(|previous| {
                let nearby = &page[index.saturating_sub(4)..(index + 3).min(page.len())];
                fit(previous, line, nearby, pitch)
                    .is_some_and(|fit| continues(&previous.text, &line.text, fit))
            });
            reflow.push(&line.text, wraps);
            previous = Some(line);
        }
        reflow.end_page();
    }
    reflow.finish()
}

/// The median distance from one line of prose to the next, in font sizes.
fn usual_pitch(pages: &[Vec<Line>]) -> f64 {
    let pairs = pages
        .iter()
        .flat_map(|page| page.windows(2))
        .filter(|pair| pair[0].text.len() > 40);
    let mut pitches: Vec<_> = pairs
        .map(|pair| (pair[0].baseline - pair[1].baseline) / pair[0].size)
        .filter(|pitch| (0.8..3.0).contains(pitch))
        .collect();
    pitches.sort_by(f64::total_cmp);
    pitches.get(pitches.len() / 2).copied().unwrap_or(1.2)
}

/// How `line` fills its column, or none if `next` is plainly of another block.
fn fit(line: &Line, next: &Line, nearby: &[Line], pitch: f64) -> Option<Fit> {
    if (line.size - next.size).abs() > 0.15 * line.size {
        return None;
    }
    let drop = (line.baseline - next.baseline) / line.size;
    if drop <= 0.0 {
        // Another column or page, where only the wording can tell.
        return Some(Fit::Short);
    }
    if drop > 1.3 * pitch.max(1.2) {
        return (drop < 3.0 * pitch).then_some(Fit::Short);
    }
    let column = nearby
        .iter()
        .filter(|other| (other.left - line.left).abs() < 3.0 * line.size);
    let edge = column.map(|other| other.right).fold(line.right, f64::max);
    let first_word = next.text.split(' ').next().unwrap_or_default().len() + 2;
    let needed = (next.right - next.left) * first_word as f64 / next.text.len() as f64;
    Some(if line.right + needed + 2.0 * line.size > edge {
        Fit::Full
    } else {
        Fit::Short
    })
}
