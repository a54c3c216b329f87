//! The settings for who may call a server, and how much.

use std::net::IpAddr;
use std::time::Duration;

use clap::{Args, value_parser};
use ipnet::IpNet;
use tollbox_pay::Url;
use tollbox_server::Rules;

#[derive(Args)]
#[command(next_help_heading = "Callers")]
pub struct Guarding {
    /// Let web pages of these origins call, such as https://app.example, or * for any
    #[arg(long, env = "TOLLBOX_ALLOW_ORIGIN", value_delimiter = ',', value_name = "ORIGIN", value_parser = origin)]
    allow_origin: Vec<String>,
    /// Further names that a free server answers to, or * for any
    #[arg(long, env = "TOLLBOX_ALLOW_HOST", value_delimiter = ',', value_name = "NAME", value_parser = host)]
    allow_host: Vec<String>,
    /// Believe X-Forwarded-For and X-Forwarded-Proto from these addresses or networks
    #[arg(long, env = "TOLLBOX_TRUSTED_PROXY", value_delimiter = ',', value_name = "ADDRESS", value_parser = network)]
    trusted_proxy: Vec<IpNet>,
    /// Calls a minute for each key, payer or address [default: no limit]
    #[arg(long, env = "TOLLBOX_CALLER_RATE", value_name = "CALLS", value_parser = value_parser!(u32).range(1..))]
    caller_rate: Option<u32>,
    /// What the requests in hand may hold together; more are refused [default: a quarter of the memory]
    #[arg(long, env = "TOLLBOX_REQUEST_MEMORY_MB", value_parser = value_parser!(u32).range(1..))]
    request_memory_mb: Option<u32>,
    /// Open connections; one address may have half [default: two for each MiB of the memory, up to 16384]
    #[arg(long, env = "TOLLBOX_MAX_CONNECTIONS", value_parser = value_parser!(u32).range(2..))]
    max_connections: Option<u32>,
    /// How long a caller may send, or read, nothing
    #[arg(long, env = "TOLLBOX_CLIENT_TIMEOUT_MS", value_parser = value_parser!(u32).range(100..), default_value_t = 75_000)]
    client_timeout_ms: u32,
}

impl Guarding {
    /// Whether strangers are let in, who would otherwise be kept out.
    pub fn widens_access(&self) -> bool {
        !(self.allow_origin.is_empty() && self.allow_host.is_empty() && self.trusted_proxy.is_empty())
    }

    pub fn rules(&self, public_url: Option<Url>) -> Rules {
        // Callers get half of the descriptors, so that they can never leave a sandbox without.
        let descriptors = u32::try_from(tollbox_sandbox::raise_descriptor_limit() / 2).unwrap_or(u32::MAX);
        let memory_mb = (tollbox_sandbox::memory_bytes() >> 20) as u32;
        // A connection's buffer can grow to 128 KiB, so these can take a quarter of the memory.
        let connections = self.max_connections.unwrap_or(2 * memory_mb.min(8192));
        Rules {
            public_url: public_url.map(String::from),
            origins: self.allow_origin.clone(),
            hosts: self.allow_host.clone(),
            proxies: self.trusted_proxy.clone(),
            rate: self.caller_rate,
            request_memory_mb: self.request_memory_mb.unwrap_or(memory_mb / 4),
            connections: connections.min(descriptors),
            client_timeout: Duration::from_millis(self.client_timeout_ms.into()),
        }
    }
}

/// As a browser would send it.
fn origin(text: &str) -> Result<String, &'static str> {
    match (text.trim(), Url::parse(text)) {
        ("*", _) => Ok("*".into()),
        (_, Ok(url)) if url.has_host() => Ok(format!("{}://{}", url.scheme(), url.authority())),
        _ => Err("an origin has a scheme and a host, as in https://app.example or http://localhost:3000"),
    }
}

/// The name alone, even if it was pasted with its scheme or port.
fn host(text: &str) -> Result<String, &'static str> {
    let name = text.trim().split_once("://").map_or(text.trim(), |(_, rest)| rest);
    let host = Url::parse(&format!("http://{name}")).ok().and_then(|url| url.host_str().map(String::from));
    let host = host.filter(|host| host == "*" || !host.contains('*'));
    Ok(host.ok_or("it takes a whole name, such as code.example.com, or * alone")?.trim_end_matches('.').into())
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    text.parse()
        .or(text.parse::<IpAddr>().map(IpNet::from))
        .or(Err("it takes an address, or a network such as 10.0.0.0/8"))
}
