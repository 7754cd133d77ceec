//! The TLP marking of each entity and fact, which follows from those of its evidence.

use std::collections::HashMap;

use quipu_engine::{Direction, Edge, Graph, Node};

use crate::access::Access;
use crate::claim::Fact;
use crate::corrections::Correction;
use crate::derive::Resolver;
use crate::error::Result;
use crate::imports::{self, Listing};
use crate::layout::{CORRECTION, IMPORT, MENTIONS, NAMES, REPORT, STATES, SUBJECT};
use crate::{Ontology, Tlp};

/// For each entity and fact, the strictest marking among the evidence that shapes it. It is CLEAR
/// only if all of that is.
#[derive(Debug, Default)]
pub struct Markings {
    nodes: ByPosition,
    edges: ByPosition,
}

/// Only as long as its last marking needs.
type ByPosition = Vec<Option<Tlp>>;

impl Markings {
    /// Reads them, in time that grows with the evidence.
    pub fn read(graph: &Graph, ontology: &Ontology) -> Result<Self> {
        let mut markings = Self::default();
        for report in graph.all(REPORT)? {
            if let marking @ Some(_) = graph.marking(report, "tlp")? {
                raise(&mut markings.nodes, &[report], marking);
                let entities = graph.linked(report, MENTIONS, Direction::Out)?;
                raise(&mut markings.nodes, entities.nodes(), marking);
                for fact in Fact::all_stated_by(graph, ontology, report)? {
                    raise(&mut markings.edges, &fact.edges(graph)?, marking);
                }
            }
        }
        for import in graph.all(IMPORT)? {
            if strictest_in(graph, import)?.is_some() {
                markings.read_import(graph, ontology, import)?;
            }
        }
        markings.read_corrections(graph, ontology)?;
        markings.doubt_clear(graph, ontology)?;
        Ok(markings)
    }

    /// Takes CLEAR from what an unmarked source speaks of too, since nobody has released that part.
    fn doubt_clear(&mut self, graph: &Graph, ontology: &Ontology) -> Result<()> {
        if !(self.nodes.contains(&Some(Tlp::Clear)) || self.edges.contains(&Some(Tlp::Clear))) {
            return Ok(());
        }
        let doubt = |markings: &mut ByPosition, positions: &[u32]| {
            for &position in positions {
                if let Some(marking @ Some(Tlp::Clear)) = markings.get_mut(position as usize) {
                    *marking = None;
                }
            }
        };
        for source in graph.all(REPORT)?.into_iter().chain(graph.all(IMPORT)?) {
            if graph.marking(source, "tlp")?.is_some() {
                continue;
            }
            let (link, items) = match graph.is(source, IMPORT)? {
                true => (SUBJECT, Listing::all_of(graph, source)?),
                false => (MENTIONS, vec![source]),
            };
            for item in items {
                if graph.marking(item, "tlp")?.is_none() {
                    doubt(
                        &mut self.nodes,
                        graph.linked(item, link, Direction::Out)?.nodes(),
                    );
                }
            }
            for &statement in graph.linked(source, STATES, Direction::Out)?.nodes() {
                if graph.marking(statement, "tlp")?.is_none()
                    && let Some(fact) = Fact::of_statement(graph, ontology, statement)?
                {
                    doubt(&mut self.edges, &fact.edges(graph)?);
                }
            }
        }
        Ok(())
    }

    /// Adds the markings that corrections inherited from sources that are gone.
    fn read_corrections(&mut self, graph: &Graph, ontology: &Ontology) -> Result<()> {
        let mut resolver = Resolver::new(ontology);
        for node in graph.all(CORRECTION)? {
            let marking @ Some(_) = graph.marking(node, "tlp")? else {
                continue;
            };
            for Correction { about, .. } in Correction::read(graph, vec![node])? {
                let entity = resolver.locate(graph, &about)?.map(|one| one.node);
                raise(&mut self.nodes, entity.as_slice(), marking);
            }
            for Correction { about, .. } in Correction::read(graph, vec![node])? {
                if let Some(fact) = resolver.fact(graph, &about)? {
                    raise(&mut self.edges, &fact.edges(graph)?, marking);
                }
            }
        }
        Ok(())
    }

    fn read_import(&mut self, graph: &Graph, ontology: &Ontology, import: Node) -> Result<()> {
        let whole = graph.marking(import, "tlp")?;
        raise(&mut self.nodes, &[import], whole);
        let listings = Listing::all_of(graph, import)?;
        for &listing in &listings {
            let entity = graph.linked(listing, SUBJECT, Direction::Out)?;
            raise(
                &mut self.nodes,
                entity.nodes(),
                whole.max(graph.marking(listing, "tlp")?),
            );
        }
        let ends: HashMap<_, _> = imports::statements(graph, import, &listings)?
            .into_iter()
            .collect();
        for &statement in graph.linked(import, STATES, Direction::Out)?.nodes() {
            let mut marking = whole;
            for &item in ends
                .get(&statement)
                .into_iter()
                .flatten()
                .chain([&statement])
            {
                marking = marking.max(graph.marking(item, "tlp")?);
            }
            if let Some(fact) = Fact::of_statement(graph, ontology, statement)? {
                raise(&mut self.edges, &fact.edges(graph)?, marking);
            }
        }
        Ok(())
    }

    /// The marking of an entity, a report or an import.
    pub fn of_node(&self, node: Node) -> Option<Tlp> {
        *self.nodes.get(node as usize)?
    }

    /// The marking of a fact.
    pub fn of_edge(&self, edge: Edge) -> Option<Tlp> {
        *self.edges.get(edge as usize)?
    }
}

fn raise(markings: &mut ByPosition, positions: &[u32], marking: Option<Tlp>) {
    for position in positions
        .iter()
        .filter(|_| marking.is_some())
        .map(|&one| one as usize)
    {
        markings.resize(markings.len().max(position + 1), None);
        markings[position] = markings[position].max(marking);
    }
}

/// The strictest marking of an import or of any of its items.
pub(crate) fn strictest_in(graph: &Graph, import: Node) -> Result<Option<Tlp>> {
    let mut strictest = graph.marking(import, "tlp")?;
    for link in [NAMES, STATES] {
        for &item in graph.linked(import, link, Direction::Out)?.nodes() {
            strictest = strictest.max(graph.marking(item, "tlp")?);
        }
    }
    Ok(strictest)
}
