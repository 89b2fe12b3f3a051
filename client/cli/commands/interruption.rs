//! The runtime of `stress` and `grade`. A signal cancels their work, which kills the programs that
//! are running and removes the temporary files.

use std::io;

use anyhow::Result;

/// A signal cancelled the command.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub(super) struct Interrupted;

/// Runs `task` to completion, or fails with [`Interrupted`].
#[tokio::main(flavor = "current_thread")]
pub(super) async fn run_until_interrupted<T>(task: impl Future<Output = Result<T>>) -> Result<T> {
    let signal = listen_for_signals()?;
    tokio::select! {
        biased;
        () = signal => Err(Interrupted.into()),
        result = task => result,
    }
}

/// The future completes at SIGINT, SIGTERM, SIGQUIT or SIGHUP.
#[cfg(unix)]
fn listen_for_signals() -> io::Result<impl Future<Output = ()>> {
    use futures_util::future::select_all;
    use tokio::signal::unix::{SignalKind, signal};

    let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate(), SignalKind::quit()];
    if is_hangup_ignored() != Some(true) {
        kinds.push(SignalKind::hangup());
    }
    let mut signals = kinds.into_iter().map(signal).collect::<io::Result<Vec<_>>>()?;
    Ok(async move {
        select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}

/// Whether this process runs under `nohup`. It is `None` except on Linux.
#[cfg(unix)]
fn is_hangup_ignored() -> Option<bool> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    Some(u128::from_str_radix(mask.trim(), 16).ok()? & 1 == 1)
}

/// The future completes at Ctrl-C.
#[cfg(not(unix))]
fn listen_for_signals() -> io::Result<impl Future<Output = ()>> {
    Ok(futures_util::FutureExt::map(tokio::signal::ctrl_c(), drop))
}
