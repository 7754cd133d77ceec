//! Reports whose texts are nearly the same, such as one article held as both PDF and HTML.
//!
//! A text has a [`sketch`], by which the [`search`] finds those like it. One of a sentence or two,
//! of which there can be millions, is instead looked up by its words. Reports that are alike,
//! directly or through others, form a group, which counts once. Every member but the one with the
//! least hash has that hash in `copy_of`, so the groups do not depend on the order of arrival.

mod search;
mod sketch;

use std::collections::{BTreeMap, BTreeSet};

use quipu_engine::{Direction, Graph, Node, Transaction};

use self::search::Search;
use self::sketch::{Digest, Likeness, Sketch};
use crate::Ontology;
use crate::access::{self, Access};
use crate::claim::Fact;
use crate::derive::Touched;
use crate::error::{Error, Result};
use crate::layout::{self, HAS_TEXT, KEY, REPORT, TEXT};

const COPY_OF: &str = "copy_of";
const SKETCH: &str = "sketch";
const PHRASES: &str = "phrases";

/// Sketches reports that are in no group, oldest first, and puts each into that of the earlier
/// reports like it. Returns those that have any. The facts of groups that one unites are touched,
/// but not its own.
pub(crate) fn join_all<'o>(
    tx: &mut Transaction,
    ontology: &'o Ontology,
    reports: &[Node],
    touched: &mut Touched<'o>,
) -> Result<Vec<Node>> {
    let mut sketched = 0;
    for &report in reports {
        let text = text_of(tx, report)?;
        match Digest::of(tx.get(text, "text")?.as_str().unwrap_or_default()) {
            Digest::Nothing => {}
            Digest::Key(key) => _ = tx.set_node_property(text, KEY, key)?,
            Digest::Sketch { bins, phrases } => {
                tx.set_node_property(text, SKETCH, bins)?;
                tx.set_node_property(text, PHRASES, phrases as i64)?;
                sketched += 1;
            }
        }
    }
    let search = Search::new(tx, sketched)?;
    let mut joined = Vec::new();
    for &report in reports {
        let others = alike(tx, report, &search.earlier_than(tx, text_of(tx, report)?)?)?;
        if !others.is_empty() {
            join(tx, ontology, report, others, touched)?;
            joined.push(report);
        }
    }
    Ok(joined)
}

fn join<'o>(
    tx: &mut Transaction,
    ontology: &'o Ontology,
    report: Node,
    others: Vec<Node>,
    touched: &mut Touched<'o>,
) -> Result<()> {
    // One member of each group, by the group's hash.
    let mut groups = BTreeMap::new();
    for other in others {
        groups.insert(original(tx, other)?, other);
    }
    let least = groups.keys().next().copied().unwrap_or_default().to_owned();
    let (mut members, are_bridged) = (BTreeSet::from([report]), groups.len() > 1);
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
    layout::ensure_index(tx, REPORT, COPY_OF)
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
            for other in alike(tx, member, &texts.collect::<Result<Vec<_>>>()?)? {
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

/// The reports, of those with these other texts, that are like this one.
fn alike(graph: &Graph, report: Node, texts: &[Node]) -> Result<Vec<Node>> {
    let day = |report| graph.get(report, "published").map(access::date);
    let mut found = Vec::new();
    for (text, likeness) in like_texts(graph, text_of(graph, report)?, texts)? {
        let other = graph.first_linked(text, HAS_TEXT, Direction::In)?;
        let other = other.ok_or(Error::Malformed(TEXT))?;
        if likeness == Likeness::Long || day(report)?.zip(day(other)?).is_none_or(|(a, b)| a == b) {
            found.push(other);
        }
    }
    Ok(found)
}

/// Those of the texts whose words are close to one's own.
fn like_texts(graph: &Graph, own: Node, texts: &[Node]) -> Result<Vec<(Node, Likeness)>> {
    let mut found = Vec::new();
    let Some(sketch) = Sketch::read(graph.get(own, SKETCH)?.as_str()) else {
        let key = graph.get(own, KEY)?;
        for &text in texts {
            found.extend((graph.get(text, KEY)? == key).then_some((text, Likeness::Short)));
        }
        return Ok(found);
    };
    let mut near = Vec::new();
    each_sketch(graph, texts, |index, other| {
        near.extend(sketch.may_be_like(other).then_some((texts[index], other)));
    })?;
    let size = |text| Ok::<_, Error>(graph.get(text, PHRASES)?.as_float().unwrap_or_default());
    for (text, other) in near {
        let likeness = sketch.likeness(other, [size(own)?, size(text)?]);
        found.extend(likeness.map(|likeness| (text, likeness)));
    }
    Ok(found)
}

/// Visits the sketches that these texts have, each with its text's index.
fn each_sketch<'g>(
    graph: &'g Graph,
    texts: &[Node],
    mut visit: impl FnMut(usize, Sketch<'g>),
) -> Result<()> {
    let Some(key) = graph.catalog().key(SKETCH) else {
        return Ok(());
    };
    let mut index = 0;
    Ok(graph.node_column(key).for_each_text(texts, |stored| {
        if let Some(sketch) = Sketch::read(stored) {
            visit(index, sketch);
        }
        index += 1;
    })?)
}

fn text_of(graph: &Graph, report: Node) -> Result<Node> {
    let text = graph.first_linked(report, HAS_TEXT, Direction::Out)?;
    text.ok_or(Error::Malformed(REPORT))
}
