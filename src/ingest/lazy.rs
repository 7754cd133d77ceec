//! A tagger that is loaded only if something needs tagging.

use std::sync::OnceLock;

use quipu_ingest::Tag;
use quipu_ml::{Answer, Result, Span, Tagger};

/// Loads its model when a run first has a document to parse, and meanwhile. A run that finds
/// nothing new never does.
///
/// ```
/// use quipu::ingest::LazyTagger;
/// use quipu::model::{Tagger, TaggerOptions};
///
/// let tagger = LazyTagger::new(|| Tagger::load(&TaggerOptions::default(), &|_| {}));
/// let database = quipu::Options::new().in_memory()?;
/// let empty_inbox = tempfile::tempdir()?;
/// assert_eq!(database.ingest(&tagger).paths(&[&empty_inbox])?.added, 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct LazyTagger<'a> {
    load: Box<dyn Fn() -> Result<Tagger> + Send + Sync + 'a>,
    loaded: OnceLock<Tagger>,
}

impl<'a> LazyTagger<'a> {
    /// Makes one that will call `load`, and again next time if that fails.
    pub fn new(load: impl Fn() -> Result<Tagger> + Send + Sync + 'a) -> Self {
        Self {
            load: Box::new(load),
            loaded: OnceLock::new(),
        }
    }

    fn get(&self) -> Result<&Tagger> {
        if let Some(tagger) = self.loaded.get() {
            return Ok(tagger);
        }
        // Not under the lock: loading uses rayon, whose thread may meanwhile come back in here.
        let tagger = (self.load)()?;
        Ok(self.loaded.get_or_init(|| tagger))
    }
}

impl Tag for LazyTagger<'_> {
    fn tag(&self, sentences: &[&str]) -> Result<Vec<Vec<Span>>> {
        self.get()?.tag(sentences)
    }

    fn read(&self, sentences: &[&str]) -> Result<Vec<Answer>> {
        self.get()?.read(sentences)
    }

    fn prepare(&self) -> Result<()> {
        self.get().map(drop)
    }

    fn batch_bytes(&self) -> usize {
        self.loaded.get().map_or(1, Tag::batch_bytes)
    }
}
