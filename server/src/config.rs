//! The server's settings and their defaults.

mod start_error;

use std::path::PathBuf;
use std::time::Duration;

use cubes_settings::duration::MAX_DURATION;
pub use start_error::StartError;

use crate::resources::container_memory_limit;

const MAX_DEFAULT_MEMORY: usize = 1 << 30;

/// The settings of a server.
#[derive(Clone, Debug)]
pub struct Config {
    /// The maximum number of cubes in a case.
    pub max_cubes: u32,
    /// The bytes that all connections and calls may hold together.
    pub max_memory: usize,
    /// The maximum number of calls in progress, not counting health checks.
    pub max_streams: usize,
    /// The maximum number of open connections.
    pub max_connections: usize,
    /// After this time, a connection takes no new calls. Calls in progress continue.
    pub max_connection_age: Option<Duration>,
    /// How long the server waits for a client that has stopped sending or reading.
    pub stall_timeout: Duration,
    /// How long calls have to finish after graceful shutdown begins.
    pub drain_timeout: Duration,
    /// Serve TLS with these files.
    pub tls: Option<TlsFiles>,
    /// Require one of the bearer tokens in this file.
    pub token_file: Option<PathBuf>,
    /// The browser origins that may use gRPC-Web, such as `https://example.com`.
    pub grpc_web_origins: Vec<String>,
}

/// The PEM files for TLS.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// The server's certificate chain.
    pub cert: PathBuf,
    /// The certificate's private key.
    pub key: PathBuf,
    /// Require client certificates that a CA in this file has signed (mTLS).
    pub client_ca: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_cubes: cubes_proto::DEFAULT_MAX_CUBES,
            max_memory: (container_memory_limit().unwrap_or(usize::MAX) / 2)
                .min(MAX_DEFAULT_MEMORY),
            max_streams: 20_000,
            max_connections: 10_000,
            max_connection_age: None,
            stall_timeout: Duration::from_mins(1),
            drain_timeout: Duration::from_secs(10),
            tls: None,
            token_file: None,
            grpc_web_origins: Vec::new(),
        }
    }
}

impl Config {
    /// Rejects a value under which no call could work, and lowers those that could overflow.
    pub(crate) fn validate(self) -> Result<Self, StartError> {
        let zero_checks = [
            ("max_cubes", self.max_cubes == 0),
            ("max_memory", self.max_memory == 0),
            ("max_streams", self.max_streams == 0),
            ("max_connections", self.max_connections == 0),
            ("max_connection_age", self.max_connection_age == Some(Duration::ZERO)),
            ("stall_timeout", self.stall_timeout.is_zero()),
        ];
        if let Some((name, _)) = zero_checks.into_iter().find(|&(_, is_zero)| is_zero) {
            return Err(StartError::Zero(name));
        }
        Ok(Self {
            max_cubes: self.max_cubes.min(cubes_proto::MAX_CUBES),
            max_connection_age: self.max_connection_age.map(|age| age.min(MAX_DURATION)),
            stall_timeout: self.stall_timeout.min(MAX_DURATION),
            drain_timeout: self.drain_timeout.min(MAX_DURATION),
            ..self
        })
    }

    /// The credentials that a client needs, such as `tls+token`.
    pub(crate) fn describe_access(&self) -> String {
        let transport = match &self.tls {
            None => "plaintext",
            Some(TlsFiles { client_ca: None, .. }) => "tls",
            Some(_) => "tls+client-certificate",
        };
        format!("{transport}{}", if self.token_file.is_some() { "+token" } else { "" })
    }
}
