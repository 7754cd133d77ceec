//! Fits the blend's weights, by the likelihood of the facts that backtests hide.
//!
//! `docs/prediction.md` gives the commands. Only every other actor is fitted to, with other random
//! draws than a backtest's default; the rest show how well the weights carry over.

use std::array::from_fn;

use quipu_engine::Node;

use super::backtest::Trial;
use super::score::{Scorer, Weights};
use super::{Kind, Material, Method};
use crate::insight::reader::Reader;
use crate::{Cancel, Database, Result, Snapshot};

const SEED: u64 = 1000;
const ROUNDS: usize = 5;
const SIGNALS: usize = 6;

type Vector = [f64; SIGNALS];

fn named(
    [
        popularity,
        unclaimed,
        other_links,
        overlap,
        resemblance,
        peers,
    ]: Vector,
) -> Weights {
    Weights {
        popularity,
        unclaimed,
        other_links,
        overlap,
        resemblance,
        peers,
    }
}

/// The signals of the facts that one round hid from one actor, and of the wrong answers.
struct Question {
    right: Vec<Vector>,
    wrong: Vec<Vector>,
}

/// The questions of the actors to fit to, and those of the others.
fn questions(graph: &Snapshot, kinds: &[Kind]) -> Result<[Vec<Question>; 2]> {
    let (reader, cancel) = (Reader::new(graph)?, Cancel::default());
    let actors = reader.labelled(&["ThreatActor"])?;
    let (mut halves, mut seeds) = ([Vec::new(), Vec::new()], fastrand::Rng::with_seed(SEED));
    for &kind in kinds {
        let trial = Trial::new(Material::read(&reader, kind)?, None, &cancel);
        let echoes = trial.echoes(&reader)?;
        for _ in 0..ROUNDS {
            let (network, answers) = trial.pose(trial.split_at_random(&echoes, seeds.fork()));
            // With a weight of 1 on one signal and 0 on the rest, the blend is that signal.
            let mut scorers: [Scorer; SIGNALS] = from_fn(|signal| {
                let weights = named(from_fn(|other| f64::from(other == signal)));
                Scorer::with_weights(&network, &trial.material, weights)
            });
            for (actor, hidden) in answers {
                let assessment = scorers[0].assess(actor);
                let columns = scorers
                    .each_ref()
                    .map(|one| one.scores(&assessment, Method::Blend));
                let signals_of = |is_chosen: &dyn Fn(&Node) -> bool| {
                    let places = scorers[0].candidates.iter().enumerate();
                    let chosen = places.filter(|(_, node)| is_chosen(node));
                    chosen
                        .map(|(place, _)| from_fn(|signal| columns[signal][place]))
                        .collect()
                };
                halves[actors.rank(actor) as usize % 2].push(Question {
                    right: signals_of(&|node| hidden.contains(node)),
                    wrong: signals_of(&|node| !trial.truths[&actor].contains(node)),
                });
            }
        }
    }
    Ok(halves)
}

/// Sums over some candidates of 1, the signals and their products, each times the candidate's odds.
#[derive(Clone, Copy, Default)]
struct Moments(f64, Vector, [Vector; SIGNALS]);

impl Moments {
    fn add(&mut self, signals: &Vector, weights: &Vector) {
        let odds = dot(signals, weights).exp();
        self.0 += odds;
        for (row, signal) in signals.iter().enumerate() {
            self.1[row] += odds * signal;
            for (sum, other) in self.2[row].iter_mut().zip(signals) {
                *sum += odds * signal * other;
            }
        }
    }
}

fn dot(a: &Vector, b: &Vector) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The mean log-likelihood of a right answer among the wrong ones, with its slope and curvature.
fn likelihood(questions: &[Question], weights: &Vector) -> (f64, Vector, [Vector; SIGNALS]) {
    let count = questions.iter().map(|one| one.right.len()).sum::<usize>() as f64;
    let Moments(mut value, mut slope, mut curvature) = Moments::default();
    for question in questions {
        let mut rivals = Moments::default();
        question
            .wrong
            .iter()
            .for_each(|one| rivals.add(one, weights));
        for right in &question.right {
            let mut all = rivals;
            all.add(right, weights);
            let mean = all.1.map(|sum| sum / all.0);
            value += (dot(right, weights) - all.0.ln()) / count;
            for row in 0..SIGNALS {
                slope[row] += (right[row] - mean[row]) / count;
                for column in 0..SIGNALS {
                    let covariance = all.2[row][column] / all.0 - mean[row] * mean[column];
                    curvature[row][column] += covariance / count;
                }
            }
        }
    }
    (value, slope, curvature)
}

/// The likeliest weights, by damped Newton steps from zero. The likelihood is concave.
fn fit(questions: &[Question]) -> Vector {
    let mut weights = [0.0; SIGNALS];
    for _ in 0..100 {
        let (_, slope, curvature) = likelihood(questions, &weights);
        // Gauss and Seidel's method solves curvature × step = slope.
        let mut step = [0.0; SIGNALS];
        for row in (0..SIGNALS).cycle().take(10_000) {
            step[row] += (slope[row] - dot(&curvature[row], &step)) / curvature[row][row];
        }
        let distance = dot(&slope, &step).sqrt();
        weights = from_fn(|at| weights[at] + step[at] / (1.0 + distance));
        if distance < 1e-3 {
            return weights;
        }
    }
    panic!("the weights do not settle: {weights:?}");
}

/// Prints the weights that suit the database in `QUIPU_DB`, and holds the built-in ones to them.
fn refit(kinds: &[Kind]) -> Result<()> {
    let path = std::env::var_os("QUIPU_DB").expect("QUIPU_DB names the database to fit to");
    let [seen, unseen] = questions(&Database::open(path)?.snapshot()?, kinds)?;
    let fitted = fit(&seen);
    let Weights {
        popularity,
        unclaimed,
        other_links,
        overlap,
        resemblance,
        peers,
    } = Weights::of(kinds[0]);
    let built_in = [
        popularity,
        unclaimed,
        other_links,
        overlap,
        resemblance,
        peers,
    ];
    let [found, ours] = [fitted, built_in].map(|weights| likelihood(&unseen, &weights).0);
    println!("{:.2?}", named(fitted));
    println!("Log-likelihood on the other actors: {found:.3}, and {ours:.3} as built in");
    assert!(ours > found - 0.05, "the built-in weights are out of date");
    Ok(())
}

#[test]
#[ignore = "needs ATT&CK in QUIPU_DB"]
fn attack_software() -> Result<()> {
    refit(&[Kind::Software])
}

#[test]
#[ignore = "needs ATT&CK in QUIPU_DB"]
fn attack_techniques() -> Result<()> {
    refit(&[Kind::Techniques])
}

#[test]
#[ignore = "needs real reports in QUIPU_DB"]
fn victims() -> Result<()> {
    refit(&[Kind::Targets, Kind::Locations])
}

#[test]
fn the_weights_that_chose_the_answers_are_found_again() {
    let (truth, mut random) = (
        [1.0, -2.0, 0.0, 3.0, 0.5, -1.0],
        fastrand::Rng::with_seed(1),
    );
    let question = |_| {
        let mut wrong: Vec<Vector> = (0..5).map(|_| from_fn(|_| random.f64())).collect();
        // The highest score with Gumbel's noise on it is a draw by the odds.
        let noisy = wrong
            .iter()
            .map(|one| dot(one, &truth) - (-random.f64().ln()).ln());
        let (chosen, _) = noisy
            .enumerate()
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .unwrap();
        let right = vec![wrong.swap_remove(chosen)];
        Question { right, wrong }
    };
    let fitted = fit(&Vec::from_iter((0..3000).map(question)));
    assert!(
        fitted.iter().zip(truth).all(|(a, b)| (a - b).abs() < 0.3),
        "{fitted:?}"
    );
}
