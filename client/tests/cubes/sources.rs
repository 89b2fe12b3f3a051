//! Source files in `grade` and `stress`. The other languages are in `.ci/outside/test_grade.py`.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::fixture::{
    PRINT_ANSWER, assert_results, create_fixture, grade_to_json, write_c_source, write_file,
};
use crate::process::{send_signal, wait_for_exit, wait_until};
use crate::run::*;

#[test]
fn compiles_with_judge_options_and_writes_nothing_beside_source() {
    let fixture = create_fixture(&[]);
    let checks = "#if !ONLINE_JUDGE || !__OPTIMIZE__\n#error\n#endif\n#include \"own.h\"";
    write_c_source(&fixture, "añe\u{301}/-{main}.c", checks);
    write_file(&fixture, "añe\u{301}/own.h", "");
    let runs = grade_to_json("tower --tests tests/a.in añe\u{301}/-{main}.c", &fixture);
    assert!(runs[0]["verdict"] == "accepted", "{runs:?}");
    assert_eq!(runs[0]["program"], "añe\u{301}/-{main}.c");
    assert_eq!(fs::read_dir(fixture.path().join("añe\u{301}")).expect("listed").count(), 2);
}

#[test]
fn reports_compile_error_on_every_test() {
    let fixture = create_fixture(&[]);
    write_file(&fixture, "typo.c", "int a = first;\nint b = second;\n");
    write_file(&fixture, "blank.c", "\u{FEFF}\r\n");
    write_file(&fixture, "long.c", ";".repeat(5 << 20));
    let runs = grade_to_json("tower --tests tests typo.c blank.c long.c", &fixture);
    let reasons = ["typo.c:1:9: error: ", "the file is empty", "the source code is over 4.0 MiB"];
    assert_eq!(runs.len(), 6);
    for (run, reason) in runs.iter().step_by(2).zip(reasons) {
        let message = run["message"].as_str().expect("text");
        assert!(run["verdict"] == "compile-error", "{run}");
        assert!(message.starts_with(&format!("compile error: {reason}")), "{run}");
    }

    let result = run_command(create_command("stress tower typo.c").current_dir(&fixture), "");
    assert!(result.exit_code == 1 && result.stdout.contains("first"), "{result:?}");
    assert!(!result.stdout.contains("second") && !result.stdout.contains("Saved"), "{result:?}");
}

#[test]
fn uses_cc_and_exits_with_error_when_it_is_broken() {
    let noisy = "grep -q puts solution.c && exec yes 'error: again' >&2; exec cc \"$@\"";
    let fixture = create_fixture(&[("noisy", noisy)]);
    write_c_source(&fixture, "a.c", "#if !MINE || __OPTIMIZE__\n#error\n#endif");
    let run_grade = |compiler: &str| {
        let mut command = create_command("grade tower --tests tests/a.in a.c");
        run_command(command.current_dir(&fixture).env("CC", compiler), "")
    };
    assert_eq!(run_grade("env cc -DMINE -O0").exit_code, 0);
    assert!(run_grade("sh noisy").stdout.contains("compile error: error: again"));
    assert_error(&run_grade("no-such-cc"), "cannot use C sources: cannot run \"no-such-cc\"");
    assert_error(&run_grade("cc --no-such-option"), "\"cc\" fails on an empty program");
}

#[test]
fn sigint_during_parallel_compilation_leaves_no_files() {
    let waits = r#"grep -q puts solution.c && echo >> "$0.log" && exec sleep 100; exec cc "$@""#;
    let fixture = create_fixture(&[("waits", waits)]);
    write_c_source(&fixture, "a.c", "");
    let (log, temporary) = (fixture.path().join("waits.log"), create_temp_directory());
    let mut command = create_command("grade tower --jobs 3 --no-sandbox a.c a.c a.c");
    command.current_dir(&fixture).env("CC", "sh ./waits").env("TMPDIR", temporary.path());
    let mut child = command.stderr(Stdio::null()).spawn().expect("it starts");
    wait_until(|| fs::read_to_string(&log).is_ok_and(|lines| lines.len() == 3));
    send_signal(&child, Signal::INT);
    assert_eq!(wait_for_exit(&mut child).code(), Some(130));
    assert_eq!(fs::read_dir(&temporary).expect("listed").count(), 0);
}

#[test]
fn stress_isolates_source_and_replay_prints_full_report() {
    let fixture = create_fixture(&[]);
    write_c_source(&fixture, "it's.c", r#"freopen("output.txt", "w", stdout);"#);
    write_file(&fixture, "output.txt", "mine");
    let report =
        run_command(create_command("stress tower it's.c").current_dir(&fixture), "").stdout;
    let message = report.lines().next().expect("a verdict");
    assert!(message.ends_with("it printed nothing, but wrote `output.txt`"), "{report}");
    assert_eq!(fs::read_to_string(fixture.path().join("output.txt")).expect("read"), "mine");

    let binaries = Path::new(env!("CARGO_BIN_EXE_cubes")).with_file_name("");
    let replay = format!("PATH={binaries:?}:$PATH; {}", report.lines().last().expect("a command"));
    let replayed = run_command(Command::new("sh").args(["-c", &replay]).current_dir(&fixture), "");
    let (full_report, _) = report.split_once("\nSaved as").expect("a saved input");
    assert!(replayed.stdout.ends_with(full_report), "{replayed:?}");
}

#[test]
fn uses_first_dialect_that_compiles_unless_cc_selects_one() {
    let fixture = create_fixture(&[]);
    for (name, declarations) in [
        ("index.c", "#include <string.h>\nint index; // ISO C has no such function"),
        ("restrict.c", "int restrict;"),
        ("typo.c", "int inline = 0;\nint a = b;"),
    ] {
        let main = format!("int main(void) {{ {PRINT_ANSWER} return 0; }}");
        write_file(&fixture, name, format!("{declarations}\n#include <stdio.h>\n{main}\n"));
    }
    // In the last dialect, the first error is on line 2.
    let first_error = "compile error: typo.c:1:";
    assert_results(
        &mut create_command(""),
        &fixture,
        &[("index.c", "accepted"), ("restrict.c", "accepted"), ("typo.c", first_error)],
    );
    assert_results(
        create_command("").env("CC", "cc -std=gnu11"),
        &fixture,
        &[("index.c", "compile-error")],
    );
}

#[test]
fn failure_report_shows_warnings_and_werror_in_cc_applies() {
    let fixture = create_fixture(&[]);
    write_file(&fixture, "a.c", "int load(void) {}\nint main(void) { return 0; }\n");
    let report =
        run_command(create_command("grade tower --tests tests a.c").current_dir(&fixture), "")
            .stdout;
    assert!(
        report.contains("The compiler's messages:") && report.contains("return-type]"),
        "{report}"
    );
    assert_results(
        create_command("").env("CC", "cc -Werror"),
        &fixture,
        &[("a.c", "compile-error")],
    );
}

#[test]
fn compiler_messages_do_not_change_verdict() {
    let fixture = create_fixture(&[]);
    write_c_source(&fixture, "warns.c", &format!("#warning {}\n", "a".repeat(200)).repeat(2000));
    write_file(&fixture, "disk.c", "#error No space left on device");
    assert_results(
        &mut create_command(""),
        &fixture,
        &[("warns.c", "accepted"), ("disk.c", "compile-error")],
    );
}

#[test]
fn quoted_include_prefers_own_header_to_system_header() {
    let fixture = create_fixture(&[]);
    write_c_source(&fixture, "a/main.c", "#include \"search.h\"\nOWN;");
    write_file(&fixture, "a/search.h", "#include \"lib/own.h\"");
    write_file(&fixture, "a/lib/own.h", "#include <angle.h>");
    write_file(&fixture, "a/angle.h", "#define OWN");
    assert_results(
        &mut create_command(""),
        &fixture,
        &[("a/main.c", "accepted"), ("a", "accepted")],
    );
}

#[test]
fn decodes_legacy_encoding_and_names_it_in_failure_message() {
    let fixture = create_fixture(&[]);
    // In Big5 and Shift JIS, the last byte of these comments is also a backslash.
    for (name, comment, statement) in [
        ("big5.c", &b"\xA6\xA8\xA5\x5C"[..], PRINT_ANSWER),
        ("sjis.c", b"\x8C\x8B\x89\xCA\x82\xCC\x95\x5C", PRINT_ANSWER),
        ("latin1.c", b"el a\xF1o pasado", "return 1;"),
    ] {
        let start = b"#include <stdio.h>\nint main(void) { // ";
        write_file(
            &fixture,
            name,
            [start, comment, b"\n", statement.as_bytes(), b"\n}\n"].concat(),
        );
    }
    let hint = "latin1.c is not in UTF-8, and its encoding was detected as windows-1252";
    assert_results(
        &mut create_command(""),
        &fixture,
        &[("big5.c", "accepted"), ("sjis.c", "accepted"), ("latin1.c", hint)],
    );
}
