//! Writes Turtle and RDF/XML: the ontology as OWL, the entities and facts, and the reports.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use oxrdf::vocab::{rdf, rdfs};
use oxrdf::{
    BlankNode, LiteralRef, NamedNode, NamedNodeRef, NamedOrBlankNodeRef, TermRef, TripleRef,
};
use oxrdfxml::{RdfXmlSerializer, WriterRdfXmlSerializer};
use oxttl::TurtleSerializer;
use oxttl::turtle::WriterTurtleSerializer;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use quipu_engine::ValueRef;

use super::{ENTITIES, OWL, RDF, RDFS, SKOS, TERMS, XSD, term};
use crate::Ontology;
use crate::access::Access;
use crate::exchange::destination::{fill, write_folder};
use crate::exchange::error::{Error, Result};
use crate::exchange::inert::{Escape, write_inert};
use crate::exchange::literal::{self, Kind};
use crate::exchange::view::{Entity, Fact, Report, Stated, TLP, View};

const PREFIXES: [(&str, &str); 6] = [
    ("quipu", TERMS),
    ("rdf", RDF),
    ("rdfs", RDFS),
    ("owl", OWL),
    ("skos", SKOS),
    ("xsd", XSD),
];
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
/// How much of a report's hash is in the name of its file.
const HASH_DIGITS: usize = 12;

/// A way to write RDF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// Turtle.
    Turtle,
    /// RDF/XML.
    Xml,
}

/// Writes one document.
pub fn write_rdf(view: &View, syntax: Syntax, out: &mut dyn Write) -> Result<()> {
    document(view, syntax, out, |writer| {
        view.ontology
            .map(|ontology| writer.ontology(ontology))
            .transpose()?;
        for entity in view.entities() {
            let facts = view.facts_from(entity)?;
            writer.entity(entity, &facts)?;
            for fact in facts {
                let mut properties = view.fact_properties(fact)?;
                properties.extend(
                    view.sentence(fact)?
                        .map(|sentence| ("sentence", sentence.into())),
                );
                if !properties.is_empty() {
                    let node = writer.blank();
                    writer.reify(&node, rdf::STATEMENT, fact)?;
                    properties
                        .iter()
                        .try_for_each(|(name, value)| writer.property(&node, name, value))?;
                }
            }
        }
        view.reports()
            .try_for_each(|report| writer.report(&report?))
    })
}

/// Writes a folder with the ontology, and for each report a file of what it mentions and states.
pub fn write_rdf_per_report(view: &View, syntax: Syntax, folder: &Path) -> Result<()> {
    let is_ours = |name: &str| {
        let stem = name
            .strip_suffix(".ttl")
            .or(name.strip_suffix(".rdf"))
            .unwrap_or_default();
        let is_hash = |hash: &str| {
            hash.len() == HASH_DIGITS && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        stem == "ontology" || stem.rsplit('-').next().is_some_and(is_hash)
    };
    write_folder(folder, is_ours, |stage| {
        let write = |stem: &str, content: &dyn Fn(&mut Writer) -> Result<()>| {
            let name = format!(
                "{stem}.{}",
                if syntax == Syntax::Xml { "rdf" } else { "ttl" }
            );
            let shown = folder.join(&name);
            let file = File::create_new(stage.join(name)).map_err(Error::at(&shown))?;
            fill(&shown, &file, |out| document(view, syntax, out, content))
        };
        if let Some(ontology) = view.ontology {
            write("ontology", &|writer| writer.ontology(ontology))?;
        }
        for report in view.reports() {
            let report = report?;
            write(&file_stem(&report), &|writer| writer.report_alone(&report))?;
        }
        Ok(())
    })
}

fn file_stem(report: &Report) -> String {
    let words = report
        .name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut stem: String = words
        .flat_map(|word| word.chars().chain(['-']))
        .take(60)
        .collect();
    stem.make_ascii_lowercase();
    stem.extend((!stem.is_empty() && !stem.ends_with('-')).then_some('-'));
    stem.extend(
        report
            .sha256
            .chars()
            .filter(char::is_ascii_hexdigit)
            .take(HASH_DIGITS),
    );
    stem
}

fn document(
    view: &View,
    syntax: Syntax,
    out: &mut dyn Write,
    content: impl FnOnce(&mut Writer) -> Result<()>,
) -> Result<()> {
    let escape = if syntax == Syntax::Xml {
        Escape::Reference
    } else {
        Escape::Backslash
    };
    write_inert(escape, out, |out| serialise(view, syntax, out, content))
}

fn serialise(
    view: &View,
    syntax: Syntax,
    out: &mut dyn Write,
    content: impl FnOnce(&mut Writer) -> Result<()>,
) -> Result<()> {
    let mut prefixes = PREFIXES.iter().copied();
    let sink = match syntax {
        Syntax::Turtle => prefixes
            .try_fold(TurtleSerializer::new(), |all, (name, iri)| {
                all.with_prefix(name, iri)
            })
            .map(|all| Sink::Turtle(all.for_writer(out))),
        Syntax::Xml => prefixes
            .try_fold(RdfXmlSerializer::new(), |all, (name, iri)| {
                all.with_prefix(name, iri)
            })
            .map(|all| Sink::Xml(all.for_writer(out))),
    };
    let mut writer = Writer {
        view,
        sink: sink.map_err(std::io::Error::other)?,
        blanks: 0,
    };
    content(&mut writer)?;
    match writer.sink {
        Sink::Turtle(sink) => sink.finish()?,
        Sink::Xml(sink) => sink.finish()?,
    };
    Ok(())
}

enum Sink<'a> {
    Turtle(WriterTurtleSerializer<&'a mut dyn Write>),
    Xml(WriterRdfXmlSerializer<&'a mut dyn Write>),
}

struct Writer<'v, 'o> {
    view: &'v View<'v>,
    sink: Sink<'o>,
    blanks: u64,
}

fn named(namespace: &str, name: &str) -> NamedNode {
    NamedNode::new_unchecked([namespace, name].concat())
}

fn own(name: &str) -> NamedNode {
    NamedNode::new_unchecked(term(name))
}

impl Writer<'_, '_> {
    fn say<'t>(
        &mut self,
        subject: impl Into<NamedOrBlankNodeRef<'t>>,
        predicate: impl Into<NamedNodeRef<'t>>,
        object: impl Into<TermRef<'t>>,
    ) -> Result<()> {
        let triple = TripleRef::new(subject, predicate, object);
        Ok(match &mut self.sink {
            Sink::Turtle(sink) => sink.serialize_triple(triple),
            Sink::Xml(sink) => sink.serialize_triple(triple),
        }?)
    }

    fn blank(&mut self) -> BlankNode {
        self.blanks += 1;
        BlankNode::new_unchecked(format!("s{}", self.blanks))
    }

    /// Each item of a list is a triple of its own.
    fn property<'t>(
        &mut self,
        subject: impl Into<NamedOrBlankNodeRef<'t>>,
        name: &str,
        value: &ValueRef,
    ) -> Result<()> {
        let (subject, predicate) = (
            subject.into(),
            match name {
                "name" => rdfs::LABEL.into(),
                "description" => rdfs::COMMENT.into(),
                "aliases" => named(SKOS, "altLabel"),
                _ => own(name),
            },
        );
        for item in literal::items(value) {
            use oxrdf::vocab::xsd;
            let datatype = match Kind::of(&item) {
                Kind { is_list: true, .. } => xsd::STRING,
                Kind { name, .. } => match name.unwrap_or_default() {
                    "boolean" => xsd::BOOLEAN,
                    "long" => xsd::INTEGER,
                    "double" => xsd::DOUBLE,
                    "date" => xsd::DATE,
                    "time" | "localtime" => xsd::TIME,
                    "datetime" | "localdatetime" => xsd::DATE_TIME,
                    "duration" => xsd::DURATION,
                    _ => xsd::STRING,
                },
            };
            let text = literal::text(&item);
            let text = if matches!(self.sink, Sink::Xml(_)) {
                literal::xml_safe(&text)
            } else {
                (&*text).into()
            };
            self.say(
                subject,
                &predicate,
                LiteralRef::new_typed_literal(&text, datatype),
            )?;
        }
        Ok(())
    }

    fn iri(&self, entity: Entity) -> Result<NamedNode> {
        let mut iri = String::with_capacity(64) + ENTITIES;
        iri.extend(utf8_percent_encode(&entity.labels.join(";"), ENCODED));
        iri.push('/');
        // Resolving an IRI would remove `.` and `..`.
        let is_dots = entity.name.bytes().all(|byte| byte == b'.');
        iri.extend(utf8_percent_encode(
            entity.name,
            if is_dots { NON_ALPHANUMERIC } else { ENCODED },
        ));
        iri.extend(self.view.serial(entity)?.map(|serial| format!("/{serial}")));
        Ok(NamedNode::new_unchecked(iri))
    }

    fn entity(&mut self, entity: Entity, facts: &[Fact]) -> Result<()> {
        let iri = self.iri(entity)?;
        if entity.labels.is_empty() {
            self.say(&iri, rdf::TYPE, &named(OWL, "Thing"))?;
        }
        for label in entity.labels {
            self.say(&iri, rdf::TYPE, &own(label))?;
        }
        for (name, value) in self.view.properties(entity)? {
            self.property(&iri, name, &value)?;
        }
        for fact in facts.iter().filter(|fact| fact.twin == 0) {
            self.say(&iri, &own(fact.relation), &self.iri(fact.object)?)?;
        }
        Ok(())
    }

    /// Starts a resource that stands for a fact.
    fn reify(&mut self, node: &BlankNode, class: NamedNodeRef, fact: Fact) -> Result<()> {
        self.say(node, rdf::TYPE, class)?;
        self.say(node, rdf::SUBJECT, &self.iri(fact.subject)?)?;
        self.say(node, rdf::PREDICATE, &own(fact.relation))?;
        self.say(node, rdf::OBJECT, &self.iri(fact.object)?)
    }

    fn report(&mut self, report: &Report) -> Result<()> {
        let iri = named(
            "urn:quipu:report:",
            &utf8_percent_encode(report.sha256, ENCODED).to_string(),
        );
        let marking = report.tlp.map_or(ValueRef::Null, |tlp| tlp.name().into());
        self.say(&iri, rdf::TYPE, &own("Report"))?;
        self.property(&iri, "name", &report.name.into())?;
        self.property(&iri, "sha256", &report.sha256.into())?;
        self.property(&iri, "url", &report.url.map_or(ValueRef::Null, Into::into))?;
        self.property(
            &iri,
            "published",
            &quipu_engine::Value::from(report.published).as_ref(),
        )?;
        self.property(&iri, TLP, &marking)?;
        for entity in &report.mentions {
            self.say(&iri, &own("mentions"), &self.iri(*entity)?)?;
        }
        let nodes: Vec<_> = report.statements.iter().map(|_| self.blank()).collect();
        for node in &nodes {
            self.say(&iri, &own("states"), node)?;
        }
        for (node, stated) in nodes.iter().zip(&report.statements) {
            self.reify(node, own("Statement").as_ref(), stated.fact)?;
            for name in ["sentence", "page", "confidence"] {
                self.property(node, name, &self.view.graph.get(stated.node, name)?)?;
            }
            self.property(node, TLP, &marking)?;
        }
        Ok(())
    }

    /// A report, with the entities that it mentions and the facts that it states.
    fn report_alone(&mut self, report: &Report) -> Result<()> {
        let mut facts: Vec<_> = report
            .statements
            .iter()
            .map(|Stated { fact, .. }| *fact)
            .collect();
        facts.sort_by_key(|fact| (fact.subject.number, fact.relation, fact.object.number));
        facts.dedup_by_key(|fact| fact.edge);
        let ends = facts.iter().flat_map(|fact| [&fact.subject, &fact.object]);
        let numbers: BTreeSet<_> = report
            .mentions
            .iter()
            .chain(ends)
            .map(|entity| entity.number)
            .collect();
        let mut rest = &facts[..];
        for number in numbers {
            let own;
            (own, rest) = rest.split_at(rest.partition_point(|fact| fact.subject.number == number));
            self.entity(self.view.entity(number), own)?;
        }
        self.report(report)
    }

    fn ontology(&mut self, ontology: &Ontology) -> Result<()> {
        let owl = |name| named(OWL, name);
        self.say(
            NamedNodeRef::new_unchecked(TERMS.trim_end_matches('#')),
            rdf::TYPE,
            &owl("Ontology"),
        )?;
        for entity in ontology.entities() {
            self.declare(&entity.label, "Class", &entity.description)?;
        }
        for relation in ontology.relations() {
            let iri = self.declare(&relation.name, "ObjectProperty", &relation.description)?;
            if relation.symmetric {
                self.say(&iri, rdf::TYPE, &owl("SymmetricProperty"))?;
            }
            self.restrict(&iri, rdfs::DOMAIN, &relation.from)?;
            self.restrict(&iri, rdfs::RANGE, &relation.to)?;
            let inverses = relation.inverse.iter().map(|name| (name, "inverseOf"));
            for (name, link) in inverses.chain(
                relation
                    .synonyms
                    .iter()
                    .map(|name| (name, "equivalentProperty")),
            ) {
                let other = self.declare(name, "ObjectProperty", "")?;
                self.say(&other, &owl(link), &iri)?;
            }
        }
        if ontology.takes_reports() {
            self.declare("Report", "Class", "A document that facts were read from")?;
            let statement = self.declare("Statement", "Class", "A sentence that states a fact")?;
            self.say(&statement, rdfs::SUB_CLASS_OF, rdf::STATEMENT)?;
            for name in ["mentions", "states"] {
                self.declare(name, "ObjectProperty", "")?;
            }
            for name in [
                "confidence",
                "external_id",
                "first_seen",
                "imports",
                "last_seen",
                "page",
                "published",
                "reports",
                "sentence",
                "sha256",
                "tactics",
                "title",
                TLP,
                "url",
            ] {
                self.declare(name, "DatatypeProperty", "")?;
            }
        }
        Ok(())
    }

    fn declare(&mut self, name: &str, kind: &str, description: &str) -> Result<NamedNode> {
        let iri = own(name);
        self.say(&iri, rdf::TYPE, &named(OWL, kind))?;
        self.property(&iri, "name", &name.into())?;
        if !description.is_empty() {
            self.property(&iri, "description", &description.into())?;
        }
        Ok(iri)
    }

    /// Gives a relation a domain or a range. Several triples would mean all of the labels at once.
    fn restrict(
        &mut self,
        relation: &NamedNode,
        end: NamedNodeRef,
        labels: &[String],
    ) -> Result<()> {
        if let [label] = labels {
            return self.say(relation, end, &own(label));
        }
        let (class, mut cell) = (self.blank(), self.blank());
        self.say(relation, end, &class)?;
        self.say(&class, rdf::TYPE, &named(OWL, "Class"))?;
        self.say(&class, &named(OWL, "unionOf"), &cell)?;
        for (index, label) in labels.iter().enumerate() {
            self.say(&cell, rdf::FIRST, &own(label))?;
            if index + 1 < labels.len() {
                let next = self.blank();
                self.say(
                    &std::mem::replace(&mut cell, next.clone()),
                    rdf::REST,
                    &next,
                )?;
            }
        }
        self.say(&cell, rdf::REST, rdf::NIL)
    }
}
