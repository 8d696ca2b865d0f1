//! Which client a request comes from, behind any proxies that the operator trusts.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use actix_web::HttpRequest;
use ipnet::IpNet;
use uuid::Uuid;

use crate::base::secrets::fingerprint;

/// The networks whose `X-Forwarded-For` is believed.
#[derive(Debug, Clone, Default)]
pub(crate) struct TrustedProxies(Vec<IpNet>);

impl FromStr for TrustedProxies {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let network = |entry: &str| {
            let parsed = entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from));
            parsed.map_err(|_| format!("{entry:?} is not an address or a network such as 10.0.0.0/8"))
        };
        let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        entries.map(network).collect::<Result<_, _>>().map(Self)
    }
}

impl TrustedProxies {
    pub(crate) fn client_of(&self, request: &HttpRequest) -> Client {
        let mut address = request.peer_addr().map_or(Ipv6Addr::UNSPECIFIED.into(), |peer| peer.ip().to_canonical());
        let lines = request.headers().get_all("x-forwarded-for");
        let hops: Vec<&[u8]> = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b',')).collect();
        // Each proxy appends its own peer, so whatever stands before the last untrusted address may be forged.
        for hop in hops.into_iter().rev() {
            match parse_hop(hop) {
                Some(hop) if self.0.iter().any(|network| network.contains(&address)) => address = hop,
                _ => break,
            }
        }
        Client::at(address)
    }
}

/// Some proxies add the port, or brackets around IPv6.
fn parse_hop(bytes: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(bytes).ok()?.trim();
    let with_port = text.parse::<SocketAddr>().map(|socket| socket.ip());
    let address = with_port.or_else(|_| text.trim_start_matches('[').trim_end_matches(']').parse());
    Some(address.ok()?.to_canonical())
}

/// Whoever is giving a password: a network address, or a login.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Client(pub(crate) Uuid);

impl Client {
    /// An IPv6 subscriber is given a whole /64, so that is one client.
    fn at(address: IpAddr) -> Self {
        Self(match address {
            IpAddr::V4(address) => fingerprint(&[&address.octets()]),
            IpAddr::V6(address) => fingerprint(&[&address.octets()[..8]]),
        })
    }
}
