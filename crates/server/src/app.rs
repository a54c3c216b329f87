//! What the routes share.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use tollbox_engine::Engine;

use crate::{Billing, Guard, Judge0};

/// A host name and a port.
const LONGEST_HOST: usize = 260;

pub struct App {
    pub engine: Arc<Engine>,
    /// `None` if calls are free.
    pub billing: Option<Billing>,
    pub judge0: Judge0,
    pub guard: Arc<Guard>,
    /// The address that the server listens on.
    pub address: SocketAddr,
    /// Where callers reach it, if that is through a proxy.
    pub public_url: Option<String>,
}

impl App {
    /// The server's URL as this caller should know it, with no slash at the end.
    pub(crate) fn base_url(&self, headers: &HeaderMap) -> String {
        if let Some(url) = &self.public_url {
            return url.trim_end_matches('/').into();
        }
        let host = headers.get(header::HOST).filter(|host| host.len() <= LONGEST_HOST);
        match host.and_then(|host| Authority::try_from(host.as_bytes()).ok()) {
            Some(host) => format!("http://{host}"),
            None => format!("http://{}", self.address),
        }
    }
}
