//! What all imports together make of a name: whose primary name it is, and whose alias.
//!
//! - Listings whose primary names share a key and a kind are one *head*.
//! - A head outside ATT&CK may join one other head. One of ATT&CK never does, and joining is not
//!   passed on, so no chain of aliases can make two of ATT&CK's entities one.
//! - One whose name is ATT&CK's alias joins that entity. A long galaxy's needs a second name to
//!   agree if the galaxy lists that entity too, or may have the one word by chance.
//! - A primary name means its head. An alias means the one entity that the highest authority gives
//!   it to; if that authority gives it to several, it means none of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use quipu_engine::Node;
use serde::{Deserialize, Serialize};

use crate::claim::{Identity, Topic};
use crate::imports::Listing;
use crate::{Authority, Ontology, Role};

/// What a name is to one imported entity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sense {
    pub entity: Identity,
    pub role: Role,
    pub authority: Authority,
    /// How the imports spell the name.
    pub spellings: Vec<String>,
    /// Those that only imports marked above GREEN give.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restricted: Vec<String>,
    /// The primary names among those, with their labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listed: Vec<Identity>,
    /// On the entity's own name, the keys of the other names that mean it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub family: Vec<String>,
}

/// A kind and a key.
type Slot<'a> = (&'a str, &'a str);

/// The listings that share a primary name.
#[derive(Default)]
struct Head<'a> {
    slot: Slot<'a>,
    is_attack: bool,
    is_of_many: bool,
    imports: BTreeSet<Node>,
    /// For each primary name, whether ATT&CK has it, and how many listings do.
    listed: BTreeMap<&'a Identity, (bool, usize)>,
    /// The keys of its aliases, each with whether ATT&CK gives it.
    aliases: BTreeMap<&'a str, bool>,
    /// Each name's key and spelling, with whether an unrestricted listing gives it.
    spellings: BTreeMap<(&'a str, &'a str), bool>,
}

impl<'a> Head<'a> {
    fn entity(&self) -> Option<&'a Identity> {
        let best = self.listed.iter().min_by_key(|(_, rank)| Reverse(**rank));
        best.map(|(written, _)| *written)
    }
}

/// The heads, in the order of their slots.
struct Heads<'a> {
    heads: Vec<Head<'a>>,
    /// For each alias, the heads that have it, by anyone's word and by ATT&CK's.
    claims: BTreeMap<(Slot<'a>, bool), Vec<usize>>,
}

/// The senses of every key that these listings use. With a listing must come all others that
/// share a key with it.
pub(super) fn senses(ontology: &Ontology, listings: &[Listing]) -> BTreeMap<String, Vec<Sense>> {
    let heads = Heads::of(ontology, listings);
    let leaders = heads.leaders();

    let mut drafts = BTreeMap::<(&str, usize), Sense>::new();
    let mut families = BTreeMap::<usize, BTreeSet<&str>>::new();
    for (head, &leader) in heads.heads.iter().zip(&leaders) {
        let (kind, own_key) = head.slot;
        let Some(entity) = heads.heads[leader].entity() else {
            continue;
        };
        for (&(key, spelling), &is_public) in &head.spellings {
            let role = if heads.meaning((kind, key), &leaders) != Some(leader) {
                Role::Shared
            } else if key == heads.heads[leader].slot.1 {
                Role::Primary
            } else {
                families.entry(leader).or_default().insert(key);
                Role::Alias
            };
            let sense = drafts.entry((key, leader)).or_insert_with(|| Sense {
                entity: entity.clone(),
                role,
                authority: Authority::Import,
                spellings: Vec::new(),
                restricted: Vec::new(),
                listed: Vec::new(),
                family: Vec::new(),
            });
            let spellings = if is_public {
                &mut sense.spellings
            } else {
                &mut sense.restricted
            };
            spellings.push(spelling.to_owned());
            if key == own_key && sense.listed.is_empty() {
                sense.listed = head.listed.keys().copied().cloned().collect();
            }
            if (key == own_key && head.is_attack) || head.aliases.get(key) == Some(&true) {
                sense.authority = Authority::Attack;
            }
        }
    }

    let mut senses = BTreeMap::<String, Vec<Sense>>::new();
    for ((key, leader), mut sense) in drafts {
        let public = BTreeSet::from_iter(sense.spellings);
        let restricted = BTreeSet::from_iter(sense.restricted);
        sense.spellings = public.union(&restricted).cloned().collect();
        sense.restricted = restricted.difference(&public).cloned().collect();
        if sense.role == Role::Primary {
            let family = families.remove(&leader).unwrap_or_default();
            sense.family = family.into_iter().map(str::to_owned).collect();
        }
        senses.entry(key.to_owned()).or_default().push(sense);
    }
    for senses in senses.values_mut() {
        senses.sort_by_key(|sense| sense.role);
    }
    senses
}

impl<'a> Heads<'a> {
    fn of(ontology: &'a Ontology, listings: &'a [Listing]) -> Self {
        let mut by_slot = BTreeMap::<Slot, Head>::new();
        for listing in listings {
            let written = &listing.written;
            debug_assert_eq!(listing.key, written.key(ontology));
            let slot = (ontology.kind(&written.label), listing.key.as_str());
            let head = by_slot.entry(slot).or_default();
            head.slot = slot;
            head.is_attack |= listing.is_attack;
            head.is_of_many |= listing.is_of_many;
            head.imports.insert(listing.import);
            let (is_attack, count) = head.listed.entry(written).or_default();
            *is_attack |= listing.is_attack;
            *count += 1;
            *head
                .spellings
                .entry((&listing.key, &written.name))
                .or_default() |= !listing.is_restricted;
            for (key, alias) in &listing.aliases {
                *head.spellings.entry((key, alias)).or_default() |= !listing.is_restricted;
                if *key != listing.key {
                    *head.aliases.entry(key).or_default() |= listing.is_attack;
                }
            }
        }
        let heads: Vec<_> = by_slot.into_values().collect();
        let mut claims = BTreeMap::<_, Vec<_>>::new();
        for (index, head) in heads.iter().enumerate() {
            for (&key, &is_attack) in &head.aliases {
                let slot = (head.slot.0, key);
                claims.entry((slot, false)).or_default().push(index);
                if is_attack {
                    claims.entry((slot, true)).or_default().push(index);
                }
            }
        }
        Self { heads, claims }
    }

    fn named(&self, slot: Slot) -> Option<usize> {
        self.heads
            .binary_search_by(|head| head.slot.cmp(&slot))
            .ok()
    }

    /// The heads that have this alias, by ATT&CK's word alone or by anyone's.
    fn claimants(&self, slot: Slot<'a>, by_attack: bool) -> impl Iterator<Item = usize> {
        self.claims
            .get(&(slot, by_attack))
            .into_iter()
            .flatten()
            .copied()
    }

    /// The heads whose primary names are among this one's aliases.
    fn cited_by(&self, head: usize) -> impl Iterator<Item = usize> {
        let Head { slot, aliases, .. } = &self.heads[head];
        aliases.keys().filter_map(|key| self.named((slot.0, key)))
    }

    /// The leader of the heads that a name means, unless it is shared.
    fn meaning(&self, slot: Slot<'a>, leaders: &[usize]) -> Option<usize> {
        if let Some(head) = self.named(slot) {
            return Some(leaders[head]);
        }
        let by_attack = self.claimants(slot, true).next().is_some();
        only(self.claimants(slot, by_attack).map(|head| leaders[head]))
    }

    /// For each head, the one that names its entity.
    fn leaders(&self) -> Vec<usize> {
        let mut leaders: Vec<_> = (0..self.heads.len()).collect();
        let mut free = BTreeSet::new();
        let mut members = BTreeMap::<usize, Vec<usize>>::new();
        let mut applicants = Vec::new();
        for (index, head) in self.heads.iter().enumerate() {
            if head.is_attack {
                members.entry(index).or_default().push(index);
            } else if let Some(owner) = only(self.claimants(head.slot, true)) {
                if !head.is_of_many || self.agrees_with(index, owner) {
                    leaders[index] = owner;
                    members.entry(owner).or_default().push(index);
                } else if !head.entity().is_some_and(is_one_word) {
                    applicants.push((index, owner));
                }
            } else if self.claimants(head.slot, true).next().is_none() {
                match self.attack_counterpart(index) {
                    Some(counterpart) => {
                        members.entry(counterpart).or_default().push(index);
                        applicants.push((index, counterpart));
                    }
                    None => _ = free.insert(index),
                }
            }
        }
        for (index, counterpart) in applicants {
            let is_rival = |&other: &usize| other != index && self.are_told_apart(index, other);
            if !members[&counterpart].iter().any(is_rival) {
                leaders[index] = counterpart;
            }
        }
        while let Some(first) = free.pop_first() {
            self.join_mutual_aliases(first, &mut free, &mut leaders);
        }
        leaders
    }

    /// Whether a head has an alias that ATT&CK gives to one of its entities.
    fn agrees_with(&self, head: usize, attack: usize) -> bool {
        let Head { slot, aliases, .. } = &self.heads[attack];
        let mut ours = self.heads[head].aliases.keys();
        ours.any(|key| *key == slot.1 || aliases.get(key) == Some(&true))
    }

    /// The one entity of ATT&CK that a head gives as its alias, if they share a further name too.
    fn attack_counterpart(&self, head: usize) -> Option<usize> {
        let cited = self.cited_by(head);
        let counterpart = only(cited.filter(|&other| self.heads[other].is_attack))?;
        let theirs = &self.heads[counterpart].aliases;
        let mut ours = self.heads[head].aliases.keys();
        ours.any(|key| theirs.get(key) == Some(&true))
            .then_some(counterpart)
    }

    /// Joins heads that give each other as aliases, unless some import lists two of them.
    fn join_mutual_aliases(&self, first: usize, free: &mut BTreeSet<usize>, leaders: &mut [usize]) {
        let mut circle = vec![first];
        let mut next = 0;
        while let Some(&head) = circle.get(next) {
            let key = self.heads[head].slot.1;
            let is_mutual = |other: &usize| self.heads[*other].aliases.contains_key(key);
            let partners = self.cited_by(head).filter(is_mutual);
            circle.extend(partners.filter(|other| free.remove(other)));
            next += 1;
        }
        let mut seen = BTreeSet::new();
        let mut imports = circle.iter().flat_map(|&head| &self.heads[head].imports);
        if imports.all(|import| seen.insert(import)) {
            let standing = |&head: &usize| {
                let Head {
                    imports, aliases, ..
                } = &self.heads[head];
                (imports.len(), aliases.len(), Reverse(head))
            };
            let leader = circle.iter().copied().max_by_key(standing).unwrap_or(first);
            circle.iter().for_each(|&head| leaders[head] = leader);
        }
    }

    /// Whether some import lists both, and so takes them for two.
    fn are_told_apart(&self, a: usize, b: usize) -> bool {
        !self.heads[a].imports.is_disjoint(&self.heads[b].imports)
    }
}

fn is_one_word(entity: &Identity) -> bool {
    entity.name.chars().all(char::is_alphabetic)
}

/// The one value that all items have.
fn only(mut items: impl Iterator<Item = usize>) -> Option<usize> {
    let first = items.next()?;
    items.all(|item| item == first).then_some(first)
}
