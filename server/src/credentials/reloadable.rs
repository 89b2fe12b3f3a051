//! A value that is built from files, and rebuilt when their contents change.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use cubes_settings::credentials::{CredentialFile, FileError};
use parking_lot::{Mutex, RwLock};

use super::watched_file::WatchedFile;

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// A change is applied when this many more polls read the same contents. Until then, an editor may
/// still be writing, or a read may have failed only for a moment.
const DEBOUNCE_POLLS: usize = 4;

pub(super) type ReadResult = Result<Vec<CredentialFile>, FileError>;

pub(super) trait FromFiles: Sized {
    const NAME: &str;
    /// The end of the log line for a failed reload.
    const ERROR_SUFFIX: &str;

    /// An error comes with the value to use in spite of it, or `None` to keep the old one.
    fn from_files(contents: ReadResult) -> Result<Self, (FileError, Option<Self>)>;
}

pub(super) struct Reloadable<T> {
    current: RwLock<Arc<T>>,
    has_error: AtomicBool,
    poll_state: Mutex<PollState>,
}

struct PollState {
    files: Vec<WatchedFile>,
    last_read: ReadResult,
    unchanged_polls: usize,
    last_applied: ReadResult,
}

impl<T: FromFiles> Reloadable<T> {
    pub(super) fn load(paths: Vec<PathBuf>) -> Result<Self, FileError> {
        let files =
            paths.iter().map(|path| WatchedFile::open(path)).collect::<Result<Vec<_>, _>>()?;
        let contents: ReadResult = Ok(files.iter().map(|file| file.contents.clone()).collect());
        let current = Arc::new(T::from_files(contents.clone()).map_err(|(error, _)| error)?);
        let poll_state = PollState {
            files,
            last_read: contents.clone(),
            unchanged_polls: 0,
            last_applied: contents,
        };
        Ok(Self { current: current.into(), has_error: false.into(), poll_state: poll_state.into() })
    }

    pub(super) fn has_error(&self) -> bool {
        self.has_error.load(Relaxed)
    }

    pub(super) fn current(&self) -> Arc<T> {
        self.current.read().clone()
    }

    /// Returns whether the files were reloaded without an error.
    pub(super) fn refresh(&self, is_forced: bool) -> bool {
        let mut poll_state = self.poll_state.lock();
        let contents: ReadResult = poll_state.files.iter_mut().map(WatchedFile::read).collect();
        poll_state.unchanged_polls += 1;
        if contents != poll_state.last_read {
            poll_state.last_read = contents.clone();
            poll_state.unchanged_polls = 0;
        }
        let should_reload =
            poll_state.unchanged_polls >= DEBOUNCE_POLLS && contents != poll_state.last_applied;
        if !should_reload && !is_forced {
            return false;
        }
        poll_state.last_applied = contents.clone();
        let (error, value) = match T::from_files(contents) {
            Ok(value) => (None, Some(value)),
            Err((error, value)) => (Some(error), value),
        };
        if let Some(value) = value {
            *self.current.write() = Arc::new(value);
        }
        self.has_error.store(error.is_some(), Relaxed);
        match &error {
            None => tracing::info!("reloaded the {}", T::NAME),
            Some(FileError { path, cause }) => {
                tracing::error!(file = ?path, cause, "cannot reload the {}{}", T::NAME, T::ERROR_SUFFIX);
            }
        }
        error.is_none()
    }
}
