//! Compiles a copy of a submission's sources in a temporary directory, so that their names and
//! encodings do not matter, and nothing is written beside them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;
use humantime::format_duration;
use tempfile::TempDir;

use super::java::find_declarations;
use super::language::Language;
use super::source_file::SourceFile;
use super::sources::Sources;
use super::toolchain::{COMPILER_LIMITS, Toolchain};
use crate::run::command_line::CommandLine;
use crate::run::diagnosis::describe_signal;
use crate::run::process::{Execution, Limit, MAX_DIRECTORY_BYTES, Termination};
use crate::run::sandbox::{ReadAccess, RunConditions, Sandbox};
use crate::run::test_result::SubmissionError;
use crate::run::{cause, temporary};

/// What tools print for `ENOSPC` and `EDQUOT`, in lower case.
const DISK_FULL_ERRORS: [&str; 2] = ["no space left", "quota exceeded"];

/// A compiled submission.
pub(in crate::run) struct Build {
    pub(super) language: Language,
    pub(super) run_command: CommandLine,
    sandbox: Sandbox,
    /// The toolchain's paths and the build directory.
    readable_paths: Vec<PathBuf>,
    directory: BuildDirectory,
}

/// The copies of a submission's files.
struct BuildDirectory {
    root: TempDir,
    /// The original and the new file name of the only source. Several sources keep their names.
    rename: Option<(OsString, String)>,
}

/// The result of one run of a tool.
struct ToolResult {
    termination: Termination,
    messages: String,
}

impl Build {
    /// Compiles `sources` in the first dialect that accepts them, and returns that dialect's
    /// messages too. If none does, the error and the messages are those of the first dialect.
    pub(super) async fn compile(
        sources: &Sources,
        toolchain: &Toolchain,
        precompiled_header: Option<&Path>,
    ) -> Result<(Result<Self, SubmissionError>, String)> {
        let entry_point = sources.find_entry_point();
        let entry_file = match entry_point.as_deref() {
            Ok(file) => Some(file),
            // The linker decides.
            Err(_) if sources.language.has_preprocessor() => None,
            Err(error) => return Ok((Err(error.clone()), String::new())),
        };
        let (build, arguments) = Self::prepare(sources, entry_file, toolchain)?;

        // Only a success counts, so that the header never causes a compile error.
        if let Some(header) = precompiled_header {
            let command = toolchain.build_compile_command(toolchain.dialects()[0], &arguments);
            let command = command.with_arguments([Path::new("-include"), header]);
            let result = build.run_tool(toolchain, &command, header.parent()).await?;
            if result.termination == Termination::SUCCESS {
                return Ok((Ok(build), result.messages));
            }
        }

        let mut first_failure = None;
        for dialect in toolchain.dialects() {
            let command = toolchain.build_compile_command(dialect, &arguments);
            let result = build.run_tool(toolchain, &command, None).await?;
            let Some(reason) = result.describe_failure() else {
                return Ok((Ok(build), result.messages));
            };
            first_failure.get_or_insert((reason, result.messages));
            // Another dialect would take as long to reach the limit again.
            if matches!(result.termination, Termination::LimitExceeded(_)) {
                break;
            }
        }
        let (reason, messages) = first_failure.context("the language has no dialect")?;
        Ok((Err(entry_point.err().unwrap_or(SubmissionError::CompileError(reason))), messages))
    }

    /// Fails unless `toolchain` compiles and runs an empty program.
    pub(super) async fn check_toolchain(toolchain: &Toolchain) -> Result<()> {
        let language = toolchain.language;
        let path = Path::new("empty").with_extension(language.extension());
        let files = vec![SourceFile::decode(path, language.empty_program().into())];
        let sources = Sources { language, files };
        let (build, arguments) = Self::prepare(&sources, sources.files.first(), toolchain)?;
        let compile_command = toolchain.build_compile_command(toolchain.dialects()[0], &arguments);
        for command in [&compile_command, &build.run_command] {
            if let Some(reason) = build.run_tool(toolchain, command, None).await?.describe_failure()
            {
                let hint = match toolchain.sandbox {
                    Sandbox::Enabled => "; if it needs other files or variables, use --no-sandbox",
                    Sandbox::Disabled => "",
                };
                bail!("{:?} fails on an empty program: {reason}{hint}", command.arguments[0]);
            }
        }
        Ok(())
    }

    /// Runs the compiled program. The inner error means that it did not start.
    pub(super) async fn execute(
        &self,
        conditions: RunConditions<'_>,
    ) -> Result<io::Result<Execution>> {
        let read_access = ReadAccess::SystemAndPaths(&self.readable_paths);
        let mut spawn_result =
            self.sandbox.execute(&self.run_command, read_access, conditions).await?;
        if let Ok(execution) = &mut spawn_result {
            execution.stderr = self.directory.restore_names(&execution.stderr);
        }
        Ok(spawn_result)
    }

    /// Copies `sources`, and returns the build with the compiler's input and output arguments.
    fn prepare(
        sources: &Sources,
        entry_file: Option<&SourceFile>,
        toolchain: &Toolchain,
    ) -> Result<(Self, Vec<OsString>)> {
        let directory = BuildDirectory::create(sources)?;
        let units = sources
            .list_compilation_units()
            .into_iter()
            .map(|file| directory.get_copy_path(file).into());
        let (entry_point, arguments) = match (sources.language, entry_file) {
            (Language::Java, Some(file)) => {
                (find_declarations(&file.text).main_class.into(), units.collect())
            }
            (Language::Python, Some(file)) => {
                (directory.get_copy_path(file), vec![directory.get_copy_path(file).into()])
            }
            _ => {
                // No copy has this name, because hidden files are not copied.
                let executable = format!(".program{}", env::consts::EXE_SUFFIX);
                let language = if sources.language == Language::C { "c" } else { "c++" };
                let mut arguments = list_include_options(sources);
                arguments.extend(["-o", &executable, "-x", language].map(OsString::from));
                arguments.extend(units);
                arguments.extend(["-x", "none", "-lm"].map(OsString::from));
                (executable.into(), arguments)
            }
        };
        let root = directory.root.path();
        let build = Self {
            language: sources.language,
            run_command: toolchain.build_run_command(root, &entry_point),
            sandbox: toolchain.sandbox,
            readable_paths: [&toolchain.readable_paths[..], &[root.to_owned()]].concat(),
            directory,
        };
        Ok((build, arguments))
    }

    async fn run_tool(
        &self,
        toolchain: &Toolchain,
        command: &CommandLine,
        extra_path: Option<&Path>,
    ) -> Result<ToolResult> {
        let Execution { termination, stdout, stderr, .. } =
            toolchain.execute(command, self.directory.root.path(), extra_path).await?;
        let messages = self.directory.restore_names(&(stderr + &String::from_utf8_lossy(&stdout)));
        // The messages alone prove nothing, because `#error` can print any text.
        let lower_case = messages.to_ascii_lowercase();
        if DISK_FULL_ERRORS.iter().any(|error| lower_case.contains(error)) {
            temporary::check_free_space(MAX_DIRECTORY_BYTES)?;
        }
        Ok(ToolResult { termination, messages })
    }
}

/// The options that find a submission's headers in any of its directories. For `#include <...>`,
/// system headers take precedence.
fn list_include_options(sources: &Sources) -> Vec<OsString> {
    let headers = sources.files.iter().filter(|file| file.language().is_none());
    let directories: BTreeSet<_> = headers.flat_map(|file| file.path.ancestors().skip(1)).collect();
    let options = directories.into_iter().flat_map(|directory| {
        let directory = OsString::from(Path::new(".").join(directory));
        ["-iquote".into(), directory.clone(), "-idirafter".into(), directory]
    });
    options.collect()
}

impl BuildDirectory {
    fn create(sources: &Sources) -> Result<Self> {
        // Java requires a certain name, and a Python file must not shadow a standard module.
        let rename = match sources.source_files().collect::<Vec<_>>()[..] {
            [file] => {
                let stem = match sources.language {
                    Language::Java => find_declarations(&file.text).file_stem,
                    _ => "solution".to_owned(),
                };
                let name = format!("{stem}.{}", sources.language.extension());
                file.path.file_name().map(|original| (original.to_owned(), name))
            }
            _ => None,
        };
        let directory = Self { root: temporary::create_directory()?, rename };
        for file in &sources.files {
            let path = directory.root.path().join(directory.get_copy_path(file));
            fs::create_dir_all(path.with_file_name(""))
                .and_then(|()| fs::write(path, file.compiler_input()))
                .with_context(temporary::describe_write_error)?;
        }
        Ok(directory)
    }

    /// The relative path of the copy of `file`, in a form that no compiler takes for an option.
    fn get_copy_path(&self, file: &SourceFile) -> PathBuf {
        let path = match &self.rename {
            Some((_, name)) if file.language().is_some() => file.path.with_file_name(name),
            _ => file.path.clone(),
        };
        let is_ambiguous = matches!(path.as_os_str().as_encoded_bytes(), [b'-' | b'@', ..]);
        if is_ambiguous { Path::new(".").join(path) } else { path }
    }

    /// `messages`, with the original file names in place of the copies' paths.
    fn restore_names(&self, messages: &str) -> String {
        let messages =
            messages.replace(&format!("{}{MAIN_SEPARATOR}", self.root.path().display()), "");
        match &self.rename {
            Some((original, name)) => messages.replace(name, &original.to_string_lossy()),
            None => messages,
        }
    }
}

impl ToolResult {
    /// One line that says why the tool failed, or `None` if it succeeded.
    fn describe_failure(&self) -> Option<String> {
        let first_error = cause::find_in_compiler_output(&self.messages);
        Some(match self.termination {
            Termination::SUCCESS => return None,
            Termination::ExitCode(code) => first_error.unwrap_or(format!("exit code {code}")),
            Termination::Signal(signal) => first_error.unwrap_or(describe_signal(signal)),
            Termination::LimitExceeded(Limit::Output) => first_error.unwrap_or_default(),
            Termination::LimitExceeded(Limit::CpuTime | Limit::IdleTime) => {
                format!(
                    "the compiler needed more than {}",
                    format_duration(COMPILER_LIMITS.time_limit)
                )
            }
            Termination::LimitExceeded(Limit::Memory) => {
                format!("the compiler needed more than {}", ByteSize(COMPILER_LIMITS.memory_bytes))
            }
            Termination::LimitExceeded(Limit::DirectorySize) => {
                format!("the compiled program is over {}", ByteSize(MAX_DIRECTORY_BYTES))
            }
        })
    }
}
