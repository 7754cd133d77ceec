//! Turns sentences into words and WordPiece tokens, and long ones into overlapping windows.

use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;

use crate::{Error, Result};

/// How many values `Piece::shape` takes.
pub const SHAPE_COUNT: usize = 18;

/// One token, with the shape of its word: an uncased encoder cannot see capitals otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Piece {
    pub id: u32,
    pub shape: u8,
}

/// A run of letters and digits, or one punctuation mark. Its tag sits on its first piece.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    pub bytes: Range<usize>,
    pub first_piece: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Sentence {
    pub pieces: Vec<Piece>,
    pub words: Vec<Word>,
}

/// The pieces that the encoder sees at once, and those among them for which its answer is used.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub seen: Range<usize>,
    pub owned: Range<usize>,
}

impl Window {
    /// The length of the sequence, with `[CLS]` and `[SEP]`.
    pub fn tokens(&self) -> usize {
        self.seen.len() + 2
    }

    /// Where a piece of the sentence lies in the sequence.
    pub fn row_of(&self, piece: usize) -> usize {
        1 + piece - self.seen.start
    }
}

impl Sentence {
    /// Windows of at most `max_tokens` that own each piece once, with context on both sides of it.
    pub fn windows(&self, max_tokens: usize) -> Vec<Window> {
        let (length, size) = (self.pieces.len(), max_tokens - 2);
        let margin = size / 8;
        let mut windows = Vec::new();
        let mut next = 0;
        while next < length {
            let start = next.saturating_sub(margin);
            let end = length.min(start + size);
            let owned = next..if end == length { end } else { end - margin };
            next = owned.end;
            windows.push(Window {
                seen: start..end,
                owned,
            });
        }
        windows
    }
}

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    open: Piece,
    close: Piece,
}

#[derive(Deserialize)]
struct VocabularySettings {
    do_lower_case: Option<bool>,
    strip_accents: Option<bool>,
}

impl Tokenizer {
    /// Reads a model folder's `vocab.txt`, or its `tokenizer.json` where it has only that.
    pub fn load(folder: &Path) -> Result<Self> {
        let (vocabulary, whole) = (folder.join("vocab.txt"), folder.join("tokenizer.json"));
        let (path, inner) = if vocabulary.exists() || !whole.exists() {
            (
                &vocabulary,
                Self::from_vocabulary(&vocabulary, &folder.join("tokenizer_config.json"))?,
            )
        } else {
            (
                &whole,
                Self::from_json(&whole).map_err(|error| Error::model(&whole, error))?,
            )
        };
        let marker = |token| match inner.token_to_id(token) {
            Some(id) => Ok(Piece { id, shape: 0 }),
            None => Err(Error::model(
                path,
                format!("not a BERT vocabulary: it has no {token}"),
            )),
        };
        marker("[UNK]")?;
        Ok(Self {
            open: marker("[CLS]")?,
            close: marker("[SEP]")?,
            inner,
        })
    }

    fn from_vocabulary(path: &Path, settings: &Path) -> Result<tokenizers::Tokenizer> {
        let settings: VocabularySettings = crate::model::read_json(settings)?;
        let bytes = std::fs::read(path).map_err(Error::io(path))?;
        let build = || -> tokenizers::Result<_> {
            let pieces = WordPiece::builder()
                .vocab(WordPiece::read_bytes(&bytes)?)
                .build()?;
            let mut inner = tokenizers::Tokenizer::new(pieces);
            let lower_case = settings.do_lower_case.unwrap_or(true);
            let normaliser = BertNormalizer::new(true, true, settings.strip_accents, lower_case);
            inner
                .with_normalizer(Some(normaliser))?
                .with_pre_tokenizer(Some(BertPreTokenizer));
            Ok(inner)
        };
        build().map_err(|error| Error::model(path, error))
    }

    fn from_json(path: &Path) -> tokenizers::Result<tokenizers::Tokenizer> {
        let mut inner = tokenizers::Tokenizer::from_file(path)?;
        inner.with_truncation(None)?.with_padding(None);
        // A "[SEP]" in a report is text.
        inner.set_encode_special_tokens(true);
        Ok(inner)
    }

    pub fn highest_id(&self) -> u32 {
        self.inner.get_vocab(false).into_values().max().unwrap_or(0)
    }

    /// The plain lower-case words of the vocabulary, in its order.
    pub fn whole_words(&self) -> Vec<String> {
        let tokens = (0..=self.highest_id()).filter_map(|id| self.inner.id_to_token(id));
        tokens
            .filter(|token| token.bytes().all(|byte| byte.is_ascii_lowercase()))
            .collect()
    }

    pub fn encode(&self, text: &str) -> Result<Sentence> {
        let encoding = self
            .inner
            .encode(text, false)
            .map_err(|error| Error::Compute(error.to_string()))?;
        let mut sentence = Sentence::default();
        for word in encoding.get_word_ids().chunk_by(|a, b| a == b) {
            let pieces = sentence.pieces.len()..sentence.pieces.len() + word.len();
            let offsets = encoding.get_offsets();
            let bytes = offsets[pieces.start].0..offsets[pieces.end - 1].1;
            let touches = sentence
                .words
                .last()
                .is_some_and(|last| last.bytes.end == bytes.start);
            let shape = shape_of(&text[bytes.clone()]) * 2 + u8::from(touches);
            sentence.words.push(Word {
                bytes,
                first_piece: pieces.start,
            });
            let ids = &encoding.get_ids()[pieces];
            sentence
                .pieces
                .extend(ids.iter().map(|&id| Piece { id, shape }));
        }
        Ok(sentence)
    }

    /// The pieces between `[CLS]` and `[SEP]`.
    pub fn sequence<'a>(&self, pieces: &'a [Piece]) -> impl Iterator<Item = Piece> + use<'a> {
        [self.open]
            .into_iter()
            .chain(pieces.iter().copied())
            .chain([self.close])
    }
}

/// Numbers the look of a word. Adapters are trained on these numbers; 0 is `[CLS]` and `[SEP]`.
fn shape_of(word: &str) -> u8 {
    let count = |test: fn(char) -> bool| word.chars().filter(|&c| test(c)).count();
    let (upper, lower) = (count(char::is_uppercase), count(char::is_lowercase));
    match (upper, lower, count(char::is_numeric)) {
        (0, 0, 0) => 1,                                           // punctuation
        (0, _, 0) => 2,                                           // lower
        (1, 1.., 0) if word.starts_with(char::is_uppercase) => 3, // Title
        (_, 0, 0) => 4,                                           // UPPER
        (_, _, 0) => 5,                                           // camelCase
        (0, 0, _) => 6,                                           // 2024
        (0, _, _) => 7,                                           // x64
        _ => 8,                                                   // APT29
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TinyModel;

    #[test]
    fn words_point_at_their_bytes_and_carry_their_shape() {
        let model = TinyModel::new();
        let text = "Café APT29-ab [SEP]";
        let sentence = Tokenizer::load(model.path()).unwrap().encode(text).unwrap();
        let words: Vec<_> = sentence
            .words
            .iter()
            .map(|word| {
                (
                    &text[word.bytes.clone()],
                    sentence.pieces[word.first_piece].shape,
                )
            })
            .collect();
        let expected = [
            ("Café", 6),
            ("APT29", 16),
            ("-", 3),
            ("ab", 5),
            ("[", 2),
            ("SEP", 9),
            ("]", 3),
        ];
        assert_eq!(words, expected);
    }

    #[test]
    fn windows_own_every_piece_once_and_fit() {
        for (length, max_tokens) in (0..300).flat_map(|length| [(length, 8), (length, 64)]) {
            let pieces = vec![Piece { id: 0, shape: 0 }; length];
            let windows = Sentence {
                pieces,
                words: Vec::new(),
            }
            .windows(max_tokens);
            assert!(
                windows
                    .iter()
                    .flat_map(|window| window.owned.clone())
                    .eq(0..length)
            );
            for Window { seen, owned } in windows {
                assert!(seen.len() + 2 <= max_tokens);
                assert!(seen.start <= owned.start && owned.end <= seen.end);
            }
        }
    }
}
