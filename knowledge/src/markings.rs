//! TLP: the graph that a level permits, and the marking of each entity and fact.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use quipu_engine::{Direction, Edge, Graph, Node, Snapshot, Transaction};

use crate::access::Access;
use crate::claim::{Claim, Fact, Identity, Topic};
use crate::corrections::{Correction, Origin, Verdict};
use crate::derive::{Resolver, Touched, derive};
use crate::error::Result;
use crate::imports::{self, Listing};
use crate::layout::{IMPORT, MENTIONS, NAMES, REPORT, STATES, SUBJECT};
use crate::{ImportEvidence, Ontology, Tlp, reports};

/// How much a TLP level leaves out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Withheld {
    /// Reports.
    pub reports: usize,
    /// Imports, in whole or in part.
    pub imports: usize,
    /// Entities that only those speak of.
    pub entities: usize,
    /// Facts that only those state.
    pub facts: usize,
}

/// The graph that follows from the evidence that is marked `level` or looser, or not at all. What
/// the analyst said of something that only stricter evidence names is left out with it.
///
/// The ids of its nodes and edges, and its corrections, still tell of the rest: export neither.
pub fn permitted(
    graph: &Snapshot,
    ontology: &Ontology,
    level: Tlp,
) -> Result<(Snapshot, Withheld)> {
    let mut withheld = Withheld::default();
    let mut draft = Transaction::draft(graph);
    let mut touched = Touched::default();
    for report in graph.all(REPORT)? {
        if graph.marking(report, "tlp")? > Some(level) {
            reports::unstore(&mut draft, ontology, report, &mut touched)?;
            withheld.reports += 1;
        }
    }
    for import in graph.all(IMPORT)? {
        if strictest_in(graph, import)? > Some(level) {
            imports::unstore(&mut draft, ontology, import, &mut touched)?;
            if let Some(rest) = permitted_part(imports::read(graph, import)?, level) {
                imports::store(&mut draft, ontology, &rest, None, &mut touched)?;
            }
            withheld.imports += 1;
        }
    }
    if withheld == Withheld::default() {
        return Ok((Arc::clone(graph), withheld));
    }
    derive(&mut draft, ontology, touched)?;
    withhold_corrections(graph, &mut draft, ontology)?;

    let (whole, rest) = (size(graph, ontology)?, size(&draft, ontology)?);
    [withheld.entities, withheld.facts] =
        [0, 1].map(|sort| whole[sort].saturating_sub(rest[sort]) as usize);
    Ok((draft.into_snapshot()?, withheld))
}

/// How many entities and how many facts a graph has.
fn size(graph: &Graph, ontology: &Ontology) -> Result<[u64; 2]> {
    let entities = ontology
        .entities()
        .iter()
        .map(|one| graph.count(&one.label));
    let types =
        (ontology.relations().iter()).filter_map(|one| graph.catalog().edge_type(&one.name));
    let facts = types.map(|(edge_type, _)| graph.type_count(edge_type));
    Ok([entities.sum::<Result<_>>()?, facts.sum()])
}

/// The strictest marking of an import or of any of its items.
fn strictest_in(graph: &Graph, import: Node) -> Result<Option<Tlp>> {
    let mut strictest = graph.marking(import, "tlp")?;
    for link in [NAMES, STATES] {
        for &item in graph.linked(import, link, Direction::Out)?.nodes() {
            strictest = strictest.max(graph.marking(item, "tlp")?);
        }
    }
    Ok(strictest)
}

/// What is left of an import at a level, if anything is.
fn permitted_part(mut import: ImportEvidence, level: Tlp) -> Option<ImportEvidence> {
    let is_permitted = |marking: Option<Tlp>| marking <= Some(level);
    let mut indices = 0..;
    let kept: Vec<_> = (import.entities.iter())
        .map(|entity| is_permitted(entity.tlp).then(|| indices.next()).flatten())
        .collect();
    import.entities.retain(|entity| is_permitted(entity.tlp));
    import.facts.retain_mut(|fact| {
        let ends = kept[fact.subject].zip(kept[fact.object]);
        (fact.subject, fact.object) = ends.unwrap_or_default();
        ends.is_some() && is_permitted(fact.tlp)
    });
    (is_permitted(import.tlp) && !import.entities.is_empty()).then_some(import)
}

/// Deletes from the draft the corrections that would bring back what it no longer has.
fn withhold_corrections(whole: &Graph, draft: &mut Transaction, ontology: &Ontology) -> Result<()> {
    let (mut before, mut after) = (Resolver::new(ontology), Resolver::new(ontology));
    // Whether sources have a name, in the whole graph and in the draft.
    let mut sourcing = |entity: &Identity| -> Result<[bool; 2]> {
        let key = entity.key(ontology);
        Ok([
            before.name(whole, &key)?.has_sources(),
            after.name(draft, &key)?.has_sources(),
        ])
    };
    const SECRET: [bool; 2] = [true, false];

    let (holds, rulings): (Vec<_>, Vec<_>) = (Correction::<Identity>::all(whole)?.into_iter())
        .partition(|correction| correction.verdict.as_hold().is_some());
    let mut dropped = Vec::new();
    let mut own = HashSet::new();
    for hold in holds {
        let is_secret = match hold.verdict.as_hold().map(|hold| hold.origin) {
            Some(Origin::Derived) => sourcing(&hold.about)? == SECRET,
            // A new name for a secret entity is as secret.
            Some(Origin::Created) if !sourcing(&hold.about)?[1] => {
                let merges = Correction::<Identity>::merged_into(whole, &hold.about.key(ontology))?;
                let former = merges.iter().map(|merge| sourcing(&merge.about));
                let former = former.collect::<Result<Vec<_>>>()?;
                former.contains(&SECRET) && former.iter().all(|[_, is_public]| !is_public)
            }
            _ => false,
        };
        if is_secret {
            dropped.push(hold);
        } else {
            own.insert(hold.about.key(ontology));
        }
    }
    for ruling in rulings {
        if let Some(into) = ruling.verdict.target()
            && sourcing(into)? == SECRET
            && !own.contains(&into.key(ontology))
        {
            dropped.push(ruling);
        }
    }

    let mut touched = Touched::default();
    let gone: HashSet<_> = dropped.iter().map(|one| &one.about).collect();
    for Correction {
        node,
        about,
        verdict,
    } in Correction::<Claim>::all(whole)?
    {
        let Verdict::Hold(hold) = verdict else {
            continue;
        };
        if gone.contains(&about.subject)
            || gone.contains(&about.object)
            || (hold.origin == Origin::Derived
                && is_stated(whole, &mut before, &about)?
                && !is_stated(draft, &mut after, &about)?)
        {
            draft.delete_node(node)?;
            touched.claims.push(about);
        }
    }
    for correction in dropped {
        touched.retract(draft, ontology, correction)?;
    }
    derive(draft, ontology, touched)
}

fn is_stated(graph: &Graph, resolver: &mut Resolver, claim: &Claim) -> Result<bool> {
    match resolver.fact(graph, claim)? {
        Some(fact) => Ok(!fact.statements(graph)?.is_empty()),
        None => Ok(false),
    }
}

/// For each entity and fact, the strictest marking among the evidence that shapes it.
#[derive(Debug, Default)]
pub struct Markings {
    nodes: HashMap<Node, Tlp>,
    edges: HashMap<Edge, Tlp>,
}

impl Markings {
    /// Reads them, in time that grows with the imports and the marked reports.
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
        Ok(markings)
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
        self.nodes.get(&node).copied()
    }

    /// The marking of a fact.
    pub fn of_edge(&self, edge: Edge) -> Option<Tlp> {
        self.edges.get(&edge).copied()
    }
}

fn raise(markings: &mut HashMap<u32, Tlp>, positions: &[u32], marking: Option<Tlp>) {
    let Some(marking) = marking else {
        return;
    };
    for &position in positions {
        let strictest = markings.entry(position).or_insert(marking);
        *strictest = marking.max(*strictest);
    }
}
