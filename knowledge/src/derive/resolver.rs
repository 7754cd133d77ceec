//! Following names to their entities, and the analyst's claims to their facts.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use quipu_engine::{Graph, Node};

use super::name::{Name, Step};
use crate::Ontology;
use crate::access::Access;
use crate::claim::{Claim, Fact, Identity, Topic};
use crate::corrections::{self, Correction, Hold, Verdict};
use crate::error::Result;
use crate::layout::{CORRECTION, KEY};

/// Reads each name once. It does not notice the name's corrections that are stored after that.
pub(crate) struct Resolver<'o> {
    pub ontology: &'o Ontology,
    names: Vec<Name>,
    /// The index of each key's name.
    keys: HashMap<String, usize>,
    corrected: CorrectedEnds,
    families: HashMap<Identity, Rc<BTreeSet<String>>>,
}

impl<'o> Resolver<'o> {
    pub fn new(ontology: &'o Ontology) -> Self {
        Self {
            ontology,
            names: Vec::new(),
            keys: HashMap::new(),
            corrected: CorrectedEnds::default(),
            families: HashMap::new(),
        }
    }

    pub fn name(&mut self, graph: &Graph, key: &str) -> Result<&mut Name> {
        let index = match self.keys.get(key) {
            Some(&index) => index,
            None => {
                self.names.push(Name::read(graph, self.ontology, key)?);
                self.keys.insert(key.to_owned(), self.names.len() - 1);
                self.names.len() - 1
            }
        };
        Ok(&mut self.names[index])
    }

    /// These keys, and those of all names that have or had a meaning in common with them.
    pub fn with_relatives(
        &mut self,
        graph: &Graph,
        keys: impl IntoIterator<Item = String>,
    ) -> Result<BTreeSet<String>> {
        let ontology = self.ontology;
        let mut found = BTreeSet::new();
        let mut pending = Vec::from_iter(keys);
        while let Some(key) = pending.pop() {
            if !found.contains(&key) {
                pending.extend(self.name(graph, &key)?.relatives(ontology));
                found.insert(key);
            }
        }
        Ok(found)
    }

    /// The entity that a name means under a label that is not in doubt; none if it is rejected.
    /// That entity has a node only if some evidence speaks for it.
    pub fn follow(&mut self, graph: &Graph, written: &Identity) -> Result<Option<Identity>> {
        let ontology = self.ontology;
        let mut path = vec![(written.clone(), None)];
        loop {
            let (at, _) = &path[path.len() - 1];
            let (next, merge) = match self.name(graph, &at.key(ontology))?.step(ontology, at) {
                Step::Is(entity) => return Ok(Some(entity)),
                Step::Nothing => return Ok(None),
                Step::As(next, merge) => (next, merge),
            };
            let start = path.iter().position(|(earlier, _)| *earlier == next);
            path.push((next, merge));
            // Where merges go round in a circle, the latest has the last word.
            if let Some(start) = start {
                let latest = path.drain(start + 1..).max_by_key(|(_, merge)| *merge);
                return Ok(latest.map(|(entity, _)| entity));
            }
        }
    }

    /// As [`Self::follow`], with the entity's node, if it has one.
    pub fn locate(&mut self, graph: &Graph, written: &Identity) -> Result<Option<Located>> {
        Located::of(graph, self.follow(graph, written)?)
    }

    /// The entity that a report's name meant when it was last derived.
    pub fn locate_mention(&mut self, graph: &Graph, written: &Identity) -> Result<Option<Located>> {
        let key = written.key(self.ontology);
        Located::of(
            graph,
            self.name(graph, &key)?.tally.entity(written).cloned(),
        )
    }

    /// The entities that the spellings with this key mean, whether or not they have nodes.
    pub fn meanings(&mut self, graph: &Graph, key: &str) -> Result<Vec<Identity>> {
        let name = self.name(graph, key)?;
        let mut entities: Vec<_> = name.entities().cloned().collect();
        let aliases = name.sole_senses().filter(|sense| sense.listed.is_empty());
        let aliases: Vec<_> = aliases
            .filter_map(|sense| Some(Identity::new(&sense.entity.label, sense.spellings.first()?)))
            .collect();
        for alias in aliases {
            entities.extend(self.follow(graph, &alias)?);
        }
        entities.sort();
        entities.dedup();
        Ok(entities)
    }

    /// The fact that one of the analyst's claims is about today.
    pub fn fact(&mut self, graph: &Graph, claim: &Claim) -> Result<Option<Fact<'o>>> {
        let subject = self.locate(graph, &claim.subject)?;
        let ends = subject.zip(self.locate(graph, &claim.object)?);
        Ok(ends.and_then(|(subject, object)| claim.between(self.ontology, &subject, &object)))
    }

    /// The rejections of a fact, however it was spelled, labelled and named then. `written` is
    /// the fact in a statement's words.
    pub fn rejections(
        &mut self,
        graph: &Graph,
        meant: &Claim,
        written: &Claim,
    ) -> Result<Vec<Correction<Claim>>> {
        let ontology = self.ontology;
        let mut rejections = Vec::new();
        for correction in self.corrections_near(graph, meant)? {
            let about = &correction.about;
            if correction.verdict != Verdict::Reject {
                continue;
            }
            let subject = self.follow(graph, &about.subject)?;
            let ends = subject.zip(self.follow(graph, &about.object)?);
            let today = ends.map(|(subject, object)| Claim {
                subject,
                relation: about.relation.clone(),
                object,
            });
            if about.is_like(written, ontology)
                || about.is_like(meant, ontology)
                || today.is_some_and(|today| today.is_like(meant, ontology))
            {
                rejections.push(correction);
            }
        }
        Ok(rejections)
    }

    /// The terms on which the analyst holds a fact, if they do and have not rejected it since.
    pub fn hold_on(&mut self, graph: &Graph, fact: &Fact<'o>) -> Result<Option<Hold>> {
        let holds = self.holds_on(graph, fact)?;
        let terms = holds.iter().filter_map(|one| one.verdict.as_hold());
        Ok(terms.cloned().reduce(Hold::then))
    }

    /// The corrections that make up those terms. The last is the one under the ends' own names.
    pub fn holds_on(&mut self, graph: &Graph, fact: &Fact<'o>) -> Result<Vec<Correction<Claim>>> {
        let mut holds = Vec::new();
        if graph.count(CORRECTION)? > 0
            && let Some(claim) = fact.claim(graph, self.ontology)?
        {
            for correction in self.corrections_near(graph, &claim)? {
                if self.fact(graph, &correction.about)? == Some(*fact) {
                    match correction.verdict {
                        Verdict::Hold(_) => holds.push(correction),
                        _ => holds.clear(),
                    }
                }
            }
            holds.sort_by_key(|hold| hold.about.is(&claim, self.ontology));
        }
        Ok(holds)
    }

    /// The corrections between any names of a claim's two ends, oldest first.
    fn corrections_near(&mut self, graph: &Graph, claim: &Claim) -> Result<Vec<Correction<Claim>>> {
        let mut found = Vec::new();
        if graph.count(CORRECTION)? > 0 {
            let subjects = self.family(graph, &claim.subject)?;
            let objects = self.family(graph, &claim.object)?;
            self.corrected
                .expect(graph, subjects.len() * objects.len())?;
            let may_be_end = |key: &&String| self.corrected.may_have(key);
            let objects = Vec::from_iter(objects.iter().filter(may_be_end));
            for subject in subjects.iter().filter(may_be_end) {
                for object in &objects {
                    let key = Claim::key_of(subject, object);
                    found.extend(Correction::with_key(graph, &key)?);
                }
            }
        }
        found.sort_by_key(|correction| correction.node);
        found.dedup_by_key(|correction| correction.node);
        Ok(found)
    }

    fn family(&mut self, graph: &Graph, entity: &Identity) -> Result<Rc<BTreeSet<String>>> {
        if let Some(family) = self.families.get(entity) {
            return Ok(Rc::clone(family));
        }
        let family = Rc::new(self.with_relatives(graph, [entity.key(self.ontology)])?);
        self.families.insert(entity.clone(), Rc::clone(&family));
        Ok(family)
    }
}

/// The keys that are an end of a corrected fact, once so many pairs of keys have been looked up that
/// it pays to read them all.
#[derive(Default)]
struct CorrectedEnds {
    look_ups: u64,
    /// With the first node that has not been read.
    read: Option<(HashSet<String>, Node)>,
}

impl CorrectedEnds {
    /// Prepares for this many look-ups, and takes in the corrections that have been stored since.
    fn expect(&mut self, graph: &Graph, look_ups: usize) -> Result<()> {
        self.look_ups += look_ups as u64;
        if self.read.is_some() || self.look_ups > graph.count(CORRECTION)? {
            let (keys, next) = self.read.get_or_insert_default();
            for node in graph.since(CORRECTION, *next)? {
                let key = graph.get(node, KEY)?.as_str().unwrap_or_default();
                keys.extend(corrections::ends_of(key).map(str::to_owned));
            }
            *next = graph.node_bound();
        }
        Ok(())
    }

    fn may_have(&self, key: &str) -> bool {
        self.read
            .as_ref()
            .is_none_or(|(keys, _)| keys.contains(key))
    }
}

/// An entity with its node.
#[derive(Clone, Debug)]
pub(crate) struct Located {
    pub entity: Identity,
    pub node: Node,
}

impl Located {
    pub fn of(graph: &Graph, entity: Option<Identity>) -> Result<Option<Self>> {
        let Some(entity) = entity else {
            return Ok(None);
        };
        Ok(entity.node(graph)?.map(|node| Self { entity, node }))
    }
}
