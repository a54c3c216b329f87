//! From a URL to a pool of connections, each of which is made again after it breaks.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use deadpool_postgres::{Hook, HookError, Manager, Pool};
use percent_encoding::percent_decode_str;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::{Error, Result, causes};

/// How tollbox's connections show in `pg_stat_activity`.
pub(super) const APPLICATION: &str = "tollbox";
const CONNECTIONS: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The functions rely on each statement seeing what was committed before it. Statements are planned once, and
/// must not be planned for a table that is still small.
const SESSION: &str = "SET search_path = tollbox; SET default_transaction_isolation = 'read committed';
                       SET lock_timeout = '5s'; SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
                       SET jit = off";

/// libpq's TLS parameters, which the driver does not read.
type TlsParameters = HashMap<String, String>;

pub(super) fn pool(url: &str) -> Result<Pool> {
    let (config, tls) = read(url)?;
    let manager = Manager::new(config, MakeRustlsConnect::new(tls_config(&tls)?));
    let set_up =
        Hook::async_fn(|db, _| Box::pin(async { db.batch_execute(SESSION).await.map_err(HookError::Backend) }));
    Pool::builder(manager).max_size(CONNECTIONS).post_create(set_up).build().map_err(|error| causes(&error))
}

/// No error quotes the URL, which holds a password.
fn read(url: &str) -> Result<(Config, TlsParameters)> {
    let url = url.trim();
    if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
        return Err(Error("its URL must look like postgres://USER:PASSWORD@HOST/DATABASE".into()));
    }
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let (mut tls, mut others) = (TlsParameters::new(), Vec::new());
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        match parameter.split_once('=') {
            Some((name @ ("sslmode" | "sslrootcert" | "sslcert" | "sslkey"), value)) => {
                tls.insert(name.into(), percent_decode_str(value).decode_utf8_lossy().into());
            }
            _ => others.push(parameter),
        }
    }
    let mut config: Config = format!("{base}?{}", others.join("&")).parse().map_err(|error| causes(&error))?;
    let is_local = config.get_hosts().iter().all(|host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        Host::Unix(_) => true,
    });
    // TLS that a stranger on the path could turn off, or answer, would protect nothing. So it is verified or absent.
    config.ssl_mode(match tls.get("sslmode").map_or("prefer", String::as_str) {
        "disable" => SslMode::Disable,
        "allow" | "prefer" if is_local && !tls.contains_key("sslrootcert") => SslMode::Disable,
        "allow" | "prefer" | "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => return Err(Error("sslmode must be disable or verify-full".into())),
    });
    config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT));
    config.application_name(APPLICATION);
    if config.get_ssl_mode() == SslMode::Require {
        tls.entry("sslrootcert".into()).or_insert("system".into());
    }
    Ok((config, tls))
}

fn tls_config(tls: &TlsParameters) -> Result<ClientConfig> {
    let unreadable = |path: &str, error| Error(format!("cannot read {path}: {error}"));
    let certificates = |path: &str| {
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(|error| unreadable(path, error))
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match tls.get("sslrootcert").map(String::as_str) {
        None => Vec::new(),
        Some("system") => rustls_native_certs::load_native_certs().certs,
        Some(path) => certificates(path)?,
    });
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is the one provider that we build")]
    let config = ClientConfig::builder().with_root_certificates(roots);
    match (tls.get("sslcert"), tls.get("sslkey")) {
        (None, None) => Ok(config.with_no_client_auth()),
        (Some(certificate), Some(key)) => {
            let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable(key, error))?;
            config.with_client_auth_cert(certificates(certificate)?, key).map_err(|error| causes(&error))
        }
        _ => Err(Error("sslcert and sslkey go together".into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_on_beyond_this_machine_unless_it_is_turned_off() {
        for (url, mode) in [
            ("postgres://me@db.example/books", SslMode::Require),
            ("postgres://me@db.example/books?sslmode=prefer&connect_timeout=1", SslMode::Require),
            ("postgres://me@127.0.0.1,db.example/books", SslMode::Require),
            ("postgres://me@localhost/books?sslmode=verify-full", SslMode::Require),
            ("postgres://me@db.example/books?sslmode=disable", SslMode::Disable),
            (" postgresql://me@[::1]:5433/books\r\n", SslMode::Disable),
            ("postgres:///books?host=/run/postgresql", SslMode::Disable),
        ] {
            assert_eq!(read(url).unwrap().0.get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn a_wrong_url_is_refused_without_its_password() {
        for url in ["mysql://me:hunter2@db", "postgres://me:hunter2@db:port", "postgres://me:hunter2@db?sslmode=on"] {
            assert!(!read(url).err().unwrap().0.contains("hunter2"), "{url}");
        }
    }
}
