//! The process that runs one command for the grader, and enforces its limits.
//!
//! The grader starts its own executable with [`ARGUMENT`]. That executable must then call [`main`].

use std::fs::File;
use std::io::{self, ErrorKind, Seek};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::capture::Capture;
use super::limits::{Limit, MAX_DIRECTORY_BYTES, Usage};
use super::process_tree::ProcessTree;
use super::protocol::{Execution, OutputLimits, Request, Response, Termination};

/// The first command-line argument of a supervisor.
pub const ARGUMENT: &str = "__supervise";

/// Enough for Java's longest stack trace, whose first line names the exception.
const STDERR_TAIL_BYTES: usize = 256 << 10;

/// The interval starts short, so that a short run has a memory sample too, and then doubles.
const MIN_SAMPLE_INTERVAL: Duration = Duration::from_millis(1);
const MAX_SAMPLE_INTERVAL: Duration = Duration::from_millis(50);

/// A directory entry counts as at least one block, which limits the number of files.
const BLOCK_BYTES: u64 = 4096;

/// Reads a request from stdin, runs it, and writes the response to stdout.
pub fn main() -> ExitCode {
    let response = Request::read(io::stdin().lock())
        .and_then(|request| supervise(&request))
        .unwrap_or_else(|error| Response::Failed { message: format!("{error:#}") });
    response.write(io::stdout().lock()).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn supervise(request: &Request) -> Result<Response> {
    let stdin_reader =
        thread::Builder::new().spawn(|| io::copy(&mut io::stdin(), &mut io::sink()))?;
    #[cfg(unix)]
    super::rlimits::apply(request.directory.is_some())?;

    let OutputLimits { stdout: stdout_limit, stderr: stderr_limit } = request.output_limits;
    let (stdout, stdout_pipe) = Capture::start(stdout_limit, stdout_limit)?;
    let (stderr, stderr_pipe) = Capture::start(stderr_limit, STDERR_TAIL_BYTES)?;
    // The two handles share an offset, which shows whether the command has read anything.
    let mut input = request.input.as_ref().map(File::open).transpose()?;
    let stdin = input.as_ref().map(File::try_clone).transpose()?;

    let (executable, arguments) = request.arguments.split_first().context("empty command")?;
    let mut command = Command::new(executable);
    command.args(arguments).stdin(stdin.map_or_else(Stdio::null, Stdio::from));
    command.stdout(stdout_pipe).stderr(stderr_pipe);
    let mut tree = match ProcessTree::spawn(command, request)? {
        Ok(tree) => tree,
        Err(error) => match error.raw_os_error() {
            Some(os_error) if !is_resource_exhausted(&error) => {
                return Ok(Response::NotStarted { os_error });
            }
            _ => return Err(error).context(format!("cannot run {executable:?}")),
        },
    };

    let mut monitor = Monitor { request, stdout, stderr, usage: Usage::default() };
    let watch_result = monitor.watch(&mut tree, &stdin_reader);
    let (exit, final_sample) = tree.kill_and_reap()?;
    let limit_while_running = watch_result?;
    monitor.usage.add_sample(Duration::ZERO, final_sample);
    monitor.stdout.wait_for_end();
    monitor.stderr.wait_for_end();

    let limit = limit_while_running.or_else(|| monitor.find_exceeded_limit());
    let termination = limit.map_or(exit, Termination::LimitExceeded);
    #[cfg(unix)]
    let termination = super::rlimits::interpret_signal(termination, request.directory.is_some())?;
    Ok(Response::Finished(Execution {
        termination,
        usage: monitor.usage,
        has_read_input: input.as_mut().map(File::stream_position).transpose()? > Some(0),
        stdout: monitor.stdout.take_bytes(),
        stderr: String::from_utf8_lossy(&monitor.stderr.take_bytes()).into_owned(),
    }))
}

/// Compares what a command uses with the limits in its request.
struct Monitor<'a> {
    request: &'a Request,
    stdout: Capture,
    stderr: Capture,
    usage: Usage,
}

impl Monitor<'_> {
    /// Samples `tree` until its root exits or it exceeds a limit. Fails if the grader closes stdin.
    fn watch(
        &mut self,
        tree: &mut ProcessTree,
        stdin_reader: &JoinHandle<io::Result<u64>>,
    ) -> Result<Option<Limit>> {
        let (mut sampled_at, mut interval) = (Instant::now(), MIN_SAMPLE_INTERVAL);
        loop {
            ensure!(!stdin_reader.is_finished(), "the grader cancelled the run");
            let now = Instant::now();
            let mut sample = tree.sample();
            if let Some(sample) = &mut sample {
                sample.has_unread_output =
                    self.stdout.has_unread_bytes() || self.stderr.has_unread_bytes();
            }
            self.usage.add_sample(now - sampled_at, sample);
            let limit = self.find_exceeded_limit();
            if limit.is_some() || tree.wait_for_root(interval)? {
                return Ok(limit);
            }
            sampled_at = now;
            interval = MAX_SAMPLE_INTERVAL.min(2 * interval);
        }
    }

    fn find_exceeded_limit(&self) -> Option<Limit> {
        if self.stdout.has_reached_limit() || self.stderr.has_reached_limit() {
            Some(Limit::Output)
        } else if self
            .request
            .directory
            .as_ref()
            .is_some_and(|path| exceeds_directory_limit(path.as_ref()))
        {
            Some(Limit::DirectorySize)
        } else {
            self.usage.find_exceeded_limit(self.request.limits)
        }
    }
}

/// Whether the files in `directory` have reached [`MAX_DIRECTORY_BYTES`].
fn exceeds_directory_limit(directory: &Path) -> bool {
    let mut total_bytes = 0;
    WalkDir::new(directory).into_iter().flatten().any(|entry| {
        total_bytes += entry.metadata().map_or(0, |metadata| metadata.len()).max(BLOCK_BYTES);
        total_bytes >= MAX_DIRECTORY_BYTES
    })
}

/// Whether a spawn failed because this machine is out of processes, memory or file descriptors.
fn is_resource_exhausted(error: &io::Error) -> bool {
    #[cfg(unix)]
    if let Some(rustix::io::Errno::MFILE | rustix::io::Errno::NFILE) =
        rustix::io::Errno::from_io_error(error)
    {
        return true;
    }
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::OutOfMemory)
}
