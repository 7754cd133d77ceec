//! Carries out one scenario's steps, and checks its rows, side effects and errors.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow::Continue;
use std::path::Path;

use quipu_engine::Database;
use quipu_query::{
    Cypher, Error, ErrorKind, Node, Options, Procedure, Relationship, Type, Value, split_statements,
};

use crate::gherkin::{Scenario, Step};
use crate::values::{canonical, read};

type Check = Result<(), String>;

enum Outcome {
    Rows(Vec<String>, Vec<Vec<Value>>),
    /// The error, and whether it came before the query ran.
    Failed(Error, bool),
}

/// Everything in the graph, as the kit counts it: each item with what kind of thing it is.
type Contents = BTreeSet<(&'static str, String)>;

struct World {
    database: Database,
    cypher: Cypher,
    options: Options,
    query: String,
    outcome: Outcome,
    effects: BTreeMap<String, usize>,
}

pub fn run(scenario: &Scenario, kit: &Path, optimise: bool) -> Check {
    let mut world = World {
        database: Database::in_memory(None).unwrap(),
        cypher: Cypher::new(),
        options: Options {
            optimise,
            ..Options::default()
        },
        query: String::new(),
        outcome: Outcome::Rows(Vec::new(), Vec::new()),
        effects: BTreeMap::new(),
    };
    let checked = scenario
        .steps
        .iter()
        .try_for_each(|step| world.step(step, kit));
    checked.map_err(|reason| {
        format!(
            "{reason}\n    optimise: {optimise}, query: {}",
            world.query.replace('\n', " ")
        )
    })
}

fn same<T: PartialEq + std::fmt::Debug>(found: T, expected: T) -> Check {
    if found == expected {
        Ok(())
    } else {
        Err(format!("expected {expected:?}, found {found:?}"))
    }
}

impl World {
    fn step(&mut self, step: &Step, kit: &Path) -> Check {
        match step.text.split(' ').collect::<Vec<_>>().as_slice() {
            ["an", "empty", "graph"] | ["any", "graph"] => {}
            ["the", name, "graph"] => {
                let script =
                    std::fs::read_to_string(kit.join(format!("graphs/{name}/{name}.cypher")))
                        .unwrap();
                return split_statements(&script)
                    .into_iter()
                    .try_for_each(|statement| self.set_up(statement));
            }
            ["having", "executed:"] => return self.set_up(&step.block),
            ["parameters", "are:"] => {
                self.options.parameters = step
                    .table
                    .iter()
                    .map(|row| (row[0].clone(), read(&row[1])))
                    .collect()
            }
            ["there", "exists", "a", "procedure", ..] => {
                self.cypher = std::mem::take(&mut self.cypher).with_procedure(procedure(step))
            }
            ["executing", "control", "query:"] => self.execute(&step.block),
            ["executing", "query:"] => {
                let before = self.contents();
                self.execute(&step.block);
                let after = self.contents();
                let signed = after
                    .difference(&before)
                    .map(|item| ('+', item.0))
                    .chain(before.difference(&after).map(|item| ('-', item.0)));
                self.effects.clear();
                signed.for_each(|(sign, kind)| {
                    *self.effects.entry(format!("{sign}{kind}")).or_default() += 1
                });
            }
            ["the", "result", ..] => return self.check_rows(step),
            ["no", "side", "effects"] | ["the", "side", "effects", ..] => {
                let expected = step
                    .table
                    .iter()
                    .map(|row| (row[0].clone(), row[1].parse().unwrap()));
                return same(
                    &self.effects,
                    &expected.filter(|effect| effect.1 > 0).collect(),
                );
            }
            [_, class, "should", "be", "raised", "at", phase, ..] => {
                return self.check_error(class, phase.trim_end_matches(':'));
            }
            _ => panic!("unknown step: {}", step.text),
        }
        Ok(())
    }

    fn set_up(&mut self, query: &str) -> Check {
        self.execute(query);
        self.rows().map(drop)
    }

    fn execute(&mut self, query: &str) {
        self.query = query.to_owned();
        let statement = match self.cypher.prepare(query) {
            Ok(statement) => statement,
            Err(error) => {
                self.outcome = Outcome::Failed(error, true);
                return;
            }
        };
        let (mut transaction, mut rows) = (self.database.begin().unwrap(), Vec::new());
        let written = statement.write(&mut transaction, &self.options, |row| {
            rows.push(row);
            Continue(())
        });
        self.outcome = match written.and_then(|_| Ok(transaction.commit()?)) {
            Ok(()) => Outcome::Rows(statement.columns().to_vec(), rows),
            // Parameters are checked before any step runs.
            Err(error) if error.kind() == ErrorKind::ParameterMissing => {
                Outcome::Failed(error, true)
            }
            Err(error) => Outcome::Failed(error, false),
        };
    }

    fn rows(&self) -> Result<(&[String], &[Vec<Value>]), String> {
        match &self.outcome {
            Outcome::Rows(columns, rows) => Ok((columns, rows)),
            Outcome::Failed(error, _) => Err(format!("unexpected error: {}", error.message())),
        }
    }

    fn check_rows(&self, step: &Step) -> Check {
        let (columns, rows) = self.rows()?;
        let Some((header, table)) = step.table.split_first() else {
            return same(rows, &[]);
        };
        same(columns, header)?;
        let text = |value: &Value| canonical(value, step.text.contains("ignoring element order"));
        let mut found: Vec<Vec<_>> = rows
            .iter()
            .map(|row| row.iter().map(text).collect())
            .collect();
        let mut expected: Vec<Vec<_>> = table
            .iter()
            .map(|row| row.iter().map(|cell| text(&read(cell))).collect())
            .collect();
        if !step.text.contains("in order") {
            found.sort();
            expected.sort();
        }
        same(found, expected)
    }

    fn check_error(&self, class: &str, phase: &str) -> Check {
        let Outcome::Failed(error, early) = &self.outcome else {
            return Err(format!("expected a {class}"));
        };
        let found = match error.kind() {
            ErrorKind::Constraint => "ConstraintVerificationFailed".to_owned(),
            kind @ (ErrorKind::EntityNotFound | ErrorKind::ParameterMissing) => format!("{kind:?}"),
            kind => format!("{kind:?}Error"),
        };
        let found_phase = match (phase, early) {
            ("any", _) => phase,
            (_, true) => "compile",
            (_, false) => "runtime",
        };
        same((found.as_str(), found_phase), (class, phase))
            .map_err(|reason| format!("{reason}: {}", error.message()))
    }

    fn contents(&self) -> Contents {
        let graph = self.database.snapshot().unwrap();
        let mut contents = Contents::new();
        let mut add = |kind, id: u64, properties: &quipu_query::Properties| {
            contents.insert((kind, id.to_string()));
            contents.extend(
                properties
                    .iter()
                    .map(|(key, value)| ("properties", format!("{kind} {id} {key} {value}"))),
            );
        };
        let nodes: Vec<_> = graph
            .nodes()
            .unwrap()
            .iter()
            .map(|node| Node::read(&graph, node).unwrap())
            .collect();
        nodes
            .iter()
            .for_each(|node| add("nodes", node.id, &node.properties));
        for edge in (0..graph.edge_bound()).filter(|&edge| graph.has_edge(edge).unwrap()) {
            let relationship = Relationship::read(&graph, edge).unwrap();
            add("relationships", relationship.id, &relationship.properties);
        }
        contents.extend(
            nodes
                .into_iter()
                .flat_map(|node| node.labels)
                .map(|label| ("labels", label)),
        );
        contents
    }
}

/// A procedure that looks its arguments up in the step's table.
fn procedure(step: &Step) -> Procedure {
    let parts: Vec<_> = step.text.split(['(', ')']).collect();
    let fields = |index: usize| {
        parts[index]
            .split(", ")
            .filter_map(|field| field.split_once(" :: "))
    };
    let kind = |written| match written {
        "STRING?" => Type::TEXT,
        "INTEGER?" => Type::INT,
        _ => Type::NUMBER,
    };
    let inputs: Vec<_> = fields(1)
        .map(|(name, written)| (name, kind(written)))
        .collect();
    let outputs: Vec<_> = fields(3).map(|(name, _)| name).collect();
    let rows: Vec<Vec<_>> = step
        .table
        .iter()
        .skip(1)
        .map(|row| row.iter().map(|cell| read(cell)).collect())
        .collect();
    Procedure::new(
        parts[0].rsplit(' ').next().unwrap(),
        &inputs,
        &outputs,
        move |arguments| {
            let equal = |(a, b): (&Value, &Value)| {
                a == b || a.as_float().is_some() && a.as_float() == b.as_float()
            };
            let matching = rows
                .iter()
                .filter(|row| row.iter().zip(arguments).all(equal));
            Ok(matching
                .map(|row| row[arguments.len()..].to_vec())
                .collect())
        },
    )
}
