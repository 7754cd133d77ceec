//! What the page can ask, answered from one snapshot.

use anyhow::{Context, Result};
use quipu::insight::tokens;
use quipu::knowledge::Tlp;
use quipu::{Analysis, Cancel, Cypher, Database, Query, Snapshot, Value};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::picture::Picture;

const QUERY_MEMORY: usize = 1 << 30;
const MOST_MATCHES: usize = 12;
/// Of a node's neighbours of one kind, and of the reports in the list.
const MOST_LISTED: u32 = 500;
const MOST_CONNECTIONS: u32 = 10_000;

/// The body of a request, such as `{"search": "apt"}`.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Question {
    /// What the database holds.
    Overview,
    Search(String),
    /// The pieces of a query, each with its kind.
    Highlight(String),
    /// How a query may go on from its end.
    Complete(String),
    Query(String),
    /// The query of the analysis with this name.
    Analysis(String),
    /// A node's properties and neighbours.
    Node(u64),
    /// An edge's properties and sources.
    Edge {
        id: u64,
        start: u64,
    },
    /// A report's text.
    Report(u64),
    /// The strictest TLP marking behind some nodes and edges.
    Marking {
        nodes: Vec<u64>,
        edges: Vec<u64>,
    },
    /// The edges between the nodes that were added to a picture and all that it shows.
    Connect {
        added: Vec<u64>,
        shown: Vec<u64>,
    },
}

pub struct View<'a> {
    pub database: &'a Database,
    name: &'a str,
    snapshot: Snapshot,
    cancel: Cancel,
}

impl<'a> View<'a> {
    pub fn new(database: &'a Database, name: &'a str, cancel: Cancel) -> Result<Self> {
        Ok(Self {
            database,
            name,
            snapshot: database.snapshot()?,
            cancel,
        })
    }

    pub fn answer(&self, question: Question) -> Result<Json> {
        match question {
            Question::Overview => self.overview(),
            Question::Search(text) => self.search(&text),
            Question::Highlight(cypher) => Ok(highlight(&cypher)),
            Question::Complete(typed) => {
                let completion = self.snapshot.complete(&typed, &Default::default())?;
                let begun = &typed[completion.start..];
                Ok(json!({"begun": begun, "candidates": completion.candidates}))
            }
            Question::Query(cypher) => self.table(&cypher),
            Question::Analysis(name) => self.analysis(&name),
            Question::Node(id) => self.node(id),
            Question::Edge { id, start } => self.edge(id, start),
            Question::Report(id) => self.report(id),
            Question::Marking { nodes, edges } => {
                // CLEAR would invite publishing, though other sources may have no marking at all.
                let tlp = self.snapshot.marking(&nodes, &edges)?;
                Ok(json!({"tlp": tlp.filter(|&tlp| tlp > Tlp::Clear)}))
            }
            Question::Connect { added, shown } => self.connect(&added, &shown),
        }
    }

    pub fn query<'q>(&'q self, cypher: impl Into<Cypher<'q>>) -> Query<'q> {
        let query = self.snapshot.query(cypher);
        query.cancel_with(&self.cancel).memory_limit(QUERY_MEMORY)
    }

    /// Adds the nodes with these ids to a picture.
    pub fn add_nodes(&self, ids: &[u64], picture: &mut Picture) -> Result<()> {
        let query = self.query("UNWIND $ids AS id MATCH (n) WHERE id(n) = id RETURN n");
        draw(query.param("ids", ids), picture).map(drop)
    }

    fn takes_reports(&self) -> Result<bool> {
        let ontology = self.database.ontology()?;
        Ok(ontology.is_some_and(|ontology| ontology.takes_reports()))
    }

    /// The types of edge that hold the evidence together, and are no part of a picture.
    fn inner_types(&self) -> Result<Vec<String>> {
        let Some(ontology) = self.database.ontology()? else {
            return Ok(Vec::new());
        };
        let types = self.snapshot.census()?.types.into_iter().map(|one| one.0);
        let is_inner = |name: &String| name != "mentions" && ontology.relation(name).is_none();
        Ok(types.filter(is_inner).collect())
    }

    fn overview(&self) -> Result<Json> {
        let (census, ontology) = (self.snapshot.census()?, self.database.ontology()?);
        let (mut labels, mut types) = (census.labels, census.types);
        labels.retain(|(label, count)| {
            *count > 0
                && ontology
                    .as_ref()
                    .is_none_or(|known| known.entity(label).is_some())
        });
        types.retain(|(name, count)| {
            *count > 0
                && ontology
                    .as_ref()
                    .is_none_or(|known| known.relation(name).is_some())
        });
        let has_actors = labels.iter().any(|(label, _)| label == "ThreatActor");
        let analyses = Analysis::ALL.iter().filter(|_| has_actors);
        let analyses: Vec<_> = analyses.map(|one| [one.name, one.title]).collect();

        let mut picture = Picture::default();
        let (mut reports, mut report_count) = (Vec::new(), None);
        if self.takes_reports()? {
            let newest = self.query(
                "MATCH (r:Report) RETURN r, r.published
                 ORDER BY r.published IS NULL, r.published DESC, r.name LIMIT $most",
            );
            reports = draw(newest.param("most", MOST_LISTED), &mut picture)?;
            report_count = self
                .query("MATCH (r:Report) RETURN count(r)")
                .fetch_first::<u64>()?;
        }
        Ok(json!({
            "name": self.name,
            "labels": labels,
            "types": types,
            "analyses": analyses,
            "reports": reports,
            "reportCount": report_count,
            "picture": picture,
        }))
    }

    /// Entities by any of their names, then reports by their titles.
    fn search(&self, text: &str) -> Result<Json> {
        let found = self.snapshot.search(text, None, MOST_MATCHES)?;
        let mut picture = Picture::default();
        let ids: Vec<_> = found.iter().map(|one| one.entity.id).collect();
        self.add_nodes(&ids, &mut picture)?;
        let matches = found
            .iter()
            .map(|one| json!([{"node": one.entity.id}, one.alias]));
        let mut matches: Vec<_> = matches.collect();
        if self.takes_reports()? {
            let reports = self.query(
                "MATCH (r:Report) WHERE toLower(r.name) CONTAINS toLower($text)
                 RETURN r, r.published ORDER BY r.name LIMIT 5",
            );
            matches.extend(draw(reports.param("text", text), &mut picture)?);
        }
        Ok(json!({"matches": matches, "picture": picture}))
    }

    /// The parameters are written into the query, where the analyst can change them.
    fn analysis(&self, name: &str) -> Result<Json> {
        let analysis = Analysis::ALL.into_iter().find(|one| one.name == name);
        let cypher = analysis.context("there is no such analysis")?.cypher;
        let mut cypher = cypher.replace("$limit", "25");
        if cypher.contains("$actor") {
            let actor = self.snapshot.actor_to_predict()?.unwrap_or_default();
            cypher = cypher.replace("$actor", &Value::String(actor).to_string());
        }
        Ok(cypher.into())
    }

    fn node(&self, id: u64) -> Result<Json> {
        let found = self.query("MATCH (n) WHERE id(n) = $id RETURN n");
        let found = found.param("id", id).rows()?;
        let node = found
            .iter()
            .next()
            .and_then(|row| row.values()[0].as_node());
        let node = node.context("this node is no longer in the database")?;
        let mut picture = Picture::default();
        picture.node(node);
        let mut properties = node.properties.clone();
        // A profile has each alias in one spelling only.
        if let Some(aliases) = properties.get_mut("aliases")
            && aliases.as_list().is_some_and(|aliases| aliases.len() > 1)
            && self.takes_reports()?
            && let Some(entity) = self.snapshot.entity(id)?
        {
            *aliases = self.snapshot.profile(&entity)?.aliases.into();
        }
        let properties = picture.entries(&properties);
        let groups = self.query(
            "MATCH (n)-[r]-(other) WHERE id(n) = $id AND (n:Statement OR NOT type(r) IN $inner)
             WITH DISTINCT n, r, other ORDER BY coalesce(r.reports, r.count, 0) DESC, other.name
             RETURN type(r) AS type, startNode(r) = n AS outgoing, labels(other)[0] AS label,
                    count(*) AS count, collect([other, r])[..$most]
             ORDER BY outgoing DESC, type, label",
        );
        let groups = groups
            .param("id", id)
            .param("inner", self.inner_types()?)
            .param("most", MOST_LISTED);
        let groups = draw(groups, &mut picture)?;
        Ok(json!({"properties": properties, "groups": groups, "picture": picture}))
    }

    fn edge(&self, id: u64, start: u64) -> Result<Json> {
        let found = self.query("MATCH (a)-[r]->() WHERE id(a) = $start AND id(r) = $id RETURN r");
        let found = found.param("start", start).param("id", id);
        let Some(Value::Relationship(edge)) = found.rows()?.into_values().concat().pop() else {
            anyhow::bail!("this edge is no longer in the database");
        };
        let mut picture = Picture::default();
        let properties = picture.entries(&edge.properties);
        self.add_nodes(&[edge.start, edge.end], &mut picture)?;

        let mut sources = Vec::new();
        if self.takes_reports()?
            && let Some(subject) = self.snapshot.entity(edge.start)?
            && let Some(object) = self.snapshot.entity(edge.end)?
        {
            let mut facts = self.snapshot.why(&subject, &object)?.into_iter();
            let fact =
                facts.find(|fact| fact.relation == edge.type_name && fact.subject.id == edge.start);
            sources.extend(fact.into_iter().flat_map(|fact| fact.sources));
        }
        let hashes: Vec<_> = sources
            .iter()
            .map(|source| source.source.sha256.clone())
            .collect();
        let reports =
            self.query("UNWIND $hashes AS hash OPTIONAL MATCH (r:Report {sha256: hash}) RETURN r");
        let reports = draw(reports.param("hashes", hashes), &mut picture)?;
        let sources: Vec<_> = sources.iter().zip(&reports).collect();
        Ok(json!({"properties": properties, "sources": sources, "picture": picture}))
    }

    fn connect(&self, added: &[u64], shown: &[u64]) -> Result<Json> {
        let edges = self.query(
            "UNWIND $added AS id MATCH (n)-[r]-(other)
             WHERE id(n) = id AND id(other) IN $shown AND NOT type(r) IN $inner
             RETURN DISTINCT r LIMIT $most",
        );
        let edges = edges
            .param("added", added)
            .param("shown", shown)
            .param("inner", self.inner_types()?)
            .param("most", MOST_CONNECTIONS);
        let mut picture = Picture::default();
        draw(edges, &mut picture)?;
        Ok(json!({"picture": picture}))
    }
}

/// A query's rows as cells of a picture.
fn draw(query: Query, picture: &mut Picture) -> Result<Vec<Json>> {
    let rows = query.rows()?;
    let cells = |row: quipu::Row| row.values().iter().map(|one| picture.cell(one)).collect();
    Ok(rows.iter().map(cells).collect())
}

/// The whole text as pairs of a piece and its kind.
fn highlight(cypher: &str) -> Json {
    let (mut pieces, mut done) = (Vec::new(), 0);
    for (place, kind) in tokens(cypher) {
        pieces.push(json!([&cypher[done..place.end], format!("{kind:?}")]));
        done = place.end;
    }
    pieces.push(json!([&cypher[done..], ""]));
    pieces.into()
}
