//! Points out the parts of a valid query that can match nothing in a given graph.

use quipu_engine::{Catalog, ColumnKind, Coverage, Direction, Graph, Reading, TypeDef};
use smol_str::SmolStr;

use crate::bind::{Bound, Mention};
use crate::error::{Position, Warning, suggestion};
use crate::syntax::ast::Arrow;
use crate::value::Value;

fn owner(catalog: &Catalog) -> &'static str {
    if catalog.schema().is_some() {
        "ontology"
    } else {
        "graph"
    }
}

pub fn unknown_label(catalog: &Catalog, name: &str) -> Option<String> {
    let known = || catalog.labels().map(|label| catalog.label_name(label));
    catalog.label(name).is_none().then(|| {
        format!(
            "the {} has no label `{name}`{}",
            owner(catalog),
            suggestion(name, known())
        )
    })
}

pub fn unknown_type(catalog: &Catalog, name: &str) -> Option<String> {
    let declared = catalog
        .schema()
        .into_iter()
        .flat_map(|schema| &schema.types)
        .flat_map(TypeDef::names);
    let known = catalog
        .types()
        .map(|known| catalog.type_name(known))
        .chain(declared);
    catalog.edge_type(name).is_none().then(|| {
        format!(
            "the {} has no relationship type `{name}`{}",
            owner(catalog),
            suggestion(name, known)
        )
    })
}

pub fn unknown_key(catalog: &Catalog, name: &str) -> Option<String> {
    let known = || catalog.keys().map(|key| catalog.key_name(key));
    catalog.key(name).is_none().then(|| {
        format!(
            "nothing has a property `{name}`{}",
            suggestion(name, known())
        )
    })
}

pub fn warnings(bound: &Bound, writes: bool, text: &str, graph: &Graph) -> Vec<Warning> {
    let catalog = graph.catalog();
    // A statement that writes may itself bring in the names that it reads, unless a schema fixes them.
    let fixed = !writes || catalog.schema().is_some();
    let mut warnings: Vec<Warning> = Vec::new();
    for mention in &bound.mentions {
        let (message, span) = match mention {
            Mention::Label(name) if fixed => (unknown_label(catalog, &name.text), name.span),
            Mention::Type(name) if fixed => (unknown_type(catalog, &name.text), name.span),
            Mention::Key(name) if !writes && graph.node_count() > 0 => {
                (unknown_key(catalog, &name.text), name.span)
            }
            Mention::Hop {
                left,
                name,
                arrow,
                right,
                span,
            } if fixed => (misdrawn(graph, left, &name.text, *arrow, right), *span),
            Mention::DateText { key, text } => (date_as_text(graph, key, &text.text), text.span),
            _ => continue,
        };
        if let Some(message) =
            message.filter(|message| warnings.iter().all(|earlier| earlier.message != *message))
        {
            warnings.push(Warning {
                message,
                position: Position::new(text, span),
            });
        }
    }
    warnings.sort_by_key(|warning| warning.position.offset);
    warnings
}

/// Advice for a property that is compared with a date in quotes, and holds other things than strings.
fn date_as_text(graph: &Graph, name: &str, text: &str) -> Option<String> {
    let key = graph.catalog().key(name)?;
    let kinds = [graph.node_column(key).kind(), graph.edge_column(key).kind()];
    let function = if text.len() > "2024-01-01".len() {
        "datetime"
    } else {
        "date"
    };
    let advice = || {
        format!(
            "a string never compares with a date; if `{name}` holds dates, write {function}({})",
            Value::from(text)
        )
    };
    (kinds.contains(&ColumnKind::Mixed) && !kinds.contains(&ColumnKind::String)).then(advice)
}

/// What is wrong with `(:left)-[:name]->(:right)`, if the schema or the data rule it out.
fn misdrawn(
    graph: &Graph,
    left: &[SmolStr],
    name: &str,
    arrow: Arrow,
    right: &[SmolStr],
) -> Option<String> {
    let catalog = graph.catalog();
    let (edge_type, reading) = catalog.edge_type(name)?;
    if left
        .iter()
        .chain(right)
        .any(|label| catalog.label(label).is_none())
    {
        return None;
    }
    let definition = catalog.schema().and_then(|schema| schema.edge_type(name));
    // Whether a stored edge can run from a node with the first labels to one with the second.
    let possible = |from: &[SmolStr], to: &[SmolStr]| match definition {
        Some(definition) => {
            let fits = |labels: &[SmolStr], end: &String| {
                labels.is_empty() || labels.iter().any(|label| label == end)
            };
            definition
                .pairs
                .iter()
                .any(|(source, target)| fits(from, source) && fits(to, target))
        }
        None => [(from, Direction::In), (to, Direction::Out)]
            .into_iter()
            .all(|(labels, direction)| {
                let reached = |label| {
                    !matches!(
                        graph.adjacency(edge_type, direction).coverage(label),
                        Ok(Coverage::None)
                    )
                };
                labels
                    .iter()
                    .filter_map(|label| catalog.label(label))
                    .all(reached)
            }),
    };
    let (mut rightwards, mut leftwards) = (possible(left, right), possible(right, left));
    if reading == Reading::Inverse {
        (rightwards, leftwards) = (leftwards, rightwards);
    }
    let drawn = match arrow {
        Arrow::Right if reading != Reading::Symmetric => rightwards,
        Arrow::Left if reading != Reading::Symmetric => leftwards,
        _ => rightwards || leftwards,
    };
    if drawn {
        return None;
    }
    let node = |labels: &[SmolStr]| {
        format!(
            "({})",
            labels
                .iter()
                .map(|label| format!(":{label}"))
                .collect::<String>()
        )
    };
    if rightwards || leftwards {
        let (before, after) = if rightwards { ("-", "->") } else { ("<-", "-") };
        return Some(format!(
            "`{name}` runs the other way; did you mean {}{before}[:{name}]{after}{}?",
            node(left),
            node(right)
        ));
    }
    let forms = definition?.pairs.iter().map(|(from, to)| {
        if reading == Reading::Inverse {
            format!("{to} to {from}")
        } else {
            format!("{from} to {to}")
        }
    });
    Some(format!(
        "`{name}` never joins {} and {}; it runs from {}",
        node(left),
        node(right),
        forms.collect::<Vec<_>>().join(", ")
    ))
}
