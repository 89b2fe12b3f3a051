//! What the tests of the server and of the client share.

#![cfg(unix)]
#![expect(missing_docs, clippy::new_without_default, reason = "only tests use it")]

pub mod certificates;
pub mod process;
