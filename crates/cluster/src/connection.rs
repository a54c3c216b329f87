//! The connection to NATS, which is made again whenever it breaks.

use std::path::PathBuf;
use std::time::Duration;

use async_nats::{Client, ConnectOptions, Event, ServerAddr};
use percent_encoding::percent_decode_str;

use crate::error::Error;
use crate::heartbeat::HEARTBEAT;
use crate::wire::MAX_MESSAGE_BYTES;

pub struct NatsConfig {
    /// One or more, with commas between. The first may hold a user and a password, or a token.
    pub urls: String,
    /// A `.creds` file, or one that holds an NKey seed.
    pub credentials: Option<PathBuf>,
    /// What to verify the server against, in place of the system's authorities.
    pub authority: Option<PathBuf>,
    /// Our own certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl NatsConfig {
    pub(crate) fn user(&self) -> Option<String> {
        let server = self.servers().ok()?.into_iter().next()?;
        server.password().and(server.username()).map(decoded)
    }

    /// Replies come to subjects below `inbox`.
    pub(crate) async fn connect(&self, inbox: &str) -> Result<Client, Error> {
        let servers = self.servers()?;
        let options = self.with_tls(self.with_credentials(&servers[0])?)?;
        let options = options
            .name("tollbox")
            .custom_inbox_prefix(inbox)
            .request_timeout(Some(3 * HEARTBEAT))
            .ping_interval(2 * HEARTBEAT)
            .reconnect_delay_callback(|attempts| Duration::from_millis(100 * attempts.saturating_sub(1).min(5) as u64))
            .event_callback(async |event| match event {
                Event::Connected => tracing::info!("connected to the queue"),
                Event::Closed => {}
                event => tracing::warn!(%event, "trouble with the queue"),
            });
        let client = options.connect(servers).await.map_err(Error::Connect)?;
        if client.max_payload() < MAX_MESSAGE_BYTES {
            return Err(Error::MaxPayload);
        }
        Ok(client)
    }

    fn servers(&self) -> Result<Vec<ServerAddr>, Error> {
        let servers: Result<_, _> = self.urls.split(',').map(|url| url.trim().parse()).collect();
        servers.or(Err(Error::Url))
    }

    fn with_credentials(&self, server: &ServerAddr) -> Result<ConnectOptions, Error> {
        let options = match (server.username().map(decoded), server.password().map(decoded)) {
            (Some(user), Some(password)) => ConnectOptions::with_user_and_password(user, password),
            (Some(token), None) => ConnectOptions::with_token(token),
            (None, _) => ConnectOptions::new(),
        };
        let Some(path) = &self.credentials else { return Ok(options) };
        let unusable = |cause| Error::Credentials { path: path.clone(), cause };
        let text = std::fs::read_to_string(path).map_err(unusable)?.replace("\r\n", "\n");
        match text.trim_start_matches('\u{feff}').trim() {
            seed if seed.starts_with("SU") => Ok(options.nkey(seed.into())),
            _ => options.credentials(&text).map_err(unusable),
        }
    }

    fn with_tls(&self, mut options: ConnectOptions) -> Result<ConnectOptions, Error> {
        let readable = |path: &PathBuf| {
            std::fs::File::open(path)
                .map(|_| path.clone())
                .map_err(|cause| Error::Certificate { path: path.clone(), cause })
        };
        if let Some(authority) = &self.authority {
            options = options.add_root_certificates(readable(authority)?).require_tls(true);
        }
        if let Some((certificate, key)) = &self.identity {
            options = options.add_client_certificate(readable(certificate)?, readable(key)?).require_tls(true);
        }
        Ok(options)
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

pub(crate) fn is_connected(client: &Client) -> bool {
    client.connection_state() == async_nats::connection::State::Connected
}
