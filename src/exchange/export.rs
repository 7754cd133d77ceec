//! An export: what it may show, which part it takes, and where it goes.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;

use quipu_engine::{Direction, EdgeId, Graph, NodeId};
use quipu_knowledge::exchange::{self, Selection, StixOptions, Syntax, View};
use quipu_knowledge::{Tlp, Withheld};

use super::{Error, lift};
use crate::{Database, Parameters, Result, Snapshot, Value};

/// What an export is written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A STIX 2.1 bundle.
    Stix,
    /// RDF as Turtle, with the ontology as OWL.
    Turtle,
    /// The same as RDF/XML.
    RdfXml,
    /// A folder with `nodes.csv` and `edges.csv`, which have `neo4j-admin` headers.
    Csv,
    /// GraphML.
    GraphMl,
    /// A layer for the ATT&CK Navigator. It needs [`Export::about`] or [`Export::select`].
    Navigator,
}

/// An export that is about to be written.
#[must_use = "an export does nothing until it is given a path or a writer"]
pub struct Export<'a> {
    database: &'a Database,
    format: Format,
    level: Tlp,
    query: Option<(&'a str, Parameters)>,
    about: Option<&'a str>,
    per_report: bool,
    stix: StixOptions,
}

/// What an export holds.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Exported {
    /// How many entities; in a layer, how many techniques.
    pub entities: usize,
    /// How many facts.
    pub facts: usize,
    /// How many reports, in a format that has them.
    pub reports: usize,
    /// How many of the entities STIX has no valid type for, so that they became identities.
    pub untyped: usize,
    /// What the TLP level kept out, of the whole database.
    pub withheld: Withheld,
}

impl Database {
    /// Starts an export of the whole graph, as it is without AMBER and RED evidence.
    pub fn export(&self, format: Format) -> Export<'_> {
        Export {
            database: self,
            format,
            level: Tlp::Green,
            query: None,
            about: None,
            per_report: false,
            stix: StixOptions::default(),
        }
    }
}

impl<'a> Export<'a> {
    /// Sets the strictest marking that the evidence may have. The default is GREEN.
    pub fn max_tlp(self, level: Tlp) -> Self {
        Self { level, ..self }
    }

    /// Takes only the nodes, relationships and paths that a query returns. The query sees only what
    /// the TLP level permits. If it returns no fact, the facts among its entities are taken.
    pub fn select(self, cypher: &'a str, parameters: Parameters) -> Self {
        Self {
            query: Some((cypher, parameters)),
            ..self
        }
    }

    /// Takes only one entity and its facts. The name may be an alias, or `Label:Name`.
    pub fn about(self, name: &'a str) -> Self {
        Self {
            about: Some(name),
            ..self
        }
    }

    /// Writes RDF as a folder with one file for each report.
    pub fn per_report(self, per_report: bool) -> Self {
        Self { per_report, ..self }
    }

    /// Sets the choices that STIX leaves.
    pub fn stix_options(self, stix: StixOptions) -> Self {
        Self { stix, ..self }
    }

    /// Writes a file, or a folder for CSV and [`per_report`](Self::per_report). What is there
    /// stays until the export is complete.
    pub fn to_path(self, path: impl AsRef<Path>) -> Result<Exported> {
        let path = path.as_ref();
        check_outside(self.database.0.store.path(), path)?;
        self.run(|view, exported| match self.syntax() {
            Some(syntax) if self.per_report => exchange::write_rdf_per_report(view, syntax, path),
            _ if self.format == Format::Csv => exchange::write_csv(view, path),
            _ => exchange::write_file(path, |out| self.write(view, exported, out)),
        })
    }

    /// Writes a format that is one file to a stream, which should be buffered.
    pub fn to_writer(self, mut out: impl Write + Send) -> Result<Exported> {
        self.run(|view, exported| {
            self.write(view, exported, &mut out)?;
            Ok(out.flush()?)
        })
    }

    fn syntax(&self) -> Option<Syntax> {
        match self.format {
            Format::Turtle => Some(Syntax::Turtle),
            Format::RdfXml => Some(Syntax::Xml),
            _ => None,
        }
    }

    fn write(
        &self,
        view: &View,
        exported: &mut Exported,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        match (self.format, self.syntax()) {
            (Format::Stix, _) => exported.untyped = exchange::write_stix(view, self.stix, out)?,
            (Format::GraphMl, _) => exchange::write_graphml(view, out)?,
            (Format::Navigator, _) => exported.entities = exchange::write_navigator(view, out)?,
            (_, Some(syntax)) if !self.per_report => exchange::write_rdf(view, syntax, out)?,
            _ => {
                return Err(Error::Unfit(
                    "this export is several files, so it needs a folder".into(),
                ));
            }
        }
        Ok(())
    }

    fn run(
        &self,
        write: impl FnOnce(&View, &mut Exported) -> Result<(), Error> + Send,
    ) -> Result<Exported> {
        if self.per_report && self.syntax().is_none() {
            return Err(unfit(
                "only Turtle and RDF/XML can be written for each report",
            ));
        }
        if self.format == Format::Navigator && self.about.is_none() && self.query.is_none() {
            return Err(unfit(
                "a Navigator layer needs an actor, or a query that selects techniques",
            ));
        }
        self.database.0.threads.run(|| {
            let (snapshot, mut withheld) = self.database.snapshot()?.permitted(self.level)?;
            let ontology = self.database.ontology_of(&snapshot.graph)?;
            let view = View::new(
                &snapshot.graph,
                ontology.as_deref(),
                self.level,
                self.selection(&snapshot)?,
            )
            .map_err(lift)?;
            let ([entities, facts, reports], [marked_entities, marked_facts]) =
                (view.counts(), view.withheld());
            withheld.entities += marked_entities;
            withheld.facts += marked_facts;
            let reports = if self.format == Format::Stix || self.syntax().is_some() {
                reports
            } else {
                0
            };
            let mut exported = Exported {
                entities,
                facts,
                reports,
                untyped: 0,
                withheld,
            };
            write(&view, &mut exported).map_err(lift)?;
            Ok(exported)
        })
    }

    fn selection(&self, snapshot: &Snapshot) -> Result<Option<Selection>> {
        let graph = &snapshot.graph;
        let mut selection = Selection::default();
        if let Some((cypher, parameters)) = &self.query {
            let (mut outcome, mut has_rows) = (Ok(()), false);
            snapshot
                .query(*cypher)
                .params(parameters.clone())
                .for_each(|row| {
                    has_rows |= row.values().iter().any(|value| !value.is_null());
                    outcome = row
                        .values()
                        .iter()
                        .try_for_each(|value| collect(graph, value, &mut selection));
                    if outcome.is_ok() {
                        ControlFlow::Continue(())
                    } else {
                        ControlFlow::Break(())
                    }
                })?;
            outcome?;
            if has_rows && selection.nodes.is_empty() && selection.edges.is_empty() {
                return Err(unfit(
                    "the query must return nodes, relationships or paths: `a`, not `a.name`",
                ));
            }
        }
        if let Some(name) = self.about
            && let Some(node) = graph.node_by_id(self.find(snapshot, name)?)?
        {
            selection.nodes.insert(node);
            let has_label = |node, wanted: &dyn Fn(_) -> bool| {
                graph
                    .labels(node)
                    .map(|labels| labels.into_iter().any(wanted))
            };
            let catalog = graph.catalog();
            for direction in Direction::BOTH {
                for (_, other, edge) in graph.edges_of(node, direction)? {
                    let is_wanted = match self.format {
                        Format::Navigator => {
                            has_label(other, &|label| catalog.label_name(label) == "Technique")?
                        }
                        _ => !has_label(other, &|label| {
                            catalog.provenance_labels().contains(&label)
                        })?,
                    };
                    selection.edges.extend(is_wanted.then_some(edge));
                }
            }
        }
        Ok((self.query.is_some() || self.about.is_some()).then_some(selection))
    }

    /// The one entity that a name means. For a layer, an actor comes before its namesakes.
    fn find(&self, snapshot: &Snapshot, name: &str) -> Result<NodeId> {
        let meanings = snapshot.entities_named(name, None)?;
        let has_actor = meanings.iter().any(|entity| entity.label == "ThreatActor");
        let label = (has_actor && self.format == Format::Navigator).then_some("ThreatActor");
        Ok(NodeId(snapshot.entity_named(name, label)?.id))
    }
}

/// Refuses to write at `path` if that could replace one of the database's own files.
pub(crate) fn check_outside(database: &Path, path: &Path) -> Result<()> {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let nearest = absolute
        .ancestors()
        .find_map(|place| place.canonicalize().ok());
    let both = nearest.zip(database.canonicalize().ok());
    if both.is_some_and(|(nearest, own)| nearest.starts_with(own)) {
        let path = path.display();
        return Err(unfit(&format!(
            "{path} is within the database: name a place outside it"
        )));
    }
    Ok(())
}

fn unfit(why: &str) -> crate::Error {
    Error::Unfit(why.to_owned()).into()
}

/// Adds the nodes and relationships within a value.
fn collect(graph: &Graph, value: &Value, selection: &mut Selection) -> Result<()> {
    let (nodes, edges) = match value {
        Value::Node(node) => (std::slice::from_ref(&**node), &[][..]),
        Value::Relationship(edge) => (&[][..], std::slice::from_ref(&**edge)),
        Value::Path(path) => (&path.nodes[..], &path.relationships[..]),
        Value::List(items) => {
            return items
                .iter()
                .try_for_each(|item| collect(graph, item, selection));
        }
        Value::Map(map) => {
            return map
                .values()
                .try_for_each(|item| collect(graph, item, selection));
        }
        _ => return Ok(()),
    };
    for node in nodes {
        selection.nodes.extend(graph.node_by_id(NodeId(node.id))?);
    }
    for edge in edges {
        selection.edges.extend(graph.edge_by_id(EdgeId(edge.id))?);
    }
    Ok(())
}
