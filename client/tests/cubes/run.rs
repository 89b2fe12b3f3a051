//! Runs `cubes`, either to its end or a few lines at a time.

use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::process::{create_workspace_command, wait_for_exit};

pub const TOWER_SAMPLE: &str = include_str!("../../samples/tower.in");
pub const CORNER_SAMPLE: &str = include_str!("../../samples/corner.in");
pub const TOWER_ANSWER: &str = "Case #1\n2\n2 front\n3 front\n\nCase #2\n8\n1 bottom\n2 back\n3 right\n\
                                4 back\n6 front\n8 left\n9 left\n10 front\n";

pub const ONE_CUBE: &str = "1\n1 2 3 4 5 6\n";
pub const ONE_CUBE_ANSWER: &str = "Case #1\n1\n1 front\n";

#[derive(Debug, PartialEq)]
pub struct RunResult {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// `arguments` are split at spaces.
pub fn create_command(arguments: &str) -> Command {
    let mut command = create_workspace_command("cubes");
    command.args(arguments.split_whitespace());
    command
}

pub fn run(arguments: &str, input: impl AsRef<[u8]>) -> RunResult {
    run_command(&mut create_command(arguments), input)
}

pub fn run_command(command: &mut Command, input: impl AsRef<[u8]>) -> RunResult {
    let mut stdin = tempfile::tempfile().expect("a file");
    stdin.write_all(input.as_ref()).and_then(|()| stdin.rewind()).expect("written");
    let output = command.stdin(stdin).output().expect("it runs");
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).expect("UTF-8"));
    RunResult { exit_code: output.status.code().expect("no signal"), stdout, stderr }
}

/// The output of a run that succeeds and writes nothing to standard error.
#[track_caller]
pub fn run_for_stdout(arguments: &str, input: impl AsRef<[u8]>) -> String {
    let result = run(arguments, input);
    assert_eq!((result.exit_code, result.stderr.as_str()), (0, ""), "cubes {arguments}");
    result.stdout
}

pub fn create_temp_directory() -> tempfile::TempDir {
    tempfile::TempDir::new().expect("a directory")
}

/// Asserts that the run exited with code 2, and that its standard error contains `message`.
#[track_caller]
pub fn assert_error(result: &RunResult, message: &str) {
    assert!(
        result.exit_code == 2 && result.stderr.contains(message),
        "expected {message:?}: {result:?}"
    );
}

/// A run whose input and output are pipes.
pub struct PipedRun {
    pub child: Child,
    stdout: BufReader<ChildStdout>,
}

impl PipedRun {
    pub fn start(arguments: &str) -> Self {
        let mut command = create_command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("it starts");
        Self { stdout: BufReader::new(child.stdout.take().expect("piped")), child }
    }

    pub fn write(&mut self, text: &str) {
        self.child.stdin.as_mut().expect("open").write_all(text.as_bytes()).expect("it reads");
    }

    /// Writes all of `text`, and ends the input, while the test goes on.
    pub fn write_in_background(&mut self, text: String) {
        let mut stdin = self.child.stdin.take().expect("open");
        std::thread::spawn(move || stdin.write_all(text.as_bytes()));
    }

    pub fn read_lines(&mut self, line_count: usize) -> String {
        self.stdout
            .by_ref()
            .lines()
            .take(line_count)
            .map(|line| line.expect("text") + "\n")
            .collect()
    }

    /// Ends the input, and returns what was not yet read.
    pub fn close_stdin_and_wait(mut self) -> RunResult {
        drop(self.child.stdin.take());
        let stdout = std::io::read_to_string(&mut self.stdout).expect("text");
        let stderr =
            std::io::read_to_string(self.child.stderr.take().expect("piped")).expect("text");
        RunResult {
            exit_code: wait_for_exit(&mut self.child).code().expect("no signal"),
            stdout,
            stderr,
        }
    }
}
