//! The settings of a client.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use cubes_settings::duration::{MAX_DURATION, MIN_DURATION};
use futures_util::{FutureExt, TryFutureExt};
use rustls::pki_types::ServerName;
use tokio_rustls::TlsConnector;
use tonic::metadata::AsciiMetadataValue;

use crate::channel::{BusyCallback, Channel, LookupHost, Resolver};
use crate::error::Error;
use crate::target::Target;
use crate::transport::{Connector, Dialer, Identity, create_tls_config, dial_tcp};

const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// Configures a [`Client`](crate::Client).
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
/// # let address = listener.local_addr()?.to_string();
/// # tokio::spawn(cubes_server::serve(listener, Default::default(), std::future::pending()));
/// use std::time::Duration;
///
/// let client = cubes_client::Client::builder()
///     .server(address)
///     .token("a-long-random-secret")
///     .patience(Duration::from_secs(30))
///     .connect()
///     .await?;
/// assert_eq!(client.find_corner([1, 2, 3, 4, 5, 6]).await?, None);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    servers: Vec<String>,
    ca_certificate: Option<Vec<u8>>,
    identity: Option<Identity>,
    tls_server_name: Option<String>,
    token: Option<String>,
    idle_timeout: Option<Duration>,
    on_busy: Option<BusyCallback>,
    lookup_host: Option<LookupHost>,
    pub(crate) dialer: Option<Dialer>,
}

impl Builder {
    /// Adds a server, as `host:port`, `http://host:port`, `https://host:port`, `dns:host:port` or
    /// `dns:///host:port`. Each address of each server is a replica. A form without `http` or
    /// `https` uses TLS if any TLS setting is given.
    ///
    /// The client connects directly. It ignores proxy environment variables such as `HTTPS_PROXY`.
    pub fn server(mut self, address: impl Into<String>) -> Self {
        self.servers.push(address.into());
        self
    }

    /// Trusts these PEM CA certificates instead of the system's.
    pub fn ca_certificate(self, pem: impl AsRef<[u8]>) -> Self {
        Self { ca_certificate: Some(pem.as_ref().to_vec()), ..self }
    }

    /// Presents this PEM certificate chain and its private key, for mTLS.
    pub fn identity(self, certificate: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        let certificate = certificate.as_ref().to_vec();
        Self { identity: Some(Identity { certificate, key: key.as_ref().to_vec() }), ..self }
    }

    /// Expects this name in the server's certificate, instead of the host. Port forwards need it.
    pub fn tls_server_name(self, name: impl Into<String>) -> Self {
        Self { tls_server_name: Some(name.into()), ..self }
    }

    /// Presents this bearer token. Without TLS, it may be sent only to a loopback address.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Sets the idle timeout: a call fails when no replica has responded for this long. The default
    /// is 10 seconds.
    ///
    /// Response data, a heartbeat from a server's queue and a "busy" status all reset the timeout.
    /// An attempt that gets no response within an eighth of it is retried, with a longer limit.
    pub fn patience(self, idle_timeout: Duration) -> Self {
        Self { idle_timeout: Some(idle_timeout.clamp(MIN_DURATION, MAX_DURATION)), ..self }
    }

    /// Calls `callback` with a description each time that the client has to wait for a busy server.
    pub fn on_busy(self, callback: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_busy: Some(Arc::new(callback)), ..self }
    }

    /// Finds the addresses of a host and port with `resolve`, instead of the system's resolver.
    pub fn resolver<F>(self, resolve: impl Fn(String, u16) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<Vec<SocketAddr>>> + Send + 'static,
    {
        Self { lookup_host: Some(Arc::new(move |host, port| resolve(host, port).boxed())), ..self }
    }

    /// Validates the settings. It does not use the network.
    pub(crate) fn build_channel(self) -> Result<Channel, Error> {
        if self.servers.is_empty() {
            return Err(Error::Config("no server was given".to_owned()));
        }
        let targets = self.servers.iter().map(|address| {
            let target = self.parse_target(address.trim())?;
            let connector = self.create_connector(&target)?;
            Ok((target, connector))
        });
        let targets = targets.collect::<Result<_, _>>().map_err(Error::Config)?;
        let idle_timeout = self.idle_timeout.unwrap_or(DEFAULT_IDLE_TIMEOUT);
        let lookup_host = self.lookup_host.unwrap_or_else(|| {
            Arc::new(|host, port| {
                tokio::net::lookup_host((host, port)).map_ok(Vec::from_iter).boxed()
            })
        });
        Ok(Channel {
            resolver: Arc::new(Resolver::new(targets, lookup_host, idle_timeout)),
            idle_timeout,
            authorization: self.token.as_deref().map(format_authorization).transpose()?,
            on_busy: self.on_busy,
            picker: Default::default(),
        })
    }

    fn parse_target(&self, address: &str) -> Result<Target, String> {
        let has_tls_settings = self.ca_certificate.is_some()
            || self.identity.is_some()
            || self.tls_server_name.is_some();
        let target = Target::parse(address, if has_tls_settings { "https" } else { "http" })?;
        let url = &target.url;
        if !target.uses_tls() && has_tls_settings {
            return Err(format!("TLS settings were given, but {url} is plaintext: use https://"));
        }
        if !target.uses_tls() && self.token.is_some() && !target.is_loopback() {
            return Err(format!(
                "will not send the token in plaintext to {url}, which is not loopback: use https://"
            ));
        }
        Ok(target)
    }

    fn create_connector(&self, target: &Target) -> Result<Connector, String> {
        let mut tls = None;
        if target.uses_tls() {
            let config = create_tls_config(self.ca_certificate.as_deref(), self.identity.as_ref())?;
            let name = self.tls_server_name.as_ref().unwrap_or(&target.host);
            let server_name = ServerName::try_from(name.clone()).map_err(|_| {
                let name = name.escape_debug();
                format!("the TLS server name `{name}` is not a DNS name or an IP address")
            })?;
            tls = Some((TlsConnector::from(config), server_name));
        }
        let dialer = self.dialer.clone().unwrap_or_else(|| Arc::new(dial_tcp));
        Ok(Connector { origin: target.origin.clone(), tls, dialer })
    }
}

fn format_authorization(token: &str) -> Result<AsciiMetadataValue, Error> {
    let mut value = AsciiMetadataValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| Error::Config("the token is not printable ASCII".to_owned()))?;
    value.set_sensitive(true);
    Ok(value)
}
