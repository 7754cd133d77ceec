//! A report's evidence in the graph: storing it, reading it back and removing it.

use std::collections::HashSet;

use quipu_engine::{Direction, Graph, Node, Transaction, Value};

use crate::access::{self, Access};
use crate::claim::{Claim, Fact, Topic};
use crate::derive::{Touched, derive, usages};
use crate::error::{Error, Result};
use crate::layout::{self, HAS_TEXT, NAMES, REPORT, STATEMENT, STATES, TEXT};
use crate::{Mention, Ontology, ReportEvidence, Statement, copies};

/// Gives stored reports new mentions and statements, and derives what follows. Their texts, dates
/// and markings stay. Returns how many changed; one that is no longer there is passed over.
pub fn revise_reports(
    tx: &mut Transaction,
    ontology: &Ontology,
    revisions: &[ReportEvidence],
) -> Result<usize> {
    layout::prepare(tx, ontology)?;
    let mut touched = Touched::default();
    let mut seen = HashSet::new();
    for revision in revisions {
        let Some(report) = tx.find_one(REPORT, "sha256", &revision.sha256)? else {
            continue;
        };
        let stored = StoredReport::at(tx, report)?;
        let earlier = stored.read(tx)?;
        if (&earlier.text, earlier.published) != (&revision.text, revision.published) {
            let source = earlier.source;
            return Err(Error::BadEvidence(format!(
                "the revision of {source} has another text or date"
            )));
        }
        if (&earlier.entities, &earlier.triples) != (&revision.entities, &revision.triples)
            && seen.insert(report)
        {
            stored.clear(tx, ontology, &earlier, &mut touched)?;
            stored.fill(tx, revision, &mut touched)?;
        }
    }
    let revised = touched.added.len();
    derive(tx, ontology, touched)?;
    Ok(revised)
}

/// The hash of every report, from the first stored to the last.
pub fn list_reports(graph: &Graph) -> Result<Vec<String>> {
    let reports = graph.all(REPORT)?.into_iter();
    reports
        .map(|report| text(graph, report, "sha256"))
        .collect()
}

/// Whether the graph has the report with this hash.
pub fn has_report(graph: &Graph, sha256: &str) -> Result<bool> {
    Ok(graph.find_one(REPORT, "sha256", sha256)?.is_some())
}

/// The evidence of the report with this hash, as it was added, under its strictest marking.
pub fn read_report(graph: &Graph, sha256: &str) -> Result<Option<ReportEvidence>> {
    let report = graph.find_one(REPORT, "sha256", sha256)?;
    report
        .map(|report| StoredReport::at(graph, report)?.read(graph))
        .transpose()
}

/// The nodes that hold one report's evidence.
pub(crate) struct StoredReport {
    pub report: Node,
    pub text: Node,
    /// In the order of the evidence's `triples`.
    pub statements: Vec<Node>,
}

impl StoredReport {
    pub fn at(graph: &Graph, report: Node) -> Result<Self> {
        let text = graph.first_linked(report, HAS_TEXT, Direction::Out)?;
        Ok(Self {
            report,
            text: text.ok_or(Error::Malformed(REPORT))?,
            statements: graph
                .linked(report, STATES, Direction::Out)?
                .nodes()
                .to_vec(),
        })
    }

    pub fn mentions(&self, graph: &Graph) -> Result<Vec<Mention>> {
        let mentions = access::list(graph.get(self.text, "mentions")?);
        let mentions: Option<_> = mentions.into_iter().map(read_mention).collect();
        mentions.ok_or(Error::Malformed(TEXT))
    }

    pub fn read(&self, graph: &Graph) -> Result<ReportEvidence> {
        let statements = self.statements.iter();
        Ok(ReportEvidence {
            source: text(graph, self.report, "source")?,
            sha256: text(graph, self.report, "sha256")?,
            title: graph.text(self.report, "title")?,
            published: access::date(graph.get(self.report, "published")?),
            tlp: graph.marking(self.report, "tlp")?,
            text: text(graph, self.text, "text")?,
            entities: self.mentions(graph)?,
            triples: statements
                .map(|&node| read_statement(graph, node))
                .collect::<Result<_>>()?,
        })
    }

    /// Deletes what was extracted from the text, which is `evidence`.
    pub fn clear<'o>(
        &self,
        tx: &mut Transaction,
        ontology: &'o Ontology,
        evidence: &ReportEvidence,
        touched: &mut Touched<'o>,
    ) -> Result<()> {
        touched.removed.push(usages(ontology, evidence));
        touched
            .facts
            .extend(Fact::all_stated_by(tx, ontology, self.report)?);
        for &statement in &self.statements {
            tx.detach_delete_node(statement)?;
        }
        let names: Vec<_> = tx
            .linked(self.text, NAMES, Direction::Out)?
            .iter()
            .collect();
        for (_, edge) in names {
            tx.delete_edge(edge)?;
        }
        Ok(())
    }

    /// Writes what was extracted from the text.
    pub fn fill<'a>(
        mut self,
        tx: &mut Transaction,
        evidence: &'a ReportEvidence,
        touched: &mut Touched<'a>,
    ) -> Result<()> {
        check(evidence)?;
        let mentions = Value::List(evidence.entities.iter().map(mention_value).collect());
        tx.set_node_property(self.text, "mentions", mentions)?;
        self.statements.clear();
        for statement in &evidence.triples {
            let properties = [
                ("relation", statement.relation.as_str().into()),
                ("sentence", statement.sentence.as_str().into()),
                ("page", statement.page.into()),
                ("confidence", statement.confidence.into()),
                ("written", Claim::of_statement(statement).to_values().into()),
            ];
            let node = access::create(tx, STATEMENT, properties)?;
            tx.create_edge(self.report, STATES, node)?;
            self.statements.push(node);
        }
        touched.added.push((self, evidence));
        Ok(())
    }
}

/// Writes a report without its sources and marking, and nothing that follows from it.
pub(crate) fn store<'a>(
    tx: &mut Transaction,
    evidence: &'a ReportEvidence,
    touched: &mut Touched<'a>,
) -> Result<Node> {
    layout::ensure_index(tx, REPORT, "source")?;
    let properties = [
        ("title", evidence.title.as_deref().into()),
        ("sha256", evidence.sha256.as_str().into()),
        ("published", evidence.published.into()),
        ("ingested", access::now()),
    ];
    let report = access::create(tx, REPORT, properties)?;
    let text = access::create(tx, TEXT, [("text", evidence.text.as_str().into())])?;
    tx.create_edge(report, HAS_TEXT, text)?;
    touched.ungrouped.push(report);
    StoredReport::at(tx, report)?.fill(tx, evidence, touched)?;
    Ok(report)
}

/// Deletes a report, and nothing that followed from it.
pub(crate) fn unstore<'o>(
    tx: &mut Transaction,
    ontology: &'o Ontology,
    report: Node,
    touched: &mut Touched<'o>,
) -> Result<()> {
    let stored = StoredReport::at(tx, report)?;
    stored.clear(tx, ontology, &stored.read(tx)?, touched)?;
    touched.lost_marking = touched.lost_marking.max(tx.marking(report, "tlp")?);
    copies::leave(tx, ontology, report, touched)?;
    let mut nodes = tx.linked(report, NAMES, Direction::In)?.nodes().to_vec();
    nodes.extend([stored.text, report]);
    for node in nodes {
        tx.detach_delete_node(node)?;
    }
    Ok(())
}

pub(crate) fn check(evidence: &ReportEvidence) -> Result<()> {
    let misplaced = |mention: &&Mention| evidence.text.get(mention.start..mention.end).is_none();
    if let Some(Mention {
        name, start, end, ..
    }) = evidence.entities.iter().find(misplaced)
    {
        return Err(Error::BadEvidence(format!(
            "the mention of {name:?} at bytes {start} to {end} is no part of the report's text"
        )));
    }
    let mentions = evidence.entities.iter().map(|mention| mention.confidence);
    let statements = evidence.triples.iter().map(|one| one.confidence);
    check_confidences(mentions.chain(statements))
}

pub(crate) fn check_confidences(mut all: impl Iterator<Item = f64>) -> Result<()> {
    match all.find(|confidence| !(0.0..=1.0).contains(confidence)) {
        Some(confidence) => Err(Error::BadEvidence(format!(
            "the confidence {confidence} is not between 0 and 1"
        ))),
        None => Ok(()),
    }
}

fn text(graph: &Graph, node: Node, property: &str) -> Result<String> {
    graph.text(node, property)?.ok_or(Error::Malformed(REPORT))
}

fn mention_value(mention: &Mention) -> Value {
    Value::List(vec![
        Value::Int(mention.start as i64),
        Value::Int(mention.end as i64),
        mention.label.as_str().into(),
        mention.name.as_str().into(),
        mention.confidence.into(),
    ])
}

fn read_mention(value: Value) -> Option<Mention> {
    let Value::List(fields) = value else {
        return None;
    };
    let [
        Value::Int(start),
        Value::Int(end),
        Value::String(label),
        Value::String(name),
        Value::Float(confidence),
    ] = <[Value; 5]>::try_from(fields).ok()?
    else {
        return None;
    };
    Some(Mention {
        start: usize::try_from(start).ok()?,
        end: usize::try_from(end).ok()?,
        label,
        name,
        confidence,
    })
}

fn read_statement(graph: &Graph, node: Node) -> Result<Statement> {
    let written = Claim::written_in(graph, node)?;
    let confidence = graph.get(node, "confidence")?.as_float();
    let confidence = confidence.ok_or(Error::Malformed(STATEMENT))?;
    Ok(Statement {
        subject: written.subject.name,
        subject_label: written.subject.label,
        relation: written.relation,
        object: written.object.name,
        object_label: written.object.label,
        confidence,
        sentence: text(graph, node, "sentence")?,
        page: graph
            .get(node, "page")?
            .as_int()
            .and_then(|page| page.try_into().ok()),
    })
}
