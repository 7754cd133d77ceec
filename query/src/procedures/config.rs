//! Reads the map of options that an algorithm takes.

use std::sync::Arc;

use quipu_engine::algo::{Method, Orientation, Scope};
use quipu_engine::{Direction, Graph, Node};

use crate::error::{Error, Result, suggestion};
use crate::exec::Context;
use crate::syntax::ast::Comparison;
use crate::value::{Datum, Key, compare};
use crate::warnings::{unknown_label, unknown_type};

/// The options that choose what an algorithm sees.
const SCOPE: [&str; 4] = ["labels", "types", "direction", "provenance"];

/// The options that leave out relationships by their properties. Only procedures take them.
pub(super) const BOUNDS: [&str; 2] = ["atLeast", "atMost"];

/// Neo4j GDS's names for options, and ours.
const SYNONYMS: [(&str, &str); 6] = [
    ("nodeLabels", "labels"),
    ("relationshipTypes", "types"),
    ("relationshipQuery", "types"),
    ("orientation", "direction"),
    ("relationshipWeightProperty", "weight"),
    ("weightProperty", "weight"),
];

const METHODS: [(&str, Method); 4] = [
    ("commonNeighbors", Method::CommonNeighbors),
    ("adamicAdar", Method::AdamicAdar),
    ("jaccard", Method::Jaccard),
    ("resourceAllocation", Method::ResourceAllocation),
];

const DIRECTIONS: [(&str, Orientation); 6] = [
    ("OUTGOING", Orientation::Outgoing),
    ("INCOMING", Orientation::Incoming),
    ("BOTH", Orientation::Both),
    ("NATURAL", Orientation::Outgoing),
    ("REVERSE", Orientation::Incoming),
    ("UNDIRECTED", Orientation::Both),
];

/// Options by our names, without those that are null.
pub(super) struct Config<'c>(Vec<(&'c str, &'c Datum)>);

impl<'c> Config<'c> {
    /// Refuses any option that is neither in `own` nor one that chooses the scope.
    pub fn new(options: Option<&'c Datum>, own: &[&[&'static str]]) -> Result<Self> {
        let known = || SCOPE.iter().chain(own.iter().copied().flatten()).copied();
        let mut config = Vec::new();
        for (key, value) in options
            .filter(|map| !map.is_null())
            .map(Datum::entries)
            .transpose()?
            .into_iter()
            .flat_map(|map| map.iter())
        {
            let name = SYNONYMS
                .iter()
                .find(|pair| pair.0 == key)
                .map_or(key.as_str(), |pair| pair.1);
            if !known().any(|option| option == name) {
                let hint = Some(suggestion(name, known())).filter(|near| !near.is_empty());
                let hint = hint.unwrap_or_else(|| {
                    format!(
                        "; the options are {}",
                        known().collect::<Vec<_>>().join(", ")
                    )
                });
                return Err(Error::argument(format!("there is no option `{key}`{hint}")));
            }
            config.extend((!value.is_null()).then_some((name, value)));
        }
        Ok(Config(config))
    }

    fn given(&self, name: &str) -> Option<&'c Datum> {
        let option = self.0.iter().find(|option| option.0 == name);
        option.map(|option| option.1)
    }

    /// An option's value, if it is given.
    pub fn get<T>(
        &self,
        name: &str,
        read: impl FnOnce(&'c Datum) -> Result<T>,
    ) -> Result<Option<T>> {
        self.given(name)
            .map(read)
            .transpose()
            .map_err(|error| Error::new(error.kind(), format!("{name}: {}", error.message())))
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        self.get(name, |value| value.text().map(str::to_owned))
    }

    pub fn count<T: TryFrom<i64>>(&self, name: &str) -> Result<Option<T>> {
        self.get(name, |value| {
            T::try_from(value.int()?).map_err(|_| Error::argument("it is negative or too large"))
        })
    }

    /// One value or a list of them.
    fn list<T>(&self, name: &str, read: impl Fn(&Datum) -> Result<T>) -> Result<Vec<T>> {
        Ok(self
            .get(name, |value| value.as_sequence().iter().map(read).collect())?
            .unwrap_or_default())
    }

    pub fn nodes(&self, name: &str) -> Result<Vec<Node>> {
        self.list(name, Datum::node)
    }

    fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.get(name, |value| {
            let given = value.text()?;
            choices
                .iter()
                .find(|choice| choice.0.eq_ignore_ascii_case(given))
                .map(|choice| choice.1)
                .ok_or_else(|| {
                    let all: Vec<_> = choices.iter().map(|choice| choice.0).collect();
                    Error::argument(format!("{given:?} is not one of {}", all.join(", ")))
                })
        })
    }

    pub fn method(&self) -> Result<Option<Method>> {
        self.choice("method", &METHODS)
    }

    /// Names given as strings get no warning, so one that the database lacks is an error.
    fn names(&self, option: &str, unknown: impl Fn(&str) -> Option<String>) -> Result<Vec<String>> {
        self.list(option, |name| {
            let name = name.text()?;
            unknown(name).map_or_else(
                || Ok(name.to_owned()),
                |message| Err(Error::argument(message)),
            )
        })
    }

    pub fn labels(&self, option: &str, context: &Context<'_>) -> Result<Vec<String>> {
        self.names(option, |name| unknown_label(context.graph.catalog(), name))
    }

    pub fn scope<'a>(&self, context: &Context<'a>) -> Result<Scope<'a>> {
        Ok(Scope {
            labels: self.labels("labels", context)?,
            types: self.names("types", |name| unknown_type(context.graph.catalog(), name))?,
            orientation: self.choice("direction", &DIRECTIONS)?,
            provenance: self
                .get("provenance", Datum::truth)?
                .flatten()
                .unwrap_or(false),
            cancelled: Some(context.run.cancelled()),
        })
    }

    /// The graph without the relationships that are out of bounds, if any bounds are given.
    pub fn bounded_graph(&self, context: &Context<'_>) -> Result<Option<Arc<Graph>>> {
        let graph = context.graph;
        let mut bounds = Vec::new();
        let comparisons = [Comparison::GreaterOrEqual, Comparison::LessOrEqual];
        for (option, how) in BOUNDS.into_iter().zip(comparisons) {
            let entries = self.get(option, Datum::entries)?;
            for (key, bound) in entries.iter().flat_map(|entries| entries.iter()) {
                let column = graph.catalog().key(key).map(|key| graph.edge_column(key));
                bounds.extend((!bound.is_null()).then_some((column, how, bound)));
            }
        }
        if bounds.is_empty() {
            return Ok(None);
        }
        let given = BOUNDS.map(|option| self.given(option).cloned().unwrap_or_default());
        let view = context.views.get(Key(Datum::list(given)), || {
            let mut outside = Vec::new();
            for edge_type in graph.catalog().types() {
                context.run.check()?;
                let csr = graph.adjacency(edge_type, Direction::Out).csr()?;
                for edge in (0..csr.targets().len()).map(|slot| csr.edge(slot)) {
                    for &(column, how, bound) in &bounds {
                        let value = column.map(|column| column.get(edge)).transpose()?;
                        if compare(how, &value.unwrap_or_default().into(), bound) != Some(true) {
                            outside.push(edge);
                            break;
                        }
                    }
                }
            }
            Ok(graph.without_edges(outside))
        })?;
        Ok(Some(view))
    }

    /// The name of a relationship property that holds weights.
    pub fn weight(&self, context: &Context<'_>) -> Result<Option<String>> {
        let weight = self.text("weight")?;
        let graph = context.graph;
        let fault = |name: &str| match graph.catalog().key(name) {
            None => crate::warnings::unknown_key(graph.catalog(), name),
            Some(key) => (graph.edge_column(key).len_estimate() == 0)
                .then(|| format!("no relationship has the property `{name}`")),
        };
        match weight.as_deref().and_then(fault) {
            // With a schema, a key such as `confidence` is unknown only until the first fact arrives.
            Some(message) if context.graph.edge_count() > 0 => {
                Err(Error::argument(format!("weight: {message}")))
            }
            _ => Ok(weight),
        }
    }
}
