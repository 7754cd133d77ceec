//! The weights that training changes, and AdamW with gradient clipping over them.

use candle_core::{Device, Tensor};
use rayon::prelude::*;
use rten_simd::SimdOp;
use rten_vecmath::SumSquare;

use super::Recipe;
use crate::cpu::simd::vectorised;
use crate::model::Parameters;
use crate::tensor::floats;
use crate::{Error, Result};

const BETAS: (f32, f32) = (0.9, 0.999);

/// A tensor that is trained, with AdamW's running means of its gradient and of that squared.
pub struct Variable {
    pub name: String,
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
    mean: Vec<f32>,
    mean_square: Vec<f32>,
}

impl Variable {
    pub fn tensor(&self, device: &Device) -> Result<Tensor> {
        Ok(Tensor::from_slice(&self.values, &self.shape[..], device)?)
    }
}

pub struct AdamW {
    pub variables: Vec<Variable>,
    pub steps: i32,
}

impl AdamW {
    pub fn new(starts: Parameters) -> Result<Self> {
        let variable = |(name, start): (String, Tensor)| {
            let (values, zeros) = (floats(&start)?, || vec![0.0; start.elem_count()]);
            Ok(Variable {
                name,
                shape: start.dims().into(),
                values,
                mean: zeros(),
                mean_square: zeros(),
            })
        };
        Ok(Self {
            variables: starts.into_iter().map(variable).collect::<Result<_>>()?,
            steps: 0,
        })
    }

    /// `gradients` are in the order of `variables`.
    pub fn step(&mut self, gradients: &[Vec<f32>], rate: f64, recipe: &Recipe) {
        let squares = gradients
            .iter()
            .map(|gradient| f64::from(SumSquare::new(gradient).dispatch()));
        let kept = (recipe.clip / squares.sum::<f64>().sqrt()).min(1.0) as f32;

        self.steps += 1;
        let (first, second) = BETAS;
        // Both bias corrections fold into the step size and ε.
        let spread = (1.0 - second.powi(self.steps)).sqrt();
        let size = rate as f32 * spread / (1.0 - first.powi(self.steps));
        let epsilon = recipe.epsilon as f32 * spread;
        self.variables
            .par_iter_mut()
            .zip(gradients)
            .for_each(|(variable, gradient)| {
                let decay = if variable.shape.len() == 2 {
                    rate * recipe.weight_decay
                } else {
                    0.0
                };
                let retained = (1.0 - decay) as f32;
                let moments = variable.mean.iter_mut().zip(&mut variable.mean_square);
                let elements = variable.values.iter_mut().zip(gradient).zip(moments);
                vectorised(
                    #[inline(always)]
                    move || {
                        for ((value, slope), (mean, mean_square)) in elements {
                            let slope = slope * kept;
                            *mean = first * *mean + (1.0 - first) * slope;
                            *mean_square = second * *mean_square + (1.0 - second) * slope * slope;
                            *value =
                                *value * retained - size * *mean / (mean_square.sqrt() + epsilon);
                        }
                    },
                );
            });
    }

    pub fn values(&self) -> Result<Parameters> {
        self.variables
            .iter()
            .map(|v| Ok((v.name.clone(), v.tensor(&Device::Cpu)?)))
            .collect()
    }

    /// Each variable's values, followed by its two means.
    pub fn state(&self) -> Result<Parameters> {
        let join = |v: &Variable| [&v.values[..], &v.mean, &v.mean_square].concat();
        (self
            .variables
            .iter()
            .map(|v| Ok((v.name.clone(), Tensor::new(join(v), &Device::Cpu)?))))
        .collect()
    }

    pub fn restore(&mut self, state: &Parameters, steps: i32) -> Result<()> {
        self.steps = steps;
        for Variable {
            name,
            values,
            mean,
            mean_square,
            ..
        } in &mut self.variables
        {
            let length = values.len();
            let saved = state
                .get(name)
                .filter(|saved| saved.elem_count() == 3 * length);
            let saved = floats(saved.ok_or_else(|| Error::missing(name))?)?;
            for (part, saved) in [values, mean, mean_square]
                .into_iter()
                .zip(saved.chunks(length))
            {
                part.copy_from_slice(saved);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use candle_core::Var;
    use candle_nn::{Optimizer, ParamsAdamW};

    use super::*;
    use crate::testing::{largest_gap, noise};

    #[test]
    fn steps_match_candles_adamw() {
        let theirs = Var::from_vec(noise(1, 12), (3, 4), &Device::Cpu).unwrap();
        let recipe = Recipe {
            clip: 1e9,
            weight_decay: 0.1,
            ..Recipe::default()
        };
        let mut ours = AdamW::new([("x".into(), theirs.detach())].into()).unwrap();
        let settings = ParamsAdamW {
            lr: 0.05,
            weight_decay: 0.1,
            ..Default::default()
        };
        let mut reference = candle_nn::AdamW::new(vec![theirs.clone()], settings).unwrap();
        for _ in 0..5 {
            let gradient = ours.variables[0].values.iter().map(|x| 2.0 * x).collect();
            ours.step(&[gradient], 0.05, &recipe);
            reference
                .backward_step(&theirs.sqr().unwrap().sum_all().unwrap())
                .unwrap();
        }
        assert!(largest_gap(&ours.variables[0].values, &floats(&theirs).unwrap()) < 1e-5);
    }
}
