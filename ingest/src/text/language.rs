//! Recognises text in a language that the model does not know.

use whatlang::{Lang, Script};

use super::lexicon::{self, Class};

/// Words that English prose is full of, and that its neighbours lack.
const ENGLISH: [&str; 16] = [
    "the", "and", "of", "to", "that", "with", "this", "from", "by", "are", "which", "have", "it",
    "be", "used", "its",
];
/// The detector is given about this many bytes, taken from all over the text.
const SAMPLE_BYTES: usize = 4_000;
/// With this many bytes of Latin letters, the detector's word is enough.
const SURE_BYTES: usize = 400;

/// The name of the language of `sentences`, if it is surely not English.
pub fn foreign<'a>(sentences: impl Iterator<Item = &'a str>) -> Option<&'static str> {
    // Only full sentences tell: a list of names or indicators is in no language.
    let is_telling = |sentence: &&str| {
        let plain_words = sentence
            .split(' ')
            .filter(|word| word.chars().all(char::is_lowercase) && word.len() > 1);
        plain_words.count() >= 5
            || sentence
                .chars()
                .filter(|&c| c > '\u{36f}' && c.is_alphabetic())
                .count()
                >= 10
    };
    let is_english = |sentence: &&str| {
        sentence.split(' ').any(|word| {
            ENGLISH
                .iter()
                .any(|english| word.eq_ignore_ascii_case(english))
        })
    };
    let (english, other): (Vec<_>, Vec<_>) = sentences.filter(is_telling).partition(is_english);
    let bytes = |sentences: &[&str]| {
        sentences
            .iter()
            .map(|sentence| sentence.len())
            .sum::<usize>()
    };
    if bytes(&other) <= 2 * bytes(&english) {
        return None;
    }
    let sample: Vec<_> = other
        .iter()
        .copied()
        .step_by(bytes(&other) / SAMPLE_BYTES + 1)
        .collect();
    // Names are in no language.
    let words = sample.iter().flat_map(|sentence| sentence.split(' '));
    let words = words.filter(|word| !word.is_ascii() || !word.contains(char::is_uppercase));
    let sample = words.collect::<Vec<_>>().join(" ");
    // Names and indicators in Latin letters may outnumber the characters of another script.
    let other_script: String = sample
        .chars()
        .filter(|&c| c == ' ' || c > '\u{36f}')
        .collect();
    let detected = whatlang::detect(if other_script.len() * 2 > sample.len() {
        &other_script
    } else {
        &sample
    })?;
    // The detector is sure of too much in a short text, which must also lack any sign of English.
    let has_english_word = || {
        sample.split(' ').any(|word| {
            word.len() > 2 && lexicon::classes(word).has(Class::FUNCTION)
                || word.len() > 5 && word.ends_with("ed")
        })
    };
    let is_sure = detected.script() != Script::Latin
        || detected.is_reliable() && sample.len() >= SURE_BYTES
        || (detected.is_reliable() || sample.len() > 100) && !has_english_word();
    (is_sure && detected.lang() != Lang::Eng).then(|| detected.lang().eng_name())
}

#[cfg(test)]
mod tests {
    use super::foreign;

    #[test]
    fn other_languages_are_named_and_terse_english_is_not() {
        let spanish = "Los atacantes enviaron correos con documentos maliciosos a varias empresas del sector durante los meses de verano.";
        assert_eq!(foreign([spanish].into_iter()), Some("Spanish"));
        assert_eq!(
            foreign(["该组织长期针对海事机构和科研院所发动网络攻击"].into_iter()),
            Some("Mandarin")
        );
        for terse in [
            "Loader drops payload via scheduled task, then deletes itself.",
            "TEMP.Veles also utilized Mimikatz, SecHack, TRITON, PsExec alongside multiple custom utilities.",
        ] {
            assert_eq!(foreign([terse].into_iter()), None, "{terse}");
        }
    }
}
