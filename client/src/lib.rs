#![doc = include_str!("../README.md")]

mod batching;
mod builder;
mod channel;
mod client;
mod error;
mod failure;
mod health;
mod pipeline;
mod rpc;
#[cfg(test)]
mod simulation;
mod target;
mod transport;

pub use builder::Builder;
pub use client::Client;
pub use error::{Cause, Error, Setting};
pub use health::HealthReport;
pub use tonic::Code;
