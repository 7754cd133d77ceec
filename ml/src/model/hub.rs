//! Downloads an encoder from Hugging Face into the cache.

use std::env;
use std::error::Error as _;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::Client;

use super::checkpoint::{CONFIG_FILE, WEIGHTS_FILE};
use super::files::{Checksums, sha256, write_whole};
use crate::{Error, Result};

/// The encoder that the built-in adapter was trained on.
pub const DEFAULT_ENCODER: &str = "sentence-transformers/all-MiniLM-L12-v2";
const DEFAULT_REVISION: &str = "a50ef00143b4d5391434df20ae11632588ac25be";
pub const DEFAULT_SHA256: &str = "d2d541e5f101695ae495eacd867a8d025ecfe8f9674fb23aa6cf93cdb60a5542";

/// An encoder's files, each with the SHA-256 that it has in the default one. The weights come last,
/// so a folder that has them is complete.
pub const FILES: [(&str, &str); 4] = [
    (
        CONFIG_FILE,
        "bc451f333af67312ba0de5018ef1c9ba663cb18549443e568f0bd35262dc1c48",
    ),
    (
        "tokenizer_config.json",
        "fba7637034542f691ef4b1ad735d664971e8d9723012a1973d4ee985742e8e72",
    ),
    (
        "vocab.txt",
        "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
    ),
    (WEIGHTS_FILE, DEFAULT_SHA256),
];

/// How far the download of one file has come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Download {
    /// The model's name on Hugging Face.
    pub model: String,
    /// The file's name.
    pub file: &'static str,
    /// The bytes received so far.
    pub received: u64,
    /// The file's size, where the server gives it.
    pub total: Option<u64>,
}

/// `QUIPU_CACHE`, or `quipu` in the user's cache folder.
pub fn cache_folder() -> Result<PathBuf> {
    let chosen = env::var_os("QUIPU_CACHE")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from);
    chosen
        .or_else(|| Some(dirs::cache_dir()?.join("quipu")))
        .ok_or_else(|| {
            Error::model(
                "the model cache",
                "this user has no home folder; set QUIPU_CACHE",
            )
        })
}

/// The cached folder of the named encoder, downloaded first if need be.
pub fn encoder_folder(name: &str, cache: &Path, progress: &dyn Fn(&Download)) -> Result<PathBuf> {
    if !is_model_name(name) {
        return Err(Error::model(
            name,
            "no such folder, and not a model name like OWNER/MODEL",
        ));
    }
    let folder = cache.join("models").join(name.replace('/', "--"));
    if !folder.join(WEIGHTS_FILE).exists() {
        // reqwest's blocking client panics on a thread of an async runtime, so it gets its own.
        let (sender, reports) = mpsc::channel();
        std::thread::scope(|scope| {
            let worker = scope.spawn(|| download(name, &folder, sender));
            reports.iter().for_each(|report| progress(&report));
            worker
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
    }
    Ok(folder)
}

/// What is known in advance of the named encoder's files.
pub fn checksums(name: &str) -> Checksums {
    let known = FILES.iter().filter(|_| name == DEFAULT_ENCODER);
    Checksums::new(known.copied())
}

fn is_model_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split('/').count() <= 2 && name.split('/').all(is_part)
}

fn download(name: &str, folder: &Path, progress: mpsc::Sender<Download>) -> Result<()> {
    let failed = |cause: String| Error::Download {
        name: name.to_owned(),
        cause,
    };
    let unreachable = |error: reqwest::Error| {
        // Without the URL, in which a mirror's credentials may stand.
        let error = error.without_url();
        let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
        failed(cause.map_or_else(|| error.to_string(), ToString::to_string))
    };
    let endpoint = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let endpoint = endpoint.trim_end_matches('/');
    let revision = if name == DEFAULT_ENCODER {
        DEFAULT_REVISION
    } else {
        "main"
    };
    let client = Client::builder()
        .user_agent(concat!("quipu/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(20))
        // The blocking client counts this for each read, not for the whole body.
        .timeout(Duration::from_secs(300))
        .build()
        .map_err(unreachable)?;

    for (file, default_sha256) in FILES {
        let url = format!("{endpoint}/{name}/resolve/{revision}/{file}");
        let response = client.get(url).send().map_err(unreachable)?;
        if let status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) =
            response.status()
            && name != DEFAULT_ENCODER
        {
            let problem = format!("no such folder, and no public model with a {file} ({status})");
            return Err(Error::model(name, problem));
        }
        let mut response = response.error_for_status().map_err(unreachable)?;
        let (total, mut body) = (response.content_length(), Vec::new());
        loop {
            let chunk = response.by_ref().take(1 << 18).read_to_end(&mut body);
            if chunk.map_err(|error| failed(format!("{file}: {error}")))? == 0 {
                break;
            }
            let received = body.len() as u64;
            // The receiver outlives this thread.
            let _ = progress.send(Download {
                model: name.to_owned(),
                file,
                received,
                total,
            });
        }
        if name == DEFAULT_ENCODER && sha256(&body) != default_sha256 {
            return Err(failed(format!(
                "the {file} received does not have the expected SHA-256"
            )));
        }
        write_whole(&folder.join(file), &body)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::is_model_name;

    #[test]
    fn a_path_is_not_a_model_name() {
        assert!(is_model_name("dslim/bert-base-NER") && is_model_name("bert-base-cased"));
        for path in [
            "",
            "../x",
            "a/../b",
            "/models/x",
            "./x",
            "a/b/c",
            "a/b?x",
            "C:\\x",
        ] {
            assert!(!is_model_name(path), "{path}");
        }
    }
}
