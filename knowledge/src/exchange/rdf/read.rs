//! Finds entities and facts among triples, by the last parts of their IRIs.

use std::collections::{BTreeMap, HashMap};

use quipu_engine::Value;

use super::triples::{Object, Resource, Triples};
use super::{ENTITIES, OWL, RDF, RDFS, TERMS, local_name, percent_decode};
use crate::exchange::draft::Draft;
use crate::exchange::names::same_term;
use crate::{ImportedEntity, ImportedFact, Tlp};

/// What other vocabularies call an entity's properties.
const PROPERTIES: [(&str, &[&str]); 4] = [
    ("name", &["name", "label", "prefLabel", "hasName", "value"]),
    (
        "aliases",
        &["altLabel", "alias", "aliases", "hasAlias", "synonym"],
    ),
    ("description", &["comment", "description"]),
    ("tlp", &["tlp", "hasTlp", "marking", "hasMarking"]),
];

/// A subject, a predicate and an object, as indexes of resources.
type Spot = (usize, usize, usize);

/// Adds what the triples say to a draft.
pub fn read(triples: &Triples, draft: &mut Draft) {
    draft.evidence.format = "RDF".into();
    let resources = &triples.resources;
    let names: Vec<_> = resources
        .iter()
        .map(|resource| local_name(&resource.iri))
        .collect();
    let mut reader = Reader {
        resources,
        names: &names,
        labels: HashMap::new(),
        draft,
    };
    let labels = reader.label_resources();
    let (mut entities, mut notes) = (vec![None; resources.len()], HashMap::new());
    for (index, label) in labels.into_iter().enumerate() {
        match label {
            Some(label) => entities[index] = reader.entity(index, label),
            None => reader.other(index, &mut notes),
        }
    }
    for (subject, from) in entities
        .iter()
        .enumerate()
        .filter_map(|(index, entity)| Some((index, (*entity)?)))
    {
        for (predicate, object) in &resources[subject].said {
            if let Object::Resource(object) = *object
                && !reader.is(*predicate, RDF, "type")
                && reader.property(*predicate) != "tlp"
            {
                let (verb, fact) = (
                    &names[*predicate],
                    notes.get(&(subject, *predicate, object)).cloned(),
                );
                if !entities[object]
                    .is_some_and(|to| reader.draft.state(from, verb, to, fact.unwrap_or_default()))
                {
                    reader.draft.leave_out(format!("triple ({verb})"));
                }
            }
        }
    }
    if resources
        .iter()
        .any(|resource| resource.iri.starts_with(ENTITIES))
    {
        draft.keep_own_aliases();
    }
}

struct Reader<'a, 'o> {
    resources: &'a [Resource],
    /// The local name of each.
    names: &'a [String],
    /// The label of each class that has been asked for.
    labels: HashMap<usize, Option<&'o str>>,
    draft: &'a mut Draft<'o>,
}

impl<'a, 'o> Reader<'a, 'o> {
    fn is(&self, resource: usize, namespace: &str, name: &str) -> bool {
        self.resources[resource].iri.strip_prefix(namespace) == Some(name)
    }

    /// The resources that a predicate leads to from a subject.
    fn objects(&self, subject: usize, namespace: &str, name: &str) -> Vec<usize> {
        let said = self.resources[subject].said.iter();
        said.filter_map(|(predicate, object)| match object {
            Object::Resource(object) if self.is(*predicate, namespace, name) => Some(*object),
            _ => None,
        })
        .collect()
    }

    /// Whether a resource is part of RDF's own vocabulary, or OWL's.
    fn is_standard(&self, resource: usize) -> bool {
        [RDF, RDFS, OWL]
            .iter()
            .any(|namespace| self.resources[resource].iri.starts_with(namespace))
    }

    /// The label of a class, or of one that it specialises within a few steps.
    fn label_of(&mut self, class: usize, steps: usize) -> Option<&'o str> {
        if let Some(known) = self.labels.get(&class) {
            return *known;
        }
        self.labels.insert(class, None);
        let label = self.draft.label(&self.names[class]).or_else(|| {
            let steps = steps.checked_sub(1)?;
            self.objects(class, RDFS, "subClassOf")
                .into_iter()
                .find_map(|parent| self.label_of(parent, steps))
        });
        self.labels.insert(class, label);
        label
    }

    /// The label of each resource that is an entity, from its classes or else from its relations.
    fn label_resources(&mut self) -> Vec<Option<String>> {
        let mut labels = Vec::new();
        let mut is_typed = Vec::new();
        for (index, resource) in self.resources.iter().enumerate() {
            let mut classes = self.objects(index, RDF, "type");
            classes.retain(|class| {
                !self.is(*class, OWL, "NamedIndividual") && !self.is(*class, OWL, "Thing")
            });
            is_typed.push(!classes.is_empty());
            labels.push(match resource.iri.strip_prefix(ENTITIES) {
                Some(rest) => rest.split('/').next().map(percent_decode),
                None if self.draft.ontology.is_none() => {
                    let is_data = |class: &usize| {
                        !self.is_standard(*class) && !self.resources[*class].iri.starts_with(TERMS)
                    };
                    let names: Vec<_> = classes.iter().map(|class| &*self.names[*class]).collect();
                    (!classes.is_empty() && classes.iter().all(is_data)).then(|| names.join(";"))
                }
                None => classes
                    .into_iter()
                    .find_map(|class| self.label_of(class, 16))
                    .map(str::to_owned),
            });
        }
        // Without an ontology, anything that an entity or an untyped resource is related to is one.
        let mut ends = HashMap::new();
        for (subject, resource) in self.resources.iter().enumerate() {
            for &(predicate, ref object) in &resource.said {
                if let Object::Resource(object) = *object
                    && (labels[subject].is_some() || !is_typed[subject])
                {
                    let implied = ends
                        .entry(predicate)
                        .or_insert_with(|| self.ends_of(predicate));
                    for (end, label) in [subject, object].into_iter().zip(*implied) {
                        if !is_typed[end] && labels[end].is_none() {
                            labels[end] = label.map(str::to_owned);
                        }
                    }
                }
            }
        }
        labels
    }

    /// The labels that a relation implies for its subject and its object.
    fn ends_of(&self, predicate: usize) -> [Option<&'o str>; 2] {
        if self.draft.ontology.is_none() {
            return [Some("").filter(|_| !self.is_standard(predicate)); 2];
        }
        let only = |labels: &'o [String]| Some(&*labels[0]).filter(|_| labels.len() == 1);
        let is_verb = |name: &String| same_term(name, &self.names[predicate]);
        let ends = self.draft.terms().relations().iter().find_map(|relation| {
            let (from, to) = (only(&relation.from), only(&relation.to));
            (is_verb(&relation.name) || relation.synonyms.iter().any(is_verb))
                .then_some([from, to])
                .or_else(|| relation.inverse.iter().any(is_verb).then_some([to, from]))
        });
        ends.unwrap_or_default()
    }

    /// The property that a predicate stands for.
    fn property(&self, predicate: usize) -> &'a str {
        let name = &self.names[predicate];
        let known = PROPERTIES
            .iter()
            .find(|(_, others)| others.iter().any(|other| same_term(other, name)));
        known
            .filter(|_| !self.resources[predicate].iri.starts_with(TERMS))
            .map_or(name, |(property, _)| property)
    }

    /// A resource's literals by property, English first. A marking may be a resource too.
    fn literals(&self, subject: usize) -> BTreeMap<&'a str, Vec<Value>> {
        let mut said: Vec<_> = self.resources[subject].said.iter().collect();
        said.sort_by_key(|(_, object)| matches!(object, Object::Literal(_, true)));
        let mut literals: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (predicate, object) in said {
            let property = self.property(*predicate);
            let value = match object {
                Object::Literal(value, _) => value.clone(),
                Object::Resource(level) if property == "tlp" => self.names[*level].as_str().into(),
                Object::Resource(_) => continue,
            };
            literals.entry(property).or_default().push(value);
        }
        literals
    }

    fn entity(&mut self, index: usize, label: String) -> Option<usize> {
        let iri = &self.resources[index].iri;
        let own = iri
            .strip_prefix(ENTITIES)
            .and_then(|rest| rest.split('/').nth(1));
        let mut entity = ImportedEntity {
            label,
            id: Some(iri.clone()).filter(|iri| !iri.starts_with("_:")),
            ..Default::default()
        };
        let mut others = Vec::new();
        for (property, mut values) in self.literals(index) {
            match property {
                "name" => {
                    Draft::describe_entity(&mut entity, property, values.remove(0));
                    Draft::describe_entity(&mut entity, "aliases", values.into());
                }
                "tlp" | "title" | "external_id" => values
                    .into_iter()
                    .for_each(|value| Draft::describe_entity(&mut entity, property, value)),
                _ if own.is_none()
                    && self.draft.ontology.is_some()
                    && !matches!(property, "aliases" | "description") =>
                {
                    others.push((property, values))
                }
                _ if values.len() > 1 || property == "tactics" => {
                    Draft::describe_entity(&mut entity, property, values.into())
                }
                _ => Draft::describe_entity(&mut entity, property, values.remove(0)),
            }
        }
        // The IRI holds the name exactly, whereas XML cannot.
        if let Some(name) = own {
            if !name.is_empty() {
                entity.name = percent_decode(name);
            }
            return self.draft.add(entity);
        }
        if self.draft.ontology.is_none() {
            return self.draft.add(entity);
        }
        if entity.name.is_empty() && entity.id.is_some() {
            entity.name = self.names[index].replace('_', " ");
        } else if entity.label == "Technique"
            && crate::exchange::names::identified("Technique", &self.names[index]).is_some()
        {
            let title = std::mem::replace(&mut entity.name, self.names[index].clone());
            entity.title = entity
                .title
                .or(Some(title).filter(|title| *title != entity.name));
        }
        let (tlp, added) = (entity.tlp, self.draft.add_written(entity)?);
        for (verb, values) in others {
            values
                .iter()
                .for_each(|value| self.relate_to_text(added, verb, value, tlp));
        }
        Some(added)
    }

    /// Takes a literal as the name of an entity, if its predicate is a relation to one label.
    fn relate_to_text(&mut self, from: usize, verb: &str, value: &Value, tlp: Option<Tlp>) {
        let subject = &self.draft.evidence.entities[from].label;
        let labels = self
            .draft
            .terms()
            .entities()
            .iter()
            .map(|entity| &*entity.label);
        let fitting: Vec<_> = labels
            .filter(|label| self.draft.relation(subject, verb, label).is_some())
            .collect();
        let object = match (&fitting[..], value.as_str()) {
            ([label], Some(name)) => self.draft.mention(label, name, tlp),
            _ => None,
        };
        if !object.is_some_and(|to| self.draft.state(from, verb, to, ImportedFact::default())) {
            self.draft.leave_out(format!("triple ({verb})"));
        }
    }

    /// Notes what a resource that is no entity says of a triple, or counts it.
    fn other(&mut self, index: usize, notes: &mut HashMap<Spot, ImportedFact>) {
        let part = |rdf, owl| {
            self.objects(index, RDF, rdf)
                .into_iter()
                .chain(self.objects(index, OWL, owl))
                .next()
        };
        if let (Some(subject), Some(predicate), Some(object)) = (
            part("subject", "annotatedSource"),
            part("predicate", "annotatedProperty"),
            part("object", "annotatedTarget"),
        ) {
            let fact = notes.entry((subject, predicate, object)).or_default();
            for (property, values) in self.literals(index) {
                values
                    .into_iter()
                    .for_each(|value| self.draft.describe_fact(fact, property, value));
            }
            return;
        }
        let Resource { iri, said } = &self.resources[index];
        let class = self
            .objects(index, RDF, "type")
            .into_iter()
            .min_by_key(|class| self.is_standard(*class));
        // The marking of a document or an ontology covers the file. An export's reports have their own.
        if !iri.starts_with("urn:quipu:") {
            let mut whole = ImportedEntity::default();
            for value in self.literals(index).remove("tlp").unwrap_or_default() {
                Draft::describe_entity(&mut whole, "tlp", value);
            }
            self.draft.evidence.tlp = self.draft.evidence.tlp.max(whole.tlp);
        }
        let is_schema = class.is_some_and(|class| self.is_standard(class))
            || said
                .iter()
                .all(|(predicate, _)| self.is_standard(*predicate))
                && class.is_none();
        if !is_schema {
            self.draft
                .leave_out(class.map_or("resource without a class", |class| &self.names[class]));
        }
    }
}
