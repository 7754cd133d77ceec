//! Files in memory, for databases that need not last.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, Mutex};

use rkyv::util::AlignedVec;

use super::{Access, Directory, File, Mapping};
use crate::lock;

/// A directory in memory. Clones share their files.
#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<BTreeMap<String, Arc<Mutex<Contents>>>>>);

#[derive(Default)]
struct Contents {
    bytes: Vec<u8>,
    lock_holders: usize,
    exclusive: bool,
}

impl Directory for Memory {
    fn path(&self) -> &Path {
        Path::new(":memory:")
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn File>> {
        let mut files = lock(&self.0);
        let contents = match access {
            Access::Create => files.entry(name.to_owned()).or_default(),
            Access::Read | Access::Write => files.get(name).ok_or(ErrorKind::NotFound)?,
        };
        Ok(Box::new(MemoryFile {
            contents: Arc::clone(contents),
            locked: false,
        }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut files = lock(&self.0);
        let contents = files.remove(from).ok_or(ErrorKind::NotFound)?;
        files.insert(to.to_owned(), contents);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        lock(&self.0).remove(name).ok_or(ErrorKind::NotFound)?;
        Ok(())
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(lock(&self.0).keys().cloned().collect())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

struct MemoryFile {
    contents: Arc<Mutex<Contents>>,
    locked: bool,
}

impl File for MemoryFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let range = offset as usize..offset as usize + buffer.len();
        buffer.copy_from_slice(
            lock(&self.contents)
                .bytes
                .get(range)
                .ok_or(ErrorKind::UnexpectedEof)?,
        );
        Ok(())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let stored = &mut lock(&self.contents).bytes;
        let start = offset as usize;
        stored.resize(stored.len().max(start), 0);
        let (over, beyond) = bytes.split_at(bytes.len().min(stored.len() - start));
        stored[start..start + over.len()].copy_from_slice(over);
        stored.extend_from_slice(beyond);
        Ok(())
    }

    fn size(&self) -> io::Result<u64> {
        Ok(lock(&self.contents).bytes.len() as u64)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        lock(&self.contents).bytes.truncate(size as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn map(&self) -> io::Result<Mapping> {
        let mut copy = AlignedVec::<8>::new();
        copy.extend_from_slice(&lock(&self.contents).bytes);
        Ok(Box::new(copy))
    }

    fn try_lock(&mut self, exclusive: bool) -> io::Result<bool> {
        let mut contents = lock(&self.contents);
        if !self.locked && (contents.lock_holders == 0 || !(exclusive || contents.exclusive)) {
            contents.lock_holders += 1;
            contents.exclusive = exclusive;
            self.locked = true;
        }
        Ok(self.locked)
    }
}

impl Drop for MemoryFile {
    fn drop(&mut self) {
        lock(&self.contents).lock_holders -= usize::from(self.locked);
    }
}
