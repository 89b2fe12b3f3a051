//! `cubes stress`, on the `student` example and on shell scripts.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, test_kill_process};
use tempfile::TempDir;

use crate::process::{create_workspace_command, send_signal, wait_for_exit, wait_until};
use crate::run::*;

fn create_stress_command(
    options: &str,
    program: impl AsRef<OsStr>,
    arguments: &[&str],
    directory: &TempDir,
) -> Command {
    let mut command = create_command(&format!("stress {options} --"));
    command.arg(program).args(arguments).current_dir(directory);
    command
}

fn stress_student(options: &str, bug: &str, directory: &TempDir) -> RunResult {
    run_command(
        &mut create_stress_command(
            options,
            create_workspace_command("examples/student").get_program(),
            &[bug],
            directory,
        ),
        "",
    )
}

#[test]
fn finds_shrinks_and_replays_each_known_bug() {
    for (problem, bug, expected_error) in [
        ("tower", "zero-if-nothing-stacks", "height 0 where 1 is possible"),
        ("tower", "starts-with-first-cube", "height 1 where 2 is possible"),
        ("tower", "ends-with-last-cube", "height 1 where 2 is possible"),
        ("tower", "uses-a-cube-twice", "is used twice"),
        ("tower", "prints-bottom-face", "underneath"),
        ("tower", "walks-back-by-height", "underneath"),
        ("tower", "prints-every-base", "expected nothing more"),
        ("tower", "loses-color-100", "height 1 where 2 is possible"),
        ("tower", "keeps-state", "case 2"),
        ("corner", "opposite-faces-meet", "YES, but no corner is one color"),
    ] {
        let directory = create_temp_directory();
        let result = stress_student(problem, bug, &directory);
        let verdict = result.stdout.lines().next().unwrap_or_default();
        assert!(result.exit_code == 1 && verdict.contains(expected_error), "{bug}: {result:?}");
        let saved = fs::read_to_string(directory.path().join(format!("stress-{problem}-1.in")))
            .expect("saved");
        assert!(saved.lines().filter(|line| line.contains(' ')).count() <= 3, "{bug}: {saved}");

        let binaries = Path::new(env!("CARGO_BIN_EXE_cubes")).parent().expect("a directory");
        let mut replay = Command::new("/bin/sh");
        replay.args(["-c", result.stdout.lines().last().expect("a command")]).env("PATH", binaries);
        assert_eq!(run_command(replay.current_dir(&directory), "").stdout.trim_end(), verdict);
    }
}

#[test]
fn accepts_correct_program_with_another_tie_break() {
    assert_ne!(
        run_command(create_workspace_command("examples/student").arg("none"), TOWER_SAMPLE).stdout,
        TOWER_ANSWER
    );
    for problem in ["tower", "corner"] {
        let result = stress_student(
            &format!("{problem} --strict --duration 2s --time-limit 1m"),
            "none",
            &create_temp_directory(),
        );
        assert!(
            result.exit_code == 0 && result.stdout.starts_with("no failure found"),
            "{result:?}"
        );
        let slowest = result.stdout.split_once("; the slowest run took ").map(|(_, time)| time);
        let seconds = slowest.and_then(|time| time.strip_suffix("s of the 60s allowed\n"));
        assert!(seconds.is_some_and(|seconds| seconds.parse::<f64>().is_ok()), "{result:?}");
    }
}

#[test]
fn tries_largest_size_and_notes_layout_when_duration_is_short() {
    let student = create_workspace_command("examples/student");
    let run_script = |script: &str| {
        let arguments = ["-c", script, student.get_program().to_str().expect("UTF-8")];
        run_command(
            &mut create_stress_command(
                "tower --duration 1ms",
                "sh",
                &arguments,
                &create_temp_directory(),
            ),
            "",
        )
    };
    let crash =
        run_script(r#"text=$(cat); case $text in 500*) exit 9; esac; echo "$text" | "$0" none"#);
    assert!(crash.stdout.contains("Input (500 cubes; a longer --duration"), "{crash:?}");
    assert!(crash.stdout.ends_with("< stress-tower-1.in\n"), "check would hide a crash: {crash:?}");

    let uppercase_result = run_script(r#""$0" none | tr a-z A-Z"#);
    assert!(
        uppercase_result.exit_code == 0 && uppercase_result.stderr.contains("found `CASE`"),
        "{uppercase_result:?}"
    );
}

#[test]
fn finds_small_arrays_when_duration_is_short() {
    for (bug, error) in [
        ("capacity-499-layers", "height 499 where 500"),
        ("capacity-1000-cases", "expected `Case #1001`"),
    ] {
        let result =
            stress_student("tower --duration 1ms --time-limit 1m", bug, &create_temp_directory());
        assert!(result.exit_code == 1 && result.stdout.contains(error), "{result:?}");
    }
}

#[test]
fn report_includes_only_relevant_hints() {
    let student = create_workspace_command("examples/student");
    for (script, expected, unexpected) in [
        ("true", "not to read standard input", "did not repeat"),
        ("true", "if it needs ONLINE_JUDGE", "did not repeat"),
        ("cat > /dev/null", "found the end of the file\n", "input.txt"),
        (r#""$0" none; exit 3"#, "its output was correct when it crashed", "input.txt"),
        (
            "echo half an answer; kill -ABRT $$",
            "The program's output:\n  half an answer\n",
            "did not repeat",
        ),
        ("kill -SEGV $$", "or a stack overflow", "did not repeat"),
        ("echo no such file >&2; exit 1", "exit code 1; no such file", "input.txt"),
        (r#"test -e ran && exec "$0" none; touch ran"#, "did not repeat", "standard error"),
    ] {
        let arguments = ["-c", script, student.get_program().to_str().expect("UTF-8")];
        let report = run_command(
            &mut create_stress_command(
                "tower --duration 2s",
                "sh",
                &arguments,
                &create_temp_directory(),
            ),
            "",
        )
        .stdout;
        assert!(report.contains(expected) && !report.contains(unexpected), "{report}");
    }
}

#[test]
fn report_omits_answer_after_time_limit() {
    let options = "tower --time-limit 50ms --duration 1ms";
    let report = run_command(
        &mut create_stress_command(options, "sleep", &["100"], &create_temp_directory()),
        "",
    )
    .stdout;
    assert!(
        report.starts_with("time limit exceeded: ") && report.contains("\nInput ("),
        "{report}"
    );
    assert!(!report.contains("A right answer"), "{report}");
}

#[test]
fn accepts_command_arguments_without_double_dash() {
    let (mut command, directory) = (create_command("stress tower"), create_temp_directory());
    command.arg(create_workspace_command("examples/student").get_program()).args([
        "uses-a-cube-twice",
        "--seed",
        "2",
    ]);
    assert!(run_command(command.current_dir(&directory), "").stdout.contains("is used twice"));
}

#[test]
fn saves_input_under_new_name_when_file_exists() {
    let directory = create_temp_directory();
    fs::write(directory.path().join("stress-tower-1.in"), "mine").expect("written");
    assert!(
        stress_student("tower", "uses-a-cube-twice", &directory)
            .stdout
            .contains("Saved as stress-tower-2.in")
    );
    assert_eq!(
        fs::read_to_string(directory.path().join("stress-tower-1.in")).expect("read"),
        "mine"
    );
}

#[test]
fn reports_runtime_errors_and_limits_but_fails_on_missing_program() {
    for (script, expected) in [
        (r"printf 'oops\033[2J' >&2; exit 7", "runtime error: exit code 7"),
        (r"printf 'oops\033[2J' >&2; exit 7", "oops\\u{1b}[2J"),
        ("kill -SEGV $$", "SIGSEGV"),
        ("yes", "output limit exceeded: stdout reached 4.0 MiB; it seems not to read"),
        ("yes >&2", "time limit exceeded: "),
    ] {
        let result = run_command(
            &mut create_stress_command(
                "tower --time-limit 1s --duration 1s",
                "sh",
                &["-c", script],
                &create_temp_directory(),
            ),
            "",
        );
        assert!(result.exit_code == 1 && result.stdout.contains(expected), "{result:?}");
    }
    assert_error(
        &run_command(
            &mut create_stress_command(
                "tower",
                "./no such; program",
                &[],
                &create_temp_directory(),
            ),
            "",
        ),
        "cannot run",
    );
}

#[test]
#[cfg(target_os = "linux")]
fn kills_descendants_after_exit_timeout_or_signal() {
    let start_two = "sleep 100 & echo $! >> ids; setsid sleep 100 & echo $! >> ids";
    for (final_command, time_limit, interrupt, exit_code) in [
        ("exit", "1m", None, 1),
        ("wait", "500ms", None, 1),
        ("wait", "1m", Some(Signal::INT), 130),
        ("wait", "1m", Some(Signal::QUIT), 130),
    ] {
        let (directory, script) =
            (create_temp_directory(), format!("{start_two}; {final_command}"));
        let read_pids = || fs::read_to_string(directory.path().join("ids")).unwrap_or_default();
        let mut command = create_stress_command(
            &format!("tower --duration 1s --time-limit {time_limit}"),
            "sh",
            &["-c", &script],
            &directory,
        );
        let mut child =
            command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("it starts");
        wait_until(|| read_pids().lines().count() >= 2);
        if let Some(interrupt) = interrupt {
            send_signal(&child, interrupt);
        }
        assert_eq!(wait_for_exit(&mut child).code(), Some(exit_code));
        for id in read_pids().lines() {
            let id = Pid::from_raw(id.parse().expect("a number")).expect("an id");
            assert!(test_kill_process(id).is_err(), "{id:?} outlived `{final_command}`");
        }
    }
}

#[test]
fn command_keeps_user_environment_and_file_access() {
    let (directory, other_directory) = (create_temp_directory(), create_temp_directory());
    let script = r#"echo "$SECRET" > "$0/written""#;
    let arguments = ["-c", script, other_directory.path().to_str().expect("UTF-8")];
    run_command(
        create_stress_command("tower --duration 1ms", "sh", &arguments, &directory)
            .env("SECRET", "mine"),
        "",
    );
    assert_eq!(fs::read_to_string(other_directory.path().join("written")).expect("read"), "mine\n");
}

#[test]
fn suggests_command_for_unsupported_file_type() {
    let directory = create_temp_directory();
    fs::write(directory.path().join("a.js"), "0").expect("written");
    let result = run_command(create_command("stress tower a.js").current_dir(&directory), "");
    assert_error(&result, "unsupported file type; use: cubes stress tower -- node a.js");
}
