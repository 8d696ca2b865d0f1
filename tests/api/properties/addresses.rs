//! The address policy, as a pure function. Nothing here opens a connection.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use portico::base::outbound::policy::{AddressPolicy, Purpose};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

use super::for_all;

const PURPOSES: [(&str, Purpose); 5] = [
    ("provider", Purpose::Provider),
    ("connector", Purpose::Connector),
    ("remote", Purpose::Remote),
    ("webhook", Purpose::Webhook),
    ("jwks", Purpose::Jwks),
];

/// By way of the standard library's predicates, where it has them.
fn is_public(address: Ipv4Addr) -> bool {
    let reserved = matches!(
        address.octets(),
        [0 | 240.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [192, 88, 99, _] | [198, 18 | 19, ..]
    );
    let local = address.is_private() || address.is_loopback() || address.is_link_local();
    !(reserved || local || address.is_multicast() || address.is_documentation())
}

fn allowed_by_default(address: impl Into<IpAddr>) -> bool {
    AddressPolicy::default().allows(Purpose::Webhook, address.into(), 443)
}

#[test]
fn only_public_ipv4_addresses_are_allowed_in_either_spelling() {
    // Every /16, at the third octets where a listed /24 begins or ends.
    for [a, b] in (0..=u16::MAX).map(u16::to_be_bytes) {
        let thirds: &[u8] = if (192..=203).contains(&a) { &[0, 1, 2, 3, 98, 99, 100, 101, 113, 114] } else { &[0] };
        for address in thirds.iter().map(|c| Ipv4Addr::new(a, b, *c, a ^ b)) {
            assert_eq!(allowed_by_default(address), is_public(address), "{address}");
            assert_eq!(allowed_by_default(address.to_ipv6_mapped()), is_public(address), "mapped {address}");
        }
    }
}

#[test]
fn local_and_tunnelled_ipv6_addresses_are_refused() {
    // Loopback and IPv4-compatible, NAT64, Teredo, 6to4, documentation, unique local, link-local, multicast.
    let blocks = [
        ("::", 96),
        ("64:ff9b::", 96),
        ("2001::", 32),
        ("2002::", 16),
        ("2001:db8::", 32),
        ("fc00::", 7),
        ("fe80::", 10),
        ("ff00::", 8),
    ];
    let inside = |prefix: &str, length: u32, bits: u128| {
        Ipv6Addr::from_bits(prefix.parse::<Ipv6Addr>().unwrap().to_bits() | bits >> length)
    };
    for_all((select(blocks.to_vec()), any::<u128>()), |((prefix, length), bits)| {
        assert!(!allowed_by_default(inside(prefix, length, bits)));
        assert!(allowed_by_default(inside("2a00::", 12, bits)));
    });
}

#[test]
fn an_exception_opens_only_its_network_purpose_and_port() {
    let (purpose, port, host) = (|| select(PURPOSES.to_vec()), || 8000..8003u16, || 0..1024u32);
    let entry = (option::of(purpose()), host(), 21..=32u32, option::of(port()));
    for_all((entry, purpose(), host(), port()), |((for_purpose, network, length, for_port), purpose, host, port)| {
        let private = |host: u32| Ipv4Addr::from_bits(10 << 24 | host);
        let prefix = for_purpose.map(|(name, _)| format!("{name}=")).unwrap_or_default();
        let suffix = for_port.map(|port| format!(":{port}")).unwrap_or_default();
        let list = format!("fd00::/8, {prefix}{}/{length}{suffix}", private(network));
        let policy: AddressPolicy = list.parse().unwrap();

        let expected = (network ^ host) >> (32 - length) == 0
            && for_purpose.is_none_or(|listed| listed == purpose)
            && for_port.is_none_or(|listed| listed == port);
        assert_eq!(policy.allows(purpose.1, private(host).into(), port), expected, "{list}");
        // Connections are checked by the port's class, so that must give the same answer.
        assert_eq!(policy.allows(purpose.1, private(host).into(), policy.port_class(port)), expected, "{list}");
    });
}

#[test]
fn an_entry_that_cannot_be_read_is_refused_by_name() {
    for entry in ["10.0.0.0/33", "models.internal", "email=10.0.0.0/8", "10.0.0.1/32:0", "10.0.0.1/32:70000", "jwks="] {
        let error = format!("10.1.0.0/16,{entry}").parse::<AddressPolicy>().unwrap_err();
        assert!(error.contains(entry), "{error}");
    }
}
