//! TLS to PostgreSQL.
//!
//! The web's rules reject two things that PostgreSQL's manual tells operators to make, and that libpq accepts: a
//! self-signed server certificate, and one that names its host only as its common name. With `sslrootcert`, so do we.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, OtherError, RootCertStore, SignatureScheme};
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::{Certificate, TbsCertificate, Version};

use crate::error::{Error, Result, with_causes};

/// The value of `sslrootcert` that means the system's authorities.
pub(super) const SYSTEM_ROOTS: &str = "system";
/// rustls reads only version 3. Before 3.2, `openssl x509 -req` makes version 1 unless it is given an extension.
const VERSION_1_ADVICE: &str = "the server's certificate is X.509 version 1, which tollbox cannot verify; \
                                issue it again with an extension, such as a subjectAltName";

/// A URL's TLS parameters.
#[derive(Default)]
pub(super) struct Tls {
    pub roots: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
    pub is_verify_full: bool,
    pub needs_tls13: bool,
}

impl Tls {
    pub fn client_config(&self) -> Result<ClientConfig> {
        let versions = if self.needs_tls13 { &[&rustls::version::TLS13][..] } else { rustls::DEFAULT_VERSIONS };
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is the one provider that we build")]
        let builder = ClientConfig::builder_with_protocol_versions(versions);
        let mut roots = RootCertStore::empty();
        let builder = match self.roots.as_deref() {
            None => builder.with_root_certificates(roots),
            Some(SYSTEM_ROOTS) => {
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
                builder.with_root_certificates(roots)
            }
            Some(path) => {
                let trusted = read_certificates(path)?;
                roots.add_parsable_certificates(trusted.clone());
                let algorithms = builder.crypto_provider().signature_verification_algorithms;
                let verifier = FileVerifier { trusted, roots, algorithms, is_verify_full: self.is_verify_full };
                builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
            }
        };
        match (&self.certificate, &self.key) {
            (None, None) => Ok(builder.with_no_client_auth()),
            (Some(certificate), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable(key, error))?;
                builder.with_client_auth_cert(read_certificates(certificate)?, key).map_err(|error| with_causes(&error))
            }
            _ => Err(Error("sslcert and sslkey go together".into())),
        }
    }
}

fn read_certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(|error| unreadable(path, error))
}

fn unreadable(path: &str, error: rustls::pki_types::pem::Error) -> Error {
    Error(format!("cannot read {path}: {error}"))
}

/// Verifies a server against the operator's `sslrootcert` file.
#[derive(Debug)]
struct FileVerifier {
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
    is_verify_full: bool,
}

impl ServerCertVerifier for FileVerifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let fields = Certificate::from_der(presented).map(|certificate| certificate.tbs_certificate);
        if fields.as_ref().is_ok_and(|fields| fields.version == Version::V1) {
            return Err(rustls::Error::Other(OtherError(Arc::new(Error(VERSION_1_ADVICE.into())))));
        }
        let parsed = ParsedCertificate::try_from(presented)?;
        let is_pinned = self.trusted.contains(presented);
        if is_pinned {
            check_dates(fields.as_ref().map_err(|_| CertificateError::BadEncoding)?, now)?;
        } else {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, self.algorithms.all)?;
        }
        // An authority may have signed for other hosts. A pinned certificate is the server's identity by itself.
        let needs_name = !is_pinned || self.is_verify_full;
        if needs_name && !fields.is_ok_and(|fields| is_named_by_common_name(&fields, host)) {
            verify_server_name(&parsed, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn check_dates(fields: &TbsCertificate, now: UnixTime) -> Result<(), CertificateError> {
    if now.as_secs() < fields.validity.not_before.to_unix_duration().as_secs() {
        Err(CertificateError::NotValidYet)
    } else if now.as_secs() > fields.validity.not_after.to_unix_duration().as_secs() {
        Err(CertificateError::Expired)
    } else {
        Ok(())
    }
}

/// The common name counts only if the certificate has no alternative names.
fn is_named_by_common_name(fields: &TbsCertificate, host: &ServerName<'_>) -> bool {
    let mut attributes = fields.subject.0.iter().flat_map(|name| name.0.iter());
    let common_name =
        attributes.find(|attribute| attribute.oid == COMMON_NAME).map(|attribute| attribute.value.value());
    matches!(fields.get::<SubjectAltName>(), Ok(None))
        && common_name.is_some_and(|name| name.eq_ignore_ascii_case(host.to_str().as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Self-signed for `localhost`, by `openssl x509 -req` of OpenSSL 3.0.
    const VERSION_1: &str = "\
-----BEGIN CERTIFICATE-----
MIIBJDCBywIUBu50R5DkNdDCEMZ6LAJNEXAkLJswCgYIKoZIzj0EAwIwFDESMBAG
A1UEAwwJbG9jYWxob3N0MCAXDTI2MTIyOTEzNTAxN1oYDzIxMjYxMjA1MTM1MDE3
WjAUMRIwEAYDVQQDDAlsb2NhbGhvc3QwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNC
AAQQjTEHn+y2T6d1FmSqI7JSqjasQZQ51Vzdd+CTAVQy7waK3TZwlsk19FbETN0n
IsdDOYUX1Nu6E9Vx4FPbG6v0MAoGCCqGSM49BAMCA0gAMEUCIA0hwUNRmB17X7cK
aCwiOQSYNXdA8R2pMnGaYH8o1wA6AiEA7JXvO+GT4uj4FzNemSXQi6xLwXqDO0gW
OPxWlzM7AtQ=
-----END CERTIFICATE-----";

    #[test]
    fn a_version_1_certificate_is_refused_with_advice() {
        let certificate = CertificateDer::from_pem_slice(VERSION_1.as_bytes()).unwrap();
        let verifier = FileVerifier {
            trusted: vec![certificate.clone()],
            roots: RootCertStore::empty(),
            algorithms: Tls::default().client_config().unwrap().crypto_provider().signature_verification_algorithms,
            is_verify_full: false,
        };
        let host = ServerName::try_from("localhost").unwrap();
        let error = verifier.verify_server_cert(&certificate, &[], &host, &[], UnixTime::now()).unwrap_err();
        assert!(error.to_string().contains(VERSION_1_ADVICE), "{error}");
    }
}
