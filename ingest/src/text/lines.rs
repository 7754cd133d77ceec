//! Tells a line that was wrapped from one that ends, and joins the former to the next.

use std::cell::LazyCell;

use rustc_hash::FxHashSet;

use super::lexicon::{self, Class};
use super::sentences::ends_in_abbreviation;

/// Text whose lines are longer than this was not wrapped to a width.
const WIDEST_WRAP: usize = 135;

/// Whether the next line's first word would have fitted on a line.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    /// It would not, so the line may have been wrapped.
    Full,
    /// It would, or there is no telling.
    Short,
}

/// Whether `line` opens with a bullet, an item's number or a heading's mark.
pub fn starts_item(line: &str) -> bool {
    let first = line.split([' ', '\t']).next().unwrap_or_default();
    let number = first
        .trim_start_matches(['(', '['])
        .strip_suffix(['.', ')', ']']);
    line.starts_with(['•', '●', '▪', '■', '◦', '·', '‣', '➢', '#', '|'])
        || matches!(first, "-" | "*" | "+" | "–" | "o")
        || first.starts_with("---")
        || first.starts_with("===")
        || number.is_some_and(|number| {
            matches!(number.len(), 1 | 2) && number.bytes().all(|byte| byte.is_ascii_digit())
        })
}

/// Whether `next` goes on with the paragraph of `line`.
pub fn continues(line: &str, next: &str, fit: Fit) -> bool {
    if next.is_empty()
        || starts_item(next)
        || line.matches('\t').count() > usize::from(starts_item(line))
        || next.contains('\t')
    {
        return false;
    }
    let is_word = |word: &&str| {
        word.trim_matches(|c: char| !c.is_alphanumeric())
            .chars()
            .all(|c| c.is_alphabetic() || "-'’".contains(c))
    };
    let words = line.split(' ').filter(is_word).take(8).count();
    let last = line.rsplit(' ').next().unwrap_or_default();
    let first = next.split(' ').next().unwrap_or_default();
    let goes_on = first.starts_with(char::is_lowercase) && is_word(&first);
    let breaks_off = last.ends_with(',')
        || last.starts_with(char::is_lowercase) && lexicon::classes(last).has(Class::FUNCTION)
        || last
            .strip_suffix('.')
            .is_some_and(|_| ends_in_abbreviation(line) && words >= 3);
    match fit {
        Fit::Full if words >= 4 => true,
        Fit::Full => words >= 2 && (goes_on || breaks_off) || goes_on && last.ends_with('-'),
        Fit::Short => {
            words >= 4
                && (breaks_off || goes_on && !last.ends_with(['.', ':', ';', '!', '?', '{', '}']))
        }
    }
}

/// The width that a text was wrapped to, if it was.
#[derive(Clone, Copy)]
pub struct Width(Option<usize>);

impl Width {
    /// Measures `text`.
    pub fn of(text: &str) -> Self {
        let prose = text
            .lines()
            .filter(|line| line.len() > 40 && line.trim().contains(' '));
        let mut lengths: Vec<_> = prose.map(str::len).collect();
        lengths.sort_unstable();
        Self(
            lengths
                .get(lengths.len() * 4 / 5)
                .copied()
                .filter(|&width| width <= WIDEST_WRAP),
        )
    }

    /// Whether `next` goes on with the paragraph of `line`.
    pub fn wraps(self, line: &str, next: &str) -> bool {
        let next = next.trim();
        let needed = line.len() + 1 + next.find(' ').unwrap_or(next.len());
        let fit = if self.0.is_some_and(|width| needed * 10 > width * 9) {
            Fit::Full
        } else {
            Fit::Short
        };
        continues(line.trim(), next, fit)
    }
}

/// Trims a line and leaves one space between its words, or one tab where it had any.
pub fn squeeze(line: &str) -> String {
    let cells = line.split('\t').map(|cell| {
        cell.split(' ')
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    });
    cells
        .filter(|cell| !cell.is_empty())
        .collect::<Vec<_>>()
        .join("\t")
}

/// Puts each paragraph of plain text on one line.
pub fn reflow_text(text: &str) -> String {
    let width = Width::of(text);
    let mut reflow = Reflow::new(text.lines());
    for page in text.split_inclusive('\x0c') {
        let mut previous = "";
        for line in page.trim_end_matches('\x0c').lines() {
            let squeezed = squeeze(line);
            if !squeezed.is_empty() {
                reflow.push(&squeezed, width.wraps(previous, line));
            }
            previous = line;
        }
        if page.ends_with('\x0c') {
            reflow.end_page();
        }
    }
    reflow.finish()
}

type Words<'a> = LazyCell<FxHashSet<String>, Box<dyn FnOnce() -> FxHashSet<String> + 'a>>;

/// Builds a text from lines, rejoining the words that their ends broke.
pub struct Reflow<'a> {
    text: String,
    /// The document's own words decide whether a hyphen belongs to one.
    words: Words<'a>,
    ended_pages: usize,
}

impl<'a> Reflow<'a> {
    /// Starts a text that will be made of `lines`.
    pub fn new(lines: impl Iterator<Item = &'a str> + 'a) -> Self {
        let words =
            lines.flat_map(|line| line.split(|c: char| !c.is_alphabetic() && c != '-').skip(1));
        Self {
            text: String::new(),
            words: LazyCell::new(Box::new(|| words.map(str::to_lowercase).collect())),
            ended_pages: 0,
        }
    }

    /// Adds a line: to the last paragraph if that `wraps`, and otherwise as a new one.
    pub fn push(&mut self, line: &str, wraps: bool) {
        if wraps && !self.text.is_empty() {
            self.join(line);
            if self.ended_pages > 0
                && let Some((end_of_sentence, rest)) = line
                    .split_once(". ")
                    .filter(|(end, _)| !ends_in_abbreviation(&format!("{end}.")))
            {
                self.text.extend([end_of_sentence, "."]);
                return self.push(rest, false);
            }
        } else {
            if !self.text.is_empty() {
                self.text.push('\n');
            }
            self.flush_pages();
        }
        self.text.push_str(line);
    }

    /// Ends the page, as soon as its last sentence has ended.
    pub fn end_page(&mut self) {
        self.ended_pages += 1;
    }

    /// The text.
    pub fn finish(mut self) -> String {
        self.flush_pages();
        self.text
    }

    fn flush_pages(&mut self) {
        self.text.extend(std::iter::repeat_n(
            '\x0c',
            std::mem::take(&mut self.ended_pages),
        ));
    }

    /// Writes what stands between the text so far and `next`.
    fn join(&mut self, next: &str) {
        let tail = &self.text[self
            .text
            .ceil_char_boundary(self.text.len().saturating_sub(500))..];
        let last = tail.rsplit(char::is_whitespace).next().unwrap_or_default();
        let is_hex = last.len() >= 8
            && last
                .bytes()
                .rev()
                .take(8)
                .all(|byte| byte.is_ascii_hexdigit());
        if is_hex || last.contains("://") || last.ends_with("[.]") {
            // The search for indicators decides whether this one goes on.
            return self.text.push('\n');
        }
        let Some(stem) = last
            .strip_suffix('-')
            .filter(|stem| stem.ends_with(char::is_alphanumeric))
        else {
            return self.text.push(' ');
        };
        let head = stem
            .rsplit(|c: char| !c.is_alphabetic())
            .next()
            .unwrap_or_default()
            .to_lowercase();
        let (rest, after) = next.split_at(
            next.find(|c: char| !c.is_alphabetic())
                .unwrap_or(next.len()),
        );
        let in_host_name = after.starts_with("[.")
            || after
                .strip_prefix('.')
                .is_some_and(|after| after.starts_with(char::is_lowercase));
        if matches!(rest, "and" | "or") {
            self.text.push(' ');
        } else if !head.is_empty() && rest.starts_with(char::is_lowercase) && !in_host_name {
            let has = |word: &str| self.words.contains(word);
            let is_compound =
                has(&format!("{head}-{rest}")) || head.len() > 2 && has(&head) && has(rest);
            if has(&format!("{head}{rest}")) || !is_compound {
                self.text.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapped_lines_join_and_headings_and_items_do_not() {
        let text = "Findings\nThe intruders kept their foothold for months by way of a well-\nknown flaw, and a scheduled task that started the mal-\nware at each logon. It is a well-known trick.\n- first item\n- second item";
        let expected = "Findings\nThe intruders kept their foothold for months by way of a well-known flaw, and a scheduled task that started the malware at each logon. It is a well-known trick.\n- first item\n- second item";
        assert_eq!(reflow_text(text), expected);
    }

    #[test]
    fn a_page_ends_after_its_last_sentence() {
        let mut reflow = Reflow::new(std::iter::empty());
        reflow.push("It began on one", false);
        reflow.end_page();
        reflow.push("page. Then more", true);
        reflow.end_page();
        assert_eq!(reflow.finish(), "It began on one page.\n\x0cThen more\x0c");
    }
}
