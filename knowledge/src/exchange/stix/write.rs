//! Writes a STIX 2.1 bundle, one object a line.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::atomic::{AtomicU8, Ordering};

use jiff::Timestamp;
use quipu_engine::ValueRef;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;

use super::shape::{self, FALLBACK, Id};
use super::{EXTENSION, MARKINGS};
use crate::Tlp;
use crate::access::{self, Access};
use crate::exchange::error::Result;
use crate::exchange::inert::{Escape, write_inert};
use crate::exchange::view::{Entity, Fact, Report, View};
use crate::exchange::{literal, names};

/// All versions of an object must agree on this, and an entity has no day of its own.
const CREATED: &str = "2025-01-01T00:00:00.000Z";
const TLP_2_EXTENSION: &str = "extension-definition--60a3c5c5-0d10-413e-aab3-9e08dde9e88d";

/// STIX's vocabulary of sectors, as far as Quipu's names are in it.
const SECTORS: [&str; 28] = [
    "aerospace",
    "agriculture",
    "automotive",
    "chemical",
    "communications",
    "construction",
    "defense",
    "education",
    "emergency-services",
    "energy",
    "entertainment",
    "financial-services",
    "government",
    "healthcare",
    "hospitality-leisure",
    "infrastructure",
    "insurance",
    "manufacturing",
    "mining",
    "non-profit",
    "nuclear",
    "pharmaceuticals",
    "retail",
    "technology",
    "telecommunications",
    "transportation",
    "utilities",
    "water",
];

/// The choices that STIX leaves.
#[derive(Clone, Copy, Debug, Default)]
pub struct StixOptions {
    /// The `modified` of every object, in place of the time of the export.
    pub modified: Option<Timestamp>,
    /// Whether an observable that indicates something also gets an `indicator`.
    pub indicators: bool,
}

/// Writes the bundle. Returns how many entities STIX has no type for, which become identities.
pub fn write_stix(view: &View, options: StixOptions, out: &mut dyn Write) -> Result<usize> {
    write_inert(Escape::Backslash, out, |out| {
        write_bundle(view, options, out)
    })
}

fn write_bundle(view: &View, options: StixOptions, out: &mut dyn Write) -> Result<usize> {
    let ids = (0..view.counts()[0])
        .into_par_iter()
        .map(|number| Id::of_entity(view, view.entity(number)));
    let modified = format!("{:.3}", options.modified.unwrap_or_else(Timestamp::now));
    let writer = Writer {
        view,
        ids: ids.collect::<Result<_>>()?,
        modified: modified.max(CREATED.to_owned()),
        indicators: options.indicators,
        levels: AtomicU8::new(0),
    };
    let bundle = Id::of("bundle", &[writer.modified.as_bytes()]);
    write!(
        out,
        "{{\"type\":\"bundle\",\"id\":\"{bundle}\",\"objects\":[\n{}",
        definitions()
    )?;
    view.stream(out, |entities, out| {
        for entity in entities {
            writer.entity(entity, out)?;
        }
        Ok(())
    })?;
    view.stream_facts(out, |fact, out| writer.fact(fact, out))?;
    for report in view.reports() {
        let mut text = Vec::new();
        writer.report(&report?, &mut text)?;
        out.write_all(&text)?;
    }
    for level in Tlp::ALL
        .into_iter()
        .filter(|level| writer.levels.load(Ordering::Relaxed) & 1 << *level as u8 != 0)
    {
        write!(out, ",\n{}", marking_definition(level))?;
    }
    writeln!(out, "\n]}}")?;
    Ok(view
        .entities()
        .filter(|entity| writer.ids[entity.number].kind == FALLBACK && entity.labels != ["Target"])
        .count())
}

/// Quipu's extension, and the identity that the standard wants as its author.
fn definitions() -> String {
    let author = Id::of("identity", &[b"Quipu"]);
    let identity = json!({
        "type": "identity", "spec_version": "2.1", "id": author, "created": CREATED, "modified": CREATED,
        "name": "Quipu", "identity_class": "system",
    });
    let extension = json!({
        "type": "extension-definition", "spec_version": "2.1", "id": EXTENSION, "created": CREATED,
        "modified": CREATED, "created_by_ref": author, "name": "Quipu", "version": "1.0.0",
        "description": "An entity or a fact as Quipu's graph has it.",
        "schema": "An entity has its label, and its name and aliases where STIX has no place for them. \
                   A relationship has its relation, reversed if that runs from target to source, its \
                   confidence from 0 to 1, the number of its reports, and first_seen and last_seen as dates.",
        "extension_types": ["property-extension"],
    });
    format!("{identity},\n{extension}")
}

fn marking_id(level: Tlp) -> &'static str {
    MARKINGS
        .iter()
        .find(|(other, _)| *other == level)
        .map_or("", |(_, id)| id)
}

fn marking_definition(level: Tlp) -> serde_json::Value {
    let name = if level == Tlp::Clear {
        "WHITE"
    } else {
        level.name()
    };
    let mut marking = json!({
        "type": "marking-definition", "spec_version": "2.1", "id": marking_id(level),
        "created": "2017-01-20T00:00:00.000Z", "name": format!("TLP:{name}"),
    });
    if level == Tlp::AmberStrict {
        marking["created"] = "2022-10-01T00:00:00.000Z".into();
        marking["extensions"] = json!({TLP_2_EXTENSION: {"extension_type": "property-extension", "tlp_2_0": "amber+strict"}});
    } else {
        marking["definition_type"] = "tlp".into();
        marking["definition"] = json!({"tlp": name.to_ascii_lowercase()});
    }
    marking
}

struct Writer<'a> {
    view: &'a View<'a>,
    /// For each entity.
    ids: Vec<Id>,
    modified: String,
    indicators: bool,
    /// A bit for each marking that has been used.
    levels: AtomicU8,
}

/// A JSON object that is being written. STIX allows no null and no empty list.
struct Fields<'a>(&'a mut Vec<u8>);

impl Fields<'_> {
    fn set(&mut self, key: &str, value: impl Serialize) -> &mut Self {
        self.0
            .extend([",\"", key, "\":"].into_iter().flat_map(str::bytes));
        // Memory takes any write, and every key here is text.
        let _ = serde_json::to_writer(&mut *self.0, &value);
        self
    }

    fn set_any(&mut self, key: &str, value: Option<impl Serialize>) -> &mut Self {
        match value {
            Some(value) => self.set(key, value),
            None => self,
        }
    }

    fn set_list(&mut self, key: &str, items: &[impl Serialize]) -> &mut Self {
        self.set_any(key, Some(items).filter(|items| !items.is_empty()))
    }

    fn extend(&mut self, fill: impl FnOnce(&mut Self)) -> &mut Self {
        for text in [
            ",\"extensions\":{\"",
            EXTENSION,
            "\":{\"extension_type\":\"property-extension\"",
        ] {
            self.0.extend(text.as_bytes());
        }
        fill(self);
        self.0.extend(b"}}");
        self
    }
}

impl Drop for Fields<'_> {
    fn drop(&mut self) {
        self.0.push(b'}');
    }
}

fn texts(list: &ValueRef) -> Vec<String> {
    literal::items(list)
        .map(|item| literal::text(&item).into_owned())
        .collect()
}

impl Writer<'_> {
    /// Starts an object with the properties that all have.
    fn open<'o>(&self, id: Id, tlp: Option<Tlp>, out: &'o mut Vec<u8>) -> Fields<'o> {
        for text in [",\n{\"type\":\"", id.kind, "\",\"spec_version\":\"2.1\""] {
            out.extend(text.as_bytes());
        }
        let mut fields = Fields(out);
        fields.set("id", id);
        if !id.is_observable() {
            fields
                .set("created", CREATED)
                .set("modified", &self.modified);
        }
        if let Some(level) = tlp {
            self.levels.fetch_or(1 << level as u8, Ordering::Relaxed);
            fields.set("object_marking_refs", [marking_id(level)]);
        }
        fields
    }

    fn entity(&self, entity: Entity, out: &mut Vec<u8>) -> Result<()> {
        let (id, label, name) = (
            self.ids[entity.number],
            entity.labels.join(";"),
            entity.name,
        );
        let get = |property| self.view.graph.get(entity.node, property);
        let mut object = self.open(id, self.view.tlp_of_node(entity.node)?, out);
        if id.is_observable() {
            let value = shape::value(&label, name).unwrap_or_default();
            match names::hash_algorithm(name).filter(|_| id.kind == "file") {
                Some(algorithm) => object.set("hashes", json!({algorithm: name})),
                None => object.set("value", &value),
            };
            if value != name {
                object.extend(|own| _ = own.set("label", &label).set("name", name));
            }
            drop(object);
            return self.indicator(entity, &value, out);
        }

        let title = get("title")?
            .as_str()
            .filter(|_| id.kind == "attack-pattern");
        let shown = title.unwrap_or(if name.is_empty() { "unnamed" } else { name });
        object
            .set("name", shown)
            .set_any("description", get("description")?.as_str());
        let mut aliases = texts(&get("aliases")?);
        if matches!(
            id.kind,
            "intrusion-set" | "campaign" | "malware" | "tool" | "attack-pattern"
        ) {
            object.set_list("aliases", &std::mem::take(&mut aliases));
        }
        let mut attack_id = get("external_id")?
            .as_str()
            .filter(|id| names::is_attack_id(id));
        match id.kind {
            "malware" => _ = object.set("is_family", true),
            "attack-pattern" => {
                attack_id = Some(name).filter(|name| names::identified(&label, name).is_some());
                let phase =
                    |tactic| json!({"kill_chain_name": "mitre-attack", "phase_name": tactic});
                let is_phase = |tactic: &String| {
                    !tactic.is_empty()
                        && tactic
                            .bytes()
                            .all(|byte| byte.is_ascii_lowercase() || byte == b'-')
                };
                let phases: Vec<_> = texts(&get("tactics")?)
                    .into_iter()
                    .filter(is_phase)
                    .map(phase)
                    .collect();
                object.set_list("kill_chain_phases", &phases);
            }
            "vulnerability" if is_cve(name) => {
                attack_id = None;
                object.set(
                    "external_references",
                    json!([{"source_name": "cve", "external_id": name}]),
                );
            }
            "location" => match names::country_code(name) {
                Some(code) => _ = object.set("country", code),
                None => _ = object.set("region", names::region(name)),
            },
            "identity" => {
                let is_target = label == "Target";
                let is_sector = crate::vocabulary::sector(name) == Some(name);
                let class = if !is_target {
                    "unknown"
                } else if is_sector {
                    "class"
                } else {
                    "organization"
                };
                object.set("identity_class", class);
                object.set_any(
                    "sectors",
                    (class == "class" && SECTORS.contains(&name)).then_some([name]),
                );
                object.set_list("labels", if is_target { &[] } else { entity.labels });
            }
            _ => {}
        }
        object.set_any(
            "external_references",
            attack_id.map(|id| json!([{"source_name": "mitre-attack", "external_id": id}])),
        );
        object.extend(|own| {
            own.set("label", &label)
                .set_any("name", Some(name).filter(|name| *name != shown))
                .set_list("aliases", &aliases);
        });
        Ok(())
    }

    /// The id of the indicator that stands for an entity in its `indicates` facts.
    fn indicator_id(&self, entity: Entity) -> Option<Id> {
        let id = self.ids[entity.number];
        (self.indicators && id.is_observable())
            .then(|| Id::of("indicator", &[id.to_string().as_bytes()]))
    }

    fn indicator(&self, entity: Entity, value: &str, out: &mut Vec<u8>) -> Result<()> {
        let Some(id) = self.indicator_id(entity) else {
            return Ok(());
        };
        let mut facts = self.view.facts_from(entity)?;
        facts.retain(|fact| fact.relation == "indicates");
        if facts.is_empty() {
            return Ok(());
        }
        let (mut tlp, mut days) = (self.view.tlp_of_node(entity.node)?, Vec::new());
        for fact in &facts {
            tlp = tlp.max(self.view.tlp_of_edge(fact.edge)?);
            days.extend(access::date(
                self.view.graph.get_of_edge(fact.edge, "first_seen")?,
            ));
        }
        let kind = self.ids[entity.number].kind;
        let path = names::hash_algorithm(value).map_or("value".to_owned(), |algorithm| {
            format!("hashes.'{algorithm}'")
        });
        let objects: Vec<_> = facts.iter().map(|fact| fact.object.name).collect();
        let mut object = self.open(id, tlp, out);
        object
            .set("name", entity.name)
            .set("description", format!("Indicates {}.", objects.join(", ")))
            .set(
                "pattern",
                format!("[{kind}:{path} = '{}']", value.replace('\'', "\\'")),
            )
            .set("pattern_type", "stix")
            .set(
                "valid_from",
                days.iter().min().map_or(CREATED.to_owned(), midnight),
            );
        if value != entity.name {
            object.extend(|own| _ = own.set("label", entity.labels.join(";")));
        }
        Ok(())
    }

    fn fact_id(&self, fact: Fact) -> Id {
        Id::of_fact(
            fact,
            self.ids[fact.subject.number],
            self.ids[fact.object.number],
        )
    }

    fn fact(&self, fact: Fact, out: &mut Vec<u8>) -> Result<()> {
        let get = |property| self.view.graph.get_of_edge(fact.edge, property);
        let indicator = self
            .indicator_id(fact.subject)
            .filter(|_| fact.relation == "indicates");
        let (subject, object) = (
            indicator.unwrap_or(self.ids[fact.subject.number]),
            self.ids[fact.object.number],
        );
        let (verb, is_reversed) = shape::verb(subject.kind, fact.relation, object.kind);
        let (source, target) = if is_reversed {
            (object, subject)
        } else {
            (subject, object)
        };
        let confidence = get("confidence")?
            .as_float()
            .filter(|number| (0.0..=1.0).contains(number));
        let (first_seen, last_seen) = (
            access::date(get("first_seen")?),
            access::date(get("last_seen")?),
        );
        let reports = get("reports")?.as_int();
        let source_of =
            |name| json!({"source_name": name, "description": "An import that states this"});
        let imports: Vec<_> = texts(&get("imports")?)
            .into_iter()
            .filter(|name| !matches!(&**name, "cve" | "capec"))
            .map(source_of)
            .collect();
        self.open(self.fact_id(fact), self.view.tlp_of_edge(fact.edge)?, out)
            .set("relationship_type", verb)
            .set("source_ref", source)
            .set("target_ref", target)
            .set_any("description", self.view.sentence(fact)?)
            .set_any(
                "confidence",
                confidence.map(|number| (100.0 * number).round() as u8),
            )
            .set_list("external_references", &imports)
            .extend(|own| {
                own.set("relation", fact.relation)
                    .set_any("reversed", is_reversed.then_some(true))
                    .set_any("confidence", confidence)
                    .set_any("reports", reports)
                    .set_any("first_seen", first_seen)
                    .set_any("last_seen", last_seen);
            });
        Ok(())
    }

    /// STIX has no report that refers to nothing, nor one without a date.
    fn report(&self, report: &Report, out: &mut Vec<u8>) -> Result<()> {
        let mentions = report.mentions.iter().map(|entity| self.ids[entity.number]);
        let facts = report
            .statements
            .iter()
            .map(|stated| self.fact_id(stated.fact));
        let refs: BTreeSet<_> = mentions.chain(facts).map(|id| id.to_string()).collect();
        if refs.is_empty() {
            return Ok(());
        }
        let mut source = json!({"source_name": "sha256", "external_id": report.sha256});
        if let Some(url) = report.url.and_then(|url| shape::value("URL", url)) {
            (source["url"], source["hashes"]) = (url.into(), json!({"SHA-256": report.sha256}));
        }
        self.open(
            Id::of("report", &[report.sha256.as_bytes()]),
            report.tlp,
            out,
        )
        .set("name", report.name)
        .set("report_types", ["threat-report"])
        .set(
            "published",
            report
                .published
                .or(report.ingested)
                .as_ref()
                .map_or(CREATED.to_owned(), midnight),
        )
        .set("external_references", [source])
        .set("object_refs", refs);
        Ok(())
    }
}

fn midnight(day: &jiff::civil::Date) -> String {
    format!("{day}T00:00:00.000Z")
}

/// Whether the schema takes this as a CVE's id, which has no needless leading zero.
fn is_cve(name: &str) -> bool {
    let number = name.rsplit('-').next().unwrap_or_default();
    names::identified("Vulnerability", name).is_some_and(|id| id == name)
        && (number.len() == 4 || !number.starts_with('0'))
}
