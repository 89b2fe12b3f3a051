//! `cubes health`

use anyhow::Result;

use super::connection::{ConnectionOptions, format_error};
use super::exit_code::FAILURE_FOUND;
use crate::console::print_result;

const EXAMPLES: &str = "Exit code: 0 if every address of every server is serving, and 1 if not.

Example:
  cubes health --server 127.0.0.1:50051";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("servers", |servers| servers.required(true)))]
pub(super) struct Health {
    #[command(flatten)]
    connection: ConnectionOptions,
}

impl Health {
    #[tokio::main(flavor = "current_thread")]
    pub(super) async fn run(mut self) -> Result<u8> {
        // Health checks need no token, so none is read or sent.
        self.connection.token_file = None;
        let reports = self.connection.create_builder()?.health().await?;
        let mut exit_code = 0;
        for report in reports {
            let ip = report.address.map(|address| address.ip().to_string());
            let suffix = ip
                .filter(|ip| !report.server.contains(ip))
                .map(|ip| format!(" ({ip})"))
                .unwrap_or_default();
            match report.outcome {
                Ok(()) => print_result(format_args!("server {}: SERVING{suffix}", report.server)),
                Err(error) => {
                    print_result(format_args!("{}{suffix}", format_error(&error)));
                    exit_code = FAILURE_FOUND;
                }
            }
        }
        Ok(exit_code)
    }
}
