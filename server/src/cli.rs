//! Turns the command line into a configuration, and runs the server as a process.

mod allocator_purge;
mod listen;
mod logging;
mod options;
mod signals;
mod system_limits;
mod thread_start_error;

use std::process::ExitCode;

use anyhow::Result;
use cubes_server::{Hooks, START_LOG_TARGET};
use options::Options;
use tokio::runtime::Runtime;

pub(crate) fn main() -> ExitCode {
    let options: Options =
        cubes_settings::cli::parse_arguments().unwrap_or_else(|usage| usage.exit());
    let (_log_guard, runtime) =
        thread_start_error::start_threads(|| (options.logging.start(), Runtime::new()));
    match runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(run(options))) {
        Ok(()) => {
            let dropped_lines = Some(logging::count_dropped_lines()).filter(|&count| count > 0);
            tracing::info!(target: START_LOG_TARGET, dropped_lines, "stopped");
            ExitCode::SUCCESS
        }
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::from(2)
        }
    }
}

async fn run(options: Options) -> Result<()> {
    let mut config = options.to_config();
    allocator_purge::limit_retained_memory(config.max_memory);
    let warnings = system_limits::apply_system_limits(&mut config);
    let mut hooks =
        Hooks { dropped_log_lines: Some(logging::count_dropped_lines), ..Hooks::default() };
    let shutdown_signal = signals::handle_signals(hooks.reload.clone())?;
    let listener = listen::bind_listener(&options.listen)?;
    hooks.metrics_listener =
        options.metrics_listen.as_deref().map(listen::bind_listener).transpose()?;

    let shutdown = async move {
        // This first runs after the start-up line, which scripts expect to come first.
        for warning in warnings {
            tracing::warn!("{warning}");
        }
        shutdown_signal.await;
    };
    // As a task, it accepts connections on the threads that serve them, and wakes no other.
    Ok(tokio::spawn(cubes_server::serve_with(listener, config, hooks, shutdown)).await??)
}
