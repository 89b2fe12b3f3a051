//! Builds the TLS configuration.

use std::sync::Arc;

use cubes_settings::pem::{parse_certificates, parse_private_key};
use rustls::crypto::{CryptoProvider, ring};
use rustls::{ClientConfig, RootCertStore};

use super::diagnosis::describe_error;

/// A client certificate chain and its private key, as PEM.
#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) certificate: Vec<u8>,
    pub(crate) key: Vec<u8>,
}

/// Without `ca_certificate`, the configuration trusts the system's CAs.
pub(crate) fn create_tls_config(
    ca_certificate: Option<&[u8]>,
    identity: Option<&Identity>,
) -> Result<Arc<ClientConfig>, String> {
    let provider = CryptoProvider::get_default().cloned();
    #[expect(
        deprecated,
        reason = "ring lacks only post-quantum key exchange, and builds far faster"
    )]
    let provider = provider.unwrap_or_else(|| Arc::new(ring::default_provider()));
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| format!("cannot use the process's TLS provider: {error}"))?
        .with_root_certificates(load_roots(ca_certificate)?);
    let mut config = match identity {
        None => builder.with_no_client_auth(),
        Some(Identity { certificate, key }) => {
            let chain = parse_certificates(certificate)
                .map_err(|error| format!("cannot use the client certificate: {error}"))?;
            let key = parse_private_key(key)
                .map_err(|error| format!("cannot use the client key: {error}"))?;
            builder.with_client_auth_cert(chain, key).map_err(|error| {
                format!("cannot use the client certificate: {}", describe_error(&error))
            })?
        }
    };
    config.alpn_protocols.push(b"h2".to_vec());
    Ok(Arc::new(config))
}

fn load_roots(ca_certificate: Option<&[u8]>) -> Result<RootCertStore, String> {
    let certificates = match ca_certificate {
        Some(pem) => parse_certificates(pem)
            .map_err(|error| format!("cannot use the CA certificate: {error}"))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    if roots.is_empty() {
        let origin = if ca_certificate.is_some() { "the given PEM" } else { "the system's store" };
        return Err(format!("{origin} holds no valid CA certificate"));
    }
    Ok(roots)
}
