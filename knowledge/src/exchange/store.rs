//! Writes what files say into a database, and sums it up.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use quipu_engine::{Database, Imported, Transaction};

use super::draft::{Draft, LeftOut};
use super::error::Result;
use super::links::Ends;
use super::sources::{Content, Parsed, Sources};
use super::view::has_evidence;
use super::{csv, plain, rdf, releases, shards, stix};
use crate::{
    ImportEvidence, Ontology, ReportEvidence, Stored, Tlp, add_imports, add_reports, list_imports,
    read_import,
};

/// What an import did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportSummary {
    /// Each bundle, galaxy, event, RDF file and set of exported CSV files.
    pub sources: Vec<ImportedSource>,
    /// What became of each report from `quipu extract`.
    pub reports: Vec<Stored>,
    /// What was loaded in bulk from CSV.
    pub rows: Option<Imported>,
    /// How many things of each type were not imported.
    pub left_out: BTreeMap<String, usize>,
}

/// What became of one source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImportedSource {
    /// The name that its facts list in `imports`.
    pub name: String,
    /// Such as `STIX 2.1`.
    pub format: String,
    /// Whether it was new.
    pub stored: Stored,
    /// Whether the database has a newer release of it, which stays.
    pub is_outdated: bool,
    /// How many entities and facts of the release that it replaced it no longer has.
    pub dropped: [usize; 2],
    /// The strictest marking of any part of it.
    pub tlp: Option<Tlp>,
    /// How many distinct entities it lists, by label.
    pub entities: BTreeMap<String, usize>,
    /// How many distinct facts it states, by relation.
    pub facts: BTreeMap<String, usize>,
}

impl ImportSummary {
    /// Whether the database is now any different.
    pub fn changed(&self) -> bool {
        let mut all = self
            .sources
            .iter()
            .map(|source| &source.stored)
            .chain(&self.reports);
        all.any(|stored| *stored != Stored::Unchanged)
            || self.rows.is_some_and(|rows| rows.nodes + rows.edges > 0)
    }
}

impl Sources {
    /// Fits the sources to a database's ontology. CSV that can be loaded in bulk is committed now.
    pub fn prepare<'a>(
        &'a self,
        database: &Database,
        ontology: Option<&'a Ontology>,
    ) -> Result<Prepared<'a>> {
        let with_evidence = ontology.filter(|ontology| ontology.takes_reports());
        let (mut drafts, mut reports) = (Vec::new(), Vec::new());
        for file in &self.files {
            drafts.extend(file.drafts(ontology));
            if let Content::Reports(lines) = &file.content {
                with_evidence.ok_or(crate::Error::TakesNoReports)?;
                reports.extend(lines.iter().map(|line| &line.0));
            }
        }
        let mut summary = ImportSummary::default();
        if self.skipped > 0 {
            summary.left_out.insert(
                "file that is empty or in no known format".into(),
                self.skipped,
            );
        }

        // A bulk load keeps no marking, and takes no name that the graph has.
        let graph = database.snapshot()?;
        let must_merge = graph.node_count() > 0 && ontology.is_some();
        let had_evidence = self.tables.iter().any(|table| table.had_evidence);
        let is_evidence = with_evidence.is_some()
            && (had_evidence || self.marking.is_some() || has_evidence(&graph)?);
        let (listed, bulk): (Vec<_>, Vec<_>) = (self.tables.iter()).partition(|table| {
            self.marking.is_some() || table.is_export && (is_evidence || must_merge)
        });
        let mut plain = csv::drafts(&listed, &self.csv, ontology)?;
        if is_evidence {
            drafts.append(&mut plain);
        } else if with_evidence.is_none() {
            plain.append(&mut drafts);
        }
        if !bulk.is_empty() {
            summary.rows = Some(csv::load(database, &bulk, &self.csv)?);
        }
        Ok(Prepared {
            ontology,
            marking: self.marking,
            drafts,
            plain,
            reports,
            summary,
        })
    }
}

/// Sources that have been fitted to an ontology, and wait for a transaction.
#[must_use = "nothing but bulk CSV is stored until this is written"]
pub struct Prepared<'a> {
    ontology: Option<&'a Ontology>,
    marking: Option<Tlp>,
    /// What becomes evidence.
    drafts: Vec<Draft<'a>>,
    /// What becomes nodes and edges alone.
    plain: Vec<Draft<'a>>,
    reports: Vec<&'a ReportEvidence>,
    summary: ImportSummary,
}

impl Prepared<'_> {
    /// Writes them and commits.
    pub fn commit(mut self, mut tx: Transaction) -> Result<ImportSummary> {
        let sources = self
            .plain
            .iter()
            .map(|draft| (&draft.evidence, draft.evidence.tlp));
        let ends = Ends::find(
            self.plain.iter().flat_map(|draft| &draft.links),
            sources.collect(),
        );
        for mut draft in std::mem::take(&mut self.plain) {
            draft.resolve(&ends);
            let stored = plain::merge(&mut tx, self.ontology, &draft.evidence, self.marking)?;
            self.summary
                .sources
                .push(ImportedSource::of(&draft.evidence, stored, self.marking));
            self.summary.leave_out(draft.left_out);
        }
        if let Some(ontology) = self.ontology {
            self.add_imports(&mut tx, ontology)?;
            if !self.reports.is_empty() {
                let arrivals = shards::arrivals(self.reports, self.marking);
                let outcomes = add_reports(&mut tx, ontology, &arrivals)?;
                self.summary.reports = outcomes.into_iter().flatten().collect();
            }
        }
        tx.commit()?;
        Ok(self.summary)
    }

    fn add_imports(&mut self, tx: &mut Transaction, ontology: &Ontology) -> Result<()> {
        if self.drafts.is_empty() {
            return Ok(());
        }
        let updated = releases::reconcile(tx, &mut self.drafts, self.marking)?;
        if !updated.is_empty() {
            add_imports(tx, ontology, &updated, None)?;
        }
        let mut imports = Vec::new();
        for mut draft in self.drafts.drain(..) {
            draft.leave_out_reserved();
            self.summary.leave_out(draft.left_out);
            imports.push(draft.evidence);
        }
        let earlier: BTreeMap<_, _> = list_imports(tx)?
            .into_iter()
            .map(|import| (import.id.clone(), import))
            .collect();
        let mut losses = Vec::new();
        for new in &imports {
            let differs = earlier
                .get(&new.id)
                .is_some_and(|old| old.sha256 != new.sha256);
            let old = if differs {
                read_import(tx, &new.id)?
            } else {
                None
            };
            losses.push(old.map(|old| dropped(&old, new)).unwrap_or_default());
        }
        let outcomes = add_imports(tx, ontology, &imports, self.marking)?;
        for ((import, stored), dropped) in imports.iter().zip(outcomes).zip(losses) {
            let earlier = earlier.get(&import.id);
            let is_marked_anew = earlier.is_some_and(|earlier| earlier.tlp < self.marking);
            let stored = if is_marked_anew {
                Stored::Replaced
            } else {
                stored
            };
            self.summary.sources.push(ImportedSource {
                dropped: if stored == Stored::Replaced
                    && earlier.is_some_and(|earlier| earlier.modified <= import.modified)
                {
                    dropped
                } else {
                    [0; 2]
                },
                is_outdated: earlier.is_some_and(|earlier| earlier.modified > import.modified),
                ..ImportedSource::of(import, stored, self.marking)
            });
        }
        Ok(())
    }
}

impl ImportSummary {
    fn leave_out(&mut self, left_out: LeftOut) {
        for (kind, count) in left_out {
            *self.left_out.entry(kind).or_default() += count;
        }
    }
}

impl ImportedSource {
    fn of(import: &ImportEvidence, stored: Stored, marking: Option<Tlp>) -> Self {
        fn counts<T: Ord>(
            all: impl Iterator<Item = (impl Ord + ToString, T)>,
        ) -> BTreeMap<String, usize> {
            let distinct: Vec<_> = all.collect::<BTreeSet<_>>().into_iter().collect();
            let runs = distinct.chunk_by(|a, b| a.0 == b.0);
            runs.map(|run| (run[0].0.to_string(), run.len())).collect()
        }
        let end = |index: usize| (&import.entities[index].name, &import.entities[index].label);
        let parts = import
            .entities
            .iter()
            .map(|entity| entity.tlp)
            .chain(import.facts.iter().map(|fact| fact.tlp));
        Self {
            name: import.name.clone(),
            format: import.format.clone(),
            stored,
            is_outdated: false,
            dropped: [0; 2],
            tlp: parts.chain([import.tlp, marking]).max().flatten(),
            entities: counts(import.entities.iter().map(|entity| {
                (
                    &entity.label,
                    (
                        &entity.name,
                        entity.id.as_ref().filter(|_| entity.name.is_empty()),
                    ),
                )
            })),
            facts: counts(
                import
                    .facts
                    .iter()
                    .map(|fact| (&fact.relation, (end(fact.subject), end(fact.object)))),
            ),
        }
    }
}

/// How many entities and facts only the older of two releases has.
fn dropped(old: &ImportEvidence, new: &ImportEvidence) -> [usize; 2] {
    let [old, new] = [old, new].map(|import| {
        let entity = |index: usize| (&import.entities[index].label, &import.entities[index].name);
        let facts = import
            .facts
            .iter()
            .map(|fact| (entity(fact.subject), &fact.relation, entity(fact.object)));
        (
            HashSet::<_>::from_iter((0..import.entities.len()).map(entity)),
            HashSet::<_>::from_iter(facts),
        )
    });
    [
        old.0.difference(&new.0).count(),
        old.1.difference(&new.1).count(),
    ]
}

/// An import that is named after its file, until its reader knows better.
pub(super) fn header(source: &str, sha256: &str) -> ImportEvidence {
    ImportEvidence {
        name: super::view::file_name(source)
            .trim_end_matches(".gz")
            .to_owned(),
        source: source.to_owned(),
        sha256: sha256.to_owned(),
        ..Default::default()
    }
}

impl Parsed {
    fn drafts<'a>(&self, ontology: Option<&'a Ontology>) -> Vec<Draft<'a>> {
        let drafted = |read: &dyn Fn(&mut Draft)| {
            let mut draft = Draft::new(ontology, header(&self.source, &self.sha256));
            read(&mut draft);
            draft
        };
        match &self.content {
            Content::Stix(bundle) => vec![drafted(&|draft| stix::read::read(bundle, draft))],
            Content::Rdf(triples) => vec![drafted(&|draft| rdf::read::read(triples, draft))],
            Content::Galaxies(all) => all
                .iter()
                .map(|galaxy| drafted(&|draft| galaxy.read(draft)))
                .collect(),
            Content::Events(all) => all
                .iter()
                .map(|event| drafted(&|draft| event.read(draft)))
                .collect(),
            Content::Reports(_) => Vec::new(),
        }
    }
}
