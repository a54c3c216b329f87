//! Which names and addresses a session may reach.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::sync::LazyLock;

use ipnet::IpNet;
use url::Host;

const USUAL_PORTS: [u16; 2] = [80, 443];

/// What IANA's special-purpose registries do not call globally reachable, with multicast, and the IPv6 ranges that wrap an
/// IPv4 address. Public IPv6 addresses all lie in 2000::/3.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let ranges = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
        192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
        ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";
    ranges.split(' ').map(|range| range.parse().expect("a valid range")).collect()
});

/// `pypi.org`, `*.npmjs.org`, `10.0.0.7` or `10.0.0.0/24`, each perhaps with a `:PORT`.
#[derive(Clone, Debug)]
pub struct AllowedHost {
    target: Target,
    /// Without one, 80 and 443.
    port: Option<u16>,
}

#[derive(Clone, Debug)]
enum Target {
    Name(String),
    /// With its leading dot.
    Suffix(String),
    Addresses(IpNet),
}

#[derive(Debug, thiserror::Error)]
#[error("a host is a name, *.DOMAIN, an address or a range, perhaps with :PORT, and with no scheme or path")]
pub struct InvalidHost;

impl FromStr for AllowedHost {
    type Err = InvalidHost;

    fn from_str(text: &str) -> Result<Self, InvalidHost> {
        let addresses = |text: &str| {
            let text = text.trim_matches(['[', ']']);
            text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok()
        };
        let text = text.trim();
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if addresses(text).is_none() => (host, Some(port.parse().map_err(|_| InvalidHost)?)),
            _ => (text, None),
        };
        let name = |text: &str| match Host::parse(text.trim_end_matches('.')) {
            Ok(Host::Domain(name)) if !name.contains('*') => Ok(name),
            _ => Err(InvalidHost),
        };
        let target = match (addresses(host), host.strip_prefix("*.")) {
            (Some(range), _) => Target::Addresses(range),
            (None, Some(domain)) => Target::Suffix(format!(".{}", name(domain)?)),
            (None, None) => Target::Name(name(host)?),
        };
        Ok(Self { target, port })
    }
}

impl AllowedHost {
    fn has_port(&self, port: u16) -> bool {
        self.port.map_or(USUAL_PORTS.contains(&port), |own| own == port)
    }

    fn has_address(&self, address: IpAddr) -> bool {
        matches!(self.target, Target::Addresses(range) if range.contains(&address.to_canonical()))
    }
}

/// Checked before the name is looked up, since a lookup can carry data out.
pub fn lists_name(allowed: &[AllowedHost], name: &str, port: u16) -> bool {
    allowed.iter().filter(|rule| rule.has_port(port)).any(|rule| match &rule.target {
        Target::Name(own) => own == name,
        Target::Suffix(suffix) => name.ends_with(suffix),
        Target::Addresses(_) => false,
    })
}

pub fn lists_address(allowed: &[AllowedHost], address: SocketAddr) -> bool {
    allowed.iter().any(|rule| rule.has_port(address.port()) && rule.has_address(address.ip()))
}

/// Whether a listed name may lead to this address.
pub fn may_resolve_to(allowed: &[AllowedHost], address: SocketAddr) -> bool {
    let is_public = !NOT_PUBLIC.iter().any(|range| range.contains(&address.ip().to_canonical()));
    let is_listed =
        |rule: &AllowedHost| rule.has_address(address.ip()) && rule.port.is_none_or(|it| it == address.port());
    is_public || allowed.iter().any(is_listed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(list: &str) -> Vec<AllowedHost> {
        list.split(' ').map(|rule| rule.parse().unwrap()).collect()
    }

    #[test]
    fn only_listed_names_and_ports_pass() {
        let allowed = rules("Index.Example. *.files.example mirror.example:8443");
        for (name, port, expected) in [
            ("index.example", 443, true),
            ("index.example", 22, false),
            ("a.index.example", 443, false),
            ("a.b.files.example", 80, true),
            ("files.example", 80, false),
            ("evilfiles.example", 80, false),
            ("mirror.example", 8443, true),
            ("mirror.example", 443, false),
        ] {
            assert_eq!(lists_name(&allowed, name, port), expected, "{name}:{port}");
        }
        for wrong in ["", "*", "a.*.example", "https://index.example", "index.example/simple", "a.example:http"] {
            assert!(wrong.parse::<AllowedHost>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_name_leads_to_a_private_address_only_if_that_is_listed() {
        let allowed = rules("10.1.0.0/16 [fd00::1]:8443");
        for (address, expected) in [
            ("11.0.0.1:443", true),
            ("[2a00::1]:443", true),
            ("10.1.2.3:8080", true),
            ("[fd00::1]:8443", true),
            ("[fd00::1]:443", false),
            ("10.2.0.1:443", false),
            ("127.0.0.1:80", false),
            ("0.0.0.0:80", false),
            ("169.254.1.1:80", false),
            ("[::1]:80", false),
            ("[::ffff:127.0.0.1]:80", false),
            ("[64:ff9b::7f00:1]:80", false),
        ] {
            assert_eq!(may_resolve_to(&allowed, address.parse().unwrap()), expected, "{address}");
        }
        assert!(!lists_address(&allowed, "11.0.0.1:443".parse().unwrap()));
    }
}
