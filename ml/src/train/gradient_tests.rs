//! Checks every back end against candle-transformers' BERT, and gradients against differences.

use candle_core::{DType, Device, Module, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::BertModel;

use super::Recipe;
use super::learner::starting_values;
use super::network::Network;
use super::optimiser::{AdamW, Variable};
use crate::cpu::{self, Prepared};
use crate::encoder::{Batch, Dropouts, Encoder};
use crate::model::{self, Model};
use crate::tensor::{self, TensorWeights, floats};
use crate::testing::{TinyModel, largest_gap, noise};
use crate::text::Piece;

const CPU: &Device = &Device::Cpu;

fn batch() -> Batch {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut batch = Batch::default();
    for length in [3, 37, 1, 16] {
        batch.push((0..length).map(|_| Piece {
            id: rng.u32(..70),
            shape: rng.u8(..18),
        }));
    }
    batch
}

fn load(tiny: &TinyModel) -> Model {
    tiny.options().source(&|_| {}).unwrap().load().unwrap()
}

fn reference_logits(tiny: &TinyModel, batch: &Batch) -> candle_core::Result<Vec<f32>> {
    let tensors = candle_core::safetensors::load(tiny.path().join("model.safetensors"), CPU)?;
    let weights = VarBuilder::from_tensors(tensors, DType::F32, CPU);
    let config = model::read_json(&tiny.path().join("config.json")).unwrap();
    let bert = BertModel::load(weights.pp("bert"), &config)?;
    let head = candle_nn::linear(config.hidden_size, 3, weights.pp("classifier"))?;
    let mut logits = Vec::new();
    for rows in &batch.sequences {
        let ids = Tensor::new(&batch.ids[rows.clone()], CPU)?.unsqueeze(0)?;
        logits.extend(floats(&head.forward(&bert.forward(
            &ids,
            &ids.zeros_like()?,
            None,
        )?)?)?);
    }
    Ok(logits)
}

/// The batch's logits, and the variables' gradients for a fixed random loss.
fn run(network: &Network, variables: &[Variable], dropout: f32) -> (Vec<f32>, Vec<Vec<f32>>) {
    network.refresh(variables).unwrap();
    let (dropouts, mut kept) = (
        Dropouts {
            hidden: dropout,
            attention: dropout,
        },
        Vec::new(),
    );
    let gradients = network.gradients(
        variables,
        &batch(),
        dropouts,
        fastrand::Rng::with_seed(3),
        |logits| {
            kept = logits.to_vec();
            noise(4, logits.len())
        },
    );
    (kept, gradients.unwrap())
}

#[test]
fn every_back_end_gives_the_reference_logits() {
    let tiny = TinyModel::new();
    let (model, batch) = (load(&tiny), batch());
    let (expected, dimensions) = (
        reference_logits(&tiny, &batch).unwrap(),
        model.description.dimensions,
    );
    for (int8, tolerance) in [(false, 1e-4), (true, 0.1)] {
        let encoder =
            Encoder::load(&Prepared::in_memory(&model, int8).unwrap(), &dimensions).unwrap();
        let logits = encoder.forward(&cpu::Pass(&batch)).unwrap();
        assert!(largest_gap(&logits, &expected) < tolerance, "int8: {int8}");
    }

    let weights = TensorWeights {
        parameters: model.parameters.clone(),
        norm_epsilon: dimensions.norm_epsilon,
    };
    let pass = tensor::Pass::new(&batch, CPU, Dropouts::default()).unwrap();
    let logits = Encoder::load(&weights, &dimensions)
        .unwrap()
        .forward(&pass)
        .unwrap();
    assert!(largest_gap(&floats(&logits).unwrap(), &expected) < 1e-4);

    let variables = AdamW::new(model.parameters.clone()).unwrap().variables;
    let (logits, _) = run(
        &Network::tape(&model, &variables, false).unwrap(),
        &variables,
        0.0,
    );
    assert!(largest_gap(&logits, &expected) < 1e-4);
}

/// The variables of a recipe of this rank, moved off their start, where some gradients are zero.
fn variables(model: &Model, rank: usize) -> Vec<Variable> {
    let starts = starting_values(
        model,
        3,
        0,
        &Recipe {
            rank,
            ..Recipe::default()
        },
    )
    .unwrap();
    let mut variables = AdamW::new(starts).unwrap().variables;
    for (seed, Variable { values, .. }) in (0..).zip(&mut variables) {
        let moves = noise(seed, values.len());
        values
            .iter_mut()
            .zip(moves)
            .for_each(|(value, by)| *value += 0.1 * by);
    }
    variables
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter()
        .zip(b)
        .map(|(&a, &b)| f64::from(a) * f64::from(b))
        .sum::<f64>() as f32
}

#[test]
fn the_tapes_gradients_match_differences_under_dropout() {
    const STEP: f32 = 0.005;
    let model = load(&TinyModel::new());
    for rank in [0, 4] {
        let mut variables = variables(&model, rank);
        let network = Network::tape(&model, &variables, false).unwrap();
        for (slot, gradient) in run(&network, &variables, 0.2).1.into_iter().enumerate() {
            let (start, length) = (
                variables[slot].values.clone(),
                dot(&gradient, &gradient).sqrt(),
            );
            let [ahead, behind, _] = [STEP, -STEP, 0.0].map(|distance| {
                let moved = start
                    .iter()
                    .zip(&gradient)
                    .map(|(x, slope)| x + slope * distance / length);
                variables[slot].values = moved.collect();
                let (logits, _) = run(&network, &variables, 0.2);
                dot(&logits, &noise(4, logits.len()))
            });
            let slope = (ahead - behind) / (2.0 * STEP);
            assert!(
                (slope / length - 1.0).abs() < 0.01,
                "{}: {slope}, {length}",
                variables[slot].name
            );
        }
    }
}

#[test]
fn candle_half_precision_and_int8_give_the_tapes_gradients() {
    let model = load(&TinyModel::new());
    for rank in [0, 4] {
        let variables = variables(&model, rank);
        let gradients = |network: crate::Result<_>| run(&network.unwrap(), &variables, 0.0).1;
        let expected = gradients(Network::tape(&model, &variables, false));
        let others = [
            (Network::candle(&model, &variables, CPU, DType::F32), 1e-3),
            (Network::candle(&model, &variables, CPU, DType::F16), 0.05),
            (Network::tape(&model, &variables, true), 0.1),
        ];
        for (network, tolerance) in others {
            for ((found, expected), variable) in
                gradients(network).iter().zip(&expected).zip(&variables)
            {
                let largest = largest_gap(expected, &vec![0.0; expected.len()]);
                assert!(
                    largest_gap(found, expected) < tolerance * largest,
                    "{}",
                    variable.name
                );
            }
        }
    }
}
