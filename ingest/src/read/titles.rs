//! Tells a title from the other short lines at the top of a report.

use std::sync::LazyLock;

use regex::Regex;

use super::{dates, marking};
use crate::text::{clean, lines, pattern};

/// `text` as a title, if it could be one.
pub(super) fn tidy(text: &str) -> Option<String> {
    // A marking, or a site's name at the end.
    static ADDITION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^[\[(]?TLP[: ]+[A-Z+]+[\])]?[ :-]+| [\[(]TLP[: ]+[A-Z+]+[\])]| [-–—] (?:[A-Z][!-~]* ){1,3}(?:Blog|Research|Labs?|News)$",
        )
    });
    let text = clean(&text[..text.floor_char_boundary(2_000)]);
    let title = text.split_whitespace().collect::<Vec<_>>().join(" ");
    // What follows is a site's name, or a converter's attributes.
    let ends = [(" | ", 20), (" « ", 20), (" {", 0)].into_iter();
    let ends = ends.filter_map(|(mark, least)| title.find(mark).filter(|&end| end >= least));
    let title = ADDITION.replace_all(&title[..ends.min().unwrap_or(title.len())], "");
    (title.len() <= 250 && title.contains(char::is_alphabetic)).then(|| title.into())
}

/// The title in a file's properties, unless it is a file's name or a program's default.
pub(super) fn stored(text: &str) -> Option<String> {
    static DEFAULT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u)^(?:microsoft (?:word|powerpoint)|powerpoint|untitled|slide \d)|template|\.[a-z]{3,4}$",
        )
    });
    tidy(text).filter(|title| title.contains(' ') && !DEFAULT.is_match(title))
}

/// What two spellings of a title have in common.
pub(super) fn key(title: &str) -> String {
    let letters = title.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

/// Whether a line is a marking, a date, a byline or a heading that any report could have.
pub(super) fn is_furniture(line: &str) -> bool {
    static FURNITURE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)^(?:[(\[]?(?:tlp|traffic light protocol)\b(?u:.){0,24}$|page \d|by |(?:written|posted|prepared|published) (?:by|on|in)\b",
            r"|authors?:|(?:tags|categor(?:y|ies)):|copyright\b|version:? \d|https?://|www\.|skip to ",
            r"|(?:\d\.? )?(?:(?:table of )?contents|table of|(?:executive )?summary|introduction|abstract",
            r"|overview|background|key findings|confidential|unclassified|draft|disclaimer):?$)",
        ))
    });
    FURNITURE.is_match(line) || line.starts_with('©') || dates::is_only_date(line)
}

const KINDS: &str = "report reports paper papers whitepaper advisory bulletin brief briefing alert \
    blog analysis labs lab research intelligence notification update";
const QUALIFIERS: &str = "a an the threat threats special technical white security cyber \
    cybersecurity joint malware situational internet incident";

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ')
        .any(|listed| listed.eq_ignore_ascii_case(word))
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
}

/// Whether a line names a kind of publication, after a few words that may be its publisher's name.
pub(super) fn is_series(line: &str) -> bool {
    words(line).count() <= 5 && words(line).last().is_some_and(|last| is_in(KINDS, last))
}

/// Whether a line names a kind of publication, and nothing more.
pub(super) fn is_generic(line: &str) -> bool {
    !line.contains(|c: char| c.is_ascii_digit())
        && words(line).all(|word| is_in(KINDS, word) || is_in(QUALIFIERS, word))
}

/// Whether a line of plain text could be a title, by its wording.
pub(super) fn is_plausible(line: &str) -> bool {
    !line.ends_with(['.', ':', '}', ',', ';'])
        && line.matches(' ').count() >= 1
        && line.len() < 170
        && !line.starts_with(char::is_lowercase)
        && !line.ends_with(']')
        && (line.starts_with('#') || !lines::starts_item(line))
        && (dates::dateline(line).is_none() || line.starts_with(|c: char| c.is_ascii_digit()))
        && !is_furniture(line)
        && marking::strictest(line).is_none()
}
