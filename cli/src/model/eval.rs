//! `quipu model eval`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use quipu::model::{self, Corpus, Evaluation, Score, Split};

use super::ModelArgs;

#[derive(Clone, Copy, ValueEnum)]
enum SplitArg {
    Train,
    Dev,
    Test,
}

/// The options of `quipu model eval`.
#[derive(Args)]
pub struct EvalArgs {
    /// JSON Lines or CoNLL files, corpus folders, or folders of those
    #[arg(required = true, value_name = "CORPUS")]
    corpora: Vec<PathBuf>,
    /// Which file of a corpus folder to score
    #[arg(long, value_enum, default_value = "dev")]
    split: SplitArg,
    /// Also draw the confusion matrices into this SVG file
    #[arg(long, value_name = "FILE")]
    picture: Option<PathBuf>,
    #[command(flatten)]
    pub(super) model: ModelArgs,
}

impl EvalArgs {
    pub(super) fn run(&self) -> Result<()> {
        let split = match self.split {
            SplitArg::Train => Split::Train,
            SplitArg::Dev => Split::Dev,
            SplitArg::Test => Split::Test,
        };
        let extension = self.picture.as_deref().and_then(|path| path.extension());
        anyhow::ensure!(
            extension.is_none_or(|extension| extension.eq_ignore_ascii_case("svg")),
            "--picture writes SVG; end its name in .svg"
        );
        let corpora = self.corpora.iter().map(|path| Corpus::read(path, split));
        let corpora = corpora.collect::<Result<Vec<_>, _>>()?;
        let tagger = self.model.load_tagger()?;
        let (mut evaluations, mut printed) = (Vec::new(), Ok(()));
        for corpus in corpora.iter().flatten() {
            let evaluation = model::evaluate(&tagger, corpus)?;
            let links = model::evaluate_links(&tagger, corpus)?;
            // A closed pipe must not cost the picture.
            printed =
                printed.and_then(|()| print(&mut io::stdout(), &corpus.name, &evaluation, &links));
            evaluations.push((corpus.name.as_str(), evaluation));
        }
        if let Some(path) = &self.picture {
            let svg =
                model::confusion_matrices(evaluations.iter().map(|(name, each)| (*name, each)));
            std::fs::write(path, svg).with_context(|| path.display().to_string())?;
        }
        Ok(printed?)
    }
}

fn print(
    out: &mut impl Write,
    name: &str,
    evaluation: &Evaluation,
    links: &[(String, Score)],
) -> io::Result<()> {
    let mut row = |title: &str, cells: &[String]| {
        let width = if cells.is_empty() { 0 } else { 16 };
        write!(out, "{:<width$}", title.escape_debug().to_string())?;
        cells
            .iter()
            .try_for_each(|cell| write!(out, " {:>11}", cell.escape_debug().to_string()))?;
        writeln!(out)
    };
    let labels = || evaluation.labels.iter().map(String::as_str);
    row(
        name,
        &["precision", "recall", "F1", "expected", "found"].map(String::from),
    )?;
    let names = labels()
        .zip(evaluation.scores())
        .chain([("all", evaluation.total())]);
    let names = names.map(|(label, score)| (label.to_owned(), score));
    let links = links
        .iter()
        .map(|(kind, score)| (format!("link {kind}"), *score));
    for (title, score) in names.chain(links) {
        let shares = [score.precision(), score.recall(), score.f1()].map(|x| format!("{x:.3}"));
        let counts = [score.expected, score.found].map(|count| count.to_string());
        row(&title, &[&shares[..], &counts].concat())?;
    }
    row("", &[])?;
    let with_none = || labels().chain(["nothing"]);
    row(
        "expected / found",
        &Vec::from_iter(with_none().map(String::from)),
    )?;
    for (label, counts) in with_none().zip(&evaluation.confusion) {
        row(
            label,
            &Vec::from_iter(counts.iter().map(ToString::to_string)),
        )?;
    }
    row("", &[])
}
