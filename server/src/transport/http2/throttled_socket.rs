//! A socket that reports its reads and writes to a [`ReadBudget`], and stops reading when that is
//! exhausted.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf, Take};

use super::read_budget::ReadBudget;

/// Only the connection's task takes the lock. It is there because that task moves between threads.
pub(super) struct ThrottledSocket<'a, S> {
    socket: Take<S>,
    budget: &'a Mutex<ReadBudget>,
}

impl<'a, S: AsyncRead + Unpin> ThrottledSocket<'a, S> {
    pub(super) fn new(socket: S, budget: &'a Mutex<ReadBudget>) -> Self {
        Self { socket: socket.take(0), budget }
    }

    fn inner(&mut self) -> Pin<&mut S> {
        Pin::new(self.socket.get_mut())
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for ThrottledSocket<'_, S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let mut budget = self.budget.lock();
        let (filled_bytes, free_bytes) = (buffer.filled().len(), buffer.remaining());
        let result = match budget.remaining_bytes() {
            0 => {
                context.waker().wake_by_ref();
                Poll::Pending
            }
            limit => {
                self.socket.set_limit(limit as u64);
                Pin::new(&mut self.socket).poll_read(context, buffer)
            }
        };
        budget.record_read(free_bytes, &buffer.filled()[filled_bytes..]);
        result
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for ThrottledSocket<'_, S> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let byte_count = ready!(self.inner().poll_write_vectored(context, slices))?;
        self.budget.lock().record_write(byte_count);
        Poll::Ready(Ok(byte_count))
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.get_ref().is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.inner().poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.inner().poll_shutdown(context)
    }
}
