//! Finds a PDF's title, from the type on its cover and from what the file stores.

use jiff::civil::Date;

use super::glyphs::Line;
use crate::read::titles;

/// A title runs over at most this many lines.
const MOST_LINES: usize = 6;

/// Lines that follow one another in one size of type.
struct Block {
    text: String,
    size: f64,
    top: f64,
    bottom: f64,
    lines: usize,
}

pub(super) fn title(stored: Option<String>, pages: &[Vec<Line>]) -> Option<String> {
    let mut covers = pages.iter().take(3).map(|page| blocks_of(page));
    let cover = covers.find(|blocks| blocks.iter().any(is_candidate));
    let cover = cover.unwrap_or_default();
    let shown = shown_title(&cover, body_size(pages));
    let stored = stored.as_deref().and_then(titles::stored);
    let (Some(stored), Some((shown, stands_out))) = (&stored, &shown) else {
        return stored.or(shown.map(|(text, _)| text));
    };
    // The stored title is often a template's, so the cover has to bear it out.
    let (stored_key, shown_key) = (titles::key(stored), titles::key(shown));
    let whole_key: String = cover.iter().map(|block| titles::key(&block.text)).collect();
    let is_better = if stored_key.contains(&shown_key) {
        whole_key.contains(&stored_key) || shown.split(' ').count() < 4
    } else {
        !stands_out || !shown.contains(' ')
    };
    Some(if is_better { stored } else { shown }.clone())
}

/// The size of most of the text.
fn body_size(pages: &[Vec<Line>]) -> f64 {
    let lines = pages.iter().take(8).flatten();
    let prose = lines.filter(|line| line.text.len() > 30);
    let mut sizes: Vec<_> = prose.map(|line| line.size).collect();
    sizes.sort_by(f64::total_cmp);
    sizes.get(sizes.len() / 2).copied().unwrap_or(0.0)
}

/// The blocks of a page, from the top down.
fn blocks_of(page: &[Line]) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for line in page.iter().take(500) {
        let is_spaced_out = line.text.split(' ').all(|part| part.len() <= 2);
        let text = line.text.replace(
            if is_spaced_out { ' ' } else { '\t' },
            if is_spaced_out { "" } else { " " },
        );
        let goes_on = |block: &&mut Block| {
            (block.size - line.size).abs() < 0.08 * line.size
                && (0.0..2.1 * line.size).contains(&(block.bottom - line.baseline))
                && !titles::is_furniture(&line.text)
                && !titles::is_furniture(&block.text)
        };
        match blocks.last_mut().filter(goes_on) {
            Some(block) => {
                if !block.text.ends_with('-') || block.text.ends_with(" -") {
                    block.text.push(' ');
                }
                block.text += &text;
                block.bottom = line.baseline;
                block.lines += 1;
            }
            None => blocks.push(Block {
                text,
                size: line.size,
                top: line.baseline,
                bottom: line.baseline,
                lines: 1,
            }),
        }
    }
    blocks.sort_by(|one, other| other.top.total_cmp(&one.top));
    blocks
}

fn is_candidate(block: &Block) -> bool {
    let is_word = |word: &str| word.chars().filter(|c| c.is_alphabetic()).count() >= 3;
    block.lines <= MOST_LINES
        && block.text.len() < 220
        && block.text.split(' ').any(is_word)
        && !titles::is_furniture(&block.text)
}

/// The block in the largest type, with its subtitle, and whether that is larger than the body's.
fn shown_title(cover: &[Block], body_size: f64) -> Option<(String, bool)> {
    let candidates: Vec<_> = cover.iter().filter(|block| is_candidate(block)).collect();
    // "Threat Report" gives way to what names this one.
    let weight = |block: &Block| {
        block.size
            * if titles::is_generic(&block.text) {
                0.4
            } else {
                1.0
            }
    };
    let weights = candidates.iter().map(|block| weight(block));
    let largest = weights.max_by(f64::total_cmp)?;
    let place = candidates
        .iter()
        .position(|block| weight(block) >= 0.92 * largest)?;
    let block = candidates[place];
    let is_series = titles::is_series(&block.text);
    let is_partial = is_series || block.text.ends_with(':') || block.text.split(' ').count() < 3;
    let below = candidates[place + 1..].iter().take(3).filter(|next| {
        is_partial
            && next.size > if is_series { 0.95 } else { 1.1 } * body_size
            && !next.text.ends_with('.')
            && next.text.len() < 170
            && block.bottom - next.top < if is_series { 8.0 } else { 3.0 } * block.size
            && !titles::is_generic(&next.text)
            && !block.text.contains(&next.text)
    });
    let subtitle = below.max_by_key(|next| (next.size as i64, next.text.len()));
    let text = match subtitle {
        Some(subtitle) => format!("{}: {}", block.text.trim_end_matches(':'), subtitle.text),
        None => block.text.clone(),
    };
    // A running head may have the word that the cover sets apart.
    let key = titles::key(&text);
    let is_fuller = |other: &&&Block| {
        let other = titles::key(&other.text);
        other.ends_with(&key) && (key.len() + 1..key.len() + 12).contains(&other.len())
    };
    let text = candidates
        .iter()
        .find(is_fuller)
        .map_or(&text, |fuller| &fuller.text);
    let stands_out = block.size > 1.15 * body_size;
    let title = titles::tidy(text).filter(|title| stands_out || title.contains(' '))?;
    Some((title, stands_out))
}

/// The day of a stamp such as `D:20240305103000Z`.
pub(super) fn date_of_stamp(stamp: &str) -> Option<Date> {
    Date::strptime("%Y%m%d", stamp.trim_start_matches("D:").get(..8)?).ok()
}
