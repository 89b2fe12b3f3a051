//! The signals that reload the credentials and start a graceful shutdown.

use std::io;
use std::sync::Arc;

use tokio::sync::Notify;

/// Makes SIGHUP trigger `reload`. The returned future completes at SIGTERM or SIGINT.
#[cfg(unix)]
pub(super) fn handle_signals(reload: Arc<Notify>) -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut hangup = signal(SignalKind::hangup())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        loop {
            tokio::select! {
                _ = hangup.recv() => reload.notify_one(),
                _ = terminate.recv() => return,
                _ = interrupt.recv() => return,
            }
        }
    })
}

/// The returned future completes at Ctrl-C.
#[cfg(windows)]
pub(super) fn handle_signals(_: Arc<Notify>) -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
