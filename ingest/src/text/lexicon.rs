//! The classes of English words that the rules go by, read from `data/`.

use std::ops::BitOr;
use std::sync::LazyLock;

use quipu_knowledge::fold_name;
pub use quipu_knowledge::vocabulary::is_product;
use rustc_hash::{FxHashMap, FxHashSet};

/// A set of word classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Class(u64);

macro_rules! classes {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($name,)* }

        impl Class {
            $($(#[$doc])* pub const $name: Self = Self(1 << Bit::$name as u32);)*
            const BY_NAME: &[(&str, Self)] = &[$((stringify!($name), Self::$name),)*];
        }
    };
}

classes! {
    /// Articles, prepositions, pronouns and the like.
    FUNCTION,
    /// What makes a noun refer back: "the", "this".
    DETERMINER,
    BE,
    /// What may stand between a subject and its verb.
    AUXILIARY,
    HEDGE,
    NEGATION,
    COMPARISON,
    /// What opens a clause with a subject of its own.
    CONTRAST,
    ABBREVIATION,
    /// What an actor does with software.
    USE,
    /// What one malware does with another.
    DELIVER,
    /// What a threat does to a victim.
    TARGET,
    VICTIM,
    EXPLOIT,
    /// What an analyst does in tying one thing to another.
    ATTRIBUTE,
    /// What an actor does with a campaign.
    CONDUCT,
    ARSENAL,
    NAMING,
    ORIGIN,
    /// Common nouns for an actor, a malware, a tool, a campaign, a victim and a sector.
    ACTOR,
    MALWARE,
    TOOL,
    CAMPAIGN,
    ORGANISATION,
    INDUSTRY,
    /// Those on the defending side, and what they do.
    REPORTER,
    DEFENCE,
    /// What brings in a place or a sector that is no victim: a lure, a language, a server.
    SCENERY,
    /// What ties an address or a hash to a threat.
    INDICATOR,
    /// What makes the name before it no threat's: "the X vulnerability", "X Ltd".
    BYSTANDER,
    GENERIC,
}

impl Class {
    /// Whether the two sets have a class in common.
    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The classes of both sets, in a constant.
    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether the lexicon knows nothing of the word.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl BitOr for Class {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.or(other)
    }
}

/// The lines of a data file, without its comments.
pub fn data_lines(file: &str) -> impl Iterator<Item = &str> {
    file.lines().filter(|line| !line.starts_with("# "))
}

/// Whether a dictionary of everyday words and proper names has this one, in any letter case.
pub fn is_english(word: &str) -> bool {
    static ENGLISH: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let lines = data_lines(include_str!("../../data/english.txt"));
        lines.flat_map(str::split_ascii_whitespace).collect()
    });
    let word = word.to_lowercase();
    let stems = ["", "s", "ed", "d", "ing", "er", "r"].map(|ending| word.strip_suffix(ending));
    let mut stems = stems.into_iter().flatten();
    stems.any(|stem| ENGLISH.binary_search(&stem).is_ok())
}

static WORDS: LazyLock<FxHashMap<Vec<u8>, Class>> = LazyLock::new(|| {
    let mut words = FxHashMap::<_, Class>::default();
    let mut class = Class::default();
    for entry in data_lines(include_str!("../../data/words.txt")).flat_map(str::split_whitespace) {
        if let Some(name) = entry
            .strip_prefix('[')
            .and_then(|name| name.strip_suffix(']'))
        {
            class = Class::BY_NAME
                .iter()
                .find(|(known, _)| known.eq_ignore_ascii_case(name))
                .expect("a known class")
                .1;
            continue;
        }
        for form in entry
            .strip_suffix('+')
            .map_or_else(|| vec![entry.to_owned()], inflections)
        {
            let known = words.entry(form.into_bytes()).or_default();
            *known = *known | class;
        }
    }
    words
});

/// A word's regular forms, among some that English lacks and no text will hold.
fn inflections(word: &str) -> Vec<String> {
    let stem = word.strip_suffix('e').unwrap_or(word);
    let doubled = format!("{word}{}", &word[word.len() - 1..]);
    let plural = if word.ends_with(['s', 'h', 'x']) {
        "es"
    } else {
        "s"
    };
    let verb_forms = [stem, &doubled]
        .into_iter()
        .flat_map(|stem| [format!("{stem}ed"), format!("{stem}ing")]);
    verb_forms
        .chain([word.to_owned(), format!("{word}{plural}")])
        .collect()
}

/// The classes of a word, in any letter case.
pub fn classes(word: &str) -> Class {
    let mut buffer = [0; 24];
    let Some(lower) = buffer.get_mut(..word.len()) else {
        return Class::default();
    };
    lower.copy_from_slice(word.as_bytes());
    lower.make_ascii_lowercase();
    WORDS.get(&*lower).copied().unwrap_or_default()
}

/// Whether it names a legitimate or public program that attackers are known to use.
pub fn is_tool(name: &str) -> bool {
    static TOOLS: LazyLock<FxHashSet<String>> =
        LazyLock::new(|| names(include_str!("../../data/tools.txt")));
    TOOLS.contains(&fold_name(name.strip_suffix(".exe").unwrap_or(name)))
}

fn names(file: &str) -> FxHashSet<String> {
    let names = data_lines(file).flat_map(|line| line.split_terminator(','));
    names.map(fold_name).collect()
}
