//! The address rule: a link or redirect from a public source never leads into a private network.
//!
//! Everything here decides from addresses alone, and connects to nothing.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use super::WebError;

/// The ranges that IANA lists as not globally reachable, with multicast and the reserved ones.
const PRIVATE_V4: [([u8; 4], u32); 14] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

/// The part of the network that an address is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Zone {
    Public,
    Private,
}

impl Zone {
    pub fn of(address: IpAddr) -> Self {
        let is_public = match address.to_canonical() {
            IpAddr::V4(address) => is_public_v4(address),
            IpAddr::V6(address) => is_public_v6(address),
        };
        if is_public {
            Self::Public
        } else {
            Self::Private
        }
    }

    /// Those of a name's addresses that a connection to this zone may use. It is asked when the
    /// connection is made, so a name gains nothing by changing its answer after [`admit`].
    pub fn keep(self, name: &str, mut addresses: Vec<IpAddr>) -> Result<Vec<IpAddr>, WebError> {
        addresses.retain(|&address| Self::of(address) == self);
        match self {
            _ if !addresses.is_empty() => Ok(addresses),
            Self::Public => Err(WebError::Private(name.to_owned())),
            Self::Private => Err(WebError::Unreachable(format!("{name} changed its address"))),
        }
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    !PRIVATE_V4.iter().any(|&(network, bits)| {
        (address.to_bits() ^ u32::from_be_bytes(network)) >> (32 - bits) == 0
    })
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 and 6to4 stand for the IPv4 address within them.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4((u32::from(high) << 16 | u32::from(low)).into())
        }
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// Where cloud machines are given their secrets, and no reports are served.
fn is_link_local(address: &IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

/// How a URL came to be requested.
#[derive(Clone, Debug)]
pub(super) struct Trail {
    /// The source that the user named.
    pub named: Url,
    /// The zone of the server that linked or redirected here, unless this is that source.
    pub from: Option<Zone>,
}

/// Who connects to the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    Direct,
    Proxy,
    /// A proxy that keeps requests out of private networks itself.
    TrustedProxy,
}

/// Decides whether a URL may be requested, and in which zone its server counts as being.
pub(super) fn admit(
    url: &Url,
    trail: &Trail,
    way: Way,
    look_up: impl FnOnce(&str) -> io::Result<Vec<IpAddr>>,
) -> Result<Zone, WebError> {
    let name = url.host_str().unwrap_or_default();
    let literal = match url.host() {
        Some(Host::Ipv4(address)) => Some(address.into()),
        Some(Host::Ipv6(address)) => Some(address.into()),
        _ => {
            let last_label = name.trim_end_matches('.').rsplit('.').next();
            (last_label == Some("localhost")).then_some(Ipv4Addr::LOCALHOST.into())
        }
    };
    let is_named_server = trail.from.is_none()
        || url.host() == trail.named.host()
            && (url.port().is_none() || url.port() == trail.named.port());
    // A proxy resolves a name for itself, so ours is no proof that its server is a private one.
    let is_left_to_proxy = way != Way::Direct && literal.is_none();
    if is_left_to_proxy && is_named_server {
        return Ok(Zone::Public);
    }
    let addresses = match (
        literal.map_or_else(|| look_up(name), |one| Ok(vec![one])),
        way,
    ) {
        (Ok(addresses), _) if !addresses.is_empty() => addresses,
        (_, Way::TrustedProxy) => return Ok(Zone::Public),
        (_, Way::Proxy) => return Err(WebError::Unverifiable(name.to_owned())),
        (_, Way::Direct) => {
            return Err(WebError::Unreachable(format!("{name} cannot be resolved")));
        }
    };
    let is_private = |address: &IpAddr| Zone::of(*address) == Zone::Private;
    let is_refused = match trail.from {
        // Our own connection passes over a private address; a proxy's would not.
        Some(Zone::Public) if way == Way::Direct => addresses.iter().all(is_private),
        Some(Zone::Public) => addresses.iter().any(is_private),
        _ => !is_named_server && addresses.iter().any(is_link_local),
    };
    if is_refused {
        Err(WebError::Private(name.to_owned()))
    } else if addresses.iter().all(is_private) && !is_left_to_proxy {
        Ok(Zone::Private)
    } else {
        Ok(Zone::Public)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PUBLIC: &str = "93.184.215.14";

    fn addresses(list: &[&str]) -> Vec<IpAddr> {
        list.iter().map(|text| text.parse().unwrap()).collect()
    }

    /// Decides on a URL that `http://blog.test` led to, with names from a table.
    fn decide(url: &str, from: Option<Zone>, way: Way) -> Result<Zone, WebError> {
        let look_up = |name: &str| match name {
            "news.test" => Ok(addresses(&[PUBLIC])),
            "wiki.test" | "blog.test" => Ok(addresses(&["10.1.2.3"])),
            "both.test" => Ok(addresses(&["::1", PUBLIC])),
            _ => Err(io::ErrorKind::NotFound.into()),
        };
        let named = "http://blog.test/feed".parse().unwrap();
        admit(&url.parse().unwrap(), &Trail { named, from }, way, look_up)
    }

    #[test]
    fn addresses_are_in_their_zones() {
        let private = "0.0.0.0 10.255.0.1 100.64.0.1 100.127.255.255 127.9.9.9 169.254.0.7 \
            172.16.0.0 172.31.255.255 192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 \
            fd00::1 fe80::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::127.0.0.1 64:ff9b::a00:1 \
            64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1";
        let public = "1.0.0.0 9.255.255.255 11.0.0.0 100.128.0.0 172.32.0.0 223.255.255.255 \
            2606:2800::1 2001:4860::1 ::ffff:11.0.0.1 64:ff9b::b00:1";
        for (list, zone) in [(private, Zone::Private), (public, Zone::Public)] {
            for address in list.split_whitespace() {
                assert_eq!(Zone::of(address.parse().unwrap()), zone, "{address}");
            }
        }
    }

    #[test]
    fn a_public_source_leads_to_no_private_address_however_it_is_spelled() {
        let hosts = "127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 0 [::1] [::ffff:7f00:1] \
            %31%30.0.0.1 ①⓪.0.0.1 localhost LOCALHOST. a.localhost:8080 news.test@10.0.0.1 wiki.test";
        for host in hosts.split_whitespace() {
            for way in [Way::Direct, Way::Proxy, Way::TrustedProxy] {
                let decision = decide(&format!("http://{host}/"), Some(Zone::Public), way);
                assert!(matches!(decision, Err(WebError::Private(_))), "{host}");
            }
        }
    }

    #[test]
    fn a_private_source_stays_trusted_only_in_private() {
        for from in [None, Some(Zone::Private)] {
            let decide = |url| decide(url, from, Way::Direct);
            assert_eq!(decide("http://wiki.test"), Ok(Zone::Private));
            assert_eq!(decide("http://news.test"), Ok(Zone::Public));
            assert_eq!(decide("http://both.test"), Ok(Zone::Public));
        }
        assert!(decide("http://169.254.0.7", Some(Zone::Private), Way::Direct).is_err());
    }

    #[test]
    fn a_name_that_changes_its_answer_gains_nothing() {
        assert!(decide("http://blog.test/2", Some(Zone::Public), Way::Direct).is_err());
        let keep = |zone: Zone, list| zone.keep("a.test", addresses(list));
        assert_eq!(
            keep(Zone::Public, &["::1", PUBLIC]),
            Ok(addresses(&[PUBLIC]))
        );
        assert!(keep(Zone::Public, &["10.0.0.1"]).is_err());
        assert!(keep(Zone::Private, &[PUBLIC]).is_err());
    }

    #[test]
    fn a_proxy_is_given_only_names_that_are_known_to_be_public() {
        let linked = |url, way| decide(url, Some(Zone::Public), way);
        assert_eq!(
            decide("http://blog.test", None, Way::Proxy),
            Ok(Zone::Public)
        );
        assert_eq!(linked("https://blog.test/2", Way::Proxy), Ok(Zone::Public));
        assert_eq!(linked("http://news.test", Way::Proxy), Ok(Zone::Public));
        assert!(linked("http://blog.test:9200", Way::Proxy).is_err());
        assert!(linked("http://both.test", Way::Proxy).is_err());
        assert_eq!(
            linked("http://other.test", Way::Proxy),
            Err(WebError::Unverifiable("other.test".into()))
        );
        assert_eq!(
            linked("http://other.test", Way::TrustedProxy),
            Ok(Zone::Public)
        );
    }
}
