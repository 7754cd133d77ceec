//! Sends one request, on a connection that can reach only what the address rule admitted.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::error::Error;
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::blocking::{Client, ClientBuilder, Response};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::HeaderMap;
use url::Url;

use super::address::{Trail, Way, Zone, admit};
use super::{WebError, WebOptions};

/// Each route has a pool of its own, so that no connection made under one rule serves another.
#[derive(PartialEq, Eq, Hash)]
enum Route {
    Direct(Zone),
    Proxy(String),
}

pub(super) struct Connections {
    proxies: Result<Matcher, WebError>,
    pools: HashMap<Route, Client>,
    timeout: Duration,
    trusts_proxy: bool,
}

impl Connections {
    pub fn new(options: &WebOptions) -> Self {
        Self {
            proxies: system_proxies(),
            pools: HashMap::new(),
            timeout: options.timeout,
            trusts_proxy: options.trusts_proxy,
        }
    }

    /// Applies the address rule, and gives the zone to pass to [`send`](Self::send).
    pub fn admit(&self, url: &Url, trail: &Trail) -> Result<Zone, WebError> {
        let way = match self.proxy_for(url)? {
            None => Way::Direct,
            Some(_) if self.trusts_proxy => Way::TrustedProxy,
            Some(_) => Way::Proxy,
        };
        admit(url, trail, way, look_up)
    }

    /// Sends a GET, and follows no redirect.
    pub fn send(
        &mut self,
        url: &Url,
        zone: Zone,
        headers: HeaderMap,
    ) -> Result<Response, WebError> {
        let proxy = self.proxy_for(url)?;
        let route = match &proxy {
            Some(proxy) => Route::Proxy(proxy.uri().to_string()),
            None => Route::Direct(zone),
        };
        let pool = match self.pools.entry(route) {
            Entry::Occupied(pool) => pool.into_mut(),
            Entry::Vacant(vacant) => {
                let built = builder(zone, proxy).and_then(|b| b.timeout(self.timeout).build());
                vacant.insert(built.map_err(explain)?)
            }
        };
        let request = pool.get(url.clone()).headers(headers);
        request.send().map_err(explain)
    }

    fn proxy_for(&self, url: &Url) -> Result<Option<Intercept>, WebError> {
        let origin = url.origin().ascii_serialization().parse();
        let origin = origin.map_err(|_| WebError::BadUrl("invalid host".into()))?;
        let proxies = self.proxies.as_ref().map_err(Clone::clone)?;
        Ok(proxies.intercept(&origin))
    }
}

/// The matcher passes over a variable that it cannot parse, and requests would then go out directly.
fn system_proxies() -> Result<Matcher, WebError> {
    for name in ["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY"] {
        let value = std::env::var(name).or_else(|_| std::env::var(name.to_lowercase()));
        if let Some(value) = value.ok().filter(|value| !value.is_empty())
            && Matcher::builder().all(value).build_strict().is_err()
        {
            return Err(WebError::Unreachable(format!("{name} is no proxy's URL")));
        }
    }
    Ok(Matcher::from_system())
}

fn builder(zone: Zone, proxy: Option<Intercept>) -> reqwest::Result<ClientBuilder> {
    let builder = Client::builder()
        .user_agent(concat!("quipu/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy();
    let Some(chosen) = proxy else {
        return Ok(builder.dns_resolver(Arc::new(zone)));
    };
    let mut proxy = reqwest::Proxy::all(chosen.uri().to_string())?;
    if let Some(credentials) = chosen.basic_auth() {
        proxy = proxy.custom_http_auth(credentials.clone());
    }
    Ok(builder.proxy(proxy))
}

impl Resolve for Zone {
    fn resolve(&self, name: Name) -> Resolving {
        let zone = *self;
        Box::pin(async move {
            let host = name.as_str().to_owned();
            let found = tokio::task::spawn_blocking(move || look_up(&host)).await??;
            let kept = zone.keep(name.as_str(), found)?.into_iter();
            Ok(Box::new(kept.map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

fn look_up(name: &str) -> io::Result<Vec<IpAddr>> {
    Ok((name, 0).to_socket_addrs()?.map(|at| at.ip()).collect())
}

/// The error's first cause, without the URL.
fn explain(error: reqwest::Error) -> WebError {
    let error = error.without_url();
    let causes = || std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    let first_cause = causes().last().map(ToString::to_string).unwrap_or_default();
    match causes().find_map(|cause| cause.downcast_ref::<WebError>()) {
        Some(ours) => ours.clone(),
        None if error.is_timeout() => WebError::TimedOut,
        None if error.is_connect() || error.is_builder() => WebError::Unreachable(first_cause),
        None => WebError::Broken(first_cause),
    }
}

/// The same, for an error in reading a body.
pub(super) fn explain_read(error: io::Error) -> WebError {
    error
        .downcast()
        .map_or_else(|error| WebError::Broken(error.to_string()), explain)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_name_is_checked_again_when_it_is_connected_to() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        let url = format!("http://localhost:{}", server.local_addr().unwrap().port());
        let mut connections = Connections {
            proxies: Ok(Matcher::builder().build_lossy()),
            ..Connections::new(&WebOptions::default())
        };
        let sent = connections.send(&url.parse().unwrap(), Zone::Public, HeaderMap::new());
        assert_eq!(sent.err(), Some(WebError::Private("localhost".into())));
        assert!(server.accept().is_err());
    }
}
