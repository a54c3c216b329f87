//! Accepting connections, within a bound, and letting them finish.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::response::Response;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tower::{Service, ServiceExt};

use super::address;
use super::quota::Quota;
use super::state::Guard;
use super::timeouts::Connection;

/// Bounds a request's headers, and what an idle connection holds.
const BUFFER_BYTES: usize = 128 << 10;
const BUSY: &str =
    r#"{"success":false,"code":"overloaded","error":"there are too many connections; try again shortly"}"#;

/// Serves until `stop`, and then until every request in hand is answered.
pub(crate) async fn serve<S>(mut listener: TcpListener, service: S, guard: &Guard, stop: impl Future<Output = ()>)
where
    S: Service<Request, Response = Response, Error = Infallible, Future: Send> + Clone + Send + 'static,
{
    let (open, stopping, mut stop) = (Quota::new(guard.rules.connections.into()), watch::Sender::new(()), pin!(stop));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(guard.rules.client_timeout).max_buf_size(BUFFER_BYTES);
    loop {
        let (stream, peer) =
            tokio::select! { accepted = Listener::accept(&mut listener) => accepted, () = &mut stop => break };
        let own = Some(peer.ip().to_canonical()).filter(|&peer| !guard.is_proxy(peer));
        let mut reservation = open.reservation(own.map(address::subscriber));
        if !reservation.grow_to(1) {
            tokio::spawn(timeout(Duration::from_millis(250), refuse(stream)));
            continue;
        }
        _ = stream.set_nodelay(true);
        let (service, mut stopping) = (service.clone(), stopping.subscribe());
        let service = service_fn(move |request: Request<_>| {
            let mut request = request.map(Body::new);
            request.extensions_mut().insert(ConnectInfo(peer));
            service.clone().oneshot(request)
        });
        let stream = TokioIo::new(Connection::new(stream, guard.rules.client_timeout, reservation));
        let connection = http.serve_connection(stream, service).with_upgrades();
        tokio::spawn(async move {
            let mut connection = pin!(connection);
            tokio::select! { _ = &mut connection => return, _ = stopping.changed() => {} }
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        });
    }
    drop((listener, stopping));
    while open.used() > 0 {
        sleep(Duration::from_millis(10)).await;
    }
}

async fn refuse(mut stream: TcpStream) -> std::io::Result<()> {
    metrics::counter!("tollbox_connections_refused_total").increment(1);
    let head =
        "HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-type: application/json";
    // A client takes an answer that comes before its request for a fault, and closing with input unread resets.
    let mut ignored = [0; 1024];
    _ = stream.read(&mut ignored).await?;
    stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{BUSY}", BUSY.len()).as_bytes()).await?;
    while stream.read(&mut ignored).await? > 0 {}
    Ok(())
}
