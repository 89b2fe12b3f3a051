//! Admission control: the memory limit, the permits for connections and calls, and eviction.
//!
//! Each connection and each call is a [`MemoryConsumer`] in the server's [`MemoryPool`]. It takes a
//! permit when it starts, and holds a [`MemoryReservation`] for each buffer that it owns.
//!
//! A consumer never waits for a permit or for memory. If there is none, other consumers are evicted
//! in the order that [`eviction`] defines, or else the consumer gets a [`LimitError`]. The [`quota`]
//! makes those decisions, with no I/O and no clock, and the [`pool`] carries them out.
//!
//! [`limits`] gives the share of the memory that each kind of consumer may use. The only wait is the
//! [`large_case_queue`], before a case of more than 50,000 cubes starts.

mod consumer_state;
mod eviction;
mod guarded_bytes;
mod large_case_queue;
mod limit_error;
mod limits;
mod pool;
mod process_memory;
mod quota;
mod reservation;

pub(crate) use consumer_state::PermitKind;
pub(crate) use guarded_bytes::attach_drop_guard;
pub(crate) use large_case_queue::{LargeCaseQueue, QueuePermit};
pub(crate) use limit_error::{LimitError, StalledOperation};
pub(crate) use limits::Limits;
pub(crate) use pool::{MemoryConsumer, MemoryPool};
pub use process_memory::{container_memory_limit, resident_memory};
pub(crate) use reservation::{MemoryReservation, Reserved};
