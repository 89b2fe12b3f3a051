//! Finds a language's compiler and runtime, and builds their command lines.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::language::Language;
use crate::run::command_line::CommandLine;
use crate::run::process::{Execution, Limits, OutputLimits};
use crate::run::sandbox::{ReadAccess, RunConditions, Sandbox, list_toolchain_paths};
use crate::run::temporary;

/// What a compiler may use.
pub(super) const COMPILER_LIMITS: Limits = Limits::new(Duration::from_secs(30), 2 << 30);

/// A valid program may have thousands of warnings.
pub(super) const COMPILER_OUTPUT_LIMITS: OutputLimits =
    OutputLimits { stdout: 16 << 20, stderr: 16 << 20 };

/// GCC warns of a missing `return` only in C++ by default. Some distributions warn of each `scanf`.
const C_OPTIONS: &str =
    "-O2 -DONLINE_JUDGE -pthread -Wfatal-errors -Wreturn-type -Wno-unused-result";

/// The C compiler's options that a directory may follow without a space.
const DIRECTORY_OPTIONS: [&str; 6] = ["-I", "-L", "-B", "-isystem", "-iquote", "-idirafter"];

const JAVAC_OPTIONS: &str = "-J-XX:+UseSerialGC -J-XX:TieredStopAtLevel=1 -J-XX:-UsePerfData \
                             -encoding UTF-8 -proc:none -Xmaxerrs 1 -cp . -d .";

/// - The JVM logs warnings to stdout by default. Java 8 has no `-Xlog`, and must ignore it.
/// - The optimizing JIT compiler stays on. Without it, a long computation takes three times as long.
/// - A small young generation leaves most of the heap for large arrays.
/// - The stack is no larger because an overflow takes four times its size in memory.
const JAVA_OPTIONS: &str = "-XX:+IgnoreUnrecognizedVMOptions -Xlog:disable -Xlog:all=warning:stderr \
                            -XX:+UseSerialGC -XX:-UsePerfData \
                            -XX:NewRatio=7 -Xss16m -Djava.io.tmpdir=. -DONLINE_JUDGE=true";

/// About what the JVM holds besides the heap.
const JVM_OVERHEAD_MIB: u64 = 64;

/// A larger heap may be more than the system lets a process reserve.
const MAX_HEAP_MIB: u64 = 16 << 10;

const PYTHON_SYNTAX_CHECK: &str = "import sys
name = sys.argv[1]
try: compile(open(name, 'rb').read(), name, 'exec')
except SyntaxError as e: sys.exit(f'{name}:{e.lineno or 1}: error: {e.msg}')";

const PYTHON_QUERY: &str =
    "import sys; print(sys.executable, sys.prefix, sys.base_prefix, sep='\\n')";

pub(super) struct Toolchain {
    pub(super) language: Language,
    pub(super) sandbox: Sandbox,
    /// The compiler, with any wrapper before it. For Python, the interpreter.
    compiler: CommandLine,
    /// The options in `CC` or `CXX`. They go last, so that they override ours.
    user_options: Vec<OsString>,
    /// What the compiler and the runtime read, besides system files.
    pub(super) readable_paths: Vec<PathBuf>,
    /// The memory limit of a run, in bytes.
    memory_limit: u64,
}

impl Toolchain {
    /// Asks the tool where it is installed. The name in `PATH` may be a shim, as with pyenv, which
    /// works only outside the sandbox.
    pub(super) async fn find(
        language: Language,
        sandbox: Sandbox,
        memory_limit: u64,
    ) -> Result<Self> {
        let (mut compiler, prefixes) = match language {
            Language::C => find_c_compiler("CC", "cc").await?,
            Language::Cpp => find_c_compiler("CXX", "c++").await?,
            Language::Java => find_javac().await?,
            Language::Python => find_python().await?,
        };
        let mut readable_paths = list_named_paths(&compiler);
        readable_paths.extend(prefixes.iter().flat_map(|prefix| list_toolchain_paths(prefix)));
        readable_paths.sort();
        readable_paths.dedup();

        let first_option = compiler.arguments.iter().position(is_option);
        let user_options =
            compiler.arguments.split_off(first_option.unwrap_or(compiler.arguments.len()));
        Ok(Self { language, sandbox, compiler, user_options, readable_paths, memory_limit })
    }

    /// The options of each dialect to try. A dialect in the user's options is the only one.
    pub(super) fn dialects(&self) -> &'static [&'static [&'static str]] {
        let selects_dialect = |option: &OsString| {
            let name = option.to_string_lossy();
            matches!(name.trim_start_matches('-').split('=').next(), Some("std" | "ansi"))
        };
        if self.user_options.iter().any(selects_dialect) {
            &[&[]]
        } else {
            self.language.dialects()
        }
    }

    /// The command that compiles in `dialect`. `arguments` name the inputs and outputs.
    pub(super) fn build_compile_command(
        &self,
        dialect: &[&str],
        arguments: &[OsString],
    ) -> CommandLine {
        let options = match self.language {
            Language::C | Language::Cpp => C_OPTIONS.split_whitespace().collect(),
            Language::Java => JAVAC_OPTIONS.split_whitespace().collect(),
            Language::Python => vec!["-I", "-X", "utf8", "-c", PYTHON_SYNTAX_CHECK],
        };
        self.compiler
            .clone()
            .with_arguments(dialect)
            .with_arguments(options)
            .with_arguments(arguments)
            .with_arguments(&self.user_options)
    }

    /// The command that starts `entry_point`: a class, or a file in the build `directory`.
    pub(super) fn build_run_command(&self, directory: &Path, entry_point: &Path) -> CommandLine {
        match self.language {
            Language::C | Language::Cpp => CommandLine::new(directory.join(entry_point)),
            Language::Java => {
                let heap_mib = (self.memory_limit >> 20).saturating_sub(JVM_OVERHEAD_MIB);
                CommandLine::new(Path::new(&self.compiler.arguments[0]).with_file_name("java"))
                    .with_arguments(JAVA_OPTIONS.split_whitespace())
                    .with_arguments([format!("-Xmx{}m", heap_mib.clamp(8, MAX_HEAP_MIB))])
                    .with_arguments([Path::new("-cp"), directory, entry_point])
            }
            Language::Python => self
                .compiler
                .clone()
                .with_arguments(["-B"])
                .with_arguments([directory.join(entry_point)]),
        }
    }

    /// Runs `command` in `directory` with a compiler's limits. It may also read `extra_path`.
    pub(super) async fn execute(
        &self,
        command: &CommandLine,
        directory: &Path,
        extra_path: Option<&Path>,
    ) -> Result<Execution> {
        let mut paths = self.readable_paths.clone();
        paths.extend(extra_path.map(Path::to_owned));
        execute_tool(self.sandbox, command, ReadAccess::SystemAndPaths(&paths), directory).await
    }
}

/// A command, and the installation prefixes of its files.
type Installation = (CommandLine, Vec<PathBuf>);

async fn find_c_compiler(variable: &str, default: &str) -> Result<Installation> {
    let mut compiler = CommandLine::parse(variable, &env::var(variable).unwrap_or_default())?;
    if compiler.arguments.first().is_none_or(is_option) {
        compiler.arguments.insert(0, default.into());
    }
    let output =
        capture_tool_output(compiler.clone().with_arguments(["-print-search-dirs"])).await?;
    let directories = output.split(['\n', ':', '=']).map(|part| Path::new(part.trim()));
    let prefixes = directories.filter(|path| path.is_absolute()).filter_map(find_prefix).collect();
    Ok((compiler, prefixes))
}

async fn find_javac() -> Result<Installation> {
    let output = capture_tool_output(
        CommandLine::new("javac").with_arguments(["-J-XshowSettings:properties", "-version"]),
    )
    .await?;
    let home = output.lines().find_map(|line| line.trim().strip_prefix("java.home = "));
    let mut home = PathBuf::from(home.with_context(|| describe_query_error("javac", &output))?);
    // Java 8 reports the runtime that is inside the JDK.
    if home.ends_with("jre") {
        home.pop();
    }
    let mut prefixes = vec![home.join("jre"), home.clone()];
    prefixes.extend(find_prefix(&home));
    Ok((CommandLine::new(home.join("bin/javac")), prefixes))
}

async fn find_python() -> Result<Installation> {
    let output = capture_tool_output(CommandLine::new("python3").with_arguments([
        "-I",
        "-X",
        "utf8",
        "-c",
        PYTHON_QUERY,
    ]))
    .await?;
    let mut paths =
        output.lines().map(PathBuf::from).filter(|path| path.is_absolute() && path.exists());
    let executable = paths.next().with_context(|| describe_query_error("python3", &output))?;
    Ok((CommandLine::new(executable), paths.take(2).collect()))
}

/// The stdout and stderr of one of the user's own tools, run outside the sandbox.
async fn capture_tool_output(command: CommandLine) -> Result<String> {
    let directory = temporary::create_directory()?;
    let Execution { stdout, stderr, .. } =
        execute_tool(Sandbox::Disabled, &command, ReadAccess::Unrestricted, directory.path())
            .await?;
    Ok(format!("{}\n{stderr}", String::from_utf8_lossy(&stdout)))
}

fn describe_query_error(tool: &str, output: &str) -> String {
    format!("{tool:?} does not report where it is installed: {:?}", output.trim())
}

async fn execute_tool(
    sandbox: Sandbox,
    command: &CommandLine,
    read_access: ReadAccess<'_>,
    directory: &Path,
) -> Result<Execution> {
    let (limits, output_limits) = (COMPILER_LIMITS, COMPILER_OUTPUT_LIMITS);
    let conditions = RunConditions { directory, input: None, limits, output_limits };
    let spawn_result = sandbox.execute(command, read_access, conditions).await?;
    spawn_result.with_context(|| format!("cannot run {:?}", command.arguments[0]))
}

/// `/opt/gcc` for `/opt/gcc/lib/gcc/16`.
fn find_prefix(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    let is_in_prefix =
        |path: &&Path| ["bin", "lib", "lib64", "libexec"].iter().any(|name| path.ends_with(name));
    Some(path.ancestors().find(is_in_prefix)?.parent()?.to_owned())
}

/// The executables in `command`, and the absolute paths in arguments such as `-I/opt/include`.
fn list_named_paths(command: &CommandLine) -> Vec<PathBuf> {
    let paths = command.arguments.iter().filter_map(|argument| {
        let path = argument.to_str().and_then(find_absolute_path).map(PathBuf::from);
        path.or_else(|| which::which(argument).ok())
    });
    paths.chain(command.link_targets.iter().cloned()).collect()
}

/// The absolute path that `argument` is, or that it ends with after an option, `=` or `,`.
fn find_absolute_path(argument: &str) -> Option<&str> {
    let (prefix, path) = argument.split_at(argument.find('/')?);
    let option = prefix.rsplit(['=', ',']).next()?;
    (option.is_empty() || DIRECTORY_OPTIONS.contains(&option)).then_some(path)
}

fn is_option(argument: &OsString) -> bool {
    argument.as_encoded_bytes().starts_with(b"-")
}

#[cfg(test)]
mod tests {
    use super::find_absolute_path;

    #[test]
    fn relative_path_in_option_does_not_become_absolute() {
        for argument in
            ["/opt/a", "-I/opt/a", "--sysroot=/opt/a", "-Wl,-rpath,/opt/a", "-Wl,-L/opt/a"]
        {
            assert_eq!(find_absolute_path(argument), Some("/opt/a"), "{argument}");
        }
        for argument in ["-Iinclude/", "-I./home", "-L../root", "--sysroot=a/b", "-DHALF=1/2"] {
            assert_eq!(find_absolute_path(argument), None, "{argument}");
        }
    }
}
