//! The graph that a TLP level permits: derived again, in a draft, without the stricter evidence.

use std::collections::HashSet;
use std::sync::Arc;

use quipu_engine::{Direction, Graph, Node, Snapshot, Transaction};

use crate::access::Access;
use crate::claim::{Claim, Identity, Topic};
use crate::corrections::{self, Correction, Origin, Verdict};
use crate::derive::{Resolver, Touched, derive};
use crate::error::Result;
use crate::layout::{CORRECTION, IMPORT, MENTIONS, REPORT};
use crate::markings::strictest_in;
use crate::statements::Statements;
use crate::{ImportEvidence, Ontology, Tlp, imports, reports};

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
    let mut sources = Vec::new();
    for report in graph.all(REPORT)? {
        if graph.marking(report, "tlp")? > Some(level) {
            reports::unstore(&mut draft, ontology, report, &mut touched)?;
            sources.push(report);
            withheld.reports += 1;
        }
    }
    for import in graph.all(IMPORT)? {
        if strictest_in(graph, import)? > Some(level) {
            imports::unstore(&mut draft, ontology, import, &mut touched)?;
            if let Some(rest) = permitted_part(imports::read(graph, import)?, level) {
                imports::store(&mut draft, ontology, &rest, None, &mut touched)?;
            }
            sources.push(import);
            withheld.imports += 1;
        }
    }
    let mut inherited = None;
    for correction in graph.all(CORRECTION)? {
        inherited = inherited.max(graph.marking(correction, "tlp")?);
    }
    if sources.is_empty() && inherited <= Some(level) {
        return Ok((Arc::clone(graph), withheld));
    }
    derive(&mut draft, ontology, touched)?;
    withhold_corrections(graph, &mut draft, ontology, level)?;
    withhold_leftovers(graph, &mut draft, ontology, &sources)?;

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

/// Deletes the entities of withheld sources that nothing but an edge loaded in bulk has kept.
fn withhold_leftovers(
    whole: &Graph,
    draft: &mut Transaction,
    ontology: &Ontology,
    sources: &[Node],
) -> Result<()> {
    let mut resolver = Resolver::new(ontology);
    let mut seen = HashSet::new();
    for &source in sources {
        for &node in whole.linked(source, MENTIONS, Direction::Out)?.nodes() {
            if !seen.insert(node) || draft.degree(node, MENTIONS, Direction::In)? > 0 {
                continue;
            }
            let mut is_meant = false;
            for entity in Identity::of_node(draft, ontology, node)? {
                for key in resolver.with_relatives(draft, [entity.key(ontology)])? {
                    is_meant |= resolver
                        .name(draft, &key)?
                        .entities()
                        .any(|one| *one == entity);
                }
            }
            if !is_meant {
                draft.detach_delete_node(node)?;
            }
        }
    }
    Ok(())
}

/// Makes the draft's corrections tell nothing of what it no longer has.
fn withhold_corrections(
    whole: &Graph,
    draft: &mut Transaction,
    ontology: &Ontology,
    level: Tlp,
) -> Result<()> {
    let mut comparison = Comparison {
        whole,
        rest: draft,
        level,
        before: Resolver::new(ontology),
        after: Resolver::new(ontology),
    };
    let (entities, claims) = (Correction::all(whole)?, Correction::all(whole)?);
    let rejected = comparison.rejected_under_public_names(&entities, &claims)?;
    let entities = comparison.secret_entities(entities)?;
    let claims = comparison.secret_claims(claims, &entities)?;

    let mut touched = Touched::default();
    for correction in entities {
        touched.retract(draft, ontology, correction)?;
    }
    for Correction { node, about, .. } in claims {
        draft.delete_node(node)?;
        touched.claims.push(about);
    }
    for name in rejected.names {
        corrections::record(draft, ontology, &name, &Verdict::Reject)?;
        touched.note(ontology, &name, &Verdict::Reject);
    }
    for claim in rejected.facts {
        corrections::record(draft, ontology, &claim, &Verdict::Reject)?;
        touched.claims.push(claim);
    }
    derive(draft, ontology, touched)
}

/// The whole graph beside the rest that a level permits.
struct Comparison<'a> {
    whole: &'a Graph,
    rest: &'a Graph,
    level: Tlp,
    before: Resolver<'a>,
    after: Resolver<'a>,
}

#[derive(Default)]
struct Rejected {
    names: Vec<Identity>,
    facts: Vec<Claim>,
}

impl Comparison<'_> {
    /// Whether a permitted source has the name.
    fn is_public(&mut self, entity: &Identity) -> Result<bool> {
        let key = entity.key(self.after.ontology);
        Ok(self.after.name(self.rest, &key)?.has_sources())
    }

    /// Whether only withheld sources have the name, or had it before they were removed.
    fn is_secret(&mut self, entity: &Identity) -> Result<bool> {
        let key = entity.key(self.before.ontology);
        let is_known = self.before.name(self.whole, &key)?.has_sources()
            || corrections::marking_of(self.whole, &key)? > Some(self.level);
        Ok(is_known && !self.is_public(entity)?)
    }

    /// Whether the analyst gave this name to a secret entity, and to no public one.
    fn renames_a_secret(&mut self, entity: &Identity) -> Result<bool> {
        let key = entity.key(self.before.ontology);
        let (mut is_secret, mut is_public) = (false, self.is_public(entity)?);
        for Correction { about, .. } in Correction::merged_into(self.whole, &key)? {
            is_secret |= self.is_secret(&about)?;
            is_public |= self.is_public(&about)?;
        }
        Ok(is_secret && !is_public)
    }

    /// The holds that would bring back a secret entity, and the merges that would give its name.
    fn secret_entities(
        &mut self,
        all: Vec<Correction<Identity>>,
    ) -> Result<Vec<Correction<Identity>>> {
        let ontology = self.before.ontology;
        let (mut secret, mut merges, mut own) = (Vec::new(), Vec::new(), HashSet::new());
        for correction in all {
            let about = &correction.about;
            match correction.verdict.as_hold().map(|hold| hold.origin) {
                None => merges.push(correction),
                Some(Origin::Derived) if self.is_secret(about)? => secret.push(correction),
                Some(Origin::Created) if self.renames_a_secret(about)? => secret.push(correction),
                Some(_) => _ = own.insert(about.key(ontology)),
            }
        }
        for merge in merges {
            if let Some(into) = merge.verdict.target()
                && !own.contains(&into.key(ontology))
                && self.is_secret(into)?
            {
                secret.push(merge);
            }
        }
        Ok(secret)
    }

    /// The holds on facts that have a secret end, or that only withheld sources state.
    fn secret_claims(
        &mut self,
        all: Vec<Correction<Claim>>,
        entities: &[Correction<Identity>],
    ) -> Result<Vec<Correction<Claim>>> {
        let holds = entities
            .iter()
            .filter(|one| one.verdict.as_hold().is_some());
        let gone: HashSet<_> = holds.map(|hold| &hold.about).collect();
        let mut secret = Vec::new();
        for correction in all {
            let claim = &correction.about;
            if let Some(hold) = correction.verdict.as_hold()
                && (gone.contains(&claim.subject)
                    || gone.contains(&claim.object)
                    || (hold.origin == Origin::Derived
                        && (is_stated(self.whole, &mut self.before, claim)?
                            || self.whole.marking(correction.node, "tlp")? > Some(self.level))
                        && !is_stated(self.rest, &mut self.after, claim)?))
            {
                secret.push(correction);
            }
        }
        Ok(secret)
    }

    /// What the analyst rejected under a secret name, which must not return under its aliases.
    fn rejected_under_public_names(
        &mut self,
        entities: &[Correction<Identity>],
        claims: &[Correction<Claim>],
    ) -> Result<Rejected> {
        let mut rejected = Rejected::default();
        for Correction { about, verdict, .. } in entities {
            if *verdict == Verdict::Reject && self.is_secret(about)? {
                rejected.names.extend(self.public_names(about)?);
            }
        }
        for Correction { about, verdict, .. } in claims {
            if *verdict == Verdict::Reject
                && (self.is_secret(&about.subject)? || self.is_secret(&about.object)?)
            {
                let objects = self.public_names(&about.object)?;
                for subject in self.public_names(&about.subject)? {
                    rejected.facts.extend(objects.iter().map(|object| Claim {
                        subject: subject.clone(),
                        relation: about.relation.clone(),
                        object: object.clone(),
                    }));
                }
            }
        }
        Ok(rejected)
    }

    /// The names in permitted sources that, in the whole graph, mean what this one does.
    fn public_names(&mut self, entity: &Identity) -> Result<Vec<Identity>> {
        let meaning = self.before.follow(self.whole, entity)?;
        let key = entity.key(self.before.ontology);
        let mut names = Vec::new();
        for key in self.before.with_relatives(self.whole, [key])? {
            let name = self.after.name(self.rest, &key)?;
            let reported = name.tally.entries.iter().map(|entry| &entry.written);
            for written in reported.chain(name.given_names()) {
                if self.before.follow(self.whole, written)? == meaning {
                    names.push(written.clone());
                }
            }
        }
        Ok(names)
    }
}

fn is_stated(graph: &Graph, resolver: &mut Resolver, claim: &Claim) -> Result<bool> {
    match resolver.fact(graph, claim)? {
        Some(fact) => Statements::default().support(graph, &fact),
        None => Ok(false),
    }
}
