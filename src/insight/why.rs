//! The sentences behind a fact, and those around a name.

use std::ops::Range;

use quipu_engine::{Direction, Node};
use quipu_knowledge::{fold_name, read_report};
use serde::Serialize;

use super::evidence::Claim;
use super::reader::{Reader, Step};
use super::{Entity, Source, SourceKind, Support};
use crate::{Result, Snapshot};

/// The most bytes on either side of a name that a sighting quotes.
const CONTEXT: usize = 200;
const PAGE_BREAK: char = '\x0c';

/// A fact with its evidence.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Fact {
    /// Where its edge starts.
    pub subject: Entity,
    /// The stored name of its type.
    pub relation: String,
    /// Where its edge ends.
    pub object: Entity,
    /// The sums of its evidence.
    #[serde(flatten)]
    pub support: Support,
    /// Each time that it was stated: reports first, and the newest of those first.
    pub sources: Vec<Quote>,
}

/// What one source said.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Quote {
    /// Who said it.
    #[serde(flatten)]
    pub source: Source,
    /// The page, from 1, in a format that has pages.
    pub page: Option<u32>,
    /// How sure the reading is, from 0 to 1.
    pub confidence: Option<f64>,
    /// Its words, unless it gave the fact as bare data.
    pub sentence: Option<String>,
}

impl Quote {
    fn without_words(source: Source) -> Self {
        Self {
            source,
            page: None,
            confidence: None,
            sentence: None,
        }
    }
}

impl Snapshot {
    /// The facts between two entities, whichever is the subject, each with its sentences.
    pub fn why(&self, one: &Entity, other: &Entity) -> Result<Vec<Fact>> {
        let reader = Reader::new(self)?;
        let (one, other) = (reader.node_of(one)?, reader.node_of(other)?);
        let steps = reader.steps(one, &[])?;
        let between = steps.iter().filter(|step| step.other == other);
        between.map(|step| reader.fact(one, step)).collect()
    }

    /// The entities that have a fact with each of two others, those with the fewest facts first.
    pub fn between(&self, one: &Entity, other: &Entity, limit: usize) -> Result<Vec<Entity>> {
        let reader = Reader::new(self)?;
        let around = |entity| -> Result<quipu_engine::RoaringBitmap> {
            let steps = reader.steps(reader.node_of(entity)?, &[])?;
            Ok(steps.iter().map(|step| step.other).collect())
        };
        let shared = reader.rarest(around(one)? & around(other)?, limit)?;
        shared.into_iter().map(|node| reader.entity(node)).collect()
    }

    /// Where an entity appeared: the first passage of each report that names it, newest first, and
    /// each import that does.
    pub fn sightings(&self, entity: &Entity) -> Result<Vec<Quote>> {
        let reader = Reader::new(self)?;
        let node = reader.node_of(entity)?;
        let spellings: Vec<_> = reader
            .spellings(node)?
            .iter()
            .map(|one| fold_name(one))
            .collect();
        let sighting = |(_, source): (Node, Source)| {
            let mut quote = Quote::without_words(source);
            let sha256 = quote.source.sha256.as_deref().unwrap_or_default();
            let Some(report) = read_report(reader.graph, sha256)? else {
                return Ok(quote);
            };
            let mut mentions = report.entities.iter();
            let mention = mentions.clone().find(|one| one.name == entity.name);
            let by_alias = || mentions.find(|one| spellings.contains(&fold_name(&one.name)));
            if let Some(mention) = mention.or_else(by_alias)
                && let Some(before) = report.text.get(..mention.start)
            {
                let page = 1 + before.matches(PAGE_BREAK).count() as u32;
                quote.page = report.text.contains(PAGE_BREAK).then_some(page);
                quote.confidence = Some(mention.confidence);
                quote.sentence = passage(&report.text, mention.start..mention.end);
            }
            Ok(quote)
        };
        reader.mentioning(node)?.into_iter().map(sighting).collect()
    }
}

impl Reader<'_> {
    fn fact(&self, from: Node, step: &Step) -> Result<Fact> {
        let relation = self.graph.catalog().type_name(step.edge_type);
        let mut sources = Vec::new();
        // A symmetric fact may have been stated either way round.
        let defined = self
            .ontology
            .as_ref()
            .and_then(|one| one.relation(relation));
        let is_symmetric = defined.is_some_and(|one| one.symmetric);
        for direction in Direction::BOTH {
            if direction == step.direction || is_symmetric {
                for claim in self.claims_of(from, direction, relation)? {
                    if claim.other == step.other {
                        sources.push(self.quote(&claim)?);
                    }
                }
            }
        }
        sources.sort_by(|a, b| {
            let (x, y) = (&a.source, &b.source);
            (x.kind, y.published, &x.name, &x.sha256, a.page).cmp(&(
                y.kind,
                x.published,
                &y.name,
                &y.sha256,
                b.page,
            ))
        });
        sources.dedup();

        let support = self.support(step.edge)?;
        if sources.is_empty() {
            sources = unquoted(&support);
        }
        let [subject, object] = match step.direction {
            Direction::Out => [from, step.other],
            Direction::In => [step.other, from],
        };
        Ok(Fact {
            subject: self.entity(subject)?,
            relation: relation.to_owned(),
            object: self.entity(object)?,
            support,
            sources,
        })
    }

    fn quote(&self, claim: &Claim) -> Result<Quote> {
        let mut source = self.source(claim.report)?;
        source.tlp = self.marking_of(claim)?;
        let page = self.get(claim.statement, "page")?.as_int();
        Ok(Quote {
            source,
            page: page.and_then(|page| page.try_into().ok()),
            confidence: self.get(claim.statement, "confidence")?.as_float(),
            sentence: self.text(claim.statement, "sentence")?,
        })
    }
}

/// The sources of a fact that no statement supports: the imports that it lists, or else the analyst.
fn unquoted(support: &Support) -> Vec<Quote> {
    let bare = |kind, name: &str| {
        Quote::without_words(Source {
            kind,
            name: name.to_owned(),
            source: None,
            sha256: None,
            published: None,
            tlp: None,
        })
    };
    match &support.imports[..] {
        [] => vec![bare(
            SourceKind::Analyst,
            "written in Cypher or loaded from CSV",
        )],
        imports => imports
            .iter()
            .map(|name| bare(SourceKind::Import, name))
            .collect(),
    }
}

/// The part of a sentence or line around some bytes, with `…` where that is cut short.
fn passage(text: &str, name: Range<usize>) -> Option<String> {
    const ENDS: [&str; 5] = [". ", "? ", "! ", "\n", "\x0c"];
    let from = text.ceil_char_boundary(name.start.saturating_sub(CONTEXT));
    let to = text.floor_char_boundary(name.end.saturating_add(CONTEXT));
    let (before, after) = (text.get(from..name.start)?, text.get(name.end..to)?);
    let start = ENDS
        .iter()
        .filter_map(|end| Some(before.rfind(end)? + end.len()))
        .max();
    let end = ENDS
        .iter()
        .filter_map(|end| Some(after.find(end)? + 1))
        .min();
    let cut = |is_cut| if is_cut { "…" } else { "" };
    let passage = [
        cut(start.is_none() && from > 0),
        &before[start.unwrap_or(0)..],
        text.get(name)?,
        &after[..end.unwrap_or(after.len())],
        cut(end.is_none() && to < text.len()),
    ];
    Some(passage.concat().trim().to_owned())
}
