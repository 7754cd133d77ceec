//! Trains a tiny encoder from end to end.

use std::fs;

use super::*;
use crate::testing::TinyModel;
use crate::{Split, Tagger, evaluate};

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

        let model = Some(options.output.to_string_lossy().into_owned());
        let tagger = Tagger::load(
            &TaggerOptions {
                model,
                ..tiny.options()
            },
            &|_| {},
        )
        .unwrap();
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
    let model = Some(options.output.to_string_lossy().into_owned());
    let load = || {
        Tagger::load(
            &TaggerOptions {
                model: model.clone(),
                ..tiny.options()
            },
            &|_| {},
        )
        .unwrap()
    };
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
