//! Adding labels and relations to an ontology.

use std::fmt::Write;

use super::{EntityType, Matching, Ontology, OntologyError, Relation};

impl Ontology {
    /// This ontology with the entities and relations of another file, which may refer to its own.
    ///
    /// The file may repeat definitions, and add labels to a relation's `from` and `to`. It cannot
    /// change or remove anything, so every graph that suited the ontology still does.
    pub fn extended(&self, text: &str) -> Result<Ontology, OntologyError> {
        let addition = Self::parse_unchecked(text)?;
        if addition.entities.is_empty() && addition.relations.is_empty() {
            return Err(OntologyError::Empty);
        }
        let mut whole = self.clone();
        for entity in addition.entities {
            match self.entity(&entity.label) {
                None => whole.entities.push(entity),
                Some(known) if known.allows_repeating(&entity) => {}
                Some(_) => return Err(OntologyError::Redefined(entity.label)),
            }
        }
        let mut is_widened = false;
        for relation in addition.relations {
            match self
                .relations
                .iter()
                .position(|one| one.name == relation.name)
            {
                None => whole.relations.push(relation),
                Some(known) => is_widened |= whole.relations[known].widen(relation)?,
            }
        }

        // The text keeps its comments, unless one of its tables must change.
        let (mut text, [entities, relations]) = match is_widened {
            true => (format!("reports = {}\n", self.reports), [0, 0]),
            false => (
                format!("{}\n", self.text.trim_end()),
                [self.entities.len(), self.relations.len()],
            ),
        };
        whole.entities[entities..]
            .iter()
            .for_each(|one| one.write(&mut text));
        whole.relations[relations..]
            .iter()
            .for_each(|one| one.write(&mut text));
        Self::parse(&text)
    }
}

impl EntityType {
    /// Whether another definition says nothing that this one does not.
    fn allows_repeating(&self, other: &Self) -> bool {
        other.key == self.key
            && (other.names == self.names || other.names == Matching::default())
            && (other.kind == self.kind || other.kind.is_none())
    }

    fn write(&self, text: &mut String) {
        text.push_str("\n[[entity]]\n");
        write_text(text, "label", Some(&self.label));
        write_text(text, "description", Some(&self.description));
        write_text(text, "key", Some(&self.key).filter(|key| *key != "name"));
        if self.names == Matching::Loose {
            text.push_str("names = \"loose\"\n");
        }
        write_text(text, "kind", self.kind.as_ref());
    }
}

impl Relation {
    /// Adds the labels of another definition to its ends, and returns whether any is new.
    fn widen(&mut self, other: Self) -> Result<bool, OntologyError> {
        let repeats = |theirs: &Option<String>, ours| theirs.is_none() || theirs == ours;
        if !repeats(&other.inverse, &self.inverse)
            || !repeats(&other.verb, &self.verb)
            || (other.symmetric && !self.symmetric)
            || (other.same_label && !self.same_label)
            || !other.synonyms.iter().all(|one| self.synonyms.contains(one))
        {
            return Err(OntologyError::Redefined(other.name));
        }
        let mut is_widened = false;
        for (ours, theirs) in [(&mut self.from, other.from), (&mut self.to, other.to)] {
            for label in theirs {
                if !ours.contains(&label) {
                    ours.push(label);
                    is_widened = true;
                }
            }
        }
        Ok(is_widened)
    }

    fn write(&self, text: &mut String) {
        text.push_str("\n[[relation]]\n");
        write_text(text, "name", Some(&self.name));
        write_text(text, "description", Some(&self.description));
        for (key, items) in [
            ("from", &self.from),
            ("to", &self.to),
            ("synonyms", &self.synonyms),
        ] {
            if !items.is_empty() || key != "synonyms" {
                let items: Vec<_> = items.iter().map(|item| quoted(item)).collect();
                let _ = writeln!(text, "{key} = [{}]", items.join(", "));
            }
        }
        write_text(text, "inverse", self.inverse.as_ref());
        write_text(text, "verb", self.verb.as_ref());
        for (key, is_set) in [
            ("same_label", self.same_label),
            ("symmetric", self.symmetric),
        ] {
            if is_set {
                let _ = writeln!(text, "{key} = true");
            }
        }
    }
}

fn write_text(text: &mut String, key: &str, value: Option<&String>) {
    if let Some(value) = value.filter(|value| !value.is_empty()) {
        let _ = writeln!(text, "{key} = {}", quoted(value));
    }
}

/// JSON's strings are TOML's too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
