//! Reading and writing model files.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use candle_core::safetensors::Load;
use candle_core::{DType, Device, Tensor};
use memmap2::Mmap;
use safetensors::tensor::TensorView;
use safetensors::{SafeTensors, View};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::Parameters;
use crate::{Error, Result};

const HEADER_KEY: &str = "quipu";
pub const CHECKSUMS_FILE: &str = "SHA256SUMS";

pub fn map(path: &Path) -> Result<Mmap> {
    let file = File::open(path).map_err(Error::io(path))?;
    // SAFETY: Quipu replaces model files by renaming, and never changes one in place.
    unsafe { Mmap::map(&file) }.map_err(Error::io(path))
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).map_err(Error::io(path))?;
    serde_json::from_slice(&bytes).map_err(|error| Error::model(path, error))
}

/// Writes a file, and its folder, so that no reader ever sees a part of it.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // Made as any other file is, so that other users can read a shared model folder.
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(Error::io(path))
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The SHA-256 that files of a folder should have, by name. It is kept as `sha256sum` writes it.
pub struct Checksums(BTreeMap<String, String>);

impl Checksums {
    pub fn new(files: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> Self {
        let files = files.into_iter();
        let owned = files.map(|(file, hash)| (file.to_string(), hash.to_string().to_lowercase()));
        Self(owned.collect())
    }

    /// Those that a folder keeps, which may be none.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(CHECKSUMS_FILE);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            outcome => outcome.map_err(Error::io(&path))?,
        };
        let lines = text.lines().filter_map(|line| line.split_once(' '));
        // A star before a name means that the file was read as bytes.
        Ok(Self::new(lines.map(|(hash, file)| {
            (file.trim_start_matches([' ', '*']), hash)
        })))
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let lines = self
            .0
            .iter()
            .map(|(file, hash)| format!("{hash}  {file}\n"));
        write_whole(
            &folder.join(CHECKSUMS_FILE),
            String::from_iter(lines).as_bytes(),
        )
    }

    pub fn of(&self, file: &str) -> Option<&str> {
        self.0.get(file).map(String::as_str)
    }
}

/// The bytes of a safetensors file, with `header` as JSON in its metadata.
pub fn tensor_file<V: View>(
    tensors: impl IntoIterator<Item = (String, V)>,
    header: &impl Serialize,
) -> Result<Vec<u8>> {
    let header = serde_json::to_string(header).expect("it is plain data");
    safetensors::serialize(
        tensors,
        Some(HashMap::from([(HEADER_KEY.to_owned(), header)])),
    )
    .map_err(|error| Error::Compute(error.to_string()))
}

/// The `header` of a [`tensor_file`]. `path` names it in errors.
pub fn read_header<T: DeserializeOwned>(bytes: &[u8], path: &Path) -> Result<T> {
    let refuse =
        |why: &dyn Display| Error::model(path, format!("not a file that Quipu wrote: {why}"));
    let (_, layout) = SafeTensors::read_metadata(bytes).map_err(|error| refuse(&error))?;
    let json = layout
        .metadata()
        .as_ref()
        .and_then(|entries| entries.get(HEADER_KEY));
    serde_json::from_str(json.ok_or_else(|| refuse(&"it has no header"))?).map_err(|e| refuse(&e))
}

/// The tensors of a safetensors file, as floats.
pub fn read_tensors(bytes: &[u8], path: &Path) -> Result<Parameters> {
    let file = SafeTensors::deserialize(bytes).map_err(|error| Error::model(path, error))?;
    file.iter()
        .map(|(name, view)| Ok((name.to_owned(), load_floats(&view)?)))
        .collect()
}

pub fn load_floats(view: &TensorView) -> Result<Tensor> {
    Ok(view.load(&Device::Cpu)?.to_dtype(DType::F32)?)
}
