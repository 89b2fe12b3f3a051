//! The memory that a consumer has reserved for one buffer.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bytes::Bytes;
use tonic::Status;

use super::consumer_state::MemoryKind;
use super::guarded_bytes::attach_drop_guard;
use super::pool::MemoryConsumer;

/// Sizes are rounded down to a multiple of this, so that small changes do not lock the pool. The
/// fixed memory of each call covers the remainders.
const GRANULARITY_BYTES: usize = 1 << 10;

/// Dropping it returns the bytes to the pool.
pub(crate) struct MemoryReservation {
    consumer: Arc<MemoryConsumer>,
    kind: MemoryKind,
    size: usize,
}

impl MemoryReservation {
    /// An empty reservation of working memory.
    pub(crate) fn new(consumer: &Arc<MemoryConsumer>) -> Self {
        Self { consumer: consumer.clone(), kind: MemoryKind::Working, size: 0 }
    }

    /// Reserves `size` bytes of working memory, as [`try_grow_to`](Self::try_grow_to) does.
    pub(crate) fn try_new(consumer: &Arc<MemoryConsumer>, size: usize) -> Result<Self, Status> {
        let mut reservation = Self::new(consumer);
        reservation.try_grow_to(size)?;
        Ok(reservation)
    }

    /// Reserves `size` bytes for an encoded response. This cannot fail, because the handler has
    /// included the response in its own reservation.
    pub(crate) fn for_response(consumer: &Arc<MemoryConsumer>, size: usize) -> Self {
        let mut reservation =
            Self { consumer: consumer.clone(), kind: MemoryKind::Response, size: 0 };
        reservation.resize(size);
        reservation
    }

    /// Grows the reservation to at least `size`. If the pool is full, this evicts others or fails.
    pub(crate) fn try_grow_to(&mut self, size: usize) -> Result<(), Status> {
        let added_bytes = (size - size % GRANULARITY_BYTES).saturating_sub(self.size);
        if added_bytes > 0 {
            self.consumer.try_grow(added_bytes)?;
            self.size += added_bytes;
        }
        Ok(())
    }

    /// Sets the size whatever the limit, for memory that is already allocated or freed.
    pub(crate) fn resize(&mut self, size: usize) {
        let size = size - size % GRANULARITY_BYTES;
        if size != self.size {
            self.consumer.resize(self.kind, self.size, size);
            self.size = size;
        }
    }

    /// Makes the reservation last as long as any slice of `data`.
    pub(crate) fn attach_to(self, data: Bytes) -> Bytes {
        if self.size == 0 { data } else { attach_drop_guard(data, self) }
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}

/// A value, and the reservation for its memory.
pub(crate) struct Reserved<T> {
    value: T,
    reservation: MemoryReservation,
}

impl<T> Reserved<T> {
    pub(crate) fn new(value: T, reservation: MemoryReservation) -> Self {
        Self { value, reservation }
    }

    /// Converts the value to one that holds the same memory.
    pub(crate) fn try_map<U, E>(
        self,
        convert: impl FnOnce(T) -> Result<U, E>,
    ) -> Result<Reserved<U>, E> {
        Ok(Reserved::new(convert(self.value)?, self.reservation))
    }
}

impl<T> Deref for Reserved<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Reserved<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
