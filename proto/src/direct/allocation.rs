//! Lets the caller of a decoder reserve memory for each allocation, or forbid it.

use tonic::Status;

/// Called with the size in bytes of each allocation, before it is made. An error ends the decoding.
pub type ReserveMemory<'a> = &'a mut dyn FnMut(usize) -> Result<(), Status>;

/// [`Vec::reserve`], which calls `reserve_memory` before it allocates.
pub(super) fn reserve_capacity<T>(
    list: &mut Vec<T>,
    additional: usize,
    reserve_memory: ReserveMemory<'_>,
) -> Result<(), Status> {
    if list.len() + additional > list.capacity() {
        let capacity = (list.len() + additional).max(2 * list.capacity());
        reserve_memory(capacity * size_of::<T>())?;
        list.reserve_exact(capacity - list.len());
    }
    Ok(())
}
