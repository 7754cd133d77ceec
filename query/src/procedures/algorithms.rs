//! The store's graph algorithms, as procedures and functions.

use std::sync::Arc;

use quipu_engine::Node;
use quipu_engine::algo::{self, Candidate, Links, Louvain, Method, PageRank, PerNode, Search};

use super::config::{BOUNDS, Config};
use super::{Invocation, Procedure};
use crate::error::{Error, Result};
use crate::exec::{Column, Context};
use crate::ir::Type;
use crate::value::{Datum, Key};

const NODE: (&str, Type) = ("node", Type::NODE);
const SCORE: (&str, Type) = ("score", Type::FLOAT);

pub(super) fn procedures() -> impl Iterator<Item = Procedure> {
    let candidates = [NODE, SCORE, ("via", Type::NODE.list())];
    let all = [
        Procedure::native("pageRank", &[], &[NODE, SCORE], page_rank),
        Procedure::native("predictLinks", &[NODE], &candidates, |call| {
            search(call, Method::AdamicAdar, |links, node, search| {
                links.predict(node, search)
            })
        }),
        Procedure::native("similarNodes", &[NODE], &candidates, |call| {
            search(call, Method::Jaccard, |links, node, search| {
                links.similar(node, search)
            })
        }),
        Procedure::native(
            "connectedComponents",
            &[],
            &[NODE, ("component", Type::INT)],
            |call| {
                let config = Config::new(call.arguments.first(), &[&BOUNDS])?;
                let bounded = config.bounded_graph(call.context)?;
                Ok(numbered(algo::connected_components(
                    bounded.as_deref().unwrap_or(call.context.graph),
                    &config.scope(call.context)?,
                )?))
            },
        ),
        Procedure::native("louvain", &[], &[NODE, ("community", Type::INT)], louvain),
    ];
    all.into_iter().map(Procedure::with_options)
}

fn numbered(groups: PerNode<u32>) -> Vec<Column> {
    vec![
        Column::Nodes(groups.nodes),
        Column::Ints(groups.values.into_iter().map(i64::from).collect()),
    ]
}

fn page_rank(
    Invocation {
        context, arguments, ..
    }: &Invocation<'_, '_>,
) -> Result<Vec<Column>> {
    let config = Config::new(
        arguments.first(),
        &[
            &[
                "dampingFactor",
                "maxIterations",
                "tolerance",
                "weight",
                "sourceNodes",
            ],
            &BOUNDS,
        ],
    )?;
    let usual = PageRank::default();
    let options = PageRank {
        damping_factor: config
            .get("dampingFactor", Datum::number)?
            .unwrap_or(usual.damping_factor),
        max_iterations: config
            .count("maxIterations")?
            .unwrap_or(usual.max_iterations),
        tolerance: config
            .get("tolerance", Datum::number)?
            .unwrap_or(usual.tolerance),
        weight: config.weight(context)?,
        sources: config.nodes("sourceNodes")?,
    };
    let bounded = config.bounded_graph(context)?;
    let graph = bounded.as_deref().unwrap_or(context.graph);
    let ranks = algo::page_rank(graph, &config.scope(context)?, &options)?;
    Ok(vec![
        Column::Nodes(ranks.nodes),
        Column::Floats(ranks.values),
    ])
}

fn louvain(
    Invocation {
        context, arguments, ..
    }: &Invocation<'_, '_>,
) -> Result<Vec<Column>> {
    let config = Config::new(
        arguments.first(),
        &[
            &["maxLevels", "maxIterations", "tolerance", "weight"],
            &BOUNDS,
        ],
    )?;
    let usual = Louvain::default();
    let options = Louvain {
        max_levels: config.count("maxLevels")?.unwrap_or(usual.max_levels),
        max_iterations: config
            .count("maxIterations")?
            .unwrap_or(usual.max_iterations),
        tolerance: config
            .get("tolerance", Datum::number)?
            .unwrap_or(usual.tolerance),
        weight: config.weight(context)?,
    };
    let bounded = config.bounded_graph(context)?;
    Ok(numbered(algo::louvain(
        bounded.as_deref().unwrap_or(context.graph),
        &config.scope(context)?,
        &options,
    )?))
}

/// The scorer for a map of options, which is made once and serves every row.
fn links<'a>(
    context: &Context<'a>,
    options: Option<&Datum>,
    own: &[&[&'static str]],
) -> Result<Arc<Links<'a>>> {
    context
        .links
        .get(Key(options.cloned().unwrap_or_default()), || {
            Ok(Links::new(
                context.graph,
                &Config::new(options, own)?.scope(context)?,
            )?)
        })
}

type Finder = fn(&Links<'_>, Node, &Search) -> quipu_engine::Result<Vec<Candidate>>;

fn search(
    Invocation {
        context,
        arguments,
        wanted,
    }: &Invocation<'_, '_>,
    usual: Method,
    find: Finder,
) -> Result<Vec<Column>> {
    const OPTIONS: &[&[&str]] = &[&["label", "method", "limit"], &BOUNDS];
    let config = Config::new(arguments.get(1), OPTIONS)?;
    let mut labels = config.labels("label", context)?;
    if labels.len() > 1 {
        return Err(Error::argument("label: it takes one label"));
    }
    let search = Search {
        label: labels.pop(),
        method: config.method()?.unwrap_or(usual),
        via: wanted[2],
    };
    let mut found = match (&arguments[0], config.bounded_graph(context)?) {
        (Datum::Null, _) => Vec::new(),
        (node, Some(bounded)) => {
            let links = Links::new(&bounded, &config.scope(context)?)?;
            find(&links, node.node()?, &search)?
        }
        (node, None) => find(
            &*links(context, arguments.get(1), OPTIONS)?,
            node.node()?,
            &search,
        )?,
    };
    found.truncate(config.count("limit")?.unwrap_or(usize::MAX));
    let via = |candidate: &Candidate| Datum::list(candidate.via.iter().copied().map(Datum::Node));
    Ok(vec![
        Column::Nodes(found.iter().map(|candidate| candidate.node).collect()),
        Column::Floats(found.iter().map(|candidate| candidate.score).collect()),
        Column::Any(found.iter().filter(|_| search.via).map(via).collect()),
    ])
}

/// `commonNeighbors(a, b, options)` and its kin.
pub fn score_link(context: &Context<'_>, arguments: &[Datum], method: Method) -> Result<Datum> {
    let (a, b) = (arguments[0].node()?, arguments[1].node()?);
    Ok(links(context, arguments.get(2), &[])?
        .score(a, b, method)?
        .into())
}
