//! The exit codes of the commands that no judge calls.

/// A program has failed a test, or a server is down.
pub(super) const FAILURE_FOUND: u8 = 1;
/// The command failed because of its input, its options, a server or the system.
pub(super) const ERROR: u8 = 2;
/// The code that a shell reports for a command that Ctrl-C ended.
pub(super) const INTERRUPTED: u8 = 130;
