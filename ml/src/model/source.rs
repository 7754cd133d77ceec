//! Resolves `--model NAME|DIR` to an encoder's folder and the adapter that goes over it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use candle_core::{Device, Tensor};

use super::adapter::{ADAPTER_FILE, Adapter, Card};
use super::checkpoint::{self, WEIGHTS_FILE};
use super::files::{CHECKSUMS_FILE, Checksums, map, sha256, write_whole};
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
    /// What the encoder's files should hold, where that is known.
    checksums: Checksums,
    weights_sha256: OnceLock<String>,
}

impl Source {
    /// Finds the model, and downloads its encoder if that is a name not yet in the cache. The small
    /// files are verified here, and the weights whenever they are read.
    pub fn find(model: Option<&str>, cache: &Path, progress: &dyn Fn(&Download)) -> Result<Self> {
        let mut name = model.unwrap_or(DEFAULT_ENCODER).to_owned();
        let adapter = Some(Path::new(&name).join(ADAPTER_FILE)).filter(|path| path.exists());
        if let Some(adapter) = &adapter
            && !Path::new(&name).join(WEIGHTS_FILE).exists()
        {
            name = Card::read(&map(adapter)?, adapter)?.encoder;
        }
        let absolute = |path: &Path| fs::canonicalize(path).map_err(Error::io(path));
        let (checksums, folder) = if model.is_some() && Path::new(&name).is_dir() {
            let folder = absolute(Path::new(&name))?;
            if !folder.join(WEIGHTS_FILE).exists() {
                let problem = format!(
                    "not a model folder: it has neither {WEIGHTS_FILE} nor {ADAPTER_FILE}; \
                     `quipu model fetch --to DIR` and `quipu model train` each make one"
                );
                return Err(Error::model(name, problem));
            }
            name = folder.to_string_lossy().into_owned();
            (Checksums::read(&folder)?, folder)
        } else {
            let folder = hub::encoder_folder(&name, cache, progress)?;
            (hub::checksums(&name), folder)
        };
        let source = Self {
            name,
            folder,
            adapter: adapter.as_deref().map(absolute).transpose()?,
            checksums,
            weights_sha256: OnceLock::new(),
        };
        let mut small_files = file_names().filter(|&file| file != WEIGHTS_FILE);
        small_files.try_for_each(|file| source.verify(file))?;
        Ok(source)
    }

    /// Refuses a file that has a checksum, and is missing or does not match it.
    fn verify(&self, file: &str) -> Result<()> {
        let path = self.folder.join(file);
        let actual = || match file {
            WEIGHTS_FILE => self.encoder_sha256(),
            _ => Ok(sha256(&map(&path)?)),
        };
        let fault = match self.checksums.of(file) {
            Some(_) if !path.exists() => "missing",
            Some(expected) if expected != actual()? => "changed or cut short: its SHA-256 is wrong",
            _ => return Ok(()),
        };
        let problem = match self.name == DEFAULT_ENCODER {
            true => format!("{fault}; delete its folder to download it again"),
            false => format!("{fault}; copy it again, or mend {CHECKSUMS_FILE} if that is meant"),
        };
        Err(Error::model(path, problem))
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
        let weights = map(&self.folder.join(WEIGHTS_FILE))?;
        Ok(self.weights_sha256.get_or_init(|| sha256(&weights)).clone())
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
        self.verify(WEIGHTS_FILE)?;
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

/// The files that a model's folder may have.
fn file_names() -> impl Iterator<Item = &'static str> {
    let downloaded = hub::FILES.into_iter().map(|(file, _)| file);
    downloaded.chain(["tokenizer.json", ADAPTER_FILE])
}

/// Downloads a model's encoder into the cache, verifies it, and returns the folder that holds it.
///
/// With `to`, the model is also copied into that folder, which then serves as
/// [`TaggerOptions::model`] on a machine with no network. A `SHA256SUMS` goes with it, against
/// which the copy is verified there.
pub fn fetch(
    options: &TaggerOptions,
    to: Option<&Path>,
    progress: &dyn Fn(&Download),
) -> Result<PathBuf> {
    let source = options.source(progress)?;
    source.verify(WEIGHTS_FILE)?;
    let Some(to) = to else {
        return Ok(source.folder);
    };
    if to.is_file() {
        return Err(Error::model(to, "this is a file; name a folder"));
    }
    let mut files = Vec::new();
    for file in file_names() {
        let path = match file {
            ADAPTER_FILE => source.adapter.clone(),
            _ => Some(source.folder.join(file)).filter(|path| path.exists()),
        };
        if let Some(path) = path {
            files.push((file, fs::read(&path).map_err(Error::io(&path))?));
        }
    }
    let is_earlier_copy = Checksums::read(to)?.of(WEIGHTS_FILE).is_some();
    let mut names = files.iter().map(|&(file, _)| file).chain([CHECKSUMS_FILE]);
    if let Some(taken) = names.find(|file| !is_earlier_copy && to.join(file).exists()) {
        return Err(Error::model(
            to.join(taken),
            "it would be overwritten; name a new folder",
        ));
    }
    // First, so that a copy which stops halfway is refused.
    Checksums::new(files.iter().map(|(file, bytes)| (file, sha256(bytes)))).write(to)?;
    for (file, bytes) in files {
        write_whole(&to.join(file), &bytes)?;
    }
    Ok(to.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TinyModel;

    #[test]
    fn a_fetch_overwrites_only_an_earlier_one() {
        let (tiny, folder) = (TinyModel::new(), tempfile::tempdir().unwrap());
        let (copy, foreign) = (
            folder.path().join("copy"),
            folder.path().join("config.json"),
        );
        fs::write(&foreign, "mine").unwrap();
        let fetch_to = |to: &Path| fetch(&tiny.options(), Some(to), &|_| {});
        assert!(
            fetch_to(folder.path())
                .unwrap_err()
                .to_string()
                .contains("overwritten")
        );
        assert_eq!(fs::read(foreign).unwrap(), b"mine");
        assert!(fetch_to(&copy).is_ok() && fetch_to(&copy).is_ok());
    }

    #[test]
    fn a_fetched_folder_with_a_file_changed_cut_or_missing_is_refused() {
        let (tiny, copy) = (TinyModel::new(), tempfile::tempdir().unwrap());
        fetch(&tiny.options(), Some(copy.path()), &|_| {}).unwrap();
        let load = || Source::find(copy.path().to_str(), copy.path(), &|_| {})?.load();
        for file in [WEIGHTS_FILE, checkpoint::CONFIG_FILE, "vocab.txt"] {
            assert!(load().is_ok());
            let path = copy.path().join(file);
            let whole = fs::read(&path).unwrap();
            let mut changed = whole.clone();
            changed[whole.len() - 2] ^= 1;
            let refusal = || load().err().unwrap().to_string();
            for damaged in [&changed[..], &whole[..whole.len() / 2], &[]] {
                fs::write(&path, damaged).unwrap();
                assert!(refusal().contains(&format!("{file}: changed or cut short")));
            }
            fs::remove_file(&path).unwrap();
            assert!(refusal().contains(file));
            fs::write(&path, whole).unwrap();
        }
    }
}
