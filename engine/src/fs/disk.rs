//! The operating system's files.

use std::fs::{self, OpenOptions, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::{Access, Directory, File, Mapping};

/// A directory on disk.
#[derive(Clone, Debug)]
pub struct Disk {
    /// As the user wrote it, for messages.
    shown: PathBuf,
    /// Unaffected by later changes of the working directory.
    absolute: PathBuf,
}

impl Disk {
    /// Refers to a directory, without touching it.
    pub fn new(path: &Path) -> io::Result<Self> {
        Ok(Self {
            shown: path.to_owned(),
            absolute: std::path::absolute(path)?,
        })
    }

    /// Makes the directory and its parents, durably, where they are missing.
    pub fn create(path: &Path) -> io::Result<Self> {
        let disk = Self::new(path)?;
        let missing = disk
            .absolute
            .ancestors()
            .take_while(|path| !path.exists())
            .count();
        fs::create_dir_all(&disk.absolute)?;
        disk.absolute
            .ancestors()
            .skip(1)
            .take(missing)
            .try_for_each(sync_directory)?;
        Ok(disk)
    }
}

impl Directory for Disk {
    fn path(&self) -> &Path {
        &self.shown
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn File>> {
        let file = OpenOptions::new()
            .read(true)
            .write(access != Access::Read)
            .create(access == Access::Create)
            .open(self.absolute.join(name))?;
        Ok(Box::new(DiskFile {
            file,
            locked: false,
        }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.absolute.join(from), self.absolute.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.absolute.join(name))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.absolute)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn sync(&self) -> io::Result<()> {
        sync_directory(&self.absolute)
    }
}

#[cfg(unix)]
fn sync_directory(path: &Path) -> io::Result<()> {
    fs::File::open(path)?.sync_all()
}

/// Not every file system of Windows can flush a directory, so a refusal stops nothing.
#[cfg(windows)]
fn sync_directory(path: &Path) -> io::Result<()> {
    use std::os::windows::fs::OpenOptionsExt;
    /// Lets a directory be opened.
    const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
    let directory = OpenOptions::new()
        .write(true)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS)
        .open(path);
    let _ = directory.and_then(|directory| directory.sync_all());
    Ok(())
}

struct DiskFile {
    file: fs::File,
    locked: bool,
}

impl File for DiskFile {
    #[cfg(unix)]
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(&self.file, buffer, offset)
    }

    #[cfg(unix)]
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::write_all_at(&self.file, bytes, offset)
    }

    #[cfg(windows)]
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        use std::os::windows::fs::FileExt;
        let mut done = 0;
        while done < buffer.len() {
            match self
                .file
                .seek_read(&mut buffer[done..], offset + done as u64)?
            {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                count => done += count,
            }
        }
        Ok(())
    }

    #[cfg(windows)]
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        use std::os::windows::fs::FileExt;
        let mut done = 0;
        while done < bytes.len() {
            match self.file.seek_write(&bytes[done..], offset + done as u64)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                count => done += count,
            }
        }
        Ok(())
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.file.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    fn map(&self) -> io::Result<Mapping> {
        // SAFETY: only segments are mapped, and no writer changes a segment that a manifest names.
        Ok(Box::new(unsafe { memmap2::Mmap::map(&self.file) }?))
    }

    fn try_lock(&mut self, exclusive: bool) -> io::Result<bool> {
        self.locked = match if exclusive {
            self.file.try_lock()
        } else {
            self.file.try_lock_shared()
        } {
            Ok(()) => true,
            Err(TryLockError::WouldBlock) => false,
            Err(TryLockError::Error(error)) => return Err(error),
        };
        Ok(self.locked)
    }
}

impl Drop for DiskFile {
    fn drop(&mut self) {
        // Closing is not enough: a child that is between fork and exec shares the descriptor.
        if self.locked {
            let _ = self.file.unlock();
        }
    }
}
