//! Varies a sentence's names and capitals, so that the model learns what a name's context says.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::Recipe;
use crate::corpus::{Corpus, Entity, Example, MarkedLink};

pub struct Variation<'a> {
    recipe: &'a Recipe,
    /// The names of each label in the training sentences.
    names: BTreeMap<&'a str, Vec<&'a str>>,
    words: Vec<String>,
}

impl<'a> Variation<'a> {
    pub fn new(recipe: &'a Recipe, corpora: &'a [Corpus], mut words: Vec<String>) -> Self {
        let mut names: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        // A corpus whose own names are never swapped lends none, which keeps noisy ones out.
        let lenders = corpora
            .iter()
            .filter(|corpus| recipe.share(&corpus.name).rename > 0.0);
        for Example { text, entities, .. } in lenders.flat_map(|corpus| &corpus.examples) {
            for Entity { start, end, label } in entities {
                names
                    .entry(label.as_str())
                    .or_default()
                    .insert(&text[*start..*end]);
            }
        }
        words.retain(|word| (3..=8).contains(&word.len()));
        let names = names
            .into_iter()
            .map(|(label, set)| (label, Vec::from_iter(set)))
            .collect();
        Self {
            recipe,
            names,
            words,
        }
    }

    /// `boost` multiplies the recipe's rates of renaming.
    pub fn vary(&self, example: &Example, boost: f64, rng: &mut Rng) -> Example {
        let as_heading = rng.f64() < self.recipe.title_case;
        let plain = |text: &str| {
            if as_heading {
                title_case(text)
            } else {
                text.to_owned()
            }
        };
        let (mut text, mut entities, mut copied) = (String::new(), Vec::new(), 0);
        let mut moved = BTreeMap::new();
        // A name that a sentence repeats is replaced alike.
        let mut chosen: BTreeMap<&str, String> = BTreeMap::new();
        for entity in &example.entities {
            let Some(before) = example.text.get(copied..entity.start) else {
                continue;
            };
            text += &plain(before);
            let name = &example.text[entity.start..entity.end];
            let rate = self
                .recipe
                .rename
                .get(&entity.label)
                .map_or(0.0, |rate| rate * boost);
            let start = text.len();
            moved.insert(entity.start, start);
            text += chosen.entry(name).or_insert_with(|| {
                let other = (rng.f64() < rate).then(|| self.other_name(&entity.label, rng));
                other.flatten().unwrap_or_else(|| plain(name))
            });
            entities.push(Entity {
                start,
                end: text.len(),
                label: entity.label.clone(),
            });
            copied = entity.end;
        }
        text += &plain(&example.text[copied..]);
        let follow = |link: &MarkedLink| {
            let from = match link.from {
                Some(from) => Some(*moved.get(&from)?),
                None => None,
            };
            let to = *moved.get(&link.to)?;
            Some(MarkedLink {
                from,
                to,
                ..link.clone()
            })
        };
        let links = example.links.as_ref();
        Example {
            document: String::new(),
            text,
            entities,
            links: links.map(|links| links.iter().filter_map(follow).collect()),
        }
    }

    fn other_name(&self, label: &str, rng: &mut Rng) -> Option<String> {
        match self.recipe.invent.get(label).filter(|_| rng.bool()) {
            Some(patterns) => Some(self.invent(rng.choice(patterns)?, rng)),
            None => rng
                .choice(self.names.get(label)?)
                .map(|&name| name.to_owned()),
        }
    }

    fn invent(&self, mut pattern: &str, rng: &mut Rng) -> String {
        let mut name = String::new();
        while let Some((literal, rest)) = pattern.split_once('{')
            && let Some((slot, rest)) = rest.split_once('}')
        {
            name += literal;
            name += &self.fill(slot, rng);
            pattern = rest;
        }
        name + pattern
    }

    fn fill(&self, slot: &str, rng: &mut Rng) -> String {
        let word = match slot.to_lowercase().as_str() {
            "word" => rng
                .choice(&self.words)
                .cloned()
                .unwrap_or_else(|| made_up_word(rng)),
            "made" => made_up_word(rng),
            "9" => return rng.digit(10).into(),
            _ => {
                return rng
                    .choice(Vec::from_iter(slot.split('|')))
                    .unwrap_or_default()
                    .into();
            }
        };
        match slot {
            "WORD" | "MADE" => word.to_uppercase(),
            "Word" | "Made" => title_case(&word),
            _ => word,
        }
    }
}

fn made_up_word(rng: &mut Rng) -> String {
    const CONSONANTS: &str = "bcddfghkkllmmnnpprrssttvxz";
    let mut word = String::new();
    for _ in 0..rng.usize(2..=3) {
        let closed = rng.usize(..3) == 0;
        for letters in [
            CONSONANTS,
            "aaeeiioouy",
            if closed { CONSONANTS } else { "" },
        ] {
            word.extend(
                rng.choice(letters.as_bytes())
                    .map(|&letter| char::from(letter)),
            );
        }
    }
    word
}

/// Capitalises each word of more than three letters.
fn title_case(text: &str) -> String {
    let capitalise = |word: &str| {
        let mut word = word.to_owned();
        if let Some(first) = (word.trim_end().len() > 3)
            .then(|| word.get_mut(..1))
            .flatten()
        {
            first.make_ascii_uppercase();
        }
        word
    };
    text.split_inclusive(' ').map(capitalise).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entities_follow_their_new_names() {
        let mut recipe = Recipe {
            title_case: 1.0,
            ..Recipe::default()
        };
        recipe.rename.insert("A".into(), 1.0);
        recipe
            .invent
            .insert("A".into(), vec!["{WORD}-{x|x}".into()]);
        let entity = |start, end, label: &str| Entity {
            start,
            end,
            label: label.into(),
        };
        let entities = vec![entity(0, 2, "A"), entity(9, 12, "B"), entity(17, 19, "A")];
        let example = Example {
            document: String::new(),
            text: "Zo sends Éb for Zo".into(),
            entities,
            links: Some(vec![MarkedLink {
                from: Some(17),
                to: 9,
                kind: "sends".into(),
                doubtful: false,
            }]),
        };

        let variation = Variation::new(&recipe, &[], vec!["heron".into()]);
        let mut rng = Rng::with_seed(1);
        let mut varied = std::iter::repeat_with(|| variation.vary(&example, 1.0, &mut rng));
        let Example {
            text,
            entities,
            links,
            ..
        } = varied.find(|e| !e.text.starts_with("Zo")).unwrap();
        assert_eq!(text, "HERON-x Sends Éb for HERON-x");
        let names: Vec<_> = entities
            .iter()
            .map(|entity| &text[entity.start..entity.end])
            .collect();
        assert_eq!(names, ["HERON-x", "Éb", "HERON-x"]);
        let link = &links.unwrap()[0];
        assert_eq!((link.from, link.to), (Some(22), 14));
    }
}
