//! How evidence lies in the graph, and the schema that the store enforces for it.
//!
//! ```text
//! evidence   (:Report)-[:hasText]->(:Text)            (:ReportCopy)-[:names]->(:Report)
//!            (:Import)-[:names]->(:ImportedEntity)    (:Report|Import)-[:states]->(:Statement)
//!            (:Correction)
//! index      (:Text|ImportedEntity)-[:names]->(:Name)
//! derived    (:Report|Import)-[:mentions]->(entity)   (:Statement)-[:subject|object]->(entity)
//!            (:ImportedEntity)-[:subject]->(entity)   facts
//!            (:Statement)-[:names]->(:ImportedEntity), for an alias that names another entity
//! ```
//!
//! `docs/ontology.md` lists the properties. Only the derived edges touch an entity, so an entity
//! that no report mentions has just the edges that its author gave it.

use quipu_engine::{IndexDef, LabelDef, Schema, Transaction, TypeDef};

use crate::access::Access;
use crate::claim::Fact;
use crate::derive::{Touched, derive};
use crate::error::{Error, Result};
use crate::{Ontology, copies};

pub(crate) const REPORT: &str = "Report";
pub(crate) const TEXT: &str = "Text";
pub(crate) const STATEMENT: &str = "Statement";
pub(crate) const CORRECTION: &str = "Correction";
pub(crate) const NAME: &str = "Name";
pub(crate) const IMPORT: &str = "Import";
pub(crate) const IMPORTED_ENTITY: &str = "ImportedEntity";
pub(crate) const REPORT_COPY: &str = "ReportCopy";

pub(crate) const HAS_TEXT: &str = "hasText";
pub(crate) const STATES: &str = "states";
pub(crate) const NAMES: &str = "names";
pub(crate) const MENTIONS: &str = "mentions";
pub(crate) const SUBJECT: &str = "subject";
pub(crate) const OBJECT: &str = "object";

/// The property by which names, imports and corrections are found. As the key of [`NAME`] it is indexed.
pub(crate) const KEY: &str = "key";

/// The labels that an ontology for reports may not define.
pub(crate) const LABELS: [&str; 8] = [
    REPORT,
    TEXT,
    STATEMENT,
    CORRECTION,
    NAME,
    IMPORT,
    IMPORTED_ENTITY,
    REPORT_COPY,
];
/// The relationship types that it may not define.
pub(crate) const TYPES: [&str; 6] = [HAS_TEXT, STATES, NAMES, MENTIONS, SUBJECT, OBJECT];

/// The properties that a query may ask for without a warning, although nothing has them yet.
const OPTIONAL: [&str; 9] = [
    "title",
    "published",
    "tlp",
    "copy_of",
    "page",
    "imports",
    "first_seen",
    "last_seen",
    "external_id",
];

impl Ontology {
    /// The schema that makes the store enforce this ontology. Its metadata is the ontology's text.
    pub fn schema(&self) -> Schema {
        let mut schema = Schema {
            metadata: self.text().to_owned(),
            ..Schema::default()
        };
        for entity in self.entities() {
            schema.labels.push(LabelDef {
                name: entity.label.clone(),
                key: Some(entity.key.clone()),
                provenance: false,
            });
        }
        for relation in self.relations() {
            schema.types.push(TypeDef {
                inverses: relation.inverse.iter().cloned().collect(),
                synonyms: relation.synonyms.clone(),
                symmetric: relation.symmetric,
                ..edge_type(&relation.name, relation.forms())
            });
        }
        if self.takes_reports() {
            self.add_provenance(&mut schema);
        }
        schema
    }

    fn add_provenance(&self, schema: &mut Schema) {
        let keys = [
            (REPORT, Some("sha256")),
            (TEXT, None),
            (STATEMENT, None),
            (CORRECTION, None),
            (NAME, Some(KEY)),
            (IMPORT, Some(KEY)),
            (IMPORTED_ENTITY, None),
            (REPORT_COPY, None),
        ];
        schema.labels.extend(keys.map(|(label, key)| LabelDef {
            name: label.to_owned(),
            key: key.map(str::to_owned),
            provenance: true,
        }));
        let to_entities = |from| self.entities().iter().map(move |to| (from, &*to.label));
        schema.types.extend([
            edge_type(HAS_TEXT, [(REPORT, TEXT)]),
            edge_type(STATES, [(REPORT, STATEMENT), (IMPORT, STATEMENT)]),
            edge_type(
                NAMES,
                [
                    (TEXT, NAME),
                    (IMPORTED_ENTITY, NAME),
                    (IMPORT, IMPORTED_ENTITY),
                    (STATEMENT, IMPORTED_ENTITY),
                    (REPORT_COPY, REPORT),
                ],
            ),
            edge_type(MENTIONS, to_entities(REPORT).chain(to_entities(IMPORT))),
            edge_type(
                SUBJECT,
                to_entities(STATEMENT).chain(to_entities(IMPORTED_ENTITY)),
            ),
            edge_type(OBJECT, to_entities(STATEMENT)),
        ]);
    }
}

fn edge_type<'a>(name: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> TypeDef {
    let owned = |(from, to): (&str, &str)| (from.to_owned(), to.to_owned());
    TypeDef {
        name: name.to_owned(),
        pairs: pairs.into_iter().map(owned).collect(),
        ..TypeDef::default()
    }
}

/// Readies a database for a change of its sources. One from before there were imports gets their
/// labels, and has its near-identical reports counted once.
pub(crate) fn prepare(tx: &mut Transaction, ontology: &Ontology) -> Result<()> {
    if !ontology.takes_reports() {
        return Err(Error::TakesNoReports);
    }
    for key in OPTIONAL {
        tx.intern_key(key)?;
    }
    let schema = tx.catalog().schema();
    if schema.is_some_and(|schema| schema.label(IMPORT).is_some()) {
        return Ok(());
    }
    tx.set_schema(Some(ontology.schema()))?;
    let mut touched = Touched::default();
    for report in copies::join_all(tx, ontology, &tx.all(REPORT)?, &mut touched)? {
        let stated = Fact::all_stated_by(tx, ontology, report)?;
        touched.facts.extend(stated);
    }
    derive(tx, ontology, touched)
}

/// Indexes a property of the evidence, unless it already is.
pub(crate) fn ensure_index(tx: &mut Transaction, label: &str, property: &str) -> Result<()> {
    let catalog = tx.catalog();
    if !catalog
        .key(property)
        .is_some_and(|key| catalog.is_indexed(key))
    {
        tx.create_index(IndexDef {
            name: format!("quipu_{}_{property}", label.to_lowercase()),
            label: label.to_owned(),
            keys: vec![property.to_owned()],
            unique: false,
        })?;
    }
    Ok(())
}
