//! The options for connecting to servers, and the option that each connection error points to.

use std::path::PathBuf;
use std::sync::Once;
use std::time::Duration;

use anyhow::Result;
use cubes_client::{Builder, Error, Setting};
use cubes_settings::cli::parse_duration;
use cubes_settings::credentials::CredentialFile;

use crate::console::print_stderr;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Connection")]
pub(super) struct ConnectionOptions {
    /// A server, as host:port, http://host:port, https://host:port or dns:///host:port; repeat it
    /// to load balance over replicas. Proxy environment variables are ignored
    #[arg(
        long = "server",
        env = "CUBES_SERVER",
        value_name = "URL",
        value_delimiter = ',',
        hide_env_values = true
    )]
    pub(super) servers: Vec<String>,

    /// Trust the PEM CA certificates in this file, instead of the system's
    #[arg(long, env = "CUBES_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,

    /// Expect this name in the server's certificate, instead of the host (for port forwards)
    #[arg(long, env = "CUBES_TLS_SERVER_NAME", value_name = "NAME")]
    tls_server_name: Option<String>,

    /// Present this PEM certificate chain, for mTLS
    #[arg(long, env = "CUBES_CLIENT_CERT", value_name = "FILE", requires = "client_key")]
    client_cert: Option<PathBuf>,

    /// That certificate's PEM private key
    #[arg(
        long,
        env = "CUBES_CLIENT_KEY",
        value_name = "FILE",
        requires = "client_cert",
        hide_env_values = true
    )]
    client_key: Option<PathBuf>,

    /// Present the first bearer token in this file; without TLS, only to a loopback address
    #[arg(long, env = "CUBES_TOKEN_FILE", value_name = "FILE", hide_env_values = true)]
    pub(super) token_file: Option<PathBuf>,

    /// Idle timeout: fail when no server has responded for this long [default: 10s]
    #[arg(long = "patience", env = "CUBES_PATIENCE", value_name = "DURATION", value_parser = parse_duration)]
    idle_timeout: Option<Duration>,
}

impl ConnectionOptions {
    pub(super) fn has_credentials(&self) -> bool {
        self.ca_cert.is_some() || self.client_cert.is_some() || self.token_file.is_some()
    }

    pub(super) fn create_builder(&self) -> Result<Builder> {
        static BUSY_NOTE: Once = Once::new();
        let mut builder = Builder::default().on_busy(|reason| {
            BUSY_NOTE.call_once(|| print_stderr(format_args!("note: waiting for {reason}")));
        });
        for server in &self.servers {
            builder = builder.server(server);
        }
        if let Some(idle_timeout) = self.idle_timeout {
            builder = builder.patience(idle_timeout);
        }
        if let Some(name) = &self.tls_server_name {
            builder = builder.tls_server_name(name);
        }
        // The files are parsed here too, so that an error names its file.
        if let Some(path) = &self.ca_cert {
            let ca_file = CredentialFile::read(path)?;
            ca_file.parse_certificates()?;
            builder = builder.ca_certificate(ca_file.text());
        }
        if let (Some(certificate_path), Some(key_path)) = (&self.client_cert, &self.client_key) {
            let certificate_file = CredentialFile::read(certificate_path)?;
            let key_file = CredentialFile::read(key_path)?;
            certificate_file.parse_certificates()?;
            key_file.parse_private_key()?;
            builder = builder.identity(certificate_file.text(), key_file.text());
        }
        if let Some(path) = &self.token_file {
            builder =
                builder.token(CredentialFile::read(path)?.parse_tokens()?.swap_remove(0).secret);
        }
        Ok(builder)
    }
}

/// Returns the error's message, with the option that usually fixes it.
pub(super) fn format_error(error: &Error) -> String {
    let hint = match error.setting() {
        Some(Setting::CaCertificate) => "check --ca-cert",
        Some(Setting::Identity) => "check --client-cert and --client-key",
        Some(Setting::TlsServerName) => "check --server, or set --tls-server-name",
        Some(Setting::Token) => "--token-file must hold one of the server's tokens",
        Some(Setting::IdleTimeout) => "--patience sets this timeout",
        _ => return error.to_string(),
    };
    format!("{error}; {hint}")
}
