//! Reads a BERT checkpoint in Hugging Face's layout.

use std::collections::BTreeMap;
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use candle_transformers::models::bert::{Config, HiddenAct};
use safetensors::SafeTensors;
use serde::Deserialize;

use super::files::{load_floats, map, read_json};
use super::{Description, Model, Parameters};
use crate::encoder::{Dimensions, HEAD, POSITIONS, SHAPES, WORDS};
use crate::text::SHAPE_COUNT;
use crate::{Error, Result};

pub const CONFIG_FILE: &str = "config.json";
pub const WEIGHTS_FILE: &str = "model.safetensors";

/// The parts of `config.json` that candle's `Config` leaves out or cannot judge.
#[derive(Deserialize)]
struct Task {
    model_type: Option<String>,
    #[serde(default)]
    architectures: Vec<String>,
    #[serde(default)]
    id2label: BTreeMap<usize, String>,
}

/// Reads the encoder in `folder`, with its head if it is a token classifier.
pub fn read(folder: &Path) -> Result<Model> {
    let (config, tags) = read_config(&folder.join(CONFIG_FILE))?;
    let path = folder.join(WEIGHTS_FILE);
    let bytes = map(&path)?;
    let tensors = SafeTensors::deserialize(&bytes)
        .map_err(|error| Error::model(&path, format!("not a whole safetensors file: {error}")))?;
    let parameters = Checkpoint {
        path: &path,
        tensors,
    }
    .parameters(&config, tags.len())?;
    let dimensions = Dimensions {
        width: config.hidden_size,
        layers: config.num_hidden_layers,
        heads: config.num_attention_heads,
        positions: config.max_position_embeddings,
        norm_epsilon: config.layer_norm_eps as f32,
    };
    let (vocabulary, window) = (config.vocab_size, dimensions.positions);
    Ok(Model {
        description: Description {
            dimensions,
            vocabulary,
            tags,
            links: Vec::new(),
            window,
        },
        parameters,
    })
}

fn read_config(path: &Path) -> Result<(Config, Vec<String>)> {
    let task: Task = read_json(path)?;
    if let Some(kind) = task.model_type.filter(|kind| kind != "bert") {
        return Err(Error::model(
            path,
            format!("a {kind} model; Quipu runs BERT encoders"),
        ));
    }
    let config: Config = read_json(path)?;
    if config.hidden_act != HiddenAct::Gelu {
        return Err(Error::model(
            path,
            "Quipu runs only encoders whose hidden_act is gelu",
        ));
    }
    if config.hidden_size == 0
        || config.intermediate_size == 0
        || config.max_position_embeddings < 8
        || !config
            .hidden_size
            .is_multiple_of(config.num_attention_heads)
    {
        return Err(Error::model(path, "its sizes do not describe an encoder"));
    }
    let tagger = task
        .architectures
        .iter()
        .any(|name| name.ends_with("ForTokenClassification"));
    Ok((
        config,
        task.id2label.into_values().filter(|_| tagger).collect(),
    ))
}

struct Checkpoint<'a> {
    path: &'a Path,
    tensors: SafeTensors<'a>,
}

impl Checkpoint<'_> {
    fn parameters(&self, config: &Config, tags: usize) -> Result<Parameters> {
        let (width, wide) = (config.hidden_size, config.intermediate_size);
        let table = |name, rows| self.get(&format!("embeddings.{name}.weight"), &[rows, width]);
        // Every token is of the first type, so its embedding joins the positions'.
        let first_type = table("token_type_embeddings", config.type_vocab_size)?.get(0)?;
        let positions = table("position_embeddings", config.max_position_embeddings)?;
        let mut parameters = Parameters::from([
            (WORDS.into(), table("word_embeddings", config.vocab_size)?),
            (POSITIONS.into(), positions.broadcast_add(&first_type)?),
            (
                SHAPES.into(),
                Tensor::zeros((SHAPE_COUNT, width), DType::F32, &Device::Cpu)?,
            ),
        ]);

        // Several of their layers can stack into one of ours.
        let mut copy = |ours: String, theirs: &[String], shape: &[usize]| -> Result<()> {
            for (part, shape) in [("weight", shape), ("bias", &shape[..1])] {
                let parts = theirs
                    .iter()
                    .map(|name| self.get(&format!("{name}.{part}"), shape));
                let stacked = Tensor::cat(&parts.collect::<Result<Vec<_>>>()?, 0)?;
                parameters.insert(format!("{ours}.{part}"), stacked);
            }
            Ok(())
        };
        copy(
            "embeddings.norm".into(),
            &["embeddings.LayerNorm".into()],
            &[width],
        )?;
        let qkv = [
            "attention.self.query",
            "attention.self.key",
            "attention.self.value",
        ];
        let layout: [(&str, &[&str], &[usize]); 6] = [
            ("qkv", &qkv, &[width, width]),
            ("attended", &["attention.output.dense"], &[width, width]),
            ("attention_norm", &["attention.output.LayerNorm"], &[width]),
            ("widen", &["intermediate.dense"], &[wide, width]),
            ("narrow", &["output.dense"], &[width, wide]),
            ("output_norm", &["output.LayerNorm"], &[width]),
        ];
        for index in 0..config.num_hidden_layers {
            for (ours, theirs, shape) in layout {
                let theirs: Vec<_> = theirs
                    .iter()
                    .map(|name| format!("encoder.layer.{index}.{name}"))
                    .collect();
                copy(format!("layers.{index}.{ours}"), &theirs, shape)?;
            }
        }
        if tags > 0 {
            copy(HEAD.into(), &["classifier".into()], &[tags, width])?;
        }
        Ok(parameters)
    }

    fn get(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        // Models with a head nest the encoder, and the first BERTs named norms as TensorFlow did.
        let old = name
            .replace("Norm.weight", "Norm.gamma")
            .replace("Norm.bias", "Norm.beta");
        let spellings = [
            name.to_owned(),
            format!("bert.{name}"),
            format!("bert.{old}"),
            old,
        ];
        let view = spellings
            .iter()
            .find_map(|name| self.tensors.tensor(name).ok());
        let view = view.ok_or_else(|| Error::model(self.path, format!("it has no {name}")))?;
        if view.shape() != shape {
            let problem = format!(
                "{name} is {:?}, but {CONFIG_FILE} says {shape:?}",
                view.shape()
            );
            return Err(Error::model(self.path, problem));
        }
        load_floats(&view)
    }
}
