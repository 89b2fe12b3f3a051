//! What every request passes through before its handler. [`router`] applies the steps in order.

mod access_log;
mod admission;
mod authentication;
mod framing;
mod grpc_web;
mod protocol_check;
mod router;

pub(crate) use router::Router;
