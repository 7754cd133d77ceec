//! The encoder under training, on either device: from a batch to its variables' gradients.

use candle_core::{Device, Tensor, Var};
use fastrand::Rng;

use super::optimiser::Variable;
use super::tape::{Tape, TapeWeights};
use crate::encoder::{Batch, Dropouts, Encoder};
use crate::model::{Model, Parameters};
use crate::tensor::{Pass, TensorWeights, floats};
use crate::{Error, Result};

pub enum Network {
    Tape {
        encoder: Box<Encoder<TapeWeights>>,
        width: usize,
    },
    /// candle's backpropagation, over copies of the variables on its device.
    Candle {
        encoder: Encoder<TensorWeights>,
        copies: Vec<Var>,
        device: Device,
    },
}

impl Network {
    pub fn tape(model: &Model, variables: &[Variable], int8: bool) -> Result<Self> {
        let variables = variables
            .iter()
            .map(|variable| variable.name.clone())
            .collect();
        let dimensions = &model.description.dimensions;
        let weights = TapeWeights {
            model: model.clone(),
            variables,
            int8,
        };
        Ok(Self::Tape {
            encoder: Box::new(Encoder::load(&weights, dimensions)?),
            width: dimensions.width,
        })
    }

    pub fn candle(model: &Model, variables: &[Variable], device: &Device) -> Result<Self> {
        let (mut parameters, mut copies) = (Parameters::new(), Vec::new());
        for (name, tensor) in &model.parameters {
            parameters.insert(name.clone(), tensor.to_device(device)?);
        }
        for variable in variables {
            let copy = Var::from_tensor(&variable.tensor(device)?)?;
            parameters.insert(variable.name.clone(), copy.as_tensor().clone());
            copies.push(copy);
        }
        let dimensions = &model.description.dimensions;
        let weights = TensorWeights {
            parameters,
            norm_epsilon: dimensions.norm_epsilon,
        };
        Ok(Self::Candle {
            encoder: Encoder::load(&weights, dimensions)?,
            copies,
            device: device.clone(),
        })
    }

    /// To be called when the variables have changed.
    pub fn refresh(&self, variables: &[Variable]) -> Result<()> {
        if let Self::Candle { copies, device, .. } = self {
            for (copy, variable) in copies.iter().zip(variables) {
                copy.set(&variable.tensor(device)?)?;
            }
        }
        Ok(())
    }

    /// Each variable's gradient, where `slopes_of` turns the batch's logits into theirs.
    pub fn gradients(
        &self,
        variables: &[Variable],
        batch: &Batch,
        dropouts: Dropouts,
        seeds: Rng,
        slopes_of: impl FnOnce(&[f32]) -> Vec<f32>,
    ) -> Result<Vec<Vec<f32>>> {
        match self {
            Self::Tape { encoder, width } => {
                let tape = Tape::new(batch, variables, *width, dropouts, seeds);
                let logits = encoder.forward(&tape)?;
                Ok(tape.backward(slopes_of(&logits.values)))
            }
            Self::Candle {
                encoder,
                copies,
                device,
            } => {
                let logits = encoder.forward(&Pass::new(batch, device, dropouts)?)?;
                let slopes =
                    Tensor::from_vec(slopes_of(&floats(&logits)?), logits.shape(), device)?;
                let store = (logits * slopes)?.sum_all()?.backward()?;
                // candle drops a gradient in silence at an operation that has none.
                let lost = || Error::Compute("a weight got no gradient".into());
                copies
                    .iter()
                    .map(|copy| Ok(floats(store.get(copy).ok_or_else(lost)?)?))
                    .collect()
            }
        }
    }
}
