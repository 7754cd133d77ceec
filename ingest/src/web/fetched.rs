//! What is asked for and what comes back, each with the trail of links that led to it.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use super::address::Trail;
use super::{WebError, credentials, shown};

/// What lets a server answer that nothing has changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Validators {
    pub(super) etag: Option<String>,
    pub(super) modified: Option<String>,
}

/// A server's answer.
pub struct Fetched {
    /// The body.
    pub bytes: Vec<u8>,
    /// What to send next time.
    pub validators: Validators,
    pub(crate) content_type: Option<String>,
    /// The name that the server suggests saving it under.
    pub(super) attachment: Option<String>,
    /// Where the redirects ended.
    pub(super) url: Url,
    /// That of a link from here.
    pub(super) trail: Trail,
}

impl Fetched {
    /// The SHA-256 of the body.
    pub fn sha256(&self) -> String {
        hex::encode(Sha256::digest(&self.bytes))
    }

    /// The names of the file: the end of its last URL, and then the server's own.
    pub(crate) fn names(&self) -> Vec<String> {
        let names = self
            .url
            .path()
            .rsplit('/')
            .take(1)
            .chain(self.attachment.as_deref());
        let decode = |name| percent_decode_str(name).decode_utf8_lossy().into_owned();
        names.map(decode).collect()
    }

    /// Where a link in this answer leads.
    pub(crate) fn link(&self, link: &str) -> Result<Target, WebError> {
        Ok(Target {
            url: credentials::follow(&self.url, link)?,
            trail: self.trail.clone(),
        })
    }

    /// Whether the target is on the host that gave this answer.
    pub(crate) fn shares_host(&self, target: &Target) -> bool {
        self.url.host() == target.url.host()
    }
}

/// A URL, and how it came to be requested.
#[derive(Clone)]
pub(crate) struct Target {
    pub(super) url: Url,
    pub(super) trail: Trail,
}

impl Target {
    /// A source that the user named.
    pub fn named(url: &str) -> Result<Self, WebError> {
        let url = credentials::parse(url)?;
        let named = url.clone();
        Ok(Self {
            url,
            trail: Trail { named, from: None },
        })
    }

    pub fn shown(&self) -> String {
        shown(self.url.as_str())
    }
}
