//! Scoring the methods of prediction on known facts that are hidden from them.

use std::collections::{BTreeMap, BTreeSet};

use quipu_engine::{Direction, Node};
use rayon::prelude::*;
use serde::Serialize;

use super::network::Network;
use super::score::Scorer;
use super::{Kind, Material, Method};
use crate::insight::reader::Reader;
use crate::insight::{Date, Entity};
use crate::{Cancel, Error, Result, Snapshot};

/// One in this many of the facts is hidden in a round.
const HIDE_ONE_IN: usize = 5;
/// A round asks about a sample of the actors, if there are more than this.
const MOST_ACTORS: usize = 200;
const TOP: usize = 10;

/// Which facts a backtest hides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holdout {
    /// A fifth of the actors' facts of the kind, drawn anew in each round. Other facts about the
    /// same object go too if they rest only on the same reports.
    Random {
        /// The same seed hides the same facts of the same database.
        seed: u64,
        /// How many times to draw.
        rounds: u32,
    },
    /// Every fact, of any kind, that was first reported on this day or later, or has no date.
    Since(Date),
}

impl Default for Holdout {
    fn default() -> Self {
        Self::Random {
            seed: 1,
            rounds: 10,
        }
    }
}

/// How well each method found the hidden facts.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Backtest {
    /// What was predicted.
    pub kind: Kind,
    /// How many hidden facts were asked for, in all rounds.
    pub asked: u64,
    /// How many of those name something that no visible fact does. Every method misses them.
    pub unknowable: u64,
    /// One for each of [`Method::ALL`], unless nothing was asked.
    pub methods: Vec<MethodScore>,
}

/// One method's result. A hidden fact is ranked among the candidates that the actor has no fact
/// about, and a tie counts as the average over every order of the tied.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MethodScore {
    /// The method.
    pub method: Method,
    /// The share of the hidden facts that it put in its first ten.
    pub hits_at_10: f64,
    /// The mean of 1 / rank.
    pub mean_reciprocal_rank: f64,
}

impl Snapshot {
    /// Hides known facts, and measures how high each method of [`predict`](Self::predict) ranks
    /// them: those of one actor, or of all.
    pub fn backtest(
        &self,
        kind: Kind,
        holdout: Holdout,
        actor: Option<&Entity>,
        cancel: &Cancel,
    ) -> Result<Backtest> {
        let reader = Reader::new(self)?;
        let actor = actor.map(|actor| reader.node_of(actor)).transpose()?;
        let trial = Trial::new(Material::read(&reader, kind)?, actor, cancel);
        let rounds = match holdout {
            Holdout::Since(day) => vec![trial.run(trial.split_at(&reader, day)?)?],
            Holdout::Random { seed, rounds } => {
                let echoes = trial.echoes(&reader)?;
                let mut seeds = fastrand::Rng::with_seed(seed);
                let draws: Vec<_> = (0..rounds).map(|_| seeds.fork()).collect();
                let round = |draw| trial.run(trial.split_at_random(&echoes, draw));
                let all = || draws.into_par_iter().map(round).collect::<Result<_>>();
                self.database.0.threads.run(all)?
            }
        };

        let asked: u64 = rounds.iter().map(|round: &Sums| round.asked).sum();
        let score = |(index, method): (usize, Method)| {
            let sums = rounds.iter().map(|round| round.methods[index]);
            MethodScore {
                method,
                hits_at_10: sums.clone().map(|sum| sum.hits).sum::<f64>() / asked as f64,
                mean_reciprocal_rank: sums.map(|sum| sum.reciprocal).sum::<f64>() / asked as f64,
            }
        };
        let methods = Method::ALL.into_iter().enumerate().filter(|_| asked > 0);
        Ok(Backtest {
            kind,
            asked,
            unknowable: rounds.iter().map(|round| round.unknowable).sum(),
            methods: methods.map(score).collect(),
        })
    }
}

/// What the rounds of a backtest share. Links are known by their index.
pub(super) struct Trial<'a> {
    pub material: Material,
    /// The links from an actor to an entity of the kind.
    questions: Vec<usize>,
    /// Their objects, by actor.
    pub truths: BTreeMap<Node, Vec<Node>>,
    only_actor: Option<Node>,
    cancel: &'a Cancel,
}

/// One round's division of the links.
pub(super) struct Split {
    is_hidden: Vec<bool>,
    asked: Vec<usize>,
}

#[derive(Default)]
struct Sums {
    asked: u64,
    unknowable: u64,
    methods: [Credit; Method::ALL.len()],
}

impl<'a> Trial<'a> {
    pub fn new(material: Material, only_actor: Option<Node>, cancel: &'a Cancel) -> Self {
        let mut questions = Vec::new();
        let mut truths = BTreeMap::<_, Vec<_>>::new();
        for (index, link) in material.links.iter().enumerate() {
            let [subject, object] = link.ends;
            if material.is_actor[subject as usize]
                && material.of_kind.binary_search(&object).is_ok()
            {
                questions.push(index);
                truths.entry(subject).or_default().push(object);
            }
        }
        Self {
            material,
            questions,
            truths,
            only_actor,
            cancel,
        }
    }

    fn split_at(&self, reader: &Reader, day: Date) -> Result<Split> {
        let links = self.material.links.iter();
        let days = links.map(|link| Ok(reader.support(link.edge)?.first_seen));
        let days: Vec<_> = days.collect::<Result<_>>()?;
        let is_hidden = |seen: &Option<Date>| seen.is_none_or(|seen| seen >= day);
        let later = self
            .questions
            .iter()
            .filter(|&&link| days[link] >= Some(day));
        Ok(Split {
            is_hidden: days.iter().map(is_hidden).collect(),
            asked: later.copied().collect(),
        })
    }

    pub fn split_at_random(&self, echoes: &Echoes, mut draw: fastrand::Rng) -> Split {
        let mut asked = self.questions.clone();
        draw.shuffle(&mut asked);
        asked.truncate(asked.len().div_ceil(HIDE_ONE_IN));
        let mut is_hidden = vec![false; self.material.links.len()];
        for link in &asked {
            let echoes = echoes.get(link).into_iter().flatten();
            echoes.chain([link]).for_each(|&one| is_hidden[one] = true);
        }
        Split { is_hidden, asked }
    }

    /// "A attacked banks with M" gives two facts, and either gives the other away.
    pub fn echoes(&self, reader: &Reader) -> Result<Echoes> {
        let mut reports_of = BTreeMap::<[Node; 2], BTreeSet<Node>>::new();
        let mut imported = BTreeSet::new();
        for &object in &self.material.of_kind {
            for claim in reader.claims(object, Direction::In)? {
                let ends = [claim.other, object];
                // An import is a whole catalogue, whose facts stand apart.
                if reader.is(claim.report, "Report")? {
                    reports_of.entry(ends).or_default().insert(claim.report);
                } else {
                    imported.insert(ends);
                }
            }
        }
        let mut by_object = BTreeMap::<Node, Vec<_>>::new();
        for (index, link) in self.material.links.iter().enumerate() {
            if let Some(reports) = reports_of.get(&link.ends)
                && !imported.contains(&link.ends)
            {
                by_object
                    .entry(link.ends[1])
                    .or_default()
                    .push((index, reports));
            }
        }
        let echoes_of = |&question: &usize| {
            let ends = self.material.links[question].ends;
            let reports = reports_of.get(&ends)?;
            let siblings = by_object.get(&ends[1])?.iter();
            let echoes = siblings.filter(|sibling| sibling.1.is_subset(reports));
            Some((question, echoes.map(|sibling| sibling.0).collect()))
        };
        Ok(self.questions.iter().filter_map(echoes_of).collect())
    }

    /// What a round may see, and the objects that it hides from each actor.
    pub fn pose(
        &self,
        Split { is_hidden, asked }: Split,
    ) -> (Network<'_>, BTreeMap<Node, Vec<Node>>) {
        let Material {
            links, is_actor, ..
        } = &self.material;
        let visible = links.iter().zip(&is_hidden).filter(|link| !link.1);
        let network = Network::new(visible.map(|link| link.0.ends), is_actor);
        let mut answers = BTreeMap::<Node, Vec<Node>>::new();
        // Nobody could have asked about an actor of whom nothing was known.
        for [actor, object] in asked.into_iter().map(|link| links[link].ends) {
            if network.degree(actor) > 0 && self.only_actor.is_none_or(|only| only == actor) {
                answers.entry(actor).or_default().push(object);
            }
        }
        (network, answers)
    }

    fn run(&self, split: Split) -> Result<Sums> {
        let (network, answers) = self.pose(split);
        let mut scorer = Scorer::new(&network, &self.material);
        let step = answers.len().div_ceil(MOST_ACTORS).max(1);
        let mut sums = Sums::default();
        for (actor, objects) in answers.into_iter().skip(step / 2).step_by(step) {
            if self.cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            let places: Vec<_> = objects
                .iter()
                .filter_map(|&one| scorer.place(one))
                .collect();
            sums.asked += objects.len() as u64;
            sums.unknowable += (objects.len() - places.len()) as u64;
            let assessment = scorer.assess(actor);
            for (method, sum) in Method::ALL.into_iter().zip(&mut sums.methods) {
                let mut scores = scorer.scores(&assessment, method);
                let hidden: Vec<_> = places.iter().map(|&place| scores[place]).collect();
                // A right answer does not compete with another, whether that is known or hidden.
                let truths = self.truths[&actor].iter();
                for place in truths.filter_map(|&truth| scorer.place(truth)) {
                    scores[place] = f64::NEG_INFINITY;
                }
                hidden.into_iter().for_each(|score| sum.add(score, &scores));
            }
        }
        Ok(sums)
    }
}

/// For a link that may be asked for, the links to its object that rest on no other report.
type Echoes = BTreeMap<usize, Vec<usize>>;

#[derive(Clone, Copy, Default)]
struct Credit {
    hits: f64,
    reciprocal: f64,
}

impl Credit {
    /// Adds what a right answer with this score earns among its rivals.
    fn add(&mut self, score: f64, rivals: &[f64]) {
        // Sums of the same terms in another order are a tie too.
        let slack = score.abs() * 1e-12;
        let above = rivals.iter().filter(|&&one| one > score + slack).count();
        let not_below = rivals.iter().filter(|&&one| one >= score - slack).count();
        let ranks = above + 1..not_below + 2;
        let count = ranks.len() as f64;
        self.hits += ranks.clone().take_while(|&rank| rank <= TOP).count() as f64 / count;
        self.reciprocal += ranks.map(|rank| (rank as f64).recip()).sum::<f64>() / count;
    }
}

#[cfg(test)]
mod tests {
    use super::Credit;

    #[test]
    fn a_tie_earns_the_average_of_its_ranks() {
        let mut credit = Credit::default();
        let rivals = [[2.0; 8].as_slice(), &[1.0; 3], &[0.0, f64::NEG_INFINITY]].concat();
        credit.add(1.0, &rivals);
        let reciprocal = (1.0 / 9.0 + 1.0 / 10.0 + 1.0 / 11.0 + 1.0 / 12.0) / 4.0;
        assert_eq!(credit.hits, 0.5);
        assert!((credit.reciprocal - reciprocal).abs() < 1e-12);
    }
}
