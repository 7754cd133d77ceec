//! Fetching from the web: politely, within limits, and never into a private network for a stranger.

mod address;
mod client;
mod connection;
mod credentials;
mod fetched;

use std::time::Duration;

pub use self::client::Client;
pub use self::credentials::shown;
pub(crate) use self::fetched::Target;
pub use self::fetched::{Fetched, Validators};
use crate::Failure;

/// How sources on the web are fetched.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WebOptions {
    /// How long a server may be silent: 30 seconds. A whole answer may take twenty times that.
    pub timeout: Duration,
    /// The least time between two requests to one host: half a second.
    pub delay: Duration,
    /// Whether robots.txt is obeyed, as it is by default.
    pub obeys_robots: bool,
    /// Whether the proxy is known to keep requests out of private networks. If so, a link may lead
    /// to a name that only the proxy can resolve.
    pub trusts_proxy: bool,
}

impl Default for WebOptions {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            delay: Duration::from_millis(500),
            obeys_robots: true,
            trusts_proxy: false,
        }
    }
}

/// Why a URL gave no document. No variant holds credentials.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WebError {
    /// It, or a link or redirect from it, cannot be parsed.
    #[error("is no valid URL: {0}")]
    BadUrl(String),
    /// It has this scheme, such as `file`.
    #[error("cannot be fetched: it leads to `{0}:`, and only http and https are fetched")]
    Scheme(String),
    /// A link or redirect leads to this host, which is in a private network.
    #[error("cannot be fetched: a link or redirect may not lead to the private address {0}")]
    Private(String),
    /// A link or redirect leads through a proxy to this name, whose address is unknown here.
    #[error(
        "cannot be fetched: only the proxy can resolve {0}, which may be a private address \
         (see --trust-proxy)"
    )]
    Unverifiable(String),
    /// The site's robots.txt forbids this URL, which is the one named or where it redirects to.
    #[error("cannot be fetched: robots.txt forbids {0}")]
    Robots(String),
    /// The site's robots.txt fails with this status, which RFC 9309 counts as a ban.
    #[error("cannot be fetched: the site answers {0} for its robots.txt")]
    RobotsUnavailable(u16),
    /// The server's `Retry-After` asks for a pause of this many seconds.
    #[error("cannot be fetched: the server asks for no requests in the next {0} seconds")]
    RetryLater(u64),
    /// The server answers with this status.
    #[error("cannot be fetched: the server answers {}", status_line(*.0))]
    Status(u16),
    /// Its redirects do not end.
    #[error("cannot be fetched: it redirects too often")]
    Redirects,
    /// The server is silent or too slow.
    #[error("cannot be fetched: the request timed out")]
    TimedOut,
    /// The answer is longer than this many bytes.
    #[error("is past the limit of {0} bytes")]
    TooLarge(usize),
    /// No connection could be made.
    #[error("cannot be fetched: {0}")]
    Unreachable(String),
    /// The connection broke before the answer was whole.
    #[error("cannot be fetched: the answer broke off: {0}")]
    Broken(String),
    /// It holds nothing but an order to go elsewhere, which is a page's word and is not followed.
    #[error("is no report, but a page that forwards to another")]
    Forwarder,
    /// It is a feed, where an entry's article was expected.
    #[error("is no article, but another feed")]
    Feed,
    /// It gave a report before, and now what looks like a page to log in, a check or an error.
    #[error(
        "now gives a short page that states nothing (a login or an error?); its earlier report \
         stays, until `forget`"
    )]
    Wall,
    /// The caller stopped the request.
    #[error("was not fetched: cancelled")]
    Cancelled,
}

impl WebError {
    /// Whether asking again, even with other options, would give the same.
    pub(crate) fn is_final(&self) -> bool {
        match self {
            Self::Status(status) => matches!(status, 400 | 405 | 410 | 451),
            Self::BadUrl(_) | Self::Scheme(_) | Self::Private(_) => true,
            Self::TooLarge(_) | Self::Feed => true,
            _ => false,
        }
    }
}

fn status_line(status: u16) -> String {
    reqwest::StatusCode::from_u16(status).map_or_else(|_| status.to_string(), |s| s.to_string())
}

/// Whether a source is written as a URL, of any scheme, and not as a path.
pub fn is_url(source: &str) -> bool {
    source.split_once("://").is_some_and(|(scheme, _)| {
        scheme.len() > 1
            && scheme
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"+-".contains(&byte))
    })
}

/// Downloads one file that the user named.
pub fn download(url: &str) -> Result<Vec<u8>, Failure> {
    let mut client = Client::new(WebOptions::default());
    let fetched = client.download(url, &Validators::default(), &|| false)?;
    Ok(fetched.map(|fetched| fetched.bytes).unwrap_or_default())
}
