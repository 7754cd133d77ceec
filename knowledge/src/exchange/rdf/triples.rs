//! Parses RDF into a table of what is said of each resource.

use std::collections::HashMap;

use oxrdf::{Literal, NamedOrBlankNode, Term, Triple};
use oxrdfxml::RdfXmlParser;
use oxttl::TurtleParser;
use quipu_engine::Value;

use super::XSD;
use super::write::Syntax;
use crate::exchange::json::line_at;

/// Relative IRIs only need to agree with each other.
const BASE: &str = "http://base.invalid/";
/// How many times its size a file may grow as its prefixes are spelled out.
const MAX_GROWTH: usize = 200;
/// The longest XML entity. Ontology editors use them for namespaces.
const MAX_ENTITY_BYTES: usize = 256;

#[derive(Default)]
pub struct Triples {
    pub resources: Vec<Resource>,
    numbers: HashMap<String, usize>,
}

pub struct Resource {
    /// Its IRI, or `_:` and a name for a blank node.
    pub iri: String,
    /// Each predicate as an index into `resources`.
    pub said: Vec<(usize, Object)>,
}

pub enum Object {
    Resource(usize),
    /// With whether it is in a language other than English.
    Literal(Value, bool),
}

impl Triples {
    /// N-Triples are Turtle. The error gives the place of the fault.
    pub fn parse(text: &str, syntax: Syntax) -> Result<Self, String> {
        let mut triples = Self::default();
        let mut room = text.len().saturating_mul(MAX_GROWTH);
        let mut add = |triple| {
            room = room.checked_sub(triples.add(triple)).ok_or_else(|| {
                format!("its prefixes make it more than {MAX_GROWTH} times as long")
            })?;
            Ok::<_, String>(())
        };
        match syntax {
            Syntax::Turtle => {
                let parser = TurtleParser::new()
                    .with_base_iri(BASE)
                    .map_err(|error| error.to_string())?;
                for triple in parser.for_slice(text) {
                    add(triple.map_err(|error| {
                        let start = error.location().start;
                        format!(
                            "{} at line {} column {}",
                            error.message(),
                            start.line + 1,
                            start.column + 1
                        )
                    })?)?;
                }
            }
            Syntax::Xml => {
                check_xml(text)?;
                let parser = RdfXmlParser::new()
                    .with_base_iri(BASE)
                    .map_err(|error| error.to_string())?;
                let mut parser = parser.for_slice(text);
                while let Some(triple) = parser.next() {
                    add(triple.map_err(|error| {
                        format!(
                            "{error} at line {}",
                            line_at(text, parser.buffer_position() as usize)
                        )
                    })?)?;
                }
            }
        }
        Ok(triples)
    }

    /// Returns about how long the triple is.
    fn add(
        &mut self,
        Triple {
            subject,
            predicate,
            object,
        }: Triple,
    ) -> usize {
        let mut length = 0;
        let mut number = |iri: String| {
            length += iri.len();
            *self.numbers.entry(iri).or_insert_with_key(|iri| {
                self.resources.push(Resource {
                    iri: iri.clone(),
                    said: Vec::new(),
                });
                self.resources.len() - 1
            })
        };
        let subject = number(match subject {
            NamedOrBlankNode::NamedNode(node) => node.into_string(),
            blank => blank.to_string(),
        });
        let predicate = number(predicate.into_string());
        let object = match object {
            Term::NamedNode(node) => Object::Resource(number(node.into_string())),
            Term::Literal(literal) => {
                length += literal.datatype().as_str().len();
                let is_foreign = literal
                    .language()
                    .is_some_and(|language| !language.starts_with("en"));
                Object::Literal(value_of(&literal), is_foreign)
            }
            blank => Object::Resource(number(blank.to_string())),
        };
        self.resources[subject].said.push((predicate, object));
        length
    }
}

/// Refuses what the RDF/XML parser lets pass: entities that multiply, and a file that breaks off.
fn check_xml(text: &str) -> Result<(), String> {
    use quick_xml::events::Event;
    let mut reader = quick_xml::Reader::from_str(text);
    let mut depth = 0_usize;
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event();
        let end = (reader.buffer_position() as usize).min(text.len());
        let fault = match event {
            Ok(Event::Start(_)) => {
                depth += 1;
                (depth > 1000).then(|| "elements are nested more than 1000 deep".to_owned())
            }
            Ok(Event::End(_)) => {
                depth = depth.saturating_sub(1);
                None
            }
            Ok(Event::DocType(_)) => {
                let declarations = text.get(start..end).unwrap_or_default().split('<');
                let mut entities =
                    declarations.filter(|declaration| declaration.starts_with("!ENTITY"));
                let is_unsafe = entities.any(|entity| {
                    entity.trim_end().len() > MAX_ENTITY_BYTES || entity.contains('&')
                });
                is_unsafe.then(|| {
                    format!("an XML entity holds another, or more than {MAX_ENTITY_BYTES} bytes,")
                })
            }
            Ok(Event::Eof) if depth == 0 => return Ok(()),
            Ok(Event::Eof) => Some("the file ends within an element".to_owned()),
            Ok(_) => None,
            Err(error) => Some(error.to_string()),
        };
        if let Some(fault) = fault {
            return Err(format!("{fault} at line {}", line_at(text, start)));
        }
    }
}

fn value_of(literal: &Literal) -> Value {
    let text = literal.value();
    let typed = match literal.datatype().as_str().strip_prefix(XSD) {
        Some("integer" | "int" | "long") => text.parse().ok().map(Value::Int),
        Some("double" | "float" | "decimal") => text.parse().ok().map(Value::Float),
        Some("boolean") => text.parse().ok().map(Value::Bool),
        Some("date") => text.parse().ok().map(Value::Date),
        _ => None,
    };
    typed.unwrap_or_else(|| text.into())
}
