//! An import's evidence in the graph: storing it, reading it back and removing it.

use std::collections::BTreeSet;

use quipu_engine::{Direction, Graph, Node, Transaction, Value};

use crate::access::{self, Access, Properties};
use crate::arrivals::TLP_GIVEN;
use crate::claim::{Claim, Fact, Identity, Topic};
use crate::derive::{Touched, derive};
use crate::error::{Error, Result};
use crate::layout::{self, IMPORT, IMPORTED_ENTITY, KEY, NAMES, STATEMENT, STATES};
use crate::markings::strictest_in;
use crate::{
    ImportEvidence, ImportedEntity, ImportedFact, Ontology, Stored, Tlp, forget, renames, reports,
};

/// The properties of an imported entity that are not handed on to its node.
const OWN: [&str; 6] = ["written", "name", "aliases", "tlp", "id", "modified"];
/// Those that are, and that have fields of their own.
const FIELDS: [&str; 2] = ["title", "external_id"];
/// A statement's ends, as indices into its import's entities.
const ENDS: [&str; 2] = ["from", "to"];

/// How many entities an import lists.
const ENTITIES: &str = "entities";
const MANY: i64 = 200;
/// The format of the imports that are reference lists, apart from ATT&CK.
pub(crate) const GALAXY: &str = "MISP galaxy";

/// Stores imports, each in place of an older release, and derives what follows from them.
///
/// A `marking` applies on top of their own, and later releases inherit it. An entity or a fact that
/// the ontology has no place for is an error.
pub fn add_imports(
    tx: &mut Transaction,
    ontology: &Ontology,
    imports: &[ImportEvidence],
    marking: Option<Tlp>,
) -> Result<Vec<Stored>> {
    layout::prepare(tx, ontology)?;
    let mut touched = Touched::default();
    let mut outcomes = Vec::with_capacity(imports.len());
    for evidence in imports {
        forget::lift(tx, [&*evidence.source, &evidence.sha256])?;
        let Some(earlier) = tx.find_one(IMPORT, KEY, &evidence.id)? else {
            store(tx, ontology, evidence, marking, &mut touched)?;
            outcomes.push(Stored::Added);
            continue;
        };
        let given = marking.max(tx.marking(earlier, TLP_GIVEN)?);
        let header = read_header(tx, earlier)?;
        let is_older = (evidence.modified.zip(header.modified)).is_some_and(|(new, old)| new < old);
        if is_older || says_the_same(tx, earlier, evidence, given)? {
            if tx.set_node_property(earlier, "tlp", header.tlp.max(given).map(Tlp::name))? {
                touch_names(tx, ontology, earlier, &mut touched)?;
            }
            tx.set_node_property(earlier, TLP_GIVEN, given.map(Tlp::name))?;
            if !is_older {
                tx.set_node_property(earlier, "source", evidence.source.as_str())?;
                tx.set_node_property(earlier, "sha256", evidence.sha256.as_str())?;
            }
            outcomes.push(Stored::Unchanged);
        } else {
            renames::carry_corrections_over(tx, ontology, earlier, evidence, &mut touched)?;
            unstore(tx, ontology, earlier, &mut touched)?;
            store(tx, ontology, evidence, given, &mut touched)?;
            outcomes.push(Stored::Replaced);
        }
    }
    derive(tx, ontology, touched)?;
    Ok(outcomes)
}

/// Whether the graph has an import that was read from bytes with this hash.
pub fn has_import(graph: &Graph, sha256: &str) -> Result<bool> {
    Ok(graph.find_one(IMPORT, "sha256", sha256)?.is_some())
}

/// Every import, without its entities and facts.
pub fn list_imports(graph: &Graph) -> Result<Vec<ImportEvidence>> {
    let imports = graph.all(IMPORT)?.into_iter();
    imports.map(|import| read_header(graph, import)).collect()
}

/// The evidence of the import with this id, under its strictest marking. Every fact has a
/// confidence, and properties are in the order of their names.
pub fn read_import(graph: &Graph, id: &str) -> Result<Option<ImportEvidence>> {
    let import = graph.find_one(IMPORT, KEY, id)?;
    import.map(|import| read(graph, import)).transpose()
}

/// The names of an imported entity.
pub(crate) struct Listing {
    pub import: Node,
    pub is_attack: bool,
    /// Whether its import is a reference list, whose entries are meant to be distinct, and so long
    /// that single words meet another's by chance.
    pub is_of_many: bool,
    pub is_restricted: bool,
    pub written: Identity,
    pub key: String,
    /// Each after its key.
    pub aliases: BTreeSet<(String, String)>,
}

impl Listing {
    /// The nodes of an import's entities, in order.
    pub fn all_of(graph: &Graph, import: Node) -> Result<Vec<Node>> {
        Ok(graph
            .linked(import, NAMES, Direction::Out)?
            .nodes()
            .to_vec())
    }

    pub fn read(graph: &Graph, ontology: &Ontology, node: Node) -> Result<Self> {
        let (import, written) = (Self::import(graph, node)?, Self::written(graph, node)?);
        let mut aliases = BTreeSet::new();
        if ontology.is_loose(&written.label) {
            for alias in access::texts(graph.get(node, "aliases")?) {
                let key = ontology.name_key(&written.label, &alias);
                aliases.extend((!Ontology::is_exact_key(&key)).then_some((key, alias)));
            }
        }
        Ok(Self {
            import,
            is_attack: is_attack(graph, import)?,
            is_of_many: graph.get(import, ENTITIES)?.as_int() >= Some(MANY)
                && graph.get(import, "format")?.as_str() == Some(GALAXY),
            is_restricted: Tlp::restricts(
                graph
                    .marking(import, "tlp")?
                    .max(graph.marking(node, "tlp")?),
            ),
            key: written.key(ontology),
            written,
            aliases,
        })
    }

    pub fn written(graph: &Graph, node: Node) -> Result<Identity> {
        Identity::from_values(&access::list(graph.get(node, "written")?))
            .ok_or(Error::Malformed(IMPORTED_ENTITY))
    }

    pub fn import(graph: &Graph, node: Node) -> Result<Node> {
        let imports = graph.among(IMPORT, graph.linked(node, NAMES, Direction::In)?.nodes())?;
        imports
            .first()
            .copied()
            .ok_or(Error::Malformed(IMPORTED_ENTITY))
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        [&self.key]
            .into_iter()
            .chain(self.aliases.iter().map(|(key, _)| key))
    }
}

/// Whether an imported entity is ATT&CK's, and its import's id.
pub(crate) fn rank(graph: &Graph, listing: Node) -> Result<(bool, &str)> {
    let import = Listing::import(graph, listing)?;
    let id = graph.get(import, KEY)?.as_str().unwrap_or_default();
    Ok((is_attack(graph, import)?, id))
}

/// What an imported entity hands on to its node.
pub(crate) fn entity_properties(graph: &Graph, listing: Node) -> Result<Properties> {
    let mut properties = graph.by_name(graph.node_properties(listing)?);
    properties.retain(|key, _| !OWN.contains(&key.as_str()));
    Ok(properties)
}

/// The statements that an import came with, each with its ends among the import's `listings`.
pub(crate) fn statements(
    graph: &Graph,
    import: Node,
    listings: &[Node],
) -> Result<Vec<(Node, [Node; 2])>> {
    let mut statements = Vec::new();
    for &statement in graph.linked(import, STATES, Direction::Out)?.nodes() {
        if let Some(ends) = read_ends(graph, statement)? {
            let [subject, object] = ends.map(|index| listings.get(index).copied());
            let ends = subject.zip(object).ok_or(Error::Malformed(STATEMENT))?;
            statements.push((statement, ends.into()));
        }
    }
    Ok(statements)
}

/// Writes an import, and nothing that follows from it. `given` is the analyst's marking.
pub(crate) fn store(
    tx: &mut Transaction,
    ontology: &Ontology,
    evidence: &ImportEvidence,
    given: Option<Tlp>,
    touched: &mut Touched,
) -> Result<()> {
    check(ontology, evidence)?;
    layout::ensure_index(tx, layout::REPORT, "source")?;
    let text = |text: &Option<String>| Value::from(text.as_deref());
    let time = |time: Option<_>| Value::from(time.map(access::instant));
    let marking = |marking: Option<Tlp>| Value::from(marking.map(Tlp::name));
    let list = |items: Vec<Value>| Value::from(Some(items).filter(|items| !items.is_empty()));
    let texts = |texts: &[String]| list(texts.iter().map(|text| text.as_str().into()).collect());

    let withdrawn = evidence.withdrawn.iter();
    let withdrawn = withdrawn.map(|(id, at)| vec![id.as_str().into(), time(*at)].into());
    let properties = [
        (KEY, evidence.id.as_str().into()),
        ("name", evidence.name.as_str().into()),
        ("source", evidence.source.as_str().into()),
        ("sha256", evidence.sha256.as_str().into()),
        ("format", evidence.format.as_str().into()),
        ("modified", time(evidence.modified)),
        ("published", evidence.published.into()),
        ("ingested", access::now()),
        ("tlp", marking(evidence.tlp.max(given))),
        (TLP_GIVEN, marking(given)),
        (ENTITIES, Value::Int(evidence.entities.len() as i64)),
        ("attack", evidence.is_attack.into()),
        ("withdrawn", list(withdrawn.collect())),
        ("pending", texts(&evidence.pending)),
    ];
    let import = access::create(tx, IMPORT, properties)?;

    for entity in &evidence.entities {
        let own = [
            ("written", identity(entity).to_values().into()),
            ("aliases", texts(&entity.aliases)),
            ("title", text(&entity.title)),
            ("external_id", text(&entity.external_id)),
            ("tlp", marking(entity.tlp)),
            ("id", text(&entity.id)),
            ("modified", time(entity.modified)),
        ];
        let further = further_properties(entity).map(|(key, value)| (key.as_str(), value.clone()));
        let node = access::create(tx, IMPORTED_ENTITY, own.into_iter().chain(further))?;
        tx.create_edge(import, NAMES, node)?;
    }
    for fact in &evidence.facts {
        let written = Claim {
            subject: identity(&evidence.entities[fact.subject]),
            relation: fact.relation.clone(),
            object: identity(&evidence.entities[fact.object]),
        };
        let properties = [
            ("written", written.to_values().into()),
            (ENDS[0], Value::Int(fact.subject as i64)),
            (ENDS[1], Value::Int(fact.object as i64)),
            ("sentence", text(&fact.description)),
            ("confidence", fact.confidence.unwrap_or(1.0).into()),
            ("first_seen", fact.first_seen.into()),
            ("last_seen", fact.last_seen.into()),
            ("tlp", marking(fact.tlp)),
            ("id", text(&fact.id)),
            ("modified", time(fact.modified)),
        ];
        let node = access::create(tx, STATEMENT, properties)?;
        tx.create_edge(import, STATES, node)?;
    }
    touched.imports.push(import);
    Ok(())
}

/// Deletes an import, and nothing that followed from it.
pub(crate) fn unstore<'o>(
    tx: &mut Transaction,
    ontology: &'o Ontology,
    import: Node,
    touched: &mut Touched<'o>,
) -> Result<()> {
    touched.imports.retain(|&added| added != import);
    touched
        .facts
        .extend(Fact::all_stated_by(tx, ontology, import)?);
    touched.lost_marking = touched.lost_marking.max(strictest_in(tx, import)?);
    touch_names(tx, ontology, import, touched)?;
    let listings = Listing::all_of(tx, import)?;
    let statements = tx.linked(import, STATES, Direction::Out)?.nodes().to_vec();
    for node in [import].into_iter().chain(statements).chain(listings) {
        tx.detach_delete_node(node)?;
    }
    Ok(())
}

fn touch_names(
    graph: &Graph,
    ontology: &Ontology,
    import: Node,
    touched: &mut Touched,
) -> Result<()> {
    for listing in Listing::all_of(graph, import)? {
        let listing = Listing::read(graph, ontology, listing)?;
        touched.unlisted.extend(listing.keys().cloned());
    }
    Ok(())
}

pub(crate) fn read(graph: &Graph, import: Node) -> Result<ImportEvidence> {
    let mut evidence = read_header(graph, import)?;
    for node in Listing::all_of(graph, import)? {
        let Identity { label, name } = Listing::written(graph, node)?;
        let mut properties = entity_properties(graph, node)?;
        properties.retain(|key, _| !FIELDS.contains(&key.as_str()));
        evidence.entities.push(ImportedEntity {
            label,
            name,
            aliases: access::texts(graph.get(node, "aliases")?),
            title: graph.text(node, "title")?,
            external_id: graph.text(node, "external_id")?,
            properties: Vec::from_iter(properties),
            tlp: graph.marking(node, "tlp")?,
            id: graph.text(node, "id")?,
            modified: access::timestamp(graph.get(node, "modified")?),
        });
    }
    for &node in graph.linked(import, STATES, Direction::Out)?.nodes() {
        let Some([subject, object]) = read_ends(graph, node)? else {
            continue;
        };
        if subject.max(object) >= evidence.entities.len() {
            return Err(Error::Malformed(STATEMENT));
        }
        evidence.facts.push(ImportedFact {
            subject,
            relation: Claim::written_in(graph, node)?.relation,
            object,
            confidence: graph.get(node, "confidence")?.as_float(),
            first_seen: access::date(graph.get(node, "first_seen")?),
            last_seen: access::date(graph.get(node, "last_seen")?),
            description: graph.text(node, "sentence")?,
            tlp: graph.marking(node, "tlp")?,
            id: graph.text(node, "id")?,
            modified: access::timestamp(graph.get(node, "modified")?),
        });
    }
    Ok(evidence)
}

fn read_header(graph: &Graph, import: Node) -> Result<ImportEvidence> {
    let text = |property| {
        graph
            .text(import, property)?
            .ok_or(Error::Malformed(IMPORT))
    };
    let withdrawal = |pair: Value| {
        let pair = access::list(pair.as_ref());
        Some((
            pair.first()?.as_str()?.to_owned(),
            access::timestamp(pair.get(1)?.as_ref()),
        ))
    };
    let withdrawn = access::list(graph.get(import, "withdrawn")?).into_iter();
    Ok(ImportEvidence {
        id: text(KEY)?,
        name: text("name")?,
        source: text("source")?,
        sha256: text("sha256")?,
        format: text("format")?,
        modified: access::timestamp(graph.get(import, "modified")?),
        published: access::date(graph.get(import, "published")?),
        tlp: graph.marking(import, "tlp")?,
        is_attack: is_attack(graph, import)?,
        withdrawn: withdrawn.filter_map(withdrawal).collect(),
        pending: access::texts(graph.get(import, "pending")?),
        ..ImportEvidence::default()
    })
}

/// None for a statement that derivation made of an alias.
fn read_ends(graph: &Graph, statement: Node) -> Result<Option<[usize; 2]>> {
    let index = |end| {
        Ok::<_, Error>(
            graph
                .get(statement, end)?
                .as_int()
                .map(|index| index as usize),
        )
    };
    Ok(index(ENDS[0])?.zip(index(ENDS[1])?).map(Into::into))
}

pub(crate) fn is_attack(graph: &Graph, import: Node) -> Result<bool> {
    Ok(graph.get(import, "attack")? == quipu_engine::ValueRef::Bool(true))
}

fn identity(entity: &ImportedEntity) -> Identity {
    Identity::new(&entity.label, &entity.name)
}

fn further_properties(entity: &ImportedEntity) -> impl Iterator<Item = &(String, Value)> {
    entity.properties.iter().filter(|(key, value)| {
        *value != Value::Null && !OWN.contains(&key.as_str()) && !FIELDS.contains(&key.as_str())
    })
}

/// Whether the evidence would read back as the stored import does, wherever it came from.
fn says_the_same(
    graph: &Graph,
    import: Node,
    evidence: &ImportEvidence,
    given: Option<Tlp>,
) -> Result<bool> {
    let stored = read(graph, import)?;
    let mut offered = ImportEvidence {
        source: stored.source.clone(),
        sha256: stored.sha256.clone(),
        ..evidence.clone()
    };
    if evidence.tlp.max(given) == stored.tlp.max(given) {
        offered.tlp = stored.tlp;
    }
    for entity in &mut offered.entities {
        entity.properties =
            Vec::from_iter(Properties::from_iter(further_properties(entity).cloned()));
    }
    for fact in &mut offered.facts {
        fact.confidence.get_or_insert(1.0);
    }
    Ok(offered == stored)
}

fn check(ontology: &Ontology, evidence: &ImportEvidence) -> Result<()> {
    let refuse = |fault: String| Err(Error::BadEvidence(format!("{}: {fault}", evidence.name)));
    for ImportedEntity { label, name, .. } in &evidence.entities {
        if ontology.entity(label).is_none() {
            return refuse(format!("the ontology has no label {label:?}, for {name:?}"));
        }
        if name.is_empty() {
            return refuse(format!("a {label} has no name"));
        }
    }
    for ImportedFact {
        subject,
        relation,
        object,
        ..
    } in &evidence.facts
    {
        let Some((from, to)) =
            (evidence.entities.get(*subject)).zip(evidence.entities.get(*object))
        else {
            return refuse(format!(
                "an end of a {relation:?} fact is none of its entities"
            ));
        };
        if !ontology.allows(&from.label, relation, &to.label) {
            return refuse(format!(
                "the ontology has no {relation:?} from the {} {:?} to the {} {:?}",
                from.label, from.name, to.label, to.name
            ));
        }
    }
    reports::check_confidences(evidence.facts.iter().filter_map(|fact| fact.confidence))
}
