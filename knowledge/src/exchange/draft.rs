//! An import in the making: what a reader found, fitted to the ontology.

use std::collections::{BTreeMap, HashMap};

use quipu_engine::Value;

use super::links::Link;
use super::literal;
use super::names::{self, same_term};
use crate::{ImportEvidence, ImportedEntity, ImportedFact, Ontology, Tlp, fold_name};

/// What other tools call a label.
const LABELS: [(&str, &[&str]); 11] = [
    (
        "ThreatActor",
        &["IntrusionSet", "Actor", "Adversary", "ThreatGroup"],
    ),
    ("Malware", &["MalwareFamily", "Ransomware"]),
    ("Target", &["Sector", "Industry", "Victim", "TargetedField"]),
    ("Location", &["Country", "Region"]),
    ("Technique", &["AttackPattern"]),
    ("Vulnerability", &["CVE"]),
    ("Domain", &["DomainName", "Hostname"]),
    ("IPv4", &["IPv4Addr", "IPv4Address"]),
    ("IPv6", &["IPv6Addr", "IPv6Address"]),
    ("Email", &["EmailAddr", "EmailAddress"]),
    ("Hash", &["FileHash"]),
];

const USES: &[&str] = &[
    "hasAssociatedMalware",
    "usesMalware",
    "usesTool",
    "usesTechnique",
];
const TARGETS: &[&str] = &["hasTargetedField", "targetsLocation", "exploits"];

/// STIX's and MISP's verbs, the relations that each may mean, and whether it reads them backwards.
const VERBS: [(&str, &[&str], bool); 13] = [
    ("uses", USES, false),
    ("deploys", USES, false),
    ("used-by", USES, true),
    ("targets", TARGETS, false),
    ("targeted-by", TARGETS, true),
    ("attributed-to", &["hasAssociatedCampaign"], true),
    ("authored-by", &["hasAssociatedMalware"], true),
    ("drops", &["delivers"], false),
    ("downloads", &["delivers"], false),
    ("dropped-by", &["delivers"], true),
    ("located-at", &["originatesFrom"], false),
    ("exploited-by", &["exploits"], true),
    ("indicated-by", &["indicates"], true),
];

/// How many things of each type have no place.
pub(super) type LeftOut = BTreeMap<String, usize>;

pub(super) struct Draft<'a> {
    /// With none, anything has a place.
    pub ontology: Option<&'a Ontology>,
    pub evidence: ImportEvidence,
    pub links: Vec<Link>,
    pub left_out: LeftOut,
    /// The entities that are only a name and a marking.
    named: HashMap<(String, String, Option<&'static str>), usize>,
}

impl<'a> Draft<'a> {
    pub fn new(ontology: Option<&'a Ontology>, evidence: ImportEvidence) -> Self {
        Self {
            ontology,
            evidence,
            links: Vec::new(),
            left_out: LeftOut::new(),
            named: HashMap::new(),
        }
    }

    pub fn leave_out(&mut self, kind: impl Into<String>) {
        *self.left_out.entry(kind.into()).or_default() += 1;
    }

    /// The label that a type or a class stands for.
    pub fn label(&self, kind: &str) -> Option<&'a str> {
        let labels = self.terms().entities().iter().map(|entity| &*entity.label);
        let mut others = LABELS
            .iter()
            .filter(|(_, others)| others.iter().any(|other| same_term(other, kind)));
        (labels.clone().find(|label| *label == kind))
            .or_else(|| labels.clone().find(|label| same_term(label, kind)))
            .or_else(|| others.find_map(|(label, _)| Some(&*self.terms().entity(label)?.label)))
    }

    /// The ontology whose words the field's are translated to.
    pub fn terms(&self) -> &'a Ontology {
        self.ontology.unwrap_or_else(|| Ontology::threat())
    }

    /// Adds an entity whose name is canonical already, if its label has a place.
    pub fn add(&mut self, mut entity: ImportedEntity) -> Option<usize> {
        if let Some(ontology) = self.ontology {
            let Some(known) = ontology.entity(&entity.label) else {
                self.leave_out(entity.label);
                return None;
            };
            if known.key == "name" && entity.name.trim().is_empty() {
                self.leave_out(format!("{} without a name", entity.label));
                return None;
            }
        }
        entity
            .aliases
            .retain(|alias| !alias.trim().is_empty() && *alias != entity.name);
        self.evidence.entities.push(entity);
        Some(self.evidence.entities.len() - 1)
    }

    /// Adds an entity under the canonical form of its name.
    pub fn add_written(&mut self, entity: ImportedEntity) -> Option<usize> {
        let name = self.canonical(&entity.label, &entity.name)?;
        self.add(ImportedEntity { name, ..entity })
    }

    /// Adds an entity of which only the name is known, unless it is there already.
    pub fn mention(&mut self, label: &str, written: &str, tlp: Option<Tlp>) -> Option<usize> {
        let key = (
            label.to_owned(),
            self.canonical(label, written)?,
            tlp.map(Tlp::name),
        );
        if let Some(&index) = self.named.get(&key) {
            return Some(index);
        }
        let (label, name, _) = key.clone();
        let index = self.add(ImportedEntity {
            label,
            name,
            tlp,
            ..Default::default()
        })?;
        self.named.insert(key, index);
        Some(index)
    }

    fn canonical(&mut self, label: &str, written: &str) -> Option<String> {
        let name = names::canonical(label, written);
        if name.is_none() {
            self.leave_out(match label {
                "Technique" => "Technique without an ATT&CK id".to_owned(),
                _ => format!("{label} without a usable name"),
            });
        }
        name
    }

    /// Adds the fact that a verb states of two entities. Returns false if it has no place.
    pub fn state(&mut self, from: usize, verb: &str, to: usize, fact: ImportedFact) -> bool {
        let [from_label, to_label] = [from, to].map(|end| &*self.evidence.entities[end].label);
        let found = self.relation(from_label, verb, to_label);
        let Some((relation, is_reversed)) =
            found.or(self.ontology.is_none().then_some((verb, false)))
        else {
            return false;
        };
        let (subject, object) = if is_reversed { (to, from) } else { (from, to) };
        let relation = relation.to_owned();
        self.evidence.facts.push(ImportedFact {
            subject,
            relation,
            object,
            ..fact
        });
        true
    }

    /// The relation that a verb means between two labels, and whether it reads it backwards.
    pub fn relation(&self, from: &str, verb: &str, to: &str) -> Option<(&'a str, bool)> {
        let ontology = self.terms();
        let fitting = |name: &str, is_reversed: bool| {
            let (from, to) = if is_reversed { (to, from) } else { (from, to) };
            let relation = ontology
                .relation(name)
                .filter(|_| ontology.allows(from, name, to))?;
            Some((&*relation.name, is_reversed))
        };
        let by_name = || {
            ontology.relations().iter().find_map(|relation| {
                let is_verb = |name: &String| same_term(name, verb);
                let is_forward = is_verb(&relation.name) || relation.synonyms.iter().any(is_verb);
                (is_forward || relation.inverse.iter().any(is_verb))
                    .then(|| fitting(&relation.name, !is_forward))?
            })
        };
        fitting(verb, false).or_else(by_name).or_else(|| {
            let (_, meant, is_reversed) =
                VERBS.iter().find(|(known, ..)| same_term(known, verb))?;
            meant.iter().find_map(|name| fitting(name, *is_reversed))
        })
    }

    /// For an export of Quipu's, which states its `hasAlias` facts itself: drops the aliases that
    /// another entity has too, from which more would be derived.
    pub fn keep_own_aliases(&mut self) {
        let entities = &mut self.evidence.entities;
        let mut holders = HashMap::new();
        for (index, entity) in entities.iter().enumerate() {
            for name in entity.aliases.iter().chain([&entity.name]) {
                let holder = holders
                    .entry((entity.label.clone(), fold_name(name)))
                    .or_insert(Some(index));
                *holder = holder.filter(|holder| *holder == index);
            }
        }
        for ImportedEntity { label, aliases, .. } in entities {
            aliases.retain(|alias| holders[&(label.clone(), fold_name(alias))].is_some());
        }
    }

    /// Counts the properties that stored evidence has its own use for, and so cannot hand on.
    pub fn leave_out_reserved(&mut self) {
        let properties = self
            .evidence
            .entities
            .iter()
            .flat_map(|entity| &entity.properties);
        for (name, _) in
            properties.filter(|(name, _)| matches!(&**name, "id" | "modified" | "written"))
        {
            *self
                .left_out
                .entry(format!("property of an entity ({name})"))
                .or_default() += 1;
        }
    }

    /// Whether a verb means a relation between some labels.
    pub fn knows(&self, verb: &str) -> bool {
        let own = self
            .terms()
            .relations()
            .iter()
            .map(|relation| &*relation.name);
        own.chain(VERBS.map(|(known, ..)| known))
            .any(|known| same_term(known, verb))
    }

    /// Takes in one property of an entity, as a table or RDF gives it.
    pub fn describe_entity(entity: &mut ImportedEntity, name: &str, value: Value) {
        let text = || literal::text(&value.as_ref()).into_owned();
        match name {
            "name" => entity.name = text(),
            "title" => entity.title = Some(text()),
            "external_id" => entity.external_id = Some(text()),
            "aliases" => {
                let list = value.as_ref();
                entity
                    .aliases
                    .extend(literal::items(&list).map(|alias| literal::text(&alias).into_owned()));
            }
            _ if name.eq_ignore_ascii_case("tlp") => {
                entity.tlp = entity.tlp.max(Tlp::of_property(&value.as_ref()))
            }
            _ => entity.properties.push((name.to_owned(), value)),
        }
    }

    /// Takes in one property of a fact. Of several values, the one that says most stays.
    pub fn describe_fact(&mut self, fact: &mut ImportedFact, name: &str, value: Value) {
        match (name, value.as_ref().as_float(), &value) {
            ("confidence", Some(number @ 0.0..=1.0), _) => {
                fact.confidence = Some(number.max(fact.confidence.unwrap_or(0.0)))
            }
            ("first_seen", _, Value::Date(date)) => fact.first_seen = Some(*date),
            ("last_seen", _, Value::Date(date)) => fact.last_seen = Some(*date),
            ("sentence", _, Value::String(text)) => {
                fact.description = fact.description.take().max(Some(text.clone()))
            }
            _ if name.eq_ignore_ascii_case("tlp") => {
                fact.tlp = fact.tlp.max(Tlp::of_property(&value.as_ref()))
            }
            // These tell of the evidence that another database has.
            ("reports" | "imports" | "page", ..) => {}
            _ => self.leave_out(format!("property of a fact ({name})")),
        }
    }
}
