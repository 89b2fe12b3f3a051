//! What a submission and its compiler may access: files and environment variables.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, io};

use anyhow::{Context, Result};

use super::command_line::CommandLine;
use super::process::{Environment, Execution, Limits, OutputLimits, Request, execute};
use super::temporary;

/// No verdict may depend on the user's locale, or on the order in which Python iterates a set.
const FIXED_VARIABLES: [(&str, &str); 4] =
    [("ONLINE_JUDGE", "1"), ("LC_ALL", "C.UTF-8"), ("LANGUAGE", ""), ("PYTHONHASHSEED", "0")];

/// The system needs these in order to find and load an executable.
const INHERITED_VARIABLES: [&str; 3] = ["PATH", "LD_LIBRARY_PATH", "SYSTEMROOT"];

/// These are set to the working directory.
const DIRECTORY_VARIABLES: [&str; 2] = ["PWD", if cfg!(windows) { "TMP" } else { "TMPDIR" }];

/// The entries of an installation prefix that a toolchain uses. The prefix as a whole is not
/// readable, because it may be a home directory.
const PREFIX_ENTRIES: [&str; 9] = [
    "bin",
    "include",
    "lib",
    "lib32",
    "lib64",
    "libexec",
    "Cellar",        // Homebrew
    "conf/security", // Java
    "pyvenv.cfg",    // Python
];

static SYSTEM_PATHS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let others = ["/usr/share", "/nix/store", "/gnu/store", "/proc", "/sys"];
    let devices = ["/dev/random", "/dev/urandom", "/dev/zero"];
    let prefixes = ["/", "/usr", "/usr/local"].map(Path::new);
    let mut paths: Vec<_> = prefixes.into_iter().flat_map(list_toolchain_paths).collect();
    paths.extend(others.into_iter().chain(devices).map(PathBuf::from));
    // Root owns `/etc/shadow` and private keys, so file permissions would not protect them.
    #[cfg(target_os = "linux")]
    paths.extend(list_world_readable("/etc".into()));
    paths
});

/// Whether submissions are confined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sandbox {
    /// They get a fixed environment. On Linux, their file and network access is restricted too.
    Enabled,
    /// They run with the user's privileges and environment.
    Disabled,
}

/// The files that a confined command may read.
#[derive(Clone, Copy)]
pub(super) enum ReadAccess<'a> {
    Unrestricted,
    SystemAndPaths(&'a [PathBuf]),
}

/// Where a command runs, and its limits.
#[derive(Clone, Copy)]
pub(super) struct RunConditions<'a> {
    /// The working directory, which is the only one that a confined command may write in.
    pub(super) directory: &'a Path,
    /// The file for stdin.
    pub(super) input: Option<&'a Path>,
    pub(super) limits: Limits,
    pub(super) output_limits: OutputLimits,
}

impl Sandbox {
    /// What this system cannot confine, if the sandbox is enabled.
    pub fn describe_missing_support(self) -> Result<Option<&'static str>> {
        if self == Self::Disabled {
            return Ok(None);
        }
        cfg_select! {
            target_os = "linux" => super::process::describe_missing_support(),
            _ => Ok(Some("only Linux has Landlock, so programs can use your files and the network")),
        }
    }

    /// Runs `command` in the temporary `directory`. The inner error means that it did not start.
    pub(super) async fn execute(
        self,
        command: &CommandLine,
        read_access: ReadAccess<'_>,
        conditions: RunConditions<'_>,
    ) -> Result<io::Result<Execution>> {
        let RunConditions { directory, input, limits, output_limits } = conditions;
        command.create_links(directory).with_context(temporary::describe_write_error)?;
        let request = Request {
            arguments: command.arguments.clone(),
            input: input.map(Into::into),
            directory: Some(directory.into()),
            readable_paths: (self == Self::Enabled).then(|| read_access.list_paths()),
            limits,
            output_limits,
        };
        execute(&request, self.build_environment(directory)).await
    }

    fn build_environment(self, directory: &Path) -> Environment {
        let mut variables = Vec::from(FIXED_VARIABLES.map(|(name, value)| (name, value.into())));
        variables.extend(DIRECTORY_VARIABLES.map(|name| (name, directory.into())));
        if self == Self::Enabled {
            variables.push(("HOME", directory.into()));
            let inherit = |name| Some((name, env::var_os(name)?));
            variables.extend(INHERITED_VARIABLES.into_iter().filter_map(inherit));
        }
        Environment { inherits_variables: self == Self::Disabled, variables }
    }
}

impl ReadAccess<'_> {
    fn list_paths(self) -> Vec<OsString> {
        match self {
            Self::Unrestricted => vec!["/".into()],
            Self::SystemAndPaths(paths) => {
                SYSTEM_PATHS.iter().chain(paths).map(Into::into).collect()
            }
        }
    }
}

/// The paths under the installation `prefix` that a compiler or a runtime may need.
pub(super) fn list_toolchain_paths(prefix: &Path) -> Vec<PathBuf> {
    // GCC keeps a sysroot in a directory that is named for its target.
    let targets = fs::read_dir(prefix).into_iter().flatten().flatten().filter(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        name.starts_with(env::consts::ARCH) && name.contains("-linux")
    });
    let entries = PREFIX_ENTRIES.iter().map(|entry| prefix.join(entry));
    entries.filter(|path| path.exists()).chain(targets.map(|entry| entry.path())).collect()
}

/// The fewest paths that cover the files under `path` that every user may read.
#[cfg(target_os = "linux")]
fn list_world_readable(path: PathBuf) -> Vec<PathBuf> {
    /// Appends them to `paths`, and returns whether they cover all of `path`.
    fn visit(path: PathBuf, paths: &mut Vec<PathBuf>) -> bool {
        use std::os::unix::fs::MetadataExt;

        let Ok(metadata) = path.symlink_metadata() else { return false };
        // Landlock checks the target of a link, so a rule for the link would cover its target.
        if metadata.is_symlink() {
            return true;
        }
        let required_mode = if metadata.is_dir() { 0o005 } else { 0o004 };
        if metadata.mode() & required_mode != required_mode {
            return false;
        }
        if metadata.is_dir() {
            let (start, mut is_covered) = (paths.len(), true);
            for entry in fs::read_dir(&path).into_iter().flatten().flatten() {
                is_covered &= visit(entry.path(), paths);
            }
            if !is_covered {
                return false;
            }
            paths.truncate(start);
        }
        paths.push(path);
        true
    }

    let mut paths = Vec::new();
    visit(path, &mut paths);
    paths
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn world_readable_paths_exclude_private_files_and_link_targets() -> Result<()> {
        let root = tempfile::tempdir()?;
        for (name, mode) in [
            ("", 0o755),
            ("public/", 0o755),
            ("public/config", 0o644),
            ("mixed/", 0o755),
            ("mixed/config", 0o644),
            ("mixed/key", 0o640),
            ("private/", 0o750),
            ("private/config", 0o644),
        ] {
            let path = root.path().join(name);
            if mode & 0o100 == 0 { fs::write(&path, "") } else { fs::create_dir_all(&path) }?;
            fs::set_permissions(path, PermissionsExt::from_mode(mode))?;
        }
        symlink("mixed/key", root.path().join("link"))?;

        let mut paths = list_world_readable(root.path().into());
        paths.sort();
        assert_eq!(paths, ["mixed/config", "public"].map(|name| root.path().join(name)));
        Ok(())
    }
}
