//! Reads a connection URL in libpq's form. The driver knows only some of libpq's parameters, and renames others.

use std::net::IpAddr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::tls::{SYSTEM_ROOTS, Tls};
use crate::error::{Error, Result, with_causes};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// No error quotes the URL, which holds a password.
pub(super) fn parse(url: &str) -> Result<(Config, Tls)> {
    let url = url.trim();
    if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
        return Err(Error("its URL must look like postgres://USER:PASSWORD@HOST/DATABASE".into()));
    }
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let (mut tls, mut mode, mut for_driver) = (Tls::default(), "prefer".to_owned(), Vec::new());
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
        match (name, value.as_str()) {
            ("sslmode", _) => mode = value,
            ("ssl", "true") | ("requiressl", "1") => mode = "require".into(),
            ("sslrootcert", _) => tls.roots = Some(value),
            ("sslcert", _) => tls.certificate = Some(value),
            ("sslkey", _) => tls.key = Some(value),
            ("ssl_min_protocol_version", _) => tls.needs_tls13 = value.eq_ignore_ascii_case("TLSv1.3"),

            ("keepalives_count", _) => for_driver.push(parameter.replacen("count", "retries", 1)),
            // The driver tells a primary from a standby by whether the session can write.
            ("target_session_attrs", "primary") => for_driver.push(format!("{name}=read-write")),
            ("target_session_attrs", "standby") => for_driver.push(format!("{name}=read-only")),

            // These state a preference, or ask for what happens anyway.
            ("target_session_attrs", "prefer-standby")
            | ("gssencmode", "disable" | "prefer")
            | ("sslcertmode", "allow")
            | ("requiressl", "0")
            | ("ssl_max_protocol_version", "TLSv1.3")
            | ("client_encoding" | "fallback_application_name" | "sslcompression" | "sslsni", _)
            | ("gssdelegation" | "gsslib" | "krbsrvname", _) => {}

            // Ignoring one of these would drop a check or a credential in silence.
            (
                "gssencmode"
                | "passfile"
                | "replication"
                | "require_auth"
                | "requirepeer"
                | "service"
                | "sslcertmode"
                | "sslcrl"
                | "sslcrldir"
                | "sslpassword"
                | "ssl_max_protocol_version",
                _,
            ) => return Err(Error(format!("tollbox does not support libpq's `{name}`; remove it from the URL"))),
            _ => for_driver.push(parameter.to_owned()),
        }
    }
    let mut config: Config = format!("{base}?{}", for_driver.join("&")).parse().map_err(|error| with_causes(&error))?;
    let hosts_are_local = config.get_hosts().iter().all(|host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        Host::Unix(_) => true,
    });
    // The driver connects to `hostaddr` if there is one, whatever the host is called.
    let is_local = hosts_are_local && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
    // Unverified or optional TLS does not stop an attacker on the network path. So TLS is either verified or off.
    config.ssl_mode(match mode.as_str() {
        "disable" => SslMode::Disable,
        "allow" | "prefer" if is_local && tls.roots.is_none() => SslMode::Disable,
        "allow" | "prefer" | "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => return Err(Error("sslmode must be disable or verify-full".into())),
    });
    config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT));
    if config.get_ssl_mode() == SslMode::Require {
        tls.roots.get_or_insert(SYSTEM_ROOTS.into());
    }
    tls.is_verify_full = mode == "verify-full";
    Ok((config, tls))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_on_beyond_this_machine_unless_it_is_turned_off() {
        for (url, mode) in [
            ("postgres://me@db.example/tollbox", SslMode::Require),
            ("postgres://me@db.example/tollbox?sslmode=prefer&connect_timeout=1", SslMode::Require),
            ("postgres://me@127.0.0.1,db.example/tollbox", SslMode::Require),
            ("postgres:///tollbox?hostaddr=192.0.2.1", SslMode::Require),
            ("postgres://me@localhost/tollbox?hostaddr=192.0.2.1", SslMode::Require),
            ("postgres://me@localhost/tollbox?sslmode=verify-full", SslMode::Require),
            ("postgres://me@db.example/tollbox?sslmode=disable", SslMode::Disable),
            (" postgresql://me@[::1]:5433/tollbox\r\n", SslMode::Disable),
            ("postgres:///tollbox?host=/run/postgresql", SslMode::Disable),
        ] {
            assert_eq!(parse(url).unwrap().0.get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn libpqs_parameters_are_translated_ignored_or_refused_by_name() {
        let parse_query = |query| parse(&format!("postgres://localhost/tollbox?{query}")).map(|(config, _)| config);
        let config =
            parse_query("target_session_attrs=primary&keepalives_count=7&gssencmode=disable&ssl=true").unwrap();
        assert_eq!(config.get_target_session_attrs(), tokio_postgres::config::TargetSessionAttrs::ReadWrite);
        assert_eq!((config.get_keepalives_retries(), config.get_ssl_mode()), (Some(7), SslMode::Require));
        for (query, name) in
            [("gssencmode=require", "gssencmode"), ("sslcrl=a.crl", "sslcrl"), ("colour=red", "colour")]
        {
            assert!(parse_query(query).unwrap_err().to_string().contains(name), "{query}");
        }
    }

    #[test]
    fn a_wrong_url_is_refused_without_its_password() {
        for url in ["mysql://me:hunter2@db", "postgres://me:hunter2@db:port", "postgres://me:hunter2@db?sslmode=on"] {
            assert!(!parse(url).err().unwrap().0.contains("hunter2"), "{url}");
        }
    }
}
