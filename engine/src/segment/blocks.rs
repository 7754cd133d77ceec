//! A file of arrays with a checksum for each block, which is verified on first touch.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Pod;
use rkyv::{Archive, Deserialize, Serialize};

use crate::error::At;
use crate::format::{FileKind, checksum, segment_name};
use crate::fs::{Access, Directory, File, Mapping};
use crate::{Error, Result, lock};

const BLOCK: usize = 4096;
/// Small enough to stay in cache between being copied, summed and written.
const WRITE_BUFFER: usize = 64 * BLOCK;

/// Where an array lies in the file, in bytes.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Extent {
    offset: u64,
    len: u64,
}

impl Extent {
    pub fn count<T>(self) -> usize {
        self.len as usize / size_of::<T>()
    }
}

/// A mapped segment file.
pub(crate) struct Blocks {
    pub generation: u64,
    path: PathBuf,
    /// The checksummed part of `mapping`, and the checksums after it.
    data: &'static [u8],
    checksums: &'static [u32],
    verified: Box<[AtomicU64]>,
    _mapping: Mapping,
}

impl Blocks {
    pub fn open(directory: &dyn Directory, generation: u64, data_len: u64) -> Result<Self> {
        let name = segment_name(generation);
        let path = directory.path().join(&name);
        let mapping = directory
            .open(&name, Access::Read)
            .and_then(|file| file.map())
            .at(&path)?;
        // SAFETY: the bytes live in the boxed mapping, which does not move, is never touched again
        // and is dropped with these slices. No method lends them for longer than `&self`.
        let bytes: &'static [u8] = unsafe { &*std::ptr::from_ref((*mapping).as_ref()) };
        FileKind::Segment.check(bytes, &path)?;
        let blocks = data_len.div_ceil(BLOCK as u64);
        let expected = data_len + 4 * blocks;
        if bytes.len() as u64 != expected {
            return Err(Error::damaged(
                &path,
                format!("it has {} bytes, not {expected}", bytes.len()),
            ));
        }
        let (data, checksums) = bytes.split_at(data_len as usize);
        let checksums =
            bytemuck::try_cast_slice(checksums).map_err(|error| Error::damaged(&path, error))?;
        let verified = (0..blocks.div_ceil(64))
            .map(|_| AtomicU64::new(0))
            .collect();
        Ok(Self {
            generation,
            path,
            data,
            checksums,
            verified,
            _mapping: mapping,
        })
    }

    #[cold]
    pub fn damaged(&self, reason: impl ToString) -> Error {
        Error::damaged(&self.path, reason)
    }

    /// One element of an array.
    #[inline]
    pub fn get<T: Pod>(&self, extent: Extent, index: usize) -> Result<T> {
        Ok(self.slice(extent, index..index + 1)?[0])
    }

    /// A whole array.
    pub fn all<T: Pod>(&self, extent: Extent) -> Result<&[T]> {
        self.slice(extent, 0..extent.count::<T>())
    }

    /// Part of an array.
    #[inline(always)]
    pub fn slice<T: Pod>(&self, extent: Extent, range: Range<usize>) -> Result<&[T]> {
        let [start, end] =
            [range.start, range.end].map(|index| extent.offset as usize + index * size_of::<T>());
        let slice = self
            .data
            .get(start..end)
            .filter(|_| range.end <= extent.count::<T>());
        let Some(Ok(slice)) = slice.map(bytemuck::try_cast_slice) else {
            return Err(self.damaged("an array is out of bounds"));
        };
        let blocks = start / BLOCK..end.div_ceil(BLOCK);
        if blocks.len() != 1 || !self.is_verified(blocks.start) {
            self.verify(blocks)?;
        }
        Ok(slice)
    }

    /// Verifies the whole file, and returns its size.
    pub fn verify_all(&self) -> Result<u64> {
        (0..self.checksums.len()).try_for_each(|block| self.verify_block(block))?;
        Ok((self.data.len() + size_of_val(self.checksums)) as u64)
    }

    #[inline]
    fn is_verified(&self, block: usize) -> bool {
        self.verified[block / 64].load(Relaxed) >> (block % 64) & 1 == 1
    }

    #[inline(never)]
    fn verify(&self, blocks: Range<usize>) -> Result<()> {
        let mut block = blocks.start;
        while block < blocks.end {
            match (self.verified[block / 64].load(Relaxed) >> (block % 64)).trailing_ones() {
                0 => self.verify_block(block)?,
                done => block += done as usize,
            }
        }
        Ok(())
    }

    fn verify_block(&self, block: usize) -> Result<()> {
        let start = block * BLOCK;
        let bytes = &self.data[start..self.data.len().min(start + BLOCK)];
        if checksum(self.generation, start as u64, bytes) != self.checksums[block] {
            return Err(self.damaged(format!("the block at byte {start} fails its checksum")));
        }
        self.verified[block / 64].fetch_or(1 << (block % 64), Relaxed);
        Ok(())
    }
}

/// Writes a file that [`Blocks`] reads. Several threads may append arrays.
pub(crate) struct BlockWriter {
    pub generation: u64,
    path: PathBuf,
    file: Box<dyn File>,
    tail: Mutex<Tail>,
}

#[derive(Default)]
struct Tail {
    written: u64,
    buffer: Vec<u8>,
    checksums: Vec<u32>,
}

impl BlockWriter {
    pub fn create(directory: &dyn Directory, generation: u64) -> Result<Self> {
        let name = segment_name(generation);
        let path = directory.path().join(&name);
        let file = directory.open(&name, Access::Create).at(&path)?;
        let writer = Self {
            generation,
            path,
            file,
            tail: Mutex::default(),
        };
        writer.append(&FileKind::Segment.preamble())?;
        Ok(writer)
    }

    /// Appends an array.
    pub fn append<T: Pod>(&self, items: &[T]) -> Result<Extent> {
        self.append_with(|tail| self.push(tail, bytemuck::cast_slice(items)))
    }

    /// Appends an array without ever holding the whole of it.
    pub fn append_each<T: Pod>(&self, mut items: impl Iterator<Item = T>) -> Result<Extent> {
        self.append_with(|tail| {
            let mut batch = Vec::new();
            loop {
                batch.clear();
                batch.extend(items.by_ref().take(BLOCK));
                self.push(tail, bytemuck::cast_slice(&batch))?;
                if batch.len() < BLOCK {
                    return Ok(());
                }
            }
        })
    }

    /// Writes the checksums and syncs. Returns the length of the data before them.
    pub fn finish(self) -> Result<u64> {
        let tail = &mut *lock(&self.tail);
        self.flush(tail)?;
        self.file
            .write_at(bytemuck::cast_slice(&tail.checksums), tail.written)
            .at(&self.path)?;
        self.file.sync().at(&self.path)?;
        Ok(tail.written)
    }

    /// Keeps other threads out while `write` runs, and pads to 8 bytes after it.
    fn append_with(&self, write: impl FnOnce(&mut Tail) -> Result<()>) -> Result<Extent> {
        let tail = &mut *lock(&self.tail);
        let offset = tail.written + tail.buffer.len() as u64;
        write(tail)?;
        let len = tail.written + tail.buffer.len() as u64 - offset;
        tail.buffer.resize(tail.buffer.len().next_multiple_of(8), 0);
        Ok(Extent { offset, len })
    }

    fn push(&self, tail: &mut Tail, mut bytes: &[u8]) -> Result<()> {
        while let Some(fill) = bytes.split_off(..WRITE_BUFFER - tail.buffer.len()) {
            tail.buffer.extend_from_slice(fill);
            self.flush(tail)?;
        }
        tail.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&self, tail: &mut Tail) -> Result<()> {
        let blocks = (tail.written..)
            .step_by(BLOCK)
            .zip(tail.buffer.chunks(BLOCK));
        tail.checksums
            .extend(blocks.map(|(start, bytes)| checksum(self.generation, start, bytes)));
        self.file
            .write_at(&tail.buffer, tail.written)
            .at(&self.path)?;
        tail.written += tail.buffer.len() as u64;
        tail.buffer.clear();
        Ok(())
    }
}
