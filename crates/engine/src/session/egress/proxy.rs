//! Each connection carries one request or one tunnel, to one checked address.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use url::{Host, Position, Url};

use super::rules::{AllowedHost, lists_address, lists_name, may_resolve_to};

pub const PORT: u16 = 3128;
const MAX_CONNECTIONS: usize = 64;
const MAX_HEAD_BYTES: usize = 32 << 10;
const SETUP_TIMEOUT: Duration = Duration::from_secs(30);
/// The server serves the proxy at its own priority, so a session cannot be allowed to keep it busy.
const ACCEPT_PAUSE: Duration = Duration::from_millis(2);

/// An HTTP status line's code and reason.
struct Refusal(u16, String);

/// What tells programs of the proxy.
pub fn variables() -> impl Iterator<Item = (String, String)> {
    let proxies = ["http_proxy", "https_proxy"].map(|name| (name, format!("http://127.0.0.1:{PORT}")));
    let all = proxies.into_iter().chain([("no_proxy", "localhost,127.0.0.1,::1".into())]);
    let in_both_cases = all.flat_map(|(name, value)| [(name.to_uppercase(), value.clone()), (name.into(), value)]);
    in_both_cases.chain([("NODE_USE_ENV_PROXY".into(), "1".into())])
}

/// Dropping the future ends every connection.
pub async fn serve(listener: TcpListener, allowed: Arc<[AllowedHost]>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                if let Ok((client, _)) = accepted {
                    connections.spawn(relay(client, allowed.clone()));
                }
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn relay(mut client: TcpStream, allowed: Arc<[AllowedHost]>) -> io::Result<()> {
    match timeout(SETUP_TIMEOUT, open(&mut client, &allowed)).await?? {
        Ok(mut server) => copy_bidirectional(&mut client, &mut server).await.map(drop),
        Err(Refusal(status, reason)) => {
            // Of a refused tunnel, clients show only the status line.
            let length = reason.len() + 1;
            let reply = format!(
                "HTTP/1.1 {status} {reason}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{reason}\n"
            );
            client.write_all(reply.as_bytes()).await
        }
    }
}

/// Reads a request's head, and returns a connection to its host, on which all that the client has sent is passed on.
async fn open(client: &mut TcpStream, allowed: &[AllowedHost]) -> io::Result<Result<TcpStream, Refusal>> {
    let mut received = Vec::with_capacity(4096);
    while memchr::memmem::find(&received, b"\r\n\r\n").is_none() {
        if received.len() > MAX_HEAD_BYTES || client.read_buf(&mut received).await? == 0 {
            return Err(io::ErrorKind::InvalidData.into());
        }
    }
    let Some((url, head, length)) = parse(&received) else {
        return Ok(Err(Refusal(400, "this is a proxy; it takes CONNECT, or a request for an http:// URL".into())));
    };
    let mut server = match connect(&url, allowed).await {
        Ok(server) => server,
        refused => return Ok(refused),
    };
    match head {
        Some(head) => server.write_all(&head).await?,
        None => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
    }
    server.write_all(&received[length..]).await.map(|()| Ok(server))
}

/// Returns the URL, the head to send on unless it asks for a tunnel, and the length of the head that came.
fn parse(received: &[u8]) -> Option<(Url, Option<Vec<u8>>, usize)> {
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(length) = request.parse(received).ok()? else { return None };
    let (method, target) = (request.method?, request.path?);
    if method == "CONNECT" {
        return Some((format!("https://{target}").parse().ok()?, None, length));
    }
    let url: Url = target.parse().ok().filter(|url: &Url| url.scheme() == "http")?;
    let (host, path) =
        (&url[Position::BeforeHost..Position::AfterPort], &url[Position::BeforePath..Position::AfterQuery]);
    let mut head = format!("{method} {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n").into_bytes();
    for header in request.headers.iter() {
        if !["host", "connection", "proxy-connection"].iter().any(|own| header.name.eq_ignore_ascii_case(own)) {
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    head.extend(b"\r\n");
    Some((url, Some(head), length))
}

/// Connects to the very addresses that were checked, so a second lookup cannot change them.
async fn connect(url: &Url, allowed: &[AllowedHost]) -> Result<TcpStream, Refusal> {
    let (name, port) =
        (url.host_str().unwrap_or_default().trim_end_matches('.'), url.port_or_known_default().unwrap_or(0));
    let unlisted = || Refusal(403, format!("{name:.255}:{port} is not among the hosts that sessions may reach"));
    let unreachable = |error: io::Error| Refusal(502, format!("{name} cannot be reached: {}", error.kind()));
    let literal =
        |address: SocketAddr| if lists_address(allowed, address) { Ok(vec![address]) } else { Err(unlisted()) };
    let addresses = match url.host() {
        Some(Host::Ipv4(address)) => literal((address, port).into())?,
        Some(Host::Ipv6(address)) => literal((address, port).into())?,
        _ if lists_name(allowed, name, port) => {
            let found = lookup_host((name, port)).await.map_err(unreachable)?;
            found.filter(|&address| may_resolve_to(allowed, address)).collect()
        }
        _ => return Err(unlisted()),
    };
    if addresses.is_empty() {
        return Err(Refusal(403, format!("{name} has a private address, which the operator has not listed")));
    }
    TcpStream::connect(&*addresses).await.map_err(unreachable)
}
