//! AdamW with gradient clipping. Unlike candle's, its state can be saved and restored.

use candle_core::{Device, Result, Tensor, Var};
use rayon::prelude::*;

use super::Recipe;
use crate::model::Parameters;

const BETAS: (f64, f64) = (0.9, 0.999);

struct Slot {
    name: String,
    value: Var,
    mean: Tensor,
    mean_square: Tensor,
}

pub struct AdamW {
    slots: Vec<Slot>,
    pub steps: i32,
}

impl AdamW {
    pub fn new(variables: Vec<(String, Var)>) -> Result<Self> {
        let slot = |(name, value): (String, Var)| {
            Ok(Slot {
                name,
                mean: value.zeros_like()?,
                mean_square: value.zeros_like()?,
                value,
            })
        };
        Ok(Self {
            slots: variables.into_iter().map(slot).collect::<Result<_>>()?,
            steps: 0,
        })
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &Var)> {
        self.slots
            .iter()
            .map(|slot| (slot.name.as_str(), &slot.value))
    }

    /// `gradients` are in the order of `variables`.
    pub fn step(&mut self, gradients: &[Tensor], rate: f64, recipe: &Recipe) -> Result<()> {
        let squares: Vec<_> = gradients
            .par_iter()
            .map(Tensor::sqr)
            .collect::<Result<_>>()?;
        let sums: Vec<_> = squares
            .par_iter()
            .map(Tensor::sum_all)
            .collect::<Result<_>>()?;
        let norm = f64::from(Tensor::stack(&sums, 0)?.sum_all()?.to_scalar::<f32>()?).sqrt();
        let kept = (recipe.clip / norm).min(1.0);

        self.steps += 1;
        let (first, second) = BETAS;
        // Both bias corrections fold into the step size and ε.
        let spread = (1.0 - second.powi(self.steps)).sqrt();
        let size = rate * spread / (1.0 - first.powi(self.steps));
        (self.slots.par_iter_mut().zip(gradients).zip(squares)).try_for_each(
            |((slot, gradient), square)| {
                slot.mean = ((&slot.mean * first)? + (gradient * ((1.0 - first) * kept))?)?;
                slot.mean_square =
                    ((&slot.mean_square * second)? + (square * ((1.0 - second) * kept * kept))?)?;
                let divisor = slot
                    .mean_square
                    .sqrt()?
                    .affine(1.0 / size, recipe.epsilon * spread / size)?;
                let decay = if slot.value.rank() == 2 {
                    rate * recipe.weight_decay
                } else {
                    0.0
                };
                slot.value
                    .set(&((slot.value.detach() * (1.0 - decay))? - (&slot.mean / divisor)?)?)
            },
        )
    }

    /// A copy of the variables, on the CPU.
    pub fn values(&self) -> Result<Parameters> {
        let copy = |value: &Var| value.detach().copy()?.to_device(&Device::Cpu);
        self.variables()
            .map(|(name, value)| Ok((name.to_owned(), copy(value)?)))
            .collect()
    }

    /// Each variable stacked on its two moments.
    pub fn state(&self) -> Result<Parameters> {
        let stack = |slot: &Slot| {
            let parts = [&slot.value.detach(), &slot.mean, &slot.mean_square];
            Ok((slot.name.clone(), Tensor::stack(&parts, 0)?))
        };
        self.slots.iter().map(stack).collect()
    }

    pub fn restore(&mut self, state: &Parameters, steps: i32) -> Result<()> {
        self.steps = steps;
        for slot in &mut self.slots {
            let Some(saved) = state.get(&slot.name) else {
                candle_core::bail!("the checkpoint has no {}", slot.name)
            };
            let saved = saved.to_device(slot.value.device())?;
            slot.value.set(&saved.get(0)?)?;
            (slot.mean, slot.mean_square) = (saved.get(1)?, saved.get(2)?);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use candle_nn::{Optimizer, ParamsAdamW};

    use super::*;
    use crate::tensor::floats;
    use crate::testing::{largest_gap, noise};

    #[test]
    fn steps_match_candles_adamw() {
        let variable = || Var::from_vec(noise(1, 12), (3, 4), &Device::Cpu).unwrap();
        let (ours, theirs) = (variable(), variable());
        let recipe = Recipe {
            clip: 1e9,
            weight_decay: 0.1,
            ..Recipe::default()
        };
        let mut optimiser = AdamW::new(vec![("x".into(), ours.clone())]).unwrap();
        let settings = ParamsAdamW {
            lr: 0.05,
            weight_decay: 0.1,
            ..Default::default()
        };
        let mut reference = candle_nn::AdamW::new(vec![theirs.clone()], settings).unwrap();
        for _ in 0..5 {
            optimiser
                .step(&[(ours.detach() * 2.0).unwrap()], 0.05, &recipe)
                .unwrap();
            reference
                .backward_step(&theirs.sqr().unwrap().sum_all().unwrap())
                .unwrap();
        }
        assert!(largest_gap(&floats(&ours).unwrap(), &floats(&theirs).unwrap()) < 1e-5);
    }
}
