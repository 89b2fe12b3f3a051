//! How `cubes` and `cubes-server` read their settings: from arguments, environment variables and
//! files.

#[cfg(feature = "cli")]
pub mod cli;
pub mod credentials;
pub mod duration;
pub mod pem;
