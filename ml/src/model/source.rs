//! Resolves `--model NAME|DIR` to an encoder's folder and the adapter that goes over it.

use std::fs;
use std::path::{Path, PathBuf};

use candle_core::{Device, Tensor};

use super::adapter::{ADAPTER_FILE, Adapter, Card};
use super::checkpoint::{self, WEIGHTS_FILE};
use super::files::{map, sha256, write_whole};
use super::hub::{self, DEFAULT_ENCODER, DEFAULT_SHA256, Download};
use super::{Description, Model};
use crate::encoder::HEAD;
use crate::text::Tokenizer;
use crate::{Error, Result, TaggerOptions};

static BUILT_IN: &[u8] = include_bytes!("../../adapter/adapter.safetensors");

pub struct Source {
    /// The encoder's name on Hugging Face, or its folder.
    pub name: String,
    /// The encoder's files.
    pub folder: PathBuf,
    /// A user's adapter.
    adapter: Option<PathBuf>,
}

impl Source {
    /// Finds the model, and downloads its encoder if that is a name not yet in the cache.
    pub fn find(model: Option<&str>, cache: &Path, progress: &dyn Fn(&Download)) -> Result<Self> {
        let mut name = model.unwrap_or(DEFAULT_ENCODER).to_owned();
        let adapter = Some(Path::new(&name).join(ADAPTER_FILE)).filter(|path| path.exists());
        if let Some(adapter) = &adapter
            && !Path::new(&name).join(WEIGHTS_FILE).exists()
        {
            name = Card::read(&map(adapter)?, adapter)?.encoder;
        }
        let absolute = |path: &Path| fs::canonicalize(path).map_err(Error::io(path));
        let folder = if model.is_some() && Path::new(&name).is_dir() {
            let folder = absolute(Path::new(&name))?;
            if !folder.join(WEIGHTS_FILE).exists() {
                let problem = format!(
                    "not a model folder: it has neither {WEIGHTS_FILE} nor {ADAPTER_FILE}; \
                     `quipu model fetch --to DIR` and `quipu model train` each make one"
                );
                return Err(Error::model(name, problem));
            }
            name = folder.to_string_lossy().into_owned();
            folder
        } else {
            hub::encoder_folder(&name, cache, progress)?
        };
        Ok(Self {
            name,
            folder,
            adapter: adapter.as_deref().map(absolute).transpose()?,
        })
    }

    /// Names this pair of files, whatever they hold.
    pub fn key(&self) -> String {
        sha256(format!("{:?} {:?}", self.folder, self.adapter).as_bytes())[..16].to_owned()
    }

    /// Changes when what they hold does.
    pub fn stamp(&self) -> Result<String> {
        let stamp_of = |path: &Path| {
            let facts = fs::metadata(path).map_err(Error::io(path))?;
            Ok(format!("{} {:?}", facts.len(), facts.modified().ok()))
        };
        let encoder = [checkpoint::CONFIG_FILE, WEIGHTS_FILE].map(|file| self.folder.join(file));
        let stamps = encoder
            .iter()
            .chain(&self.adapter)
            .map(|path| stamp_of(path));
        Ok(format!(
            "{} {}",
            stamps.collect::<Result<Vec<_>>>()?.join(" "),
            sha256(BUILT_IN)
        ))
    }

    pub fn encoder_sha256(&self) -> Result<String> {
        Ok(sha256(&map(&self.folder.join(WEIGHTS_FILE))?))
    }

    pub fn check_vocabulary(&self, tokenizer: &Tokenizer, model: &Description) -> Result<()> {
        if tokenizer.highest_id() as usize >= model.vocabulary {
            return Err(Error::model(
                &self.folder,
                "its vocabulary is larger than its encoder's",
            ));
        }
        Ok(())
    }

    /// The pretrained encoder alone.
    pub fn load_encoder(&self) -> Result<Model> {
        checkpoint::read(&self.folder)
    }

    /// The encoder with its adapter merged in: the user's, or the built-in one if that fits.
    pub fn load(&self) -> Result<Model> {
        let mut model = self.load_encoder()?;
        if let Some(path) = &self.adapter {
            let adapter = Adapter::read(&map(path)?, path)?;
            if adapter.card.encoder_sha256 != self.encoder_sha256()? {
                let problem = format!("it was trained on other weights than {} has", self.name);
                return Err(Error::model(path, problem));
            }
            return adapter.apply(model, path);
        }
        if !model.description.tags.is_empty() {
            return Ok(model);
        }
        if self.encoder_sha256()? == DEFAULT_SHA256 {
            let path = Path::new("the built-in adapter");
            return Adapter::read(BUILT_IN, path)?.apply(model, path);
        }
        if self.name == DEFAULT_ENCODER {
            return Err(Error::model(
                &self.folder,
                "the download is damaged; delete this folder",
            ));
        }
        // A head that says nothing: such an encoder can be timed, but a tagger refuses it.
        let zeros = |shape: &[usize]| Tensor::zeros(shape, candle_core::DType::F32, &Device::Cpu);
        let width = model.description.dimensions.width;
        model
            .parameters
            .insert(format!("{HEAD}.weight"), zeros(&[2, width])?);
        model
            .parameters
            .insert(format!("{HEAD}.bias"), zeros(&[2])?);
        Ok(model)
    }
}

/// Downloads a model's encoder into the cache, and returns the folder that holds it.
///
/// With `to`, the model is also copied into that folder, which then serves as
/// [`TaggerOptions::model`] on a machine with no network.
pub fn fetch(
    options: &TaggerOptions,
    to: Option<&Path>,
    progress: &dyn Fn(&Download),
) -> Result<PathBuf> {
    let source = options.source(progress)?;
    let Some(to) = to else {
        return Ok(source.folder);
    };
    let files = hub::FILES.into_iter().chain(["tokenizer.json"]);
    for path in files
        .map(|file| source.folder.join(file))
        .chain(source.adapter.clone())
    {
        if let Some(file) = path.file_name().filter(|_| path.exists()) {
            write_whole(&to.join(file), &map(&path)?)?;
        }
    }
    Ok(to.to_owned())
}
