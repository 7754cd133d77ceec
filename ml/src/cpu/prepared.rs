//! A model merged with its adapter and rounded for this CPU, cached as a file that later runs map.

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use memmap2::{Mmap, MmapMut};
use rayon::prelude::*;
use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensors};

use super::dense::Quantised;
use crate::model::{self, Description, Model, Source};
use crate::{Error, Result};

/// Changes when the same source would give a different file.
const LAYOUT: u32 = 1;
/// The file is given this time, so that any later write shows without hashing it on every run.
const SEALED: Duration = Duration::from_secs(1_700_000_000);

pub struct Prepared {
    pub description: Description,
    bytes: Arc<Mmap>,
    data_start: usize,
    layout: Metadata,
    /// What it was made from.
    stamp: String,
}

/// One tensor of a prepared model.
pub struct Table {
    bytes: Arc<Mmap>,
    range: Range<usize>,
    /// The length of its last dimension.
    pub width: usize,
}

impl Table {
    pub fn values<T: bytemuck::Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.bytes[self.range.clone()])
    }
}

impl Prepared {
    /// Maps the cached preparation of `source`, or makes it. A cache that is stale, changed or
    /// cannot be written costs only time.
    pub fn load(source: &Source, int8: bool, cache: &Path) -> Result<Self> {
        let precision = if int8 { "int8" } else { "f32" };
        let path = cache
            .join("prepared")
            .join(format!("{}-{precision}.safetensors", source.key()));
        let stamp = format!(
            "{LAYOUT} {} {}",
            super::dense::weight_limit(),
            source.stamp()?
        );
        let sealed = SystemTime::UNIX_EPOCH + SEALED;
        let cached = || {
            let modified = path.metadata().ok()?.modified().ok()?;
            Self::parse(model::map(&path).ok()?)
                .filter(|found| found.stamp == stamp && modified == sealed)
        };
        if let Some(prepared) = cached() {
            return Ok(prepared);
        }
        let bytes = serialise(&source.load()?, int8, &stamp)?;
        let saved = model::write_whole(&path, &bytes)
            .ok()
            .and_then(|()| {
                File::options()
                    .write(true)
                    .open(&path)
                    .ok()?
                    .set_modified(sealed)
                    .ok()
            })
            .and_then(|()| cached());
        saved.map_or_else(|| Self::hold(&bytes), Ok)
    }

    pub fn in_memory(model: &Model, int8: bool) -> Result<Self> {
        Self::hold(&serialise(model, int8, "")?)
    }

    fn hold(bytes: &[u8]) -> Result<Self> {
        let aligned = MmapMut::map_anon(bytes.len()).and_then(|mut map| {
            map.copy_from_slice(bytes);
            map.make_read_only()
        });
        let aligned = aligned.map_err(|error| Error::Compute(error.to_string()))?;
        Ok(Self::parse(aligned).expect("we wrote these bytes"))
    }

    fn parse(bytes: Mmap) -> Option<Self> {
        let (header_length, layout) = SafeTensors::read_metadata(&bytes).ok()?;
        let (description, stamp) = model::read_header(&bytes, Path::new("")).ok()?;
        let data_start = size_of::<u64>() + header_length;
        Some(Self {
            description,
            bytes: Arc::new(bytes),
            data_start,
            layout,
            stamp,
        })
    }

    pub(super) fn find(&self, name: &str) -> Result<Table> {
        let info = self.layout.info(name).ok_or_else(|| Error::missing(name))?;
        let (start, end) = info.data_offsets;
        Ok(Table {
            bytes: Arc::clone(&self.bytes),
            range: self.data_start + start..self.data_start + end,
            width: info.shape.last().copied().unwrap_or(1),
        })
    }
}

fn serialise(model: &Model, int8: bool, stamp: &str) -> Result<Vec<u8>> {
    let convert = |(name, tensor): (&String, &candle_core::Tensor)| -> Result<Vec<_>> {
        let values: Vec<f32> = tensor.flatten_all()?.to_vec1()?;
        let shape = tensor.dims().to_vec();
        let bytes = |floats: &[f32]| bytemuck::cast_slice(floats).to_vec();
        Ok(match model::matrix_layer(name, tensor) {
            Some(layer) if int8 => {
                let Quantised { values, scales } = Quantised::new(&values, shape[1]);
                vec![
                    (
                        format!("{layer}.scales"),
                        Dtype::F32,
                        vec![shape[0]],
                        bytes(&scales),
                    ),
                    (
                        name.clone(),
                        Dtype::I8,
                        shape,
                        bytemuck::cast_slice(&values).to_vec(),
                    ),
                ]
            }
            _ => vec![(name.clone(), Dtype::F32, shape, bytes(&values))],
        })
    };
    let tensors: Vec<_> = model
        .parameters
        .par_iter()
        .map(convert)
        .collect::<Result<_>>()?;
    let views = tensors.iter().flatten().map(|(name, dtype, shape, bytes)| {
        (
            name.clone(),
            TensorView::new(*dtype, shape.clone(), bytes).expect("the shape is the tensor's"),
        )
    });
    model::tensor_file(views, &(&model.description, stamp))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TinyModel;

    #[test]
    fn a_cached_file_that_was_written_to_is_made_again() {
        let (tiny, cache) = (TinyModel::new(), tempfile::tempdir().unwrap());
        let source = tiny.options().source(&|_| {}).unwrap();
        let load = || {
            Prepared::load(&source, true, cache.path())
                .unwrap()
                .bytes
                .to_vec()
        };
        let whole = load();
        let mut files = std::fs::read_dir(cache.path().join("prepared")).unwrap();
        let mut damaged = whole.clone();
        damaged[whole.len() - 1] ^= 1;
        std::fs::write(files.next().unwrap().unwrap().path(), damaged).unwrap();
        assert!(load() == whole);
    }
}
