//! The server over loopback: as a real process, and in this process where a test moves the clock.

#![cfg(unix)]

mod client;
mod connections;
mod credentials;
mod frames;
mod graceful_close;
mod heap;
mod limits;
mod load;
mod logs;
mod operations;
mod overload;
mod resets;
mod slow_calls;
mod standards;
mod streams;
mod timeouts;
mod unary;

use cubes_test_support::{certificates, process};
