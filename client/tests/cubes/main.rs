//! The `cubes` command and the library, alone and with real servers.

#![cfg(unix)]

mod check;
mod failover;
mod faulty_server;
mod files;
mod fixture;
mod generate;
mod grade;
mod library;
mod limits;
mod run;
mod security;
mod solve;
mod sources;
mod stress;
mod terminal;
mod validate;

use cubes_test_support::{certificates, process};
