//! Saves a run after each epoch, so that the same command goes on after an interruption.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Epoch;
use super::optimiser::AdamW;
use crate::model::{self, read_tensors, tensor_file};
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
struct Progress {
    run: String,
    steps: i32,
    epochs: Vec<Epoch>,
}

pub struct Checkpoint {
    path: PathBuf,
    /// A hash of all that decides the run's result.
    run: String,
}

impl Checkpoint {
    pub fn new(folder: &Path, run: String) -> Self {
        Self {
            path: folder.join("checkpoint.safetensors"),
            run,
        }
    }

    /// Restores an interrupted run, if there is one, and returns its finished epochs.
    pub fn restore(&self, optimiser: &mut AdamW) -> Result<Vec<Epoch>> {
        if !self.path.exists() {
            let finished = self.path.with_file_name(model::ADAPTER_FILE);
            if finished.exists() {
                let problem = "a trained model is here; delete it, or train into another folder";
                return Err(Error::model(finished, problem));
            }
            return Ok(Vec::new());
        }
        let bytes = model::map(&self.path)?;
        let progress: Progress = model::read_header(&bytes, &self.path)?;
        if progress.run != self.run {
            let problem = "it belongs to a run with other settings or corpora; \
                           delete it, or train into another folder";
            return Err(Error::model(&self.path, problem));
        }
        optimiser.restore(&read_tensors(&bytes, &self.path)?, progress.steps)?;
        Ok(progress.epochs)
    }

    pub fn save(&self, optimiser: &AdamW, epochs: &[Epoch]) -> Result<()> {
        let progress = Progress {
            run: self.run.clone(),
            steps: optimiser.steps,
            epochs: epochs.into(),
        };
        model::write_whole(&self.path, &tensor_file(optimiser.state()?, &progress)?)
    }

    pub fn remove(&self) -> Result<()> {
        std::fs::remove_file(&self.path).map_err(Error::io(&self.path))
    }
}
