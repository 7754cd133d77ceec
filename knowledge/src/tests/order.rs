//! After any sequence of changes, the graph is the one derived from its evidence in one go.
//! `PROPTEST_CASES` sets how many sequences are tried.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use crate::claim::{Claim, Topic};
use crate::corrections::{self, Correction};
use crate::derive::{Touched, derive};

const LABELS: &[&str] = &[
    "ThreatActor",
    "ThreatActor",
    "Malware",
    "Malware",
    "Tool",
    "Target",
];
const NAMES: &[&str] = &["APT 1", "apt-1", "APT1", "Fox", "FOX", "Owl"];
const RELATIONS: &[&str] = &[
    "hasAssociatedMalware",
    "usesTool",
    "hasTargetedField",
    "hasAlias",
    "delivers",
];

#[derive(Clone, Debug)]
enum Step {
    Add {
        lines: Vec<String>,
        day: Option<i8>,
        confidence: u8,
    },
    Remove(Index),
    Edit(Vec<Edit>),
}

#[derive(Clone, Debug)]
enum Edit {
    Create(String),
    Delete(Index),
    Rename(Index, &'static str),
    Annotate(Index, &'static str),
    Link(Index, &'static str, Index),
    Unlink(Index),
    Rate(Index, &'static str),
}

fn entity() -> impl Strategy<Value = String> {
    (select(LABELS), select(NAMES)).prop_map(|(label, name)| format!("{label}:{name}"))
}

fn line() -> impl Strategy<Value = String> {
    (entity(), entity(), any::<Index>()).prop_map(|(subject, object, choice)| {
        let (from, to) = (identity(&subject).label, identity(&object).label);
        let allowed = RELATIONS
            .iter()
            .filter(|relation| ontology().allows(&from, relation, &to));
        match &allowed.collect::<Vec<_>>()[..] {
            [] => subject,
            allowed => format!("{subject}|{}|{object}", choice.get(allowed)),
        }
    })
}

fn edit_step() -> impl Strategy<Value = Edit> {
    let index = any::<Index>;
    prop_oneof![
        1 => entity().prop_map(Edit::Create),
        1 => index().prop_map(Edit::Delete),
        2 => (index(), select(NAMES)).prop_map(|(node, name)| Edit::Rename(node, name)),
        1 => (index(), select(&["aliases", "note"][..])).prop_map(|(node, key)| Edit::Annotate(node, key)),
        4 => (index(), select(RELATIONS), index()).prop_map(|(from, relation, to)| Edit::Link(from, relation, to)),
        2 => index().prop_map(Edit::Unlink),
        1 => (index(), select(&["confidence", "note"][..])).prop_map(|(fact, key)| Edit::Rate(fact, key)),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    let add = (
        prop::collection::vec(line(), 1..6),
        prop::option::of(1..28i8),
        1..=10u8,
    );
    prop_oneof![
        4 => add.prop_map(|(lines, day, confidence)| Step::Add { lines, day, confidence }),
        2 => any::<Index>().prop_map(Step::Remove),
        2 => prop::collection::vec(edit_step(), 1..4).prop_map(Step::Edit),
    ]
}

fn pick<T: Clone>(index: Index, items: &[T]) -> Option<T> {
    (!items.is_empty()).then(|| index.get(items).clone())
}

/// Makes an edit, unless the graph has nothing that it could apply to.
fn apply(tx: &mut Transaction, edit: &Edit) -> Option<()> {
    let nodes = entity_nodes(tx);
    let facts = Vec::from_iter(fact_set(tx));
    let label = |tx: &Transaction, node| {
        Identity::of_node(tx, ontology(), node)
            .unwrap()
            .remove(0)
            .label
    };
    let is_free =
        |tx: &Transaction, entity: Identity| entity.node(tx).unwrap().is_none().then_some(());
    match *edit {
        Edit::Create(ref entity) => {
            is_free(tx, identity(entity))?;
            create(tx, entity);
        }
        Edit::Delete(node) => {
            tx.detach_delete_node(pick(node, &nodes)?).unwrap();
        }
        Edit::Rename(node, name) => {
            let node = pick(node, &nodes)?;
            is_free(tx, Identity::new(&label(tx, node), name))?;
            tx.set_node_property(node, "name", name).unwrap();
        }
        Edit::Annotate(node, key) => {
            tx.set_node_property(pick(node, &nodes)?, key, strings(&["mine"]))
                .unwrap();
        }
        Edit::Link(from, relation, to) => {
            let (from, to) = (pick(from, &nodes)?, pick(to, &nodes)?);
            let fact = Fact::new(from, ontology().relation(relation)?, to);
            if ontology().allows(&label(tx, from), relation, &label(tx, to))
                && !facts.contains(&fact)
            {
                tx.create_edge(from, relation, to).unwrap();
            }
        }
        Edit::Unlink(fact) => {
            tx.delete_edge(pick(fact, &facts)?.edges(tx).unwrap()[0])
                .unwrap();
        }
        Edit::Rate(fact, key) => {
            let edge = pick(fact, &facts)?.edges(tx).unwrap()[0];
            tx.set_edge_property(edge, key, 0.25).unwrap();
        }
    }
    Some(())
}

/// A new database with the same evidence, stored in reverse order and derived in one call.
fn from_scratch(source: &Graph, reports: &[ReportEvidence]) -> Database {
    let database = database();
    write(&database, |tx| {
        let mut touched = Touched::default();
        for evidence in reports.iter().rev() {
            touched
                .added
                .push((crate::reports::store(tx, evidence).unwrap(), evidence));
        }
        for correction in Correction::<Identity>::all(source).unwrap().iter().rev() {
            corrections::record(tx, ontology(), &correction.about, &correction.verdict).unwrap();
            touched.corrected.insert(correction.about.key(ontology()));
        }
        let claims = Correction::<Claim>::all(source).unwrap();
        for correction in claims.iter().rev() {
            corrections::record(tx, ontology(), &correction.about, &correction.verdict).unwrap();
        }
        derive(tx, ontology(), touched).unwrap();

        // A held fact can be named by its nodes only once its ends exist.
        let mut touched = Touched::default();
        for Correction { about, verdict, .. } in claims {
            if verdict.into_hold().is_some() {
                let [from, to] =
                    [&about.subject, &about.object].map(|end| end.node(tx).unwrap().unwrap());
                touched.facts.insert(Fact::new(
                    from,
                    ontology().relation(&about.relation).unwrap(),
                    to,
                ));
            }
        }
        derive(tx, ontology(), touched).unwrap();
    });
    database
}

fn config() -> ProptestConfig {
    let is_scaled = std::env::var_os("PROPTEST_CASES").is_some();
    let default = ProptestConfig::default();
    ProptestConfig {
        cases: if is_scaled { default.cases } else { 64 },
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..default
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_history_gives_the_graph_of_its_evidence(steps in prop::collection::vec(step(), 1..20)) {
        let database = database();
        let mut reports = Vec::new();
        for (number, step) in steps.iter().enumerate() {
            match step {
                Step::Add { lines, day, confidence } => {
                    let mut evidence = report(&number.to_string(), lines);
                    let confidence = f64::from(*confidence) / 10.0;
                    evidence.published = day.map(|day| jiff::civil::date(2024, 3, day));
                    evidence.entities.iter_mut().for_each(|mention| mention.confidence = confidence);
                    evidence.triples.iter_mut().for_each(|statement| statement.confidence = confidence);
                    prop_assert!(add(&database, &evidence));
                    reports.push(evidence);
                }
                Step::Remove(_) if reports.is_empty() => {}
                Step::Remove(index) => {
                    let evidence = reports.remove(index.index(reports.len()));
                    prop_assert!(remove(&database, &evidence.sha256));
                }
                Step::Edit(edits) => {
                    let outcome = try_edit(&database, |tx| edits.iter().for_each(|edit| _ = apply(tx, edit)));
                    prop_assert!(matches!(outcome, Ok(()) | Err(Error::NameTaken { .. })), "{outcome:?}");
                }
            }
            let (actual, expected) = (dump(&database), dump(&from_scratch(&database.snapshot().unwrap(), &reports)));
            let only = |a: &[String], b: &[String]| a.iter().filter(|line| !b.contains(line)).cloned().collect::<Vec<_>>();
            prop_assert!(
                actual == expected,
                "after step {number}\nsurplus: {:#?}\nmissing: {:#?}",
                only(&actual, &expected),
                only(&expected, &actual)
            );
        }
    }
}
