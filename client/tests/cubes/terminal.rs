//! What only happens at a terminal.

use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::process::{wait_for_exit, wait_until};
use crate::run::*;

/// Returns both ends of a new pseudoterminal: the user's, and the program's.
fn open_terminal() -> (File, File) {
    let controller = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).expect("a terminal");
    grantpt(&controller).and_then(|()| unlockpt(&controller)).expect("unlocked");
    let name = ptsname(&controller, Vec::new()).expect("a name");
    let device = OpenOptions::new()
        .read(true)
        .write(true)
        .open(std::ffi::OsStr::from_bytes(name.as_bytes()));
    (controller.into(), device.expect("the other side"))
}

/// Returns everything that was written to the terminal. Linux reports the end as an error.
fn read_terminal_output(mut controller: File) -> String {
    let mut output = Vec::new();
    let _ = controller.read_to_end(&mut output);
    String::from_utf8(output).expect("UTF-8")
}

#[test]
fn interactive_input_prompts_and_ends_with_its_last_line() {
    for (problem, typed, answer) in [
        ("tower", "0\n", ""),
        ("tower", "1\n1 2 3 4 5 6\n0\n", ONE_CUBE_ANSWER),
        ("corner", "1\nred red red red red red\n", "YES\n"),
    ] {
        let (mut controller, device) = open_terminal();
        controller.write_all(typed.as_bytes()).expect("typed");
        let output =
            create_command(&format!("solve {problem}")).stdin(device).output().expect("it runs");
        assert_eq!((output.status.code(), output.stdout.as_slice()), (Some(0), answer.as_bytes()));
        assert!(output.stderr.starts_with(b"Waiting for typed input"));
    }
}

#[test]
fn interactive_input_ignores_invalid_line() {
    let (mut controller, device) = open_terminal();
    controller
        .write_all(
            b"2\n1 2 3 4 5\n1 2 3 4 5 6\n1 7 8 9 l0 11\n1 7 8 9 10 11 12\n1 7 8 9 10 11\n0\n",
        )
        .expect("typed");
    let output = create_command("solve tower").stdin(device).output().expect("it runs");
    assert_eq!(
        (output.status.code(), output.stdout.as_slice()),
        (Some(0), &b"Case #1\n2\n1 back\n2 front\n"[..])
    );
    let errors = String::from_utf8_lossy(&output.stderr);
    let positions: Vec<_> = errors
        .lines()
        .filter_map(|line| line.strip_prefix("<stdin>:")?.split(": ").next())
        .collect();
    assert_eq!(positions, ["2:10", "4:9", "5:15"]);
    assert_eq!(errors.matches("Type it again").count(), 3);
}

#[test]
fn shows_progress_only_if_stderr_is_terminal() {
    let (controller, device) = open_terminal();
    let mut command = create_command("solve tower");
    command.env("TERM", "xterm").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(device);
    let mut piped = PipedRun::start("solve tower");
    piped.write(ONE_CUBE);
    assert_eq!(piped.read_lines(3), ONE_CUBE_ANSWER);
    let mut on_terminal = command.spawn().expect("it starts");
    drop(command);
    // Progress appears only after a delay, so the input continues until it does.
    let progress_reader = std::thread::spawn(move || {
        let mut lines = BufReader::new(controller).split(b'\r').map_while(Result::ok);
        lines.any(|line| String::from_utf8_lossy(&line).contains("B read"))
    });
    wait_until(|| {
        let mut stdin = on_terminal.stdin.as_ref().expect("piped");
        stdin.write_all(ONE_CUBE.as_bytes()).expect("written");
        piped.write("\n");
        progress_reader.is_finished()
    });
    assert!(progress_reader.join().expect("no panic"));
    drop(on_terminal.stdin.take());
    assert!(wait_for_exit(&mut on_terminal).success());
    piped.write("0\n");
    assert_eq!(piped.close_stdin_and_wait().stderr, "");
}

#[test]
fn drawings_are_colored_if_stdout_is_terminal() {
    for (problem, input, escape) in
        [("corner", CORNER_SAMPLE, "\x1b[38;5;"), ("tower", "1 1 2 3 4 5 6 0", "\x1b[31m")]
    {
        let (controller, device) = open_terminal();
        let arguments = format!("solve {problem} --explain");
        let result = run_command(
            create_command(&arguments).env_clear().env("TERM", "xterm").stdout(device),
            input,
        );
        assert_eq!(result.exit_code, 0);
        assert!(read_terminal_output(controller).contains(escape));
    }
}
