//! Puts columns of prose in reading order, where a page draws them across or from the right.
//!
//! Most pages are drawn in the order that they are read, which geometry alone could only spoil.

use super::glyphs::Line;

/// A column has at least this many lines of prose.
const LEAST_LINES: usize = 3;
/// A page with more pieces of text than this is a chart or a dump.
const MOST_PIECES: usize = 5_000;

/// The lines of a page, from its pieces of text in the order drawn.
pub(super) fn lines_of(mut pieces: Vec<Line>) -> Vec<Line> {
    if pieces.len() <= MOST_PIECES {
        let edges = column_edges(&pieces);
        if edges.len() > 1 {
            reorder(&mut pieces, &edges);
        }
    }
    let mut lines: Vec<Line> = Vec::with_capacity(pieces.len());
    for piece in pieces {
        match (lines.last_mut(), piece.after) {
            (Some(line), Some(gap)) => {
                if line.text.len() < 4 {
                    // A bullet or a number does not set the line's size.
                    (line.size, line.baseline) = (piece.size, piece.baseline);
                }
                line.text.push(gap);
                line.text += &piece.text;
                line.right = piece.right;
            }
            _ => lines.push(piece),
        }
    }
    lines
}

fn is_prose(line: &Line) -> bool {
    let mut words = line
        .text
        .split(' ')
        .filter(|word| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_lowercase()));
    words.nth(1).is_some()
}

/// The left edges of the columns that stand side by side with like widths, less some slack.
fn column_edges(pieces: &[Line]) -> Vec<f64> {
    let mut prose: Vec<_> = pieces.iter().filter(|line| is_prose(line)).collect();
    prose.sort_by(|one, other| one.left.total_cmp(&other.left));
    let mut columns: Vec<(f64, f64)> = Vec::new();
    for aligned in prose.chunk_by(|one, other| other.left - one.left < 0.2 * one.size) {
        // A paragraph's lines mostly open within a sentence, and a table's cells do not.
        let flowing = aligned.iter();
        let flowing = flowing.filter(|line| line.text.starts_with(char::is_lowercase));
        if aligned.len() < LEAST_LINES || flowing.count() * 4 < aligned.len() {
            continue;
        }
        let mut rights: Vec<_> = aligned.iter().map(|line| line.right).collect();
        rights.sort_by(f64::total_cmp);
        let (left, right) = (aligned[0].left, rights[rights.len() / 2]);
        let edge = left - 0.5 * aligned[0].size;
        if columns.last().is_none_or(|&(last_edge, last_right)| {
            last_right < edge && (0.7..1.43).contains(&((right - edge) / (last_right - last_edge)))
        }) {
            columns.push((edge, right));
        }
    }
    columns.into_iter().map(|(edge, _)| edge).collect()
}

fn reorder(pieces: &mut Vec<Line>, edges: &[f64]) {
    let column = |x: f64| edges[1..].partition_point(|&edge| edge <= x);
    let spans = |line: &Line| column(line.left) != column(line.right);
    // What spans columns divides the page into bands.
    let rules = pieces.iter().filter(|line| spans(line));
    let mut rules: Vec<_> = rules.map(|line| line.baseline).collect();
    rules.sort_by(f64::total_cmp);
    let band = |line: &Line| rules.partition_point(|&rule| rule < line.baseline);
    let mut bands = vec![Vec::new(); rules.len() + 1];
    for (index, line) in pieces.iter().enumerate().filter(|(_, line)| !spans(line)) {
        bands[band(line)].push(index);
    }

    // Each piece's place: where its band began to be drawn, and its rank in the band.
    let mut places: Vec<_> = (0..pieces.len()).map(|index| (index, 0)).collect();
    for mut band in bands {
        let prose = band.iter().map(|&index| &pieces[index]);
        let prose = prose.filter(|line| is_prose(line));
        if !is_out_of_order(&prose.map(|line| column(line.left)).collect::<Vec<_>>()) {
            continue;
        }
        let start = band[0];
        for &index in &band {
            if index == 0 || column(pieces[index - 1].left) != column(pieces[index].left) {
                pieces[index].after = None;
            }
        }
        band.sort_by_key(|&index| column(pieces[index].left));
        for (rank, index) in band.into_iter().enumerate() {
            places[index] = (start, rank);
        }
    }
    let mut placed: Vec<_> = places.into_iter().zip(pieces.drain(..)).collect();
    placed.sort_by_key(|(place, _)| *place);
    pieces.extend(placed.into_iter().map(|(_, piece)| piece));
}

/// Whether lines that are drawn in these columns go across the page, or from right to left.
fn is_out_of_order(columns: &[usize]) -> bool {
    let runs: Vec<_> = columns.chunk_by(|one, other| one == other).collect();
    let goes_across = runs.len() >= 2 * LEAST_LINES - 1 && runs.len() * 2 > columns.len();
    let goes_back = runs.len() > 1
        && runs.iter().all(|run| run.len() >= LEAST_LINES)
        && runs.is_sorted_by(|one, other| one[0] > other[0]);
    goes_across || goes_back
}
