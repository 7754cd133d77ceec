//! Reports whose texts are nearly the same, such as one article held as both PDF and HTML.
//!
//! A text has a sketch, a MinHash of its runs of three words, which is compared with every other
//! in nanoseconds. One of a sentence or two, of which there can be millions, is instead looked up
//! by its words. Reports that are alike, directly or through others, form a group, which counts
//! once. Every member but the one with the least hash has that hash in `copy_of`, so the groups do
//! not depend on the order of arrival.

use std::collections::{BTreeMap, BTreeSet};

use quipu_engine::{Direction, Graph, Node, Transaction};

use crate::Ontology;
use crate::access::{self, Access};
use crate::claim::Fact;
use crate::derive::Touched;
use crate::error::{Error, Result};
use crate::layout::{self, HAS_TEXT, KEY, REPORT, TEXT};

const COPY_OF: &str = "copy_of";
const SKETCH: &str = "sketch";
const PHRASES: &str = "phrases";

const BINS: usize = 256;
/// A bin is one character: this one if it is empty, and else one of `MARKS` that follow it.
const EMPTY: u8 = b'0';
const MARKS: u64 = 64;
/// A text with fewer distinct phrases than this is like no other.
const FEWEST_PHRASES: usize = 8;
/// With fewer than this, it is like only the texts that have the same phrases.
const BRIEF: usize = 30;
/// With fewer than this, two texts must be closer, and not show different dates.
const SHORT: f64 = 300.0;
/// The parts of the smaller and of the larger text that must be common to both.
const SHARES: [f64; 2] = [0.75, 0.45];
const SHARES_IF_SHORT: [f64; 2] = [0.9, 0.7];

/// Stores the sketch of a report's text.
pub(crate) fn sketch(tx: &mut Transaction, report: Node) -> Result<()> {
    let text = text_of(tx, report)?;
    let phrases = phrases(tx.get(text, "text")?.as_str().unwrap_or_default());
    if (FEWEST_PHRASES..BRIEF).contains(&phrases.len()) {
        let key = format!("text {:x}", phrases.iter().fold(0, mix));
        tx.set_node_property(text, KEY, key)?;
    } else if phrases.len() >= BRIEF {
        let mut bins = [EMPTY; BINS];
        // The least hash of a bin comes last, and so stays.
        for hash in phrases.iter().rev() {
            bins[(hash % BINS as u64) as usize] = EMPTY + 1 + ((hash >> 8) % MARKS) as u8;
        }
        tx.set_node_property(text, SKETCH, String::from_iter(bins.map(char::from)))?;
        tx.set_node_property(text, PHRASES, phrases.len() as i64)?;
    }
    Ok(())
}

/// Puts a report that is in no group into that of the reports like it. Returns whether there are
/// any. The facts of groups that it unites are touched, but not its own.
pub(crate) fn join<'o>(
    tx: &mut Transaction,
    ontology: &'o Ontology,
    report: Node,
    touched: &mut Touched<'o>,
) -> Result<bool> {
    let own = text_of(tx, report)?;
    let candidates = match tx.get(own, KEY)?.as_str() {
        Some(key) => tx.find(TEXT, KEY, key)?,
        None if tx.get(own, SKETCH)?.is_null() => Vec::new(),
        None => tx.all(TEXT)?,
    };
    // One member of each group, by the group's hash.
    let mut groups = BTreeMap::new();
    for other in alike(tx, report, candidates)? {
        groups.insert(original(tx, other)?, other);
    }
    let Some((&least, _)) = groups.first_key_value() else {
        return Ok(false);
    };
    let mut members = BTreeSet::from([report]);
    let (least, are_bridged) = (least.to_owned(), groups.len() > 1);
    if are_bridged || original(tx, report)? < &*least {
        for other in groups.into_values() {
            members.extend(group(tx, other)?);
        }
        unite(tx, &members)?;
    } else {
        tx.set_node_property(report, COPY_OF, least)?;
    }
    if are_bridged {
        recount(tx, ontology, &members, touched)?;
    }
    layout::ensure_index(tx, REPORT, COPY_OF)?;
    Ok(true)
}

/// Takes a report out of its group, which may then fall apart.
pub(crate) fn leave<'o>(
    tx: &mut Transaction,
    ontology: &'o Ontology,
    report: Node,
    touched: &mut Touched<'o>,
) -> Result<()> {
    let mut rest = BTreeSet::from_iter(others_like(tx, report)?);
    let mut is_first = true;
    while let Some(first) = rest.pop_first() {
        let mut members = BTreeSet::from([first]);
        let mut pending = vec![first];
        while let Some(member) = pending.pop() {
            let texts = rest.iter().map(|&other| text_of(tx, other));
            for other in alike(tx, member, texts.collect::<Result<_>>()?)? {
                rest.remove(&other);
                members.insert(other);
                pending.push(other);
            }
        }
        if !std::mem::take(&mut is_first) {
            recount(tx, ontology, &members, touched)?;
        }
        unite(tx, &members)?;
    }
    Ok(())
}

/// The hash that a report shares with the rest of its group.
pub(crate) fn original(graph: &Graph, report: Node) -> Result<&str> {
    let sha256 = match graph.get(report, COPY_OF)?.as_str() {
        None => graph.get(report, "sha256")?.as_str(),
        original => original,
    };
    sha256.ok_or(Error::Malformed(REPORT))
}

/// The rest of a report's group.
pub(crate) fn others_like(graph: &Graph, report: Node) -> Result<Vec<Node>> {
    let mut members = group(graph, report)?;
    members.retain(|&member| member != report);
    Ok(members)
}

fn group(graph: &Graph, report: Node) -> Result<Vec<Node>> {
    let original = original(graph, report)?;
    let mut members = graph.find(REPORT, "sha256", original)?;
    members.extend(graph.find(REPORT, COPY_OF, original)?);
    Ok(members)
}

fn unite(tx: &mut Transaction, members: &BTreeSet<Node>) -> Result<()> {
    let hashes = members.iter().map(|&member| tx.text(member, "sha256"));
    let hashes = hashes.collect::<Result<Vec<_>>>()?;
    let least = hashes.iter().flatten().min();
    for (&member, own) in members.iter().zip(&hashes) {
        let original = least.filter(|_| own.as_ref() != least);
        tx.set_node_property(member, COPY_OF, original.cloned())?;
    }
    Ok(())
}

fn recount<'o>(
    graph: &Graph,
    ontology: &'o Ontology,
    reports: &BTreeSet<Node>,
    touched: &mut Touched<'o>,
) -> Result<()> {
    for &report in reports {
        touched
            .facts
            .extend(Fact::all_stated_by(graph, ontology, report)?);
    }
    Ok(())
}

/// The other reports, of those with these texts, that are like this one.
fn alike(graph: &Graph, report: Node, mut texts: Vec<Node>) -> Result<Vec<Node>> {
    let own = text_of(graph, report)?;
    texts.retain(|&text| text != own);
    let date = access::date(graph.get(report, "published")?);
    let mut found = Vec::new();
    for (text, is_short) in like_texts(graph, own, texts)? {
        let other = graph.first_linked(text, HAS_TEXT, Direction::In)?;
        let other = other.ok_or(Error::Malformed(TEXT))?;
        let dates = date.zip(access::date(graph.get(other, "published")?));
        found.extend(
            dates
                .is_none_or(|(a, b)| a == b || !is_short)
                .then_some(other),
        );
    }
    Ok(found)
}

/// Those of the texts whose words are close to one's own, each with whether either is short.
fn like_texts(graph: &Graph, own: Node, texts: Vec<Node>) -> Result<Vec<(Node, bool)>> {
    let mut found = Vec::new();
    let sketches = graph
        .catalog()
        .key(SKETCH)
        .map(|key| graph.node_column(key));
    let Some((bins, sketches)) = graph.get(own, SKETCH)?.as_str().zip(sketches) else {
        let key = graph.get(own, KEY)?;
        for text in texts {
            found.extend((graph.get(text, KEY)? == key).then_some((text, true)));
        }
        return Ok(found);
    };

    let mut resemblances = Vec::with_capacity(texts.len());
    sketches.for_each_text(&texts, |other| {
        resemblances.push(other.map_or(0.0, |other| resemblance(bins, other)));
    })?;
    let size = |text| Ok::<_, Error>(graph.get(text, PHRASES)?.as_float().unwrap_or_default());
    let own_size = size(own)?;
    for (text, resemblance) in texts.into_iter().zip(resemblances) {
        // No lower resemblance can give the shares.
        if resemblance >= SHARES[1] / 2.0 {
            let size = size(text)?;
            let common = resemblance * (own_size + size) / (1.0 + resemblance);
            let [smaller, larger] = [own_size.min(size), own_size.max(size)];
            let is_short = smaller < SHORT;
            let shares = if is_short { SHARES_IF_SHORT } else { SHARES };
            let is_close = common >= shares[0] * smaller && common >= shares[1] * larger;
            found.extend(is_close.then_some((text, is_short)));
        }
    }
    Ok(found)
}

/// Estimates the part of two texts' phrases that both have.
fn resemblance(a: &str, b: &str) -> f64 {
    let (mut equal, mut empty) = (0_u16, 0_u16);
    for (a, b) in a.bytes().zip(b.bytes()) {
        equal += u16::from(a == b);
        empty += u16::from((a == EMPTY) & (b == EMPTY));
    }
    let chance = 1.0 / MARKS as f64;
    let agreement = f64::from(equal - empty) / (BINS as f64 - f64::from(empty));
    (agreement - chance) / (1.0 - chance)
}

/// The distinct hashes of a text's runs of three words, in order. They are part of the file format.
fn phrases(text: &str) -> Vec<u64> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    let fnv = |word: &str| {
        let bytes = word
            .bytes()
            .map(|byte| u64::from(byte.to_ascii_lowercase()));
        bytes.fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| {
            (hash ^ byte).wrapping_mul(0x100_0000_01b3)
        })
    };
    let words: Vec<_> = words.filter(|word| !word.is_empty()).map(fnv).collect();
    let mut phrases: Vec<_> = words
        .windows(3)
        .map(|run| run.iter().fold(0, mix))
        .collect();
    phrases.sort_unstable();
    phrases.dedup();
    phrases
}

fn mix(hash: u64, word: &u64) -> u64 {
    let product = (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 32)
}

fn text_of(graph: &Graph, report: Node) -> Result<Node> {
    let text = graph.first_linked(report, HAS_TEXT, Direction::Out)?;
    text.ok_or(Error::Malformed(REPORT))
}
