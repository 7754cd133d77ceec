//! Times the ingest of a folder apart from the model, for which a list of names stands in.
//!
//!     cargo bench --bench archive -- FOLDER NAMES
//!
//! NAMES has a label, a tab and a name on each line. `benches/peers/ingest.py` makes both.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use quipu::Database;
use quipu::ingest::Tag;
use quipu::model::Span;

/// Names with their labels, by their first word.
#[derive(Default)]
struct Names<'a>(HashMap<&'a str, Vec<(&'a str, Arc<str>)>>);

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
}

impl Names<'_> {
    fn spans(&self, sentence: &str) -> Vec<Span> {
        let span_at = |word: &str| {
            let start = word.as_ptr().addr() - sentence.as_ptr().addr();
            let names = self.0.get(word)?.iter();
            let found = names.filter(|(name, _)| sentence[start..].starts_with(name));
            let (name, label) = found.max_by_key(|(name, _)| name.len())?;
            Some(Span {
                start,
                end: start + name.len(),
                label: label.clone(),
                confidence: 0.95,
            })
        };
        let mut spans: Vec<_> = words(sentence).filter_map(span_at).collect();
        spans.dedup_by(|next, earlier| next.start < earlier.end);
        spans
    }
}

impl Tag for Names<'_> {
    fn tag(&self, sentences: &[&str]) -> quipu::model::Result<Vec<Vec<Span>>> {
        Ok(sentences.iter().map(|text| self.spans(text)).collect())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().filter(|word| word != "--bench").collect();
    let [_, folder, list] = &arguments[..] else {
        eprintln!("archive: skipped, since it needs a folder and a list of names");
        return Ok(());
    };
    let (list, mut names) = (std::fs::read_to_string(list)?, Names::default());
    for (label, name) in list.lines().filter_map(|line| line.split_once('\t')) {
        if let Some(first) = words(name).next().filter(|word| !word.is_empty()) {
            names.0.entry(first).or_default().push((name, label.into()));
        }
    }
    let scratch = tempfile::tempdir()?;
    let database = Database::create(scratch.path())?;
    let started = Instant::now();
    let reports = database.ingest(&names).paths(&[folder])?.added;
    let seconds = started.elapsed().as_secs_f64();
    println!(
        "{}",
        serde_json::json!({"reports": reports, "seconds": seconds})
    );
    Ok(())
}
