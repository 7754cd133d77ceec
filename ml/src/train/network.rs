//! The encoder under training, on either device: from a batch to its variables' gradients.

use candle_core::{DType, Device, Tensor, Var};
use fastrand::Rng;

use super::optimiser::Variable;
use super::tape::{Tape, TapeWeights};
use crate::encoder::{Batch, Dropouts, Encoder};
use crate::model::{Model, Parameters};
use crate::tensor::{Pass, TensorWeights, floats};
use crate::{Error, Result};

/// Half precision loses small gradients, so they are computed this many times too large. When that
/// overflows, the next scale is tried.
const LOSS_SCALES: [f32; 5] = [4096.0, 256.0, 16.0, 1.0, 0.0625];

pub enum Network {
    Tape {
        encoder: Box<Encoder<TapeWeights>>,
        width: usize,
    },
    /// candle's backpropagation, over copies of the variables on its device and in its precision.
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

    pub fn candle(
        model: &Model,
        variables: &[Variable],
        device: &Device,
        dtype: DType,
    ) -> Result<Self> {
        let (mut parameters, mut copies) = (Parameters::new(), Vec::new());
        for (name, tensor) in &model.parameters {
            parameters.insert(name.clone(), tensor.to_dtype(dtype)?.to_device(device)?);
        }
        for variable in variables {
            let copy = Var::from_tensor(&variable.tensor(device)?.to_dtype(dtype)?)?;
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
                copy.set(&variable.tensor(device)?.to_dtype(copy.dtype())?)?;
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
                for scale in LOSS_SCALES {
                    let scaled = (&slopes * f64::from(scale))?;
                    let store = (logits.to_dtype(DType::F32)? * scaled)?
                        .sum_all()?
                        .backward()?;
                    // candle drops a gradient in silence at an operation that has none.
                    let lost = || Error::Compute("a weight got no gradient".into());
                    let unscaled = |copy: &Var| {
                        let mut gradient = floats(store.get(copy).ok_or_else(lost)?)?;
                        gradient.iter_mut().for_each(|slope| *slope /= scale);
                        Ok(gradient)
                    };
                    let gradients: Vec<_> = copies.iter().map(unscaled).collect::<Result<_>>()?;
                    if gradients.iter().flatten().all(|slope| slope.is_finite()) {
                        return Ok(gradients);
                    }
                }
                Err(Error::Recipe(
                    "the gradients overflow; lower learning_rate, or set precision=float".into(),
                ))
            }
        }
    }
}
