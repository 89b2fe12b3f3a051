//! A command that was typed in one directory, and runs in another.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf, absolute, is_separator};

use anyhow::{Context, Result};

/// The characters between paths in an argument such as `--config=a` or `classes:lib/*`.
const PATH_DELIMITERS: [char; 2] = ['=', if cfg!(windows) { ';' } else { ':' }];

/// An executable and its arguments, which have the same meaning in any working directory.
#[derive(Clone, Debug, Default)]
pub struct CommandLine {
    pub(super) arguments: Vec<OsString>,
    /// The existing files that an argument names with a plain word. That word may be a path, as in
    /// `sh wrapper`, or not, as in `go run`. It stays as it is, and the working directory gets a
    /// symbolic link of that name.
    pub(super) link_targets: Vec<PathBuf>,
}

impl CommandLine {
    /// Splits the `value` of the option or variable `parameter` as a shell would, and makes its
    /// relative paths absolute.
    pub fn parse(parameter: &str, value: &str) -> Result<Self> {
        let words = shlex::split(value)
            .with_context(|| format!("{parameter} has an unclosed quote: {value:?}"))?;
        let mut command = Self::default();
        for (index, word) in words.iter().enumerate() {
            // The system looks up an executable's bare name in `PATH`.
            let is_bare_executable = index == 0 && !word.contains(is_separator);
            // On Windows, creating a symbolic link needs a privilege.
            let is_plain_word = cfg!(unix) && !word.contains(['.', '/', ':']);
            command.arguments.push(if is_bare_executable {
                word.into()
            } else if is_plain_word {
                let names = word.split('=').filter(|name| Path::new(name).exists());
                command.link_targets.extend(names.map(absolute).collect::<io::Result<Vec<_>>>()?);
                word.into()
            } else if Path::new(word).exists() {
                absolute(word)?.into()
            } else {
                word.split_inclusive(PATH_DELIMITERS)
                    .map(resolve_part)
                    .collect::<io::Result<_>>()?
            });
        }
        Ok(command)
    }

    pub(super) fn new(executable: impl Into<OsString>) -> Self {
        Self { arguments: vec![executable.into()], link_targets: Vec::new() }
    }

    pub(super) fn with_arguments(
        mut self,
        arguments: impl IntoIterator<Item: Into<OsString>>,
    ) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Creates the links that the arguments may need in the working `directory`.
    pub(super) fn create_links(&self, directory: &Path) -> io::Result<()> {
        for target in &self.link_targets {
            let link = directory.join(target.file_name().unwrap_or_default());
            if !link.exists() {
                #[cfg(unix)]
                std::os::unix::fs::symlink(target, link)?;
            }
        }
        Ok(())
    }
}

/// Makes `part` absolute if it is an existing path, which may end in a delimiter.
fn resolve_part(part: &str) -> io::Result<OsString> {
    // Java's class path takes `lib/*` for every archive in `lib`.
    let path = part.trim_end_matches(PATH_DELIMITERS).trim_end_matches('*');
    if !Path::new(path).exists() {
        return Ok(part.into());
    }
    let mut resolved = absolute(path)?.into_os_string();
    resolved.push(&part[path.len()..]);
    Ok(resolved)
}
