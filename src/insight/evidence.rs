//! Reading the statements behind facts, and the sources that make them.

use quipu_engine::{Direction, Node};
use rustc_hash::FxHashMap;

use super::reader::{Reader, date};
use super::{Source, SourceKind};
use crate::Result;
use crate::knowledge::Tlp;

/// One statement, seen from one of its entities.
pub struct Claim {
    pub statement: Node,
    /// The report or import that makes it.
    pub report: Node,
    /// The entity at its other end.
    pub other: Node,
}

impl Reader<'_> {
    /// The statements that have an entity as their subject (`Out`) or their object (`In`).
    pub fn claims(&self, node: Node, direction: Direction) -> Result<Vec<Claim>> {
        let (near, far) = match direction {
            Direction::Out => ("subject", "object"),
            Direction::In => ("object", "subject"),
        };
        let mut claims = Vec::new();
        for &statement in self.linked(node, near, Direction::In)?.nodes() {
            let reports = self.linked(statement, "states", Direction::In)?;
            let others = self.linked(statement, far, Direction::Out)?;
            if let ([report, ..], [other, ..]) = (reports.nodes(), others.nodes()) {
                claims.push(Claim {
                    statement,
                    report: *report,
                    other: *other,
                });
            }
        }
        Ok(claims)
    }

    /// The claims of one relation.
    pub fn claims_of(&self, node: Node, way: Direction, relation: &str) -> Result<Vec<Claim>> {
        let mut claims = Vec::new();
        for claim in self.claims(node, way)? {
            if self.get(claim.statement, "relation")?.as_str() == Some(relation) {
                claims.push(claim);
            }
        }
        Ok(claims)
    }

    pub fn source(&self, node: Node) -> Result<Source> {
        let is_report = self.is(node, "Report")?;
        Ok(Source {
            kind: if is_report {
                SourceKind::Report
            } else {
                SourceKind::Import
            },
            name: self.name(node)?.to_owned(),
            source: self.text(node, "source")?,
            sha256: self.text(node, "sha256")?,
            published: date(self.get(node, "published")?),
            tlp: self.marking(node)?,
        })
    }

    pub fn marking(&self, node: Node) -> Result<Option<Tlp>> {
        Ok(self
            .get(node, "tlp")?
            .as_str()
            .map(str::parse)
            .transpose()?)
    }

    /// The strictest marking that covers a statement: its own, its source's, or that of an end.
    pub fn marking_of(&self, claim: &Claim) -> Result<Option<Tlp>> {
        let mut tlp = self
            .marking(claim.report)?
            .max(self.marking(claim.statement)?);
        for end in ["from", "to"] {
            if let Some(listing) = self.listing(claim, end)? {
                tlp = tlp.max(self.marking(listing)?);
            }
        }
        Ok(tlp)
    }

    /// The `ImportedEntity` that an imported statement is `from` or `to`.
    pub fn listing(&self, claim: &Claim, end: &str) -> Result<Option<Node>> {
        let Some(index) = self.get(claim.statement, end)?.as_int() else {
            return Ok(None);
        };
        let listings = self.linked(claim.report, "names", Direction::Out)?;
        Ok(listings.nodes().get(index as usize).copied())
    }

    /// Leaves one of each set of sources that are the same report in several formats.
    pub fn without_copies(&self, sources: impl IntoIterator<Item = Node>) -> Result<Vec<Node>> {
        let mut keyed = Vec::new();
        for node in sources {
            let original = self.get(node, "copy_of")?.as_str();
            let report = original.or(self.get(node, "sha256")?.as_str());
            let key = if self.is(node, "Report")? {
                Ok(report)
            } else {
                Err(node)
            };
            keyed.push((key, original.is_some(), node));
        }
        keyed.sort_unstable();
        keyed.dedup_by_key(|one| one.0);
        Ok(keyed.into_iter().map(|one| one.2).collect())
    }

    /// The reports and imports that name an entity, the newest first. An import has the strictest
    /// marking of what it says of the entity.
    pub fn mentioning(&self, node: Node) -> Result<Vec<(Node, Source)>> {
        let all = self.linked(node, "mentions", Direction::In)?;
        let distinct = self.without_copies(all.nodes().iter().copied())?;
        let read = |node| Ok((node, self.source(node)?));
        let mut sources: Vec<(Node, Source)> =
            distinct.into_iter().map(read).collect::<Result<_>>()?;
        let mut imports = Vec::from_iter(sources.iter_mut());
        imports.retain(|(_, source)| source.kind == SourceKind::Import);
        if !imports.is_empty() {
            let markings = self.markings_within_imports(node)?;
            for (import, source) in imports {
                source.tlp = source.tlp.max(markings.get(import).copied().flatten());
            }
        }
        sources.sort_by(|(_, a), (_, b)| (b.published, &a.name).cmp(&(a.published, &b.name)));
        Ok(sources)
    }

    /// For each import, the strictest marking of its listings and statements of an entity.
    fn markings_within_imports(&self, node: Node) -> Result<FxHashMap<Node, Option<Tlp>>> {
        let mut markings = FxHashMap::<Node, Option<Tlp>>::default();
        let mut raise = |import, tlp| {
            let strictest = markings.entry(import).or_default();
            *strictest = (*strictest).max(tlp);
        };
        for &listing in self.linked(node, "subject", Direction::In)?.nodes() {
            for &import in self.linked(listing, "names", Direction::In)?.nodes() {
                raise(import, self.marking(listing)?);
            }
        }
        for direction in Direction::BOTH {
            for claim in self.claims(node, direction)? {
                if self.is(claim.report, "Import")? {
                    raise(claim.report, self.marking_of(&claim)?);
                }
            }
        }
        Ok(markings)
    }
}
