//! The one folder whose files `LOAD CSV` may read.

use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;

/// The file within `folder` that a URL such as `file:///hosts.csv` stands for.
pub(crate) fn locate(folder: Option<&Path>, url: &str) -> Result<PathBuf, String> {
    let folder =
        folder.ok_or("no folder is open to LOAD CSV (see --import-dir, or Options::import_dir)")?;
    let path = url
        .strip_prefix("file:")
        .ok_or("only a file can be loaded, as in file:///hosts.csv")?;
    let path = percent_decode_str(path.trim_start_matches('/')).decode_utf8_lossy();
    let outside = || "it is no file within the import folder".to_owned();
    // Checked before the disk is asked, so that an error does not tell what exists elsewhere.
    let mut parts = Path::new(&*path).components();
    if !parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let folder = folder
        .canonicalize()
        .map_err(|error| format!("{}: {error}", folder.display()))?;
    let file = folder.join(&*path).canonicalize().ok();
    file.filter(|file| file.starts_with(&folder) && file.is_file())
        .ok_or_else(outside)
}
