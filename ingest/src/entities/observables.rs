//! Finds addresses, hashes, CVEs and ATT&CK ids by their form.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;
use std::sync::LazyLock;

use quipu_knowledge::vocabulary::{self, Refanged};
use regex::Regex;

use super::{Claims, Found, Label, in_word, stands_alone};
use crate::text::pattern;

/// Top-level domains that no file or identifier ends in.
const PLAIN_ENDINGS: [&str; 19] = [
    "com", "net", "org", "info", "biz", "gov", "edu", "mil", "onion", "xyz", "top", "online",
    "site", "club", "icu", "website", "asia", "mobi", "tech",
];
/// Top-level domains that are more often a file's extension or a field's name.
const FILE_ENDINGS: [&str; 22] = [
    "zip", "mov", "cab", "one", "app", "java", "sh", "py", "pl", "so", "md", "rs", "ps", "pm",
    "db", "id", "do", "sc", "ax", "mm", "am", "as",
];

/// A place in the refanged text, with its label and name.
type Match = (Range<usize>, Label, String);

/// The observables of `original`, in order. A URL is followed by the host and hashes within it.
pub fn find(original: &str) -> Vec<Found> {
    let refanged = Refanged::new(original);
    let text = &refanged.text;
    let found = |(range, label, name)| Found {
        is_literal: true,
        ..Found::new(refanged.origin(original, range), label, name, 1.0)
    };
    let is_defanged = |range: &Range<usize>| {
        original[refanged.origin(original, range.clone())].contains(['[', '(', '{'])
    };

    let mut claims = Claims::default();
    let mut inner = Vec::new();
    for (url, host) in urls(text) {
        claims.claim(found(url));
        inner.push(found(host));
    }
    let others = [
        emails(text),
        identifiers(text),
        ipv6(text),
        ipv4(text),
        domains(text, is_defanged),
    ];
    others
        .into_iter()
        .flatten()
        .for_each(|other| claims.claim(found(other)));
    let mut all: Vec<_> = claims
        .0
        .into_values()
        .chain(inner)
        .chain(hashes(text).into_iter().map(found))
        .collect();
    all.sort_by_key(|found| found.range.start);
    all
}

/// Each URL with its host.
fn urls(text: &str) -> impl Iterator<Item = (Match, Match)> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b([a-zA-Z][a-zA-Z0-9]{1,9})://(?:[!$-.0-;=A-Z_a-z~]{1,80}@)?([a-zA-Z0-9_.-]*[a-zA-Z0-9]|\[[0-9a-fA-F:]+\])(?::\d{1,5})?",
        )
    });
    let mut covered = 0;
    START.captures_iter(text).filter_map(move |parts| {
        let (all, host) = (parts.get(0)?, parts.get(2)?);
        if all.start() < covered {
            return None;
        }
        let host_name = host.as_str().trim_matches(['[', ']']).to_ascii_lowercase();
        let (label, name) = match host_name.parse() {
            Ok(std::net::IpAddr::V4(_)) => (Label::Ipv4, host_name),
            Ok(address) => (Label::Ipv6, address.to_string()),
            Err(_) if is_host(&host_name) => (Label::Domain, host_name),
            Err(_) => return None,
        };
        covered = all.end() + path_length(&text[all.end()..], all.len());
        let url = vocabulary::url(&text[all.start()..covered].replace(['\r', '\n'], ""))?;
        Some((
            (all.start()..covered, Label::Url, url),
            (host.range(), label, name),
        ))
    })
}

/// How much of `text` is the path and query of a URL, which may run over line ends.
fn path_length(text: &str, before: usize) -> usize {
    let run = |text: &str| {
        let mut depth = 0;
        let ends = |c: char| {
            depth +=
                i32::from(matches!(c, '(' | '[' | '{')) - i32::from(matches!(c, ')' | ']' | '}'));
            depth < 0 || !c.is_ascii_graphic() || "\"'<>`|\\^".contains(c)
        };
        text.find(ends).unwrap_or(text.len())
    };
    if !text.starts_with(['/', '?', '#']) {
        return 0;
    }
    let mut end = run(text);
    while let Some(next) = text[end..]
        .strip_prefix("\r\n")
        .or_else(|| text[end..].strip_prefix('\n'))
    {
        let word = next[..run(next)].trim_end_matches(['.', ',']);
        let opens_address = word.contains("://")
            || word
                .split(['/', ':'])
                .next()
                .is_some_and(|first| is_host(first) || first.parse::<Ipv4Addr>().is_ok());
        let looks_like_path = word.contains(['/', '=', '&', '_'])
            || word.contains(['.', '-']) && word.starts_with(char::is_lowercase);
        let breaks_off = text[..end].ends_with(['/', '_', '=', '?', '&', '%'])
            || before + end >= 60 && !text[..end].ends_with(['.', ',']);
        if opens_address || !looks_like_path || !breaks_off || end > 2_000 {
            break;
        }
        end = text.len() - next.len() + run(next);
    }
    text[..end]
        .trim_end_matches(['.', ',', ';', ':', '!', '?', '*', '(', '['])
        .len()
}

/// Whether `name` is a host under a top-level domain that exists.
fn is_host(name: &str) -> bool {
    let Some(suffix) = psl::suffix(name.as_bytes()) else {
        return false;
    };
    let is_only_suffix =
        suffix.as_bytes().len() == name.len() && suffix.typ() != Some(psl::Type::Private);
    let is_known = suffix.is_known() || name.ends_with(".bit") || name.ends_with(".bazar");
    is_known
        && !is_only_suffix
        && name.len() <= 253
        && name.split('.').all(|label| (1..=63).contains(&label.len()))
}

fn emails(text: &str) -> Vec<Match> {
    static EMAIL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[a-zA-Z0-9][a-zA-Z0-9._%+-]*@([a-zA-Z0-9.-]*[a-zA-Z])\b"));
    let emails = EMAIL.find_iter(text).map(|found| {
        (
            found.range(),
            Label::Email,
            found.as_str().to_ascii_lowercase(),
        )
    });
    emails
        .filter(|(_, _, name)| {
            name.split_once('@')
                .is_some_and(|(user, host)| user.len() <= 64 && is_host(host))
        })
        .collect()
}

/// CVEs and ATT&CK techniques.
fn identifiers(text: &str) -> Vec<Match> {
    static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(?:[cC][vV][eE][-_ ]{0,2}((?:19|20)\d\d)[-_ ]{1,2}(\d{4,7})\b|T(1[0-6]\d\d)(?:[./](0\d\d))?)",
        )
    });
    let identifier = |parts: regex::Captures<'_>| {
        let (label, name) = match (parts.get(1), parts.get(4)) {
            (Some(year), _) => (
                Label::Vulnerability,
                format!("CVE-{}-{}", year.as_str(), &parts[2]),
            ),
            (None, Some(sub)) => (Label::Technique, format!("T{}.{}", &parts[3], sub.as_str())),
            (None, None) => (Label::Technique, parts[0].to_owned()),
        };
        (parts.get_match().range(), label, name)
    };
    // A table that has lost its cells runs an id into the technique's title.
    let ends_there = |(range, _, _): &Match| {
        let mut after = text[range.end..].chars();
        after.next().is_none_or(|next| {
            !in_word(next)
                || next == '_'
                || next.is_uppercase() && after.next().is_some_and(char::is_lowercase)
        })
    };
    IDENTIFIER
        .captures_iter(text)
        .map(identifier)
        .filter(ends_there)
        .collect()
}

fn ipv6(text: &str) -> Vec<Match> {
    static CANDIDATE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b[0-9a-fA-F]{4}:[0-9a-fA-F:]*:[0-9a-fA-F]+(?:\.\d+){0,3}"));
    let addresses = CANDIDATE.find_iter(text).filter_map(|found| {
        let address: Ipv6Addr = found.as_str().parse().ok()?;
        // Only global, private and link-local space is in use; the rest are look-alikes.
        let is_in_use = matches!(address.segments()[0], 0x2000..=0x3fff | 0xfc00..=0xfebf);
        (is_in_use && stands_alone(text, &found.range()))
            .then(|| (found.range(), Label::Ipv6, address.to_string()))
    });
    addresses.collect()
}

fn ipv4(text: &str) -> Vec<Match> {
    static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d+(?:\.\d+){3,}"));
    static VERSION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?i-u)(?:\b(?:[a-z]*versions?|ver|v|build|release|firmware|section|update)(?: is| of| number)?[ :=."'(]{0,3}|[a-z]/)$"#,
        )
    });
    let addresses = CANDIDATE.find_iter(text).filter_map(|found| {
        let address: Ipv4Addr = found.as_str().parse().ok()?;
        let before =
            &text[text.floor_char_boundary(found.start().saturating_sub(24))..found.start()];
        let opens_line = before.is_empty() || before.ends_with(['\n', '\x0c']);
        let numbers_a_heading = opens_line
            && address.octets().iter().all(|&part| part < 10)
            && text[found.end()..].starts_with([' ', '.']);
        let is_address =
            stands_alone(text, &found.range()) && !numbers_a_heading && !VERSION.is_match(before);
        is_address.then(|| (found.range(), Label::Ipv4, address.to_string()))
    });
    addresses.collect()
}

fn domains(text: &str, is_defanged: impl Fn(&Range<usize>) -> bool) -> Vec<Match> {
    static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
        // With accented, Greek and Cyrillic letters, lest a look-alike's tail be taken for a name.
        let letter = "a-zA-Z0-9À-ÖØ-öø-ԯ";
        pattern(&format!(
            r"[{letter}][{letter}_-]*(?:\.[{letter}_][{letter}_-]*)*\.(?:xn--[a-z0-9-]+|[a-zA-Z][a-zA-Z0-9]+)",
        ))
    });
    let domains = CANDIDATE.find_iter(text).filter_map(|found| {
        let name = found.as_str().to_lowercase();
        let is_domain = stands_alone(text, &found.range())
            && !text[..found.start()].ends_with('%')
            && is_host(&name)
            && (is_defanged(&found.range()) || reads_as_domain(text, found.range()));
        is_domain.then(|| (found.range(), Label::Domain, name))
    });
    domains.collect()
}

/// Whether a dotted name that was not defanged is a host, and not a file, a detection or code.
fn reads_as_domain(text: &str, range: Range<usize>) -> bool {
    let (before, spelling, after) = (
        &text[..range.start],
        &text[range.clone()],
        &text[range.end..],
    );
    let Some((stem, ending)) = spelling.rsplit_once('.') else {
        return false;
    };
    let first = stem.split('.').next().unwrap_or_default();
    let is_lower = !spelling.contains(|c: char| c.is_ascii_uppercase());
    let in_code = before.ends_with(['\\', '%', '$'])
        || before.ends_with('/') && !before.ends_with("//")
        || after.starts_with(['(', '!', '=', '@', '\\']);
    if in_code
        || matches!(
            first,
            "com" | "org" | "net" | "android" | "java" | "this" | "self"
        )
        || FILE_ENDINGS.contains(&ending) && first != "www"
    {
        return false;
    }
    if PLAIN_ENDINGS.contains(&ending) {
        return is_lower || ending != "net" && ending != "info" || stem.len() > 6;
    }
    let is_capitals = !spelling.contains(|c: char| c.is_ascii_lowercase())
        && matches!(ending, "COM" | "ORG")
        && stem.len() > 7;
    let fills_cell = (before.is_empty() || before.ends_with(['\n', '\t']))
        && (after.is_empty() || after.starts_with(['\r', '\n', '\t']));
    is_capitals
        || is_lower
            && !stem.contains('_')
            && (first == "www" || stem.len() > 2 && (ending.len() == 2 || fills_cell))
}

/// MD5, SHA-1, SHA-256 and SHA-512, whole or wrapped.
fn hashes(text: &str) -> Vec<Match> {
    static RUNS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b[0-9a-fA-F]{8,}\b(?:[ \t]*\r?\n[ \t]*[0-9a-fA-F]+\b)*"));
    let is_hash_length = |length| matches!(length, 32 | 40 | 64 | 128);
    let mut hashes = Vec::new();
    for block in RUNS.find_iter(text) {
        let offset = |run: &str| run.as_ptr().addr() - text.as_ptr().addr();
        let runs: Vec<_> = block.as_str().split_whitespace().collect();
        let label = text[text.floor_char_boundary(block.start().saturating_sub(12))..block.start()]
            .to_ascii_lowercase();
        let mut rest = &runs[..];
        while let [first, ..] = rest {
            // Lines that are each a hash are a list, unless two halves are said to be one SHA-256.
            let is_halved = runs.len() == 2 && label.contains("256") && rest.len() == 2;
            let joins = |count: &usize| {
                let parts = &rest[..*count];
                let (last, full) = (parts[count - 1], &parts[..count - 1]);
                let is_wrapped = full.iter().all(|part| part.len() == first.len())
                    && last.len() <= first.len() + 4
                    || first.len() >= 16 && *count == 2 && !is_hash_length(first.len());
                let is_list = *count > 1
                    && is_hash_length(last.len())
                    && is_hash_length(first.len())
                    && !(is_halved && first.len() == 32);
                let is_dump = *count > 2 && last.len() == first.len() && runs.len() > *count;
                is_wrapped
                    && !is_list
                    && !is_dump
                    && is_hash_length(parts.iter().map(|part| part.len()).sum())
            };
            let count = (1..=rest.len().min(5)).rev().find(joins);
            let (parts, after) = rest.split_at(count.unwrap_or(1));
            let name = parts.concat().to_ascii_lowercase();
            let is_varied = name.contains(|c: char| c.is_ascii_digit())
                && name.contains(|c: char| c.is_ascii_lowercase())
                && !name.contains("00000000");
            if let (Some(_), true, [.., last]) = (count, is_varied, parts) {
                hashes.push((offset(first)..offset(last) + last.len(), Label::Hash, name));
            }
            rest = after;
        }
    }
    hashes
}
