//! The options, from flags or `CUBES_*` variables.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, value_parser};
use cubes_proto::MAX_CUBES;
use cubes_server::{Config, TlsFiles};
use cubes_settings::cli::{parse_duration, parse_memory};

use super::logging::LogOptions;

const EXAMPLES: &str = "A flag overrides its environment variable. An empty variable counts as unset, but one that names a file is an error.

Examples:
  cubes-server
  cubes-server --listen [::]:50051 --metrics-listen [::]:9464 --max-memory 256MiB
  cubes-server --tls-cert server.pem --tls-key server.key --token-file tokens.txt";

/// A gRPC server for Tower of Cubes (UVa 10051) and Chef and Cube (CodeChef CHCUBE)
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
pub(super) struct Options {
    /// Address to serve gRPC on; port 0 picks a free port, and [::]:PORT or :PORT means all of IPv6 and IPv4
    #[arg(long, env = "CUBES_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:50051")]
    pub(super) listen: String,

    /// Address to serve /metrics and /healthz on, in plain HTTP
    #[arg(long, env = "CUBES_METRICS_LISTEN", value_name = "ADDRESS")]
    pub(super) metrics_listen: Option<String>,

    /// Graceful shutdown: time that calls have to finish after SIGTERM or SIGINT [default: 10s]
    #[arg(long, env = "CUBES_DRAIN_TIMEOUT", value_name = "DURATION", value_parser = parse_duration)]
    drain_timeout: Option<Duration>,

    #[command(flatten)]
    limits: Limits,

    #[command(flatten)]
    access: Access,

    #[command(flatten)]
    pub(super) logging: LogOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
struct Limits {
    /// Maximum number of cubes in a case
    #[arg(long, env = "CUBES_MAX_CUBES", value_name = "N", default_value_t = Config::default().max_cubes,
          value_parser = value_parser!(u32).range(1..=i64::from(MAX_CUBES)))]
    max_cubes: u32,

    /// Memory for all connections and calls together, such as 256MiB [default: 1GiB, or half of the container's
    /// limit if that is less]
    #[arg(long, env = "CUBES_MAX_MEMORY", value_name = "SIZE", value_parser = parse_memory)]
    max_memory: Option<usize>,

    /// Maximum number of calls in progress, not counting health checks
    #[arg(long, env = "CUBES_MAX_STREAMS", value_name = "N", default_value_t = Config::default().max_streams as u32,
          value_parser = value_parser!(u32).range(1..=1_000_000))]
    max_streams: u32,

    /// Maximum number of open connections; above it, new ones can only run health checks. It is
    /// lowered, with a warning, if the system allows too few open files
    #[arg(long, env = "CUBES_MAX_CONNECTIONS", value_name = "N", default_value_t = Config::default().max_connections as u32,
          value_parser = value_parser!(u32).range(1..=1_000_000))]
    max_connections: u32,

    /// Ask clients to reconnect after about this long; calls in progress continue
    #[arg(long, env = "CUBES_MAX_CONNECTION_AGE", value_name = "DURATION", value_parser = parse_duration)]
    max_connection_age: Option<Duration>,

    /// Timeout for a client that has stopped sending or reading. Between cases, or while its
    /// connection carries other data, a call is evicted only when the server is full. This is also
    /// the keepalive interval, and the idle timeout of a connection [default: 60s]
    #[arg(long, env = "CUBES_STALL_TIMEOUT", value_name = "DURATION", value_parser = parse_duration)]
    stall_timeout: Option<Duration>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Access (files are reloaded when they change; a pipe is read once)")]
struct Access {
    /// Serve TLS with this PEM chain of X.509 version 3 certificates; the log warns from two weeks
    /// before it expires
    #[arg(long, env = "CUBES_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's PEM private key: unencrypted RSA, ECDSA (P-256 or P-384) or Ed25519
    #[arg(
        long,
        env = "CUBES_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert",
        hide_env_values = true
    )]
    tls_key: Option<PathBuf>,

    /// Require client certificates signed by a CA in this PEM file (mTLS)
    #[arg(long, env = "CUBES_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    client_ca: Option<PathBuf>,

    /// Require a bearer token from this file, which has one token and an optional name on each
    /// line. A name may not look like a token: a word of 20 or more characters with a digit
    #[arg(long, env = "CUBES_TOKEN_FILE", value_name = "FILE", hide_env_values = true)]
    token_file: Option<PathBuf>,

    /// Let web pages from this origin make unary calls with gRPC-Web (CORS); repeat it for more origins
    #[arg(long, env = "CUBES_GRPC_WEB", value_name = "ORIGIN", value_delimiter = ',')]
    grpc_web: Vec<String>,
}

impl Options {
    pub(super) fn to_config(&self) -> Config {
        let Self { limits, access, .. } = self;
        let default = Config::default();
        let identity = access.tls_cert.clone().zip(access.tls_key.clone());
        Config {
            max_cubes: limits.max_cubes,
            max_memory: limits.max_memory.unwrap_or(default.max_memory),
            max_streams: limits.max_streams as usize,
            max_connections: limits.max_connections as usize,
            max_connection_age: limits.max_connection_age,
            stall_timeout: limits.stall_timeout.unwrap_or(default.stall_timeout),
            drain_timeout: self.drain_timeout.unwrap_or(default.drain_timeout),
            tls: identity.map(|(cert, key)| TlsFiles {
                cert,
                key,
                client_ca: access.client_ca.clone(),
            }),
            token_file: access.token_file.clone(),
            grpc_web_origins: access.grpc_web.clone(),
        }
    }
}
