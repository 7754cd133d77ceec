//! Tells JSON formats apart, and reads the documents of a file with the place of any fault.

use std::fmt;

use serde::de::{self, DeserializeOwned, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Bundle,
    /// STIX objects with no bundle around them.
    StixObjects,
    Galaxy,
    Event,
    Extraction,
}

/// The shape of a file's first document. It reads only as far as the key that decides.
pub(super) fn shape(text: &str) -> Result<Option<Shape>, String> {
    let mut found = None;
    let outcome = serde_json::Deserializer::from_str(text).deserialize_any(Probe(&mut found));
    match outcome {
        Err(error) if found.is_none() => Err(error.to_string()),
        _ => Ok(found),
    }
}

struct Probe<'a>(&'a mut Option<Shape>);

impl<'de> de::DeserializeSeed<'de> for Probe<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Probe<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object of STIX, of MISP or from `quipu extract`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        items.next_element_seed(Probe(self.0))?;
        while self.0.is_none() && items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while self.0.is_none()
            && let Some(key) = entries.next_key::<String>()?
        {
            *self.0 = match &*key {
                "objects" => Some(Shape::Bundle),
                "values" => Some(Shape::Galaxy),
                "Event" | "response" | "Attribute" | "Orgc" | "threat_level_id" => {
                    Some(Shape::Event)
                }
                "triples" | "entities" => Some(Shape::Extraction),
                "id" => match entries.next_value::<serde_json::Value>()?.as_str() {
                    Some(id) if id.starts_with("bundle--") => Some(Shape::Bundle),
                    Some(id) if id.contains("--") => Some(Shape::StixObjects),
                    _ => None,
                },
                _ => entries.next_value::<IgnoredAny>().map(|_| None)?,
            };
        }
        Ok(())
    }
}

/// The items of an array, or else each of the values that follow one another, as in JSON Lines.
pub(super) fn documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    if text.trim_start().starts_with('[') {
        return serde_json::from_str(text).map_err(|error| explain::<Vec<T>>(&error, text));
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter();
    let mut all = Vec::new();
    loop {
        let rest = text[stream.byte_offset()..].trim_start();
        match stream.next() {
            None => return Ok(all),
            Some(Ok(document)) => all.push(document),
            // A check of a whole document knows no place.
            Some(Err(error)) if error.line() == 0 => {
                return Err(format!(
                    "{error} at line {}",
                    line_at(text, text.len() - rest.len())
                ));
            }
            Some(Err(error)) => return Err(explain::<T>(&error, rest)),
        }
    }
}

/// Names the field that is wrong. Tracking fields is slow, so the document is read again for it.
fn explain<T: DeserializeOwned>(error: &serde_json::Error, document: &str) -> String {
    let again = error.is_data().then(|| {
        serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(document))
    });
    match again {
        Some(Err(tracked)) if tracked.path().iter().len() > 0 => {
            format!("in `{}`: {error}", tracked.path())
        }
        _ => error.to_string(),
    }
}

/// The number of the line that holds a byte.
pub(super) fn line_at(text: impl AsRef<[u8]>, offset: usize) -> usize {
    1 + text
        .as_ref()
        .iter()
        .take(offset)
        .filter(|byte| **byte == b'\n')
        .count()
}

/// Reads `null` as if the key were absent.
pub(super) fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: de::Deserialize<'de> + Default,
{
    Ok(<Option<T> as de::Deserialize>::deserialize(deserializer)?.unwrap_or_default())
}
