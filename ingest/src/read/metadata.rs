//! Finds what a report's text says of itself: its date and its sharing marking.

use std::sync::LazyLock;

use jiff::civil::Date;
use quipu_knowledge::Tlp;
use regex::Regex;

use crate::text::pattern;

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

/// A dateline is looked for in this many bytes from the start, which may begin with a menu.
const DATELINE_REACH: usize = 6_000;

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let month = format!(
        r"(?:{})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?",
        MONTHS.join("|")
    );
    let (day, year) = (r"\d{1,2}(?: ?(?:st|nd|rd|th))?", r"(?:19|20)\d\d");
    pattern(&format!(
        r"(?i)\b(?:{year}[-/.]\d\d?[-/.]\d\d?|{month} {day}(?:, ?| ){year}|{day}[ -](?:of )?{month},?[ -]{year}|\d\d?[/.]\d\d?[/.]{year})"
    ))
});

/// The first date in `text`. One whose day and month could be read either way is no date.
pub(super) fn first_date(text: &str) -> Option<Date> {
    DATE.find_iter(text)
        .find_map(|found| parse_date(found.as_str()))
}

fn parse_date(date: &str) -> Option<Date> {
    let lower = date.to_ascii_lowercase();
    let numbers: Vec<i16> = lower
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|number| number.parse().ok())
        .collect();
    let named_month = MONTHS
        .iter()
        .zip(1..)
        .find(|(name, _)| lower.contains(**name));
    let (year, month, day) = match (named_month, &numbers[..]) {
        (Some((_, month)), &[day, year]) => (year, month, day),
        (None, &[year, month, day]) if year > 31 => (year, month, day),
        (None, &[day, month, year]) if day > 12 || day == month || date.contains('.') => {
            (year, month, day)
        }
        (None, &[month, day, year]) if day > 12 => (year, month, day),
        _ => return None,
    };
    Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
}

/// The date on a short line near the top. A date within a sentence is an event's, not the report's.
pub(super) fn dateline(text: &str) -> Option<Date> {
    static OTHER_DATE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(?:since|until|between|compiled?|compilation|timestamp|seen|created|modified|accessed|figure|was|were)\b",
        )
    });
    let top = &text[..text.floor_char_boundary(DATELINE_REACH)];
    let mut paragraphs = 0;
    let lines = top.split(['\n', '\x0c']).take_while(|line| {
        paragraphs += usize::from(line.len() > 300);
        paragraphs < 3
    });
    let mut lines =
        lines.filter(|line| line.len() < 120 && !(line.ends_with(['.', ':']) && line.len() > 50));
    lines.find_map(|line| first_date(line).filter(|_| !OTHER_DATE.is_match(line)))
}

/// The date that a file's name opens with, as in `2024-03-05-notes.md` or `20240305_notes.pdf`.
pub(super) fn date_in_name(name: &str) -> Option<Date> {
    static OPENING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^((?:19|20)\d\d)-?(\d\d)-?(\d\d)[-_ .]"));
    let (_, [year, month, day]) = OPENING
        .captures(std::path::Path::new(name).file_name()?.to_str()?)?
        .extract();
    parse_date(&format!("{year}-{month}-{day}"))
}

/// The strictest marking in `text`; or the commonest, where a legend explains all of them.
pub(super) fn tlp(text: &str) -> Option<Tlp> {
    static MARKING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\bTLP\)?[\s:_-]{0,3}(?:(white|clear)|(green)|(amber ?[+-] ?strict)|(amber)|(red))\b",
        )
    });
    const LEVELS: [Tlp; 5] = [
        Tlp::Clear,
        Tlp::Green,
        Tlp::AmberStrict,
        Tlp::Amber,
        Tlp::Red,
    ];
    let mut counts = [0_usize; LEVELS.len()];
    for marking in MARKING.captures_iter(text) {
        for (count, level) in counts.iter_mut().zip(marking.iter().skip(1)) {
            *count += usize::from(level.is_some());
        }
    }
    let seen = counts
        .into_iter()
        .zip(LEVELS)
        .filter(|&(count, _)| count > 0);
    if seen.clone().count() >= 4 {
        return seen.max().map(|(_, level)| level);
    }
    seen.map(|(_, level)| level).max()
}

/// Whether a line could be a title, by its wording.
pub(super) fn could_be_title(line: &str) -> bool {
    !line.ends_with(['.', ':', '}'])
        && line.matches(' ').count() >= 2
        && line.len() < 150
        && !crate::text::lines::starts_item(line)
        && !line.to_ascii_lowercase().starts_with("by ")
}

/// `text` as a title, if it could be one.
pub(super) fn title(text: &str) -> Option<String> {
    let title = crate::text::clean(text)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    // What follows is a site's name, or a converter's attributes.
    let end = [" | ", " {"]
        .iter()
        .filter_map(|mark| title.find(mark))
        .filter(|&end| end >= 25)
        .min();
    let title = &title[..end.unwrap_or(title.len())];
    (title.len() <= 250 && title.contains(char::is_alphabetic)).then(|| title.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_read_in_their_usual_spellings() {
        for spelling in [
            "2021-03-25T10:00:00Z",
            "March 25th, 2021",
            "25 Mar 2021",
            "Mar. 25,2021",
            "25/03/2021",
            "3/25/2021",
            "25.03.2021",
        ] {
            assert_eq!(
                first_date(spelling),
                Some(jiff::civil::date(2021, 3, 25)),
                "{spelling}"
            );
        }
        assert_eq!(first_date("01/02/2024"), None);
        assert_eq!(first_date("February 30, 2024"), None);
    }

    #[test]
    fn a_date_in_a_sentence_is_no_dateline() {
        assert_eq!(
            dateline("Notes\nThe first mail was sent on 3 May 2020.\nPosted June 9, 2020"),
            Some(jiff::civil::date(2020, 6, 9))
        );
    }

    #[test]
    fn the_strictest_marking_wins_except_in_a_legend() {
        assert_eq!(
            tlp("TLP:WHITE. The annex is TLP: AMBER+STRICT"),
            Some(Tlp::AmberStrict)
        );
        assert_eq!(
            tlp("TLP:GREEN\nKey: TLP:RED TLP:AMBER TLP:GREEN TLP:CLEAR"),
            Some(Tlp::Green)
        );
        assert_eq!(tlp("TLP redefined sharing"), None);
    }
}
