//! `largestOverlaps`: the pairs of lists with the most items in common, without trying every pair.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::ControlFlow::{self, Break, Continue};

use rustc_hash::FxHashMap;

use super::{Invocation, Procedure};
use crate::error::{Error, Result};
use crate::exec::{Column, Run};
use crate::ir::Type;
use crate::value::{Datum, Key, order};

pub(super) fn procedure() -> Procedure {
    Procedure::native(
        "largestOverlaps",
        &[("lists", Type::LIST), ("limit", Type::INT)],
        &[
            ("first", Type::ANY),
            ("second", Type::ANY),
            ("shared", Type::LIST),
        ],
        call,
    )
}

fn call(invocation: &Invocation<'_, '_>) -> Result<Vec<Column>> {
    let limit = usize::try_from(invocation.arguments[1].int()?)
        .map_err(|_| Error::argument("limit: it is negative"))?;
    let mut lists = Vec::new();
    for entry in invocation.arguments[0].items()? {
        match entry.items()? {
            [key, items] => lists.push((key, items.items()?)),
            _ => return Err(Error::argument("lists: each must be [key, items]")),
        }
    }
    lists.sort_by(|a, b| order(a.0, b.0));

    let mut numbers = FxHashMap::default();
    let mut items = Vec::new();
    let mut number = |item: &Datum| {
        *numbers.entry(Key(item.clone())).or_insert_with(|| {
            items.push(item.clone());
            items.len() - 1
        })
    };
    let as_set = |(_, list): &(&Datum, &[Datum])| {
        let present = list.iter().filter(|item| !item.is_null());
        let mut set: Vec<_> = present.map(&mut number).collect();
        set.sort_unstable();
        set.dedup();
        set
    };
    let sets = Sets {
        members: lists.iter().map(as_set).collect(),
        item_count: items.len(),
        run: invocation.context.run,
    };

    let pairs = sets.largest_overlaps(limit)?;
    let shared = |&(_, first, second): &Pair| {
        let is_shared = |item: &&usize| sets.members[second].binary_search(item).is_ok();
        let shared = sets.members[first].iter().filter(is_shared);
        let mut shared: Vec<_> = shared.map(|&item| items[item].clone()).collect();
        shared.sort_by(order);
        Datum::list(shared)
    };
    let key = |set: usize| lists[set].0.clone();
    Ok(vec![
        Column::Any(pairs.iter().map(|pair| key(pair.1)).collect()),
        Column::Any(pairs.iter().map(|pair| key(pair.2)).collect()),
        Column::Any(pairs.iter().map(shared).collect()),
    ])
}

/// How many items two sets share, then the earlier and the later set. The best pair is the least.
type Pair = (Reverse<usize>, usize, usize);

struct Sets<'a> {
    /// Each set's items, as sorted numbers below `item_count`.
    members: Vec<Vec<usize>>,
    item_count: usize,
    run: &'a Run,
}

impl Sets<'_> {
    fn largest_overlaps(&self, limit: usize) -> Result<Vec<Pair>> {
        let size = |set: usize| self.members[set].len();
        let mut best = BinaryHeap::<Pair>::new();
        let bar = |best: &BinaryHeap<Pair>| match best.peek() {
            _ if best.len() < limit => 0,
            Some(worst) => worst.0.0,
            None => usize::MAX,
        };

        // No set shares more than it has, so the largest come first and the small are never read.
        let mut largest_first: Vec<_> = (0..self.members.len()).collect();
        largest_first.sort_by_key(|&set| Reverse(size(set)));
        self.count_shared(&largest_first, Side::Earlier, |set, partners| {
            if size(set) <= bar(&best) {
                return Ok(Break(()));
            }
            for &(other, shared) in partners {
                if shared > bar(&best) {
                    best.push((Reverse(shared), set.min(other), set.max(other)));
                    if best.len() > limit {
                        best.pop();
                    }
                }
            }
            self.run.memory.allow(best.len() * size_of::<Pair>())?;
            Ok(Continue(()))
        })?;

        // Any number of pairs may tie for the last places. Those go to the first in order.
        let bar = bar(&best);
        let mut pairs = best.into_sorted_vec();
        if bar > 0 && limit > 0 {
            pairs.retain(|pair| pair.0.0 > bar);
            let large_enough = (0..self.members.len()).filter(|&set| size(set) >= bar);
            let large_enough: Vec<_> = large_enough.collect();
            self.count_shared(&large_enough, Side::Later, |set, partners| {
                let tied = partners.iter().filter(|partner| partner.1 == bar);
                pairs.extend(tied.map(|&(other, _)| (Reverse(bar), set, other)));
                Ok(if pairs.len() < limit {
                    Continue(())
                } else {
                    Break(())
                })
            })?;
            pairs.sort_unstable();
            pairs.truncate(limit);
        }
        Ok(pairs)
    }

    /// Visits each of `sets` with those on one side of it that share items with it, and how many.
    fn count_shared(
        &self,
        sets: &[usize],
        side: Side,
        mut visit: impl FnMut(usize, &[(usize, usize)]) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut holders = vec![Vec::<u32>::new(); self.item_count];
        for (place, &set) in sets.iter().enumerate() {
            for &item in &self.members[set] {
                holders[item].push(place as u32);
            }
        }
        let mut passed = vec![0; self.item_count];
        let mut counts = vec![0u32; sets.len()];
        let (mut touched, mut partners) = (Vec::new(), Vec::new());
        for &set in sets {
            self.run.check()?;
            for &item in &self.members[set] {
                let (earlier, rest) = holders[item].split_at(passed[item]);
                passed[item] += 1;
                for &place in match side {
                    Side::Earlier => earlier,
                    Side::Later => &rest[1..],
                } {
                    let count = &mut counts[place as usize];
                    if *count == 0 {
                        touched.push(place as usize);
                    }
                    *count += 1;
                }
            }
            let take = |place: usize| (sets[place], std::mem::take(&mut counts[place]) as usize);
            partners.clear();
            partners.extend(touched.drain(..).map(take));
            if visit(set, &partners)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Side {
    Earlier,
    Later,
}
