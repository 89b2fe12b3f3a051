//! Saves a file without overwriting any.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

/// Writes `contents` to the first of `make_path(1)`, `make_path(2)`, ... that does not exist.
/// Returns that path.
pub(super) fn save(make_path: impl Fn(u64) -> PathBuf, contents: &[u8]) -> io::Result<PathBuf> {
    let mut number = 1;
    loop {
        let path = make_path(number);
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            file => return file?.write_all(contents).map(|()| path),
        }
    }
}
