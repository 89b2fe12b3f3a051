//! `cubes check`

use std::fs;

use tempfile::TempDir;

use crate::run::*;

const TWO_CASES: &str = "2\n1 2 3 4 5 6\n1 7 8 9 10 11\n2\n1 1 1 1 1 1\n2 2 2 2 2 2\n0\n";
const FIRST_CASE_OUTPUT: &str = "Case #1\n2\n1 back\n2 front\n";
const CORRECT_OUTPUT: &str = "Case #1\n2\n1 back\n2 front\n\nCase #2\n1\n2 top\n";

/// Runs `check` in a directory that holds `in` and `ans`, with the output on standard input.
fn run_check(
    arguments: &str,
    input: &str,
    answer: &str,
    output: impl AsRef<[u8]>,
) -> (RunResult, TempDir) {
    let directory = TempDir::new().expect("a directory");
    for (name, text) in [("in", input), ("ans", answer)] {
        fs::write(directory.path().join(name), text).expect("written");
    }
    (
        run_command(create_command(&format!("check {arguments}")).current_dir(&directory), output),
        directory,
    )
}

#[track_caller]
fn assert_verdict(
    arguments: &str,
    input: &str,
    output: impl AsRef<[u8]>,
    exit_code: i32,
    message: &str,
) {
    let (result, _) = run_check(arguments, input, "", output);
    assert!(
        result.exit_code == exit_code && result.stdout.contains(message),
        "expected {message:?}: {result:?}"
    );
}

#[test]
fn rejects_layout_differences_only_when_strict() {
    assert_verdict("tower in - --strict", TWO_CASES, CORRECT_OUTPUT, 0, "accepted: 2 cases");
    assert_verdict("tower in - --strict", "0\n", "", 0, "accepted: 0 cases");
    let utf16: Vec<u8> =
        format!("\u{FEFF}{CORRECT_OUTPUT}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (output, expected_error) in [
        (
            CORRECT_OUTPUT.replace('\n', "\r\n").into_bytes(),
            "line 1: expected a newline, found a carriage return",
        ),
        (
            CORRECT_OUTPUT.replace("\n\n", "\n").into(),
            "case 2, line 5: expected a blank line, found `Case`",
        ),
        (format!("{CORRECT_OUTPUT}\n").into(), "line 9: expected nothing more, found a blank line"),
        (CORRECT_OUTPUT.trim_end().into(), "expected a newline, found the end of the file"),
        (CORRECT_OUTPUT.replace("1 back", "1  back").into(), "found a space"),
        (CORRECT_OUTPUT.replace("1 back", "01 back").into(), "found `01`"),
        (CORRECT_OUTPUT.to_uppercase().into(), "expected `Case #1`, found `CASE`"),
        (CORRECT_OUTPUT.replace(" #", "#").into(), "found `Case#1`"),
        (CORRECT_OUTPUT.replace(" #", "# ").into(), "found `Case#`"),
        (CORRECT_OUTPUT.replace('#', "# ").into(), "found `#`"),
        (utf16, "line 1"),
    ] {
        assert_verdict("tower in -", TWO_CASES, &output, 0, "accepted");
        assert_verdict("tower in - --strict", TWO_CASES, &output, 2, expected_error);
    }
}

#[test]
fn reports_first_tower_error_with_case_and_line() {
    for (second, exit_code, message) in [
        ("Case #2\n0\n", 1, "case 2, line 6: legal, but height 0 where 1 is possible"),
        (
            "Case #2\n2\n1 top\n2 top\n",
            1,
            "case 2, line 8: with its top face up, cube 2 shows color 2, but cube 1 above it has color 1 underneath",
        ),
        ("Case #2\n2\n1 top\n1 bottom\n", 1, "case 2, line 8: cube 1 is used twice"),
        ("Case #2\n2\n2 top\n1 top\n", 1, "cube 1 is under cube 2, which is heavier"),
        ("Case #2\n1\n3 top\n", 1, "there is no cube 3"),
        ("Case #2\n4000000000\n1 top\n", 1, "expected a cube's number, found the end of the file"),
        ("Case #2\n1\n1 top\n2 top\n", 1, "case 2, line 8: expected nothing more, found `2`"),
        ("2 top\n", 1, "case 1, line 5: the tower has more lines than its height"),
        ("", 1, "case 2, line 5: expected `Case #2`, found the end of the file"),
        ("Case #3\n1\n1 top\n", 2, "expected `Case #2`, found `#3`"),
        ("Case #21\n1 top\n", 2, "found `#21`"),
        ("Case #2\n1\n1, top\n", 2, "found `,`"),
        ("Case #2\n1\n1 up\n", 2, "expected front, back, left, right, top or bottom, found `up`"),
        ("Case #2\n-1\n", 2, "expected the tower's height, found `-1`"),
        ("\x1b[2J", 2, "found `\\u{1b}[2J`"),
    ] {
        assert_verdict(
            "tower in -",
            TWO_CASES,
            format!("{FIRST_CASE_OUTPUT}{second}"),
            exit_code,
            message,
        );
    }
    let truncated = "Case #1\n2\n1 back\nCase #2\n";
    assert_verdict(
        "tower in -",
        TWO_CASES,
        truncated,
        1,
        "line 4: the height is 2, but the tower ends after 1",
    );
}

#[test]
fn reports_first_corner_error_with_reason() {
    for (output, exit_code, message) in [
        ("no\r\n\r\nYes", 0, "accepted: 2 cases"),
        ("YES\nYES\n", 1, "case 1, line 1: YES, but no corner is one color"),
        ("NO\nNO\n", 1, "case 2, line 2: NO, but the front, left and bottom faces are green"),
        ("NO\n", 1, "found the end of the file"),
        ("NO\nYES\nNO\n", 1, "expected nothing more"),
        ("NO\ntrue\n", 2, "expected YES or NO"),
    ] {
        assert_verdict("corner in -", CORNER_SAMPLE, output, exit_code, message);
    }
}

#[test]
fn exits_with_judge_error_when_files_or_arguments_are_invalid() {
    let invalid_last_case = TWO_CASES.replace("2 2 2 2 2 2", "2 2");
    for (arguments, input, answer, message) in [
        ("tower in -", invalid_last_case.as_str(), "", "in:6:4: expected 6 colors"),
        ("tower in - ans", TWO_CASES, FIRST_CASE_OUTPUT, "the judge's answer ans is wrong"),
        (
            "tower --protocol kattis in ans .",
            TWO_CASES,
            FIRST_CASE_OUTPUT,
            "the judge's answer ans is wrong",
        ),
        ("tower --protocol kattis in ans missing", TWO_CASES, CORRECT_OUTPUT, "judgemessage.txt"),
        ("tower --protocol kattis in ans", TWO_CASES, CORRECT_OUTPUT, "FEEDBACK_DIR"),
        ("tower missing -", TWO_CASES, "", "cannot open missing"),
        ("tower - -", TWO_CASES, "", "only one of INPUT, OUTPUT and ANSWER"),
        ("tower in", TWO_CASES, "", "Usage"),
        ("sphere in -", TWO_CASES, "", "possible values"),
    ] {
        let (result, _) = run_check(arguments, input, answer, "nonsense");
        assert!(
            result.exit_code == 3 && result.stdout.is_empty() && result.stderr.contains(message),
            "{result:?}"
        );
    }
}

#[test]
fn rejects_missing_or_infinite_output_as_wrong_format() {
    for (output, message) in
        [("missing", "no output"), (".", "no output"), ("/dev/zero", "wrong output format")]
    {
        assert_verdict(&format!("tower in {output}"), TWO_CASES, "", 2, message);
    }
}

#[test]
fn kattis_protocol_sets_exit_code_and_writes_message() {
    for (output, exit_code, message) in [
        (CORRECT_OUTPUT, 42, "accepted"),
        (FIRST_CASE_OUTPUT, 43, "wrong answer"),
        ("?", 43, "wrong output"),
    ] {
        let (result, directory) =
            run_check("tower --protocol kattis in ans .", TWO_CASES, CORRECT_OUTPUT, output);
        assert_eq!(result.exit_code, exit_code);
        assert!(
            fs::read_to_string(directory.path().join("judgemessage.txt"))
                .expect("written")
                .starts_with(message)
        );
    }
}

#[test]
fn kattis_protocol_honors_known_flags_and_ignores_others() {
    let (upper_case, spaced) = (CORRECT_OUTPUT.to_uppercase(), CORRECT_OUTPUT.replace('\n', " \n"));
    for (flags, exit_codes) in [
        ("", [42, 42, 42]),
        ("case_sensitive", [42, 43, 42]),
        ("space_change_sensitive", [42, 42, 43]),
        ("case_sensitive space_change_sensitive", [42, 43, 43]),
        ("float_tolerance 1e-6 --max_n -5 case_sensitive", [42, 43, 42]),
    ] {
        let exit_code = |output| {
            run_check(
                &format!("tower --protocol kattis in ans . {flags}"),
                TWO_CASES,
                CORRECT_OUTPUT,
                output,
            )
            .0
            .exit_code
        };
        assert_eq!([CORRECT_OUTPUT, &upper_case, &spaced].map(exit_code), exit_codes, "{flags}");
    }
}

#[test]
fn testlib_protocol_writes_text_or_xml_report() {
    for (input, output, exit_code, report) in [
        (TWO_CASES, CORRECT_OUTPUT, 0, "\"accepted\">accepted: 2 cases<"),
        (TWO_CASES, FIRST_CASE_OUTPUT, 1, "\"wrong-answer\">wrong answer"),
        (
            TWO_CASES,
            "<é&",
            2,
            "\"presentation-error\">wrong output format: case 1, line 1: expected `Case #1`, found `&#60;&#233;&#38;`<",
        ),
        ("9", CORRECT_OUTPUT, 3, "\"fail\">in:1:2: "),
    ] {
        for arguments in [
            "tower in - ans report -appes",
            "tower --testset tests in - ans report -APPES --group 1",
        ] {
            let (result, directory) = run_check(arguments, input, CORRECT_OUTPUT, output);
            let written = fs::read_to_string(directory.path().join("report")).expect("written");
            assert!(
                result.exit_code == exit_code
                    && written.starts_with("<?xml")
                    && written.contains(report),
                "{written}"
            );
        }
    }
    let (_, directory) =
        run_check("tower in - ans report", TWO_CASES, CORRECT_OUTPUT, CORRECT_OUTPUT);
    assert_eq!(
        fs::read_to_string(directory.path().join("report")).expect("written"),
        "accepted: 2 cases\n"
    );
    assert_eq!(
        run_check("tower in - ans --stirct", TWO_CASES, CORRECT_OUTPUT, CORRECT_OUTPUT).0.exit_code,
        3
    );
}

#[test]
fn prints_same_note_as_solve_when_terminating_zero_is_missing() {
    let (result, _) = run_check("tower in -", ONE_CUBE, "", ONE_CUBE_ANSWER);
    assert_eq!(
        (result.exit_code, result.stderr),
        (0, run("solve tower", ONE_CUBE).stderr.replace("<stdin>", "in"))
    );
}

#[test]
fn kattis_protocol_accepts_empty_answer_file() {
    for (output, exit_code) in [(CORRECT_OUTPUT, 42), (FIRST_CASE_OUTPUT, 43)] {
        let (result, _) = run_check("tower --protocol kattis in ans .", TWO_CASES, "", output);
        assert_eq!(result.exit_code, exit_code, "{result:?}");
    }
}

#[test]
fn only_long_help_shows_polygon_options() {
    for (command, options) in [
        ("check", &["--testset", "--group", "REPORT", "-appes"][..]),
        ("validate", &["--testset", "--group"]),
    ] {
        let [short, long] =
            ["-h", "--help"].map(|flag| run_for_stdout(&format!("{command} {flag}"), ""));
        for option in options {
            assert!(!short.contains(option) && long.contains(option), "{command} {option}");
        }
    }
}
