//! Trains a tiny encoder from end to end.

use std::fs;

use super::*;
use crate::testing::TinyModel;
use crate::{Split, Tagger, evaluate, evaluate_links};

/// Sentences in which a capitalised word is a name and a number is a code.
fn options(tiny: &TinyModel, output: &str) -> TrainOptions {
    options_for(150, tiny, output)
}

fn options_for(sentences: usize, tiny: &TinyModel, output: &str) -> TrainOptions {
    let mut rng = Rng::with_seed(1);
    let lines = (0..sentences).map(|_| {
        let (mut text, mut entities) = (String::new(), Vec::new());
        for _ in 0..5 {
            let (word, label) = match rng.usize(..4) {
                0 => (
                    format!("{}{}", rng.uppercase(), rng.lowercase()),
                    Some("Name"),
                ),
                1 => (rng.usize(..99).to_string(), Some("Code")),
                _ => (rng.lowercase().to_string(), None),
            };
            let (start, end) = (text.len(), text.len() + word.len());
            entities
                .extend(label.map(|l| serde_json::json!({"start": start, "end": end, "label": l})));
            text += &(word + " ");
        }
        serde_json::json!({"text": text, "entities": entities}).to_string() + "\n"
    });
    let corpus = tiny.path().join("corpus.jsonl");
    fs::write(&corpus, lines.collect::<String>()).unwrap();
    let recipe = Recipe {
        epochs: 3,
        rank: 4,
        window: 32,
        batch_tokens: 48,
        learning_rate: 0.01,
        ..Recipe::default()
    };
    TrainOptions {
        corpora: vec![corpus],
        output: tiny.path().join(output),
        recipe,
        encoder: tiny.options(),
    }
}

fn trained(tiny: &TinyModel, options: &TrainOptions) -> Tagger {
    let model = Some(options.output.to_string_lossy().into_owned());
    Tagger::load(
        &TaggerOptions {
            model,
            ..tiny.options()
        },
        &|_| {},
    )
    .unwrap()
}

fn go_on(_: TrainEvent) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

#[test]
fn an_adapter_and_a_whole_encoder_both_learn() {
    let tiny = TinyModel::new();
    for rank in [4, 0] {
        let mut options = options(&tiny, &format!("rank-{rank}"));
        options.recipe.rank = rank;
        train(&options, &go_on).unwrap();
        let again = train(&options, &go_on).unwrap_err();
        assert!(again.to_string().contains("a trained model is here"));

        let tagger = trained(&tiny, &options);
        let corpus = Corpus::read(&options.corpora[0], Split::Test)
            .unwrap()
            .remove(0);
        assert!(
            evaluate(&tagger, &corpus).unwrap().total().f1() > 0.9,
            "rank {rank}"
        );

        // Far past the window: the names at the end are still found.
        let long = "a b Xy c ".repeat(100);
        assert_eq!(
            tagger
                .tag(&[&long, ""])
                .unwrap()
                .iter()
                .map(Vec::len)
                .collect::<Vec<_>>(),
            [100, 0]
        );
    }
}

#[test]
fn links_are_learned_with_their_direction() {
    let tiny = TinyModel::new();
    let mut options = options_for(600, &tiny, "links");
    // A name has each code that comes after it.
    let corpus = fs::read_to_string(&options.corpora[0]).unwrap();
    let linked = corpus.lines().map(|line| {
        let mut line: serde_json::Value = serde_json::from_str(line).unwrap();
        let entities = line["entities"].as_array().unwrap();
        let starts = |label: &'static str| {
            let labelled = entities
                .iter()
                .filter(move |entity| entity["label"] == label);
            labelled.map(|entity| entity["start"].as_u64())
        };
        let pairs = starts("Name").flat_map(|from| starts("Code").map(move |to| (from, to)));
        let links = pairs.filter(|(from, to)| from < to);
        let links: Vec<_> = links
            .map(|(from, to)| serde_json::json!({"from": from, "to": to, "kind": "has"}))
            .collect();
        line["links"] = links.into();
        format!("{line}\n")
    });
    fs::write(&options.corpora[0], linked.collect::<String>()).unwrap();
    options.recipe.link_weight = 1.0;
    let epochs = train(&options, &go_on).unwrap();
    assert!(epochs.last().unwrap().dev["corpus.jsonl links"] > 0.9);

    let tagger = trained(&tiny, &options);
    let corpus = Corpus::read(&options.corpora[0], Split::Test).unwrap();
    assert!(evaluate_links(&tagger, &corpus[0]).unwrap()[0].1.f1() > 0.9);
    let answer = tagger.read(&["12 a Bc d 34"]).unwrap().remove(0);
    let likely = answer
        .links
        .into_iter()
        .filter(|link| link.probability > 0.5);
    assert_eq!(
        Vec::from_iter(likely.map(|link| (link.from, link.to))),
        [(Some(5), 10)]
    );
}

#[test]
fn an_interrupted_run_resumes_to_the_same_model() {
    let tiny = TinyModel::new();
    let (whole, broken) = (options(&tiny, "whole"), options(&tiny, "broken"));
    train(&whole, &go_on).unwrap();
    let stop_midway = |event: TrainEvent| match event {
        TrainEvent::Step { done, .. } if done > 0.5 => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    assert_eq!(train(&broken, &stop_midway).unwrap().len(), 1);

    let other = TrainOptions {
        recipe: Recipe {
            seed: 9,
            ..broken.recipe.clone()
        },
        ..broken.clone()
    };
    assert!(
        train(&other, &go_on)
            .unwrap_err()
            .to_string()
            .contains("other settings")
    );

    train(&broken, &go_on).unwrap();
    let adapter = |options: &TrainOptions| fs::read(options.output.join(ADAPTER_FILE)).unwrap();
    assert!(adapter(&whole) == adapter(&broken));
}

#[test]
fn exits_let_go_of_nameless_sentences_and_keep_the_others() {
    let tiny = TinyModel::new();
    let mut options = options_for(2400, &tiny, "exits");
    (options.recipe.epochs, options.recipe.exit_loss) = (1, 0.005);
    train(&options, &go_on).unwrap();
    let load = || trained(&tiny, &options);
    let (quick, full) = (load(), load().at_full_depth());

    let sentences = ["a b c d e", "a Bc d 17 e", "x y z", "q Rs"];
    assert_eq!(
        quick.tag(&sentences).unwrap(),
        full.tag(&sentences).unwrap()
    );
    let (quick, full) = (
        quick.logits(&sentences).unwrap(),
        full.logits(&sentences).unwrap(),
    );
    let went_through = quick.iter().zip(&full).map(|(a, b)| a.logits == b.logits);
    assert_eq!(Vec::from_iter(went_through), [false, true, false, true]);
}
