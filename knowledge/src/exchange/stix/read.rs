//! Turns the objects of a bundle into entities and links.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::bundle::{Bundle, Object};
use super::markings::Levels;
use super::pattern::Pattern;
use super::{EXTENSION, TYPES};
use crate::exchange::draft::Draft;
use crate::exchange::links::Link;
use crate::exchange::names;
use crate::{ImportedEntity, ImportedFact, Tlp};

/// Adds what a bundle says to a draft, and names the draft if the bundle is a release of ATT&CK.
pub fn read(bundle: &Bundle, draft: &mut Draft) {
    let all: Vec<&Object> = bundle.objects.iter().map(|checked| &checked.0).collect();
    let levels = Levels::new(&all);
    let objects = latest_versions(&all);
    let is_targeting = |object: &&&Object| {
        object.relationship_type.as_deref() == Some("targets") && !object.is_withdrawn()
    };
    let mut reader = Reader {
        is_export: all.iter().any(|object| object.id == EXTENSION),
        by_id: objects
            .iter()
            .map(|object| (&*object.id, *object))
            .collect(),
        victims: objects
            .iter()
            .filter(is_targeting)
            .filter_map(|link| link.target_ref.as_deref())
            .collect(),
        draft,
    };
    for object in &objects {
        reader.object(object, levels.of(object));
    }

    let is_export = reader.is_export;
    if is_export {
        draft.keep_own_aliases();
    }
    let evidence = &mut draft.evidence;
    let is_current = all
        .iter()
        .any(|object| object.spec_version.as_deref() == Some("2.1"));
    evidence.format = if is_current { "STIX 2.1" } else { "STIX 2.0" }.into();
    evidence.modified = all.iter().filter_map(|object| object.modified).max();
    evidence.tlp = bundle
        .object_marking_refs
        .iter()
        .filter_map(|id| levels.of_marking(id))
        .max();
    let has_attack_id =
        |entity: &ImportedEntity| entity.external_id.is_some() || entity.label == "Technique";
    evidence.is_attack = !is_export
        && evidence.entities.iter().all(has_attack_id)
        && evidence
            .entities
            .iter()
            .any(|entity| entity.external_id.is_some());
    let mut domains = objects
        .iter()
        .filter(|object| object.kind == "x-mitre-matrix")
        .filter_map(|matrix| matrix.attack_id());
    evidence.id.clone_from(&bundle.id);
    if let Some(domain) = domains
        .next()
        .filter(|first| domains.all(|other| other == *first))
    {
        let title = match domain {
            "enterprise-attack" => "Enterprise",
            "mobile-attack" => "Mobile",
            "ics-attack" => "ICS",
            other => other,
        };
        (evidence.id, evidence.name) = (format!("attack:{domain}"), format!("{title} ATT&CK"));
        evidence.is_attack = true;
    }
}

/// One version of each object, in the file's order: the revoked one, or else the latest.
fn latest_versions<'a>(all: &[&'a Object]) -> Vec<&'a Object> {
    let mut latest: Vec<&Object> = Vec::with_capacity(all.len());
    let mut places = HashMap::with_capacity(all.len());
    let rank = |object: &Object| (object.revoked == Some(true), object.modified);
    for &object in all {
        let place = *places.entry(&object.id).or_insert(latest.len());
        match latest.get_mut(place) {
            Some(other) if rank(object) >= rank(other) => *other = object,
            Some(_) => {}
            None => latest.push(object),
        }
    }
    latest
}

struct Reader<'a, 'o> {
    draft: &'a mut Draft<'o>,
    /// Whether Quipu wrote the bundle. Its ids then come from names, so that two databases share
    /// them, and its objects are no versions of each other's.
    is_export: bool,
    by_id: HashMap<&'a str, &'a Object>,
    /// The ids of what is targeted. Other identities are authors and the like.
    victims: HashSet<&'a str>,
}

impl Reader<'_, '_> {
    fn object(&mut self, object: &Object, tlp: Option<Tlp>) {
        let kind = &*object.kind;
        if object.is_withdrawn() {
            self.draft
                .evidence
                .withdrawn
                .push((object.id.clone(), object.modified));
            return self
                .draft
                .leave_out(format!("revoked or deprecated {kind}"));
        }
        let entity = ImportedEntity {
            tlp,
            id: Some(object.id.clone()),
            modified: object.modified.filter(|_| !self.is_export),
            ..Default::default()
        };
        let known = TYPES
            .iter()
            .find(|(_, known)| *known == kind)
            .map(|(label, _)| *label);
        let own_label = object.own.as_ref().and_then(|own| own.label.as_deref());
        match (kind, own_label.or(known)) {
            ("relationship", _) => self.relationship(object, tlp),
            ("marking-definition" | "extension-definition", _) => {}
            // The author of the extension.
            ("identity", _)
                if self.is_export && object.identity_class.as_deref() == Some("system") => {}
            (_, Some(label)) if own_label.is_some() => self.named(object, label, entity),
            ("indicator", _) => self.indicator(object, entity),
            ("observed-data", _) => {
                for observable in object.objects.iter().flat_map(|all| all.values()) {
                    self.observable(observable, &entity);
                }
                self.draft.leave_out(kind);
            }
            (_, Some(label)) if names::OBSERVABLES.contains(&label) => {
                self.observable(object, &entity)
            }
            ("identity", _)
                if object.identity_class.as_deref() != Some("class")
                    && !self.victims.contains(&*object.id) =>
            {
                self.draft.leave_out("identity that is no target");
            }
            (_, label) => match label.or_else(|| self.draft.label(kind)) {
                Some(label) => self.named(object, label, entity),
                None => self.draft.leave_out(kind),
            },
        }
    }

    fn named(&mut self, object: &Object, label: &str, mut entity: ImportedEntity) {
        let written = object
            .name
            .as_deref()
            .or(object.value.as_str())
            .unwrap_or_default();
        let own = object.own.as_deref().filter(|own| own.label.is_some());
        let aliases = [
            &object.aliases,
            &object.x_mitre_aliases,
            &object.x_opencti_aliases,
        ];
        let aliases = aliases
            .into_iter()
            .chain(own.map(|own| &own.aliases))
            .flatten();
        entity.label = label.to_owned();
        entity.aliases = aliases.map(|alias| alias.trim().to_owned()).collect();
        entity.external_id = object
            .attack_id()
            .filter(|id| names::is_attack_id(id))
            .map(str::to_owned);
        entity.name = match own {
            Some(own) => own.name.as_deref().unwrap_or(written).to_owned(),
            None => name_of(object, label, written),
        };
        if label == "Technique" {
            let title = written.trim_start_matches('[').strip_prefix(&entity.name);
            let title = title.map_or(written, |rest| {
                rest.trim_start_matches([']', ':', '-', ' '])
            });
            entity.title = (!title.is_empty()).then(|| title.to_owned());
            let mut tactics: Vec<_> = object
                .kill_chain_phases
                .iter()
                .map(|phase| phase.phase_name.as_str().into())
                .collect();
            tactics.dedup();
            if !tactics.is_empty() {
                entity.properties.push(("tactics".into(), tactics.into()));
            }
        }
        if let Some(description) = object
            .description
            .as_deref()
            .map(plain_text)
            .filter(|text| !text.is_empty())
        {
            entity
                .properties
                .push(("description".into(), description.into()));
        }
        match own {
            Some(_) => self.draft.add(entity),
            None => self.draft.add_written(entity),
        };
    }

    fn observable(&mut self, object: &Object, entity: &ImportedEntity) {
        let hashes = object
            .hashes
            .iter()
            .filter(|_| object.kind == "file")
            .flat_map(|all| all.iter());
        let hashes =
            hashes.map(|(algorithm, hash)| value_of("file", &format!("hashes.{algorithm}"), hash));
        let value = object
            .value
            .as_str()
            .map(|value| value_of(&object.kind, "value", value));
        if !self.add_values(hashes.chain(value).flatten(), entity) {
            self.draft
                .leave_out(format!("{} without a usable value", object.kind));
        }
    }

    fn indicator(&mut self, object: &Object, entity: ImportedEntity) {
        if let Some(language) = object
            .pattern_type
            .as_deref()
            .filter(|kind| *kind != "stix")
        {
            return self.draft.leave_out(format!("indicator ({language})"));
        }
        if object
            .indicator_types
            .iter()
            .chain(&object.labels)
            .any(|kind| kind == "benign")
        {
            return self.draft.leave_out("indicator (benign)");
        }
        let Some(Pattern { tests, joined }) = object.pattern.as_deref().and_then(Pattern::parse)
        else {
            return self.draft.leave_out("indicator with a malformed pattern");
        };
        if tests.is_empty() {
            self.draft
                .leave_out("indicator that tests for no one value");
        }
        let values: Vec<_> = tests
            .iter()
            .map(|test| value_of(&test.object, &test.path, &test.value))
            .collect();
        let kept = || {
            tests
                .iter()
                .zip(&values)
                .filter(|(_, value)| value.is_some())
                .map(|(test, _)| test)
        };
        let objects: HashSet<_> = kept().map(|test| &test.object).collect();
        // In `a host AND a process`, the host alone may be harmless. So may whoever calls an address.
        let has_condition = joined
            .iter()
            .any(|(a, b)| objects.contains(a) != objects.contains(b));
        let has_callee = !joined.is_empty() && kept().any(|test| test.path == "dst_ref.value");
        for (test, value) in tests.iter().zip(values) {
            let Some((label, name)) = value else {
                self.draft
                    .leave_out(format!("indicator value ({}:{})", test.object, test.path));
                continue;
            };
            if has_condition && label != "Hash" || has_callee && test.path == "src_ref.value" {
                self.draft.mention(label, &name, entity.tlp);
                self.draft
                    .leave_out("verdict on a value that is only part of a pattern");
            } else {
                self.add_values([(label, name)], &entity);
            }
        }
    }

    /// Returns whether there were any.
    fn add_values(
        &mut self,
        values: impl IntoIterator<Item = (&'static str, String)>,
        like: &ImportedEntity,
    ) -> bool {
        let entities = values.into_iter().map(|(label, name)| ImportedEntity {
            label: label.to_owned(),
            name,
            ..like.clone()
        });
        entities.map(|entity| self.draft.add(entity)).count() > 0
    }

    fn relationship(&mut self, object: &Object, tlp: Option<Tlp>) {
        let [mut from, mut verb, mut to] = [
            &object.source_ref,
            &object.relationship_type,
            &object.target_ref,
        ]
        .map(|text| text.clone().unwrap_or_default());
        let mut fact = ImportedFact {
            confidence: object.confidence.as_f64().map(|percent| percent / 100.0),
            description: object
                .description
                .as_deref()
                .map(plain_text)
                .filter(|text| !text.is_empty()),
            tlp,
            id: Some(object.id.clone()).filter(|_| !self.is_export),
            modified: object.modified.filter(|_| !self.is_export),
            ..Default::default()
        };
        if let Some(indicator) = self
            .by_id
            .get(&*from)
            .filter(|source| source.kind == "indicator")
        {
            let day = |time: Timestamp| TimeZone::UTC.to_datetime(time).date();
            let last = indicator
                .modified
                .max(indicator.valid_from)
                .into_iter()
                .chain(indicator.valid_until)
                .min();
            fact.last_seen = last.map(day);
            fact.first_seen = indicator.valid_from.into_iter().chain(last).min().map(day);
            let own = indicator.confidence.as_f64().map(|percent| percent / 100.0);
            fact.confidence = own.into_iter().chain(fact.confidence).reduce(f64::min);
        }
        if let Some(own) = &object.own {
            verb = own.relation.clone().unwrap_or(verb);
            if own.reversed {
                std::mem::swap(&mut from, &mut to);
            }
            fact.confidence = own.confidence.or(fact.confidence);
            (fact.first_seen, fact.last_seen) = (own.first_seen, own.last_seen);
        }
        fact.confidence = fact.confidence.map(|confidence| confidence.clamp(0.0, 1.0));
        let is_whole = self.by_id.contains_key(&*from) && self.by_id.contains_key(&*to);
        self.draft.links.push(Link {
            from,
            verb,
            to,
            is_whole,
            fact,
        });
    }
}

/// What identifies an object better than its name, where there is such a thing.
fn name_of(object: &Object, label: &str, written: &str) -> String {
    let mut ids = object
        .external_references
        .iter()
        .filter_map(|reference| reference.external_id.as_deref());
    let words = || written.split([' ', '[', ']', '(', ')', ':']);
    let better = match label {
        "Technique" => object
            .attack_id()
            .into_iter()
            .chain(words())
            .find_map(|id| names::identified(label, id)),
        "Vulnerability" => names::identified(label, written)
            .or_else(|| ids.find_map(|id| names::identified(label, id))),
        "Location" => {
            let country = object
                .country
                .as_deref()
                .map(|code| names::known_place(code).unwrap_or(code));
            let region = object.region.as_deref().filter(|_| written.is_empty());
            let region = region.map(|region| names::known_place(region).unwrap_or(region));
            country.or(region).map(str::to_owned)
        }
        "Target" if object.identity_class.as_deref() == Some("class") => {
            let only = || match &object.sectors[..] {
                [sector] => names::known_sector(sector),
                _ => None,
            };
            names::known_sector(written)
                .or_else(only)
                .map(str::to_owned)
        }
        _ => None,
    };
    better.unwrap_or_else(|| written.to_owned())
}

/// The observable that a property's value is. Whom an email went to is none.
fn value_of(object: &str, path: &str, value: &str) -> Option<(&'static str, String)> {
    if let Some((_, algorithm)) = path.split_once("hashes.") {
        let is_hash = matches!(object, "file" | "artifact" | "process" | "email-message")
            && names::same_term(names::hash_algorithm(value.trim())?, algorithm);
        return names::observable(value).filter(|_| is_hash);
    }
    match (object, path) {
        ("url", "value") => names::web_address(value),
        (
            "domain-name" | "hostname" | "x-opencti-hostname" | "ipv4-addr" | "ipv6-addr"
            | "email-addr",
            "value",
        )
        | ("domain-name", "resolves_to_refs.value")
        | ("network-traffic", "src_ref.value" | "dst_ref.value")
        | ("email-message", "from_ref.value" | "sender_ref.value") => names::observable(value),
        _ => None,
    }
}

/// A description without the links, citations and code marks that ATT&CK writes into it.
fn plain_text(description: &str) -> String {
    let mut plain = String::with_capacity(description.len());
    let mut rest = description;
    while let Some((before, inside)) = rest.split_once('(') {
        plain.push_str(before);
        let link = before.ends_with(']') && inside.starts_with("http");
        let closed = (link || inside.starts_with("Citation:")).then(|| inside.split_once(')'));
        match closed {
            Some(Some((_, after))) => {
                if link && let Some(open) = before.rfind('[') {
                    plain.pop();
                    plain.remove(plain.len() + 1 - before.len() + open);
                }
                rest = after;
            }
            Some(None) => {
                rest = &rest[before.len()..];
                break;
            }
            None => {
                plain.push('(');
                rest = inside;
            }
        }
    }
    plain.push_str(rest);
    if plain.contains("<code>") {
        plain = plain.replace("<code>", "`").replace("</code>", "`");
    }
    plain.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::plain_text;

    #[test]
    fn a_description_loses_only_its_markup() {
        assert_eq!(
            plain_text(
                "[Émile](https://a.example/G1) ran <code>at</code> (twice).(Citation: A)(Citation: B) "
            ),
            "Émile ran `at` (twice)."
        );
        assert_eq!(
            plain_text("a](http://b (Citation: c"),
            "a](http://b (Citation: c"
        );
    }
}
