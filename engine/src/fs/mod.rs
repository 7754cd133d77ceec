//! The file operations that the store needs, behind traits so that tests can make them fail.

mod disk;
mod memory;

use std::io;
use std::path::Path;

pub use disk::Disk;
pub use memory::Memory;

/// How to open a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Read a file that exists.
    Read,
    /// Read and write a file that exists.
    Write,
    /// Read and write a file, which is made if it is missing.
    Create,
}

/// A file's bytes in memory, aligned to 8.
pub type Mapping = Box<dyn AsRef<[u8]> + Send + Sync>;

/// The one directory that holds a database.
pub trait Directory: Send + Sync {
    /// Where it is, for error messages.
    fn path(&self) -> &Path;
    /// Opens a file, which stays readable if it is later removed.
    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn File>>;
    /// Renames a file, atomically replacing any other of that name.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, name: &str) -> io::Result<()>;
    /// The names of its files.
    fn list(&self) -> io::Result<Vec<String>>;
    /// Makes creations, renames and removals durable.
    fn sync(&self) -> io::Result<()>;
}

/// An open file.
pub trait File: Send + Sync {
    /// Fills `buffer` from `offset`, or fails with `UnexpectedEof`.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    /// Writes all of `bytes` at `offset`.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    /// Its length in bytes.
    fn size(&self) -> io::Result<u64>;
    /// Cuts it to a length.
    fn truncate(&self, size: u64) -> io::Result<()>;
    /// Makes its contents durable.
    fn sync(&self) -> io::Result<()>;
    /// Maps a file that will never be written again.
    fn map(&self) -> io::Result<Mapping>;
    /// Takes its lock unless another handle's excludes it. The lock lasts until this is dropped.
    fn try_lock(&mut self, exclusive: bool) -> io::Result<bool>;
}
