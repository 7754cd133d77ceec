//! The `predict` command, and its backtest.

use std::io;

use anyhow::{Result, bail};
use clap::Args;
use quipu::insight::{Entity, Holdout, Kind, Method, MethodScore, Peer, Period, Prediction};
use serde::Serialize;

use super::options::{FormatArg, one_of};
use super::{Asker, abridged, cell, list_cell, score_cell};
use crate::output::{Format, Printer};
use crate::terminal::{self, counted};

/// The most shared nodes that a reason names.
const SHARED: usize = 4;

#[derive(Args)]
pub struct PredictArgs {
    /// The actor, by any name or alias
    #[arg(required_unless_present = "backtest")]
    actor: Vec<String>,
    /// What to predict; software is malware and tools together
    #[arg(long, default_value = "targets", ignore_case = true, value_parser = one_of(&Kind::ALL, Into::into))]
    kind: Kind,
    /// How to score the candidates
    #[arg(long, default_value = "blend", ignore_case = true, value_parser = one_of(&Method::ALL, Into::into))]
    method: Method,
    /// The most predictions
    #[arg(long, default_value_t = 10, value_name = "N")]
    limit: usize,
    #[command(flatten)]
    format: FormatArg,
    /// Hide known facts, of the actor or of all, and score each method on finding them
    #[arg(long, conflicts_with_all = ["method", "limit"], help_heading = "Backtest")]
    backtest: bool,
    /// Hide all that was first reported on this day or later [default: a fifth, at random]
    #[arg(long, value_name = "DATE", requires = "backtest", conflicts_with_all = ["seed", "rounds"], help_heading = "Backtest")]
    since: Option<Period>,
    /// The seed of the random choice
    #[arg(
        long,
        default_value_t = 1,
        value_name = "N",
        requires = "backtest",
        help_heading = "Backtest"
    )]
    seed: u64,
    /// How many times to hide a random fifth
    #[arg(long, default_value_t = 10, value_name = "N", value_parser = 1..=1000, requires = "backtest", help_heading = "Backtest")]
    rounds: i64,
}

pub fn run(args: PredictArgs, asker: &Asker) -> Result<()> {
    let format = asker.format(&args.format);
    let graph = &asker.graph;
    let named = || graph.entity_named(&args.actor.join(" "), Some("ThreatActor"));
    if args.backtest {
        let actor = (!args.actor.is_empty()).then(named).transpose()?;
        return backtest(&args, actor.as_ref(), asker, format);
    }
    let actor = named()?;
    let predictions = graph.predict(&actor, args.kind, args.method, args.limit)?;
    if predictions.is_empty() && args.limit > 0 {
        let kind: &str = args.kind.into();
        let name = actor.name;
        terminal::note(format_args!(
            "The graph suggests no {kind} that are new to {name}."
        ));
    }
    Ok(print(&predictions, args.kind, format)?)
}

fn print(predictions: &[Prediction], kind: Kind, format: Format) -> io::Result<()> {
    if format == Format::Table {
        let cells = |one: &Prediction| {
            [
                one.entity.to_string().into(),
                score_cell(one.score, format),
                reasons(one).into(),
            ]
        };
        let columns = [kind.into(), "score", "because"];
        return Printer::print_records(format, columns, predictions, cells);
    }
    let columns = [
        "label",
        "name",
        "title",
        "score",
        "shared",
        "similar_actors",
        "resembles",
        "actors",
    ];
    Printer::print_records(format, columns, predictions, |one| {
        let peers: Vec<_> = one.similar_actors.iter().map(|peer| &peer.name).collect();
        [
            one.entity.label.as_str().into(),
            one.entity.name.as_str().into(),
            cell(one.entity.title.as_ref()),
            one.score.into(),
            list_cell(&one.shared, format),
            list_cell(&peers, format),
            cell(one.resembles.as_ref()),
            one.actors.into(),
        ]
    })
}

fn reasons(prediction: &Prediction) -> String {
    let Prediction {
        shared,
        similar_actors,
        resembles,
        actors,
        ..
    } = prediction;
    let holders = match (actors, similar_actors.first()) {
        (0, _) => "no actor is known for it".to_owned(),
        (_, None) => format!("known for {}", counted(*actors, "actor")),
        (_, Some(Peer { name, shared, .. })) => {
            let among = (*actors > 1).then(|| format!("{actors} actors, among them "));
            format!(
                "known for {}{name} (in common: {})",
                among.unwrap_or_default(),
                shared.join(", ")
            )
        }
    };
    let parts = [
        (!shared.is_empty()).then(|| format!("shares {}", abridged(shared, SHARED))),
        resembles.as_ref().map(|own| format!("is like {own}")),
        Some(holders),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// A method's result, with the size of the test.
#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    score: &'a MethodScore,
    asked: u64,
}

fn backtest(
    args: &PredictArgs,
    actor: Option<&Entity>,
    asker: &Asker,
    format: Format,
) -> Result<()> {
    let (seed, rounds) = (args.seed, args.rounds as u32);
    let holdout = match args.since {
        Some(period) => Holdout::Since(period.first),
        None => Holdout::Random { seed, rounds },
    };
    let result = asker
        .graph
        .backtest(args.kind, holdout, actor, &asker.cancel)?;
    let kind: &str = args.kind.into();
    let hidden = match holdout {
        Holdout::Since(day) => format!("hidden as first reported on {day} or later"),
        Holdout::Random { .. } => format!("hidden at random in {}", counted(rounds, "round")),
    };
    if result.asked == 0 {
        bail!(
            "there is nothing to test: no facts about the {kind} of a known actor can be {hidden}; --kind chooses others"
        );
    }
    terminal::note(format_args!(
        "Asked for {} about {kind}, {hidden}. {} named something otherwise unknown, which every method misses.",
        counted(result.asked, "fact"),
        result.unknowable,
    ));
    let asked = result.asked;
    let lines: Vec<_> = result
        .methods
        .iter()
        .map(|score| Line { score, asked })
        .collect();
    let columns = ["method", "hits_at_10", "mean_reciprocal_rank"];
    Ok(Printer::print_records(
        format,
        columns,
        &lines,
        |Line { score, .. }| {
            [
                <&str>::from(score.method).into(),
                score_cell(score.hits_at_10, format),
                score_cell(score.mean_reciprocal_rank, format),
            ]
        },
    )?)
}
