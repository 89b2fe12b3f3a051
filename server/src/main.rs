//! The `cubes-server` command.

mod logging;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use cubes_server::{Options, Server, stop_signal};
use logging::Logging;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLES: &str = "Examples:
  cubes-server
  cubes-server --listen 0.0.0.0:50051 --metrics-listen 0.0.0.0:9464 --max-memory 256MiB
  cubes-server --tls-cert server.pem --tls-key server.key --token-file token.txt";

/// Serves cubes.v1.CubeService over gRPC: Tower of Cubes, and Chef and Cube
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Arguments {
    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    logging: Logging,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Arguments { options, logging } = Arguments::parse();
    logging.start();
    match run(options).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::from(2)
        }
    }
}

async fn run(options: Options) -> Result<()> {
    let stop = stop_signal()?;
    let access = options.access_summary();
    let server = Server::bind(options).await?;
    let (address, metrics) = (server.address()?, server.metrics_address()?);
    let metrics = metrics.map(tracing::field::display);
    tracing::info!(target: logging::START, %address, metrics, access, "listening");
    server.run(stop).await
}
