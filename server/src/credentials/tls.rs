//! Turns the PEM files into a TLS configuration, and explains what is wrong with them.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cubes_settings::credentials::{CredentialFile, FileError};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::server::danger::ClientCertVerifier;
use tokio_rustls::rustls::{Error, RootCertStore, ServerConfig};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::reloadable::{FromFiles, ReadResult};

const EXPIRY_WARNING_PERIOD: Duration = Duration::from_secs(14 * 24 * 3600);

pub(super) struct TlsState {
    pub(super) acceptor: TlsAcceptor,
    /// When the server's own certificate expires.
    pub(super) expiry: Option<SystemTime>,
}

impl FromFiles for TlsState {
    const NAME: &str = "TLS files";
    const ERROR_SUFFIX: &str = "; the old ones stay in use";

    fn from_files(contents: ReadResult) -> Result<Self, (FileError, Option<Self>)> {
        contents.and_then(|files| Self::new(&files)).map_err(|error| (error, None))
    }
}

impl TlsState {
    /// `files` are the certificate chain, the key, and optionally the client CA.
    fn new(files: &[CredentialFile]) -> Result<Self, FileError> {
        let cert_file = &files[0];
        let key_file = &files[1];
        let chain = cert_file.parse_certificates()?;
        let key = key_file.parse_private_key()?;
        let leaf = Certificate::from_der(&chain[0]).ok();
        let expiry = leaf.map(|leaf| leaf.tbs_certificate().validity().not_after.to_system_time());

        #[allow(
            deprecated,
            reason = "ring lacks only post-quantum key exchange, and builds far faster"
        )]
        let provider = Arc::new(ring::default_provider());
        provider.key_provider.load_private_key(key.clone_key()).map_err(|_| {
            key_file.create_error(
                "the key's type is not supported; \
                 use RSA with 2048 to 4096 bits, ECDSA with P-256 or P-384, or Ed25519",
            )
        })?;
        let verifier = match files.get(2) {
            Some(ca_file) => build_client_verifier(ca_file, provider.clone())?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder.with_client_cert_verifier(verifier).with_single_cert(chain, key)
            });
        let mut config = config.map_err(|error| match error {
            Error::InconsistentKeys(_) => key_file.create_error(format!(
                "the key does not match the first certificate in {:?}; \
                 give the key that the certificate was issued for",
                cert_file.path()
            )),
            _ => cert_file
                .create_error(format!("{error}; it must be an X.509 version 3 certificate")),
        })?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self { acceptor: Arc::new(config).into(), expiry })
    }

    pub(super) fn log_if_expiring(&self) {
        let Some(expiry) = self.expiry else { return };
        let time = humantime::format_rfc3339_seconds(expiry);
        match expiry.duration_since(SystemTime::now()) {
            Err(_) => tracing::error!(expiry = %time, "the TLS certificate has expired; renew it"),
            Ok(remaining) if remaining < EXPIRY_WARNING_PERIOD => {
                tracing::warn!(expiry = %time, "the TLS certificate expires soon; renew it");
            }
            Ok(_) => {}
        }
    }
}

fn build_client_verifier(
    ca_file: &CredentialFile,
    provider: Arc<CryptoProvider>,
) -> Result<Arc<dyn ClientCertVerifier>, FileError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(ca_file.parse_certificates()?);
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build();
    verifier.map_err(|_| ca_file.create_error("it holds no certificate that can serve as a CA"))
}
