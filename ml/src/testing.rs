//! A tiny random BERT on disk, and other aids to the tests.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{Device, Tensor};
use serde_json::json;

use crate::TaggerOptions;

const WIDTH: usize = 52;
const WIDE: usize = 72;
const POSITIONS: usize = 64;

/// Seeded values from -1 to 1.
pub fn noise(seed: u64, count: usize) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| 2.0 * rng.f32() - 1.0).collect()
}

pub fn largest_gap(left: &[f32], right: &[f32]) -> f32 {
    assert_eq!(left.len(), right.len());
    left.iter()
        .zip(right)
        .map(|(a, b)| (a - b).abs())
        .max_by(f32::total_cmp)
        .unwrap()
}

/// A token classifier in Hugging Face's layout. Its heads are 26 wide, to leave a vector's remainder.
pub struct TinyModel(tempfile::TempDir);

impl TinyModel {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, text: String| std::fs::write(folder.path().join(name), text).unwrap();
        let mut vocabulary =
            Vec::from(["[PAD]", "[UNK]", "[CLS]", "[SEP]", ".", "-"].map(String::from));
        vocabulary.extend(
            ('a'..='z')
                .chain('0'..='9')
                .flat_map(|c| [c.into(), format!("##{c}")]),
        );
        write("vocab.txt", vocabulary.join("\n"));
        write(
            "tokenizer_config.json",
            json!({"do_lower_case": true}).to_string(),
        );
        let config = json!({
            "model_type": "bert", "architectures": ["BertForTokenClassification"],
            "id2label": {"0": "O", "1": "B-X", "2": "I-X"}, "vocab_size": vocabulary.len(),
            "hidden_size": WIDTH, "intermediate_size": WIDE, "num_hidden_layers": 2,
            "num_attention_heads": 2, "max_position_embeddings": POSITIONS, "type_vocab_size": 2,
            "hidden_act": "gelu", "hidden_dropout_prob": 0.1, "initializer_range": 0.02,
            "layer_norm_eps": 1e-12, "pad_token_id": 0,
        });
        write("config.json", config.to_string());
        let weights = random_weights(vocabulary.len());
        candle_core::safetensors::save(&weights, folder.path().join("model.safetensors")).unwrap();
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn options(&self) -> TaggerOptions {
        TaggerOptions {
            model: Some(self.path().to_string_lossy().into_owned()),
            device: crate::Device::Cpu,
            precision: crate::Precision::Float,
            cache: Some(self.path().join("cache")),
        }
    }
}

fn random_weights(vocabulary: usize) -> HashMap<String, Tensor> {
    let mut tensors = HashMap::new();
    let mut add = |name: String, shape: &[usize]| {
        let values = noise(tensors.len() as u64, shape.iter().product());
        let centre = if name.ends_with("LayerNorm.weight") {
            1.0
        } else {
            0.0
        };
        let tensor = Tensor::from_vec(values, shape, &Device::Cpu).unwrap();
        tensors.insert(name, tensor.affine(0.2, centre).unwrap());
    };
    for (table, rows) in [
        ("word", vocabulary),
        ("position", POSITIONS),
        ("token_type", 2),
    ] {
        add(
            format!("bert.embeddings.{table}_embeddings.weight"),
            &[rows, WIDTH],
        );
    }
    let mut layer = |name: String, shape: &[usize]| {
        add(format!("{name}.weight"), shape);
        add(format!("{name}.bias"), &shape[..1]);
    };
    layer("classifier".into(), &[3, WIDTH]);
    layer("bert.embeddings.LayerNorm".into(), &[WIDTH]);
    for index in 0..2 {
        let name = |part: &str| format!("bert.encoder.layer.{index}.{part}");
        for part in ["self.query", "self.key", "self.value", "output.dense"] {
            layer(name(&format!("attention.{part}")), &[WIDTH, WIDTH]);
        }
        layer(name("attention.output.LayerNorm"), &[WIDTH]);
        layer(name("intermediate.dense"), &[WIDE, WIDTH]);
        layer(name("output.dense"), &[WIDTH, WIDE]);
        layer(name("output.LayerNorm"), &[WIDTH]);
    }
    tensors
}
