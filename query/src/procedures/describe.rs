//! Procedures that describe the database and the language.

use std::sync::Arc;

use quipu_engine::{Graph, IndexDef};

use super::Procedure;
use crate::error::Result;
use crate::exec::Column;
use crate::functions::function_names;
use crate::ir::Type;
use crate::value::Datum;

/// A procedure with no arguments, whose rows are sorted by their first value.
fn table<const N: usize>(
    name: &str,
    outputs: [&str; N],
    rows: impl Fn(&Graph) -> Result<Vec<[Datum; N]>> + Send + Sync + 'static,
) -> Procedure {
    Procedure::native(
        name,
        &[],
        &outputs.map(|output| (output, Type::ANY)),
        move |call| {
            let mut rows = rows(call.context.graph)?;
            rows.sort_by(|a, b| crate::value::order(&a[0], &b[0]));
            Ok((0..N)
                .map(|output| {
                    rows.iter()
                        .map(|row| row[output].clone())
                        .collect::<Column>()
                })
                .collect())
        },
    )
}

fn texts<'a>(names: impl IntoIterator<Item = &'a String>) -> Datum {
    Datum::list(names.into_iter().map(|name| name.as_str().into()))
}

const INDEX_OUTPUTS: [&str; 5] = ["name", "type", "entityType", "labelsOrTypes", "properties"];

fn index_row(index: &IndexDef, kind: &str) -> [Datum; 5] {
    [
        index.name.as_str().into(),
        kind.into(),
        "NODE".into(),
        texts([&index.label]),
        texts(&index.keys),
    ]
}

pub(super) fn procedures() -> [Procedure; 10] {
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
        table("db.indexes", INDEX_OUTPUTS, |graph| {
            Ok(graph
                .catalog()
                .indexes()
                .iter()
                .map(|index| index_row(index, "HASH"))
                .collect())
        }),
        table("db.constraints", INDEX_OUTPUTS, |graph| {
            let unique = graph
                .catalog()
                .indexes()
                .iter()
                .filter(|index| index.unique);
            Ok(unique.map(|index| index_row(index, "UNIQUENESS")).collect())
        }),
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
        // An index is ready when its statement returns.
        Procedure {
            required: 0,
            ..Procedure::native("db.awaitIndexes", &[("seconds", Type::INT)], &[], |_| {
                Ok(Vec::new())
            })
        },
        table("dbms.components", ["name", "versions", "edition"], |_| {
            let versions = Datum::list([env!("CARGO_PKG_VERSION").into()]);
            Ok(vec![["Quipu".into(), versions, "community".into()]])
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
