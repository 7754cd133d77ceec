//! Points out the parts of a valid query that can match nothing in a given graph.

use quipu_engine::{Catalog, Coverage, Direction, Graph, TypeDef};
use smol_str::SmolStr;

use crate::bind::{Bound, Drawn, Mention};
use crate::error::{Position, Warning, suggestion};
use crate::syntax::ast::Arrow;
use crate::value::Datum;
use crate::value::temporal::Kind;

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
            Mention::Hop(drawn) if fixed => (misdrawn(graph, drawn), drawn.span),
            Mention::Compared { key, with, span } => (incomparable(graph, key, *with), *span),
            Mention::TypeText(name) if fixed => (never_returned(catalog, &name.text), name.span),
            Mention::Note(message, span) => (Some((*message).to_owned()), *span),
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

/// What is wrong with `type(r) = 'name'`.
fn never_returned(catalog: &Catalog, name: &str) -> Option<String> {
    let Some((stored, _)) = catalog.edge_type(name) else {
        return unknown_type(catalog, name);
    };
    let stored = catalog.type_name(stored);
    (stored != name)
        .then(|| format!("type() gives the stored name, `{stored}`, and never `{name}`"))
}

/// What is wrong with comparing a property with a moment of some kind, or with a string. It goes
/// by a sample: the first node of each label, and nodes and relationships at even steps.
fn incomparable(graph: &Graph, name: &str, with: Option<Kind>) -> Option<String> {
    const SAMPLES: u32 = 256;
    let spread = |bound: u32| (0..bound).step_by(1 + (bound / SAMPLES) as usize);
    let key = graph.catalog().key(name)?;
    let nodes = graph
        .catalog()
        .labels()
        .filter_map(|label| graph.nodes_with(label).ok()?.min());
    let (nodes, edges) = (
        nodes.chain(spread(graph.node_bound())),
        spread(graph.edge_bound()),
    );
    let values = nodes
        .map(|node| graph.node_property(node, key))
        .chain(edges.map(|edge| graph.edge_property(edge, key)));
    let mut held = None;
    for value in values.flatten().map(Datum::from) {
        match (&value, with) {
            (Datum::Moment(moment), _) if Some(moment.kind()) == with => return None,
            (Datum::Text(_), None) => return None,
            (Datum::Moment(_) | Datum::Text(_), _) => held = Some(value),
            _ => {}
        }
    }
    let (held, other) = (held?, with.map_or("a string", Kind::described));
    let fix = match &held {
        Datum::Moment(moment) => format!("use {}(…) here", moment.kind().function()),
        _ => format!("convert it with {}(…)", with?.function()),
    };
    Some(format!(
        "`{name}` holds {}, which never compares with {other}; {fix}",
        held.type_name()
    ))
}

/// Whether a relationship of this name can run from a node with the first labels to one with the
/// second, by the schema or else by the data.
fn can_join(graph: &Graph, name: &str, from: &[SmolStr], to: &[SmolStr]) -> bool {
    let catalog = graph.catalog();
    let Some((edge_type, reading)) = catalog.edge_type(name) else {
        return true;
    };
    let definition = catalog.schema().and_then(|schema| schema.edge_type(name));
    reading.directions(Direction::Out).iter().any(|&direction| {
        let (from, to) = if direction == Direction::Out {
            (from, to)
        } else {
            (to, from)
        };
        let fits = |labels: &[SmolStr], end: &String| {
            labels.is_empty() || labels.iter().any(|label| label == end)
        };
        let reached = |labels: &[SmolStr], direction| {
            let possible = |label| {
                !matches!(
                    graph.adjacency(edge_type, direction).coverage(label),
                    Ok(Coverage::None)
                )
            };
            labels
                .iter()
                .filter_map(|label| catalog.label(label))
                .all(possible)
        };
        match definition {
            Some(definition) => definition
                .pairs
                .iter()
                .any(|(source, target)| fits(from, source) && fits(to, target)),
            None => reached(from, Direction::In) && reached(to, Direction::Out),
        }
    })
}

/// What is wrong with `(:left)-[:types]->(:right)`, if the schema or the data rule it out.
fn misdrawn(
    graph: &Graph,
    Drawn {
        left,
        types,
        arrow,
        long,
        right,
        ..
    }: &Drawn,
) -> Option<String> {
    let catalog = graph.catalog();
    if left
        .iter()
        .chain(right)
        .any(|label| catalog.label(label).is_none())
        || types.is_empty() && (left.is_empty() || right.is_empty())
    {
        return None;
    }
    let all = catalog
        .types()
        .filter(|_| types.is_empty())
        .map(|known| catalog.type_name(known));
    let names: Vec<_> = types.iter().map(SmolStr::as_str).chain(all).collect();
    let joins =
        |from: &[SmolStr], to: &[SmolStr]| names.iter().any(|name| can_join(graph, name, from, to));
    let runs = |from, to| {
        if *long {
            joins(from, &[]) && joins(&[], to)
        } else {
            joins(from, to)
        }
    };
    let (rightwards, leftwards) = (runs(left, right), runs(right, left));
    match arrow {
        Arrow::Right if rightwards => return None,
        Arrow::Left if leftwards => return None,
        Arrow::Either if rightwards || leftwards || *long => return None,
        _ => {}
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
    let (left, right, name) = (node(left), node(right), types.join("|"));
    if rightwards || leftwards {
        let (before, after) = if rightwards { ("-", "->") } else { ("<-", "-") };
        let (subject, colon) = if name.is_empty() {
            ("every relationship between these".to_owned(), "")
        } else {
            (format!("`{name}`"), ":")
        };
        let star = if *long { "*" } else { "" };
        return Some(format!(
            "{subject} runs the other way; did you mean {left}{before}[{colon}{name}{star}]{after}{right}?"
        ));
    }
    let Some(definition) = catalog.schema()?.edge_type(&name) else {
        return Some(format!(
            "the ontology has no such relationship between {left} and {right}"
        ));
    };
    let inverse = definition.inverses.contains(&name);
    let forms = definition.pairs.iter().map(|(from, to)| {
        if inverse {
            format!("{to} to {from}")
        } else {
            format!("{from} to {to}")
        }
    });
    Some(format!(
        "`{name}` never joins {left} and {right}; it runs from {}",
        forms.collect::<Vec<_>>().join(", ")
    ))
}
