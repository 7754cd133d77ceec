//! Finds the day on which a report says that it was published.

use std::ops::Range;
use std::sync::LazyLock;

use jiff::civil::Date;
use regex::Regex;

use crate::text::pattern;

/// Each month's spellings: in English, and then in French, German, Spanish, Italian and Portuguese.
const MONTHS: [&str; 12] = [
    "january|jan|janvier|januar|enero|gennaio|janeiro",
    "february|feb|février|februar|febrero|febbraio|fevereiro",
    "march|mar|mars|märz|marzo|março",
    "april|apr|avril|abril|aprile",
    "may|mai|mayo|maggio|maio",
    "june|jun|juin|juni|junio|giugno|junho",
    "july|jul|juillet|juli|julio|luglio|julho",
    "august|aug|août|agosto",
    "september|sept|sep|septembre|septiembre|settembre|setembro",
    "october|oct|octobre|oktober|octubre|ottobre|outubro",
    "november|nov|novembre|noviembre|novembro",
    "december|dec|décembre|dezember|diciembre|dicembre|dezembro",
];

/// A dateline is looked for in this many bytes from the start, which may begin with a menu.
const DATELINE_REACH: usize = 8_000;
/// Nor does it come after this many bytes of paragraphs.
const DATELINE_PROSE: usize = 1_000;

/// A date as a text spells it.
#[derive(Clone, Debug)]
struct Spelt {
    range: Range<usize>,
    /// The first of the month, if there is no day.
    date: Date,
    has_day: bool,
}

/// The dates in `text`, found around their years. One whose day and month could be read either
/// way is no date.
fn dates_in(text: &str) -> impl Iterator<Item = Spelt> {
    let bytes = text.as_bytes();
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let years = (0..bytes.len()).filter(move |&at| {
        matches!(bytes[at..], [b'1', b'9', ..] | [b'2', b'0', ..])
            && is_digit(at + 2)
            && is_digit(at + 3)
            && !is_digit(at + 4)
            && !is_digit(at.wrapping_sub(1))
    });
    years.filter_map(|at| date_around(text, at))
}

/// A number or a word next to a year, with what parts it from its neighbour on that side.
#[derive(Clone, Copy)]
struct Part<'a> {
    text: &'a str,
    gap: &'a str,
    /// Where it begins, if it is before the year, or else where it ends.
    edge: usize,
}

impl Part<'_> {
    fn number(&self) -> Option<i8> {
        self.text.parse().ok().filter(|_| self.text.len() <= 2)
    }

    fn month(&self) -> Option<i8> {
        // An icon's name may run into it, as in "clockJune".
        let capital = self
            .text
            .rfind(char::is_uppercase)
            .filter(|_| self.text.ends_with(char::is_lowercase));
        let word = self.text[capital.unwrap_or(0)..].to_lowercase();
        let mut months = MONTHS.iter().zip(1..);
        let found = months.find(|(names, _)| names.split('|').any(|name| name == word));
        found.map(|(_, month)| month)
    }
}

/// The parts that `text` ends with, from the last backwards, without ordinals' endings and "of".
fn parts_before(text: &str) -> impl Iterator<Item = Part<'_>> {
    let start = text.ceil_char_boundary(text.len().saturating_sub(32));
    let mut rest = &text[start..];
    let parts = std::iter::from_fn(move || {
        let trimmed = rest.trim_end_matches([' ', ',', '.', '/', '-', '_', '\u{a0}']);
        let is_number = trimmed.ends_with(|c: char| c.is_ascii_digit());
        let belongs = |c: char| {
            if is_number {
                c.is_ascii_digit()
            } else {
                c.is_alphabetic()
            }
        };
        let gap = &rest[trimmed.len()..];
        rest = trimmed.trim_end_matches(belongs);
        let (text, edge) = (&trimmed[rest.len()..], start + rest.len());
        (!text.is_empty() && gap.len() <= 3).then_some(Part { text, gap, edge })
    });
    let fillers = ["st", "nd", "rd", "th", "of", "de", "er"];
    parts.filter(move |part| !fillers.iter().any(|f| part.text.eq_ignore_ascii_case(f)))
}

/// The number that follows a separator at `at`.
fn part_after(text: &str, at: usize) -> Option<Part<'_>> {
    let rest = text[at..].strip_prefix(['-', '/', '.', '年', '月'])?;
    let digits = rest.bytes().take(3).take_while(u8::is_ascii_digit).count();
    let start = text.len() - rest.len();
    Some(Part {
        text: &rest[..digits],
        gap: &text[at..start],
        edge: start + digits,
    })
}

fn date_around(text: &str, at: usize) -> Option<Spelt> {
    let year = text[at..at + 4].parse().ok()?;
    let spelt = |range, month, day: Option<i8>| {
        Some(Spelt {
            range,
            date: Date::new(year, month, day.unwrap_or(1)).ok()?,
            has_day: day.is_some(),
        })
    };
    if let Some(month) = part_after(text, at + 4)
        && let Some(day) = part_after(text, month.edge)
        && (month.gap == day.gap || month.gap == "年")
        && let (Some(month), Some(number)) = (month.number(), day.number())
    {
        return spelt(at..day.edge, month, Some(number));
    }
    let mut parts = parts_before(&text[..at]);
    let (near, far) = (parts.next()?, parts.next());
    let from = |part: Part<'_>| part.edge..at + 4;
    if let Some(month) = near.month() {
        let day = far.and_then(|far| spelt(from(far), month, Some(far.number()?)));
        return day.or_else(|| spelt(from(near), month, None));
    }
    let second = near.number()?;
    if let Some((far, month)) = far.and_then(|far| Some((far, far.month()?))) {
        return spelt(from(far), month, Some(second));
    }
    match far.filter(|far| far.gap == near.gap && matches!(near.gap, "/" | "." | "-")) {
        Some(far) => match far.number()? {
            day if day > 12 || day == second => spelt(from(far), second, Some(day)),
            month if second > 12 => spelt(from(far), month, Some(second)),
            day if near.gap == "." => spelt(from(far), second, Some(day)),
            _ => None,
        },
        None => spelt(from(near), second, None).filter(|_| near.gap == "/"),
    }
}

/// The first date in `text` that has a day.
pub(super) fn first_date(text: &str) -> Option<Date> {
    let found = dates_in(text).find(|found| found.has_day);
    found.map(|found| found.date)
}

/// Whether a line is a date and little else.
pub(super) fn is_only_date(line: &str) -> bool {
    line.len() < 40 && dates_in(line).any(|found| line.len() - found.range.len() < 12)
}

/// The date on a short line near the top, if it has a day.
pub(super) fn dateline(text: &str) -> Option<Date> {
    let found = datelines(text).into_iter().find(|found| found.has_day);
    found.map(|found| found.date)
}

/// The dateline beside the `title`, in a text that may open with a menu.
pub(super) fn near_title(text: &str, title: Option<&str>) -> Option<Date> {
    let places = title
        .into_iter()
        .flat_map(|title| text.match_indices(title));
    let mut places = places.map(|(at, _)| at).take(4);
    let found = places.find_map(|at| {
        let line_above = text[..at]
            .rmatch_indices('\n')
            .nth(2)
            .map_or(0, |(at, _)| at);
        let below = &text[at..text.floor_char_boundary(at + 1_000)];
        dateline(below).or_else(|| dateline(&text[line_above..at]))
    });
    found.or_else(|| dateline(text))
}

/// The day of publication that `text` or its `margins` show, or else the day that the file was
/// `created`, if the text bears that out: a page printed years later does not.
///
/// Where only a month is shown, it is the day of creation if that is in it, or else its first.
pub(super) fn published(text: &str, margins: &str, created: Option<Date>) -> Option<Date> {
    let page_of = |found: &Spelt| text[..found.range.start].matches('\x0c').count();
    let mut shown = datelines(text);
    shown.sort_by_key(|found| (page_of(found), !found.has_day));
    // A browser prints the day of printing in a margin, in numbers.
    let mut running = datelines(margins);
    running.retain(|found| margins[found.range.clone()].contains(char::is_alphabetic));
    let (cover, later) = shown.split_at(shown.partition_point(|found| page_of(found) < 2));
    let in_month = |date: &Date, month: &Spelt| date.first_of_month() == month.date;
    match cover.iter().chain(&running).chain(later).next() {
        Some(found) if found.has_day => Some(found.date),
        Some(month) => {
            let days = shown.iter().chain(&running).filter(|found| found.has_day);
            let mut days = days.map(|found| found.date).chain(created);
            Some(days.find(|day| in_month(day, month)).unwrap_or(month.date))
        }
        None => created.filter(|created| text.contains(&created.year().to_string())),
    }
}

/// The dates on short lines near the top. A date within a sentence is an event's, not the report's.
/// Those of revisions come last.
fn datelines(text: &str) -> Vec<Spelt> {
    static EVENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)\b(?:since|until|between|from|during|compiled?|compilation|timestamp|seen|created",
            r"|accessed|retrieved|figure|table|was|were|had|has|have)\b|\b(?:in|to)\s*$|^on $|\.{4}|://",
        ))
    });
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u)^(?:[a-z]+ )?(?:(?:release|publication) date|published|posted)(?: on)?:?\s*$",
        )
    });
    static REVISION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u)\b(?:updated?|revised|modified|edited)\b"));
    let top = &text[..text.floor_char_boundary(DATELINE_REACH)];
    // A cover's lines come in the order that they were drawn.
    let first_page = top.find('\x0c').unwrap_or(0);
    let (mut found, mut revisions) = (Vec::new(), Vec::new());
    let (mut start, mut prose) = (0, 0);
    for line in top.split(['\n', '\x0c']) {
        prose += if line.len() > 130 {
            line.len().min(400)
        } else {
            0
        };
        if prose > DATELINE_PROSE && start >= first_page {
            break;
        }
        let plain_words = line
            .split(' ')
            .filter(|word| word.starts_with(char::is_lowercase));
        let is_sentence = line.len() >= 140
            || line.ends_with(['.', ':']) && line.len() > 50
            || plain_words.count() >= 5;
        for mut date in dates_in(&line[..line.floor_char_boundary(200)]) {
            let (before, after) = (&line[..date.range.start], &line[date.range.end..]);
            let is_other = is_sentence
                || EVENT.is_match(before)
                || EVENT.is_match(after)
                || !date.has_day && line.len() > 60;
            if is_other && !LABEL.is_match(before) {
                continue;
            }
            date.range = start + date.range.start..start + date.range.end;
            let list = if REVISION.is_match(before) {
                &mut revisions
            } else {
                &mut found
            };
            list.push(date);
        }
        start += line.len() + 1;
    }
    found.append(&mut revisions);
    found
}

/// The date in a file's name, as in `2024-03-05-notes.md` or `notes_20240305.pdf`, or in a URL's
/// path, as in `/2024/03/05/notes`.
pub(super) fn date_in_name(name: &str) -> Option<Date> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:^|[-_ /\\])((?:19|20)\d\d)(?:[-_.]?(\d\d)[-_.]?(\d\d)[-_ .][^/\\]*$|/(\d\d)/(\d\d)/)",
        )
    });
    let (_, [year, month, day]) = DATE.captures(name)?.extract();
    first_date(&format!("{year}-{month}-{day}"))
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn dates_are_read_in_their_usual_spellings() {
        for spelling in [
            "2021-03-25T10:00:00Z",
            "March 25th, 2021",
            "25 Mar 2021",
            "Thu, 25th of March 2021",
            "Mar. 25,2021",
            "25/03/2021",
            "3/25/2021",
            "25.03.2021",
            "25 de marzo de 2021",
            "2021年3月25日",
        ] {
            assert_eq!(first_date(spelling), Some(date(2021, 3, 25)), "{spelling}");
        }
        for no_date in [
            "01/02/2024",
            "February 30, 2024",
            "CVE-2021-4034",
            "May 2020",
        ] {
            assert_eq!(first_date(no_date), None, "{no_date}");
        }
    }

    #[test]
    fn an_event_or_a_revision_is_not_the_publication() {
        let text = "Notes\nThe mail was sent on 3 May 2020.\nUpdated 1 July 2020\nJune 9, 2020";
        assert_eq!(dateline(text), Some(date(2020, 6, 9)));
    }

    #[test]
    fn a_month_takes_its_day_from_the_file_if_they_agree() {
        let published = |created| published("Notes\nApril 2016", "", Some(created));
        assert_eq!(published(date(2016, 4, 15)), Some(date(2016, 4, 15)));
        assert_eq!(published(date(2020, 3, 26)), Some(date(2016, 4, 1)));
    }
}
