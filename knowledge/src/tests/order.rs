//! After any sequence of changes, the graph is the one derived from its evidence in one go.
//! `PROPTEST_CASES` sets how many sequences are tried.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use crate::claim::Claim;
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
const NAMES: &[&str] = &["APT 1", "apt-1", "APT1", "Fox", "FOX", "Owl", "Elk", "Yak"];
const IMPORTS: &[&str] = &["attack", "attack mobile", "galaxy", "event"];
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
    /// The text of an earlier report, with some of its statements.
    Copy(Index, Index),
    Revise(Index, Vec<String>),
    Remove(Index),
    Import(&'static str, Vec<(String, Vec<&'static str>)>),
    Forget(Index),
    Edit(Vec<Edit>),
    Fix(u8, String, String),
    RejectFact(Index),
    Undo(Index),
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

fn fix_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        3 => (0..5u8, entity(), entity()).prop_map(|(sort, a, b)| Step::Fix(sort, a, b)),
        1 => any::<Index>().prop_map(Step::RejectFact),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    let index = any::<Index>;
    let listed = (line(), prop::collection::vec(select(NAMES), 0..3));
    let add = (
        prop::collection::vec(line(), 1..6),
        prop::option::of(1..28i8),
        1..=10u8,
    );
    prop_oneof![
        4 => add.prop_map(|(lines, day, confidence)| Step::Add { lines, day, confidence }),
        1 => (index(), index()).prop_map(|(report, kept)| Step::Copy(report, kept)),
        1 => (index(), prop::collection::vec(line(), 0..4)).prop_map(|(report, lines)| Step::Revise(report, lines)),
        2 => index().prop_map(Step::Remove),
        3 => (select(IMPORTS), prop::collection::vec(listed, 1..4)).prop_map(|(id, lines)| Step::Import(id, lines)),
        1 => index().prop_map(Step::Forget),
        4 => fix_step(),
        2 => index().prop_map(Step::Undo),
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

/// Takes a step, unless there is nothing that it could apply to.
fn take(database: &Database, number: usize, step: &Step) -> Option<()> {
    let graph = database.snapshot().unwrap();
    let stored =
        |index| read_report(&graph, &pick(index, &list_reports(&graph).unwrap())?).unwrap();
    let id = format!("{}", number * 7 % 23);
    let marking = (number % 3 == 1).then_some(Tlp::Red);
    let may_fail = |outcome: Result<(), Error>| {
        let is_refusal = matches!(
            outcome,
            Err(Error::NameTaken { .. } | Error::BadCorrection(_) | Error::UnknownName(_))
        );
        assert!(outcome.is_ok() || is_refusal, "{outcome:?}");
    };
    match step {
        Step::Add {
            lines,
            day,
            confidence,
        } => {
            let mut evidence = report(&id, lines);
            let confidence = f64::from(*confidence) / 10.0;
            evidence.published = day.map(|day| jiff::civil::date(2024, 3, day));
            evidence
                .entities
                .iter_mut()
                .for_each(|mention| mention.confidence = confidence);
            evidence
                .triples
                .iter_mut()
                .for_each(|statement| statement.confidence = confidence);
            evidence.tlp = marking;
            assert!(add(database, &evidence));
        }
        Step::Copy(original, kept) => {
            let mut copy = stored(*original)?;
            (copy.source, copy.sha256) = (format!("/reports/{id}"), id);
            copy.triples.truncate(kept.index(8));
            copy.published = copy.published.filter(|_| kept.index(2) == 0);
            assert!(add(database, &copy));
        }
        Step::Revise(original, lines) => {
            let mut revision = stored(*original)?;
            revision.entities.truncate(1);
            revision.triples = report(&id, lines).triples;
            write(database, |tx| {
                revise_reports(tx, ontology(), &[revision]).unwrap()
            });
        }
        Step::Remove(index) => assert!(remove(database, &stored(*index)?.sha256)),
        Step::Import(id, lines) => {
            let with_aliases = |(line, aliases): &(String, Vec<&str>)| {
                [&[line.as_str()], &aliases[..]].concat().join("=")
            };
            let mut evidence = import(id, &Vec::from_iter(lines.iter().map(with_aliases)));
            evidence.entities[0].tlp = marking;
            load(database, &evidence);
        }
        Step::Forget(index) => {
            let id = pick(*index, &list_imports(&graph).unwrap())?.id;
            write(database, |tx| forget(tx, ontology(), &[&id]).unwrap());
        }
        Step::Edit(edits) => may_fail(try_edit(database, |tx| {
            edits.iter().for_each(|edit| _ = apply(tx, edit))
        })),
        Step::Fix(sort, name, other) => {
            let (bare, label) = (identity(name).name, identity(other).label);
            let wanted = match sort {
                0 => Fix::RejectName(if label == "Tool" { &bare } else { name }),
                1 => Fix::Split {
                    alias: name,
                    from: None,
                },
                2 => Fix::Relabel {
                    name,
                    label: &label,
                },
                _ => Fix::Merge { name, into: other },
            };
            may_fail(try_fix(database, wanted).map(drop));
        }
        Step::RejectFact(index) => {
            let fact = pick(*index, &facts(database))?;
            let [subject, relation, object] =
                fact.split('|').collect::<Vec<_>>().try_into().ok()?;
            may_fail(
                try_fix(
                    database,
                    Fix::RejectFact {
                        subject,
                        relation,
                        object,
                    },
                )
                .map(drop),
            );
        }
        Step::Undo(index) => take_back(
            database,
            pick(*index, &list_corrections(&graph).unwrap())?.id,
        ),
    }
    Some(())
}

/// A new database with the same evidence, its sources stored in reverse order, derived in one call.
fn from_scratch(source: &Graph) -> Database {
    let hashes = list_reports(source).unwrap().into_iter().rev();
    let reports: Vec<_> = hashes
        .map(|hash| read_report(source, &hash).unwrap().unwrap())
        .collect();
    let database = database();
    write(&database, |tx| {
        let mut touched = Touched::default();
        for evidence in &reports {
            let report = crate::reports::store(tx, evidence, &mut touched).unwrap();
            tx.set_node_property(report, "source", &*evidence.source)
                .unwrap();
            tx.set_node_property(report, "tlp", evidence.tlp.map(Tlp::name))
                .unwrap();
            tx.set_node_property(report, "name", &*evidence.sha256)
                .unwrap();
        }
        for import in source.all(IMPORT).unwrap().into_iter().rev() {
            let evidence = crate::imports::read(source, import).unwrap();
            crate::imports::store(tx, ontology(), &evidence, None, &mut touched).unwrap();
        }
        for Correction { about, verdict, .. } in Correction::<Identity>::all(source).unwrap() {
            corrections::record(tx, ontology(), &about, &verdict).unwrap();
            touched.note(ontology(), &about, &verdict);
        }
        for Correction { about, verdict, .. } in Correction::<Claim>::all(source).unwrap() {
            corrections::record(tx, ontology(), &about, &verdict).unwrap();
            touched.claims.push(about);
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
        for (number, step) in steps.iter().enumerate() {
            take(&database, number, step);
            let (actual, expected) = (dump(&database), dump(&from_scratch(&database.snapshot().unwrap())));
            let only = |a: &[String], b: &[String]| a.iter().filter(|line| !b.contains(line)).cloned().collect::<Vec<_>>();
            prop_assert!(
                actual == expected,
                "after step {number}\nsurplus: {:#?}\nmissing: {:#?}",
                only(&actual, &expected),
                only(&expected, &actual)
            );
        }
        let (view, _) = permitted(&database.snapshot().unwrap(), ontology(), Tlp::Green).unwrap();
        prop_assert_eq!(dump_entities(&view), dump_entities(&from_scratch(&view).snapshot().unwrap()));
    }

    #[test]
    fn undoing_a_fix_leaves_no_trace(steps in prop::collection::vec(step(), 1..12), last in fix_step()) {
        let database = database();
        steps.iter().enumerate().for_each(|(number, step)| _ = take(&database, number, step));
        let corrections = || list_corrections(&database.snapshot().unwrap()).unwrap();
        let (before, earlier) = (dump(&database), corrections().len());
        take(&database, steps.len(), &last);
        corrections()[earlier..].iter().for_each(|made| take_back(&database, made.id));
        prop_assert_eq!(dump(&database), before);
    }
}
