//! A report's text, cut into pieces at its mentions.
//!
//! Mentions count UTF-8 bytes and JavaScript counts UTF-16 units, so no offset goes to the page.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::{Context, Result};
use quipu::Value;
use quipu::cypher::Node;
use quipu::knowledge::fold_name;
use serde_json::{Value as Json, json};

use super::answers::View;
use super::picture::Picture;

/// The first byte, the byte after the last, the label, the name and the confidence.
type Mention = (usize, usize, String, String, f64);

impl View<'_> {
    /// Each piece is plain text, or a pair of a mention and its entity's id.
    pub fn report(&self, id: u64) -> Result<Json> {
        let (text, mentions): (String, Option<Vec<Mention>>) = self
            .query("MATCH (r)-[:hasText]->(t) WHERE id(r) = $id RETURN t.text, t.mentions")
            .param("id", id)
            .fetch_first()?
            .context("this report is no longer in the database")?;
        let entities = self.query("MATCH (r)-[:mentions]->(e) WHERE id(r) = $id RETURN e");
        let entities = entities.param("id", id).rows()?;
        let mut by_name: HashMap<String, Vec<&Node>> = HashMap::new();
        for entity in entities.iter().filter_map(|row| row.values()[0].as_node()) {
            for name in spellings(entity) {
                by_name.entry(fold_name(name)).or_default().push(entity);
            }
        }

        let mut picture = Picture::default();
        let mut mentions = mentions.unwrap_or_default();
        mentions.sort_by_key(|mention| (mention.0, Reverse(mention.1)));
        let (mut pieces, mut done) = (Vec::new(), 0);
        for (start, end, label, name, _) in &mentions {
            // Votes can change a mention's label, and a correction can take its entity away.
            let candidates = by_name.get(&fold_name(name)).into_iter().flatten();
            let entity = candidates.max_by_key(|entity| {
                let is_exact = spellings(entity).any(|spelling| spelling == name);
                (entity.labels.contains(label), is_exact)
            });
            // One inside another, as a domain in a URL, has no text before it.
            if let (Some(entity), Some(before), Some(mention)) =
                (entity, text.get(done..*start), text.get(*start..*end))
            {
                pieces.extend([before.into(), json!([mention, picture.node(entity)])]);
                done = *end;
            }
        }
        pieces.push(text[done..].into());
        Ok(json!({"pieces": pieces, "picture": picture}))
    }
}

fn spellings(entity: &Node) -> impl Iterator<Item = &str> {
    let aliases = entity.properties.get("aliases").and_then(Value::as_list);
    let name = entity.properties.get("name").into_iter();
    name.chain(aliases.unwrap_or_default())
        .filter_map(Value::as_str)
}
