//! The byte stream under a connection.

use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::Instant;

pub(crate) trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for T {}

/// Opens a byte stream to an address. It is [`dial_tcp`], except in the simulation.
pub(crate) type Dialer =
    Arc<dyn Fn(SocketAddr) -> BoxFuture<'static, io::Result<Box<dyn ByteStream>>> + Send + Sync>;

pub(crate) fn dial_tcp(address: SocketAddr) -> BoxFuture<'static, io::Result<Box<dyn ByteStream>>> {
    Box::pin(async move {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Box::new(stream) as _)
    })
}

/// A byte stream that records the time of its last read, and reports a closed peer only to reads.
pub(super) struct Socket {
    pub(super) stream: Box<dyn ByteStream>,
    pub(super) last_read_at: Arc<Mutex<Instant>>,
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        *self.last_read_at.lock() = Instant::now();
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    /// Discards the data if the peer has closed. The error would end the connection before the
    /// peer's reason, such as a TLS alert, was read. The reads that follow report the close.
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        use io::ErrorKind::{BrokenPipe, ConnectionReset};

        Pin::new(&mut self.stream).poll_write_vectored(context, slices).map(|result| match result {
            Err(error) if matches!(error.kind(), BrokenPipe | ConnectionReset) => {
                Ok(slices.iter().map(|slice| slice.len()).sum())
            }
            result => result,
        })
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
