//! A report's evidence in the graph: storing it, reading it back and removing it.

use quipu_engine::{Direction, Graph, Node, Transaction, Value};

use crate::access::{self, Access};
use crate::claim::{Claim, Fact, Topic};
use crate::derive::{Touched, derive};
use crate::error::{Error, Result};
use crate::layout::{self, HAS_TEXT, REPORT, STATEMENT, STATES, TEXT};
use crate::{Mention, Ontology, ReportEvidence, Statement, Tlp};

/// Stores a report's evidence, and derives what follows from it.
///
/// Returns false, and changes nothing, if the graph has a report with the same `sha256`. Mentions
/// and statements that the ontology has no place for are stored, but nothing is derived from them.
pub fn add_report(
    tx: &mut Transaction,
    ontology: &Ontology,
    evidence: &ReportEvidence,
) -> Result<bool> {
    if !ontology.takes_reports() {
        return Err(Error::TakesNoReports);
    }
    if has_report(tx, &evidence.sha256)? {
        return Ok(false);
    }
    let added = vec![(store(tx, evidence)?, evidence)];
    derive(
        tx,
        ontology,
        Touched {
            added,
            ..Touched::default()
        },
    )?;
    Ok(true)
}

/// Removes a report and all that rested on it alone. Returns false if there is no such report.
pub fn remove_report(tx: &mut Transaction, ontology: &Ontology, sha256: &str) -> Result<bool> {
    let Some(report) = tx.find_one(REPORT, "sha256", sha256)? else {
        return Ok(false);
    };
    let stored = StoredReport::at(tx, report)?;
    let mut touched = Touched::default();
    touched.removed.push(stored.read(tx)?);
    for &statement in &stored.statements {
        touched
            .facts
            .extend(Fact::of_statement(tx, ontology, statement)?);
    }
    for node in stored.statements.into_iter().chain([stored.text, report]) {
        tx.detach_delete_node(node)?;
    }
    derive(tx, ontology, touched)?;
    Ok(true)
}

/// Whether the graph has the report with this hash.
pub fn has_report(graph: &Graph, sha256: &str) -> Result<bool> {
    Ok(graph.find_one(REPORT, "sha256", sha256)?.is_some())
}

/// The evidence of the report with this hash, exactly as it was added.
pub fn read_report(graph: &Graph, sha256: &str) -> Result<Option<ReportEvidence>> {
    let report = graph.find_one(REPORT, "sha256", sha256)?;
    report
        .map(|report| StoredReport::at(graph, report)?.read(graph))
        .transpose()
}

/// The hashes of the reports that were read from `source`.
pub fn reports_from(graph: &Graph, source: &str) -> Result<Vec<String>> {
    let reports = graph.find(REPORT, "source", source)?.into_iter();
    reports
        .map(|report| text(graph, report, "sha256"))
        .collect()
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

    pub fn read(&self, graph: &Graph) -> Result<ReportEvidence> {
        let optional = |property| Ok::<_, Error>(graph.get(self.report, property)?.as_str());
        let mentions = access::list(graph.get(self.text, "mentions")?);
        let mentions: Option<_> = mentions.iter().map(read_mention).collect();
        let statements = self.statements.iter();
        Ok(ReportEvidence {
            source: text(graph, self.report, "source")?,
            sha256: text(graph, self.report, "sha256")?,
            title: optional("title")?.map(str::to_owned),
            published: access::date(graph.get(self.report, "published")?),
            tlp: optional("tlp")?.map(read_tlp).transpose()?,
            text: text(graph, self.text, "text")?,
            entities: mentions.ok_or(Error::Malformed(TEXT))?,
            triples: statements
                .map(|&node| read_statement(graph, node))
                .collect::<Result<_>>()?,
        })
    }
}

/// Writes the evidence and nothing that follows from it.
pub(crate) fn store(tx: &mut Transaction, evidence: &ReportEvidence) -> Result<StoredReport> {
    check(evidence)?;
    layout::ensure_index(tx, REPORT, "source")?;
    let file_name = evidence
        .source
        .rsplit(['/', '\\'])
        .find(|part| !part.is_empty());
    let properties = [
        ("name", evidence.title.as_deref().or(file_name).into()),
        ("title", evidence.title.as_deref().into()),
        ("source", evidence.source.as_str().into()),
        ("sha256", evidence.sha256.as_str().into()),
        ("published", evidence.published.into()),
        ("ingested", access::now()),
        ("tlp", evidence.tlp.map(tlp_name).into()),
    ];
    let report = access::create(tx, REPORT, properties)?;

    let mentions = Value::List(evidence.entities.iter().map(mention_value).collect());
    let properties = [
        ("text", evidence.text.as_str().into()),
        ("mentions", mentions),
    ];
    let text = access::create(tx, TEXT, properties)?;
    tx.create_edge(report, HAS_TEXT, text)?;

    let mut statements = Vec::with_capacity(evidence.triples.len());
    for statement in &evidence.triples {
        let properties = [
            ("relation", statement.relation.as_str().into()),
            ("sentence", statement.sentence.as_str().into()),
            ("page", statement.page.into()),
            ("confidence", statement.confidence.into()),
            ("written", Claim::of_statement(statement).to_values().into()),
        ];
        let node = access::create(tx, STATEMENT, properties)?;
        tx.create_edge(report, STATES, node)?;
        statements.push(node);
    }
    Ok(StoredReport {
        report,
        text,
        statements,
    })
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
    let mut all = mentions.chain(
        evidence
            .triples
            .iter()
            .map(|statement| statement.confidence),
    );
    match all.find(|confidence| !(0.0..=1.0).contains(confidence)) {
        Some(confidence) => Err(Error::BadEvidence(format!(
            "the confidence {confidence} is not between 0 and 1"
        ))),
        None => Ok(()),
    }
}

fn text(graph: &Graph, node: Node, property: &str) -> Result<String> {
    let text = graph.get(node, property)?.as_str();
    text.map(str::to_owned).ok_or(Error::Malformed(REPORT))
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

fn read_mention(value: &Value) -> Option<Mention> {
    let Value::List(fields) = value else {
        return None;
    };
    let [
        Value::Int(start),
        Value::Int(end),
        label,
        name,
        Value::Float(confidence),
    ] = &fields[..]
    else {
        return None;
    };
    Some(Mention {
        start: usize::try_from(*start).ok()?,
        end: usize::try_from(*end).ok()?,
        label: label.as_str()?.to_owned(),
        name: name.as_str()?.to_owned(),
        confidence: *confidence,
    })
}

fn read_statement(graph: &Graph, node: Node) -> Result<Statement> {
    let written = Claim::from_values(&access::list(graph.get(node, "written")?));
    let confidence = graph.get(node, "confidence")?.as_float();
    let (written, confidence) = written.zip(confidence).ok_or(Error::Malformed(STATEMENT))?;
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

/// A marking is stored as `quipu extract` prints it.
fn tlp_name(tlp: Tlp) -> Option<String> {
    serde_json::to_value(tlp).ok()?.as_str().map(str::to_owned)
}

fn read_tlp(name: &str) -> Result<Tlp> {
    serde_json::from_value(name.into()).map_err(|_| Error::Malformed(REPORT))
}
