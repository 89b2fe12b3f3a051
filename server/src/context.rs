//! The state that the transport, the middleware and the handlers share: one [`ServerContext`], a
//! [`ConnectionContext`] for each connection, and a [`CallContext`] for each call.

mod call;
mod codec_buffers;
mod connection;
mod deadline;
mod idle_timer;
mod server;

pub(crate) use call::{CallContext, create_cancelled_status, create_shutdown_status};
pub(crate) use codec_buffers::{MESSAGE_PREFIX_BYTES, encode_message_prefix};
pub(crate) use connection::ConnectionContext;
pub(crate) use idle_timer::IdleTimer;
pub(crate) use server::ServerContext;
