//! Writes a layer for the ATT&CK Navigator, in version 4.5 of its format.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use serde_json::json;

use super::error::Result;
use super::inert::{Escape, write_inert};
use super::view::View;
use super::{literal, names};
use crate::Tlp;
use crate::access::Access;

/// Writes the techniques that the view's facts say are used, each scored by its confidence.
/// Returns how many there are.
pub fn write_navigator(view: &View, out: &mut dyn Write) -> Result<usize> {
    write_inert(Escape::Backslash, out, |out| write_layer(view, out))
}

fn write_layer(view: &View, out: &mut dyn Write) -> Result<usize> {
    let (mut uses, mut levels) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    let mut users = BTreeSet::new();
    for entity in view.entities() {
        let is_technique = |name| names::identified("Technique", name).is_some();
        if entity.labels != ["Technique"] {
            users.insert(entity.name);
        } else if is_technique(entity.name) {
            uses.entry(entity.name).or_default();
        }
        levels.insert(view.tlp_of_node(entity.node)?);
        for fact in view.facts_from(entity)? {
            if fact.object.labels == ["Technique"] && is_technique(fact.object.name) {
                levels.insert(view.tlp_of_edge(fact.edge)?);
                uses.entry(fact.object.name).or_default().push(fact);
            }
        }
    }
    // CLEAR would allow publishing what is unmarked too.
    let strictest = levels
        .last()
        .copied()
        .flatten()
        .filter(|level| *level > Tlp::Clear || levels.len() == 1);
    let mut techniques = Vec::new();
    for (id, facts) in uses {
        let (mut score, mut comments, mut metadata) = (None, Vec::new(), Vec::new());
        for fact in facts {
            let get = |name| view.graph.get_of_edge(fact.edge, name);
            let confidence = get("confidence")?.as_float().unwrap_or(1.0);
            score = score.max(Some((100.0 * confidence).round().clamp(0.0, 100.0) as u8));
            comments.extend(view.sentence(fact)?);
            let imports = get("imports")?;
            let mut sources: Vec<_> = literal::items(&imports)
                .map(|name| literal::text(&name).into_owned())
                .collect();
            sources.extend(
                get("reports")?
                    .as_int()
                    .filter(|count| *count > 0)
                    .map(|count| format!("reports: {count}")),
            );
            if !sources.is_empty() {
                metadata.push(json!({"name": fact.subject.name, "value": sources.join(", ")}));
            }
        }
        techniques.push(json!({
            "techniqueID": id, "score": score.unwrap_or(100), "comment": comments.join("\n\n"), "metadata": metadata,
        }));
    }
    let name = match users.first() {
        Some(user) if users.len() == 1 => user,
        _ => "Techniques",
    };
    let marking = strictest
        .map(|level| format!(" TLP:{level}"))
        .unwrap_or_default();
    let count = techniques.len();
    let layer = json!({
        "name": name,
        "versions": {"layer": "4.5", "navigator": "5.1.0"},
        "domain": "enterprise-attack",
        "description": format!("Techniques in use, scored by confidence.{marking}"),
        "layout": {"expandedSubtechniques": "annotated"},
        "gradient": {"colors": ["#fff3e0", "#e65100"], "minValue": 0, "maxValue": 100},
        "metadata": Vec::from_iter(strictest.map(|level| json!({"name": "TLP", "value": level}))),
        "techniques": techniques,
    });
    writeln!(out, "{layer:#}")?;
    Ok(count)
}
