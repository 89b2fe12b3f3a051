//! A fixture: a directory of submissions and tests for `cubes grade`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::process::create_workspace_command;
use crate::run::*;

/// A directory with these executable scripts, in which `$S` is the `student` program, and with two
/// tests in `tests`.
pub fn create_fixture(scripts: &[(&str, &str)]) -> TempDir {
    let (fixture, student) =
        (create_temp_directory(), create_workspace_command("examples/student"));
    for (name, script) in scripts {
        write_file(&fixture, name, format!("#!/bin/sh\nS={:?}\n{script}\n", student.get_program()));
        fs::set_permissions(fixture.path().join(name), PermissionsExt::from_mode(0o755))
            .expect("executable");
    }
    write_file(&fixture, "tests/a.in", "2\n1 1 1 1 1 1\n1 1 1 1 1 1\n0\n");
    write_file(&fixture, "tests/b.in", "Pasted\r\n2\r\n1,1,1,1,1,1\r\n2,2,2,2,2,2\r\n");
    fixture
}

pub fn write_file(fixture: &TempDir, name: &str, contents: impl AsRef<[u8]>) {
    let path = fixture.path().join(name);
    fs::create_dir_all(path.with_file_name("")).expect("created");
    fs::write(path, contents).expect("written");
}

/// C code that prints the correct answer to `tests/a.in`.
pub const PRINT_ANSWER: &str = r#"puts("Case #1 2 1 top 2 top");"#;

/// Writes a C source that runs `statements`, and then prints the right answer to `tests/a.in`.
pub fn write_c_source(fixture: &TempDir, name: &str, statements: &str) {
    let headers = [
        "fcntl",
        "pthread",
        "signal",
        "stdio",
        "stdlib",
        "sys/resource",
        "sys/wait",
        "time",
        "unistd",
    ];
    let includes = headers.map(|header| format!("#include <{header}.h>\n")).concat();
    let functions = "void* allocate(void* mib) {
        volatile char* pages = malloc((long)mib << 20);
        for (long at = 0; at < (long)mib << 20; at += 4096) pages[at] = 1;
        return 0;
    }
    void* allocate_later(void* unused) { usleep(100000); allocate((void*)150); pause(); return 0; }";
    write_file(
        fixture,
        name,
        format!("{includes}{functions}\nint main(void) {{\n{statements}\n{PRINT_ANSWER} }}\n"),
    );
}

pub fn run_grade(arguments: &str, fixture: &TempDir) -> RunResult {
    run_command(create_command(&format!("grade {arguments}")).current_dir(fixture), "")
}

/// The record of each run.
pub fn grade_to_json(arguments: &str, fixture: &TempDir) -> Vec<Value> {
    let result = run_grade(&format!("--format json {arguments}"), fixture);
    serde_json::from_str(&result.stdout).unwrap_or_else(|_| panic!("{result:?}"))
}

/// Grades each submission on `tests/a.in`. Its `verdict: message` must contain the expected text.
#[track_caller]
pub fn assert_results(command: &mut Command, fixture: &TempDir, expected: &[(&str, &str)]) {
    command.args("grade tower --tests tests/a.in --format json".split(' ')).current_dir(fixture);
    let result = run_command(command.args(expected.iter().map(|(name, _)| name)), "");
    let runs: Vec<Value> =
        serde_json::from_str(&result.stdout).unwrap_or_else(|_| panic!("{result:?}"));
    assert_eq!(runs.len(), expected.len());
    for (run, (name, expected)) in runs.iter().zip(expected) {
        let [verdict, message] = ["verdict", "message"].map(|key| run[key].as_str().expect("text"));
        let result = format!("{verdict}: {message}");
        assert!(run["program"] == *name && result.contains(expected), "{expected:?}: {run}");
    }
}

/// `cubes`, started by a shell after it has run `setup`.
pub fn create_command_with_setup(setup: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#"{setup} && exec "$0" "$@""#), env!("CARGO_BIN_EXE_cubes")]);
    shell
}
