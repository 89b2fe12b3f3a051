//! Turns what a user names into something runnable: sources, an executable or a command.
//!
//! `sources` reads a submission's files, `toolchain` finds the compiler for their language, and
//! `build` compiles a copy of them. The result is a `Launcher`.

mod build;
mod java;
mod language;
mod launcher;
mod precompiled_header;
mod source_file;
mod sources;
mod spawn_error;
mod tokens;
mod toolchain;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;

use self::build::Build;
pub(super) use self::language::Language;
pub(super) use self::launcher::Launcher;
use self::precompiled_header::PrecompiledHeader;
use self::sources::Sources;
use self::toolchain::Toolchain;
use super::command_line::CommandLine;
use super::excerpt::Excerpt;
use super::process::Limits;
use super::sandbox::Sandbox;
use super::scheduler::Scheduler;
use super::test_result::SubmissionError;

/// One student's solution.
pub struct Submission {
    /// The file, directory or command, as the user gave it.
    pub(super) name: PathBuf,
    pub(super) launcher: Result<Launcher, SubmissionError>,
    /// The compiler's errors or warnings.
    pub(super) compiler_messages: Excerpt,
    language: Option<Language>,
    /// Names a source that is not in Unicode, and its encoding.
    encoding_hint: Option<String>,
}

impl Submission {
    /// Whether `command` is anything but one source or directory. It then runs as it was typed, in
    /// the current directory, and is not confined.
    pub fn is_user_command(command: &[OsString]) -> bool {
        !matches!(command, [path] if Sources::is_source_path(path.as_ref()))
    }

    /// Compiles `command`, unless it is the user's own.
    pub async fn from_command(
        command: &[OsString],
        sandbox: Sandbox,
        limits: Limits,
    ) -> Result<Self> {
        let name = Path::new(command.first().context("the command is empty")?);
        if Self::is_user_command(command) {
            return Ok(Self::new(name, Ok(Launcher::UserCommand(command.to_vec()))));
        }
        let scheduler = Scheduler { job_count: 1, on_progress: &|_| {} };
        let mut submissions = Self::build_all(&[name.into()], sandbox, limits, scheduler).await?;
        submissions.pop().context("no submission was built")
    }

    /// The submission that runs `path` as the last argument of `interpreter`.
    pub fn with_interpreter(interpreter: &CommandLine, path: &Path) -> Result<Self> {
        let launcher = match path.metadata() {
            Ok(_) => Ok(Launcher::Script(interpreter.clone().with_arguments([absolute(path)?]))),
            Err(error) => Err(SubmissionError::CannotRun(format!("cannot open {path:?}: {error}"))),
        };
        Ok(Self::new(path, launcher))
    }

    /// A submission for each of `paths`, which are sources, directories or executables.
    /// It fails if a toolchain that they need does not work.
    pub async fn build_all(
        paths: &[PathBuf],
        sandbox: Sandbox,
        limits: Limits,
        scheduler: Scheduler<'_>,
    ) -> Result<Vec<Self>> {
        let read = |path| Sources::is_source_path(path).then(|| Sources::read(path));
        let all_sources: Vec<_> = paths.iter().map(|path| read(path)).collect();
        let valid_sources = || all_sources.iter().flatten().flatten();
        let languages = valid_sources().map(|sources| sources.language).collect();
        let toolchains = prepare_toolchains(languages, sandbox, limits).await?;
        let header = PrecompiledHeader::new(valid_sources(), scheduler.job_count);

        let build = async |(path, sources): (&PathBuf, Option<Result<Sources, _>>)| match sources {
            Some(Ok(sources)) => {
                let toolchain = &toolchains[&sources.language];
                let header = header.find_or_build(&sources, toolchain).await;
                Self::compile(path, &sources, toolchain, header).await
            }
            Some(Err(error)) => Ok(Self::new(path, Err(error))),
            None => Self::from_executable(path),
        };
        scheduler.run_stage("compiling", paths.iter().zip(all_sources).collect(), build).await
    }

    fn new(name: &Path, launcher: Result<Launcher, SubmissionError>) -> Self {
        Self {
            name: name.to_owned(),
            launcher,
            compiler_messages: Excerpt::default(),
            language: None,
            encoding_hint: None,
        }
    }

    fn from_executable(path: &Path) -> Result<Self> {
        // A bare name that is no file here may be an executable in `PATH`.
        let executable = if path.exists() { absolute(path)? } else { path.to_owned() };
        Ok(Self::new(path, Ok(Launcher::Executable(CommandLine::new(executable)))))
    }

    async fn compile(
        name: &Path,
        sources: &Sources,
        toolchain: &Toolchain,
        precompiled_header: Option<&Path>,
    ) -> Result<Self> {
        let (build, messages) = Build::compile(sources, toolchain, precompiled_header).await?;
        Ok(Self {
            compiler_messages: Excerpt::from_messages(&messages),
            language: Some(sources.language),
            encoding_hint: sources.describe_legacy_encoding(),
            ..Self::new(name, build.map(|build| Launcher::Source(Box::new(build))))
        })
    }

    /// Appends to a failure's `message` the likely causes that the sources show.
    pub(super) fn append_hints(&self, message: &mut String) {
        let version_hint = self.language.and_then(|language| language.find_version_hint(message));
        for hint in version_hint.into_iter().chain(self.encoding_hint.as_deref()) {
            *message += &format!("; {hint}");
        }
    }

    /// The arguments that start it, if it is the user's own command.
    pub(super) fn user_command(&self) -> Option<&[OsString]> {
        match &self.launcher {
            Ok(Launcher::UserCommand(arguments)) => Some(arguments),
            _ => None,
        }
    }
}

/// Finds and checks a toolchain for each of `languages`. A broken one must not become a verdict.
async fn prepare_toolchains(
    languages: BTreeSet<Language>,
    sandbox: Sandbox,
    limits: Limits,
) -> Result<BTreeMap<Language, Toolchain>> {
    let prepare = async |language| {
        let toolchain = Toolchain::find(language, sandbox, limits.memory_bytes).await?;
        Build::check_toolchain(&toolchain).await?;
        anyhow::Ok((language, toolchain))
    };
    let tasks = languages.into_iter().map(async |language| {
        prepare(language).await.with_context(|| format!("cannot use {} sources", language.name()))
    });
    Ok(try_join_all(tasks).await?.into_iter().collect())
}
