//! Which addresses a tenant's or a caller's URL may reach.

use std::net::IpAddr;
use std::str::FromStr;
use std::sync::LazyLock;

use clap::ValueEnum;
use ipnet::IpNet;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, ValueEnum)]
pub enum Purpose {
    Provider,
    Connector,
    Remote,
    Webhook,
    Jwks,
    /// A file that a message names by URL.
    File,
}

/// From the IANA special-purpose address registries, with multicast and the reserved block.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
     192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
     ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20"
        .split_whitespace()
        .map(|network| network.parse().expect("a valid network"))
        .collect()
});

#[derive(Debug, Clone)]
struct Exception {
    purpose: Option<Purpose>,
    network: IpNet,
    port: Option<u16>,
}

/// Public addresses, and the exceptions in `PORTICO_EGRESS_ALLOW`.
#[derive(Debug, Clone, Default)]
pub struct AddressPolicy {
    exceptions: Vec<Exception>,
}

impl AddressPolicy {
    pub fn allows(&self, purpose: Purpose, address: IpAddr, port: u16) -> bool {
        let address = address.to_canonical();
        !NOT_PUBLIC.iter().any(|network| network.contains(&address))
            || self.exceptions.iter().any(|exception| {
                exception.network.contains(&address)
                    && exception.purpose.is_none_or(|listed| listed == purpose)
                    && exception.port.is_none_or(|listed| listed == port)
            })
    }

    /// Ports that no exception names are all treated alike, as port 0.
    pub fn port_class(&self, port: u16) -> u16 {
        if self.exceptions.iter().any(|exception| exception.port == Some(port)) { port } else { 0 }
    }
}

impl FromStr for AddressPolicy {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let entries = list.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        let parse = |entry: &str| parse_exception(entry).map_err(|problem| format!("in `{entry}`, {problem}"));
        Ok(Self { exceptions: entries.map(parse).collect::<Result<_, _>>()? })
    }
}

fn parse_exception(entry: &str) -> Result<Exception, &'static str> {
    let (purpose, place) = entry.split_once('=').map_or((None, entry), |(purpose, place)| (Some(purpose), place));
    let purpose = purpose.map(|name| Purpose::from_str(name.trim(), true)).transpose();
    let purpose = purpose.map_err(|_| "the purpose must be provider, connector, remote, webhook, jwks or file")?;
    let (network, port) = match place.trim().rsplit_once(':') {
        Some((network, port)) if network.contains('/') => (network, Some(port)),
        _ => (place.trim(), None),
    };
    let port = port.map(str::parse::<std::num::NonZeroU16>).transpose().map_err(|_| "the port must be 1 to 65535")?;
    let network = network.parse().or_else(|_| network.parse::<IpAddr>().map(IpNet::from));
    let network = network.map_err(|_| "the network must be a CIDR, as in 10.1.2.0/24 or 10.1.2.3/32:8000")?;
    Ok(Exception { purpose, network, port: port.map(u16::from) })
}
