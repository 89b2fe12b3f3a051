//! Closes a socket without losing what was written to it.

use tokio::io::{self, AsyncWriteExt};
use tokio::net::TcpStream;

/// Completes when the peer has closed its side too. It has no timeout of its own.
///
/// A closed socket responds to further data with TCP RST, which discards what the system has not
/// delivered yet. So this closes only the sending side, and discards the input. See RFC 9112, 9.6.
pub(super) async fn close_gracefully(mut socket: TcpStream) {
    // An error means that the peer has disconnected.
    let _ = socket.shutdown().await;
    let _ = io::copy(&mut socket, &mut io::sink()).await;
}
