//! Drains one output pipe of a command on a thread.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, thread};

/// A process that could not be killed may keep the pipe open after the command has exited.
const END_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Capture {
    shared: Arc<SharedPipe>,
    max_bytes: usize,
    reader_finished: Receiver<()>,
}

struct SharedPipe {
    pipe: PipeReader,
    tail_len: usize,
    buffer: Mutex<TailBuffer>,
}

#[derive(Default)]
struct TailBuffer {
    tail: Vec<u8>,
    total_len: usize,
}

impl Capture {
    /// Reads up to `max_bytes` bytes from a new pipe, and keeps at least the last `tail_len` of them.
    pub(super) fn start(max_bytes: usize, tail_len: usize) -> io::Result<(Self, PipeWriter)> {
        let (pipe, writer) = io::pipe()?;
        let shared = Arc::new(SharedPipe { pipe, tail_len, buffer: Mutex::default() });
        let (sender, reader_finished) = mpsc::channel();
        let reader = Arc::clone(&shared);
        thread::Builder::new().spawn(move || {
            let _ = io::copy(&mut (&reader.pipe).take(max_bytes as u64), &mut &*reader);
            drop(sender);
        })?;
        Ok((Self { shared, max_bytes, reader_finished }, writer))
    }

    pub(super) fn has_reached_limit(&self) -> bool {
        self.shared.lock().total_len >= self.max_bytes
    }

    /// Whether the pipe holds bytes that the thread has yet to read.
    pub(super) fn has_unread_bytes(&self) -> bool {
        cfg_select! {
            unix => rustix::io::ioctl_fionread(&self.shared.pipe).is_ok_and(|len| len > 0),
            _ => false,
        }
    }

    /// Waits until every writer has closed the pipe, or the limit is reached.
    pub(super) fn wait_for_end(&self) {
        let _ = self.reader_finished.recv_timeout(END_TIMEOUT);
    }

    pub(super) fn take_bytes(&self) -> Vec<u8> {
        mem::take(&mut self.shared.lock().tail)
    }
}

impl SharedPipe {
    fn lock(&self) -> MutexGuard<'_, TailBuffer> {
        self.buffer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for &SharedPipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let TailBuffer { tail, total_len } = &mut *self.lock();
        *total_len = total_len.saturating_add(bytes.len());
        tail.extend_from_slice(bytes);
        if tail.len() / 2 > self.tail_len {
            tail.drain(..tail.len() - self.tail_len);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
