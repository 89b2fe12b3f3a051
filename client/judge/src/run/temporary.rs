//! Temporary directories, and the check that keeps a full disk from becoming a verdict.

use std::env;
use std::io::ErrorKind;

use anyhow::{Context, Result};
use fs4::FileExt;
use tempfile::TempDir;

/// An empty directory, which is removed when it is dropped.
pub(super) fn create_directory() -> Result<TempDir> {
    TempDir::with_prefix("cubes-").with_context(describe_write_error)
}

/// Fails if the temporary directory has less than `bytes` free, or the user's quota does.
pub(super) fn check_free_space(bytes: u64) -> Result<()> {
    match tempfile::tempfile().and_then(|file| file.allocate(bytes)) {
        Err(error) if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => {
            Err(error).with_context(describe_write_error)
        }
        // Not every file system can allocate space in advance.
        _ => Ok(()),
    }
}

/// The context for an error in a temporary directory.
pub(super) fn describe_write_error() -> String {
    format!("cannot write in the temporary directory {:?} (TMPDIR)", env::temp_dir())
}
