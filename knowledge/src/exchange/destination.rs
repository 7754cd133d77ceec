//! Files and folders that take the place of the old ones only once they are complete.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

use super::error::{Error, Result};

const HIDDEN: &str = ".quipu-export-";

/// Writes a file, and leaves any that is there as it was unless `write` succeeds.
pub fn write_file<T>(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    if path.is_dir() {
        return Err(Error::Unfit(format!(
            "{} is a folder: name a file",
            path.display()
        )));
    }
    // A device or a pipe must not be replaced.
    if path.exists() && !path.is_file() {
        let device = File::options()
            .write(true)
            .open(path)
            .map_err(Error::at(path))?;
        return fill(path, &device, write);
    }
    let (staged, outcome) = Staged::write(path, write)?;
    staged.publish()?;
    Ok(outcome)
}

/// A complete file beside its destination. Dropping it removes it.
pub(super) struct Staged {
    file: NamedTempFile,
    path: PathBuf,
}

impl Staged {
    pub fn write<T>(
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> Result<T>,
    ) -> Result<(Self, T)> {
        let (real, folder) = resolve(path)?;
        let file = Builder::new()
            .prefix(HIDDEN)
            .make_in(folder, |path| File::create_new(path))
            .map_err(Error::at(path))?;
        if let Ok(old) = fs::metadata(&real) {
            file.as_file()
                .set_permissions(old.permissions())
                .map_err(Error::at(path))?;
        }
        let outcome = fill(path, file.as_file(), write)?;
        file.as_file().sync_all().map_err(Error::at(path))?;
        Ok((Self { file, path: real }, outcome))
    }

    pub fn publish(self) -> Result<()> {
        self.file
            .persist(&self.path)
            .map_err(|failed| Error::at(&self.path)(failed.error))?;
        Ok(())
    }
}

/// Where a path leads through any links, and the folder that holds that.
fn resolve(path: &Path) -> Result<(PathBuf, PathBuf)> {
    let real = fs::canonicalize(path)
        .or_else(|_| std::path::absolute(path))
        .map_err(Error::at(path))?;
    let folder = real.parent().unwrap_or(&real).to_owned();
    fs::metadata(&folder).map_err(Error::at(&folder))?;
    Ok((real, folder))
}

pub(super) fn fill<T>(
    path: &Path,
    file: &File,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    let mut out = BufWriter::with_capacity(1 << 16, file);
    let outcome = write(&mut out).and_then(|outcome| Ok(out.flush().map(|()| outcome)?));
    outcome.map_err(|error| match error {
        Error::Stream(cause) => Error::at(path)(cause),
        other => other,
    })
}

/// Fills a new folder and puts it in place of the old, so that nothing stays of an earlier export
/// at a higher level. A folder with a file that `is_ours` does not know is refused.
pub(super) fn write_folder(
    path: &Path,
    is_ours: impl Fn(&str) -> bool,
    write: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let (real, parent) = resolve(path)?;
    let is_there = real.exists();
    if is_there {
        for entry in fs::read_dir(&real).map_err(Error::at(path))? {
            let entry = entry.map_err(Error::at(path))?;
            if !entry.path().is_file() || !entry.file_name().to_str().is_some_and(&is_ours) {
                let (folder, file) = (path.display(), entry.file_name());
                return Err(Error::Unfit(format!(
                    "{folder} holds {file:?}, which is from no export: name a new or empty folder"
                )));
            }
        }
    }
    let stage = Builder::new()
        .prefix(HIDDEN)
        .tempdir_in(parent)
        .map_err(Error::at(path))?;
    let (new, old) = (stage.path().join("new"), stage.path().join("old"));
    fs::create_dir(&new).map_err(Error::at(path))?;
    write(&new)?;
    if is_there {
        let permissions = fs::metadata(&real).map(|old| old.permissions());
        permissions
            .and_then(|old| fs::set_permissions(&new, old))
            .map_err(Error::at(path))?;
        fs::rename(&real, &old).map_err(Error::at(path))?;
    }
    fs::rename(&new, &real).map_err(|cause| {
        let _ = fs::rename(&old, &real);
        Error::at(path)(cause)
    })
}
