//! Checks every back end against candle-transformers' BERT, and gradients against differences.

use candle_core::{Module, Var};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::BertModel;

use super::*;
use crate::cpu::{self, Prepared};
use crate::encoder::Encoder;
use crate::model::{self, Model, matrix_layer};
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

fn forward(model: &Model, kernels: Kernels, noise: Option<Noise>) -> Tensor {
    let dimensions = &model.description.dimensions;
    let (parameters, norm_epsilon) = (model.parameters.clone(), dimensions.norm_epsilon);
    let weights = TensorWeights {
        parameters,
        norm_epsilon,
        kernels,
    };
    let encoder = Encoder::load(&weights, dimensions).unwrap();
    encoder
        .forward(&Pass::new(&batch(), CPU, kernels, noise).unwrap())
        .unwrap()
}

#[test]
fn every_back_end_gives_the_reference_logits() {
    let tiny = TinyModel::new();
    let (model, expected) = (load(&tiny), reference_logits(&tiny, &batch()).unwrap());
    for kernels in [Kernels::Candle, Kernels::Fused { int8: false }] {
        let logits = floats(&forward(&model, kernels, None)).unwrap();
        assert!(largest_gap(&logits, &expected) < 1e-4, "{kernels:?}");
    }
    for (int8, tolerance) in [(false, 1e-4), (true, 0.1)] {
        let prepared = Prepared::in_memory(&model, int8).unwrap();
        let encoder = Encoder::load(&prepared, &model.description.dimensions).unwrap();
        let logits = encoder.forward(&cpu::Pass(&batch())).unwrap();
        assert!(largest_gap(&logits, &expected) < tolerance, "int8: {int8}");
    }
}

/// Compares each trained tensor's gradient with the loss's slope along it.
fn check_gradients(kernels: Kernels, rank: usize, dropout: f32) {
    let mut model = load(&TinyModel::new());
    let random = |seed, shape: &[usize]| {
        Tensor::from_vec(noise(seed, shape.iter().product()), shape, CPU).unwrap()
    };
    let mut variables = Vec::new();
    for (name, tensor) in model.parameters.clone() {
        let starts = match matrix_layer(&name, &tensor) {
            Some(layer) if rank > 0 => vec![
                (
                    format!("{layer}.up"),
                    (random(1, &[tensor.dims()[0], rank]) * 0.2).unwrap(),
                ),
                (
                    format!("{layer}.down"),
                    (random(2, &[rank, tensor.dims()[1]]) * 0.2).unwrap(),
                ),
            ],
            _ => vec![(name, tensor)],
        };
        for (name, start) in starts {
            let variable = Var::from_tensor(&start).unwrap();
            model
                .parameters
                .insert(name.clone(), variable.as_tensor().clone());
            variables.push((name, variable));
        }
    }
    let loss = || {
        let seeds = RefCell::new(fastrand::Rng::with_seed(3));
        let logits = forward(
            &model,
            kernels,
            Some(Noise {
                hidden: dropout,
                attention: dropout,
                seeds,
            }),
        );
        (&logits * random(4, logits.dims()))
            .unwrap()
            .sum_all()
            .unwrap()
    };
    let gradients = loss().backward().unwrap();
    for (name, variable) in variables {
        let gradient = gradients
            .get(&variable)
            .unwrap_or_else(|| panic!("{name} has no gradient"));
        let length = floats(gradient)
            .unwrap()
            .iter()
            .map(|x| x * x)
            .sum::<f32>()
            .sqrt();
        let (start, step) = (variable.detach().copy().unwrap(), 0.005);
        let [ahead, behind, _] = [step, -step, 0.0].map(|distance| {
            let moved = &start + (gradient * f64::from(distance / length)).unwrap();
            variable.set(&moved.unwrap()).unwrap();
            loss().to_scalar::<f32>().unwrap()
        });
        let slope = (ahead - behind) / (2.0 * step);
        assert!(
            (slope / length - 1.0).abs() < 0.01,
            "{name}: {slope} against {length}"
        );
    }
}

#[test]
fn fused_gradients_match_differences_under_dropout() {
    check_gradients(Kernels::Fused { int8: false }, 0, 0.2);
    check_gradients(Kernels::Fused { int8: false }, 4, 0.2);
}

#[test]
fn composed_gradients_match_differences() {
    check_gradients(Kernels::Candle, 4, 0.0);
}
