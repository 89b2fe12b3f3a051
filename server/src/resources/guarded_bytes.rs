//! Ties a reservation or a permit to the lifetime of bytes that another library holds.

use bytes::Bytes;

/// Returns the same bytes, without a copy. `guard` is dropped with the last slice of them.
pub(crate) fn attach_drop_guard(data: Bytes, guard: impl Send + 'static) -> Bytes {
    struct GuardedBytes<Guard>(Bytes, Guard);

    impl<Guard> AsRef<[u8]> for GuardedBytes<Guard> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    Bytes::from_owner(GuardedBytes(data, guard))
}
