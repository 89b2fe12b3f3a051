//! `cubes validate`

use std::fs;

use crate::run::*;

#[test]
fn accepts_samples_in_both_protocols() {
    assert_eq!(run_for_stdout("validate tower samples/tower.in", ""), "valid: 2 cases\n");
    assert_eq!(run("validate corner --protocol kattis", CORNER_SAMPLE).exit_code, 42);
    assert_eq!(run("validate corner --protocol kattis", TOWER_SAMPLE).exit_code, 43);
    assert_eq!(run("validate corner --no-such-option", "").exit_code, 3);
}

#[test]
fn accepts_extra_arguments_from_judges() {
    for (arguments, exit_code) in [
        ("--testset tests --group 2", 0),
        ("- --group 2", 0),
        ("--protocol kattis --max_n 500 small", 42),
        ("--protocol kattis small", 42),
        ("--protocol kattis samples/tower.in", 42),
        ("--protocol kattis missing.in", 42),
    ] {
        assert_eq!(
            run(&format!("validate corner {arguments}"), CORNER_SAMPLE).exit_code,
            exit_code,
            "{arguments}"
        );
    }
}

#[test]
fn ignores_kattis_package_arguments_that_look_like_options() {
    let (feedback, input) = (create_temp_directory(), "samples/corner.in");
    let answer = feedback.path().join("corner.ans");
    fs::write(&answer, "NO\nYES\n").expect("written");
    let files = format!("{input} {} {}", answer.display(), feedback.path().display());
    for (command, valid_text, invalid_text) in [
        ("validate corner --protocol kattis".to_owned(), CORNER_SAMPLE, TOWER_SAMPLE),
        ("validate --protocol=kattis corner".to_owned(), CORNER_SAMPLE, TOWER_SAMPLE),
        (format!("check corner --protocol kattis {files}"), "NO YES", "NO NO"),
    ] {
        for package_arguments in
            [input, "-h", "--version", "--group", "--", "--protocol testlib", "--testCase"]
        {
            let exit_code = |text| run(&format!("{command} {package_arguments}"), text).exit_code;
            assert_eq!(
                (exit_code(valid_text), exit_code(invalid_text)),
                (42, 43),
                "{command} {package_arguments}"
            );
        }
    }
}

#[test]
fn writes_testlib_files_only_for_valid_test() {
    let (directory, two_cases) = (create_temp_directory(), format!("{ONE_CUBE}{ONE_CUBE}0\n"));
    let validate = |arguments: &str, input: &str| {
        run_command(create_command(&format!("validate {arguments}")).current_dir(&directory), input)
    };
    let read = |name| fs::read(directory.path().join(name)).ok();
    let options = "--testOverviewLogFileName log --testMarkupFileName markup --testCase 1 \
                   --testCaseFileName case";

    assert_eq!(validate(&format!("tower {options}"), ONE_CUBE).exit_code, 3);
    assert_eq!(["log", "markup", "case"].map(read), [None, None, None]);

    assert_eq!(validate(&format!("tower {options}"), &two_cases).stdout, "valid: 2 cases\n");
    let markup = b"MU\xF3\x01!c1;1\n1 2 3 4 5 6\n!c2;1\n1 2 3 4 5 6\n0\n";
    let expected = [b"", &markup[..], ONE_CUBE.as_bytes()].map(|bytes| Some(bytes.to_vec()));
    assert_eq!(["log", "markup", "case"].map(read), expected);

    for (case, text) in [(2, "green yellow green orange black green\n"), (3, "")] {
        let result = validate(&format!("corner --testCase {case}"), CORNER_SAMPLE);
        assert_eq!((result.exit_code, result.stdout.as_str()), (0, text));
    }
}

#[test]
fn reports_exact_position_of_error_in_large_file() {
    let text = run_for_stdout("generate tower --shape largest --cases 30", "").replacen(
        "\n0\n",
        "\n1\n1 2 3 4 5 1000\n0\n",
        1,
    );
    assert!(run("validate tower", text).stdout.starts_with("<stdin>:15032:11: expected a color"));
}

#[test]
fn reports_line_and_column_of_each_violation() {
    for (problem, input, message) in [
        ("tower", "501\n", "1:1: expected a number of cubes from 0 to 500, found `501`"),
        ("tower", "1\n1 2 3 4 5 101\n0\n", "2:11: expected a color from 1 to 100, found `101`"),
        ("tower", "1\n0 2 3 4 5 6\n0\n", "2:1: expected a color from 1 to 100"),
        ("tower", "1\n01 2 3 4 5 6\n0\n", "2:1: expected a color"),
        ("tower", "1\n1  2 3 4 5 6\n0\n", "2:3: expected a color from 1 to 100, found a space"),
        ("tower", "1\n1\t2 3 4 5 6\n0\n", "2:2: expected a space, found `\\t`"),
        ("tower", "1\n1 2 3 4 5 6 \n0\n", "2:12: expected a newline, found a space"),
        ("tower", "1\n1 2 3 4 5\n0\n", "2:10: expected a space, found the end of the line"),
        ("tower", "1\r\n", "1:2: expected a newline, found a carriage return"),
        ("tower", "1\n\n", "2:1: expected a color from 1 to 100, found a blank line"),
        ("tower", "\u{FEFF}0\n", "1:1: expected a number of cubes"),
        (
            "tower",
            ONE_CUBE,
            "3:1: expected a number of cubes from 0 to 500, found the end of the file",
        ),
        ("tower", "0", "1:2: expected a newline"),
        ("tower", "0\n\n", "2:1: expected nothing more"),
        ("corner", "0\n", "1:1: expected a number of cubes from 1 to 50000"),
        ("corner", "50001\n", "1:1: expected a number of cubes from 1 to 50000"),
        ("corner", "1\nred red Red red red red\n", "2:9: expected a color (black,"),
    ] {
        let result = run(&format!("validate {problem}"), input);
        assert!(
            result.exit_code == 3 && result.stdout.starts_with(&format!("<stdin>:{message}")),
            "{result:?}"
        );
    }
}

#[test]
fn exits_with_judge_error_when_read_fails() {
    let directory = fs::File::open(".").expect("a directory, which cannot be read as a file");
    let output = create_command("validate tower --protocol kattis").stdin(directory).output();
    assert_eq!(output.expect("it runs").status.code(), Some(3));
}
