//! A credential file that is polled for changes.

use std::path::Path;

use cubes_settings::credentials::{CredentialFile, FileError};

/// A file's inode, and the time of its last change of any kind. Reading these needs no descriptor.
type FileVersion = (u64, i64, i64);

pub(super) struct WatchedFile {
    /// The contents at the last successful read.
    pub(super) contents: CredentialFile,
    version: Option<FileVersion>,
    /// A pipe, such as `<(command)` in a shell, can be read only once.
    is_pipe: bool,
}

impl WatchedFile {
    pub(super) fn open(path: &Path) -> Result<Self, FileError> {
        let version = read_version(path);
        let is_pipe = !path.is_file();
        Ok(Self { contents: CredentialFile::read(path)?, version, is_pipe })
    }

    pub(super) fn read(&mut self) -> Result<CredentialFile, FileError> {
        if !self.is_pipe {
            let version = read_version(self.contents.path());
            match CredentialFile::read(self.contents.path()) {
                Ok(contents) => {
                    self.version = version;
                    self.contents = contents;
                }
                // The file is unchanged, so the cause is in this process, such as a lack of
                // descriptors.
                Err(_) if version.is_some() && version == self.version => {}
                Err(error) => return Err(error),
            }
        }
        Ok(self.contents.clone())
    }
}

#[cfg(unix)]
fn read_version(path: &Path) -> Option<FileVersion> {
    use std::os::unix::fs::MetadataExt;

    path.metadata().ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
}

#[cfg(not(unix))]
fn read_version(_: &Path) -> Option<FileVersion> {
    None
}
