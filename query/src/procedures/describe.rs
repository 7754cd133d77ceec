//! Procedures that describe the database and the language.

use std::sync::Arc;

use quipu_engine::{Graph, IndexDef};

use super::Procedure;
use crate::error::Result;
use crate::exec::Column;
use crate::functions::function_names;
use crate::ir::Type;
use crate::names::{self, Names};
use crate::value::Datum;

/// The version of Neo4j whose clients and scripts are catered for. Some ask before they go on.
const NEO4J_VERSION: &str = "5.13.0";

/// A procedure with no arguments, whose rows are sorted by their first value.
pub(super) fn table<const N: usize>(
    name: &str,
    outputs: [&str; N],
    rows: impl Fn(&Graph) -> Result<Vec<[Datum; N]>> + Send + Sync + 'static,
) -> Procedure {
    narrowed_table(name, &[], outputs, move |graph, _| rows(graph))
}

/// The same with one `input` or none: a word that narrows the rows, and can be left out.
fn narrowed_table<const N: usize>(
    name: &str,
    input: &[(&str, Type)],
    outputs: [&str; N],
    rows: impl Fn(&Graph, Option<&str>) -> Result<Vec<[Datum; N]>> + Send + Sync + 'static,
) -> Procedure {
    let outputs = outputs.map(|output| (output, Type::ANY));
    let procedure = Procedure::native(name, input, &outputs, move |call| {
        let word = call.arguments.first().map(Datum::text).transpose()?;
        let mut rows = rows(call.context.graph, word)?;
        rows.sort_by(|a, b| crate::value::order(&a[0], &b[0]));
        let column = |output: usize| {
            rows.iter()
                .map(|row| row[output].clone())
                .collect::<Column>()
        };
        Ok((0..N).map(column).collect())
    });
    Procedure {
        required: 0,
        ..procedure
    }
}

fn texts<'a>(names: impl IntoIterator<Item = &'a String>) -> Datum {
    Datum::list(names.into_iter().map(|name| name.as_str().into()))
}

/// The statement that would make an index or constraint again.
pub(super) fn create_statement(index: &IndexDef) -> String {
    let quoted = |name: &String| format!("`{}`", name.replace('`', "``"));
    let keys: Vec<_> = index
        .keys
        .iter()
        .map(|key| format!("n.{}", quoted(key)))
        .collect();
    let (name, label, keys) = (quoted(&index.name), quoted(&index.label), keys.join(", "));
    match index.unique {
        true => format!("CREATE CONSTRAINT {name} FOR (n:{label}) REQUIRE ({keys}) IS UNIQUE"),
        false => format!("CREATE INDEX {name} FOR (n:{label}) ON ({keys})"),
    }
}

/// Lists the indexes, or only the constraints among them, with Neo4j's columns.
fn index_table(only_constraints: bool) -> Procedure {
    let (name, kind, partner) = match only_constraints {
        true => ("db.constraints", "UNIQUENESS", "ownedIndex"),
        false => ("db.indexes", "RANGE", "owningConstraint"),
    };
    let outputs = [
        "name",
        "type",
        "entityType",
        "labelsOrTypes",
        "properties",
        "state",
        "populationPercent",
        partner,
        "createStatement",
    ];
    narrowed_table(
        name,
        &[("type", Type::TEXT)],
        outputs,
        move |graph, asked| {
            let is_asked = asked.is_none_or(|asked| kind.starts_with(asked));
            let indexes = graph.catalog().indexes().iter();
            let listed = indexes.filter(|index| is_asked && (index.unique || !only_constraints));
            let row = |index: &IndexDef| {
                [
                    index.name.as_str().into(),
                    kind.into(),
                    "NODE".into(),
                    texts([&index.label]),
                    texts(&index.keys),
                    "ONLINE".into(),
                    100.0.into(),
                    index.unique.then_some(index.name.as_str()).into(),
                    create_statement(index).into(),
                ]
            };
            Ok(listed.map(row).collect())
        },
    )
}

fn database_table(names: Names) -> Procedure {
    let outputs = [
        "name",
        "type",
        "aliases",
        "requestedStatus",
        "currentStatus",
        "default",
        "home",
    ];
    narrowed_table(
        "dbms.databases",
        &[("name", Type::TEXT)],
        outputs,
        move |_, asked| {
            let [name, kind, online] = [names::USUAL, "standard", "online"].map(Datum::from);
            let row = [
                name,
                kind,
                texts(&names.aliases),
                online.clone(),
                online,
                true.into(),
                true.into(),
            ];
            Ok(Vec::from_iter(
                asked.is_none_or(|asked| names.has(asked)).then_some(row),
            ))
        },
    )
}

/// An index is ready when its statement returns, so there is nothing to wait for.
fn waiting(name: &str, inputs: &[(&str, Type)]) -> Procedure {
    let procedure = Procedure::native(name, inputs, &[], |_| Ok(Vec::new()));
    Procedure {
        required: inputs.len() - 1,
        ..procedure
    }
}

pub(super) fn procedures(names: Names) -> [Procedure; 12] {
    [
        table("db.labels", ["label"], |graph| {
            let mut rows = Vec::new();
            for label in graph.catalog().labels() {
                rows.extend(
                    (!graph.nodes_with(label)?.is_empty())
                        .then(|| [graph.catalog().label_name(label).into()]),
                );
            }
            Ok(rows)
        }),
        table("db.relationshipTypes", ["relationshipType"], |graph| {
            let used = graph
                .catalog()
                .types()
                .filter(|&known| graph.type_count(known) > 0);
            Ok(used
                .map(|known| [graph.catalog().type_name(known).into()])
                .collect())
        }),
        table("db.propertyKeys", ["propertyKey"], |graph| {
            Ok(graph
                .catalog()
                .keys()
                .map(|key| [graph.catalog().key_name(key).into()])
                .collect())
        }),
        index_table(false),
        index_table(true),
        database_table(names),
        table(
            "db.ontology",
            ["type", "from", "to", "inverses", "synonyms", "symmetric"],
            |graph| {
                let types = graph
                    .catalog()
                    .schema()
                    .into_iter()
                    .flat_map(|schema| &schema.types);
                let forms =
                    types.flat_map(|known| known.pairs.iter().map(move |pair| (known, pair)));
                let rows = forms.map(|(known, (from, to))| {
                    let [name, from, to] =
                        [&known.name, from, to].map(|text| Datum::from(text.as_str()));
                    [
                        name,
                        from,
                        to,
                        texts(&known.inverses),
                        texts(&known.synonyms),
                        known.symmetric.into(),
                    ]
                });
                Ok(rows.collect())
            },
        ),
        table("db.ping", ["success"], |_| Ok(vec![[true.into()]])),
        waiting(
            "db.awaitIndex",
            &[("name", Type::TEXT), ("seconds", Type::INT)],
        ),
        waiting("db.awaitIndexes", &[("seconds", Type::INT)]),
        table("dbms.components", ["name", "versions", "edition"], |_| {
            let components = [
                ("Neo4j Kernel", NEO4J_VERSION),
                ("Quipu", env!("CARGO_PKG_VERSION")),
            ];
            let row = |(name, version): (&str, &str)| {
                [
                    name.into(),
                    Datum::list([version.into()]),
                    "community".into(),
                ]
            };
            Ok(components.map(row).into())
        }),
        table("dbms.functions", ["name"], |_| {
            Ok(function_names().map(|name| [name.into()]).collect())
        }),
    ]
}

/// The procedure that lists the others.
pub(super) fn listing<'a>(others: impl Iterator<Item = &'a Arc<Procedure>>) -> Procedure {
    let rows: Vec<_> = others
        .map(|other| [other.name.as_str().into(), other.signature().into()])
        .collect();
    table("dbms.procedures", ["name", "signature"], move |_| {
        Ok(rows.clone())
    })
}
