//! When two spellings are one name.

use unicode_normalization::UnicodeNormalization;

/// Words after a name that only say that it is a group's: `Lazarus Group` is `Lazarus`.
const GROUP_WORDS: [&str; 4] = ["group", "team", "gang", "apt"];

/// Reduces a name to what its spellings share.
///
/// Letter case, Unicode compatibility forms, spaces, dashes, dots and underscores are ignored, as
/// are a leading `the` and a trailing `group`, `team`, `gang` or `apt`. A break between two digits
/// is kept, so that `Win 3.1` is not `Win 31`.
///
/// ```
/// use quipu_knowledge::fold_name;
///
/// assert_eq!(fold_name("APT 29"), fold_name("apt-29"));
/// assert_eq!(fold_name("the Lazarus Group"), fold_name("LAZARUS"));
/// ```
pub fn fold_name(name: &str) -> String {
    let lower: String = match name.is_ascii() {
        true => name.to_ascii_lowercase(),
        false => name.nfkc().flat_map(char::to_lowercase).collect(),
    };
    let all: Vec<&str> = lower.split(is_break).filter(|w| !w.is_empty()).collect();
    let mut words = all.as_slice();
    if words.len() > 1 && words[0] == "the" {
        words = &words[1..];
    }
    while let [rest @ .., last] = words
        && !rest.is_empty()
        && GROUP_WORDS.contains(last)
    {
        words = rest;
    }

    let mut folded = String::with_capacity(lower.len());
    for word in words {
        if folded.ends_with(char::is_numeric) && word.starts_with(char::is_numeric) {
            folded.push('.');
        }
        folded.push_str(word);
    }
    folded
}

fn is_break(c: char) -> bool {
    c.is_whitespace()
        || matches!(
            c,
            '-' | '_' | '.' | '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{2010}'..='\u{2015}' | '\u{2212}'
        )
}

#[cfg(test)]
mod tests {
    use super::fold_name;

    #[test]
    fn spellings_of_one_name_fold_alike() {
        for spelling in [
            "APT29",
            "apt 29",
            "APT-29",
            "APT\u{2011}29",
            "APT\u{a0}29",
            "APT_29",
            "ＡＰＴ２９",
            "the APT29 group",
        ] {
            assert_eq!(fold_name(spelling), "apt29", "{spelling}");
        }
    }

    #[test]
    fn different_names_stay_apart() {
        for (a, b) in [
            ("APT 1-2", "APT 12"),
            ("C++", "C#"),
            ("TeamTNT", "TNT"),
            ("Group 72", "72"),
            ("APT", "Group"),
        ] {
            assert_ne!(fold_name(a), fold_name(b), "{a} and {b}");
        }
    }
}
