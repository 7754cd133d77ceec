//! Functions of nodes, relationships and paths.

use quipu_engine::NodeId;
use quipu_engine::algo::Method;

use super::{Function, Scalar, function};
use crate::error::Result;
use crate::exec::Context;
use crate::ir::Type;
use crate::procedures::score_link;
use crate::value::{Datum, StandIn};

const NODE: &[Type] = &[Type::NODE];
const EDGE: &[Type] = &[Type::EDGE];
const PATH: &[Type] = &[Type::PATH];
const OWNER: &[Type] = &[Type::ELEMENT.or(Type::MAP)];

const COMMON_NEIGHBORS: Scalar = |context, args| score_link(context, args, Method::CommonNeighbors);
const ADAMIC_ADAR: Scalar = |context, args| score_link(context, args, Method::AdamicAdar);
const RESOURCE_ALLOCATION: Scalar =
    |context, args| score_link(context, args, Method::ResourceAllocation);

/// As in Neo4j GDS, a null node is an error.
const fn link(name: &'static str, body: Scalar) -> Function {
    function(
        name,
        &[Type::NODE, Type::NODE, Type::MAP],
        Type::FLOAT,
        body,
    )
    .optional(1)
    .taking_null()
}

pub static FUNCTIONS: &[Function] = &[
    function("id", &[Type::ELEMENT], Type::INT, |context, args| {
        Ok(Datum::Int(id(context, &args[0])?.1 as i64))
    }),
    function(
        "elementId",
        &[Type::ELEMENT],
        Type::TEXT,
        |context, args| id(context, &args[0]).map(|(kind, id)| format!("{kind}{id}").into()),
    ),
    function("labels", NODE, Type::TEXT.list(), |context, args| {
        if let Some(StandIn::Node { labels, .. }) = StandIn::of(&args[0]) {
            return Ok(labels);
        }
        context.check_exists(&args[0])?;
        let labels = context.graph.labels(args[0].node()?)?;
        Ok(Datum::list(labels.into_iter().map(|label| {
            context.graph.catalog().label_name(label).into()
        })))
    }),
    function("type", EDGE, Type::TEXT, |context, args| {
        if let Some(StandIn::Relationship { type_name, .. }) = StandIn::of(&args[0]) {
            return Ok(Datum::Text(type_name));
        }
        Ok(context
            .graph
            .type_of(args[0].edge()?)
            .map(|known| context.graph.catalog().type_name(known))
            .into())
    }),
    function("startNode", EDGE, Type::NODE, |context, args| {
        ends(context, &args[0]).map(|[start, _]| start)
    }),
    function("endNode", EDGE, Type::NODE, |context, args| {
        ends(context, &args[0]).map(|[_, end]| end)
    }),
    function("properties", OWNER, Type::MAP, |context, args| {
        Ok(Datum::map(context.properties(&args[0])?))
    }),
    function("keys", OWNER, Type::TEXT.list(), |context, args| {
        Ok(Datum::list(
            context
                .properties(&args[0])?
                .into_iter()
                .map(|(key, _)| Datum::Text(key)),
        ))
    }),
    function("length", PATH, Type::INT, |_, args| {
        Ok(args[0].path()?.edges.len().into())
    }),
    function("nodes", PATH, Type::NODE.list(), |_, args| {
        Ok(Datum::list(
            args[0].path()?.nodes.iter().copied().map(Datum::Node),
        ))
    }),
    function("relationships", PATH, Type::EDGE.list(), |_, args| {
        Ok(Datum::list(
            args[0].path()?.edges.iter().copied().map(Datum::Edge),
        ))
    }),
    link("commonNeighbors", COMMON_NEIGHBORS),
    link("adamicAdar", ADAMIC_ADAR),
    link("resourceAllocation", RESOURCE_ALLOCATION),
    link("jaccard", |context, args| {
        score_link(context, args, Method::Jaccard)
    }),
    link("gds.alpha.linkprediction.commonNeighbors", COMMON_NEIGHBORS),
    link("gds.alpha.linkprediction.adamicAdar", ADAMIC_ADAR),
    link(
        "gds.alpha.linkprediction.resourceAllocation",
        RESOURCE_ALLOCATION,
    ),
];

fn ends(context: &Context<'_>, relationship: &Datum) -> Result<[Datum; 2]> {
    if let Some(StandIn::Relationship { ends, .. }) = StandIn::of(relationship) {
        return Ok(ends);
    }
    let edge = context.graph.edge(relationship.edge()?)?;
    Ok([edge.source, edge.target].map(Datum::Node))
}

/// A stable id, and the letter that goes before it in an element id.
fn id(context: &Context<'_>, element: &Datum) -> Result<(char, u64)> {
    match *element {
        Datum::Node(node) => Ok(('n', context.graph.node_id(node)?.0)),
        Datum::Edge(edge) => Ok(('r', context.graph.edge_id(edge)?.0)),
        _ => match StandIn::of(element) {
            Some(StandIn::Node { id, .. }) => Ok(('n', id)),
            Some(StandIn::Relationship { id, .. }) => Ok(('r', id)),
            None => Err(element.is_not("a node or relationship")),
        },
    }
}

pub fn node_of_element_id(text: &str) -> Option<NodeId> {
    let digits = text.strip_prefix('n')?;
    digits
        .parse()
        .ok()
        .filter(|id: &u64| id.to_string() == digits)
        .map(NodeId)
}
