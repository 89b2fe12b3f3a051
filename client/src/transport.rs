//! Carries RPCs over HTTP/2, with or without TLS.
//!
//! tonic encodes and decodes the calls, but its own transport is not used. That transport hides the
//! state of its connection, and loses a TLS alert that arrives before the first request.

mod connection;
mod diagnosis;
mod service;
mod socket;
mod tls;

pub(crate) use connection::{Connection, Connector};
pub(crate) use service::{Timeouts, Transport};
pub(crate) use socket::{Dialer, dial_tcp};
pub(crate) use tls::{Identity, create_tls_config};
