//! Divides text into sentences, headings, list items and table rows.

use std::ops::Range;

use super::lexicon::{self, Class};
use super::lines::Width;

/// Text with no full stop in sight is divided at a space past this many bytes.
const LONGEST_SENTENCE: usize = 2_000;

/// The most words in an item of a list that completes a sentence, and the most such items.
const LONGEST_ITEM: usize = 4;
const MOST_ITEMS: usize = 40;

/// A sentence, or any other line of a report.
#[derive(Clone, Debug)]
pub struct Sentence {
    /// Its bytes in the text.
    pub range: Range<usize>,
    /// Its page from 1, in a text that has pages.
    pub page: Option<u32>,
    /// Whether it is a whole line, as a heading, an item or a row is.
    pub is_line: bool,
    /// Whether it is made of words, and so worth the model's time.
    pub is_prose: bool,
    /// A list's text with commas for its line breaks, which the tagger cannot see.
    inline: Option<Box<str>>,
}

impl Sentence {
    /// What the tagger is given. Each word has the offset that it has in the sentence.
    pub fn to_tag<'a>(&'a self, text: &'a str) -> &'a str {
        self.inline.as_deref().unwrap_or(&text[self.range.clone()])
    }
}

/// Divides `text`, never within one of the `whole` ranges, which are in order of their starts.
pub fn split(text: &str, whole: &[Range<usize>]) -> Vec<Sentence> {
    let width = Width::of(text);
    let mut page = text.contains('\x0c').then_some(1);
    let mut whole = whole.iter().peekable();
    let mut sentences = Vec::new();
    let (mut start, mut line_start, mut starts_line) = (0, 0, true);
    for (at, byte) in text.bytes().enumerate().chain([(text.len(), b'\x0c')]) {
        let is_overlong = byte.is_ascii_punctuation() && at - start > 2 * LONGEST_SENTENCE;
        let is_glued = byte.is_ascii_uppercase() && is_glued(text, at);
        if !matches!(byte, b' ' | b'\t' | b'\n' | b'\x0c') && !is_overlong && !is_glued {
            continue;
        }
        while whole.next_if(|range| range.end <= at).is_some() {}
        let is_inside = whole.peek().is_some_and(|range| range.start < at);
        let rest = text.get(at + usize::from(!is_glued)..).unwrap_or_default();
        let line = &text[line_start..at];
        let next = if byte == b'\n' {
            rest.lines().next().unwrap_or_default()
        } else {
            ""
        };
        // An indicator that fills a line or a cell goes on with a sentence only if that needs it.
        let opens_row = byte == b'\n'
            && whole.peek().is_some_and(|range| {
                let after = &text[range.end..];
                range.start == at + 1 && (after.is_empty() || after.starts_with(['\r', '\n', '\t']))
            })
            && !line
                .split_whitespace()
                .next_back()
                .is_some_and(|last| lexicon::classes(last).has(Class::FUNCTION));
        let ends_line = byte == b'\x0c'
            || byte == b'\n' && !is_inside && (opens_row || !width.wraps(line, next));
        if ends_line
            || !is_inside
                && (at - start > LONGEST_SENTENCE || ends_sentence(&text[start..at], rest))
        {
            let sentence = text[start..at].trim_start();
            let range = at - sentence.len()..at - sentence.len() + sentence.trim_end().len();
            if sentence.contains(char::is_alphanumeric) {
                sentences.push(Sentence {
                    range,
                    page,
                    is_line: starts_line && ends_line,
                    is_prose: is_prose(sentence),
                    inline: None,
                });
            }
            (start, starts_line) = (at, ends_line || byte == b'\n');
        }
        if matches!(byte, b'\n' | b'\x0c') {
            line_start = at + 1;
            page = page.map(|page| page + u32::from(byte == b'\x0c'));
        }
    }
    join_lists(text, sentences)
}

/// Makes one sentence of "X used these tools:" and the short lines that complete it.
fn join_lists(text: &str, sentences: Vec<Sentence>) -> Vec<Sentence> {
    const DEEDS: Class = Class::USE
        .or(Class::TARGET)
        .or(Class::VICTIM)
        .or(Class::ARSENAL);
    let written = |sentence: &Sentence| &text[sentence.range.clone()];
    let bullet = |sentence: &Sentence| {
        written(sentence)
            .chars()
            .next()
            .filter(|c| !c.is_alphanumeric())
    };
    let mut joined = Vec::with_capacity(sentences.len());
    let mut rest = &sentences[..];
    while let [first, following @ ..] = rest {
        let leads_in = first.is_prose
            && written(first).strip_suffix(':').is_some_and(|lead| {
                let mut words = lead.split_whitespace();
                words.clone().count() > 2 && words.any(|word| lexicon::classes(word).has(DEEDS))
            });
        let is_item = |item: &&Sentence| {
            let words = written(item).trim_end_matches(['.', ',', ';']);
            leads_in
                && item.is_line
                && item.page == first.page
                && bullet(item) == bullet(&following[0])
                && words.split_whitespace().count() <= LONGEST_ITEM
                && !words.contains([':', '\t', '.', '/', '\\', '[', '='])
                && words.len() < 32
        };
        let items = following
            .iter()
            .take(MOST_ITEMS)
            .take_while(is_item)
            .count();
        let items = if items > 1 { items } else { 0 };
        joined.push(Sentence {
            range: first.range.start..rest[items].range.end,
            inline: (items > 0).then(|| inline(text, &rest[..=items])),
            ..first.clone()
        });
        rest = &following[items..];
    }
    joined
}

/// A lead and its items, with commas between the items and spaces for their bullets.
fn inline(text: &str, lines: &[Sentence]) -> Box<str> {
    let start = lines[0].range.start;
    let mut list = text[lines[0].range.clone()].to_owned();
    for item in &lines[1..] {
        let words = text[item.range.clone()].trim_start_matches(|c: char| !c.is_alphanumeric());
        if !list.ends_with([':', ',', ';']) {
            list.push(',');
        }
        list.extend(std::iter::repeat_n(
            ' ',
            item.range.end - words.len() - start - list.len(),
        ));
        list.push_str(words);
    }
    list.into()
}

/// Whether a sentence starts at `at` with no space before it, as where a page's list lost its breaks.
fn is_glued(text: &str, at: usize) -> bool {
    const OPENINGS: [&str; 7] = ["The ", "This ", "These ", "They ", "It ", "We ", "In "];
    text[..at].ends_with('.') && OPENINGS.iter().any(|word| text[at..].starts_with(word))
}

fn ends_sentence(before: &str, after: &str) -> bool {
    let body = before.trim_end_matches(['\r', '"', '\'', '”', '’', ')', ']']);
    if !body.ends_with(['.', '!', '?']) || after.starts_with('\n') {
        return false;
    }
    let after = after
        .trim_start_matches([' ', '\t'])
        .trim_start_matches(['"', '\'', '“', '‘', '(', '[']);
    let first = after
        .split(|c: char| !c.is_alphanumeric())
        .next()
        .unwrap_or_default();
    // A name may open a sentence in lower case, as njRAT does.
    if !first.contains(char::is_uppercase) && !first.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let is_item_number = body.trim_start().len() <= 3;
    let opens_sentence = || {
        first.len() > 1
            && first.ends_with(char::is_lowercase)
            && lexicon::classes(first).has(Class::FUNCTION)
    };
    !is_item_number
        && (!ends_in_abbreviation(body) || opens_sentence() && !body.ends_with("a.k.a."))
}

/// Whether the full stop that `text` ends in belongs to an abbreviation or an initial.
pub fn ends_in_abbreviation(text: &str) -> bool {
    let last = text
        .rsplit([' ', '\n', '\t', '(', '['])
        .next()
        .unwrap_or_default();
    let Some(word) = last.strip_suffix('.') else {
        return false;
    };
    let is_initial = |part: &str| part.len() == 1 && part.starts_with(char::is_alphabetic);
    word.split('.').all(is_initial) || lexicon::classes(word).has(Class::ABBREVIATION)
}

/// Whether most of a sentence is words, and not code, a hex dump, indicators or another script.
fn is_prose(sentence: &str) -> bool {
    // A string in code, such as a detection rule's description, may be all words.
    if sentence
        .split_once(" = \"")
        .is_some_and(|(variable, _)| !variable.trim().contains(' '))
    {
        return false;
    }
    let (mut words, mut others) = (0, 0);
    for piece in sentence.split_whitespace() {
        let word = piece.trim_matches(|c: char| !c.is_alphanumeric());
        let letters = word.bytes().filter(u8::is_ascii_alphabetic).count();
        let is_hex = word != "C2"
            && word.bytes().all(|byte| byte.is_ascii_hexdigit())
            && (word.len() != letters || letters == 2 && word != "be");
        let is_code = piece.contains(['=', '{', '}', '\\', '<', '>', '$', '%', '_'])
            || piece.contains("://")
            || piece.contains("[.]")
            || piece.contains("()");
        let is_word = letters > 0
            && letters * 3 >= word.len()
            && word.len() <= 30
            && !is_hex
            && !is_code
            && !word.starts_with("0x");
        let is_number = word.len() != 2 && word.len() <= 4 && letters == 0 && !is_code;
        words += usize::from(is_word);
        others += usize::from(!is_word && !is_number);
    }
    words > others
        || words >= 6 && words * 2 > others
        || words > 0 && words == others && !sentence.contains(['=', ';', '{'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sentences(text: &str) -> Vec<&str> {
        split(text, &[])
            .into_iter()
            .map(|sentence| &text[sentence.range])
            .collect()
    }

    #[test]
    fn abbreviations_do_not_end_sentences() {
        assert_eq!(
            sentences(
                "Foo (a.k.a. Bar) hit the U.S. Navy, e.g. Ships. It left the U.S. The end came. njRAT stayed."
            ),
            [
                "Foo (a.k.a. Bar) hit the U.S. Navy, e.g. Ships.",
                "It left the U.S.",
                "The end came.",
                "njRAT stayed."
            ]
        );
    }

    #[test]
    fn a_lost_space_still_divides_sentences_but_not_names() {
        assert_eq!(
            sentences("It ran in 2020.The loader calls System.Net and Trojan.Theft daily."),
            [
                "It ran in 2020.",
                "The loader calls System.Net and Trojan.Theft daily."
            ]
        );
    }

    #[test]
    fn headings_and_items_stand_alone_and_wrapped_lines_do_not() {
        assert_eq!(
            sentences(
                "Summary\r\nThe loader was sent to the staff of\r\nTwo Banks.\r\n1. First\r\n2. Second"
            ),
            [
                "Summary",
                "The loader was sent to the staff of\r\nTwo Banks.",
                "1. First",
                "2. Second"
            ]
        );
    }

    #[test]
    fn the_tagger_sees_a_list_with_commas_and_its_words_in_place() {
        let text = "It used these tools:\n• Awl\n• Big Saw\n• Pliers";
        let list = &split(text, &[])[0];
        assert_eq!(
            list.to_tag(text),
            "It used these tools:     Awl,    Big Saw,    Pliers"
        );
        assert_eq!(list.to_tag(text).len(), text.len());
    }

    #[test]
    fn pages_are_counted_by_form_feeds() {
        let pages: Vec<_> = split("One.\n\x0c\x0cThree.\x0c", &[])
            .iter()
            .map(|sentence| sentence.page)
            .collect();
        assert_eq!(pages, [Some(1), Some(3)]);
    }

    #[test]
    fn dumps_and_code_are_not_prose() {
        assert!(is_prose("The loader writes C:\\Temp\\a.exe and starts it."));
        assert!(!is_prose("00401000 4d 5a 90 00 03 00 ff ff b8 00"));
        assert!(!is_prose("$key = get_value($a[0]);"));
        assert!(!is_prose("Группа атаковала банки"));
    }
}
