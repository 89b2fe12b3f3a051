//! `cubes grade`, on shell scripts.

mod directories;
mod sandbox;

use std::fs;

use crate::fixture::{
    assert_results, create_command_with_setup, create_fixture, grade_to_json, run_grade, write_file,
};
use crate::run::*;

#[test]
fn gives_each_verdict_to_its_own_submission() {
    let scripts = [
        ("accepted", "$S none"),
        ("wrong-answer", "$S prints-every-base; echo 1 top"),
        ("crash", "$S none; kill -ABRT $$"),
        ("output-limit", "yes"),
        ("time-limit", "sleep 100"),
    ];
    let (fixture, names) = (create_fixture(&scripts), scripts.map(|(name, _)| name).join(" "));
    let runs = grade_to_json(
        &format!("tower --tests tests -j 4 --time-limit 1 --with sh {names} cannot-run"),
        &fixture,
    );
    assert_eq!(runs.len(), 12);
    for (run, test) in runs.iter().zip(["a", "b"].into_iter().cycle()) {
        assert!(run["verdict"] == run["program"] && run["test"] == test, "{run}");
    }
}

#[test]
fn grades_more_tests_than_file_descriptors() {
    let fixture = create_fixture(&[("right", "$S none")]);
    for number in 0..100 {
        fs::write(fixture.path().join(format!("tests/{number}.in")), ONE_CUBE).expect("written");
    }
    let mut command = create_command_with_setup("ulimit -n 64");
    command.args("grade tower -j 2 --tests tests --with sh right".split(' '));
    let result = run_command(command.current_dir(&fixture), "");
    assert!(result.stdout.contains("102/102"), "{result:?}");
}

#[test]
fn explains_why_file_cannot_run() {
    let fixture = create_fixture(&[("executable.pdf", "")]);
    for name in ["a.js", "a.rs", "a.pdf", "executable.pdf"] {
        write_file(&fixture, name, "%PDF-1.7");
    }
    write_file(&fixture, "blank", "");
    write_file(&fixture, "script", "#!/bin/sh");
    let unsupported = "unsupported file type; give a C, C++, Java or Python source";
    assert_results(
        &mut create_command(""),
        &fixture,
        &[
            ("a.js", "unsupported file type; use: cubes grade tower --with node a.js"),
            ("a.rs", "use: rustc -O -o program a.rs && cubes grade tower ./program"),
            ("a.pdf", unsupported),
            ("executable.pdf", unsupported),
            ("blank", "the file is empty"),
            ("script", "chmod +x"),
            ("missing.c", "cannot-run: cannot run \"missing.c\": No such file"),
        ],
    );
}

#[test]
fn table_lists_totals_and_smallest_failures() {
    let fixture = create_fixture(&[("right", "$S none"), ("wrong", "$S zero-if-nothing-stacks")]);
    let result = run_grade("tower --tests tests --with sh right wrong", &fixture);
    let table = "\
program   1  2  passed
right    ok ok  2/2
wrong    ok WA  1/2
passed    2  1

ok = accepted, WA = wrong-answer

Tests:
   1 a
   2 b

Smallest failures:
  wrong, on b:
    wrong answer: case 1, line 2: legal, but height 0 where 1 is possible
";
    assert_eq!((result.exit_code, result.stdout.as_str()), (1, table));
    assert_eq!(
        run_grade("tower --tests tests right", &fixture).exit_code,
        0,
        "a bare name is a file here"
    );
}

#[test]
fn built_in_suite_accepts_correct_program_and_rejects_small_arrays() {
    let fixture = create_fixture(&[
        ("right", "$S none"),
        ("layers", "$S capacity-499-layers"),
        ("cases", "$S capacity-1000-cases"),
    ]);
    assert_eq!(run_grade("corner --strict --with sh right", &fixture).exit_code, 0);
    let runs = grade_to_json("tower --time-limit 1m --with sh right layers cases", &fixture);
    let failed = runs
        .iter()
        .filter(|run| run["verdict"] != "accepted")
        .map(|run| [&run["program"], &run["test"]]);
    assert_eq!(
        failed.collect::<Vec<_>>(),
        [["layers", "tower-tallest"], ["cases", "tower-many-cases"]]
    );
}

#[test]
fn gradebook_row_has_smallest_failure() {
    let fixture = create_fixture(&[("right", "$S none"), ("late", "$S none; exit 3")]);
    write_file(&fixture, "tests/c.in", ONE_CUBE);
    write_file(&fixture, "empty", "");
    let result =
        run_grade("tower --tests tests --format gradebook --with sh right late empty", &fixture);
    let gradebook = "\
program,passed,total,verdict,test,message
right,3,3,accepted,,
late,0,3,crash,c,runtime error: exit code 3; its output was correct when it crashed
empty,0,3,wrong-answer,c,\"wrong answer: case 1, line 1: expected `Case #1`, found the end of the \
file; the file is empty\"
";
    assert_eq!((result.exit_code, result.stdout.as_str()), (1, gradebook));
    assert!(
        run_grade("tower --tests tests --with sh late", &fixture).stdout.contains("late, on c:")
    );
}

#[test]
fn feedback_has_shrunk_input_and_keeps_existing_files() {
    let fixture = create_fixture(&[("right", "$S none"), ("a/wrong", "$S zero-if-nothing-stacks")]);
    write_file(&fixture, "feedback/a_wrong.txt", "mine");
    let result =
        run_grade("tower --tests tests --feedback feedback --with sh right a/wrong", &fixture);
    assert!(result.stderr.ends_with("wrote 1 file to \"feedback\"\n"), "{result:?}");
    let read = |name| fs::read_to_string(fixture.path().join("feedback").join(name)).expect("read");
    let report = "\
a/wrong passed 1 of 2 tests.

wrong answer: case 1, line 2: legal, but height 0 where 1 is possible

Input (1 cube, made from the test b):
  1
  1 1 1 1 1 1
  0

The program's output:
  Case #1
  0

A right answer:
  Case #1
  1
  1 front
";
    assert_eq!(["a_wrong.txt", "a_wrong.2.txt"].map(read), ["mine", report]);
    assert_error(
        &run_grade("tower --feedback right right", &fixture),
        "cannot create --feedback \"right\"",
    );
}

#[test]
fn finds_tests_in_subdirectories_in_numeric_order() {
    let fixture = create_fixture(&[("right", "$S none")]);
    for name in ["10", "2", "group 10/1", "group 9/deep/1", ".git/1", "group 9/._1"] {
        write_file(&fixture, &format!("tests/{name}.in"), ONE_CUBE);
    }
    let runs = grade_to_json("tower --tests tests --with sh right", &fixture);
    let tests: Vec<_> = runs.iter().map(|run| &run["test"]).collect();
    assert_eq!(tests, ["2", "10", "a", "b", "group 9/deep/1", "group 10/1"]);
}

#[test]
fn with_command_resolves_relative_paths_in_new_run_directory() {
    let scratch_file = r#"test -z "$(ls -A)" && cat > input.txt && $S none < input.txt"#;
    let wrapper = r#"test -d "${1#*:}" && test -f "${2#*=}" && exec sh "$3""#;
    let fixture = create_fixture(&[("a/scratch", scratch_file), ("tools/wrapper", wrapper)]);
    write_file(&fixture, "input.txt", "mine");
    fs::create_dir(fixture.path().join("temporary")).expect("created");

    for with in ["", "tools/wrapper .:tests --file=input.txt", "sh tools/wrapper :. =a/scratch"] {
        let mut command = create_command("grade tower --tests tests a/scratch --with");
        let result =
            run_command(command.arg(with).current_dir(&fixture).env("TMPDIR", "temporary"), "");
        assert_eq!(result.exit_code, 0, "{with}: {result:?}");
    }
    assert_eq!(fs::read_to_string(fixture.path().join("input.txt")).expect("read"), "mine");
    assert_eq!(fs::read_dir(fixture.path().join("temporary")).expect("listed").count(), 0);
}

#[test]
fn csv_escapes_cells_that_start_a_formula() {
    let fixture = create_fixture(&[("=1+1", "echo '@SUM(1)' >&2; exit 1"), ("-x;+y", "true")]);
    let csv =
        run_grade("tower --tests tests --format csv --with sh -- =1+1 -x;+y", &fixture).stdout;
    assert!(
        csv.starts_with("program,test,verdict,seconds,peak_mib,message\n'=1+1,a,crash,"),
        "{csv}"
    );
    assert!(csv.contains("\n'-x;'+y,a,wrong-answer,"), "{csv}");
    assert!(
        csv.split(['\n', ',', ';'])
            .all(|cell| !cell.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@'])),
        "{csv}"
    );
}

#[test]
fn exits_with_error_when_interpreter_is_missing() {
    let result = run_grade(
        "tower --tests tests --with ./missing right",
        &create_fixture(&[("right", "$S none")]),
    );
    assert_error(&result, "cannot run \"./missing\"");
}

#[test]
#[cfg(target_os = "linux")]
fn ignores_sighup_under_nohup() {
    let fixture = create_fixture(&[("right", r#"kill -HUP "$GRADER"; $S none"#)]);
    let mut command = create_command_with_setup("trap '' HUP && export GRADER=$$");
    command.args("grade tower --tests tests --no-sandbox right".split(' '));
    assert_eq!(run_command(command.current_dir(&fixture), "").exit_code, 0);
}

#[test]
fn exits_with_error_when_test_file_is_invalid() {
    let fixture = create_fixture(&[]);
    write_file(&fixture, "answers/a.out", "");
    assert_error(
        &run_grade("tower --tests answers true", &fixture),
        "no .in files in --tests \"answers\"",
    );
    fs::write(fixture.path().join("tests/c.in"), "1\n1 2 3\n").expect("written");
    let result = run_grade("tower --tests tests true", &fixture);
    assert_error(&result, "tests/c.in:2:6: expected 6 colors");
    assert_eq!(result.stdout, "");
}

#[test]
fn with_command_keeps_word_that_is_also_a_file_name() {
    let go = r#"test "$1" = run && exec sh "$2""#;
    let fixture = create_fixture(&[("right", "$S none"), ("go", go), ("run", "")]);
    for with in ["./go run", "sh go run"] {
        let mut command = create_command("grade tower --tests tests right --with");
        let result = run_command(command.arg(with).current_dir(&fixture), "");
        assert_eq!(result.exit_code, 0, "{with}: {result:?}");
    }
}

#[test]
fn feedback_handles_test_without_cases() {
    let fixture = create_fixture(&[("wrong", "echo extra")]);
    write_file(&fixture, "zero.in", "0\n");
    assert_eq!(run_grade("tower --tests zero.in --feedback feedback wrong", &fixture).exit_code, 1);
    let report = fs::read_to_string(fixture.path().join("feedback/wrong.txt")).expect("written");
    assert!(report.contains("Input (0 cubes"), "{report}");
}

#[test]
fn reports_keep_unicode_names_and_escape_control_characters() {
    let (name, spoofed) = ("山田\u{3000}太郎", "a\u{202E}\x1b");
    let fixture = create_fixture(&[(name, "$S none"), (spoofed, "$S none")]);
    let [table, gradebook, csv, json] = ["table", "gradebook", "csv", "json"].map(|format| {
        let mut command = create_command(&format!("grade tower --tests tests --format {format}"));
        run_command(command.args([name, spoofed]).current_dir(&fixture), "").stdout
    });
    for report in [&table, &gradebook, &csv, &json] {
        assert!(report.contains(name) && report.contains("u{202e}"), "{report}");
        assert!(!report.contains(['\u{202E}', '\x1b']), "{report}");
    }
    assert!(gradebook.starts_with("\u{FEFF}program,"), "Excel needs a byte-order mark");
    assert!(csv.starts_with("program,"), "{csv}");
    assert!(table.contains(&format!("\n{name}       ok ok")), "{table}");
}

#[test]
#[cfg(target_os = "linux")]
fn memory_does_not_grow_with_output_of_failing_submissions() {
    let peak_mib = r#"awk '/VmHWM/ { print int($2 / 1024) }' "/proc/$GRADER/status" >&2; exit 1"#;
    let fixture = create_fixture(&[("flood", "head -c 4000000 /dev/zero"), ("peak", peak_mib)]);
    let mut command = create_command_with_setup("export GRADER=$$");
    command.args("grade tower --tests tests/a.in -j 1 --no-sandbox".split(' '));
    let result = run_command(command.args(["flood"; 40]).arg("peak").current_dir(&fixture), "");
    let peak_mib = result.stdout.split_whitespace().last().expect("a number").parse::<u32>();
    assert!(peak_mib.is_ok_and(|mib| mib < 100), "{result:?}");
}
