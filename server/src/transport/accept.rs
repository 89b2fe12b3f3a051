//! Accepts one TCP connection, and sets its socket options.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

use crate::telemetry::{LogKind, LogLimiter};

/// Linux would buffer megabytes for a slow link, which hides the client's progress and delays pings.
#[cfg(target_os = "linux")]
const MAX_UNSENT_BYTES: u32 = 64 << 10;

/// When file descriptors run out, `accept` fails at once every time.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(250);

pub(super) async fn accept_connection(
    listener: &TcpListener,
    log_limiter: &LogLimiter,
) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok((socket, address)) => {
                // These fail only if the peer has disconnected, which the first read will report.
                let _ = socket.set_nodelay(true);
                #[cfg(target_os = "linux")]
                let _ = socket2::SockRef::from(&socket).set_tcp_notsent_lowat(MAX_UNSENT_BYTES);
                return (socket, SocketAddr::new(address.ip().to_canonical(), address.port()));
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                if log_limiter.try_acquire(LogKind::Connection) {
                    tracing::warn!(%error, "cannot accept a connection");
                }
                sleep(ACCEPT_BACKOFF).await;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn sets_nodelay_on_accepted_socket() -> io::Result<()> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let _client = TcpStream::connect(listener.local_addr()?).await?;
        let (socket, _) = accept_connection(&listener, &LogLimiter::default()).await;
        assert!(socket.nodelay()?);
        Ok(())
    }
}
