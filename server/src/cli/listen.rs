//! Opens a listening socket.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result, ensure};
use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;

/// Connections that may wait to be accepted. The system may lower this.
const BACKLOG: i32 = 4096;

/// Listens on the first address of `host:port` that works. `[::]` means both IPv6 and IPv4, or only
/// IPv4 on a system without IPv6. An empty host means `[::]`.
pub(super) fn bind_listener(address: &str) -> Result<TcpListener> {
    ensure!(address.contains(':'), "cannot listen on {address:?}: give HOST:PORT");
    let is_port_only = address.strip_prefix(':').is_some_and(|port| !port.contains(':'));
    let default_host = if is_port_only { "[::]" } else { "" };
    let bind_first_address = || {
        let mut listener = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in format!("{default_host}{address}").to_socket_addrs()? {
            listener = listener.or_else(|_| bind(address));
        }
        listener
    };
    bind_first_address().with_context(|| format!("cannot listen on {address:?}"))
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match Socket::new(Domain::for_address(address), Type::STREAM, None) {
        Err(_) if address.ip() == Ipv6Addr::UNSPECIFIED => {
            return bind((Ipv4Addr::UNSPECIFIED, address.port()).into());
        }
        socket => socket?,
    };
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    // On Windows, this option would let two servers share a port.
    socket.set_reuse_address(cfg!(unix))?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}
