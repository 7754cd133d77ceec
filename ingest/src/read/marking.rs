//! Reads a report's Traffic Light Protocol marking from its text.

use std::ops::Range;
use std::sync::LazyLock;

use quipu_knowledge::Tlp;
use regex::Regex;

use crate::text::pattern;

/// The entries of a legend lie at most this many bytes apart.
const ENTRY_BYTES: usize = 700;
/// A legend names levels at most this many times.
const MOST_ENTRIES: usize = 40;
/// A legend explains at least this many of the four colours.
const LEGEND_COLOURS: usize = 3;

/// A level that a text names.
struct Named {
    range: Range<usize>,
    level: Tlp,
    /// Whether `TLP` comes before or above it. A colour alone marks nothing, but may be in a legend.
    is_marking: bool,
}

/// The strictest marking in `text`. The entries of a legend, which explains the levels, are none.
pub(super) fn strictest(text: &str) -> Option<Tlp> {
    let named = levels_named(text);
    let mut strictest = None;
    let mut rest = &named[..];
    while let [first, ..] = rest {
        let legend = legend_length(text, rest);
        if legend == 0 && first.is_marking {
            strictest = strictest.max(Some(first.level));
        }
        rest = &rest[legend.max(1)..];
    }
    strictest
}

/// The strictest marking in the names of a file and of the folders and archives around it.
pub(super) fn in_path(path: &str) -> Option<Tlp> {
    path.split(['/', '\\']).filter_map(strictest).max()
}

fn levels_named(text: &str) -> Vec<Named> {
    static HINT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)t ?l ?p|light protocol"));
    static LEVEL: LazyLock<Regex> = LazyLock::new(|| {
        // Headers are often set with a space between their letters.
        let spaced = |word: &str| {
            word.chars()
                .map(String::from)
                .collect::<Vec<_>>()
                .join(" ?")
        };
        let [tlp, white, clear, green, amber, strict, red] =
            ["tlp", "white", "clear", "green", "amber", "strict", "red"].map(spaced);
        let gap = r#"[\s:：_=/|*"'()\[\]\x{a0}\x{2010}-\x{2014}-]"#;
        pattern(&format!(
            r"(?i-u:(?:\b|_)(?:{tlp}|traffic light protocol))(?:{gap}{{0,3}}(?i-u:level|marking|of|is|classification|designation|[12]\.0))?{gap}{{0,6}}(?i-u:{white}|{clear}|{green}|yellow|{amber}(?:[ +_(-]{{0,3}}{strict})?|{red})(?:\b|_)|\b(?:WHITE|CLEAR|GREEN|AMBER(?:\+STRICT)?|RED|Green|Amber|Red)\b"
        ))
    });
    if !HINT.is_match(text) {
        return Vec::new();
    }
    let named = LEVEL.find_iter(text).filter_map(|found| {
        let letters = found.as_str().chars().filter(char::is_ascii_alphabetic);
        let letters = letters.collect::<String>().to_ascii_lowercase();
        let levels = [
            ("strict", Tlp::AmberStrict),
            ("amber", Tlp::Amber),
            ("yellow", Tlp::Amber),
            ("red", Tlp::Red),
            ("green", Tlp::Green),
        ];
        let level = levels.into_iter().find(|(name, _)| letters.ends_with(name));
        let is_marking = letters.starts_with('t') || is_in_column(text, found.range());
        (is_marking || !found.as_str().contains(char::is_lowercase)).then(|| Named {
            range: found.range(),
            level: level.map_or(Tlp::Clear, |(_, level)| level),
            is_marking,
        })
    });
    named.collect()
}

/// Whether the colour at `range` is a cell of a table that has a heading `TLP`.
fn is_in_column(text: &str, range: Range<usize>) -> bool {
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?im-u)(?:^|\t|\| ?)TLP(?: [a-z]+)? ?(?:\t|\||$)"));
    let before =
        &text[text.ceil_char_boundary(range.start.saturating_sub(ENTRY_BYTES))..range.start];
    let edges = [
        before.trim_end_matches(' ').chars().last(),
        text[range.end..].trim_start_matches(' ').chars().next(),
    ];
    edges
        .iter()
        .all(|edge| matches!(edge, None | Some('\t' | '|' | '\n')))
        && edges.iter().any(|edge| matches!(edge, Some('\t' | '|')))
        && HEADING.is_match(before)
}

/// How many of `named` make the legend that the first of them opens, or 0 if it opens none.
///
/// A legend goes through the colours in order, and either lists or explains each.
fn legend_length(text: &str, named: &[Named]) -> usize {
    let named = &named[..named.len().min(MOST_ENTRIES)];
    if named.iter().all(|entry| entry.level == named[0].level) {
        return 0;
    }
    let (mut colours, mut direction, mut length) = (0, None, 0);
    let mut heading = None;
    for (index, entry) in named.iter().enumerate() {
        let previous = index.checked_sub(1).map(|index| &named[index]);
        if !is_entry(text, previous, entry, named.get(index + 1)) {
            break;
        }
        // A second heading of one level means that one of them is the report's own.
        if is_heading(text, entry) && heading.replace(entry.level) == Some(entry.level) {
            break;
        }
        let step = previous.map(|previous| colour(entry).cmp(&colour(previous)));
        if previous.is_some_and(|previous| entry.range.start - previous.range.end > ENTRY_BYTES)
            || step.is_some_and(|step| step.is_ne() && *direction.get_or_insert(step) != step)
        {
            break;
        }
        colours += usize::from(step.is_none_or(|step| step.is_ne()));
        length += 1;
    }
    if colours < LEGEND_COLOURS { 0 } else { length }
}

/// AMBER+STRICT comes before or after AMBER, as the writer likes.
fn colour(entry: &Named) -> Tlp {
    match entry.level {
        Tlp::AmberStrict => Tlp::Amber,
        level => level,
    }
}

/// The part of `entry`'s line that comes just before it.
fn lead_up<'a>(text: &'a str, entry: &Named) -> &'a str {
    let start = entry.range.start;
    let before = &text[text.ceil_char_boundary(start.saturating_sub(80))..start];
    before.rsplit(['\n', '\x0c']).next().unwrap_or_default()
}

/// Whether `entry` opens its line, and no sentence goes on from it.
fn is_heading(text: &str, entry: &Named) -> bool {
    let after = text[entry.range.end..].trim_start_matches(' ');
    lead_up(text, entry).is_empty() && !after.starts_with(char::is_lowercase)
}

/// Whether `entry` is explained or listed, and not applied to something.
fn is_entry(text: &str, previous: Option<&Named>, entry: &Named, next: Option<&Named>) -> bool {
    static EXPLANATION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)disclos|\bshar|recipient|distribut|restrict|participa|communit|\bpublic|\blimit",
            r"|unlimited|organi[sz]ation|need[ -]to[ -]know|\beyes\b|\bonly\b|\bworld\b|\bpeers\b|may use|\bwhen\b",
        ))
    });
    static APPLICATION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)(?:\b(?:report|document|advisory|alert|bulletin|product|message|section|annex|appendix)",
            r" (?:is|has been)\b[a-z ]{0,24}|\b(?:classification|marking|handling):|^\s*\()\s*$",
        ))
    });
    let is_list = |one: &Named, other: &Named| {
        let between = &text[one.range.end..other.range.start];
        let mut words = between.split(|c: char| !c.is_alphabetic());
        between.len() < 16
            && !between.contains(['\n', '\x0c'])
            && words.all(|word| matches!(word, "" | "and" | "or" | "formerly"))
    };
    let reach = text.floor_char_boundary(entry.range.end + 200);
    let after = &text[entry.range.end..next.map_or(reach, |next| next.range.start.min(reach))];
    let before = lead_up(text, entry);
    // "…, they must specify TLP:AMBER+STRICT." is part of the entry before it.
    let is_within_entry = previous.is_some_and(|previous| colour(previous) == colour(entry))
        && before.trim_end().ends_with(char::is_lowercase);
    let last_word = before.trim_end().rsplit(' ').next().unwrap_or_default();
    let is_given = matches!(last_word, "as" | "is" | "are" | "under");
    !APPLICATION.is_match(before)
        && (EXPLANATION.is_match(after) && !is_given
            || is_within_entry
            || next.is_some_and(|next| is_list(entry, next))
            || previous.is_some_and(|previous| is_list(previous, entry)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEGEND: &str = "TLP:RED\nNot for disclosure. Sources may use TLP:RED when harm is likely.\n\
        TLP:AMBER\nLimited disclosure. To keep it from clients, specify TLP:AMBER+STRICT.\n\
        TLP:GREEN\nMay be shared in the community.\nTLP:CLEAR (formerly TLP:WHITE)\nMay be made public.\n";

    #[test]
    fn a_marking_is_read_in_its_usual_spellings() {
        for spelling in [
            "TLP:AMBER",
            "tlp: amber",
            "[TLP – Amber]",
            "TLP\tAMBER",
            "T L P : A M B E R",
            "TLP//AMBER",
            "Traffic Light Protocol (TLP): AMBER",
            "TLP level: Amber",
            "TLP:YELLOW",
            "Date\tTLP\tAuthor\n2021-03-03\tAmber\tme",
            "It has a Traffic Light Protocol (TLP) of AMBER.",
            "notes_TLP_AMBER_v2.pdf",
        ] {
            assert_eq!(strictest(spelling), Some(Tlp::Amber), "{spelling}");
        }
        assert_eq!(strictest("TLP redefined sharing, says the RED team"), None);
    }

    #[test]
    fn the_strictest_marking_wins() {
        let annex = "TLP:WHITE. The annex is TLP: AMBER+STRICT";
        assert_eq!(strictest(annex), Some(Tlp::AmberStrict));
        let portions = "(TLP:CLEAR) A public body was hit.\n(TLP:GREEN) It shared a sample.\n\
            (TLP:AMBER) Only two hosts were.\n(TLP:RED) The organisation is Acme.";
        assert_eq!(strictest(portions), Some(Tlp::Red));
        let sentence = "Hosts may be shared as TLP:GREEN, notes shared as TLP:AMBER, and names as TLP:RED only.";
        assert_eq!(strictest(sentence), Some(Tlp::Red));
        assert_eq!(in_path("in/TLP-RED.zip/tlp_green.txt"), Some(Tlp::Red));
        let parts = "TLP:GREEN\nSummary\nTLP:AMBER\nVictims\nTLP:RED\nSources";
        assert_eq!(strictest(parts), Some(Tlp::Red));
    }

    #[test]
    fn a_legend_is_no_marking() {
        for legend in [
            LEGEND,
            "TLP\tUse\nRED\tRecipients only\nAMBER\tLimited\nGREEN\tThe community",
            "The levels are TLP:RED, TLP:AMBER, TLP:GREEN and TLP:CLEAR.",
            "TLP\nRED: named recipients\nAMBER: your organisation\nGREEN: the community",
        ] {
            assert_eq!(strictest(legend), None, "{legend}");
        }
    }

    #[test]
    fn a_marking_beside_a_legend_counts() {
        for (name, level) in [
            ("RED", Tlp::Red),
            ("AMBER", Tlp::Amber),
            ("CLEAR", Tlp::Clear),
        ] {
            for text in [
                format!("TLP:{name}\n{LEGEND}"),
                format!("TLP:{name} - do not share\n{LEGEND}"),
                format!("{LEGEND}TLP:{name}"),
                format!("This report is marked TLP:{name}; share it as below.\n{LEGEND}"),
            ] {
                assert_eq!(strictest(&text), Some(level), "{text}");
            }
        }
    }
}
