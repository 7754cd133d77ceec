//! Chooses where a pattern starts and the order of its hops.
//!
//! From each possible start it takes, again and again, the move that leaves the fewest rows, and it
//! keeps the start whose moves cost least in all.

use super::Planner;
use super::demand::Need;
use super::estimate::{lookups, paths, selectivity};
use crate::error::Result;
use crate::ir::{Lookup, Pattern, Rows, Slot, Slots};

/// The most starts that are tried, which keeps planning a long pattern quick.
const MAX_STARTS: usize = 8;
/// A look-up that gives no more rows than this may be made before its node is reached by a hop.
const FEW_ROWS: f64 = 1.5;
/// With more groups than this, finding a row's group mostly misses the processor's cache.
const GROUPS_IN_CACHE: f64 = 50_000.0;

#[derive(Clone, Copy)]
pub(super) enum Move {
    /// A node, and the look-up to find it by.
    Scan(Slot, Option<usize>),
    Follow {
        hop: usize,
        backwards: bool,
    },
}

/// A way to find a node, offered by one of the pattern's filters.
pub(super) struct Access {
    pub node: Slot,
    pub filter: usize,
    pub lookup: Lookup,
    needs: Slots,
    rows: f64,
}

struct NodeFacts {
    slot: Slot,
    labelled: bool,
    population: f64,
    /// The share of the population that its own tests keep.
    passing: f64,
    /// Whether a hop that ends here can be counted and not followed.
    countable: bool,
}

/// A hop in one direction.
struct Way {
    hop: usize,
    backwards: bool,
    from: usize,
    to: usize,
    edges: f64,
    sources: f64,
    /// The share of edges that the hop's own tests keep.
    passing: f64,
}

struct Search<'a> {
    pattern: &'a Pattern,
    nodes: Vec<NodeFacts>,
    ways: Vec<Way>,
    accesses: &'a [Access],
    /// The nodes that the rows are then grouped by.
    keys: Slots,
}

/// A move, the rows that it leaves for each one that it takes, and its work for each.
struct Choice {
    step: Move,
    growth: f64,
    work: f64,
}

impl Planner<'_> {
    pub(super) fn accesses(&self, pattern: &Pattern) -> Result<Vec<Access>> {
        let mut accesses = Vec::new();
        for (filter, test) in pattern.filters.iter().enumerate().filter(|_| self.optimise) {
            for (node, lookup) in
                lookups(test, &pattern.hops).filter(|(node, _)| pattern.nodes.contains(node))
            {
                let rows = self.lookup_rows(&lookup, self.population(self.labels_of(node))?);
                accesses.push(Access {
                    node,
                    filter,
                    needs: lookup.value.slots(),
                    lookup,
                    rows,
                });
            }
        }
        Ok(accesses)
    }

    fn labels_of(&self, node: Slot) -> &[smol_str::SmolStr] {
        self.labels.get(&node).map_or(&[], Vec::as_slice)
    }

    /// The moves, and about how many rows they handle in all.
    pub(super) fn order(
        &self,
        pattern: &Pattern,
        accesses: &[Access],
        need: &Need,
    ) -> Result<(Vec<Move>, f64)> {
        if !self.optimise {
            return Ok((as_written(pattern), 0.0));
        }
        let search = self.survey(pattern, accesses, need)?;
        let start = State::new(&search);
        let mut firsts = start.choices(&search, true);
        firsts.sort_by(|a, b| a.growth.total_cmp(&b.growth));
        let finished = firsts
            .into_iter()
            .take(MAX_STARTS)
            .map(|first| start.clone().finish(&search, first));
        Ok(finished
            .min_by(|a, b| a.cost.total_cmp(&b.cost))
            .map_or((Vec::new(), 0.0), |best| (best.moves, best.cost)))
    }

    fn survey<'a>(
        &self,
        pattern: &'a Pattern,
        accesses: &'a [Access],
        need: &Need,
    ) -> Result<Search<'a>> {
        let tests: Vec<_> = pattern
            .filters
            .iter()
            .filter(|test| test.as_label_test().is_none())
            .map(|test| (test.slots(), test))
            .collect();
        let passing = |slot| -> f64 {
            let own = tests
                .iter()
                .filter(|(slots, _)| slots.len() == 1 && slots.contains(&slot));
            own.map(|(_, test)| selectivity(test)).product()
        };
        let mut read = need.values.clone();
        tests
            .iter()
            .filter(|(slots, _)| slots.len() > 1)
            .for_each(|(slots, _)| read.extend(slots));
        pattern
            .paths
            .iter()
            .for_each(|(_, path)| path.add_slots(&mut read));

        let ends = || pattern.hops.iter().flat_map(|hop| [hop.leg.from, hop.to]);
        let slots: Slots = ends().chain(pattern.nodes.iter().copied()).collect();
        let mut nodes = Vec::new();
        for &slot in &slots {
            let population = self.population(self.labels_of(slot))?;
            let found = accesses
                .iter()
                .filter(|access| access.node == slot && access.needs.is_empty());
            let passing = found
                .map(|access| access.rows / population)
                .fold(passing(slot), f64::min);
            let countable = need.rows != Rows::Each
                && !read.contains(&slot)
                && ends().filter(|&end| end == slot).count() == 1;
            nodes.push(NodeFacts {
                slot,
                labelled: !self.labels_of(slot).is_empty(),
                population,
                passing,
                countable,
            });
        }
        let index = |slot| nodes.partition_point(|node| node.slot < slot);
        let mut ways = Vec::new();
        for (number, hop) in pattern.hops.iter().enumerate() {
            for backwards in [false, true] {
                let (leg, to) = hop.followed(backwards);
                let (edges, sources) = self.edges_and_sources(&leg);
                ways.push(Way {
                    hop: number,
                    backwards,
                    from: index(leg.from),
                    to: index(to),
                    edges,
                    sources,
                    passing: passing(leg.edge),
                });
            }
        }
        for way in &ways {
            let hop = &pattern.hops[way.hop];
            nodes[way.to].countable &=
                hop.length.is_none() && way.passing == 1.0 && !read.contains(&hop.leg.edge);
        }
        let keys = need
            .grouped_by
            .iter()
            .flatten()
            .copied()
            .filter(|key| pattern.nodes.contains(key))
            .collect();
        Ok(Search {
            pattern,
            nodes,
            ways,
            accesses,
            keys,
        })
    }
}

/// Scans each node that no hop reaches, from left to right, with shortest paths last.
fn as_written(pattern: &Pattern) -> Vec<Move> {
    let mut pending = pattern.nodes.clone();
    let mut moves = Vec::new();
    let (plain, shortest): (Vec<_>, Vec<_>) = pattern
        .hops
        .iter()
        .enumerate()
        .partition(|(_, hop)| hop.shortest.is_none());
    for (number, hop) in plain {
        moves.extend(
            pending
                .contains(&hop.leg.from)
                .then_some(Move::Scan(hop.leg.from, None)),
        );
        pending.retain(|&node| node != hop.leg.from && node != hop.to);
        moves.push(Move::Follow {
            hop: number,
            backwards: false,
        });
    }
    moves.extend(pending.into_iter().map(|node| Move::Scan(node, None)));
    moves.extend(shortest.into_iter().map(|(hop, _)| Move::Follow {
        hop,
        backwards: false,
    }));
    moves
}

#[derive(Clone)]
struct State {
    moves: Vec<Move>,
    /// For each node: after how many moves it was bound, and whether by a plain scan.
    bound: Vec<Option<(usize, bool)>>,
    followed: Vec<bool>,
    /// The pattern's slots that have no value yet.
    pending: Slots,
    rows: f64,
    cost: f64,
}

impl State {
    fn new(search: &Search<'_>) -> State {
        let Pattern {
            nodes, hops, paths, ..
        } = search.pattern;
        let others = hops
            .iter()
            .map(|hop| hop.leg.edge)
            .chain(paths.iter().map(|path| path.0));
        State {
            moves: Vec::new(),
            bound: search
                .nodes
                .iter()
                .map(|node| (!nodes.contains(&node.slot)).then_some((0, false)))
                .collect(),
            followed: vec![false; hops.len()],
            pending: others.chain(nodes.iter().copied()).collect(),
            rows: 1.0,
            cost: 0.0,
        }
    }

    fn finish(mut self, search: &Search<'_>, first: Choice) -> State {
        let mut next = Some(first);
        while let Some(Choice { step, growth, work }) = next {
            self.cost += self.rows * (work + growth);
            self.rows *= growth;
            self.moves.push(step);
            let (node, scanned) = match step {
                Move::Scan(node, lookup) => (node, lookup.is_none()),
                Move::Follow { hop, backwards } => {
                    self.followed[hop] = true;
                    self.pending.remove(&search.pattern.hops[hop].leg.edge);
                    let way = &search.ways[2 * hop + usize::from(backwards)];
                    // Only the nodes that have edges are left of a scan.
                    self.bound[way.from] = self.bound[way.from].map(|(since, _)| (since, false));
                    (search.nodes[way.to].slot, false)
                }
            };
            self.pending.remove(&node);
            self.bound[search.nodes.partition_point(|known| known.slot < node)]
                .get_or_insert((self.moves.len(), scanned));
            next = self
                .choices(search, false)
                .into_iter()
                .min_by(|a, b| a.growth.total_cmp(&b.growth));
        }
        // Rows that come in the order of a key are grouped without a table.
        if !matches!(self.moves[0], Move::Scan(node, _) if search.keys.contains(&node)) {
            let keys = search
                .nodes
                .iter()
                .filter(|node| search.keys.contains(&node.slot));
            let groups = keys
                .map(|node| node.population * node.passing)
                .product::<f64>()
                .min(self.rows);
            self.cost += self.rows * if groups > GROUPS_IN_CACHE { 6.0 } else { 1.0 };
        }
        self
    }

    /// The moves that can come next. Shortest paths wait until all else is bound, since their tests
    /// may read any of it.
    fn choices(&self, search: &Search<'_>, first: bool) -> Vec<Choice> {
        let shortest = |way: &&Way| search.pattern.hops[way.hop].shortest.is_some();
        let open = || search.ways.iter().filter(|way| !self.followed[way.hop]);
        let mut choices: Vec<_> = open()
            .filter(|way| !shortest(way))
            .filter_map(|way| self.follow(search, way))
            .collect();
        let stuck = choices.is_empty();
        for (index, node) in search
            .nodes
            .iter()
            .enumerate()
            .filter(|(index, _)| self.bound[*index].is_none())
        {
            let scan = self.scan(search, node);
            let mut arrivals = open().filter(|way| way.to == index).peekable();
            // One search from the near end finds all the far ends of a shortest path.
            let searched = arrivals.peek().is_some()
                && arrivals.all(|way| shortest(&way) && self.bound[way.from].is_some());
            if scan.growth <= FEW_ROWS
                || (stuck || first && self.bound.iter().all(Option::is_none)) && !searched
            {
                choices.push(scan);
            }
        }
        if choices.is_empty() {
            choices.extend(open().filter_map(|way| self.follow(search, way)));
        }
        choices
    }

    fn scan(&self, search: &Search<'_>, node: &NodeFacts) -> Choice {
        let usable = search.accesses.iter().enumerate().filter(|(_, access)| {
            access.node == node.slot && access.needs.is_disjoint(&self.pending)
        });
        let kept = node.population * node.passing;
        match usable.min_by(|a, b| a.1.rows.total_cmp(&b.1.rows)) {
            Some((index, access)) => Choice {
                step: Move::Scan(node.slot, Some(index)),
                growth: access.rows.min(kept.max(1.0)),
                work: 10.0 + access.rows,
            },
            None => Choice {
                step: Move::Scan(node.slot, None),
                growth: kept.max(2.0),
                work: node.population * if node.passing < 1.0 { 1.0 } else { 0.1 },
            },
        }
    }

    fn follow(&self, search: &Search<'_>, way: &Way) -> Option<Choice> {
        let (since, scanned) = self.bound[way.from]?;
        let (from, to) = (&search.nodes[way.from], &search.nodes[way.to]);
        let starts = if from.labelled || scanned {
            from.population.max(way.sources)
        } else {
            way.sources
        };
        let hop = &search.pattern.hops[way.hop];
        let fan = paths(way.edges / starts, hop.length);
        let step = Move::Follow {
            hop: way.hop,
            backwards: way.backwards,
        };
        if let Some((other, _)) = self.bound[way.to] {
            // A known far end makes one hop a binary search, and lets a shortest path be sought from both ends.
            let work = match (hop.length, hop.shortest) {
                (None, _) => 3.0,
                (_, None) => 3.0 + fan,
                _ => 3.0 + fan.sqrt(),
            };
            // Search the list of the node that was bound first: it changes least from row to row.
            return (since <= other).then_some(Choice {
                step,
                growth: (fan / to.population).min(0.5),
                work,
            });
        }
        let targets = search.ways[2 * way.hop + usize::from(!way.backwards)].sources;
        let growth = fan * way.passing * to.passing * (to.population / targets).min(1.0);
        Some(match to.countable {
            true => Choice {
                step,
                growth: growth / (1.0 + growth),
                work: if to.passing < 1.0 { 1.0 + fan } else { 1.0 },
            },
            false => Choice {
                step,
                growth,
                work: 1.0 + fan,
            },
        })
    }
}
