//! What the quota records about one connection or call.

/// A call with no more working memory than this is never evicted while it works.
pub(super) const MAX_SMALL_CALL_BYTES: usize = 128 << 10;

pub(super) type ConsumerId = usize;

/// Each kind has its own limit on the number of consumers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PermitKind {
    Connection,
    Call,
    HealthCheck,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum MemoryKind {
    /// Requests and solver state, which aborting the call frees.
    Working,
    /// Encoded responses that are not sent yet. The client of an aborted call may still read them.
    Response,
}

#[derive(Clone, Copy, Default)]
pub(super) struct ConsumerState {
    /// The connection that a call belongs to. It is `None` for a connection.
    pub(super) parent: Option<ConsumerId>,
    pub(super) permit: Option<PermitKind>,
    pub(super) working_bytes: usize,
    pub(super) response_bytes: usize,
    /// Set while a call is large. A call that became large later has a higher number.
    pub(super) sequence_number: Option<u64>,
    /// It has waited for its client for `stall_timeout`, or its peer is dead.
    pub(super) is_idle: bool,
    /// It has been aborted, and has not freed its memory yet.
    pub(super) is_evicted: bool,
    /// The call has its status, and only waits for its client to read the response.
    pub(super) is_finished: bool,
    /// The number of a connection's calls, and of those that are idle.
    pub(super) call_count: usize,
    pub(super) idle_call_count: usize,
}

impl ConsumerState {
    pub(super) fn is_call(&self) -> bool {
        self.parent.is_some()
    }

    /// Whether this is a call whose working memory is above [`MAX_SMALL_CALL_BYTES`] with
    /// `added_bytes`.
    pub(super) fn is_large_call_with(&self, added_bytes: usize) -> bool {
        self.is_call() && self.working_bytes + added_bytes > MAX_SMALL_CALL_BYTES
    }

    pub(super) fn total_bytes(&self) -> usize {
        self.working_bytes + self.response_bytes
    }

    /// The bytes that an eviction frees. A response is discarded only if its call has finished.
    pub(super) fn evictable_bytes(&self) -> usize {
        if self.is_finished { self.total_bytes() } else { self.working_bytes }
    }

    pub(super) fn bytes_mut(&mut self, kind: MemoryKind) -> &mut usize {
        match kind {
            MemoryKind::Working => &mut self.working_bytes,
            MemoryKind::Response => &mut self.response_bytes,
        }
    }
}
